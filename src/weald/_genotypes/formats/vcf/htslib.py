"""The general path: htslib parses a record, and plain Python applies the rules for calls.

It reads whatever the kernels decline, gives the reason for every refusal, and is the kernels' twin.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import a_few
from weald._genotypes.contig_names import may_be_haploid
from weald._genotypes.formats.quality import quality_of, quality_text
from weald._genotypes.formats.vcf import rows
from weald._genotypes.formats.vcf.batches import RecordError
from weald._genotypes.formats.vcf.header import COLUMNS, QUOTES, Header, htslib_reading
from weald._genotypes.source import (
    HALF_CALLS,
    MISSING_CODE,
    MIXED_PLOIDY,
    NO_ALT,
    PLACEHOLDERS,
    QUALITY,
    ROUNDED,
    UNSTATED,
    VARIANTS,
)
from weald.records._htslib import HTSLIB_ERRORS

_DS_IGNORED = "records read from GT because DS does not have one value for each ALT"
_GENOTYPE = re.compile(r"[/|]?(\d+|\.)([/|](\d+|\.))*")
_LIKE_A_DATE = re.compile(rb"(?i)jan|feb|^\d{4}-\d\d-\d\d")
_EMPTY_VALUE = re.compile(rb"(?<![^:,\t])(?![^:,\t])")
_EMPTY_AFTER_GT = re.compile(rb"(?<=[:,])(?![^:,\t])")
Alleles = tuple[int | None, ...]


class _UnusableError(Exception):
    """What is wrong with a record, and what to do about it."""


def read_records(
    header: Header, records: Sequence[tuple[int, bytes]], dosages: bool, empty_sites: bool = False
) -> rows.Rows:
    """Parse records, each given after its offset. A line of text comes without its line end."""
    offsets, sites, kinds, qualities = [], [], [], []
    codes, notes = [np.empty((0, len(header.samples)), np.uint8)], Counter[str]()
    content = [raw if header.binary else _line_for_htslib(raw) for _, raw in records]
    with htslib_reading([header.preamble, *content]) as file:
        for offset, raw in records:
            try:
                if not header.binary:
                    _check_line(raw, len(header.samples))
                record = next(file)
                alts = [(row, alt) for row, alt in enumerate(record.alts or ()) if alt not in PLACEHOLDERS]
                if empty_sites and not alts:
                    alts = [(0, _alts(record)[0])]
                if not alts or not {"GT", "DS"} & set(record.format):
                    notes[rows.NO_CALLS if alts else NO_ALT] += 1
                    continue
                qualities += _qualities(header, record, raw, [row for row, _ in alts])
                counts, *kind = _codes(record, header.samples, dosages, notes)
                name = None if record.id in (None, "", ".") else record.id
                sites += [(record.chrom, record.pos, name, record.ref, alt) for _, alt in alts]
            except _UnusableError as error:
                raise RecordError(offset, str(error)) from None
            except (*HTSLIB_ERRORS, TypeError, StopIteration):
                raise RecordError(offset, _diagnosis(header, raw)) from None
            codes.append(counts[[row for row, _ in alts]])
            offsets += [offset] * len(alts)
            kinds += [kind] * len(alts)
    variants = pa.Table.from_pylist(
        [dict(zip(VARIANTS.names, site, strict=True)) for site in sites], VARIANTS
    )
    if header.quality_key:
        variants = variants.append_column(QUALITY, pa.array(qualities, QUALITY.type))
    scales, ploidies = np.array(kinds, np.int64).reshape(-1, 2).T
    return rows.Rows(np.array(offsets, np.int64), variants, np.concatenate(codes), scales, ploidies, notes)


def _qualities(header: Header, record: Any, raw: bytes, alts: list[int]) -> list[float]:
    """The quality of imputation of some of a record's ALT alleles."""
    if header.quality_key is None:
        return []
    if header.binary:
        text = pa.array([",".join(map(str, _numbers(record.info.get(header.quality_key))))])
    else:
        text = quality_text(pa.array([raw.split(b"\t", 8)[7].decode("latin-1")]), header.quality_key)
    return quality_of(text.take([0] * len(alts)), np.array(alts)).tolist()


def _alts(record: Any) -> Sequence[str]:
    return record.alts or (".",)


def _line_for_htslib(line: bytes) -> bytes:
    """Blank QUAL, FILTER and INFO, which do not bear on the calls, and put a dot for each empty value.

    htslib would read an empty DS as 0.
    """
    columns = line.split(b"\t", len(COLUMNS))
    if len(columns) > len(COLUMNS):
        columns[5:8] = [b"."] * 3
        empty = _EMPTY_AFTER_GT if columns[-2].startswith(b"GT") else _EMPTY_VALUE
        columns[-1] = empty.sub(b".", columns[-1])
    return b"\t".join(columns) + b"\n"


