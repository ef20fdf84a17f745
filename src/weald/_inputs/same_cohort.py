"""Two sets of genotypes of one cohort: which samples are the same, and whether the two agree."""

from dataclasses import dataclass
from itertools import repeat
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._genetics.linkage import evenly
from weald._genotypes.chromosomes import autosomal, lying_on
from weald._genotypes.cohort import Genotypes
from weald._genotypes.contig_names import UNPLACED, Kind
from weald._genotypes.regions import contigs_of, plain_contig
from weald._genotypes.source import Samples
from weald._traits.samples import SampleIndex

_VARIANTS, _SAMPLES = 1000, 1000
_FEWEST_SHARED, _FEWEST_CALLS = 3, 20
_AGREEING = 0.5  # a correlation, which even poorly imputed variants pass


def rows_among(wanted: Samples, found: Samples) -> np.ndarray:
    """The row in `found` of each wanted sample, or -1. Either may have joined FID and IID into one name."""
    if list(wanted.ids) == list(found.ids) and wanted.families == found.families:
        return np.arange(len(found.ids))
    rows = _found_in(found, wanted)
    if (rows < 0).any():
        back = _found_in(wanted, found)
        free = np.flatnonzero((back >= 0) & (rows[back.clip(0)] < 0) & ~np.isin(np.arange(len(back)), rows))
        rows[back[free]] = free
    rows[np.bincount(rows + 1)[rows + 1] > 1] = -1  # one sample cannot be two
    return rows


def _found_in(samples: Samples, wanted: Samples) -> np.ndarray:
    families = wanted.families or repeat(None)
    return np.array(list(map(SampleIndex(samples).find, families, wanted.ids))).clip(-1)


@dataclass(frozen=True)
class CheckVariants:
    """Some `variants` from all over the genome, and the `calls` [samples, variants] of some `rows` at them.

    With all the `contigs`, they show other genotypes to be of other samples, or on another map.
    """

    variants: pa.Table
    rows: np.ndarray
    calls: np.ndarray
    contigs: list[str]

    @classmethod
    def of(cls, genotypes: Genotypes) -> Self:
        rows = evenly(np.arange(len(genotypes)), _SAMPLES)
        some = genotypes.select(
            samples=rows, variants=evenly(np.flatnonzero(autosomal(genotypes)), _VARIANTS)
        )
        contigs = sorted(set(map(plain_contig, contigs_of(genotypes.variants))) - set(UNPLACED))
        return cls(some.variants, rows, some.to_numpy().astype(np.float16), contigs)

    def check(self, genotypes: Genotypes, rows: np.ndarray, source: str) -> None:
        """`rows` has the row in the `genotypes` of each sample of the `source`, or -1."""
        self._check_map(genotypes, source)
        near = np.flatnonzero(pc.is_in(genotypes.variants["pos"], self.variants["pos"]).to_numpy())
        theirs = dict(zip(_sites(genotypes.variants.take(near)), near.tolist(), strict=True))
        pairs = [
            (at, theirs[site]) for at, site in enumerate(_sites(self.variants)) if site[1] and site in theirs
        ]
        if len(pairs) < _FEWEST_SHARED:
            return
        own, other = np.array(pairs)[evenly(np.arange(len(pairs)), 100)].T
        is_there = rows[self.rows] >= 0
        first = self.calls[np.ix_(is_there, own)].astype(float)
        second = genotypes.select(samples=rows[self.rows][is_there], variants=other).to_numpy()
        r = [size for pair in zip(first.T, second.T, strict=True) if (size := _agreement(*pair)) is not None]
        if len(r) >= _FEWEST_SHARED and np.median(r) < _AGREEING:
            raise InputError(
                f"{source}: at the variants that it shares with the tested genotypes, samples of the same ID "
                f"have other calls (r = {np.median(r):.2f}). Check that both are of one cohort, and that "
                "each .fam or .sample file is the one that was written with its calls."
            )

    def _check_map(self, genotypes: Genotypes, source: str) -> None:
        """A variant's place decides what is left out of the kinship for its test."""
        autosomes = contigs_of(genotypes.variants.filter(lying_on(genotypes, Kind.AUTOSOME)))
        placed = set(map(plain_contig, autosomes)) - set(UNPLACED) - {"23"}  # X, in a file of women
        if placed and self.contigs and not placed & set(self.contigs):
            raise InputError(
                f"{source}: its chromosomes are {a_few(self.contigs)}, and the tested variants lie on "
                f"{a_few(autosomes)}. Give them the same names. Test other contigs together with a "
                "chromosome."
            )
        named = self.variants.filter(pc.greater(self.variants["pos"], 0)).drop_null()
        rows = pc.index_in(named["id"], genotypes.variants["id"].combine_chunks())
        ours, theirs = named.filter(rows.is_valid()), genotypes.variants.take(rows.drop_null())
        moved = [
            (name, here[:2], there[:2])
            for name, here, there in zip(ours["id"].to_pylist(), _sites(ours), _sites(theirs), strict=True)
            if here[:2] != there[:2] and here[2] == there[2] and there[1]
        ]
        if len(moved) >= max(_FEWEST_SHARED, 0.5 * len(ours)):
            name, here, there = moved[0]
            raise InputError(
                f"{source}: it has {name} at {here[0]}:{here[1]}, and the tested genotypes have it at "
                f"{there[0]}:{there[1]}. Most others differ too. Put both on one build of the genome."
            )


def _sites(variants: pa.Table) -> list[tuple[str, int, frozenset[str]]]:
    return [
        (plain_contig(row["chrom"]), row["pos"], frozenset((row["ref"], row["alt"])))
        for row in variants.to_pylist()
    ]


def _agreement(first: np.ndarray, second: np.ndarray) -> float | None:
    """Their correlation, whichever allele each counts. None where too little varies to tell."""
    is_called = ~np.isnan(first + second)
    first, second = first[is_called], second[is_called]
    if len(first) < _FEWEST_CALLS or first.var() < 0.05 or not second.var():
        return None
    return abs(float(np.corrcoef(first, second)[0, 1]))
