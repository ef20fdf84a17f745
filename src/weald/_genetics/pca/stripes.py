"""The workers' side of the components: prune a stripe of variants, then multiply by it.

Stripes and the blocks inside them depend on the cohort alone. A stripe's product is rounded to
integers, so products add up to the same bits however the stripes are shared out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weald._blas import one_blas_thread
from weald._genetics.linkage import Planes, evenly, planes, prune
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CALL, MISSING_CODE
from weald._jit import kernel

STRIPE = 8192
MIN_MAF = 0.01
WINDOW = 500_000
READ = 512  # variants read and pruned at a time
_MEMORY = 256  # kept variants that a later read is still compared with
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class StripeRange:
    """Whole stripes, from variant `start`. `places` is -1 for a variant that is not to be used.

    A stripe keeps at most `quota` variants. With `resident`, their calls stay in memory between rounds.
    Products are counted in steps of `unit`.
    """

    genotypes: Genotypes
    start: int
    places: np.ndarray
    r2: float
    quota: int
    resident: bool
    unit: float


def _moments(calls: np.ndarray, sums: np.ndarray, genotypes: Genotypes) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's mean code, and its ALT frequency."""
    count = np.maximum(sums[:, 0], 1)
    if not genotypes.scale:
        means = (sums[:, 1] + sums[:, 0]) / count
        return means, means / 2
    means = np.sum(calls, axis=1, dtype=np.int64, where=calls != MISSING_CODE) / count
    return means, means / (genotypes.ploidy * genotypes.scale)


@kernel
def _standardise(calls: np.ndarray, means: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """`out` is [variants, samples in a byte, bytes], a layout that vectorises. A missing call is 0."""
    missing = np.uint8(MISSING_CALL if out.shape[1] == 4 else MISSING_CODE)
    for variant in range(len(calls)):
        row, mean, factor = calls[variant], np.float32(means[variant]), np.float32(factors[variant])
        for lane in range(out.shape[1]):
            cells, shift = out[variant, lane], np.uint32(2 * lane)
            for byte in range(len(row)):
                code = np.int32(np.uint32(np.uint32(row[byte]) >> shift) & missing)
                cells[byte] = (np.float32(code) - mean) * factor if code != missing else np.float32(0)


class _Stripe:
    """`variants` are those kept. A code less its mean, times its factor, has a variance near 1."""

    def __init__(self, share: StripeRange, offset: int) -> None:
        self._share = share
        self._held: np.ndarray | None = None
        stop = min(offset + STRIPE, len(share.places))
        self._recent = planes(share.genotypes.calls(0, 0), share.genotypes)
        self._recent_places = np.empty(0, np.int64)
        reads = [self._prune(start, min(start + READ, stop)) for start in range(offset, stop, READ)]
        del self._recent
        variants, means, frequencies, calls = map(np.concatenate, zip(*reads, strict=True))
        thinned = evenly(np.arange(len(variants)), share.quota)
        self.variants, self.means, frequencies = variants[thinned], means[thinned], frequencies[thinned]
        self.factors = np.sqrt(2 * frequencies / (1 - frequencies)) / self.means
        if share.resident:
            self._held = calls[thinned]

    def _prune(self, start: int, stop: int) -> tuple[np.ndarray, ...]:
        share, (samples, _) = self._share, self._share.genotypes.shape
        calls = share.genotypes.calls(share.start + start, share.start + stop)
        read = planes(calls, share.genotypes)
        means, frequencies = _moments(calls, read.sums, share.genotypes)
        common = np.minimum(frequencies, 1 - frequencies) >= MIN_MAF
        rows = np.flatnonzero(common & (share.places[start:stop] >= 0))
        if share.r2 < 1:
            earlier = len(self._recent_places)
            bits, sums = (
                np.concatenate([old, new[rows]]) for old, new in zip(self._recent, read, strict=True)
            )
            places = np.concatenate([self._recent_places, share.places[start + rows]])
            keep = prune(bits, sums, places, earlier, samples, share.r2, WINDOW)
            last = np.flatnonzero(keep)[-_MEMORY:]
            self._recent, self._recent_places = Planes(bits[last], sums[last]), places[last]
            rows = rows[keep[earlier:]]
        return (
            share.start + start + rows,
            means[rows],
            frequencies[rows],
            calls[rows if share.resident else []],
        )

    def _calls(self, rows: slice) -> np.ndarray:
        if self._held is not None:
            return self._held[rows]
        variants = self.variants[rows]
        return self._share.genotypes.select(variants=variants).calls(0, len(variants))

    def multiply(self, basis: np.ndarray, last: bool) -> tuple[np.ndarray, np.ndarray, float]:
        """For the standardised calls Z and `basis` B, laid out alike: Z'ZB, ZB, and if `last` Z's squares."""
        lanes, width, columns = basis.shape
        basis = basis.reshape(-1, columns)
        step = min(max(_BLOCK_CELLS // len(basis), 32), 512)
        cells = np.empty((step, lanes, width), np.float32)
        product, weights = np.zeros_like(basis), np.empty((len(self.variants), columns), np.float32)
        spare = np.arange(self._share.genotypes.shape[0], lanes * width) % lanes
        squares = 0.0
        for start in range(0, len(self.variants), step):
            rows = slice(start, start + step)
            calls = self._calls(rows)
            _standardise(calls, self.means[rows], self.factors[rows], cells)
            cells[:, spare, -1] = 0
            block = cells[: len(calls)].reshape(len(calls), -1)
            product += block.T @ np.matmul(block, basis, out=weights[rows])
            if last:
                squares += float(np.vdot(block, block))
        return product, weights, squares


class Mapper:
    """A round's input is a `basis` [samples, columns], and whether the round is the `last`."""

    def __init__(self, share: StripeRange) -> None:
        self._share = share
        self._stripes = [_Stripe(share, offset) for offset in range(0, len(share.places), STRIPE)]

    def __call__(self, message: dict[str, Any]) -> dict[str, Any]:
        samples, columns = message["basis"].shape
        lanes, unit = 1 if self._share.genotypes.scale else 4, self._share.unit
        padded = np.pad(message["basis"].astype(np.float32), ((0, -samples % lanes), (0, 0)))
        basis = np.ascontiguousarray(padded.reshape(-1, lanes, columns).swapaxes(0, 1))
        del padded
        total, squares, loadings = np.zeros(basis.shape, np.int64), 0, []
        with one_blas_thread():
            for stripe in self._stripes:
                product, weights, stripe_squares = stripe.multiply(basis, message["last"])
                for lane, values in zip(total, product.reshape(basis.shape), strict=True):
                    lane += np.rint(values.astype(float) / unit).astype(np.int64)
                squares += round(stripe_squares / unit)
                if message["last"]:
                    loadings.append((stripe.variants, stripe.means, weights * stripe.factors[:, None]))
        return {
            "product": total.swapaxes(0, 1).reshape(-1, columns)[:samples],
            "variants": sum(len(stripe.variants) for stripe in self._stripes),
            "squares": squares,
            "loadings": loadings,
        }


def add(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return {name: first[name] + second[name] for name in first}
