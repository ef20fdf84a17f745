"""What the caller, or a SystemDS .mtd sidecar, says about a file."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from weald._errors import InputError, a_few
from weald._frames.kinds import ARROW_TYPES
from weald._frames.storage import Source, read_sidecar_text
from weald._frames.text.cells import SPACES, check_delimiter

NA_VALUES = ("", "NA", "N/A", "n/a", "#N/A")

_MOST_ZEROS = 8
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "whitespace": SPACES}
_TYPE_NAMES = {"INT": "INT64", "DOUBLE": "FP64", "*": "STRING", "CHARACTER": "STRING"}
_SIDECAR_KEYS: dict[str, tuple[str, Any]] = {
    "header": ("header", bool),
    "sep": ("delimiter", str),
    "fill": ("fill", bool),
    "default": ("fill_value", str | int | float),
    "naStrings": ("na_values", str | list),
    "na.strings": ("na_values", str | list),
    "schema": ("schema", str),
    "rows": ("rows", int),
    "cols": ("columns", int),
}
_UNUSED_KEYS = ("data_type", "format", "value_type", "nnz", "description", "author", "created")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of `read_frame`, checked. None leaves the matter to the file."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    keep_empty_rows: bool | None = None
    na_values: tuple[str, ...] = NA_VALUES
    fill: bool = True
    fill_value: str | None = None
    names: Sequence[str] | None = None
    schema: tuple[str, ...] | Mapping[str, str] | None = None
    rows: int | None = None
    columns: int | None = None


def gather_options(source: Source, given: Mapping[str, Any]) -> Options:
    """Join the caller's options to the sidecar's. They must agree where both speak."""
    options = {key: _checked(key, value) for key, value in given.items() if value is not None}
    if sidecar := read_sidecar_text(source):
        for key, value in _sidecar_options(*sidecar).items():
            if options.setdefault(key, value) != value:
                raise InputError(
                    f"{sidecar[0]}: it sets {key} to {value!r}, but {options[key]!r} was asked for. "
                    "Leave the option out, or change the sidecar."
                )
        options = {"header": False, "delimiter": ",", "skip_rows": 0, "keep_empty_rows": True} | options
    if given.get("na_values") is not None:
        options["na_values"] = tuple(sorted(na_spellings(options["na_values"])))
    return Options(**options)


def na_spellings(na_values: Iterable[object]) -> set[str]:
    """Each way in which a file may write these missing values."""
    return {form for na in na_values for form in _spellings(str(na).strip())}


def _spellings(na: str) -> list[str]:
    """A code such as -999 is written -999.0 in a column of decimals. -999,000 may be in thousands."""
    if not (whole := re.fullmatch(r"(-?[0-9]+)([.]0+)?", na)):
        return [na]
    endings = {mark + "0" * zeros for mark in ".," for zeros in range(1, _MOST_ZEROS + 1)} - {",000"}
    return [na, whole[1], *(whole[1] + ending for ending in endings)]


def _checked(key: str, value: Any) -> Any:
    if key == "header" and value is not True and value is not False:  # to pandas, 0 is the first row
        raise InputError(f"header is True or False, not {value!r}. For lines above it, give skip_rows.")
    if key == "delimiter":
        check_delimiter(value)
        return _DELIMITER_NAMES.get(value, value)
    if key == "decimal" and value not in (".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {value!r}.")
    if key == "sheet" and not isinstance(value, str):
        raise InputError(f"sheet is the name of a sheet, not {value!r}.")
    if key == "skip_rows" and value < 0:
        raise InputError(f"The number of lines to skip cannot be {value}.")
    if key == "na_values":
        return tuple(
            sorted({"", *(str(na).strip() for na in ([value] if isinstance(value, str) else value))})
        )
    if key == "fill_value":
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if key == "schema" and isinstance(value, Mapping):
        return {name: _type_name(kind) for name, kind in value.items()}
    if key == "schema":
        return tuple(map(_type_name, value.strip(", ").split(",") if isinstance(value, str) else value))
    return value


def _type_name(text: str) -> str:
    name = str(text).strip().upper()
    name = _TYPE_NAMES.get(name, name)
    if name not in ARROW_TYPES:
        raise InputError(f"The schema names the type {text!r}. The types are {', '.join(ARROW_TYPES)}.")
    return name


def _sidecar_options(name: str, content: bytes) -> dict[str, Any]:
    options = {}
    for key, value in _sidecar_entries(name, content).items():
        if key in _UNUSED_KEYS:
            continue
        if key not in _SIDECAR_KEYS:
            raise InputError(f"{name}: unknown key {key!r}. The keys are {a_few(_SIDECAR_KEYS, 20)}.")
        option, expected = _SIDECAR_KEYS[key]
        if not isinstance(value, expected):
            raise InputError(f"{name}: {key!r} cannot be {json.dumps(value)[:60]}. Correct or remove it.")
        # SystemDS writes a size of 0 or less for "unknown", and a fill value of 0 for "none".
        if (expected is int and value <= 0) or (key == "default" and value == 0):
            continue
        try:
            options[option] = _checked(option, value)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return options


def _sidecar_entries(name: str, content: bytes) -> dict[str, Any]:
    without_trailing_commas = re.sub(rb'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[}\]])', rb"\1", content)
    try:
        entries = json.loads(without_trailing_commas)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: this is not JSON ({error}). Correct or remove it.") from None
    if not isinstance(entries, dict):
        raise InputError(f"{name}: a sidecar holds one JSON object. Correct or remove it.")
    if entries.get("format", "csv") != "csv" or entries.get("data_type", "frame") not in ("frame", "matrix"):
        raise InputError(f"{name}: only frames and matrices in the format 'csv' can be read.")
    return entries
