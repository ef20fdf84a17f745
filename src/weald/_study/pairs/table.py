"""Tested pairs, as the table of `pairs.tsv`."""

import numpy as np

from weald._association.plan import TestPlan
from weald._association.tables import sites_of, table_of
from weald._genetics.genes import Genes
from weald._genetics.linkage import CONTIG_SHIFT, places
from weald._genotypes.cohort import Genotypes
from weald._pairs.cells import r2_of, tables_of
from weald._pairs.testing.interaction import Tests
from weald._study.pairs.tested import CELLS, Pairs


def in_genome_order(genotypes: Genotypes, pairs: np.ndarray) -> np.ndarray:
    """Each pair with the earlier of its variants first."""
    pairs = np.sort(pairs, axis=1)
    first, second = places(genotypes.variants)[pairs].T
    return np.where((first > second)[:, None], pairs[:, ::-1], pairs)


def pairs_table(
    genotypes: Genotypes,
    values: np.ndarray,
    pairs: np.ndarray,
    tests: Tests,
    tested: int,
    plan: TestPlan,
    genes: Genes | None,
) -> Pairs:
    """The pairs that could be tested, the lowest p first. The cells' means are of `values`.

    Two linked variants seem to interact wherever they tag a cause that was not typed. So such pairs come
    last, and have no `p_genome`.
    """
    order = tests.order()
    linked = _are_linked(
        genotypes, pairs[order], r2_of(tables_of(genotypes, pairs[order], 0 * values)[:, 0]), plan
    )
    order, linked = order[np.argsort(linked, kind="stable")], np.sort(linked)
    rows, p, unit = pairs[order], tests.p[order], float(np.abs(values).max())
    sizes, sums, _ = tables_of(genotypes, rows, values / unit).swapaxes(0, 1)
    means = np.divide(sums, sizes, out=np.full(sums.shape, np.nan), where=sizes > 0) * unit
    sites, r2 = table_of(sites_of(genotypes)), r2_of(sizes)
    ends = {"a": sites.take(rows[:, 0]), "b": sites.take(rows[:, 1])}

    def of_ends(*names: str) -> dict[str, object]:
        return {f"{name}_{end}": own[name] for end, own in ends.items() for name in names}

    columns = of_ends("variant", "chrom", "pos") | {
        "r2": r2,
        "p": p,
        "p_genome": np.where(linked, np.nan, np.minimum(p * tested, 1)),
    }
    for name, cells in (("n", sizes.astype(np.int64)), ("mean", means)):
        columns |= {f"{name}_{cell}": own for cell, own in zip(CELLS, cells.reshape(-1, 9).T, strict=True)}
    columns["linked"] = linked.astype(np.int64)
    columns |= {"chi2": tests.chi2[order], "df": tests.df[order]} | of_ends("ref", "alt")
    if genes is not None:
        for end, own in ends.items():
            spans = own.append_column("start", own["pos"]).append_column("end", own["pos"])
            columns[f"genes_{end}"] = genes.at(spans)
    return Pairs(table_of(columns), rows, tested)


def _are_linked(genotypes: Genotypes, pairs: np.ndarray, r2: np.ndarray, plan: TestPlan) -> np.ndarray:
    """On one chromosome, and near or correlated. Variants without a position are not near."""
    first, second = places(genotypes.variants)[pairs].T
    is_near = (np.abs(first - second) <= plan.window) & genotypes.variants["pos"].to_numpy()[pairs].any(
        axis=1
    )
    return (first >> CONTIG_SHIFT == second >> CONTIG_SHIFT) & (is_near | (r2 >= plan.locus_r2))
