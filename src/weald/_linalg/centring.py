"""Calls less their variant's mean. A missing call counts as the mean, and so as zero."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import count_calls, count_codes, pack
from weald._genotypes.source import MISSING_CODE
from weald._kernels.expanding import expand
from weald.imru import Engine, ThreadsEngine
from weald.imru._once import once

_READ_CALLS = 1 << 23


def code_counts(calls: np.ndarray, samples: int, scale: int) -> np.ndarray:
    """For each row of `Genotypes.calls`, how many samples have each code. The last code is for missing."""
    counts = np.zeros((len(calls), 256 if scale else 4), np.int64)
    keys, hashes = np.zeros(-(-calls.shape[1] // 8), np.uint64), np.empty(len(calls), np.uint64)
    if scale:
        count_codes(calls, keys, counts, hashes)
    else:
        count_calls(calls, samples, keys, counts, hashes)
    return counts


def allele_counts(genotypes: Genotypes) -> np.ndarray:
    """The number of ALT alleles that each code, but the one for missing, stands for."""
    return np.arange(255) / genotypes.scale if genotypes.scale else np.arange(3.0)


def centred(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Tables for `expand`, from the `values` of the codes (the same for all, or a row a variant)."""
    tables = np.zeros((len(means), values.shape[-1] + 1), np.float32)
    tables[:, :-1] = values - means[:, None]
    return tables


def centred_calls(genotypes: Genotypes, variants: np.ndarray, means: np.ndarray) -> np.ndarray:
    """As float32 [variants, samples]."""
    calls = genotypes.select(variants=variants).calls(0, len(variants))
    return expand(calls, centred(allele_counts(genotypes), means), np.ones(len(genotypes), np.float32))


def rounded(calls: np.ndarray, genotypes: Genotypes) -> np.ndarray:
    """Rows of its calls as two bits. Dosages and polyploid calls go to the nearest of none, half and all."""
    if not genotypes.scale:
        return calls
    highest = genotypes.ploidy * genotypes.scale
    codes = (calls >= -(-highest // 4)).view(np.uint8)
    codes += calls >= -(-3 * highest // 4)
    codes += calls == MISSING_CODE  # which makes 3, as for a missing call
    return pack(codes)


def rounded_calls(genotypes: Genotypes, variants: np.ndarray) -> np.ndarray:
    return rounded(genotypes.select(variants=variants).calls(0, len(variants)), genotypes)


def means_of(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    called = counts[:, :-1]
    return (called * values).sum(axis=1) / np.maximum(called.sum(axis=1), 1)


def engine_for(genotypes: Genotypes, engine: Engine) -> Engine:
    """Calls that live in this process's memory are not sent to a cluster."""
    return ThreadsEngine() if engine.remote and not genotypes.on_disk else engine


def read_in_pieces(genotypes: Genotypes, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
    stop, step = (
        genotypes.shape[1] if stop is None else stop,
        min(max(_READ_CALLS // len(genotypes), 1), 4096),
    )
    for first in range(start, stop, step):
        yield genotypes.calls(first, min(first + step, stop))


@dataclass(frozen=True)
class Moments:
    """For each variant: its mean ALT count, the mean square of its centred calls, and its missing calls."""

    means: np.ndarray
    squares: np.ndarray
    missing: np.ndarray

    @classmethod
    def of(cls, genotypes: Genotypes, engine: Engine) -> Self:
        engine = engine_for(genotypes, engine)
        edges = np.linspace(0, genotypes.shape[1], engine.workers + 1).astype(int).tolist()
        spans = [(genotypes, start, stop) for start, stop in pairwise(edges)]
        pieces = once(engine, "centre variants", spans, _moments, operator.add, genotypes.files)
        return cls(*np.concatenate([np.empty((3, 0)), *pieces], axis=1))

    def __getitem__(self, variants: np.ndarray | slice) -> Self:
        return type(self)(self.means[variants], self.squares[variants], self.missing[variants])


def _moments(span: tuple[Genotypes, int, int]) -> list[np.ndarray]:
    genotypes, values, pieces = span[0], allele_counts(span[0]), []
    for calls in read_in_pieces(*span):
        counts = code_counts(calls, len(genotypes), genotypes.scale)
        means = means_of(values, counts)
        squares = (counts[:, :-1] * (values - means[:, None]) ** 2).sum(axis=1) / len(genotypes)
        varies = np.count_nonzero(counts[:, :-1], axis=1) > 1
        pieces.append(np.stack([means, squares * varies, counts[:, -1]]))
    return pieces
