"""PLINK 2 file sets, read with the optional pgenlib."""

import os
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError
from weald._genotypes.formats.sidecars import companion, read_sample_table, read_variant_table, with_quality
from weald._genotypes.packing import dosage_scale, pack
from weald._genotypes.random_access import RandomAccessReader
from weald._genotypes.source import MISSING_CODE, ROUNDED, VARIANTS, Samples
from weald._genotypes.stamps import Stamp

_HEADER = struct.Struct("<2xBIIB")
_INDEX_BLOCK = 1 << 16
_DOSAGE_BITS = 0x60
_CALLS_AT_ONCE = 1 << 20


def _pgenlib(path: str) -> Any:
    try:
        import pgenlib
    except ImportError:
        raise InputError(
            f"{path}: reading PGEN needs the extra weald[pgen]. In Weald's folder, run: pip install '.[pgen]'"
        ) from None
    return pgenlib


class PgenReader(RandomAccessReader):
    keeps_empty_sites = True

    def __init__(self, path: str, dosages: bool) -> None:
        _pgenlib(path)
        pgen = Stamp.of(path)
        self._pvar = Stamp.of(companion(path, ".pvar", ".pvar.zst", ".pvar.gz", ".bim"))
        self._psam = Stamp.of(companion(path, ".psam", ".fam"))
        records = read_variant_table(self._pvar.path)
        self.variants, alts = _one_row_an_alt(records)
        dosed = _dosed_records(pgen, len(records), len(self.samples.ids))
        scale = dosage_scale(2) if dosed and dosages else 0
        self.files = [pgen.path, self._pvar.path, self._psam.path]
        self.pieces = [_Records(pgen, len(self.samples.ids), alts, bool(dosed), scale)]
        self.notes = Counter({ROUNDED: 0 if dosages else dosed})

    def read_samples(self) -> Samples:
        self._psam.check()
        return read_sample_table(self._psam.path)

    def read_variants(self) -> pa.Table:
        self._pvar.check()
        return _one_row_an_alt(read_variant_table(self._pvar.path))[0]


