"""Small batches of new samples, and the mistakes of a first day."""

import subprocess
import sys

import numpy as np
import pytest
from cohorts import MISSING, write_plink, write_vcf

import weald
from weald.records import convert


@pytest.fixture(scope="module")
def model(fit):
    return fit("height", pcs=2, trees=10).model


def as_called_alone(codes, variants, no_alt):
    """Where a batch shows one allele, its file names only that one."""
    codes, variants = codes.copy(), list(variants)
    for at, (*site, ref, alt) in enumerate(variants):
        called = codes[at] != MISSING
        for allele, count in ((alt, 2), (ref, 0)):
            if (codes[at, called] == count).all():
                codes[at, called], variants[at] = 0, (*site, allele, no_alt)
                break
    return codes, variants


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("kind", ["bed", "vcf", "gvcf", "htslib", "bcf", "tfrecord"])
def test_sites_without_an_alt_allele_keep_their_calls(model, small, tmp_path, kind, batch):
    whole = small.codes[:, :batch]
    codes, variants = as_called_alone(whole, small.variants, {"bed": "0", "gvcf": "<NON_REF>"}.get(kind, "."))
    assert (codes != whole).any() and variants != small.variants
    if kind == "htslib":  # the kernels decline a position of more than 15 digits
        variants = [(chrom, f"{pos:016d}", *rest) for chrom, pos, *rest in variants]
    path = (write_plink if kind == "bed" else write_vcf)(tmp_path / "new.vcf", codes, variants=variants)
    if kind in ("bcf", "tfrecord"):
        convert(path, path := tmp_path / f"new.{kind}")
    assert model.predict(path) == model.predict(write_plink(tmp_path / "all", whole, variants=small.variants))


def test_copies_of_an_unnamed_allele_are_missing_calls(model, small, tmp_path):
    codes, variants = as_called_alone(small.codes[:, :1], small.variants, "<NON_REF>")
    unnamed = np.flatnonzero([variant[-1] == "<NON_REF>" for variant in variants])
    predicted = []
    for code in (1, MISSING):
        codes[unnamed] = code
        predicted.append(model.predict(write_vcf(tmp_path / f"{code}.vcf", codes, variants=variants)))
    assert predicted[0] == predicted[1]


def test_every_site_of_another_build_is_not_a_match(model, small, tmp_path):
    variants = [(*variant[:3], "AGCT"[at % 4], ".") for at, variant in enumerate(small.variants)]
    with pytest.raises(weald.InputError, match="Matched 0 of"):
        model.predict(write_vcf(tmp_path / "new.vcf", np.zeros((len(variants), 2), int), variants=variants))


def test_genotypes_that_were_read_without_those_sites_draw_a_warning(model, small, tmp_path, caplog):
    codes, variants = as_called_alone(small.codes[:, :6], small.variants, ".")
    model.predict(weald.read_genotypes(write_vcf(tmp_path / "new.vcf", codes, variants=variants)))
    assert "Give `predict` the" in caplog.text


def test_a_forgotten_chromosome_draws_a_warning(model, small, caplog):
    model.predict(small.bed)
    assert "None of the model's" not in caplog.text
    model.predict(small.bed, region="1,2")
    assert "None of the model's variants on '3'" in caplog.text


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("fit a.vcf.gz -rn 5", "-rn. Did you mean --trees?"),
        ("fit a.vcf.gz --num.trees 5", "Did you mean --trees?"),
        ("fit a.vcf.gz --pheno_name y", "Did you mean --pheno-name?"),
        ("fit a.vcf.gz -pheno t.csv", "Did you mean --pheno?"),
        ("fit a.vcf.gz -o x", "Did you mean --out?"),
        ("fit --geno a.vcf.gz", "limit on missing calls"),
        ("fit a.vcf.gz --pheno t.csv --pheno-name y z", "as in --pheno-name y,z"),
        ("fit a.vcf.gz --pheno t.csv --covar age,sex", "--covar-name age,sex"),
        ("fit a.vcf --pheno t.csv", "Did you mean a.vcf.gz?"),
        ("fit . --pheno t.csv", "Name the files in it"),
        ("predict run a.vcf.gz", "Did you mean run.model?"),
        ("predict a.vcf.gz run.model", "The model comes first"),
        ("predict run.model run.model a.vcf.gz", "once for each"),
        ("predict run.model a.vcf.gz -o x", "Did you mean --out?"),
        ("pca --bfile a", "with no flag"),
        ("predict run.model a.vcf.gz --label y", "needs no trait"),
    ],
)
def test_messages_guess_the_mistake(cli, tmp_path, monkeypatch, words, told):
    monkeypatch.chdir(tmp_path)
    for name in ("a.vcf.gz", "t.csv", "run.model"):
        (tmp_path / name).write_text("sample,y\nS0,1\nS1,2\n")
    status, _, err = cli(*words.split(), "--out", "new")
    assert status == 2 and told in err


def test_a_reader_that_stops_early_is_no_failure(small, tmp_path):
    path = write_vcf(tmp_path / "long.vcf", small.codes, variants=small.variants)
    argv = [sys.executable, "-c", "from weald._cli import run; run()", "view", path]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"1\t20000\t")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_pandas_index_names_the_samples(small, fit):
    frame = pytest.importorskip("pandas").DataFrame(small.columns).set_index("sample")[["height", "age"]]
    numbered = frame.set_axis(range(500, 500 + len(frame)))
    for table, options, first in [
        (frame.rename_axis(None), {}, "S0"),
        (numbered.rename_axis("line"), {}, "500"),
        (numbered.rename_axis("line"), {"id_column": "line"}, "500"),
        (numbered, {}, "1"),
    ]:
        result = weald.fit(table, label="height", trees=5, **options)
        assert result.importance["feature"].to_pylist() == ["age"]
        assert (
            result.oob["sample"][0].as_py()
            == result.model.predict(table, **options)["sample"][0].as_py()
            == first
        )
    assert fit("height", pheno=frame["height"], trees=5).oob == fit("height", trees=5).oob
    with pytest.raises(weald.InputError, match="the name of one column, not a Series"):
        weald.fit(frame, label=frame["height"])
