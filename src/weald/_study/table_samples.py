"""What an estimator takes as X: columns, Weald's genotypes, or a pair of the two."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from weald._errors import InputError, a_few
from weald._forest.spec import Features
from weald._genotypes.cohort import Genotypes
from weald._genotypes.matching import match_variants, warn_of_absent_contigs, warn_of_other_calls
from weald._study.model import KeptVariants
from weald._study.table_bins import Bins
from weald._study.table_cells import ArrayCells, Cells, frame_cells, is_frame
from weald.imru import Engine


@dataclass(frozen=True)
class Given:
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


def keep_variants(genotypes: Genotypes, used: np.ndarray, engine: Engine) -> KeptVariants:
    commonest = genotypes.stats(engine).commonest[used]
    return KeptVariants(used, genotypes.variants.take(used), commonest, genotypes.scale, genotypes.ploidy)


def variant_codes(kept: KeptVariants, genotypes: Genotypes) -> np.ndarray:
    match = match_variants(kept.table, genotypes.variants)
    warn_of_absent_contigs(kept.table, match)
    warn_of_other_calls(genotypes, kept.scale, kept.ploidy)
    return match.codes(genotypes, kept.commonest, kept.scale, kept.ploidy)


def binned(given: Given, threads: int) -> tuple[Features, Bins | None]:
    if given.cells is None:
        return Features(given.genotypes), None
    bins = Bins.learn(given.cells, threads)
    codes = bins.encode(given.cells, threads)
    return bins.features(codes) if given.genotypes is None else Features(
        given.genotypes, bins.columns(codes)
    ), bins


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
