"""What the scripts that call the grower itself share."""

import time

import numpy as np

from weald._forest.batch import TreeBatch
from weald._forest.grow.driver import grow
from weald._forest.spec import Features, ForestSpec, Placement, Target
from weald.imru import ThreadsEngine

THREADS = 2


def grown(features: Features, spec: ForestSpec) -> tuple[TreeBatch, float]:
    """A forest, and the seconds that it took."""
    start = time.perf_counter()
    batches = [batch for _, batch in grow(features, [spec], Placement(ThreadsEngine(THREADS)))]
    return TreeBatch.join(batches), time.perf_counter() - start


def r2(forest: TreeBatch, target: Target) -> float:
    """Out of bag. For two classes, of the second one's share of the votes."""
    return 1 - np.nanmean((forest.out_of_bag()[:, -1] - target.values) ** 2) / target.values.var()
