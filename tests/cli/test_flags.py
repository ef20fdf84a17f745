"""A flag means the same in every command, and the help puts the few that are needed first."""

import re
from collections import defaultdict

import click
import pytest

from weald import _cli

COMMANDS = ("fit", "assoc", "pairs", "predict", "kinship", "pca", "import", "schema")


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
