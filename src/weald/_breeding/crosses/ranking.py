"""The table of crosses.

With d half the difference of two inbred parents' effects at each marker, their doubled haploids have the
variance d'Rd, where R has 1 - 2c. Along a map R factors into a running sum, so that d'Rd is a squared
distance between the parents, and one product of matrices gives it for all crosses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
import pyarrow as pa

from weald._breeding.crosses.gametes import gamete_variances
from weald._errors import InputError
from weald._jit import kernel
from weald._kernels.arrays import Floats
from weald._models.markers import centred_codes

MOST_CROSSES = 20_000_000
_MARKERS = 2048
_INBRED = 0.35  # heterozygosity, as a share of that under random mating. An F2 has 1, and an F4 a quarter
Progeny = Literal["dh", "f1"]


@dataclass(frozen=True)
class Candidates:
    """`calls` are [markers, samples] in the order of the map, with 255 for a missing one.

    `together` is 1 - 2c from the marker before. See `stated_phases` for the `phases`.
    """

    names: Sequence[str]
    calls: np.ndarray
    means: np.ndarray
    effects: np.ndarray
    together: np.ndarray
    phases: np.ndarray | None = None

    def are_inbred(self, rows: np.ndarray) -> bool:
        mixed, called = ((self.calls[:, rows] == 1).sum(), (self.calls[:, rows] != 255).sum(axis=1))
        return bool(mixed < _INBRED * called @ (self.means * (1 - self.means / 2)))


def intensity(selected: float) -> float:
    """The mean of the best share of a standard normal distribution."""
    return NormalDist().pdf(NormalDist().inv_cdf(selected)) / selected if selected < 1 else 0.0


def pairs_of(parents: np.ndarray, mates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places in the two ascending pools. A pair comes once, and nobody is crossed with itself."""
    shared = len(np.intersect1d(parents, mates))
    if (count := len(parents) * len(mates) - shared * (shared + 1) // 2) > MOST_CROSSES:
        raise InputError(
            f"There are {count:,} crosses, and the limit is {MOST_CROSSES:,}. List the best candidates in "
            "--parents."
        )
    is_repeat = np.isin(parents, mates)[:, None] & np.isin(mates, parents) & (parents[:, None] >= mates)
    return np.nonzero(~is_repeat)  # type: ignore[return-value]


def ranked_crosses(
    candidates: Candidates,
    pools: tuple[np.ndarray, np.ndarray],
    pairs: tuple[np.ndarray, np.ndarray],
    progeny: Progeny,
    selected: float,
    constant: float = 0.0,
) -> pa.Table:
    """`pairs` are places in the `pools`. The `constant` is added to each mean."""
    rows = np.union1d(*pools)
    left, right = (np.searchsorted(rows, pool) for pool in pools)
    first, second = left[pairs[0]], right[pairs[1]]
    values, lengths, carried = np.zeros((3, len(rows)))
    (shared, kinship), scale = np.zeros((2, len(left), len(right))), 0.0
    ends = np.sqrt(1 - np.append(candidates.together[1:], 0) ** 2)
    for own in (slice(start, start + _MARKERS) for start in range(0, len(ends), _MARKERS)):
        calls = centred_codes(candidates.calls[own], 0, candidates.means[own])
        scale += np.square(calls).sum(dtype=float) / calls.shape[1]
        calls = calls.take(rows, axis=1)
        kinship += _products(calls, left, right)
        values += (halves := calls * candidates.effects[own, None] / 2).sum(axis=0)
        if progeny == "dh":
            _run_along(halves, candidates.together[own], ends[own], carried)
            lengths += np.square(halves).sum(axis=0)
            shared += _products(halves, left, right)
    variances, mixed = np.zeros((2, len(rows))), np.flatnonzero((candidates.calls[:, rows] == 1).any(axis=0))
    if len(mixed):
        parts = candidates.effects, candidates.together, candidates.phases
        variances[:, mixed] = gamete_variances(candidates.calls, rows[mixed], *parts)
    # Doubled haploids vary between the F1 plants, as those do, and then within each plant.
    each = lengths + variances.sum(axis=0) if progeny == "dh" else variances[0]
    means, spreads = (
        constant + values[first] + values[second],
        np.sqrt((each[first] + each[second] - 2 * shared[pairs]).clip(0)),
    )
    order = np.argsort(-(usefulness := means + intensity(selected) * spreads), kind="stable")
    names = pa.array(candidates.names, pa.string()).take(rows)
    figures = {
        "mean": means,
        "sd": spreads,
        "usefulness": usefulness,
        "kinship": kinship[pairs] / (scale or 1),
    }
    parents = {"parent_a": names.take(first[order]), "parent_b": names.take(second[order])}
    return pa.table(parents | {name: own[order].astype(np.float32) for name, own in figures.items()})


def _products(columns: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    is_one_pool = len(left) == len(right) == columns.shape[1]  # which takes half the time
    return columns.T @ columns if is_one_pool else columns[:, left].T @ columns[:, right]


@kernel
def _run_along(rows: Floats, together: Floats, ends: Floats, carried: Floats) -> None:
    for at in range(len(rows)):
        for sample in range(rows.shape[1]):
            carried[sample] = carried[sample] * together[at] + rows[at, sample]
            rows[at, sample] = carried[sample] * ends[at]
