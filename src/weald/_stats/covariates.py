"""Covariates and components as the columns of a design matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._spelling import own_spellings

MOST_COLUMNS = 1_000
_COLLINEAR = 1e-6  # the share of a column's variance that the earlier ones leave unexplained


@dataclass(frozen=True)
class Term:
    """A number, which is centred and scaled, or a category, with a column for each level but the first."""

    name: str
    levels: Sequence[str] | None = None
    centre: float = 0.0
    spread: float = 1.0

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels) - 1

    def __str__(self) -> str:
        return f"{self.name!r} as {'a number' if self.levels is None else f'{len(self.levels)} categories'}"

    @classmethod
    def of(cls, name: str, column: pa.ChunkedArray) -> "Term":
        _require_values(name, column)
        distinct = column.unique()
        if len(distinct) == 1:
            raise InputError(
                f"The covariate {name!r} is constant: every sample has {distinct[0].as_py()!r}. "
                "Leave it out of --covar-name."
            )
        if not _is_number(column):
            return cls(name, sorted(distinct.to_pylist()))
        numbers = column.to_numpy()
        largest = np.abs(numbers).max()  # so that no square overflows
        return cls(
            name,
            None,
            float((numbers / largest).mean() * largest),
            float((numbers / largest).std() * largest),
        )

    def columns(self, column: pa.ChunkedArray) -> np.ndarray:
        _require_values(self.name, column)
        if self.levels is None:
            if not _is_number(column):
                raise InputError(
                    f"The covariate {self.name!r} was a number when the model was fitted, but here it holds "
                    f"{a_few(column.unique().to_pylist())}. Give numbers."
                )
            return ((column.to_numpy() - self.centre) / self.spread)[:, None]
        level = self.level_of(column).fill_null(-1).to_numpy()[:, None]
        return np.where(level < 0, 1 / len(self.levels), level == np.arange(1, len(self.levels)))

    def level_of(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Each cell's place among the levels. A new level is null, and counts as the mean of them all."""
        assert self.levels is not None
        column = column.cast(pa.string())
        level = pc.index_in(column, pa.array(self.levels, pa.string()))
        # A file whose categories are all numbers is read with one spelling for each: 1 for 01.
        plain = [re.sub(r"^0+(?=\d+$)", "", name) for name in self.levels]
        if len(set(plain)) == len(plain):
            level = pc.coalesce(level, pc.index_in(column, pa.array(plain, pa.string())))
        if spellings := own_spellings(column.filter(level.is_null()).unique().to_pylist(), self.levels):
            levels = pa.array([self.levels.index(own) for own in spellings.values()], level.type)
            level = pc.coalesce(level, levels.take(pc.index_in(column, pa.array(list(spellings)))))
        return level


def _is_number(column: pa.ChunkedArray) -> bool:
    return pa.types.is_floating(column.type) or pa.types.is_integer(column.type)


def _require_values(name: str, column: pa.ChunkedArray) -> None:
    lacking = np.count_nonzero(~np.isfinite(column.to_numpy())) if _is_number(column) else column.null_count
    if lacking:
        raise InputError(
            f"The covariate {name!r} is missing or infinite for {lacking} of {len(column)} samples. "
            "Fill it in, or drop those samples with --remove."
        )


def design_matrix(terms: Sequence[Term], columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """An intercept, and then each term's columns."""
    parts = [term.columns(column) for term, column in zip(terms, columns, strict=True)]
    return np.hstack([np.ones((len(columns[0]), 1)), *parts])


def check_width(terms: Sequence[Term], samples: int) -> None:
    width, widest = sum(term.width for term in terms), max(terms, key=lambda term: term.width)
    if width > min(samples - 3, MOST_COLUMNS):
        remedy = "Use fewer covariates or components."
        if widest.levels and widest.width > width / 2:
            remedy = (
                f"{widest.name!r} is read as a category with {len(widest.levels)} levels, such as "
                f"{a_few(widest.levels, 3)}. Leave it out, merge its levels or, if it is a number, "
                "correct its text."
            )
        raise InputError(
            f"The covariates and components make {width} columns, and {samples} samples allow at most "
            f"{max(min(samples - 3, MOST_COLUMNS), 0)}. {remedy}"
        )


def check_independent(terms: Sequence[Term], design: np.ndarray) -> None:
    """Refuse a column that earlier ones determine, and name them."""
    owners = [term.name for term in terms for _ in range(term.width)]
    centred = design[:, 1:] - design[:, 1:].mean(axis=0)
    triangle = np.asarray(np.linalg.qr(centred / np.linalg.norm(centred, axis=0), mode="r"))
    dependent = np.flatnonzero(np.diag(triangle) ** 2 < _COLLINEAR)
    if len(dependent):
        last = dependent[0]
        weights = np.abs(np.linalg.solve(triangle[:last, :last], triangle[:last, last]))
        others = dict.fromkeys(owners[i] for i in np.flatnonzero(weights > 0.01 * weights.max()))
        others.pop(owners[last], None)
        raise InputError(
            f"The covariate {owners[last]!r} is collinear with {a_few(others)}: it adds nothing of its own. "
            "Leave one of them out."
        )