def _one_row_an_alt(records: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """The variants, and how many of them each record gave."""
    alleles = pc.split_pattern(records["alt"], ",")
    alts = pc.list_value_length(alleles).to_numpy().astype(np.int64)
    if alts.max(initial=1) == 1:
        return with_quality(records, np.zeros(len(alts), np.int64)), alts
    owners = np.repeat(np.arange(len(alts)), alts)
    variants = records.take(owners).set_column(
        VARIANTS.get_field_index("alt"), "alt", pc.list_flatten(alleles)
    )
    return with_quality(variants, np.arange(len(owners)) - (alts.cumsum() - alts)[owners]), alts


def _dosed_records(pgen: Stamp, records: int, samples: int) -> int:
    """Check the header and the file's length. pgenlib does not tell how many records have dosages."""
    cut_short = InputError(f"{pgen.path}: the file is cut short or damaged. Copy or make it again.")
    with open(pgen.path, "rb") as file:
        mode = file.read(3)[2]
    with open(companion(pgen.path, ".pgen.pgi") if mode & 0x20 else pgen.path, "rb") as file:
        try:
            _, stated_records, stated_samples, layout = _HEADER.unpack(file.read(_HEADER.size))
            if (stated_records, stated_samples) != (records, samples):
                raise InputError(
                    f"{pgen.path}: it has {stated_samples:,} samples and {stated_records:,} records, but its "
                    f".psam lists {samples:,} and its .pvar {records:,}. The files do not belong together."
                )
            if mode < 0x10 or layout & 8:  # records of a fixed width, or a packed index without dosages
                return records if mode in (3, 4) else 0
            dosed, end = _scan_index(file, records, layout)
        except InputError:
            raise
        except (struct.error, ValueError):
            raise cut_short from None
    if end > pgen.size:
        raise cut_short
    return dosed


def _scan_index(file: Any, records: int, layout: int) -> tuple[int, int]:
    """The count of records with dosages, and the offset at which the last record ends."""
    starts = range(0, records, _INDEX_BLOCK)
    offsets = struct.unpack(f"<{len(starts)}Q", file.read(8 * len(starts)))
    wide_types, length_bytes = layout & 4, 1 + (layout & 3)
    dosed = end = 0
    for start, offset in zip(starts, offsets, strict=True):
        count = min(_INDEX_BLOCK, records - start)
        types = np.frombuffer(file.read(count if wide_types else (count + 1) // 2), np.uint8)
        lengths = np.frombuffer(file.read(count * length_bytes), np.uint8).reshape(count, length_bytes)
        file.seek(count * (layout >> 4 & 3) + ((count + 7) // 8 if layout >> 6 == 3 else 0), os.SEEK_CUR)
        dosed += int(np.count_nonzero(types & _DOSAGE_BITS)) if wide_types else 0
        end = offset + int((lengths @ 256 ** np.arange(length_bytes)).sum())
    return dosed, end


class _Records:
    """The whole .pgen as one piece. Each thread borrows a reader, since opening one reads the whole index."""

    ceiling, states_ploidy = 2, True

    def __init__(self, file: Stamp, samples: int, alts: np.ndarray, dosed: bool, scale: int) -> None:
        self._file, self._samples, self._records, self._dosed = file, samples, len(alts), dosed
        self._multiallelic = np.flatnonzero(alts > 1)
        self._their_alts = alts[self._multiallelic]
        self._idle: list[Any] = []
        self.count, self.scale = int(alts.sum()), scale

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_first_rows"} | {"_idle": []}

    @cached_property
    def _first_rows(self) -> np.ndarray:
        alts = np.ones(self._records, np.int64)
        alts[self._multiallelic] = self._their_alts
        return np.concatenate([[0], np.cumsum(alts)])

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        self._file.check()
        try:
            reader = self._idle.pop()
        except IndexError:
            offsets = (self._first_rows + np.arange(self._records + 1)).astype(np.uintp)
            reader = _pgenlib(self._file.path).PgenReader(
                os.fsencode(self._file.path),
                raw_sample_ct=self._samples,
                variant_ct=self._records,
                allele_idx_offsets=offsets if len(self._multiallelic) else None,
            )
        yield reader
        self._idle.append(reader)

    def fill(self, start: int, out: np.ndarray) -> None:
        step = max(1, _CALLS_AT_ONCE // self._samples)
        try:
            with self._reader() as reader:
                for done in range(0, len(out), step):
                    codes = self._codes(reader, np.arange(start + done, start + min(done + step, len(out))))
                    out[done : done + step] = codes if self.scale else pack(codes)
        except RuntimeError as error:
            raise InputError(
                f"{self._file.path}: cannot read variants {start + 1:,} to {start + len(out):,} "
                f"({str(error).strip()}). The file is damaged: copy or make it again."
            ) from None

    def _codes(self, reader: Any, rows: np.ndarray) -> np.ndarray:
        records = np.searchsorted(self._first_rows, rows, side="right") - 1
        values = np.empty((len(rows), self._samples), np.float32 if self._dosed else np.int8)
        plain = self._first_rows[records + 1] - self._first_rows[records] == 1
        read_list = reader.read_dosages_list if self._dosed else reader.read_list
        if plain.all():
            read_list(records.astype(np.uint32), values)
        else:
            some = np.empty((plain.sum(), self._samples), values.dtype)
            if len(some):
                read_list(records[plain].astype(np.uint32), some)
            values[plain] = some
            counts = np.empty(self._samples, np.int8)
            for at in np.flatnonzero(~plain):
                reader.read(records[at], counts, allele_idx=1 + rows[at] - self._first_rows[records[at]])
                values[at] = counts
        if not self._dosed:
            return values.view(np.uint8)  # pgenlib's -9 becomes a byte above 2, which `pack` takes as missing
        return np.where(values < 0, MISSING_CODE, values * max(self.scale, 1) + 0.5).astype(np.uint8)
