"""A pedigree, and products with its relationship matrix A = T D T', which is never formed (Colleau 2002).

T passes half of each parent's value on, and D has the variances of Mendelian sampling.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._jit import device_function, kernel
from weald._kernels.arrays import Floats, Int64s

UNKNOWN = -1


class Loop(Exception):
    """Its argument lists individuals, each a child of the next, and the last is the first again."""


@dataclass(frozen=True)
class Pedigree:
    """`parents` is [individuals, 2].

    Products go by generation, which gives each individual its `place`, and so by the `earlier` places of its
    parents. `sampling` is D in that order.
    """

    parents: np.ndarray
    inbreeding: np.ndarray
    places: np.ndarray
    earlier: np.ndarray
    sampling: np.ndarray

    @classmethod
    def of(cls, parents: np.ndarray) -> Self:
        parents = np.ascontiguousarray(parents, np.int64)
        generations, path = np.zeros(len(parents), np.int64), np.zeros(len(parents) + 1, np.int64)
        if length := _number_generations(parents, generations, path):
            found = path[:length].tolist()
            raise Loop(found[found.index(found[-1]) :])
        # Inbreeding takes a walk for each sire, so the parent with more offspring counts as that.
        offspring = np.append(np.bincount(parents[parents >= 0], minlength=len(parents)), 0)[parents]
        mates = np.where(offspring[:, :1] >= offspring[:, 1:], parents, parents[:, ::-1])
        order = np.lexsort((mates[:, 0], generations))
        places, (inbreeding, sampling) = np.argsort(order), np.zeros((2, len(parents)))
        earlier = np.append(places, UNKNOWN)[mates[order]]
        _inbreed(earlier, generations[order], inbreeding, sampling)
        return cls(parents, inbreeding[places], places, earlier, sampling)

    def times(self, columns: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A's columns `rows`, times `columns`."""
        found = np.zeros((len(self.places), columns.shape[1]))
        found[self.places[rows]] = columns
        _to_ancestors(self.earlier, found)
        _to_descendants(self.earlier, self.sampling, found)
        return found.take(self.places, axis=0)

    def inherited(self, noise: np.ndarray) -> np.ndarray:
        """Columns whose covariance is A, from independent ones."""
        found = np.array(noise, float, order="C")
        _to_descendants(self.earlier, np.sqrt(self.sampling), found)
        return found.take(self.places, axis=0)


@kernel
def _number_generations(parents: Int64s, generations: Int64s, path: Int64s) -> int:
    """Founders are generation 1. At a loop, give the length of the `path` whose last step closes it."""
    walk = np.empty(len(parents) + 1, np.int64)
    for start in range(len(parents)):
        walk[0], depth = start, 0 if generations[start] else 1
        while depth:
            own, latest, waiting = walk[depth - 1], 0, UNKNOWN
            generations[own] = -1  # while it is on the walk
            for parent in parents[own]:
                if parent != UNKNOWN and generations[parent] <= 0:
                    waiting = parent
                elif parent != UNKNOWN:
                    latest = max(latest, generations[parent])
            if waiting == UNKNOWN:
                generations[own], depth = latest + 1, depth - 1
                continue
            walk[depth], depth = waiting, depth + 1
            if generations[waiting]:
                for at in range(depth):
                    path[at] = walk[at]
                return depth
    return 0


@device_function
def _list_ancestors(
    start: int, parents: Int64s, places: Int64s, listed: Int64s, count: int, walk: Int64s
) -> int:
    """Add `start` and its ancestors to the `count` that are `listed`, parents first. Place 0 is nobody's."""
    walk[0], depth = start, 0 if places[start] else 1
    while depth:
        own = walk[depth - 1]
        sire, dam = parents[own, 0], parents[own, 1]
        if sire != UNKNOWN and not places[sire]:
            walk[depth], depth = sire, depth + 1
        elif dam != UNKNOWN and not places[dam]:
            walk[depth], depth = dam, depth + 1
        else:
            listed[count], places[own], count, depth = own, count, count + 1, depth - 1
    return count


@kernel
def _inbreed(parents: Int64s, generations: Int64s, inbreeding: Floats, sampling: Floats) -> None:
    """For each sire, his column of A among only his ancestors and his mates' (Sargolzaei et al. 2005)."""
    size, start = len(parents), 0
    places, listed, walk = (
        np.zeros(size + 1, np.int64),
        np.empty(size + 1, np.int64),
        np.empty(size, np.int64),
    )
    column = np.zeros(size + 1)  # by place. The last of `places` stays 0, and serves an unknown parent
    while start < size:
        sire, stop = parents[start, 0], start + 1
        while stop < size and parents[stop, 0] == sire and generations[stop] == generations[start]:
            stop += 1
        count = 1
        if sire != UNKNOWN:
            count = _list_ancestors(sire, parents, places, listed, count, walk)
            column[count - 1] = 1
        for at in range(count - 1, 0, -1):
            column[places[parents[listed[at], 0]]] += column[at] / 2
            column[places[parents[listed[at], 1]]] += column[at] / 2
        column[0] = 0
        for own in range(start, stop):
            if parents[own, 1] != UNKNOWN:
                count = _list_ancestors(parents[own, 1], parents, places, listed, count, walk)
        for at in range(1, count):
            own = listed[at]
            passed = column[places[parents[own, 0]]] + column[places[parents[own, 1]]]
            column[at] = sampling[own] * column[at] + passed / 2
        for own in range(start, stop):
            inbreeding[own], sampling[own] = column[places[parents[own, 1]]] / 2, 1
            for parent in parents[own]:
                sampling[own] -= 0.0 if parent == UNKNOWN else (1 + inbreeding[parent]) / 4
        for at in range(1, count):
            places[listed[at]], column[at] = 0, 0
        start = stop


@kernel
def _to_ancestors(parents: Int64s, rows: Floats) -> None:
    for own in range(len(rows) - 1, -1, -1):
        for parent in (parents[own, 0], parents[own, 1]):
            if parent != UNKNOWN:
                for at in range(rows.shape[1]):
                    rows[parent, at] += rows[own, at] / 2


@kernel
def _to_descendants(parents: Int64s, weights: Floats, rows: Floats) -> None:
    for own in range(len(rows)):
        for at in range(rows.shape[1]):
            rows[own, at] *= weights[own]
        for parent in (parents[own, 0], parents[own, 1]):
            if parent != UNKNOWN:
                for at in range(rows.shape[1]):
                    rows[own, at] += rows[parent, at] / 2
