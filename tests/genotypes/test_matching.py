import numpy as np
import pyarrow as pa
import pytest

from weald._errors import InputError
from weald._genotypes.cohort import Genotypes
from weald._genotypes.matching import match_variants
from weald._genotypes.packing import fill_calls, pack
from weald._genotypes.source import ROUNDED, VARIANTS
from weald._models.variant_warnings import warn_of_other_calls


def table(text):
    """From `chrom:pos:ref:alt` or `chrom:pos:ref:alt:id`, separated by spaces."""
    rows = [[*word.split(":"), None][:5] for word in text.split()]
    return pa.Table.from_pylist(
        [{"chrom": c, "pos": int(p), "ref": r, "alt": a, "id": i} for c, p, r, a, i in rows], VARIANTS
    )


@pytest.mark.parametrize(
    ("wanted", "found", "rows", "swapped"),
    [
        ("1:1:A:G 2:1:A:G M:5:C:T", "MT:5:c:t chr2:1:A:G Chr01:1:A:G", [2, 1, 0], []),
        ("1:1:A:G 1:2:A:G 1:3:A:G 1:4:A:G", "1:1:G:A 1:2:T:C 1:3:C:T 1:4:A:C", [0, 1, 2, -1], [0, 2]),
        ("1:1:A:G 1:2:A:T 1:3:C:G", "1:1:G:A 1:2:A:T 1:3:G:C", [0, 1, 2], [0, 2]),
        ("1:1:A:G 1:2:A:T 1:3:C:G", "1:1:T:C 1:2:A:T 1:3:G:C", [0, -1, -1], []),
        ("1:1:A:C 1:1:A:G", "1:1:A:T 1:1:A:G 1:1:A:C", [2, 1], []),
        ("1:1:A:G 1:1:A:G", "1:1:A:G 1:1:A:G", [0, 1], []),
        ("1:1:A:G:x 1:1:A:G:x", "1:1:A:G:x 1:1:A:G:x", [0, 1], []),
        ("1:1:A:G:y", "1:1:A:G:x 1:1:A:G:y", [1], []),
        ("0:0:A:G:y 0:0:A:G:z", "0:0:A:G:x 0:0:A:G:y", [1, -1], []),
        ("1:1:A:G 1:2:A:AT", "1:1:A:G 1:2:AT:A", [0, -1], []),
        ("1:1:A:G 1:2:A:AT", "1:1:G:A 1:2:AT:A", [0, 1], [0, 1]),
        ("1:1:A:G 1:2:A:AT 1:2:AT:A", "1:1:G:A 1:2:AT:A", [0, -1, 1], [0]),
        ("X:1:A:G MT:2:A:G", "26:2:A:G 23:1:A:G", [1, 0], []),
        ("23:1:A:G X:1:A:G", "23:1:A:G", [0, -1], []),
        ("1:5:A:C 1:5:AT:A", "1:5:AT:A 1:5:AT:CT", [1, 0], []),
        ("1:5:ATT:CTT 1:5:ATT:AT", "1:5:A:C 1:5:AT:A", [0, 1], []),
        ("1:6:A:G 1:9:A:C", "1:5:ca:cg 1:9:CT:AT", [0, 1], [1]),
        ("1:5:1:2", "1:5:11:21", [-1], []),
        ("0:9:A:G:x 0:9:A:G:y", "0:9:A:G:y", [-1, 0], []),
        ("Un:9:A:G:x 1:1:A:G:z", "Un:9:A:G:y 1:1:A:G:z", [-1, 1], []),
        ("1:9:A:G:x 1:9:A:G:y", "1:9:A:G:y", [-1, 0], []),
        ("0:9:A:G:x 1:1:A:G:y", "0:9:A:G:rs1 1:1:A:G:rs2", [0, 1], []),
        ("1:9:A:G:old 1:1:A:G:z", "1:9:A:G:new 1:1:A:G:z", [0, 1], []),
        ("1:1:A:G 1:2:+:-", "1:1:A:G 1:2:-:+", [0, 1], [1]),
        ("1:1:?:?:x 1:1:?:?:y", "0:0:?:?:y 2:5:?:?:x", [1, 0], []),
        ("1:1:A:G:x", "1:1:?:?:x", [-1], []),
        ("1:1:A:G", "2:7:A:G", [-1], []),
        ("", "2:7:A:G", [], []),
    ],
)
def test_variants_are_found_by_place_and_alleles(wanted, found, rows, swapped):
    match = match_variants(table(wanted), table(found), least_share=0)
    assert (match.rows.tolist(), np.flatnonzero(match.swapped).tolist()) == (rows, swapped)


