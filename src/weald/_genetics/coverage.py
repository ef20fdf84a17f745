"""How much of the genome the variants cover.

In a few regions they show haplotypes, not ancestry or kinship.
"""

import numpy as np

from weald._genetics.linkage import places
from weald._genotypes.cohort import Genotypes

_BIN, _FEW_BINS = 1_000_000, 20
_PAIRS, _SAMPLES = 2000, 1000
_LINKED = 0.03  # the r² by which neighbours exceed variants that are far apart


def few_regions(genotypes: Genotypes) -> int:
    """The number of regions, if the variants lie in only a few stretches of linked sequence. Otherwise 0."""
    place = places(genotypes.variants)
    bins = np.unique(place // _BIN)
    if len(bins) >= _FEW_BINS or len(place) < 4 or not genotypes.variants["pos"].to_numpy().any():
        return 0
    firsts = np.unique(np.linspace(0, len(place) - 2, _PAIRS).astype(int))
    order, some = np.argsort(place, kind="stable"), genotypes[:: max(1, len(genotypes) // _SAMPLES)]
    calls = some.select(variants=order[np.column_stack([firsts, firsts + 1]).ravel()]).to_numpy().T
    calls = np.nan_to_num(
        calls
        - np.nansum(calls, axis=1, keepdims=True) / np.maximum((calls == calls).sum(axis=1, keepdims=True), 1)
    )
    common = calls[calls.var(axis=1) > 0.1]
    if len(common) < 4:
        return 0
    common /= np.linalg.norm(common, axis=1, keepdims=True)
    near, far = (np.mean(np.vecdot(common, np.roll(common, by, axis=0)) ** 2) for by in (1, len(common) // 2))
    return int(np.count_nonzero(np.diff(bins) > 1)) + 1 if near > far + _LINKED or far > 0.5 else 0
