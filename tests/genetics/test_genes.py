import gzip

import pyarrow as pa
import pytest

from weald._errors import InputError
from weald._genetics.genes import FLANK, read_genes

GFF = """##gff-version 3
Chr01\t.\tchromosome\t1\t900000\t.\t.\t.\tID=Chr01
Chr01\t.\tgene\t100000\t101000\t.\t+\t.\tID=g1;Name=Wx%2C1
Chr01\t.\tmRNA\t100000\t101000\t.\t+\t.\tID=t1;Parent=g1
Chr01\t.\tgene\t110000\t111000\t.\t-\t.\tID=g2
"""
GTF = """1\t.\tgene\t100000\t101000\t.\t+\t.\tgene_id "g1"; gene_name "Wx,1";
1\t.\tgene\t110000\t111000\t.\t-\t.\tgene_id "g2";
"""
BED = "chr1\t99999\t101000\tWx,1\nchr1\t109999\t111000\tg2\nchr1\t110100\t110200\tg2\n"


def loci(*positions, chrom="1"):
    return pa.table(
        {"chrom": [chrom] * len(positions), "pos": positions, "start": positions, "end": positions}
    )


@pytest.mark.parametrize(
    ("name", "text"), [("g.gff3", GFF), ("g.GTF", GTF), ("g.bed", BED), ("g.gff.gz", GFF)]
)
def test_each_locus_names_the_genes_near_it(tmp_path, name, text):
    path = tmp_path / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    genes = read_genes(path, ["1"])
    edges = loci(100_000 - FLANK - 1, 100_000 - FLANK, 109_000, 111_000 + FLANK, 111_001 + FLANK)
    assert genes.at(edges).to_pylist() == [None, "Wx,1", "g2,Wx,1", "g2", None]


def test_a_crowded_locus_names_the_nearest(tmp_path, caplog):
    (tmp_path / "g.bed").write_text("".join(f"1\t{i * 10}\t{i * 10 + 5}\tG{i}\tENSG{i}\n" for i in range(13)))
    genes = read_genes(tmp_path / "g.bed", ["1", "2"])
    (named,) = genes.at(loci(1)).to_pylist()
    assert named.startswith("G0,G1,") and named.endswith(",G9,+3 more")
    assert genes.at(loci(1, chrom="2")).to_pylist() == [None]
    assert "no genes on '2'" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.bed", "NC_000001.11\t5\t9\tA\n", "named 'NC_000001.11', but those of the genotypes are '1'"),
        ("g.gff3", "1\t.\tregion\t1\t9\t.\t+\t.\tID=r\n", "holds no genes"),
        ("g.bed", "1\t5\t9\n", "has 3 columns"),
        ("g.txt", BED, "named .gff3"),
    ],
)
def test_an_unusable_gene_file_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_genes(tmp_path / name, ["1"])


@pytest.mark.parametrize("kind", ["transcript", "exon"])
def test_without_gene_lines_a_gene_spans_the_lines_with_its_id(tmp_path, kind):
    parts = [(500, 600, "G1"), (90_000, 91_000, "G2"), (100, 200, "G1")]
    lines = [
        f'1\tx\t{kind}\t{a}\t{b}\t.\t+\t.\tgene_id "{gene}"; transcript_id "t{a}";\n' for a, b, gene in parts
    ]
    (tmp_path / "g.gtf").write_text("".join(lines))
    genes = read_genes(tmp_path / "g.gtf", ["1"])
    assert (genes.names["1"], genes.spans["1"].tolist()) == (["G1", "G2"], [[100, 600], [90_000, 91_000]])
