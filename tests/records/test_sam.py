import http.server
import os
import shutil
import threading

import pysam
import pytest

from weald import records
from weald._errors import InputError
from weald.records import ReadRequirements, SamReader
from weald.records._wire import plain_values


def names(reads):
    return [read.fragment_name for read in reads]


@pytest.fixture(params=["sam", "tfrecord"])
def reads(request, sample, tmp_path):
    records.convert(sample("sam"), tmp_path / f"x.{request.param}")
    return tmp_path / f"x.{request.param}"


def test_fields(sample):
    reader = SamReader(sample("sam"), parse_aux_fields=True, hts_block_size=4096)
    first, *_, mate, _, unmapped = reader
    tags = {key: plain_values(first.info[key]) for key in first.info}
    assert tags == {"NM": [1], "XF": [pytest.approx(0.12345678, abs=1e-8)], "ML": [5], "XU": [4e9]}
    first.ClearField("info")
    cigar = [(5, 2), (1, 4), (3, 1), (1, 2)]
    assert first == records.Read(
        fragment_name="pair",
        proper_placement=True,
        fragment_length=34,
        number_reads=2,
        alignment={
            "position": {"reference_name": "chr1", "position": 10},
            "mapping_quality": 60,
            "cigar": [{"operation": operation, "operation_length": length} for operation, length in cigar],
        },
        aligned_sequence="ACGTACGT",
        aligned_quality=[40] * 4 + [39] * 4,
        next_mate_position={"reference_name": "chr1", "position": 40, "reverse_strand": True},
    )
    assert (mate.read_number, mate.fragment_length, mate.alignment.position.reverse_strand) == (1, -34, True)
    assert not unmapped.HasField("alignment")
    assert reader.header.read_groups[0] == records.ReadGroup(
        name="g", sample_id="cow", predicted_insert_size=300
    )
    assert (reader.header.sorting_order, reader.header.comments) == (records.SamHeader.COORDINATE, ["hello"])
    assert not next(SamReader(sample("sam"))).info


def test_positions_of_every_size(sample):
    starts = [0, 127, 128, 16383, 16384, 2**21, 2**28 + 5, 2**31 - 2, 2**33]
    lines = (f"r\t1\tc\t{start + 1}\t0\t1M\t=\t{start + 1}\t0\tA\tI\n" for start in starts)
    reads = SamReader(sample("sam", f"@SQ\tSN:c\tLN:{2**31 - 1}\n" + "".join(lines)))
    found = [(read.alignment.position.position, read.next_mate_position.position) for read in reads]
    assert found == [(start, start) for start in starts]


def test_a_mate_with_no_position(tmp_path):
    with pysam.AlignmentFile(tmp_path / "x.bam", "wb", header={"SQ": [{"SN": "c", "LN": 9}]}) as file:
        segment = pysam.AlignedSegment.fromstring("r\t1\tc\t1\t0\t1M\t=\t1\t0\tA\tI", file.header)
        segment.next_reference_start, segment.query_qualities = -1, [200]
        file.write(segment)
    (read,) = SamReader(tmp_path / "x.bam")
    assert (read.next_mate_position.position, read.aligned_quality) == (-1, [200])


def test_lines_come_back_but_for_the_order_of_tags(sample, tmp_path):
    records.convert(sample("sam"), tmp_path / "back.sam")
    ours, original = (path.read_text().splitlines()[6:] for path in (tmp_path / "back.sam", sample("sam")))
    for line, expected in zip(ours, original, strict=True):
        assert line.split("\t")[:11] == expected.split("\t")[:11]
        assert set(line.split("\t")) == set(expected.split("\t"))


@pytest.mark.parametrize(
    ("requirements", "more"),
    [
        ({}, set()),
        ({"keep_duplicates": True}, {"duplicate"}),
        ({"keep_failed_vendor_quality_checks": True}, {"failed"}),
        ({"keep_secondary_alignments": True}, {"secondary"}),
        ({"keep_supplementary_alignments": True}, {"supplementary"}),
        ({"keep_improperly_placed": True}, {"astray"}),
        ({"keep_unaligned": True}, {"unmapped"}),
        ({"min_mapping_quality": 3}, {"doubtful"}),
    ],
)
def test_requirements(reads, requirements, more):
    reader = SamReader(
        reads, read_requirements=ReadRequirements(**{"min_mapping_quality": 4, **requirements})
    )
    assert set(names(reader)) == {"pair", *more}


def test_original_qualities(reads):
    found = list(SamReader(reads, use_original_base_quality_scores=True, parse_aux_fields=False))
    assert (found[0].aligned_quality[0], found[1].aligned_quality) == (40, [0, 0, 20, 40])
    assert not any(read.info for read in found)


