"""Unchecked loads and stores on byte arrays, and the vector steps of the VCF and BCF kernels.

LLVM lowers the vectors to whatever the processor has. Wider values are little-endian, as in BCF.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from weald._genotypes.source import MISSING_CODE

WINDOW = 64  # bytes that one mask describes
LANES = 32  # samples that one step calls
_I8, _I32, _I64 = map(ir.IntType, (8, 32, 64))


class _Emitter:
    """Shorthand for building IR from the arguments of an intrinsic."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def load(self, data: Any, at: Any, kind: Any) -> Any:
        return self.builder.load(self._address(data, at, kind), align=1)

    def store(self, data: Any, at: Any, value: Any) -> None:
        self.builder.store(value, self._address(data, at, value.type), align=1)

    def _address(self, data: Any, at: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(data, [at]), kind.as_pointer())

    def splat(self, value: Any, like: Any) -> Any:
        """A number, or the low byte of a value, in every lane."""
        lanes = like.type.count
        if isinstance(value, int):
            return ir.Constant(like.type, [value] * lanes)
        one = self.builder.insert_element(like.type(None), self.builder.trunc(value, _I8), _I32(0))
        return self.builder.shuffle_vector(one, one, ir.VectorType(_I32, lanes)(None))

    def test(self, vector: Any, relation: str, value: Any) -> Any:
        return self.builder.icmp_unsigned(relation, vector, self.splat(value, vector))

    def mask(self, flags: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(flags.type.count)), _I64)

    def columns(self, data: Any, at: Any, width: int) -> list[Any]:
        """The first byte of each of `LANES` cells of `width` bytes, then the second byte, and so on."""
        cells = self.load(data, at, ir.VectorType(ir.IntType(8 * width), LANES))
        shifted = [self.builder.lshr(cells, self.splat(8 * place, cells)) for place in range(width)]
        return [self.builder.trunc(cell, ir.VectorType(_I8, LANES)) for cell in shifted]

    def call(self, pair: list[Any], wrong: Any, alt: Any, alts: Any, codes: Any, at: Any) -> Any:
        """Store the counts of allele `alt` in pairs of alleles, where 255 is a missing allele.

        The low half of the result marks the lanes that are wrong, and the high half the half-calls.
        """
        builder, kind = self.builder, pair[0].type
        absent = [self.test(allele, "==", MISSING_CODE) for allele in pair]
        for allele, missing in zip(pair, absent, strict=True):
            wrong = builder.or_(wrong, builder.and_(self.test(allele, ">", alts), builder.not_(missing)))
        count = builder.add(*(builder.zext(self.test(allele, "==", alt), kind) for allele in pair))
        self.store(codes, at, builder.or_(count, builder.sext(builder.or_(*absent), kind)))
        return builder.or_(self.mask(wrong), builder.shl(self.mask(builder.xor(*absent)), _I64(LANES)))


def _lowering(result: Any, emit: Callable[..., Any], *arguments: Any) -> Any:
    """Type an intrinsic. `emit` is given each array as a pointer, and each number as 64 bits."""
    kinds = [kind if isinstance(kind, types.Array) else types.int64 for kind in arguments]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        plain = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(kinds, values, strict=True)
        ]
        return emit(_Emitter(builder), *plain)

    return result(*kinds), generate


def _loader(result: Any, kind: Any, widen: str, wide: Any) -> Any:
    def emit(code: _Emitter, data: Any, at: Any) -> Any:
        return getattr(code.builder, widen)(code.load(data, at, kind), wide)

    return intrinsic(lambda _, data, at: _lowering(result, emit, data, at))


def _storer(kind: Any) -> Any:
    def emit(code: _Emitter, data: Any, at: Any, value: Any) -> None:
        code.store(data, at, code.builder.trunc(value, kind))

    return intrinsic(lambda _, data, at, value: _lowering(types.void, emit, data, at, value))


def _matches(code: _Emitter, data: Any, at: Any, low: Any, high: Any) -> Any:
    window = code.load(data, at, ir.VectorType(_I8, WINDOW))
    above = code.builder.sub(window, code.splat(low, window))
    return code.mask(code.test(above, "<=", code.builder.sub(high, low)))


def _text_calls(code: _Emitter, data: Any, at: Any, *target: Any) -> Any:
    builder = code.builder
    first, joint, second, end = code.columns(data, at, 4)
    unjoined = builder.and_(code.test(joint, "!=", ord("/")), code.test(joint, "!=", ord("|")))
    wrong, pair = builder.or_(unjoined, code.test(end, "!=", ord("\t"))), []
    for text in (first, second):
        wrong = builder.or_(wrong, code.test(text, "==", ord("/")))  # one below "0", it would wrap to 255
        dot = builder.sext(code.test(text, "==", ord(".")), text.type)
        pair.append(builder.or_(builder.sub(text, code.splat(ord("0"), text)), dot))
    return code.call(pair, wrong, *target)


def _binary_calls(code: _Emitter, data: Any, at: Any, *target: Any) -> Any:
    builder = code.builder
    first, second = code.columns(data, at, 2)
    second = builder.select(code.test(second, "==", 0x81), first, second)  # a haploid's vector ends early
    one = code.splat(1, first)
    pair = [builder.sub(builder.lshr(value, one), one) for value in (first, second)]
    return code.call(pair, code.test(builder.or_(first, second), ">", 0x7F), *target)


def _caller(emit: Callable[..., Any]) -> Any:
    return intrinsic(
        lambda _, data, at, alt, alts, codes, to: _lowering(types.int64, emit, data, at, alt, alts, codes, to)
    )


byte = _loader(types.int64, _I8, "zext", _I64)
word = _loader(types.int64, _I32, "zext", _I64)
real = _loader(types.float64, ir.FloatType(), "fpext", ir.DoubleType())
put_byte, put_word = _storer(_I8), _storer(_I32)
text_calls, binary_calls = _caller(_text_calls), _caller(_binary_calls)

# A bit for each of `WINDOW` bytes, set where the byte is from `low` to `high`.
matches: Any = intrinsic(lambda _, data, at, low, high: _lowering(types.int64, _matches, data, at, low, high))
