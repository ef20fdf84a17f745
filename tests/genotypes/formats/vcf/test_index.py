import logging
import os
import shutil

import numpy as np
import pysam
import pytest
from cohorts import random_codes, write_vcf

from weald._errors import InputError
from weald._genotypes.formats.vcf import bgzf
from weald._genotypes.formats.vcf import source as vcf
from weald._genotypes.reading import read_genotypes
from weald._genotypes.regions import Regions
from weald._genotypes.store.importing import import_genotypes
from weald.records import build_index

CODES = random_codes(6000, 700)
# Every 500th REF is long enough to cross from one bin of the index into the next.
VARIANTS = [
    (f"c{at // 2000}", 1 + 900 * (at % 2000), f"v{at}", "A" * (20_000 if at % 500 == 7 else 1), "G")
    for at in range(6000)
]
REGIONS = ["c0:1", "c2:1799101-", "c1", "c1:470000", "c2:9000-99000,c0:5000-6000,c2:90000-200000,c1:1-901"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed")
    text = write_vcf(folder / "tbi.vcf.gz", CODES, variants=VARIANTS)
    shutil.copy(text, folder / "csi.vcf.gz")
    with pysam.VariantFile(text) as old, pysam.VariantFile(folder / "a.bcf", "wb", header=old.header) as new:
        for record in old:
            new.write(record)
    for name in ("tbi.vcf.gz", "csi.vcf.gz", "a.bcf"):
        build_index(folder / name, csi=name.startswith("csi"))
    return folder, read_genotypes(text)


def contents(genotypes):
    return genotypes.names.to_pylist(), genotypes.codes(range(genotypes.shape[1])).tobytes()


def expected(whole, region):
    return contents(whole.select(variants=Regions(region).hold(whole.variants)))


@pytest.mark.parametrize("name", ["tbi.vcf.gz", "csi.vcf.gz", "a.bcf"])
def test_an_index_gives_the_same_variants_from_fewer_blocks(files, name, tmp_path, monkeypatch):
    (folder, whole), blocks, inflate = files, [], bgzf._inflate
    monkeypatch.setattr(vcf, "_COMPRESSED_PART", 100_000)
    for region in REGIONS:
        assert contents(read_genotypes(folder / name, region=region)) == expected(whole, region), region
    store = import_genotypes(folder / name, tmp_path / "store", region=REGIONS[-1])
    assert contents(store) == expected(whole, REGIONS[-1])
    for region, cause in {"chrc1": "Did you mean 'c1'", "c1:400000000-": "none lies"}.items():
        with pytest.raises(InputError, match=cause):
            read_genotypes(folder / name, region=region)
    monkeypatch.setattr(bgzf, "_inflate", lambda block: blocks.append(len(block)) or inflate(block))
    read_genotypes(folder / name, region="c1:470000")
    assert sum(blocks) < (folder / name).stat().st_size / 2


@pytest.mark.parametrize("fault", ["older", "cut", "another's"])
def test_an_index_that_may_not_fit_is_passed_over(files, tmp_path, fault, caplog):
    folder, whole = files
    path, index = tmp_path / "a.vcf.gz", tmp_path / "a.vcf.gz.tbi"
    shutil.copy(folder / "tbi.vcf.gz", path)
    own = (folder / "tbi.vcf.gz.tbi").read_bytes()
    other = build_index(write_vcf(tmp_path / "b.vcf.gz", np.zeros((3, 2), int), variants=VARIANTS[:3]))
    index.write_bytes({"older": own, "cut": own[:200], "another's": other.read_bytes()}[fault])
    if fault == "older":
        os.utime(index, (1, 1))
    with caplog.at_level(logging.INFO, "weald"):
        assert contents(read_genotypes(path, region="c2")) == expected(whole, "c2")
    assert "so all of that is read" in caplog.text
