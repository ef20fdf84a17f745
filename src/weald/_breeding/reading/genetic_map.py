"""Where the markers lie on the genetic map: as their files say, or else as is usual."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from weald._frames.table_file import open_table
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.sidecars import map_beside
from weald._genotypes.formats.text.marker_map import columns_of_map
from weald._genotypes.formats.text.places import distances
from weald._genotypes.source import NO_CONTIG
from weald._log import muted
from weald._opening import bad_line, explained, open_text

_LENGTHS = (100, 250)  # centimorgans, between which nearly all species' chromosomes lie
_UNKNOWN = ("0", "0.0", ".", "NA", "nan", "-9")
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?")
_MOST_MORGANS, _FEWEST_BASES = 6, 20_000_000


@dataclass(frozen=True)
class GeneticMap:
    """Each variant's chromosome by its number, -1 if it has no place, and its centimorgans."""

    chromosomes: np.ndarray
    centimorgans: np.ndarray
    method: str

    @classmethod
    def of(cls, genotypes: Genotypes, paths: Sequence[str], map_file: str | None, sheet: str | None) -> Self:
        variants = genotypes.variants
        names, chromosomes = np.unique(variants["chrom"].to_numpy(), return_inverse=True)
        bases, ids = variants["pos"].to_numpy(), variants["id"].fill_null(".").to_pylist()
        given = {key: value for path in {*genotypes.files, *paths} for key, value in _in_sidecar(path)}
        found = np.array(
            [given.get(key, 0) for key in zip(ids, bases.tolist(), strict=True)] if given else 0 * bases,
            float,
        )
        if map_file not in (None, "none"):
            by_name = _in_map_file(str(map_file), sheet)
            found = np.array(
                [by_name.get(name, by_name.get(name.rpartition("_")[0], 0)) for name in ids], float
            )
        is_in_morgans = 0 < found.max() <= _MOST_MORGANS and bases.max() >= _FEWEST_BASES
        found *= 100 if is_in_morgans else 1
        counts = {"mapped": 0, "assumed": 0}
        for number, own in enumerate(
            np.split(np.argsort(chromosomes, kind="stable"), np.bincount(chromosomes).cumsum()[:-1])
        ):
            known = own[found[own] != 0]
            if names[number] == NO_CONTIG or not (len(known) or bases[own].any()):
                chromosomes[own] = -1
            elif len(known):
                known, gaps = known[np.argsort(bases[known], kind="stable")], own[found[own] == 0]
                if bases[known[0]] > 0:  # in PLINK's files, 0 also means unknown
                    start = min(bases[own].min(), bases[known[0]] - 1)
                    found[gaps] = np.interp(
                        bases[gaps], [start, *bases[known]], [min(found[known[0]], 0), *found[known]]
                    )
                counts["mapped"] += 1
            else:
                found[own] = bases[own] * np.clip(bases[own].max() / 1e6, *_LENGTHS) / bases[own].max()
                counts["assumed"] += 1
        return cls(chromosomes, found, _method(**counts, is_in_morgans=bool(is_in_morgans)))

    def kept_together(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The order of these variants along the map, and 1 - 2c between each and the one before (Haldane)."""
        order = np.lexsort((self.centimorgans[rows], self.chromosomes[rows]))
        chromosomes, places = self.chromosomes[rows[order]], self.centimorgans[rows[order]]
        is_linked = (np.diff(chromosomes, prepend=-2) == 0) & (chromosomes >= 0)
        return order, is_linked * np.exp(-np.abs(np.diff(places, prepend=0)) / 50)


def _method(mapped: int, assumed: int, is_in_morgans: bool) -> str:
    usual = "1 cM for a million bases is assumed, but {} to {} cM for a whole chromosome.".format(*_LENGTHS)
    if not mapped:
        return f"The genotypes have no genetic map, so {usual if assumed else 'no marker counts as linked.'}"
    unit = "morgans" if is_in_morgans else "centimorgans"
    said = f"Recombination follows the genotypes' genetic map, read as {unit}."
    return said + f" On the {assumed:,} chromosomes that it lacks, {usual}" * bool(assumed)


def _in_sidecar(path: str) -> Iterator[tuple[tuple[str, int], float]]:
    """From a .bim, a .pvar or the .map of a .ped: each ID and position, with its centimorgans unless 0."""
    if not (path := map_beside(path) or (path if re.search(r"(?i)\.(bim|pvar)(\.\w+)?$", path) else "")):
        return
    columns, width = [1, 3, 2], 4 if re.search(r"(?i)\.map(\.gz)?$", path) else 6
    with explained(path), open_text(path) as file:
        for number, line in enumerate(file, 1):
            fields = line.replace('"', "").split()
            if line.startswith("#CHROM"):
                if "CM" not in fields:
                    return
                columns, width = [fields.index(name) for name in ("ID", "POS", "CM")], len(fields)
            elif len(fields) >= width and fields[columns[2]] not in _UNKNOWN and not line.startswith("#"):
                name, place, distance = (fields[at] for at in columns)
                if not (_NUMBER.fullmatch(distance) and _NUMBER.fullmatch(place)):
                    raise bad_line(
                        path, number, f"{distance[:40]!r} is not in centimorgans. Write 0 if unknown"
                    )
                yield (name, int(float(place.replace(",", ".")))), float(distance.replace(",", "."))


def _in_map_file(path: str, sheet: str | None) -> dict[str, float]:
    with muted():
        file = open_table(path, sheet=sheet, na_values=[""])
        table = pa.concat_tables(batch.table for batch in file.batches())
    roles = columns_of_map(file, table)
    column = roles["cm" if "cm" in roles else "pos"]
    values = distances(
        table[column].combine_chunks(), file.layout.decimal, partial(file.place, column=column)
    )
    is_genetic = "cm" in roles or (values % 1).any()
    return dict(zip(table[roles["id"]].to_pylist(), values.tolist(), strict=True)) if is_genetic else {}
