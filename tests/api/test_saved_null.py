"""`weald null`, `assoc --null`, `gather` and `--kinship GENOTYPES`: fit once, and test anywhere."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pysam
import pytest
from cohorts import sample_ids, write_plink, write_vcf
from imru.faults import Meddler
from paths import STORED
from relatives import centred, family_codes, force_solver, held, heritable, sites
from studies import read_summary, read_tsv, write_csv

import weald
from weald import InputError
from weald._errors import RunError
from weald._study.saved.parts import load_part
from weald._study.scanning import Scanning
from weald.imru import DaskEngine

SAMPLES, SITES = 360, sites(1200)
TRAITS = ["height", "weight", "ill"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The array has every other variant. v251 is a cause of all three traits, and v851 one of height."""
    folder, rng = tmp_path_factory.mktemp("biobank"), np.random.default_rng(4)
    codes = family_codes(SAMPLES, size=20)
    codes[[251, 851]] = rng.binomial(2, 0.5, (2, SAMPLES))
    codes[250] = np.where(rng.random(SAMPLES) < 0.2, 1, codes[251])
    calls, age = centred(held(codes)), rng.normal(size=SAMPLES)
    weight = heritable(calls, 0.5, seed=1) - codes[251]
    columns = {
        "sample": sample_ids(SAMPLES),
        "height": heritable(calls, 0.5) + codes[251] + 0.9 * codes[851] + age,
        "weight": [value if at % 7 else "NA" for at, value in enumerate(weight)],
        "ill": 1 * (heritable(calls, 0.4, seed=2) + 1.3 * codes[251] > 1.8),
        "age": age,
    }
    return SimpleNamespace(
        codes=codes,
        array=write_plink(folder / "array", codes[::2], variants=SITES[::2]),
        imputed=write_plink(folder / "imputed", codes, variants=SITES),
        traits={"pheno": write_csv(folder / "t.csv", columns), "all_traits": True, "covar_name": "age"},
    )


@pytest.fixture(scope="module")
def model(cohort):
    return weald.null(cohort.array, **cohort.traits, out=cohort.array.with_name("model"))


@pytest.fixture(scope="module")
def whole(cohort, model):
    return weald.assoc(cohort.imputed, null=model, permutations=19)


@pytest.fixture(scope="module")
def parts(cohort, model):
    """One trait in three runs."""
    prefixes = [cohort.array.with_name(f"part{at}") for at in range(3)]
    for prefix, region in zip(prefixes, ["1,2", "3,4", "5,6"], strict=True):
        weald.assoc(
            cohort.imputed, null=model, pheno_name="height", region=region, permutations=19, out=prefix
        )
    return prefixes


def assert_same(found, expected, tolerance=0.0):
    for name in ("assoc", "loci", "sets"):
        ours, theirs = getattr(found, name), getattr(expected, name)
        assert ours.column_names == theirs.column_names and len(ours) == len(theirs)
        for column in ours.column_names:
            if pa.types.is_floating(ours[column].type):
                one, other = ours[column].to_numpy(), theirs[column].to_numpy()
                if column == "p" or column.startswith("p_"):
                    one, other = np.log(one), np.log(other)
                np.testing.assert_allclose(one, other, tolerance, tolerance, err_msg=f"{name}: {column}")
            else:
                assert ours[column].to_pylist() == theirs[column].to_pylist(), (name, column)


def test_causes_that_the_array_lacks_are_found(whole, model):
    assert {trait: sorted(found.loci["variant"].to_pylist()) for trait, found in whole.items()} == {
        "height": ["v251", "v851"],
        "weight": ["v251"],
        "ill": ["v251"],
    }
    assert [(each["trait"], each["samples"]) for each in model.summary["traits"]] == list(
        zip(TRAITS, [360, 308, 360], strict=True)
    )
    summary = whole["height"].summary
    assert summary["heritability"] == model.summary["traits"][0]["heritability"] > 0.1
    assert (summary["covar_name"], summary["null"]) == (["age"], str(model.folder))


@pytest.mark.parametrize("solver", ["exact", "matrix", "calls"])
def test_a_saved_null_gives_what_one_run_gives(cohort, solver, monkeypatch, tmp_path):
    force_solver(monkeypatch, solver)
    saved = weald.assoc(cohort.imputed, null=weald.null(cohort.array, **cohort.traits, out=tmp_path / "m"))
    for trait, found in weald.assoc(cohort.imputed, kinship=cohort.array, **cohort.traits).items():
        assert_same(saved[trait], found, 1e-3 * (solver == "exact"))  # whose kinship is saved as float32
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.log", "m.null", "m.summary.json"]


