"""Measurements, cases and times to an event, in one run."""

import numpy as np
import pytest
from cohorts import sample_ids, write_plink
from relatives import family_codes, sites
from studies import read_tsv, write_csv

import weald
from weald import InputError

TIMES = "died=died_years,stroke=days"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """v7 is a cause of ldl and of death, and v401 one of ldl and of the illness."""
    folder, rng = tmp_path_factory.mktemp("kinds"), np.random.default_rng(1)
    codes = family_codes(300, 600, 1)
    codes[[7, 401]] = rng.binomial(2, 0.5, (2, 300))
    columns = {
        "sample": sample_ids(300),
        "ldl": np.exp(codes[7] + 1.0 * codes[401] + rng.normal(size=300)),
        "ill": 1 * (1.5 * codes[401] + rng.normal(size=300) > 1.5),
        "died": 1 * (rng.random(300) < 0.8),
        "died_years": rng.exponential(size=300) * np.exp(-1.2 * codes[7]),
        "stroke": rng.integers(2, size=300),
        "days": rng.integers(1, 900, 300),
    }
    rows = [
        (chrom, pos, "same" if name in ("v7", "v401") else name, *rest)
        for chrom, pos, name, *rest in sites(600)
    ]
    return write_plink(folder / "c", codes, variants=rows), write_csv(folder / "t.csv", columns)


def test_each_trait_gets_what_it_would_alone(study):
    bed, pheno = study
    times = {"Died": "died_years", "stroke": "days"}
    found = weald.assoc(bed, pheno=pheno, all_traits=True, time=times, quantile_normalize=True)
    alone = {
        "ldl": {"quantile_normalize": True},
        "ill": {},
        "died": {"time": "died_years"},
        "stroke": {"time": "days"},
    }
    assert list(found) == list(alone)
    for name, options in alone.items():
        assert found[name].assoc == weald.assoc(bed, pheno=pheno, pheno_name=name, **options).assoc


def test_the_terminal_is_brief_and_the_files_tell_repeated_names_apart(study, cli, tmp_path):
    words = "--pheno", study[1], "--all-traits", "--time", TIMES, "--quantile-normalize", "--figures", "svg"
    status, _, err = cli("assoc", study[0], *words, "--out", tmp_path / "all")
    assert status == 0 and len(err.splitlines()) < 16 and "matched" not in err
    assert [line.split()[0] for line in err.splitlines() if " events " in line] == ["died", "stroke"]
    assert "matched" in (tmp_path / "all.died.log").read_text()
    assert "Share without the event" in (tmp_path / "all.died.figures" / "locus1.svg").read_text()
    shared = read_tsv(tmp_path / "all.shared.tsv")
    expected = {("died", 7), ("ldl", 7), ("ill", 401), ("ldl", 401)}
    assert {(row["trait"], row["chrom"], int(row["pos"])) for row in shared} == {
        (trait, *sites(600)[at][:2]) for trait, at in expected
    }
    for row in shared:
        (own,) = (
            x for x in read_tsv(tmp_path / f"all.{row['trait']}.loci.tsv") if x["chrom"] == row["chrom"]
        )
        assert float(row["p_joint"]) == float(own["p_joint"])


def test_a_time_that_is_taken_for_a_measurement_gets_a_warning(study, cli, tmp_path):
    err = cli("null", study[0], "--pheno", study[1], "--all-traits", "--out", tmp_path / "model")[2]
    assert "add --time died=died_years." in err


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("died_years,days", "join each event to its own time"),
        ("died=", "join each event to its own time"),
        ("died=years", "no column 'years'"),
        ("dead=days", "no column 'dead'"),
        ("died=days,DIED=died_years", "named twice"),
    ],
)
def test_times_that_cannot_be_meant(study, time, cause):
    with pytest.raises(InputError, match=cause):
        weald.assoc(study[0], pheno=study[1], pheno_name="died,stroke", time=time)


def test_a_column_with_an_equals_sign_is_still_one_time(study):
    columns = {"sample": sample_ids(300), "stroke": np.arange(300) % 2, "t=days": 1 + np.arange(300) % 70}
    assert (
        weald.assoc(study[0], pheno=columns, pheno_name="stroke", time="t=days").summary["task"] == "survival"
    )


def test_among_many_traits_a_warning_names_its_own(study, caplog):
    columns = {name: np.sin(np.arange(300) * at) for at, name in enumerate("abcd", 1)}
    age = {"sample": sample_ids(300)[1:], "age": np.arange(299)}
    weald.assoc(
        study[0], pheno={"sample": sample_ids(300), **columns}, all_traits=True, covar=age, kinship="none"
    )
    assert [line[:4] for line in caplog.messages if "lack a covariate" in line] == [
        "'a':",
        "'b':",
        "'c':",
        "'d':",
    ]
