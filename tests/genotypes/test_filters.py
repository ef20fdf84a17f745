import math

import numpy as np
import pytest
from cohorts import random_codes, sample_ids, write_plink
from genotypes.formats.vcf.making import header, line, plain_bcf
from hypothesis import given
from hypothesis import strategies as st

from weald import import_genotypes
from weald._errors import InputError
from weald._genotypes.cohort import Genotypes
from weald._genotypes.equilibrium import exact_p
from weald._genotypes.filters import Filters, apply_filters
from weald._genotypes.reading import read_genotypes


@pytest.mark.parametrize(
    "limits",
    [
        {"maf": 0.2},
        {"mac": 16},
        {"geno": 0.1},
        {"hwe": 0.3},
        {"mind": 0.1},
        {"mind": 0.12, "geno": 0.1, "maf": 0.15, "mac": 9},
    ],
)
def test_filters_keep_what_plink2_keeps(tmp_path, plink2, limits):
    bed = write_plink(tmp_path / "a", random_codes(130, 60, missing=0.1))
    lists = {
        "keep": [f"{name} {name}" for name in sample_ids(55)],
        "remove": [f"{name} {name}" for name in sample_ids(5)],
        "extract": [f"v{at}" for at in range(120)],
        "exclude": [f"v{at}" for at in range(20)],
    }
    flags = [word for name, limit in limits.items() for word in (f"--{name}", limit)]
    for name, lines in lists.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        flags += [f"--{name}", tmp_path / name]
    theirs = read_genotypes(plink2("--bfile", tmp_path / "a", *flags, "--make-bed"))
    masks = {"keep": np.arange(60) < 55, "remove": np.arange(60) < 5}
    filters = Filters(**masks, extract=lists["extract"], exclude=lists["exclude"], **limits)
    ours, rows, removals = apply_filters(read_genotypes(bed), filters)
    assert all(removal.removed for removal in removals if removal.flag != "--mac 9")
    assert ours.samples.ids == theirs.samples.ids == [f"S{at}" for at in rows]
    assert ours.variants == theirs.variants
    assert ours.stats().fingerprint == theirs.stats().fingerprint


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        (
            {"geno": 0.5, "maf": 0.4},
            "No variants left: --maf 0.4 removed all 2. The highest among them is 0.25",
        ),
        ({"geno": 0.1}, "No variants left: --geno 0.1"),
        ({"mind": 0.1}, "No samples left: --mind 0.1"),
        ({"extract": ["rs1"]}, "--extract removed all 2. It lists 'rs1', and the variants are 'v0', 'v1'"),
    ],
)
def test_the_filter_to_blame_is_named(filters, cause):
    with pytest.raises(InputError, match=cause):
        apply_filters(Genotypes.from_codes([[0, 1, 255, 255], [255, 255, 2, 2]]), Filters(**filters))


def plain_equilibrium_p(low, mixed, high):
    """Every table with the same alleles, weighed in whole numbers."""
    samples, alts = low + mixed + high, mixed + 2 * high
    ways = {
        hets: math.comb(samples, hets) * math.comb(samples - hets, (alts - hets) // 2) * 2**hets
        for hets in range(alts % 2, min(alts, 2 * samples - alts) + 1, 2)
    }
    return sum(count for count in ways.values() if count <= ways[mixed]) / sum(ways.values())


@given(st.tuples(*[st.integers(0, 150)] * 3))
def test_the_equilibrium_test_equals_exact_counting(counts):
    assert exact_p(np.array([counts]))[0] == pytest.approx(plain_equilibrium_p(*counts), rel=1e-11, abs=0)


def test_equilibrium_far_in_the_tail_of_a_large_cohort():
    p = exact_p(np.array([[250_000, 0, 250_000], [125_000, 250_000, 125_000]]))
    assert p.tolist() == [0, pytest.approx(1)]


def test_hwe_leaves_males_out_on_x_and_does_not_test_what_is_haploid(tmp_path):
    females, males = [0] * 5 + [1] * 10 + [2] * 5, [0] * 20 + [2] * 20
    variants = [(chrom, 1, chrom, "A", "G") for chrom in ("1", "X", "MT")]
    bed = write_plink(tmp_path / "a", [females + males] * 3, variants=variants, sexes=[2] * 20 + [1] * 40)
    assert apply_filters(read_genotypes(bed), Filters(hwe=1e-3))[0].names.to_pylist() == ["X", "MT"]
    with pytest.raises(InputError, match="test for diploids"):
        apply_filters(Genotypes.from_codes([[0, 4]], scale=1), Filters(hwe=0.1))


def imputed_vcf(key):
    """The last record has an ID that only htslib reads."""
    infos = [
        f"AF=0.5;{key}=0.8",
        f"{key}=0.79;AF=0.1",
        "AF=0.5",
        f"{key}=0.2,0.9",
        f"{key}=0.95",
        f"{key}=0.1,1",
    ]
    names = ["a", "b", "c", "d", "e", "\u00e9"]
    lines = [
        line("0/0 0/1 1/1", "C,G" if at > 2 else "C", name=name, pos=at + 1).replace(
            b".\tGT", f"{info}\tGT".encode()
        )
        for at, (name, info) in enumerate(zip(names, infos, strict=True))
    ]
    declared = f'##INFO=<ID={key},Number=.,Type=Float,Description="Quality">\n#CHROM'.encode()
    return header(3).replace(b"#CHROM", declared) + b"".join(lines)


@pytest.mark.parametrize(
    ("form", "key"), [("vcf", "R2"), ("bcf", "DR2"), ("store", "INFO"), ("pgen", "R2"), ("pgen store", "R2")]
)
def test_min_info_reads_the_files_own_quality(save, tmp_path, request, form, key):
    path = save(plain_bcf(imputed_vcf(key), tmp_path) if form == "bcf" else imputed_vcf(key), "a.vcf")
    if "pgen" in form:
        path = f"{request.getfixturevalue('plink2')('--vcf', path, '--make-pgen')}.pgen"
    genotypes = import_genotypes(path, tmp_path / "store") if "store" in form else read_genotypes(path)
    left = apply_filters(genotypes, Filters(min_info=0.8))[0].variants
    assert left.column_names == ["chrom", "pos", "id", "ref", "alt"]
    assert [row["id"] + row["alt"] for row in left.to_pylist()] == ["aC", "cC", "dG", "eC", "eG", "\u00e9G"]


def test_min_info_is_refused_where_no_file_has_a_quality():
    with pytest.raises(InputError, match=r"give no quality of imputation.*R2, DR2"):
        apply_filters(Genotypes.from_codes([[0, 1]]), Filters(min_info=0.3))
