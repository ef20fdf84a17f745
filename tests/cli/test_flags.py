"""A flag means the same in every command, and the help puts the few that are needed first."""

import re
import shlex
from collections import defaultdict
from pathlib import Path

import click
import pytest

from weald import _cli
from weald._cli.other_programs import ANSWERS, SYNONYMS
from weald._report import next_steps

COMMANDS = ("fit", "assoc", "pairs", "predict", "kinship", "pca", "import", "schema")
COMMANDS += ("null", "gather", "rare", "blup", "crosses")


def command(name):
    return _cli.weald.get_command(click.Context(_cli.weald), name)


def test_a_flag_takes_the_same_values_everywhere():
    forms = defaultdict(set)
    for name in COMMANDS:
        for option in command(name).params:
            if isinstance(option, click.Option):
                choices = tuple(getattr(option.type, "choices", ()))
                forms[option.opts[0]].add((option.metavar, option.multiple, option.is_flag, choices))
    assert [flag for flag, found in forms.items() if len(found) > 1] == ["--out"]  # a prefix, or a store


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_starts_with_a_few_flags_and_lists_them_all(cli, name):
    text = cli(name, "--help")[1].split("Start here:")[1]
    first = text.split("\n\n")[0]
    assert 1 <= len(re.findall(r"(?m)^  --", first)) <= 6
    shown = [each.opts[0] for each in command(name).params if not getattr(each, "hidden", True)]
    assert sorted(re.findall(r"(?m)^  (--[\w-]+)", text)) == sorted(shown)


def test_predict_takes_a_list_of_environments_as_fit_does():
    words = ["a.model", "a.vcf", "--environment", "year", "site", "--out", "new"]
    assert command("predict").make_context("predict", words).params["environment"] == ("year", "site")


def test_kinship_reads_a_matrix_as_pca_does(cli, save, tmp_path):
    rows = ["sample,a,b,c", "S0,0,1,2", "S1,1,gap,0", "S2,2,0,1", "S3,0,2,1"]
    words = "kinship", save("\n".join(rows)), "--map", "none", "--out", tmp_path / "k"
    assert (cli(*words)[0], cli(*words, "--na-value", "gap")[0]) == (2, 0)


def test_the_case_is_named_once(fit_command, save):
    traits = save("sample,case\n" + "".join(f"S{row},{row % 2}\n" for row in range(240)))
    status, _, err = fit_command("--pheno", traits, "--case-label", "0", "--importance", "impurity")
    assert status == 0 and "'0' counts as the case" in err and "1 a case" not in err


@pytest.mark.parametrize(
    ("words", "pointer"),
    [
        ("assoc --phenoColList a,b", "Did you mean --pheno-name?"),
        ("null --catCovarList site", "Did you mean --covar-categorical?"),
        ("assoc --minMAC 5", "Did you mean --mac?"),
        ("assoc --apply-rint", "Did you mean --quantile-normalize?"),
        ("pca --indep-pairwise 500kb 0.2", "Did you mean --prune-r2?"),
        ("assoc --step 1", "`weald null`"),
        ("rare --pred list", "--null FOLDER"),
        ("assoc --1", "cases and controls"),
        ("assoc --glm", "--kinship none"),
        ("null --t2e", "--time died=t1"),
        ("assoc --anno-file a", "--anno-file is not for assoc, but for rare."),
        ("null --chrList 1", "Did you mean --region?"),
        ("gather --phenoFile t", "--pheno is not for gather, but for assoc, fit"),
    ],
)
def test_another_programs_flag_gets_a_pointer(cli, words, pointer):
    status, _, err = cli(*words.split())
    assert status == 2 and pointer in err


def test_every_pointer_leads_to_a_flag_and_a_command_that_exist():
    own = {
        flag for name in {*COMMANDS} - {"schema"} for option in command(name).params for flag in option.opts
    }
    assert set(SYNONYMS) <= own
    assert own.isdisjoint([*ANSWERS, *" ".join(SYNONYMS.values()).split()])
    said = " ".join(ANSWERS.values()) + Path(next_steps.__file__).read_text()
    assert set(re.findall(r"--[a-z][a-z-]+", said)) <= own
    assert set(re.findall(r"weald ([a-z]+)", said)) <= set(COMMANDS)


def test_the_next_step_runs_as_it_is_printed(cli, small, tmp_path):
    trait = "--pheno", small.pheno, "--pheno-name", "height"
    for name, given in (("null", trait), ("blup", trait), ("fit", (*trait, "--trees", 20))):
        err = cli(name, small.bed, *given, "--out", tmp_path / f"my {name}")[2]
        words = shlex.split(re.search(r"(?m)^Next.*: weald (.*)", err)[1])
        own = {"GENOTYPES": small.bed, "PREFIX": tmp_path / f"after-{name}"}
        status, _, err = cli(*(own.get(word, word) for word in words))
        assert status == 0 and err.splitlines()[-1].startswith("Next, ")
