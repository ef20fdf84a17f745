"""The exact solver's kinship in files, one for each tested segment, so that a saved null needs no calls."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from weald._archived_records import RecordFile
from weald._errors import InputError
from weald._mixed.kinship import Kinship, Tested
from weald._mixed.segments import Segments
from weald._runtime.checkpoint import fingerprint


@dataclass(frozen=True)
class Triangle:
    """A symmetric matrix's cells up to its diagonal, row after row."""

    cells: np.ndarray


_FILE = RecordFile("kinship", 1, Triangle)


def save_kinship(kinship: Kinship, folder: Path) -> str:
    """Gives the name that its files start with. Traits that share a kinship share its files."""
    whole = kinship.to_dense(np.float32)
    name, lower = (
        f"kinship-{fingerprint(whole, kinship.segments.left_out)[:12]}",
        np.tri(len(whole), dtype=bool),
    )
    for segment in range(len(kinship.segments.left_out)):
        if not (path := folder / f"{name}-{segment}").exists():
            _FILE.save(path, Triangle(kinship.to_dense(np.float32, segment)[lower]))
    return name


class SavedKinship(Kinship):
    """`start` is the start of its files' paths."""

    is_dense = True

    def __init__(self, start: Path, segments: Segments, samples: int) -> None:
        self._start, self.segments, self._samples = start, segments, samples

    def to_dense(self, dtype: Any, tested: int = -1, rows: np.ndarray | None = None) -> np.ndarray:
        path, lower = (
            f"{self._start}-{tested % len(self.segments.left_out)}",
            np.tri(self._samples, dtype=bool),
        )
        matrix, cells = np.zeros(lower.shape, dtype), _FILE.load(path).cells
        if cells.shape != (np.count_nonzero(lower),):
            raise InputError(f"{path}: it belongs to another null model. Run `weald null` again.")
        matrix[lower] = matrix.T[lower] = cells
        return matrix if rows is None else matrix[np.ix_(rows, rows)]

    def matmat(self, vectors: np.ndarray, tested: Tested = None, rough: Any = False) -> np.ndarray:
        tested, product = np.full(len(vectors), -1) if tested is None else tested, np.empty(vectors.shape)
        for segment in np.unique(tested).tolist():
            product[tested == segment] = vectors[tested == segment] @ self.to_dense(float, segment)
        return product
