"""Which contigs are sex chromosomes, and each sample's sex: one decision, from names, sexes and calls.

It is made on all that was read, before any filter, and every view of those genotypes shares it. A name such
as X is believed. A number may be anything, since 23 is a person's X and a cow's autosome. There the calls
decide: one sex has a single copy of X, and so is never heterozygous on it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._genotypes.cohort import Genotypes
from weald._genotypes.contig_names import (
    HUMAN_AUTOSOMES,
    UNPLACED,
    Kind,
    is_roman,
    kinds_by_name,
    number_of,
    plink_numbers,
)
from weald._genotypes.packing import rescaling
from weald._genotypes.regions import contigs_of, plain_contig
from weald._log import log

MALE, FEMALE = 1, 2
_PROBES, _PASSES, _COMMON = 256, 8, 0.05  # variants read at a time, until half as many are common
_MOST_SAMPLES, _LAST_NUMBERS, _MOST_NAMED, _FOR_COMPARISON = 2000, 6, 40, 6
_SINGLE, _DOUBLE = 0.2, 0.4
"""Heterozygosity, as a share of the expected. One copy may show a little, from errors and the PAR."""
_FOR_A_GUESS, _FOR_A_SAMPLE, _FOR_A_GROUP = 2, 6, 20
"""How many heterozygous calls must be expected, for their absence to mean something."""
_FEWEST = 5  # samples, since one animal may be homozygous for a whole autosome
_LONGEST_ORGANELLE = 1_000_000


@dataclass(frozen=True)
class Chromosomes:
    """`kinds` has every contig. `sexes` are 1, 2, or 0 for unknown. In birds, the `diploid_sex` is male."""

    kinds: Mapping[str, Kind]
    sexes: np.ndarray
    diploid_sex: int


def chromosomes_of(genotypes: Genotypes) -> Chromosomes:
    """With the sexes of this view's samples."""
    whole, rows = genotypes._once_for_all_views(_decide), genotypes._rows_in_files
    return Chromosomes(whole.kinds, whole.sexes[rows], whole.diploid_sex)


def sexes_of(genotypes: Genotypes) -> np.ndarray:
    """1 for male, 2 for female and 0 for unknown."""
    return chromosomes_of(genotypes).sexes


def lying_on(genotypes: Genotypes, *kinds: Kind) -> np.ndarray:
    """Mark the variants on contigs of these kinds."""
    names = [name for name, kind in chromosomes_of(genotypes).kinds.items() if kind in kinds]
    return pc.is_in(genotypes.variants["chrom"], pa.array(names, pa.string())).to_numpy()


def sex_linked(genotypes: Genotypes) -> np.ndarray:
    """Mark the variants whose calls may differ between the sexes."""
    return lying_on(genotypes, Kind.X, Kind.Y, Kind.PAR)


def autosomal(genotypes: Genotypes) -> np.ndarray:
    """Mark the variants on autosomes, or all if none is."""
    marks = lying_on(genotypes, Kind.AUTOSOME)
    return marks if marks.any() else ~marks


