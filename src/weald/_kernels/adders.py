"""Carry-save adders on whole vectors, in two designs: for logic of two inputs, and of three.

Each adds bits to a running `total` of their own weight. Carries leave two at a time, as a pair. With two
inputs, a pair is one of its bits and whether they differ: adding two pairs then takes eight operations,
where two full adders take ten. With three inputs, a full adder takes two, and a pair is just its bits.
"""

from typing import Any

from weald._jit import inline
from weald._kernels.arrays import Words
from weald._kernels.avx512 import AVX512, logic
from weald._kernels.vectors import opaque, words

_ODD, _EVEN = 0x96, 0x69
# The carry of two bits, from them and the new total. Where they differ, it is the opposite of that total.
_CARRY, _CARRY_SECOND_INVERTED = 0xD4, 0x71


@inline
def _add_two(total: Words, first: Words, second: Words) -> Any:
    """An operation overwrites an input. In this order each overwrites one that is finished with."""
    total = logic(total, first, second, _ODD)
    return total, logic(first, second, total, _CARRY)


@inline
def add_four(total: Words, a: Words, b: Words, c: Words, d: Words) -> Any:
    """Each is used once where it can be, so that loading it takes no instruction of its own."""
    if AVX512:
        total, one = _add_two(total, a, b)
        total, other = _add_two(total, c, d)
        return total, (one, other)
    first = opaque(total ^ a)
    middle = opaque(first ^ b)
    second = opaque(middle ^ c)
    new = opaque(second ^ d)
    mixed, even = first | (middle ^ total), second & (opaque(new ^ middle) ^ words(-1))
    return new, (opaque(mixed ^ middle), opaque(mixed ^ even))


@inline
def add_pairs(total: Words, first: tuple[Words, Words], second: tuple[Words, Words]) -> Any:
    if AVX512:
        return add_four(total, first[0], first[1], second[0], second[1])
    middle = opaque(total ^ first[1])
    mixed, even = (first[0] ^ total) | first[1], (second[0] ^ middle) & (second[1] ^ words(-1))
    return opaque(middle ^ second[1]), (opaque(mixed ^ middle), opaque(mixed ^ even))


@inline
def add_pair(total: Words, pair: tuple[Words, Words]) -> Any:
    """The carry is a single vector."""
    if AVX512:
        return _add_two(total, pair[0], pair[1])
    one, differ = pair
    return total ^ differ, (one & (differ ^ words(-1))) | (total & differ)


@inline
def signed_pair(plus: Words, minus: Words) -> Any:
    """The pair of `plus`, and of `minus` inverted."""
    inverted = minus ^ words(-1)
    return (plus, inverted) if AVX512 else (plus, plus ^ inverted)


@inline
def add_signed(total: Words, carries: tuple[Words, Words], plus: Words, minus: Words) -> Any:
    """Add a pair and `signed_pair(plus, minus)`. Without AVX-512 the total comes back inverted."""
    if AVX512:
        total, one = _add_two(total, carries[0], plus)
        total = logic(total, carries[1], minus, _EVEN)
        return total, (one, logic(carries[1], minus, total, _CARRY_SECOND_INVERTED))
    same, middle = opaque(plus ^ minus), opaque(total ^ carries[1])
    mixed, even = (carries[0] ^ total) | carries[1], (plus ^ middle) & same
    return opaque(middle ^ same), (opaque(mixed ^ middle), opaque(mixed ^ even))
