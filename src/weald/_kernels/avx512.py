"""What AVX-512 adds to `vectors.py`. Kernels ask `AVX512` first, and give the same results without it.

A mask is an integer with a bit for each of a vector's sixteen lanes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function

from weald._kernels.vectors import INTS, LANES, LINE, PART, address, operation

AVX512 = PART == LINE
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_ZEROS = ir.Constant(INTS.lowered, None)


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def _mask(builder: Any, bits: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES))


@operation(prefer_literal=True)
def logic(_: Any, x: Any, y: Any, z: Any, table: Any) -> Any:
    """Each bit is bit 4x + 2y + z of `table`, a constant."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        return _call(b, "x86.avx512.pternlog.q.512", x.lowered, *a[:3], _I32(table.literal_value))

    return x(x, y, z, table), lower


@operation
def load_lanes(_: Any, base: Any, at: Any, mask: Any) -> Any:
    """32-bit integers. Other lanes are 0, and their memory is not read."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        place = address(b, a[0], a[1], INTS.lowered)
        return _call(b, "masked.load.v16i32.p0", INTS.lowered, place, _I32(1), _mask(b, a[2]), _ZEROS)

    return INTS(base, types.intp, types.int64), lower


@operation
def store_lanes(_: Any, base: Any, at: Any, vector: Any, mask: Any) -> Any:
    """Integers, cut to the width that `base` points to."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> None:
        width = base.dtype.bitwidth
        cut = b.trunc(a[2], ir.VectorType(ir.IntType(width), LANES))
        place = address(b, a[0], a[1], cut.type)
        _call(b, f"masked.store.v16i{width}.p0", ir.VoidType(), cut, place, _I32(1), _mask(b, a[3]))

    return types.void(base, types.intp, INTS, types.int64), lower


@operation
def compress(_: Any, vector: Any, mask: Any) -> Any:
    """Some lanes of integers moved to the front, in order, and zeros behind them."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        return _call(b, "x86.avx512.mask.compress.v16i32", INTS.lowered, a[0], _ZEROS, _mask(b, a[1]))

    return INTS(INTS, types.int64), lower


@operation
def lanes_above(_: Any, x: Any, y: Any) -> Any:
    """The mask of x > y, for integers."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        return b.zext(b.bitcast(b.icmp_signed(">", a[0], a[1]), ir.IntType(LANES)), _I64)

    return types.int64(INTS, INTS), lower


@operation
def lane_sum(_: Any, vector: Any) -> Any:
    return types.int32(INTS), (lambda c, b, s, a: _call(b, "vector.reduce.add.v16i32", _I32, *a))
