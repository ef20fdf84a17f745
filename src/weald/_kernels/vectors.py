"""Vectors of 64 bytes, pointers and a few bit tricks, for kernels.

LLVM lowers a vector to whatever the processor has: AVX-512, AVX2, SSE2 or NEON. Each operation is an
integer one or plain IEEE, so all of them give the same bits.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

operation: Any = intrinsic  # whose callers leave out the first parameter, which its own types do not say
int64: Any = np.int64  # in a kernel, the same type as `int`
LINE = 64
LANES = 16
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


_CHOSEN = getattr(config, "CPU_FEATURES", None)
FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")
"""Those of the processor that kernels are compiled for. They change no result."""
# The bytes in a register.
PART = 64 if "+avx512f" in FEATURES else 32 if "+avx2" in FEATURES else 16


class Vector(types.Type):
    def __init__(self, name: str, lowered: ir.VectorType) -> None:
        self.lowered = lowered
        super().__init__(name)

    @property
    def key(self) -> str:
        return self.name


_WORDS = Vector("Words", ir.VectorType(_I64, LINE // 8))
INTS = Vector("Ints", ir.VectorType(_I32, LANES))
_FLOATS = Vector("Floats", ir.VectorType(ir.FloatType(), LANES))


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.lowered)


def _overload(function: Callable[..., Any], integer: str | None, real: str | None = None) -> None:
    @type_callable(function)
    def _type(context: Any) -> Any:
        return lambda x, y: x if isinstance(x, Vector) and x == y else None

    @lower_builtin(function, Vector, Vector)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, str(real if signature.return_type == _FLOATS else integer))(*args)


_overload(operator.and_, "and_")
_overload(operator.or_, "or_")
_overload(operator.xor, "xor")
_overload(operator.lshift, "shl")
_overload(operator.rshift, "lshr")
_overload(operator.add, "add", "fadd")
_overload(operator.sub, "sub", "fsub")
_overload(operator.mul, "mul", "fmul")
_overload(operator.truediv, None, "fdiv")


def aligned(size: int) -> np.ndarray:
    """Uninitialised bytes that start on a cache line."""
    room = np.empty(size + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][:size]


def address(builder: Any, base: Any, offset: Any, lowered: Any) -> Any:
    return builder.bitcast(builder.gep(base, [offset]), lowered.as_pointer())


def spread(builder: Any, scalar: Any, lowered: ir.VectorType) -> Any:
    first = builder.insert_element(ir.Constant(lowered, None), scalar, _I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_I32, lowered.count), None))


@operation
def pointer(_: Any, array: Any, at: Any) -> Any:
    """The address of item `at` of a contiguous array, or `at` items past a pointer."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        base = a[0] if isinstance(array, types.CPointer) else c.make_array(array)(c, b, a[0]).data
        return b.gep(base, [a[1]])

    return types.CPointer(array.dtype)(array, types.intp), lower


@operation
def prefetch(_: Any, base: Any, at: Any) -> Any:
    """Start fetching a cache line. The address need not be valid."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
        fetch = get_or_insert_function(b.module, kind, "llvm.prefetch.p0")
        b.call(fetch, [address(b, a[0], a[1], _I8), _I32(0), _I32(3), _I32(1)])

    return types.void(base, types.intp), lower


@operation
def load_words(_: Any, base: Any, at: Any) -> Any:
    return _WORDS(base, types.intp), lambda c, b, s, a: b.load(
        address(b, a[0], a[1], _WORDS.lowered), align=1, typ=_WORDS.lowered
    )


@operation
def load_ints(_: Any, base: Any, at: Any) -> Any:
    """Sixteen 32-bit integers, widened if `base` points to bytes."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        stored = ir.VectorType(ir.IntType(base.dtype.bitwidth), LANES)
        return b.zext(b.load(address(b, a[0], a[1], stored), align=1, typ=stored), INTS.lowered)

    return INTS(base, types.intp), lower


@operation
def load_floats(_: Any, base: Any, at: Any) -> Any:
    return _FLOATS(base, types.intp), lambda c, b, s, a: b.load(
        address(b, a[0], a[1], _FLOATS.lowered), align=1, typ=_FLOATS.lowered
    )


@operation
def store(_: Any, base: Any, at: Any, vector: Any) -> Any:
    def lower(c: Any, b: Any, s: Any, a: Any) -> None:
        b.store(a[2], address(b, a[0], a[1], vector.lowered), align=1)

    return types.void(base, types.intp, vector), lower