def test_the_arrays_own_variants_get_the_tests_of_a_plain_run(cohort, whole):
    plain = weald.assoc(cohort.array, **cohort.traits | {"all_traits": False, "pheno_name": "height"})
    expected = plain.assoc["p"].to_numpy()
    np.testing.assert_allclose(
        np.log(whole["height"].assoc["p"].to_numpy()[::2]), np.log(expected), atol=1e-3
    )


def test_times_and_classes_are_saved_too(cohort, tmp_path):
    rng = np.random.default_rng(0)
    times = rng.exponential(np.exp(-0.9 * cohort.codes[251]))
    columns = {"sample": sample_ids(SAMPLES), "died": 1 * (times < 0.5), "years": np.minimum(times, 0.5)}
    columns["colour"] = np.array(["red", "roan", "white"])[cohort.codes[851]]
    for trait in ({"pheno_name": "died", "time": "years"}, {"pheno_name": "colour"}):
        trait["pheno"] = write_csv(tmp_path / "t.csv", columns)
        model = weald.null(cohort.array, **trait, out=tmp_path / trait["pheno_name"])
        found = weald.assoc(cohort.imputed, null=model, out=tmp_path / "r")
        assert_same(found, weald.assoc(cohort.imputed, kinship=cohort.array, **trait), 1e-3)
        assert found.loci["variant"][0].as_py() == {"died": "v251", "colour": "v851"}[trait["pheno_name"]]


def test_samples_match_by_id_and_contigs_whatever_their_spelling(cohort, model, whole, tmp_path):
    order = np.random.default_rng(0).permutation(SAMPLES)
    codes = np.hstack([cohort.codes[:, order], cohort.codes[:, :5]])
    names = [*(f"S{at}_S{at}" for at in order), *"abcde"]
    path = write_vcf(
        tmp_path / "other.vcf", codes, names, [(f"Chr0{chrom}", *rest) for chrom, *rest in SITES]
    )
    found = weald.assoc(path, null=model, pheno_name="weight", permutations=19)
    assert found.assoc.drop_columns("chrom") == whole["weight"].assoc.drop_columns("chrom")


@pytest.mark.parametrize("form", ["bgen-1.2", "bgen-1.3", "pgen"])
def test_dosages_are_tested_as_they_are(cohort, model, plink2, tmp_path, form):
    dosages = np.clip(
        cohort.codes[240:260] + np.random.default_rng(0).normal(0, 0.2, (20, SAMPLES)), 0, 2
    ).round(2)
    lines = (
        write_vcf(tmp_path / "d.vcf", cohort.codes[240:260], variants=SITES[240:260]).read_text().splitlines()
    )
    head = [line for line in lines if line.startswith("#")]
    head.insert(1, '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">')
    rows = [
        "\t".join([*line.split("\t")[:8], "DS", *(f"{x:.2f}" for x in own)])
        for line, own in zip(lines[len(head) - 1 :], dosages, strict=True)
    ]
    (vcf := tmp_path / "d.vcf").write_text("\n".join([*head, *rows, ""]))
    flags = ["--make-pgen"] if form == "pgen" else ["--export", form, "ref-first", "bits=8"]
    path = f"{plink2('--vcf', vcf, 'dosage=DS', *flags)}.{form[:4]}"
    found, expected = (weald.assoc(each, null=model, pheno_name="height").assoc for each in (path, vcf))
    np.testing.assert_allclose(found["alt_freq"], dosages.mean(axis=1) / 2, atol=3e-4)
    np.testing.assert_allclose(found["beta"], expected["beta"], atol=3e-3)
    parsed = weald.assoc(weald.read_genotypes(path, dosages=True), null=model, pheno_name="height")
    assert found == parsed.assoc


def test_gathered_runs_equal_one_run(parts, whole, cli, tmp_path):
    assert_same(weald.gather(parts[::-1]), whole["height"])
    status, _, err = cli(
        "gather", *(f"{each}.assoc.tsv" for each in parts), "--sumstats", "--out", tmp_path / "all"
    )
    assert status == 0 and "Joined 3 runs, with 1,200 variants." in err and "2 independent signals" in err
    summary = read_summary(tmp_path / "all")
    assert (summary["parts"], summary["region"], summary["lambda_gc"]) == (
        3,
        None,
        whole["height"].summary["lambda_gc"],
    )
    assert 'id="locus2"' in (tmp_path / "all.html").read_text() and (tmp_path / "all.ssf.tsv.gz").exists()


