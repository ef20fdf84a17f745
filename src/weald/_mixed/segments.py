"""Which variants are left out of the kinship while a variant is tested.

Kept in, they would absorb its effect.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._genotypes.regions import plain_contig

FEWEST_VARIANTS = 200
WINDOWS = 12
_MOST_CONTIGS = 40
_POOLED_SHARE = 0.04  # of the variants, in a segment of small contigs
_DOMINANT_SHARE = 0.7
_UNPLACED = ("0", ".", "", "NA")


@dataclass(frozen=True)
class Segments:
    """Parts of the genome, numbered from 0. The last is for variants that lie nowhere in the kinship's map.

    `left_out[s]` marks the segments that are left out while segment s is tested. `of_contig` gives each
    contig's segment, by its `plain_contig`. One that holds most of the variants is cut into windows, which
    start at `edges`.
    """

    of_contig: dict[str, int]
    left_out: np.ndarray
    method: str
    windowed: str | None = None
    edges: tuple[int, ...] = ()

    @classmethod
    def whole(cls, method: str) -> Self:
        return cls({}, np.zeros((1, 1), bool), method)

    @classmethod
    def of(cls, variants: pa.Table, is_one_region: bool) -> Self | None:
        """None where the variants are too few, or all in one region, to say anything of kinship."""
        if len(variants) < FEWEST_VARIANTS or is_one_region:
            return None
        counts = {row["values"]: row["counts"] for row in variants["chrom"].value_counts().to_pylist()}
        counts = {name: count for name, count in counts.items() if plain_contig(name) not in _UNPLACED}
        largest = max(counts, key=counts.__getitem__, default="")
        positions = np.sort(variants["pos"].filter(pc.equal(variants["chrom"], largest)).to_numpy())
        if not counts or (len(counts) == 1 and positions[0] == positions[-1]):
            return cls.whole(
                "The variants have no map, so the whole kinship was used for every test, as in GEMMA."
            )
        if counts[largest] <= _DOMINANT_SHARE * len(variants):
            numbers = _pooled(counts, 0, len(variants))
            pooled = ", with small contigs pooled" * (len(counts) > _MOST_CONTIGS)
            method = f"Each chromosome was left out of the kinship while its variants were tested{pooled}."
            return cls(numbers, _own(max(numbers.values()) + 1), method)
        del counts[largest]
        numbers = _pooled(counts, WINDOWS, len(variants))
        left_out = _own(max(numbers.values(), default=WINDOWS - 1) + 1)
        left_out[:WINDOWS, :WINDOWS] = abs(np.subtract.outer(*[np.arange(WINDOWS)] * 2)) <= 1
        method = (
            f"Most variants lie on {largest}, so it was cut into {WINDOWS} windows. Each was left out of the "
            "kinship, with the window on either side, while its variants were tested."
        )
        edges = positions[np.arange(1, WINDOWS) * len(positions) // WINDOWS]
        return cls(numbers, left_out, method, plain_contig(largest), tuple(edges.tolist()))

    @property
    def none(self) -> int:
        """The segment for which nothing is left out."""
        return len(self.left_out) - 1

    def locate(self, variants: pa.Table) -> np.ndarray:
        contigs = variants["chrom"].combine_chunks().dictionary_encode()
        names, which = list(map(plain_contig, contigs.dictionary.to_pylist())), contigs.indices.to_numpy()
        segment = np.array([self.of_contig.get(name, self.none) for name in names], np.int32)[which]
        if self.windowed in names:
            inside = np.array([name == self.windowed for name in names])[which]
            segment[inside] = np.searchsorted(self.edges, variants["pos"].to_numpy()[inside], "right")
        return segment

    def grouped(self, variants: pa.Table, is_sex: np.ndarray) -> list[tuple[int, bool, np.ndarray]]:
        """Those that one model serves: their segment, whether on a sex chromosome, and their numbers."""
        kinds = 2 * self.locate(variants) + is_sex
        return [
            (kind // 2, bool(kind % 2), np.flatnonzero(kinds == kind)) for kind in np.unique(kinds).tolist()
        ]


def _own(count: int) -> np.ndarray:
    return np.diag(np.arange(count + 1) < count)


def _pooled(counts: dict[str, int], first: int, total: int) -> dict[str, int]:
    """A segment for each contig or, where there are very many, for as many in a row as make up a share."""
    numbers, filled = {}, 0
    for name, count in counts.items():
        numbers[plain_contig(name)], filled = first, filled + count
        if len(counts) <= _MOST_CONTIGS or filled >= _POOLED_SHARE * total:
            first, filled = first + 1, 0
    return numbers
