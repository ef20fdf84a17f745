"""The last step of a study of genotypes: its tables of variants, loci and credible sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._association import loci as rows
from weald._association.plan import TestPlan
from weald._association.tables import sites_of, table_of, with_column
from weald._association.traits import Tested
from weald._association.views import MOST_VIEWS, LocusView, views_of
from weald._genetics.genes import Genes
from weald._genetics.loci import Linkage, genome_p
from weald._genotypes.cohort import Genotypes
from weald._runtime.resources import Resources
from weald._stats.significance import LEVEL, q_values
from weald._study.findings import Findings

_FEWEST_USEFUL_REFITS = 19  # with fewer, p_genome cannot reach 0.05


@dataclass(frozen=True)
class Tables:
    """The results for some variants, which need no genotypes to be joined with those for others.

    `leads` are the rows of the `loci` among the `variants`. `null_p` has each shuffled trait's least p.
    """

    variants: pa.Table
    loci: pa.Table
    leads: np.ndarray
    sets: pa.Table | None
    views: Sequence[LocusView]
    null_p: np.ndarray

    @classmethod
    def of(
        cls,
        genotypes: Genotypes,
        tested: Tested | None,
        importance: np.ndarray | None,
        testing: TestPlan,
        genes: Genes | None,
        resources: Resources,
    ) -> Self:
        """From the tests, a forest's `importance`, or both. The `genotypes` have the trait's own samples."""
        columns, signals = (tested.columns, tested.signals) if tested else ({}, [])
        loci, others = rows.signal_loci(signals, genotypes), list[str]()
        shown: dict[str, object] = dict(columns)
        if importance is not None:
            linkage = Linkage(genotypes, resources.spare_memory(), testing.window, testing.locus_r2)
            shown = {"maf": genotypes.stats().maf, "importance": importance}
            if tested is None:
                others = ["ranked"] * len(loci := linkage.gather(importance))
            else:
                is_significant = q_values(columns["p_forest"]) <= LEVEL
                loci, others = rows.with_forest_loci(loci, genotypes, linkage, importance, is_significant)
                shown |= {name: columns[name] for name in ("p", "q", *columns) if name != "pip"}
                shown |= rows.locus_columns(genotypes, loci) | {"pip": columns["pip"]}
        variants = table_of(sites_of(genotypes) | shown)
        table = rows.loci_table(loci, signals, others, variants, genes)
        if tested is None:
            return cls(variants, table, loci.lead, None, [], np.empty(0))
        sets = [own.members[: len(own.members) * own.is_resolved] for own in signals]
        sets += [np.empty(0, int)] * others.count("forest")
        viewed = list(zip(loci.lead.tolist(), sets[:MOST_VIEWS], strict=False))
        views = views_of(genotypes, viewed, testing.window, genes, resources)
        return cls(
            variants, table, loci.lead, rows.sets_table(signals, variants), views, tested.null_p.min(axis=0)
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """What one scan of all their variants gives. They are of tests alone, with no forest."""
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(len(part.variants) for part in parts)]).tolist()
        variants = pa.concat_tables([part.variants for part in parts])
        variants = with_column(variants, "q", q := q_values(variants["p"].to_numpy()))
        leads = np.concatenate([part.leads + start for part, start in zip(parts, starts, strict=False)])
        loci = pa.concat_tables([part.loci for part in parts], promote_options="default")
        p, beta, se = (loci[f"{name}_joint"].to_numpy() for name in ("p", "beta", "se"))
        order = np.lexsort((-np.abs(beta) / np.maximum(se, 1e-300), p))
        sizes = loci["variants"].to_numpy() * pc.equal(loci["status"], "resolved").to_numpy()
        members = np.argsort(np.argsort(order).repeat(sizes), kind="stable")
        views = {
            view.lead + start: view.moved(start)
            for part, start in zip(parts, starts, strict=False)
            for view in part.views
        }
        return cls(
            variants,
            with_column(loci, "q", q[leads]).take(order),
            leads[order],
            pa.concat_tables([part.sets for part in parts]).take(members),
            [views[lead] for lead in leads[order][:MOST_VIEWS].tolist() if lead in views],
            np.min([part.null_p for part in parts], axis=0),
        )

    def added_to(self, described: Findings, testing: TestPlan) -> Findings:
        """As the results for a whole study."""
        loci, notes, refits = self.loci, described.notes, len(self.null_p)
        notes.details["loci"] = len(loci)
        if self.sets is not None:
            notes.details["significant_loci"] = len(loci) - loci["status"].to_pylist().count("ranked")
            shares = loci["variance_explained"].to_numpy()
            loci = with_column(loci, "variance_explained", shares / max(np.nansum(shares), 1))
        if refits:
            p = genome_p(np.nan_to_num(-loci["p_least"].to_numpy(), nan=-1), -np.minimum(self.null_p, 1))
            loci = loci.add_column(loci.column_names.index("variants"), "p_genome", pa.array(p))
        if 0 < refits < _FEWEST_USEFUL_REFITS:
            notes.warn(
                f"With {refits} refits p_genome cannot fall below 1/{refits + 1}. Use --permutations 100."
            )
        return replace(
            described,
            ranking=self.variants,
            loci=loci,
            sets=self.sets,
            views=self.views,
            locus_limits=(testing.locus_kb, testing.locus_r2),
            coverage=testing.coverage,
            permutations=refits,
        )
