"""A closer look at the top loci, for their plots."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from weald._genetics.genes import Genes
from weald._genetics.loci import Linkage
from weald._genotypes.cohort import Genotypes
from weald._runtime.resources import Resources

MOST_VIEWS = 24
_LEAST_NEIGHBOURS, _WIDEST_VIEW = 30, 20_000_000


@dataclass(frozen=True)
class LocusView:
    """Variants are given by their rows in the table of all. `members` are the credible set, if there is one.

    `r2` is that of each of the nearby `variants` with the `lead`. `calls` are the samples' ALT counts at the
    lead. Each of `genes` is a name, a first position and a last.
    """

    lead: int
    members: np.ndarray
    variants: np.ndarray
    r2: np.ndarray
    calls: np.ndarray
    ploidy: int
    is_mapped: bool
    genes: Sequence[tuple[str, int, int]] = ()

    def moved(self, rows: int) -> "LocusView":
        """For a table that has so many more `rows` before these."""
        return replace(
            self, lead=self.lead + rows, members=self.members + rows, variants=self.variants + rows
        )


def views_of(
    genotypes: Genotypes,
    shown: Sequence[tuple[int, np.ndarray]],
    window: int,
    genes: Genes | None,
    resources: Resources,
) -> list[LocusView]:
    """For each lead and its members. A thread takes them in the file's order, to read neighbours once."""
    if not shown:
        return []
    order, threads = (
        np.argsort([lead for lead, _ in shown], kind="stable"),
        min(resources.threads, len(shown)),
    )

    def of_some(numbers: np.ndarray) -> list[LocusView]:
        linkage = Linkage(genotypes, resources.spare_memory() // threads)
        return [_view_of(genotypes, linkage, *shown[at], window, genes) for at in numbers]

    with ThreadPoolExecutor(threads) as pool:
        views = [view for own in pool.map(of_some, np.array_split(order, threads)) for view in own]
    return [views[at] for at in np.argsort(order)]


def _view_of(
    genotypes: Genotypes, linkage: Linkage, lead: int, members: np.ndarray, window: int, genes: Genes | None
) -> LocusView:
    """It reaches at least a `window` from the lead, and takes in the `members`."""
    site = genotypes.variants.slice(lead, 1).to_pylist()[0]
    furthest = np.abs(genotypes.variants["pos"].take(members).to_numpy() - site["pos"]).max(initial=0)
    reach = max(window, 1000, int(1.2 * furthest))
    while len((found := linkage.around(lead, reach))[0]) < _LEAST_NEIGHBOURS and 2 * reach <= _WIDEST_VIEW:
        reach *= 2
    near = [] if genes is None else genes.between(site["chrom"], site["pos"] - reach, site["pos"] + reach)
    calls = genotypes.select(variants=[lead]).to_numpy()[:, 0]
    return LocusView(lead, members, *found, calls, genotypes.ploidy, site["pos"] > 0, near)