def test_several_traits_are_gathered_and_their_shared_signals_listed(cohort, model, whole, tmp_path):
    for name, own in (("first", np.s_[:600]), ("second", np.s_[600:])):
        path = write_plink(tmp_path / name, cohort.codes[own], variants=SITES[own])
        weald.assoc(path, null=model, pheno_name="height,ill", permutations=19, out=tmp_path / name)
    found = weald.gather([tmp_path / "first", tmp_path / "second"], out=tmp_path / "all")
    assert_same(found["ill"], whole["ill"])
    shared = read_tsv(tmp_path / "all.shared.tsv")
    assert [(row["variant"], row["trait"]) for row in shared] == [("v251", "height"), ("v251", "ill")]
    assert "1 variant is in a signal of more than one trait" in (tmp_path / "all.html").read_text()
    with pytest.raises(InputError, match=r"no run tested chromosome '?4'?, '?5"):
        weald.gather([tmp_path / "first"])


def test_a_part_that_is_missing_repeated_or_of_another_model_is_refused(cohort, model, parts, tmp_path):
    def refused(message, *prefixes):
        with pytest.raises(InputError, match=message):
            weald.gather(prefixes, out=tmp_path / "all")
        assert not list(tmp_path.glob("all*"))

    def run(name, **options):
        options = {"null": model, "pheno_name": "height", "permutations": 19} | options
        weald.assoc(cohort.imputed, **options, out=tmp_path / name)
        return tmp_path / name

    refused(r"no run tested 400 of the variants .* chromosome '?3.*--partial", parts[0], parts[2])
    assert len(weald.gather(parts[:2], partial=True).assoc) == 800
    refused("no finished run has this prefix", *parts, tmp_path / "typo")
    refused("given twice", *parts, parts[0])
    refused(r"both have v1000, at 6:", *parts, run("again", region="6"))
    refused(r"--coverage 0.95, and .* 0.9", *parts[:2], run("wider", region="5,6", coverage=0.9))
    other = weald.null(cohort.array, pheno=cohort.traits["pheno"], pheno_name="height", out=tmp_path / "m")
    refused("different null models", *parts[:2], run("other", region="5,6", null=other))
    plain = run("plain", null=None, pheno=cohort.traits["pheno"])
    refused("Only runs that share a null model", plain)
    with pytest.raises(InputError, match="would replace this input"):
        weald.gather(parts, out=parts[0])


def test_a_gap_between_the_regions_of_an_indexed_vcf_is_refused(cohort, model, tmp_path):
    pysam.tabix_index(
        str(vcf := write_vcf(tmp_path / "all.vcf.gz", cohort.codes, variants=SITES)), preset="vcf"
    )
    for name, region in (("a", "1:1-5000000"), ("b", "1:9000001-, 2, 3, 4, 5, 6")):
        weald.assoc(vcf, null=model, pheno_name="ill", region=region, out=tmp_path / name)
    with pytest.raises(InputError, match="no run tested 1:5000001-9000000"):
        weald.gather([tmp_path / "a", tmp_path / "b"])


def test_the_filters_count_only_the_samples_of_the_null(cohort, model, tmp_path):
    codes = np.hstack([cohort.codes[:100], np.zeros((100, SAMPLES), np.uint8)])
    wider = write_plink(tmp_path / "wider", codes, variants=SITES[:100])
    found = weald.assoc(wider, null=model, pheno_name="height", maf=0.3).assoc
    assert len(found) == np.sum(np.abs(cohort.codes[:100].mean(axis=1) - 1) <= 0.4)


def test_results_against_another_null_are_moved_aside(cohort, model, tmp_path):
    other = weald.null(cohort.array, pheno=cohort.traits["pheno"], pheno_name="ill", out=tmp_path / "m")
    for null in (model, model, other):
        assert not (tmp_path / "r.earlier").exists()
        weald.assoc(cohort.imputed, null=null, pheno_name="ill", region="1", out=tmp_path / "r")
    assert len(list(tmp_path.glob("r.earlier/*/r.assoc.tsv"))) == 1


