"""p-values and effects for cases and controls, where the normal tail is wrong: rare variants and few cases.

A score is a sum of x (y - risk) over the samples, so its cumulant generating function K is known. The tail
beyond a score s comes from the saddlepoint t, where K'(t) = s (Dey and others 2017). That t is also the
variant's log odds ratio by maximum likelihood, and Firth's penalty keeps it finite.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtri_exp

from weald._blas import one_blas_thread
from weald._mixed.scan import Design

NORMAL_ENOUGH = 2.0
"""Within so many standard deviations the normal tail is used as it is."""
_NEGLIGIBLE = 0.02  # error in the logarithm of a tail
_FURTHEST = 40.0  # log odds, between the samples that are furthest apart
_STEPS = 30


def correct_pieces(
    design: Design, covariates: np.ndarray, risk: np.ndarray, work: Sequence[tuple[np.ndarray, np.ndarray]]
) -> list[Any]:
    """For pieces of variants with their standardised scores: corrected scores, and effects as such scores."""
    found = []
    with one_blas_thread():
        for variants, scores in work:
            columns = _orthonormal(design.columns(variants)[0].astype(float), covariates) / design.roots
            fixed = [correct(own, risk, score) for own, score in zip(columns, scores.T, strict=True)]
            found.append((variants, np.column_stack([each[0] for each in fixed]), fixed[0][1]))
    return found


def _orthonormal(columns: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    for at, own in enumerate(columns):
        own -= own @ covariates @ covariates.T
        for earlier in columns[:at]:
            own -= np.vecdot(own, earlier)[:, None] * earlier
        own /= np.maximum(np.linalg.norm(own, axis=1), 1e-30)[:, None]
    return columns


def correct(x: np.ndarray, risk: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `x` give scores of variance 1. Give normal scores with the right two-sided p, and Firth's t."""
    variances, squares = risk * (1 - risk), x * x
    skew, excess = (
        (squares * x) @ (variances * (1 - 2 * risk)),
        (squares * squares) @ (variances * (1 - 6 * variances)),
    )
    error = np.abs(skew * scores**3) / 6 + np.abs(excess) * scores**4 / 24
    chosen = np.flatnonzero((np.abs(scores) > NORMAL_ENOUGH) & (error > _NEGLIGIBLE))
    normal, effects = scores.copy(), scores.copy()
    if len(chosen):
        signs, size = np.sign(scores[chosen]), np.abs(scores[chosen])
        turned = x[chosen] * signs[:, None]
        log_p = np.logaddexp(_log_tail(turned, risk, size), _log_tail(-turned, risk, size))
        normal[chosen] = -signs * ndtri_exp(np.minimum(log_p, -1e-9) - np.log(2))
        effects[chosen] = signs * _root(turned, risk, size, is_penalised=True)
    return normal, effects


def _log_tail(x: np.ndarray, risk: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Barndorff-Nielsen's form, held under Chernoff's bound, which it passes at the edge of
    what can occur.
    """
    t = _root(x, risk, scores, is_penalised=False)
    moved = x * t[:, None]
    cumulant = np.log1p(risk * np.expm1(moved)).sum(axis=1) - moved @ risk
    tilted = expit(logit(risk) + moved)
    root = np.sqrt(2 * np.maximum(t * scores - cumulant, 1e-12))
    spread = t * np.sqrt(np.vecdot(x * x, tilted * (1 - tilted)))
    return np.minimum(log_ndtr(-root - np.log(np.maximum(spread, 1e-300) / root) / root), -(root**2) / 2)


def _root(x: np.ndarray, risk: np.ndarray, scores: np.ndarray, is_penalised: bool) -> np.ndarray:
    """Newton's method for K'(t) = score, which halves the bracket where a step would leave it."""
    low, high, log_odds = np.zeros(len(x)), _FURTHEST / np.ptp(x, axis=1), logit(risk)
    t, open_ = np.minimum(scores, high / 10), np.arange(len(x))
    for _ in range(_STEPS):
        own, now = x[open_], t[open_]
        tilted = expit(log_odds + own * now[:, None])
        weighted = own * own * tilted * (1 - tilted)
        slope, miss = np.maximum(weighted.sum(axis=1), 1e-300), np.vecdot(own, tilted - risk) - scores[open_]
        if is_penalised:
            miss -= np.vecdot(weighted * own, 0.5 - tilted) / slope
        low[open_], high[open_] = np.where(miss < 0, now, low[open_]), np.where(miss < 0, high[open_], now)
        new = now - miss / slope
        t[open_] = new = np.where((low[open_] <= new) & (new <= high[open_]), new, (low + high)[open_] / 2)
        if not len(open_ := open_[np.abs(new - now) > 1e-3 * now]):
            break
    return t
