"""Variants with a strong effect of their own, which become covariates before any pair is tested.

Left in the trait, such an effect would show as an interaction of any two variants that together tag it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from weald._genetics.linkage import places
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CALL
from weald._mixed.fitting import DEPENDENT, Trait
from weald._mixed.joint import NOTHING_LEFT, JointModel
from weald._pairs.calls import FEWEST, codes_of, genotype_sums
from weald._stats.saddlepoint import Empirical

STRONG = 1e-6
"""The p at which a variant is taken out."""
MOST_VARIANTS, _SAMPLES_A_VARIANT = 60, 30
_ROUNDS, _CANDIDATES, _WINDOW = 4, 32, 250_000


def residuals_of(model: JointModel) -> np.ndarray:
    """For cases they are the trait less its fitted mean."""
    return model.fit.residuals * (1 if model.fit.mu is None else model.fit.projection.sqrt_weights)


def with_variants(trait: Trait, genotypes: Genotypes, variants: Sequence[int]) -> Trait:
    """The trait, with the variants' genotypes among its covariates."""
    return trait.with_columns(np.vstack(_columns(genotypes, np.array(variants))))


def take_out_strong(model: JointModel, genotypes: Genotypes, threads: int) -> list[int]:
    """Put the strong variants into the `model`, and list them. Each round may uncover second signals."""
    strong: list[int] = []
    for _ in range(_ROUNDS):
        if not (more := _strongest(model, genotypes, strong, threads)):
            break
        strong += more
        model.refit(with_variants(model.trait, genotypes, more))
    return strong


def _strongest(model: JointModel, genotypes: Genotypes, taken: Sequence[int], threads: int) -> list[int]:
    """Further variants for the model, by forward selection among the best of each window."""
    room = min(MOST_VARIANTS, len(genotypes) // _SAMPLES_A_VARIANT) - len(taken)
    if room <= 0 or model.scorer.rss < NOTHING_LEFT:
        return []
    tails = Empirical(residuals_of(model))
    counts, sums = genotype_sums(genotypes, tails.values, threads)
    means = sums / np.maximum(counts, 1)
    rough = (sums * means * tails.rate_shares(means)).sum(axis=1) * (counts[:, 1] > 0)
    order = np.argsort(-rough, kind="stable")[: np.count_nonzero(rough)]
    has_map = genotypes.variants["pos"].to_numpy().any()
    windows = places(genotypes.variants)[order] // _WINDOW if has_map else order
    candidates = order[np.sort(np.unique(windows, return_index=True)[1])[:_CANDIDATES]]
    if not len(candidates):
        return []
    shares = rough[candidates] / (sums * means)[candidates].sum(axis=1)
    return candidates[_forward(model, _columns(genotypes, candidates), shares, room)].tolist()


def _forward(model: JointModel, groups: list[np.ndarray], shares: np.ndarray, most: int) -> list[int]:
    """Take the group of columns with the least p, sweep it out, and go on while one is strong.

    Only `shares` of the groups' chi-squared count, or one outlier would make a rare variant strong.
    """
    ((scores, gram),) = model.regions([np.vstack(groups)])
    edges = np.cumsum([0, *map(len, groups)])
    floors = DEPENDENT * np.diag(gram) + 1e-7 * np.concatenate([(own * own).sum(axis=1) for own in groups])
    squares, df, chosen = model.scorer.rss, model.fit.projection.df, list[int]()
    while len(chosen) < most and squares > NOTHING_LEFT:
        variance, found = 1.0 if model.trait.mu is not None else squares / df, []
        for own, share in zip(map(slice, edges[:-1], edges[1:]), shares, strict=True):
            explained, rank = _sweep(scores[own].copy(), gram[own, own].copy(), floors[own], slice(None))
            found.append((chdtrc(rank, share * explained / variance) if rank else 1.0, -explained))
        group = found.index(min(found))
        if not found[group][0] <= STRONG:
            break
        explained, rank = _sweep(scores, gram, floors, slice(edges[group], edges[group + 1]))
        squares, df = squares - explained, df - rank
        chosen.append(group)
    return chosen


def _sweep(scores: np.ndarray, gram: np.ndarray, floors: np.ndarray, columns: slice) -> tuple[float, int]:
    """Take some columns out of all, in place. Give what they explain, and their rank."""
    explained, rank = 0.0, 0
    for at in range(len(scores))[columns]:
        if gram[at, at] > floors[at]:
            explained, rank = explained + scores[at] ** 2 / gram[at, at], rank + 1
            slopes = gram[at] / gram[at, at]
            scores -= slopes * scores[at]
            gram -= np.outer(slopes, gram[at])
    return explained, rank


def _columns(genotypes: Genotypes, variants: np.ndarray) -> list[np.ndarray]:
    """For each variant: its calls and, where the samples allow, marks of heterozygous and missing ones."""
    groups = []
    for codes in codes_of(genotypes, variants):
        counts, is_missing = np.bincount(codes, minlength=4), codes == MISSING_CALL
        columns = [np.where(is_missing, (counts[1] + 2 * counts[2]) / max(counts[:3].sum(), 1), codes)]
        columns += [codes == 1] * int(counts[:3].min() >= FEWEST) + [is_missing] * int(counts[3] >= FEWEST)
        own = np.array(columns, float)
        groups.append(own - own.mean(axis=1, keepdims=True))
    return groups
