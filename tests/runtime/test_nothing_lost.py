"""No run touches an input, or destroys what another command, another trait or an unfinished run left."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from studies import write_csv

import weald
from weald._api.command import open_command
from weald._api.keywords import Keywords
from weald._api.results import Reported
from weald._errors import InputError
from weald._log import write_log
from weald._runtime.checkpoint import Checkpoint, open_checkpoint
from weald._runtime.outputs import outputs


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Drawing is most of a small run's time, so the reports are only their traits' names."""

    def write(self, path, figures):
        path.write_text(repr(self))
        if figures:
            figures[0].mkdir()
            (figures[0] / f"qq.{figures[1]}").write_text(repr(self))

    monkeypatch.chdir(tmp_path)
    for kind in Reported.__subclasses__():
        monkeypatch.setattr(kind, "_write_report", write)


@pytest.fixture
def run(cli, small):
    def command(name, *flags, trait="height", pheno=small.pheno, status=0):
        more = ["--trees", 4, "--importance", "impurity"] * (name == "fit")
        more += ["--pheno", pheno, "--pheno-name", trait, "--kinship", "none"] * (name in ("fit", "assoc"))
        found, _, err = cli(name, small.bed, *more, "--threads", 1, "--out", "study", *flags)
        assert found == status, err
        return err

    return command


def held():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_commands_share_a_prefix_and_each_ones_own_files_stay_where_scripts_expect_them(run, cli, small):
    seen = set()
    for name, *flags in (["pca"], ["kinship"], ["fit", "--cv", 2], ["assoc", "--covar", "study.eigenvec"]):
        err = run(name, *flags)
        assert seen <= set(held().values())
        seen |= set(held().values())
    assert "from an earlier `weald fit` of 'height', to study.earlier/3-fit-height/" in err
    assert "Warning: Moved" in Path("study.log").read_text()
    assert sorted(os.listdir("study.earlier/3-fit-height")) == [
        f"study.{suffix}" for suffix in ("html", "loci.tsv", "log", "summary.json")
    ]
    assert cli("predict", "study.model", small.bed, "--out", "study")[0] == 0
    assert {"study.cv.tsv", "study.grm.bin", "study.eigenvec"} <= set(held()) and seen <= set(held().values())

    run("fit", trait="case")  # the rest of the first fit joins its log
    assert {"study.model", "study.cv.tsv"} <= set(os.listdir("study.earlier/3-fit-height"))
    assert not os.path.exists("study.cv.tsv") and seen <= set(held().values())


def test_a_repeat_replaces_its_results_and_only_them(run):
    run("assoc", "--sumstats", "--figures", "svg")
    Path("study.figures/mine.svg").write_text("mine")
    assert "Moved" not in run("assoc", "--maf", 0.2, trait="HEIGHT")
    assert sorted(held()) == [
        f"study.{suffix}"
        for suffix in ("assoc.tsv", "figures/mine.svg", "html", "loci.tsv", "log", "sets.tsv", "summary.json")
    ]
    with open("study.loci.tsv", "a") as file:
        file.write("a remark\n")
    assert "Moved 'study.loci.tsv' to" in run("assoc")
    assert held()["study.earlier/1/study.loci.tsv"].endswith(b"a remark\n")


def test_another_trait_under_the_same_name_is_not_a_repeat(run, small):
    for name in ("height", "age"):
        before = held()
        write_csv(Path("y.csv"), {"id": small.columns["sample"], "y": small.columns[name]})
        run("assoc", trait="y", pheno="y.csv")
    del before["y.csv"]
    assert {f"study.earlier/1-assoc-y/{name}": x for name, x in before.items()}.items() <= held().items()


def test_another_programs_files_are_moved_only_if_they_are_in_the_way(run):
    for suffix in ("log", "traits.tsv", "means.tsv", "figures"):
        Path(f"study.{suffix}").write_text(suffix)
    run("assoc", "--figures", "svg")
    assert (held()["study.earlier/1/study.log"], held()["study.earlier/1/study.figures"]) == (
        b"log",
        b"figures",
    )
    assert (held()["study.traits.tsv"], held()["study.means.tsv"]) == (b"traits.tsv", b"means.tsv")


