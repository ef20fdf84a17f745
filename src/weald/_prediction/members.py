"""Fitting each member of an ensemble. Each comes with its unseen scores, [samples, outputs]."""

import math
from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from weald._forest.batch import TreeBatch
from weald._forest.spec import ForestSpec, Target
from weald._genetics.kinship.matrix import kinship_matrix
from weald._mixed.blup import best_blend, fit_blup
from weald._mixed.fitting import Trait
from weald._mixed.kinship import Blend, GenomicKinship, Kinship, MatrixKinship
from weald._models.ensemble import Member
from weald._models.markers import GaussianKernel, gaussian
from weald._prediction.markers import MOST_IN_KERNEL, Markers
from weald._ranking.growing import Grower
from weald._ranking.plan import ForestPlan
from weald._ranking.targets import Targets
from weald._runtime.checkpoint import fingerprint
from weald._tasks import Regression

_FIRST_STREAM = 1 << 41  # clear of those of the other forests
_BOOSTING_SHARE = 0.5
_BAND = 256


@dataclass(frozen=True)
class Fitted:
    member: Member
    unseen: np.ndarray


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

    def gblup(self) -> Fitted:
        fitted, alpha = self._blup("gblup", self._by_calls)
        return replace(
            fitted, member=replace(fitted.member, effects=self.markers.effects(self._by_calls, alpha))
        )

    def kernel(self) -> Fitted | None:
        """None where the samples are too many for the matrix to be formed."""
        if (formed := self._by_calls.formed) is None:
            return None
        markers = self.markers.thinned(MOST_IN_KERNEL)
        variants = markers.variants
        is_same = markers is self.markers
        matrix = formed.matrix.copy() if is_same else kinship_matrix(variants, self._grower.resources)
        diagonal = matrix.diagonal().copy()
        for rows in (slice(start, start + _BAND) for start in range(0, len(matrix), _BAND)):
            matrix[rows] = gaussian(matrix[rows], diagonal[rows], diagonal)
        fitted, alpha = self._blup("kernel", MatrixKinship(matrix, formed.pool))
        calls, means = variants.genotypes.calls(0, len(markers)), variants.moments.means
        kernel = GaussianKernel(markers.numbers, means, calls, variants.scale, diagonal.astype(float), alpha)
        return replace(fitted, member=replace(fitted.member, kernel=kernel))

    def _blup(self, name: str, kernel: Kinship) -> tuple[Fitted, np.ndarray]:
        """The member, with its effects of missingness, and the `kernel`'s own coefficients."""
        weight, second, effects = 0.0, self._by_missingness, None
        if second is not None:
            weight = best_blend(self._traits[self.responses.var(axis=1).argmax()], kernel, second)
        fixed, alpha, unseen = self._solved(Blend(kernel, second, weight) if second and weight else kernel)
        if self._missingness and second and weight:
            effects = self._missingness.effects(second, weight * alpha)
        return Fitted(Member(name=name, fixed=fixed, missingness=effects), unseen), (1 - weight) * alpha

    def _solved(self, kernel: Kinship) -> list[np.ndarray]:
        """The fields of `Blup`, with a column for each output."""
        fits = [astuple(fit_blup(trait, kernel, self._cohort.families)) for trait in self._traits]
        return [np.column_stack(field) for field in zip(*fits, strict=True)]

    def boosted(self, out_of_bag: np.ndarray) -> Fitted:
        """The model's own forest, and a second on its errors, which restores what averaging took from large
        effects (Ghosal and Hooker 2021).

        The first alone gives the unseen scores. The second's are biased, since each error holds the others'
        traits.
        """
        unseen = out_of_bag[:, -len(self.responses) :]
        grown = self._grown(np.nan_to_num(self.responses - unseen.T), _BOOSTING_SHARE)
        return Fitted(Member(name="forest", forests=[each.forest for each in grown]), unseen)

    def forest_after_missingness(self) -> Fitted:
        """Effects of missingness, and then a forest on what their unseen scores miss."""
        assert self._by_missingness is not None and self._missingness is not None
        fixed, alpha, unseen = self._solved(self._by_missingness)
        grown = self._grown(self.responses - unseen.T, 1)
        forests, effects = (
            [each.forest for each in grown],
            self._missingness.effects(self._by_missingness, alpha),
        )
        member = Member(name="forest", fixed=fixed, missingness=effects, forests=forests)
        return Fitted(member, unseen + np.nan_to_num(np.hstack([each.out_of_bag() for each in grown])))

    def _grown(self, left: np.ndarray, share: float) -> list[TreeBatch]:
        """A regression forest for each row of `left`, with a `share` of the trees that were asked for."""
        cohort, grower = self._cohort, self._grower
        plan = replace(self._plan, criterion=None)
        settings = plan.settings(grower.features.count, Regression(), True, samples=left.shape[1])
        settings = replace(settings, trees=math.ceil(share * settings.trees / math.sqrt(len(left))))
        specs = [
            ForestSpec(Target(own, 0, cohort.weights, cohort.families), settings, stream=_FIRST_STREAM + at)
            for at, own in enumerate(np.ascontiguousarray(left))
        ]
        section = grower.checkpoint.section(f"{fingerprint(left)} {settings}: ")
        return replace(grower, checkpoint=section).forests(specs)
