"""Lists of samples and of variant IDs, as PLINK's --keep and --extract take them."""

import numpy as np

from weald._errors import InputError, a_few
from weald._frames.storage import Source, find_parts, not_text
from weald._frames.text.cells import SPACES, QuoteError, split_rows
from weald._frames.text.head import ID_NAMES, extent, plain_name
from weald._frames.writing import ESCAPED
from weald._genotypes.source import Samples
from weald._log import log
from weald._traits.sheet import SampleIndex


def read_sample_list(path: Source, samples: Samples, *, encoding: str | None = None) -> np.ndarray:
    """Which of `samples` a file lists: one ID a line, or FID and IID, with or without a header."""
    texts = _texts(path, encoding)
    name, rows = texts[0][0], [row for text in texts for row in _rows(*text)]
    index, mask = SampleIndex(samples), np.zeros(len(samples.ids), bool)
    header = [plain_name(cell) for cell in rows[0]] if rows else []
    own = next((header.index(known) for known in ID_NAMES if known in header), None)
    if own is not None and index.find(None, rows[0][own]) == -1:
        family = header.index("fid") if "fid" in header else None
        keys = [
            (None if family is None else row[family], row[own])
            for row in rows[1:]
            if len(row) > max(own, family or 0)
        ]
    else:
        # Without a header, the reading that finds the most samples is the one meant. PLINK's comes first.
        readings: list[list[tuple[str | None, str]]] = [
            [(row[0], row[1]) if len(row) > 1 else (None, row[0]) for row in rows],
            [(None, " ".join(row)) for row in rows],
            [(None, row[0]) for row in rows],
        ]
        if len(rows) == 1 and len(rows[0]) > 2 and all(index.find(None, cell) >= 0 for cell in rows[0]):
            readings.append([(None, cell) for cell in rows[0]])
        keys = max(readings, key=lambda keys: len({index.find(*key) for key in keys} - {-1}))
    found = np.array([index.find(*key) for key in keys], np.intp)
    if (found < -1).any():
        raise InputError(
            f"{name}: several families of the genotypes have a sample {keys[int(found.argmin())][1]!r}. "
            "List samples by FID and IID."
        )
    mask[found[found >= 0]] = True
    if keys and not mask.any():
        listed = a_few(" ".join(filter(None, key)) for key in keys)
        log.warning(
            "%s: no sample matches. It has %s; the genotypes have %s.", name, listed, index.examples(True)
        )
    else:
        log.info("%s: %s of its %s samples are genotyped.", name, f"{(found >= 0).sum():,}", f"{len(keys):,}")
    return mask


def read_id_list(path: Source, *, encoding: str | None = None) -> list[str]:
    """The IDs in a file, in order, whether lines or spaces separate them."""
    # A spreadsheet leaves delimiters after a row's last cell. Inside an ID, they belong to it.
    words = [word.rstrip(",;").strip('"') for _, text in _texts(path, encoding) for word in text.split()]
    return [ESCAPED.sub("", word) for word in words if word]


def _texts(path: Source, encoding: str | None) -> list[tuple[str, str]]:
    texts = []
    for part in find_parts(path, encoding)[1]:
        with part.open() as file:
            texts.append((part.name, file.read().decode("utf-8-sig")))
        if "\0" in texts[-1][1]:
            raise not_text(part.name)
    return texts


def _rows(name: str, text: str) -> list[list[str]]:
    """The lines of a list. Unlike a table, it may be empty, and its lines need not be of one length."""
    lines = [line for line in text.splitlines() if line.strip()]
    delimiter = next((mark for mark in "\t;," if all(mark in line for line in lines[-3:])), SPACES)
    try:
        rows = [[ESCAPED.sub("", cell.strip()) for cell in row.cells] for row in split_rows(text, delimiter)]
    except QuoteError as error:
        raise InputError(error.message(name, 1)) from None
    return [row[: extent(row)] for row in rows if any(row)]
