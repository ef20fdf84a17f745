"""The cells of a matrix of genotypes: kernels that read them, and what their range says they mean."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._errors import InputError
from weald._genotypes.formats.text import rows as text
from weald._genotypes.formats.text.rows import (
    ends_line,
    is_absent,
    is_among,
    key_of,
    next_cell,
    rest_of_line,
    start_row,
)
from weald._genotypes.formats.vcf.fields import is_digit
from weald._genotypes.formats.vcf.rows import DOSAGE_SLACK
from weald._genotypes.formats.vcf.vectors import byte
from weald._genotypes.packing import dosage_scale
from weald._genotypes.source import MISSING_CODE
from weald._jit import device_function, kernel_no_alloc
from weald._missing_codes import CODES

HIGHEST_PLOIDY = 12
_REACH = 10_000  # quarters up to this are noted one by one
_ZERO, _MINUS, _PLUS, _E, _POINT, _COMMA = b"0-+e.,"
_MOST_DIGITS = 17


@device_function
def _number(data: np.ndarray, at: int, end: int) -> float:
    """The number that the text is, or infinity. No count has thousands, so a comma is a decimal mark."""
    sign = -1.0 if byte(data, at) == _MINUS else 1.0
    at += byte(data, at) == _MINUS or byte(data, at) == _PLUS
    value, digits, power, is_fraction = 0, 0, 0, False
    while at < end:
        code = byte(data, at)
        if is_digit(code):
            digits += 1
            if value < 10**_MOST_DIGITS:
                value, power = 10 * value + code - _ZERO, power - is_fraction
            else:
                power += not is_fraction
        elif ((code == _COMMA) | (code == _POINT)) and not is_fraction:
            is_fraction = True
        else:
            break
        at += 1
    if at < end and byte(data, at) | 32 == _E:
        direction = -1 if byte(data, at + 1) == _MINUS else 1
        at += 1 + (byte(data, at + 1) == _MINUS or byte(data, at + 1) == _PLUS)
        exponent, digits = 0, digits if at < end else 0
        while at < end and is_digit(byte(data, at)) and exponent < 1000:
            exponent = 10 * exponent + byte(data, at) - _ZERO
            at += 1
        power += direction * exponent
    if at != end or not digits or power > 30:
        return np.inf
    return sign * value * 10.0**power if power > 0 else sign * value / 10.0 ** min(-power, 300)


@kernel_no_alloc
def read_numbers(
    missing: np.ndarray, data: np.ndarray, size: int, delimiter: int, spans: np.ndarray, values: np.ndarray
) -> tuple[int, int, int, int]:
    """A kernel for `read_rows`. `missing` has the keys of the words that become NaN."""
    at = row = 0
    count = values.shape[1]
    while at < size:
        end, is_empty = rest_of_line(data, at, delimiter)
        if is_empty:
            at = end + 1
            continue
        calls = start_row(data, at, delimiter, spans[row]) if row < len(values) else -1
        if calls < 0:
            return row, text.TOO_FEW, at, 0
        line, at = at, calls
        for cell in range(count):
            if byte(data, at + 1) == delimiter and is_digit(byte(data, at)):
                values[row, cell] = byte(data, at) - _ZERO
                at += 2
                continue
            start, end, stop = next_cell(data, at, delimiter)
            if is_absent(data, start, delimiter) or (ends_line(byte(data, stop)) and cell + 1 < count):
                return row, text.TOO_FEW, line, 0
            value = _number(data, start, end) if start < end else np.nan
            if value == np.inf and not is_among(key_of(data, start, end), missing):
                return row, text.WRONG_CELL, start, cell
            values[row, cell], at = np.nan if value == np.inf else value, stop + 1
        at, is_empty = rest_of_line(data, at - 1, delimiter)
        if not is_empty:
            return row, text.TOO_MANY, line, 0
        row += 1
    return row, 0, 0, 0


@kernel_no_alloc
def _note_values(values: np.ndarray, seen: np.ndarray, ends: np.ndarray) -> None:
    for value in values:
        quarters = 4 * value
        if abs(quarters) <= 4 * _REACH and quarters == np.int32(quarters):
            seen[np.uint32(np.int32(quarters) + 4 * _REACH)] = True
        elif value == value:
            ends[0], ends[1] = min(ends[0], value), max(ends[1], value)


class Seen:
    """The multiples of a quarter among some values, and the least and the greatest of the others."""

    def __init__(self) -> None:
        self._seen, self._ends = np.zeros(8 * _REACH + 1, bool), np.array([np.inf, -np.inf])

    def add(self, values: np.ndarray) -> None:
        _note_values(values.reshape(-1), self._seen, self._ends)

    def values(self) -> set[float]:
        return {
            *(np.flatnonzero(self._seen) / 4 - _REACH).tolist(),
            *self._ends[np.isfinite(self._ends)].tolist(),
        }


@dataclass(frozen=True)
class Coding:
    """A value is `missing`, or else plus `shift` and times `factor` it counts alleles, up to `top`."""

    missing: tuple[float, ...]
    shift: float
    factor: int
    top: int
    has_fractions: bool
    is_narrow: bool
    """Whether the values would also fit a coding from 0 to 1."""

    @classmethod
    def of(cls, seen: set[float], given: Sequence[float], place: Callable[[float], str]) -> Self:
        """`given` are numbers that the user calls missing. `place` describes the first cell with a value."""
        missing = {value for value in _among(seen, given) if not -1 <= value <= 2}
        codes = _among(seen, [*CODES, 5]) - {-1}  # 5 is BLUPF90's
        highest = max(seen - missing - codes, default=0)
        missing |= {code for code in codes if code < 0 or code > max(highest, 2) + 2}
        missing |= {-1} & seen if highest >= 2 and min(seen - missing - {-1}) >= 0 else set()
        values = seen - missing or {0}
        low, high = min(values), max(values)
        shift, factor = _shift_and_factor(values)
        for value in (low, high):
            if not -DOSAGE_SLACK <= value + shift <= HIGHEST_PLOIDY:
                raise InputError(
                    f"{place(value)}: {value:g} is not a count of alleles, in a matrix from {low:g} to "
                    f"{high:g}. Counts run from 0 to the ploidy, at most {HIGHEST_PLOIDY}, or from -1 to 1. "
                    f"If it means missing, give --na-value={value:g}. If this is no marker, delete it."
                )
        top = max(2, factor, math.ceil(high + shift - DOSAGE_SLACK))
        has_fractions = any((value + shift) * factor % 1 for value in values)
        return cls(
            tuple(sorted(missing)),
            shift,
            factor,
            top,
            has_fractions,
            factor * high + shift <= 1 and not shift,
        )

    def scale(self, dosages: bool) -> int:
        return dosage_scale(self.top) if dosages and self.has_fractions else int(self.top > 2)

    def codes(self, values: np.ndarray, dosages: bool) -> tuple[np.ndarray, np.ndarray]:
        """A byte for each value, and whether the value had a fraction."""
        codes, fractions = np.empty(values.shape, np.uint8), np.empty(values.shape, bool)
        terms = (self.shift, self.factor, self.top, max(self.scale(dosages), 1))
        _to_codes(
            values.reshape(-1),
            np.array(self.missing, np.float32),
            *map(float, terms),
            codes.reshape(-1),
            fractions.reshape(-1),
        )
        return codes, fractions

    def __str__(self) -> str:
        meaning = f"the values are {'dosages' if self.has_fractions else 'counts'} from 0 to {self.top}"
        if self.shift or self.factor > 1:
            low, high = 0 - self.shift, self.top / self.factor - self.shift
            meaning = f"{low:g} to {high:g} is read as 0 to {self.top}"
        return meaning + "".join(f", and {code:g} is missing" for code in self.missing)


def _shift_and_factor(values: set[float]) -> tuple[float, int]:
    """The coding shows in the range of the values. Cells that were filled with a mean do not change it."""
    low, high = min(values), max(values)
    if values == {1, 2, 3}:
        return -1, 1
    if (low, high) == (-0.5, 0.5):
        return 0.5, 2
    if high > 1 + DOSAGE_SLACK or values <= {0, 1}:
        return 0, 1
    if low < -DOSAGE_SLACK:
        return 1, 1
    # Shares of a sample's alleles, in a tetraploid or a diploid. A few small dosages are not.
    return 0, 4 if values == {0, 0.25, 0.5, 0.75, 1} else 2 if 0.5 in values or 1 in values else 1


def _among(values: set[float], others: Sequence[float]) -> set[float]:
    return values.intersection(np.array(others, np.float32).tolist())


@kernel_no_alloc
def _to_codes(
    values: np.ndarray,
    missing: np.ndarray,
    shift: float,
    factor: float,
    top: float,
    unit: float,
    codes: np.ndarray,
    fractions: np.ndarray,
) -> None:
    for at in range(len(values)):
        count = (np.float64(values[at]) + shift) * factor
        held = top if count > top else count if count > 0 else 0.0
        codes[at] = np.int32(held * unit + 0.5) if count == count else MISSING_CODE
        fractions[at] = count != np.floor(count) and count == count
    for code in missing:
        for at in range(len(values)):
            if values[at] == code:
                codes[at], fractions[at] = MISSING_CODE, False
