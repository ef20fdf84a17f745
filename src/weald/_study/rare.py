"""The study behind `weald rare`: fit the null model, and test each gene's rare variants together."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from weald._association.plan import TestPlan
from weald._association.traits import MixedFindings
from weald._genotypes.cohort import Genotypes
from weald._inputs.notes import Notes
from weald._log import log
from weald._mixed.null_model import TraitNull
from weald._mixed.segments import Segments
from weald._rare import tables
from weald._rare.plan import RarePlan
from weald._rare.scan import scan
from weald._rare.sets.choosing import SetSources, with_signals
from weald._rare.sets.gene_sets import RareSets
from weald._rare.sets.regenie import read_signals
from weald._runtime.resources import Resources
from weald._stats.significance import LEVEL, inflation
from weald._study.checks import described
from weald._study.each_trait import EachTrait, TraitRun
from weald._study.findings import Findings, Studied
from weald._study.nulls import batches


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


class RareStudy:
    """Reads the genes and masks, which serve every trait. `whole` has the untested variants too."""

    def __init__(
        self, sources: SetSources, plan: RarePlan, window: int, genotypes: Genotypes, whole: Genotypes
    ) -> None:
        self._plan, self._window, self._notes = plan, window, Notes()
        self._sets, self._signals = sources.read(genotypes, self._notes), None
        RareSets.of(
            self._sets, genotypes, plan.aaf_bins
        )  # which refuses what leaves no gene, before any model
        if plan.signals is not None:
            self._signals = whole.select(variants=read_signals(plan.signals, whole, self._notes))

    def findings(
        self,
        plain: Findings,
        nulls: Sequence[TraitNull],
        segments: Segments,
        genotypes: Genotypes,
        rows: np.ndarray,
        resources: Resources,
    ) -> RareFindings:
        """The `genotypes` have the trait's own samples, which are those `rows` of the study's."""
        notes, has_cases = plain.notes, plain.task.name != "regression" and plain.task.classes < 3
        notes.filtered += self._notes.filtered
        notes.methods += self._notes.methods
        notes.details |= self._notes.details
        with resources.timed("test"):
            sets = RareSets.of(self._sets, genotypes, self._plan.aaf_bins)
            if self._signals is not None:
                sets = with_signals(sets, self._signals[rows], self._window)
                notes.add_method(
                    f"Each gene was tested given the signals within {self._window / 1000:,g} kb of it, of "
                    "which "
                    f"{len(sets.signals):,} of the {len(sets.genes):,} genes have any."
                )
            count = len(np.unique(sets.variants))
            log.info("Testing %s rare variants in %s genes.", f"{count:,}", f"{len(sets.genes):,}")
            notes.filtered.append(
                (genotypes.shape[1] - count, "variants were in no gene, mask or frequency bin")
            )
            tested = tables.in_genome_order(scan(nulls, segments, genotypes, sets, resources), sets)
            return RareFindings(
                **{each.name: getattr(plain, each.name) for each in fields(Studied)},
                sets=tables.sets_table(tested, sets, has_cases),
                drivers=tables.drivers_table(tested, sets, genotypes, has_cases),
                variants=count,
                mixed=plain.mixed,
            )


def test_genes(
    each: EachTrait,
    sources: SetSources,
    plan: RarePlan,
    testing: TestPlan,
    pcs: int,
    write: Callable[[TraitRun, RareFindings], None],
) -> None:
    read = each.genotypes()
    with each.resources.timed("read"):
        study = RareStudy(sources, plan, testing.window, read.genotypes, read.background)
    for batch in batches(each, testing, pcs):
        nulls = list(batch.null.traits)
        for (run, design), (count, mixed) in zip(batch.runs, batch.traits, strict=True):
            own, nulls = nulls[:count], nulls[count:]
            with each.working_on(run):
                assert run.cohort.genotypes is not None
                plain = described(each, run, design, testing, pcs, mixed)
                write(
                    run,
                    study.findings(
                        plain, own, batch.null.segments, run.cohort.genotypes, run.rows, run.resources
                    ),
                )
        del batch, nulls, own  # before the next is fitted
