"""From calls that are written as two alleles to counts of ALT alleles.

A **pair** is a byte that holds a call: the number of one allele in each half, or 0 for a missing allele.
What the numbers stand for is the reader's to say.
"""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from weald._genotypes.packing import pack
from weald._genotypes.source import HALF_CALLS, MISSING_CODE, NO_ALT, VARIANTS, Chunk
from weald._jit import kernel

NUMBERS = 16
UNLISTED = NUMBERS
_NO_ALLELE = NUMBERS - 1


@kernel
def count_alleles(pairs: np.ndarray) -> np.ndarray:
    """For each row, the copies of each allele in whole calls. Column 0 counts the half-calls instead."""
    counts = np.zeros((len(pairs), NUMBERS), np.int64)
    for row in range(len(pairs)):
        calls, seen, halves = pairs[row], np.uint32(0), np.uint32(0)
        for at in range(len(calls)):
            first, second = np.uint32(calls[at] >> 4), np.uint32(calls[at] & 15)
            seen |= np.uint32(np.uint32(1) << first) | np.uint32(np.uint32(1) << second)
            halves += np.uint32((first == 0) != (second == 0))
        counts[row, 0] = halves
        for allele in range(1, NUMBERS):
            if seen >> allele & 1:
                copies, own = np.uint32(0), np.uint8(allele)
                for at in range(len(calls)):
                    one, other = np.uint8(calls[at] >> 4), np.uint8(calls[at] & 15)
                    copies += np.uint8((one == own) & (other != 0)) + np.uint8((other == own) & (one != 0))
                counts[row, allele] = copies
    return counts


@kernel
def copies_of(pairs: np.ndarray, rows: np.ndarray, alleles: np.ndarray) -> np.ndarray:
    """For each of `rows` and its allele, every sample's copies of it, or `MISSING_CODE`."""
    codes = np.empty((len(rows), pairs.shape[1]), np.uint8)
    for at in range(len(rows)):
        calls, out, own = pairs[rows[at]], codes[at], np.uint8(alleles[at])
        for sample in range(len(calls)):
            one, other = np.uint8(calls[sample] >> 4), np.uint8(calls[sample] & 15)
            count = np.uint8(np.uint8(one == own) + np.uint8(other == own))
            out[sample] = count if (one != 0) & (other != 0) else np.uint8(MISSING_CODE)
    return codes


def chunks_of(
    sites: pa.Table,
    pairs: np.ndarray,
    counts: np.ndarray,
    listed: np.ndarray,
    names: Callable[[np.ndarray, np.ndarray], pa.Array],
    notes: Counter[str],
    empty_sites: bool,
) -> Iterator[Chunk]:
    """A variant for each allele of a site but the first, which is REF.

    Alleles are ordered by their place in `listed`, and those that are `UNLISTED` after them, the commonest
    first and then by number. `sites` has `chrom`, `pos` and `id`. `names` takes rows and alleles' numbers.
    """
    present = (listed < UNLISTED) | (counts > 0)
    present[:, 0] = False
    order = np.lexsort((-counts, listed, ~present), axis=1)
    alts = present.sum(axis=1) - 1

    def chunk(
        rows: np.ndarray, alleles: np.ndarray, alt: pa.Array, notes: Counter[str], empty: bool
    ) -> Chunk:
        table = pa.table([*sites.take(rows).columns, names(rows, order[rows, 0]), alt], schema=VARIANTS)
        return Chunk(table, pack(copies_of(pairs, rows, alleles)), 0, notes, empty)

    rows, ranks = np.nonzero(np.arange(NUMBERS) < alts[:, None])
    alleles, fixed = order[rows, ranks + 1], np.flatnonzero((alts == 0) & empty_sites)
    skipped = int((alts < 1).sum()) - len(fixed)
    notes = notes + Counter({NO_ALT: skipped, HALF_CALLS: int(counts[alts > 0, 0].sum())})
    yield chunk(rows, alleles, names(rows, alleles), notes, False)
    if len(fixed):
        yield chunk(fixed, np.full(len(fixed), _NO_ALLELE), pa.repeat(".", len(fixed)), Counter(), True)
