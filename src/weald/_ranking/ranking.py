"""From features and a trait to forests, importances and out-of-bag predictions."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from weald._forest.spec import ForestSpec, Settings, Target
from weald._forest.trees import Forest
from weald._inputs.notes import Notes
from weald._log import log
from weald._ranking.growing import Grower
from weald._ranking.importance import Corrected, Impurity
from weald._ranking.targets import Targets
from weald._stats.significance import q_values, significance

_TOP = 10
_MOST_NOISE = 0.2


@dataclass(frozen=True)
class ForestFindings:
    """`out_of_bag` holds predictions, and `curve` pairs a number of trees with the error of that many."""

    settings: Settings
    measure: str
    digest: str
    out_of_bag: np.ndarray
    curve: Sequence[tuple[int, float]] = ()


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """`forests` are as grown: one, or one a class for an adjusted trait of many classes. A model keeps them
    `pruned`.

    `measured` are the forests that `importance` comes from. See `ForestFindings` for the rest.
    """

    forests: Sequence[Forest]
    pruned: Sequence[Forest]
    measured: Sequence[Forest]
    settings: Settings
    measure: Impurity
    importance: np.ndarray
    out_of_bag: np.ndarray
    curve: Sequence[tuple[int, float]]

    def findings(self) -> ForestFindings:
        digests = [forest.digest() for forest in self.forests]
        digest = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
        return ForestFindings(self.settings, self.measure.name, digest, self.out_of_bag, self.curve)

    def p_and_q(self, notes: Notes) -> dict[str, np.ndarray]:
        """A table's columns from corrected importance. The methods in `notes` gain how, or why not."""
        if not isinstance(self.measure, Corrected):
            return {}
        notes.methods.append(self.copies_method())
        count = len(self.importance)
        found = significance(Impurity().by_impurity(self.measured, 2 * count), np.zeros(count))
        if found.p is not None:
            return {"p": found.p, "q": q_values(found.p)}
        notes.add_method(str(found.reason))
        return {}

    def copies_method(self) -> str:
        size = self.measure.node_size if isinstance(self.measure, Corrected) else 0
        stop = f" of node size {size:,}" * bool(size)
        return (
            f"The forest with permuted copies had {len(self.measured[0]):,} trees{stop}, and each candidate "
            "for a split competed with its copy."
        )

    def instability(self, features: np.ndarray | slice = slice(None)) -> str | None:
        """A warning, if the two halves of the trees disagree on the top of these `features`."""
        if not (middle := min(map(len, self.measured)) // 2):
            return None
        first, second = (
            self.measure.by_impurity(self.measured, len(self.importance), half)[features]
            for half in np.s_[:middle, middle:]
        )
        return unstable_ranking(first, second, self.settings.trees)


def rank(targets: Targets, settings: Settings, measure: Impurity, grower: Grower, leaf_size: int) -> Ranking:
    """Grow a forest for each target, and any that the measure needs."""
    cohort, timed, real = targets.cohort, grower.resources.timed, targets.real
    specs = plan_forests(real, settings, measure, grower)
    log.info("Growing %s.", describe(settings, measure))
    with timed("grow"):
        grown = grower.forests(specs)
        plain, measured = grown[: len(real)], [each.forest for each in grown[-len(real) :]]
        out_of_bag = targets.predictions(np.hstack([each.out_of_bag() for each in plain]))
        forests = [each.forest for each in plain]
        pruned = grower.pruned(specs[: len(real)], forests, leaf_size)
    with timed("importance"):
        importance = measure.of(specs[: len(real)], measured, grower)
    with timed("report"):
        errors = [
            (
                steps[0][0],
                cohort.task.error(cohort.values, targets.predictions(np.hstack([p for _, p in steps]))),
            )
            for steps in zip(*(each.curve() for each in plain), strict=True)
        ]
    return Ranking(
        forests=forests,
        pruned=pruned,
        measured=measured,
        settings=settings,
        measure=measure,
        importance=importance,
        out_of_bag=out_of_bag,
        curve=[(trees, error) for trees, error in errors if error is not None],
    )


def plan_forests(
    targets: Sequence[Target], settings: Settings, measure: Impurity, grower: Grower
) -> list[ForestSpec]:
    """A plain forest for each target, then any with permuted copies. Refuses if they cannot fit in memory."""
    specs = [ForestSpec(target, settings, stream=i) for i, target in enumerate(targets)]
    others = [measure.measured_on(replace(spec, stream=len(targets) + spec.stream)) for spec in specs]
    specs += [spec for spec in others if spec.copies]
    grower.placement(specs)
    return specs


def describe(settings: Settings, measure: Impurity) -> str:
    return (
        f"{settings.trees:,} trees: mtry {settings.mtry:,}, depth {settings.max_depth or 'unlimited'}, "
        f"node size {settings.min_node_size}, seed {settings.seed}, {measure.name} importance"
    )


def unstable_ranking(first: np.ndarray, second: np.ndarray, trees: int) -> str | None:
    """Compare the importances, of loci or of features, that the two halves of the trees give."""
    top = np.argsort(-(first + second), kind="stable")[:_TOP]
    size = math.hypot(*(first + second)[top])
    if not size:
        return None
    noise = math.hypot(*(first - second)[top]) / size
    if noise <= _MOST_NOISE:
        return None
    enough = float(f"{trees * (2 * noise / _MOST_NOISE) ** 2:.1g}")
    return (
        f"The top of the ranking has not settled: with {trees:,} trees, the highest importances are "
        f"uncertain by about {noise:.0%}, and another seed may reorder them. Try --trees {enough:.0f}."
    )
