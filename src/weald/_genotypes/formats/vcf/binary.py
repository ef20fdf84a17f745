"""Kernels for BCF records. They accept only what htslib accepts, and decline the rest."""

from typing import Any

import numpy as np

from weald._genotypes.formats.vcf import calls
from weald._genotypes.formats.vcf.rows import HIGHEST_COUNT
from weald._genotypes.formats.vcf.vectors import byte, put_byte, real, word
from weald._jit import device_function, inline, kernel_no_alloc

FILTER_KEY, INFO_KEY, FORMAT_KEY, GT_KEY, DS_KEY, QUALITY_KEY = 1, 2, 4, 8, 16, 32  # a name may have several
_NULL, _INT8, _INT32, _FLOAT, _CHAR = 0, 1, 3, 5, 7
_TYPE_BYTES = np.array([0, 1, 2, 4, 0, 4, 0, 1, *[0] * 8])
_FLOAT_END = 0x7F800002
_FIXED_BYTES, SAMPLES_AT = 32, 28


@inline
def _integer(data: np.ndarray, at: int, kind: int) -> int:
    spare = 64 - 8 * _TYPE_BYTES[kind]
    return word(data, at) << spare >> spare


@device_function
def _typed(data: np.ndarray, at: int, end: int, repeats: int) -> tuple[int, int, int, int]:
    """A typed vector's type, length, first value and end, for `repeats` samples. A bad one's type is -1."""
    kind, length = byte(data, at) & 15, byte(data, at) >> 4
    at += 1
    if length == 15:
        length_kind = byte(data, at) - 16
        if not _INT8 <= length_kind <= _INT32:
            return -1, 0, end, end
        length = _integer(data, at + 1, length_kind)
        at += 1 + _TYPE_BYTES[length_kind]
    following = at + length * repeats * _TYPE_BYTES[kind]
    if length < 0 or following > end or not (_TYPE_BYTES[kind] or (kind == _NULL and length == 0)):
        return -1, 0, end, end
    return kind, length, at, following


@device_function
def _role(data: np.ndarray, at: int, kind: int, keys: np.ndarray) -> int:
    key = _integer(data, at, kind) if _INT8 <= kind <= _INT32 else -1
    return byte(keys, key) if 0 <= key < len(keys) else 0


@kernel_no_alloc
def index_records(
    data: np.ndarray,
    at: int,
    size: int,
    keys: np.ndarray,
    samples: int,
    records: np.ndarray,
    alts: np.ndarray,
) -> tuple[int, int, int]:
    """Describe records until `records` or `alts` is full, and give how many of each, and the next record.

    `keys` has the roles of each number in the header's dictionary.
    """
    count = rows = 0
    while at < size and count < len(records) and rows + calls.MOST_ALTS <= len(alts):
        record = records[count]
        middle = at + 8 + word(data, at)
        record.start, record.end, record.row = at, middle + word(data, at + 4), rows
        if (
            middle > at + _FIXED_BYTES
            and word(data, at + SAMPLES_AT) & 0xFFFFFF == samples
            and _describe_site(data, record, middle, keys, alts)
            and _describe_format(data, record, middle, keys, samples)
        ):
            pairs = record.gt >= 0 and record.gt_type == _INT8 and record.gt_width == 2
            record.state = calls.QUICK if pairs and record.ds < 0 else calls.THOROUGH
        else:
            record.state, record.alts = calls.DECLINED, 0
        rows += record.alts
        count += 1
        at = record.end
    return count, rows, at


@device_function
def _describe_site(data: np.ndarray, record: Any, end: int, keys: np.ndarray, alts: np.ndarray) -> bool:
    at, once = record.start, np.int64(1)
    record.chrom, record.pos = word(data, at + 8), (word(data, at + 12) + 1) & 0xFFFFFFFF
    infos, alleles = word(data, at + 24) & 0xFFFF, word(data, at + 24) >> 16
    record.alts = max(alleles - 1, 1)
    if record.pos > 1 << 31 or word(data, at + 16) >> 31 or alleles == 0 or record.alts > calls.MOST_ALTS:
        return False
    alts[record.row].start = alts[record.row].end = 0
    at += _FIXED_BYTES
    for text in range(alleles + 1):
        kind, length, start, at = _typed(data, at, end, once)
        if kind != _CHAR or not calls.is_printable(data, start, at) or (text and not length):
            return False
        if text == 0:
            record.id, record.id_end = start, at
        elif text == 1:
            record.ref, record.ref_end = start, at
        else:
            span = alts[record.row + text - 2]
            span.start, span.end = start, at
    kind, length, start, at = _typed(data, at, end, once)
    for place in range(length):
        if not _role(data, start + place * _TYPE_BYTES[kind], kind, keys) & FILTER_KEY:
            return False
    for _ in range(infos):
        key_kind, length, start, at = _typed(data, at, end, once)
        role = _role(data, start, key_kind, keys)
        if kind < 0 or length != 1 or not role & INFO_KEY:
            return False
        kind, length, start, at = _typed(data, at, end, once)
        if role & QUALITY_KEY and kind == _FLOAT:
            record.info, record.info_end = start, at
    return kind >= 0 and at == end


