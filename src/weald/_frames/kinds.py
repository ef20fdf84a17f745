"""Types: what kinds of value a column holds, the type that loses none of them, and text to that type.

A column's kinds are a set of bits. Sets are merged by OR, so the order of merging cannot matter.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ARROW_TYPES = {
    "STRING": pa.string(),
    "BOOLEAN": pa.bool_(),
    "INT32": pa.int32(),
    "INT64": pa.int64(),
    "FP32": pa.float32(),
    "FP64": pa.float64(),
    "UNKNOWN": pa.null(),
}
TYPE_NAMES = {arrow_type.id: name for name, arrow_type in ARROW_TYPES.items()}

ZERO_ONE, SMALL, LARGE, HUGE, WORD, LETTER_T, LETTER_F, TEXT = (1 << bit for bit in range(8))
FRACTION, REAL, CODE = (1 << bit for bit in range(8, 11))
"""A FRACTION is not whole. Others that need FP64, such as 2.0, 1e5 and nan, are REAL.

A CODE, such as 10E1, is as likely a well or a line as a number. It is a number only beside a FRACTION.
"""
NUMBERS = ZERO_ONE | SMALL | LARGE | HUGE | FRACTION | REAL
EXACT_IN_FLOAT = 2**53
"""Whole numbers are SMALL within 32 bits, LARGE up to this, and HUGE beyond, where FP64 would round them."""

_WHOLE = r"^[+-]?(0|[1-9][0-9]{0,18})$"
_CODE = r"^[1-9][0-9]+[eE][0-9]+$"  # scientific notation has one digit before the E, or a point or a sign
_SPECIAL = r"(?i)^[+-]?(nan|inf|infinity)$"
_LETTERS = LETTER_T | LETTER_F


def type_of(kinds: int) -> str:
    """The narrowest type that keeps every value."""
    if not kinds:
        return "UNKNOWN"
    if kinds in (LETTER_T, LETTER_F):
        return "STRING"  # More likely an allele or a sex than a constant truth.
    for name, holds in (
        ("BOOLEAN", ZERO_ONE | WORD | _LETTERS),
        ("INT32", ZERO_ONE | SMALL),
        ("INT64", ZERO_ONE | SMALL | LARGE | HUGE),
        ("FP64", ZERO_ONE | SMALL | LARGE | FRACTION | REAL | (CODE if kinds & FRACTION else 0)),
    ):
        if not kinds & ~holds:
            return name
    return "STRING"


def kinds_of_range(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The widest kind among the whole numbers from each `low` to its `high`."""
    bounds = (0, 1), (-(2**31), 2**31 - 1), (-EXACT_IN_FLOAT, EXACT_IN_FLOAT)
    return np.select([(low >= a) & (high <= b) for a, b in bounds], [ZERO_ONE, SMALL, LARGE], HUGE)


def is_fraction(values: np.ndarray) -> np.ndarray:
    return np.floor(values) < values


def kinds_of_cells(cells: pa.Array, decimal: str) -> np.ndarray:
    """The kind of each trimmed cell, and 0 for a null."""
    encoded = cells.dictionary_encode()
    values = encoded.dictionary
    kinds = np.full(len(values) + 1, TEXT, np.uint16)
    kinds[-1] = 0

    whole = _matching(values, _WHOLE)
    wide = values.take(whole).cast(pa.decimal128(20, 0))
    fits = _flags(pc.and_(pc.greater_equal(wide, -(2**63)), pc.less_equal(wide, 2**63 - 1)))
    numbers = wide.filter(fits).cast(pa.int64()).to_numpy()
    kinds[whole[fits]] = kinds_of_range(numbers, numbers)

    point, digits, power = re.escape(decimal), "(0|[1-9][0-9]*)", "[eE][+-]?[0-9]+"
    real = _matching(values, f"^[+-]?(({digits}{point}[0-9]*|{point}[0-9]+)({power})?|{digits}{power})$")
    floats = _floats(values.take(real), decimal).to_numpy()
    kinds[real] = np.select([is_fraction(floats), np.isfinite(floats)], [FRACTION, REAL], TEXT)
    round_ones = np.flatnonzero(kinds == REAL)
    kinds[round_ones[_matching(values.take(round_ones), _CODE)]] = CODE

    rest = np.flatnonzero(kinds == TEXT)
    words = values.take(rest)
    for pattern, kind in (
        (_SPECIAL, REAL),
        ("(?i)^(true|false)$", WORD),
        ("^[tT]$", LETTER_T),
        ("^[fF]$", LETTER_F),
    ):
        kinds[rest[_matching(words, pattern)]] = kind
    return kinds[encoded.indices.fill_null(len(values)).to_numpy()]


def convert(cells: pa.Array, type_name: str, decimal: str) -> pa.Array:
    """Trimmed cells as `type_name`, with null for those that are not of that type."""
    if type_name == "STRING":
        return cells
    if type_name == "UNKNOWN":
        return pa.nulls(len(cells))
    if type_name == "BOOLEAN":
        cells = _only(cells, "(?i)^(true|false|t|f|[+-]?0|[+]?1)$")
        return pc.match_substring_regex(cells, "[tT1]")
    point = re.escape(decimal)
    if type_name in ("INT32", "INT64"):
        digits = pc.replace_substring_regex(cells, f"{point}0*$", "")
        wide = _only(digits, "^[+-]?0*[0-9]{1,19}$").cast(pa.decimal128(20, 0))
        limit = 2 ** (ARROW_TYPES[type_name].bit_width - 1)
        fits = pc.and_(pc.greater_equal(wide, -limit), pc.less_equal(wide, limit - 1))
        return pc.if_else(fits, wide, None).cast(ARROW_TYPES[type_name])
    number = f"^[+-]?([0-9]+({point}[0-9]*)?|{point}[0-9]+)([eE][+-]?[0-9]+)?$"
    values = _floats(_only(cells, f"{number}|{_SPECIAL}"), decimal).cast(ARROW_TYPES[type_name])
    return pc.if_else(pc.or_(pc.is_finite(values), pc.match_substring_regex(cells, _SPECIAL)), values, None)


def guess_decimal(cells: pa.Array, default: str) -> str:
    """The decimal mark of some cells. 1,234 and 1.234 are no evidence, since they may be thousands."""
    evidence = {}
    for mark in ".,":
        marked = cells.take(_matching(cells, f"^[+-]?[0-9]*[{mark}][0-9]+([eE][+-]?[0-9]+)?$"))
        evidence[mark] = len(marked) - len(_matching(marked, f"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"))
    return max(evidence, key=lambda mark: (evidence[mark], mark == default))


def _flags(mask: pa.Array) -> np.ndarray:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def _matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.flatnonzero(_flags(pc.match_substring_regex(cells, pattern)))


def _only(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)


def _floats(cells: pa.Array, decimal: str) -> pa.Array:
    return (cells if decimal == "." else pc.replace_substring(cells, decimal, ".")).cast(pa.float64())
