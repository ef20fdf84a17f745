"""Lists of samples and of variant IDs, as PLINK's --keep and --extract take them."""

import logging

import numpy as np

from weald._errors import InputError, a_few
from weald._frames.cells import SPACES, QuoteError, split_rows
from weald._frames.head import ID_NAMES, extent, plain_name
from weald._frames.storage import Source, find_parts
from weald._frames.writing import ESCAPED
from weald._genotypes.source import Samples
from weald._study.trait_sheet import SampleIndex

_log = logging.getLogger("weald")


def read_sample_list(path: Source, samples: Samples, *, encoding: str | None = None) -> np.ndarray:
    """Which of `samples` a file lists: one ID a line, or FID and IID, with or without a header."""
    name, rows = _rows(path, encoding)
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
        _log.warning(
            "%s: no sample matches. It has %s; the genotypes have %s.", name, listed, index.examples(True)
        )
    else:
        _log.info(
            "%s: %s of its %s samples are genotyped.", name, f"{(found >= 0).sum():,}", f"{len(keys):,}"
        )
    return mask


def read_id_list(path: Source, *, encoding: str | None = None) -> list[str]:
    """The IDs in a file, in order, whether lines or spaces separate them."""
    return [cell for row in _rows(path, encoding, marks="")[1] for cell in row]


def _rows(path: Source, encoding: str | None, marks: str = "\t,;") -> tuple[str, list[list[str]]]:
    """The lines of a list, which may be empty and need not be of one length."""
    name, parts = find_parts(path, encoding)
    rows = []
    for part in parts:
        with part.open() as file:
            text = file.read().decode("utf-8-sig")
        lines = [line for line in text.splitlines() if line.strip()]
        delimiter = next((mark for mark in marks if lines and all(mark in line for line in lines)), SPACES)
        try:
            cells = [
                [ESCAPED.sub("", cell.strip()) for cell in row.cells] for row in split_rows(text, delimiter)
            ]
        except QuoteError as error:
            raise InputError(error.message(part.name, 1)) from None
        rows += [row[: extent(row)] for row in cells if any(row)]
    return name, rows
