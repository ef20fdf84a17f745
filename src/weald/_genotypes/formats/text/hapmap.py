"""HapMap, as TASSEL and GAPIT have it: a row for each marker, with eleven columns before its calls."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._frames.options import NA_VALUES
from weald._frames.table_file import TableFile, open_table
from weald._frames.text.blocks import Span
from weald._frames.text.head import plain_name
from weald._genotypes.formats.text import rows as text
from weald._genotypes.formats.text.letters import NUMBERS, UNLISTED, chunks_of, count_alleles
from weald._genotypes.formats.text.places import contigs, positions
from weald._genotypes.formats.text.rows import (
    ends_line,
    is_absent,
    is_among,
    key_of,
    keys_of,
    next_cell,
    rest_of_line,
    start_row,
)
from weald._genotypes.formats.vcf.vectors import byte, put_byte
from weald._genotypes.source import Chunk, Samples
from weald._jit import kernel_no_alloc

UNLISTED_ALLELE = "markers had calls of an allele that their `alleles` column lacks"
_LETTERS = "NACGT+-IDB0"  # in the order of their numbers. 0 is a call of + and -, and no allele
_MISSING = "NX?.0"
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_PLUS, _MINUS, _BOTH = map(_LETTERS.index, "+-0")
_WRONG = 255
_SLASH, _BAR, _COLON = b"/|:"
_ADVICE = (
    "HapMap has two letters such as AG, or one of IUPAC's such as R, and N or NN for a missing call. For "
    "numbers, give --map none. For a code that means missing, give --na-value."
)


@cache
def pair_table() -> np.ndarray:
    """From a cell's first two bytes, as one number, to its pair. A shorter cell has zeros for the rest."""
    numbers = {letter: number for number, letter in enumerate(_LETTERS[:-1])} | dict.fromkeys(_MISSING, 0)
    pairs = {a + b: numbers[a] << 4 | numbers[b] for a, b in product(numbers, repeat=2)}
    pairs |= {letter: pairs[2 * letter] for letter in "ACGT+-NX?."} | {"": 0, "NA": 0, "0": _BOTH * 17}
    pairs |= {letter: pairs[both] for letter, both in _IUPAC.items()}
    pairs |= {cell.lower(): pair for cell, pair in pairs.items()}
    table = np.full(1 << 16, _WRONG, np.uint8)
    for cell, pair in pairs.items():
        table[int.from_bytes(cell.encode(), "little")] = pair
    return table


@kernel_no_alloc
def read_pairs(
    table: np.ndarray,
    missing: np.ndarray,
    data: np.ndarray,
    size: int,
    delimiter: int,
    spans: np.ndarray,
    pairs: np.ndarray,
) -> tuple[int, int, int, int]:
    """A kernel for `read_rows`. `table` is the `pair_table`, and `missing` has other cells' keys."""
    at = row = 0
    samples = pairs.shape[1]
    while at < size:
        end, is_empty = rest_of_line(data, at, delimiter)
        if is_empty:
            at = end + 1
            continue
        calls = start_row(data, at, delimiter, spans[row]) if row < len(pairs) else -1
        if calls < 0:
            return row, text.TOO_FEW, at, 0
        line, at = at, calls
        for sample in range(samples):
            first, second = byte(data, at), byte(data, at + 1)
            if byte(data, at + 2) == delimiter and byte(table, first | second << 8) != _WRONG and second:
                pair, following = byte(table, first | second << 8), at + 3
            elif second == delimiter and byte(table, first) != _WRONG and first:
                pair, following = byte(table, first), at + 2
            else:
                start, end, stop = next_cell(data, at, delimiter)
                if is_absent(data, start, delimiter):
                    return row, text.TOO_FEW, line, 0
                pair, following, joint = _WRONG, stop + 1, byte(data, start + 1)
                if end - start <= 2 and (start == end or byte(data, end - 1)):
                    pair = byte(table, key_of(data, start, end))
                elif end - start == 3 and ((joint == _SLASH) | (joint == _BAR) | (joint == _COLON)):
                    pair = byte(table, byte(data, start) | byte(data, start + 2) << 8)
                if pair == _WRONG and not is_among(key_of(data, start, end), missing):
                    return row, text.WRONG_CELL, start, sample
                pair = 0 if pair == _WRONG else pair
            if ends_line(byte(data, following - 1)) and sample + 1 < samples:
                return row, text.TOO_FEW, line, 0
            put_byte(pairs, row * samples + sample, pair)
            at = following
        at, is_empty = rest_of_line(data, at - 1, delimiter)
        if not is_empty:
            return row, text.TOO_MANY, line, 0
        row += 1
    return row, 0, 0, 0


