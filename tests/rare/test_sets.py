"""Genes and masks from REGENIE's files, from a VCF's annotations, and from a file of genes."""

import gzip

import numpy as np
import pysam
import pytest
from cohorts import write_vcf
from rare.exomes import COMMON, EXOME, NOISE, SAMPLES, widest
from relatives import held

from weald import InputError
from weald._rare.sets.consequences import CATEGORIES, Annotated

ANNOTATIONS = "g0_0 A LoF\ng0_7 A LoF\ng0_6 A missense\ng0_5 A synonymous\ng1_2 B missense\n"
SET_LIST = "A 1 1 g0_0,g0_5,g0_6,g0_7,g0_1\nB 2 1001 g1_2\n"
MASKS = "M1 LoF\nM2 LoF,missense\n"
EXPECTED = [("A", "M1", 1), ("A", "M1", 2), ("A", "M2", 1), ("A", "M2", 3), ("B", "M2", 1)]


def listed(result):
    return [(row["gene"], row["mask"], row["variants"]) for row in result.rare.to_pylist()]


@pytest.fixture
def regenie(save):
    def run(annotations=ANNOTATIONS, sets=SET_LIST, masks=MASKS, **more):
        texts = {"anno_file": annotations, "set_list": sets, "mask_def": masks}
        return EXOME.rare(
            NOISE, **{name: save(text, name) for name, text in texts.items() if text is not None}, **more
        )

    return run


def test_each_mask_and_bin_has_its_variants(regenie):
    assert listed(regenie()) == listed(regenie(sets=None)) == EXPECTED
    rows = regenie(masks="M NULL,lof\n", aaf_bins="0.01,0.001").rare.to_pylist()
    assert [(row["max_freq"], row["variants"]) for row in rows] == [(0.5 / SAMPLES, 2), (0.001, 2), (0.01, 3)]
    assert {mask for _, mask, _ in listed(regenie(masks=None))} == {"LoF", "missense", "synonymous", "all"}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(" ", "\t").replace("\n", "\r\n"),
        lambda text: text.replace(" ", ","),
        lambda text: "# made by hand\n\n" + text.replace(",", ", "),
        lambda text: "".join('"' + line.replace(" ", '";"') + '"\n' for line in text.splitlines()),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text + text,
        lambda text: text.replace(" ", "\t").replace("LoF", "loss of function").replace(",", ", "),
    ],
)
def test_files_as_people_save_them(regenie, saved):
    assert regenie(*map(saved, (ANNOTATIONS, SET_LIST, MASKS))).rare == regenie().rare


def test_places_for_names_a_header_weights_and_domains(regenie):
    by_place = "variant gene category\n" + ANNOTATIONS.replace("g0_7", "chr1:8:a:g").replace(
        "g1_2", "2_1003_A_G"
    )
    assert listed(regenie(by_place)) == listed(regenie(ANNOTATIONS.replace("\n", " 0.5\n"))) == EXPECTED
    domains = "g0_6 A head LoF\ng0_7 A tail LoF\n"
    assert listed(regenie(domains, masks="M LoF")) == [("A", "M", 2), ("A", "head.M", 1), ("A", "tail.M", 1)]


def test_unknown_variants_are_counted(regenie):
    found = regenie(ANNOTATIONS + "rs1 A LoF\nrs2 C LoF\n")
    assert listed(found) == EXPECTED and found.summary["unknown_variants"] == 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"annotations": "rs1 A LoF\n"}, "anno_file: it names no variant in use. It has 'rs1'"),
        ({"annotations": ""}, "names no variant"),
        ({"annotations": "g0_0 A LoF\ng0_1 A\n"}, "line 2: it has too few fields"),
        (
            {"annotations": ANNOTATIONS.replace(" A ", " C ").replace(" B ", " D ")},
            "no variant is in the categories",
        ),
        ({"sets": "A 1 1 rs1,rs2\n"}, "set_list: it names no variant"),
        ({"sets": "A 1 g0_0 g0_1\n"}, "line 1: 'g0_0' is not a position"),
        ({"masks": "M1 pLoF\n"}, "no variant is in the categories 'pLoF'"),
        ({"masks": "M1 LoF\nM1 missense\n"}, "line 2: an earlier mask is named 'M1'"),
        ({"aaf_bins": "5"}, "--aaf-bins takes frequencies"),
        ({"aaf_bins": 1e-5}, "The rarest has 0.000556. Raise --aaf-bins"),
        ({"annotations": None, "sets": None}, "Nothing says which variants make up a gene"),
    ],
)
def test_bad_input_names_its_cause(regenie, given, message):
    with pytest.raises(InputError, match=message):
        regenie(**given)


