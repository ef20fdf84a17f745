"""Dosages and polyploid calls in blocks. A variant takes a few lanes, each with two of its thresholds.

Thresholds come from the variant's own values, and never from the trait. Where it has few enough different
values, there is one between each two, and no split is lost.
"""

from typing import Any

import numpy as np

from weald._jit import device_function, inline, kernel
from weald._kernels.arrays import Bytes, Int64s, Key
from weald._kernels.filling import fill_row
from weald._kernels.planes import BLOCK, READ_BYTES, Calls, read_only, rows_of, to_lines
from weald._kernels.vectors import pointer

CODES = 256
NEVER = CODES - 1  # a threshold that no code is above
_TALLIES = 4  # neighbours often have one code, and would each wait for the count before


def lay_out_thresholds(
    genotypes: Calls, lanes: np.ndarray, layers: int, key: np.uint64, planes: np.ndarray
) -> np.ndarray:
    """As `planes.lay_out`, and return the thresholds [blocks, lanes, 2].

    A variant in lane l of the first `BLOCK // layers` is also in each lane that many further on.
    """
    samples, width = genotypes.shape[0], BLOCK // layers
    rows, row_of = rows_of(planes, lanes)
    blocks, firsts = np.nonzero(lanes[:, :width] >= 0)
    variants = lanes[blocks, firsts]
    start, stop = int(variants.min()), int(variants.max()) + 1
    places = np.full((stop - start, layers), -1)
    places[variants - start] = row_of[blocks[:, None], firsts[:, None] + width * np.arange(layers)]
    cuts, step = np.full((len(rows), 2), NEVER, np.uint8), max(1, READ_BYTES // samples)
    for first in range(start, stop, step):
        codes = read_only(genotypes.calls(first, min(first + step, stop)))
        _place_layers(codes, first, places[first - start :], key, rows, cuts)
    to_lines(planes)
    return cuts[row_of]


@inline
def _tally(codes: Bytes, tallies: Int64s) -> None:
    """Count the codes into the first row of `tallies`."""
    own, counts, whole = pointer(codes, 0), pointer(tallies[0], 0), len(codes) - len(codes) % _TALLIES
    for at in range(_TALLIES * CODES):
        counts[at] = 0
    for at in range(0, whole, _TALLIES):
        for k in range(_TALLIES):
            counts[k * CODES + own[at + k]] += 1
    for at in range(whole, len(codes)):
        counts[own[at]] += 1
    for k in range(1, _TALLIES):
        for code in range(CODES):
            counts[code] += counts[k * CODES + code]


@inline
def _best_cut(before: Int64s, low: int, high: int) -> Any:
    """Where to cut the values from `low` to `high` for the largest fall in their squares, and that fall."""
    n, total, best, place = before[0, high] - before[0, low], before[1, high] - before[1, low], 0.0, 0
    for at in range(low + 1, high):
        t = before[0, at] - before[0, low]
        gap = float((before[1, at] - before[1, low]) * n - t * total)
        fall = gap * gap / (float(t) * (n - t) * n)
        best, place = (fall, at) if fall > best else (best, place)
    return best, place


@device_function
def choose_thresholds(counts: Int64s, work: Int64s, falls: np.ndarray, out: Bytes) -> None:
    """Cut the run of values that gains most by it, again and again. `out` gets the thresholds, in order.

    `work` is [5, 257], and `falls` is longer than `out`.
    """
    before, present, starts, places = work[:2], work[2], work[3], work[4]
    found = before[0, 0] = before[1, 0] = 0
    for code in range(CODES):
        present[found] = code
        before[0, found + 1] = before[0, found] + counts[code]
        before[1, found + 1] = before[1, found] + counts[code] * code
        found += counts[code] > 0
    runs, starts[0], starts[1] = 1, 0, found
    falls[0], places[0] = _best_cut(before, 0, found)
    while runs < min(found, len(out) + 1):
        chosen = 0
        for run in range(runs):
            chosen = run if falls[run] > falls[chosen] else chosen
        for run in range(runs, chosen, -1):
            starts[run + 1], falls[run], places[run] = starts[run], falls[run - 1], places[run - 1]
        starts[chosen + 1], runs = places[chosen], runs + 1
        for run in range(chosen, chosen + 2):
            falls[run], places[run] = _best_cut(before, starts[run], starts[run + 1])
    for k in range(len(out)):
        out[k] = (present[starts[k + 1] - 1] + present[starts[k + 1]] - 1) >> 1 if k + 1 < runs else NEVER


@kernel
def _place_layers(codes: Bytes, first: int, places: Int64s, key: Key, out: Bytes, cuts: Bytes) -> None:
    """Give each row's `places` in `out` the number of their two thresholds that each code is above."""
    samples, layers = codes.shape[1], places.shape[1]
    tallies, work = np.empty((_TALLIES, CODES), np.int64), np.empty((5, CODES + 1), np.int64)
    chosen, falls = np.empty(2 * layers, np.uint8), np.empty(2 * layers + 1)
    filled, fours = np.empty(samples, np.uint8), np.zeros(out.shape[1], np.uint32)
    levels = fours.view(np.uint8)
    for row in range(len(codes)):
        if places[row, 0] < 0:
            continue
        for at in range(samples):
            filled[at] = codes[row, at]
        _tally(filled, tallies)
        if tallies[0, NEVER]:
            fill_row(filled, tallies[0], key, first + row)
            _tally(filled, tallies)
        choose_thresholds(tallies[0], work, falls, chosen)
        for layer in range(layers):
            place, low, high = places[row, layer], chosen[2 * layer], chosen[2 * layer + 1]
            cuts[place, 0], cuts[place, 1], packed = low, high, out[place]
            for at in range(samples):
                levels[at] = np.uint8(filled[at] > low) + np.uint8(filled[at] > high)
            for at in range(len(fours)):
                pairs = fours[at] | fours[at] >> np.uint32(6)
                packed[at] = np.uint8(pairs | pairs >> np.uint32(12))
