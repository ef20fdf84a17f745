"""A finished study: what was found, the model, and the figures of its summary."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from weald._study.accuracy import accuracy
from weald._study.cautions import unsettled
from weald._study.findings import Findings
from weald._study.model import Fitted
from weald._study.ranking import Ranking, halves, tested
from weald._version import __version__

if TYPE_CHECKING:
    from weald._study.table_bins import Bins

SUMMARY_VERSION = 1


@dataclass(frozen=True)
class Study:
    """`samples` names the rows of `findings.observed`. `details` are further entries for the summary."""

    findings: Findings
    model: Fitted
    samples: Sequence[str]
    details: Mapping[str, Any] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        found = self.findings
        classes: dict[str, Any] = {}
        if found.labels is not None:
            counts = np.bincount(found.observed.astype(np.int64), minlength=len(found.labels)).tolist()
            classes = {"classes": dict(zip(found.labels, counts, strict=True))}
            classes |= {} if self.model.adjustment else {"criterion": found.criterion}
        settings = ("trees", "mtry", "max_depth", "min_node_size", "seed", "importance")
        return {
            "format": SUMMARY_VERSION,
            "version": __version__,
            "trait": found.trait,
            "task": "regression" if found.labels is None else "classification",
            "samples": len(self.samples),
            "features": len(found.ranking),
            **classes,
            **{name: getattr(found, name) for name in settings},
            **accuracy(found.observed, found.out_of_bag),
            "forest_digest": found.digest,
            **self.details,
            "warnings": list(found.warnings),
        }


def findings_of(ranking: Ranking, table: pa.Table, **rest: Any) -> Findings:
    """Findings with all that `ranking` knows. `table` has a row for each feature, in their order."""
    digests = [forest.digest() for forest in ranking.forests]
    return Findings(
        ranking=table,
        out_of_bag=ranking.scores,
        curve=ranking.curve,
        importance=ranking.measure,
        digest=digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest(),
        **asdict(ranking.settings),
        **rest,
    )


def table_study(
    ranking: Ranking,
    *,
    bins: "Bins",
    trait: str,
    labels: Sequence[str] | None,
    samples: Sequence[str],
    observed: np.ndarray,
    **rest: Any,
) -> Study:
    """The study of a table. `rest` are further fields of `Findings`, such as `filtered` and `methods`."""
    methods = list(rest.pop("methods", ()))
    tests = tested(ranking, np.zeros(len(bins.names)), methods)
    table = pa.table(
        {"feature": pa.array(bins.names, pa.string()), "importance": ranking.importance, **tests}
    )
    warnings = list(rest.pop("warnings", ()))
    if (pair := halves(ranking)) and (warning := unsettled(pair[0], pair[1], ranking.settings.trees)):
        warnings.append(warning)
    rest |= {"methods": methods, "warnings": warnings}
    findings = findings_of(ranking, table, trait=trait, labels=labels, observed=observed, **rest)
    return Study(findings, Fitted(trait, labels, ranking.forests, columns=bins), samples)