def test_counts_are_reported_and_too_few_refused():
    wanted, found = table("1:1:A:G 1:2:A:G 1:3:A:T 1:4:A:G 1:5:A:G"), table("1:1:G:A 1:2:T:C 1:3:A:T")
    counts = {"wanted": 5, "matched": 2, "swapped": 1, "flipped": 1, "ambiguous": 1, "absent": 2}
    assert match_variants(wanted, found, least_share=0.4).counts == counts
    with pytest.raises(InputError, match=r"Matched 2 of the model's 5.*too few.*1:1 A>G.*1:1 G>A"):
        match_variants(wanted, found)


@pytest.mark.parametrize(
    ("codes", "own_scale", "scale", "ploidy", "expected"),
    [
        ([0, 1, 255], 0, 0, 2, [[0, 1, 1], [2, 1, 2], [0, 0, 0]]),
        ([0, 1, 255], 0, 100, 2, [[0, 100, 1], [200, 100, 2], [0, 0, 0]]),
        ([20, 160, 255], 100, 0, 2, [[0, 2, 1], [2, 0, 2], [0, 0, 0]]),
        ([0, 3, 255], 1, 1, 4, [[0, 3, 1], [4, 1, 2], [0, 0, 0]]),
    ],
)
def test_codes_come_on_the_models_scale_with_gaps_filled(codes, own_scale, scale, ploidy, expected):
    genotypes = Genotypes.from_codes([codes] * 2, variants=table("1:2:G:A 1:1:A:G"), scale=own_scale)
    match = match_variants(table("1:1:A:G 1:2:A:G 1:3:A:G"), genotypes.variants)
    assert match.codes(genotypes, np.array([1, 2, 0], np.uint8), scale, ploidy).tolist() == expected


@pytest.mark.parametrize("samples", [1, 6, 64, 131])
def test_two_bit_calls_are_matched_and_filled_as_bytes_are(samples):
    rng = np.random.default_rng(samples)
    found = table("1:5:C:T 1:1:G:T 1:1:G:A 1:2:G:A 1:3:A:G 1:4:A:. 1:7:T:C")
    genotypes = Genotypes.from_codes(rng.choice([0, 0, 1, 2, 255], (7, samples)), variants=found)
    match = match_variants(table("1:1:A:G 1:2:A:G 1:3:A:G 1:4:A:G 1:5:C:T 1:6:A:C"), found)
    assert match.swapped.sum() == 2 and match.empty.any() and match.rivals and (match.rows < 0).any()
    calls, codes = match.calls(genotypes, 2), match.codes(genotypes, np.full(6, 255, np.uint8))
    assert (calls == pack(codes)).all()
    commonest, is_gap = rng.integers(0, 3, 6).astype(np.uint8), codes == 255
    missing, gaps, sums = np.zeros(samples, np.int64), np.zeros(6, np.int64), np.zeros(6, np.int64)
    fill_calls(calls, commonest, missing, gaps, sums)
    assert (calls == pack(match.codes(genotypes, commonest))).all()
    assert (missing == is_gap.sum(axis=0)).all() and (gaps == is_gap.sum(axis=1)).all()
    assert (sums == codes.sum(axis=1, where=~is_gap)).all()


def test_a_higher_ploidy_than_the_models_is_refused():
    genotypes = Genotypes.from_codes([[4]], scale=1)
    with pytest.raises(InputError, match="up to 4 copies"):
        match_variants(genotypes.variants, genotypes.variants).codes(genotypes, np.zeros(1, np.uint8))


