"""What a contig's name says of how it is inherited."""

import re
from collections.abc import Collection
from enum import Enum

from weald._genotypes.regions import plain_contig

HUMAN_AUTOSOMES = 22
UNPLACED = ("0", ".", "", "NA", "U", "UN", "UNK", "UNKNOWN")


class Kind(Enum):
    """A bird's Z counts as `X`, and its W as `Y`. `PAR` is the pseudo-autosomal part that the two share."""

    AUTOSOME = "an autosome"
    X = "X"
    Y = "Y"
    PAR = "the pseudo-autosomal region"
    MT = "MT"


PLINK_ORDER = (Kind.X, Kind.Y, Kind.PAR, Kind.MT)
"""PLINK gives these the four numbers after a species' last autosome."""

_PIECE = r"([_.-].*)?"  # as in chrX_KI270880v1_alt
_NAMES = {
    Kind.PAR: r"XY|ZW|(X[_.-]?)?PAR[_.-]?[12]?",
    Kind.X: rf"[XZ][LR]?{_PIECE}|NC_000023(\.\d+)?",
    Kind.Y: rf"[YW]{_PIECE}|NC_000024(\.\d+)?",
    Kind.MT: r"MT(DNA)?|MITO.*|PT|PLTD|CP|CHLORO.*|NC_012920(\.\d+)?",
}


def number_of(name: str) -> int | None:
    bare = plain_contig(name)
    return int(bare) if bare.isdecimal() and len(bare) < 4 else None


def is_roman(name: str) -> bool:
    return bool(re.fullmatch("[IVX]+", plain_contig(name)))


def kinds_by_name(contigs: Collection[str]) -> dict[str, Kind]:
    """Among Roman numerals, as in yeast, X is ten. A number says nothing by itself."""
    plain = {name: plain_contig(name) for name in contigs}
    numerals = {"X"} if {"VIII", "IX", "XI", "XII"} & set(plain.values()) else set()
    return {name: Kind.AUTOSOME if bare in numerals else _kind_of(bare) for name, bare in plain.items()}


def _kind_of(bare: str) -> Kind:
    return next((kind for kind, names in _NAMES.items() if re.fullmatch(names, bare)), Kind.AUTOSOME)


def plink_numbers(autosomes: int) -> dict[int, Kind]:
    return dict(enumerate(PLINK_ORDER, autosomes + 1))


def common_names(own: Collection[str], others: Collection[str]) -> dict[str, str]:
    """For matching two files, given their plain contigs: X, Y or MT for each of `own` that stands for one.

    Where the other file names them, the numbers after its last autosome are PLINK's. Otherwise people's are.
    """
    last, theirs = max(filter(None, map(number_of, others)), default=0), kinds_by_name(others)
    numbers = plink_numbers(HUMAN_AUTOSOMES)
    if last and Kind.X in theirs.values() and (last > HUMAN_AUTOSOMES or str(HUMAN_AUTOSOMES + 1) not in own):
        numbers = plink_numbers(last)
    words = {Kind.X: "X", Kind.PAR: "X", Kind.Y: "Y", Kind.MT: "MT"}
    words |= {Kind.X: "Z", Kind.PAR: "Z", Kind.Y: "W"} if "Z" in others else {}
    kinds: dict[str, Kind] = {name: kind for name, kind in kinds_by_name(own).items() if kind is Kind.PAR}
    kinds |= {str(number): kind for number, kind in numbers.items()}
    return {name: words[kind] for name, kind in kinds.items()}


def may_be_haploid(contig: str) -> bool:
    """For a reader, which has not seen the calls yet: by its name, or by PLINK's number in people."""
    by_number = plink_numbers(HUMAN_AUTOSOMES).get(number_of(contig) or 0)
    return (by_number or _kind_of(plain_contig(contig))) in (Kind.X, Kind.Y, Kind.MT)
