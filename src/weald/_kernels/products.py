"""Rows of calls times whole numbers, in both directions. The sums are exact, so their order changes no bit.

A number is cut into signed bytes, its *digits* in base 256. `calls` come from `padded`. The results are
float64, which holds whole numbers up to 2**53.
"""

import numpy as np

from weald._jit import kernel, kernel_no_alloc
from weald._kernels.arrays import Bytes, Floats, Int32s, Int64s
from weald._kernels.dot import LANES, MOST_STEPS, NARROW, ROWS, WIDE, add_by_rows, add_by_samples, interleave
from weald._kernels.vectors import LINE, PART, aligned, count_ones, lowest_one, pointer, prefetch

MOST_ROWS = 4096
_CACHED_BYTES = 384 << 10
_LONGEST_RUN = 32_768  # bytes of a row whose sum cannot overflow 32 bits
_LOW_BITS, _LOW_BYTES = 0x5555555555555555, 0x0101010101010101


def padded(calls: Bytes) -> Bytes:
    """A copy with zeros after it, up to whole cache lines and groups of rows."""
    shape = -(-len(calls) // ROWS) * ROWS, -(-calls.shape[1] // LINE) * LINE
    out = aligned(shape[0] * shape[1]).reshape(shape)
    out[: len(calls), : calls.shape[1]] = calls
    out[len(calls) :] = out[:, calls.shape[1] :] = 0
    return out


def digits_of(values: Int32s, count: int, length: int) -> np.ndarray:
    """Each row of `values` as `count` rows of digits, the lowest first. Zeros fill them up to `length`."""
    rows = len(values) * count
    out = aligned((rows + 1) * length).view(np.int8).reshape(-1, length)  # the loops take rows in twos
    out[rows] = out[:, values.shape[1] :] = 0
    for digit in range(count):
        out[digit:rows:count, : values.shape[1]] = values.astype(np.int8)
        values = (values + 128) >> 8
    return out


def sample_digits(values: Int32s, count: int, width: int, is_packed: bool) -> np.ndarray:
    """The digits of `values` [columns, samples], in the order in which rows of `width` bytes are read."""
    if not is_packed:
        return digits_of(values, count, width)
    digits = digits_of(values, count, 4 * width)
    digits[:] = digits.reshape(len(digits), -1, PART, 4).swapaxes(2, 3).reshape(digits.shape)
    return digits


def sums_by_row(calls: Bytes, digits: np.ndarray, count: int) -> Floats:
    """[columns, rows]: each row of calls times each column of `sample_digits`, which has `count` of them."""
    if digits.shape[1] not in (calls.shape[1], 4 * calls.shape[1]):
        raise ValueError("the digits do not fit the calls")
    out = np.zeros(((len(digits) - 1) // count, len(calls)))
    _sum_by_row(calls, digits, count, np.empty(WIDE * ROWS * LANES, np.int32), out)
    return out


def zeros_by_sample(columns: int, width: int, is_packed: bool) -> Floats:
    """Room for `add_by_sample`, with rows of `width` bytes."""
    return np.zeros((columns, -(-width // PART) * PART * (4 if is_packed else 1)))


def add_by_sample(
    calls: Bytes, values: Int32s, count: int, factors: Floats, columns: Int64s, out: Floats
) -> None:
    """Add `values` [columns, rows] times the calls, each column times its factor, to those `columns` of
    `out`.
    """
    if out.shape[1] not in (calls.shape[1], 4 * calls.shape[1]) or len(calls) > MOST_ROWS:
        raise ValueError("the sums do not fit the calls")
    run = int(np.clip(_CACHED_BYTES // len(calls) // LINE * LINE, LINE, calls.shape[1]))
    scales = np.outer(factors, 256.0 ** np.arange(count)).ravel()
    room = aligned(len(calls) * run).reshape(-1, ROWS * run), np.empty(WIDE * 4 * LANES, np.int32)
    _sum_by_sample(calls, digits_of(values, count, len(calls)), scales, columns.repeat(count), *room, out)


def in_sample_order(sums: Floats, is_packed: bool) -> Floats:
    """What `add_by_sample` has added up, with the samples in their order."""
    return sums.reshape(len(sums), -1, 4, LANES).swapaxes(2, 3).reshape(sums.shape) if is_packed else sums


@kernel_no_alloc
def _sum_by_row(calls: Bytes, digits: np.ndarray, count: int, sums: Int32s, out: Floats) -> None:
    width, columns = calls.shape[1], len(digits) - 1
    fields = digits.shape[1] // width
    run = min(max(_CACHED_BYTES // (fields * len(digits)) // LINE * LINE, 8 * LINE), _LONGEST_RUN)
    piece, totals = MOST_STEPS // fields * PART, pointer(sums, 0)
    for start in range(0, width, run):
        stop = min(start + run, width)
        for row in range(0, len(calls), ROWS):
            column = 0
            while column < columns:
                taken = WIDE if columns - column >= WIDE - 1 else NARROW
                for at in range(taken * ROWS * LANES):
                    totals[at] = 0
                for first in range(start, stop, piece):
                    own = pointer(calls, row * width + first)
                    given = pointer(digits, (column * width + first) * fields)
                    lines = min(piece, stop - first) // PART
                    add_by_rows(own, width, given, width * fields, lines, totals, taken == WIDE, fields == 4)
                for at in range(min(taken, columns - column)):
                    number, digit = divmod(column + at, count)
                    for each in range(ROWS):
                        total = np.int32(0)
                        for lane in range(LANES):
                            total = np.int32(total + totals[(at * ROWS + each) * LANES + lane])
                        out[number, row + each] += np.int64(total) << 8 * digit
                column += taken


@kernel_no_alloc
def _sum_by_sample(
    calls: Bytes, digits: np.ndarray, scales: Floats, places: Int64s, mixed: Bytes, sums: Int32s, out: Floats
) -> None:
    (rows, width), groups, run = calls.shape, len(mixed), mixed.shape[1] // ROWS
    fields, totals = out.shape[1] // width, pointer(sums, 0)
    step = 4 * LANES // fields  # bytes of a row, which make four registers of sums
    for start in range(0, width, run):
        length = min(run, width - start)
        for group in range(groups):
            for at in range(0, length, PART):
                own = pointer(calls, group * ROWS * width + start + at)
                for row in range(ROWS):
                    prefetch(own, (4 * ROWS + row) * width)
                interleave(own, width, pointer(mixed, (at * groups + group * PART) * ROWS))
        for at in range(0, length, step):
            lines, column = pointer(mixed, (at // PART * PART * groups + at % PART) * ROWS), 0
            while column < len(scales):
                taken = WIDE if len(scales) - column >= WIDE - 1 else NARROW
                for lane in range(taken * 4 * LANES):
                    totals[lane] = 0
                for first in range(0, groups, MOST_STEPS):
                    own, given = (
                        pointer(lines, first * ROWS * PART),
                        pointer(digits, column * rows + first * ROWS),
                    )
                    steps = min(MOST_STEPS, groups - first)
                    add_by_samples(own, ROWS * PART, given, rows, steps, totals, taken == WIDE, fields == 4)
                for each in range(min(taken, len(scales) - column)):
                    target, scale = (
                        pointer(out[places[column + each]], (start + at) * fields),
                        scales[column + each],
                    )
                    for lane in range(4 * LANES):
                        target[lane] += scale * totals[each * 4 * LANES + lane]
                column += taken


@kernel
def take_out_missing(words: Int64s, is_packed: bool) -> tuple[Int64s, Int32s]:
    """Make the missing calls 0, and list their samples row by row. Row r has those from `starts[r]` on."""
    starts, size = np.zeros(len(words) + 1, np.int64), 2 if is_packed else 8
    samples = np.empty(0, np.int32)
    for is_listing in (False, True):
        for row in range(len(words)):
            if is_listing and starts[row] == starts[row + 1]:
                continue
            found = starts[row]
            for at in range(words.shape[1]):
                marks = words[row, at] & words[row, at] >> 1
                if is_packed:
                    marks &= _LOW_BITS
                else:
                    marks &= marks >> 2
                    marks &= marks >> 4 & _LOW_BYTES
                if not is_listing:
                    found += count_ones(marks)
                    continue
                words[row, at] ^= marks * ((1 << size) - 1)
                while marks:
                    samples[found] = (64 * at + lowest_one(marks)) >> (1 if is_packed else 3)
                    found, marks = found + 1, marks & marks - 1
            starts[row + 1] = found
        if not is_listing:
            samples = np.empty(starts[-1], np.int32)
    return starts, samples


@kernel_no_alloc
def put_back_missing(calls: Bytes, rows: Int64s, starts: Int64s, samples: Int32s, is_packed: bool) -> None:
    """Undo `take_out_missing` in `calls`, which are a copy of those `rows`."""
    for at in range(len(rows)):
        for entry in range(starts[rows[at]], starts[rows[at] + 1]):
            sample = samples[entry]
            if is_packed:
                calls[at, sample >> 2] |= 3 << 2 * (sample & 3)
            else:
                calls[at, sample] = 255


@kernel_no_alloc
def add_listed(starts: Int64s, samples: Int32s, by_row: Floats, by_sample: Floats, to_rows: bool) -> None:
    """For each listed sample of each row, add its `by_sample` to that row's `by_row`, or the other way."""
    columns = by_row.shape[1]
    for row in range(len(starts) - 1):
        own = pointer(by_row, row * columns)
        for at in range(starts[row], starts[row + 1]):
            other = pointer(by_sample, samples[at] * columns)
            source, target = (other, own) if to_rows else (own, other)
            for column in range(columns):
                target[column] += source[column]
