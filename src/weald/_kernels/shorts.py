"""Vectors of 16-bit integers. Their plain sums and products wrap around."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function

from weald._kernels.vectors import INTS, LANES, LINE, Vector, address, operation, spread

SHORT_LANES = 32
_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_SHORTS = Vector("Shorts", ir.VectorType(_I16, SHORT_LANES))


def _load_bytes(base: Any, extend: str) -> Any:
    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        stored = ir.VectorType(_I8, SHORT_LANES)
        loaded = b.load(address(b, a[0], a[1], stored), align=1, typ=stored)
        return getattr(b, extend)(loaded, _SHORTS.lowered)

    return _SHORTS(base, types.intp), lower


@operation
def load_shorts(_: Any, base: Any, at: Any) -> Any:
    """Thirty-two bytes, each widened to 16 bits."""
    return _load_bytes(base, "zext")


@operation
def load_signed_shorts(_: Any, base: Any, at: Any) -> Any:
    """As `load_shorts`, for signed bytes."""
    return _load_bytes(base, "sext")


@operation
def load_byte_pairs(_: Any, base: Any, at: Any) -> Any:
    """Sixty-four bytes as they lie: the even ones are the low halves."""
    return _SHORTS(base, types.intp), lambda c, b, s, a: b.load(
        address(b, a[0], a[1], _SHORTS.lowered), align=1, typ=_SHORTS.lowered
    )


@operation
def shorts(_: Any, value: Any) -> Any:
    return _SHORTS(types.int64), lambda c, b, s, a: spread(b, b.trunc(a[0], _I16), _SHORTS.lowered)


def _widened(extend: str) -> Any:
    pair = types.UniTuple(INTS, 2)

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        picks = (ir.Constant(INTS.lowered, list(range(at, at + LANES))) for at in (0, LANES))
        halves = (b.shuffle_vector(a[0], a[0], pick) for pick in picks)
        return c.make_tuple(b, pair, [getattr(b, extend)(half, INTS.lowered) for half in halves])

    return pair(_SHORTS), lower


@operation
def widen(_: Any, vector: Any) -> Any:
    """Unsigned shorts as two vectors of integers."""
    return _widened("zext")


@operation
def widen_signed(_: Any, vector: Any) -> Any:
    """As `widen`, for signed shorts."""
    return _widened("sext")


def _high_half(builder: Any, extend: Any, x: Any, y: Any) -> Any:
    wide = ir.VectorType(_I32, SHORT_LANES)
    product = builder.mul(extend(x, wide), extend(y, wide))
    return builder.trunc(builder.lshr(product, spread(builder, _I32(16), wide)), _SHORTS.lowered)


@operation
def high_product(_: Any, x: Any, y: Any) -> Any:
    """xy // 2**16, of unsigned shorts."""
    return _SHORTS(_SHORTS, _SHORTS), lambda c, b, s, a: _high_half(b, b.zext, a[0], a[1])


@operation
def high_square(_: Any, x: Any) -> Any:
    """x**2 // 2**16, of signed shorts."""
    return _SHORTS(_SHORTS), lambda c, b, s, a: _high_half(b, b.sext, a[0], a[0])


def _saturating(name: str) -> Any:
    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        kind = ir.FunctionType(_SHORTS.lowered, [_SHORTS.lowered] * 2)
        return b.call(get_or_insert_function(b.module, kind, f"llvm.{name}.sat.v{SHORT_LANES}i16"), a)

    return _SHORTS(_SHORTS, _SHORTS), lower


@operation
def capped_sum(_: Any, x: Any, y: Any) -> Any:
    """x + y, but no more than 65,535."""
    return _saturating("uadd")


@operation
def excess(_: Any, x: Any, y: Any) -> Any:
    """x - y, but no less than 0."""
    return _saturating("usub")


@operation
def any_set(_: Any, vector: Any) -> Any:
    whole = ir.IntType(8 * LINE)
    return types.boolean(vector), lambda c, b, s, a: b.icmp_unsigned("!=", b.bitcast(a[0], whole), whole(0))
