"""`weald assoc`, and the mixed model's part in `weald fit`, as a user meets them."""

import csv
import gzip
import shutil
import subprocess

import numpy as np
import pytest
from cohorts import write_plink
from relatives import centred, family_codes, held, heritable, sites
from structured_cohorts import linked
from studies import read_summary, read_tsv, write_csv

import weald

EFFECTS = ["alt_freq", "n", "beta", "se", "p_additive", "p_genotypic"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """v250 adds 0.8 an allele and v251 nearly copies it. v650 is overdominant.

    Other causes lie before v600.
    """
    folder, codes, rng = (
        tmp_path_factory.mktemp("families"),
        family_codes(450, size=30),
        np.random.default_rng(2),
    )
    codes[[250, 650]] = rng.binomial(2, 0.5, (2, 450))
    codes[251] = np.where(rng.random(450) < 0.1, 1, codes[250])
    polygenic = heritable(centred(held(codes))[:, :600], 0.6)
    columns = {"sample": [f"S{at}" for at in range(450)], "polygenic": polygenic}
    columns["y"] = polygenic + 0.8 * codes[250] + 0.9 * (codes[650] == 1)
    return write_plink(folder / "c", codes, variants=sites(1200)), write_csv(folder / "t.csv", columns)


@pytest.fixture
def run(study, cli, tmp_path):
    def command(name, *flags, out="r"):
        status, _, err = cli(
            name, study[0], "--pheno", study[1], "--pheno-name", "y", *flags, "--out", tmp_path / out
        )
        assert status == 0, err
        return tmp_path / out

    return command


def test_the_files_of_assoc(run):
    out = run("assoc", "--permutations", 19)
    variants, loci, summary = read_tsv(f"{out}.assoc.tsv"), read_tsv(f"{out}.loci.tsv"), read_summary(out)
    assert list(variants[0]) == ["variant", "chrom", "pos", "ref", "alt", *EFFECTS, "p", "q", "pip"]
    assert [row["variant"] for row in variants] == [f"v{at}" for at in range(1200)]
    assert [(row["variant"], row["status"], row["p_genome"]) for row in loci] == [
        ("v650", "resolved", "0.05"),
        ("v250", "resolved", "0.05"),
    ]
    assert list(loci[0])[-7:] == ["status", "pip", "purity", "beta_joint", "se_joint", "p_joint", "dominance"]
    assert float(loci[0]["dominance"]) == pytest.approx(0.9, abs=0.15)
    assert float(loci[1]["beta"]) == pytest.approx(0.8, abs=0.15)
    assert 0.12 < float(loci[1]["variance_explained"]) < 0.3 and summary["significant_loci"] == 2
    sets = read_tsv(f"{out}.sets.tsv")
    assert list(sets[0]) == ["locus", "variant", "chrom", "pos", "ref", "alt", "pip", "r2_lead"]
    assert [(row["locus"], row["variant"]) for row in sets] == [("v650", "v650"), ("v250", "v250")]
    assert (summary["kinship"], summary["locus_kb"], summary["maf"]) == ("auto", 500, None)
    assert 0.1 < summary["heritability"] < 0.8 and 0.8 < summary["lambda_gc"] < 1.4
    page = out.with_suffix(".html").read_text()
    assert "There are 2 independent signals" in page and "λ = " in page and 'id="locus2"' in page


def test_fit_keeps_its_importances_and_joins_three_tests(study):
    mixed, alone = (
        weald.fit(study[0], pheno=study[1], pheno_name="y", trees=200, kinship=k) for k in ("auto", "none")
    )
    old = ["variant", "chrom", "pos", "ref", "alt", "maf", "importance", "p", "q"]
    assert mixed.importance.select(old[:7]) == alone.importance.select(old[:7])
    assert (
        mixed.importance.column_names
        == alone.importance.column_names
        == [*old, *EFFECTS, "p_forest", "locus", "r2_lead", "pip"]
    )
    rows = {row["variant"]: row for row in mixed.importance.to_pylist()}
    kinds = (weald.read_genotypes(study[0]).codes(np.arange(len(rows)))[:, :, None] == [0, 1, 2]).any(axis=1)
    assert set(kinds.sum(axis=1)) == {2, 3}
    for at, genotypes in enumerate(kinds.sum(axis=1)):  # with two genotypes, the first two tests are one
        row = rows[f"v{at}"]
        least = min(row[name] for name in ("p_additive", "p_genotypic", "p_forest"))
        assert row["p"] == min(1, genotypes * least)
    assert rows["v650"]["p_genotypic"] < 1e-4 < rows["v650"]["p_additive"]
    assert rows["v251"]["locus"] == rows["v250"]["locus"] in ("v250", "v251")
    assert sorted(rows[name]["r2_lead"] for name in ("v250", "v251")) == [pytest.approx(0.9, abs=0.05), 1]
    assert mixed.loci["status"].to_pylist()[:3] == ["resolved", "resolved", "ranked"]
    assert "v251" not in mixed.loci["variant"].to_pylist()
    assert any("are related" in text for text in alone.summary["warnings"])
    assert not any("are related" in text for text in mixed.summary["warnings"])


def test_relatives_make_no_false_findings_in_fit(study):
    found = weald.fit(study[0], pheno=study[1], pheno_name="polygenic", trees=100, permutations=19)
    innocent = [row for row in found.importance.to_pylist() if int(row["chrom"]) > 3]
    assert min(row["q"] for row in innocent) > 0.05 and np.mean([row["p"] < 0.05 for row in innocent]) < 0.07
    assert min(row["p_genome"] for row in found.loci.to_pylist() if int(row["chrom"]) > 3) > 0.05
    plain = weald.assoc(study[0], pheno=study[1], pheno_name="polygenic", kinship="none").assoc
    assert (plain["q"].to_numpy()[600:] < 0.05).sum() > 30


def test_a_region_is_tested_under_the_whole_genomes_kinship_and_components(study, tmp_path):
    options = {"pheno": study[1], "pheno_name": "y", "pcs": 3}
    whole, part = (weald.assoc(study[0], region=region, **options) for region in (None, "2:5000000-6000000"))
    assert part.assoc["p"].to_numpy() == pytest.approx(whole.assoc["p"].to_numpy()[249:260], rel=1e-3)
    fitted = weald.fit(study[0], region="2:5000000-6000000", trees=50, out=tmp_path / "r", **options)
    predicted = weald.load_model(tmp_path / "r.model").predict(study[0])["predicted"].to_numpy()
    assert np.corrcoef(predicted, fitted.oob["observed"])[0, 1] > 0.55


def test_one_region_alone_gets_no_advice_to_use_its_components(tmp_path):
    codes = linked(400, 400)
    genotypes = held(codes, [("1", 1000 * at, f"v{at}", "A", "G") for at in range(1, 401)])
    pheno = write_csv(
        tmp_path / "t.csv",
        {"sample": genotypes.samples.ids, "y": codes[200] + np.random.default_rng(0).normal(size=400)},
    )
    (said,) = weald.assoc(genotypes, pheno=pheno).summary["warnings"]
    assert "lie in one region" in said and "--pcs" not in said
    assert (
        "can take the signal with them" in weald.assoc(genotypes, pheno=pheno, pcs=2).summary["warnings"][1]
    )


def test_conditioning_ends_a_signal_and_the_model_still_predicts_with_it(run, study):
    assert read_tsv(f"{run('assoc', '--condition', 'v250', 'v9')}.loci.tsv")[0]["variant"] == "v650"
    out = run("fit", "--condition", "v250", "--trees", 50, "--region", "4")
    predicted = weald.load_model(f"{out}.model").predict(study[0])["predicted"].to_numpy()
    assert np.polyfit(weald.read_genotypes(study[0]).codes([250])[0], predicted, 1)[0] == pytest.approx(
        0.8, abs=0.2
    )


def test_the_coverage_of_a_set(run):
    assert read_tsv(f"{run('assoc', '--coverage', 0.999)}.loci.tsv")[1]["variants"] == "2"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--condition", "rs1"], "--condition rs1: no variant"),
        (["--kinship", "absent.rel"], "no such matrix"),
        (["--locus-r2", 2], "--locus-r2 is from 0 to 1"),
        (["--locus-kb", -1], "--locus-kb"),
        (["--coverage", 95], "--coverage is a probability"),
        (["--memory", "20M"], "kinship of 450 samples needs about"),
    ],
)
def test_bad_flags_are_refused_with_their_cause(study, cli, tmp_path, flags, cause):
    status, _, err = cli(
        "assoc", study[0], "--pheno", study[1], "--pheno-name", "y", *flags, "--out", tmp_path / "r"
    )
    assert status == 2 and cause in err and not list(tmp_path.iterdir())


