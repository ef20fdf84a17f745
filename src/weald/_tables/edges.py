"""Kernels that choose the bins of numeric columns and turn numbers into bin codes."""

import numpy as np

from weald._jit import device_function, kernel

MOST_EDGES = 253
"""So that a column has at most 255 codes, with the one for missing cells."""
_LARGEST = float(np.finfo(np.float64).max)


@kernel
def find_edges(ordered: np.ndarray, edges: np.ndarray, sizes: np.ndarray, medians: np.ndarray) -> None:
    """Give each row of `ordered`, which is sorted with NaN last, its ascending edges and its median's bin."""
    values, counts = np.empty(ordered.shape[1], np.float64), np.empty(ordered.shape[1], np.float64)
    for column in range(len(ordered)):
        runs, known = 0, 0
        for value in ordered[column]:
            if np.isnan(value):
                break
            value = min(max(value, -_LARGEST), _LARGEST)
            if runs == 0 or value != values[runs - 1]:
                values[runs], counts[runs] = value + 0.0, 0.0
                runs += 1
            counts[runs - 1] += 1
            known += 1
        sizes[column] = _place_edges(values, counts, runs, edges[column])
        medians[column] = 0
        for k in range(sizes[column]):
            medians[column] += edges[column, k] < ordered[column, (known - 1) // 2]


@device_function
def _place_edges(values: np.ndarray, counts: np.ndarray, runs: int, edges: np.ndarray) -> int:
    """Cut distinct values into bins of about equal counts. A value that fills a bin has it alone."""
    # Such a value counts as one bin and no more, or it would leave the other values too few.
    full, left = np.inf, 0.0
    for _ in range(4):
        if left:
            full = left / (MOST_EDGES + 1)
        left = 0.0
        for i in range(runs):
            left += min(counts[i], full)
    size, filled = 0, 0.0
    for i in range(runs - 1):
        spare = MOST_EDGES - size
        filled += min(counts[i], full)
        crowded = max(counts[i], counts[i + 1]) >= full or filled + counts[i + 1] / 2 > left / (spare + 1)
        if spare and (crowded or runs - 1 - i <= spare):
            middle = values[i] / 2 + values[i + 1] / 2
            edges[size] = middle if values[i] <= middle < values[i + 1] else values[i]
            size, left, filled = size + 1, left - filled, 0.0
    return size


@kernel
def to_codes(
    block: np.ndarray,
    columns: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
    lowest: np.ndarray,
    missing: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Code row k of `block` as `columns[k]`: its `lowest` code, plus the number of edges below the value."""
    padded = np.empty(256, np.float64)
    for k in range(len(block)):
        column = columns[k]
        size = starts[column + 1] - starts[column]
        for i in range(256):
            padded[i] = edges[starts[column] + i] if i < size else np.inf
        values, out, low, gap = block[k], codes[k], lowest[column], missing[column]
        if size <= 2:  # as for genotypes; this loop is vectorised
            first, second = padded[0], padded[1]
            for i in range(len(values)):
                out[i] = gap if np.isnan(values[i]) else low + (first < values[i]) + (second < values[i])
            continue
        for i in range(len(values)):
            below = np.uint64(0)
            for level in range(8):  # a binary search without branches
                step = np.uint64(128 >> level)
                below += step * np.uint64(padded[below + step - np.uint64(1)] < values[i])
            out[i] = gap if np.isnan(values[i]) else low + np.int64(below)
