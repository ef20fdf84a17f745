"""Kernels for lines of VCF. They accept only what htslib accepts, and decline the rest."""

from string import ascii_letters, digits
from typing import Any

import numpy as np

from weald._genotypes.formats.vcf import calls
from weald._genotypes.formats.vcf.fields import (
    COLON,
    COMMA,
    DOT,
    TAB,
    TEXT,
    UNSUPPORTED,
    is_digit,
    read_dosage,
    skip_field,
    skip_fields,
)
from weald._genotypes.formats.vcf.rows import HIGHEST_COUNT
from weald._genotypes.formats.vcf.vectors import WINDOW, byte, matches, put_byte, put_word, word
from weald._jit import device_function, inline, kernel_no_alloc
from weald._kernels.vectors import count_ones, lowest_one

MOST_FIELDS = 30  # their types share one integer
LONGEST_KEY = 8  # a FORMAT key is known by its bytes, as one integer, from the last eight
_GT, _DS = int.from_bytes(b"GT"), int.from_bytes(b"DS")
_NEWLINE, _ZERO, _SLASH, _BAR, _HASH, _A, _Z = b"\n0/|#Az"
_BLANK_BYTES = np.isin(np.arange(256), list(b" \t\r"))
_NAME_BYTES = np.isin(np.arange(256), list(f"{ascii_letters}{digits}_.-+|*/#:".encode()))


@device_function
def _find(data: np.ndarray, at: int, low: int, high: int) -> int:
    while True:
        found = matches(data, at, low, high)
        if found:
            return at + lowest_one(found)
        at += WINDOW


@kernel_no_alloc
def index_lines(
    data: np.ndarray,
    at: int,
    size: int,
    keys: np.ndarray,
    seen: np.ndarray,
    records: np.ndarray,
    alts: np.ndarray,
) -> tuple[int, int, int]:
    """Describe lines until `records` or `alts` is full, and give how many of each, and the next line.

    `keys` has a row for each FORMAT key: its number and its type. `seen` is room for one line's keys.
    A tab is written at each line's end.
    """
    count = rows = 0
    while at < size and count < len(records) and rows + calls.MOST_ALTS <= len(alts):
        end = _find(data, at, _NEWLINE, _NEWLINE)
        following = end + 1
        while end > at and _BLANK_BYTES[byte(data, end - 1)]:
            end -= 1
        if end > at:
            put_byte(data, end, TAB)
            record = records[count]
            record.start, record.end, record.row = at, end, rows
            if _describe_site(data, record, alts) and _describe_format(data, record, keys, seen):
                record.state = (
                    calls.QUICK if record.gt == 0 and record.ds < 0 and record.alts <= 9 else calls.THOROUGH
                )
            else:
                record.state, record.alts = calls.DECLINED, 0
            rows += record.alts
            count += 1
        at = following
    return count, rows, at


@device_function
def _describe_site(data: np.ndarray, record: Any, alts: np.ndarray) -> bool:
    """Read the eight fixed columns, leaving `record.calls` at FORMAT."""
    at = record.chrom = record.start
    while _NAME_BYTES[byte(data, at)]:
        at += 1
    if at == record.start or byte(data, at) != TAB or byte(data, record.start) == _HASH:
        return False
    record.chrom_end = at
    record.pos = record.alts = 0
    for column in range(1, 8):
        start = at + 1
        if start > record.end:
            return False
        at = _find(data, start, 0, TAB)
        if byte(data, at) != TAB or (
            column <= 4 and not (at > start and calls.is_printable(data, start, at))
        ):
            return False
        if column == 1:
            for place in range(start, at):
                if not is_digit(byte(data, place)) or at - start > 15:
                    return False
                record.pos = 10 * record.pos + byte(data, place) - _ZERO
        elif column == 2:
            record.id, record.id_end = start, at
        elif column == 3:
            record.ref, record.ref_end = start, at
        elif column == 7:
            record.info, record.info_end = start, at
        while column == 4 and start <= at:
            if record.alts == calls.MOST_ALTS:
                return False
            span = alts[record.row + record.alts]
            span.start = span.end = start
            while span.end < at and byte(data, span.end) != COMMA:
                span.end += 1
            start = span.end + 1
            record.alts += 1
    record.calls = at + 1
    return at < record.end


@device_function
def _describe_format(data: np.ndarray, record: Any, keys: np.ndarray, seen: np.ndarray) -> bool:
    at = record.calls
    record.gt = record.ds = -1
    record.kinds = 0
    for field in range(len(seen)):
        if not _A <= byte(data, at) <= _Z:
            return False
        key, kind = 0, TEXT
        while _NAME_BYTES[byte(data, at)] and byte(data, at) != COLON:
            key = key << 8 | byte(data, at)
            at += 1
        for known in range(len(keys)):
            if keys[known, 0] == key:
                kind = keys[known, 1]
        for earlier in range(field):
            if seen[earlier] == key:
                return False
        seen[field] = key
        if kind == UNSUPPORTED:
            return False
        if key == _GT:
            record.gt = field
        elif key == _DS:
            record.ds = field
        record.kinds |= kind << 2 * field
        if byte(data, at) != COLON:
            record.fields, record.calls = field + 1, at + 1
            return byte(data, at) == TAB and at < record.end
        at += 1
    return False


