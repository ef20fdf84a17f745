"""From a model and its candidates' genotypes to the ranked crosses."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald._blas import one_blas_thread
from weald._breeding.crosses.ranking import Candidates, Progeny, pairs_of, ranked_crosses
from weald._breeding.reading.genetic_map import GeneticMap
from weald._breeding.reading.phases import stated_phases
from weald._breeding.reading.plots import INDEX, index_weights
from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.cohort import Genotypes
from weald._genotypes.matching import LEAST_SHARE, match_variants
from weald._genotypes.source import MISSING_CODE, sample_names
from weald._inputs.genotypes import require_file
from weald._inputs.notes import Notes
from weald._log import log
from weald._models.data import ModelData
from weald._models.markers import Effects
from weald._runtime.resources import Resources
from weald._study.breeding.findings import CrossFindings
from weald._traits.id_lists import Ids, read_sample_list
from weald._traits.options import TextOptions

_UNPLACED = 0.2  # a larger share of markers without a place is worth a warning


@dataclass(frozen=True, kw_only=True)
class CrossPlan:
    """Each field is a flag."""

    parents: StrPath | Ids | None = None
    mates: StrPath | Ids | None = None
    progeny: Progeny | None = None
    selected: float = 0.1
    index: str | None = None

    def __post_init__(self) -> None:
        if self.progeny not in (None, "dh", "f1"):
            raise InputError(f"--progeny is dh or f1, not {self.progeny!r}.")
        if not (isinstance(self.selected, numbers.Real) and 0 < self.selected <= 1):
            raise InputError(
                f"--selected is a share above 0 and up to 1, such as 0.1, not {self.selected!r}."
            )
        require_file("parents", self.parents)
        require_file("mates", self.mates)


@dataclass(frozen=True)
class Goal:
    """What the crosses are ranked by: a `constant`, plus marker `effects` of one column."""

    name: str
    effects: Effects
    constant: float

    @classmethod
    def of(cls, model: ModelData, index: str | None) -> "Goal":
        """Of an ensemble, the additive member that has the most weight."""
        ensemble = model.ensemble
        members = zip(ensemble.weights, ensemble.members, strict=True) if ensemble else ()
        additive = [(weight, own) for weight, own in members if own.effects and own.name != "kernel"]
        if not additive or model.task.classes > 2:
            raise InputError(
                "Crosses need one effect for each marker, and this model has none. Fit it with weald blup, "
                "or with weald fit --model gblup."
            )
        member = max(additive, key=lambda pair: pair[0])[1]
        assert member.effects is not None and member.fixed is not None
        traits = model.traits or {model.trait: member.effects.effects[:, 0]}
        constant = float(member.fixed[0, 0])
        if index is not None:
            weights = index_weights(index, list(traits))
            effects = np.column_stack([traits[name] for name in weights]) @ np.array([*weights.values()])
            return cls(
                INDEX, replace(member.effects, effects=effects[:, None]), constant * sum(weights.values())
            )
        if len(traits) > 1 and model.trait != INDEX:
            raise InputError(
                f"The model has the traits {a_few(traits, 12)}. Choose or weigh them, as with --index "
                f"{model.trait}=1."
            )
        return cls(model.trait, member.effects, constant)


@dataclass(frozen=True)
class CrossStudy:
    """`inputs` are what the `genotypes` were read from, with the `map` of a matrix."""

    model: ModelData
    genotypes: Genotypes
    inputs: Any
    map: StrPath | None
    text: TextOptions
    notes: Notes
    resources: Resources

    def pools(self, plan: CrossPlan) -> tuple[np.ndarray, np.ndarray]:
        """Without --mates, the parents are crossed among themselves. Without --parents, everyone is one."""
        samples, reading = self.genotypes.samples, {"encoding": self.text.encoding, "sheet": self.text.sheet}
        parents, mates = (
            None if path is None else np.flatnonzero(read_sample_list(path, samples, **reading))
            for path in (plan.parents, plan.mates)
        )
        parents = np.arange(len(samples.ids)) if parents is None else parents
        return parents, parents if mates is None else mates

    def run(self, goal: Goal, plan: CrossPlan, pools: tuple[np.ndarray, np.ndarray]) -> CrossFindings:
        genotypes, pairs, rows = self.genotypes, pairs_of(*pools), np.union1d(*pools)
        if genotypes.ploidy != 2:
            raise InputError(
                f"Crosses are predicted for diploids, and these samples have {genotypes.ploidy} copies."
            )
        if not len(pairs[0]):
            raise InputError(
                "There is no cross to rank. Give two candidates or more, in the genotypes and in --parents."
            )
        needs = 3 * len(genotypes) * len(goal.effects.means) + 120 * len(pools[0]) * len(pools[1])
        self.resources.require(needs, "use fewer candidates")
        candidates, method = self._candidates(goal.effects, rows)
        progeny: Progeny = plan.progeny or ("dh" if candidates.are_inbred(rows) else "f1")
        if progeny == "f1" and genotypes.samples.sexes is not None:
            first, second = (
                np.array(genotypes.samples.sexes)[pool[own]] for pool, own in zip(pools, pairs, strict=True)
            )
            if (is_possible := (first != second) | (first == 0)).any():
                self.notes.filtered.append((int((~is_possible).sum()), "pairs were of one sex"))
                pairs = pairs[0][is_possible], pairs[1][is_possible]
        if candidates.phases is None and not candidates.are_inbred(rows):
            method += " The parents' phases were estimated from linkage. A phased VCF gives a surer sd."
        self.notes.add_method(method)
        with self.resources.timed("crosses"), one_blas_thread():
            table = ranked_crosses(candidates, pools, pairs, progeny, plan.selected, goal.constant)
        return CrossFindings(goal.name, table, len(rows), progeny, plan.selected, method, self.notes)

    def _candidates(self, effects: Effects, rows: np.ndarray) -> tuple[Candidates, str]:
        """The model's markers that the genotypes have, and a sentence on their map."""
        genotypes, kept = self.genotypes, self.model.variants
        assert kept is not None
        match = match_variants(
            kept.table.take(np.searchsorted(kept.numbers, effects.variants)), genotypes.variants
        )
        log.info("%s", match)
        paths: Sequence[str] = [str(path) for path in self.inputs] if isinstance(self.inputs, list) else []
        places = GeneticMap.of(genotypes, paths, None if self.map is None else str(self.map), self.text.sheet)
        found = np.flatnonzero(match.rows >= 0)
        order, together = places.kept_together(match.rows[found])
        match = match[found := found[order]]
        if (unplaced := np.mean(places.chromosomes[match.rows] < 0)) > _UNPLACED:
            self.notes.warn(
                f"{unplaced:.0%} of the markers have no place, and count as unlinked. So each cross's sd is "
                "rough, and likely too small. Give the markers their chromosomes and positions."
            )
        calls = match.codes(genotypes, np.full(len(found), MISSING_CODE, np.uint8))
        if len(sparse := rows[(calls[:, rows] != MISSING_CODE).mean(axis=0) < LEAST_SHARE]):
            self.notes.warn(
                f"{len(sparse):,} candidates lack most calls, so their crosses look more average than they "
                f"are: {a_few(genotypes.samples.ids[at] for at in sparse)}. Impute them, or leave them out."
            )
        phases = stated_phases(paths, genotypes, match.rows) if (calls == 1).any() else None
        if phases is not None:
            phases[match.swapped] *= -1
        parts = effects.means[found], effects.effects[found, 0], together, phases
        return Candidates(sample_names(genotypes.samples), calls, *parts), places.method
