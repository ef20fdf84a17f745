"""One pass over the genes, for one trait."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from weald._blas import one_blas_thread
from weald._genotypes.chromosomes import sex_linked
from weald._genotypes.cohort import Genotypes
from weald._linalg.carriers import Carriers
from weald._linalg.centring import engine_for
from weald._linalg.operator import stripes_of
from weald._mixed.null_model import NullModel, TraitNull
from weald._mixed.relatedness import Relatedness
from weald._mixed.segments import Segments
from weald._mixed.solvers import has_factor
from weald._rare.scores import CarrierScorer
from weald._rare.sets.gene_sets import RareSets
from weald._rare.tests import P_NAMES, Gene, GeneTester, gene_p
from weald._runtime.progress import Steps
from weald._runtime.resources import Resources
from weald.imru import ThreadsEngine
from weald.imru._once import once

EXPLAINED_BELOW = 1e-3
"""A gene with a lower p has its variants tested one by one."""
_LEFT_OUT, _MOST_ALONE = 5, 1000
_VARIANTS_A_PIECE = 256
Piece = tuple[int, bool, np.ndarray]
"""A segment, whether it is on a sex chromosome, and some of its genes."""


@dataclass(frozen=True)
class TestedGene:
    """`rows` has the type `SETS`, with a row for each of the gene's `sets`: a mask, a bin and a size.

    A gene with a low `p` has `drivers`: the entries of its best set, and for each the row of a set that has
    only it. For the first few it also has the gene's `p_without` that variant.
    """

    number: int
    sets: Sequence[tuple[str, float, int]]
    rows: np.ndarray
    p: float
    drivers: tuple[np.ndarray, np.ndarray, np.ndarray] | None


def scan(null: NullModel, genotypes: Genotypes, sets: RareSets, resources: Resources) -> list[TestedGene]:
    """The `null` has one trait's models: for each class, and for the sex chromosomes."""
    traits, segments = null.traits, null.segments
    first = sets.variants[sets.edges[:-1]]
    pieces = []
    for segment, is_sex, genes in segments.grouped(
        genotypes.variants.take(first), sex_linked(genotypes)[first]
    ):
        cuts = np.flatnonzero(np.diff(np.diff(sets.edges)[genes].cumsum() // _VARIANTS_A_PIECE)) + 1
        pieces += [(segment, is_sex, own) for own in np.split(genes, cuts)]
    is_factored = any(has_factor(own.solver) for own in traits)
    engine = ThreadsEngine(1) if is_factored else engine_for(genotypes, resources.engine)
    count = min(len(pieces), engine.workers)
    parts = [pieces[len(pieces) * at // count : len(pieces) * (at + 1) // count] for at in range(count)]
    with resources.progress("Testing genes") as report:
        scanner = _Scanner(traits, segments, genotypes, sets, Steps(report, len(pieces)))
        found = once(engine, "test genes", parts, scanner, operator.add, genotypes.files)
    return [TestedGene(*own) for own in sorted(found, key=lambda own: own[0])]


class _Scanner:
    def __init__(
        self,
        traits: Sequence[TraitNull],
        segments: Segments,
        genotypes: Genotypes,
        sets: RareSets,
        steps: Steps,
    ) -> None:
        self._traits, self._segments, self._genotypes, self._sets = traits, segments, genotypes, sets
        self._testers, self._steps = [GeneTester(trait) for trait in traits], steps

    def __call__(self, pieces: Sequence[Piece]) -> list[Any]:
        results, last, models = [], None, list[tuple[GeneTester, CarrierScorer]]()
        with one_blas_thread():
            relatives = [Relatedness(own, self._segments) for own in self._traits]
            for segment, is_sex, numbers in self._steps.each(pieces):
                if last != (last := (segment, is_sex)):
                    models.clear()  # before the next take their room
                    models += [
                        (tester, CarrierScorer(trait, segment, own))
                        for trait, tester, own in zip(self._traits, self._testers, relatives, strict=True)
                        if trait.sampled.serves(is_sex)
                    ]
                results += [self._test(number, gene, models) for number, gene in self._read(numbers)]
        return results

    def _read(self, numbers: np.ndarray) -> Iterator[tuple[int, Gene]]:
        sets, genotypes, start = self._sets, self._genotypes, 0
        entries = np.concatenate([np.arange(*sets.edges[at : at + 2]) for at in numbers])
        stripes = stripes_of(entries, genotypes)
        read = Carriers.joined(
            [Carriers.read(genotypes, sets.variants[own], sets.counts_ref[own]) for own in stripes]
        )
        for number in numbers.tolist():
            own, near = slice(*sets.edges[number : number + 2]), sets.signals.get(number)
            signals = (
                None if near is None else Carriers.read(sets.signal_calls, near, np.zeros(len(near), bool))
            )
            variants, start = read.between(start, start + own.stop - own.start), start + own.stop - own.start
            yield number, Gene(variants, sets.frequencies[own], sets.copies[own], genotypes.ploidy, signals)

    def _test(self, number: int, gene: Gene, models: Sequence[tuple[GeneTester, CarrierScorer]]) -> Any:
        listed = self._sets.sets_of(number)
        distinct = {own.tobytes(): own for _, _, own in listed}
        place, members = {key: at for at, key in enumerate(distinct)}, list(distinct.values())
        rows, p = _joined(gene, members, models)
        drivers = None
        if p < EXPLAINED_BELOW:
            best = members[int(np.nanargmin([gene_p(rows[at : at + 1]) for at in range(len(rows))]))]
            drivers = _drivers(gene, best, members, models)
            drivers = (drivers[0] + self._sets.edges[number], *drivers[1:])
        names = [(mask, limit, len(own)) for mask, limit, own in listed]
        return number, names, rows[[place[own.tobytes()] for _, _, own in listed]], p, drivers


def _joined(
    gene: Gene, sets: Sequence[np.ndarray], models: Sequence[tuple[GeneTester, CarrierScorer]]
) -> tuple[np.ndarray, float]:
    """Several classes get Bonferroni's correction, and no effect."""
    found = [tester.test(gene, sets, scorer) for tester, scorer in models]
    rows, p = found[0], np.minimum(np.fmin.reduce([gene_p(own) for own in found]) * len(found), 1)
    if len(found) > 1:
        for name in P_NAMES:
            rows[name] = np.minimum(np.fmin.reduce([own[name] for own in found]) * len(found), 1)
        rows["beta"] = rows["se"] = np.nan
    return rows, float(p)


def _drivers(
    gene: Gene,
    best: np.ndarray,
    sets: Sequence[np.ndarray],
    models: Sequence[tuple[GeneTester, CarrierScorer]],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    best = best[np.argsort(-gene.copies[best], kind="stable")[:_MOST_ALONE]]
    pieces = np.array_split(best[:, None], -(-len(best) // 50))
    alone = np.concatenate([_joined(gene, list(own), models)[0] for own in pieces])
    order, without = np.argsort(alone["p_burden"], kind="stable"), np.full(len(best), np.nan)
    for rank, variant in enumerate(best[order[:_LEFT_OUT]]):
        left = {rest.tobytes(): rest for own in sets if len(rest := own[own != variant])}
        without[rank] = _joined(gene, list(left.values()), models)[1] if left else 1
    return best[order], alone[order], without
