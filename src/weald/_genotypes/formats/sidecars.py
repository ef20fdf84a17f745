"""The text files that name the samples and variants of a binary one, less the quotes that R adds."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError
from weald._genotypes.formats.quality import declared_keys, quality_key, quality_of, quality_text
from weald._genotypes.random_access import join_variants
from weald._genotypes.regions import plain_digits, spelt_alike
from weald._genotypes.source import QUALITY, VARIANTS, Samples
from weald._opening import explained, open_text, read_lines

_BATCH_BYTES = 1 << 20
_LONGEST_LINE = 1 << 28
_BIM = ("CHROM", "ID", "CM", "POS", "ALT", "REF")
_SPACES_ADVICE = " If names have spaces in them, separate the fields by tabs, or use underscores."
_FAM = ("FID", "IID", "PAT", "MAT", "SEX")
_SEXES = {"1": 1, "m": 1, "male": 1, "2": 2, "f": 2, "female": 2}


def companion(path: str, *suffixes: str) -> str:
    """The file beside `path` that has the first of `suffixes` in place of its own."""
    choices = [Path(path).with_suffix(suffix) for suffix in suffixes]
    for choice in choices + [Path(path).with_suffix(suffix.upper()) for suffix in suffixes]:
        if choice.is_file():
            return str(choice)
    raise InputError(f"{path}: it needs {choices[0].name} in the same folder, and there is no such file.")


def map_beside(path: str) -> str | None:
    """The .map of a .ped. Either may be compressed."""
    stem = re.sub(r"(?i)\.ped(\.\w+)?$", "", path)
    choices = (stem + suffix for suffix in (".map", ".map.gz", ".MAP") if stem != path)
    return next(filter(os.path.isfile, choices), None)


def text_rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that has any. Spaces separate fields unless tabs do."""

    def lines() -> Iterator[tuple[int, str]]:
        with explained(path):
            unquoted = ((number, line.replace('"', "").strip()) for number, line in read_lines(path))
            yield from ((number, line) for number, line in unquoted if line)

    def by_tabs(line: str) -> list[str]:
        return list(map(str.strip, line.split("\t")))

    widths = {len(fields) if all(fields := by_tabs(line)) else 0 for _, line in lines()}
    split = by_tabs if len(widths) == 1 and min(widths) > 2 else str.split
    return ((number, split(line)) for number, line in lines())


def read_sample_table(path: str) -> Samples:
    """Read a .fam or a .psam."""
    columns: tuple[str, ...] = _FAM
    rows = text_rows(path)
    first = next(rows, None)
    if first and is_typed_header(first[1]):
        first = next(rows, None)
    while first and columns is _FAM and first[1][0].startswith("#"):
        if first[1][0].upper() in ("#FID", "#IID"):
            columns = tuple(field.upper().lstrip("#") for field in first[1])
        first = next(rows, None)
    if "IID" not in columns:
        raise InputError(f"{path}: the header has no IID column.")
    width = max(len(columns), len(first[1]) if first else 0)
    is_overlong = columns is _FAM and width > len(_FAM) + 1
    table: dict[str, list[str]] = {
        name: [] for name in _FAM if name in columns and (is_overlong or name not in ("PAT", "MAT"))
    }
    kept = [(values, columns.index(name)) for name, values in table.items()]
    for number, fields in chain([first] if first else [], rows):
        if len(fields) != width:
            advice = _SPACES_ADVICE if max(width, len(fields)) > len(_FAM) + 1 else ""
            raise InputError(
                f"{path}, line {number}: expected {width} fields, separated by tabs or spaces, "
                f"and found {len(fields)}.{advice}"
            )
        for values, at in kept:
            values.append(fields[at])
    if first and is_overlong and _has_split_names(table):
        raise InputError(
            f"{path}, line {first[0]}: it has {width} fields, and a .fam has six.{_SPACES_ADVICE}"
        )
    return Samples(table["IID"], table.get("FID"), sex_codes(table["SEX"]) if "SEX" in table else None)


def _has_split_names(table: dict[str, list[str]]) -> bool:
    """Further fields may be further traits, as GEMMA has them. Then the first five still make sense."""
    people = list(zip(table["FID"], table["IID"], strict=True))
    sexes = {text.lower().removesuffix(".0") for text in table["SEX"]}
    return (
        len(set(people)) < len(people)
        or people == list(zip(table["PAT"], table["MAT"], strict=True))
        or not sexes <= {*_SEXES, "0", "-9", "na", "u", "."}
    )


def is_typed_header(fields: list[str]) -> bool:
    """Column names that R or a spreadsheet put above a .fam, which would shift every sample by one."""
    names = [field.upper() for field in fields]
    is_named = len(names) >= len(_FAM) and names[_FAM.index("SEX")] in ("SEX", "GENDER", "V5", "X5")
    return is_named and not names[0].startswith("#")


