"""The rows of `loci.tsv` and `sets.tsv`: the signals, and then the forest's loci that no signal explains."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from weald._association.signals.finding import r2_on_contigs
from weald._association.signals.resolving import Signal
from weald._association.tables import table_of
from weald._genetics.genes import Genes
from weald._genetics.loci import Linkage, Loci
from weald._genotypes.cohort import Genotypes

SIGNALS = ("resolved", "unresolved")
"""The values of `status` that a signal can have. The others are `forest` and `ranked`."""
MOST_RANKED = 100
_CANDIDATES = 2000


def signal_loci(signals: Sequence[Signal], genotypes: Genotypes) -> Loci:
    """Each is its credible set. A variant in two sets belongs to the first, unless it leads the other."""
    positions, leads = genotypes.variants["pos"].to_numpy(), np.array([own.lead for own in signals], int)
    locus_of, r2 = np.full(len(positions), -1, np.int32), np.full(len(positions), np.nan, np.float32)
    for at, signal in reversed(list(enumerate(signals))):
        locus_of[signal.members], r2[signal.members] = at, signal.r2
    locus_of[leads], r2[leads] = np.arange(len(leads)), 1
    spans = [(own.min(), own.max(), len(own)) for signal in signals for own in [positions[signal.members]]]
    start, end, size = np.array(spans, int).reshape(-1, 3).T
    return Loci(leads, start, end, size, locus_of, r2)


def with_forest_loci(
    signals: Loci, genotypes: Genotypes, linkage: Linkage, importance: np.ndarray, is_significant: np.ndarray
) -> tuple[Loci, list[str]]:
    """The `signals` take the variants that are linked to them, and the forest's leading loci follow.

    Also the status of each of those: `forest` where its lead `is_significant` given the signals.
    """
    scores, count = importance.astype(float), len(signals)
    scores[signals.lead] = np.abs(importance).max() + np.arange(count, 0, -1)
    clumps = linkage.gather(scores, is_significant | (signals.locus_of >= 0), _CANDIDATES)
    others = np.flatnonzero(signals.locus_of[clumps.lead] < 0)
    others = others[np.argsort(~is_significant[clumps.lead[others]], kind="stable")]
    others = others[: is_significant[clumps.lead[others]].sum() + 3 * MOST_RANKED]
    if count and len(others):  # in a cross or a breed, linkage reaches far beyond a locus's window
        others = others[
            r2_on_contigs(genotypes, clumps.lead[others], signals.lead).max(axis=1) <= linkage.least_r2
        ]
    significant = int(is_significant[clumps.lead[others]].sum())
    others = others[: significant + MOST_RANKED]
    numbers = np.where(np.isin(clumps.lead, signals.lead), signals.locus_of[clumps.lead], -1)
    numbers[others] = count + np.arange(len(others))
    is_in_set = signals.locus_of >= 0
    locus_of = np.where(is_in_set, signals.locus_of, np.append(numbers, -1)[clumps.locus_of])
    loci = replace(
        clumps,
        **{
            name: np.append(getattr(signals, name), getattr(clumps, name)[others])
            for name in ("lead", "start", "end", "size")
        },
        locus_of=locus_of,
        r2=np.where(is_in_set, signals.r2, np.where(locus_of < 0, np.float32("nan"), clumps.r2)),
    )
    return loci, ["forest"] * significant + ["ranked"] * (len(others) - significant)


def locus_columns(genotypes: Genotypes, loci: Loci) -> dict[str, object]:
    """Each variant's locus, by the name of its lead."""
    return {
        "locus": genotypes.names.take(loci.lead).take(pa.array(loci.locus_of, mask=loci.locus_of < 0)),
        "r2_lead": loci.r2,
    }


def loci_table(
    loci: Loci, signals: Sequence[Signal], others: list[str], variants: pa.Table, genes: Genes | None
) -> pa.Table:
    """`variants` is the table of all of them.

    The `signals` come first, and `others` has the rest's status.
    """
    leads = variants.take(loci.lead)

    def of_lead(*names: str) -> dict[str, pa.ChunkedArray]:
        return {name: leads[name] for name in names if name in leads.column_names}

    def of_signals(*names: str) -> dict[str, np.ndarray]:
        return {
            name: np.array([getattr(own, name) for own in signals] + [np.nan] * len(others)) for name in names
        }

    columns = (
        of_lead("variant", "chrom", "pos") | {"start": loci.start, "end": loci.end} | of_lead("importance")
    )
    columns |= {"variants": loci.size} | of_lead("p", "q")
    columns |= {} if genes is None else {"genes": genes.at(table_of(columns))}
    status = {"status": pa.array([SIGNALS[not own.is_resolved] for own in signals] + others, pa.string())}
    if "p" not in leads.column_names:
        return table_of(columns | status)
    least = loci.least(p := variants["p"].to_numpy())
    least[: len(signals)] = [np.nanmin(p[own.members]) for own in signals]
    columns |= of_lead("ref", "alt", "beta", "se") | of_signals("variance_explained") | {"p_least": least}
    columns |= (
        status | of_lead("pip") | of_signals("purity", "beta_joint", "se_joint", "p_joint", "dominance")
    )
    return table_of(columns)


def sets_table(signals: Sequence[Signal], variants: pa.Table) -> pa.Table:
    resolved = [signal for signal in signals if signal.is_resolved]
    members = variants.take(np.array([at for own in resolved for at in own.members], int))
    columns = {
        "locus": variants["variant"].take(np.array([own.lead for own in resolved for _ in own.members], int))
    }
    columns |= {name: members[name] for name in ("variant", "chrom", "pos", "ref", "alt", "pip")}
    return table_of(columns | {"r2_lead": np.array([r2 for own in resolved for r2 in own.r2], np.float32)})
