"""The samples' sexes, and the variants that lie on sex chromosomes."""

import numpy as np
import pyarrow.compute as pc

from weald._genotypes.cohort import Genotypes

_PROBES, _FEWEST_PROBES = 200, 20


def on_contigs(genotypes: Genotypes, names: str) -> np.ndarray:
    """Mark the variants on any of the contigs `names`, written as in "X|Y"."""
    contigs = genotypes.variants["chrom"].combine_chunks().dictionary_encode()
    chosen = pc.match_substring_regex(contigs.dictionary, f"(?i)^(chr)?({names})$")
    return chosen.take(contigs.indices).to_numpy(zero_copy_only=False)


def sexes_of(genotypes: Genotypes) -> np.ndarray:
    """1 for male, 2 for female and 0 for unknown: as the file says or, if it says nothing, as chrX shows."""
    if any(genotypes.samples.sexes or ()):
        return np.array(genotypes.samples.sexes)
    probes = np.flatnonzero(on_contigs(genotypes, "X") & (genotypes.stats().maf >= 0.1))
    if len(probes) < _FEWEST_PROBES:
        return np.zeros(len(genotypes), int)
    codes = genotypes.codes(probes[:: -(-len(probes) // _PROBES)])
    mixed = (np.abs(codes / np.float32(max(genotypes.scale, 1)) - 1) < 0.5).mean(axis=0)
    return np.where(mixed < 0.05, 1, 2)
