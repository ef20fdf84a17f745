"""Lists of samples and of variant IDs, as PLINK's --keep and --extract take them."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from weald._errors import InputError, a_few
from weald._frames.arrow import ArrowPart
from weald._frames.frame import read_whole
from weald._frames.storage import Source, find_parts
from weald._frames.table_file import open_table
from weald._frames.text.cells import SPACES, QuoteError, split_rows
from weald._frames.text.head import ID_NAMES, extent, plain_name
from weald._frames.writing import ESCAPED
from weald._genotypes.source import Samples
from weald._log import log
from weald._opening import not_text
from weald._traits.samples import ABSENT, SHARED, Key, SampleIndex, spelt


@dataclass(frozen=True)
class Ids:
    """A list that is in memory. If it came from a table of loci, it has their `rows`."""

    name: str
    ids: tuple[str, ...]
    rows: tuple[dict[str, str], ...] = ()

    @classmethod
    def of(cls, given: Any, option: str) -> Self:
        """From a list, a set, or a column of pandas, Polars, Arrow or NumPy."""
        items = given.to_pylist() if hasattr(given, "to_pylist") else given
        if hasattr(given, "columns") or not isinstance(items, Iterable):
            raise InputError(f"`{option}` is a path or one column of IDs, not a {type(given).__name__}.")
        items = list(items)
        if wrong := [x for x in items if isinstance(x, bool) or not isinstance(x, str | numbers.Integral)]:
            raise InputError(f"`{option}` takes IDs, which are text or whole numbers, but has {wrong[0]!r}.")
        return cls(f"the {option} list", tuple(map(str, items)))

    def __str__(self) -> str:
        return self.name


def read_sample_list(
    path: Source | Ids, samples: Samples, *, encoding: str | None = None, sheet: str | None = None
) -> np.ndarray:
    """Which of `samples` a file lists: one ID a line, or FID and IID, with or without a header."""
    index, mask = SampleIndex(samples), np.zeros(len(samples.ids), bool)
    keys: list[Key]
    if isinstance(path, Ids):
        name, keys = path.name, [(None, own) for own in path.ids]
    else:
        texts = _texts(path, encoding, sheet)
        name, rows = texts[0][0], [row for text in texts for row in _rows(*text)]
        headed = _by_header(rows, index)
        keys = _without_header(name, rows, samples, index) if headed is None else headed
    found = np.array([index.find(*key) for key in keys], np.intp)
    if (found == SHARED).any():
        raise InputError(
            f"{name}: several families of the genotypes have a sample {keys[int(found.argmin())][1]!r}. "
            "List samples by FID and IID."
        )
    mask[found[found >= 0]] = True
    unmatched = [key for key, at in zip(keys, found.tolist(), strict=True) if at == ABSENT]
    cause = index.near_misses(unmatched, set(found.tolist()))
    if not mask.any():
        listed = a_few(map(spelt, keys)) or "none"
        sides = f"It has {listed}; the genotypes have {index.examples(True)}."
        log.warning("%s: no sample matches. %s", name, f"{sides} {cause}".rstrip())
        return mask
    log.info("%s: %s of its %s samples are genotyped.", name, f"{(found >= 0).sum():,}", f"{len(keys):,}")
    if cause:
        log.warning("%s: some of its samples match no ID. %s", name, cause)
    return mask


def _by_header(rows: list[list[str]], index: SampleIndex) -> list[Key] | None:
    header = [plain_name(cell) for cell in rows[0]] if rows else []
    own = next((header.index(known) for known in ID_NAMES if known in header), None)
    if own is None or index.has(rows[0][own]):
        return None
    family = header.index("fid") if "fid" in header else None
    return [
        (None if family is None else row[family], row[own])
        for row in rows[1:]
        if len(row) > max(own, family or 0)
    ]


def _without_header(name: str, rows: list[list[str]], samples: Samples, index: SampleIndex) -> list[Key]:
    """PLINK's rule is that a line of several fields starts with FID and IID.

    It holds wherever the genotypes' families bear it out. Otherwise a reading is used only if no other
    finds different samples. How many each one finds is no evidence: numbers match by chance.
    """

    def matches(keys: Sequence[Key]) -> frozenset[int]:
        return frozenset(index.find(*key) for key in keys) - {ABSENT}

    pairs: list[Key] = [(row[0], row[1]) if len(row) > 1 else (None, row[0]) for row in rows]
    if index.has_families and matches([key for key in pairs if key[0] is not None]):
        return pairs
    if len(rows) == 1 and len(set(rows[0])) > 2 and all(map(index.has, rows[0])):
        return [(None, cell) for cell in rows[0]]
    firsts: list[Key] = [(None, row[0]) for row in rows]
    readings: dict[str, list[Key]] = {
        "FID and IID": pairs,
        "one ID with spaces": [(None, " ".join(row)) for row in rows],
    }
    if len(set(firsts)) == len(firsts) or not matches(pairs):
        readings["an ID and then notes"] = firsts
    # A line of one field reads the same in every way, so it is no evidence for any.
    fitting = {
        how: keys
        for how, keys in readings.items()
        if matches([key for key, row in zip(keys, rows, strict=True) if len(row) > 1])
    }
    if not fitting:
        return pairs
    families = {
        family for family, own in zip(samples.families or (), samples.ids, strict=False) if family != own
    }
    by_chance = list(fitting) == ["an ID and then notes"] and any(
        index.has(row[0]) and len(row) > 1 and (row[0].isdigit() or row[0] in families) for row in rows
    )
    if by_chance or len(set(map(matches, fitting.values()))) > 1:
        line = " ".join(next(row for row in rows if len(row) > 1))
        ways = " or ".join(["FID and IID", *fitting] if by_chance else fitting)
        raise InputError(
            f"{name}: a line such as {line!r} could be {ways}, which give different samples. Add a header: "
            "`FID IID`, or `IID` over the column of IDs. Put quotes around an ID with spaces."
        )
    return next(iter(fitting.values()))


def read_id_list(path: Source | Ids, *, encoding: str | None = None, sheet: str | None = None) -> list[str]:
    """The IDs in a file, in order, whether lines or spaces separate them."""
    if isinstance(path, Ids):
        return list(path.ids)
    # A spreadsheet leaves delimiters after a row's last cell. Inside an ID, they belong to it.
    words = [
        word.rstrip(",;").strip('"') for _, text in _texts(path, encoding, sheet) for word in text.split()
    ]
    return [ESCAPED.sub("", word) for word in words if word]


def _texts(path: Source, encoding: str | None, sheet: str | None) -> list[tuple[str, str]]:
    texts = []
    for part in find_parts(path, encoding, sheet)[1]:
        if isinstance(part, ArrowPart):
            table = read_whole(open_table(part, schema="STRING", na_values=[]))
            rows = [table.column_names, *zip(*table.to_pydict().values(), strict=True)]
            texts.append((part.name, "\n".join("\t".join(cell or "" for cell in row) for row in rows)))
            continue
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
