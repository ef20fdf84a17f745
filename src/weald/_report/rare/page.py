"""The page of a study of rare variants."""

from collections.abc import Mapping
from typing import Any

from weald._files import StrPath
from weald._report.formatting import clipped, counted
from weald._report.page import FigureFiles, write_page
from weald._report.rare import figures as drawn
from weald._report.rare import words
from weald._report.tables import ERROR, NUMBER, P_VALUE, TEXT, WHOLE, Columns, Listing, Writer
from weald._stats.significance import LEVEL
from weald._study.rare import RareFindings

_LEAST_GENES, _MOST_GENES, _MOST_VIEWS, _MOST_VARIANTS = 25, 1000, 12, 10
_SHARED: dict[str, tuple[str, Writer]] = {
    "carriers": ("Carriers", WHOLE),
    "cases": ("Cases", WHOLE),
    "beta": ("Effect", NUMBER),
    "se": ("SE", ERROR),
}
_GENE_COLUMNS = (
    {"gene": ("Gene", TEXT), "chrom": ("Chr", TEXT), "mask": ("Mask", TEXT), "bin": ("Up to", TEXT)}
    | {"variants": ("Variants", WHOLE), **_SHARED}
    | {
        "p_burden": ("Burden", P_VALUE),
        "p_skat": ("SKAT", P_VALUE),
        "p_uncollapsed": ("Uncollapsed", P_VALUE),
    }
    | {"p_acat": ("ACAT", P_VALUE), "p": ("p", P_VALUE), "q": ("q", P_VALUE)}
)
_VARIANT_COLUMNS = (
    {"variant": ("Variant", TEXT), "pos": ("Position", WHOLE), "alleles": ("REF/ALT", TEXT)}
    | {"category": ("Category", TEXT), **_SHARED}
    | {"p": ("p", P_VALUE), "p_without": ("Gene's p without it", P_VALUE)}
)


def write_report(findings: RareFindings, path: StrPath, figures: FigureFiles | None = None) -> None:
    """Write the report at `path`, which the caller stages."""
    rows = findings.genes.slice(0, min(max(findings.significant, _LEAST_GENES), _MOST_GENES)).to_pylist()
    explained = [
        (row, words.drivers_of(findings, row["gene"]))
        for row in rows[: max(findings.significant, 1)][:_MOST_VIEWS]
    ]
    overview, check = drawn.manhattan(findings), drawn.qq(findings)
    kinds = list(dict.fromkeys(own["category"] for _, variants in explained for own in variants))
    views = [
        (drawn.along_gene(row, variants, rank, kinds), _variants(findings, row, variants, rank))
        for rank, (row, variants) in enumerate(explained, 1)
        if variants
    ]
    write_page(
        "rare.html",
        path,
        [*filter(None, [overview, check]), *(plot for plot, _ in views)],
        figures,
        title=clipped(findings.trait, 80),
        sizes=[
            counted(len(findings.observed), "sample"),
            counted(findings.variants, "rare variant"),
            counted(len(findings.genes), "gene"),
        ],
        summary=words.summary(findings),
        notes=findings.notes,
        overview=overview,
        genes=_genes(findings, rows),
        views=views,
        check=check,
        methods=words.methods(findings),
        digest=None,
    )


def _genes(findings: RareFindings, rows: list[dict[str, Any]]) -> Listing:
    caption = "Each gene with its best mask and bin. The effect is the burden's, for one rare allele."
    caption += " p joins all the gene's tests."
    caption += f" Shaded rows have q ≤ {LEVEL}." * bool(findings.significant)
    caption += f" These are the best {len(rows):,} of {len(findings.genes):,}." * (
        len(rows) < len(findings.genes)
    )
    rows = [row | {"bin": words.bin_name(findings, row["max_freq"])} for row in rows]
    marked = [at < findings.significant for at in range(len(rows))]
    return Listing.of("genes", "Genes", caption, _headed(findings, _GENE_COLUMNS), rows, marked)


def _variants(
    findings: RareFindings, gene: Mapping[str, Any], variants: list[dict[str, Any]], rank: int
) -> Listing:
    rows = [
        row | {"alleles": f"{clipped(row['ref'], 10)}/{clipped(row['alt'], 10)}"}
        for row in variants[:_MOST_VARIANTS]
    ]
    rows = [row | {"category": None if row["category"] == "NULL" else row["category"]} for row in rows]
    caption = f"These are the first {len(rows)} of {len(variants):,}. drivers.tsv has all." * (
        len(rows) < len(variants)
    )
    title = f"The variants of {clipped(gene['gene'])}"
    return Listing.of(f"variants-{rank}", title, caption, _headed(findings, _VARIANT_COLUMNS), rows)


def _headed(findings: RareFindings, columns: Columns) -> Columns:
    return {**columns, "cases": ("Cases" if findings.task.classes else "Events", WHOLE)}
