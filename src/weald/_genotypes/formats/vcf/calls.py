"""What the VCF and BCF kernels share: their index of records, and the rules for calls.

An indexing kernel describes each record and gives it a row of codes for each ALT. A quick kernel then
fills the rows of diploid and haploid records, and a thorough one those of the rest. Either may decline
a record, and htslib reads it instead. No kernel refuses one.
"""

from typing import Any

import numpy as np

from weald._genotypes.formats.vcf.rows import DOSAGE_SCALES, DOSAGE_SLACK, HIGHEST_COUNT
from weald._genotypes.formats.vcf.vectors import LANES, binary_calls, byte, put_byte, text_calls
from weald._genotypes.source import MISSING_CODE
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
            *("scale", "half_calls", "rounded"),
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
    """Turn counts and dosages into codes. `ploidies` has each sample's alleles, then how many are called."""
    samples = len(ploidies) // 2
    top, dosed = np.int64(2), np.bool_(False)  # literals would have their callee compiled thrice
    for sample in range(samples):
        top = max(top, byte(ploidies, 2 * sample))
    for alt in range(record.alts if record.ds >= 0 else 0):
        for sample in range(samples):
            dose = np.float64(doses[alt * samples + sample])
            haploid = byte(ploidies, 2 * sample) == 1 and byte(ploidies, 2 * sample + 1) == 1
            if dose < -DOSAGE_SLACK or dose > (1 if haploid else HIGHEST_COUNT) + DOSAGE_SLACK:
                return False
            dosed |= dose == dose
            if haploid:
                doses[alt * samples + sample] = 2.0 if dose > 1 else 2 * dose
            while dose - DOSAGE_SLACK > top:
                top += 1
    record.scale = top > 2
    record.rounded = dosed and not keep
    if dosed and keep:
        for scale in DOSAGE_SCALES:
            record.scale = scale
            if top * scale <= HIGHEST_COUNT:
                break
    _write_codes(record, codes, ploidies, doses, top, dosed)
    return True


@inline
def _write_codes(
    record: Any, codes: np.ndarray, ploidies: np.ndarray, doses: np.ndarray, top: int, dosed: bool
) -> None:
    samples, unit, half_calls = len(ploidies) // 2, max(record.scale, 1), 0
    for sample in range(samples):
        ploidy, called = byte(ploidies, 2 * sample), byte(ploidies, 2 * sample + 1)
        half = 0 < called < ploidy
        for alt in range(record.alts):
            cell = (record.row + alt) * samples + sample
            dose = np.float64(doses[alt * samples + sample]) if dosed else np.nan
            if dose == dose:
                code, half = int((top if dose > top else dose if dose > 0 else 0.0) * unit + 0.5), False
            elif called == ploidy:
                code = byte(codes, cell) * unit * (2 if ploidy == 1 else 1)
            else:
                code = MISSING_CODE
            put_byte(codes, cell, code)
        half_calls += half
    record.half_calls = half_calls
