import errno
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from cohorts import random_codes, variant_rows, write_plink, write_vcf
from paths import STORED

from weald._cli import import_
from weald._cli.flags.engine import open_engine
from weald._errors import InputError
from weald._genotypes import parsing
from weald._genotypes.formats.registry import ReadOptions
from weald._genotypes.reading import read_genotypes, read_with_options
from weald._genotypes.source import NO_ALT_STORED, REPEATED, ROUNDED
from weald._genotypes.store import checksummed, importing
from weald._genotypes.store import layout as store
from weald._genotypes.store.importing import import_genotypes

STORE = STORED / "store-1"
CODES = random_codes(100, 40, missing=0.1)
KILLED_AT_THE_FOURTH_PART = """
import os, signal, sys
from weald._genotypes.store import importing
from weald._genotypes.store import layout as store
from weald.imru import SequentialEngine
importing._PART_BYTES, add = 200, store.Part.add
die = lambda: os.kill(os.getpid(), signal.SIGKILL)
store.Part.add = lambda part, chunk: die() if part.number == 3 else add(part, chunk)
importing.import_genotypes(*sys.argv[1:], engine=SequentialEngine())
"""


@pytest.fixture
def bed(tmp_path, monkeypatch):
    """A file that imports in five parts."""
    monkeypatch.setattr(importing, "_PART_BYTES", 200)
    monkeypatch.setattr(importing, "_CHUNK_BYTES", 70)
    return write_plink(tmp_path / "a", CODES, families=["f"] * 40, sexes=[1, 2] * 20)


def everything(path):
    genotypes = read_genotypes(path)
    return genotypes.codes(range(genotypes.shape[1])).tolist(), genotypes.variants, genotypes.samples


def sites(path, memory=None):
    """What `predict` sees, in the order of places."""
    genotypes = read_with_options(path, ReadOptions(empty_sites=True), None, None, memory, None)
    rows = [list(row.values()) for row in genotypes.variants.to_pylist()]
    return sorted(zip(rows, genotypes.codes(range(len(rows))).tolist(), strict=True))


def test_a_store_holds_what_its_input_did(tmp_path, bed, cli):
    status, _, messages = cli("import", bed, "--out", f"{tmp_path}/store/")
    assert (status, messages.splitlines()[0]) == (0, f"Wrote {tmp_path}/store/: 40 samples, 100 variants.")
    assert everything(tmp_path / "store") == everything(bed)
    assert {path.suffix for path in (tmp_path / "store").iterdir()} == {".calls", ".variants", ".weald"}
    assert cli("import", tmp_path / "store", "--region", "1:1-3000", "--out", tmp_path / "part")[0] == 0
    assert everything(tmp_path / "part")[0] == CODES[:3].tolist()
    assert {path.name for path in tmp_path.iterdir()} == {"a.bed", "a.bim", "a.fam", "store", "part"}


def test_a_store_of_version_1_opens():
    genotypes = read_genotypes(STORE)
    assert genotypes.codes([0, 1, 2]).tolist() == [[0, 1, 255], [2, 2, 0], [4, 3, 255]]
    assert (genotypes.names.to_pylist(), genotypes.samples.ids) == (
        ["v0", "v1", "2_5_C_T"],
        ["S0", "S1", "S2"],
    )
    assert genotypes.notes == {ROUNDED: 1, NO_ALT_STORED: 1}  # a store names its notes by their wording
    assert sites(STORE)[-1] == (["2", 9, None, "G", "."], [0, 255, 0])


def test_a_store_of_version_2_opens():
    genotypes = read_genotypes(STORED / "store-2")
    assert genotypes.codes([0, 1]).tolist() == [[0, 2, 255], [1, 0, 2]]  # a diploid, then a tetraploid record
    assert (genotypes.ploidy, genotypes.quality().tolist()) == (4, [0.5, 0.75])


