"""Covariates and components as the columns of a design matrix."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._blas import one_blas_thread
from weald._errors import InputError, a_few
from weald._log import log
from weald._spelling import own_spellings

MOST_COLUMNS = 1_000
_COLLINEAR = 1e-6  # the share of a column's variance that the earlier ones leave unexplained
_NEARLY_COLLINEAR = 0.01  # up to this share, what is left may be the rounding of the file's digits


@dataclass(frozen=True)
class Term:
    """A number, which is centred and scaled, or a category, with a column for each level but the first.

    Its `redundant` columns, by their numbers, are left out.
    """

    name: str
    levels: Sequence[str] | None = None
    centre: float = 0.0
    spread: float = 1.0
    redundant: Sequence[int] = ()

    @property
    def width(self) -> int:
        return (1 if self.levels is None else len(self.levels) - 1) - len(self.redundant)

    def __str__(self) -> str:
        if self.levels is None:
            return f"{self.name!r} as a number"
        dropped = f" ({len(self.redundant)} of them redundant)" * bool(self.redundant)
        return f"{self.name!r} as {len(self.levels)} categories{dropped}"

    @classmethod
    def of(cls, name: str, column: pa.ChunkedArray) -> "Term":
        _require_values(name, column)
        distinct = column.unique()
        if not _is_number(column):
            return cls(name, sorted(distinct.to_pylist()))
        numbers = column.to_numpy()
        if np.ptp(numbers) == 0:
            return cls(name, None, float(numbers[0]), 1.0, [0])
        largest = np.abs(numbers).max()  # so that no square overflows
        return cls(
            name,
            None,
            float((numbers / largest).mean() * largest),
            float((numbers / largest).std() * largest),
        )

    def columns(self, column: pa.ChunkedArray) -> np.ndarray:
        return np.delete(self._every_column(column), list(self.redundant), axis=1)

    def _every_column(self, column: pa.ChunkedArray) -> np.ndarray:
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


def _check_width(terms: Sequence[Term], samples: int) -> None:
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


def independent_terms(names: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> list[Term]:
    """A term for each column, in which what is constant or follows from earlier columns is `redundant`."""
    terms = [Term.of(name, column) for name, column in zip(names, columns, strict=True)]
    _check_width(terms, len(columns[0]))
    owners = [(at, own) for at, term in enumerate(terms) for own in range(term.width)]
    steps = [_rounding_step(terms[at], columns[at]) for at, _ in owners]
    sources: list[set[int]] = [set() for _ in terms]
    with one_blas_thread():
        for column, earlier in _dependent_columns(design_matrix(terms, columns)[:, 1:], steps):
            at, own = owners[column]
            terms[at] = replace(terms[at], redundant=[*terms[at].redundant, own])
            sources[at].update(owners[each][0] for each in earlier)
    for term, others in zip(terms, sources, strict=True):
        if not term.width:
            named = a_few(names[at] for at in sorted(others) if names[at] != term.name)
            cause = f"follows from {named}" if named else "is constant"
            log.info("The covariate %r %s, so it is redundant and is dropped.", term.name, cause)
    return terms


def _rounding_step(term: Term, column: pa.ChunkedArray) -> float:
    """The last digit that a measurement was written to, in units of its spread. Codes are not rounded."""
    if term.levels is not None or len(values := column.unique().to_numpy()) <= 10:
        return 0
    digits = next((count for count in range(7) if np.array_equal(values.round(count), values)), np.inf)
    return 10.0**-digits / term.spread


def _dependent_columns(design: np.ndarray, steps: Sequence[float]) -> Iterator[tuple[int, np.ndarray]]:
    """Each column that earlier ones determine, but for its rounding to `steps`, and those earlier ones."""
    centred = design - design.mean(axis=0)
    if not centred.size:
        return
    triangle, kept = np.asarray(np.linalg.qr(centred, mode="r")), np.empty(0, int)
    basis = np.empty((len(triangle), 0))
    for at, own in enumerate(triangle.T):
        left = own - basis @ (basis.T @ own)
        left -= basis @ (basis.T @ left)
        if (share := (left @ left) / (own @ own)) < _NEARLY_COLLINEAR:
            weights = np.linalg.solve(basis.T @ triangle[:, kept], basis.T @ own)
            sources = kept[np.abs(weights) > 0.01 * np.abs(weights).max()]
            largest = np.abs(centred[:, at] - centred[:, kept] @ weights).max() if share >= _COLLINEAR else 0
            if largest <= steps[at] * (len(sources) + 1) / 2:
                yield at, sources
                continue
        basis, kept = np.column_stack([basis, left / np.linalg.norm(left)]), np.append(kept, at)


def without_redundant(covariates: pa.Table) -> pa.Table | None:
    """The covariates that add something. A model then asks no new sample for the others."""
    terms = independent_terms(covariates.column_names, covariates.columns)
    kept = [at for at, term in enumerate(terms) if term.width]
    return covariates.select(kept) if kept else None
