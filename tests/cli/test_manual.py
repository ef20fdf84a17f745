"""The examples in the manual run, and it names every flag and output."""

import re
import shlex

import numpy as np
from paths import DOCS
from studies import read_tsv

from weald._api.fit import KEYWORDS
from weald._cli import fit as fit_module
from weald._frames.options import NA_VALUES
from weald._genotypes.formats.text import columns as matrix
from weald._tables import columns
from weald._traits import values


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_commands(demo, cli):
    lines = "".join(examples("commands.md", "sh")).replace("\\\n", "").splitlines()
    assert [cli(*shlex.split(line)[1:])[0] for line in lines] == [0] * 4
    assert len(read_tsv("new.predictions.tsv")) == len(demo.samples)


def test_the_python(demo):
    names = {}
    exec("".join(examples("python.md", "python")), names)
    assert np.corrcoef(names["predictions"]["predicted"], demo.height[600:])[0, 1] > 0.5


def test_every_flag_and_every_summary_key_is_described(fit):
    commands, outputs = ((DOCS / page).read_text("utf-8") for page in ("commands.md", "outputs.md"))
    flags = [name for option in fit_module.command.params for name in option.opts if name.startswith("--")]
    assert [name for name in flags if not re.search(rf"`{name}[` ]", commands)] == []
    summary = fit().summary | fit("height").summary
    keys = [key for key in summary if key not in KEYWORDS] + list(summary["seconds"])
    assert [key for key in keys if f"`{key}`" not in outputs] == []


def test_the_examples_of_prediction(demo, cli):
    lines = "".join(examples("prediction.md", "sh")).replace("\\\n", "").replace("--trees 200", "--trees 20")
    assert [cli(*shlex.split(line)[1:])[0] for line in lines.splitlines()] == [0, 0]
    assert list(read_tsv("new.predictions.tsv")[0])[2:] == ["lower", "upper", "call_rate", "in_training"]


def test_the_words_for_missing_are_those_of_the_code():
    section = (DOCS / "traits.md").read_text("utf-8").split("## Missing values")[1].split("\n## ")[0]
    cells = [line.split("|")[2].split(";")[0] for line in section.splitlines() if line.startswith("|")][2:]
    everywhere, *others = ({"", *re.findall(r"`(.+?)`", cell)} for cell in cells)
    assert everywhere == set(NA_VALUES)
    assert [everywhere | own for own in others] == [
        set(values._MISSING),
        set(columns._MISSING),
        set(matrix._WORDS),
    ]


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.+)", page.read_text("utf-8"))
        return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}

    broken = []
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
