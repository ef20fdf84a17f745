"""A study's trait and covariates, as the tests of pairs take them."""

import numpy as np

from weald._genetics.sex import on_contigs, sexes_of
from weald._pairs.testing.model import Trait
from weald._ranking.targets import Targets


def trait_of(targets: Targets) -> tuple[Trait, bool]:
    """The trait, and whether sex joined its covariates: calls on a sex chromosome tell the sexes apart."""
    cohort, (design, baseline) = targets.cohort, targets.covariate_fit()
    assert cohort.genotypes is not None
    (values,), given = cohort.task.responses(cohort.values), design.shape[1]
    if on_contigs(cohort.genotypes, "X|Y|Z|W").any():
        for is_sex in sexes_of(cohort.whole_genome) == np.array([[1], [2]]):
            wider = np.column_stack([design, is_sex])
            if (
                np.linalg.matrix_rank(np.column_stack([wider, values / np.abs(values).max()]))
                > wider.shape[1]
            ):
                design = wider
    risk = baseline[0] if cohort.task.classes else None
    return Trait(values.astype(float), design, risk, cohort.weights), design.shape[1] > given
