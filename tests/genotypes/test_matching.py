import numpy as np
import pyarrow as pa
import pytest

from weald._errors import InputError
from weald._genotypes.cohort import Genotypes
from weald._genotypes.matching import match_variants, warn_of_other_calls
from weald._genotypes.source import ROUNDED, VARIANTS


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
