"""What an estimator takes as X: columns, Weald's genotypes, or a pair of the two."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from weald._errors import InputError, a_few
from weald._frames.in_memory import ArrayCells, Cells, frame_cells, is_frame
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CODE, UNSTATED
from weald._models.data import KeptVariants
from weald._tables.bins import Bins


@dataclass(frozen=True)
class EstimatorInput:
    """`named` says whether the columns came with names."""

    genotypes: Genotypes | None
    cells: Cells | None
    named: bool

    @classmethod
    def of(cls, data: Any) -> Self:
        if isinstance(data, Genotypes):
            return cls(data, None, False)
        genotypes = None
        if isinstance(data, tuple | list) and len(data) == 2 and isinstance(data[0], Genotypes):
            genotypes, data = data
            check_order(genotypes, data, "The columns")
        if is_frame(data):
            cells = frame_cells(data)
            named = all(
                isinstance(name, str) for name in getattr(data, "column_names", getattr(data, "columns", ""))
            )
        else:
            cells, named = ArrayCells(check_array(data, ensure_all_finite=False, input_name="X")), False
        if not (cells.rows and cells.names):
            raise InputError(
                f"X has {cells.rows} rows and {len(cells.names)} columns, and needs some of each."
            )
        if genotypes is not None and genotypes.shape[0] != cells.rows:
            raise InputError(
                f"The genotypes have {genotypes.shape[0]:,} samples and the columns {cells.rows:,} rows. "
                "Give one row for each sample, in the genotypes' order."
            )
        return cls(genotypes, cells, named)

    def as_genotypes(self, kept: KeptVariants | None, names: list[str]) -> Self:
        """Columns of ALT counts at the training variants `names`, which scikit-learn makes of genotypes."""
        cells = self.cells
        assert cells is not None and kept is not None
        if len(cells.names) != len(names) or (self.named and list(cells.names) != names):
            raise InputError(
                f"The forest was fitted on genotypes, but X holds columns. Give genotypes, or the counts of "
                f"their {len(names):,} variants in the order of training, as `to_numpy` gives them."
            )
        codes = np.empty((len(kept.numbers), cells.rows), np.uint8)
        step = max(1, (1 << 20) // cells.rows)
        for rows in (slice(start, start + step) for start in range(0, len(codes), step)):
            counts = cells.numbers(kept.numbers[rows])
            if (counts < 0).any() or (counts > kept.ploidy).any():
                raise InputError(
                    f"The forest was fitted on genotypes, so X must hold counts from 0 to {kept.ploidy}."
                )
            codes[rows] = np.nan_to_num(np.floor(counts * max(kept.scale, 1) + 0.5), nan=MISSING_CODE)
        genotypes = Genotypes.from_codes(
            codes,
            variants=kept.table,
            scale=kept.scale,
            ploidy=kept.ploidy if kept.states_ploidy else UNSTATED,
        )
        return type(self)(genotypes, None, False)

    @property
    def rows(self) -> int:
        return self.cells.rows if self.cells else self.genotypes.shape[0] if self.genotypes is not None else 0

    @property
    def kind(self) -> str:
        parts = {"genotypes": self.genotypes, "columns": self.cells}
        return " and ".join(name for name, part in parts.items() if part is not None)


def check_order(genotypes: Genotypes | None, rows: Any, name: str) -> None:
    """Rows are paired by place, so a pandas index of sample IDs must not say otherwise."""
    index = getattr(rows, "index", None)
    if genotypes is None or getattr(index, "inferred_type", None) != "string":
        return
    known = set(genotypes.samples.ids)
    for place, (ours, theirs) in enumerate(zip(genotypes.samples.ids, rows.index, strict=False), 1):
        if ours != theirs and theirs in known:
            raise InputError(
                f"{name}: row {place} is {theirs!r}, where the genotypes have {ours!r}. "
                "Put the rows in the genotypes' order, with .loc[list(genotypes.samples.ids)]."
            )


def check_columns(bins: Bins, cells: Cells, by_name: bool, estimator: str) -> None:
    """Refuse other columns than those of training, in the words that scikit-learn's users know."""
    if by_name and list(cells.names) != list(bins.names):
        ours, theirs = set(bins.names), set(cells.names)
        changes = {"New": sorted(theirs - ours), "Absent": sorted(ours - theirs)}
        cause = " ".join(f"{kind}: {a_few(names)}." for kind, names in changes.items() if names)
        raise InputError(
            "The feature names should match those that were passed during fit. "
            + (cause or "Feature names must be in the same order as they were in fit.")
        )
    if len(cells.names) != len(bins.names):
        raise InputError(
            f"X has {len(cells.names)} features, but {estimator} is expecting {len(bins.names)} "
            "features as input."
        )
