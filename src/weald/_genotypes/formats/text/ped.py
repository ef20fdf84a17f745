"""PLINK's text files: a .ped with a line for each sample, and a .map with one for each variant.

Neither says which allele is REF. As in PLINK, it is the commonest, and of two that tie the first in the file.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError
from weald._files import StrPath
from weald._genotypes.formats.sidecars import is_typed_header, map_beside, read_variant_table, sex_codes
from weald._genotypes.formats.text.letters import NUMBERS, UNLISTED, chunks_of, count_alleles
from weald._genotypes.formats.text.rows import PADDING, is_among, key_of, keys_of
from weald._genotypes.formats.text.transposing import transposed
from weald._genotypes.formats.vcf.vectors import byte, word
from weald._genotypes.source import NEGATIVE_POSITION, Chunk, Samples
from weald._jit import device_function, inline, kernel_no_alloc
from weald._opening import explained, read_lines

MOST_ALLELES = 4
TOO_FEW, TOO_MANY, TOO_MANY_ALLELES = 1, 2, 3
_MAP = ("CHROM", "ID", "CM", "POS")
_MISSING = ("0", "N", ".", "NA", "?", "-9")
_SEPARATORS = b' \t,;"\r'
_IS_SEPARATOR = np.isin(np.arange(256), list(_SEPARATORS))
_ALLELE = re.compile(b"[^%b]+" % _SEPARATORS)
# The six fields before the calls: between runs of spaces as PLINK has them, or as a spreadsheet saves them.
_HEADS = [
    re.compile(rb"\s*" + rb'("[^"]*"|\S+)\s+' * 6),
    *(re.compile(rb"([^%b]*)%b" % (mark, mark) * 6) for mark in (b"\t", b",", b";")),
]
_LONGEST_CALL = 64  # bytes, on average over a line


@inline
def _number(keys: np.ndarray, variant: int, key: int) -> int:
    """The allele's number among the variant's first two, or else 0. Which one it is cannot be predicted."""
    return (keys[variant, 0] == key) + 2 * (keys[variant, 1] == key)


@device_function
def _other_number(keys: np.ndarray, variant: int, key: int, missing: np.ndarray) -> int:
    """Find or add a further allele, and give its number: 0 if it is missing, and -1 if there is no room."""
    if is_among(key, missing):
        return 0
    for slot in range(MOST_ALLELES):
        if keys[variant, slot] == key or not keys[variant, slot]:
            keys[variant, slot] = key
            return slot + 1
    return -1


@kernel_no_alloc
def read_pairs(
    line: np.ndarray,
    at: int,
    size: int,
    joined: bool,
    missing: np.ndarray,
    keys: np.ndarray,
    long: np.ndarray,
    pairs: np.ndarray,
) -> tuple[int, int, int]:
    """Read a sample's calls into `pairs`. With `joined`, a call's two letters have no space between them.

    `keys` has each variant's alleles so far, by `key_of`. The key and the span of an allele too long to be
    its own key go into `long`. Gives their count, and for any fault its kind and its variant.
    """
    count = 0
    for variant in range(len(pairs)):
        four = word(line, at)
        if (
            four & 0xFF00FF00 == 0x20002000
            or four & 0xFF00FF00 == 0x09002000
            or four & 0xFF00FF00 == 0x09000900
        ):
            first, second = _number(keys, variant, four & 255), _number(keys, variant, four >> 16 & 255)
            if first * second and at + 3 <= size and not joined and four & 255 and four >> 16 & 255:
                pairs[variant] = first << 4 | second
                at += 4
                continue
        pair = 0
        for _ in range(2):
            while at < size and _IS_SEPARATOR[byte(line, at)]:
                at += 1
            if at >= size:
                return count, TOO_FEW, variant
            start = at
            at += 1
            while at < size and not joined and not _IS_SEPARATOR[byte(line, at)]:
                at += 1
            key = key_of(line, start, at)
            number = _number(keys, variant, key) if key else -1
            if number == 0:
                number = _other_number(keys, variant, key, missing)
                if key < 0 and number > 0:
                    long[count, 0], long[count, 1], long[count, 2] = key, start, at
                    count += 1
            if number < 0:
                return count, TOO_MANY_ALLELES, variant
            pair = pair << 4 | number
        pairs[variant] = pair
        at += at < size and _IS_SEPARATOR[byte(line, at)]
    while at < size and _IS_SEPARATOR[byte(line, at)]:
        at += 1
    return count, TOO_MANY if at < size else 0, 0


def _lines(path: str, variants: int) -> Iterator[tuple[int, bytes]]:
    """The numbered lines that are neither empty nor comments."""
    with explained(path):
        for number, text in read_lines(path, (1 << 20) + _LONGEST_CALL * variants):
            if _ALLELE.search(line := text.encode()) and not line.startswith(b"#"):
                yield number, line


@dataclass(frozen=True)
class PedLines:
    """A .ped for `variants` variants. `head` matches a line's first six fields, and see `read_pairs`."""

    path: str
    variants: int
    head: re.Pattern[bytes]
    joined: bool

    @classmethod
    def of(cls, path: str, variants: int) -> "PedLines":
        """Tell from the first sample's line how the fields are separated."""
        for number, line in _lines(path, variants):
            for head in _HEADS:
                found = head.match(line)
                if found and is_typed_header(_fields(found)):
                    break
                lengths = (
                    Counter(each.end() - each.start() for each in _ALLELE.finditer(line, found.end()))
                    if found
                    else Counter()
                )
                if lengths.total() == 2 * variants or lengths == {2: variants}:
                    return cls(path, variants, head, lengths.total() == variants)
            else:
                raise _wrong_length(path, number, line, variants)
        raise InputError(f"{path}: it has no samples, and so no genotypes.")

    def __iter__(self) -> Iterator[tuple[int, list[str], bytes, int]]:
        """For each sample: its line's number, its six fields, the line, and where the calls start."""
        for number, line in _lines(self.path, self.variants):
            if not (found := self.head.match(line)):
                raise _wrong_length(self.path, number, line, self.variants)
            if not is_typed_header(fields := _fields(found)):
                yield number, fields, line, found.end()


