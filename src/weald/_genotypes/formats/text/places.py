"""Chromosomes and positions, as R, pandas and spreadsheets write them."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError
from weald._frames.kinds import convert
from weald._frames.options import NA_VALUES
from weald._genotypes.regions import plain_digits, spelt_alike
from weald._genotypes.source import NO_CONTIG

_NONE = pa.array([*NA_VALUES, ".", "NaN", "nan", "-", "---"])
_AS_FLOAT = re.compile(r"[0-9]+[.,]0+|[0-9]([.,][0-9]*)?[eE]\+0[0-9]")
_LONGEST = 10**15


def contigs(cells: pa.Array) -> pa.Array:
    """A column of numbers comes out of pandas as 1.0 if it has gaps, and out of a spreadsheet as 1.00E+00."""
    written = plain_digits(cells.fill_null("")).dictionary_encode()
    names = [
        f"{float(name.replace(',', '.')):.15g}" if _AS_FLOAT.fullmatch(name) else name
        for name in written.dictionary.to_pylist()
    ]
    plain = pa.array(names, pa.string()).take(written.indices)
    return spelt_alike(pc.if_else(pc.is_in(plain, _NONE), NO_CONTIG, plain))


def distances(cells: pa.Array, decimal: str, place: Callable[[int], str]) -> np.ndarray:
    """Numbers, with 0 for a marker that has none. `place` describes a row.

    R writes 1e+05 only where that is exact. A spreadsheet's 1.23E+08 has lost digits.
    """
    cells = pc.if_else(pc.is_in(cells.fill_null(""), _NONE), "0", plain_digits(cells))
    values = convert(cells, "FP64", decimal).to_numpy(zero_copy_only=False)
    rounded = pc.match_substring(cells, "E+").to_numpy(zero_copy_only=False)
    if (wrong := ~(np.abs(values) < _LONGEST) | rounded).any():
        row = int(wrong.argmax())
        cause = "was rounded by a spreadsheet" if rounded[row] else "is not a number"
        raise InputError(
            f"{place(row)}: the position {cells[row].as_py()[:40]!r} {cause}. Write it in plain digits."
        )
    return values.clip(0)


def positions(cells: pa.Array, decimal: str, place: Callable[[int], str]) -> np.ndarray:
    """As `distances`, where they must be whole. 12.000 is more likely twelve thousand than twelve."""
    values = distances(cells, decimal, place)
    marked = pc.match_substring_regex(cells.fill_null(""), r"^[1-9][0-9]{0,2}[.,]000$").to_numpy(
        zero_copy_only=False
    )
    if (wrong := marked | (values != np.floor(values))).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{place(row)}: the position {cells[row].as_py()!r} is not a whole number. Give it in bases, "
            "without thousands marks, or multiply centimorgans by a million."
        )
    return values.astype(np.int64)