@kernel_no_alloc
def quick_calls(
    data: np.ndarray, records: np.ndarray, codes: np.ndarray, cells: np.ndarray, samples: int
) -> None:
    """Call `LANES` samples a step from four-byte cells such as `0/1<tab>`.

    A line with GT alone is such cells already. Those of other lines are first gathered into `cells`.
    """
    for index in range(len(records)):
        record = records[index]
        if record.state != calls.QUICK:
            continue
        bare = record.fields == 1 and record.end + 1 - record.calls == 4 * samples
        if bare or _gather(data, record, cells, samples):
            at = record.calls if bare else 0
            done = calls.call_cells(data if bare else cells, at, record, codes, samples, True)
            record.state = calls.DONE if done else calls.THOROUGH
        else:
            record.state = calls.THOROUGH


@device_function
def _gather(data: np.ndarray, record: Any, cells: np.ndarray, samples: int) -> bool:
    """Copy each GT, a haploid one doubled, and check the fields after it.

    Whole numbers and lone dots suit a field of any type, so masks can pass them without parsing.
    """
    at, end, fields = record.calls, record.end, record.fields
    for sample in range(samples):
        if at > end:
            return False
        cell, width = word(data, at), 3
        if (cell >> 8 & 255) == COLON or (cell >> 8 & 255) == TAB:
            cell, width = (cell & 255) * 0x10001 | _SLASH << 8, 1
        elif cell >> 24 != COLON and cell >> 24 != TAB:
            return False
        tabs, colons = matches(data, at, TAB, TAB), matches(data, at, COLON, COLON)
        joints = tabs | colons | matches(data, at, COMMA, COMMA)
        lone_dots = matches(data, at, DOT, DOT) & joints << 1 & joints >> 1
        plain = matches(data, at, _ZERO, _ZERO + 9) | joints | lone_dots
        inside = (tabs - 1) & ~tabs
        if tabs and (inside & ~plain) >> width == 0 and count_ones(inside & colons) < fields:
            at += lowest_one(tabs) + 1
        else:
            at = skip_fields(data, at + width, record.kinds, fields) + 1
            if at == 0:
                return False
        put_word(cells, 4 * sample, cell & 0xFFFFFF | TAB << 24)
    return at == end + 1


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
    for index in range(len(records)):
        record = records[index]
        if record.state == calls.THOROUGH:
            calls.clear(record, codes, doses, len(ploidies) // 2)
            done = _read_samples(data, record, codes, ploidies, doses)
            record.state = (
                calls.DONE if done and calls.settle(record, codes, ploidies, doses, keep) else calls.DECLINED
            )


@inline
def _read_samples(
    data: np.ndarray, record: Any, codes: np.ndarray, ploidies: np.ndarray, doses: np.ndarray
) -> bool:
    at, samples = record.calls, len(ploidies) // 2
    for sample in range(samples):
        put_byte(ploidies, 2 * sample, 1)
        put_byte(ploidies, 2 * sample + 1, 0)
        field = 0
        while True:
            if at > record.end or field == record.fields:
                return False
            if field == record.gt:
                at = _read_genotype(data, at, record, codes, ploidies, sample)
            elif field == record.ds:
                at = _read_dosages(data, at, record.alts, doses, samples, sample)
            else:
                at = skip_field(data, at, record.kinds >> 2 * field & 3)
            if at < 0 or (byte(data, at) != COLON and byte(data, at) != TAB):
                return False
            at += 1
            field += 1
            if byte(data, at - 1) == TAB:
                break
    return at == record.end + 1


@inline
def _read_genotype(
    data: np.ndarray, at: int, record: Any, codes: np.ndarray, ploidies: np.ndarray, sample: int
) -> int:
    ploidy = called = 0
    while ploidy < HIGHEST_COUNT:
        ploidy += 1
        if byte(data, at) == DOT:
            at += 1
        else:
            allele, start = 0, at
            while is_digit(byte(data, at)) and allele <= record.alts:
                allele = 10 * allele + byte(data, at) - _ZERO
                at += 1
            if at == start or allele > record.alts:
                return -1
            calls.count_allele(record, codes, len(ploidies) // 2, sample, allele)
            called += 1
        if byte(data, at) != _SLASH and byte(data, at) != _BAR:
            put_byte(ploidies, 2 * sample, ploidy)
            put_byte(ploidies, 2 * sample + 1, called)
            return at
        at += 1
    return -1


@inline
def _read_dosages(data: np.ndarray, at: int, alts: int, doses: np.ndarray, samples: int, sample: int) -> int:
    """A value for each ALT, or one dot for them all."""
    if byte(data, at) == DOT and (byte(data, at + 1) == TAB or byte(data, at + 1) == COLON):
        return at + 1
    for alt in range(alts):
        if alt:
            if byte(data, at) != COMMA:
                return -1
            at += 1
        doses[alt * samples + sample], at = read_dosage(data, at)
        if at < 0:
            return -1
    return at
