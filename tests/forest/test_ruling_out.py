"""The two tests that spare a block its exact scores must let through every block that could win."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from weald._forest.split.block_search import SEARCH
from weald._forest.split.digits import FINE, SLACK_UNIT, SPARE_OFFSETS, SUBTRACT
from weald._forest.split.offsets import most_offsets, write_offsets
from weald._forest.split.screening import may_match, set_bar
from weald._jit import njit
from weald._kernels.counting import CANDIDATES
from weald._kernels.sample_lists import GROUP, LEAD, ONES, PER_LINE, WEIGHT_BITS
from weald._kernels.vectors import pointer

seeds = st.integers(0, 2**32 - 1)


@njit
def _passes(search, counts, totals, terms, best):
    set_bar(search, totals, terms, best)
    return may_match(search, pointer(counts, 0), totals, len(totals), terms)


def passes(counts, totals, best):
    search = np.zeros(1, SEARCH)
    search["size"] = totals.sum()
    return _passes(search[0], counts.astype(np.uint8), totals, terms_of(totals), np.float32(best))


def terms_of(totals):
    return 1 if len(totals) == 2 else len(totals)


def class_scores(counts, totals):
    n, t = totals.sum(), counts.sum(axis=0)
    gaps = (counts * n - t * totals[:, None])[: terms_of(totals)]
    return (gaps**2).sum(axis=0) / np.maximum(t * (n - t), 1)


@settings(max_examples=300)
@given(seeds)
def test_a_lone_candidate_matches_its_own_score(seed):
    rng = np.random.default_rng(seed)
    totals = rng.integers(1, rng.choice([4, 30, 256], rng.choice([2, 2, 3, 5, 12])))
    for _ in range(30):
        counts = np.zeros((len(totals), CANDIDATES), int)
        shares = rng.choice([0, 0.02, 0.5, 0.98, 1], rng.choice([1, len(totals)]))
        counts[:, rng.integers(CANDIDATES)] = rng.binomial(totals, shares)
        best = class_scores(counts, totals).max()
        assert passes(counts, totals, best)


def test_blocks_well_short_of_the_best_are_stopped():
    rng = np.random.default_rng(0)
    for totals in map(np.array, ([30, 25], [100, 120], [10, 200], [20, 30, 25, 40, 15])):
        counts = rng.binomial(totals[:, None], rng.random(CANDIDATES) ** 3)
        assert not passes(counts, totals, 1.3 * class_scores(counts, totals).max())


def written(weights, levels):
    """What a node's runs of digits give each sample, before the fine ones and in all; and its record."""
    count, size = len(weights), int(weights.sum())
    rows, searches = (np.arange(count) << WEIGHT_BITS | weights).astype(np.uint32), np.zeros(1, SEARCH)
    searches["size"], needs = size, np.array([most_offsets(size, 1, True)])
    entries = np.zeros(needs[0] + LEAD, np.uint16)
    spare = np.empty((2, 2 * size + SPARE_OFFSETS), np.uint16), np.empty_like(rows), np.empty_like(levels)
    write_offsets(rows, levels, np.array([[0, count, count]]), needs, searches, count, entries, *spare)
    search, entries = searches[0], entries.astype(int)
    assert search["length"] <= needs[0]
    amounts, coarse, at = np.append(weights * search["pivot"], 0), None, 1 + GROUP * entries[0]
    while at < search["length"]:
        note, end = entries[at], at + 2 + GROUP * entries[at + 1]
        coarse = amounts.copy() if note & FINE else coarse
        factors = np.where(np.arange(GROUP) < ONES, 1, 2) * (-1 if note & SUBTRACT else 1) << (note >> 2)
        np.add.at(amounts, entries[at + 2 : end] // PER_LINE, np.tile(factors, entries[at + 1]))
        at = end
    return (amounts if coarse is None else coarse)[:-1], amounts[:-1], search


@settings(max_examples=200)
@given(seeds)
def test_digits_sum_to_the_levels_and_the_fine_ones_stay_within_their_slack(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([3, 40, 79, 80, 300, 2000])
    weights = rng.integers(1, rng.choice([2, 6, 256 if count < 100 else 20]), count)
    trait = rng.standard_t(rng.choice([1, 30]), count)
    trait -= np.average(trait, weights=weights)
    levels = np.rint(64 * trait / np.sqrt(np.average(trait**2, weights=weights))).astype(np.int32)
    coarse, amounts, search = written(weights, levels)
    assert amounts.tolist() == (weights * levels).tolist()
    assert (search["total"], search["coarse_total"]) == (amounts.sum(), coarse.sum())
    fine, n = amounts - coarse, weights.sum()
    order = np.argsort(fine / weights)  # the split that they favour most is a cut of this order
    t, sums = np.cumsum(weights[order])[:-1], np.cumsum(fine[order])[:-1]
    assert (np.abs(sums * n - t * fine.sum()) / np.sqrt(t * (n - t))).max() <= search[
        "slack"
    ] * n / SLACK_UNIT