@dataclass(frozen=True)
class HapMap:
    """A marker's name is before the column `alleles`, and its place after it. Calls start at `lead`."""

    path: str
    file: TableFile
    alleles: int
    lead: int
    na_values: tuple[str, ...]
    empty_sites: bool

    @property
    def samples(self) -> Samples:
        return Samples(list(self.file.names[self.lead :]))

    def parts(self) -> list[Span]:
        return text.parts_of(self.file)

    def read(self, part: Span) -> Iterator[Chunk]:
        kernel = partial(read_pairs, pair_table(), keys_of([*NA_VALUES, *self.na_values]))
        for rows in text.read_rows(self.file, part, self.lead, np.uint8, kernel, _ADVICE):
            written = rows.text(self.alleles).dictionary_encode()
            listed = np.array(list(map(_listed, written.dictionary.to_pylist())))[written.indices.to_numpy()]
            counts = _without_gaps(rows.cells, listed)
            is_seen = counts > 0
            is_seen[:, 0] = False
            # Where the calls belie the column, as they do in real files, only what they show is an allele.
            belied = (listed < UNLISTED).any(axis=1) & (is_seen & (listed == UNLISTED)).any(axis=1)
            listed[belied[:, None] & ~is_seen] = UNLISTED
            notes = Counter({UNLISTED_ALLELE: int(belied.sum())})
            yield from chunks_of(
                self._sites(rows), rows.cells, counts, listed, _names, notes, self.empty_sites
            )

    def _sites(self, rows: text.TextRows) -> pa.Table:
        ids, column = rows.text(self.alleles - 1), self.alleles + 2
        pos = positions(rows.text(column), self.file.layout.decimal, partial(rows.place, column=column))
        ids = pc.if_else(pc.is_in(ids, pa.array(["", ".", "NA"])), None, ids)
        return pa.table({"chrom": contigs(rows.text(self.alleles + 1)), "pos": pos, "id": ids})


@lru_cache(1024)
def _listed(alleles: str) -> list[int]:
    """Each allele's place in a cell such as A/G, by its number."""
    letters = [letter for letter in re.split(r"\s*[/|]\s*", alleles.upper()) if letter in set(_LETTERS[1:-1])]
    return [letters.index(letter) if letter in letters else UNLISTED for letter in _LETTERS.ljust(NUMBERS)]


def _without_gaps(pairs: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Settle what - and 0 mean, in place, and count the alleles.

    They are a deletion and a heterozygous indel at a marker that lists - or has a +. Elsewhere they are
    what several programs write for a missing call.
    """
    counts = count_alleles(pairs)
    is_indel = (listed[:, _MINUS] < UNLISTED) | (listed[:, _PLUS] < UNLISTED) | (counts[:, _PLUS] > 0)
    doubtful = counts[:, [0, _MINUS, _BOTH]].any(axis=1)
    for indel in (False, True):
        numbers = np.arange(NUMBERS, dtype=np.uint8)
        numbers[[_MINUS, _BOTH]] = _MINUS * indel
        table = (numbers[:, None] << 4 | numbers).ravel()
        table[_BOTH * 17] = (_PLUS << 4 | _MINUS) * indel
        if len(rows := np.flatnonzero(doubtful & (is_indel == indel))):
            pairs[rows] = settled = table[pairs[rows]]
            counts[rows] = count_alleles(settled)
    return counts


def _names(rows: np.ndarray, numbers: np.ndarray) -> pa.Array:
    return pa.array(list(_LETTERS)).take(numbers)


def open_hapmap(path: str, sheet: str | None, na_values: tuple[str, ...], empty_sites: bool) -> HapMap:
    file = open_table(path, header=True, sheet=sheet)
    names = [plain_name(name) for name in file.names[:16]]
    alleles = names.index("alleles") if "alleles" in names[1:] else 1
    last = next((at for at, name in enumerate(names) if name in ("qccode", "qc")), alleles + 9)
    is_usual = "qccode" in names or "qc" in names or "".join(names[last - 1 : last]).startswith("panel")
    if not is_usual or last < alleles + 2:
        raise InputError(
            f"{path}: HapMap starts with the eleven columns rs#, alleles, chrom, pos, strand, assembly#, "
            f"center, protLSID, assayLSID, panelLSID and QCcode, but this has {a_few(file.names, 11)}. Add "
            "those that it lacks, filled with NA."
        )
    text.check_named(file, last + 1, "sample")
    return HapMap(os.path.abspath(path), file, alleles, last + 1, tuple(na_values), empty_sites)
