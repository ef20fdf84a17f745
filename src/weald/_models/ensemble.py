"""Several models whose predictions are weighed together. GBLUP alone is an ensemble of one.

A member's *scores* have a column for each of `Task.responses`: the measurement, or each class as 0 and 1.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from weald._forest.trees import Forest
from weald._models.markers import Arrays, Effects, GaussianKernel, checked
from weald._models.random_features import RandomFeatures

NAMES = ("gblup", "genes", "batches", "families", "kernel", "forest")


@dataclass(frozen=True, kw_only=True)
class Member:
    """Its scores are the sum of its parts. `fixed` [columns, outputs] multiplies the covariates' design.

    Without `fixed`, the model's own forest takes its place.
    """

    name: str
    fixed: np.ndarray | None = None
    effects: Effects | None = None
    missingness: Effects | None = None
    kernel: GaussianKernel | None = None
    features: RandomFeatures | None = None
    forests: Sequence[Forest] = ()

    def variants(self) -> Iterator[np.ndarray]:
        yield from (
            part.variants for part in (self.effects, self.missingness, self.kernel, self.features) if part
        )
        yield from (forest.used() for forest in self.forests)

    def parts(self) -> dict[str, Arrays]:
        held = {name: getattr(self, name) for name in ("effects", "missingness", "kernel", "features")}
        parts = {name: part.arrays() for name, part in held.items() if part is not None}
        parts |= {f"forest{at}": forest.arrays() for at, forest in enumerate(self.forests)}
        return parts | ({} if self.fixed is None else {"fixed": {"values": self.fixed}})

    @classmethod
    def from_stored(
        cls, name: str, parts: Mapping[str, Arrays], shape: tuple[int, int], features: int, scale: int
    ) -> Self:
        outputs = shape[1]
        effects, missingness = (
            Effects.from_stored(parts[part], outputs) if part in parts else None
            for part in ("effects", "missingness")
        )
        return cls(
            name=name,
            fixed=checked(parts["fixed"], "values", "<f8", *shape)
            if name != "forest" or missingness
            else None,
            effects=effects,
            missingness=missingness,
            kernel=GaussianKernel.from_stored(parts["kernel"], outputs, scale) if "kernel" in parts else None,
            features=RandomFeatures.from_stored(parts["features"], outputs) if "features" in parts else None,
            forests=[
                Forest.from_stored(parts[f"forest{at}"], features, 0)
                for at in range(outputs * ("forest0" in parts))
            ],
        )


def class_scores(scores: np.ndarray) -> np.ndarray:
    """A column for each class. Of two classes, only the second has a score of its own."""
    return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


@dataclass(frozen=True)
class Ensemble:
    """The `weights` apply to what each member adds to the covariates alone, which `baseline` multiplies.

    For classes, `calibration` makes probabilities: a slope for the scores, then each class's log odds.
    """

    members: Sequence[Member]
    weights: np.ndarray
    baseline: np.ndarray
    calibration: np.ndarray | None = None

    def combine(self, baseline: np.ndarray, scores: Sequence[np.ndarray]) -> np.ndarray:
        total = baseline + sum(w * (own - baseline) for w, own in zip(self.weights, scores, strict=True))
        if self.calibration is None:
            return total
        from scipy.special import softmax  # slow to import, and a forest predicts without it

        return softmax(self.calibration[0] * class_scores(total) + self.calibration[1:], axis=1)

    def stored(self) -> tuple[list[str], dict[str, Arrays]]:
        own = {"weights": self.weights, "baseline": self.baseline}
        own |= {} if self.calibration is None else {"calibration": self.calibration}
        parts = {f"{m.name}-{name}": arrays for m in self.members for name, arrays in m.parts().items()}
        return [member.name for member in self.members], parts | {"ensemble": own}

    @classmethod
    def from_stored(
        cls, names: Any, parts: Mapping[str, Arrays], width: int, classes: int, features: int, scale: int
    ) -> Self:
        if not names or not set(names) <= set(NAMES):
            raise ValueError("its members are unknown")
        shape, own, members = (width, classes if classes > 2 else 1), parts["ensemble"], []
        for name in names:
            held = {key.partition("-")[2]: x for key, x in parts.items() if key.startswith(f"{name}-")}
            members.append(Member.from_stored(name, held, shape, features, scale))
        return cls(
            members,
            checked(own, "weights", "<f8", len(names)),
            checked(own, "baseline", "<f8", *shape),
            checked(own, "calibration", "<f8", classes + 1) if classes else None,
        )
