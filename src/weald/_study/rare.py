"""The study behind `weald rare`: fit the null model, and test each gene's rare variants together."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from weald._association.plan import TestPlan
from weald._association.traits import MixedFindings
from weald._genotypes.cohort import Genotypes
from weald._inputs.genotypes import Filtered
from weald._inputs.notes import Notes
from weald._log import log
from weald._rare import tables
from weald._rare.plan import RarePlan
from weald._rare.scan import scan
from weald._rare.sets.choosing import SetSources, with_signals
from weald._rare.sets.gene_sets import RareSets
from weald._rare.sets.regenie import read_signals
from weald._runtime.resources import Resources
from weald._stats.significance import LEVEL, inflation
from weald._study.each_trait import EachTrait
from weald._study.findings import Studied
from weald._study.from_null import SavedTraits
from weald._study.null_batches import fitted_traits
from weald._study.saved.traits import FittedTrait
from weald._study.trait_runs import TraitRun


@dataclass(frozen=True, kw_only=True)
class RareFindings(Studied):
    """`sets` and `drivers` are the tables of `rare.tsv` and `drivers.tsv`. `variants` counts those tested."""

    sets: pa.Table
    drivers: pa.Table
    variants: int
    mixed: MixedFindings | None

    @cached_property
    def genes(self) -> pa.Table:
        """Each gene's set with the lowest p of any test. The gene with the lowest `p` comes first."""
        sets = self.sets
        least = np.fmin.reduce([sets[x].to_numpy() for x in sets.column_names if x.startswith("p_")])
        order = np.lexsort((least, sets["p"].to_numpy()))
        gene_of = sets["gene"].combine_chunks().dictionary_encode().indices.to_numpy()[order]
        return sets.take(order[np.sort(np.unique(gene_of, return_index=True)[1])])

    @property
    def significant(self) -> int:
        return int((self.genes["q"].to_numpy() <= LEVEL).sum())

    def _figures(self) -> dict[str, Any]:
        found = {"features": self.variants, **self.task.describe(self.observed)}
        value, error = (
            astuple(self.mixed.heritability) if self.mixed and self.mixed.heritability else (None, None)
        )
        found |= {"heritability": value, "heritability_se": error}
        limits = self.sets["max_freq"].to_numpy()
        found["lambda_gc"] = inflation(self.sets["p_burden"].to_numpy()[limits == limits.max()])
        return found | {"genes_tested": len(self.genes), "significant_genes": self.significant}


Write = Callable[[TraitRun, RareFindings], None]


class RareStudy:
    """Reads the genes, masks and signals, which serve every trait."""

    def __init__(self, sources: SetSources, plan: RarePlan, window: int, read: Filtered) -> None:
        self._plan, self._window, self._notes = plan, window, Notes()
        self._sets, self._signals = sources.read(read.genotypes, self._notes), None
        if plan.signals is not None:
            self._signals = read_signals(plan.signals, [read.genotypes, read.background], self._notes)

    def check(self, genotypes: Genotypes) -> None:
        """Refuse what leaves no gene to test, before any model is fitted."""
        RareSets.of(self._sets, genotypes, self._plan.aaf_bins)

    def findings(
        self, trait: FittedTrait, genotypes: Genotypes, whole: Genotypes, resources: Resources
    ) -> RareFindings:
        """The tested `genotypes`, and those of the `whole` genome, have the trait's own samples."""
        plain, notes = trait.described, trait.described.notes
        has_cases = plain.task.name != "regression" and plain.task.classes < 3
        notes.filtered += self._notes.filtered
        notes.methods += self._notes.methods
        notes.details |= self._notes.details
        with resources.timed("test"):
            genotypes.stats(resources.engine)
            sets = RareSets.of(self._sets, genotypes, self._plan.aaf_bins)
            if self._signals is not None:
                source, variants = self._signals
                sets = with_signals(sets, (genotypes, whole)[source].select(variants=variants), self._window)
                notes.add_method(
                    f"Each gene was tested given the signals within {self._window / 1000:,g} kb of it, of "
                    f"which {len(sets.signals):,} of the {len(sets.genes):,} genes have any."
                )
            count = int(np.count_nonzero(np.bincount(sets.variants)))
            log.info("Testing %s rare variants in %s genes.", f"{count:,}", f"{len(sets.genes):,}")
            notes.filtered.append(
                (genotypes.shape[1] - count, "variants were in no gene, mask or frequency bin")
            )
            tested = tables.in_genome_order(scan(trait.null, genotypes, sets, resources), sets)
            return RareFindings(
                **{each.name: getattr(plain, each.name) for each in fields(Studied)},
                sets=tables.sets_table(tested, sets, has_cases),
                drivers=tables.drivers_table(tested, sets, genotypes, has_cases),
                variants=count,
                mixed=plain.mixed,
            )


def study_genes(
    each: EachTrait, sources: SetSources, plan: RarePlan, testing: TestPlan, pcs: int, write: Write
) -> None:
    read = each.genotypes()
    with each.resources.timed("read"):
        study = RareStudy(sources, plan, testing.window, read)
        read.genotypes.stats(each.resources.engine)
        study.check(read.genotypes)
    for traits in fitted_traits(each, testing, pcs, each.runs()):
        for run, trait in traits:
            with each.working_on(run):
                assert run.cohort.genotypes is not None
                write(
                    run, study.findings(trait, run.cohort.genotypes, run.cohort.whole_genome, run.resources)
                )


def study_genes_of_saved(saved: SavedTraits, sources: SetSources, plan: RarePlan, write: Write) -> None:
    read = saved.read
    with saved.runs.resources.timed("read"):
        study = RareStudy(sources, plan, saved.testing.window, read)
    for traits, genotypes in saved.batches():
        for run, trait in traits:
            with saved.runs.working_on(run):
                own = genotypes[trait.null.traits[0].sampled.rows]
                write(run, study.findings(trait, own, own, run.resources))