@pytest.mark.parametrize("no_alt", ["0", ".", "<NON_REF>"])
def test_sites_without_an_alt_are_kept_for_predict_alone(tmp_path, no_alt):
    codes, variants = CODES.copy(), variant_rows(100)
    for at in range(0, 100, 3):
        codes[at, codes[at] < 3], variants[at] = 0, (*variants[at][:4], no_alt)
    path = (write_plink if no_alt == "0" else write_vcf)(tmp_path / "a.vcf", codes, variants=variants)
    for source, out in ((path, tmp_path / "store"), (tmp_path / "store", tmp_path / "again")):
        assert import_genotypes(source, out).notes == {NO_ALT_STORED: 34}
        assert everything(out) == everything(path)
        assert sites(out) == sites(path) == sites(path, memory=1)
    assert sites(path) == list(zip(map(list, variants), codes.tolist(), strict=True))


def test_a_polyploid_site_without_an_alt_leaves_the_variants_diploid(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", CODES[:5, :2])
    path.write_text(path.read_text() + "1\t9000\t.\tA\t.\t.\t.\t.\tGT\t0/0/0/0\t0/0/0/0\n")
    assert import_genotypes(path, tmp_path / "store").scale == 0
    assert sites(tmp_path / "store") == sites(path)


def test_a_batch_with_no_alt_at_all_can_be_stored_but_not_fitted(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", [[0, 255]], variants=[("1", 5, "a", "A", ".")])
    import_genotypes(path, tmp_path / "store")
    assert sites(tmp_path / "store") == [(["1", 5, "a", "A", "."], [0, 255])]
    with pytest.raises(InputError, match="no variants with genotypes to use"):
        read_genotypes(tmp_path / "store")


def test_dosages_cannot_be_had_from_a_store_that_rounded_them():
    with pytest.raises(InputError, match="again with --dosages"):
        read_genotypes(STORE, dosages=True)


def test_a_store_from_a_newer_version_is_refused(tmp_path, bed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "VERSION", store.VERSION + 1)
        import_genotypes(bed, tmp_path / "store")
    with pytest.raises(InputError, match="newer version"):
        read_genotypes(tmp_path / "store")


def test_a_killed_import_goes_on_from_its_sound_parts(tmp_path, bed, cli):
    out, draft = tmp_path / "store", tmp_path / "store.partial"
    assert (
        subprocess.run([sys.executable, "-c", KILLED_AT_THE_FOURTH_PART, bed, out]).returncode
        == -signal.SIGKILL
    )
    for unfinished in (out, draft):
        with pytest.raises(InputError, match="did not finish"):
            read_genotypes(unfinished)
    os.utime(draft / "000000.calls", (1, 1))
    (draft / "000001.calls").write_bytes(bytes(204))
    status, _, messages = cli("import", bed, "--out", out)
    assert status == 0
    assert "finished 3 of 5 parts" in messages
    assert (out / "000000.calls").stat().st_mtime == 1
    assert everything(out) == everything(bed)
    assert len(list(out.iterdir())) == 11


def test_a_full_disk_keeps_the_old_store_and_changed_inputs_start_afresh(tmp_path, bed, cli, monkeypatch):
    def fill_up(folder, part, chunks):
        if part.number == 4:
            raise OSError(errno.ENOSPC, "No space left on device")
        return store.write_part(folder, part, chunks)

    import_genotypes(bed, tmp_path / "store", region="1:1000")
    with monkeypatch.context() as patch:
        patch.setattr(parsing, "write_part", fill_up)
        status, _, messages = cli("import", bed, "--out", tmp_path / "store")
    assert (status, "No space left" in messages) == (1, True)
    assert everything(tmp_path / "store")[0] == CODES[:1].tolist()
    write_plink(tmp_path / "a", CODES[::-1])
    assert import_genotypes(bed, tmp_path / "store").codes(range(100)).tolist() == CODES[::-1].tolist()


def test_damage_to_any_file_is_noticed(tmp_path, bed, monkeypatch):
    monkeypatch.setattr(checksummed, "_BLOCK", 64)
    import_genotypes(bed, tmp_path / "store")
    assert everything(tmp_path / "store") == everything(bed)
    for path in sorted((tmp_path / "store").iterdir())[-3:]:
        whole = path.read_bytes()
        flips = [
            whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]
            for at in (0, len(whole) // 2, len(whole) - 1)
        ]
        for data in [*flips, whole[:-1], None]:
            path.unlink() if data is None else path.write_bytes(data)
            with pytest.raises(InputError, match=path.name):
                everything(tmp_path / "store")
        path.write_bytes(whole)
    shutil.copy(tmp_path / "store" / "000001.calls", tmp_path / "store" / "000002.calls")
    with pytest.raises(InputError, match="checksum"):
        everything(tmp_path / "store")


def test_bad_input_leaves_nothing_and_other_files_are_never_replaced(tmp_path, bed, cli):
    vcf = write_vcf(tmp_path / "cut.vcf", CODES)
    vcf.write_bytes(vcf.read_bytes()[:-30])
    before = sorted(tmp_path.iterdir())
    for path, out, cause in [
        (vcf, tmp_path / "store", "cut.vcf"),
        (bed, tmp_path, "other than a store"),
        (bed, bed, "other than a store"),
        (bed, tmp_path / "absent" / "store", "cannot write there"),
    ]:
        status, _, messages = cli("import", path, "--out", out)
        assert (status, cause in messages, sorted(tmp_path.iterdir())) == (2, True, before)


def test_a_memory_limit_lowers_the_threads(tmp_path, bed, cli, monkeypatch):
    threads = []
    monkeypatch.setattr(
        import_, "open_engine", lambda where: threads.append(where.threads) or open_engine(where)
    )
    for memory in ("100M", "500M", "8G"):
        assert cli("import", bed, "--threads", 4, "--memory", memory, "--out", tmp_path / "store")[0] == 0
    assert threads == [1, 2, 4]


def test_two_imports_cannot_write_one_store(tmp_path, bed):
    with importing._draft(tmp_path / "store", "", True), pytest.raises(InputError, match="another import"):
        import_genotypes(bed, tmp_path / "store")


def test_workers_on_a_cluster_parse_and_count(tmp_path, bed, monkeypatch):
    pytest.importorskip("distributed")
    from weald.imru import DaskEngine

    monkeypatch.setattr("weald._genotypes.statistics.BLOCK_BYTES", 200)
    paths = [write_vcf(tmp_path / "b.vcf.gz", CODES[::-1], variants=variant_rows(100, "2")), bed]
    expected = read_genotypes(paths)
    with DaskEngine(workers=2) as engine:
        parsed = read_genotypes(paths, engine=engine, scratch=tmp_path)
        for genotypes in (parsed, import_genotypes(paths, tmp_path / "store", engine=engine)):
            assert genotypes.on_disk
            assert genotypes.stats(engine).fingerprint == expected.stats().fingerprint
            assert np.array_equal(genotypes.codes(range(200)), np.vstack([CODES, CODES[::-1]]))


def test_partitions_group_the_parts_and_leave_the_store_as_it_is(tmp_path, bed, cli, monkeypatch):
    sizes, once = [], parsing.once
    monkeypatch.setattr(parsing, "once", lambda *args: sizes.append(list(map(len, args[2]))) or once(*args))
    for partitions in (1, 2, 9):
        assert cli("import", bed, "--partitions", partitions, "--out", tmp_path / "store")[0] == 0
        assert everything(tmp_path / "store") == everything(bed)
    assert sizes == [[5], [2, 3], [1] * 5]


def test_an_import_needs_no_fcntl(tmp_path, bed, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    assert import_genotypes(bed, tmp_path / "store").shape == (40, 100)


def test_variants_that_two_files_have_count_once(tmp_path, bed):
    same = write_vcf(tmp_path / "same.vcf", CODES, variants=variant_rows(100, "chr1"))
    overlapping = write_vcf(tmp_path / "overlap.vcf", CODES, variants=variant_rows(190)[90:])
    other_alleles = write_vcf(
        tmp_path / "t.vcf", CODES, variants=[(*row[:4], "T") for row in variant_rows(100)]
    )
    for file, count in ((same, 100), (overlapping, 190), (other_alleles, 200)):
        import_genotypes([bed, file], tmp_path / "store")
        for genotypes in (read_genotypes([bed, file]), read_genotypes(tmp_path / "store")):
            assert (genotypes.shape[1], genotypes.notes[REPEATED]) == (count, 200 - count)
