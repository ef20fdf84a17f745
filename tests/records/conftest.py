import random

import pytest

VCF = """\
##fileformat=VCFv4.3
##FILTER=<ID=low,Description="A \\"low\\" call, maybe">
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">
##INFO=<ID=DB,Number=0,Type=Flag,Description="Known",Source="dbSNP",Version="150">
##INFO=<ID=END,Number=1,Type=Integer,Description="End">
##INFO=<ID=NOTE,Number=.,Type=String,Description="Notes">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
##FORMAT=<ID=FT,Number=.,Type=String,Description="Filters">
##FORMAT=<ID=GL,Number=G,Type=Float,Description="Likelihoods">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred likelihoods">
##ALT=<ID=DEL,Description="Deletion">
##source=test
##contig=<ID=chr1,length=100000,assembly=v1>
##contig=<ID=chr2,length=5000>
##contig=<ID=empty,length=10>
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT ann bé
chr1 100 rs1;rs2 a t,G 0.1 PASS AF=0.12345678,.;DP=7;DB;NOTE=x,y GT:AD:PL 0|1:3,.,1:53,3,61,7,8,9 ./.:.:.
chr1 200 . ACGT A . low . GT:DS:FT:GL 1:0.987654321:a,b:-0.25,0 0/0/1/1:.:.:.
chr1 300 . N <DEL> 0 . END=900 GT 0/1 .
chr2 50 . C . 12 . DP=. DS 1.5 0
"""
SAM = """\
@HD VN:1.6 SO:coordinate
@SQ SN:chr1 LN:120
@SQ SN:chr2 LN:60
@RG ID:g SM:cow PI:300
@PG ID:p PN:aligner
@CO hello
pair 99 chr1 11 60 2S4M1D2M = 41 34 ACGTACGT IIIIHHHH NM:i:1 XF:f:0.12345678 ML:B:C,5 XU:i:4000000000
duplicate 1024 chr1 21 60 4M * 0 0 ACGT IIII OQ:Z:!!5I
failed 512 chr1 22 60 4M * 0 0 ACGT *
secondary 256 chr1 23 60 4M * 0 0 * *
supplementary 2064 chr1 24 60 4M * 0 0 ACGT IIII
astray 65 chr1 25 60 4M chr2 5 0 ACGT IIII
pair 147 chr1 41 60 4M = 11 -34 ACGT IIII XS:A:+
doubtful 0 chr2 5 3 4M * 0 0 ACGT IIII
unmapped 4 * 0 0 * * 0 0 ACGT IIII
"""
FASTA = ">chr1 the first\n" + ("ACGTacgtNN" * 6 + "\n") * 2 + ">chr2\n" + "GATTACAGAT" * 6 + "\n"
TEXTS = {
    "vcf": "".join(line if line[:2] == "##" else line.replace(" ", "\t") for line in VCF.splitlines(True)),
    "sam": SAM.replace(" ", "\t"),
    "fasta": FASTA,
    "fastq": "@r1 lane 2\nACGT\n+\n@III\n@r2\nGG\n+\n!~\n",
    "bed": "chr1\t10\t20\tfirst gene\t1.5\t+\nchr2\t0\t5\tsecond\t0\t.\n",
    "bedgraph": "chr1\t10\t20\t0\nchr1\t20\t30\t-1.25\n",
    "gff3": "##gff-version 3\n##sequence-region chr1 1 120\n"
    "chr1\tsrc\tgene\t1\t90\t0.1\t-\t.\tID=g1;Name=A%3BB;Alias=x,y\nchr1\t.\tCDS\t5\t9\t.\t.\t2\t.\n",
}


@pytest.fixture
def sample(tmp_path):
    """Write the small file of a format, or the given text, and give its path."""

    def write(suffix, text=None):
        path = tmp_path / f"sample.{suffix}"
        path.write_bytes((TEXTS[suffix] if text is None else text).encode())
        return path

    return write


@pytest.fixture(scope="session")
def long_files(tmp_path_factory):
    """A folder of indexed files with 3,000 records each, which span several compressed blocks."""
    from weald import records

    folder, rng = tmp_path_factory.mktemp("long"), random.Random(1)
    words = ["".join(rng.choices("ACGT", k=60)) for _ in range(3000)]
    head = TEXTS["vcf"].partition("chr1\t100")[0]
    lines = (f"chr1\t{10 * n + 1}\t.\t{word}\tA\t.\t.\t.\tGT\t0/1\t1/1\n" for n, word in enumerate(words))
    (folder / "x.vcf").write_bytes((head + "".join(lines)).encode())
    lines = (f"r{n}\t0\tchr1\t{10 * n + 1}\t9\t60M\t*\t0\t0\t{word}\t*\n" for n, word in enumerate(words))
    (folder / "x.sam").write_text("@SQ\tSN:chr1\tLN:40000\n" + "".join(lines))
    (folder / "ref.fa").write_text(">chr1\n" + "ACGT" * 10000 + "\n")
    for source, target in [("vcf", "vcf.gz"), ("vcf", "bcf"), ("sam", "bam"), ("sam", "cram")]:
        records.convert(folder / f"x.{source}", folder / f"x.{target}", ref_path=folder / "ref.fa")
        records.build_index(folder / f"x.{target}")
    return folder
