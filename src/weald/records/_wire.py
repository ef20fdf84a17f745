"""Protobuf's wire format, for the readers' inner loops.

Joining remembered pieces of bytes and parsing them once is several times faster than setting a message's
fields one by one from Python.
"""

import math
import struct
from collections.abc import Callable, Iterable
from typing import Any

INT32_MAX = 2**31 - 1
_MEMO_BYTES = 1 << 23
_ENTRY_OVERHEAD = 200
_FLOAT32 = struct.Struct("<f")
double = struct.Struct("<d").pack


class Memo(dict[Any, Any]):
    """A function's results by argument. It starts afresh when it has grown to `budget` bytes or so."""

    def __init__(self, function: Callable[[Any], bytes | str], budget: int = _MEMO_BYTES) -> None:
        self._function, self._budget, self._held = function, budget, 0

    def __missing__(self, key: Any) -> Any:
        if self._held > self._budget:
            self.clear()
            self._held = 0
        value = self[key] = self._function(key)
        self._held += _ENTRY_OVERHEAD + 2 * len(value)
        return value


def _slow_varint(number: int) -> bytes:
    number &= 2**64 - 1
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    digits.append(number)
    return bytes(digits)


# For lengths and other numbers that recur.
VARINTS = Memo(_slow_varint)
# A position is written as a varint padded to its full length, in two halves that each recur. All that
# comes before it is then the same from record to record.
DIGITS, LOW_BITS = 10, 14
LOW = (1 << LOW_BITS) - 1
LOW_DIGITS = Memo(lambda low: bytes([low & 127 | 128, low >> 7 | 128]))
HIGH_DIGITS = Memo(lambda high: bytes([*(high >> shift & 127 | 128 for shift in range(0, 49, 7)), high < 0]))


def sized(number: int, payload: bytes) -> bytes:
    """A field that holds a string, a message or packed numbers."""
    return b"".join((VARINTS[number << 3 | 2], VARINTS[len(payload)], payload))


def integer(number: int, value: int) -> bytes:
    """A field that holds an integer, a bool or an enum."""
    return VARINTS[number << 3] + VARINTS[value]


def _list_item(value: object) -> bytes:
    if isinstance(value, str):
        return sized(1, sized(3, value.encode()))
    if isinstance(value, bool):
        return sized(1, integer(4, value))
    if isinstance(value, int) and -INT32_MAX - 1 <= value <= INT32_MAX:
        return sized(1, integer(7, value))
    if isinstance(value, int | float) and value == value:
        return b"\x0a\x09\x11" + double(value)
    return b"\x0a\x02\x08\x00"


def list_entry(number: int, key: str, values: Iterable[object]) -> bytes:
    """One entry of a map from strings to `ListValue`. None and NaN become `null_value`."""
    return sized(number, sized(1, key.encode()) + sized(2, b"".join(map(_list_item, values))))


def plain_values(list_value: Any) -> list[Any]:
    """A `ListValue` as Python values, with None for null and for Nucleus's two marks of a missing number."""
    values = []
    for value in list_value.values:
        kind = value.WhichOneof("kind")
        if kind in ("struct_value", "list_value"):
            raise ValueError("it holds a nested value, which the format cannot")
        held: Any = None if kind in (None, "null_value") else getattr(value, kind)
        values.append(None if held != held or (kind == "int_value" and held < -INT32_MAX) else held)
    return values


def to_float32(value: float) -> float:
    try:
        return _FLOAT32.unpack(_FLOAT32.pack(value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)


def float32_text(value: float) -> str:
    """A short decimal that reads back as the same float32."""
    target = to_float32(value)
    for digits in (6, 7, 8):
        if to_float32(float(text := f"{value:.{digits}g}")) == target:
            return text
    return f"{target:.9g}"
