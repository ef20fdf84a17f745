"""Small problems for the forest's tests."""

import numpy as np

from weald._forest.batch import TreeBatch
from weald._forest.grow.driver import grow
from weald._forest.spec import Placement, Target
from weald.imru import ThreadsEngine


def calls(rng, variants, samples, missing=0.0):
    """Codes with a wide range of frequencies, and some variants copied, as linkage does. Missing is 3."""
    codes = rng.binomial(2, rng.uniform(0, 1, (variants, 1)), (variants, samples)).astype(np.uint8)
    codes[1::5] = codes[: len(codes[1::5])]
    codes[rng.random(codes.shape) < missing] = 3
    return codes


def target(rng, codes, classes):
    signal = codes[0] + 0.5 * codes[-1] % 3 + rng.normal(size=codes.shape[1])
    if not classes:
        return Target(signal)
    return Target(np.argsort(np.argsort(signal)) * classes // len(signal), classes)


def grown(features, spec, engine=None, **placement):
    runs = grow(features, [spec], Placement(engine or ThreadsEngine(1), **placement))
    return TreeBatch.join([run for _, run in runs])
