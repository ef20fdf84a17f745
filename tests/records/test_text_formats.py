import math

import pytest

from weald import records
from weald._errors import InputError
from weald._opening import read_lines
from weald.records import BedReader, FastaReader, GffReader, Range, open_reader


@pytest.mark.parametrize(
    "text",
    [
        "track name=x\nbrowser position chr1:1-9\n# note\n\nchr1\t1\t9\tg\t.\t-\n\t\t\n",
        "chr1  1 9 g 0 -\r",
        'chrom\tstart\tend\tname\tscore\tstrand\n"chr1"\t1\t 9 \t"g"\t0\t"-"\t\n',
    ],
)
def test_bed_as_people_save_it(sample, text):
    reader = BedReader(sample("bed", text))
    assert list(reader) == [records.BedRecord(reference_name="chr1", start=1, end=9, name="g", strand=2)]
    assert reader.header.num_fields == 6


def test_the_first_columns_of_bed(sample, tmp_path):
    records.convert(sample("bed"), tmp_path / "x.tfrecord")
    for path in (sample("bed"), tmp_path / "x.tfrecord"):
        reader = BedReader(path, num_fields=3)
        assert (reader.header.num_fields, next(reader)) == (
            3,
            records.BedRecord(reference_name="chr1", start=10, end=20),
        )
    assert next(BedReader(sample("bed", "1\t2\t3\tpeak\t0\t.\t1.5\t2\t3\t4\n"), num_fields=4)).name == "peak"


def test_gff(sample):
    gene, bare = reader = GffReader(sample("gff3"))
    assert (gene.range, gene.strand, gene.phase) == (Range(reference_name="chr1", start=0, end=90), 2, -1)
    assert gene.attributes == {"ID": "g1", "Name": "A%3BB", "Alias": "x,y"}
    assert (bare.source, bare.score, bare.phase, bare.attributes) == ("", -math.inf, 2, {})
    assert reader.header.sequence_regions == [Range(reference_name="chr1", end=120)]
    assert list(GffReader(sample("gff3"), types={"CDS"})) == [bare]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ID=a; Note=x = y;", {"ID": "a", "Note": "x = y"}),
        ("gene name=a", {"gene name": "a"}),
        ('gene_id "a;b"; level 2; tag "x"; tag "y=z";', {"gene_id": "a;b", "level": "2", "tag": "x,y=z"}),
    ],
)
def test_gff_attributes(sample, text, expected):
    (record,) = GffReader(sample("gff3", f"1\t.\tgene\t1\t2\t.\t?\t.\t{text}\n##FASTA\n>1\nAC\n"))
    assert record.attributes == expected


@pytest.mark.parametrize(
    ("suffix", "line", "cause"),
    [
        ("bed", "chr1\t1e5\t9\tg\t0\t+", "the start is '1e5'"),
        ("bed", "chr1\t9\t1\tg\t0\t+", "before the start"),
        ("bed", "chr1\t1\t9\tg\t1,5\t+", "the score"),
        ("bed", "chr1\t1\t9\tg\t0\tup", "the strand"),
        ("bed", "chr1\t1\t9", "3 columns"),
        ("bed", "chr1\t1\t9\tg\0\t0\t+", "not UTF-8"),
        ("bedgraph", "chr1,1,9,2", "separated by tabs"),
        ("gff3", "chr1\t.\tgene\t0\t9\t.\t.\t.\t.", "1 <= start"),
        ("gff3", "chr1\t.\tgene\t1\t9\t.\t.\t3\t.", "the phase"),
        ("gff3", "chr1\t.\tgene\t1", "9 columns"),
        ("fastq", "r3\nA\n+\nI", "record 3 does not start with '@'"),
        ("fastq", "@r3\nA\n-\nI", "no '[+]'"),
        ("fastq", "@r3\n\n+\n", "no bases"),
        ("fastq", "@r3\nAC\n+\nI", "2 bases but 1"),
        ("fastq", "@r3\nAC", "cut short"),
        ("fasta", "AC>chr3", "'>' is not a base"),
    ],
)
def test_a_bad_line_is_named_after_the_good_records(sample, suffix, line, cause):
    text, found = sample(suffix).read_text(), []
    with pytest.raises(InputError, match=f"line {len(text.splitlines()) + 1}: .*{cause}"):
        found.extend(open_reader(sample(suffix, f"{text}{line}\n")))
    assert len(found) == (1 if suffix == "fasta" else 2)


def test_an_overlong_line_is_refused(sample):
    with pytest.raises(InputError, match="line 1: it is over 10 characters"):
        list(read_lines(sample("bed"), limit=10))


@pytest.mark.parametrize("name", ["x.fa", "x.fa.gz"])
@pytest.mark.parametrize("cache_size", [0, 7, 1000])
def test_fasta_queries(sample, tmp_path, name, cache_size):
    records.convert(sample("fasta"), tmp_path / name)
    with pytest.raises(InputError, match="samtools faidx"):
        FastaReader(tmp_path / name).query("chr1")
    records.build_index(tmp_path / name)
    reader = FastaReader(tmp_path / name, keep_true_case=True, cache_size=cache_size)
    for contig, bases in reader:
        assert (reader.query(contig), reader.contig(contig).n_bases) == (bases, len(bases))
        for start in range(len(bases) - 3):
            assert (
                reader.query(Range(reference_name=contig, start=start, end=start + 4))
                == bases[start : start + 4]
            )
    assert (reader.query("chr1:4-6"), FastaReader(tmp_path / name).query("chr1:4-6")) == ("Tac", "TAC")
    assert [reader.is_valid(region) for region in ("chr2:60", "chr2:60-61", "chr3")] == [True, False, False]
    with pytest.raises(InputError, match="not within chr2:1-60"):
        reader.query("chr2:60-61")


def test_a_cut_fasta_disagrees_with_its_index(sample, capfd):
    path = sample("fasta")
    records.build_index(path)
    path.write_text(path.read_text()[:-10])
    with pytest.raises(InputError, match="cut"):
        list(FastaReader(path))
    with pytest.raises(InputError, match="cut"):
        FastaReader(path).query("chr2")
    assert capfd.readouterr().err == ""