def test_a_file_of_genes_alone(save):
    gff = "##gff-version 3\n" + "".join(
        f"chr1\t.\t{kind}\t{first}\t{last}\t.\t+\t0\tName=A\n"
        for kind, first, last in (("gene", 3, 12), ("CDS", 5, 7))
    )
    found = EXOME.rare(NOISE, genes=save(gff, "a.gff3"))
    assert listed(found) == [("A", "coding", 3), ("A", "all", 2), ("A", "all", 10)]
    assert (widest(found, "A")["start"], widest(found, "A")["end"]) == (3, 12)
    codes = EXOME.codes.copy()
    codes[COMMON + 6] = 2 - codes[COMMON + 6]  # where REF is the rare allele, it counts
    exons = save("1\t2\t8\tA\n1\t6\t12\tA\n", "a.bed")
    assert widest(EXOME.rare(NOISE, held(codes, EXOME.rows), genes=exons), "A")["p_burden"] == pytest.approx(
        widest(found, "A")["p_burden"]
    )


VEP = '##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|SYMBOL|Gene|SIFT|LoF">'
SNPEFF = (
    "##INFO=<ID=ANN,Number=.,Type=String,Description=\"Functional annotations: 'Allele | Annotation | "
    "Annotation_Impact | Gene_Name | Gene_ID' \">"
)


@pytest.mark.parametrize(
    ("header", "alleles", "info", "expected"),
    [
        (VEP, "A G", "AC=1;CSQ=G|intron_variant|X|,G|stop_gained&splice_region_variant|X|", "G X LoF"),
        (VEP, "A G", "CSQ=G|missense_variant||E1|deleterious(0),G|upstream_gene_variant|Y|", "G E1 damaging"),
        (VEP, "A G", "CSQ=G|stop_gained|X|||LC,G|synonymous_variant|Y|", "G X damaging,G Y synonymous"),
        (VEP, "A G,T", "CSQ=T|missense_variant|X||tolerated(1),G|stop_lost|X|", "G X LoF,T X missense"),
        (VEP, "AT A,ATT", "CSQ=-|frameshift_variant|X|,TT|intron_variant|X|", "A X LoF,ATT X other"),
        (VEP, "A AA,AAA", "CSQ=A|frameshift_variant|X|,AA|inframe_insertion|X|", "AA X LoF,AAA X missense"),
        (VEP, "A T", "CSQ=G|stop_gained|X|,T|splice_donor_region_variant|X|", "T X other"),
        (
            SNPEFF,
            "AT A,ATT",
            "ANN=A|frameshift_variant|HIGH|X|E,ATT|intergenic_region|MODIFIER|X-Y|E",
            "A X LoF",
        ),
    ],
)
def test_each_allele_gets_its_worst_consequence(save, header, alleles, info, expected):
    record = "\t".join(["1", "5", ".", *alleles.split(), ".", ".", info])
    path = save(f"##fileformat=VCFv4.2\n{header}\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n{record}\n")
    assert (
        ",".join(f"{row[3]} {row[4]} {CATEGORIES[row[5]]}" for row in Annotated.of(path).ranks()) == expected
    )


def test_an_annotated_vcf_needs_no_other_file(tmp_path, save, plink2):
    terms = {
        "g0_0": "stop_gained",
        "g0_7": "frameshift_variant",
        "g0_6": "missense_variant",
        "g0_5": "intron_variant",
    }
    rows = sorted(zip(EXOME.rows, range(len(EXOME.rows)), strict=True))[:40]
    vcf = write_vcf(
        tmp_path / "a.vcf", EXOME.codes[[at for _, at in rows]], variants=[row for row, _ in rows]
    )
    text = vcf.read_text().replace("#CHROM", f"{VEP}\n#CHROM")
    for name, term in terms.items():
        text = text.replace(f"{name}\tA\tG\t.\t.\t.", f"{name}\tA\tG\t.\t.\tCSQ=G|{term}|A|E")
    vcf.write_text(text)
    with (
        pysam.VariantFile(vcf) as source,
        pysam.VariantFile(tmp_path / "a.bcf", "wb", header=source.header) as bcf,
    ):
        for record in source:
            bcf.write(record)
    pgen = f"{plink2('--vcf', vcf, '--make-pgen', 'vzs')}.pgen"
    expected = [
        (gene, {"M1": "LoF", "M2": "LoF+missense"}[mask], count) for gene, mask, count in EXPECTED[:4]
    ]
    for path in (vcf, tmp_path / "a.bcf", save(gzip.compress(text.encode()), "a.vcf.gz"), pgen):
        assert listed(EXOME.rare(NOISE, path)) == expected
    assert listed(EXOME.rare(NOISE, anno_file=vcf)) == expected
    found = EXOME.rare(NOISE, vcf, genes=save("1\t5\t9\tpart\n", "a.bed"))
    assert listed(found) == [
        ("part", "LoF", 1),
        ("part", "LoF+missense", 2),
        ("part", "all", 1),
        ("part", "all", 4),
    ]
    assert np.isfinite(found.rare["p"].to_numpy()).all()
