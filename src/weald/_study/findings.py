"""A finished study, as its files and its report need it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from weald._association.traits import MixedFindings
from weald._association.views import LocusView
from weald._genetics.loci import R2, WINDOW
from weald._inputs.notes import Notes
from weald._prediction.cross_validation import CrossValidation
from weald._ranking.ranking import ForestFindings
from weald._stats.significance import inflation
from weald._stats.survival import FollowUp
from weald._study.pairs.tested import Pairs
from weald._tasks import Task
from weald._version import __version__

SUMMARY_VERSION = 1


@dataclass(frozen=True)
class MemberFindings:
    """A member of an ensemble, with its `unseen` scores [samples, outputs] and their `accuracy`."""

    name: str
    weight: float
    unseen: np.ndarray
    accuracy: Mapping[str, float | None]


@dataclass(frozen=True)
class PredictionFindings:
    """With `members`, the forest's `out_of_bag` holds the unseen predictions of their `model`."""

    model: str = "forest"
    members: Sequence[MemberFindings] = ()
    validation: CrossValidation | None = None


@dataclass(frozen=True, kw_only=True)
class Studied:
    """What every study's findings have. `covariates`, `condition` and `pcs` say what was adjusted for.

    `locus_limits` are the kilobases within which loci were gathered, and the r² above which.
    """

    trait: str
    task: Task
    observed: np.ndarray
    notes: Notes
    locus_limits: tuple[float, float] = (WINDOW / 1000, R2)
    covariates: Sequence[str] = ()
    condition: Sequence[str] = ()
    pcs: int = 0

    def summary(self) -> dict[str, Any]:
        found: dict[str, Any] = {"format": SUMMARY_VERSION, "version": __version__, "trait": self.trait}
        found |= {"task": self.task.name, "samples": len(self.observed)} | self._figures()
        found |= self.notes.details | {"warnings": list(self.notes.warnings)}
        settings = self.notes.settings.items()
        return found | {name: x for name, x in settings if name not in found and name != "criterion"}

    def _figures(self) -> dict[str, Any]:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Findings(Studied):
    """What was found, and how. A part that does not apply is left at its default.

    `ranking` has one row a feature, in the input's order, with the columns of `importance.tsv` or, without a
    forest, of `assoc.tsv`. `loci` and `sets` are those files' tables, and the `views` are of the first loci.
    `components` are the first principal components, one row a sample, whether adjusted for or not.
    `interactions` are the pairs among the top loci.
    """

    samples: Sequence[str]
    ranking: pa.Table
    forest: ForestFindings | None = None
    mixed: MixedFindings | None = None
    views: Sequence[LocusView] = ()
    loci: pa.Table | None = None
    sets: pa.Table | None = None
    coverage: float = 0.95
    permutations: int = 0
    components: np.ndarray | None = None
    prediction: PredictionFindings = PredictionFindings()
    follow_up: FollowUp | None = None
    interactions: Pairs | None = None

    def _figures(self) -> dict[str, Any]:
        found = {"features": len(self.ranking), **self.task.describe(self.observed)}
        if (forest := self.forest) is not None:
            found |= asdict(forest.settings) | {"importance": forest.measure, "forest_digest": forest.digest}
            if self.is_adjusted or not self.task.classes:
                del found["criterion"]  # such trees reduce variance
            found |= {
                f"oob_{name}": x for name, x in self.task.accuracy(self.observed, forest.out_of_bag).items()
            }
            if self.follow_up is not None:
                found["oob_concordance"] = self.follow_up.concordance(forest.out_of_bag[:, 0])
        if self.follow_up is not None:
            found["events"] = int(self.follow_up.events.sum())
        if members := self.prediction.members:
            found["model"] = self.prediction.model
            found["members"] = {each.name: {"weight": each.weight, **each.accuracy} for each in members}
        if (validation := self.prediction.validation) is not None:
            found |= {f"cv_{name}": x for name, x in validation.figures.items()}
        if self.mixed is not None:
            value, error = astuple(self.mixed.heritability) if self.mixed.heritability else (None, None)
            found |= {"heritability": value, "heritability_se": error, "lambda_gc": self.inflation}
        if self.interactions is not None:
            found["interactions"] = self.interactions.summary()
        return found

    @cached_property
    def inflation(self) -> float | None:
        return inflation(self.ranking["p_additive"].to_numpy()) if len(self.ranking) else None

    @property
    def is_adjusted(self) -> bool:
        return bool(self.covariates or self.condition or self.pcs)
