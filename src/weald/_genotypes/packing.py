"""Calls at two bits or a byte each, and the kernels that rearrange and count them."""

from typing import Any

import numpy as np

from weald._genotypes.source import MISSING_CALL, MISSING_CODE, UNSTATED
from weald._jit import device_function, inline, kernel
from weald._kernels.vectors import count_ones

HIGHEST_CODE = MISSING_CODE - 1

_LOW_BITS = np.uint64(0x5555555555555555)
_ONE = np.uint64(1)
_CALLS_PER_WORD = 32
_STAGES = 5
_FIELDS = (np.arange(256, dtype=np.uint8)[:, None] >> np.arange(0, 8, 2, dtype=np.uint8)) & 3
_UNPACKED = np.where(_FIELDS == MISSING_CALL, MISSING_CODE, _FIELDS).astype(np.uint8).view(np.uint32).ravel()


def row_bytes(samples: int, scale: int) -> int:
    return samples if scale else (samples + 3) // 4


def dosage_scale(ploidy: int) -> int:
    """The finest of the scales in use at which `ploidy` copies fit a byte."""
    return next((scale for scale in (100, 50, 25, 10) if scale * ploidy <= HIGHEST_CODE), 1)


def pack(codes: np.ndarray) -> np.ndarray:
    """Two bits a call from a byte a call. Anything above 2 is missing."""
    calls = np.empty((len(codes), row_bytes(codes.shape[1], 0)), np.uint8)
    _pack(np.ascontiguousarray(codes, np.uint8), calls)
    return calls


@kernel
def _pack(codes: np.ndarray, calls: np.ndarray) -> None:
    fours = np.zeros(calls.shape[1], np.uint32)
    singles = fours.view(np.uint8)
    for row in range(len(codes)):
        for at in range(codes.shape[1]):
            singles[at] = min(codes[row, at], np.uint8(MISSING_CALL))
        for at in range(len(fours)):
            pairs = fours[at] | fours[at] >> np.uint32(6)
            calls[row, at] = np.uint8(pairs | pairs >> np.uint32(12))


def unpack(calls: np.ndarray, samples: int) -> np.ndarray:
    return np.ascontiguousarray(_UNPACKED.take(calls).view(np.uint8)[:, :samples])


