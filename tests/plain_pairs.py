"""The scan of pairs and the full test, written out slowly and plainly."""

from itertools import combinations

import numpy as np

from weald._pairs.calls import FEWEST
from weald._pairs.score import PENALTY


def ranked(codes):
    """Genotypes numbered from the commonest. Missing calls, and genotypes of too few samples, become 0."""
    rows = []
    for row in codes:
        counts = [np.count_nonzero(row == genotype) for genotype in range(3)]
        own = np.zeros(len(row), int)
        for rank, genotype in enumerate(sorted(range(3), key=lambda at: -counts[at])):
            own[row == genotype] = rank * (counts[genotype] >= FEWEST)
        rows.append(own)
    return np.array(rows)


def table(first, second, values):
    """The nine cells' sizes, sums and sums of squares."""
    found = np.zeros((3, 3, 3))
    for a, b, value in zip(first, second, values, strict=True):
        if a < 3 and b < 3:
            found[:, a, b] += 1, value, value * value
    return found


def score(first, second, values):
    """A weighted two-way analysis of variance, on the cells that count."""
    variance, centred, rows, means, weights = values.var(), values - values.mean(), [], [], []
    for a, b in np.ndindex(3, 3):
        if len(own := values[(first == a) & (second == b)]) >= FEWEST:
            rows.append([*np.eye(3)[a], *np.eye(3)[b]])
            means.append(own.mean())
            weights.append(len(own) / max(variance, values[first == a].var(), values[second == b].var()))
    if not rows or not (freedom := len(rows) - np.linalg.matrix_rank(rows)):
        return -np.inf
    roots = np.sqrt(weights)
    gaps = means - rows @ np.linalg.lstsq(rows * roots[:, None], means * roots)[0]
    skewed = gaps * np.mean(centred**3) / variance**2
    tails = [2 * ((1 + u) * np.log1p(u) - u) / u**2 if u > 0.01 else 1 for u in skewed]
    return float(np.sum(weights * gaps**2 * tails)) - PENALTY * freedom


def scores(codes, values, anchors):
    """The score of every pair of rows whose first is among the `anchors`."""
    calls, pairs = ranked(codes), combinations(range(len(codes)), 2)
    return {(a, b): score(calls[a], calls[b], values) for a, b in pairs if a < anchors}


def f_test(first, second, values, design, covariance):
    """F times its degrees of freedom, and those, for the nine cells against the variants' own effects."""
    cells = 4 * np.minimum(first, 3) + np.minimum(second, 3)
    counted = (np.bincount(cells, minlength=16)[cells] >= FEWEST) & (first < 3) & (second < 3)
    full = np.column_stack([design, *(cells == cell for cell in range(16))])
    own = [(calls == genotype) & counted for calls in (first, second) for genotype in range(3)]
    additive = np.column_stack([design, *own, *((cells == cell) & ~counted for cell in range(16))])
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    fits = [np.linalg.lstsq(whiten @ x, whiten @ values, rcond=1e-9) for x in (additive, full)]
    before, after = (
        np.sum((whiten @ (values - x @ fit[0])) ** 2) for x, fit in zip((additive, full), fits, strict=True)
    )
    return (before - after) / (after / (len(values) - fits[1][2])), fits[1][2] - fits[0][2]
