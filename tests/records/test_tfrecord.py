import gzip
import pickle
import struct
import zlib

import pytest
from google.protobuf import descriptor_pool
from hypothesis import given
from hypothesis import strategies as st
from paths import STORED

from weald import records
from weald._errors import InputError
from weald.records import BedRecord, Example, TFRecordReader, TFRecordWriter
from weald.records._tfrecord import framing

COMPRESSORS = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}


def slow_checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def slow_frame(payload):
    length = struct.pack("<Q", len(payload))
    return length + slow_checksum(length) + payload + slow_checksum(payload)


def write(path, items, *arguments, **options):
    with TFRecordWriter(path, *arguments, **options) as writer:
        for item in items:
            writer.write(item)
    return path


def payloads(path, **options):
    return list(TFRecordReader(path, bytes, **options))


def test_the_empty_frame():
    assert framing.frame(b"") == bytes.fromhex("0000000000000000 29039807 d8ea82a2")


@given(st.lists(st.binary(max_size=90), max_size=8), st.sampled_from(list(COMPRESSORS)), st.integers(1, 70))
def test_framing_equals_its_slow_twin_at_any_block_size(tmp_path_factory, items, compression, block):
    path, framed = tmp_path_factory.mktemp("f") / "x.tfrecord", b"".join(map(slow_frame, items))
    assert write(path, items).read_bytes() == framed
    path.write_bytes(COMPRESSORS[compression](framed))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_BLOCK", "_COMPRESSED_BLOCK", "_TRUSTED_LENGTH"):
            patch.setattr(framing, name, block)
        assert payloads(path) == items


@pytest.mark.parametrize(
    ("name", "compression", "start"),
    [("x.tfrecord.gz", None, b"\x1f\x8b"), ("x.tfrecord", "ZLIB", b"\x78"), ("x.tfrecord.gz", "", b"\1\0")],
)
def test_compression_is_told_by_content(tmp_path, name, compression, start):
    path = write(tmp_path / name, [b"a"], compression_type=compression)
    assert path.read_bytes().startswith(start)
    assert payloads(path) == [b"a"]


@pytest.mark.parametrize("size", [35615, 40056])
def test_a_plain_file_can_start_like_a_compressed_one(tmp_path, size):
    assert payloads(write(tmp_path / "x.tfrecord", [bytes(size)])) == [bytes(size)]


def test_gzip_members_in_a_row(tmp_path):
    (tmp_path / "x").write_bytes(gzip.compress(slow_frame(b"a")) + gzip.compress(slow_frame(b"b")))
    assert payloads(tmp_path / "x") == [b"a", b"b"]


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_every_cut_is_an_error(tmp_path, compression):
    items = [BedRecord(reference_name="1", end=end) for end in (1, 2, 3)]
    path = write(tmp_path / "x.tfrecord", items, BedRecord, compression_type=compression)
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"record \d"):
            payloads(path)


