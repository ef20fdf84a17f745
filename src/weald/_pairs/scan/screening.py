"""The scan's inner loop: the tables of one variant with each of a block's 256, and their scores.

Counting the first variant's carriers gives two rows of every table, and the third follows by subtraction.
Few tables need their score, because of a bound. The score starts from the least sum of squares that any
additive fit leaves in the cells, so it cannot exceed the sum that one particular fit leaves. The fit that
adds up the two genotypes' means over all samples costs nothing, and is nearly the best unless the variants
are linked. All else in `score.py` only lowers the score, and one degree of freedom at least is paid for.
"""

from typing import Any, NamedTuple

import numpy as np

from weald._jit import device_function, inline, kernel_no_alloc
from weald._kernels.arrays import Bytes, Counts, Floats, Int32s, Int64s, Pointer, Words
from weald._kernels.counting import CANDIDATES
from weald._kernels.planes import BLOCK
from weald._kernels.vectors import (
    LANES,
    aligned,
    float_of,
    floats,
    ints,
    largest,
    load_floats,
    load_ints,
    noinline,
    pointer,
    store,
    where_below,
)
from weald._pairs.arrays import CarrierLists, Means, Pairs, Table, Totals, Variances
from weald._pairs.calls import FEWEST
from weald._pairs.scan.carriers import PARTS, sum_list
from weald._pairs.score import PENALTY, score_of

_SAFETY = 0.99  # covers the rounding of the bound, which is in float32
_ROW = 2 * CANDIDATES  # a row's counts, and its sums
_SUMS = 3 * BLOCK  # where they start in `Totals`


class Margins(NamedTuple):
    """A block's sums over all samples. Its variants are numbered from `first` to below `stop`."""

    first: int
    stop: int
    totals: Totals
    means: Means
    variances: Variances


class Room(NamedTuple):
    """What the kernel works in."""

    parts: Bytes
    factors: Int32s
    rows: Int32s
    bounds: np.ndarray
    table: Floats

    @classmethod
    def new(cls) -> "Room":
        rows, bounds = aligned(4 * 2 * _ROW).view(np.int32), aligned(4 * BLOCK).view(np.float32)
        return cls(aligned(PARTS * CANDIDATES), np.empty(2 * PARTS, np.int32), rows, bounds, np.empty(18))


@kernel_no_alloc
def scan_block(
    lists: CarrierLists,
    starts: Int64s,
    follows: np.ndarray,
    own: Margins,
    lines: Bytes,
    partners: Margins,
    moments: tuple[float, float, float],
    bar: float,
    room: Room,
    pairs: Pairs,
    scores: Floats,
) -> int:
    """Pair each of the `own` variants with the later ones among the `partners`, whose block is `lines`.

    Write the pairs that score `bar` or more, and return how many. There must be room for all 65,536.
    """
    (mean, variance, third), found, top = moments, 0, np.float32(0)
    least, skew = (bar + PENALTY) * variance * _SAFETY, third / (variance * variance)
    block, rows, table = pointer(lines, 0), pointer(room.rows, 0), pointer(room.table, 0)
    parts, factors, bounds = pointer(room.parts, 0), pointer(room.factors, 0), pointer(room.bounds, 0)
    totals, means = pointer(partners.totals, 0), pointer(partners.means, 0)
    for variant in range(own.stop - own.first):
        own_totals, listed = pointer(own.totals, variant), pointer(lists, starts[variant])
        if listed[0] or listed[1]:  # otherwise its tables are those of the one before
            for row in range(2):
                fresh = not (follows[variant] and own_totals[(1 + row) * BLOCK - 1])  # no row to build on
                listed = sum_list(block, listed, fresh, parts, factors, pointer(rows, row * _ROW))
            top = _bound(rows, own_totals, pointer(own.means, variant), totals, means, mean, bounds)
        if top < least:
            continue
        for lane in range(max(own.first + variant + 1 - partners.first, 0), partners.stop - partners.first):
            if bounds[lane] >= least:
                _fill_table(rows, lane, own_totals, pointer(totals, lane), table)
                variances = pointer(own.variances, variant), pointer(partners.variances, lane)
                score = score_of(table, variances[0], variances[1], BLOCK, skew)
                if score >= bar:
                    pairs[found, 0], pairs[found, 1] = own.first + variant, partners.first + lane
                    scores[found], found = score, found + 1
    return found


