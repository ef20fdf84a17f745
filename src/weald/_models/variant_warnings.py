"""Signs that new genotypes do not fit a model's variants, each with its remedy."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import a_few
from weald._genotypes.cohort import Genotypes, variant_names
from weald._genotypes.matching import LEAST_SHARE, Match
from weald._genotypes.regions import contigs_of
from weald._genotypes.source import (
    NO_ALT,
    NO_ALT_STORED,
    NO_ALT_VARIANTS,
    ROUNDED,
    UNKNOWN_ALLELE,
    sample_names,
)
from weald._log import log

_MOST_NAMED = 10
_DRIFT = 0.1  # how far a frequency may differ between two panels, besides chance


def warn_of_other_calls(genotypes: Genotypes, scale: int, ploidy: int) -> None:
    """Say where the genotypes are coarser than those of a model with this `scale` and `ploidy`."""
    if ploidy > 2 and not genotypes.scale:
        log.warning(
            "The genotypes are diploid, but the model was fitted on up to %d copies of an allele. If "
            "polyploid calls were cut to two alleles, as for PLINK, the predictions are wrong.",
            ploidy,
        )
    elif scale > 1 >= genotypes.scale and genotypes.notes[ROUNDED]:
        log.warning("The model was fitted on dosages, but these were rounded to calls. Add --dosages.")


def warn_of_absent_contigs(wanted: pa.Table, match: Match) -> None:
    """A forgotten chromosome's file can leave enough variants to go on, and still hold all the signal."""
    present = set(wanted["chrom"].filter(pa.array(match.rows >= 0)).unique().to_pylist())
    if absent := [name for name in contigs_of(wanted) if name not in present]:
        log.warning(
            "None of the model's variants on %s were found, so the predictions ignore them. If each "
            "chromosome has its own file, give them all.",
            a_few(absent),
        )


def warn_of_skipped_sites(genotypes: Genotypes, match: Match) -> None:
    """Genotypes that are already read no longer have the sites without an ALT allele."""
    skipped = sum(genotypes.notes[note] for note in (NO_ALT, NO_ALT_STORED, NO_ALT_VARIANTS))
    if skipped and match.counts["absent"]:
        log.warning(
            "%s sites without an ALT allele were skipped when these genotypes were read, so the model's "
            "variants there count as absent. Give `predict` the original files, or the store's path, and it "
            "uses their calls.",
            f"{skipped:,}",
        )


def warn_of_lost_importance(wanted: pa.Table, importance: np.ndarray, lost: np.ndarray) -> None:
    """A count says little: two variants in thousands may hold most of what the model knows."""
    if not lost.any():
        return
    order = np.argsort(-importance, kind="stable")
    ranks = np.flatnonzero(lost[order])[:_MOST_NAMED]
    names = variant_names(wanted.take(order[ranks])).to_pylist()
    named = ", ".join(f"{name!r} (rank {rank + 1:,})" for name, rank in zip(names, ranks, strict=True))
    share = importance[lost].sum() / (importance.sum() or 1)
    log.warning(
        f"{lost.sum():,} of the model's {len(lost):,} variants are absent or have no call, and with them "
        f"{f'{share:.1%}' if share >= 0.001 else 'under 0.1%'} of its importance is lost: "
        f"{named}{', ...' * bool(lost.sum() > len(ranks))}. Every sample counts as typical of the fitted "
        "cohort there. Genotype or impute them, or fit again without them. `weald predict MODEL "
        "--list-variants` lists what the model needs."
    )


def warn_of_few_calls(genotypes: Genotypes, sparse: np.ndarray) -> None:
    """As in a merged file, where one array's samples have no calls at the other's variants."""
    if sparse.any():
        names = sample_names(genotypes.samples)
        log.warning(
            f"{sparse.sum():,} of {len(names):,} samples have calls at less than {LEAST_SHARE:.0%} "
            f"of the model's variants: {a_few(names[row] for row in np.flatnonzero(sparse))}. Their "
            "predictions lean towards the fitted cohort's average. Impute, or --remove them."
        )


def warn_of_unknown_alleles(wanted: pa.Table, then: np.ndarray, now: np.ndarray, called: np.ndarray) -> None:
    """Two matrices may count different alleles of a marker. Only its frequency, `then` and `now`, tells."""
    unknown = pc.equal(wanted["ref"], UNKNOWN_ALLELE).to_numpy() & (called > 0)
    if not unknown.any():
        return
    chance = 3 * np.sqrt(then * (1 - then) / np.maximum(called, 1))
    turned = unknown & (np.abs(now - then) > np.maximum(np.abs(now + then - 1), chance + _DRIFT))
    names = variant_names(wanted.filter(pa.array(turned))[:6]).to_pylist()
    evidence = (
        f"At {turned.sum():,} of them the frequency looks flipped, so the other allele seems to be counted "
        f"and the predictions may be wrong: {a_few(names)}."
        if turned.any()
        else "No frequency looks flipped, but that cannot show in a few samples or near 0.5."
    )
    log.warning(
        f"The matrices do not say which allele they count at {unknown.sum():,} of the model's markers, so it "
        f"is taken to be the same in both. {evidence} To be sure, give --map the columns ref and alt (the "
        "allele that is counted), both to fit and to predict."
    )