@pytest.mark.parametrize(
    ("name", "flags", "is_output"),
    [
        ("study.traits.tsv", [], False),
        ("study.traits.tsv", ["--pheno-name", "height,age"], True),
        ("study.age.loci.tsv", ["--pheno-name", "height,age"], True),
        ("study.means.tsv", [], False),
        ("study.means.tsv", ["--replicates"], True),
        ("study.loci.tsv", [], True),
        ("study.weald-scratch/traits.csv", [], True),
        ("study.figures/captions.txt", ["--figures", "svg"], True),
    ],
)
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_run_is_refused_only_where_an_output_would_be_an_input(
    run, small, name, flags, is_output, is_linked
):
    Path(name).parent.mkdir(exist_ok=True)
    shutil.copy(small.pheno, name)
    os.symlink(name, "link")
    err = run("assoc", *flags, pheno="link" if is_linked else name, status=2 * is_output)
    assert held()[name] == small.pheno.read_bytes()
    assert ("an output would replace" in err, "Read 240 samples" in err) == (is_output, not is_output)


def test_a_result_written_later_spares_inputs_and_other_results(small):
    shutil.copy(small.pheno, "other.loci.tsv")
    results = weald.assoc(small.bed, pheno="other.loci.tsv", pheno_name=["height", "age"], kinship="none")
    with pytest.raises(InputError, match="would replace this input"):
        results["age"].write("other")
    assert list(held()) == ["other.loci.tsv"]
    for name in ("age", "age", "height"):
        results[name].write("study")
    assert os.listdir("study.earlier") == ["1-assoc-age"]


def test_a_new_command_only_names_its_outputs_which_may_be_folders():
    def command(name, parts):
        opened = open_command(name, [], Keywords(name, {}, {}), "study", ["null/", "log"])
        with opened as (_, lines), outputs("study") as place:
            place("null").mkdir()
            for part in parts:
                (place("null") / part).write_text(name)
            write_log(place("log"), lines)
        return sorted(held())

    command("null", "ab")
    assert command("null", "a") == ["study.log", "study.null/a"]
    assert command("other", "a")[:2] == [
        "study.earlier/1-null/study.log",
        "study.earlier/1-null/study.null/a",
    ]


@pytest.mark.parametrize(("resume", "saves"), [(False, False), (False, True), (True, False), (True, True)])
def test_a_checkpoint_that_a_run_does_not_use_is_moved_and_goes_on_from_there(resume, saves):
    first = Checkpoint(Path("study.checkpoint"), False)
    first.open({"the trait": 1})
    first.add("scan", {"done": np.arange(3)})
    first.save()
    with open_checkpoint("study", resume) as second:
        second.open({"the trait": 1, "--trees": 5})
        assert second.saved("forest") == []
        if saves:
            second.add("forest", {"trees": np.arange(2)})
            second.save()
    assert os.listdir() == ["study.earlier"]
    with open_checkpoint("study.earlier/1-unfinished/study", True) as again:
        again.open({"the trait": 1})
        assert again.saved("scan")[0]["done"].tolist() == [0, 1, 2]
    assert held() == {}


def test_an_import_replaces_only_a_store_of_the_same_calls(cli, small):
    for flags in ([], [], ["--region", "1"]):
        assert cli("import", small.bed, "--out", "store", *flags)[0] == 0
    assert os.listdir("store.earlier") == ["1-import"]
    assert weald.read_genotypes("store.earlier/1-import/store").shape == weald.read_genotypes(small.bed).shape
    before = held()
    status, _, err = cli("import", "./store/", "--out", "store", "--region", "1:1-2000")
    assert (status, held()) == (2, before) and "would replace this input" in err


@pytest.mark.parametrize("target", ["out.bcf", "out.vcf.gz", "out@2.tfrecord.gz"])
def test_a_conversion_replaces_only_the_same_records(cli, target):
    head = "##fileformat=VCFv4.2\n##contig=<ID=1>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    for name, pos in (("a.vcf", 5), ("b.vcf", 6)):
        Path(name).write_text(f"{head}1\t{pos}\t.\tA\tG\t.\t.\t.\n")
    assert [cli("convert", "a.vcf", target)[0] for _ in range(2)] == [0, 0]
    before = held()
    assert not os.path.exists(f"{target}.earlier")
    assert "Moved" in cli("convert", "b.vcf", target)[2] and set(before.values()) <= set(held().values())
    status, _, err = cli("convert", target, "a.vcf", "--header", "a.vcf")
    assert status == 2 and "would replace the input" in err
