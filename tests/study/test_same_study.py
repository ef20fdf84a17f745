"""One small study, with its files kept in other ways. Each gives the effects that the plain files give."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from cohorts import random_codes, sample_ids, variant_rows, write_plink, write_vcf
from genotypes.formats.text.writing import hapmap_rows, matrix_rows, text_of
from studies import read_tsv

import weald
from weald import InputError

RNG, COUNT = np.random.default_rng(3), 90
CODES, IDS = random_codes(24, COUNT, seed=3), sample_ids(COUNT)
Y = (CODES[4] + RNG.normal(10, 1, COUNT)).round(3)
TRAIT = pd.DataFrame({"IID": IDS, "y": Y})
SHARES, SEX, BATCH = RNG.dirichlet([1, 1, 1, 1], COUNT), RNG.integers(1, 3, COUNT), RNG.integers(0, 6, COUNT)
PLOTS = pd.DataFrame(
    [
        (trial, rep, line, round(y + shift + RNG.normal(0, 0.5), 3))
        for trial, shift in (("North", 0), ("South", 3), ("East", -2), ("West", 1))
        for line, y in zip(IDS, Y, strict=True)
        if RNG.random() < 0.8 or trial == "North"
        for rep in (1, 2)
    ],
    columns=["trial", "rep", "line", "y"],
)
UNKNOWN = np.arange(COUNT) < 7


@pytest.fixture
def beta(tmp_path):
    bed = write_plink(tmp_path / "plain", CODES)

    def run(genotypes=bed, pheno=TRAIT, pheno_name="y", **more):
        found = weald.assoc(genotypes, pheno=pheno, pheno_name=pheno_name, **{"kinship": "none"} | more)
        return found.assoc["beta"].to_numpy()

    return run


def covariates(**columns):
    return pd.DataFrame({"IID": IDS} | columns)


def shares(values):
    return covariates(**{f"Q{at}": own for at, own in enumerate(values.T)})


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        (shares((100 * SHARES).round(1)), shares((100 * SHARES[:, :3]).round(1))),
        (shares(SHARES.round(2)), shares(SHARES[:, :3].round(2))),
        (shares(np.eye(6, dtype=int)[BATCH]), covariates(batch=[f"b{x}" for x in BATCH])),
        (
            covariates(site=[f"s{x // 3}" for x in BATCH], plate=[f"p{x}" for x in BATCH], year=2020),
            covariates(plate=[f"p{x}" for x in BATCH]),
        ),
        (covariates(Gender=np.where(UNKNOWN, 0, SEX)), covariates(sex=np.where(UNKNOWN, np.nan, SEX))),
        (covariates(SNPSEX=np.where(UNKNOWN, 0, SEX)), covariates(sex=np.where(UNKNOWN, np.nan, SEX))),
        (covariates(sex=np.where(UNKNOWN, -9, SEX)), covariates(sex=np.where(UNKNOWN, np.nan, SEX))),
        (covariates(sex_code=np.where(UNKNOWN, 0, SEX)), covariates(sex=np.where(UNKNOWN, np.nan, SEX))),
    ],
)
def test_covariates(beta, given, plain):
    assert beta(covar=given) == pytest.approx(beta(covar=plain), abs=1e-3)


@pytest.mark.parametrize(
    "frame",
    [
        pd.concat([TRAIT, pd.DataFrame({"IID": ["blank"] * 3, "y": [0.0, 0.1, np.nan]})]),
        pd.concat([pd.DataFrame({"IID": ["B73", "Mo17"] * 2, "y": [9.0, 8, 9.5, 8]}), TRAIT]),
        pd.concat([TRAIT, pd.DataFrame({"IID": ["check", "Check", "check"], "y": [9.0, 9, 9]})]).assign(
            FID=0
        ),
        TRAIT.assign(pen=BATCH).set_index("IID").iloc[::-1],
        TRAIT.assign(pen=BATCH).set_index(["pen", "IID"]),
        TRAIT.groupby("IID").mean(),
        pl.from_pandas(TRAIT).with_columns(tags=pl.lit(["a", "b"])),
        pl.from_pandas(TRAIT).with_columns(pl.col("y").cast(pl.String), ok=True),
        pl.concat([pl.from_pandas(TRAIT[:40]), pl.from_pandas(TRAIT[40:])], rechunk=False).with_row_index(),
    ],
)
def test_frames(beta, frame):
    assert beta(pheno=frame) == pytest.approx(beta(), abs=1e-6)


def scaled(**factors):
    return PLOTS.assign(y=PLOTS["y"] * PLOTS["trial"].map(lambda name: factors.get(name, 1)))


@pytest.mark.parametrize(
    "plots",
    [
        PLOTS.assign(plot=np.arange(len(PLOTS)))[["plot", "y", "rep", "trial", "line"]],
        PLOTS.rename(columns={"line": "Sorte"}),
        PLOTS.assign(day="2024-05-01", GID=PLOTS["line"])[["day", "rep", "trial", "GID", "y"]],
        scaled(South=1000, West=10),
        scaled(North=0.01),
        scaled(East=100).sample(frac=1, random_state=0),
    ],
)
def test_trial_sheets(beta, plots):
    assert beta(pheno=plots, environment="trial") == pytest.approx(
        beta(pheno=PLOTS, environment="trial"), abs=1e-4
    )


@pytest.mark.parametrize(
    "index", [["trial", "line", "rep"], ["line", "trial", "rep"], ["rep", "trial", "line"]]
)
def test_a_workbook_whose_merges_are_nested(beta, tmp_path, index):
    PLOTS.set_index(index).sort_index().to_excel(path := tmp_path / "a.xlsx", startrow=2, startcol=1)
    assert len(openpyxl.load_workbook(path).active.merged_cells.ranges) > 8
    assert beta(pheno=path, environment="trial") == pytest.approx(beta(pheno=PLOTS, environment="trial"))


@pytest.mark.parametrize("name", ["Censoring", "right_censored", "still.alive", "event_free"])
def test_other_names_for_no_event(beta, name):
    with pytest.raises(InputError, match="may mean censored"):
        beta(pheno=TRAIT.assign(**{name: SEX - 1}), pheno_name=name, time="y")


@pytest.mark.parametrize(("shift", "scale", "digits"), [(0, 0.5, 1), (0, 0.5, 6), (-1, 1, 2), (1, 1, 3)])
def test_a_matrix_in_another_coding_with_means_filled_in(beta, save, shift, scale, digits):
    filled = np.where(RNG.random(CODES.shape) < 0.01, CODES.mean(axis=1, keepdims=True), CODES)
    path = save(text_of(matrix_rows((scale * filled + shift).round(digits))))
    assert beta(path, map="none")[4] == pytest.approx(beta()[4], abs=0.08)


@pytest.mark.parametrize(("alleles", "cells"), [("+/-", "+0-"), ("g/-", "g0-"), ("-/A", "-0A")])
def test_indels_in_hapmap(beta, save, alleles, cells):
    rows = hapmap_rows([(alleles, [cells[call] for call in calls]) for calls in CODES])
    assert beta(save(text_of(rows), "a.hmp.txt")) == pytest.approx(beta())


@pytest.mark.parametrize("delimiter", [",", " ", ";"])
def test_a_matrix_without_names(beta, save, delimiter):
    with pytest.raises(InputError, match="needs the samples' names"):
        beta(save(text_of(np.where(RNG.random(CODES.shape) < 0.05, "NA", CODES), delimiter)), map="none")


@pytest.mark.parametrize("how", ["AD", "AD include-alt", "A"])
def test_raw_files_with_underscores_and_missing_calls(beta, tmp_path, plink2, save, how):
    rows = [(*row[:2], f"S1_{row[1]}_A", "AT", "A") for row in variant_rows(24)]
    bed = write_plink(tmp_path / "a", random_codes(24, COUNT, 1, 0.05), variants=rows)
    with open(f"{plink2('--bfile', tmp_path / 'a', '--export', *how.split())}.raw", "rb") as file:
        raw = save(gzip.compress(file.read()), "a.raw.gz")
    assert np.abs(beta(raw, map=bed.with_suffix(".bim"))) == pytest.approx(np.abs(beta(bed)))


@pytest.mark.parametrize(
    ("how", "name"),
    [
        ("--make-rel square zs", "rel.zst"),
        ("--make-rel triangle bin4", "rel.bin"),
        ("--make-rel square0 bin", "rel.bin"),
        ("--make-grm-list zs id-header", "grm.zst"),
        ("--make-grm-bin iid-only", "grm.bin"),
    ],
)
def test_plinks_kinships_from_many_missing_calls(beta, tmp_path, plink2, how, name):
    write_plink(tmp_path / "k", random_codes(150, COUNT, 2, 0.3), families=["0"] * COUNT)
    first = plink2("--bfile", tmp_path / "k", "--make-rel", out="first")
    other = plink2("--bfile", tmp_path / "k", *how.split())
    assert beta(kinship=f"{other}.{name}") == pytest.approx(beta(kinship=f"{first}.rel"), abs=1e-3)


@pytest.mark.parametrize("alleles", [("A", "-"), ("-", "+"), ("A", "-TG"), ("A", "<DEL>")])
def test_plink_scores_with_every_variant_that_has_an_effect(beta, tmp_path, plink2, alleles):
    codes = CODES.copy()
    codes[0], codes[1], codes[2] = 0, 255, 1  # none of which has an effect
    bed = write_plink(tmp_path / "a", codes, variants=[(*row[:3], *alleles) for row in variant_rows(24)])
    effects = beta(bed, sumstats=True, out=tmp_path / "r")[3:]
    flags = ["--score", tmp_path / "r.plink.tsv", 2, 4, 7, "header", "cols=scoresums"]
    scores = read_tsv(f"{plink2('--bfile', tmp_path / 'a', *flags)}.sscore")
    assert [float(row["SCORE1_SUM"]) for row in scores] == pytest.approx(effects @ codes[3:], abs=1e-4)


@pytest.mark.parametrize("repeat", [{}, {2: "other"}, {3: "G", 4: "A"}])
def test_predict_counts_a_record_that_comes_again(tmp_path, caplog, repeat):
    caplog.set_level("INFO", "weald")
    weald.fit(write_vcf(tmp_path / "a.vcf", CODES), pheno=TRAIT, trees=30, kinship="none", out=tmp_path / "r")
    again = tuple(repeat.get(at, x) for at, x in enumerate(variant_rows(24)[4]))
    new = write_vcf(tmp_path / "b.vcf", [*CODES, CODES[0]], variants=[*variant_rows(24), again])
    model = weald.load_model(tmp_path / "r.model")
    assert model.predict(new) == model.predict(tmp_path / "a.vcf")
    assert "repeat" in caplog.text


@pytest.mark.parametrize(
    ("keyword", "name"),
    [
        ("covar", "r.loci.tsv"),
        ("keep", "r.log"),
        ("extract", "r.sets.tsv"),
        ("covar", "r.weald-scratch/c.tsv"),
    ],
)
def test_any_input_under_an_outputs_name_survives(beta, tmp_path, keyword, name):
    texts = {"covar": covariates(b=BATCH).to_csv(index=False), "keep": "\n".join(IDS), "extract": "v1 v4"}
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text(texts[keyword])
    (link := tmp_path / "link").symlink_to(path)
    for given in (path, link):
        with pytest.raises(InputError, match="input"):
            beta(out=tmp_path / "r", **{keyword: given})
    assert path.read_text() == texts[keyword]


@pytest.mark.parametrize("second", ["pca", "kinship", "pairs"])
def test_another_command_on_the_prefix_loses_no_file(beta, tmp_path, second):
    beta(out=tmp_path / "r")
    before = {path.read_bytes() for path in tmp_path.glob("r.*")}
    more = {"pheno": TRAIT, "kinship": "none"} if second == "pairs" else {}
    getattr(weald, second)(tmp_path / "plain.bed", out=tmp_path / "r", **more)
    assert len(before) > 4 and before <= {path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