def test_a_null_that_does_not_fit_the_genotypes_is_refused(cohort, model, tmp_path):
    def refused(message, codes=cohort.codes, variants=SITES, samples=None, **options):
        path = write_plink(tmp_path / "other", codes, samples, variants)
        with pytest.raises(InputError, match=message):
            weald.assoc(path, **{"null": model} | options)

    refused("lack 10 of its 360 samples.*--keep", cohort.codes[:, :350])
    refused("samples of the same ID have other calls", cohort.codes[:, ::-1])
    refused("Give them the same names", variants=[(f"LG{chrom}", *rest) for chrom, *rest in SITES])
    refused("one build of the genome", variants=[(chrom, pos + 77, *rest) for chrom, pos, *rest in SITES])
    refused("has no trait 'hieght'", pheno_name="hieght")
    refused("--pcs: with --null", pcs=2)
    refused("no such folder", null=tmp_path / "absent")
    refused("this is not a null model", null=cohort.array)
    folder = Path(shutil.copytree(model.folder, tmp_path / "cut.null"))
    for path in folder.glob("*.null"):
        path.write_bytes(path.read_bytes()[:-9])
    refused("damaged or cut short", null=folder, pheno_name="ill")


def test_kinship_from_other_genotypes_takes_the_samples_of_both(cohort, tmp_path):
    fewer = write_plink(tmp_path / "fewer", cohort.codes[::2, 20:], sample_ids(SAMPLES)[20:], SITES[::2])
    options = {"pheno": cohort.traits["pheno"], "pheno_name": "height", "kinship": fewer, "region": "2,5"}
    found = weald.assoc(cohort.imputed, **options, pcs=2, condition="v251")
    assert found.summary["samples"] == 340 and found.loci["variant"].to_pylist() == ["v851"]
    fitted = weald.fit(cohort.imputed, **options, pcs=2, trees=20, cv=2)
    assert fitted.summary["heritability"] > 0.1 and len(fitted.model.predict(cohort.imputed)) == SAMPLES
    options["kinship"] = write_plink(fewer.with_suffix(""), cohort.codes[::2, :50], variants=SITES[::2])
    with pytest.raises(InputError, match="lacks 310 of the 360 tested samples"):
        weald.assoc(cohort.imputed, **options)


def test_x_is_tested_with_sex_as_a_covariate_or_not_at_all(cohort, tmp_path):
    rng, sexes = np.random.default_rng(1), 1 + np.arange(SAMPLES) % 2
    codes = np.where(sexes == 1, 2 * rng.binomial(1, 0.4, (60, SAMPLES)), rng.binomial(2, 0.4, (60, SAMPLES)))
    x = write_plink(tmp_path / "x", codes, variants=[("X", *rest) for _, *rest in SITES[1:120:2]])
    pheno = write_csv(
        tmp_path / "t.csv", {"sample": sample_ids(SAMPLES), "y": 2 * sexes + rng.normal(size=SAMPLES)}
    )
    with pytest.raises(InputError, match="differs between the sexes"):
        weald.assoc(x, null=weald.null(cohort.array, pheno=pheno, out=tmp_path / "m"))
    array = write_plink(tmp_path / "sexed", cohort.codes[::2], variants=SITES[::2], sexes=sexes.tolist())
    found = weald.assoc(x, null=weald.null(array, pheno=pheno, out=tmp_path / "m"))
    assert pc.min(found.assoc["p"]).as_py() > 1e-3


@pytest.mark.parametrize("has_null", [False, True])
def test_a_scan_in_blocks_resumes_and_gives_the_same(cohort, model, whole, monkeypatch, tmp_path, has_null):
    force_solver(monkeypatch, "calls")
    options = {"null": model} if has_null else cohort.traits | {"kinship": cohort.array, "all_traits": False}
    options |= {"pheno_name": "height", "permutations": 19}
    expected = weald.assoc(cohort.imputed, **options)
    monkeypatch.setattr("weald._study.scanning.BLOCK_VARIANTS", 400)
    monkeypatch.setattr("weald._study.assoc.SLOW_TO_FIT", 0)
    scanned, scan = [], Scanning._scanned

    def stopping(self, traits, genotypes):
        scanned.append(len(traits))
        if len(scanned) == 3:
            raise RunError("a worker is gone")
        return scan(self, traits, genotypes)

    monkeypatch.setattr(Scanning, "_scanned", stopping)
    with pytest.raises(RunError):
        weald.assoc(cohort.imputed, **options, out=tmp_path / "r")
    assert [path.name for path in tmp_path.iterdir()] == ["r.unfinished"]
    monkeypatch.setattr("weald._study.null_batches.fit_null", None)  # so that it cannot be fitted again
    assert_same(weald.assoc(cohort.imputed, **options, out=tmp_path / "r", resume=True), expected)
    assert scanned == [1, 1, 1, 0, 0, 1] and not (tmp_path / "r.unfinished").exists()


