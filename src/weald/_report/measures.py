"""The figures that the page derives from a study's findings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._report.prediction import unseen
from weald._study.findings import Findings
from weald._tasks import auc, predicted_only


def floats(table: pa.Table, name: str) -> np.ndarray:
    """A column with NaN for null, or all NaN where the table lacks it."""
    if name not in table.column_names:
        return np.full(len(table), np.nan)
    return table[name].cast(pa.float64()).to_numpy()


def best(ranking: pa.Table, count: int) -> pa.Table:
    """The most important rows, highest first."""
    scores = -np.nan_to_num(floats(ranking, "importance"))
    chosen = np.flatnonzero(scores <= np.partition(scores, min(count, len(scores)) - 1)[:count].max())
    return ranking.take(chosen[np.argsort(scores[chosen], kind="stable")[:count]])


def has_variants(findings: Findings) -> bool:
    return "chrom" in findings.ranking.column_names


def measure_name(findings: Findings) -> str:
    return f"{findings.forest.measure.capitalize()} importance" if findings.forest else ""


def significant_loci(findings: Findings) -> pa.Table:
    """The signals, and the loci of a fit whose forest's test is significant."""
    if findings.loci is None:
        return findings.ranking.slice(0, 0)
    return findings.loci.filter(pc.not_equal(findings.loci["status"], "ranked"))


def by_importance(loci: pa.Table) -> pa.Table:
    return loci.sort_by([("importance", "descending")])


def lead_rows(loci: pa.Table, variants: pa.Table) -> list[int]:
    """The row of each locus's lead. Names alone may repeat."""
    keys = [key for key in ("variant", "chrom", "pos", "ref", "alt") if key in loci.column_names]
    rows = np.flatnonzero(
        pc.and_(
            *(pc.is_in(variants[key], loci[key].combine_chunks()) for key in ("variant", "pos"))
        ).to_numpy()
    )
    row_of = {
        tuple(site.values()): row
        for row, site in zip(rows.tolist(), variants.select(keys).take(rows).to_pylist(), strict=True)
    }
    return [row_of[tuple(site.values())] for site in loci.select(keys).to_pylist()]


def largest_classes(observed: np.ndarray, count: int) -> list[int]:
    sizes = np.bincount(observed)
    return sorted(np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))].tolist())


@dataclass(frozen=True)
class Roc:
    false: np.ndarray
    true: np.ndarray
    area: float


class Scored:
    """The samples that were out of some tree's bag, and how well they were predicted."""

    def __init__(self, findings: Findings) -> None:
        assert findings.forest is not None
        self.task, self.how = findings.task, unseen(findings)
        self.observed, self.scores = predicted_only(findings.observed, findings.forest.out_of_bag)
        self.has_classes = findings.task.labels is not None
        self.predicted = self.scores.argmax(axis=1) if self.has_classes else self.scores[:, 0]

    def __len__(self) -> int:
        return len(self.observed)

    @cached_property
    def error(self) -> float:
        """The share misclassified, or the mean squared error."""
        figure = self.task.error(self.observed, self.scores)
        return np.nan if figure is None else figure

    @cached_property
    def baseline(self) -> float:
        """The error of always giving the commonest class, or the mean."""
        if self.has_classes:
            return 1 - np.bincount(self.observed).max() / len(self)
        return float(np.var(self.observed))

    def roc(self, label: int) -> Roc | None:
        """One class against the rest, or None unless both are there. Tied scores make one step."""
        positive = self.observed == label
        if (area := auc(positive, self.scores[:, label])) is None:
            return None
        steps = np.unique(-self.scores[:, label], return_inverse=True)[1]
        false, true = (np.append(0, np.bincount(steps, side).cumsum()) for side in (~positive, positive))
        return Roc(false / false[-1], true / true[-1], area)
