"""A wrong call or a bad file gets one message and exit status 2, and leaves nothing behind."""

import subprocess
import sys

import pytest
from cohorts import sample_ids, write_plink, write_vcf
from studies import SAMPLES, write_csv

import weald


@pytest.fixture
def refused(fit_command, tmp_path):
    def run(*flags, **inputs):
        status, out, err = fit_command(*flags, **inputs)
        assert (status, out, err.count("Error: ")) == (2, "", 1), err
        assert "Growing" not in err and not list((tmp_path / "out").iterdir())
        return err[err.index("Error: ") :]

    return run


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--pheno-name heigth", "'height'"),
        ("--pheno-name nothing", "'grade'"),
        ("--pheno absent.csv", "absent.csv: no such file"),
        ("--keep absent.txt", "--keep absent.txt: no such file"),
        ("--mac 1000", "No variants left"),
        ("--region 9", "'9'"),
        ("--trees 0", "--trees is a whole number from 1"),
        ("--seed -1", "--seed is a whole number from 0"),
        ("--mtry 901", "more than the 900"),
        ("--mtry 1.5", "--mtry is a count"),
        ("--mtry nan", "--mtry is a count"),
        ("--mtry 0", "--mtry is a count"),
        ("--maf 5", "--maf is a share from 0 to 0.5"),
        ("--memory 10M", "needs about"),
        ("--pcs 240", "240 samples"),
        ("--covar-name case", "follows from 'case' alone"),
        ("--covar-categorical sight", "no column 'sight'"),
        ("--pheno-name height --balance", "--balance is for classes"),
        ("--pheno-name height --criterion gini", "--criterion is for classes"),
        ("--pcs 2 --criterion entropy", "--criterion does not apply"),
        ("--label case", "--pheno, --pheno-name: only for genotypes"),
        ("--partition-by samples --permutations 5", "cannot do --permutations"),
        ("--tress 5", "--trees"),
        ("--bfile small", "Give the genotype file itself"),
        ("\N{EN DASH}trees 5", "word processor"),
    ],
)
def test_wrong_flags(refused, flags, told):
    assert told in refused(*flags.split())


@pytest.mark.parametrize(("name", "cut"), [("a.vcf", 700), ("a.vcf.gz", 700), ("a.vcf.gz", 28)])
def test_a_truncated_vcf(refused, small, tmp_path, name, cut):
    path = write_vcf(tmp_path / name, small.codes)
    path.write_bytes(path.read_bytes()[:-cut])
    assert name in refused(inputs=[path])


@pytest.mark.parametrize("suffix", ["bim", "fam"])
def test_a_bed_that_disagrees_with_its_sidecar(refused, small, tmp_path, suffix):
    bed = write_plink(tmp_path / "odd", small.codes)
    sidecar = bed.with_suffix(f".{suffix}")
    sidecar.write_text("".join(sidecar.read_text().splitlines(keepends=True)[:-4]))
    assert "odd.bed" in refused(inputs=[bed])


def test_files_whose_samples_differ(refused, small, tmp_path):
    other = write_vcf(tmp_path / "other.vcf", small.codes[:5], samples=["stranger", *sample_ids(SAMPLES)[1:]])
    message = refused(inputs=[small.bed, other])
    assert "other.vcf" in message and "stranger" in message


def test_duplicate_samples(refused, small, tmp_path):
    twice = ["S1", *sample_ids(SAMPLES)[1:]]
    assert "'S1'" in refused(inputs=[write_vcf(tmp_path / "twice.vcf", small.codes[:5], samples=twice)])
    assert "'S1'" in refused("--pheno", write_csv(tmp_path / "twice.csv", small.columns | {"sample": twice}))


def test_no_samples_in_common(refused, small, tmp_path):
    others = [f"P{i}" for i in range(SAMPLES)]
    message = refused("--pheno", write_csv(tmp_path / "others.csv", small.columns | {"sample": others}))
    assert all(told in message for told in ("others.csv", "'P0'", "'S0'"))


def test_a_constant_trait(refused, small, tmp_path):
    assert "constant" in refused(
        "--pheno", write_csv(tmp_path / "a.csv", small.columns | {"case": [1] * SAMPLES})
    )
    ages = [
        age if case == "case" else "NA"
        for age, case in zip(small.columns["age"], small.columns["case"], strict=True)
    ]
    only_cases = write_csv(tmp_path / "b.csv", small.columns | {"age": ages})
    assert "constant among the 120 samples" in refused("--pheno", only_cases, "--covar-name", "age")


def test_no_variant_varies(refused, small, tmp_path):
    assert "No variants left" in refused(inputs=[write_plink(tmp_path / "flat", 0 * small.codes)])


def test_the_outputs_are_checked_before_the_inputs_are_read(refused, tmp_path):
    (tmp_path / "taken.model").mkdir()
    (tmp_path / "own.oob.tsv").write_text("sample,case\n")
    for flags, told in [
        (["--out", tmp_path / "absent/run"], "cannot write there"),
        (["--out", f"{tmp_path}/"], "give the start of the files' names"),
        (["--out", tmp_path / "taken"], "a folder has that name"),
        (["--out", tmp_path / ("x" * 250)], "cannot be written"),
        (["--out", tmp_path / "own", "--pheno", tmp_path / "own.oob.tsv"], "would replace this input"),
    ]:
        assert told in refused(*flags, inputs=["absent.vcf"])


def test_the_kind_of_input_is_guessed_when_the_trait_is_not_named(cli, small, tmp_path):
    assert "--label COLUMN" in cli("fit", small.pheno, "--out", tmp_path / "a")[2]
    status, _, err = cli("fit", small.bed, "--out", tmp_path / "a")
    assert status == 2 and "--pheno FILE" in err and "--label" not in err
    assert "Use --pheno" in cli("fit", small.bed, "--label", "case", "--out", tmp_path / "a")[2]


@pytest.mark.parametrize(("typed", "meant"), [("fti", "fit"), ("train", "fit"), ("Predict", "predict")])
def test_a_mistyped_command_gets_a_guess(cli, typed, meant):
    status, _, err = cli(typed)
    assert status == 2 and f"Did you mean {meant!r}?" in err


def test_python_guesses_too(fit, small):
    with pytest.raises(TypeError, match="Did you mean 'trees'"):
        fit(tree=5)
    with pytest.raises(weald.InputError, match="already read"):
        fit(inputs=weald.read_genotypes(small.bed), region="1")


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from weald._cli import main\n"
        "for command in [], ['fit'], ['predict']: assert main([*command, '--help']) == 0\n"
        "assert not {'numba', 'numpy', 'pyarrow'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert shown.count("Example") == 3