@pytest.mark.parametrize("solver", ["exact", "iterative"])
def test_the_stored_null_models_and_part_open(solver):
    folder = STORED / "null-v1"
    expected = read_tsv(folder / f"{solver}.tsv")
    found = weald.assoc(STORED / "0.2.0" / "c.bed", null=folder / solver)
    np.testing.assert_allclose(found.assoc["p"], [float(row["p"]) for row in expected], rtol=0.01)
    if solver == "exact":
        assert weald.gather([folder / "run"]).assoc["p"].to_pylist() == [float(row["p"]) for row in expected]


def test_gather_adds_up_the_runs_counts_and_keeps_the_null_models_once(cohort, tmp_path):
    traits = cohort.traits | {"all_traits": False, "pheno_name": "weight"}
    null = weald.null(cohort.array, **traits, maf=0.2, out=tmp_path / "model")
    for name, region in (("a", "1,2,3"), ("b", "4,5,6")):
        weald.assoc(cohort.imputed, null=null, region=region, maf=0.2, out=tmp_path / name)
    once = weald.assoc(cohort.imputed, null=null, maf=0.2)._findings.notes.filtered
    assert sum(count > 0 and "--maf" in phrase for count, phrase in once) == 2
    assert weald.gather([tmp_path / "a", tmp_path / "b"])._findings.notes.filtered == once


def test_a_part_of_each_version_knows_which_counts_are_its_own():
    for path in (STORED / "null-v1" / "run.part", STORED / "part-v2" / "run.part"):
        part = load_part(path)
        phrases = [phrase for _, phrase in part.described.notes.filtered]
        assert 0 <= part.own_counts < len(phrases)
        assert ["null model" in own for own in phrases] == [
            at >= part.own_counts for at in range(len(phrases))
        ]
    assert len(weald.gather([STORED / "part-v2" / "run"]).assoc) == len(part.tables.variants)


def test_gather_names_genes_as_assoc_does(cohort, model, parts, save):
    chrom, pos = SITES[251][:2]
    genes = save(f"{chrom}\t{pos - 50}\t{pos + 50}\tCAUSE\n", "genes.bed")
    once = weald.assoc(cohort.imputed, null=model, pheno_name="height", permutations=19, genes=genes)
    joined = weald.gather(parts, genes=genes)
    assert joined.loci.column_names == once.loci.column_names
    assert joined.loci["genes"].to_pylist() == once.loci["genes"].to_pylist()
    assert "CAUSE" in joined.loci["genes"].to_pylist()
    assert [own.genes for own in joined._findings.views] == [own.genes for own in once._findings.views]


def test_the_assembly_reaches_the_gathered_metadata(cohort, model, tmp_path):
    vcf = Path(write_vcf(tmp_path / "b37.vcf", cohort.codes[:200], variants=SITES[:200]))
    first, rest = re.sub(r"##contig.*\n", "", vcf.read_text()).split("\n", 1)
    vcf.write_text(f"{first}\n##contig=<ID=1,length=249250621>\n{rest}")
    weald.assoc(vcf, null=model, pheno_name="height", out=tmp_path / "one")
    vcf.unlink()
    for given, expected in ((None, "GRCh37"), ("GRCh37.p13", "GRCh37.p13")):
        weald.gather(tmp_path / "one", partial=True, sumstats=True, assembly=given, out=tmp_path / expected)
        assert f'genome_assembly: "{expected}"' in (tmp_path / f"{expected}.ssf.tsv.gz-meta.yaml").read_text()


def test_a_cluster_that_loses_workers_gives_the_same_tables(cohort, monkeypatch, tmp_path):
    """One worker is lost in the middle of a solve, and one while it resolves signals."""
    pytest.importorskip("distributed")
    force_solver(monkeypatch, "calls")
    traits, fuse = (
        cohort.traits | {"all_traits": False, "pheno_name": ["height", "weight"]},
        tmp_path / "fuse",
    )
    expected = weald.assoc(cohort.imputed, null=weald.null(cohort.array, **traits, out=tmp_path / "here"))
    with DaskEngine(workers=2) as engine:
        fitting = Meddler(engine, {5: fuse.touch}, fuse, "products")
        model = weald.null(cohort.array, **traits, engine=fitting, out=tmp_path / "there")
        assert fitting.all_struck
        testing = Meddler(engine, {1: fuse.touch}, fuse, "resolve signals")
        found = weald.assoc(cohort.imputed, null=model, engine=testing)
        assert testing.all_struck
    for trait, own in expected.items():
        assert len(own.loci)
        assert_same(found[trait], own)