def _check_line(line: bytes, samples: int) -> None:
    """Refuse what htslib would pass over in silence."""
    if line.startswith(b"#"):
        raise _UnusableError("a header line comes among the records. Join VCF files with bcftools concat.")
    if b"\0" in line:
        raise _UnusableError("the line holds a zero byte, so the file is damaged. Copy or download it again.")
    found, expected = line.count(b"\t") + 1, len(COLUMNS) + samples
    if found != expected:
        raise _UnusableError(
            f"the line has {found:,} tab-separated columns, but the header has {expected:,}. "
            "The file is truncated or was badly edited."
        )
    chrom, position, _, ref, _ = line.split(b"\t", 4)
    if not position.isdigit():
        raise _UnusableError(f"POS is {_shown(position)}. It must be a whole number, in digits alone.")
    if not chrom or not ref:
        raise _UnusableError("CHROM or REF is empty. Mend or remove the line.")


def _shown(text: bytes) -> str:
    return a_few([text[:40].decode(errors="replace")])


def _diagnosis(header: Header, raw: bytes) -> str:
    """pysam does not pass on htslib's reason, so look for the usual ones."""
    if header.binary:
        return "htslib cannot decode the record, so the file is damaged. Write it again."
    columns = raw.split(b"\t")
    if any(column.startswith(b'"') for column in columns):
        return QUOTES
    keys = columns[len(COLUMNS) - 1].decode(errors="replace").split(":")
    if len(set(keys)) < len(keys):
        return "FORMAT names a field twice. Mend the line."
    for sample, column in zip(header.samples, columns[len(COLUMNS) :], strict=True):
        fields = column.split(b":")
        if len(fields) > len(keys):
            return f"sample {sample!r} has {len(fields)} fields, but FORMAT names {len(keys)}. Mend the line."
        for key, field in zip(keys, fields, strict=False):
            if key == "GT" and not _GENOTYPE.fullmatch(field.decode(errors="replace")):
                remedy = (
                    "A spreadsheet seems to have turned calls into dates. Go back to the original VCF"
                    if _LIKE_A_DATE.search(field)
                    else "Write it as 0/1, 1|1 or ./"
                )
                return f"sample {sample!r} has the genotype {_shown(field)}. {remedy}."
            kind = header.formats.get(key)
            if kind in ("Integer", "Float") and not _is_numbers(field, int if kind == "Integer" else float):
                return (
                    f"sample {sample!r} has {_shown(field)} for {key}, whose type is {kind}. Mend the line."
                )
    return "htslib cannot parse the record. Check that it is UTF-8 text, and check its CHROM and FORMAT."


def _is_numbers(field: bytes, kind: type) -> bool:
    try:
        [kind(value) for value in field.split(b",") if value not in (b"", b".")]
    except ValueError:
        return False
    return True


def _codes(
    record: Any, samples: list[str], dosages: bool, notes: Counter[str]
) -> tuple[np.ndarray, int, int]:
    """A row of codes for each ALT, their scale, and the record's ploidy.

    Every sample's count is scaled from its own ploidy to the record's highest.
    """
    alts = len(_alts(record))
    genotypes = _genotypes(record, len(samples))
    counts = np.full((alts, len(samples)), np.nan)
    for sample, alleles in enumerate(genotypes):
        called = [allele for allele in alleles if allele is not None]
        if max(called, default=0) > alts:
            raise _UnusableError(
                f"sample {samples[sample]!r} has allele {max(called)}, but ALT lists only {alts}. "
                "Mend or remove the record."
            )
        if len(alleles) > rows.HIGHEST_COUNT:
            raise _UnusableError(
                f"sample {samples[sample]!r} is above the highest ploidy, {rows.HIGHEST_COUNT}."
            )
        if len(called) == len(alleles):
            counts[:, sample] = [called.count(alt + 1) for alt in range(alts)]
    doses = _doses(record, samples, notes)
    given = ~np.isnan(doses)
    notes[HALF_CALLS] += sum(
        None in alleles and any(allele is not None for allele in alleles) and not dosed
        for alleles, dosed in zip(genotypes, given.any(axis=0).tolist(), strict=True)
    )
    ploidies, top, is_stated = _ploidies(record, genotypes, doses, samples)
    notes[MIXED_PLOIDY] += bool(top > 2 and (ploidies != top).any())
    doubling = np.where(ploidies == 1, 2, 1)
    copies = doubling * np.where(given, doses.clip(0, ploidies), counts)
    if given.any() and not dosages:
        copies = np.floor(copies + 0.5)
        notes[ROUNDED] += 1
    scale = int(top > 2)
    if (given.any() and dosages) or (top % (ploidies * doubling)).any():
        scale = next(scale for scale in rows.DOSAGE_SCALES if top * scale <= rows.HIGHEST_COUNT)
    values = np.floor(copies * (top * max(scale, 1) / (ploidies * doubling)) + 0.5)
    return np.nan_to_num(values, nan=MISSING_CODE).astype(np.uint8), scale, top if is_stated else UNSTATED


