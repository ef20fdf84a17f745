"""Everything that a user can ask of `fit`, checked before any work."""

import math
import numbers
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, Literal

from weald._errors import InputError
from weald._files import StrPath
from weald._forest.spec import Settings
from weald._frames.options import NA_VALUES
from weald._genotypes.formats import is_genotype_file
from weald.imru import Engine

_CHOICES = {
    "task": ("classification", "regression"),
    "criterion": ("gini", "entropy"),
    "importance": ("impurity", "corrected", "permutation"),
    "partition_by": ("trees", "variants", "samples"),
}
_COUNTS = {
    "trees": (1, 10_000_000),
    "max_depth": (0, 2**31 - 1),
    "min_node_size": (1, 2**31 - 1),
    "seed": (0, 2**32 - 1),
    "permutations": (0, 100_000),
    "pcs": (0, 1000),
    "mac": (0, 2**31 - 1),
    "threads": (1, 4096),
    "partitions": (1, 100_000),
}
_SHARES = {"maf": 0.5, "geno": 1.0, "mind": 1.0}
_FOR_GENOTYPES = (
    *("pheno", "pheno_name", "covar", "covar_name", "pcs", "families", "permutations", "genes"),
    *("keep", "remove", "extract", "exclude", "maf", "mac", "geno", "mind", "region", "dosages"),
    *("bgen_sample", "bgen_ref", "covar_categorical"),
)
TEXT_OPTIONS = ("header", "delimiter", "decimal", "encoding", "skip_rows", "na_values")
_LISTS = ("covar_name", "covar_categorical", "na_values")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `weald fit`, with underscores for dashes. None leaves the choice to Weald.

    `memory` is a number of bytes, or text such as "8G".
    """

    pheno: Any = None
    pheno_name: str | None = None
    label: str | None = None
    descriptor: str | None = None
    id_column: str | None = None
    task: Literal["classification", "regression"] | None = None
    coding: Literal["12", "01"] | None = None
    case_label: str | None = None
    minus_nine: Literal["missing", "value"] | None = None
    label_case: Literal["merge", "keep"] | None = None

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    na_values: Sequence[str] = ()

    trees: int = 1000
    mtry: int | float | str | None = None
    max_depth: int = 0
    min_node_size: int | None = None
    criterion: Literal["gini", "entropy"] | None = None
    seed: int = 1
    balance: bool = False
    families: str | None = None

    importance: Literal["impurity", "corrected", "permutation"] | None = None
    permutations: int = 0
    genes: StrPath | None = None
    covar: Any = None
    covar_name: Sequence[str] = ()
    covar_categorical: Sequence[str] = ()
    pcs: int = 0

    keep: StrPath | None = None
    remove: StrPath | None = None
    extract: StrPath | None = None
    exclude: StrPath | None = None
    maf: float | None = None
    mac: int | None = None
    geno: float | None = None
    mind: float | None = None
    region: str | None = None
    dosages: bool = False
    bgen_sample: StrPath | None = None
    bgen_ref: Literal["first", "last"] | None = None

    engine: Engine | None = None
    threads: int | None = None
    memory: int | str | None = None
    partitions: int | None = None
    partition_by: Literal["trees", "variants", "samples"] | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        for name in _LISTS:
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value or ()))
        for name in ("label", "pheno_name", "id_column", "families"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"`{name}` is the name of one column, not a {type(value).__name__}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"{flag(name)} is one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        for name, (low, high) in _COUNTS.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, numbers.Integral) and low <= int(value) <= high):
                raise InputError(f"{flag(name)} is a whole number from {low} to {high:,}, not {value!r}.")
        for name, most in _SHARES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, numbers.Real) and 0 <= float(value) <= most):
                raise InputError(f"{flag(name)} is a share from 0 to {most:g}, not {value!r}.")
        if self.mtry is not None:
            _parse_mtry(self.mtry)
        self._check_input_kind()
        self._check_combinations()

    def _check_input_kind(self) -> None:
        if self.label is not None and self.descriptor is not None:
            raise InputError("--label and --descriptor both name the column to predict. Give only one.")
        misplaced = [flag(name) for name in _FOR_GENOTYPES if name in self.given()]
        if self.on_table and misplaced:
            raise InputError(
                f"{', '.join(misplaced)}: only for genotypes, but --label and --descriptor are for a table. "
                "For genotypes, name the trait with --pheno FILE --pheno-name COLUMN."
            )
        if self.on_table and self.partition_by == "variants":
            raise InputError("--partition-by variants is for genotypes. Split a table by trees or samples.")

    def _check_combinations(self) -> None:
        if self.covar_categorical and self.covar is None and not self.covar_name:
            raise InputError("--covar-categorical needs covariates. Give --covar or --covar-name.")
        if self.partition_by == "samples" and not self.on_table:
            asked = [
                flag(name) for name in ("permutations", "pcs", "covar", "covar_name") if name in self.given()
            ]
            asked += [] if self.measure == "impurity" else [f"--importance {self.measure}"]
            if asked:
                raise InputError(
                    f"--partition-by samples cannot do {', '.join(asked)}. Partition by variants."
                )

    @property
    def on_table(self) -> bool:
        return self.label is not None or self.descriptor is not None

    @property
    def measure(self) -> str:
        plain = self.on_table or self.partition_by == "samples"
        return self.importance or ("impurity" if plain else "corrected")

    @property
    def text_options(self) -> dict[str, Any]:
        """Those given of the keyword arguments that say how a text table is written."""
        given = {name: value for name, value in self.given().items() if name in TEXT_OPTIONS}
        return given | ({"na_values": (*NA_VALUES, *self.na_values)} if self.na_values else {})

    def sheet_options(self) -> dict[str, Any]:
        """The keyword arguments that reading a trait and reading covariates share."""
        return self.text_options | {
            name: getattr(self, name) for name in ("id_column", "minus_nine", "label_case")
        }

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        return {
            name: value
            for name, (value, default) in values.items()
            if (value is not None if default is None else value != default)
        }

    def settings(self, features: int, classes: int, adjusted: bool = False) -> Settings:
        """The forest's settings, with the defaults for this input and task filled in."""
        if adjusted and self.criterion is not None:
            raise InputError(
                "--criterion does not apply with --covar or --pcs: the trees then fit residuals."
            )
        if not classes and self.criterion is not None:
            raise InputError("--criterion is for classes, and this is a regression, which reduces variance.")
        if not classes and self.balance:
            raise InputError("--balance is for classes, and this is a regression. See --task.")
        default = 0.1 if not self.on_table else "sqrt" if classes else max(1, features // 3)
        return Settings(
            trees=int(self.trees),
            mtry=resolve_mtry(default if self.mtry is None else self.mtry, features),
            max_depth=int(self.max_depth),
            min_node_size=int(self.min_node_size or (1 if classes and not adjusted else 5)),
            criterion=self.criterion or "gini",
            seed=int(self.seed),
        )


def refuse_unknown(given: Iterable[str], known: Sequence[str], function: str) -> None:
    for name in given:
        if name not in known:
            guesses = get_close_matches(name, known, 1)
            hint = f"Did you mean {guesses[0]!r}?" if guesses else f"The options are {', '.join(known)}."
            raise TypeError(f"{function}() has no option {name!r}. {hint}")


def as_paths(inputs: Any) -> Any:
    """One path, or a collection of them, as a list. Data in memory stays as it is."""
    if isinstance(inputs, str | os.PathLike):
        return [inputs]
    return list(inputs) if isinstance(inputs, tuple | set | Iterator) else inputs


def refuse_genotypes(inputs: Any, why: str) -> None:
    """A VCF can be read as a table, but that is never what was meant."""
    for path in inputs if isinstance(inputs, list) else []:
        if isinstance(path, str | os.PathLike) and is_genotype_file(path):
            raise InputError(f"{path}: this holds genotypes, but {why}")


def flag(name: str) -> str:
    return "--na-value" if name == "na_values" else "--" + name.replace("_", "-")


def _parse_mtry(value: int | float | str) -> int | float | None:
    """A count, a fraction, or None for the square root."""
    text = str(value).strip().lower()
    if text == "sqrt":
        return None
    try:
        number = int(text) if text.isdigit() else float(text)
    except ValueError:
        number = 0
    if number > 0 and (isinstance(number, int) or number <= 1):
        return number
    raise InputError(f"--mtry is a count such as 300, a fraction from 0 to 1.0, or sqrt, not {value!r}.")


def resolve_mtry(value: int | float | str, features: int) -> int:
    """How many of `features` are candidates for each split."""
    number = _parse_mtry(value)
    if number is None:
        return max(1, math.isqrt(features))
    if isinstance(number, float):
        return max(1, int(round(number * features, 6)))  # 0.29 * 100 is a hair under 29
    if number > features:
        raise InputError(f"--mtry {number} is more than the {features:,} features. Use 1.0 for all of them.")
    return number
