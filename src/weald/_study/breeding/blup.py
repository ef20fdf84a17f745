"""From a trial sheet, and genotypes or a pedigree, to everyone's values."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from weald._blas import one_blas_thread
from weald._breeding.conflicts import conflicts
from weald._breeding.model.components import components
from weald._breeding.model.iterative import Iterative
from weald._breeding.model.records import FEWEST_INDIVIDUALS, Layout
from weald._breeding.model.reml import Fit
from weald._breeding.model.values import values_of
from weald._breeding.pedigree import Pedigree
from weald._breeding.reading.pedigree_file import read_pedigree
from weald._breeding.reading.plots import ALL, INDEX, PlotReader, Plots, index_weights
from weald._breeding.relationships import FROM_PEDIGREE, FromPedigree, Genomic, Relationship, SingleStep
from weald._breeding.validation import NEW, Validation, cross_validate, schemes
from weald._errors import InputError, a_few
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.registry import KnownNames
from weald._genotypes.source import Samples, sample_names
from weald._inputs.genotypes import GenotypeInput, filtered_genotypes
from weald._inputs.notes import Notes
from weald._log import muted
from weald._mixed.kinship import MOST_DENSE, GenomicKinship
from weald._models.data import KeptVariants, ModelData
from weald._models.ensemble import Ensemble, Member
from weald._models.training import TrainingRecord
from weald._prediction.markers import Markers
from weald._prediction.plan import PredictionPlan
from weald._runtime.resources import Resources
from weald._study.breeding.crosses import CrossPlan, CrossStudy, Goal
from weald._study.breeding.findings import BlupFindings, CrossFindings
from weald._tasks import Regression
from weald._traits.source import SheetSource

_BEST_PARENTS = 30  # whose crosses the report shows


@dataclass(frozen=True)
class _Outputs:
    """Each trait in each environment and over all, and then the index. `weights` are [columns, outputs]."""

    names: list[tuple[str, str]]
    weights: np.ndarray
    goal: int

    @classmethod
    def of(cls, layout: Layout, plots: Plots, index: dict[str, float]) -> "_Outputs":
        found = {}
        for number, trait in enumerate(plots.traits):
            own = layout.traits == number
            found[trait, ALL] = own / own.sum()
            for at in np.flatnonzero(own):
                found[trait, plots.environments[layout.environments[at]]] = np.arange(layout.count) == at
        if index:
            found[INDEX, ALL] = sum(weight * found[trait, ALL] for trait, weight in index.items())
        return cls(
            list(found),
            layout.scales[:, None] * np.column_stack([*found.values()]),
            len(found) - 1 if index else 0,
        )


@dataclass(frozen=True)
class BlupStudy:
    """`inputs` are None where there is only a pedigree."""

    inputs: Any
    chosen: GenotypeInput
    pedigree: SheetSource | None
    reader: PlotReader
    index: str | None
    asked: PredictionPlan
    seed: int
    notes: Notes
    resources: Resources

    def run(self) -> BlupFindings:
        notes, resources = self.notes, self.resources
        with resources.timed("read"):
            genotypes, names, pedigree = self._individuals()
            everyone = genotypes.samples if genotypes and pedigree is None else Samples(names.to_pylist())
            plots = self.reader.read(everyone, notes)
            del everyone
            layout = self._layout(plots)
        if self.index is not None and INDEX in plots.traits:
            raise InputError(
                f"--index is reported as the trait {INDEX!r}, and a column has that name. Rename it."
            )
        outputs = _Outputs.of(
            layout, plots, {} if self.index is None else index_weights(self.index, plots.traits)
        )
        groups = None if plots.groups is None else plots.groups[layout.kept]
        folds = dict(schemes(layout, groups, self.asked, self.seed)) if self.asked.is_validated else {}
        needs = 24 * len(layout.rows) * layout.count**2 + 150 * len(names) * len(outputs.names)
        formed = len(genotypes) if genotypes and len(genotypes) <= MOST_DENSE else 0
        resources.require(
            needs + (16 if pedigree is None else 56) * formed**2, "fit fewer traits or individuals"
        )
        with ExitStack() as stack, one_blas_thread():
            with resources.timed("kinship"):
                markers = None if genotypes is None else Markers.of_calls(genotypes, resources)
                kinship = None if markers is None else self._kinship(markers, stack)
                relationship = self._relationship(kinship, pedigree, layout)
            with resources.timed("fit"):
                fit = Fit(layout, relationship)
                columns = _column_names(layout, plots)
                table = components(fit, columns)
            with resources.timed("values"):
                values = values_of(fit, outputs.weights, resources)
                model = None
                if genotypes is not None and markers is not None and kinship is not None:
                    model = _model(fit, outputs, genotypes, markers, kinship)
            with resources.timed("cv"):
                validations = [cross_validate(layout, relationship, *each) for each in folds.items()]
        self._describe(fit, plots, values.simulations)
        counts = np.zeros((len(names), len(outputs.names)), np.int64)
        counts[layout.rows] = layout.to_grid(np.ones(len(layout.y)))[:, :, 0] @ (outputs.weights != 0)
        spreads = np.sqrt(fit.covariances[0].diagonal())
        findings = BlupFindings(
            names=names,
            genotyped=len(genotypes or ()),
            traits=plots.traits,
            outputs=outputs.names,
            goal=outputs.goal,
            values=values,
            records=counts,
            components=table,
            columns=columns,
            correlations=fit.covariances[0] / spreads / spreads[:, None],
            notes=notes,
            model=model,
            conflicts=None
            if genotypes is None or pedigree is None
            else self._conflicts(genotypes, pedigree, names),
            cv=_cv_table(validations, layout, plots, names) if validations else None,
            accuracy=_accuracy(validations, layout, plots),
        )
        return replace(findings, crosses=self._best_crosses(findings, genotypes))

    def _individuals(self) -> tuple[Genotypes | None, pa.Array, Pedigree | None]:
        """The genotypes, everyone's name, and the pedigree. The genotyped come first."""
        genotypes, text = None, self.reader.text
        self.reader.check()
        if self.inputs is not None:
            known = KnownNames(
                samples=frozenset() if self.chosen.map is None else self.reader.pheno.first_ids(text)
            )
            read = filtered_genotypes(self.inputs, self.chosen, self.resources, text=text, known=known)
            genotypes = read.genotypes
            self.notes.filtered += read.counts
        names = [] if genotypes is None else sample_names(genotypes.samples)
        if self.pedigree is None:
            return genotypes, pa.array(names, pa.string()), None
        if len(names) > MOST_DENSE:
            raise InputError(
                f"A single step takes at most {MOST_DENSE:,} genotyped samples. Use --keep, or leave "
                "--pedigree out."
            )
        return genotypes, *read_pedigree(self.pedigree, names, text, self.notes)

    def _layout(self, plots: Plots) -> Layout:
        layout, records = Layout(plots.records), plots.records
        why = f"it does not vary among {FEWEST_INDIVIDUALS} individuals or more, beside the covariates"
        if lost := [name for at, name in enumerate(plots.traits) if at not in layout.traits]:
            raise InputError(f"{lost[0]!r} cannot be fitted, since {why}. Leave it out.")
        if len(lost_rows := np.delete(np.arange(len(records)), layout.kept)):
            places = [plots.environments[at] for at in np.unique(records.environment[lost_rows])]
            self.notes.warn(
                f"In {a_few(places)}, {len(lost_rows):,} records of a trait were left out, since there {why}."
            )
        self.notes.details["records"] = len(layout.y)
        return layout

    def _kinship(self, markers: Markers, stack: ExitStack) -> GenomicKinship:
        if not len(markers):
            raise InputError("No variants left: all are the same in every sample that is used.")
        self.notes.details["markers"] = len(markers)
        return markers.kinship(self.resources, stack)

    def _relationship(
        self, kinship: GenomicKinship | None, pedigree: Pedigree | None, layout: Layout
    ) -> Relationship:
        markers = f"{self.notes.details.get('markers', 0):,} markers (VanRaden's first matrix)"
        if pedigree is None:
            assert kinship is not None
            self.notes.add_method(f"Relationships came from {markers}.")
            return Genomic(kinship)
        if kinship is not None and kinship.formed is not None:
            self.notes.add_method(
                f"Relationships came from the pedigree and {markers} in a single step. The markers' were "
                f"scaled to the pedigree's, and blended with {FROM_PEDIGREE:.0%} of those."
            )
            return SingleStep(pedigree, kinship.formed.matrix)
        found, rows = FromPedigree(pedigree), layout.rows
        if np.allclose(found.from_some(rows, np.ones((len(rows), 1)))[rows, 0], found.diagonal[rows]):
            raise InputError(
                "By the pedigree, no two individuals with records are related. Add their parents, or "
                "genotypes."
            )
        self.notes.add_method("Relationships came from the pedigree, with inbreeding.")
        return found

    def _describe(self, fit: Fit, plots: Plots, simulations: int) -> None:
        layout, places = fit.layout, len(np.unique(fit.layout.environments))
        fixed = "a mean" + f" and effects of {a_few(plots.covariates, 12)}" * bool(plots.covariates)
        self.notes.add_method(
            f"The mixed model was fitted by REML to {len(layout.y):,} records of {len(layout.rows):,} "
            "individuals"
            f"{', with traces from simulated records' * isinstance(fit.solver, Iterative)}. Each trait has "
            f"{fixed}{f' in each of {places} environments' * (places > 1)}."
        )
        if places > 1:
            self.notes.add_method(
                "Covariances between environments were free, but drawn a little towards equal ones. A value "
                "has the individual's own effect beside its additive part, which alone is passed on."
            )
        shares = fit.covariances[-1].diagonal() / fit.covariances.sum(axis=0).diagonal()
        if (shares < 0.01).any():
            self.notes.warn(
                f"{a_few(np.array(_column_names(layout, plots))[shares < 0.01])}: the residual variance "
                "came out near zero, as it can with few records. The reliabilities are then too high. Add "
                "records."
            )
        if simulations:
            self.notes.details["simulations"] = simulations
            self.notes.add_method(
                f"Reliabilities and standard errors came from {simulations:,} simulated trials, so each "
                f"reliability is uncertain by up to {0.5 / simulations**0.5:.2f}."
            )

    def _conflicts(self, genotypes: Genotypes, pedigree: Pedigree, names: pa.Array) -> pa.Table:
        if len(table := conflicts(genotypes, pedigree.parents, names)):
            pairs = [f"{row['parent']!r} of {row['sample']!r}" for row in table[:5].to_pylist()]
            self.notes.warn(
                f"The genotypes contradict {len(table):,} of the pedigree's parents: {', '.join(pairs)}"
                f"{', ...' * (len(table) > 5)}. They are listed in conflicts.tsv, and were used as they are. "
                "Correct them or make them unknown, and check that no samples were swapped."
            )
        return table

    def _best_crosses(self, findings: BlupFindings, genotypes: Genotypes | None) -> CrossFindings | None:
        if (model := findings.model) is None or genotypes is None or genotypes.ploidy != 2:
            return None
        best = np.sort(
            np.argsort(-findings.values.additive[: len(genotypes), findings.goal], kind="stable")[
                :_BEST_PARENTS
            ]
        )
        study = CrossStudy(
            model, genotypes, self.inputs, self.chosen.map, self.reader.text, Notes(), self.resources
        )
        try:
            with muted():
                return study.run(Goal.of(replace(model, traits=None), None), CrossPlan(), (best, best))
        except InputError as error:  # the values are worth more than this part of the report
            self.notes.warn(f"The report has no crosses. {error}")
            return None