def test_dask_writes_the_same_tests(run):
    here, there = run("assoc"), run("assoc", "--engine", "dask", "--threads", 2, out="d")
    assert read_tsv(f"{here}.assoc.tsv") == read_tsv(f"{there}.assoc.tsv")


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_each_figure_gets_a_file(run, kind, start):
    folder = run("assoc", "--figures", kind, "--region", "4").with_suffix(".figures")
    names = sorted(path.name for path in folder.iterdir())
    assert {"captions.txt", f"locus1.{kind}", f"manhattan.{kind}", f"qq.{kind}"} <= set(names)
    (folder / "mine.txt").touch()
    assert all((folder / name).read_bytes().startswith(start) for name in names[1:])
    run("assoc", "--region", "4", "--kinship", "none")
    assert [path.name for path in folder.iterdir()] == ["mine.txt"]


def test_plink_and_tabix_take_the_outputs(run, study, plink2, tmp_path):
    if not (shutil.which("plink1.9") and shutil.which("tabix")):
        pytest.skip("needs plink1.9 and tabix")
    out, bfile = run("assoc", "--sumstats"), study[0].with_suffix("")
    table, ssf, lead = f"{out}.assoc.tsv", f"{out}.ssf.tsv.gz", read_tsv(f"{out}.loci.tsv")[1]
    plinks = f"{out}.plink.tsv"

    def plink1(*flags):
        subprocess.run(
            ["plink1.9", *map(str, flags), "--memory", "500", "--out", tmp_path / "p"],
            check=True,
            capture_output=True,
        )

    plink1(
        "--bfile",
        bfile,
        "--clump",
        table,
        "--clump-snp-field",
        "variant",
        "--clump-field",
        "p",
        "--clump-kb",
        500,
    )
    clump = (tmp_path / "p.clumped").read_text().splitlines()[1].split()
    assert (clump[2], clump[-1]) == ("v250", "v251(1)")
    plink1("--meta-analysis", plinks, plinks, "+", "qt")
    joined = next(line.split() for line in (tmp_path / "p.meta").read_text().splitlines() if " v250 " in line)
    assert float(joined[8]) == pytest.approx(float(lead["beta"]), abs=1e-3)
    scores = read_tsv(f"{plink2('--bfile', bfile, '--score', plinks, 2, 4, 7, 'header')}.sscore")
    assert (
        np.corrcoef(
            [float(row["SCORE1_AVG"]) for row in scores], [float(row["y"]) for row in read_csv(study[1])]
        )[0, 1]
        > 0.7
    )
    with gzip.open(ssf, "rt") as file:
        header = file.readline().split()
    row = dict(
        zip(
            header,
            subprocess.check_output(["tabix", ssf, "2:5100000-5100000"], text=True).split(),
            strict=True,
        )
    )
    assert header[:8] == [
        "chromosome",
        "base_pair_location",
        "effect_allele",
        "other_allele",
        "beta",
        "standard_error",
        "effect_allele_frequency",
        "p_value",
    ]
    assert (row["effect_allele"], row["beta"], row["rsid"], row["variant_id"]) == (
        "G",
        lead["beta"],
        "#NA",
        "2_5100000_A_G",
    )


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))
