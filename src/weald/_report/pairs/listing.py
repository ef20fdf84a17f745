"""The page's table of pairs."""

from collections.abc import Callable
from typing import Any

from weald._report.formatting import clipped, first_genes, number
from weald._report.listings import Listing
from weald._stats.significance import LEVEL
from weald._study.pairs.tested import Pairs

LEAST_ROWS, MOST_ROWS = 50, 1000
_TEXT: Callable[[Any], str] = lambda text: clipped(text, 120)  # noqa: E731
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "rank": ("Rank", "{:,}".format),
    **{
        f"{name}_{end}": (f"{head} {end.upper()}", write)
        for end in "ab"
        for name, head, write in (
            ("variant", "Variant", _TEXT),
            ("chrom", "Chr", _TEXT),
            ("pos", "Position", "{:,}".format),
            ("genes", "Genes", _TEXT),
        )
    },
    "r2": ("r²", "{:.2f}".format),
    "linked": ("Linked", _TEXT),
    "df": ("df", str),
    "p": ("p", lambda p: number(p, 2)),
    "p_genome": ("Family-wise p", lambda p: number(p, 2)),
}


def pairs_listing(pairs: Pairs, caption: str, least: int = LEAST_ROWS) -> Listing | None:
    """The best pairs, and all that are significant."""
    count = min(max(least, int(pairs.is_significant.sum())), MOST_ROWS)
    if not (rows := pairs.table.slice(0, count).to_pylist()):
        return None
    for rank, row in enumerate(rows, 1):
        row |= {"rank": rank, "linked": "yes" if row["linked"] else "no"}
        row |= {name: first_genes(row[name] or "") for name in ("genes_a", "genes_b") if name in row}
    shown = {name: how for name, how in _COLUMNS.items() if name in rows[0]}
    marked = pairs.is_significant[:count].tolist()
    caption += f" These are the best {count:,} of {len(pairs.table):,}." * (count < len(pairs.table))
    caption += f" Shaded rows have a family-wise p ≤ {LEVEL}." * any(marked)
    return Listing(
        "pairs",
        "Pairs of loci",
        caption,
        [(head, write is not _TEXT) for head, write in shown.values()],
        [
            [
                ("", "") if row[name] is None else (write(row[name]), "" if write is _TEXT else row[name])
                for name, (_, write) in shown.items()
            ]
            for row in rows
        ],
        marked,
    )
