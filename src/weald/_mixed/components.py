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
from weald._kernels.expanding import expand
from weald._linalg.centring import allele_counts, centred, engine_for
from weald._linalg.operator import stripes_of
from weald._linalg.stripe import FixedPoint, SampleSums, Stripe, largest
from weald._random import random_signs
from weald.imru import Engine
from weald.imru._once import once

_MOST, _MOST_BYTES, _SAMPLES_A_COMPONENT = 2048, 1 << 30, 8
_WINDOW, _SPARE = 2500, 8
_SAMPLED, _FEWEST_SAMPLED = 2048, 512  # samples that show the loadings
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
        engine: Engine,
        pool: ThreadPoolExecutor,
    ) -> Self:
        """No window has variants of two `groups`."""
        share, windows = component_count(*genotypes.shape) / len(groups), []
        for group in np.unique(groups):
            own = np.flatnonzero(groups == group)
            windows += np.array_split(own, -(-len(own) // _WINDOW))
        engine = engine_for(genotypes, engine)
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
    """Each window's first variant, and the codes and scales of a `share` as many components as variants."""
    found, code = [], max(genotypes.scale, 1)
    for variants, means in windows:
        calls = genotypes.select(variants=variants).calls(0, len(variants))
        with one_blas_thread():
            loadings = _loadings(
                genotypes, calls, means, int(np.clip(share * len(variants), 1, len(variants)))
            )
        units = np.maximum(np.abs(loadings).max(axis=1, keepdims=True), 1e-9) / largest(1)
        sums = SampleSums(len(loadings), len(genotypes), not genotypes.scale)
        for some in stripes_of(np.arange(len(variants)), genotypes):
            stripe = Stripe(calls[some[0] : some[-1] + 1], not genotypes.scale)
            sums.add(stripe, means[some] * code, loadings[:, some] / units, 1, np.arange(len(loadings)))
        found.append((int(variants[0]), *_as_bytes(sums.total() * (units / code))))
    return found


def _loadings(genotypes: Genotypes, calls: np.ndarray, means: np.ndarray, count: int) -> np.ndarray:
    """[count, variants]: roughly the leading ones, from some of the samples (Halko and others 2011)."""
    calls_a_byte = 1 if genotypes.scale else 4
    chosen = evenly(
        np.arange(max(len(genotypes) // calls_a_byte, 1)),
        max(min(_SAMPLED, len(genotypes) // 8), _FEWEST_SAMPLED) // calls_a_byte,
    )
    tables, ones = centred(allele_counts(genotypes), means), np.ones(calls_a_byte * len(chosen), np.float32)
    cells = expand(calls.take(chosen, axis=1), tables, ones)
    basis = random_signs(min(count + count // 4 + _SPARE, *cells.shape), cells.shape[1]).astype(np.float32)
    basis = np.linalg.qr(cells.T @ (cells @ basis.T))[0]
    loads = (cells @ basis).astype(float)
    values, turns = np.linalg.eigh(loads.T @ loads)
    scales = np.where(values > 1e-6 * values[-1], 1 / np.sqrt(np.maximum(values, 1e-30)), 0)
    return (loads @ (turns * scales)[:, ::-1][:, :count]).T


def _as_bytes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-9) / _ZERO
    return (np.rint(rows / scales[:, None]) + _ZERO).astype(np.uint8), scales