def test_a_swapped_variant_does_not_count_a_third_allele_as_its_own():
    # The samples are G/G, G/A, G/T, T/T, A/T and missing, and all have an insertion.
    a, t = [0, 1, 0, 0, 1, 255], [0, 0, 1, 2, 1, 255]
    found = table("2:1:G:C 1:1:G:T 1:1:G:A 1:1:G:T 1:1:G:GT")
    genotypes = Genotypes.from_codes([[2] * 6, t, a, t, [2] * 6], variants=found)
    match = match_variants(table("1:1:A:G"), found)
    assert match.codes(genotypes, np.array([2], np.uint8)).tolist() == [[2, 1, 1, 0, 0, 2]]


def test_diploid_calls_for_a_polyploid_model_are_turned_as_diploid_with_a_warning(caplog):
    genotypes = Genotypes.from_codes([[0, 1, 2]], variants=table("1:1:G:A"))
    match = match_variants(table("1:1:A:G"), genotypes.variants)
    assert match.codes(genotypes, np.zeros(1, np.uint8), 1, 4).tolist() == [[2, 1, 0]]
    warn_of_other_calls(genotypes, 1, 4)
    assert "are diploid" in caplog.text


def test_rounded_dosages_for_a_model_of_dosages_are_warned_of(caplog):
    genotypes = Genotypes.from_codes([[0, 1, 2]])
    warn_of_other_calls(genotypes, 100, 2)
    assert not caplog.text
    genotypes.notes[ROUNDED] = 1
    warn_of_other_calls(genotypes, 100, 2)
    assert "Add --dosages" in caplog.text


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        ("1:1:A:B:x 1:2:1:2:y", "places match but the alleles do not"),
        ("1:7:A:G:x 1:8:C:T:y", "IDs match but the places do not.*genome build"),
        ("1:7:A:G 1:8:C:T", "same genome build"),
        ("1:1:?:?:x 1:2:?:?:y", "genotypes are a matrix that does not say which allele"),
    ],
)
def test_a_refusal_blames_what_differs(found, cause):
    with pytest.raises(InputError, match=cause):
        match_variants(table("1:1:A:G:x 1:2:C:T:y"), table(found))


def test_diploids_are_scaled_for_a_model_as_they_were_in_training():
    genotypes = Genotypes.from_codes([[0, 1, 2]] * 2, variants=table("1:1:A:G 1:2:G:A"), ploidy=2)
    match = match_variants(table("1:1:A:G 1:2:A:G"), genotypes.variants)
    assert match.codes(genotypes, np.zeros(2, np.uint8), 1, 4, stated=True).tolist() == [[0, 2, 4], [4, 2, 0]]


def test_a_model_that_saw_three_copies_at_most_takes_tetraploids_with_no_more():
    low, high = (Genotypes.from_codes([[0, top]], scale=1, ploidy=4) for top in (3, 4))
    match = match_variants(low.variants, low.variants)
    assert match.codes(low, np.zeros(1, np.uint8), 1, 3).tolist() == [[0, 3]]
    with pytest.raises(InputError, match="up to 4 copies"):
        match.codes(high, np.zeros(1, np.uint8), 1, 3)


@pytest.mark.parametrize(
    ("found", "repeated"),
    [
        ("1:1:A:G:x 1:1:A:G:x 0:0:?:?:m", 1),
        ("1:1:A:G:x 1:1:A:G:y chr1:1:G:A:z 0:0:?:?:m", 2),
        ("1:1:A:G:x 0:0:?:?:m 0:0:?:?:m 0:0:?:?:n", 1),
        ("1:1:A:G:x 1:1:A:T:x 1:2:A:G 1:2:A:G 0:0:?:?:m", 0),
    ],
)
def test_repeats_of_a_models_variant_are_counted(found, repeated):
    match = match_variants(table("1:1:A:G:x 0:0:?:?:m"), table(found))
    assert match.rows[0] == 0 and match.repeated == repeated
    assert (f"{repeated} records repeat" in str(match)) == bool(repeated)
