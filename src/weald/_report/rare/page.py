"""The page of a study of rare variants."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from weald._files import StrPath
from weald._report.formatting import clipped, counted, number
from weald._report.listings import Listing
from weald._report.page import FigureFiles, write_page
from weald._report.rare import figures as drawn
from weald._report.rare import words
from weald._stats.significance import LEVEL
from weald._study.rare import RareFindings

_LEAST_GENES, _MOST_GENES, _MOST_VIEWS, _MOST_VARIANTS = 25, 1000, 12, 10
_TEXT: Callable[[Any], str] = lambda text: clipped(text, 60)  # noqa: E731
_P: Callable[[Any], str] = lambda p: number(p, 2)  # noqa: E731
_WHOLE: Callable[[Any], str] = "{:,}".format
_SHARED = {
    "carriers": ("Carriers", _WHOLE),
    "cases": ("Cases", _WHOLE),
    "beta": ("Effect", number),
    "se": ("SE", _P),
}
_GENE_COLUMNS = (
    {"gene": ("Gene", _TEXT), "chrom": ("Chr", _TEXT), "mask": ("Mask", _TEXT), "bin": ("Up to", _TEXT)}
    | {"variants": ("Variants", _WHOLE), **_SHARED}
    | {"p_burden": ("Burden", _P), "p_skat": ("SKAT", _P), "p_uncollapsed": ("Uncollapsed", _P)}
    | {"p_acat": ("ACAT", _P), "p": ("p", _P), "q": ("q", _P)}
)
_VARIANT_COLUMNS = (
    {"variant": ("Variant", _TEXT), "pos": ("Position", _WHOLE), "alleles": ("REF/ALT", _TEXT)}
    | {"category": ("Category", _TEXT), **_SHARED}
    | {"p": ("p", _P), "p_without": ("Gene's p without it", _P)}
)


def write_report(findings: RareFindings, path: StrPath, figures: FigureFiles | None = None) -> None:
    """Write the report at `path`, which the caller stages."""
    rows = findings.genes.slice(0, min(max(findings.significant, _LEAST_GENES), _MOST_GENES)).to_pylist()
    explained = [
        (row, words.drivers_of(findings, row["gene"]))
        for row in rows[: max(findings.significant, 1)][:_MOST_VIEWS]
    ]
    overview, check = drawn.manhattan(findings), drawn.qq(findings)
    views = [
        (drawn.along_gene(row, variants, rank), _variants(findings, row, variants, rank))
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
    heads, cells = _cells(findings, _GENE_COLUMNS, rows)
    return Listing(
        "genes", "Genes", caption, heads, cells, [at < findings.significant for at in range(len(rows))]
    )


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
    return Listing(
        f"variants-{rank}", title, caption, *_cells(findings, _VARIANT_COLUMNS, rows), [False] * len(rows)
    )


def _cells(
    findings: RareFindings,
    columns: Mapping[str, tuple[str, Callable[[Any], str]]],
    rows: Sequence[Mapping[str, Any]],
) -> tuple[list[tuple[str, bool]], list[list[tuple[str, object]]]]:
    shown = {name: how for name, how in columns.items() if any(row.get(name) is not None for row in rows)}
    heads = [
        ("Events" if name == "cases" and not findings.task.classes else head, write is not _TEXT)
        for name, (head, write) in shown.items()
    ]
    return heads, [
        [
            ("", "") if row[name] is None else (write(row[name]), "" if write is _TEXT else row[name])
            for name, (_, write) in shown.items()
        ]
        for row in rows
    ]
