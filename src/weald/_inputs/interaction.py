"""The covariate with which each variant may interact."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._stats.covariates import Term

MOST_LEVELS = 12


@dataclass(frozen=True)
class Modifier:
    """`columns` [columns, samples] are a measurement in its own unit, or mark each of its `levels` but the
    first.
    """

    name: str
    columns: np.ndarray
    levels: list[str] | None = None

    @classmethod
    def of(cls, name: str, column: pa.ChunkedArray) -> Self:
        if len(distinct := column.unique()) < 2:
            raise InputError(
                f"--interaction {name}: it is {distinct[0]} in every sample. Name another column."
            )
        term = Term.of(name, column)
        if term.levels is None:
            return cls(name, column.to_numpy()[None].astype(float))
        if len(term.levels) > MOST_LEVELS:
            raise InputError(
                f"--interaction {name}: it has {len(term.levels):,} categories, such as "
                f"{a_few(term.levels, 3)}, "
                f"and {MOST_LEVELS} is the most. Merge some or, if it is a measurement, correct its text."
            )
        return cls(name, term.columns(column).T.astype(float), list(term.levels))

    @property
    def terms(self) -> np.ndarray:
        """Its columns, centred and scaled, and a measurement's square, which a trait may follow too."""
        scaled = self.columns - self.columns.mean(axis=1, keepdims=True)
        scaled /= scaled.std(axis=1, keepdims=True)
        return np.vstack([scaled, scaled**2]) if len(np.unique(scaled[0])) > 2 else scaled

    def added_to(self, covariates: pa.Table | None, column: pa.ChunkedArray) -> pa.Table:
        """A bend in the trait would look like an interaction of any variant that follows the measurement."""
        columns = (
            {} if covariates is None else dict(zip(covariates.column_names, covariates.columns, strict=True))
        )
        columns.setdefault(self.name, column)
        if len(self.terms) > len(self.columns):
            columns.setdefault(f"{self.name} squared", pa.array(self.terms[-1]))
        return pa.table(columns)
