"""The scan against its plain twin, and what it keeps."""

import numpy as np
import plain_pairs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weald import Genotypes
from weald._pairs.calls import genotype_sums, ranked
from weald._pairs.cells import r2_of, scores_of, tables_of
from weald._pairs.chains import chained
from weald._pairs.choosing import Chosen, can_interact, pruned
from weald._pairs.scan import job, survivors, tiles
from weald._pairs.scan.levels import KEPT_VARIANCE, Levels
from weald._pairs.scan.survivors import Survivors, best
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald.imru import SequentialEngine, ThreadsEngine

SEEDS = st.integers(0, 2**32 - 1)


def random_codes(rng, variants, samples, missing=0.0, inbred=False):
    """Each variant copies more or fewer of the calls of the one before, which links them."""
    codes = rng.binomial(1 + (not inbred), rng.uniform(0.02, 0.98, (variants, 1)), (variants, samples))
    for row in range(1, variants):
        copied = rng.random(samples) < rng.choice([0, 0, 0.7, 0.97, 1])
        codes[row, copied] = codes[row - 1, copied]
    return np.where(rng.random(codes.shape) < missing, 255, codes * (1 + inbred)).astype(np.uint8)


def scanned(codes, residuals, bar, listed=None, engine=None, window=-1):
    """The codes in the scan's order, the scanned values, the number of anchors and the survivors."""
    genotypes, levels = Genotypes.from_codes(codes), Levels.of(residuals)
    counts, _ = genotype_sums(genotypes, None, 1)
    kept = can_interact(counts)
    chosen = Chosen.of(genotypes, kept, kept if listed is None else listed, window, 2)
    resources = Resources(engine or SequentialEngine(), 1)
    found = job.scan(genotypes, chosen, levels, bar, resources, Checkpoint(None, False))
    return codes[chosen.variants], levels.values[levels.of_sample].astype(float), chosen.anchors, found


def check_against_twin(codes, values, anchors, found, bar):
    plain = plain_pairs.scores(codes, values, anchors)
    expected = {pair: score for pair, score in plain.items() if score >= bar}
    assert dict(zip(map(tuple, found.pairs.tolist()), found.scores, strict=True)) == pytest.approx(
        expected, abs=1e-8
    )
    return len(expected)


@settings(max_examples=12)
@given(
    SEEDS, st.integers(150, 900), st.sampled_from([0, 0.2]), st.booleans(), st.sampled_from([-15, 0.01, 4])
)
def test_the_scan_keeps_just_the_pairs_that_its_twin_does(seed, samples, missing, inbred, bar):
    rng = np.random.default_rng(seed)
    codes = random_codes(rng, 22, samples, missing, inbred)
    noise = [rng.normal(size=samples), rng.exponential(size=samples), 1.0 * (rng.random(samples) < 0.2)]
    residuals = noise[seed % 3] + seed % 2 * (codes[0] == 2) * (1 + (codes[9] == 0))
    check_against_twin(*scanned(codes, residuals, bar), bar)


def test_a_cohort_whose_lists_need_wide_offsets_and_many_parts():
    rng = np.random.default_rng(1)
    codes, residuals = random_codes(rng, 12, 9000), rng.normal(size=9000)
    assert check_against_twin(*scanned(codes, residuals, -15), -15) > 30


def test_linked_variants_are_chained_and_so_read_less():
    codes = random_codes(np.random.default_rng(7), 300, 2000)
    variants, reads, follows = chained(Genotypes.from_codes(codes), np.arange(300), 2)
    calls = plain_pairs.ranked(codes)[variants]
    before = np.roll(calls, 1, axis=0) * follows[:, None]
    assert sorted(variants) == list(range(300)) and not follows[0]
    assert np.array_equal(reads, sum(((calls == code) != (before == code)).sum(axis=1) for code in (1, 2)))
    assert reads.sum() < 0.8 * np.count_nonzero(calls)


def test_leaving_copies_out_loses_no_score():
    rng = np.random.default_rng(8)
    codes, residuals = random_codes(rng, 60, 400), rng.normal(size=400)
    every, fewer = (scanned(codes, residuals, -15, window=window) for window in (-1, 100))
    assert len(fewer[0]) < len(every[0]) and check_against_twin(*fewer, -15)
    assert set(fewer[3].scores.round(7)) == set(every[3].scores.round(7))


def test_a_list_of_variants_against_several_blocks():
    rng = np.random.default_rng(2)
    codes, residuals = random_codes(rng, 700, 200), rng.normal(size=200)
    found = scanned(codes, residuals, 1.0, listed=np.isin(np.arange(700), [5, 300, 301, 650]))
    assert 2 <= found[2] <= 4 and check_against_twin(*found, 1.0) > 30


