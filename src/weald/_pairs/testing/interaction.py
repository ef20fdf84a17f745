"""The full test of a pair: what its nine cells explain beyond the two variants' own effects, in the model.

A cell with too few samples, or with a missing call, gets a mean of its own and so says nothing. The test has
four degrees of df, less one for each such cell of the nine. Inbred lines leave it one.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, fdtrc

from weald._genotypes.cohort import Genotypes
from weald._mixed.joint import NOTHING_LEFT, JointModel
from weald._pairs.calls import FEWEST
from weald._pairs.cells import cells_of
from weald._pairs.testing.guards import Guard, additive_design, guard_of
from weald._stats.significance import LEAST_P

MOST_SLOW = 10
"""The pairs that get their exact variance from a slow model. The others keep an upper bound."""
_WORTH_SOLVING = 1e-3  # the p, by that bound
_CELLS_AT_ONCE = 1 << 20
BYTES_A_THREAD = 6 * 8 * _CELLS_AT_ONCE
_DEPENDENT, _UNIDENTIFIED = 1e-6, 1e-4  # shares of a column's variance that the others leave


@dataclass(frozen=True)
class Tests:
    """For each pair. One that cannot be tested has no `df`, and its `p` is NaN."""

    chi2: np.ndarray
    df: np.ndarray
    p: np.ndarray

    def order(self) -> np.ndarray:
        """Those that were tested, the lowest p first."""
        return np.lexsort((-self.chi2, self.p))[: np.count_nonzero(self.df)]


def test_pairs(model: JointModel, genotypes: Genotypes, pairs: np.ndarray, threads: int) -> Tests:
    if model.scorer.rss < NOTHING_LEFT:
        return Tests(np.zeros(len(pairs)), np.zeros(len(pairs), int), np.full(len(pairs), np.nan))
    test = partial(_test_some, model, guard_of(model), genotypes)
    step = max(_CELLS_AT_ONCE // (16 * len(genotypes)), 1)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(partial(test, False), (pairs[at : at + step] for at in range(0, len(pairs), step)))
        found = np.vstack([np.empty((0, 3)), *parts])
    if model.is_slow:
        top = Tests(*found.T).order()[:MOST_SLOW]
        if len(top := top[found[top, 2] <= _WORTH_SOLVING]):
            found[top] = test(True, pairs[top])
    return Tests(found[:, 0], found[:, 1].astype(int), found[:, 2])


def _test_some(
    model: JointModel, guard: Guard, genotypes: Genotypes, is_exact: bool, pairs: np.ndarray
) -> np.ndarray:
    cells, found = cells_of(genotypes, pairs).astype(np.intp), np.tile([0, 0, np.nan], (len(pairs), 1))
    sizes, weights = [np.bincount(own, minlength=16) for own in cells], model.fit.projection.sqrt_weights**2
    present = [np.flatnonzero(own) for own in sizes]
    marks = [own == filled[:, None] for own, filled in zip(cells, present, strict=True)]
    for at, (scores, gram) in enumerate(model.regions(marks, is_exact)):
        own = present[at]
        is_counted = (sizes[at][own] >= FEWEST) & (own // 4 < 3) & (own % 4 < 3)
        additive = np.zeros((len(own), 6))
        additive[is_counted] = additive_design(own[is_counted])
        additive = np.hstack([additive, np.eye(len(own))[:, ~is_counted]])
        roots = np.sqrt(np.bincount(cells[at], weights)[own])
        (first, rank), (second, df) = _explained(
            scores / roots, gram / np.outer(roots, roots), additive * roots[:, None]
        )
        left = model.fit.projection.df - rank - df
        if not df or left < 1:
            continue
        chi2 = second * guard.share(cells[at], own[is_counted])
        if model.fit.mu is None:
            chi2 /= max(model.scorer.rss - first - second, 1e-7 * model.scorer.rss) / left
            p = fdtrc(df, left, chi2 / df)
        else:
            p = chdtrc(df, chi2)
        found[at] = chi2, df, max(p, LEAST_P)
    return found


def _explained(scores: np.ndarray, gram: np.ndarray, additive: np.ndarray) -> list[tuple[float, int]]:
    """The sum of squares that the `additive` combinations of the cells explain, and their rank. Then the same
    for all others, beyond those.
    """
    basis, sizes, _ = np.linalg.svd(additive)
    found = []
    for own, floor in zip(
        np.hsplit(basis, [int(np.sum(sizes > 1e-8))]), (_DEPENDENT, _UNIDENTIFIED), strict=True
    ):
        variances, turns = np.linalg.eigh(own.T @ gram @ own)
        unit = own @ turns[:, variances > floor] / np.sqrt(variances[variances > floor])
        along, shared = unit.T @ scores, gram @ unit
        found.append((float(along @ along), len(along)))
        scores, gram = scores - shared @ along, gram - shared @ shared.T
    return found
