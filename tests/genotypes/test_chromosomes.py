"""What each contig is, in people, livestock, birds, fish and yeast, whatever the file calls it."""

import gzip
import hashlib
import json

import numpy as np
import pyarrow as pa
import pytest
from cohorts import MISSING, sample_ids, write_vcf
from relatives import sheet

import weald
from weald._genotypes.chromosomes import autosomal, chromosomes_of
from weald._genotypes.contig_names import Kind, common_names, kinds_by_name
from weald._genotypes.equilibrium import equilibrium_p
from weald._genotypes.filters import Filters, apply_filters
from weald._genotypes.source import VARIANTS, Samples

SAMPLES = 200
MALE = np.arange(SAMPLES) % 2 == 0
ALL, NOBODY = np.ones(SAMPLES, bool), np.zeros(SAMPLES, bool)


def cohort(autosomes, others, sexes=None, seed=0, inbred=0.0):
    """`others` has, by contig, who has one copy and who has none. `inbred` chromosomes are homozygous."""
    rng, codes, rows = np.random.default_rng(seed), [], []
    names = range(1, autosomes + 1) if isinstance(autosomes, int) else autosomes
    for name, (single, absent) in (dict.fromkeys(names, (NOBODY, NOBODY)) | others).items():
        count = 80 if name in others else 30
        first, second = rng.random((2, count, SAMPLES)) < rng.uniform(0.15, 0.5, (count, 1))
        is_single = (single | (rng.random(SAMPLES) < inbred)) & (rng.random((count, SAMPLES)) > 0.005)
        codes.append(np.where(absent, MISSING, 1 * first + np.where(is_single, first, second)))
        rows += [(str(name), 100_000 * (at + 1), f"v{name}_{at}", "A", "G") for at in range(count)]
    samples = Samples(sample_ids(SAMPLES), None, None if sexes is None else list(map(int, sexes)))
    variants = pa.table(list(zip(*rows, strict=True)), schema=VARIANTS)
    return weald.Genotypes.from_codes(np.vstack(codes), samples=samples, variants=variants)


def plinks(last, single=MALE):
    """X, Y, the pseudo-autosomal region and MT, as PLINK numbers them."""
    copies = [(single, NOBODY), (ALL, ~single), (NOBODY, NOBODY), (ALL, NOBODY)]
    return dict(enumerate(copies, last + 1))


def not_autosomes(genotypes):
    return {
        name: kind.name for name, kind in chromosomes_of(genotypes).kinds.items() if kind != Kind.AUTOSOME
    }


@pytest.mark.parametrize("is_stated", [True, False])
@pytest.mark.parametrize("last", [18, 22, 26, 29, 38])
def test_plinks_numbers_are_told_in_any_mammal(last, is_stated):
    genotypes = cohort(last, plinks(last), 2 - MALE if is_stated else None, seed=last)
    assert not_autosomes(genotypes) == {str(last + at): x for at, x in enumerate(["X", "Y", "PAR", "MT"], 1)}
    assert chromosomes_of(genotypes).sexes.tolist() == (2 - MALE).tolist()


@pytest.mark.parametrize(
    ("autosomes", "others", "sexes", "expected"),
    [
        (29, {}, 2 - MALE, {}),  # cattle
        (24, {}, 2 - MALE, {}),  # many fish
        (29, {30: (ALL, NOBODY)}, ALL, {"30": "X"}),  # only bulls
        (29, {30: (MALE, NOBODY), 31: (NOBODY, NOBODY)}, None, {"30": "X", "31": "PAR"}),
        (22, {23: (MALE, NOBODY), 25: (ALL, NOBODY)}, None, {"23": "X", "25": "MT"}),
        (22, {23: (np.arange(SAMPLES) < 8, NOBODY)}, None, {"23": "X"}),
        (23, {25: (NOBODY, NOBODY), 26: (ALL, NOBODY)}, 2 * ALL, {"23": "X", "25": "PAR", "26": "MT"}),
        (0, {23: (MALE, NOBODY)}, None, {"23": "X"}),  # one chromosome a file
        (0, {23: (NOBODY, NOBODY)}, 2 - MALE, {}),
        (0, {24: (ALL, ~MALE)}, 2 - MALE, {"24": "Y"}),
        (0, {20: (ALL, NOBODY)}, None, {}),  # of inbred soybeans
        ([f"NC_0{at}.1" for at in range(9)], {"NC_09.1": (MALE, NOBODY)}, None, {"NC_09.1": "X"}),
        (["chrI", "chrIX", "chrX", "chrXI"], {"chrmt": (ALL, NOBODY)}, None, {"chrmt": "MT"}),  # yeast
        (["I", "II", "V", "X"], {}, None, {"X": "X"}),  # a nematode
    ],
)
def test_the_calls_decide_where_the_name_does_not(autosomes, others, sexes, expected):
    assert not_autosomes(cohort(autosomes, others, sexes)) == expected


@pytest.mark.parametrize("inbred", [0.03, 0.1, 0.25, 0.5, 0.9, 1])
@pytest.mark.parametrize("last", [10, 23, 26])
def test_homozygous_autosomes_are_not_sex_chromosomes(last, inbred):
    for seed, sexes in enumerate((None, 2 - MALE, np.where(np.arange(SAMPLES) < 5, 1, 2))):
        assert not_autosomes(cohort(last, {}, sexes, seed, inbred)) == {}


@pytest.mark.parametrize(("name", "sexes"), [("Z", None), ("chrZ", 2 - MALE), (34, 2 - MALE)])
def test_in_birds_the_males_have_two_copies(name, sexes):
    genotypes = cohort(33, {name: (~MALE, NOBODY)}, sexes)
    decided = chromosomes_of(genotypes)
    assert (decided.diploid_sex, decided.sexes.tolist()) == (1, (2 - MALE).tolist())
    assert equilibrium_p(genotypes).min() > 1e-5


