"""The tested genes as the tables of `rare.tsv` and `drivers.tsv`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from weald._genotypes.cohort import Genotypes
from weald._genotypes.joining import file_order
from weald._rare.scan import TestedGene
from weald._rare.sets.gene_sets import RareSets
from weald._rare.tests import SETS
from weald._stats.significance import q_values


def _table(columns: dict[str, object]) -> pa.Table:
    return pa.table(
        {
            k: pa.array(x.copy(), from_pandas=True) if isinstance(x, np.ndarray) else x
            for k, x in columns.items()
        }
    )


def in_genome_order(tested: Sequence[TestedGene], sets: RareSets) -> list[TestedGene]:
    genes = sets.genes.to_pylist()
    contigs = {name: file_order(name, 0, "") for name in sets.genes["chrom"].unique().to_pylist()}
    keys = [(contigs[gene["chrom"]], gene["start"], gene["gene"]) for gene in genes]
    return sorted(tested, key=lambda own: keys[own.number])


def sets_table(tested: Sequence[TestedGene], sets: RareSets, has_cases: bool) -> pa.Table:
    sizes, rows = [len(own.rows) for own in tested], np.concatenate([own.rows for own in tested])
    places, p = (
        sets.genes.take(np.repeat([own.number for own in tested], sizes)),
        np.array([own.p for own in tested]),
    )
    masks, limits, variants = zip(*(each for own in tested for each in own.sets), strict=True)
    columns: dict[str, object] = {name: places[name] for name in places.column_names}
    columns |= {"mask": masks, "max_freq": limits, "variants": variants}
    columns |= {name: rows[name] for name in ("carriers", "beta", "se", "p_burden", "p_skat", "p_acat")}
    columns |= {"p": p.repeat(sizes), "q": q_values(p).repeat(sizes), "p_uncollapsed": rows["p_uncollapsed"]}
    return _table(columns | ({"cases": rows["cases"]} if has_cases else {}))


def drivers_table(
    tested: Sequence[TestedGene], sets: RareSets, genotypes: Genotypes, has_cases: bool
) -> pa.Table:
    """The gene with the lowest p comes first, and in each gene the variant with the lowest."""
    genes = sorted((own for own in tested if own.drivers is not None), key=lambda own: own.p)
    nothing = np.empty(0, int), np.empty(0, SETS), np.empty(0)
    entries, rows, without = map(
        np.concatenate, zip(nothing, *filter(None, (own.drivers for own in genes)), strict=True)
    )
    variants = sets.variants[entries]
    sites = genotypes.variants.take(variants)
    columns: dict[str, object] = {
        "gene": sets.genes["gene"].take(np.searchsorted(sets.edges, entries, "right") - 1)
    }
    columns |= {"variant": genotypes.names.take(variants)} | {
        x: sites[x] for x in ("chrom", "pos", "ref", "alt")
    }
    columns["category"] = pa.array(sets.category_names).take(sets.categories[entries])
    columns["alt_freq"] = genotypes.stats().alt_frequency[variants]
    columns |= {name: rows[name] for name in ("carriers", *["cases"] * has_cases, "beta", "se")}
    return _table(columns | {"p": rows["p_burden"], "p_without": without})
