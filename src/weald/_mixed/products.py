"""The workers' side of multiplying by a kinship that is never formed: Z'(Z B), for the centred calls Z.

Stripes depend on the cohort alone. A stripe's product is rounded to integers, so products add up to the same
bits however the stripes are shared out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from weald._blas import one_blas_thread
from weald._genetics.centring import allele_counts, centred
from weald._genotypes.cohort import Genotypes
from weald._kernels.expanding import expand, there_and_back
from weald._kernels.lookups import sums_by_code, sums_by_sample

STRIPE = 4096
_ROWS = 128  # a tile of so many variants and samples stays in the cache
_FEW_COLUMNS = 3
_TILE_SAMPLES, _WIDEST_WHOLE = 2048, 8192


@dataclass(frozen=True)
class Stripe:
    """Some variants of one segment."""

    segment: int
    variants: np.ndarray
    means: np.ndarray


@dataclass(frozen=True)
class StripeShare:
    """With `resident`, calls stay in memory between rounds. Products are counted in steps of `unit`."""

    genotypes: Genotypes
    stripes: Sequence[Stripe]
    resident: bool
    unit: float


class ProductMapper:
    """A round's input has `vectors` [samples, columns], each of length 1, and `uses` [segments, columns].

    Each column is multiplied by the segments that it uses, at every `stride`-th variant. The output is the
    sum of those products or, with `grams`, each segment's (ZB)'ZB.
    """

    def __init__(self, share: StripeShare) -> None:
        self._share, self._values, samples = share, allele_counts(share.genotypes), len(share.genotypes)
        self._held = [self._read(stripe.variants) for stripe in share.stripes] if share.resident else None
        width = samples if samples <= _WIDEST_WHOLE else _TILE_SAMPLES
        self._tiles = [slice(start, start + width) for start in range(0, samples, width)]
        self._ones, self._room = np.ones(samples, np.float32), np.empty(_ROWS * width, np.float32)

    def _read(self, variants: np.ndarray) -> np.ndarray:
        return self._share.genotypes.select(variants=variants).calls(0, len(variants))

    def __call__(self, message: dict[str, Any]) -> np.ndarray:
        vectors, uses, grams, stride = (message[name] for name in ("vectors", "uses", "grams", "stride"))
        total = np.zeros(
            (len(uses), vectors.shape[1], vectors.shape[1]) if grams else vectors.shape, np.int64
        )
        with one_blas_thread():
            for number, stripe in enumerate(self._share.stripes):
                if len(columns := np.flatnonzero(uses[stripe.segment])):
                    calls = self._read(stripe.variants) if self._held is None else self._held[number]
                    found = self._multiply(
                        calls[::stride], stripe.means[::stride], vectors.take(columns, axis=1), grams
                    )
                    steps = np.rint(found / self._share.unit, dtype=float).astype(np.int64)
                    total[stripe.segment if grams else np.s_[:, columns]] += steps
        return total

    def _multiply(self, calls: np.ndarray, means: np.ndarray, vectors: np.ndarray, grams: bool) -> np.ndarray:
        tables = centred(self._values, means)
        if self._share.genotypes.scale:
            return self._multiply_dosages(calls, tables, vectors, grams)
        if not grams and vectors.shape[1] <= _FEW_COLUMNS:
            return there_and_back(calls, tables, np.ascontiguousarray(vectors.T)).T
        loads = np.einsum("vk,vkc->vc", tables, sums_by_code(calls, vectors))
        if grams:
            return loads.T @ loads
        return sums_by_sample(calls, tables[:, :, None] * loads[:, None], len(vectors))

    def _multiply_dosages(
        self, calls: np.ndarray, tables: np.ndarray, vectors: np.ndarray, grams: bool
    ) -> np.ndarray:
        product, loads = np.zeros_like(vectors), np.zeros((len(calls), vectors.shape[1]), np.float32)
        for rows in (slice(start, start + _ROWS) for start in range(0, len(calls), _ROWS)):
            for tile in self._tiles:
                cells = expand(calls[rows], tables[rows], self._ones[tile], tile.start, self._room)
                loads[rows] += cells @ vectors[tile]
            for tile in () if grams else self._tiles[::-1]:
                if tile is not self._tiles[-1]:
                    cells = expand(calls[rows], tables[rows], self._ones[tile], tile.start, self._room)
                product[tile] += cells.T @ loads[rows]
        return loads.T @ loads if grams else product
