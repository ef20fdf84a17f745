"""The kinship that a study uses: from its genotypes, from a file, or none."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from weald._association.plan import TestPlan
from weald._errors import InputError
from weald._genetics.coverage import few_regions
from weald._genetics.kinship.matrix import KinshipVariants, kinship_matrix
from weald._inputs.cohort import Background, Cohort
from weald._inputs.notes import Notes
from weald._memory import advise_size, format_size
from weald._mixed.kinship import MOST_DENSE, MOST_VARIANTS, Kinship
from weald._mixed.segments import Segments
from weald._runtime.resources import LATER_NEEDS, Resources, held_memory

_SHARED_MATRIX = 1.5


def kinship_of(
    cohort: Cohort, plan: TestPlan, notes: Notes, resources: Resources, is_whole: bool = False
) -> Kinship | None:
    """None where the samples count as unrelated. `notes` is told which it is, and whether it `is_whole`."""
    assert cohort.genotypes is not None
    samples = len(cohort.genotypes)
    if plan.is_unrelated:
        notes.add_method("The samples were taken as unrelated.")
        return None
    if (file := plan.kinship_file) is not None:
        require_memory(samples, 2, resources)
        notes.add_method(method := f"The kinship in {file.path} was used whole, with no chromosome left out.")
        return Kinship(Segments.whole(method), file.matrix_of(cohort.genotypes.samples), None)
    background = cohort.background or Background(cohort.genotypes, np.arange(samples))
    variants = background.once(
        "kinship's variants",
        None,
        lambda: KinshipVariants.of(background.genotypes, resources.engine, MOST_VARIANTS),
    )
    count, regions = variants.genotypes.shape[1], few_regions(variants.genotypes)
    if (segments := Segments.of(variants.genotypes.variants, regions == 1)) is None:
        cause = (
            f"The {count:,} variants lie in one region"
            if regions == 1
            else f"There are only {count:,} variants"
        )
        notes.add_method(f"{cause}, which says little of kinship, so the tests went without it.")
        notes.warn(
            f"{cause}, so the tests take the samples as unrelated. If they are not, give the whole genome "
            "and choose the variants with --region or --extract, or give its kinship with --kinship FILE."
        )
        return None
    thinned = ", evenly spaced among the common ones" * (count == MOST_VARIANTS)
    narrow = f" They lie in only {regions} regions, so it shows relatives and ancestry only in part." * bool(
        regions
    )
    used = "It was used whole." if is_whole else segments.method
    notes.add_method(f"Kinship was taken from {count:,} variants{thinned}.{narrow} {used}")
    remembered: dict[str, Any] = background.once("remembered", background.rows.tobytes(), dict)
    kinship = replace(Kinship(segments, None, variants).select(background.rows), remembered=remembered)
    if samples > MOST_DENSE:
        return kinship
    assert kinship.variants is not None
    everyone, rows = len(background.genotypes), background.rows
    # Traits that most samples have share one matrix. The rule is the same for a trait that runs alone.
    if samples < everyone <= min(_SHARED_MATRIX * samples, MOST_DENSE):
        require_memory(everyone, 3, resources)
        whole = background.once("matrix", None, lambda: kinship_matrix(variants, resources))
        return replace(kinship, matrix=whole[np.ix_(rows, rows)])
    require_memory(samples, 2 if segments.is_exact(samples, cohort.genotypes.shape[1]) else 1, resources)
    key = None if samples == everyone else rows.tobytes()
    matrix = background.once("matrix", key, partial(kinship_matrix, kinship.variants, resources))
    return replace(kinship, matrix=matrix)


def require_memory(samples: int, matrices: int, resources: Resources) -> None:
    """The solver follows from the cohort's shape, so too little memory is refused and changes no result."""
    (limit, source), needed = (
        resources.memory_limit(),
        held_memory() + LATER_NEEDS + 4 * samples**2 * matrices,
    )
    if needed > limit:
        raise InputError(
            f"The kinship of {samples:,} samples needs about {advise_size(needed)} of memory in all, and "
            f"{source} {format_size(limit)}. Give it that much or, if the samples are unrelated, give "
            "--kinship none."
        )
