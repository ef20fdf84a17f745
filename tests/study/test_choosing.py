"""The flags that choose samples, variants and columns, through whole commands."""

import pytest
from genotypes.formats.vcf.making import header, line
from studies import SAMPLES, VARIANTS, read_summary, write_csv

import weald
from weald._inputs import study as inputs

QUICK = ("--trees", 2, "--importance", "impurity")


def test_repeated_filters_add_up_and_other_flags_keep_their_last(fit_command, save, tmp_path):
    lists = ["--remove", save("S1\n", "a"), "--remove", save("S2\nS3\n", "b")]
    lists += ["--exclude", save("v0\n", "c"), "--exclude", save("v1 v300\n", "d")]
    status, _, err = fit_command(
        *QUICK, *lists, "--region", "1:1-100,000", "--region", 2, "--geno", 0, "--geno", 1
    )
    summary = read_summary(tmp_path / "out/run")
    assert (status, summary["samples"], summary["features"]) == (0, SAMPLES - 3, 5 + 300 - 3)
    assert f"{VARIANTS - 305} variants lay outside --region" in err


def test_python_takes_several_lists(fit, save):
    result = fit(
        trees=2, keep=[save("S1\nS2\nS3\nS4\n", "a"), save("S4\nS5\nS6\nS7\n", "b")], region=["1", "3"]
    )
    assert (result.summary["samples"], result.summary["features"]) == (7, 600)


@pytest.mark.parametrize("text", ["SNP,P\nv5,0.01\n", "1 100 900 range\n", ""])
def test_a_variant_list_that_matches_nothing_is_warned_of(fit, save, caplog, text):
    fit(trees=2, importance="impurity", exclude=[save("v1\n", "good"), save(text, "bad")])
    assert caplog.text.count("no variant matches") == 1 and "bad: no variant matches" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--pheno-name", "PHENO1"], "no column 'PHENO1'"),
        (["--pheno-name", "sex"], "no column 'sex'"),
        (["--covar-name", "age", "agee"], "no column 'agee'"),
        (["--covar-categorical", "sight"], "no column 'sight'"),
        (["--families", "clan"], "no column 'clan'"),
        (["--id-column", "who"], "no column 'who'"),
    ],
)
def test_names_are_checked_before_the_genotypes_are_read(fit_command, monkeypatch, flags, message):
    monkeypatch.setattr(inputs, "filtered_genotypes", None)
    status, _, err = fit_command(*flags)
    assert status == 2 and message in err


def test_so_is_a_trait_that_was_not_named(small, monkeypatch):
    monkeypatch.setattr(inputs, "filtered_genotypes", None)
    with pytest.raises(weald.InputError, match="name the trait with --pheno-name"):
        weald.fit(small.bed, pheno=small.pheno)


def test_categorical_covariates_need_no_other_flag(fit):
    alone, named = (
        fit("height", trees=3, covar_categorical="site", **more) for more in ({}, {"covar_name": "site"})
    )
    assert (
        alone.summary["forest_digest"]
        == named.summary["forest_digest"]
        != fit("height", trees=3).summary["forest_digest"]
    )


def test_the_log_says_where_filters_differ_from_plinks(cli, save, tmp_path):
    calls = ["0.2 1.4 1.9 0.1", "1.2 0.3 0 2", "0 0.1 1.7 0.9"]
    path = save(
        header(4) + b"".join(line(each, keys="DS", pos=9**at * 10**6) for at, each in enumerate(calls)),
        "a.vcf",
    )
    command = ["pca", path, "--pcs", 1, "--out", tmp_path / "pca"]
    assert "PLINK 2" not in cli(*command)[2]
    assert cli(*command, "--geno", "--maf")[0] == 0
    assert "--geno, --maf: on dosages, this can keep other" in (tmp_path / "pca.log").read_text()


@pytest.mark.parametrize("options", [{}, {"partition_by": "samples", "partitions": 2}])
def test_a_tables_codes_for_missing_and_respelt_categories_are_named(small, tmp_path, caplog, options):
    columns = {name: list(small.columns[name]) for name in ("height", "age", "site")}
    columns["age"][7] = -999
    columns["site"] = [
        f"{site}\u00a0field" if at % 9 else f"{site} field" for at, site in enumerate(columns["site"])
    ]
    path = tmp_path / "t.csv"
    path.write_text(
        "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]), "utf-8"
    )
    weald.fit(path, label="height", trees=2, **options)
    assert "-999 stands apart from the other values in 1 of the columns ('age')" in caplog.text
    assert "'east\\xa0field'" in caplog.text and "letter case or spacing" in caplog.text
    caplog.clear()
    weald.fit(
        write_csv(path, {name: columns[name] for name in ("height", "age")}),
        label="height",
        trees=2,
        na_values="-999",
        **options,
    )
    assert "stands apart" not in caplog.text
