"""The innermost loops of the integer products: calls times signed bytes, summed in registers.

They are written once, in LLVM's IR, around one step: multiply the bytes of two registers, and add each four
products to a 32-bit lane. AVX-512 VNNI and Arm have an instruction for that. AVX2 has one that sums pairs
into 16-bit lanes, which are widened before they can overflow. Any other processor gets plain multiplications.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from weald._kernels.vectors import FEATURES, PART, address, operation, spread

_HAS_VNNI = {64: "+avx512vnni", 32: "+avxvnni"}.get(PART) in FEATURES
_HAS_ARM_DOT = "+dotprod" in FEATURES
_PAIR_SUMS = {  # a feature, and its instructions that multiply bytes and 16-bit numbers
    64: ("+avx512bw", "avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
    32: ("+avx2", "avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
}.get(PART)

LANES = PART // 4
ROWS = 4
WIDE, NARROW = 6 if PART == 64 or _HAS_ARM_DOT else 3, 2
"""Columns of digits at once. Their sums for four rows fill most of the registers."""
MOST_STEPS = 4096 if _HAS_VNNI or _HAS_ARM_DOT else 40
"""The steps that one sum can take before it must be written out."""

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_BYTES, _SHORTS, _INTS = (ir.VectorType(kind, PART * 8 // kind.width) for kind in (_I8, _I16, _I32))


def _constant(kind: ir.VectorType, value: int) -> Any:
    return kind([value] * kind.count)


def _call(b: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return b.call(cgutils.get_or_insert_function(b.module, kind, f"llvm.{name}"), args)


def _signed_halves(b: Any, vector: Any, kind: ir.VectorType) -> list[Any]:
    """The low and the high half of each lane, as signed numbers."""
    vector, half = b.bitcast(vector, kind), _constant(kind, kind.element.width // 2)
    return [b.ashr(b.shl(vector, half), half), b.ashr(vector, half)]


def _widened(b: Any, shorts: Any) -> Any:
    return b.add(*_signed_halves(b, shorts, _INTS))


def _step(b: Any, total: Any, calls: Any, digits: Any, is_packed: bool) -> Any:
    """`total` plus the products of unsigned `calls` with signed `digits`."""
    if _HAS_VNNI:
        return _call(b, f"x86.avx512.vpdpbusd.{8 * PART}", _INTS, total, calls, digits)
    calls, digits = b.bitcast(calls, _BYTES), b.bitcast(digits, _BYTES)
    if is_packed and _HAS_ARM_DOT:
        return _call(b, "aarch64.neon.sdot.v4i32.v16i8", _INTS, total, calls, digits)
    if is_packed and _PAIR_SUMS and _PAIR_SUMS[0] in FEATURES:
        return b.add(total, _call(b, f"x86.{_PAIR_SUMS[1]}", _SHORTS, calls, digits))
    calls = b.bitcast(calls, _SHORTS)
    halves = b.and_(calls, _constant(_SHORTS, 255)), b.lshr(calls, _constant(_SHORTS, 8))
    if _PAIR_SUMS and _PAIR_SUMS[0] in FEATURES:
        for pair in zip(halves, _signed_halves(b, digits, _SHORTS), strict=True):
            total = b.add(total, _call(b, f"x86.{_PAIR_SUMS[2]}", _INTS, *pair))
        return total
    for product in map(b.mul, halves, _signed_halves(b, digits, _SHORTS)):
        total = b.add(total, product if is_packed else _widened(b, product))
    return total


def _field(b: Any, line: Any, number: int, is_packed: bool) -> Any:
    """One call of each byte: the whole of it, or one of its four pairs of bits."""
    if not is_packed:
        return line
    return b.and_(b.lshr(line, _constant(_INTS, 2 * number)), _constant(_INTS, 0x03030303))


class _Sums:
    """Sums that stay in registers during a loop."""

    def __init__(self, b: Any, count: int, is_packed: bool) -> None:
        self._b, self._is_packed = b, is_packed
        self._kind = _SHORTS if is_packed and not (_HAS_VNNI or _HAS_ARM_DOT) else _INTS
        self._homes = [cgutils.alloca_once_value(b, self._kind(None)) for _ in range(count)]

    def add(self, number: int, calls: Any, digits: Any) -> None:
        b, home = self._b, self._homes[number]
        b.store(_step(b, b.load(home), calls, digits, self._is_packed), home)

    def add_to(self, out: Any) -> None:
        b = self._b
        for number, home in enumerate(self._homes):
            total = b.load(home) if self._kind == _INTS else _widened(b, b.load(home))
            place = address(b, out, _I64(number * LANES), _INTS)
            b.store(b.add(b.load(place, align=4, typ=_INTS), total), place, align=4)


def _load(b: Any, base: Any, kind: Any, *terms: tuple[Any, int]) -> Any:
    """What lies at `base` plus some multiples of bytes."""
    offset = _I64(0)
    for value, times in terms:
        offset = b.add(offset, b.mul(value, _I64(times)))
    return b.load(address(b, base, offset, kind), align=1, typ=kind)


def _by_rows(b: Any, args: Sequence[Any], columns: int, is_packed: bool) -> None:
    calls, row_bytes, digits, column_bytes, lines, out = args
    sums, fields = _Sums(b, columns * ROWS, is_packed), 4 if is_packed else 1
    with cgutils.for_range(b, lines) as loop:
        own = [_load(b, calls, _INTS, (row_bytes, row), (loop.index, PART)) for row in range(ROWS)]
        for field in range(fields):
            values = [_field(b, line, field, is_packed) for line in own]
            for column in range(columns):
                place = (column_bytes, column), (loop.index, fields * PART), (_I64(field), PART)
                given = _load(b, digits, _INTS, *place)
                for row, value in enumerate(values):
                    sums.add(column * ROWS + row, value, given)
    sums.add_to(out)


def _by_samples(b: Any, args: Sequence[Any], columns: int, is_packed: bool) -> None:
    calls, group_bytes, digits, column_bytes, groups, out = args
    sums = _Sums(b, columns * 4, is_packed)
    with cgutils.for_range(b, groups) as loop:
        lines = [(_I64(0 if is_packed else part), PART) for part in range(4)]
        own = [_load(b, calls, _INTS, (b.mul(loop.index, group_bytes), 1), line) for line in lines]
        values = [_field(b, line, part, is_packed) for part, line in enumerate(own)]
        for column in range(columns):
            given = spread(b, _load(b, digits, _I32, (column_bytes, column), (loop.index, 4)), _INTS)
            for part, value in enumerate(values):
                sums.add(column * 4 + part, value, given)
    sums.add_to(out)


def _in_every_form(write: Callable[..., None]) -> Any:
    """A loop for each of WIDE and NARROW columns, and for packed calls and bytes."""

    def typed(
        _: Any, calls: Any, stride: Any, digits: Any, width: Any, steps: Any, out: Any, wide: Any, packed: Any
    ) -> Any:
        def lower(c: Any, b: Any, s: Any, a: Any) -> None:
            for is_wide in (False, True):
                for is_packed in (False, True):
                    same = (
                        b.icmp_unsigned("==", x, x.type(y)) for x, y in ((a[6], is_wide), (a[7], is_packed))
                    )
                    with b.if_then(b.and_(*same)):
                        write(b, a[:6], WIDE if is_wide else NARROW, is_packed)

        size, flag = types.intp, types.boolean
        return types.void(calls, size, digits, size, size, out, flag, flag), lower

    return operation(typed)


add_by_rows = _in_every_form(_by_rows)
"""Add to `out` [columns, ROWS, LANES] the products of some registers of four rows of calls with `digits`.

For packed calls, a column has four registers of digits to one of calls: one for each pair of bits.
"""
add_by_samples = _in_every_form(_by_samples)
"""Add to `out` [columns, 4, LANES] the products of some groups of four rows with four `digits` each.

The rows of a group are interleaved, so that a lane holds the same byte of each. The four parts of `out` are
the pairs of bits of one register, or four registers of bytes.
"""


@operation
def interleave(_: Any, calls: Any, row_bytes: Any, out: Any) -> Any:
    """Write a register from each of four rows, with their bytes in turn."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> None:
        def shuffled(x: Any, y: Any, order: Sequence[int]) -> Any:
            return b.shuffle_vector(x, y, ir.VectorType(_I32, len(order))(list(order)))

        rows = [_load(b, a[0], _BYTES, (a[1], row)) for row in range(ROWS)]
        first, second = (shuffled(rows[at], rows[at + 1], range(2 * PART)) for at in (0, 2))
        mixed = shuffled(first, second, [row * PART + byte for byte in range(PART) for row in range(ROWS)])
        b.store(mixed, address(b, a[2], _I64(0), mixed.type), align=1)

    return types.void(calls, types.intp, out), lower
