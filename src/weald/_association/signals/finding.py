"""A trait's signals over all the tested variants, contig by contig."""

import operator
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from weald._association.signals.calls import ContigCalls
from weald._association.signals.model import Absorbing, RegionModel, with_own_polygenic_effects
from weald._association.signals.regions import Contig, Region, most_members, regions_of
from weald._association.signals.resolving import Signal, resolve
from weald._blas import one_blas_thread
from weald._genetics.linkage import CONTIG_SHIFT, places
from weald._genotypes.chromosomes import sex_linked
from weald._genotypes.cohort import Genotypes
from weald._genotypes.regions import plain_contig
from weald._linalg.centring import engine_for
from weald._linalg.coding import Coding
from weald._mixed.null_model import NullModel, TraitNull
from weald._mixed.precision import Factored, LowRank
from weald._mixed.ratios import Approximate
from weald._mixed.solvers import Exact, has_factor
from weald._runtime.resources import Resources
from weald._stats.significance import LEVEL
from weald.imru import ThreadsEngine
from weald.imru._once import once

_SAME = 0.5  # the r² from which two classes share a signal
_BYTES_A_CELL = 24  # of a region, with its marks for heterozygotes and its polygenic columns
_KEPT_A_CELL = 6  # bytes of those, for the neighbours' calls
_MOST_TESTS = 1e6  # which gives the usual 5e-8
_MARGIN = 100_000  # beyond the tested variants, within which a cofactor still lies among them


@dataclass(frozen=True)
class Signals:
    """`pips` has every variant's probability of being a cause of one of the `signals`."""

    signals: Sequence[Signal]
    pips: np.ndarray

    @classmethod
    def joined(cls, found: Sequence["Signals"], genotypes: Genotypes, has_classes: bool) -> "Signals":
        """Those of a trait's models, the most significant first.

        A signal of several classes is listed once.
        """
        signals = [signal for own in found for signal in own.signals]
        signals.sort(key=lambda own: own.order)
        if has_classes and signals:
            leads = np.array([signal.lead for signal in signals])
            is_same, kept = r2_on_contigs(genotypes, leads, leads) > _SAME, list[int]()
            for at in range(len(signals)):
                kept += [at] * (not is_same[at, kept].any())
            effects = dict.fromkeys(("beta_joint", "se_joint", "dominance", "variance_explained"), np.nan)
            signals = [replace(signals[at], **effects) for at in kept]  # type: ignore[arg-type]
        return cls(signals, np.max([own.pips for own in found], axis=0))


