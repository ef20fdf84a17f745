"""The model without the tested variant: linear for a measurement, and logistic for cases and controls."""

from dataclasses import dataclass

import numpy as np

from weald._mixed.covariance import Space, solve
from weald._mixed.kinship import Multiplier
from weald._mixed.reml import Spectrum

_MOST_STEPS, _MOST_ESTIMATES = 12, 4
_LONGEST_STEP, _SETTLED = 2.0, 0.05  # in log odds
_MOST_LOGISTIC_RATIO = 10.0
_FURTHEST = 1e-4  # from 0 and 1, for a fitted probability


@dataclass(frozen=True)
class Heritability:
    value: float
    standard_error: float


@dataclass(frozen=True)
class NullModel:
    """`trait` is in the `space`, and `ratio` is that of the genetic variance to the residual.

    `residuals` are the trait less all that covariates and kinship predict. A logistic model is linear in its
    working trait, with a residual variance of 1, and has each sample's fitted `risk`.
    """

    space: Space
    trait: np.ndarray
    ratio: float
    residuals: np.ndarray
    risk: np.ndarray | None = None
    heritability: Heritability | None = None


def fit_linear(
    values: np.ndarray, design: np.ndarray, by: Multiplier | None, weights: np.ndarray | None = None
) -> NullModel:
    """`weights` are the samples' precisions. Without `by`, the samples are unrelated."""
    space = Space.of(np.ones(len(values)) if weights is None else weights / weights.mean(), design)
    trait = space.project(space.roots * (values - values.mean()))
    if by is None:
        return NullModel(space, trait, 0.0, trait)
    unit = np.abs(trait).max()
    spectrum = Spectrum.of(space, by, trait / unit)
    share = spectrum.best_share()
    ratio, heritability = share / (1 - share), Heritability(share, spectrum.standard_error(share))
    residuals = solve(space, by, ratio, trait[:, None] / unit, tolerance=1e-3)[:, 0] * unit
    return NullModel(space, trait, ratio, residuals, None, heritability)


def fit_logistic(
    is_case: np.ndarray, design: np.ndarray, risk: np.ndarray, by: Multiplier | None
) -> NullModel:
    """By penalised quasi-likelihood (Chen and others 2016), from the `risk` that the
    covariates alone give.
    """
    from scipy.special import expit, logit  # slow to import, and `predict` needs none of it

    log_odds, ratio = logit(np.clip(risk, _FURTHEST, 1 - _FURTHEST)), 0.0
    for step in range(_MOST_STEPS):
        risk = expit(log_odds)
        space = Space.of(risk * (1 - risk), design)
        working = log_odds + (is_case - risk) / space.roots**2
        trait = left = space.project(space.roots * working)
        if by is not None:
            if step < _MOST_ESTIMATES:
                share = Spectrum.of(space, by, trait, is_scale_known=True).best_share(is_scale_known=True)
                ratio = min(share / (1 - share), _MOST_LOGISTIC_RATIO)
            left = solve(space, by, ratio, trait[:, None], tolerance=1e-3)[:, 0]
        moved = log_odds + np.clip(working - left / space.roots - log_odds, -_LONGEST_STEP, _LONGEST_STEP)
        moved = np.clip(moved, logit(_FURTHEST), -logit(_FURTHEST))
        if np.abs(moved - log_odds).max() < (_SETTLED if ratio else 1e-6):
            break
        log_odds = moved
    return NullModel(space, trait, ratio, left * space.roots, risk)
