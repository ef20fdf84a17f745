"""p and q for corrected importance: a variant's importance less that of its permuted copy.

Without an effect a variant and its copy can change places, so the negative scores mirror the null
(Janitza, Celik and Boulesteix 2018). Two things are added. The mirror is taken among variants of like
allele frequency, since the spread depends on it. And its top is replaced by a fitted tail, so that a
strong variant is not held at one over the number of scores.

The tail is a power law as far as null variants reach: a slightly better variant wins many more splits.
Past that it is exponential: a variant that wins whenever it is drawn gains only with its chi-square.
"""

from dataclasses import dataclass

import numpy as np

LEVEL = 0.05
LEAST_P = float(np.finfo(float).tiny)
FEWEST_NULLS = 200
_BAND_NULLS = 400
_MOST_BANDS = 20
_TAIL_SHARE = 0.1
_MOST_TAIL = 100
_LEAST_SPREAD = 0.1


@dataclass(frozen=True)
class Significance:
    """`p` for each variant, or else None with the `reason`, a sentence."""

    p: np.ndarray | None
    reason: str | None = None

    @property
    def q(self) -> np.ndarray | None:
        return None if self.p is None else q_values(self.p)


def corrected(importance: np.ndarray) -> np.ndarray:
    """From the importances of a forest with permuted copies, which has the variants and then their copies."""
    real, copies = importance.reshape(2, -1)
    return real - copies


def q_values(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's: the lowest false discovery rate at which each would be reported.

    NaN stays.
    """
    # SciPy has this, but takes half a second to import it.
    q, order = np.full(len(p), np.nan), np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    rates = p[order] * (len(order) / np.arange(1, len(order) + 1))
    q[order] = np.minimum(np.minimum.accumulate(rates[::-1])[::-1], 1)
    return q


def joined_p(*tests: np.ndarray) -> np.ndarray:
    """The least of a variant's p-values times their number (Bonferroni), which holds under any dependence."""
    return np.minimum(np.fmin.reduce(tests) * sum(~np.isnan(p) for p in tests), 1)


def inflation(p: np.ndarray) -> float | None:
    """The genomic inflation factor: the median chi-square of one degree of freedom, over its null value."""
    from scipy.special import chdtri

    known = p[~np.isnan(p)]
    return float(chdtri(1, np.median(known)) / chdtri(1, 0.5)) if len(known) else None


def _bands(scores: np.ndarray, maf: np.ndarray) -> list[np.ndarray]:
    """The variants of each band of frequency. Bands hold about as many negative scores each."""
    nulls = np.sort(maf[scores < 0])
    count = min(max(len(nulls) // _BAND_NULLS, 1), _MOST_BANDS)
    order = np.argsort(maf, kind="stable")
    edges = nulls[np.arange(1, count) * len(nulls) // count]
    below = np.searchsorted(nulls, edges)
    edges = edges[np.diff(below, prepend=0) >= FEWEST_NULLS]
    return np.split(order, np.searchsorted(maf[order], edges))


def _band_p(scores: np.ndarray, rarest: float) -> np.ndarray:
    """`rarest` is the p-value that the highest null variant of the whole run is expected to have."""
    nulls = np.sort(-scores[scores < 0])
    mirrored = np.concatenate([-nulls[::-1], np.zeros(np.count_nonzero(scores == 0)), nulls])
    p = (1 + len(mirrored) - np.searchsorted(mirrored, scores)) / (1 + len(mirrored))
    count = min(int(_TAIL_SHARE * len(nulls)), _MOST_TAIL)
    threshold, start = nulls[-count - 1], (count + 1) / (len(mirrored) + 1)
    spread = max(np.log(nulls[-count:] / threshold).mean(), _LEAST_SPREAD)  # Hill's estimate
    bend = threshold * (start / rarest) ** spread
    beyond = scores > threshold
    distance = np.log(np.minimum(scores[beyond], bend) / threshold) + np.maximum(scores[beyond] / bend - 1, 0)
    # This is exp(-distance / spread), averaged over the spreads that so few scores leave open.
    p[beyond] = start * (1 + distance / spread / count) ** -count
    return p


def significance(importance: np.ndarray, maf: np.ndarray) -> Significance:
    """Test each variant, given the importances of a forest with copies and the minor allele frequencies."""
    scores = corrected(importance)
    nulls = np.count_nonzero(scores < 0)
    if nulls < FEWEST_NULLS:
        return Significance(
            None,
            f"p and q are left out: they are judged against the variants that score below zero, and this run "
            f"has {nulls} where {FEWEST_NULLS} are needed. Give more variants, or use --permutations.",
        )
    p = np.ones(len(scores))
    for band in _bands(scores, np.nan_to_num(maf)):
        p[band] = _band_p(scores[band], 1 / len(scores))
    p = np.maximum(p, LEAST_P)
    return Significance(p)
