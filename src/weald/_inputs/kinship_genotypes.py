"""Another file of genotypes, such as the array beside imputed variants, as the source of kinship."""

from dataclasses import replace

import numpy as np

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.filters import Filters, apply_filters
from weald._genotypes.formats.registry import ReadOptions
from weald._genotypes.reading import read_with_options
from weald._inputs.genotypes import Filtered, GenotypeInput, size_of
from weald._inputs.same_cohort import CheckVariants, rows_among
from weald._log import log
from weald._runtime.resources import Resources


def with_kinship_from(path: StrPath, read: Filtered, chosen: GenotypeInput, resources: Resources) -> Filtered:
    """The samples that both have. The filters on frequency and call rate apply to both."""
    memory, tested = resources.spare_memory() // 3, read.genotypes
    other = read_with_options([path], ReadOptions(), None, resources.engine, memory, resources.scratch)
    log.info("Read %s for the kinship.", size_of(other))
    rows = rows_among(tested.samples, other.samples)
    lacking = [tested.samples.ids[at] for at in np.flatnonzero(rows < 0).tolist()]
    if 2 * len(lacking) > len(rows):
        raise InputError(
            f"--kinship {path}: it lacks {len(lacking):,} of the {len(rows):,} tested samples, such as "
            f"{a_few(lacking)}. Its own are {a_few(other.samples.ids)}. Give genotypes of the same samples, "
            "or choose those that both files have with --keep."
        )
    if lacking:
        log.warning(
            f"--kinship {path}: {len(lacking):,} samples are not in it, and are left out: {a_few(lacking)}."
        )
    filters = Filters(maf=chosen.maf, mac=chosen.mac, geno=chosen.geno, hwe=chosen.hwe)
    tested, other = tested[rows >= 0], apply_filters(other[rows[rows >= 0]], filters, resources.engine)[0]
    CheckVariants.of(other).check(tested, np.arange(len(tested)), f"--kinship {path}")
    counts = [
        *read.counts,
        *[(len(lacking), "samples were not in the genotypes for the kinship")] * bool(lacking),
    ]
    return replace(read, genotypes=tested, counts=counts, background=other)
