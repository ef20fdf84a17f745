"""The centred relationship matrix (VanRaden's first), in strips of 256 rows.

A strip is the same, bit for bit, whichever strips are made beside it. It reaches from the first column to
the end of its own block, so the strips make up the lower triangle.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from weald._blas import one_blas_thread
from weald._genetics.kinship import counting
from weald._genetics.linkage import evenly
from weald._genotypes.chromosomes import autosomal
from weald._genotypes.cohort import Genotypes
from weald._kernels.counting import CANDIDATES
from weald._kernels.expanding import expand
from weald._kernels.planes import BLOCK
from weald._kernels.unweighted import GROUP, MOST_GROUPS
from weald._kernels.vectors import LINE, aligned
from weald._linalg.centring import Moments, allele_counts, centred, engine_for
from weald._runtime.resources import Resources
from weald.imru import Engine
from weald.imru._once import once

_COUNTED = 4080  # variants at a time: their offsets fit 16 bits, and a block of them fits the cache
_LINES = 4096  # in a block. Those after the variants' are empty
_MULTIPLIED = 512
_MOST_MISSING = 0.04  # beyond this share, putting the mean in place of missing calls costs more than BLAS
_FEWEST_TO_COUNT = 2 * BLOCK


@dataclass(frozen=True)
class KinshipVariants:
    """The variants that kinship is taken from. The sum of their `moments.squares` scales the matrix."""

    genotypes: Genotypes
    moments: Moments

    @classmethod
    def of(cls, genotypes: Genotypes, engine: Engine, most: int | None = None) -> Self:
        """Those that vary, off the sex chromosomes.

        Of more than `most`, an evenly spaced choice of common ones.
        """
        genotypes = genotypes.select(variants=autosomal(genotypes))
        moments = Moments.of(genotypes, engine)
        chosen = np.flatnonzero(moments.squares > 0)
        if most is not None and len(chosen) > most:
            floor = min(0.02, np.partition(moments.squares, -most)[-most])  # 0.02 is a frequency of about 1%
            chosen = evenly(np.flatnonzero(moments.squares >= floor), most)
        return cls(genotypes.select(variants=chosen), moments[chosen])

    @property
    def scale(self) -> float:
        return float(self.moments.squares.sum())


def kinship_strips(variants: KinshipVariants, resources: Resources) -> Iterator[np.ndarray]:
    """The strips in order, as float32.

    Only as many as the memory allows are made in one pass over the calls.
    """
    genotypes, engine = variants.genotypes, engine_for(variants.genotypes, resources.engine)
    samples, count = genotypes.shape
    blocks = -(-samples // BLOCK)
    can_count = not genotypes.scale and samples >= _FEWEST_TO_COUNT
    is_counted = can_count and variants.moments.missing.sum() <= _MOST_MISSING * samples * count
    work = partial(_strips, _CountedStrips if is_counted else _MultipliedStrips, variants)
    memory, each = resources.spare_memory() // 2, samples * (_COUNTED + 4 * _MULTIPLIED) + (16 << 20)
    workers = engine.workers if engine.remote else min(engine.workers, max(memory // each, 1))
    step = max(workers, memory // (12 * BLOCK * BLOCK * blocks))
    with resources.progress("Kinship") as report:
        for start in range(0, blocks, step):
            numbers = list(range(start, min(start + step, blocks)))[::-1]
            # Later strips are longer, so workers take them in turn, forth and back.
            turns = np.arange(len(numbers)) % (2 * workers)
            owners = np.minimum(turns, 2 * workers - 1 - turns)
            parts = [np.compress(owners == owner, numbers).tolist() for owner in np.unique(owners)]
            made = dict(once(engine, "kinship", parts, work, operator.add, genotypes.files))
            report((numbers[0] + 1) ** 2, blocks**2)
            yield from (made.pop(number) for number in numbers[::-1])


def kinship_matrix(variants: KinshipVariants, resources: Resources) -> np.ndarray:
    matrix = np.empty((len(variants.genotypes),) * 2, np.float32)
    for strip in kinship_strips(variants, resources):
        stop = strip.shape[1]
        start = stop - len(strip)
        matrix[start:stop, :stop], matrix[:start, start:stop] = strip, strip[:, :start].T
        own = np.tril(strip[:, start:])
        matrix[start:stop, start:stop] = own + np.tril(own, -1).T
    return matrix


def _strips(kind: type, variants: KinshipVariants, numbers: Sequence[int]) -> list[tuple[int, np.ndarray]]:
    genotypes, (samples, count) = variants.genotypes, variants.genotypes.shape
    strips = kind(genotypes, numbers)
    with one_blas_thread():
        for start in range(0, count, strips.step):
            strips.add(
                genotypes.calls(start, start + strips.step),
                variants.moments.means[start : start + strips.step],
            )
    return [
        (
            number,
            (strips.finish(number)[: samples - number * BLOCK, :samples] / variants.scale).astype(np.float32),
        )
        for number in numbers
    ]


class _MultipliedStrips:
    """For dosages, polyploids, small cohorts and many missing calls."""

    step = _MULTIPLIED

    def __init__(self, genotypes: Genotypes, numbers: Sequence[int]) -> None:
        self._values, self._ones = allele_counts(genotypes), np.ones(len(genotypes), np.float32)
        stops = {number: min((number + 1) * BLOCK, len(genotypes)) for number in numbers}
        self._sums = {number: np.zeros((stop - number * BLOCK, stop)) for number, stop in stops.items()}

    def add(self, calls: np.ndarray, means: np.ndarray) -> None:
        cells = expand(calls, centred(self._values, means), self._ones)
        for number, sums in self._sums.items():
            sums += cells[:, number * BLOCK : sums.shape[1]].T @ cells[:, : sums.shape[1]]

    def finish(self, number: int) -> np.ndarray:
        return self._sums.pop(number)


class _CountedStrips:
    """With c the count of the minor allele, 0 where missing, and u its mean, a centred call is a = c - u,
    plus u where it is missing.

    So a product of two samples sums, over the variants:

        c c' - u c - u c' + u u,    which needs only the counts and one sum for each sample;
        u z' where the first is missing, with z' the other's centred call;    u a where the second is.
    """

    step = _COUNTED

    def __init__(self, genotypes: Genotypes, numbers: Sequence[int]) -> None:
        self._samples, blocks = len(genotypes), -(-len(genotypes) // BLOCK)
        self._blocks = max(numbers) + 1
        self._planes = aligned(blocks * _LINES * LINE).reshape(blocks, -1)
        self._lines = self._planes.view(np.int64).reshape(blocks, -1, 8)
        self._gaps = np.empty_like(self._lines)
        # Rows of an odd number of cache lines do not crowd into the same sets of the cache.
        self._carried, self._lengths = (
            np.empty((BLOCK, _MULTIPLIED + 16), np.uint32),
            np.empty(BLOCK, np.int64),
        )
        self._lists = np.empty(BLOCK * (_COUNTED + 3 * GROUP), np.uint16), np.empty((BLOCK, 2), np.int64)
        self._tiles = aligned(_LINES * LINE).view(np.int64)
        self._parts = aligned((_COUNTED // (GROUP * MOST_GROUPS) + 2) * CANDIDATES)
        self._counts = {number: np.zeros((BLOCK, (number + 1) * BLOCK), np.int32) for number in numbers}
        self._filled: dict[tuple[int, int], np.ndarray] = {}
        self._by_sample, self._constant = np.zeros((self._blocks, BLOCK)), 0.0

    def add(self, calls: np.ndarray, means: np.ndarray) -> None:
        count, flipped = len(calls), means > 1
        counting.lay_out_lines(calls, flipped, self._samples, self._lines, self._gaps)
        minor = np.where(flipped, 2 - means, means)
        self._constant += float(minor @ minor)
        for block in range(self._blocks):
            counting.add_weighted(self._planes[block], minor, self._by_sample[block])
            if block in self._counts:
                counting.list_by_sample(self._lines[block], count, self._tiles, *self._lists)
                counting.add_products(self._planes, *self._lists, self._parts, self._counts[block])
        if self._gaps[:, :count].any():
            for start in range(0, count, _MULTIPLIED):
                self._fill(start, minor[start : start + _MULTIPLIED])

    def _fill(self, start: int, minor: np.ndarray) -> None:
        """The terms for missing calls.

        `_filled[i, j]` has a row for each sample of block i that lacks them.
        """
        variants, ones = slice(start, start + len(minor)), np.ones(BLOCK, np.float32)
        lacking = []
        for block in range(self._blocks):
            counting.list_carried(self._gaps[block, variants], len(minor), self._carried, self._lengths)
            lacking.append((self._carried[:, : max(self._lengths.max(), 1)].copy(), self._lengths.copy()))
        # Half of u u goes to each of two samples that both lack a call, which makes the two terms alike.
        tables = (minor[:, None] * np.column_stack([np.arange(3) - minor[:, None], -minor / 2])).astype(
            np.float32
        )
        for block in range(self._blocks):
            calls = self._lines[block, variants] | 3 * self._gaps[block, variants]
            rows = expand(calls.view(np.uint8), tables, ones)
            for other in range(self._blocks):
                if max(block, other) in self._counts:
                    if (other, block) not in self._filled:
                        self._filled[other, block] = np.zeros((BLOCK, BLOCK), np.float32)
                    counting.add_listed_rows(*lacking[other], rows, self._filled[other, block])

    def finish(self, number: int) -> np.ndarray:
        sums = self._by_sample[: number + 1].reshape(-1, 4, LINE).swapaxes(1, 2).ravel()
        counts = self._counts.pop(number).reshape(BLOCK, -1, 4, LINE).swapaxes(2, 3).reshape(BLOCK, -1)
        strip = counts - sums[-BLOCK:, None] - sums + self._constant
        for block in range(number + 1) if self._filled else ():
            strip[:, block * BLOCK : (block + 1) * BLOCK] += (
                self._filled[number, block] + self._filled[block, number].T
            )
        return strip
