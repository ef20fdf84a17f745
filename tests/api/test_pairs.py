"""`weald pairs`, and the interactions in `weald fit`, as a user meets them."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cohorts import write_plink
from imru.faults import Processes
from relatives import centred, family_codes, held, heritable, sheet, sites
from studies import read_summary, read_tsv, write_csv

import weald
from weald._pairs.scan import job, tiles
from weald._pairs.scan.mapper import ScanMapper
from weald._runtime import checkpoint
from weald.imru import DaskEngine, SequentialEngine

SAMPLES, VARIANTS = 600, 600
CELLS = [f"{name}_{a}{b}" for name in ("n", "mean") for a in range(3) for b in range(3)]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """v50 interacts with v350, and v120 with its neighbour v122. v51 and v351 nearly copy the first two.

    v560 is on another chromosome, but correlates with v350. v200 has a large effect of its own.
    """
    folder, rng = tmp_path_factory.mktemp("pairs"), np.random.default_rng(1)
    codes = family_codes(SAMPLES, VARIANTS, size=20)
    codes[[50, 350, 120, 122, 200]] = rng.binomial(2, 0.5, (5, SAMPLES))
    for copy, source, changed in ((51, 50, 0.15), (351, 350, 0.15), (560, 350, 0.2)):
        codes[copy] = np.where(rng.random(SAMPLES) < changed, rng.permutation(codes[source]), codes[source])
    calls, age = centred(held(codes)), rng.normal(size=SAMPLES)
    plain = heritable(calls) + 2 * calls[:, 200] + age
    y = plain + 1.8 * calls[:, 50] * calls[:, 350] + 1.1 * calls[:, 120] * calls[:, 122]
    columns = {"sample": held(codes).samples.ids, "y": y, "plain": plain, "age": age, "case": 1 * (y > 0)}
    columns |= {"grade": np.array(["a", "b", "c"])[np.arange(SAMPLES) % 3], "copy": codes[200] + 0.5}
    bed = write_plink(folder / "c", codes, variants=sites(VARIANTS))
    return bed, write_csv(folder / "t.csv", columns), codes, y


@pytest.fixture
def run(study, cli, tmp_path):
    def command(*flags, name="pairs"):
        usual = ["--pheno", study[1], "--pheno-name", "y", "--covar-name", "age", "--out", tmp_path / "r"]
        return cli(name, study[0], *usual, *flags)

    return command


@pytest.fixture(scope="module")
def pairs(study):
    def call(trait="y", **options):
        return weald.pairs(study[0], pheno=study[1], pheno_name=trait, covar_name="age", **options)

    return call


@pytest.fixture(autouse=True)
def fewer_rows(monkeypatch):
    monkeypatch.setattr("weald._study.pairs.study.LEAST_ROWS", 40)
    monkeypatch.setattr("weald._study.pairs.study.BY_CHANCE", 1000)


def significant(result):
    rows = result.pairs.to_pylist()
    return [(row["variant_a"], row["variant_b"]) for row in rows if (row["p_genome"] or 1) <= 0.05]


def test_the_files(run, study, tmp_path, save):
    genes = save("1\t5000000\t5200000\t<b>GENE\n", "genes.bed")
    status, _, err = run("--genes", genes, "--figures", "png")
    assert status == 0 and "The scan of 179,700 pairs takes about" in err
    rows, summary = read_tsv(tmp_path / "r.pairs.tsv"), read_summary(tmp_path / "r")
    places = [f"{name}_{end}" for end in "ab" for name in ("variant", "chrom", "pos")]
    assert list(rows[0])[:27] == [*places, "r2", "p", "p_genome", *CELLS]
    unlinked = [row for row in rows if row["linked"] == "0"]
    assert [(row["variant_a"], row["variant_b"]) for row in unlinked if float(row["p_genome"]) < 0.05] == [
        ("v50", "v350")
    ]
    assert [float(row["p"]) for row in rows[: len(unlinked)]] == sorted(float(row["p"]) for row in unlinked)
    linked = rows[len(unlinked)]  # which a cause that was not typed could explain as well
    assert (linked["variant_a"], linked["variant_b"], linked["p_genome"]) == ("v120", "v122", "NA")
    assert not {"v51", "v351"} & {row[end] for row in rows[:5] for end in ("variant_a", "variant_b")}
    cell = (study[2][50] == 2) & (study[2][350] == 0)
    assert (int(rows[0]["n_20"]), float(rows[0]["mean_20"])) == (
        cell.sum(),
        pytest.approx(study[3][cell].mean()),
    )
    assert float(rows[0]["p_genome"]) == pytest.approx(float(rows[0]["p"]) * 179_700, abs=0)
    assert (summary["pairs_tested"], summary["significant_unlinked_pairs"]) == (179_700, 1)
    assert (
        summary["main_effects"] == ["v200"] and summary["kinship"] == "auto" and summary["heritability"] > 0.1
    )
    page = (tmp_path / "r.html").read_text()
    assert "1 pair of loci interacts" in page and "&lt;b&gt;GENE" in page and "<b>GENE" not in page
    assert {path.name for path in (tmp_path / "r.figures").glob("*.png")} == {
        "pair_map.png",
        "pair_cells.png",
    }
    assert {path.name for path in tmp_path.glob("r.*")} == {
        f"r.{suffix}" for suffix in ("pairs.tsv", "summary.json", "html", "log", "figures")
    }


def test_cases_and_a_trait_without_interaction(pairs):
    assert significant(pairs("case"))[0] == ("v50", "v350")
    assert significant(pairs("plain")) == []


def test_a_pair_that_only_follows_a_better_one_is_not_significant(pairs, monkeypatch):
    assert ("v50", "v560") not in significant(pairs())
    monkeypatch.setattr("weald._pairs.testing.conditioning.MOST_CONDITIONED", 0)
    assert ("v50", "v560") in significant(pairs())


def test_missing_calls_and_dosages(study, caplog):
    *_, codes, y = study
    rng = np.random.default_rng(2)
    blurred = np.clip(codes * 100 + rng.integers(-30, 30, codes.shape), 0, 200)
    is_missing, found = rng.random(codes.shape) < 0.1, []
    for calls, scale in ((codes, 0), (blurred, 100)):
        genotypes = held(np.where(is_missing, 255, calls), scale=scale)
        with caplog.at_level("INFO", "weald"):
            found.append(weald.pairs(genotypes, pheno=sheet(genotypes, y=y), kinship="none"))
    counted = [own.pairs.select(["variant_a", "variant_b", *CELLS]).slice(0, 1) for own in found]
    assert counted[0] == counted[1] and significant(found[0]) == significant(found[1]) == [("v50", "v350")]
    assert sum(found[0].pairs[name][0].as_py() for name in CELLS[:9]) == (~is_missing[[50, 350]]).all(0).sum()
    assert caplog.text.count("were rounded to three genotypes") == 1


def test_a_list_against_all_and_pruning(pairs, save):
    listed = pairs(set_by_all=save("v350\nv7\nabsent\n", "list.txt"))
    assert listed.summary["pairs_tested"] == 599 + 598 and significant(listed) == [("v50", "v350")]
    assert all({"v350", "v7"} & {row["variant_a"], row["variant_b"]} for row in listed.pairs.to_pylist())
    pruned = pairs(prune_r2=0.6)
    assert pruned.summary["variants_scanned"] == 598 and significant(pruned)[0] == ("v50", "v350")


def test_one_result_for_any_threads_engine_or_memory(pairs, monkeypatch):
    first = pairs(threads=1).pairs
    monkeypatch.setattr(tiles, "_PARTNER_BLOCKS", 1)
    assert pairs(threads=3, partitions=2).pairs == first
    assert pairs(engine=SequentialEngine()).pairs == first
    monkeypatch.setattr("weald._runtime.resources.Resources.spare_memory", lambda _: 16 << 20)
    assert pairs(threads=2).pairs == first


def test_dask_gives_the_same_pairs(pairs, tmp_path):
    pytest.importorskip("distributed")
    with Processes(tmp_path) as processes:
        processes.add_workers(1, threads=2)
        with DaskEngine(processes.address) as engine:
            assert pairs(engine=engine, kinship="none").pairs == pairs(kinship="none").pairs


def test_a_stopped_scan_goes_on_from_its_checkpoint(run, tmp_path, monkeypatch):
    for module, name, value in (
        (tiles, "_MOST_ANCHOR_BLOCKS", 1),
        (tiles, "_PARTNER_BLOCKS", 1),
        (job, "SHORTEST_ROUND", 0),
        (checkpoint, "SECONDS_BETWEEN_SAVES", 0),
    ):
        monkeypatch.setattr(module, name, value)
    scan, rounds, limit = ScanMapper.__call__, [], [99]

    def counted(self, message):
        rounds.append(len(message["spans"]))
        if len(rounds) > limit[0]:
            raise KeyboardInterrupt
        return scan(self, message)

    monkeypatch.setattr(ScanMapper, "__call__", counted)
    flags = "--kinship", "none", "--threads", 1, "--partitions", 1
    assert run(*flags)[0] == 0
    whole, all_tiles = (tmp_path / "r.pairs.tsv").read_bytes(), sum(rounds[1:])
    (tmp_path / "r.pairs.tsv").unlink()
    rounds[:], limit[0] = [], 2
    status, _, err = run(*flags)
    assert status == 130 and "add --resume" in err and not (tmp_path / "r.pairs.tsv").exists()
    assert "differed in the trait" in run(*flags, "--resume", "--pheno-name", "plain")[2]
    rounds[:], limit[0] = [], 99
    assert run(*flags, "--resume")[0] == 0 and sum(rounds[1:]) == all_tiles - 2
    assert (tmp_path / "r.pairs.tsv").read_bytes() == whole and not (tmp_path / "r.checkpoint").exists()


def test_a_trait_that_one_variant_explains_gives_an_empty_table(run, tmp_path):
    status, _, err = run("--pheno-name", "copy", "--kinship", "none")
    assert status == 0 and "no pair can add to it" in err and read_tsv(tmp_path / "r.pairs.tsv") == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--pheno-name", "grade"], "'grade' has 3"),
        (["--pheno-name", "case", "--quantile-normalize"], "is for a measurement"),
        (["--prune-r2", 1.5], "--prune-r2 is above 0 and below 1"),
        (["--set-by-all", "absent.txt"], "--set-by-all absent.txt: no such file"),
        (["--set-by-all", "others.txt"], "no variant matches"),
        (["--extract", "one.txt"], "There is no pair to test"),
    ],
)
def test_bad_input_gets_one_error_and_leaves_no_file(run, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    Path("others.txt").write_text("rs1\n")
    Path("one.txt").write_text("v1\n")
    status, _, err = run(*flags)
    assert status == 2 and words in err.splitlines()[-1] and not list(tmp_path.glob("r.*"))


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="needs plink1.9")
def test_the_top_pair_of_plink_leads_the_table(study, pairs, tmp_path):
    ids = [line.split()[:2] for line in study[0].with_suffix(".fam").read_text().splitlines()]
    rows = (f"{family} {sample} {1 + (y > 0)}\n" for (family, sample), y in zip(ids, study[3], strict=True))
    (tmp_path / "cases").write_text("".join(rows))
    inputs = ["--bfile", study[0].with_suffix(""), "--pheno", tmp_path / "cases", "--allow-no-sex"]
    flags = ["--fast-epistasis", "boost", "--threads", "1", "--memory", "700", "--out", tmp_path / "plink"]
    subprocess.run(["plink1.9", *inputs, *flags], check=True, capture_output=True)
    lines = map(str.split, (tmp_path / "plink.epi.cc").read_text().splitlines()[1:])
    top = max(lines, key=lambda words: float(words[4]))
    assert significant(pairs("case", kinship="none"))[0] == (top[1], top[3])


@pytest.mark.parametrize("kinship", ["auto", "none"])
def test_fit_reports_the_interactions_among_its_top_loci(study, tmp_path, kinship):
    codes, rng = study[2], np.random.default_rng(3)
    genotypes = held(codes)
    y = (1.0 + codes[50]) * (1.0 + codes[350]) + codes[200] + rng.normal(size=SAMPLES)
    result = weald.fit(genotypes, pheno=sheet(genotypes, y=y), trees=60, kinship=kinship, out=tmp_path / "r")
    found = [
        (row["variant_a"], row["variant_b"])
        for row in result.summary["interactions"]
        if (row["p_genome"] or 1) < 0.05
    ]
    assert found == [("v50", "v350")] and "1 pair interacts: v50 with v350" in repr(result)
    assert 'id="pair_cells"' in (tmp_path / "r.html").read_text()


def test_the_hipster_score_has_its_two_products(shared_data):
    folder = shared_data / "cohorts" / "g1k_regions" / "demo"
    options = {"pheno": folder / "pheno.csv", "pheno_name": "hipster_score", "kinship": "none", "maf": 0.1}
    rows = weald.pairs(next(folder.glob("*.vcf.gz")), **options).pairs.slice(0, 2).to_pylist()
    assert {(row["chrom_a"], row["chrom_b"]) for row in rows} == {("2", "5"), ("4", "7")}
