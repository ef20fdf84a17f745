"""The step that `assoc --interaction` adds."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from weald._association.interaction import interaction_tests
from weald._mixed.null_model import NullModel
from weald._stats.significance import LEVEL, inflation, q_values
from weald._study.findings import Findings
from weald._study.scanning import blocks_of
from weald._study.trait_runs import TraitRun


def with_interaction(findings: Findings, run: TraitRun, null: NullModel) -> Findings:
    """With the tests of each variant's interaction, if the cohort has a modifier."""
    cohort, notes, ranking = run.cohort, findings.notes, findings.ranking
    if (modifier := cohort.modifier) is None:
        return findings
    assert cohort.genotypes is not None
    with run.resources.timed("interaction"):
        columns, widened = interaction_tests(
            null, modifier, cohort.genotypes, cohort.whole_genome, run.resources.threads
        )
    order = np.concatenate(blocks_of(cohort.genotypes))  # that of the scan's rows
    for name, values in columns.items():
        ranking = ranking.append_column(name, pa.array(values[order], from_pandas=True))
    levels, p = modifier.levels, columns["p_interaction"]
    meaning = "" if levels else " beta_interaction is the change in a variant's effect for each unit of it."
    if levels and len(levels) == 2:
        meaning = f" beta_interaction is a variant's effect in {levels[1]!r}, less that in {levels[0]!r}."
    notes.add_method(
        f"Each variant was tested for interaction with {modifier.name!r}, given its own effect.{meaning}"
        + f" The variance of those tests was multiplied by {widened:.2f}, as the whole genome showed."
        * (abs(widened - 1) > 0.005)
    )
    notes.details["significant_interactions"] = int((q_values(p) <= LEVEL).sum())
    notes.details["lambda_interaction"] = inflation(p)
    return replace(findings, ranking=ranking)