def _fields(found: re.Match[bytes]) -> list[str]:
    return [field.decode().strip().strip('"') for field in found.groups()]


def _wrong_length(path: str, number: int, line: bytes, variants: int) -> InputError:
    return InputError(
        f"{path}, line {number:,}: it has {sum(1 for _ in _ALLELE.finditer(line)):,} fields, but needs "
        f"{6 + 2 * variants:,}: FID, IID, father, mother, sex and trait, and two alleles for each of the "
        f"{variants:,} variants of the .map. The file is cut short, the two do not belong together, or a "
        "name has a space."
    )


@dataclass(frozen=True)
class Ped:
    """A reader with one part."""

    path: str
    map: str
    lines: PedLines
    samples: Samples
    na_values: Sequence[str]
    empty_sites: bool
    scratch: StrPath | None

    @property
    def files(self) -> list[str]:
        return [self.path, self.map]

    def parts(self) -> list[int]:
        return [0]

    def read(self, part: int) -> Iterator[Chunk]:
        sites = read_variant_table(self.map, _MAP).select(["chrom", "pos", "id"])
        keys, texts = np.zeros((len(sites), MOST_ALLELES), np.int64), dict[int, bytes]()
        for start, pairs in transposed(self._pairs(sites, keys, texts), len(sites), self.scratch):
            if not start:
                self._check_alleles(sites, keys, texts)
            own = slice(start, start + len(pairs))
            used = np.flatnonzero(pc.greater_equal(sites[own]["pos"], 0).to_numpy())
            notes, pairs = (
                Counter({NEGATIVE_POSITION: len(pairs) - len(used)}),
                pairs[used] if len(used) < len(pairs) else pairs,
            )
            listed, names = np.full((len(used), NUMBERS), UNLISTED), partial(_names, keys[own][used], texts)
            yield from chunks_of(
                sites[own].take(used), pairs, count_alleles(pairs), listed, names, notes, self.empty_sites
            )

    def _pairs(self, sites: pa.Table, keys: np.ndarray, texts: dict[int, bytes]) -> Iterator[np.ndarray]:
        """A row for each sample. `keys` and `texts` gain the alleles as they are met."""
        missing = keys_of([*_MISSING, *(text for text in self.na_values if text not in set("ACGT1234"))])
        pairs, long = np.empty((1, len(sites)), np.uint8), np.empty((2 * len(sites), 3), np.int64)
        for number, _, line, start in self.lines:
            data = np.frombuffer(line + bytes(PADDING), np.uint8)
            count, fault, variant = read_pairs(
                data, start, len(line), self.lines.joined, missing, keys, long, pairs[0]
            )
            texts |= {key: line[first:last] for key, first, last in long[:count].tolist()}
            if fault == TOO_MANY_ALLELES:
                raise InputError(
                    f"{self.path}, line {number:,}: the variant {sites['id'][variant].as_py()!r} "
                    f"has more than {MOST_ALLELES} alleles. Give any code for missing as --na-value, or use "
                    "a VCF."
                )
            if fault:
                raise _wrong_length(self.path, number, line, len(sites))
            yield pairs

    def _check_alleles(self, sites: pa.Table, keys: np.ndarray, texts: dict[int, bytes]) -> None:
        """What is no base, and mostly comes as a third allele, is an unknown code for missing."""
        crowded = np.flatnonzero(keys[:, 2])
        for key, count in Counter(keys[crowded].ravel().tolist()).most_common(8):
            name = _text(key, texts) if key else "A"
            if not re.fullmatch("[ACGTacgt]+|[1-4]", name) and 2 * count > np.count_nonzero(keys == key):
                variant = sites["id"][int(crowded[(keys[crowded] == key).any(axis=1).argmax()])].as_py()
                raise InputError(
                    f"{self.path}: {name!r} is a third allele at {count:,} of the variants, such "
                    f"as {variant!r}. If it means missing, give --na-value={name!r}. If it is an allele, "
                    "use a VCF."
                )


