"""The exact test of Hardy-Weinberg equilibrium (Wigginton, Cutler and Abecasis 2005)."""

import numpy as np

from weald._errors import InputError
from weald._genotypes.chromosomes import chromosomes_of, lying_on
from weald._genotypes.cohort import Genotypes
from weald._genotypes.contig_names import Kind
from weald._genotypes.statistics import genotype_counts
from weald._jit import kernel
from weald.imru import Engine

_TIE = 1 + 2.0**-35  # two tables count as equally likely if only rounding parts them
_NEGLIGIBLE = 2.0**-70


def equilibrium_p(genotypes: Genotypes, engine: Engine | None = None) -> np.ndarray:
    """Each variant's p-value, or NaN where some samples may be haploid and so cannot be tested.

    That is on Y and MT, and on X unless some samples are known to have two copies. Then only they count.
    """
    if genotypes.ploidy > 2:
        raise InputError(f"--hwe is a test for diploids, and the ploidy is {genotypes.ploidy}. Leave it out.")
    decided = chromosomes_of(genotypes)
    have_two = decided.sexes == decided.diploid_sex
    in_all, on_x = lying_on(genotypes, Kind.AUTOSOME, Kind.PAR), lying_on(genotypes, Kind.X)
    p = np.full(genotypes.shape[1], np.nan)
    for variants, samples in ((in_all, None), (on_x & have_two.any(), have_two)):
        if variants.any():
            counts = genotype_counts(genotypes.select(samples=samples, variants=variants), engine)
            p[variants] = exact_p(counts)
    return p


@kernel
def exact_p(counts: np.ndarray) -> np.ndarray:
    """For each row of counts of 0, 1 and 2: the chance, given the alleles, of a table no likelier than it.

    Chances are kept relative to the observed table's, and follow it two heterozygotes at a time.
    """
    p = np.empty(len(counts))
    for row in range(len(counts)):
        tail, likelier = 1.0, 0.0
        for step in (2, -2):
            low, mixed, high = float(counts[row, 0]), float(counts[row, 1]), float(counts[row, 2])
            chance = 1.0
            while _NEGLIGIBLE < chance < np.inf:
                if step > 0:
                    chance *= 4 * low * high / ((mixed + 1) * (mixed + 2))
                else:
                    chance *= mixed * (mixed - 1) / (4 * (low + 1) * (high + 1))
                low, mixed, high = low - step // 2, mixed + step, high - step // 2
                if chance > _TIE:
                    likelier += chance
                else:
                    tail += chance
        p[row] = tail / (tail + likelier)
    return p
