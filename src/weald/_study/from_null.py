"""The study behind `weald assoc --null`: test variants against traits that were fitted before."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from weald._association.plan import TestPlan
from weald._association.scan import Shuffling
from weald._association.signals.finding import by_contig
from weald._genetics.genes import read_genes
from weald._genotypes.chromosomes import chromosomes_of
from weald._genotypes.cohort import Genotypes
from weald._genotypes.contig_names import UNPLACED
from weald._genotypes.regions import contigs_of
from weald._genotypes.source import OUTSIDE_REGION
from weald._inputs.assembly import stated_assembly
from weald._inputs.genotypes import Filtered, GenotypeInput, filtered_genotypes, name_of
from weald._log import log
from weald._study.each_trait import note_haploid_calls
from weald._study.findings import Findings
from weald._study.saved.null_folder import Listed, NullFolder, require_sex_fitted
from weald._study.saved.parts import Part
from weald._study.saved.traits import FittedTrait
from weald._study.saved.unfinished import kept_if_stopped
from weald._study.scanning import Scanning, Traits, in_batches
from weald._study.trait_runs import TraitRun, TraitRuns, file_stamp
from weald._traits.id_lists import Ids
from weald._traits.options import TextOptions


@dataclass(frozen=True)
class SavedTraits:
    """The `listed` traits of a null model's `folder`, and the genotypes in `inputs` to be tested."""

    runs: TraitRuns
    folder: NullFolder
    listed: Sequence[Listed]
    inputs: Any
    chosen: GenotypeInput
    text: TextOptions
    testing: TestPlan

    @cached_property
    def read(self) -> Filtered:
        with self.runs.resources.timed("read"):
            return filtered_genotypes(
                self.inputs,
                self.chosen,
                self.runs.resources,
                text=self.text,
                is_read_once=True,
                among=self.folder.has,
            )

    @cached_property
    def _rows(self) -> np.ndarray:
        rows = self.folder.rows_in(self.read.genotypes)
        log.info(
            "Using the null model in %s, and its %s samples.",
            self.folder.path,
            f"{self.folder.index.is_used.sum():,}",
        )
        return rows

    def batches(self) -> Iterator[tuple[Traits, Genotypes]]:
        """Traits that are left to do, and genotypes that have the samples of their models."""
        rows = self._rows
        for traits in in_batches(self._loaded(), self.runs.resources):
            there = traits[0][1].rows[rows[traits[0][1].rows] >= 0]
            yield [(run, trait.among(there)) for run, trait in traits], self.read.genotypes[rows[there]]

    def _loaded(self) -> Iterator[tuple[TraitRun, FittedTrait]]:
        genotypes, path = self.read.genotypes, self.testing.genes
        genes = None if path is None else read_genes(path, contigs_of(genotypes.variants))
        lists = [*self.chosen.lists("extract"), *self.chosen.lists("exclude")]
        paths = [*genotypes.files, *(own for own in lists if not isinstance(own, Ids))]
        data = [genotypes.shape, list(map(file_stamp, filter(os.path.isfile, paths)))]
        if not (isinstance(self.inputs, list) and genotypes.on_disk):
            data.append(genotypes.stats(self.runs.resources.engine).fingerprint)
        for run, listed in zip(self.runs.started(genes), self.listed, strict=True):
            with self.runs.working_on(run), run.resources.timed("read"):
                trait = self.folder.load(listed)
                own, described = genotypes[self._rows[trait.own_rows]], trait.described
                require_sex_fitted(trait, own)
                self._note(run, described, own)
                self.runs.is_finished(run, [listed.digest, data])
            if run.summary is None and run.error is None:
                yield run, trait

    def _note(self, run: TraitRun, described: Findings, genotypes: Genotypes) -> None:
        """Add this run to what the null model's notes say."""
        notes = run.notes = described.notes
        notes.inputs = {
            **notes.inputs,
            "Genotypes": name_of(self.inputs),
            "Null model": f"{self.folder.path}, of {notes.inputs['Genotypes']}",
        }
        notes.filtered = [
            *self.read.counts,
            *((count, f"{phrase}, for the null model") for count, phrase in notes.filtered),
        ]
        notes.settings |= self.runs.settings_of(run, described.trait, described.task)
        notes.details.pop("missing_calls", None)
        notes.details |= stated_assembly(self.inputs)
        notes.chromosomes = chromosomes_of(genotypes)
        note_haploid_calls(genotypes, notes)


def associate_saved(
    saved: SavedTraits, shuffling: Shuffling, write: Callable[[TraitRun, Findings, Part], None]
) -> None:
    runs, index, read = saved.runs, saved.folder.index, saved.read
    numbers = {each.name: (number, each.digest) for number, each in enumerate(index.traits)}
    with kept_if_stopped(runs) as unfinished:
        scanning = Scanning(saved.testing, shuffling, unfinished, runs.resources)
        for traits, genotypes in saved.batches():
            for (run, trait), tables in zip(traits, scanning.tables(traits, genotypes), strict=True):
                described = trait.described
                part = Part(
                    described,
                    tables,
                    *numbers[described.trait],
                    _chromosomes(trait),
                    read.variants_read,
                    read.genotypes.notes[OUTSIDE_REGION],
                    len(read.counts),
                )
                with runs.working_on(run):
                    write(run, tables.added_to(described, saved.testing), part)
                unfinished.clear(run)


def _chromosomes(trait: FittedTrait) -> list[str]:
    """Those of the kinship, without small scaffolds."""
    counts = {name: len(own) for name, own in by_contig(trait.null.sites).items() if name not in UNPLACED}
    return [name for name, count in counts.items() if count >= len(trait.null.sites) / 200]
