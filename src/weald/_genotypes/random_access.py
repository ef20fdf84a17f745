"""Genotypes that can be read by range: one file, one store, or what was parsed into memory."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from weald._genotypes.packing import ceiling
from weald._genotypes.source import VARIANTS, Chunk, Samples


class VariantRange(Protocol):
    """Consecutive variants whose calls have one scale."""

    @property
    def count(self) -> int: ...

    @property
    def scale(self) -> int: ...

    @property
    def ceiling(self) -> int:
        """See `weald._genotypes.packing.ceiling`."""

    @property
    def states_ploidy(self) -> bool:
        """Whether `ceiling` is the ploidy of the calls, and not merely the highest value among them."""

    def fill(self, start: int, out: np.ndarray) -> None:
        """Write the rows from `start` into `out`. Threads may call this at once."""


class RandomAccessReader(ABC):
    """Pieces, and the names of their samples and variants, which are read when first needed."""

    files: Sequence[str]
    pieces: Sequence[VariantRange]
    notes: Counter[str]
    keeps_empty_sites = False

    @abstractmethod
    def read_samples(self) -> Samples: ...

    @abstractmethod
    def read_variants(self) -> pa.Table: ...

    @cached_property
    def samples(self) -> Samples:
        return self.read_samples()

    @cached_property
    def variants(self) -> pa.Table:
        return self.read_variants()

    def file_sizes(self) -> list[int]:
        """The number of variants from each of the files that it was made of."""
        return [sum(piece.count for piece in self.pieces)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("samples", "variants")}


@dataclass(frozen=True)
class HeldRange:
    calls: np.ndarray
    scale: int
    ceiling: int
    states_ploidy: bool = False

    @property
    def count(self) -> int:
        return len(self.calls)

    def fill(self, start: int, out: np.ndarray) -> None:
        out[:] = self.calls[start : start + len(out)]


class MemoryReader(RandomAccessReader):
    """Chunks in this process's memory."""

    def __init__(self, samples: Samples, chunks: Sequence[Chunk]) -> None:
        self.files = ()
        self.pieces = [
            HeldRange(
                chunk.calls, chunk.scale, ceiling(chunk.calls, chunk.scale, chunk.ploidy), bool(chunk.ploidy)
            )
            for chunk in chunks
            if len(chunk.calls)
        ]
        self.notes = sum((chunk.notes for chunk in chunks), Counter())
        self._samples = samples
        self._tables = [chunk.variants for chunk in chunks]

    def read_samples(self) -> Samples:
        return self._samples

    def read_variants(self) -> pa.Table:
        return join_variants(self._tables)


def join_variants(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default") if tables else VARIANTS.empty_table()