def rescaling(old: int, new: int) -> np.ndarray:
    """A table from codes on one scale to the nearest on another. Halves round up."""
    old, new = max(old, 1), max(new, 1)
    table = np.minimum((2 * new * np.arange(256) + old) // (2 * old), HIGHEST_CODE).astype(np.uint8)
    table[MISSING_CODE] = MISSING_CODE
    return table


def ceiling(calls: np.ndarray, scale: int, ploidy: int = UNSTATED) -> int:
    """The `ploidy`, or else the most copies of an allele that the calls show, rounded up, and at least 2."""
    if ploidy or not scale:
        return ploidy or 2
    highest = int((calls + np.uint8(1)).max(initial=1)) - 1  # the missing code wraps to zero
    return max(2, -(-highest // scale))


@kernel
def from_plink(calls: np.ndarray, samples: int) -> None:
    """Recode PLINK 1's bits in place: 00 is two ALT alleles, 10 one, 11 none and 01 missing."""
    flat = calls.reshape(-1)
    for at in range(len(flat)):
        byte = flat[at]
        flat[at] = (~byte & 0xAA) | ((byte ^ (byte >> 1)) & 0x55)
    if samples % 4:
        for row in range(len(calls)):
            calls[row, -1] &= (1 << (2 * (samples % 4))) - 1


class SamplePicker:
    """Takes some samples, in the order given, out of rows of two-bit calls."""

    def __init__(self, chosen: np.ndarray, samples: int) -> None:
        self._chosen = chosen
        self._plan = _compression_plan(chosen, samples) if (np.diff(chosen) > 0).all() else None

    def __call__(self, calls: np.ndarray, out: np.ndarray) -> None:
        if self._plan is None:
            _gather(calls, self._chosen, out)
        else:
            _compress(calls, *self._plan, out)


def _compression_plan(chosen: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks that close the gaps in each word, and the bits that each word then holds.

    The first mask keeps the chosen calls. Mask `1 + k` marks those that then move `2**k` places down.
    """
    words = -(-samples // _CALLS_PER_WORD)
    word, place = np.divmod(chosen, _CALLS_PER_WORD)
    distance = place - (np.arange(len(chosen)) - np.searchsorted(word, word))
    masks = np.zeros((1 + _STAGES, words), np.uint64)
    np.bitwise_or.at(masks[0], word, np.uint64(3) << (2 * place).astype(np.uint64))
    for stage in range(_STAGES):
        step = distance & (1 << stage)
        moving = step > 0
        np.bitwise_or.at(
            masks[1 + stage], word[moving], np.uint64(3) << (2 * place[moving]).astype(np.uint64)
        )
        place = place - step
    return masks, (2 * np.bincount(word, minlength=words)).astype(np.uint64)


@device_function
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for at in range(count):
        target[at] = source[at]


@inline
def _move(word: Any, mask: Any, bits: int) -> Any:
    moving = word & mask
    return (word ^ moving) | (moving >> np.uint64(bits))


@device_function
def _close_gaps(words: np.ndarray, masks: np.ndarray) -> None:
    for at in range(len(words)):
        word = _move(words[at] & masks[0, at], masks[1, at], 2)
        word = _move(_move(word, masks[2, at], 4), masks[3, at], 8)
        words[at] = _move(_move(word, masks[4, at], 16), masks[5, at], 32)


@device_function
def _concatenate_bits(words: np.ndarray, bits: np.ndarray, joined: np.ndarray) -> None:
    pending, used, at = np.uint64(0), np.uint64(0), np.uint64(0)
    for index in range(len(words)):
        word = words[index]
        pending |= word << used
        joined[at] = pending
        total = used + bits[index]
        full = total >> np.uint64(6)
        pending = (word >> _ONE) >> (np.uint64(63) - used) if full else pending
        at += full
        used = total & np.uint64(63)
    joined[at] = pending


@kernel
def _compress(calls: np.ndarray, masks: np.ndarray, bits: np.ndarray, out: np.ndarray) -> None:
    words, joined = np.zeros(len(bits), np.uint64), np.zeros(len(bits) + 1, np.uint64)
    word_bytes, joined_bytes = words.view(np.uint8), joined.view(np.uint8)
    for row in range(len(calls)):
        _copy(calls[row], word_bytes, calls.shape[1])
        _close_gaps(words, masks)
        _concatenate_bits(words, bits, joined)
        _copy(joined_bytes, out[row], out.shape[1])


@kernel
def _gather(calls: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(calls)):
        for at in range(out.shape[1]):
            byte = 0
            for field in range(min(4, len(chosen) - 4 * at)):
                sample = chosen[4 * at + field]
                byte |= ((calls[row, sample >> 2] >> (2 * (sample & 3))) & 3) << (2 * field)
            out[row, at] = byte


@device_function
def _hash(words: np.ndarray, keys: np.ndarray) -> Any:
    total = np.uint64(0)
    for at in range(len(words)):
        total += (words[at] ^ (words[at] >> np.uint64(29))) * keys[at]
    return total


@kernel
def count_calls(
    calls: np.ndarray, samples: int, keys: np.ndarray, counts: np.ndarray, hashes: np.ndarray
) -> None:
    """For each row, count the four two-bit values and take a hash. `keys` has an odd number a word."""
    words = np.zeros(len(keys), np.uint64)
    word_bytes = words.view(np.uint8)
    for row in range(len(calls)):
        _copy(calls[row], word_bytes, calls.shape[1])
        low = high = both = 0
        for at in range(len(words)):
            word = words[at]
            low += count_ones(word & _LOW_BITS)
            high += count_ones(word & ~_LOW_BITS)
            both += count_ones(word & (word >> _ONE) & _LOW_BITS)
        counts[row, 0] = samples - (low + high - both)
        counts[row, 1] = low - both
        counts[row, 2] = high - both
        counts[row, 3] = both
        hashes[row] = _hash(words, keys)


@kernel
def count_codes(codes: np.ndarray, keys: np.ndarray, counts: np.ndarray, hashes: np.ndarray) -> None:
    """As `count_calls` for a byte a call, adding to 256 counts a row."""
    words = np.zeros(len(keys), np.uint64)
    word_bytes = words.view(np.uint8)
    for row in range(len(codes)):
        _copy(codes[row], word_bytes, codes.shape[1])
        for at in range(codes.shape[1]):
            counts[row, word_bytes[at]] += 1
        hashes[row] = _hash(words, keys)


@kernel
def count_missing(calls: np.ndarray, missing: np.ndarray) -> None:
    """Add up each sample's missing two-bit calls."""
    words = np.zeros((calls.shape[1] + 7) // 8, np.uint64)
    word_bytes = words.view(np.uint8)
    for row in range(len(calls)):
        _copy(calls[row], word_bytes, calls.shape[1])
        for at in range(len(words)):
            both = words[at] & (words[at] >> _ONE) & _LOW_BITS
            while both:
                missing[_CALLS_PER_WORD * at + count_ones(~both & (both - _ONE)) // 2] += 1
                both &= both - _ONE


@kernel
def swap_alleles(calls: np.ndarray, rows: np.ndarray, samples: int) -> None:
    """Make some `rows` of two-bit calls count the other allele, in place."""
    for row in rows:
        for at in range(calls.shape[1]):
            calls[row, at] ^= (~calls[row, at] & 0x55) << 1
        if samples % 4:
            calls[row, -1] &= (1 << (2 * (samples % 4))) - 1


@kernel
def fill_calls(
    calls: np.ndarray, fills: np.ndarray, missing: np.ndarray, gaps: np.ndarray, sums: np.ndarray
) -> None:
    """Give each missing two-bit call its row's value in `fills`, in place.

    Adds up those places by sample in `missing` and by row in `gaps`, and each row's other calls in `sums`.
    """
    words = np.zeros((calls.shape[1] + 7) // 8, np.uint64)
    word_bytes = words.view(np.uint8)
    for row in range(len(calls)):
        _copy(calls[row], word_bytes, calls.shape[1])
        total = count = 0
        for word in words:
            total += count_ones(word) + count_ones(word & ~_LOW_BITS)
            count += count_ones(word & (word >> _ONE) & _LOW_BITS)
        gaps[row] += count
        sums[row] += total - MISSING_CALL * count
        for at in range(len(words) if count else 0):
            both = words[at] & (words[at] >> _ONE) & _LOW_BITS
            words[at] ^= both * np.uint64(MISSING_CALL ^ fills[row])
            while both:
                missing[_CALLS_PER_WORD * at + count_ones(~both & (both - _ONE)) // 2] += 1
                both &= both - _ONE
        _copy(word_bytes, calls[row], calls.shape[1] if count else 0)
