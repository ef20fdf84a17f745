"""The interactions among the top loci of a fit."""

from itertools import combinations

import numpy as np

from weald._association.plan import TestPlan
from weald._association.traits import traits_of, with_sex
from weald._blas import one_blas_thread
from weald._genetics.loci import Linkage
from weald._inputs.cohort import Cohort
from weald._inputs.design import Design
from weald._mixed.joint import JointModel
from weald._mixed.kinship import Kinship
from weald._mixed.solvers import MOST_EXACT
from weald._pairs.testing.conditioning import test_in_turn
from weald._pairs.testing.main_effects import with_variants
from weald._runtime.resources import Resources
from weald._stats.significance import LEVEL
from weald._study.pairs.table import in_genome_order, pairs_table
from weald._study.pairs.tested import Pairs

TOP_LOCI = 10
_CANDIDATES, _SAMPLES_A_LOCUS = 1000, 30


def interactions_among(
    cohort: Cohort,
    design: Design,
    importance: np.ndarray,
    signals: list[int],
    kinship: Kinship | None,
    plan: TestPlan,
    resources: Resources,
) -> Pairs | None:
    """Test each pair of the top loci's leads, with those and the `signals` as covariates.

    None where none can be. The forest chose them from the whole genome, in part for their interactions. So
    `p_genome` allows for all pairs of variants.
    """
    genotypes = cohort.genotypes
    assert genotypes is not None
    samples, variants = genotypes.shape
    linkage = Linkage(genotypes, resources.spare_memory(), plan.window, plan.locus_r2)
    top = (
        linkage.gather(importance, None, _CANDIDATES)
        .lead[: min(TOP_LOCI, samples // _SAMPLES_A_LOCUS)]
        .tolist()
    )
    del linkage
    if len(top) < 2 or cohort.task.classes > 2:
        return None
    (trait,) = traits_of(cohort, design)
    trait, pairs = (
        with_sex(trait, cohort) or trait,
        in_genome_order(genotypes, np.array(list(combinations(top, 2)))),
    )
    adjusted, tested = with_variants(trait, genotypes, [*top, *signals]), variants * (variants - 1) // 2
    if 2 * adjusted.design.shape[1] > samples:
        return None
    with one_blas_thread():
        model = JointModel(adjusted, kinship, samples <= MOST_EXACT)  # a fit has room for that factor
        tests = test_in_turn(model, genotypes, pairs, LEVEL / tested, 1)
    found = pairs_table(genotypes, trait.values, pairs, tests, tested, plan, None)
    return found if len(found.table) else None
