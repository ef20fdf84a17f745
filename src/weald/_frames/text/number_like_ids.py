"""Finding cells such as 007, 0x10 and +5, which pyarrow reads as numbers of another kind than ours.

If the bytes of a block hold more of them than its text columns do, a numeric column has one.
Cells such as 10E1 matter only in a column without fractions, and so are looked for apart.
"""

from functools import cache

import numpy as np
import pyarrow as pa

_STEP = 1 << 19
_ZERO, _PLUS = b"0+"


@cache
def _among(members: bytes) -> np.ndarray:
    """For each byte, whether it is one of `members`."""
    return np.isin(np.arange(256), list(members))


def count_number_like(data: bytes, delimiter: bytes) -> int:
    """How many cells of `data` start that way, after any quotes, spaces and signs. It may count too many."""
    text, mark = np.frombuffer(data, np.uint8), delimiter[0]
    found = [np.zeros(1, np.intp)]
    for start in range(0, len(text) - 2, _STEP):
        piece = text[start : start + _STEP + 2]
        # Nearly always nothing: a zero, after a byte that is no digit or point, before a digit or letter.
        hits = piece[:-2] < ord(".")
        if mark >= ord("."):
            hits |= piece[:-2] == mark
            hits &= piece[2:] != mark
        hits &= piece[1:-1] == _ZERO
        hits &= piece[2:] >= _ZERO
        found.append(np.flatnonzero(hits) + start + 1)
    if b"+" in data:
        found.append(np.flatnonzero(text[1:] == _PLUS) + 1)
    at = np.concatenate(found)
    at = at[_is_number_like(text[at], text.take(at + 1, mode="clip"))]

    padding, boundary = _among(b' \t"+-'.replace(delimiter, b"")), _among(b"\r\n" + delimiter)
    count = 0
    for _ in range(16):
        at = at - 1
        before = np.where(at < 0, ord("\n"), text[at.clip(0)])
        count += int(boundary[before].sum())
        if not len(at := at[padding[before]]):
            break
    return count + len(at)


def count_number_like_cells(cells: pa.Array) -> int:
    """How many of some text cells start that way. It may count too few."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1)
    starts = offsets[:-1][np.diff(offsets) > 1]
    if not len(starts):
        return 0
    data = np.frombuffer(cells.buffers()[2], np.uint8)
    return int(np.count_nonzero(_is_number_like(data[starts], data[starts + 1])))


def may_hold_code(data: bytes) -> bool:
    """Whether an E follows two digits and comes before another anywhere in `data`, as in 10E1."""
    text, digits = np.frombuffer(data, np.uint8), _among(b"0123456789")
    for start in range(0, len(text), _STEP) if b"E" in data or b"e" in data else ():
        piece = text[start : start + _STEP + 3]
        at = np.flatnonzero((piece[2:-1] | 0x20 == ord("e")) & (piece[1:-2] <= ord("9")))
        if (digits[piece[at]] & digits[piece[at + 1]] & digits[piece[at + 3]]).any():
            return True
    return False


def _is_number_like(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    after_zero, after_plus = _among(b"0123456789xX"), _among(b"0123456789")
    return ((first == _ZERO) & after_zero[second]) | ((first == _PLUS) & after_plus[second])
