"""From a BGEN variant's probabilities to each sample's expected count of each allele."""

import struct
from typing import Any, NamedTuple

import numpy as np

from weald._genotypes.packing import dosage_scale
from weald._genotypes.source import MISSING_CODE
from weald._jit import device_function, inline, kernel

_MISSING = 0x80
_PLOIDY = 0x3F
_HEAD = struct.Struct("<IHBB")


class Decoded(NamedTuple):
    """A row of codes for each allele but REF, a byte each. At scale 0 they are diploid calls.

    `fractions` says whether any count is not whole, and `mixed` whether some were scaled up to `ploidy`.
    """

    codes: np.ndarray
    scale: int
    fractions: bool
    ploidy: int = 2
    mixed: bool = False


def layout_1_codes(data: bytes, samples: int, ref: int, dosages: bool) -> Decoded:
    """Three probabilities of zero mean a missing call."""
    if len(data) != 6 * samples:
        raise ValueError("its probabilities have the wrong length")
    chances = np.frombuffer(data, "<u2").reshape(samples, 3).astype(np.int64)
    copies, total = chances[:, 1] + 2 * chances[:, 0 if ref else 2], chances.sum(axis=1)
    scale, divisor = dosage_scale(2) if dosages else 0, np.maximum(total, 1)
    codes = np.where(total > 0, (2 * copies * max(scale, 1) + total) // (2 * divisor), MISSING_CODE)
    return Decoded(codes.astype(np.uint8)[None], scale, bool((copies % divisor).any()))


def layout_2_codes(data: bytes, samples: int, alleles: int, ref: int, dosages: bool) -> Decoded:
    """Raises ValueError for data that make no sense."""
    if len(data) < _HEAD.size + samples + 2 or alleles * samples > 64 * len(data):
        raise ValueError("its probabilities are cut short")
    stated_samples, stated_alleles, lowest, highest = _HEAD.unpack_from(data)
    phased, bits = data[_HEAD.size + samples], data[_HEAD.size + samples + 1]
    if (stated_samples, stated_alleles) != (samples, alleles):
        raise ValueError("its probabilities are for another number of samples or alleles")
    if phased > 1 or not 1 <= bits <= 32 or not lowest <= highest <= _PLOIDY:
        raise ValueError("its phasing, bit depth or ploidy is not one that BGEN allows")
    top, array = max(highest, 2), np.frombuffer(data, np.uint8)
    ploidies = set(array[_HEAD.size :][:samples] & _PLOIDY) - {0} if lowest < top > 2 else {top}
    is_whole = not any(top % max(ploidy, 2) for ploidy in ploidies)
    scale = int(top > 2) if is_whole and not dosages else dosage_scale(top)
    codes = np.empty((alleles - 1, samples), np.uint8)
    if alleles == lowest == highest == 2 and bits in (8, 16) and len(data) == 10 + samples * (1 + bits // 4):
        status = diploid_rows(array[None], bool(ref), max(scale, 1), codes)
    else:
        status = _decode(array, lowest, highest, ref, max(scale, 1), dosages, codes)
    if status < 0:
        raise ValueError("its probabilities do not fit its ploidies, or add up to more than 1")
    return Decoded(codes, scale, bool(status), top, ploidies != {top})


@inline
def _value(packed: np.ndarray, index: int, bits: int) -> Any:
    first, value = (index * bits) >> 3, np.int64(0)
    for at in range(((index + 1) * bits + 7 >> 3) - first):
        value |= np.int64(packed[first + at]) << (8 * at)
    return (value >> ((index * bits) & 7)) & ((1 << bits) - 1)


@inline
def _diploid(
    flags: Any, packed: Any, width: int, phased: int, ref: int, scale: int, codes: np.ndarray
) -> Any:
    """Two alleles and two copies, with `width` bytes a probability. The loop is made to vectorise."""
    fractions = faults = np.uint8(0)
    certain, twice = (1 << 8 * width) - 1, np.uint32(0 if phased else 0xFFFF)
    for sample in range(len(codes)):
        one, two = np.uint32(packed[2 * width * sample]), np.uint32(packed[2 * width * sample + width])
        if width == 2:
            one, two = (
                np.uint32(one | packed[4 * sample + 1] << 8),
                np.uint32(two | packed[4 * sample + 3] << 8),
            )
        first = np.uint32(one + two + (one & twice))
        copies = np.uint32(first if ref else 2 * certain - first)
        called = flags[sample] == 2
        is_wrong = ((flags[sample] & _PLOIDY) != 2) | (
            called & (np.uint32((one + two) * (not phased)) > certain)
        )
        is_whole = (copies == 0) | (copies == certain) | (copies == 2 * certain)
        faults, fractions = np.uint8(faults | is_wrong), np.uint8(fractions | (called & (not is_whole)))
        code = np.uint32(np.uint32(copies * scale + certain // 2) // np.uint32(certain))
        codes[sample] = code if called else MISSING_CODE
    return -1 if faults else np.int64(fractions)


@kernel
def diploid_rows(rows: np.ndarray, ref: bool, scale: int, codes: np.ndarray) -> int:
    """Decode usual records of one length. Gives how many have fractions, or -1 for any other record."""
    samples, fractions = codes.shape[1], 0
    width = (rows.shape[1] - 10 - samples) // (2 * samples)
    for row in range(len(rows)):
        data = rows[row]
        for at, expected in enumerate((samples, samples >> 8, samples >> 16, samples >> 24, 2, 0, 2, 2)):
            if data[at] != expected & 255:
                return -1
        flags, phased, packed = data[8 : 8 + samples], data[8 + samples], data[10 + samples :]
        if phased > 1 or data[9 + samples] != 8 * width:
            return -1
        if width == 1:
            status = _diploid(flags, packed, 1, phased, ref, scale, codes[row])
        else:
            status = _diploid(flags, packed, 2, phased, ref, scale, codes[row])
        if status < 0:
            return -1
        fractions += status
    return fractions


@device_function
def _phased(packed: Any, index: int, bits: int, ploidy: int, copies: np.ndarray) -> int:
    """Add up one sample's haplotypes. Gives the index of the next value, or -1 if the data are at fault."""
    if (index + ploidy * (len(copies) - 1)) * bits > 8 * len(packed):
        return -1
    for _ in range(ploidy):
        rest = (1 << bits) - 1
        for allele in range(len(copies) - 1):
            chance = _value(packed, index, bits)
            copies[allele] += chance
            rest -= chance
            index += 1
        if rest < 0:
            return -1
        copies[-1] += rest
    return index


@device_function
def _unphased(packed: Any, index: int, bits: int, genotype: np.ndarray, copies: np.ndarray) -> int:
    """As `_phased`. Genotypes come in VCF's order, and the last has what the others leave."""
    ploidy, rest = len(genotype), (1 << bits) - 1
    for at in range(ploidy):
        genotype[at] = 0
    while ploidy and genotype[0] < len(copies) - 1:
        if (index + 1) * bits > 8 * len(packed):
            return -1
        chance = _value(packed, index, bits)
        index += 1
        rest -= chance
        for at in range(ploidy):
            copies[genotype[at]] += chance
        at = 0
        while at + 1 < ploidy and genotype[at] == genotype[at + 1]:
            genotype[at] = 0
            at += 1
        genotype[at] += 1
    copies[-1] += ploidy * rest
    return index if rest >= 0 else -1


@kernel
def _decode(
    data: np.ndarray, lowest: int, highest: int, ref: int, scale: int, dosages: bool, codes: np.ndarray
) -> int:
    """Gives 1 if any count is not whole, 0 if all are, and -1 if the data are at fault."""
    alleles, samples = len(codes) + 1, codes.shape[1]
    flags, packed = data[8 : 8 + samples], data[10 + samples :]
    phased, bits = np.int64(data[8 + samples]), np.int64(data[9 + samples])
    copies, genotype = np.empty(alleles, np.int64), np.empty(highest, np.int64)
    certain, index, fractions = (1 << bits) - 1, 0, 0
    for sample in range(samples):
        ploidy = np.int64(flags[sample] & _PLOIDY)
        if not lowest <= ploidy <= highest:
            return -1
        for allele in range(alleles):
            copies[allele] = 0
        if phased:
            index = _phased(packed, index, bits, ploidy, copies)
        else:
            index = _unphased(packed, index, bits, genotype[:ploidy], copies)
        if index < 0:
            return -1
        for row in range(alleles - 1):
            count = copies[row + (row >= ref)] * (2 if ploidy == 1 else 1) / certain
            if flags[sample] & _MISSING or not ploidy:
                codes[row, sample] = MISSING_CODE
            else:
                step = max(highest, 2) * scale / (2 if ploidy == 1 else int(ploidy))
                codes[row, sample] = np.int64((count if dosages else np.floor(count + 0.5)) * step + 0.5)
                fractions |= count != np.int64(count)
    return fractions if (index * bits + 7) >> 3 == len(packed) else -1
