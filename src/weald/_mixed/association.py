"""Each variant's effect and tests, given a null model."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri

from weald._genotypes.cohort import Genotypes
from weald._mixed import solvers
from weald._mixed.kinship import Multiplier
from weald._mixed.null_model import NullModel
from weald._mixed.saddlepoint import NORMAL_ENOUGH, Cases, Noise, Residuals, correct_pieces
from weald._mixed.scan import Design, pieces_of, standardised
from weald._random import draw, permutation, stream
from weald._runtime.resources import Resources

LEAST_P = float(np.finfo(float).tiny)
FEWEST_EXPECTED = 3  # cases, or controls if they are rarer, that each genotype should hold by chance
FEWEST_WITH_OUTLIERS = 10
_MOST_EXCESS_KURTOSIS = 1.0
_STEP = 1 << 16


@dataclass(frozen=True)
class Tests:
    """A value for each variant, or NaN where it cannot be tested. `null_p` is as in `Sums`."""

    beta: np.ndarray
    se: np.ndarray
    p_additive: np.ndarray
    p_genotypic: np.ndarray
    null_p: np.ndarray


def test_variants(
    model: NullModel,
    genotypes: Genotypes,
    by: Multiplier | None,
    resources: Resources,
    nulls: int = 0,
    seed: int = 1,
    is_skewed: bool = False,
    is_exact: bool = True,
) -> Tests:
    """With `nulls`, so many traits without any effect are tested beside the real one.

    A linear model's trait that `is_skewed` by its nature gets its tails from its own residuals. `is_exact`
    chooses between the two solvers.
    """
    unit = 1.0 if model.risk is not None else float(np.abs(model.trait).max())  # keeps float32 in range
    model = replace(model, trait=model.trait / unit, residuals=model.residuals / unit)
    design = Design(genotypes, model.space.roots.astype(np.float32), _fewest(model))
    null_traits = partial(_null_traits, nulls, seed, model.risk is not None or is_skewed)
    if by is None or not model.ratio:
        found = solvers.score_unrelated(model, design, null_traits, resources)
    elif is_exact:
        found = solvers.score_exactly(model, design, by.kinship, null_traits, resources)
    else:
        found = solvers.score_approximately(model, design, by, null_traits, resources)
    sums = found.sums
    scores, left = np.empty(sums.scores.shape), np.empty(sums.scores.shape)
    for some in (slice(start, start + _STEP) for start in range(0, len(scores), _STEP)):
        own, left[some] = standardised(sums.scores[some, :, None], sums.rest[some], sums.floors[some])
        scores[some] = own[:, :, 0]
    freedom = np.where(sums.is_testable & (left[:, 0] > 0), np.count_nonzero(left, axis=1), np.nan)
    root = np.sqrt(np.where(left[:, 0] > 0, left[:, 0], np.nan))
    if is_skewed:
        spread, noise = np.sqrt(found.squares / model.space.freedom), Residuals(model.residuals)
        size, error, additive, genotypic = _by_saddlepoint(
            scores / spread[:, None], freedom, model, noise, design, resources
        )
        size, error = size * spread, error * spread
    elif model.risk is None:
        size, error, additive, genotypic = _linear(scores, freedom, found.squares, model.space.freedom)
    else:
        size, error, additive, genotypic = _by_saddlepoint(
            scores, freedom, model, Cases(model.risk), design, resources
        )
    additive[np.isnan(root)] = np.nan
    p_values = np.maximum(additive, LEAST_P), np.maximum(genotypic, LEAST_P)
    return Tests(size / root * unit, error / root * unit, *p_values, sums.null_p)


def _linear(scores: np.ndarray, freedom: np.ndarray, squares: np.ndarray, samples: int) -> list[np.ndarray]:
    """F tests, in which each variant's own effect is taken out of the residual variance."""
    explained, counts = (
        np.array([scores[:, 0] ** 2, (scores**2).sum(axis=1)]),
        np.array([np.ones(len(scores)), freedom]),
    )
    variance = np.maximum(squares - explained, 1e-7 * squares) / np.maximum(samples - counts, 1)
    return [
        scores[:, 0],
        np.sqrt(variance[0]),
        *fdtrc(counts, samples - counts, explained / counts / variance),
    ]


def _by_saddlepoint(
    scores: np.ndarray,
    freedom: np.ndarray,
    model: NullModel,
    noise: Noise,
    design: Design,
    resources: Resources,
) -> list[np.ndarray]:
    """Score tests, with the saddlepoint where they are large. The error is the one that agrees with p."""
    effects, large = scores[:, 0].copy(), np.flatnonzero((np.abs(scores) > NORMAL_ENOUGH).any(axis=1))
    pieces = [(piece, scores[piece]) for piece in pieces_of(large, len(model.trait), 1 << 17)]
    work = partial(correct_pieces, design, model, noise)
    for variants, normal, effect in solvers.in_parts(resources.engine, design, work, pieces):
        scores[variants], effects[variants] = normal, effect
    errors = np.abs(np.divide(effects, scores[:, 0], out=np.ones(len(scores)), where=scores[:, 0] != 0))
    return [effects, errors, chdtrc(1, scores[:, 0] ** 2), chdtrc(freedom, (scores**2).sum(axis=1))]


def _fewest(model: NullModel) -> int:
    """The samples that a genotype needs for a mean of its own.

    With fewer, one outlier or case would make a hit.
    """
    if model.risk is not None:
        return int(np.ceil(FEWEST_EXPECTED / min(model.risk.mean(), 1 - model.risk.mean())))
    excess = np.mean(model.residuals**4) / np.mean(model.residuals**2) ** 2 - 3
    return FEWEST_WITH_OUTLIERS if excess > _MOST_EXCESS_KURTOSIS else 1


def _null_traits(count: int, seed: int, is_normal: bool, residuals: np.ndarray) -> np.ndarray:
    """Shuffles of whitened residuals.

    For cases they are normal, since the saddlepoint has made the scores so.
    """
    samples, traits = len(residuals), np.empty((count, len(residuals)), np.float32)
    values = ndtri((np.arange(samples) + 0.5) / samples) if is_normal else residuals - residuals.mean()
    for number, trait in enumerate(traits):
        trait[:] = values[permutation(draw(stream(seed, "null traits"), number), samples)]
    return traits.T / np.float32(values.std())
