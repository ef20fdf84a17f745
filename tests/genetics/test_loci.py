import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from structured_cohorts import cohort, is_linked, linked

from weald._genetics.loci import R2, WINDOW, Linkage, genome_p


def plain_loci(codes, chrom, pos, importance):
    """Each locus as its lead and its variants, highest first."""
    free, loci = set(range(len(codes))), []
    for lead in np.argsort(-importance).tolist():
        if lead in free and importance[lead] > 0:
            near = (i for i in free if chrom[i] == chrom[lead] and abs(pos[i] - pos[lead]) <= WINDOW)
            members = sorted(i for i in near if i == lead or is_linked(codes[lead], codes[i], R2))
            free -= set(members)
            loci.append((lead, members))
    return loci


def check(codes, chrom, pos, importance, loci):
    expected = plain_loci(codes, chrom, pos, importance)
    assert loci.lead.tolist() == [lead for lead, _ in expected]
    for number, (_, members) in enumerate(expected):
        assert np.flatnonzero(loci.locus_of == number).tolist() == members
        assert (loci.start[number], loci.end[number]) == (pos[members].min(), pos[members].max())
        assert loci.size[number] == len(members)


@given(st.integers(2, 150), st.integers(0, 99), st.sampled_from([0, 0.1]), st.booleans())
def test_loci_equal_their_twin_in_any_order_of_variants(samples, seed, missing, unsorted):
    rng = np.random.default_rng(seed)
    order = rng.permutation(40) if unsorted else np.arange(40)
    codes = linked(samples, 40, seed, missing, change=0.1)[order]
    chrom, pos = np.repeat(["2", "10"], 20)[order], (np.arange(40) % 20 * 100_000)[order]
    importance = rng.normal(0.3, 1, 40)
    check(codes, chrom, pos, importance, Linkage(cohort(codes, chrom, pos)).gather(importance))


def test_a_small_cache_changes_nothing():
    codes, pos = linked(60, 3300, change=0.05), np.arange(3300) * 30_000
    importance = np.random.default_rng(1).normal(size=3300)
    loci = Linkage(cohort(codes, pos=pos), memory=1).gather(importance)
    assert len(loci) > 30
    check(codes, ["1"] * 3300, pos, importance, loci)


def test_dosages_are_gathered_too():
    first, second = linked(300, 2, change=1).astype(int)
    codes = np.array([first * 100, 200 - first * 95, second * 100, first * 90])
    genotypes = cohort(codes, pos=[10, 20, 30, 40], scale=100)
    loci = Linkage(genotypes).gather(np.array([1.0, 3, 4, 2]))
    assert np.array([loci.lead, loci.start, loci.end]).T.tolist() == [[2, 30, 30], [1, 10, 40]]
    assert loci.r2.tolist() == [1, 1, 1, 1]


def test_every_significant_variant_ends_in_a_locus_whose_lead_is_significant():
    codes = np.tile(linked(300, 1), (4, 1))
    loci = Linkage(cohort(codes)).gather(np.array([3.0, 2, -1, -2]), np.array([False, False, True, True]))
    assert (loci.lead.tolist(), loci.locus_of.tolist()) == ([0, 2], [0, 0, 1, 1])


def test_no_importance_gives_no_loci():
    genotypes = cohort(linked(20, 5))
    loci = Linkage(genotypes).gather(np.zeros(5))
    assert len(loci) == 0


def test_genome_p_counts_ties_against_the_locus_and_is_never_zero():
    assert genome_p(np.array([9.0, 3, 0.5]), [3, 1, 2]).tolist() == [0.25, 0.5, 1]


def test_a_long_block_of_modest_variants_does_not_outrank_a_strong_one():
    block, lone = linked(300, 2, change=1)
    loci = Linkage(cohort(np.array([block] * 9 + [lone]))).gather(np.array([1.0] * 9 + [3]))
    assert (loci.lead.tolist(), loci.size.tolist()) == ([9, 0], [1, 9])
