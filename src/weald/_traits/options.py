"""Where the trait and the covariates are, and how their files are written. Each field is a flag."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from weald._frames.options import NA_VALUES


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    na_values: Sequence[str] = ()
    id_column: str | None = None
    minus_nine: Literal["missing", "value"] | None = None
    label_case: Literal["merge", "keep"] | None = None

    def for_table(self) -> dict[str, Any]:
        """Those that were given, as keyword arguments of `open_table`."""
        names = ("header", "delimiter", "decimal", "encoding", "sheet", "skip_rows")
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        return given | ({"na_values": (*NA_VALUES, *self.na_values)} if self.na_values else {})


@dataclass(frozen=True, kw_only=True)
class TraitCoding:
    task: Literal["classification", "regression"] | None = None
    coding: Literal["12", "01"] | None = None
    case_label: str | None = None


@dataclass(frozen=True, kw_only=True)
class TraitInput:
    """`pheno` and `covar` are paths, or tables in memory."""

    pheno: Any = None
    pheno_name: str | None = None
    covar: Any = None
    covar_name: Sequence[str] = ()
    covar_categorical: Sequence[str] = ()
    families: str | None = None
    replicates: bool = False
    environment: Sequence[str] = ()

    @property
    def has_repeats(self) -> bool:
        return bool(self.replicates or self.environment)


@dataclass(frozen=True, kw_only=True)
class FitColumns:
    """The further columns, beside the trait, that only some commands read."""

    weights: str | None = None
    time: str | None = None
    cv_by: str | None = None
    interaction: str | None = None
