"""Two ways to each variant's score and its variance. The cohort's shape alone chooses between them.

The exact one factors the covariance for each segment, and whitens every variant. The other solves for the
trait alone, and approximates the variances: exactly along the kinship's leading directions, and by a
calibrated factor elsewhere, as in BOLT-LMM. The variants that calibrate it, and the top hits, get exact
variances.
"""

import operator
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from weald._genetics.centring import engine_for
from weald._genetics.linkage import places
from weald._lapack import cholesky_in_place, solve_lower
from weald._mixed.covariance import Directions, solve
from weald._mixed.kinship import Kinship, Multiplier
from weald._mixed.null_model import NullModel
from weald._mixed.scan import Design, Scan, Sums, pieces_of, scan_pieces, standardised
from weald._runtime.checkpoint import fingerprint
from weald._runtime.resources import Resources
from weald.imru import Engine, ThreadsEngine
from weald.imru._once import once

_MOST_DOUBLE = 2500
_DIRECTIONS = 32
_CALIBRATING, _TOP_HITS = 24, 24
_HIT_SCORE, _HIT_WINDOW = 4.0, 1_000_000
_VARIANCE_TOLERANCE = 0.03  # its square bounds the error of x'V⁻¹x, as a share of x'x
Nulls = Callable[[np.ndarray], np.ndarray]
"""From residuals that are alike to null ones [samples, nulls] of variance 1."""


@dataclass(frozen=True)
class Scores:
    """`sums.rest` holds the whole variance, and `squares` the residual sum of squares, for each variant."""

    sums: Sums
    squares: np.ndarray


