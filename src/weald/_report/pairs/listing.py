"""The page's table of pairs."""

from weald._report.formatting import first_genes
from weald._report.tables import P_VALUE, TEXT, WHOLE, Columns, Listing
from weald._stats.significance import LEVEL
from weald._study.pairs.tested import Pairs

LEAST_ROWS, MOST_ROWS = 50, 1000
_COLUMNS: Columns = {
    "rank": ("Rank", WHOLE),
    **{
        f"{name}_{end}": (f"{head} {end.upper()}", write)
        for end in "ab"
        for name, head, write in (
            ("variant", "Variant", TEXT),
            ("chrom", "Chr", TEXT),
            ("pos", "Position", WHOLE),
            ("genes", "Genes", TEXT),
        )
    },
    "r2": ("r²", "{:.2f}".format),
    "linked": ("Linked", TEXT),
    "df": ("df", str),
    "p": ("p", P_VALUE),
    "p_genome": ("Family-wise p", P_VALUE),
}


def pairs_listing(pairs: Pairs, caption: str, least: int = LEAST_ROWS) -> Listing | None:
    """The best pairs, and all that are significant."""
    count = min(max(least, int(pairs.is_significant.sum())), MOST_ROWS)
    if not (rows := pairs.table.slice(0, count).to_pylist()):
        return None
    for rank, row in enumerate(rows, 1):
        row |= {"rank": rank, "linked": "yes" if row["linked"] else "no"}
        row |= {name: first_genes(row[name] or "") for name in ("genes_a", "genes_b") if name in row}
    marked = pairs.is_significant[:count].tolist()
    caption += f" These are the best {count:,} of {len(pairs.table):,}." * (count < len(pairs.table))
    caption += f" Shaded rows have a family-wise p ≤ {LEVEL}." * any(marked)
    return Listing.of("pairs", "Pairs of loci", caption, _COLUMNS, rows, marked)
