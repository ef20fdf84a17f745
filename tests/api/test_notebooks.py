"""What a notebook has in memory serves where the commands take a file."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cohorts import random_codes, sample_ids

import weald
from weald import InputError

GENOTYPES = weald.Genotypes.from_codes(random_codes(300, 120))
TRAIT = {"sample": sample_ids(120), "y": GENOTYPES.to_numpy()[:, :40].sum(axis=1)}


@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array, np.array, set])
def test_ids_are_a_column_of_any_library(column):
    kept, variants = ["S3", "S1", "S70"], [f"v{at}" for at in range(50)]
    found = weald.kinship(GENOTYPES, keep=column(kept), exclude=column(variants))
    assert list(found.samples.ids) == ["S1", "S3", "S70"]
    np.testing.assert_array_equal(found.matrix, weald.kinship(GENOTYPES[[1, 3, 70]][:, 50:]).matrix)


def test_crosses_take_a_result_and_lists_of_parents():
    values = weald.blup(GENOTYPES, pheno=TRAIT)
    found = weald.crosses(values, GENOTYPES, parents=["S1", "S2"], mates=pl.Series(["S5"])).crosses
    assert sorted(found["parent_a"].to_pylist()) == ["S1", "S2"]
    assert found["parent_b"].to_pylist() == ["S5", "S5"]


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_rare_takes_a_table_of_loci_as_it_does_the_file(frame, save):
    genes, loci = (
        save("1\t0\t20\tGENE\n", "genes.bed"),
        {"variant": ["v30", "v31"], "chrom": [1, 1], "status": ["resolved", "ranked"]},
    )
    p = [
        weald.rare(GENOTYPES, pheno=TRAIT, genes=genes, aaf_bins=0.5, signals=own).genes["p"]
        for own in (frame(loci), save("v30\n", "ids.txt"), None)
    ]
    assert p[0] == p[1] != p[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keep": pd.Series([True, False])}, "takes IDs.*but has True"),
        ({"keep": pd.DataFrame({"id": ["S1"]})}, "one column of IDs, not a DataFrame"),
        ({"keep": ["S1", "S2", "S3"]}, "give them as a set or a column"),
        ({"genes": pd.DataFrame({"gene": ["A"]})}, "`genes` takes a path"),
        ({"kinship": np.eye(120)}, "`kinship` takes a path"),
    ],
)
def test_other_data_gets_a_message(options, cause):
    with pytest.raises(InputError, match=cause):
        weald.assoc(GENOTYPES, pheno=TRAIT, **options)


def test_a_trial_sheet_is_told_its_own_column():
    rows = {"line": sample_ids(120) * 3, "plot": range(360), "site": np.repeat(["N", "S", "W"], 120)}
    with pytest.raises(InputError, match="Give --environment site to"):
        weald.assoc(GENOTYPES, pheno=rows | {"y": np.sin(np.arange(360))}, pheno_name="y")


def test_all_traits_of_a_trial_sheet_are_its_measurements():
    rows = {
        "line": sample_ids(120) * 2,
        "trial": np.repeat(["N", "S"], 120),
        "year": np.repeat([2012, 2013], 120),
    }
    rows |= {
        "group": ["dent", "flint"] * 120,
        "y": np.sin(np.arange(240)),
        "oil": np.cos(np.arange(240) ** 2),
    }
    options = {"pheno": rows | {"block": np.arange(240) % 7}, "all_traits": True, "environment": "trial"}
    assert set(weald.blup(GENOTYPES, **options).blup["trait"].to_pylist()) == {"y", "oil"}
    assert [own.summary["trait"] for own in weald.assoc(GENOTYPES, **options).values()] == ["y", "oil"]


def test_a_signal_whose_id_repeats_is_found_by_its_place(save):
    ids = [f"v{at}" if at < 20 else "unnamed" for at in range(300)]
    variants = GENOTYPES.variants.set_column(GENOTYPES.variants.column_names.index("id"), "id", pa.array(ids))
    namesakes = weald.Genotypes.from_codes(GENOTYPES.codes(range(300)), variants=variants)
    options = {"pheno": TRAIT, "genes": save("1\t0\t20\tGENE\n", "genes.bed"), "aaf_bins": 0.5}
    lead = {"variant": "unnamed", "chrom": "1", "pos": 31, "genes": "A,B", "ref": "A", "alt": "G"}
    file = save("\t".join(lead) + "\n" + "\t".join(map(str, lead.values())) + "\n", "loci.tsv")
    expected = weald.rare(GENOTYPES, **options, signals={"v30"}).genes["p"]
    for signals in (file, pd.DataFrame([lead])):
        assert weald.rare(namesakes, **options, signals=signals).genes["p"] == expected
    with pytest.raises(InputError, match="280 variants have the ID 'unnamed'"):
        weald.rare(namesakes, **options, signals={"unnamed"})
