"""The null model: many traits fitted without any tested variant, ready to score one or a whole region."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from weald._blas import one_blas_thread
from weald._mixed.covariance import Eigenvectors
from weald._mixed.fitting import Fit, Trait, fit_trait
from weald._mixed.kinship import Kinship, Subset
from weald._mixed.precision import Scorer
from weald._mixed.segments import Segments
from weald._mixed.solvers import Exact, Iterative, is_exact
from weald._runtime.checkpoint import fingerprint


@dataclass(frozen=True)
class Sampled:
    """A trait of some ascending `rows` of the samples. Of several classes, it has a `number`.

    Its `scope` is the variants that it serves: all, or those off or on the sex chromosomes.
    """

    trait: Trait
    rows: np.ndarray
    number: int = 0
    scope: Literal["all", "autosomes", "sex"] = "all"

    def serves(self, is_sex_chromosome: bool) -> bool:
        return self.scope != ("autosomes" if is_sex_chromosome else "sex")


@dataclass(frozen=True)
class TraitNull:
    sampled: Sampled
    fit: Fit
    solver: Exact | Iterative

    def scorer(self, segment: int) -> Scorer:
        """With that segment left out of the kinship."""
        return self.solver.scorer(self.fit, segment)


@dataclass(frozen=True)
class NullModel:
    traits: Sequence[TraitNull]
    segments: Segments


def fit_null(traits: Sequence[Sampled], kinship: Kinship | None, samples: int) -> NullModel:
    """`kinship` is of all the `samples`. The traits share its passes, and none affects another."""
    with one_blas_thread():
        if kinship is None:
            unrelated = [TraitNull(each, fit_trait(each.trait, None), Exact(None)) for each in traits]
            return NullModel(unrelated, Segments.whole(""))
        subsets = [Subset(kinship, each.rows, samples) for each in traits]
        fits = kinship.map(lambda at: _fitted(traits[at].trait, subsets[at]), range(len(traits)))
        known: dict[str, list[Eigenvectors]] = {}
        eigenvectors = {}
        for at, (fit, subset) in enumerate(zip(fits, subsets, strict=True)):
            if fit.gamma and not is_exact(kinship, len(subset.rows)):
                key = fingerprint(subset.rows, fit.projection.sqrt_weights, fit.projection.covariates)
                known[key] = eigenvectors[at] = known.get(key) or Eigenvectors.of_halves(
                    subset, fit.projection
                )

        def solved(at: int) -> TraitNull:
            if at not in eigenvectors:
                return TraitNull(traits[at], fits[at], Exact(subsets[at] if fits[at].gamma else None))
            solver = Iterative.of(fits[at], subsets[at], eigenvectors[at], traits[at].scope == "sex")
            return TraitNull(traits[at], fits[at], solver)

        return NullModel(kinship.map(solved, range(len(traits))), kinship.segments)


def _fitted(trait: Trait, kinship: Kinship) -> Fit:
    """The heritability of cases is on the observed scale, from a linear model."""
    fit = fit_trait(trait, kinship)
    if trait.mu is None:
        return fit
    return replace(fit, heritability=fit_trait(Trait(trait.values, trait.design), kinship).heritability)