def sex_codes(texts: list[str]) -> list[int]:
    return [_SEXES.get(text.lower().removesuffix(".0"), 0) for text in texts]


def read_variant_table(path: str, usual: tuple[str, ...] = _BIM) -> pa.Table:
    """Read a .bim or a .pvar, plain or compressed. A row's `alt` may list several alleles.

    Without a header the fields are the `usual` ones, of which CM may be left out. Give the table to
    `with_quality`, since it may have a column for that.
    """
    tables, columns, seen = [], None, 0
    declared: list[str] = []
    with explained(path):
        for lines in _line_batches(path):
            skipped = pc.or_(pc.equal(lines, ""), pc.starts_with(lines, "#"))
            if columns is None:
                columns = _header(path, lines)
                declared += declared_keys("\n".join(lines.filter(skipped).to_pylist()))
            numbers = np.flatnonzero(~skipped.to_numpy(zero_copy_only=False)) + seen + 1
            if len(numbers):
                rows = lines.filter(pc.invert(skipped))
                columns = columns or _unnamed_columns(rows[0].as_py().split(), usual)
                tables.append(_variant_rows(path, rows, numbers, columns, quality_key(declared)))
            seen += len(lines)
    pa.default_memory_pool().release_unused()
    variants = join_variants(tables)
    return variants.set_column(0, "chrom", spelt_alike(plain_digits(variants["chrom"])))


def _unnamed_columns(first: list[str], usual: tuple[str, ...]) -> tuple[str, ...]:
    """A line that is one field short lacks CM, unless a position then stands where an allele should."""
    alleles = first[usual.index("POS") :]
    lacks_cm = len(first) == len(usual) - 1 and not any(text.isdigit() and len(text) > 1 for text in alleles)
    return tuple(name for name in usual if not (lacks_cm and name == "CM"))


def with_quality(variants: pa.Table, alts: np.ndarray) -> pa.Table:
    """Turn the text of any quality into numbers. `alts` says which ALT allele of its record each row is."""
    if QUALITY.name not in variants.column_names:
        return variants
    values = quality_of(variants[QUALITY.name].combine_chunks(), alts)
    return variants.drop_columns(QUALITY.name).append_column(QUALITY, pa.array(values))


def _line_batches(path: str) -> Iterator[pa.Array]:
    with open_text(path) as file:
        while text := file.read(_BATCH_BYTES):
            if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
                raise InputError(f"{path}: a line is longer than 256 MB, so this is no list of variants.")
            lines = pc.split_pattern(pa.array([(text + rest).replace('"', "").removesuffix("\n")]), "\n")
            yield pc.ascii_trim_whitespace(lines.flatten())


def _header(path: str, lines: pa.Array) -> tuple[str, ...] | None:
    found = lines.filter(pc.starts_with(lines, "#CHROM"))
    if not len(found):
        return None
    columns = tuple(found[0].as_py()[1:].split())
    if absent := [name for name in ("POS", "ID", "REF", "ALT") if name not in columns]:
        raise InputError(f"{path}: the header has no {absent[0]} column.")
    return columns[: columns.index("INFO") + 1] if "INFO" in columns[5:] else columns


def _variant_rows(
    path: str, lines: pa.Array, numbers: np.ndarray, columns: tuple[str, ...], key: str | None
) -> pa.Table:
    # INFO alone may hold spaces.
    fields = pc.ascii_split_whitespace(lines, max_splits=len(columns) - (columns[-1] == "INFO"))
    wrong = np.diff(fields.offsets.to_numpy()) != len(columns)
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"{path}, line {numbers[at]}: expected the fields {' '.join(columns)}, separated by tabs or "
            f"spaces, and found {len(lines[at].as_py().split())}."
        )
    chrom, pos, ids, ref, alt = (
        pc.list_element(fields, columns.index(name)) if name in columns else pa.nulls(len(lines), pa.string())
        for name in map(str.upper, VARIANTS.names)
    )
    at = pc.index(pc.match_substring_regex(pos, "^-?[0-9]{1,18}$"), False).as_py()
    if at >= 0:
        raise InputError(
            f"{path}, line {numbers[at]}: the position {pos[at].as_py()!r} is not a whole number."
        )
    ids = pc.if_else(pc.equal(ids, "."), None, ids)
    table = pa.Table.from_arrays([chrom, pos.cast(pa.int64()), ids, ref, alt], schema=VARIANTS)
    if key is None or "INFO" not in columns:
        return table
    return table.append_column(
        QUALITY.name, quality_text(pc.list_element(fields, columns.index("INFO")), key)
    )
