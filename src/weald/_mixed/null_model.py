"""The null model: many traits fitted without any tested variant, ready to score one or a whole region."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from weald._blas import one_blas_thread
from weald._mixed.cofactors import Cofactors
from weald._mixed.covariance import Eigenvectors
from weald._mixed.environment import for_interaction
from weald._mixed.fitting import Fit, Trait, fit_trait
from weald._mixed.genome import Genome
from weald._mixed.kinship import Kinship, Subset
from weald._mixed.precision import Scorer
from weald._mixed.ratios import Approximate, Probes
from weald._mixed.segments import Segments
from weald._mixed.solvers import Exact, Iterative, is_exact
from weald._mixed.spread import SpreadModel, leading_eigenvectors
from weald._runtime.checkpoint import fingerprint

_SPREAD_STEPS = 4
_DEPRESSION_BAR = 2.0  # the z at which a trait is taken to follow heterozygosity


@dataclass(frozen=True)
class Sampled:
    """A trait of some ascending `rows` of the samples. Of several classes, it has a `number`.

    Its `scope` is the variants that it serves: all, or those off or on the sex chromosomes. Variants may be
    tested for interaction with some `environment` [columns, samples], which is among its covariates.
    """

    trait: Trait
    rows: np.ndarray
    number: int = 0
    scope: Literal["all", "autosomes", "sex"] = "all"
    environment: np.ndarray | None = None

    def serves(self, is_sex_chromosome: bool) -> bool:
        return self.scope != ("autosomes" if is_sex_chromosome else "sex")


@dataclass(frozen=True)
class TraitNull:
    """The `fit` and its `solver` serve the tests. The `cofactors` and their `mapper` serve fine-mapping.

    Those are always of a linear model. For cases and events, `log_effects` are the cofactors' effects as log
    odds or log hazards, and `liability` is the whole variance on that scale. A trait that follows the
    samples' `heterozygosity` keeps it, for the genotypic test.
    """

    sampled: Sampled
    fit: Fit
    solver: Exact | Iterative
    cofactors: Cofactors
    cofactor_segments: np.ndarray
    mapper: Exact | Approximate
    log_effects: np.ndarray | None = None
    liability: float | None = None
    heterozygosity: np.ndarray | None = None
    additive_effects: np.ndarray | None = None
    """As `log_effects`, from a fit without the marks of heterozygotes, where the cofactors have any."""

    def scorer(self, segment: int) -> Scorer:
        """With that segment left out of the kinship."""
        return self.solver.scorer(self.fit, segment)


@dataclass(frozen=True)
class NullModel:
    """`sites` has the `chrom` and `pos` of the genome's variants, and each one's `share` of the kinship."""

    traits: Sequence[TraitNull]
    segments: Segments
    sites: pa.Table
    independent_tests: float
    has_kinship: bool


def fit_null(traits: Sequence[Sampled], genome: Genome, kinship: Kinship | None) -> NullModel:
    """The `genome` and the `kinship` have the same samples.

    The traits share passes, and none affects another.
    """
    together, moments = genome.operator.shared.map, genome.variants.moments
    sites = genome.genotypes.variants.select(["chrom", "pos"])
    sites = sites.append_column("share", pa.array(moments.squares / (moments.squares.sum() or 1)))
    with one_blas_thread():
        tests, _ = genome.independent_tests, genome.heterozygosity  # once, before the traits need them
        _ = kinship and kinship.preconditioners  # likewise
        subsets = [Subset(kinship, each.rows, len(genome.genotypes)) if kinship else None for each in traits]
        fitted = list(
            zip(
                together(lambda at: _fitted(traits[at], genome, subsets[at]), range(len(traits))),
                subsets,
                strict=True,
            )
        )
        eigenvectors: dict[str, list[Eigenvectors]] = {}
        for null, subset in fitted:
            for fit in (null.fit, null.cofactors.fit):
                if (
                    subset
                    and fit.gamma
                    and not is_exact(subset, len(fit.y))
                    and _key(fit, subset) not in eigenvectors
                ):
                    eigenvectors[_key(fit, subset)] = Eigenvectors.of_halves(subset, fit.projection)
        nulls = together(lambda pair: _solved(pair[0], pair[1], eigenvectors), fitted)
    return NullModel(
        nulls, kinship.segments if kinship else Segments.whole(""), sites, tests, kinship is not None
    )


def _key(fit: Fit, kinship: Subset) -> str:
    return fingerprint(kinship.rows, fit.projection.sqrt_precisions, fit.projection.covariates)


def _fitted(sampled: Sampled, genome: Genome, kinship: Subset | None) -> TraitNull:
    """The trait on the whole kinship, as yet without its solvers."""
    if sampled.environment is not None:
        sampled = replace(sampled, trait=for_interaction(sampled.trait, sampled.environment, kinship))
    trait, linear, rows = sampled.trait, sampled.trait.linearised(), sampled.rows
    fit = fit_trait(linear, kinship)
    leading = leading_eigenvectors(kinship, fit.projection) if kinship else fit.projection.covariates[:0]
    cofactors = Cofactors.of(fit, kinship, genome, rows, leading)
    heterozygosity = _if_followed(genome.heterozygosity, rows, cofactors.fit)
    features = np.vstack(
        [*([] if heterozygosity is None else [heterozygosity]), linear.design.T[1:], leading]
    )
    model = SpreadModel(features)
    for _ in range(_SPREAD_STEPS):
        if not model.changed_by(cofactors.fit, kinship):
            break
        fit = fit_trait(linear := replace(linear, spread=model.spread), kinship)
        before, cofactors = cofactors, Cofactors.of(fit, kinship, genome, rows, leading)
        if not _gave_up_variance(before, cofactors):
            break
    cofactors = replace(cofactors, fit=replace(cofactors.fit, spectrum=None))
    null = TraitNull(
        sampled,
        fit,
        Exact(None),
        cofactors,
        genome.segment_of[cofactors.variants],
        Exact(None),
        heterozygosity=heterozygosity,
    )
    if trait.is_linear:
        return replace(null, sampled=replace(sampled, trait=linear), fit=replace(fit, spectrum=None))
    # The heritability of cases is on the observed scale, as from a linear model of 0 and 1.
    is_plain = trait.times is not None or (trait.design.shape[1] == 1 and model.spread is None)
    observed = fit if is_plain else fit_trait(Trait(trait.values, trait.design), kinship)
    fit = joint = replace(fit_trait(trait, kinship), heritability=observed.heritability)
    design = np.column_stack([trait.design, cofactors.columns.T])
    if len(cofactors.columns):
        joint = fit_trait(replace(trait, design=design), kinship, is_penalised=True)
    assert joint.effects is not None
    if cofactors.is_mark.any():
        counts = np.column_stack([trait.design, cofactors.columns[~cofactors.is_mark].T])
        effects = fit_trait(replace(trait, design=counts), kinship, is_penalised=True).effects
        null = replace(null, additive_effects=(additive := np.zeros(len(cofactors.columns))))
        additive[~cofactors.is_mark] = np.asarray(effects)[trait.design.shape[1] :]
    noise = np.pi**2 / (3 if trait.times is None else 6)  # that of a logistic, or of an extreme value
    liability = float(np.var(design @ joint.effects)) + joint.gamma + noise
    return replace(null, fit=fit, log_effects=joint.effects[trait.design.shape[1] :], liability=liability)


def _gave_up_variance(before: Cofactors, after: Cofactors) -> bool:
    """Whether the kinship or false cofactors had held part of a wide group's variance, and may hold more."""
    h2 = [own.fit.gamma / (1 + own.fit.gamma) for own in (before, after)]
    are_false = h2[0] < 0.5 and len(after.variants) < len(before.variants) - 1
    return h2[1] < h2[0] - 0.05 or are_false