def r2_on_contigs(genotypes: Genotypes, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[first, second], and 0 for variants on different contigs."""
    contigs, everyone, sides = places(genotypes.variants) >> CONTIG_SHIFT, np.arange(len(genotypes)), []
    for own in (first, second):
        calls = genotypes.select(variants=own).calls(0, len(own))
        (columns,) = Coding.of(genotypes).columns(calls, len(genotypes), everyone, 1)
        sides.append(columns / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-9))
    return (sides[0] @ sides[1].T) ** 2 * (contigs[first, None] == contigs[second])


def by_contig(variants: pa.Table) -> dict[str, np.ndarray]:
    """Each contig's variants in their order along it, by its plain name."""
    names = variants["chrom"].combine_chunks().dictionary_encode()
    plain, numbers = np.unique(list(map(plain_contig, names.dictionary.to_pylist())), return_inverse=True)
    numbers = numbers[names.indices.to_numpy()].astype(int)
    order = np.lexsort((variants["pos"].to_numpy(), numbers))
    return dict(zip(plain.tolist(), np.split(order, np.cumsum(np.bincount(numbers))[:-1]), strict=False))


class SignalFinder:
    """For the tested `genotypes`, whose samples are the null model's."""

    def __init__(self, null: NullModel, genotypes: Genotypes, coverage: float) -> None:
        self._null, self._genotypes, self._coverage = null, genotypes, coverage
        self._contigs, self._kinship_contigs = by_contig(genotypes.variants), by_contig(null.sites)
        self._positions, self._is_sex = genotypes.variants["pos"].to_numpy(), sex_linked(genotypes)
        self._sites, self._shares = null.sites["pos"].to_numpy(), null.sites["share"].to_numpy()
        self._segment_of = null.segments.locate(genotypes.variants)

    def find(self, trait: TraitNull, rows: np.ndarray, classes: int, resources: Resources) -> Signals:
        """`rows` are the trait's, from the scan. It is one of so many `classes` that are tested."""
        samples, contigs = len(trait.fit.y), list(self._each_contig(trait, rows, LEVEL / classes))
        each, engine = (
            _BYTES_A_CELL * samples * most_members(samples),
            engine_for(self._genotypes, resources.engine),
        )
        if engine.remote and not has_factor(trait.mapper) and each <= (engine.memory or each):
            count = min(engine.workers, len(contigs))
        else:
            engine = ThreadsEngine(min(resources.threads, max(resources.spare_memory() // each, 1)))
            count = len(contigs)
        parts = [list(enumerate(contigs))[at::count] for at in range(count)]
        mapper = _Mapper(replace(trait, solver=Exact(None)), self._null.segments.left_out, self._coverage)
        if has_factor(trait.mapper):
            mapper.lock = threading.Lock()
        found = (
            once(engine, "resolve signals", parts, mapper, operator.add, self._genotypes.files)
            if parts
            else []
        )
        signals, pips = [], np.zeros(len(rows), np.float32)
        for at, own, chances in sorted(found, key=lambda own: own[0]):
            signals += [Signal(*fields) for fields in own]
            pips[contigs[at].variants] = chances
        return Signals(signals, pips)

    def _each_contig(self, trait: TraitNull, rows: np.ndarray, level: float) -> Iterator[Contig]:
        null, is_tested = self._null, rows["p_additive"] > 0
        genotypes = self._genotypes[trait.sampled.rows]
        room = _KEPT_A_CELL * len(genotypes) * most_members(len(genotypes))
        for name, variants in self._contigs.items():
            variants = variants[is_tested[variants]]
            if not len(variants) or not trait.sampled.serves(self._is_sex[variants[0]]):
                continue
            positions, own = self._positions[variants], self._kinship_contigs.get(name, np.empty(0, int))
            sites = self._sites[trait.cofactors.variants]
            is_among = (positions[0] - _MARGIN <= sites) & (sites <= positions[-1] + _MARGIN)
            cofactors = np.flatnonzero(np.isin(trait.cofactors.variants, own) & is_among)
            # Variants that are denser than the kinship's are more closely linked too.
            denser = np.sqrt(max(len(variants) / len(own), 1)) if len(own) else 1
            tests = np.clip(null.independent_tests * denser, len(variants) ** 0.5, _MOST_TESTS)
            size = max(int(len(self._sites) * denser**2), len(variants))
            yield Contig(
                ContigCalls(genotypes, variants, room),
                variants,
                positions,
                rows[variants],
                cofactors,
                sites[cofactors],
                level / tests,
                size,
                self._segment_of[variants],
                self._sites[own],
                self._shares[own],
            )


@dataclass
class _Mapper:
    """Fine-maps one trait on some numbered contigs, on a thread or on a cluster's worker."""

    trait: TraitNull
    left_out: np.ndarray
    coverage: float
    lock: AbstractContextManager[Any] = field(default_factory=nullcontext)
    """So that threads do not each make a factor."""

    def __call__(self, contigs: Sequence[tuple[int, Contig]]) -> list[Any]:
        with one_blas_thread():
            return [(number, *self._on(contig)) for number, contig in contigs]

    def _on(self, contig: Contig) -> tuple[list[Any], np.ndarray]:
        """The fields of each signal, as plain values, and each variant's probability of being a cause."""
        signals, put_back, pips = list[Signal](), list[int](), np.zeros(len(contig.variants), np.float32)
        for region in regions_of(contig, self.trait):
            model = RegionModel(self.trait, region, self._precision(contig, region))
            found, pips[region.members] = resolve(model, contig, self.coverage)
            signals, put_back = [*signals, *found], [*put_back, *region.cofactors]
        contig.calls.forget()
        fields = (vars(signal).values() for signal in _with_shares(signals, self.trait, put_back))
        return [[x.item() if isinstance(x, np.generic) else x for x in own] for own in fields], pips

    def _precision(self, contig: Contig, region: Region) -> Factored | LowRank | Absorbing:
        if not isinstance(mapper := self.trait.mapper, Approximate):
            with self.lock:
                return self._whole
        segment = contig.segments[region.members[len(region.members) // 2]]
        precision = mapper.precision(self.trait.cofactors.fit, segment)
        if not self.left_out[segment].any() or not len(contig.kinship_sites):
            return precision
        return with_own_polygenic_effects(precision, contig, region, self.trait)

    @cached_property
    def _whole(self) -> Factored | LowRank:
        return self.trait.mapper.precision(self.trait.cofactors.fit, -1)


def _with_shares(signals: list[Signal], trait: TraitNull, put_back: list[int]) -> list[Signal]:
    """A signal's share of the variance is its covariance with all large effects together, so the shares add
    up.
    """
    cofactors = trait.cofactors
    effects = (
        cofactors.effects * cofactors.fit.unit if trait.log_effects is None else trait.log_effects.copy()
    )
    effects[put_back] = 0
    total = sum((signal.fitted for signal in signals), effects @ cofactors.columns)
    unit = cofactors.fit.unit if trait.liability is None else 1
    variance = trait.liability or np.var(trait.sampled.trait.values / unit)
    shares = [np.mean(signal.fitted / unit * (total / unit)) / variance for signal in signals]
    return [
        replace(signal, fitted=np.empty(0), variance_explained=float(np.clip(share, 0, 1)))
        for signal, share in zip(signals, shares, strict=True)
    ]