@inline
def _place(lane: int) -> Any:
    """Where counting leaves a lane's "genotype 1 or 2". Its "genotype 2" is 32 places on."""
    return 2 * (lane & ~31) + (lane & 31)


@inline
def _row(counts: Counts, at: int, whole: int) -> Any:
    """The three cells of sixteen tables' row, given what the row adds up to."""
    carriers, twos = load_ints(counts, at), load_ints(counts, at + 32)
    return ints(whole) - carriers, carriers - twos, twos


@inline
def _less(a: tuple[Words, ...], b: tuple[Words, ...]) -> Any:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def _three(base: Pointer) -> Any:
    return load_ints(base, 0), load_ints(base, BLOCK), load_ints(base, 2 * BLOCK)


@inline
def _cell_squares(size: Words, total: Words, fitted: Words) -> Any:
    gap = floats(total) - floats(size) * fitted
    return where_below(floats(size), floats(FEWEST), floats(0), gap * gap / floats(size))


@inline
def _row_squares(sizes: tuple[Words, ...], sums: tuple[Words, ...], mean: float, effects: Pointer) -> Any:
    squares = _cell_squares(sizes[0], sums[0], floats(mean) + load_floats(effects, 0))
    squares = squares + _cell_squares(sizes[1], sums[1], floats(mean) + load_floats(effects, BLOCK))
    return squares + _cell_squares(sizes[2], sums[2], floats(mean) + load_floats(effects, 2 * BLOCK))


@device_function
def _bound(
    rows: Counts, own: Pointer, own_means: Pointer, totals: Pointer, means: Pointer, mean: float, out: Pointer
) -> float:
    """Write the sum of squares that the additive fit leaves in each lane's table, and return the largest."""
    noinline()
    fits = (
        np.float32(mean + own_means[0]),
        np.float32(mean + own_means[BLOCK]),
        np.float32(mean + own_means[2 * BLOCK]),
    )
    top = floats(0)
    for lane in range(0, BLOCK, LANES):
        at, effects = _place(lane), pointer(means, lane)
        sizes, sums = _row(rows, at, own[BLOCK]), _row(rows, CANDIDATES + at, own[_SUMS + BLOCK])
        squares = _row_squares(sizes, sums, fits[1], effects)
        other_sizes = _less(_three(pointer(totals, lane)), sizes)
        other_sums = _less(_three(pointer(totals, _SUMS + lane)), sums)
        if own[2 * BLOCK]:
            sizes = _row(rows, _ROW + at, own[2 * BLOCK])
            sums = _row(rows, _ROW + CANDIDATES + at, own[_SUMS + 2 * BLOCK])
            squares = squares + _row_squares(sizes, sums, fits[2], effects)
            other_sizes, other_sums = _less(other_sizes, sizes), _less(other_sums, sums)
        squares = squares + _row_squares(other_sizes, other_sums, fits[0], effects)
        store(out, lane, squares)
        top = where_below(top, squares, squares, top)
    return float_of(largest(top))


@device_function
def _fill_table(rows: Counts, lane: int, own: Pointer, partner: Pointer, table: Table) -> None:
    for part in range(2):  # the counts, and then the sums
        cells = pointer(table, 9 * part)
        for row in range(1, 3):
            at = (row - 1) * _ROW + part * CANDIDATES + _place(lane)
            carriers, twos = (rows[at], rows[at + 32]) if own[row * BLOCK] else (np.int32(0), np.int32(0))
            cells[3 * row] = own[part * _SUMS + row * BLOCK] - carriers
            cells[3 * row + 1], cells[3 * row + 2] = carriers - twos, twos
        for column in range(3):
            cells[column] = partner[part * _SUMS + column * BLOCK] - cells[3 + column] - cells[6 + column]
    for at in range(9):
        if table[at] < FEWEST:
            table[at] = 0
