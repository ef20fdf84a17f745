"""Each trait of a run, read with its covariates. They share one reading of the genotypes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from weald._association.plan import TestPlan
from weald._genetics.genes import read_genes
from weald._genetics.linkage import places
from weald._genotypes.chromosomes import lying_on
from weald._genotypes.cohort import Genotypes
from weald._genotypes.contig_names import Kind
from weald._genotypes.regions import contigs_of
from weald._genotypes.source import sample_names
from weald._inputs.cohort import Cohort
from weald._inputs.genotypes import Filtered
from weald._inputs.notes import Notes
from weald._inputs.study import StudyInputs
from weald._runtime.checkpoint import fingerprint, saved_if_stopped
from weald._study.ancestry import Ancestry, sketch_ancestry
from weald._study.trait_runs import TraitRun, TraitRuns


class EachTrait(TraitRuns):
    def __init__(
        self, inputs: StudyInputs, testing: TestPlan, settings: Mapping[str, Any], *rest: Any
    ) -> None:
        """The `rest` are as for `TraitRuns`."""
        self._inputs, self._testing = inputs, testing
        super().__init__(inputs.several_traits(settings["all_traits"]), settings, *rest)

    def genotypes(self) -> Filtered:
        with self.resources.timed("read"), saved_if_stopped(self.prefixes[0], self.resume):
            return self._inputs.genotypes

    @cached_property
    def ancestry(self) -> Ancestry | None:
        """Of all the samples that pass the filters."""
        whole = self.genotypes().background
        return sketch_ancestry(whole, whole.stats(self.resources.engine).maf)

    def runs(self) -> Iterator[TraitRun]:
        """Those that are left to do, each with its cohort."""
        genotypes, path = self.genotypes().genotypes, self._testing.genes
        genes = None if path is None else read_genes(path, contigs_of(genotypes.variants))
        for run in self.started(genes):
            with self.working_on(run), run.resources.timed("read"):
                self._read(run)
            if run.summary is None and run.error is None:
                yield run

    def _read(self, run: TraitRun) -> None:
        cohort, run.notes = self._inputs.cohort(run.name)
        run.notes.settings = self.settings_of(run, cohort.trait, cohort.task)
        if self.is_finished(run, _fingerprints(cohort)):
            return
        testing = self._testing
        if run.name is not None and cohort.task.name != "regression":  # of several, only the measurements
            testing = replace(testing, quantile_normalize=False)
        run.cohort = testing.applied_to(cohort, run.notes)
        note_haploid_calls(self._inputs.genotypes.genotypes, run.notes)


def note_haploid_calls(genotypes: Genotypes, notes: Notes) -> None:
    sentence = "On the sex chromosomes a haploid call counts as 0 or 2 copies of the ALT allele."
    if sentence not in notes.methods and lying_on(genotypes, Kind.X).any():
        notes.add_method(sentence)


def _fingerprints(cohort: Cohort) -> list[Any]:
    """Of all the data that decides a trait's results."""
    assert cohort.genotypes is not None and cohort.background is not None
    whole, follow_up = cohort.background.genotypes, cohort.follow_up
    arrays = [cohort.cv_groups, follow_up and follow_up.times, places(cohort.genotypes.variants)]
    return [
        [cohort.fingerprints(0), whole.stats().fingerprint],
        [sample_names(cohort.genotypes.samples), cohort.task.labels],
        [fingerprint(array) if isinstance(array, np.ndarray) else None for array in arrays],
    ]
