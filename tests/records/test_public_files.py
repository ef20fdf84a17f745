"""Nucleus's golden files, DeepConsensus's shards and the hts-specs conformance files."""

import shutil

import pysam
import pytest

from weald import records
from weald._errors import InputError
from weald.records import Range, SamReader, TFRecordReader, VcfReader, open_reader

ABSENT = records.Value(bool_value=False)


@pytest.fixture
def nucleus(shared_data):
    return shared_data / "formats" / "nucleus"


@pytest.fixture
def specs(shared_data):
    return shared_data / "formats" / "hts-specs"


def without_empty_keys(variant):
    for key in [key for key in variant.info if not variant.info[key].values]:
        del variant.info[key]
    return variant


@pytest.mark.parametrize(
    ("native", "golden", "count"),
    [
        ("test_samples.vcf", "test_samples", 753),
        ("test_samples.vcf.gz", "test_samples", 753),
        ("test_likelihoods_input.vcf", "test_likelihoods", 7),
        ("test_phaseset.vcf", "test_phaseset", 5),
        ("test_allele_depth.vcf", "test_allele_depth", 5),
        ("test_vaf.vcf", "test_vaf", 6),
    ],
)
def test_golden_variants(nucleus, native, golden, count):
    expected = list(map(without_empty_keys, VcfReader(nucleus / f"{golden}.vcf.golden.tfrecord")))
    assert list(VcfReader(nucleus / native)) == expected
    assert len(expected) == count


def test_golden_reads(nucleus):
    """The golden file is older than Nucleus's integer and array tags: it has doubles, and empty arrays."""
    ours = list(SamReader(nucleus / "test.sam", parse_aux_fields=True))
    assert len(ours) == 6
    for read, golden in zip(ours, SamReader(nucleus / "test.sam.golden.tfrecord"), strict=True):
        for values in (tag.values for tag in read.info.values()):
            if len(values) > 1:
                del values[:]
            elif values[0].HasField("int_value"):
                values[0].number_value = values[0].int_value
        assert read == golden


@pytest.mark.parametrize(
    ("name", "count"), [("test_reads.fastq", 4), ("test_regions.bed", 2), ("test_features.gff", 2)]
)
def test_other_golden_files(nucleus, name, count):
    first, *others = (
        list(open_reader(nucleus / f"{name}{end}")) for end in ("", ".gz", ".tfrecord", ".tfrecord.gz")
    )
    assert (len(first), others) == (count, [first] * 3)


def test_likelihoods_are_written_as_nucleus_writes_them(nucleus, tmp_path):
    expected = nucleus / "test_likelihoods_output.vcf"
    with records.VcfWriter(tmp_path / "x.vcf", VcfReader(expected).header) as writer:
        for variant in VcfReader(nucleus / "test_likelihoods.vcf.golden.tfrecord"):
            writer.write(variant)
    assert (tmp_path / "x.vcf").read_text().split("#CHROM")[1] == expected.read_text().split("#CHROM")[1]
    assert VcfReader(tmp_path / "x.vcf").header == VcfReader(expected).header


@pytest.mark.parametrize(
    ("name", "region", "count"),
    [
        ("nucleus/test_samples.vcf.gz", ("chr3", 14318, 14319), 1),
        ("nucleus/test_samples.vcf.gz", ("chr3", 14317, 14318), 0),
        ("nucleus/test_samples.vcf.gz", ("chr3", 14319, 14320), 0),
        ("nucleus/test_samples.vcf.gz", ("chr3", 99999, 500000), 4),
        ("nucleus/test.bam", ("chr20", 9999999, 10000100), 106),
        ("nucleus/test_alternate_index.bam", ("chr20", 9999999, 10000000), 45),
        ("hts-specs/cram/3.0/passed/1400_index_simple.cram", ("CHROMOSOME_I", 332, 444), 121),
        ("hts-specs/cram/3.0/passed/1402_index_3ref.cram", ("CHROMOSOME_I", 99, 200), 110),
        ("hts-specs/cram/3.0/passed/1402_index_3ref.cram", ("CHROMOSOME_II", 4, 5), 5),
        ("hts-specs/cram/3.0/passed/1402_index_3ref.cram", ("CHROMOSOME_III", 14, 15), 10),
        ("hts-specs/cram/3.0/passed/1406_index_long.cram", ("CHROMOSOME_I", 499, 550), 61),
        ("hts-specs/cram/3.0/passed/1406_index_long.cram", ("CHROMOSOME_I", 609, 910), 313),
    ],
)
def test_queries(specs, name, region, count):
    options = {"ref_path": specs / "cram" / "ce.fa"} if name.endswith("cram") else {}
    query = Range(reference_name=region[0], start=region[1], end=region[2])
    assert len(list(open_reader(specs.parent / name, **options).query(query))) == count


