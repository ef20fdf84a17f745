"""The tables of variants and of loci, and a closer look at the top loci."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from weald._genetics.genes import Genes
from weald._genetics.loci import Linkage, Loci
from weald._genotypes.cohort import Genotypes
from weald._genotypes.regions import plain_contig
from weald._inputs.cohort import Cohort
from weald._linalg.centring import Moments
from weald._stats.significance import LEVEL
from weald.imru import SequentialEngine

VIEWED = 6
_LEAST_NEIGHBOURS, _WIDEST_VIEW = 30, 20_000_000
Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class LocusView:
    """The locus in this `row` of the table, seen closely. Variants are given by their rows in the ranking.

    `r2` is that of each of the nearby `variants` with the `lead`. `calls` are the samples' ALT counts at the
    lead. Each of `genes` is a name, a first position and a last.
    """

    row: int
    lead: int
    variants: np.ndarray
    r2: np.ndarray
    calls: np.ndarray
    ploidy: int
    is_mapped: bool
    genes: Sequence[tuple[str, int, int]] = ()


def table_of(columns: Mapping[str, object]) -> pa.Table:
    """NaN becomes null, and the arrays are not copied."""
    return pa.table(
        {
            name: pa.array(x, from_pandas=True) if isinstance(x, np.ndarray) else x
            for name, x in columns.items()
        }
    )


def sites_of(genotypes: Genotypes) -> dict[str, pa.ChunkedArray]:
    return {"variant": genotypes.names} | {
        name: genotypes.variants[name] for name in ("chrom", "pos", "ref", "alt")
    }


def locus_columns(genotypes: Genotypes, loci: Loci) -> dict[str, object]:
    """Each variant's locus, by the name of its lead."""
    return {
        "locus": genotypes.names.take(loci.lead).take(pa.array(loci.locus_of, mask=loci.locus_of < 0)),
        "r2_lead": loci.r2,
    }


def loci_table(
    cohort: Cohort, loci: Loci, variants: pa.Table, p_genome: np.ndarray | None, genes: Genes | None
) -> pa.Table:
    """`variants` is the table of all of them, in their order."""
    leads = variants.take(loci.lead)

    def of_lead(*names: str) -> dict[str, pa.ChunkedArray]:
        return {name: leads[name] for name in names if name in leads.column_names}

    columns = (
        of_lead("variant", "chrom", "pos") | {"start": loci.start, "end": loci.end} | of_lead("importance")
    )
    columns |= (
        ({} if p_genome is None else {"p_genome": p_genome}) | {"variants": loci.size} | of_lead("p", "q")
    )
    columns |= {} if genes is None else {"genes": genes.at(table_of(columns))}
    if "beta" in leads.column_names:
        columns |= of_lead("ref", "alt", "beta", "se")
        columns["variance_explained"] = _explained(cohort, loci.lead, leads["beta"].to_numpy())
        if "p" in leads.column_names:
            columns["p_least"] = loci.least(variants["p"].to_numpy())
    return table_of(columns)


def _explained(cohort: Cohort, leads: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """The lead's share of the trait's variance. For cases it is of the liability, with a logistic error."""
    assert cohort.genotypes is not None
    squares = Moments.of(cohort.genotypes.select(variants=leads), SequentialEngine()).squares
    if cohort.task.classes:
        return beta**2 * squares / (beta**2 * squares + np.pi**2 / 3)
    unit = np.abs(cohort.values).max()
    return np.minimum((beta / unit) ** 2 * squares / (cohort.values / unit).var(), 1)


def locus_views(
    genotypes: Genotypes, linkage: Linkage, loci: Loci, table: pa.Table, window: int, genes: Genes | None
) -> Sequence[LocusView]:
    """The most significant loci or, where none is, the best.

    One that lies within a better one's view is skipped.
    """
    if "p" not in table.column_names:
        return []
    p, q = (table[name].to_numpy() for name in ("p", "q"))
    views: list[LocusView] = []
    for row in np.argsort(p, kind="stable")[: max(np.count_nonzero(q <= LEVEL), 1)].tolist():
        lead, reach = int(loci.lead[row]), max(window, 1000)
        if any(lead in view.variants for view in views if view.is_mapped):
            continue
        site = genotypes.variants.slice(lead, 1).to_pylist()[0]
        while (
            len((found := linkage.around(lead, reach))[0]) < _LEAST_NEIGHBOURS and 2 * reach <= _WIDEST_VIEW
        ):
            reach *= 2
        near = []
        if genes is not None and (contig := plain_contig(site["chrom"])) in genes.names:
            firsts, lasts = genes.spans[contig].T
            inside = np.flatnonzero((firsts <= site["pos"] + reach) & (lasts >= site["pos"] - reach))
            near = [(genes.names[contig][at], int(firsts[at]), int(lasts[at])) for at in inside]
        calls = genotypes.select(variants=[lead]).to_numpy()[:, 0]
        views.append(LocusView(row, lead, *found, calls, genotypes.ploidy, site["pos"] > 0, near))
        if len(views) == VIEWED:
            break
    return views
