"""What an estimator takes as X: columns, Weald's genotypes, or a pair of the two. And its other arguments."""

import numbers
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array, check_random_state, column_or_1d

from weald._errors import InputError, a_few
from weald._frames.in_memory import ArrayCells, Cells, frame_cells, is_frame
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CODE, UNSTATED
from weald._memory import cores
from weald._models.data import KeptVariants
from weald._stats.survival import FollowUp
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


def checked_y(y: Any, given: EstimatorInput, dtype: Any) -> np.ndarray:
    if y is None:
        raise InputError("A forest requires y to be passed, but the target y is None.")
    values = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
    if len(values) != given.rows:
        raise InputError(f"X has {given.rows:,} samples, but y has {len(values):,}.")
    check_order(given.genotypes, y, "y")
    if values.dtype == object and any(value is None for value in values):
        raise InputError("y has missing values. Leave those samples out.")
    return values


def weights_of(rows: int, by_sample: Any, by_class: np.ndarray | None) -> np.ndarray | None:
    """The product of both, or None when all are equal."""
    weights = np.ones(rows) if by_class is None else by_class
    if by_sample is not None:
        given = np.asarray(by_sample, np.float64)
        if given.shape not in ((), (rows,)):
            raise InputError(f"sample_weight has the shape {given.shape}, but X has {rows:,} samples.")
        weights = weights * given
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("Weights must be finite and not negative, and at least one weight must be non-zero.")
    return None if (weights == weights[0]).all() else weights


def checked_follow_up(y: Any, given: EstimatorInput) -> FollowUp:
    check_order(given.genotypes, y, "y")
    if names := getattr(getattr(y, "dtype", None), "names", None):
        y = np.column_stack([y[name] for name in sorted(names, key=lambda name: y.dtype[name].kind == "b")])
    pairs = check_array(y, dtype=np.float64, input_name="y")
    if pairs.shape != (given.rows, 2) or pairs[:, 0].min() < 0 or not np.isin(pairs[:, 1], (0, 1)).all():
        raise InputError(
            "y needs a row for each sample: its time, and then 1 or 0 for whether the event happened."
        )
    if not pairs[:, 1].any():
        raise InputError("y has no event.")
    return FollowUp(pairs[:, 0], pairs[:, 1] > 0)


def seed_of(state: Any) -> Any:
    return state if isinstance(state, numbers.Integral) else check_random_state(state).randint(2**31)


def threads_of(n_jobs: Any) -> int:
    jobs = 1 if n_jobs is None else n_jobs
    if not isinstance(jobs, numbers.Integral) or not jobs:
        raise InputError(f"n_jobs is a number of threads, or -1 for all cores, not {jobs!r}.")
    return int(jobs) if int(jobs) > 0 else max(1, cores() + 1 + int(jobs))
