"""G, the centred calls [samples, variants] of a whole cohort, as something to multiply by.

A missing call counts as its variant's mean. Vectors are the rows of their arrays. They are rounded to fixed
point and multiplied exactly, so a product has the same bits on any engine, and beside any other vectors.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import row_bytes
from weald._kernels.products import MOST_ROWS
from weald._linalg.centring import Moments, engine_for
from weald._linalg.sharing import SharedPasses
from weald._linalg.stripe import FixedPoint, SampleSums, Stripe, distinct_rows
from weald._runtime.resources import Resources
from weald.imru._rounds import rounds

_STRIPE_BYTES, _FEWEST_ROWS = 8 << 20, 256


def stripes_of(variants: np.ndarray, genotypes: Genotypes) -> list[np.ndarray]:
    """Even pieces of some variants, each small enough to stay in the processor's cache."""
    rows = np.clip(_STRIPE_BYTES // row_bytes(len(genotypes), genotypes.scale), _FEWEST_ROWS, MOST_ROWS)
    return np.array_split(variants, -(-len(variants) // rows)) if len(variants) else []


def zero_filled(vectors: np.ndarray, rows: np.ndarray, samples: int) -> np.ndarray:
    """`vectors` over some ascending `rows` of the `samples`, with zeros for the others."""
    if len(rows) == samples:
        return vectors
    filled = np.zeros((*vectors.shape[:-1], samples))
    filled[..., rows] = vectors
    return filled


class _Request(NamedTuple):
    """Whole `values` with their numbers of `digits`. Only GG'V has `uses`."""

    values: np.ndarray
    digits: np.ndarray
    uses: np.ndarray | None


class GenotypeOperator:
    """Each variant is in one of some `groups`, numbered from 0. The operator serves until the `stack` closes.

    A vector of one digit is exact to about 1%, and takes half the time of two, which give 0.004%.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        moments: Moments,
        groups: np.ndarray,
        resources: Resources,
        stack: ExitStack,
    ) -> None:
        self._genotypes, self._moments, self._groups = genotypes, moments, groups
        self._resources, self._stack, self._code = resources, stack, max(genotypes.scale, 1)
        self.shared = SharedPasses(self._run_pass, resources.threads)
        self.passes = 0

    def rmatmat(self, vectors: np.ndarray, digits: int = 2) -> np.ndarray:
        """G'V: [vectors, variants]."""
        if not len(self._groups):
            return np.empty((len(vectors), 0))
        fixed = FixedPoint.of(vectors, digits)
        sums = self.shared.ask(_Request(fixed.values, np.full(len(vectors), digits), None))
        return sums * (fixed.units[:, None] / self._code)

    def gram(self, vectors: np.ndarray, uses: np.ndarray, digits: np.ndarray | int = 2) -> np.ndarray:
        """GG'V, over the groups that each vector `uses` [vectors, groups]."""
        fixed = FixedPoint.of(vectors, digits := np.broadcast_to(digits, len(vectors)))
        return self.shared.ask(_Request(fixed.values, digits, uses.copy())) * (
            fixed.units[:, None] / self._code**2
        )

    def _run_pass(self, requests: list[_Request]) -> list[np.ndarray]:
        """Vectors of one kind are multiplied together, and equal ones only once."""
        kinds: dict[tuple[bool, int], list[tuple[int, int]]] = {}
        for number, request in enumerate(requests):
            for row, digits in enumerate(request.digits.tolist()):
                kinds.setdefault((request.uses is not None, digits), []).append((number, row))
        tasks, places = [], []
        for (is_gram, digits), members in kinds.items():
            values = [requests[number].values[row] for number, row in members]
            uses = [requests[number].uses[row] for number, row in members] if is_gram else values  # type: ignore[index]
            first, place = distinct_rows(*([values, uses] if is_gram else [values]))
            task = {"values": np.array([values[at] for at in first]), "digits": digits}
            tasks.append(task | ({"uses": np.array([uses[at] for at in first])} if is_gram else {}))
            places.append(place)
        self.passes += 1
        answers: list[list[Any]] = [[None] * len(request.values) for request in requests]
        for members, place, found in zip(kinds.values(), places, self._round(tasks=tasks), strict=True):
            whole = self._in_order(found) if isinstance(found, list) else found[0] * found[1][:, None]
            for (number, row), at in zip(members, place, strict=True):
                answers[number][row] = whole[at]
        return list(map(np.array, answers))

    def _in_order(self, pieces: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        whole = np.empty((len(pieces[0][1]), len(self._groups)))
        for variants, sums in pieces:
            whole[:, variants] = sums
        return whole

    @cached_property
    def _round(self) -> Callable[..., Any]:
        genotypes, engine = self._genotypes, engine_for(self._genotypes, self._resources.engine)
        stripes = [
            (group, variants, self._moments.means[variants] * self._code)
            for group in np.unique(self._groups).tolist()
            for variants in stripes_of(np.flatnonzero(self._groups == group), genotypes)
        ]
        count = min(len(stripes), self._resources.partitions or engine.workers)
        size = (
            row_bytes(len(genotypes), genotypes.scale) * genotypes.shape[1] + 4 * self._moments.missing.sum()
        )
        room = engine.memory * engine.workers if engine.memory else self._resources.spare_memory()
        parts = [_Partition(genotypes, stripes[at::count], 2 * size <= room) for at in range(count)]
        return self._stack.enter_context(rounds(engine, "products", parts, _Mapper, _joined, genotypes.files))


@dataclass(frozen=True)
class _Partition:
    """Each stripe is a group, its variants and their mean codes. If `resident`, calls stay in memory."""

    genotypes: Genotypes
    stripes: Sequence[tuple[int, np.ndarray, np.ndarray]]
    resident: bool


class _Mapper:
    def __init__(self, partition: _Partition) -> None:
        self._partition = partition
        self._held = list(self._read()) if partition.resident else None

    def _read(self) -> Iterator[Stripe]:
        genotypes = self._partition.genotypes
        for _, variants, _ in self._partition.stripes:
            yield Stripe(genotypes.select(variants=variants).calls(0, len(variants)), not genotypes.scale)

    def __call__(self, message: dict[str, Any]) -> list[Any]:
        tasks = [
            (_Gram if "uses" in task else _Sums)(self._partition.genotypes, **task)
            for task in message["tasks"]
        ]
        for described, stripe in zip(self._partition.stripes, self._held or self._read(), strict=True):
            for task in tasks:
                task.add(stripe, *described)
        return [task.result() for task in tasks]


def _joined(first: list[Any], second: list[Any]) -> list[Any]:
    """Lists of G'V's pieces are joined. GG'V is a sum of whole numbers, with their units."""
    return [a + b if isinstance(a, list) else (a[0] + b[0], a[1]) for a, b in zip(first, second, strict=True)]


class _Sums:
    def __init__(self, genotypes: Genotypes, values: np.ndarray, digits: int) -> None:
        self._vectors, self._pieces = FixedPoint(values, np.ones(len(values)), digits), list[Any]()

    def add(self, stripe: Stripe, group: int, variants: np.ndarray, means: np.ndarray) -> None:
        self._pieces.append((variants, stripe.centred_sums(self._vectors, means)))

    def result(self) -> Any:
        return self._pieces


class _Gram:
    def __init__(self, genotypes: Genotypes, values: np.ndarray, digits: int, uses: np.ndarray) -> None:
        self._vectors, self._uses = FixedPoint(values, np.ones(len(values)), digits), uses
        self._sums = SampleSums(len(values), len(genotypes), not genotypes.scale)
        # In these units no sum can pass 2**52, and so all are exact.
        highest = genotypes.ploidy * max(genotypes.scale, 1)
        self._units = np.maximum(np.abs(values).sum(axis=1), 1) * (genotypes.shape[1] * highest**2 / 2**51)

    def add(self, stripe: Stripe, group: int, variants: np.ndarray, means: np.ndarray) -> None:
        if not len(rows := np.flatnonzero(self._uses[:, group])):
            return
        if 4 * len(rows) > 3 * len(self._uses):
            effects = stripe.centred_sums(self._vectors, means)[rows]
        else:
            effects = stripe.centred_sums(self._vectors[rows], means)
        self._sums.add(stripe, means, effects / self._units[rows, None], self._vectors.digits, rows)

    def result(self) -> Any:
        return self._sums.total(), self._units
