"""What the two studies found, as their files and reports need it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from weald._breeding.model.values import Values
from weald._breeding.reading.plots import ALL
from weald._inputs.notes import Notes
from weald._models.data import ModelData
from weald._stats.accuracy import Figures
from weald._study.findings import SUMMARY_VERSION
from weald._version import __version__


def _summary(trait: str, figures: dict[str, Any], notes: Notes) -> dict[str, Any]:
    found = {"format": SUMMARY_VERSION, "version": __version__, "trait": trait} | figures | notes.details
    found["warnings"] = list(notes.warnings)
    return found | {name: x for name, x in notes.settings.items() if name not in found}


@dataclass(frozen=True)
class CrossFindings:
    """`table` is that of `crosses.tsv`, and `map` says in words how recombination was modelled."""

    trait: str
    table: pa.Table
    candidates: int
    progeny: str
    selected: float
    map: str
    notes: Notes

    def summary(self) -> dict[str, Any]:
        figures = {"candidates": self.candidates, "crosses": len(self.table), "progeny": self.progeny}
        return _summary(
            self.trait, figures | {"selected": self.selected, "genetic_map": self.map}, self.notes
        )


@dataclass(frozen=True, kw_only=True)
class BlupFindings:
    """`outputs` name the columns of the `values` and `records`, by trait and environment.

    Individuals are ranked by the output `goal`. The first of the `names` are `genotyped`. `correlations` are
    the genetic ones among the `columns`. `accuracy` has each trait's figures of cross-validation.
    """

    names: pa.Array
    genotyped: int
    traits: Sequence[str]
    outputs: Sequence[tuple[str, str]]
    goal: int
    values: Values
    records: np.ndarray
    components: pa.Table
    columns: Sequence[str]
    correlations: np.ndarray
    notes: Notes
    model: ModelData | None = None
    conflicts: pa.Table | None = None
    cv: pa.Table | None = None
    accuracy: Mapping[str, Figures] = field(default_factory=dict)
    crosses: CrossFindings | None = None

    @property
    def trait(self) -> str:
        return self.outputs[self.goal][0]

    @property
    def environments(self) -> list[str]:
        return list(dict.fromkeys(place for _, place in self.outputs if place != ALL))

    def heritabilities(self) -> list[dict[str, Any]]:
        return [row for row in self.components.to_pylist() if row["component"] == "heritability"]

    def mean_reliability(self, has_records: bool) -> float | None:
        own = self.values.reliabilities[(self.records[:, self.goal] > 0) == has_records, self.goal]
        return float(own.mean()) if len(own) else None

    def table(self) -> pa.Table:
        """That of `blup.tsv`: output by output, each with everyone in the order of the files."""
        found, count, parts = self.values, len(self.names), []
        for at, (trait, environment) in enumerate(self.outputs):
            first = {
                "sample": self.names,
                "trait": pa.repeat(trait, count),
                "environment": pa.repeat(environment, count),
            }
            figures = {
                "value": found.values,
                "se": found.errors,
                "reliability": found.reliabilities,
                "records": self.records,
            }
            last = {
                "genotyped": (np.arange(count) < self.genotyped).astype(np.int8),
                "additive": found.additive[:, at],
            }
            parts.append(pa.table(first | {name: own[:, at] for name, own in figures.items()} | last))
        return pa.concat_tables(parts)

    def summary(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"traits": list(self.traits), "environments": self.environments}
        figures |= {"samples": len(self.names), "genotyped": self.genotyped}
        figures |= {"with_records": int(self.records.any(axis=1).sum())}
        figures |= {
            "reliability": self.mean_reliability(True),
            "reliability_without_records": self.mean_reliability(False),
        }
        if len(each := self.heritabilities()) == 1:
            figures |= {"heritability": each[0]["estimate"], "heritability_se": each[0]["se"]}
        if self.conflicts is not None:
            figures["conflicts"] = len(self.conflicts)
        if self.accuracy:
            figures |= self.accuracy[self.traits[0]] | {"cv_traits": dict(self.accuracy)}
        return _summary(",".join(self.traits), figures, self.notes)