def test_males_written_as_0_or_1_keep_their_stated_sex():
    genotypes = cohort(22, {23: (MALE, NOBODY)}, 2 - MALE)
    codes = genotypes.codes(range(genotypes.shape[1]))
    codes[-80:, MALE] //= 2
    halved = weald.Genotypes.from_codes(codes, samples=genotypes.samples, variants=genotypes.variants)
    assert not_autosomes(halved) == {"23": "X"}
    assert chromosomes_of(halved).sexes.tolist() == (2 - MALE).tolist()


def test_unknown_and_wrong_sexes_are_put_right_and_views_share_the_decision(caplog):
    stated = 2 - MALE
    stated[:6], stated[6:60] = 3 - stated[:6], 0
    genotypes = cohort(22, {23: (MALE, NOBODY)}, stated)
    women = genotypes[~MALE, -100:]
    assert (chromosomes_of(women).sexes == 2).all() and autosomal(women).tolist() == [True] * 20 + [
        False
    ] * 80
    assert (chromosomes_of(genotypes).sexes == 2 - MALE).all()
    assert caplog.text.count("contradict the stated sex of 6 samples") == 1


@pytest.mark.parametrize(("name", "single"), [("Y", MALE), (24, MALE), ("W", ~MALE)])
def test_a_chromosome_that_one_sex_lacks_is_not_missing_in_it(name, single):
    others = {{"Y": "X", 24: 23, "W": "Z"}[name]: (single, NOBODY), name: (ALL, ~single)}
    genotypes = cohort(22, others, 2 - MALE)
    codes = genotypes.codes(range(genotypes.shape[1]))
    codes[-1, :30] = codes[:40, 1] = MISSING
    damaged = weald.Genotypes.from_codes(codes, samples=genotypes.samples, variants=genotypes.variants)
    assert apply_filters(damaged, Filters(mind=0.02, geno=0.05))[0].shape == (SAMPLES - 1, len(codes) - 1)


@pytest.mark.parametrize("last", [26, 31, 39])
def test_hwe_tests_every_autosome_of_sheep_horses_and_chickens(last):
    genotypes = cohort(last, {}, np.where(np.arange(SAMPLES) < 12, 2, 1))
    codes = genotypes.codes(range(genotypes.shape[1]))
    codes[::30, 3:] = 1
    failed = weald.Genotypes.from_codes(codes, samples=genotypes.samples, variants=genotypes.variants)
    assert apply_filters(failed, Filters(hwe=1e-8))[0].shape[1] == 29 * last


def test_names():
    names = {"chrX_KI270880v1_alt": "X", "NC_000023.11": "X", "PAR2": "PAR", "xy": "PAR", "chrW": "Y"}
    names |= {"chrM": "MT", "Pt": "MT", "23": "AUTOSOME", "X1": "AUTOSOME", "Zm1": "AUTOSOME"}
    assert {name: kind.name for name, kind in kinds_by_name(names).items()} == names
    assert common_names(["29", "30"], ["29", "X"])["30"] == common_names(["23"], ["7", "X"])["23"] == "X"


@pytest.mark.parametrize("sexes", [2 - MALE, None])
@pytest.mark.parametrize(("last", "single"), [(22, MALE), (29, MALE), (28, ~MALE)])
def test_a_trait_that_follows_sex_has_no_hits_on_a_numbered_chromosome(last, single, sexes):
    genotypes = cohort(last, plinks(last, single), sexes)
    trait = 2 * MALE + np.random.default_rng(1).normal(size=SAMPLES)
    assert np.nanmin(weald.assoc(genotypes, pheno=sheet(genotypes, y=trait)).assoc["q"].to_numpy()) > 0.05


def test_summary_statistics_have_the_catalogs_codes_and_metadata(tmp_path):
    genotypes = cohort(22, plinks(22) | {"Un_1": (NOBODY, NOBODY)})
    rows = [list(row.values()) for row in genotypes.variants.to_pylist()]
    rows[0][4] = "*"
    vcf = write_vcf(tmp_path / "a.vcf", genotypes.codes(range(len(rows))), variants=rows)
    vcf.write_text(vcf.read_text().replace("<ID=1>", "<ID=1,length=248956422>"))
    table = sheet(genotypes, ill=1 * (np.arange(SAMPLES) % 5 == 0))
    weald.assoc(vcf, pheno=table, kinship="none", sumstats=True, out=tmp_path / "r")
    packed = (tmp_path / "r.ssf.tsv.gz").read_bytes()
    lines = [line.split("\t") for line in gzip.decompress(packed).decode().splitlines()[1:]]
    codes = {line[-1].split("_")[0]: line[0] for line in lines}
    assert [codes.get(f"v{name}") for name in (22, 23, 24, 25, 26, "Un")] == [
        "22",
        "23",
        "24",
        "23",
        "25",
        None,
    ]
    pairs = (
        line.split(": ", 1) for line in (tmp_path / "r.ssf.tsv.gz-meta.yaml").read_text().splitlines()[1:]
    )
    meta = {key: json.loads(value) for key, value in pairs}
    assert (meta["data_file_name"], meta["data_file_md5sum"]) == (
        "r.ssf.tsv.gz",
        hashlib.md5(packed).hexdigest(),
    )
    assert (meta["genome_assembly"], meta["sex"], meta["samples"][0]["case_count"]) == (
        "GRCh38",
        "combined",
        40,
    )
    assert meta["author_notes"].startswith("81 variants are left out")
