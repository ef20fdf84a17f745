"""Going over finished trees with their training samples again, a few trees at a time."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from weald._forest.spec import Features, ForestSpec, Placement
from weald._forest.trees import Forest
from weald._kernels.filling import fill_codes, fill_key, place_calls
from weald._kernels.planes import READ_BYTES, read_only
from weald._memory import available
from weald.imru._once import once

Part = tuple[int, Forest]
"""Some trees, after the number of the first."""


def revisit(
    name: str,
    work: Callable[[Features, ForestSpec, Part], list[Any]],
    features: Features,
    spec: ForestSpec,
    forest: Forest,
    placement: Placement,
) -> list[Any]:
    """The results of `work` on each part, in order. The calls that a part uses fit in memory."""
    engine, samples = placement.engine, len(spec.target.values)
    memory = placement.memory or engine.memory or available()
    rows = (
        memory
        // (4 * (1 if engine.remote else engine.workers))
        // (samples // (1 if features.are_bytes else 4) + 8)
    )
    size = -(-len(forest) // engine.workers)
    if features.variants > rows:
        size = min(size, max(1, 2 * rows // int(forest.sizes.max())))
    parts = [(first, forest.part(first, first + size)) for first in range(0, len(forest), size)]
    files = () if features.genotypes is None else features.genotypes.files
    return once(engine, name, parts, partial(work, features, spec), operator.add, files)


def filled_calls(features: Features, variants: np.ndarray, seed: int) -> np.ndarray:
    """The rows of some variants, with missing calls filled as they were in growing."""
    if (genotypes := features.genotypes) is None:
        return np.empty((0, 0), np.uint8)
    samples, key = genotypes.shape[0], fill_key(seed)
    out = np.empty((len(variants), samples if features.are_bytes else -(-samples // 32) * 8), np.uint8)
    size = max(1, READ_BYTES // out.shape[1])
    for first in range(0, len(variants), size):
        own = variants[first : first + size]
        calls = read_only(genotypes._calls_of(own))
        if features.are_bytes:
            out[first : first + size] = calls
        else:
            place_calls(calls, own, np.arange(first, first + len(own)), samples, key, out, out.view(np.int64))
    if features.are_bytes:
        fill_codes(out, variants, key)
    return out