def test_other_nucleus_files(nucleus):
    counts = {
        "NA12878_small.bam": 973,
        "test_nist.b37_chr20_100kbp_at_10mb.vcf.gz": 221,
        "test_cram.embed_ref_1_version_3.0.cram": 3,
        "test_regions.bedgraph.gz": 4,
        "5col.bed": 1,
        "test_redefined_formats.vcf": 1,
        "header_format_mixed_order.vcf": 2,
        "unindexed_emptylines.fasta": 3,
        "examples/*.tfrecord": 100,
    }
    assert {name: len(list(open_reader(nucleus / name))) for name in counts} == counts
    broken = [
        "headerless.sam",
        "vcf_no_header.vcf",
        "test_sites.vcf",
        "test_cram.embed_ref_0_version_3.0.cram",
    ]
    for path in [*nucleus.glob("malformed*"), *map(nucleus.joinpath, broken)]:
        with pytest.raises(InputError, match=path.name):
            list(open_reader(path))


def test_deepconsensus_shards(shared_data, tmp_path):
    folder = shared_data / "formats" / "deepconsensus"
    predictions = folder / "predictions" / "deepconsensus@3.tfrecords.gz"
    assert len(list(TFRecordReader(predictions, bytes))) == 253
    with pytest.raises(InputError, match="not of the type Example"):
        list(TFRecordReader(predictions))
    assert list(TFRecordReader(folder / "tf_examples" / "eval" / "eval@1.tfrecords.gz")) == []
    shutil.copy(next((folder / "subreads").iterdir()), tmp_path / "x.tfrecord.gz-00000-of-00001")
    assert ["ip" in read.info for read in open_reader(tmp_path / "x.tfrecord.gz@1")] == [True] * 7


def through_tfrecords(path, target, **options):
    records.convert(path, target.with_name("x.tfrecord"), **options)
    records.convert(target.with_name("x.tfrecord"), target)
    return target


def test_valid_vcf_has_the_records_that_htslib_sees(specs, tmp_path):
    paths = sorted(specs.glob("vcf/*/passed/*.vcf"))
    assert len(paths) == 76
    for path in paths:
        ours = list(VcfReader(path))
        for variant, record in zip(ours, pysam.VariantFile(path), strict=True):
            assert (variant.reference_name, variant.start) == (record.chrom, record.start)
            alleles = [variant.reference_bases, *variant.alternate_bases]
            assert [allele.upper() for allele in alleles] == [allele.upper() for allele in record.alleles]
            assert set(record.info) - {"."} == {k for k, v in variant.info.items() if v.values[0] != ABSENT}
            called = [
                [allele if 0 <= allele < len(alleles) else None for allele in call.genotype]
                for call in variant.calls
            ]
            assert called == [list(call.get("GT", ())) for call in record.samples.values()]
        assert list(VcfReader(through_tfrecords(path, tmp_path / "back.vcf"))) == ours, path


def assert_same_reads(ours, theirs):
    for read, segment in zip(ours, theirs, strict=True):
        assert (read.fragment_name, read.aligned_sequence) == (
            segment.query_name,
            segment.query_sequence or "",
        )
        assert read.aligned_quality == list(segment.query_qualities or ())
        assert read.HasField("alignment") == segment.is_mapped
        assert set(read.info) == {key for key, _, kind in segment.get_tags(True) if kind != "H"}
        if segment.is_mapped:
            place = read.alignment.position
            assert (place.reference_name, place.position) == (segment.reference_name, segment.reference_start)
            cigar = [(unit.operation - 1, unit.operation_length) for unit in read.alignment.cigar]
            assert cigar == (segment.cigartuples or [])


def test_valid_sam_has_the_records_that_htslib_sees(specs, tmp_path):
    paths = sorted(specs.glob("sam/passed/*.sam"))
    assert len(paths) == 81
    for path in paths:
        ours = list(SamReader(path, parse_aux_fields=True))
        assert_same_reads(ours, pysam.AlignmentFile(path, check_sq=False).fetch(until_eof=True))
        assert (
            list(SamReader(through_tfrecords(path, tmp_path / "back.bam"), parse_aux_fields=True)) == ours
        ), path


def test_valid_cram_has_the_records_of_its_sam(specs):
    paths = sorted(specs.glob("cram/3.0/passed/*.cram"))
    assert len(paths) == 20
    for path in paths:
        assert list(SamReader(path, ref_path=specs / "cram" / "ce.fa")) == list(
            SamReader(path.with_suffix(".sam"))
        ), path
    assert sum(1 for _ in SamReader(specs / "cram" / "3.1" / "passed" / "level-2.cram")) == 20000


def test_invalid_files_are_read_or_refused_with_one_error(specs, cli):
    paths = [
        *specs.glob("vcf/*/failed/*.vcf"),
        *specs.glob("sam/failed/*.sam"),
        *specs.glob("cram/*/failed/*.cram"),
    ]
    assert len(paths) == 333
    for path in paths:
        status, _, error = cli("view", path)
        errors = [line for line in error.splitlines() if not line.startswith("Warning")]
        assert (status, len(errors)) in ((0, 0), (2, 1)), path
