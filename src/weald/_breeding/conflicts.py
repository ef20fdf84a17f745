"""Parents that the genotypes contradict."""

import numpy as np
import pyarrow as pa

from weald._breeding.relationships import batches
from weald._genetics.linkage import evenly
from weald._genotypes.chromosomes import autosomal
from weald._genotypes.cohort import Genotypes

_MARKERS, _FEWEST_EXPECTED = 5000, 20
_OF_CHANCE = (
    0.2  # a true parent has no conflicts but errors. A half sib of the child has half of a stranger's
)
_INBRED = 0.7  # heterozygosity below this share of what the parents give means selfing, or doubling


def conflicts(genotypes: Genotypes, parents: np.ndarray, names: pa.Array) -> pa.Table:
    """`sample parent markers conflicts`. The genotyped come first in `parents` and `names`.

    A child and its parent are never opposite homozygotes. But a line that was selfed from a cross may have
    either parent's allele, and conflicts only where it has one that both lack. Both are then listed.
    """
    chosen = evenly(np.flatnonzero((genotypes.stats().maf >= 0.05) & autosomal(genotypes)), _MARKERS)
    calls, found = genotypes[:, chosen].to_numpy() / genotypes.ploidy, [np.empty((0, 4), int)]
    low, high, is_called = calls < 0.05, calls > 0.95, ~np.isnan(calls)
    lows, highs = (
        (own.sum(axis=0) / np.maximum(is_called.sum(axis=0), 1)).astype(np.float32) for own in (low, high)
    )
    frequency = np.nansum(calls, axis=0) / np.maximum(is_called.sum(axis=0), 1)
    own = np.where(parents[: len(calls)] < len(calls), parents[: len(calls)], -1)
    for side in (0, 1) if len(chosen) else ():
        children = np.flatnonzero((own[:, side] >= 0) & ~(side & (own[:, 0] == own[:, 1])).astype(bool))
        for child in (
            (children[some] for some in batches(len(children), len(chosen))) if len(children) else ()
        ):
            parent, mate = own[child, side], own[child, 1 - side]
            one, other = calls[parent], np.where(mate[:, None] < 0, frequency, calls[mate])
            expected = np.nansum((one + other - 2 * one * other) * is_called[child], axis=1)
            is_inbred = ((is_called[child] & ~low[child] & ~high[child]).sum(axis=1) < _INBRED * expected)[
                :, None
            ]
            lacks = [own[parent] & (~is_inbred | own[mate] & (mate[:, None] >= 0)) for own in (low, high)]
            counts = (lacks[0] & high[child] | lacks[1] & low[child]).sum(axis=1)
            chance = (lacks[0] & is_called[child]) @ highs + (lacks[1] & is_called[child]) @ lows
            markers = (is_called[child] & is_called[parent]).sum(axis=1)
            is_wrong = (chance >= _FEWEST_EXPECTED) & (counts > _OF_CHANCE * chance)
            found.append(np.column_stack([child, parent, markers, counts])[is_wrong])
    rows = np.vstack(found)
    child, parent, markers, counts = rows[np.argsort(rows[:, 0], kind="stable")].T
    return pa.table(
        {"sample": names.take(child), "parent": names.take(parent), "markers": markers, "conflicts": counts}
    )
