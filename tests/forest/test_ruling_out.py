"""The tests that spare a block its exact scores must let through every block that could win."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from weald._forest.grow.members import COARSE_STEPS
from weald._forest.split import screening
from weald._forest.split.block_search import SEARCH
from weald._forest.split.ceiling import EXACT_SIZE, FEW_MEMBERS
from weald._forest.split.fetching import OVERRUN
from weald._forest.split.offsets import most_offsets, room_to_write, write_offsets
from weald._forest.split.screening import may_match, set_bar
from weald._jit import njit
from weald._kernels.counting import BYTE_WEIGHT, CANDIDATES
from weald._kernels.sample_lists import GROUP, PER_LINE, WEIGHT_BITS
from weald._kernels.signed_lists import ROUND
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


def regression_node(rng, count, heaviest):
    """Weights, and amounts in whole steps that add up to 0."""
    weights = rng.integers(1, heaviest + 1, count)
    trait = rng.standard_t(rng.choice([1, 30]), count) if rng.random() < 0.7 else np.arange(count) % 2.0
    trait -= np.average(trait, weights=weights)
    steps = COARSE_STEPS * trait / np.sqrt(np.average(trait**2, weights=weights))
    return weights, np.diff(np.floor(np.cumsum([rng.uniform(0.01, 0.99), *(weights * steps)]))).astype(
        np.int32
    )


def written(weights, amounts):
    """What a node's signed list gives each sample, and its record."""
    count, size = len(weights), int(weights.sum())
    rows, searches = (np.arange(count) << WEIGHT_BITS | weights).astype(np.uint32), np.zeros(1, SEARCH)
    searches["size"], needs = size, np.array([most_offsets(size, 1, True)])
    entries, room = np.zeros(needs[0] + OVERRUN, np.uint16), room_to_write(size, True, np.uint16)
    write_offsets(rows, amounts, np.array([[0, count, count]]), needs, searches, count, entries, *room)
    search, slots = searches[0], np.arange(ROUND)
    assert search["length"] <= needs[0]
    worth, listed, at = (1 - 2 * (slots % 2)) << np.maximum(slots // 2 - 1, 0), np.zeros(count + 1), 0
    while at < search["length"]:
        at += 1 + GROUP * int(entries[at])  # past the sample list
        rounds = entries[at + 1 :][: ROUND * int(entries[at])].reshape(-1, ROUND)
        np.add.at(listed, rounds // PER_LINE, np.broadcast_to(worth, rounds.shape))
        at += 1 + rounds.size
    return listed[:-1], search


def regression_scores(sides, weights, amounts):
    n, t, sums = np.float32(weights.sum()), np.float32(sides @ weights), sides @ amounts
    gaps = np.float32(sums) * n - t * np.float32(amounts.sum())
    return gaps * gaps / np.maximum(t * (n - t), 1)


@settings(max_examples=200)
@given(seeds)
def test_a_signed_list_gives_each_sample_its_amount(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([2, 3, 40, 300, 2000])
    weights, amounts = regression_node(rng, count, rng.choice([1, 5, 255 if count < 100 else 20]))
    listed, search = written(weights, amounts)
    assert listed.tolist() == amounts.tolist()
    assert search["total"] == 0


@njit
def _regression_passes(search, weights, sums, wide, best):
    screening.set_regression_bar(search, best)
    if search.size > BYTE_WEIGHT:
        return screening.heavy_may_match(search, pointer(wide, CANDIDATES), pointer(wide, 0), False)
    return screening.regression_may_match(search, pointer(weights, 0), pointer(sums, 0))


def regression_passes(search, sides, weights, amounts, best):
    wide = np.int32([sides @ weights, sides @ amounts])
    search["rank"] = int(np.float32(best).view(np.int32)) << 32
    if search["size"] <= BYTE_WEIGHT and np.abs(wide[1]).max() > 127:
        return True  # such sums are not screened
    sums = wide[1].astype(np.uint8)
    return _regression_passes(search, wide[0].astype(np.uint8), sums, wide.ravel(), np.float32(best))


@settings(max_examples=200)
@given(seeds)
def test_a_lone_candidate_matches_its_own_score_in_regression(seed):
    rng = np.random.default_rng(seed)
    weights, amounts = regression_node(rng, rng.choice([2, 5, 30, 120, 400]), rng.choice([1, 3]))
    _, search = written(weights, amounts)
    for share in [0.02, 0.5, 0.98] * 4:
        sides = np.zeros((CANDIDATES, len(weights)), int)
        by_trait = amounts / weights > np.quantile(amounts / weights, share)
        sides[rng.integers(CANDIDATES)] = by_trait if rng.random() < 0.3 else rng.random(len(amounts)) < share
        if best := regression_scores(sides, weights, amounts).max():
            assert regression_passes(search, sides, weights, amounts, best)


def test_blocks_well_short_of_the_best_are_stopped_in_regression():
    rng = np.random.default_rng(0)
    for count in (10, 60, 160, 900):
        weights, amounts = regression_node(rng, count, 2)
        sides = (rng.random((CANDIDATES, count)) < rng.random((CANDIDATES, 1)) ** 3).astype(int)
        sides[0], sides[1] = 0, 1
        best = 1.3 * regression_scores(sides, weights, amounts).max()
        assert not regression_passes(written(weights, amounts)[1], sides, weights, amounts, best)


@settings(max_examples=100)
@given(seeds)
def test_the_ceiling_is_the_best_of_all_ways_to_divide_a_small_node(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, FEW_MEMBERS - 2)
    weights, amounts = regression_node(rng, count, rng.choice([1, EXACT_SIZE // count]))
    sides = np.array(list(itertools.product([0, 1], repeat=count)))
    ceiling = written(weights, amounts)[1]["ceiling"].view(np.float32)
    assert ceiling == regression_scores(sides, weights, amounts).max()
