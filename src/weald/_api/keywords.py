"""The public functions' flat keywords, checked and sorted into records. A keyword is a record's field."""

import numbers
import os
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any, TypeVar

import pyarrow as pa

from weald._errors import InputError, flag
from weald._genotypes.formats.finding import is_genotype_file
from weald._traits.id_lists import Ids
from weald.records._regions import join_regions

Record = TypeVar("Record")
_CHOICES = {
    "task": ("classification", "regression"),
    "coding": ("12", "01"),
    "minus_nine": ("missing", "value"),
    "label_case": ("merge", "keep"),
    "criterion": ("gini", "entropy"),
    "importance": ("impurity", "corrected", "permutation"),
    "model": ("forest", "gblup", "ensemble"),
    "partition_by": ("trees", "variants", "samples"),
}
_COUNTS = {
    "trees": (1, 10_000_000),
    "max_depth": (0, 2**31 - 1),
    "min_node_size": (1, 2**31 - 1),
    "min_leaf_size": (1, 2**31 - 1),
    "seed": (0, 2**32 - 1),
    "permutations": (0, 100_000),
    "pcs": (0, 1000),
    "cv": (2, 1000),
    "cv_repeats": (1, 100),
    "mac": (0, 2**31 - 1),
    "threads": (1, 4096),
    "partitions": (1, 100_000),
}
_SHARES = {"maf": 0.5, "geno": 1.0, "mind": 1.0, "hwe": 1.0, "min_info": 1.0}
_LISTS = ("covar_name", "covar_categorical", "na_values", "environment")
_FILE_LISTS = ("keep", "remove", "extract", "exclude")
_PATHS = ("genes", "kinship", "null", "map", "bgen_sample", "anno_file", "set_list", "mask_def", "set_by_all")
_COLUMNS = ("label", "pheno_name", "id_column", "families", "weights", "time", "cv_by", "interaction")


def fields_of(*kinds: Any) -> dict[str, Any]:
    """The keywords of some kinds of record, with their defaults."""
    return {field.name: field.default for kind in kinds for field in fields(kind)}


class Keywords:
    """`given` has those that differ from their defaults. None means that a keyword was not given."""

    def __init__(self, function: str, values: Mapping[str, Any], known: Mapping[str, Any]) -> None:
        for name in values:
            if name not in known:
                guesses = get_close_matches(name, known, 1)
                hint = f"Did you mean {guesses[0]!r}?" if guesses else f"The options are {', '.join(known)}."
                raise TypeError(f"{function}() has no option {name!r}. {hint}")
        self.function, self._known = function, known
        checked = {name: _checked(name, values[name]) for name in known if values.get(name) is not None}
        self.given = {
            name: x
            for name, x in checked.items()
            if x is not None and (known[name] is None or x != known[name])
        }

    def record(self, kind: type[Record]) -> Record:
        return kind(**{name: self.given[name] for name in fields_of(kind) if name in self.given})

    def settings(self) -> dict[str, Any]:
        """Every keyword's value, for the summary."""
        return {name: _for_json(self.given.get(name, default)) for name, default in self._known.items()}

    def flags_among(self, names: Collection[str]) -> str:
        """Those of `names` that were given, as a list of flags for a message."""
        return ", ".join(flag(name) for name in self.given if name in names)


def _checked(name: str, value: Any) -> Any:
    if name in _LISTS:
        return (value,) if isinstance(value, str) else tuple(value)
    if name in _FILE_LISTS and isinstance(value, list | tuple):
        return tuple(value) if len(value) > 1 else next(iter(value), None)
    if name in (*_FILE_LISTS, "parents", "mates") and not isinstance(value, str | os.PathLike):
        return Ids.of(value, name)
    if name == "signals" and not isinstance(value, str | os.PathLike):
        return _signals(value)
    if name in _PATHS and not isinstance(value, str | os.PathLike):
        raise InputError(f"`{name}` takes a path, not a {type(value).__name__}.")
    if name in ("index", "time") and isinstance(value, Mapping):
        return ",".join(f"{key}={own}" for key, own in value.items()) or None
    if name == "index" and not isinstance(value, str):
        raise InputError(
            f"`index` is a dict of weights by trait, or text such as 'yield=2,height=-1', not {value!r}."
        )
    if name == "region" and isinstance(value, list | tuple):
        return join_regions(value)
    is_many = isinstance(value, Collection) and not isinstance(value, str)
    if name == "pheno_name" and is_many and all(isinstance(x, str) for x in value):
        return tuple(value) or None
    if name in _COLUMNS and not isinstance(value, str):
        raise InputError(f"`{name}` is the name of one column, not a {type(value).__name__}.")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise InputError(f"{flag(name)} is one of {', '.join(_CHOICES[name])}, not {value!r}.")
    if name in _COUNTS:
        low, high = _COUNTS[name]
        if not (isinstance(value, numbers.Integral) and low <= int(value) <= high):
            raise InputError(f"{flag(name)} is a whole number from {low} to {high:,}, not {value!r}.")
    if name in _SHARES and not (isinstance(value, numbers.Real) and 0 <= float(value) <= _SHARES[name]):
        raise InputError(f"{flag(name)} is a share from 0 to {_SHARES[name]:g}, not {value!r}.")
    return value


def _signals(given: Any) -> Ids:
    """A result's `loci`, in any library's frame, or IDs."""
    if not (
        hasattr(given, "columns") and {"variant", "chrom"} <= set((loci := pa.table(given)).column_names)
    ):
        return Ids.of(given, "signals")
    rows = tuple({name: str(cell) for name, cell in row.items()} for row in loci.to_pylist())
    return replace(Ids.of(loci["variant"], "signals"), rows=rows)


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


def _for_json(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, Ids):
        return (
            f"{len(value.ids):,} IDs in memory, with the checksum {zlib.crc32(repr(value.ids).encode()):08x}"
        )
    if isinstance(value, list | tuple):
        return list(map(_for_json, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else type(value).__name__
