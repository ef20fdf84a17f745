"""Relationship matrices in the files of GCTA and PLINK: a matrix, with a file of its samples beside it."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.source import Samples
from weald._opening import bad_line, explained, read_lines

_ENDINGS = (".grm.bin", ".grm.gz", ".grm", ".rel.bin", ".rel.gz", ".rel.zst", ".rel")
_ENDING = re.compile(r"(\.grm|\.rel)(\.bin|\.gz|\.zst|\.id|\.N\.bin)?$")
_HOW = "Give PREFIX.grm.bin from `weald kinship` or GCTA, or PREFIX.rel from `plink2 --make-rel`."


@dataclass(frozen=True)
class KinshipFile:
    """`people` are the rows of the matrix, each a family ID (or None) and a sample ID."""

    path: str
    people: list[tuple[str | None, str]]

    @classmethod
    def open(cls, given: StrPath) -> Self:
        """`given` is the matrix, its file of IDs, or their common prefix."""
        name = os.fspath(given)
        stem, kind = _ENDING.sub("", name), found[1] if (found := _ENDING.search(name)) else ""
        paths = [name] * name.endswith(_ENDINGS) + [stem + end for end in _ENDINGS if end.startswith(kind)]
        if (path := next(filter(os.path.isfile, paths), None)) is None:
            cause = (
                "its name does not show its format" if os.path.isfile(name) and not kind else "no such matrix"
            )
            raise InputError(f"--kinship {name}: {cause}. {_HOW} The other choices are auto and none.")
        ids = _ENDING.sub(r"\1.id", path)
        if not os.path.isfile(ids):
            raise InputError(f"{path}: it needs {os.path.basename(ids)} beside it, to name its samples.")
        with explained(ids):
            lines = [
                line for _, line in read_lines(ids) if line.strip() and not line.startswith(("#FID", "#IID"))
            ]
        rows = [
            [cell.strip() for cell in line.strip().split("\t" if "\t" in line else None)] for line in lines
        ]
        return cls(path, [(row[0], row[1]) if len(row) > 1 else (None, row[0]) for row in rows])

    def matrix_of(self, samples: Samples) -> np.ndarray:
        """The rows and columns of `samples`, on the scale where the whole file's diagonal averages 1."""
        places = self._places(samples)
        order, matrix = np.argsort(places), np.zeros((len(places), len(places)), np.float32)
        wanted, diagonal = dict(zip(places[order].tolist(), range(len(places)), strict=True)), []
        with explained(self.path):
            for number, row in enumerate(self._binary() if self.path.endswith(".bin") else self._text()):
                diagonal.append(float(row[number]))
                if number in wanted:
                    earlier = order[: wanted[number] + 1]
                    matrix[earlier[-1], earlier] = matrix[earlier, earlier[-1]] = row[places[earlier]]
        if len(diagonal) != len(self.people):
            raise InputError(
                f"{self.path}: it has {len(diagonal):,} rows for {len(self.people):,} IDs. Make it again."
            )
        if not (np.isfinite(matrix).all() and np.mean(diagonal) > 0):
            raise InputError(f"{self.path}: it has missing or impossible values. Make it again, with --mind.")
        matrix /= np.mean(diagonal)
        return matrix

    def _places(self, samples: Samples) -> np.ndarray:
        """Sample IDs decide, and family IDs only where a sample ID is not unique."""
        is_unique = len({name for _, name in self.people}) == len(self.people) and len(
            set(samples.ids)
        ) == len(samples.ids)
        theirs = [name if is_unique else (family, name) for family, name in self.people]
        ours = (
            samples.ids if is_unique else list(zip(samples.families or samples.ids, samples.ids, strict=True))
        )
        place = {key: at for at, key in enumerate(theirs)}
        if len(place) < len(theirs):
            raise InputError(f"{self.path}: its file of IDs names a sample twice. Give each its own ID.")
        if absent := [name for name, key in zip(samples.ids, ours, strict=True) if key not in place]:
            raise InputError(
                f"{self.path}: it lacks {len(absent):,} of the {len(ours):,} samples, such as "
                f"{a_few(absent)}. It has {a_few(name for _, name in self.people)}. Make it for all of them, "
                "or drop those with --remove."
            )
        return np.array([place[key] for key in ours])

    def _binary(self) -> Iterator[np.ndarray]:
        """GCTA writes a triangle of floats. PLINK writes a triangle or a square, of floats or doubles."""
        count, size = len(self.people), os.path.getsize(self.path)
        layouts = {
            cells * width: (cells, width) for cells in (count**2, math.comb(count + 1, 2)) for width in (8, 4)
        }
        if size not in layouts:
            raise InputError(
                f"{self.path}: {size:,} bytes do not fit its {count:,} IDs. Copy or make both again."
            )
        cells, width = layouts[size]
        with open(self.path, "rb") as file:
            for row in range(count):
                yield np.fromfile(file, f"<f{width}", count if cells == count**2 else row + 1)

    def _text(self) -> Iterator[np.ndarray]:
        """PLINK writes a line a row. GCTA writes a line a pair: their two numbers, a count and the value."""
        is_listed, row = self.path.endswith((".grm", ".grm.gz")), 0
        cells: list[float] = []
        for number, line in read_lines(self.path):
            try:
                values = np.array(line.split(), float)
            except ValueError as error:
                raise bad_line(self.path, number, f"{error}. Give the matrix without names") from None
            if not len(values):
                continue
            if is_listed and (len(values) != 4 or values[:2].tolist() != [row + 1, len(cells) + 1]):
                raise bad_line(
                    self.path, number, f"expected the pair {row + 1} {len(cells) + 1}, as GCTA lists them"
                )
            if not is_listed and (len(values) not in (row + 1, len(self.people)) or row == len(self.people)):
                raise bad_line(
                    self.path, number, f"{len(values):,} values do not fit the {len(self.people):,} IDs"
                )
            cells += values[-1:].tolist() if is_listed else values.tolist()
            if len(cells) > row:
                yield np.array(cells)
                row, cells = row + 1, []
