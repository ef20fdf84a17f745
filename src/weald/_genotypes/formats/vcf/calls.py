"""What the VCF and BCF kernels share: their index of records, and the rules for calls.

An indexing kernel describes each record and gives it a row of codes for each ALT. A quick kernel then
fills the rows of diploid and haploid records, and a thorough one those of the rest. Either may decline
a record, and htslib reads it instead. No kernel refuses one.
"""

from typing import Any

import numpy as np

from weald._genotypes.formats.vcf.rows import DOSAGE_SCALES, DOSAGE_SLACK, HIGHEST_COUNT
from weald._genotypes.formats.vcf.vectors import LANES, binary_calls, byte, put_byte, text_calls
from weald._genotypes.source import MISSING_CODE, UNSTATED
from weald._jit import device_function, inline
from weald._kernels.vectors import count_ones

MOST_ALTS = 254
_SPACE, _TILDE = b" ~"
DECLINED, QUICK, THOROUGH, DONE = range(4)
RECORD = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("start", "end", "state", "row", "alts"),
            *("chrom", "chrom_end", "pos", "id", "id_end", "ref", "ref_end"),  # BCF: chrom is a number
            *("gt", "ds"),  # -1 if absent, else a place in FORMAT (text) or where the values begin (BCF)
            *("calls", "fields", "kinds"),  # text: the first sample, FORMAT's length, 2 bits of type a field
            *("gt_type", "gt_width", "ds_width"),  # BCF
            *("info", "info_end"),  # text: the column. BCF: the floats that give the quality of imputation
            *("may_be_haploid", "scale", "ploidy", "mixed", "half_calls", "rounded"),
        )
    ]
)


@device_function
def is_printable(data: np.ndarray, at: int, end: int) -> bool:
    while at < end and _SPACE < byte(data, at) <= _TILDE:
        at += 1
    return at == end


@inline
def call_cells(cells: np.ndarray, at: int, record: Any, codes: np.ndarray, samples: int, text: bool) -> bool:
    """Fill a record's rows from four-byte cells of `text`, or else from BCF's pairs of bytes.

    `text` is a constant in each caller, so the branch on it is compiled away.
    """
    alts = record.alts
    for alt in range(alts):
        row, sample, half_calls = (record.row + alt) * samples, 0, 0
        while sample < samples:
            if text:
                flags = text_calls(cells, at + 4 * sample, alt + 1, alts, codes, row + sample)
            else:
                flags = binary_calls(cells, at + 2 * sample, alt + 1, alts, codes, row + sample)
            if flags:
                found = _half_calls_in(flags, samples - sample)
                if found < 0:
                    return False
                half_calls += found
            sample += LANES
        record.half_calls = half_calls
    record.ploidy = 2
    return True


@inline
def _half_calls_in(flags: int, samples_left: int) -> int:
    """Count the half-calls of a vector step, or give -1 if one of its samples is wrong."""
    live = (1 << min(samples_left, LANES)) - 1
    return -1 if flags & live else count_ones(flags >> LANES & live)


@device_function
def clear(record: Any, codes: np.ndarray, doses: np.ndarray, samples: int) -> None:
    """Ready a record's rows for counting alleles, and its dosages for filling."""
    first, cells = record.row * samples, record.alts * samples
    for cell in range(cells):
        put_byte(codes, first + cell, 0)
    if record.ds >= 0:
        for cell in range(cells):
            doses[cell] = np.nan


@inline
def count_allele(record: Any, codes: np.ndarray, samples: int, sample: int, allele: int) -> None:
    """Add one to the sample's count of an ALT. REF adds nothing to the first row, and so needs no branch."""
    cell = (record.row + max(allele - 1, 0)) * samples + sample
    put_byte(codes, cell, byte(codes, cell) + (allele > 0))


@device_function
def settle(record: Any, codes: np.ndarray, ploidies: np.ndarray, doses: np.ndarray, keep: bool) -> bool:
    """Turn counts and dosages into codes. `ploidies` has each sample's alleles, then how many are called.

    `htslib._codes` has the same rules in plain Python.
    """
    samples = len(ploidies) // 2
    top, dosed = np.int64(2), np.bool_(False)  # literals would have their callee compiled thrice
    shown, belied, highest = 0, 0, 0.0  # a bit for each ploidy that a call has, or that a dosage exceeds
    for sample in range(samples):
        ploidy = byte(ploidies, 2 * sample)
        top = max(top, ploidy)
        shown |= _bit(ploidy) if byte(ploidies, 2 * sample + 1) else 0
    for alt in range(record.alts if record.ds >= 0 else 0):
        for sample in range(samples):
            dose, ploidy = np.float64(doses[alt * samples + sample]), byte(ploidies, 2 * sample)
            if dose < -DOSAGE_SLACK or dose > HIGHEST_COUNT + DOSAGE_SLACK:
                return False
            if dose - DOSAGE_SLACK > ploidy:
                if byte(ploidies, 2 * sample + 1):
                    return False
                belied |= _bit(ploidy)
            dosed |= dose == dose
            highest = dose if dose > highest else highest
    record.ploidy = top if shown or top > 2 or not dosed else UNSTATED
    while highest - DOSAGE_SLACK > top:
        if record.ploidy != UNSTATED:
            return False
        top += 1
    trusted = (shown | (_bit(1) if record.may_be_haploid and record.gt >= 0 else 0)) & ~belied
    whole = _settle_ploidies(record, ploidies, top, trusted)
    record.scale = top > 2
    record.rounded = dosed and not keep
    if (dosed and keep) or not whole:
        for scale in DOSAGE_SCALES:
            record.scale = scale
            if top * scale <= HIGHEST_COUNT:
                break
    _write_codes(record, codes, ploidies, doses, top, dosed)
    return True


@inline
def _bit(ploidy: int) -> int:
    return 1 << min(ploidy, 62)


@inline
def _settle_ploidies(record: Any, ploidies: np.ndarray, top: int, trusted: int) -> bool:
    """A withheld call keeps its number of dots only if that is `trusted`. Say if all then divide `top`."""
    whole = True
    for sample in range(len(ploidies) // 2):
        ploidy = byte(ploidies, 2 * sample)
        if not byte(ploidies, 2 * sample + 1) and not trusted & _bit(ploidy):
            put_byte(ploidies, 2 * sample, top)
        elif top > 2 and ploidy != top:
            record.mixed = 1
            whole &= top % max(ploidy, 2) == 0
    return whole


@inline
def _write_codes(
    record: Any, codes: np.ndarray, ploidies: np.ndarray, doses: np.ndarray, top: int, dosed: bool
) -> None:
    samples, full, half_calls = len(ploidies) // 2, top * max(record.scale, 1), 0
    for sample in range(samples):
        ploidy, called = byte(ploidies, 2 * sample), byte(ploidies, 2 * sample + 1)
        half, doubling = 0 < called < ploidy, 2 if ploidy == 1 else 1
        step = full / (ploidy * doubling)
        for alt in range(record.alts):
            cell = (record.row + alt) * samples + sample
            dose = np.float64(doses[alt * samples + sample]) if dosed else np.nan
            if dose == dose:
                copies, half = doubling * (ploidy if dose > ploidy else dose if dose > 0 else 0.0), False
                code = int((float(int(copies + 0.5)) if record.rounded else copies) * step + 0.5)
            elif called == ploidy:
                code = int(doubling * byte(codes, cell) * step + 0.5)
            else:
                code = MISSING_CODE
            put_byte(codes, cell, code)
        half_calls += half
    record.half_calls = half_calls
