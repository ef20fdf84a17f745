"""Names and numbers, as a reader should see them."""

import math

from weald._study.findings import Studied


def clipped(text: object, limit: int = 48) -> str:
    """Shorten a name, since an indel's can run to thousands of letters."""
    whole = str(text)
    return whole if len(whole) <= limit else whole[: limit - 1] + "…"


def number(value: float | None, digits: int = 3) -> str:
    """Round for a reader, with a true minus sign."""
    if value is None or not math.isfinite(value):
        return "NA"
    text = f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("-", "\N{MINUS SIGN}")


def fixed(value: float, decimals: int) -> str:
    """With so many decimals, as a column's numbers should have."""
    text = f"{value:z,.{max(decimals, 0)}f}" if math.isfinite(value) else "NA"
    return text.replace("-", "\N{MINUS SIGN}")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def printable(name: object, limit: int = 48) -> str:
    """A name from a user's file, with nothing that a terminal would act on or XML would refuse."""
    return "".join(letter if letter.isprintable() else "?" for letter in clipped(name, limit))


def adjustments(findings: Studied) -> list[str]:
    names = [clipped(name) for name in (*findings.covariates, *findings.condition)]
    terms = names if len(names) <= 12 else [counted(len(names), "covariate")]
    return terms + [counted(findings.pcs, "principal component")] * bool(findings.pcs)


def first_genes(genes: str, count: int = 2) -> str:
    """The nearest of a locus's genes. The loci file has the rest."""
    names = genes.split(",")
    return ", ".join(names[:count]) + ", …" * (len(names) > count)


def aligned(rows: list[dict[str, str]]) -> list[str]:
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
