"""Relationship matrices in files: with a file of IDs beside them, as from GCTA and PLINK, or as tables."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genetics.kinship.covariance import as_covariance
from weald._genetics.kinship.tables import read_table
from weald._genotypes.source import Samples
from weald._opening import bad_line, explained, read_lines
from weald._spelling import respelling

Person = tuple[str | None, str]
"""A family ID, if there is one, and a sample ID."""

_FORMS = (".bin", "", ".gz", ".zst", ".bz2", ".xz", ".sp")
_ENDINGS = tuple(kind + form for kind in (".grm", ".rel") for form in _FORMS)
_ENDING = re.compile(r"(\.grm|\.rel)(\.(bin|gz|zst|bz2|xz|sp|id|N\.bin))?$")
_HOW = (
    "Give PREFIX.grm.bin from `weald kinship` or GCTA, PREFIX.rel from `plink2 --make-rel`, or a square "
    "table with the samples' names."
)


@dataclass(frozen=True)
class KinshipFile:
    """`people` are the rows of the matrix, or None if it is a table that names them itself."""

    path: str
    people: list[Person] | None

    @classmethod
    def open(cls, given: StrPath) -> Self:
        """`given` is the matrix, its file of IDs, or their common prefix."""
        name = os.fspath(given)
        stem, kind = _ENDING.sub("", name), found[1] if (found := _ENDING.search(name)) else ""
        paths = [name] * (name.endswith(_ENDINGS) or not kind)
        paths += [stem + end for end in _ENDINGS if end.startswith(kind)]
        if (path := next(filter(os.path.isfile, paths), None)) is None:
            raise InputError(f"--kinship {name}: no such matrix. {_HOW} The other choices are auto and none.")
        ids = _ENDING.sub(r"\1", path) + ".id"
        if os.path.isfile(ids):
            return cls(path, _people(ids))
        if path.endswith(_ENDINGS):
            raise InputError(f"{path}: it needs {os.path.basename(ids)} beside it, to name its samples.")
        return cls(path, None)

    def matrix_of(self, samples: Samples) -> np.ndarray:
        """The rows and columns of `samples`, on the scale where the whole file's diagonal averages 1.

        The result is positive semi-definite, but for rounding.
        """
        with explained(self.path):
            if self.people is None:
                names, whole = read_table(self.path)
                places = _places(self.path, [(None, name) for name in names], samples)
                matrix, diagonal = whole[np.ix_(places, places)], whole.diagonal().astype(float)
                del whole
            else:
                matrix, diagonal = _chosen(
                    self.path, len(self.people), _places(self.path, self.people, samples)
                )
        if not np.isfinite(matrix).all():
            raise InputError(
                f"{self.path}: it has missing or impossible values. Make it again, with --mind if some "
                "samples have few calls."
            )
        if not (scale := np.mean(diagonal[np.isfinite(diagonal)])) > 0:
            raise InputError(
                f"{self.path}: this is not a covariance, since its diagonal is not above zero. Give "
                "relationships, and not distances."
            )
        matrix /= scale
        return as_covariance(self.path, matrix)


def is_named_as_matrix(given: StrPath) -> bool:
    """As GCTA and PLINK name theirs. A prefix that a matrix shares with genotypes means the matrix."""
    name = os.fspath(given)
    is_prefix = not os.path.isfile(name) and any(os.path.isfile(name + end) for end in _ENDINGS)
    return is_prefix or bool(_ENDING.search(name))


def _people(path: str) -> list[Person]:
    with explained(path):
        lines = [line.replace('"', "").strip() for _, line in read_lines(path)]
    rows = [[cell.strip() for cell in line.split("\t" if "\t" in line else None)] for line in lines if line]
    rows = [row for row in rows if row[0].lstrip("#") not in ("FID", "IID")]
    return [(row[0], row[1]) if len(row) > 1 else (None, row[0]) for row in rows]


def _places(path: str, people: list[Person], samples: Samples) -> np.ndarray:
    """Sample IDs decide where they can. Otherwise FID_IID does, as PLINK joins them for a VCF."""
    names = [name for _, name in people]
    joined = [name if family is None else f"{family}_{name}" for family, name in people]
    ours = [
        f"{family}_{name}" for family, name in zip(samples.families or samples.ids, samples.ids, strict=True)
    ]
    for theirs, wanted in ((names, samples.ids), (joined, ours), (joined, samples.ids)):
        counts, place = Counter(theirs), {name: at for at, name in enumerate(theirs)}
        if len(set(wanted)) == len(wanted) and all(counts[name] == 1 for name in wanted):
            return np.array([place[name] for name in wanted])
    known = set(names)
    if absent := [name for name in samples.ids if name not in known]:
        remedy = (
            respelling(absent, known - set(samples.ids)) or "Make it for all, or drop those with --remove."
        )
        raise InputError(
            f"{path}: it lacks {len(absent):,} of the {len(ours):,} samples, such as {a_few(absent)}. It has "
            f"{a_few(names)}. {remedy}"
        )
    raise InputError(
        f"{path}: an ID stands for two samples, there or in the genotypes. Give each its own ID."
    )


def _chosen(path: str, count: int, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix of the rows `places` out of `count`, and the whole diagonal."""
    order, matrix = np.argsort(places), np.zeros((len(places), len(places)), np.float32)
    wanted, diagonal = dict(zip(places[order].tolist(), range(len(places)), strict=True)), []
    read = _binary if path.endswith(".bin") else _sparse if path.endswith(".sp") else _text
    for number, row in enumerate(read(path, count)):
        diagonal.append(float(row[number]))
        if number in wanted:
            earlier = order[: wanted[number] + 1]
            matrix[earlier[-1], earlier] = matrix[earlier, earlier[-1]] = row[places[earlier]]
    if len(diagonal) != count:
        raise InputError(f"{path}: it has {len(diagonal):,} rows for {count:,} IDs. Make it again.")
    return matrix, np.array(diagonal)


