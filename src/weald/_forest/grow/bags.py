"""Which samples each tree is grown on."""

from typing import Any

import numpy as np

from weald import _random
from weald._forest.keys import BAG
from weald._forest.spec import ForestSpec, Target
from weald._jit import kernel
from weald._kernels.draws import below

LEFT_OUT = -1


def tree_keys(spec: ForestSpec, first: int, count: int) -> np.ndarray:
    """The keys of the trees' roots."""
    forest = _random.draw(_random.stream(spec.settings.seed, "trees"), spec.stream)
    return _random.draw(forest, np.arange(first, first + count))


def bags(target: Target, keys: np.ndarray) -> np.ndarray:
    """How often each tree draws each sample: 0 is out of bag.

    A sample that was not drawn though its family was is `LEFT_OUT`: its relatives would flatter the error.
    """
    samples, keys = len(target.values), _random.draw(keys, BAG)
    if target.families is None:
        if target.weights is None and target.strata is None:
            return _bootstrap(keys, samples)
        return np.stack([_weighted(target, key, np.ones(samples)) for key in keys])
    with_family = _bootstrap(keys, int(target.families.max()) + 1)[:, target.families]
    if target.weights is None and target.strata is None:
        return np.ascontiguousarray(with_family)
    drawn = np.stack([_weighted(target, *pair) for pair in zip(~keys, with_family, strict=True)])
    drawn[(drawn == 0) & (with_family > 0)] = LEFT_OUT
    return drawn


@kernel
def _bootstrap(keys: np.ndarray, count: int) -> Any:
    drawn = np.zeros((len(keys), count), np.int32)
    for tree in range(len(keys)):
        for k in range(count):
            drawn[tree, np.uint64(below(keys[tree], k, count))] += 1
    return drawn


def _weighted(target: Target, key: np.ndarray, shares: np.ndarray) -> np.ndarray:
    shares = shares * (1.0 if target.weights is None else target.weights)
    strata = np.zeros(len(shares), int) if target.strata is None else target.strata
    sizes = np.bincount(strata)
    draws = np.arange(sizes[sizes > 0].min())
    drawn = np.zeros(len(shares), np.int32)
    for stratum in np.flatnonzero(sizes):
        members = np.flatnonzero((strata == stratum) & (shares > 0))
        if len(members):
            ends = np.cumsum(shares[members])
            points = (_random.draw(_random.draw(key, stratum), draws) >> np.uint64(11)) * 2.0**-53 * ends[-1]
            drawn[members] = np.bincount(np.searchsorted(ends[:-1], points, "right"), minlength=len(members))
    return drawn