@device_function
def _describe_format(data: np.ndarray, record: Any, at: int, keys: np.ndarray, samples: int) -> bool:
    record.gt = record.ds = -1
    for _ in range(byte(data, record.start + 31)):
        kind, length, start, at = _typed(data, at, record.end, np.int64(1))
        role = _role(data, start, kind, keys) if length == 1 else 0
        kind, length, start, at = _typed(data, at, record.end, samples)
        if not role & FORMAT_KEY or length == 0:
            return False
        if role & GT_KEY:
            if record.gt >= 0 or kind > _INT32 or length > HIGHEST_COUNT:
                return False
            record.gt, record.gt_type, record.gt_width = start, kind, length
        elif role & DS_KEY:
            if record.ds >= 0 or kind != _FLOAT:
                return False
            record.ds, record.ds_width = start, length
    return at == record.end


@kernel_no_alloc
def quick_calls(data: np.ndarray, records: np.ndarray, codes: np.ndarray, samples: int) -> None:
    """Call `LANES` samples a step from pairs of bytes."""
    for index in range(len(records)):
        record = records[index]
        if record.state == calls.QUICK:
            done = calls.call_cells(data, record.gt, record, codes, samples, False)
            record.state = calls.DONE if done else calls.THOROUGH


@kernel_no_alloc
def thorough_calls(
    data: np.ndarray,
    records: np.ndarray,
    codes: np.ndarray,
    ploidies: np.ndarray,
    doses: np.ndarray,
    keep: bool,
) -> None:
    """Call records of any ploidy and number of alleles, with or without DS."""
    samples = len(ploidies) // 2
    for index in range(len(records)):
        record = records[index]
        if record.state == calls.THOROUGH:
            calls.clear(record, codes, doses, samples)
            done = _read_genotypes(data, record, codes, ploidies)
            done = done and (record.ds < 0 or _read_dosages(data, record, doses, samples))
            record.state = (
                calls.DONE if done and calls.settle(record, codes, ploidies, doses, keep) else calls.DECLINED
            )


@inline
def _read_genotypes(data: np.ndarray, record: Any, codes: np.ndarray, ploidies: np.ndarray) -> bool:
    samples = len(ploidies) // 2
    kind, width = (record.gt_type, record.gt_width) if record.gt >= 0 else (_INT8, 0)
    step = _TYPE_BYTES[kind]
    missing = -1 << 8 * step - 1
    for sample in range(samples):
        ploidy = called = 0
        while ploidy < width:
            value = _integer(data, record.gt + (sample * width + ploidy) * step, kind)
            if value == missing + 1:
                break
            if (value < 0 and value != missing) or value >> 1 > record.alts + 1:
                return False
            if value > 1:
                calls.count_allele(record, codes, samples, sample, (value >> 1) - 1)
                called += 1
            ploidy += 1
        put_byte(ploidies, 2 * sample, max(ploidy, 1))
        put_byte(ploidies, 2 * sample + 1, called)
    return True


@inline
def _read_dosages(data: np.ndarray, record: Any, doses: np.ndarray, samples: int) -> bool:
    """A sample has a value for each ALT, or none at all."""
    for sample in range(samples):
        at, count, given = record.ds + 4 * sample * record.ds_width, 0, False
        while count < record.ds_width and word(data, at + 4 * count) != _FLOAT_END:
            dose = real(data, at + 4 * count)
            given |= dose == dose
            if count < record.alts:
                doses[count * samples + sample] = dose
            count += 1
        if given and count != record.alts:
            return False
    return True
