"""Fitting each member of an ensemble. Each comes with its unseen scores, [samples, outputs]."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from weald._forest.spec import ForestSpec, Target
from weald._forest.trees import Forest
from weald._linalg.centring import centred_calls
from weald._mixed.fitting import Trait, fit_trait
from weald._mixed.kinship import Blend, GenomicKinship, Kinship, MatrixKinship
from weald._models.doubt import Doubt
from weald._models.ensemble import Member
from weald._models.markers import Effects
from weald._models.random_features import RandomFeatures
from weald._prediction.blup import Blup, Factored, best_blend, fit_blup
from weald._prediction.large_genes import large_genes
from weald._prediction.markers import MOST_IN_KERNEL, Markers
from weald._prediction.missing_calls import name_families
from weald._prediction.relatives import families_by_kinship
from weald._random import random_signs
from weald._ranking.growing import Grower
from weald._ranking.plan import ForestPlan
from weald._ranking.targets import Targets
from weald._runtime.checkpoint import fingerprint
from weald._tasks import Regression

_FIRST_STREAM = 1 << 41  # clear of those of the other forests
_BOOSTING_SHARE = 0.2
_BAND = 256
_DRAWS, _SAMPLES_A_DRAW = 32, 8  # of errors. As many as the samples would give their calls away
_SUMS, _SUMS_A_SAMPLE = (1024, 8192), 24  # of random features
_LINEAR = 0.25  # the plain kinship's share in the kernel. It stands for a wide one, and needs no features
_FEATURE_WORK = 1 << 34  # larger cohorts get fewer, since their kernel costs the samples squared for each


@dataclass(frozen=True)
class Fitted:
    member: Member
    unseen: np.ndarray


@dataclass(frozen=True)
class Additive:
    """GBLUP and, where there are large genes, the member that has them.

    `widths` are the training samples' standard deviations, as the `doubt` gives those of new samples.
    `new_families` are GBLUP's scores with each sample's close relatives left out too.
    """

    members: Sequence[Fitted]
    doubt: Doubt | None = None
    widths: np.ndarray | None = None
    new_families: np.ndarray | None = None


def sums_for(samples: int) -> int:
    """How many pairs of random features the kernel has."""
    return int(min(np.clip(_FEATURE_WORK // samples**2, *_SUMS), _SUMS_A_SAMPLE * samples))


def _with_effects(fitted: Fitted, effects: Effects) -> Fitted:
    return replace(fitted, member=replace(fitted.member, effects=effects))


class Members:
    """`missingness` is None unless the members may learn from it. They serve until the `stack` closes."""

    def __init__(
        self,
        targets: Targets,
        missingness: Markers | None,
        plan: ForestPlan,
        grower: Grower,
        stack: ExitStack,
    ) -> None:
        self._cohort = cohort = targets.cohort
        self._plan, self._grower, self._stack, self._missingness = plan, grower, stack, missingness
        self.responses = cohort.task.responses(cohort.values)
        self._traits = [Trait(own, targets.design.matrix, None, cohort.weights) for own in self.responses]
        self._by_missingness = None if missingness is None else self._kinship(missingness)

    @cached_property
    def markers(self) -> Markers:
        assert self._cohort.genotypes is not None
        return Markers.of_calls(self._cohort.genotypes, self._grower.resources)

    @cached_property
    def _by_calls(self) -> GenomicKinship:
        return self._kinship(self.markers)

    def _kinship(self, markers: Markers) -> GenomicKinship:
        return markers.kinship(self._grower.resources, self._stack)

    def additive(self, with_genes: bool) -> Additive:
        """GBLUP, and all else that its factor gives."""
        calls, families, markers = self._by_calls, self._cohort.families, self.markers
        if calls.formed is None:
            fitted, alpha = self._blup("gblup", calls)
            return Additive([_with_effects(fitted, markers.effects(calls, alpha))])
        (kinship, weight), each = self._blended(calls), []
        by_kinship = families_by_kinship(calls.formed.matrix) if families is None else None
        if by_kinship is not None and np.bincount(by_kinship).max() > len(by_kinship) / 2:
            by_kinship = None
        doubt = widths = None
        for trait in self._traits:
            model = Factored.of(trait, kinship)
            blup = with_own = model.blup(families)
            places = np.empty(0, int)
            if with_genes and model.gamma:
                places, columns = large_genes(
                    model, markers, markers.effects(calls, blup.alpha[:, None]).effects[:, 0]
                )
                with_own = model.with_columns(columns).blup(families) if len(places) else blup
            each.append(
                (blup, with_own, places, None if by_kinship is None else model.blup(by_kinship).left_out)
            )
            if (
                self._cohort.task.name == "regression"
                and not weight
                and model.gamma
                and len(model.roots) >= 4 * _SAMPLES_A_DRAW
            ):
                doubt, widths = self._doubt(model), model.left_out(families)[1]
            del model
        plain, sparse, genes, apart = zip(*each, strict=True)
        fitted, alpha = self._member("gblup", plain, weight)
        members = [_with_effects(fitted, markers.effects(calls, alpha))]
        if any(map(len, genes)):
            width = len(plain[0].fixed)
            fitted, alpha = self._member(
                "genes", [replace(own, fixed=own.fixed[:width]) for own in sparse], weight
            )
            effects = markers.effects(calls, alpha)
            for output, (own, places) in enumerate(zip(sparse, genes, strict=True)):
                effects.effects[places, output] += own.fixed[width:]
            members.append(_with_effects(fitted, effects))
        return Additive(members, doubt, widths, None if by_kinship is None else np.column_stack(apart))

    def _doubt(self, model: Factored) -> Doubt:
        """Simulate traits from known effects, and see by how much GBLUP misses those."""
        markers = self.markers.thinned(MOST_IN_KERNEL)
        genotypes, moments, scale = (
            markers.variants.genotypes,
            markers.variants.moments,
            markers.variants.scale,
        )
        samples, count = genotypes.shape
        signs = random_signs(min(_DRAWS, samples // _SAMPLES_A_DRAW), count + samples).T
        true = (signs[:count] * math.sqrt(model.gamma / scale)).astype(np.float32)
        traits = signs[count:] / model.roots[:, None]
        bands = [np.arange(start, min(start + _BAND, count)) for start in range(0, count, _BAND)]
        for own in bands:
            traits += centred_calls(genotypes, own, moments.means[own]).T @ true[own]
        alpha = (model.alpha(traits) / scale).astype(np.float32)
        found = np.vstack([centred_calls(genotypes, own, moments.means[own]) @ alpha for own in bands])
        errors = Effects(markers.numbers, moments.means, (true - found).astype(np.float16).astype(np.float32))
        return Doubt(errors, model.gamma, float(moments.missing.mean() / samples))

    def within_batches(self) -> Fitted:
        """GBLUP again, for the trait less what the missing calls explain beside the calls.

        Where they only name the family, the member keeps what they explain.
        """
        assert self._cohort.genotypes is not None
        missingness = Markers.of_missingness(self._cohort.genotypes, self._grower.resources)
        assert missingness is not None
        calls, second, fits = self._by_calls, self._kinship(missingness), []
        weight = best_blend(self._traits[self.responses.var(axis=1).argmax()], calls, second)
        if calls.formed is not None and name_families(self._cohort, calls.formed.matrix):
            fitted, alpha = self._member("families", self._solved(Blend(calls, second, weight)), 0)
            parts = {
                "effects": self.markers.effects(calls, (1 - weight) * alpha),
                "missingness": missingness.effects(second, weight * alpha),
            }
            return replace(fitted, member=replace(fitted.member, **parts))  # type: ignore[arg-type]
        for trait in self._traits:
            fit = fit_trait(trait, Blend(calls, second, weight))
            alpha = weight * fit.gamma * fit.unit * fit.projection.sqrt_weights * fit.residuals
            left = replace(trait, values=trait.values - second.matmat(alpha[None])[0])
            fits.append(fit_blup(left, calls, self._cohort.families))
        fitted, alpha = self._member("batches", fits, 0)
        return _with_effects(fitted, self.markers.effects(calls, alpha))

    def kernel(self) -> Fitted | None:
        """None where the samples are too many for the matrix to be formed."""
        if (formed := self._by_calls.formed) is None:
            return None
        markers = self.markers.thinned(MOST_IN_KERNEL)
        genotypes, moments = markers.variants.genotypes, markers.variants.moments
        samples, pool = len(genotypes), formed.pool
        sums = sums_for(samples)
        variances = moments.squares * samples / (samples - moments.missing)
        drawn = RandomFeatures(
            markers.numbers, moments.means, variances, self._plan.seed, np.empty((2 * sums, 0))
        )
        features, matrix = np.empty((samples, 2 * sums), np.float32), np.empty((samples, samples), np.float32)

        def describe(start: int) -> None:
            codes = genotypes[start : start + _BAND].codes(np.arange(len(markers)))
            features[start : start + _BAND] = drawn.features(codes, genotypes.scale).T

        def compare(start: int) -> None:
            rows = slice(start, start + _BAND)
            narrow = features[rows] @ features[: rows.stop].T
            matrix[rows, : rows.stop] = (1 - _LINEAR) * narrow + _LINEAR * formed.matrix[rows, : rows.stop]
            matrix[:start, rows] = matrix[rows, :start].T

        for work in (describe, compare):
            list(pool.map(work, range(0, samples, _BAND)))
        fitted, alpha = self._blup("kernel", MatrixKinship(matrix, pool))
        weighted = drawn.weighted(features.T @ ((1 - _LINEAR) * alpha).astype(np.float32))
        effects = self.markers.effects(self._by_calls, _LINEAR * alpha)
        return replace(fitted, member=replace(fitted.member, effects=effects, features=weighted))

    def _blended(self, kernel: Kinship) -> tuple[Kinship, float]:
        """With the kinship of missing calls, and that one's weight."""
        if (second := self._by_missingness) is None:
            return kernel, 0.0
        weight = best_blend(self._traits[self.responses.var(axis=1).argmax()], kernel, second)
        return Blend(kernel, second, weight) if weight else kernel, weight

    def _blup(self, name: str, kernel: Kinship) -> tuple[Fitted, np.ndarray]:
        blended, weight = self._blended(kernel)
        return self._member(name, self._solved(blended), weight)

    def _solved(self, kernel: Kinship) -> list[Blup]:
        return [fit_blup(trait, kernel, self._cohort.families) for trait in self._traits]

    def _member(self, name: str, fits: Sequence[Blup], weight: float) -> tuple[Fitted, np.ndarray]:
        """The member, with its effects of missingness, and the other kernel's own coefficients."""
        fixed, alpha, unseen = (np.column_stack(field) for field in zip(*map(astuple, fits), strict=True))
        effects = None
        if self._missingness and self._by_missingness and weight:
            effects = self._missingness.effects(self._by_missingness, weight * alpha)
        return Fitted(Member(name=name, fixed=fixed, missingness=effects), unseen), (1 - weight) * alpha

    def boosted(self, out_of_bag: np.ndarray) -> Fitted:
        """The model's own forest, and a second on its errors, which restores what averaging took from large
        effects (Ghosal and Hooker 2021).

        The first alone gives the unseen scores. The second's are biased, since each error holds the others'
        traits.
        """
        unseen = out_of_bag[:, -len(self.responses) :]
        forests, _ = self._grown(np.nan_to_num(self.responses - unseen.T), _BOOSTING_SHARE)
        return Fitted(Member(name="forest", forests=forests), unseen)

    def forest_after_missingness(self) -> Fitted:
        """Effects of missingness, and then a forest on what their unseen scores miss."""
        assert self._by_missingness is not None
        first, _ = self._member("forest", self._solved(self._by_missingness), 1)
        forests, out_of_bag = self._grown(self.responses - first.unseen.T, 1)
        return Fitted(replace(first.member, forests=forests), first.unseen + np.nan_to_num(out_of_bag))

    def _grown(self, left: np.ndarray, share: float) -> tuple[list[Forest], np.ndarray]:
        """A regression forest for each row of `left`, with a `share` of the trees that were asked for, and
        their out-of-bag predictions.
        """
        cohort, grower = self._cohort, self._grower
        plan = replace(self._plan, criterion=None)
        settings = plan.settings(grower.features.count, Regression(), True, samples=left.shape[1])
        settings = replace(settings, trees=math.ceil(share * settings.trees / math.sqrt(len(left))))
        specs = [
            ForestSpec(Target(own, 0, cohort.weights, cohort.families), settings, stream=_FIRST_STREAM + at)
            for at, own in enumerate(np.ascontiguousarray(left))
        ]
        section = grower.checkpoint.section(f"{fingerprint(left)} {settings}: ")
        grown = replace(grower, checkpoint=section).forests(specs)
        forests = grower.pruned(specs, [each.forest for each in grown], plan.min_leaf_size)
        return forests, np.hstack([each.out_of_bag() for each in grown])
