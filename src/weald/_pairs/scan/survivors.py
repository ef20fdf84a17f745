"""The best pairs of a scan, in bounded memory.

One interaction among linked variants can pass the bar in millions of pairs, which would push out all others.
So only a few pairs are kept for each two windows of the genome. Ties go by the variants' numbers, and the
same pairs are left in whatever order they come.
"""

from typing import NamedTuple

import numpy as np

MOST_SURVIVORS = 50_000
MOST_IN_WINDOWS = 8


class Survivors(NamedTuple):
    """`pairs` has two places in the scan's order of variants."""

    pairs: np.ndarray
    scores: np.ndarray

    @classmethod
    def none(cls) -> "Survivors":
        return cls(np.empty((0, 2), np.int32), np.empty(0))

    def bar(self, least: float) -> float:
        """The score that a further pair needs to join these, which `best` has chosen."""
        return max(float(self.scores[-1]), least) if len(self.scores) == MOST_SURVIVORS else least


def best(parts: list[Survivors], windows: np.ndarray) -> Survivors:
    """The pairs that survive, the highest score first."""
    pairs, scores = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    order = np.lexsort((pairs[:, 1], pairs[:, 0], -scores))
    first, second = windows[pairs[order]].astype(np.int64).T
    keys = np.minimum(first, second) << 32 | np.maximum(first, second)
    by_key = np.argsort(keys, kind="stable")
    is_kept, keys = np.ones(len(keys), bool), keys[by_key]
    is_kept[by_key[MOST_IN_WINDOWS:]] = keys[MOST_IN_WINDOWS:] != keys[:-MOST_IN_WINDOWS]
    kept = order[is_kept][:MOST_SURVIVORS]
    return Survivors(pairs[kept], scores[kept])