def test_downsampling_keeps_mates_together(reads):
    counts = {
        names(SamReader(reads, downsample_fraction=0.5, random_seed=s)).count("pair") for s in range(12)
    }
    assert counts == {0, 2}
    with pytest.raises(InputError, match="from 0 to 1"):
        SamReader(reads, downsample_fraction=1.5)


def test_a_read_has_one_fate_in_every_pass(long_files):
    reader = SamReader(long_files / "x.bam", downsample_fraction=0.25)
    kept = names(reader)
    assert 650 < len(kept) < 850
    assert names(reader.query("chr1:15060-")) == [name for name in kept if int(name[1:]) >= 1500]


@pytest.mark.parametrize("name", ["x.bam", "x.cram"])
def test_queries_side_by_side(long_files, name):
    reader = SamReader(long_files / name, ref_path=long_files / "ref.fa")
    pairs = zip(reader.query("chr1:61"), reader.query("chr1:1060"), strict=True)
    assert [names(pair) for pair in pairs] == [[f"r{n + 1}", f"r{n + 100}"] for n in range(6)]
    with pytest.raises(InputError, match="no contig '1'"):
        reader.query("1:5")


def test_a_query_without_an_index(sample, tmp_path):
    records.convert(sample("sam"), tmp_path / "x.bam")
    for path in (sample("sam"), tmp_path / "x.bam"):
        with pytest.raises(InputError, match="samtools index"):
            SamReader(path).query("chr1")


@pytest.mark.parametrize("embed", [False, True])
def test_cram(sample, tmp_path, embed):
    reader = SamReader(sample("sam"))
    with records.SamWriter(
        tmp_path / "x.cram", reader.header, ref_path=sample("fasta"), embed_ref=embed
    ) as writer:
        for read in reader:
            writer.write(read)
    moved = (tmp_path / "sample.fasta").rename(tmp_path / "moved.fasta")
    assert list(SamReader(tmp_path / "x.cram", ref_path=None if embed else moved)) == list(reader)
    if not embed:
        with pytest.raises(InputError, match="record 1: the CRAM needs its reference"):
            list(SamReader(tmp_path / "x.cram"))
        wrong = sample("fa", moved.read_text().replace("ACG", "TTT"))
        with pytest.raises(InputError, match="is not the one that it was made with"):
            list(SamReader(tmp_path / "x.cram", ref_path=wrong))
    with pytest.raises(InputError, match="needs the reference"):
        records.SamWriter(tmp_path / "y.cram", reader.header)


def test_a_headerless_file_and_an_unknown_contig(sample, caplog):
    line = "r\t0\tchr9\t5\t0\t1M\t*\t0\t0\tA\tI\n"
    with pytest.raises(InputError, match="no header"):
        SamReader(sample("sam", line))
    assert not next(SamReader(sample("sam", "@SQ\tSN:chr1\tLN:9\n" + line))).HasField("alignment")
    assert "record 1 is on no contig of the header" in caplog.text


@pytest.fixture
def server():
    """A web server on this machine that notes what it is asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{listener.server_port}", asked
        listener.shutdown()


@pytest.mark.parametrize("place", ["{}/ref.fa", "file:{}/ref.fa", "/nowhere/ref.fa"])
def test_cram_never_fetches_its_reference(long_files, tmp_path, server, monkeypatch, cli, place):
    url, asked = server
    reference = shutil.copy(long_files / "ref.fa", tmp_path)
    header = {"SQ": [{"SN": "chr1", "LN": 40000, "M5": "0" * 32, "UR": place.format(url)}]}
    pysam.AlignmentFile(tmp_path / "head.sam", "w", header=header).close()
    records.convert(long_files / "x.sam", tmp_path / "x.cram", ref_path=reference)
    pysam.reheader("-P", "-i", str(tmp_path / "head.sam"), str(tmp_path / "x.cram"))
    monkeypatch.setenv("REF_PATH", f"{url}/%s")
    monkeypatch.setenv("REF_CACHE", str(tmp_path / "cache"))
    status, out, error = cli("view", tmp_path / "x.cram")
    assert (status, out, asked, error.count("\n")) == (2, "", [], 1)
    assert "--reference" in error
    assert os.environ["REF_PATH"] == f"{url}/%s"


@pytest.mark.parametrize("reader", [SamReader, records.VcfReader])
def test_a_file_of_links_is_not_followed(sample, server, reader):
    url, asked = server
    with pytest.raises(InputError, match="does not start"):
        reader(sample("bam", f'{{"htsget": {{"format": "BAM", "urls": [{{"url": "{url}/x"}}]}}}}'))
    assert asked == []