def _column_names(layout: Layout, plots: Plots) -> list[str]:
    """By the trait, the environment or, where there are several of each, both."""
    pairs = [
        (plots.traits[a], plots.environments[b])
        for a, b in zip(layout.traits, layout.environments, strict=True)
    ]
    return [
        trait if place == ALL else place if len(plots.traits) == 1 else f"{trait}:{place}"
        for trait, place in pairs
    ]


def _model(
    fit: Fit, outputs: _Outputs, genotypes: Genotypes, markers: Markers, kinship: GenomicKinship
) -> ModelData:
    """The marker effects of each trait over all environments. It predicts the goal."""
    overall = [at for at, (_, place) in enumerate(outputs.names) if place == ALL]
    alpha = fit.relationship.placed(
        fit.layout.rows, fit.solved @ fit.covariances[0] @ outputs.weights[:, overall]
    )
    effects = markers.effects(kinship, fit.relationship.on_markers(alpha))
    own = replace(effects, effects=effects.effects[:, [overall.index(outputs.goal)]])
    ensemble = Ensemble(
        [Member(name="gblup", fixed=np.zeros((1, 1)), effects=own)], np.ones(1), np.zeros((1, 1))
    )
    traits = {outputs.names[at][0]: each for at, each in zip(overall, effects.effects.T, strict=True)}
    recorded = genotypes[fit.layout.rows[fit.layout.rows < len(genotypes)]].samples
    return ModelData(
        outputs.names[outputs.goal][0],
        Regression(),
        [],
        KeptVariants.of(genotypes, markers.numbers),
        ensemble=ensemble,
        training=TrainingRecord.of(recorded, fit.layout.y, None, False),
        traits=traits,
    )


def _accuracy(
    validations: list[Validation], layout: Layout, plots: Plots
) -> dict[str, dict[str, float | None]]:
    return {
        trait: {
            f"cv_{name}" if each.scheme == NEW else f"cv_{each.scheme}_{name}": value
            for each in validations
            for name, value in each.figures(layout, number).items()
        }
        for number, trait in enumerate(plots.traits)
        if validations
    }


def _cv_table(validations: list[Validation], layout: Layout, plots: Plots, names: pa.Array) -> pa.Table:
    parts = []
    for each in validations:
        repeats, cells = np.indices(each.folds.shape).reshape(2, -1)
        columns = layout.cell_column[cells]
        table = {
            "sample": names.take(layout.rows[layout.cell_row[cells]]),
            "repeat": repeats + 1,
            "fold": each.folds.ravel() + 1,
            "observed": each.observed[cells],
            "predicted": each.predicted.ravel(),
            "trait": pa.array(plots.traits).take(layout.traits[columns]),
            "environment": pa.array(plots.environments).take(layout.environments[columns]),
            "scheme": pa.repeat(each.scheme, len(cells)),
        }
        parts.append(pa.table(table))
    return pa.concat_tables(parts)
