"""Real cohorts, with default settings, give the answers that are known for them."""

import numpy as np
import pytest

import weald

HIPSTER = ["rs2218065", "rs4410790", "rs1363387", "rs4864809"]
EDAR, SLC45A2, DUFFY = "rs3827760", "rs16891982", "rs2814778"
RICE_GENES = {
    "amylose_content": ("6", 1_764_762, 200_000),
    "plant_height": ("1", 38_578_456, 500_000),
    "seed_length": ("3", 16_730_000, 500_000),
}


@pytest.fixture(scope="module")
def regions(shared_data):
    folder = shared_data / "cohorts/g1k_regions"
    return weald.read_genotypes(folder / "genotypes.vcf.gz"), folder / "pheno.csv"


def first(table, count):
    return table["variant"][:count].to_pylist()


def rice(shared_data, trait, **options):
    folder = shared_data / "cohorts/rice_44k"
    return weald.fit(folder / "rice.bed", pheno=folder / "pheno.csv", pheno_name=trait, **options)


def leads(table, trait):
    (chrom, pos, flank), best = RICE_GENES[trait], table[:1].to_pylist()[0]
    return best["chrom"] == chrom and abs(best["pos"] - pos) <= flank


def test_each_hipster_variant_or_a_proxy_is_in_the_top_ten(regions):
    genotypes, pheno = regions
    top = first(weald.fit(genotypes, pheno=pheno, pheno_name="hipster").importance, 10)
    names = genotypes.names.to_pylist()
    r2 = np.corrcoef(genotypes.codes([names.index(name) for name in HIPSTER + top]))[:4, 4:] ** 2
    assert (r2.max(axis=1) > 0.9).all()


def test_the_hipster_variants_lie_in_four_significant_loci(regions):
    """With few trees and no rare variants, since there are a hundred refits."""
    genotypes, pheno = regions
    options = {"permutations": 100, "trees": 25, "maf": 0.01}
    loci = weald.fit(genotypes, pheno=pheno, pheno_name="hipster", **options).loci
    significant = [locus for locus in loci.to_pylist() if locus["p_genome"] <= 0.05]
    places = [row for row in genotypes.variants.to_pylist() if row["id"] in HIPSTER]
    for place in places:
        assert any(
            locus["chrom"] == place["chrom"] and locus["start"] <= place["pos"] <= locus["end"]
            for locus in significant
        )
    assert len({place["chrom"] for place in places}) == 4


def test_edar_is_first_for_east_asian(regions):
    assert first(weald.fit(regions[0], pheno=regions[1], pheno_name="east_asian").importance, 1) == [EDAR]


def test_slc45a2_and_duffy_are_in_the_top_three_for_superpopulation(shared_data):
    folder = shared_data / "cohorts/g1k_aisnp"
    result = weald.fit(folder / "kidd.vcf", pheno=folder / "pheno.csv", pheno_name="superpopulation")
    assert {SLC45A2, DUFFY} <= set(first(result.importance, 3))
    assert result.summary["oob_error"] < 0.05


def test_waxy_is_first_for_amylose(shared_data):
    assert leads(rice(shared_data, "amylose_content").importance, "amylose_content")


@pytest.mark.parametrize("pcs", [0, 4])
@pytest.mark.parametrize("trait", RICE_GENES)
def test_each_rice_gene_keeps_a_row(shared_data, trait, pcs):
    """As a signal, or else as the forest's first locus."""
    (chrom, pos, flank), loci = RICE_GENES[trait], rice(shared_data, trait, pcs=pcs).loci.to_pylist()
    rows = [row for row in loci if row["status"] != "ranked"]
    rows.append(max(loci, key=lambda row: row["importance"]))
    assert any(row["chrom"] == chrom and row["start"] - flank <= pos <= row["end"] + flank for row in rows)


def test_gs3_has_a_credible_set(shared_data):
    folder = shared_data / "cohorts/rice_44k"
    found = weald.assoc(folder / "rice.bed", pheno=folder / "pheno.csv", pheno_name="seed_length")
    assert "id3008338" in found.sets["variant"].to_pylist()


def test_one_substitution_explains_the_yeast_cross(shared_data):
    folder = shared_data / "cohorts/yeast_pmr1"
    found = weald.assoc(folder / "yeast.bed", pheno=folder / "pheno.csv")
    (row,) = [row for row in found.loci.to_pylist() if row["chrom"] == "chrVII"]
    assert (row["pos"], row["status"]) == (188_827, "resolved") and row["variants"] <= 5


def test_one_tall_line_is_no_signal_for_ear_height(shared_data):
    folder = shared_data / "cohorts/maize_282"
    found = weald.assoc(
        folder / "mdp_genotype_test.hmp.txt.gz", pheno=folder / "mdp_traits.txt.gz", pheno_name="EarHT"
    )
    rare = [
        row
        for row in found.assoc.to_pylist()
        if row["p"] and min(row["alt_freq"], 1 - row["alt_freq"]) < 0.01
    ]
    assert rare and min(row["q"] for row in rare) > 0.05