def test_every_pair_is_met_once_whatever_the_tiles_and_threads(monkeypatch):
    rng = np.random.default_rng(3)
    codes, residuals = random_codes(rng, 900, 300), rng.normal(size=300)
    calls, values, _, whole = scanned(codes, residuals, 8.0)
    monkeypatch.setattr(tiles, "_MOST_ANCHOR_BLOCKS", 2)
    monkeypatch.setattr(tiles, "_PARTNER_BLOCKS", 1)
    monkeypatch.setattr(job, "SHORTEST_ROUND", 0)
    cut = scanned(codes, residuals, 8.0, engine=ThreadsEngine(3))[3]
    assert np.array_equal(whole.pairs, cut.pairs) and np.array_equal(whole.scores, cut.scores)
    # `scores_of` has no screen and no blocks.
    pairs = np.column_stack(np.triu_indices(len(calls), 1))
    direct = scores_of(Genotypes.from_codes(plain_pairs.ranked(calls)), pairs, values)
    assert sorted(whole.pairs.tolist()) == pairs[direct >= 8].tolist() and len(whole.pairs) > 50


@given(SEEDS, st.integers(1, 6))
def test_the_survivors_do_not_depend_on_how_they_arrive(seed, parts):
    rng, windows = np.random.default_rng(seed), np.arange(40) // 10
    pairs = rng.permutation(np.column_stack(np.triu_indices(40, 1))).astype(np.int32)
    scores = rng.integers(20, size=len(pairs)).astype(float)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survivors, "MOST_SURVIVORS", 60)
        whole, found = best([Survivors(pairs, scores)], windows), Survivors.none()
        for some in np.array_split(np.arange(len(pairs)), parts):
            some = some[scores[some] >= found.bar(0)]
            found = best([found, best([Survivors(pairs[some], scores[some])], windows)], windows)
    assert np.array_equal(whole.pairs, found.pairs) and len(found.pairs) == 60
    assert np.unique(windows[found.pairs], axis=0, return_counts=True)[1].max() <= survivors.MOST_IN_WINDOWS


@given(SEEDS, st.integers(1, 200))
def test_ranks_sums_and_tables_agree_with_their_twins(seed, samples):
    rng = np.random.default_rng(seed)
    codes, values = random_codes(rng, 6, samples, 0.1), rng.integers(-9, 9, samples).astype(float)
    genotypes, plain = Genotypes.from_codes(codes), plain_pairs.ranked(codes)
    words = ranked(genotypes, np.arange(6))[0]
    assert np.array_equal(words[:, np.arange(samples) // 32] >> 2 * (np.arange(samples) % 32) & 3, plain)
    counts, sums = genotype_sums(genotypes, values, 2)
    assert np.array_equal(counts, [np.bincount(row, minlength=3) for row in plain])
    assert np.array_equal(sums, [np.bincount(row, values, 3) for row in plain])
    pairs = rng.integers(6, size=(5, 2))
    expected = [plain_pairs.table(*codes[pair], values) for pair in pairs]
    assert np.array_equal(tables_of(genotypes, pairs, values), expected)


def test_r2_is_over_the_samples_that_have_both_calls():
    codes = random_codes(np.random.default_rng(4), 2, 300, 0.2)
    sizes = tables_of(Genotypes.from_codes(codes), np.array([[0, 1]]), np.zeros(300))[:, 0]
    assert r2_of(sizes)[0] == pytest.approx(np.corrcoef(codes[:, (codes < 3).all(axis=0)])[0, 1] ** 2)


def test_levels_keep_most_of_the_variance_and_all_of_two_classes():
    values = np.random.default_rng(5).normal(size=3000)
    levels, classes = Levels.of(values), Levels.of(1.0 * (values > 1))
    assert np.corrcoef(values, levels.values[levels.of_sample])[0, 1] ** 2 > KEPT_VARIANCE - 0.01
    assert np.array_equal(classes.of_sample, values > 1)


def test_pruning_leaves_no_linked_neighbours_and_a_proxy_for_each_variant(monkeypatch):
    monkeypatch.setattr("weald._pairs.calls._PIECE_CALLS", 300 * 17)
    codes = random_codes(np.random.default_rng(6), 100, 300)
    usable = codes.std(axis=1) > 0
    kept, r2 = pruned(Genotypes.from_codes(codes), usable, 0.5, 1000), np.corrcoef(codes) ** 2
    assert np.triu(r2[kept][:, kept], 1).max() <= 0.5 < r2[usable & ~kept][:, kept].max(axis=1).min()