def in_parts(
    engine: Engine, design: Design, work: Callable[[Any], list[Any]], pieces: Sequence[Any]
) -> list[Any]:
    """`work` on consecutive pieces, whose results it lists."""
    engine = engine_for(design.genotypes, engine)
    count = min(len(pieces), engine.workers * (1 if engine.remote else 4))
    parts = [pieces[len(pieces) * at // count : len(pieces) * (at + 1) // count] for at in range(count)]
    return once(engine, "test variants", parts, work, operator.add, design.genotypes.files) if parts else []


def _scan_into(
    sums: Sums, design: Design, scans: dict[int, Scan], segment_of: np.ndarray, engine: Engine
) -> None:
    pieces = [
        (scan, piece)
        for segment, scan in scans.items()
        for piece in pieces_of(np.flatnonzero(segment_of == segment), len(design.roots), scan.cells(design))
    ]
    for variants, arrays in in_parts(engine, design, partial(scan_pieces, design), pieces):
        sums.take_in(variants, arrays)


def _plain_scan(
    trait: np.ndarray, covariates: np.ndarray, nulls: Nulls, factor: np.ndarray | None = None
) -> Scan:
    null = nulls(trait)
    arrays = trait, covariates, np.zeros([covariates.shape[1]] * 2), null - covariates @ (covariates.T @ null)
    return Scan(*(array.astype(np.float32) for array in arrays), factor)  # type: ignore[call-arg]


def score_unrelated(model: NullModel, design: Design, nulls: Nulls, resources: Resources) -> Scores:
    scan, count = _plain_scan(model.trait, model.space.covariates, nulls), design.genotypes.shape[1]
    sums = Sums.empty(count, design.width, scan.nulls.shape[1])
    _scan_into(sums, design, {0: scan}, np.zeros(count, int), resources.engine)
    return Scores(sums, np.full(count, model.trait @ model.trait))


def score_exactly(
    model: NullModel, design: Design, kinship: Kinship, nulls: Nulls, resources: Resources
) -> Scores:
    """This runs on the driver's own threads, which share the matrix."""
    segment_of, space = kinship.segments.locate(design.genotypes.variants), model.space
    dtype = np.float64 if len(kinship) <= _MOST_DOUBLE else np.float32

    def factored(segment: int) -> Scan:
        factor, roots = kinship.without(segment, dtype), (space.roots * model.ratio**0.5).astype(dtype)
        factor *= roots
        factor *= roots[:, None]
        factor.flat[:: len(factor) + 1] += 1
        cholesky_in_place(factor)
        white = solve_lower(factor, np.vstack([model.trait, space.covariates.T])).astype(float)
        covariates = np.linalg.qr(white[1:].T)[0]
        return _plain_scan(white[0] - covariates @ (covariates.T @ white[0]), covariates, nulls, factor)

    each = len(kinship) ** 2 * np.dtype(dtype).itemsize + (64 << 20)
    threads = int(np.clip(resources.spare_memory() // each, 1, resources.threads))
    segments, squares = np.unique(segment_of).tolist(), np.zeros(len(segment_of))
    sums = Sums.empty(len(segment_of), design.width, nulls(model.trait).shape[1])
    with ThreadPoolExecutor(threads) as pool, resources.progress("Testing variants") as report:
        for start in range(0, len(segments), threads):
            wave = segments[start : start + threads]
            scans = dict(zip(wave, pool.map(factored, wave), strict=True))
            _scan_into(sums, design, scans, segment_of, ThreadsEngine(threads))
            for segment in wave:
                squares[segment_of == segment] = np.sum(scans.pop(segment).residual.astype(float) ** 2)
            report(start + len(wave), len(segments))
    return Scores(sums, squares)


def score_approximately(
    model: NullModel, design: Design, by: Multiplier, nulls: Nulls, resources: Resources
) -> Scores:
    space = model.space
    segment_of = by.kinship.segments.locate(design.genotypes.variants)
    segments, count = np.unique(segment_of), len(by.kinship.segments.left_out)
    is_late = np.cumsum(np.bincount(by.kinship.segment_of, minlength=count)) > len(by.kinship.segment_of) / 2
    is_late[0], is_late[by.kinship.segment_of.max()] = False, True
    remembered, key = by.kinship.remembered, fingerprint(space.roots, space.covariates)
    if key not in remembered:
        remembered.clear()
        remembered[key] = Directions.of_halves(space, by, _DIRECTIONS, np.column_stack([is_late, ~is_late]))
    *halves, both = remembered[key]
    solving = partial(solve, space, by, model.ratio, directions=both)
    residuals = solving(np.tile(model.trait[:, None], len(segments)), segments, 1e-3)
    plain = [
        _plain_scan(model.residuals, np.hstack([space.covariates, own.vectors]), nulls) for own in halves
    ]
    scans = {}
    for segment, residual in zip(segments.tolist(), residuals.T, strict=True):
        half = int(is_late[segment])  # which numbers the directions of the other half
        inverse, within = plain[half].inverse.copy(), halves[half].within[segment]
        inverse[-len(within) :, -len(within) :] = np.linalg.inv(np.eye(len(within)) + model.ratio * within)
        scans[segment] = replace(plain[half], residual=residual.astype(np.float32), inverse=inverse)
    sums = Sums.empty(len(segment_of), design.width, plain[0].nulls.shape[1])
    _scan_into(sums, design, scans, segment_of, resources.engine)
    squares = (model.trait @ residuals)[np.searchsorted(segments, segment_of)]

    sample = _evenly_by_variance(sums, _CALIBRATING)
    scale = 1 if model.risk is not None else np.sqrt(squares / space.freedom)[:, None]
    rough = standardised((sums.scores / scale)[:, :, None], sums.along + sums.rest, sums.floors)[0]
    hits = _top_hits(np.linalg.norm(rough[:, :, 0], axis=1), design, _TOP_HITS)
    chosen = np.union1d(sample, hits)
    columns = space.project(design.columns(chosen).reshape(-1, len(model.trait)).T.astype(float))
    solved = solving(columns, np.tile(segment_of[chosen], design.width), _VARIANCE_TOLERANCE)
    columns, solved = (array.T.reshape(design.width, len(chosen), -1) for array in (columns, solved))
    exact = np.einsum("avs,bvs->vab", columns, solved)
    _calibrate(sums, sample, exact[np.searchsorted(chosen, sample)])
    sums.rest[chosen] = (exact + exact.swapaxes(1, 2)) / 2
    return Scores(sums, squares)


def _evenly_by_variance(sums: Sums, count: int) -> np.ndarray:
    """Variants from the rarest to the commonest."""
    usable = np.flatnonzero(sums.rest[:, 0, 0] > 100 * sums.floors[:, 0])
    order = usable[np.argsort(sums.rest[usable, 0, 0], kind="stable")]
    return np.unique(order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]) if len(order) else order


def _top_hits(scores: np.ndarray, design: Design, count: int) -> np.ndarray:
    """The best variant of each of the best windows."""
    strong = np.flatnonzero(scores > _HIT_SCORE)
    strong = strong[np.argsort(-scores[strong], kind="stable")]
    windows = places(design.genotypes.variants)[strong] // _HIT_WINDOW
    return strong[np.sort(np.unique(windows, return_index=True)[1])[:count]]


def _calibrate(sums: Sums, sample: np.ndarray, exact: np.ndarray) -> None:
    """Make `sums.rest` the whole variance, given the `exact` one of a sample.

    The kinship takes more from a variant's ALT count than from the remainder of its other columns, so each of
    the two has its own factor. Without enough variants to show one it is 1, which errs on the safe side.
    """

    def factor(found: np.ndarray, rough: np.ndarray, floors: np.ndarray) -> float:
        known = rough > 10 * floors
        return float(np.clip(np.median(found[known] / rough[known]), 0.01, 1)) if known.sum() >= 5 else 1.0

    additive = (
        sums.rest[:, :, :1] * sums.rest[:, :1] / np.maximum(sums.rest[:, :1, :1], sums.floors[:, :1, None])
    )
    remainder, floors = sums.rest - additive, sums.floors[sample]
    additive *= factor(exact[:, 0, 0] - sums.along[sample, 0, 0], additive[sample, 0, 0], floors[:, 0])
    sums.rest = sums.along + additive
    nothing = np.zeros((*floors.shape, 0))
    found, known = (standardised(nothing, each, 0 * floors)[1][:, 1] for each in (exact, sums.rest[sample]))
    sums.rest += remainder * factor(found - known, remainder[sample, 1, 1], floors[:, 1])
