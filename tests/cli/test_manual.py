"""The examples in the manual run, and it names every flag and output."""

import re
import shlex

import numpy as np
from cohorts import sample_ids, write_plink, write_vcf
from paths import DOCS
from relatives import family_codes, sites
from studies import read_tsv, write_csv

from weald._api.fit import KEYWORDS
from weald._cli import fit as fit_module
from weald._frames.options import NA_VALUES
from weald._genotypes.formats.text import columns as matrix
from weald._tables import columns
from weald._traits import values


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def statuses(page, cli):
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [cli(*shlex.split(line)[1:])[0] for line in lines]


def test_the_examples_of_large_cohorts(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    codes, rows, rng = family_codes(200, 600, 5), sites(600, chromosomes=2), np.random.default_rng(1)
    write_plink("array", codes[::2], variants=rows[::2])
    write_vcf("chr1.vcf.gz", codes[:300], variants=rows[:300])
    write_vcf("chr2.vcf.gz", codes[300:], variants=rows[300:])
    people = {"sample": sample_ids(200), "age": rng.integers(20, 80, 200), "sex": rng.choice(["F", "M"], 200)}
    ldl, hdl = 2 * codes[[7, 401]] + rng.normal(size=(2, 200))
    write_csv("traits.csv", people | {"ldl": ldl, "hdl": hdl})
    assert statuses("biobank.md", cli) == [0] * 5
    for trait, cause in (("ldl", "v7"), ("hdl", "v401")):
        gathered, once = (read_tsv(f"{prefix}.{trait}.sets.tsv") for prefix in ("study", "once"))
        assert [row["variant"] for row in gathered] == [row["variant"] for row in once] == [cause]
        assert (tmp_path / f"study.{trait}.ssf.tsv.gz").exists()


def test_the_example_of_rare_variants(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rare = np.repeat(np.eye(12, 100, dtype=np.uint8), 3, axis=1)  # three carriers each
    rows = [("1", 1 + 100 * at, f"rare{at}", "A", "G") for at in range(12)]
    write_vcf("exomes.vcf.gz", np.vstack([rare, family_codes(300, 600, 1)]), variants=rows + sites(600))
    ldl = 3 * rare[:6].sum(axis=0) + np.random.default_rng(1).normal(size=300)
    write_csv("traits.csv", {"sample": sample_ids(300), "ldl": ldl})
    genes = ((1, 550, "CAUSE"), (551, 1200, "OTHER"))
    lines = (f"1\t.\tgene\t{start}\t{end}\t.\t+\t.\tName={name}\n" for start, end, name in genes)
    (tmp_path / "genes.gff3").write_text("".join(lines))
    assert statuses("rare.md", cli) == [0]
    p = {row["gene"]: float(row["p"]) for row in read_tsv("ldl.rare.tsv")}
    assert p["CAUSE"] < 1e-6 and p["OTHER"] > 1e-3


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
