"""The leads of the signals, which become covariates before any pair is tested.

Left in the trait, such an effect would show as an interaction of any two variants that together tag it.
"""

from collections.abc import Sequence

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CALL
from weald._mixed.fitting import Trait
from weald._mixed.joint import JointModel
from weald._pairs.calls import FEWEST, codes_of


def residuals_of(model: JointModel) -> np.ndarray:
    """For cases they are the trait less its fitted mean."""
    return model.fit.residuals * (1 if model.fit.mu is None else model.fit.projection.sqrt_weights)


def with_variants(trait: Trait, genotypes: Genotypes, variants: Sequence[int]) -> Trait:
    """The trait, with the variants' genotypes among its covariates."""
    return trait.with_columns(x for own in genotype_columns(genotypes, np.array(variants, int)) for x in own)


def genotype_columns(genotypes: Genotypes, variants: np.ndarray) -> list[np.ndarray]:
    """For each variant: its calls and, where the samples allow, marks of heterozygous and missing ones."""
    groups = []
    for codes in codes_of(genotypes, variants):
        counts, is_missing = np.bincount(codes, minlength=4), codes == MISSING_CALL
        columns = [np.where(is_missing, (counts[1] + 2 * counts[2]) / max(counts[:3].sum(), 1), codes)]
        columns += [codes == 1] * int(counts[:3].min() >= FEWEST) + [is_missing] * int(counts[3] >= FEWEST)
        own = np.array(columns, float)
        groups.append(own - own.mean(axis=1, keepdims=True))
    return groups
