"""HapMap, as TASSEL and GAPIT have it: a row for each marker, with up to eleven columns beside its calls."""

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
from weald._frames.text.blocks import Span
from weald._genotypes.formats.text import rows as text
from weald._genotypes.formats.text.columns import (
    MISSING_WORDS,
    first_cells,
    open_genotype_table,
    sort_columns,
)
from weald._genotypes.formats.text.letters import NUMBERS, UNLISTED, chunks_of, count_alleles
from weald._genotypes.formats.text.marker_map import ROLES, bare_name, roles_of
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
UNCLEAR_INDEL = "markers had over two alleles, so their heterozygous indels (0) were read as missing"
_ROLES = ("id", "alleles", "chrom", "pos")
_LETTERS = "NACGT+-IDB0"  # in the order of their numbers. 0 is a heterozygous indel, and no allele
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
    for case in (str.lower, str.capitalize, lambda cell: cell.capitalize().swapcase()):
        pairs |= {case(cell): pair for cell, pair in pairs.items()}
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
    """`roles` has the columns of a marker's `id`, `alleles`, `chrom` and `pos`."""

    path: str
    columns: text.Columns
    roles: dict[str, int]
    na_values: tuple[str, ...]
    empty_sites: bool

    @property
    def samples(self) -> Samples:
        return Samples(self.columns.names)

    def parts(self) -> list[Span]:
        return text.parts_of(self.columns.file)

    def read(self, part: Span) -> Iterator[Chunk]:
        kernel = partial(read_pairs, pair_table(), keys_of([*MISSING_WORDS, *self.na_values]))
        for rows in text.read_rows(self.columns, part, np.uint8, kernel, _ADVICE):
            written = rows.text(self.roles["alleles"]).dictionary_encode()
            listed = np.array(list(map(_listed, written.dictionary.to_pylist())))[written.indices.to_numpy()]
            counts, unclear = _without_gaps(rows.cells, listed)
            is_seen = counts > 0
            is_seen[:, 0] = False
            # Where the calls belie the column, as they do in real files, only what they show is an allele.
            belied = (listed < UNLISTED).any(axis=1) & (is_seen & (listed == UNLISTED)).any(axis=1)
            listed[belied[:, None] & ~is_seen] = UNLISTED
            notes = Counter({UNLISTED_ALLELE: int(belied.sum()), UNCLEAR_INDEL: unclear})
            yield from chunks_of(
                self._sites(rows), rows.cells, counts, listed, _names, notes, self.empty_sites
            )

    def _sites(self, rows: text.TextRows) -> pa.Table:
        ids, column = rows.text(self.roles["id"]), self.roles["pos"]
        pos = positions(
            rows.text(column), self.columns.file.layout.decimal, partial(rows.place, column=column)
        )
        ids = pc.if_else(pc.is_in(ids, pa.array(["", ".", "NA"])), None, ids)
        return pa.table({"chrom": contigs(rows.text(self.roles["chrom"])), "pos": pos, "id": ids})


@lru_cache(1024)
def _listed(alleles: str) -> list[int]:
    """Each allele's place in a cell such as A/G, by its number."""
    letters = [letter for letter in re.split(r"\s*[/|]\s*", alleles.upper()) if letter in set(_LETTERS[1:-1])]
    return [letters.index(letter) if letter in letters else UNLISTED for letter in _LETTERS.ljust(NUMBERS)]


