"""What differs between trees for classes and for measurements: a leaf's value, a split's gain, the tally."""

import math
from typing import NamedTuple

import numpy as np

from weald._forest.arrays import Bounds, Keys, Quantised, Weights
from weald._forest.grow.members import measure, quantise, tally_leaves, vote
from weald._forest.spec import ForestSpec
from weald._kernels.arrays import Floats, Int32s, Int64s, Members

_FRACTION_BITS = 38  # of an out-of-bag prediction, which leaves room to sum 2**24 trees


class Made(NamedTuple):
    """Splits that were made, with their nodes' spreads. `values` and `sizes` have a column for each child."""

    scores: Floats
    is_set: np.ndarray
    spreads: Floats
    values: Floats
    sizes: Int32s


class VotingLeaves:
    """A leaf names its commonest class, and the tally has the votes for each class."""

    unit: float | None = None

    def __init__(self, spec: ForestSpec) -> None:
        self.labels = spec.target.values.astype(np.int64)
        self.classes = self.tally_width = spec.target.classes
        self._is_entropy = spec.settings.criterion == "entropy"

    def describe(self, members: Members, bounds: Bounds, weights: Weights, keys: Keys) -> list[np.ndarray]:
        """Each node's value, its weight, and its spread, which is 0 where there is nothing to split."""
        values, sizes, mixed = np.empty(len(keys)), np.empty(len(keys), np.int32), np.empty(len(keys), bool)
        vote(weights, keys, values, sizes, mixed)
        return [values, sizes, mixed]

    def quantise(
        self, members: Members, bounds: Bounds, keys: Keys, values: Floats, spreads: Floats
    ) -> Quantised:
        return np.empty(0, np.int32)

    def gains(self, made: Made) -> Floats:
        """The falls in impurity, times the node's weight."""
        scores, sizes = made.scores, made.sizes[:, 0] + made.sizes[:, 1]
        return scores if self._is_entropy else scores * (2 if self.classes == 2 else 1) / sizes

    def close(self, values: Floats, where: tuple[Members, Bounds, Int64s], tally: Int64s) -> Floats:
        """Tally leaves for their out-of-bag samples, and give their values as the forest stores them."""
        tally_leaves(*where, values.astype(np.int64), np.ones(len(values), np.int64), tally)
        return values


class MeanLeaves:
    """A leaf holds its mean, and the tally has a count and a sum in multiples of `unit`."""

    classes, tally_width = 1, 2

    def __init__(self, spec: ForestSpec, steps: float) -> None:
        self._steps = steps
        self.labels = np.zeros(len(spec.target.values), np.int64)
        # Measurements are scaled below 1 by a power of two: exactly, and so that squares cannot overflow.
        self._exponent = math.frexp(np.abs(spec.target.values).max())[1]
        self._trait = np.ldexp(spec.target.values, -self._exponent, dtype=np.float64)
        self.unit = math.ldexp(1.0, self._exponent - _FRACTION_BITS)
        self._quantised = np.empty(0, np.int32)

    def describe(self, members: Members, bounds: Bounds, weights: Weights, keys: Keys) -> list[np.ndarray]:
        means, sizes, deviations = np.empty(len(keys)), weights.reshape(-1), np.empty(len(keys))
        measure(members, bounds, sizes, self._trait, means, deviations)
        return [means, sizes, deviations]

    def quantise(
        self, members: Members, bounds: Bounds, keys: Keys, values: Floats, spreads: Floats
    ) -> Quantised:
        if not len(self._quantised):
            self._quantised = np.empty(len(members), np.int32)
        quantise(members, bounds, keys, self._trait, values, spreads, self._steps, self._quantised)
        return self._quantised

    def gains(self, made: Made) -> Floats:
        """From the children's exact means. But a set keeps its score, which has lost what chance gives."""
        first, second = made.sizes.astype(np.float64).T
        gap, step = made.values[:, 0] - made.values[:, 1], made.spreads / self._steps
        falls = np.where(made.is_set, made.scores * step * step, first * second * gap * gap)
        return np.ldexp(falls / (first + second), 2 * self._exponent)

    def close(self, values: Floats, where: tuple[Members, Bounds, Int64s], tally: Int64s) -> Floats:
        ones = np.ones(len(values), np.int64)
        tally_leaves(*where, 0 * ones, ones, tally)
        tally_leaves(*where, ones, np.rint(values * 2.0**_FRACTION_BITS).astype(np.int64), tally)
        return np.ldexp(values, self._exponent)