def _text(key: int, texts: dict[int, bytes]) -> str:
    return (texts[key] if key < 0 else key.to_bytes(8, "little").rstrip(b"\0")).decode(errors="replace")


def _names(keys: np.ndarray, texts: dict[int, bytes], rows: np.ndarray, numbers: np.ndarray) -> pa.Array:
    distinct, places = np.unique(keys[rows, numbers - 1], return_inverse=True)
    return pa.array([_text(key, texts) for key in distinct.tolist()], pa.string()).take(places)


def ped_lines(path: str, map: StrPath | None = None) -> tuple[PedLines, str]:
    """The lines of a .ped, and the path of its .map."""
    found = os.path.abspath(map) if map not in (None, "none") else map_beside(path)
    if found is None:
        raise InputError(f"{path}: it needs a .map of the same name beside it. Give another with --map.")
    if not (variants := len(read_variant_table(found, _MAP))):
        raise InputError(f"{found}: it lists no variants.")
    return PedLines.of(os.path.abspath(path), variants), os.path.abspath(found)


def open_ped(
    path: str, map: StrPath | None, na_values: Sequence[str], empty_sites: bool, scratch: StrPath | None
) -> Ped:
    lines, found = ped_lines(path, map)
    people = [(fields[1], fields[0] or "0", fields[4]) for _, fields, _, _ in lines]
    ids, families, sexes = (list(column) for column in zip(*people, strict=True))
    samples = Samples(ids, families, sex_codes(sexes))
    return Ped(
        os.path.abspath(path),
        found,
        lines,
        samples,
        na_values,
        empty_sites,
        scratch and os.path.abspath(scratch),
    )
