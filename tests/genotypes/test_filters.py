import numpy as np
import pytest
from cohorts import random_codes, sample_ids, write_plink

from weald._errors import InputError
from weald._genotypes.cohort import Genotypes
from weald._genotypes.filters import Filters, apply_filters
from weald._genotypes.reading import read_genotypes


@pytest.mark.parametrize(
    "limits",
    [
        {"maf": 0.2},
        {"mac": 16},
        {"geno": 0.1},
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
