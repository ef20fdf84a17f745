"""Bit-matrix steps that laying out and counting share."""

from typing import Any

from weald._jit import inline
from weald._kernels.arrays import Words
from weald._kernels.avx512 import AVX512, logic
from weald._kernels.vectors import words

_CHOICE = 0xCA


@inline
def swap(low: Words, high: Words, shift: int, mask: int) -> Any:
    """Exchange the upper fields of `low`, each `shift` bits wide, with the lower fields of `high`."""
    if AVX512:
        lower, up, down = words(mask), high << words(shift), low >> words(shift)
        return logic(lower, low, up, _CHOICE), logic(lower, down, high, _CHOICE)
    moved = ((low >> words(shift)) ^ high) & words(mask)
    return low ^ (moved << words(shift)), high ^ moved


@inline
def transpose_eight(rows: tuple[Words, ...], width: int, narrow: int, middle: int, wide: int) -> Any:
    """Transpose every 8 x 8 matrix of `width`-bit fields that eight vectors hold, a row in each."""
    r0, r1, r2, r3, r4, r5, r6, r7 = rows
    r0, r1 = swap(r0, r1, width, narrow)
    r2, r3 = swap(r2, r3, width, narrow)
    r4, r5 = swap(r4, r5, width, narrow)
    r6, r7 = swap(r6, r7, width, narrow)
    r0, r2 = swap(r0, r2, 2 * width, middle)
    r1, r3 = swap(r1, r3, 2 * width, middle)
    r4, r6 = swap(r4, r6, 2 * width, middle)
    r5, r7 = swap(r5, r7, 2 * width, middle)
    r0, r4 = swap(r0, r4, 4 * width, wide)
    r1, r5 = swap(r1, r5, 4 * width, wide)
    r2, r6 = swap(r2, r6, 4 * width, wide)
    r3, r7 = swap(r3, r7, 4 * width, wide)
    return r0, r1, r2, r3, r4, r5, r6, r7


@inline
def transpose_bits(rows: tuple[Words, ...]) -> Any:
    return transpose_eight(rows, 1, 0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F)


@inline
def transpose_bytes(rows: tuple[Words, ...]) -> Any:
    return transpose_eight(rows, 8, 0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0x00000000FFFFFFFF)
