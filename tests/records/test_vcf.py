import math
import struct

import pysam
import pytest
from cohorts import write_vcf
from hypothesis import given
from hypothesis import strategies as st

from weald import records
from weald._errors import InputError
from weald.records import Range, VcfReader, VcfWriter
from weald.records._wire import plain_values


def single(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def info(message):
    return {key: plain_values(values) for key, values in message.info.items()}


def written(path, header, variants, **options):
    with VcfWriter(path, header, **options) as writer:
        for variant in variants:
            writer.write(variant)
    return path


def test_fields(sample):
    first, second, deletion, bare = VcfReader(sample("vcf"))
    assert (first.reference_name, first.start, first.end, first.names) == ("chr1", 99, 100, ["rs1", "rs2"])
    assert (first.reference_bases, first.alternate_bases, first.filter) == ("A", ["T", "G"], ["PASS"])
    assert [variant.quality for variant in (first, second, deletion)] == [single(0.1), -1, 0]
    assert info(first) == {"AF": [single(0.12345678), None], "DP": [7], "DB": [True], "NOTE": ["x,y"]}
    assert (deletion.end, info(deletion)) == (900, {"DB": [False]})
    ann, other = first.calls
    assert (ann.genotype, ann.is_phased, info(ann)) == ([0, 1], True, {"AD": [3, None, 1]})
    assert ann.genotype_likelihood == [-5.3, -0.3, -6.1, -0.7, -0.8, -0.9]
    assert other == records.VariantCall(call_set_name="bé", genotype=[-1, -1])
    assert [call.genotype for call in second.calls] == [[1], [0, 0, 1, 1]]
    assert [info(call) for call in second.calls] == [
        {"DS": [single(0.987654321)], "FT": ["a", "b"]},
        {"FT": ["."]},
    ]
    assert (bare.alternate_bases, bare.calls[0].genotype, info(bare.calls[0])) == ([], [], {"DS": [1.5]})


def test_header(sample):
    header = VcfReader(sample("vcf")).header
    assert (header.fileformat, header.sample_names) == ("VCFv4.3", ["ann", "bé"])
    assert header.contigs[0] == records.ContigInfo(name="chr1", n_bases=100000, extra={"assembly": "v1"})
    assert header.filters[1].description == 'A "low" call, maybe'
    assert (header.infos[2].source, header.infos[2].version, header.extras[0].value) == (
        "dbSNP",
        "150",
        "test",
    )


numbers = st.one_of(st.just("."), st.floats(width=32, allow_nan=False).map(repr))
integers = st.one_of(st.just("."), st.integers(-(2**31) + 8, 2**31 - 1).map(str))
genotypes = st.builds(
    str.join, st.sampled_from("/|"), st.lists(st.sampled_from(".01"), min_size=1, max_size=4)
)
calls = st.tuples(genotypes, st.lists(integers, min_size=1, max_size=3).map(",".join), numbers).map(":".join)


@given(st.lists(st.tuples(numbers, numbers, integers, calls, calls), min_size=1, max_size=6))
def test_values_equal_those_that_pysam_gives_and_survive_writing(tmp_path_factory, long_files, rows):
    folder = tmp_path_factory.mktemp("vcf")
    head = (long_files / "x.vcf").read_bytes().partition(b"chr1\t1\t")[0]
    lines = ["chr1\t5\t.\tA\tC\t{}\t.\tAF={};DP={}\tGT:AD:DS\t{}\t{}\n".format(*row) for row in rows]
    (folder / "a.vcf").write_bytes(head + "".join(lines).encode())
    variants = list(VcfReader(folder / "a.vcf"))
    for ours, theirs in zip(variants, pysam.VariantFile(folder / "a.vcf"), strict=True):
        assert ours.quality == (-1 if theirs.qual is None else theirs.qual)
        assert info(ours) == {"AF": list(theirs.info["AF"]), "DP": [theirs.info["DP"]], "DB": [False]}
        for call, expected in zip(ours.calls, theirs.samples.values(), strict=True):
            assert call.genotype == [-1 if allele is None else allele for allele in expected["GT"]]
            kept = {key: list(expected[key]) for key in ("AD", "DS") if set(expected[key]) != {None}}
            assert info(call) == kept
    assert (
        list(VcfReader(written(folder / "b.vcf", VcfReader(folder / "a.vcf").header, variants))) == variants
    )


@pytest.mark.parametrize(
    "options",
    [
        {"excluded_info_fields": ["AF", "DB"], "excluded_format_fields": ["AD", "GT"]},
        {"excluded_format_fields": "PL"},
        {"excluded_format_fields": ["GL"], "store_gl_and_pl_in_info_map": True},
        {"store_gl_and_pl_in_info_map": True},
    ],
)
def test_options_act_alike_on_tfrecords(sample, tmp_path, options):
    records.convert(sample("vcf"), tmp_path / "x.tfrecord")
    native = list(VcfReader(sample("vcf"), **options))
    assert native == list(VcfReader(tmp_path / "x.tfrecord", **options)) != list(VcfReader(sample("vcf")))


@pytest.mark.parametrize("name", ["x.vcf", "x.bcf", "x.tfrecord"])
def test_writer_options(sample, tmp_path, name):
    reader = VcfReader(sample("vcf"))
    variant = next(reader)
    variant.quality = 12.54
    options = {"round_qualities": True, "excluded_info_fields": ["AF"], "excluded_format_fields": ["AD"]}
    (back,) = VcfReader(written(tmp_path / name, reader.header, [variant], **options))
    assert (back.quality, sorted(back.info), info(back.calls[0])) == (12.5, ["DB", "DP", "NOTE"], {})
    assert "AF" in variant.info


def test_likelihoods_are_written_as_the_header_declares(sample, tmp_path):
    reader = VcfReader(sample("vcf"))
    variant = next(reader)
    variant.calls[0].genotype_likelihood[:] = [-0.1, -0.3, -0.79, math.nan]
    text = written(tmp_path / "x.vcf", reader.header, [variant], exclude_header=True).read_text()
    assert text.split("\t")[8:10] == ["GT:AD:GL:PL", "0|1:3,.,1:-0.1,-0.3,-0.79,.:0,2,6,."]
    kept = list(VcfReader(sample("vcf"), store_gl_and_pl_in_info_map=True))
    path = written(tmp_path / "y.vcf", reader.header, kept, retrieve_gl_and_pl_from_info_map=True)
    assert list(VcfReader(path)) == list(reader.iterate())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"reference_name": "chr9"}, "contig 'chr9'"),
        ({"filter": ["odd"]}, "filter 'odd'"),
        ({"info": {"NEW": {"values": [{"int_value": 1}]}}}, "INFO key 'NEW'"),
        ({"info": {"NOTE": {"values": [{"string_value": "a;DB"}]}}}, "%3B"),
        ({"calls": [{"call_set_name": "third"}]}, "samples"),
        ({"names": ["a\tb"]}, "tab"),
    ],
)
def test_what_cannot_be_written(sample, tmp_path, change, cause):
    reader = VcfReader(sample("vcf"))
    variant = next(reader)
    variant.MergeFrom(records.Variant(**change))
    with pytest.raises(InputError, match=f"record 1: .*{cause}"):
        written(tmp_path / "x.vcf", reader.header, [variant])