@operation
def words(_: Any, value: Any) -> Any:
    return _WORDS(types.int64), lambda c, b, s, a: spread(b, a[0], _WORDS.lowered)


@operation
def opaque(_: Any, vector: Any) -> Any:
    """The same words, at no cost, but LLVM may no longer rewrite their uses from how they were made."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        doubles = ir.VectorType(ir.DoubleType(), vector.lowered.count)
        kind = ir.FunctionType(doubles, [doubles])
        fence = get_or_insert_function(b.module, kind, f"llvm.arithmetic.fence.v{doubles.count}f64")
        return b.bitcast(b.call(fence, [b.bitcast(a[0], doubles)]), vector.lowered)

    return vector(vector), lower


@operation
def ints(_: Any, value: Any) -> Any:
    return INTS(types.int32), lambda c, b, s, a: spread(b, a[0], INTS.lowered)


@operation
def noinline(_: Any) -> Any:
    """Keep the calling routine out of its callers' loops, whose counters would crowd its registers."""
    return types.void(), lambda c, b, s, a: b.function.attributes.add("noinline")


@operation
def floats(_: Any, value: Any) -> Any:
    """A vector of integers as floats, or a number in every lane."""
    if value == INTS:
        return _FLOATS(INTS), lambda c, b, s, a: b.sitofp(a[0], _FLOATS.lowered)
    return _FLOATS(types.float32), lambda c, b, s, a: spread(b, a[0], _FLOATS.lowered)


def _below(builder: Any, vector: Vector, x: Any, y: Any) -> Any:
    return builder.fcmp_ordered("<", x, y) if vector == _FLOATS else builder.icmp_unsigned("<", x, y)


@operation
def where_below(_: Any, x: Any, y: Any, yes: Any, no: Any) -> Any:
    """`yes` where x < y, else `no`. Integers compare as unsigned, and NaN is below nothing."""
    return yes(x, y, yes, no), lambda c, b, s, a: b.select(_below(b, x, a[0], a[1]), a[2], a[3])


@operation
def largest(_: Any, vector: Any) -> Any:
    """The bits of the largest of some floats, none negative or NaN. Such bits sort as the floats do."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        kind = ir.FunctionType(_I32, [INTS.lowered])
        reduce = get_or_insert_function(b.module, kind, f"llvm.vector.reduce.smax.v{LANES}i32")
        return b.zext(b.call(reduce, [b.bitcast(a[0], INTS.lowered)]), _I64)

    return types.int64(_FLOATS), lower


@operation
def matches(_: Any, base: Any, at: Any, bits: Any) -> Any:
    """A word with bit i set where item `at` + i, of 64, has exactly these bits."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        items = ir.VectorType(ir.IntType(base.dtype.bitwidth), 64)
        wanted = spread(b, b.trunc(a[2], items.element), items)
        found = b.load(address(b, a[0], a[1], items), align=1, typ=items)
        return b.bitcast(b.icmp_unsigned("==", found, wanted), _I64)

    return types.int64(base, types.intp, types.int64), lower


@operation
def count_ones(_: Any, word: Any) -> Any:
    """The set bits of a 64-bit word."""
    return types.int64(word), lambda c, b, s, a: b.ctpop(a[0])


@operation
def ones_in_words(_: Any, vector: Any) -> Any:
    """The set bits of each word."""

    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        kind = ir.FunctionType(_WORDS.lowered, [_WORDS.lowered])
        return b.call(get_or_insert_function(b.module, kind, f"llvm.ctpop.v{LINE // 8}i64"), a)

    return _WORDS(_WORDS), lower


@operation
def word_sum(_: Any, vector: Any) -> Any:
    def lower(c: Any, b: Any, s: Any, a: Any) -> Any:
        kind = ir.FunctionType(_I64, [_WORDS.lowered])
        return b.call(get_or_insert_function(b.module, kind, f"llvm.vector.reduce.add.v{LINE // 8}i64"), a)

    return types.int64(_WORDS), lower


@operation
def lowest_one(_: Any, word: Any) -> Any:
    """The position of the lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), lambda c, b, s, a: b.cttz(a[0], ir.IntType(1)(0))


@operation
def float_of(_: Any, bits: Any) -> Any:
    return types.float32(types.int64), lambda c, b, s, a: b.bitcast(b.trunc(a[0], _I32), ir.FloatType())


@operation
def float_bits(_: Any, value: Any) -> Any:
    return types.int64(types.float32), lambda c, b, s, a: b.zext(b.bitcast(a[0], _I32), _I64)