def _binary(path: str, count: int) -> Iterator[np.ndarray]:
    """GCTA writes a triangle of floats. PLINK writes a triangle or a square, of floats or doubles."""
    size = os.path.getsize(path)
    layouts = {
        cells * width: (cells, width) for cells in (count**2, math.comb(count + 1, 2)) for width in (8, 4)
    }
    if size not in layouts:
        raise InputError(f"{path}: {size:,} bytes do not fit its {count:,} IDs. Copy or make both again.")
    cells, width = layouts[size]
    with open(path, "rb") as file:
        for row in range(count):
            yield np.fromfile(file, f"<f{width}", count if cells == count**2 else row + 1)


def _lines_of_numbers(path: str) -> Iterator[tuple[int, np.ndarray]]:
    for number, line in read_lines(path):
        try:
            values = np.array(line.split(), float)
        except ValueError as error:
            raise bad_line(path, number, f"{error}. Beside a file of IDs, give it without names") from None
        if len(values):
            yield number, values


def _sparse(path: str, count: int) -> Iterator[np.ndarray]:
    """GCTA's sparse matrix has a line for each close pair: their two numbers, from 0, and the value."""
    rows: list[dict[int, float]] = [{} for _ in range(count)]
    for number, values in _lines_of_numbers(path):
        if len(values) != 3 or not 0 <= values[:2].min() <= values[:2].max() < count:
            raise bad_line(path, number, f"expected two numbers from 0 to {count - 1:,}, and a value")
        rows[int(values[:2].max())][int(values[:2].min())] = values[2]
    for at, close in enumerate(rows):
        yield np.bincount(np.array(list(close), int), list(close.values()), at + 1)


def _text(path: str, count: int) -> Iterator[np.ndarray]:
    """PLINK writes a line a row. GCTA writes a line a pair: their two numbers, a count and the value."""
    is_listed, row = _ENDING.sub(r"\1", path).endswith(".grm"), 0
    cells: list[float] = []
    for number, values in _lines_of_numbers(path):
        if is_listed and (len(values) != 4 or values[:2].tolist() != [row + 1, len(cells) + 1]):
            raise bad_line(path, number, f"expected the pair {row + 1} {len(cells) + 1}, as GCTA lists them")
        if not is_listed and (len(values) not in (row + 1, count) or row == count):
            raise bad_line(path, number, f"{len(values):,} values do not fit the {count:,} IDs")
        cells += values[-1:].tolist() if is_listed else values.tolist()
        if len(cells) > row:
            yield np.array(cells)
            row, cells = row + 1, []