def _without_gaps(pairs: np.ndarray, listed: np.ndarray) -> tuple[np.ndarray, int]:
    """Settle what - and 0 mean, in place. Give the alleles' counts, and the markers where 0 is unclear.

    At a marker that lists - or has a +, they are a deletion and one copy of each of its two alleles.
    Elsewhere they are what several programs write for a missing call.
    """
    counts = count_alleles(pairs)
    is_indel = (listed[:, _MINUS] < UNLISTED) | (listed[:, _PLUS] < UNLISTED) | (counts[:, _PLUS] > 0)
    doubtful = np.flatnonzero(counts[:, [0, _MINUS, _BOTH]].any(axis=1))
    meanings = np.zeros(len(pairs), np.uint8)
    for row in np.flatnonzero(is_indel & (counts[:, _BOTH] > 0)):
        meanings[row] = _heterozygote(listed[row], counts[row])
    unclear = int((is_indel & (counts[:, _BOTH] > 0) & (meanings == 0)).sum())
    for indel, meaning in set(zip(is_indel[doubtful].tolist(), meanings[doubtful].tolist(), strict=True)):
        numbers = np.arange(NUMBERS, dtype=np.uint8)
        numbers[[_MINUS, _BOTH]] = _MINUS * indel
        table = (numbers[:, None] << 4 | numbers).ravel()
        table[_BOTH * 17] = meaning
        rows = doubtful[(is_indel[doubtful] == indel) & (meanings[doubtful] == meaning)]
        pairs[rows] = settled = table[pairs[rows]]
        counts[rows] = count_alleles(settled)
    return counts, unclear


def _heterozygote(listed: np.ndarray, counts: np.ndarray) -> int:
    """The pair of a marker's two alleles, or 0 if it has more."""
    seen = {number for number in range(1, _BOTH) if counts[number]}
    known = seen.union(np.flatnonzero(listed < UNLISTED).tolist())
    alleles = {_PLUS, _MINUS} if len(known) < 2 else known
    if len(alleles) > 2 and not seen <= {*np.flatnonzero(listed < UNLISTED).tolist()}:
        alleles = seen  # the calls belie the column
    return min(alleles) << 4 | max(alleles) if len(alleles) == 2 else 0


def _names(rows: np.ndarray, numbers: np.ndarray) -> pa.Array:
    return pa.array(list(_LETTERS)).take(numbers)


def open_hapmap(path: str, sheet: str | None, na_values: tuple[str, ...], empty_sites: bool) -> HapMap:
    file = open_genotype_table(path, sheet)
    names, cells, is_call = list(map(bare_name, file.names)), first_cells(file), partial(_is_call, na_values)
    roles = roles_of(file.names) | {"alleles": names.index("alleles") if "alleles" in names else 1}
    known = {at for at, name in enumerate(names) if ROLES.get(name) == "unused"}
    first = roles["alleles"] - 1
    # In the usual order of the eleven columns, their names do not matter.
    if 0 <= first < len(names) - 10 and re.search(
        "panel[a-z]* |qc(code)?$", " ".join(names[first + 9 : first + 11])
    ):
        is_in_order = all(roles.get(role, first + at) == first + at for at, role in enumerate(_ROLES[2:], 2))
        if is_in_order:
            roles = {role: first + at for at, role in enumerate(_ROLES)} | roles
            lacks_last = any(map(is_call, cells[first + 10])) and not names[first + 10].startswith("qc")
            known.update(range(first + 11 - lacks_last))
    elif "alleles" not in names:
        del roles["alleles"]
    if not roles.keys() >= set(_ROLES):
        raise InputError(
            f"{path}: HapMap needs the columns rs#, alleles, chrom and pos, but this has "
            f"{a_few(file.names, 11)}. Add or rename them."
        )
    roles = {role: roles[role] for role in _ROLES}
    known |= {*roles.values(), *file.layout.unnamed & {0}}
    columns = sort_columns(file, cells, known, is_call, "sample")
    return HapMap(os.path.abspath(path), columns, roles, tuple(na_values), empty_sites)


def _is_call(na_values: tuple[str, ...], cell: str) -> bool | None:
    letters = (cell[::2] if len(cell) == 3 and cell[1] in "/|:" else cell).encode()
    pair = pair_table()[int.from_bytes(letters, "little")] if len(letters) < 3 else _WRONG
    return None if not pair or cell in (*MISSING_WORDS, *na_values) else bool(pair != _WRONG)
