"""The variants that are worth fine-mapping together.

A region grows from seeds: the trait's cofactors, and the variants that may be significant beside those. A
seed takes the variants that are linked to it, and its neighbours that show something of their own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from weald._association.signals.calls import ContigCalls
from weald._mixed.null_model import TraitNull

_SEED, _MEMBER, _DOMINANT = 0.65, 0.3, 0.4  # of the chi-squared that is significant
_MOST_MARKED_CELLS = 5_000_000
_MARKED = 0.3  # of a larger region's highest dominance, for a variant to have its heterozygotes marked
_LINKED, _TIGHT = 0.1, 0.8  # r² with a seed
_MOST_LINKED, _MOST_TIGHT, _MOST_SHOWING = 250, 1200, 30
_MOST_VARIANTS, _MOST_CELLS, _FEWEST_VARIANTS = (
    2500,
    40_000_000,
    400,
)  # a large cohort tells variants apart sooner
_MOST_NEIGHBOURS, _MOST_CALLS, _FEWEST_NEIGHBOURS = 10_000, 1 << 25, 1000
_MOST_SEEDS, _NEAR = 200, 250_000


@dataclass(frozen=True)
class Contig:
    """`variants` are in order along it, with their `positions` and their `rows` of the scan.

    `cofactors` numbers the trait's that lie among them, at the `cofactor_positions`. A p is significant at
    the `level`. The whole genome has `genome_size` variants, at this density. The variants lie in these
    `segments`. The kinship's own on this contig lie at the `kinship_sites`, and have those shares of it.
    """

    calls: ContigCalls
    variants: np.ndarray
    positions: np.ndarray
    rows: np.ndarray
    cofactors: np.ndarray
    cofactor_positions: np.ndarray
    level: float
    genome_size: int
    segments: np.ndarray
    kinship_sites: np.ndarray
    kinship_shares: np.ndarray

    @property
    def is_mapped(self) -> bool:
        return bool(self.positions.any())


@dataclass(frozen=True)
class Region:
    """`members` are places in a contig, and `cofactors` are the trait's. It grew from so many `seeds`.

    `is_marked` says which members get a column for their heterozygotes too.
    """

    members: np.ndarray
    cofactors: np.ndarray
    is_marked: np.ndarray
    seeds: int


def most_members(samples: int) -> int:
    return int(np.clip(_MOST_CELLS // samples, _FEWEST_VARIANTS, _MOST_VARIANTS))


def regions_of(contig: Contig, trait: TraitNull) -> list[Region]:
    rows, bar = contig.rows, chdtri(1, contig.level)
    additive, dominance = (_in_units(rows["given"][:, at]) * rows["trust"] for at in range(2))
    showing = np.maximum(additive, additive + dominance - 4)
    seeds: list[tuple[np.ndarray, list[int], int]] = []  # members by priority, cofactors and a position
    waiting = np.where(showing > _SEED * bar, showing, 0)
    if (least := np.fmin(rows["p_additive"], rows["p_genotypic"])).min() < contig.level:
        waiting[least.argmin()] += 1e-3  # in case that signals fill the contig, and so set the unit

    def grow(column: np.ndarray, position: int, cofactors: list[int]) -> None:
        near = _neighbours(contig, position, len(column))
        r2 = _r2(contig, trait, near, column)
        order = np.argsort(-r2, kind="stable")
        count = max(min(np.sum(r2 >= _LINKED), _MOST_LINKED), min(np.sum(r2 >= _TIGHT), _MOST_TIGHT))
        best = near[np.argsort(-showing[near], kind="stable")[:_MOST_SHOWING]]
        best, linked = best[showing[best] > _MEMBER * bar], near[order[:count]]
        turns = np.argsort(np.append(np.arange(len(linked)), 4 * np.arange(len(best))), kind="stable")
        seeds.append((np.append(linked, best)[turns], cofactors, position))
        waiting[near[r2 > 0.5]] = 0

    variants = trait.cofactors.variants
    for at, position in zip(contig.cofactors.tolist(), contig.cofactor_positions.tolist(), strict=True):
        if not trait.cofactors.is_mark[at]:
            grow(trait.cofactors.columns[at], position, np.flatnonzero(variants == variants[at]).tolist())
    while waiting.any() and len(seeds) < _MOST_SEEDS:
        at = int(waiting.argmax())
        waiting[at] = 0
        grow(contig.calls.columns(np.array([at]), 1)[0, 0], int(contig.positions[at]), [])
    found, most = [], most_members(len(trait.fit.y))
    for group in _joined(seeds):
        ranks = np.concatenate([np.arange(len(members)) / len(members) for members, _, _ in group])
        members = np.concatenate([members for members, _, _ in group])[np.argsort(ranks, kind="stable")]
        members = np.sort(members[np.sort(np.unique(members, return_index=True)[1])[:most]])
        cofactors = np.array([at for _, own, _ in group for at in own], int)
        is_marked = np.full(len(members), True)
        if not trait.cofactors.is_mark[cofactors].any():
            is_marked &= dominance[members].max() > _DOMINANT * bar
            if len(members) * len(trait.fit.y) > _MOST_MARKED_CELLS:
                is_marked &= dominance[members] > _MARKED * dominance[members].max()
        found.append(Region(members, cofactors, is_marked, len(group)))
    return found


def _in_units(squares: np.ndarray) -> np.ndarray:
    """As chi-squared values, taking most of them for null."""
    known = squares[squares > 0]
    return squares * (chdtri(1, 0.5) / np.median(known)) if len(known) else squares


def _neighbours(contig: Contig, position: int, samples: int) -> np.ndarray:
    count = len(contig.variants)
    if not contig.is_mapped:
        return np.arange(count)
    reach = int(np.clip(_MOST_CALLS // samples, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS))
    middle = int(np.searchsorted(contig.positions, position))
    return np.arange(max(middle - reach, 0), min(middle + reach, count))


def _r2(contig: Contig, trait: TraitNull, near: np.ndarray, column: np.ndarray) -> np.ndarray:
    """With the samples' weights."""
    weights = trait.fit.projection.sqrt_weights**2
    products = contig.calls.products(near[0], near[-1] + 1, contig.rows["alt_freq"], weights * column)
    return np.round(products**2 / (contig.rows["squares"][near] * (weights @ column**2)), 6)


def _joined(seeds: list[tuple[np.ndarray, list[int], int]]) -> list[list[tuple[np.ndarray, list[int], int]]]:
    """Seeds that share a variant, or are near, are in one group."""
    groups: list[list[tuple[np.ndarray, list[int], int]]] = []
    for seed in (seed for seed in seeds if len(seed[0])):
        is_met = [
            any(
                abs(seed[2] - position) <= _NEAR or np.isin(seed[0], members).any()
                for members, _, position in group
            )
            for group in groups
        ]
        joined = [own for group, met in zip(groups, is_met, strict=True) if met for own in group]
        groups = [*(group for group, met in zip(groups, is_met, strict=True) if not met), [*joined, seed]]
    return groups
