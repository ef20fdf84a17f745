"""Counts for each variant and each sample, gathered in one pass on an engine."""

import hashlib
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from weald._genotypes.packing import count_calls, count_codes, count_missing, rescaling, row_bytes
from weald._genotypes.rows import BLOCK_BYTES
from weald._genotypes.source import MISSING_CODE
from weald._kernels.planes import Calls
from weald.imru import Engine
from weald.imru._once import once

_MOST_ROWS = 4096


class _Cohort(Calls, Protocol):
    @property
    def ploidy(self) -> int: ...

    @property
    def on_disk(self) -> bool: ...


_Span = tuple[_Cohort, int, int]


@dataclass(frozen=True)
class Stats:
    """One value for each variant. A variant without a single call has a frequency of 0.

    `minor_count` is in alleles, and `commonest` is a code on the genotypes' scale, the lowest of equals.
    `fingerprint` is a hash of all the calls, and of no names.
    """

    alt_frequency: np.ndarray
    maf: np.ndarray
    minor_count: np.ndarray
    missing: np.ndarray
    commonest: np.ndarray
    fingerprint: str


def variant_stats(genotypes: _Cohort, engine: Engine | None) -> Stats:
    blocks = _run(genotypes, engine, "count alleles", _count_variants)
    alt, missing, commonest, hashes = np.concatenate([np.empty((4, 0), np.int64), *blocks], axis=1)
    unit = max(genotypes.scale, 1)
    total = (genotypes.shape[0] - missing) * genotypes.ploidy * unit
    minor, divisor = np.minimum(alt, total - alt), np.maximum(total, 1)
    digest = hashlib.sha256(repr((genotypes.shape, genotypes.scale)).encode() + hashes.tobytes())
    return Stats(
        alt / divisor,
        minor / divisor,
        minor / unit,
        missing.copy(),
        commonest.astype(np.uint8),
        digest.hexdigest(),
    )


def missing_by_sample(genotypes: _Cohort, engine: Engine | None = None) -> np.ndarray:
    return _run(genotypes, engine, "count missing calls", _count_samples)


def genotype_counts(genotypes: _Cohort, engine: Engine | None = None) -> np.ndarray:
    """For each variant, the samples with 0, 1 and 2 ALT alleles. Dosages are rounded."""
    return np.concatenate(_run(genotypes, engine, "count genotypes", _count_genotypes))


def _run(genotypes: _Cohort, engine: Engine | None, name: str, work: Callable[[_Span], Any]) -> Any:
    samples, variants = genotypes.shape
    blocks = variants * row_bytes(samples, genotypes.scale) // BLOCK_BYTES
    if engine is None or blocks < 2 or (engine.remote and not genotypes.on_disk):
        return work((genotypes, 0, variants))
    edges = np.linspace(0, variants, min(blocks, engine.workers) + 1).astype(int).tolist()
    spans = [(genotypes, start, stop) for start, stop in pairwise(edges)]
    return once(engine, name, spans, work, operator.add, files=genotypes.files)


def _blocks(genotypes: _Cohort, start: int, stop: int) -> Iterator[np.ndarray]:
    step = min(_MOST_ROWS, max(1, BLOCK_BYTES // max(1, row_bytes(genotypes.shape[0], genotypes.scale))))
    for first in range(start, stop, step):
        yield genotypes.calls(first, min(first + step, stop))


def _counted(span: _Span) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each block: how often each variant has each code, with missing last, and each variant's hash."""
    samples, scale = span[0].shape[0], span[0].scale
    words = -(-row_bytes(samples, scale) // 8)
    keys = np.frombuffer(hashlib.shake_128(b"weald").digest(8 * words), "<u8") | np.uint64(1)
    for calls in _blocks(*span):
        counts, hashes = (
            np.zeros((len(calls), 256 if scale else 4), np.int64),
            np.empty(len(calls), np.uint64),
        )
        if scale:
            count_codes(calls, keys, counts, hashes)
        else:
            count_calls(calls, samples, keys, counts, hashes)
        yield counts, hashes


def _count_variants(span: _Span) -> list[np.ndarray]:
    """For each block, four rows: the sum of the codes, the missing calls, the commonest code and a hash."""
    blocks = []
    for counts, hashes in _counted(span):
        called = counts[:, :-1]
        total = called @ np.arange(called.shape[1])
        blocks.append(np.stack([total, counts[:, -1], called.argmax(axis=1), hashes.view(np.int64)]))
    return blocks


def _count_genotypes(span: _Span) -> list[np.ndarray]:
    is_genotype = rescaling(span[0].scale, 0)[:, None] == np.arange(3)
    return [counts[:, :-1] @ is_genotype[: counts.shape[1] - 1] for counts, _ in _counted(span)]


def _count_samples(span: _Span) -> np.ndarray:
    missing = np.zeros(span[0].shape[0], np.int64)
    for calls in _blocks(*span):
        if span[0].scale:
            missing += (calls == MISSING_CODE).sum(axis=0)
        else:
            count_missing(calls, missing)
    return missing
