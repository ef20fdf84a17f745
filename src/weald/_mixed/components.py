"""The leading principal components of each window of the genome, as a small stand-in for all its variants.

With Q the windows' orthonormal loadings, the components are U = GQ. So UU' is never more than GG', and it has
the directions along which linkage makes GG' large. They are held as bytes, and multiplied exactly.
"""

import operator
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Self

import numpy as np

from weald._blas import one_blas_thread
from weald._genetics.linkage import evenly
from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import row_bytes
from weald._kernels.expanding import expand
from weald._linalg.centring import allele_counts, centred, engine_for
from weald._linalg.operator import stripes_of
from weald._linalg.stripe import FixedPoint, SampleSums, Stripe, largest
from weald._random import random_signs
from weald._runtime.resources import Resources
from weald.imru import ThreadsEngine
from weald.imru._once import once

_MOST, _MOST_BYTES, _SAMPLES_A_COMPONENT = 2048, 1 << 30, 8
_WINDOW, _SPARE = 2500, 8
_SAMPLED, _FEWEST_SAMPLED = 2048, 512  # samples that show the loadings
_CELLS_AT_ONCE = 1 << 21
_BLOCK, _ZERO, _DIGITS = 4096, 127, 2


def component_count(samples: int, variants: int) -> int:
    """So that U'U costs about as much as a hundred vectors' products with GG'."""
    most = min(_MOST, _MOST_BYTES // samples, samples // _SAMPLES_A_COMPONENT)
    return max(min(most, int(12 * variants**0.5)), 1)


class Components:
    """Row i of U' is `codes[i]` less 127, times `scales[i]`. It is of variants in `groups[i]`."""

    def __init__(
        self, codes: Sequence[np.ndarray], scales: np.ndarray, groups: np.ndarray, pool: ThreadPoolExecutor
    ) -> None:
        """`codes` come in pieces of some rows each."""
        self.scales, self.groups, self.samples, self._pool = scales, groups, codes[0].shape[1], pool
        self._spans = [slice(at, min(at + _BLOCK, self.samples)) for at in range(0, self.samples, _BLOCK)]
        self._blocks = [Stripe(np.vstack([own[:, span] for own in codes]), False) for span in self._spans]

    @classmethod
    def of(
        cls,
        genotypes: Genotypes,
        means: np.ndarray,
        groups: np.ndarray,
        resources: Resources,
        pool: ThreadPoolExecutor,
    ) -> Self:
        """`groups` has one for each variant, and no window has variants of two."""
        share, windows = component_count(*genotypes.shape) / genotypes.shape[1], []
        for group in np.unique(groups):
            own = np.flatnonzero(groups == group)
            windows += np.array_split(own, -(-len(own) // _WINDOW))
        held = 2 * component_count(*genotypes.shape) * len(genotypes)  # as pieces, and as blocks
        each = (
            max(map(len, windows)) * (row_bytes(len(genotypes), genotypes.scale) + 4 * _SAMPLED)
            + 40 * _CELLS_AT_ONCE
        )
        resources.require(held, "choose fewer samples")
        if not (engine := engine_for(genotypes, resources.engine)).remote:
            engine = ThreadsEngine(
                int(np.clip((resources.spare_memory() - held) // each, 1, resources.threads))
            )
        count = min(len(windows), engine.workers)
        parts = [[(own, means[own]) for own in windows[at::count]] for at in range(count)]
        work = partial(_of_windows, genotypes, share)
        found = once(engine, "local components", parts, work, operator.add, genotypes.files)
        firsts, codes, scales = zip(*sorted(found, key=lambda own: own[0]), strict=True)
        return cls(codes, np.concatenate(scales), groups[list(firsts)].repeat(list(map(len, scales))), pool)

    def append(self, rows: np.ndarray, group: int) -> None:
        """Further `rows` of U'."""
        codes, scales = _as_bytes(rows)
        for at, (span, block) in enumerate(zip(self._spans, self._blocks, strict=True)):
            self._blocks[at] = Stripe(np.vstack([self._codes(span, block), codes[:, span]]), False)
        self.scales, self.groups = (
            np.append(self.scales, scales),
            np.append(self.groups, np.full(len(rows), group)),
        )

    def rmatmat(self, vectors: np.ndarray) -> np.ndarray:
        """U'V: [vectors, components]."""
        fixed, zeros = FixedPoint.of(vectors, _DIGITS), np.full(len(self.scales), float(_ZERO))

        def of_block(span: slice, block: Stripe) -> np.ndarray:
            return block.centred_sums(FixedPoint(fixed.values[:, span], fixed.units, _DIGITS), zeros)

        return sum(self._each(of_block)) * fixed.units[:, None] * self.scales

    def matmat(self, effects: np.ndarray) -> np.ndarray:
        """UW: [vectors, samples]."""
        fixed = FixedPoint.of(effects * self.scales, _DIGITS)
        zeros, rows = np.full(len(self.scales), float(_ZERO)), np.arange(len(effects))

        def of_block(span: slice, block: Stripe) -> np.ndarray:
            sums = SampleSums(len(effects), span.stop - span.start, False)
            sums.add(block, zeros, fixed.values, _DIGITS, rows)
            return sums.total()

        return np.hstack(list(self._each(of_block))) * fixed.units[:, None]

    def gram(self, roots: np.ndarray) -> np.ndarray:
        """U'DDU in float32, where D has the samples' `roots` on its diagonal."""
        if ((roots == 0) | (roots == 1)).all() and roots.mean() > 0.5:
            return self.whole_gram - self._gram(1 - roots)
        return self._gram(roots)

    @cached_property
    def whole_gram(self) -> np.ndarray:
        return self._gram(np.ones(self.samples))

    def _gram(self, roots: np.ndarray) -> np.ndarray:
        def of_samples(samples: np.ndarray) -> np.ndarray:
            cells, start = np.empty((len(self.scales), len(samples)), np.float32), 0
            for at in np.unique(samples // _BLOCK):
                codes = self._codes(self._spans[at], self._blocks[at])
                own = samples[samples // _BLOCK == at] % _BLOCK
                cells[:, start : start + len(own)] = (
                    codes if len(own) == codes.shape[1] else codes.take(own, 1)
                )
                start += len(own)
            cells -= _ZERO
            cells *= roots[samples].astype(np.float32)
            return cells @ cells.T

        used, total = np.flatnonzero(roots), np.zeros((len(self.scales),) * 2, np.float32)
        pieces = [used[at : at + _BLOCK] for at in range(0, len(used), _BLOCK)]
        with one_blas_thread():
            for own in self._pool.map(of_samples, pieces):
                total += own
        total *= self.scales.astype(np.float32)
        total *= self.scales.astype(np.float32)[:, None]
        return total

    def _codes(self, span: slice, block: Stripe) -> np.ndarray:
        return block.codes[: len(block), : span.stop - span.start]

    def _each(self, work: Callable[[slice, Stripe], np.ndarray]) -> list[np.ndarray]:
        return list(self._pool.map(work, self._spans, self._blocks))


def _of_windows(
    genotypes: Genotypes, share: float, windows: Sequence[tuple[np.ndarray, np.ndarray]]
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Each window's first variant, codes and scales. It has `share` components for each variant."""
    with one_blas_thread():
        return [
            (int(own[0]), *_of_window(genotypes, own, means, int(np.clip(share * len(own), 1, len(own)))))
            for own, means in windows
        ]


def _of_window(
    genotypes: Genotypes, variants: np.ndarray, means: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    calls_a_byte, code = 1 if genotypes.scale else 4, max(genotypes.scale, 1)
    samples = max(min(_SAMPLED, len(genotypes) // 8), _FEWEST_SAMPLED)
    chosen = evenly(np.arange(max(len(genotypes) // calls_a_byte, 1)), samples // calls_a_byte)
    pieces, stripes, sampled = stripes_of(np.arange(len(variants)), genotypes), [], []
    for some in pieces:
        calls = genotypes.select(variants=variants[some]).calls(0, len(some))
        stripes.append(Stripe(calls, not genotypes.scale))
        sampled.append(calls.take(chosen, axis=1))
    tables, ones = centred(allele_counts(genotypes), means), np.ones(calls_a_byte * len(chosen), np.float32)
    loadings, found = _loadings(expand(np.vstack(sampled), tables, ones), count), []
    step = max(_CELLS_AT_ONCE // len(genotypes), 6)
    for own in (loadings[start : start + step] for start in range(0, len(loadings), step)):
        units = np.maximum(np.abs(own).max(axis=1, keepdims=True), 1e-9) / largest(1)
        sums = SampleSums(len(own), len(genotypes), not genotypes.scale)
        for some, stripe in zip(pieces, stripes, strict=True):
            sums.add(stripe, means[some] * code, own[:, some] / units, 1, np.arange(len(own)))
        found.append(_as_bytes(sums.total() * (units / code)))
    codes, scales = zip(*found, strict=True)
    return np.vstack(codes), np.concatenate(scales)


def _loadings(cells: np.ndarray, count: int) -> np.ndarray:
    """[count, variants]: roughly the leading ones of some samples' centred calls (Halko and others 2011)."""
    basis = random_signs(min(count + count // 4 + _SPARE, *cells.shape), cells.shape[1]).astype(np.float32)
    basis = np.linalg.qr(cells.T @ (cells @ basis.T))[0]
    loads = (cells @ basis).astype(float)
    values, turns = np.linalg.eigh(loads.T @ loads)
    scales = np.where(values > 1e-6 * values[-1], 1 / np.sqrt(np.maximum(values, 1e-30)), 0)
    return (loads @ (turns * scales)[:, ::-1][:, :count]).T


def _as_bytes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-9) / _ZERO
    return (np.rint(rows / scales[:, None]) + _ZERO).astype(np.uint8), scales