@dataclass(frozen=True)
class _Probed:
    """For each sample, at some variants of one contig: the share that is called and, at the common ones,
    the calls with one ALT allele and with two, each beside the number that equilibrium would give."""

    called: np.ndarray
    ones: np.ndarray
    expected: np.ndarray
    twos: np.ndarray
    expected_twos: np.ndarray
    probes: int

    @classmethod
    def of(cls, genotypes: Genotypes, rows: np.ndarray) -> Self:
        sums, read, probes = np.zeros((5, len(genotypes))), 0, 0
        step = -(-len(rows) // _PROBES)
        for first in np.unique(np.arange(_PASSES) * step // _PASSES):
            for some in np.array_split(rows[first::step], 1 + len(genotypes) // 20_000):
                calls = rescaling(genotypes.scale, 0)[genotypes.codes(some)]
                is_called = calls <= 2
                p = np.where(is_called, calls, 0).sum(axis=1) / np.maximum(2 * is_called.sum(axis=1), 1)
                is_common = np.minimum(p, 1 - p) >= _COMMON
                p, calls, present = p[is_common, None], calls[is_common], is_called[is_common]
                terms = is_called, calls == 1, 2 * p * (1 - p) * present, calls == 2, p * p * present
                sums += [term.sum(axis=0) for term in terms]
                read, probes = read + len(some), probes + len(calls)
            if 2 * probes >= _PROBES:
                break
        return cls(sums[0] / read, sums[1], sums[2], sums[3], sums[4], probes)

    def heterozygosity(self, among: np.ndarray | slice = slice(None)) -> float:
        """As a share of the expected. NaN, which fails every comparison, where too little is expected."""
        expected = self.expected[among].sum()
        return float(self.ones[among].sum() / expected) if expected >= _FOR_A_GROUP else np.nan

    def has_one_copy(self, among: np.ndarray) -> bool:
        """It is written as 0 or 2, or else as 0 or 1."""
        expected = self.expected_twos[among].sum()
        lacks_twos = expected >= _FOR_A_GROUP and self.twos[among].sum() < 0.05 * expected
        return bool(self.heterozygosity(among) < _SINGLE or lacks_twos)

    def copies(self, least_expected: float = _FOR_A_SAMPLE) -> np.ndarray:
        """Each sample's 1 or 2, or 0 where it is in doubt."""
        shown = [self.ones < _SINGLE * self.expected, self.ones > _DOUBLE * self.expected]
        return np.select(shown, [1, 2]) * (self.expected >= least_expected)

    def single_share(self) -> float:
        telling = self.expected >= _FOR_A_SAMPLE
        return float(np.mean(self.copies()[telling] == 1)) if telling.any() else np.nan

    def is_of_one_sex(self, sexes: np.ndarray) -> bool:
        rates = [
            self.called[sexes == sex].mean() for sex in (MALE, FEMALE) if (sexes == sex).sum() >= _FEWEST
        ]
        return len(rates) == 2 and bool(min(rates) < 0.1 * max(rates))


class _Evidence:
    """The calls of some samples on the contigs that are in doubt, and on a few others to compare with."""

    def __init__(self, genotypes: Genotypes, named: Mapping[str, Kind]) -> None:
        self.variants, contigs = genotypes.variants, list(named)
        self.contig = pc.index_in(self.variants["chrom"], pa.array(contigs, pa.string())).to_numpy()
        self.place, sizes = {name: at for at, name in enumerate(contigs)}, np.bincount(self.contig)
        plain = [name for name in contigs if named[name] is Kind.AUTOSOME]
        plain = [name for name in plain if plain_contig(name) not in UNPLACED]
        self.numbers = {name: number for name in plain if (number := number_of(name))}
        words = [name for name in plain if name not in self.numbers and not is_roman(name)]
        self.in_doubt = sorted(self.numbers, key=self.numbers.__getitem__)[-_LAST_NUMBERS:]
        self.in_doubt += sorted(words, key=lambda name: -sizes[self.place[name]])[:_MOST_NAMED]
        self.usual = plain[:: 1 + len(plain) // _FOR_COMPARISON] + self.in_doubt[: _FOR_COMPARISON // 2]
        rows = np.arange(len(genotypes))
        if len(rows) > _MOST_SAMPLES:  # not evenly, since sexes may alternate
            rows = np.sort(np.argsort(rows * 0x9E3779B1 % 2**32)[:_MOST_SAMPLES])
        self.genotypes, self.sexes = genotypes.select(samples=rows), _stated(genotypes)[rows]
        self._probed: dict[str, _Probed] = {}

    def rows(self, name: str) -> np.ndarray:
        return np.flatnonzero(self.contig == self.place[name])

    def __getitem__(self, name: str) -> _Probed:
        if name not in self._probed:
            self._probed[name] = _Probed.of(self.genotypes, self.rows(name))
        return self._probed[name]

    def others(self, name: str) -> list[_Probed]:
        """Contigs that are most likely autosomes. Where the numbers start at 23, some may be Y or MT."""
        least = _SINGLE if min(self.numbers.values(), default=0) > HUMAN_AUTOSOMES else 0
        others = (self[other] for other in dict.fromkeys(self.usual) if other != name)
        return [each for each in others if each.heterozygosity() >= least]

    def chance(self, name: str) -> float:
        """That a sample is homozygous for a whole autosome, as it often is in an inbred line or an F2."""
        return np.nan_to_num(_median([each.single_share() for each in self.others(name)]))

    def others_are_outbred(self, name: str) -> bool | None:
        """None if there are no others."""
        if not (others := self.others(name)):
            return None
        return _median([each.heterozygosity() for each in others]) > _DOUBLE and self.chance(name) <= 0.05

    def parts_the_samples(self, name: str) -> bool:
        """Into some that have one copy and some that have two, as chance would not."""
        probed = self[name]
        between, single, double = np.bincount(probed.copies()[probed.expected >= _FOR_A_SAMPLE], minlength=3)
        by_chance = self.chance(name) * (between + single + double)
        least = max(_FEWEST + 5 * by_chance, 3 * between, 0.02 * double)
        return bool(single >= least and double > between)

    def single_sex(self, name: str) -> int | None:
        """The stated sex that has one copy of the contig, where the other has two."""
        probed, others = self[name], self.others(name)
        fewest = 1 if self.numbers.get(name) == HUMAN_AUTOSOMES + 1 else _FEWEST
        for sex in (MALE, FEMALE):
            own, rest = self.sexes == sex, self.sexes == MALE + FEMALE - sex
            is_enough = own.sum() >= fewest and self.chance(name) ** own.sum() < 1e-6
            is_double = probed.heterozygosity(rest) > _DOUBLE and not probed.has_one_copy(rest)
            is_usual = 2 * sum(each.has_one_copy(own) for each in others) > len(others)  # as in inbred sires
            if is_enough and probed.has_one_copy(own) and is_double and not is_usual:
                return sex
        return None

    def kind(self, name: str) -> Kind:
        """By this contig's calls alone."""
        probed, is_outbred = self[name], self.others_are_outbred(name)
        as_human = plink_numbers(HUMAN_AUTOSOMES).get(self.numbers.get(name, 0))
        as_human = None if max(self.numbers.values(), default=0) > HUMAN_AUTOSOMES + 4 else as_human
        if probed.is_of_one_sex(self.sexes):
            return Kind.Y
        if self.single_sex(name):
            return Kind.X
        if self.parts_the_samples(name) and (as_human is Kind.X if is_outbred is None else is_outbred):
            return Kind.X
        if not (is_outbred and probed.heterozygosity() < _SINGLE and (as_human or probed.probes >= _FEWEST)):
            return Kind.AUTOSOME
        if as_human:
            return Kind.MT if as_human is Kind.PAR else as_human
        is_short = self.variants["pos"].to_numpy()[self.rows(name)].max() < _LONGEST_ORGANELLE
        return Kind.MT if is_short else Kind.X  # in a cohort of bulls, say

    def kinds(self) -> dict[str, Kind]:
        """Of the contigs in doubt. The numbers that follow X are as in PLINK, unless the calls differ."""
        kinds = {name: self.kind(name) for name in self.in_doubt}
        found = {self.numbers[name]: kinds[name] for name in self.in_doubt if name in self.numbers}
        last = min((number - 1 for number, kind in found.items() if kind is Kind.X), default=None)
        if last is None and self._is_human(found):
            last = HUMAN_AUTOSOMES
        if last is None or max(found) > last + 4:
            return kinds
        for name, number in self.numbers.items():
            if number > last:
                kinds[name] = self._after_x(name, plink_numbers(last)[number], kinds[name])
        return kinds

    def _is_human(self, found: Mapping[int, Kind]) -> bool:
        """Without males X looks like an autosome. Y or MT may still show, or a gap where Y would be."""
        has_gap = set(range(1, 23)) < set(self.numbers.values()) and 24 not in found and max(found) > 24
        return has_gap or found.get(24) is Kind.Y or Kind.MT in (found.get(25), found.get(26))

    def _after_x(self, name: str, usual: Kind, by_calls: Kind) -> Kind:
        """Some arrays put the pseudo-autosomal region, or MT, in another place than PLINK does."""
        if usual is Kind.X or by_calls is Kind.Y:
            return usual if usual is Kind.X else by_calls
        groups = [self.sexes == sex for sex in np.unique(self.sexes)]
        least = np.fmin.reduce([self[name].heterozygosity(group) for group in groups])
        if least > _DOUBLE:
            return Kind.PAR
        return Kind.MT if usual is Kind.PAR and least < _SINGLE else usual


def _decide(genotypes: Genotypes) -> Chromosomes:
    named, stated = kinds_by_name(contigs_of(genotypes.variants)), _stated(genotypes)
    is_bird = any(kind is Kind.X and plain_contig(name)[0] == "Z" for name, kind in named.items())
    if genotypes.ploidy > 2 or not named:
        return Chromosomes(named, stated, MALE if is_bird else FEMALE)
    evidence = _Evidence(genotypes, named)
    kinds = named | evidence.kinds()
    if not (xs := [name for name, kind in kinds.items() if kind is Kind.X]):
        return _announced(Chromosomes(kinds, stated, FEMALE), named, stated)
    x = max(xs, key=lambda name: evidence[name].probes)
    is_bird |= named[x] is not Kind.X and evidence.single_sex(x) == FEMALE
    by_copies = np.array([0, FEMALE, MALE] if is_bird else [0, MALE, FEMALE])
    probed, sexes = _Probed.of(genotypes, evidence.rows(x)), stated
    if evidence.others_are_outbred(x) is not False or evidence.parts_the_samples(x):
        is_single = probed.ones < _SINGLE * probed.expected
        sexes = np.where(stated == 0, by_copies[(2 - is_single) * (probed.expected >= _FOR_A_GUESS)], stated)
    if evidence.parts_the_samples(x):
        sure = by_copies[probed.copies(_FOR_A_GROUP)]
        sexes = np.where(sure > 0, sure, sexes)
    return _announced(Chromosomes(kinds, sexes, int(by_copies[2])), named, stated)


def _announced(decided: Chromosomes, named: Mapping[str, Kind], stated: np.ndarray) -> Chromosomes:
    words = {Kind.X: "Z", Kind.Y: "W"} if decided.diploid_sex == MALE else {}
    changed = {name: kind for name, kind in decided.kinds.items() if kind is not named[name]}
    if said := [f"{name} is {words.get(kind, kind.value)}" for name, kind in changed.items()]:
        log.info("By the calls, chromosome %s.", ", ".join(said))
    if differing := np.count_nonzero((stated > 0) & (decided.sexes != stated)):
        log.warning(
            f"The calls on {words.get(Kind.X, 'X')} contradict the stated sex of {differing:,} samples, and "
            "are believed. Check those samples for swaps, as with plink --check-sex."
        )
    return decided


def _stated(genotypes: Genotypes) -> np.ndarray:
    return np.array(genotypes.samples.sexes or [0] * len(genotypes), int)


def _median(values: list[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.median(known)) if known else np.nan