def test_a_value_of_the_wrong_type_stops_bcf(sample, tmp_path, capfd):
    reader = VcfReader(sample("vcf"))
    variants = list(reader)
    variants[1].calls[0].info["AD"].values.add(string_value="many")
    with pytest.raises(InputError, match=r"record 2: .*Type"):
        written(tmp_path / "x.bcf", reader.header, variants)
    assert [path.name for path in tmp_path.iterdir()] == ["sample.vcf"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("target", ["y.vcf", "y.bcf"])
def test_undeclared_names_survive_conversion(sample, tmp_path, target):
    head = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts\n"
    lines = "1\t5\t.\tA\t<INS>\t.\tq\tAF=0.10;X\tGT:DP\t0/1:7\n2\t5\t.\tA\tt]chr1:5]\t.\t.\tEND=9\tGT\t1\n"
    records.convert(sample("vcf", head + lines), tmp_path / target)
    first, second = VcfReader(tmp_path / target)
    assert (first.end, info(first), second.end) == (5, {"AF": ["0.10"], "X": [True]}, 9)
    assert second.alternate_bases == ["T]chr1:5]"]
    assert [first, second] == list(VcfReader(tmp_path / "sample.vcf"))


def test_a_header_for_a_file_without_one(sample, tmp_path):
    reader = VcfReader(sample("vcf"))
    path = written(tmp_path / "x.vcf.gz", reader.header, reader, exclude_header=True, exact_likelihoods=True)
    assert list(VcfReader(path, header=reader.header)) == list(reader)
    with pytest.raises(InputError, match="give a header"):
        VcfReader(path)


@pytest.mark.parametrize(("name", "csi"), [("x.vcf.gz", False), ("x.vcf.gz", True), ("x.bcf", True)])
def test_queries(sample, tmp_path, name, csi):
    records.convert(sample("vcf"), tmp_path / name)
    reader = VcfReader(tmp_path / name)
    with pytest.raises(InputError, match="bcftools index"):
        reader.query("chr1")
    assert records.build_index(tmp_path / name, csi=csi).suffix == (".csi" if csi else ".tbi")
    regions = ["chr1", "chr1:203", "chr1:204-299", "chr1:900-", "empty", "chr1:5,000,000,000-6,000,000,000"]
    found = [reader.query(region) for region in [*regions, Range(reference_name="chr1", start=99, end=100)]]
    assert [[variant.start for variant in one] for one in found] == [
        [99, 199, 299],
        [199],
        [],
        [299],
        [],
        [],
        [99],
    ]
    for region in (
        "1",
        Range(reference_name="chr1", start=5, end=5),
        Range(reference_name="chr1", start=-1, end=5),
    ):
        with pytest.raises(InputError):
            reader.query(region)


@pytest.mark.parametrize("lost", [2, 3, 4, 5, 8, 11, 13, 20, 70])
def test_text_cut_inside_its_last_line(sample, long_files, lost):
    text = "".join((long_files / "x.vcf").read_text(encoding="utf-8").splitlines(True)[:21])
    reader = VcfReader(sample("vcf", text[:-lost]))
    assert next(reader).start == 0
    with pytest.raises(InputError, match="record 2"):
        next(reader)


def test_sample_names_of_any_lengths_stay_as_they_are(tmp_path):
    names = ["a", "bé", "c" * 130, "d" * 20_000]
    path = write_vcf(tmp_path / "a.vcf", [[0, 1, 2, 1]], names)
    with VcfReader(path) as reader:
        calls = next(reader).calls
    assert [call.call_set_name for call in calls] == names
    assert [sum(call.genotype) for call in calls] == [0, 1, 2, 1]
