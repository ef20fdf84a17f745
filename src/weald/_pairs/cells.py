"""The cells of chosen pairs. With missing calls there are sixteen, of which the nine full ones are tested."""

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._jit import kernel_no_alloc
from weald._kernels.arrays import Bytes, Floats, Int64s
from weald._kernels.vectors import pointer
from weald._linalg.centring import rounded_calls
from weald._pairs.calls import FEWEST, codes_of, pieces_of
from weald._pairs.score import score_of


def cells_of(genotypes: Genotypes, pairs: np.ndarray) -> np.ndarray:
    """Each sample's cell [pairs, samples]: four times the first variant's code, plus the second's."""
    codes = codes_of(genotypes, pairs.ravel())
    return 4 * codes[::2] + codes[1::2]


def tables_of(genotypes: Genotypes, pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The nine cells' numbers of samples, sums of `values` and sums of their squares, as [pairs, 3, 3, 3]."""
    found, values = np.empty((len(pairs), 3, 3, 3)), np.ascontiguousarray(values, float)
    if len(values) != len(genotypes):
        raise ValueError("there must be a value for each sample")
    for piece in pieces_of(np.arange(len(pairs)), 2 * len(genotypes)):
        variants, rows = np.unique(pairs[piece].ravel(), return_inverse=True)
        sums = np.zeros((len(piece), 4, 4, 4))
        _add_up(rounded_calls(genotypes, variants), rows.reshape(-1, 2), values, sums.reshape(len(piece), -1))
        found[piece] = sums[:, :3, :3, :3].transpose(0, 3, 1, 2)
    return found


@kernel_no_alloc
def _add_up(calls: Bytes, pairs: Int64s, values: Floats, sums: Floats) -> None:
    for pair in range(len(pairs)):
        first, second, own = calls[pairs[pair, 0]], calls[pairs[pair, 1]], sums[pair]
        for sample in range(len(values)):
            byte, shift, value = sample >> 2, 2 * (sample & 3), values[sample]
            cell = pointer(own, 16 * (first[byte] >> shift & 3) + 4 * (second[byte] >> shift & 3))
            cell[0], cell[1], cell[2] = cell[0] + 1, cell[1] + value, cell[2] + value * value


def scores_of(genotypes: Genotypes, pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The scan's score, but from `values` that are not rounded, and without the samples that lack a call."""
    values, scores = (values - values.mean()) / (values.std() or 1), np.empty(len(pairs))
    for piece in pieces_of(np.arange(len(pairs)), 2 * len(genotypes)):
        tables, variances = tables_of(genotypes, pairs[piece], values), []
        for axis in (3, 2):
            sizes, sums, squares = tables.sum(axis=axis).swapaxes(0, 1)
            sizes = np.maximum(sizes, 1)
            variances.append(np.maximum(squares / sizes - (sums / sizes) ** 2, 1))
        tables[:, 0] *= tables[:, 0] >= FEWEST
        own, skew = np.empty(len(piece)), float(np.mean(values * values * values))
        _score_all(tables.reshape(len(piece), -1), np.hstack(variances), skew, own)
        scores[piece] = own
    return scores


@kernel_no_alloc
def _score_all(tables: Floats, variances: Floats, skew: float, out: Floats) -> None:
    for pair in range(len(tables)):
        own = pointer(variances[pair], 0)
        out[pair] = score_of(pointer(tables[pair], 0), own, pointer(own, 3), 1, skew)


def r2_of(sizes: np.ndarray) -> np.ndarray:
    """The squared correlation of each pair's calls, from its cells' `sizes` [pairs, 3, 3]."""
    calls, samples = np.arange(3), sizes.sum(axis=(1, 2))
    first, second = sizes.sum(axis=2), sizes.sum(axis=1)
    covariance = samples * (sizes @ calls @ calls) - (first @ calls) * (second @ calls)
    one, other = (samples * (own @ calls**2) - (own @ calls) ** 2 for own in (first, second))
    return np.minimum(covariance**2 / np.maximum(one * other, 1), 1)