def test_every_flipped_byte_names_its_record_after_the_good_ones(tmp_path):
    path, whole = tmp_path / "x.tfrecord", slow_frame(b"abcd") * 3
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        reading, found = TFRecordReader(path, bytes).iterate(), []
        for _ in range(2):  # an error is not followed by a quiet end
            with pytest.raises(InputError, match=f"record {at // 20 + 1}:"):
                found.extend(reading)
        assert found == [b"abcd"] * (at // 20)


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("length", [2**30, 2**62])
def test_a_huge_length_with_a_good_checksum(tmp_path, compression, length):
    head = struct.pack("<Q", length)
    (tmp_path / "x").write_bytes(COMPRESSORS[compression](head + slow_checksum(head) + b"abc"))
    with pytest.raises(InputError, match=r"record 1: .* cut"):
        payloads(tmp_path / "x")


@pytest.mark.parametrize(
    ("name", "second"),
    [
        ("x@3.tfrecord.gz", "x-00001-of-00003.tfrecord.gz"),
        ("x.tfrecord.gz@3", "x.tfrecord.gz-00001-of-00003"),
    ],
)
def test_shards(tmp_path, name, second):
    path = write(tmp_path / name, [b"0", b"1", b"2", b"3", b"4"])
    assert gzip.decompress((tmp_path / second).read_bytes()) == slow_frame(b"1") + slow_frame(b"4")
    assert payloads(path) == [b"0", b"3", b"1", b"4", b"2"]
    assert payloads(f"{tmp_path}/x*,{path}") == payloads(path)
    assert payloads(path, key=int, max_records=4) == [b"0", b"1", b"2", b"3"]
    (tmp_path / second).unlink()
    with pytest.raises(InputError, match="00001-of-00003"):
        TFRecordReader(path)


def test_a_glob_that_misses_a_shard_of_a_set_warns(tmp_path, caplog):
    write(tmp_path / "x@3.tfrecord", [b"0", b"1", b"2"])
    (tmp_path / "x-00001-of-00003.tfrecord").unlink()
    assert payloads(tmp_path / "x-*") == [b"0", b"2"]
    assert "2 of the 3 shards" in caplog.text


def test_a_set_with_its_header_file_keeps_its_order(tmp_path):
    items = [BedRecord(reference_name="1", end=end) for end in range(1, 8)]
    write(tmp_path / "x@3.tfrecord", items, BedRecord)
    assert list(records.BedReader(tmp_path / "x@3.tfrecord")) == items
    assert list(records.BedReader(tmp_path / "x*")) == items
    assert list(records.BedReader(tmp_path / "x-00001-of-00003.tfrecord")) == items[1::3]


def test_only_the_last_part_of_a_path_means_anything(tmp_path):
    folder = tmp_path / "a@2.tfrecord[1],b"
    folder.mkdir()
    (folder / "x.bed").write_text("1\t2\t3\n")
    records.convert(folder / "x.bed", folder / "x@2.tfrecord")
    assert [record.end for record in records.BedReader(folder / "x@2.tfrecord")] == [3]


def test_examples_and_unknown_fields(tmp_path):
    example = Example(features={"feature": {"n": {"int64_list": {"value": [-1, 2]}}}})
    assert list(TFRecordReader(write(tmp_path / "e.tfrecord", [example]))) == [example]
    payload = BedRecord(reference_name="1", end=2).SerializeToString() + b"\xf8\x01\x07"
    records.convert(write(tmp_path / "a.tfrecord", [payload]), tmp_path / "b.tfrecord", format="bed")
    assert payloads(tmp_path / "b.tfrecord") == [payload]


@pytest.mark.parametrize("record_type", [None, BedRecord])
def test_another_type_is_an_error(tmp_path, record_type):
    path = write(tmp_path / "x.tfrecord", [BedRecord(reference_name="1", start=3, end=5)], record_type)
    with pytest.raises(InputError, match="Variant"):
        list(records.VcfReader(path))


def test_rewriting_a_file_drops_its_old_header_file(tmp_path):
    write(tmp_path / "x.tfrecord", [BedRecord()], BedRecord)
    assert payloads(write(tmp_path / "x.tfrecord", [b"a", b"b"])) == [b"a", b"b"]


def test_messages_pickle_and_leave_the_default_pool_alone():
    assert pickle.loads(pickle.dumps(records.Variant(start=3))).start == 3
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName("tensorflow.Example")


def test_the_stored_header_file_of_version_1():
    reader = records.VcfReader(STORED / "records-v1.tfrecord")
    assert reader.header.sample_names == ["a", "b"]
    assert [(variant.start, variant.calls[1].genotype) for variant in reader] == [(4, [1, 1])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[" * 100000, "not a header file"), ('{"kind": "weald.records.header", "version": 2}', "Upgrade")],
    ids=["nested", "newer"],
)
def test_a_bad_header_file(tmp_path, text, cause):
    (tmp_path / "x.tfrecord.header.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        TFRecordReader(write(tmp_path / "y", []).rename(tmp_path / "x.tfrecord"))


def test_short_records_follow_a_long_first_one(tmp_path):
    payloads = [bytes([size % 251]) * size for size in (150_000, 0, 5, 4096, 4080, 70_000)]
    with TFRecordWriter(tmp_path / "a.tfrecord") as writer:
        for payload in payloads:
            writer.write(payload)
    assert list(TFRecordReader(tmp_path / "a.tfrecord", bytes)) == payloads