def _if_followed(heterozygosity: np.ndarray | None, rows: np.ndarray, fit: Fit) -> np.ndarray | None:
    if heterozygosity is None:
        return None
    own = fit.projection(heterozygosity[rows] * fit.projection.sqrt_weights)
    is_followed = abs(own @ fit.residuals) > _DEPRESSION_BAR * np.linalg.norm(own) * fit.residuals.std()
    return heterozygosity[rows] if is_followed and np.linalg.norm(own) > 1e-6 else None


def _solved(
    null: TraitNull, kinship: Subset | None, eigenvectors: dict[str, list[Eigenvectors]]
) -> TraitNull:
    fit, cofactors = null.fit, null.cofactors
    if kinship is None:
        return null
    if is_exact(kinship, len(fit.y)):
        solver, mapper = (Exact(kinship if own.gamma else None) for own in (fit, cofactors.fit))
        return replace(null, solver=solver, mapper=mapper)
    probes = None
    if fit.gamma:
        counts = ~cofactors.is_mark
        segments = None if null.sampled.scope == "sex" else null.cofactor_segments[counts]
        probes = Probes.of(fit, kinship, eigenvectors[_key(fit, kinship)])
        null = replace(null, solver=Iterative.of(fit, kinship, probes, cofactors.columns[counts], segments))
    if isinstance(null.solver, Iterative) and null.sampled.trait.is_linear and not len(cofactors.columns):
        return replace(null, mapper=null.solver.approximate)
    if not (gamma := cofactors.fit.gamma):
        return null
    key = _key(cofactors.fit, kinship)
    if probes is None or key != _key(fit, kinship) or not probes.serves(gamma):
        probes = Probes.of(cofactors.fit, kinship, eigenvectors[key])
    return replace(null, mapper=probes.approximate(gamma))
