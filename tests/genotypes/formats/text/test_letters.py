"""HapMap and PED: the rules for their calls, and their kernels beside a plain twin."""

import gzip
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from cohorts import random_codes
from genotypes.formats.text.writing import as_letters, hapmap_rows, plain, text_of, write_ped
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from weald import InputError, read_genotypes
from weald._genotypes.formats.text import rows, transposing
from weald._genotypes.formats.text.hapmap import UNLISTED_ALLELE
from weald._genotypes.source import HALF_CALLS, NEGATIVE_POSITION, NO_ALT

_ = None
with_files = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=25
)


@pytest.fixture
def in_small_pieces(monkeypatch):
    for module, name, value in [
        (rows, "_PART_BYTES", 150), (rows, "_BLOCK_BYTES", 70),
        (transposing, "_TILE_BYTES", 1), (transposing, "_FEWEST_ROWS", 3), (transposing, "_STRIP_BYTES", 25),
    ]:  # fmt: skip
        monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize(
    ("alleles", "calls", "expected", "notes"),
    [
        ("A/G", "GG GA GG NN", [("A G", [2, 1, 2, _])], {}),
        ("T/C", "T Y c N", [("T C", [0, 1, 2, _])], {}),
        ("A/G", "A/A A/G G|G NA", [("A G", [0, 1, 2, _])], {}),
        ("A/G", "AA -- 00 AN", [("A G", [0, _, _, _])], {HALF_CALLS: 1}),
        ("A/G", "A - 0 R", [("A G", [0, _, _, 1])], {}),
        ("+/-", "++ +- -- NN", [("+ -", [0, 1, 2, _])], {}),
        ("-/+", "+ 0 - N", [("- +", [2, 1, 0, _])], {}),
        ("A/-", "AA A- -- NN", [("A -", [0, 1, 2, _])], {}),
        ("NA", "++ ++ -- +-", [("+ -", [0, 0, 2, 1])], {}),
        ("-/CT", "II ID DD II", [("I D", [0, 1, 2, 0])], {UNLISTED_ALLELE: 1}),
        ("A/C/T", "AC CT TT AA", [("A C", [1, 1, 0, 0]), ("A T", [0, 1, 2, 0])], {}),
        ("A/G", "CC CC GG CG", [("G C", [2, 2, 0, 1])], {UNLISTED_ALLELE: 1}),
        ("NA", "TT TT CT CC", [("T C", [0, 0, 1, 2])], {}),
        ("A", "AA AA NN AA", [], {NO_ALT: 1}),
    ],
)
def test_hapmap_calls(save, alleles, calls, expected, notes):
    genotypes = read_genotypes(
        save(text_of(hapmap_rows([(alleles, calls.split()), ("A/G", ["AA"] * 4)])), "a.txt")
    )
    assert (plain(genotypes)[:-1], genotypes.notes) == (
        [(f"v0 {site}", row) for site, row in expected],
        notes,
    )


def plain_variants(name, calls, order):
    """The twin of both readers. A call is two alleles, with None for a missing one."""
    ref, *alts = order or [None]
    return [
        (f"{name} {ref} {alt}", [None if None in call else call.count(alt) for call in calls]) for alt in alts
    ]


def copies(calls):
    return Counter(allele for call in calls if None not in call for allele in call)


def tables_of(cells):
    return st.integers(1, 40).flatmap(
        lambda width: st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1, max_size=6)
    )