def _ploidies(
    record: Any, genotypes: list[Alleles], doses: np.ndarray, samples: list[str]
) -> tuple[np.ndarray, int, bool]:
    """Each sample's ploidy, the record's highest, and whether the calls gave that or only the dosages.

    A withheld call should have a dot for each allele, but many programs write `.` or `./.` for any. So
    its dots count only if another call has that ploidy, or the contig can be haploid, and no dosage of
    such a call is too high for it. Otherwise it has the record's highest.
    """
    lengths = np.array([len(alleles) for alleles in genotypes])
    is_called = np.array([any(allele is not None for allele in alleles) for alleles in genotypes])
    needed = np.ceil(np.nan_to_num(doses).max(axis=0) - rows.DOSAGE_SLACK).astype(np.int64)
    top = max(2, int(lengths.max()))
    is_stated = bool(is_called.any() or top > 2 or np.isnan(doses).all())
    top = top if is_stated else max(top, int(needed.max()))
    trusted = {*lengths[is_called], *([1] if "GT" in record.format and may_be_haploid(record.chrom) else [])}
    trusted -= set(lengths[needed > lengths])
    ploidies = np.where(is_called | np.isin(lengths, list(trusted)), lengths, top)
    if (needed > ploidies).any():
        at = int((needed > ploidies).argmax())
        raise _UnusableError(
            f"sample {samples[at]!r} has the dosage {np.nanmax(doses[:, at]):g}, but its call shows a ploidy "
            f"of {ploidies[at]}. Write a missing dosage as a dot. If it is GT that is wrong, remove that "
            "with `bcftools annotate -x FORMAT/GT`."
        )
    return ploidies, top, is_stated


def _genotypes(record: Any, samples: int) -> list[Alleles]:
    """Take GT from htslib's own text: pysam shows an allele that ALT lacks as merely missing."""
    if "GT" not in record.format:
        return [(None,)] * samples
    record.info.clear()
    for key in set(record.format):
        if key not in ("GT", "DS"):
            del record.format[key]
    field = list(record.format).index("GT")
    columns = str(record).rstrip("\n").rsplit("\t", samples)[1:]
    return [_alleles(column.split(":")[field]) for column in columns]


@lru_cache(1024)
def _alleles(text: str) -> Alleles:
    return tuple(int(part) if part.isdigit() else None for part in re.split("[/|]", text.lstrip("/|")))


def _doses(record: Any, samples: list[str], notes: Counter[str]) -> np.ndarray:
    """DS for each ALT and sample, NaN where there is none."""
    doses = np.full((len(_alts(record)), len(samples)), np.nan)
    if "DS" not in record.format:
        return doses
    for sample in range(len(samples)):
        values = _numbers(record.samples[sample]["DS"])
        if all(map(math.isnan, values)):
            continue
        if len(values) != len(doses) and "GT" in record.format:
            notes[_DS_IGNORED] += 1
            return np.full_like(doses, np.nan)
        if len(values) != len(doses):
            raise _UnusableError(
                f"sample {samples[sample]!r} has {len(values)} DS values, but ALT lists {len(doses)}. "
                "DS needs one for each ALT allele."
            )
        for value in values:
            if value < -rows.DOSAGE_SLACK or value > rows.HIGHEST_COUNT + rows.DOSAGE_SLACK:
                raise _UnusableError(
                    f"sample {samples[sample]!r} has the dosage {value:g}. DS runs from 0 to the sample's "
                    "ploidy, and a missing one is written as a dot."
                )
        doses[:, sample] = values
    return doses


def _numbers(value: Any) -> list[float]:
    """BCF holds DS as text where its header did not define it."""
    values = value if isinstance(value, tuple) else value.split(",") if isinstance(value, str) else [value]
    return [math.nan if one in (None, ".", "") else float(np.float32(one)) for one in values]