@with_files
@given(
    tables_of(st.tuples(*[st.sampled_from(["A", "A", "G", "G", "T", None])] * 2)),
    st.sampled_from(["\t", ",", ";", "  ", ", "]),
    st.sampled_from(["", '"']),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_hapmap_equals_its_plain_twin(save, in_small_pieces, table, delimiter, quote, end):
    table = [[("G", "A")] * len(table[0]), *table]
    markers = [("G/A", [(a or "N") + (b or "N") for a, b in calls]) for calls in table]
    expected = []
    for at, calls in enumerate(table):
        order = (
            [allele for allele in "GAT" if allele in copies(calls)] if "T" in copies(calls) else ["G", "A"]
        )
        expected += plain_variants(f"v{at}", calls, order)
    assert (
        plain(read_genotypes(save(text_of(hapmap_rows(markers), delimiter, quote, end), "a.hmp.txt")))
        == expected
    )


@with_files
@given(
    tables_of(st.tuples(*[st.sampled_from(["A", "A", "G", "G", "GT", "ACGTACGTACGT", None])] * 2)),
    st.sampled_from([" ", "\t", ",", "  "]),
)
def test_ped_equals_its_plain_twin(save, in_small_pieces, table, delimiter):
    table = [[("G", "A")] * len(table[0]), *table]
    expected = []
    for at, calls in enumerate(table):
        counts, met = copies(calls), [allele for call in calls for allele in call]
        expected += plain_variants(
            f"v{at}", calls, sorted(counts, key=lambda allele: (-counts[allele], met.index(allele)))
        )
    cells = [[f"{a or 0} {b or 0}" for a, b in calls] for calls in table]
    assert plain(read_genotypes(write_ped(save, cells, delimiter))) == expected


def test_a_ped_gives_what_plink_makes_of_it(save, tmp_path):
    if not shutil.which("plink1.9"):
        pytest.skip("needs plink1.9")
    path = write_ped(save, as_letters(random_codes(200, 6, missing=0.1), ("A A", "G A", "G G", "0 0")))
    command = ["plink1.9", "--file", tmp_path / "a", "--make-bed", "--memory", "200", "--out", tmp_path / "b"]
    subprocess.run(command, check=True, capture_output=True)
    ours, theirs = read_genotypes(path), read_genotypes(tmp_path / "b.bed")
    assert (plain(ours), ours.variants, ours.samples) == (plain(theirs), theirs.variants, theirs.samples)


CALLS = [["A A", "A G", "0 0"], ["2 2", "1 2", "2 2"]]
EXPECTED = [("v0 A G", [0, 1, _]), ("v1 2 1", [0, 1, 0])]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff# a comment\r\n" + text.replace("\n", "\r\n").rstrip(),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "").replace("\t", " "),
        lambda text: "FID\tIID\tPAT\tMAT\tSEX\tPHENOTYPE\tv0\tv1\n" + text,
        lambda text: text.replace("0 0", "N N").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_ped_as_others_save_it(save, change):
    path = write_ped(save, CALLS, "\t")
    assert plain(read_genotypes(save(change(path.read_text()), "a.ped"))) == EXPECTED


def test_a_peds_map_and_names(save, tmp_path):
    path = write_ped(save, CALLS, "\t")
    save(path.read_text().replace("S0", "Big Red"), "a.ped")
    genotypes = read_genotypes(tmp_path / "a", map=save("1 v0 -5\nX v1 7\n", "other.txt"))
    assert (plain(genotypes), genotypes.notes) == (EXPECTED[1:], {NEGATIVE_POSITION: 1})
    assert (genotypes.samples.ids, genotypes.samples.sexes) == (["Big Red", "S1", "S2"], [1, 2, 1])


def test_an_unknown_code_for_missing_is_not_an_allele(save):
    path = write_ped(save, [["A A", "A G", "- -"]])
    with pytest.raises(InputError, match=r"'-' is a third allele.*--na-value='-'"):
        read_genotypes(path)
    assert plain(read_genotypes(path, na_values="-")) == EXPECTED[:1]


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("a.ped", "1 2\n", "1\n", "line 2: it has 9 fields, but needs 10"),
        ("a.ped", "1 2\n", "1 2 2\n", "line 2: it has 11 fields"),
        ("a.ped", "S1 S1", "S0 S0", "duplicate sample IDs"),
        ("a.map", "1\tv1\t0\t2000\n", "", "line 1: it has 10 fields, but needs 8"),
        ("a.map", "2000", "far", "a.map, line 2: the position 'far'"),
    ],
)
def test_a_bad_ped_is_refused(save, tmp_path, name, old, new, cause):
    path = write_ped(save, CALLS)
    save((tmp_path / name).read_text().replace(old, new), name)
    with pytest.raises(InputError, match=cause):
        read_genotypes(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\tGG\n", "\n", "line 3: the line has fewer than the header's 13 columns"),
        ("\tGG\n", "\tGG\tGG\n", "line 3: the line has more than"),
        ("GG", "GGG", r"line 3, column 13 \('S1'\): 'GGG' is not a call"),
        ("GG", "2", "'2' is not a call.*--map none"),
        ("2000", "2.00E+03", "line 3, column 4 .*rounded by a spreadsheet"),
        ("2000", "2.000", "without thousands marks"),
        ("2000", "2.5", "not a whole number"),
        ("\tS1", "\tS0", "duplicate name 'S0'"),
        ("chrom\tpos", "pos\tplace", "HapMap needs the columns"),
    ],
)
def test_a_bad_hapmap_is_refused(save, old, new, cause):
    text = text_of(hapmap_rows([("A/G", ["AA", "AG"]), ("A/G", ["AG", "GG"]), ("A/G", ["AA", "AA"])]))
    with pytest.raises(InputError, match=cause):
        read_genotypes(save(text.replace(old, new), "a.hmp.txt"))


def test_hapmap_from_r_and_in_a_file_for_each_chromosome(save):
    header, first, second = hapmap_rows([("A/G", ["AA", "AG"]), ("C/T", ["TT", "oops"])])
    first[2:4], second[2] = ["10", "1e+05"], "2.0"
    paths = [
        save(text_of([header, ["1", *row], ["2", *row]], " ", '"'), f"chr{at}.txt")
        for at, row in enumerate((first, second))
    ]
    genotypes = read_genotypes(paths, na_values="oops")[:, ::2]
    assert plain(genotypes) == [("v1 C T", [2, _]), ("v0 A G", [0, 1])]
    assert genotypes.variants.select(["chrom", "pos"]).to_pydict() == {
        "chrom": ["2", "10"],
        "pos": [2000, 100_000],
    }


def test_the_maize_tutorials_two_files_agree(shared_data):
    folder = shared_data / "cohorts" / "maize_282"
    letters = read_genotypes(folder / "mdp_genotype_test.hmp.txt.gz")
    numbers = read_genotypes(folder / "mdp_numeric.txt.gz", map=folder / "mdp_SNP_information.txt.gz")
    assert (letters.shape, numbers.shape) == ((281, 3095), (281, 3093))  # two markers have three alleles
    names = [name for name, count in Counter(letters.names.to_pylist()).items() if count == 1]
    letters, numbers = letters[:, names], numbers[:, names]
    assert letters.variants.select(["id", "chrom", "pos"]) == numbers.variants.select(["id", "chrom", "pos"])
    ours, theirs = letters.to_numpy(), numbers.to_numpy()
    same, turned = (((ours == values) | np.isnan(ours)).all(axis=0) for values in (theirs, 2 - theirs))
    # Where a marker has only one kind of homozygote, GAPIT's numbers code its heterozygotes as the other.
    one_sided = ~((ours == 0).any(axis=0) & (ours == 2).any(axis=0))
    assert (same | turned | one_sided).all() and (same | turned).mean() > 0.98
