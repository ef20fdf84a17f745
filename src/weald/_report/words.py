"""What was found, and how, in plain sentences."""

import numpy as np

from weald._report.canvas import clipped, number
from weald._report.measures import LEVEL, Scored, best, floats, has_variants
from weald._study.findings import Findings
from weald._version import __version__

_MEASURES = {
    "impurity": "Importance is the fall in impurity at a {unit}'s splits, as a mean over the trees.",
    "corrected": (
        "Importance is the actual impurity reduction (Nembrini, König and Wright, 2018): the fall in impurity"
        " at a {unit}'s splits, less that at the splits of a permuted copy. Predictions come from a separate"
        " forest, grown without the copies."
    ),
    "permutation": "Importance is the rise in out-of-bag error when a {unit}'s values are permuted.",
}


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def unit(findings: Findings) -> str:
    return "variant" if has_variants(findings) else "column"


def summary(findings: Findings, scored: Scored) -> list[str]:
    evidence, leader = _evidence(findings), _leader(findings)
    untested = f"The {unit(findings)}s are ranked but not tested: some come first even when none matters."
    sentences = [*evidence, leader] if evidence else [leader, untested]
    sentences.append(_accuracy(findings, scored))
    if adjusted := _adjusted_for(findings):
        sentences.append(f"The trait was adjusted for {adjusted}.")
    elif has_variants(findings):
        sentences.append("The trait was not adjusted for ancestry or covariates.")
    return sentences


def _evidence(findings: Findings) -> list[str]:
    sentences = []
    if findings.loci is not None and findings.permutations:
        refits = f"{counted(findings.permutations, 'refit')} on a shuffled trait"
        found = int((floats(findings.loci, "p_genome") <= LEVEL).sum())
        if 1 / (findings.permutations + 1) > LEVEL:
            sentences.append(f"With only {refits}, no locus can reach a family-wise p of {LEVEL}.")
        else:
            subject = counted(found, "locus is", "loci are") if found else "No locus is"
            sentences.append(
                f"{subject} significant across the genome (family-wise p ≤ {LEVEL}, from {refits})."
            )
    q = floats(findings.ranking, "q")
    if not np.isnan(q).all():
        found = int((q <= LEVEL).sum())
        subject = f"{found:,}" if found else "None"
        sentences.append(
            f"{subject} of the {len(q):,} {unit(findings)}s {'pass' if found > 1 else 'passes'}"
            f" a false discovery rate of {LEVEL:.0%}."
        )
    return sentences


def _leader(findings: Findings) -> str:
    if not (floats(findings.ranking, "importance") > 0).any():
        return f"No {unit(findings)} has any importance."
    if not has_variants(findings):
        names = [clipped(name) for name in best(findings.ranking, 3)["feature"].to_pylist()]
        return f"The most important {'columns are' if len(names) > 1 else 'column is'} {_listed(names)}."
    loci = findings.loci
    if loci is None or not len(loci):
        subject, (lead,) = "The most important variant is", best(findings.ranking, 1).to_pylist()
    else:
        subject, (lead,) = "The most important locus is led by", loci.slice(0, 1).to_pylist()
    genes = f" (genes: {clipped(lead['genes'], 80)})" if lead.get("genes") else ""
    return f"{subject} {clipped(lead['variant'])}, at {clipped(lead['chrom'])}:{lead['pos']:,}{genes}."


def _accuracy(findings: Findings, scored: Scored) -> str:
    if not len(scored):
        return "No sample was left out of any tree's bag, so the accuracy is unknown. Grow more trees."
    if findings.task.labels is not None:
        roc = scored.roc(1) if len(findings.task.labels) == 2 else None
        return (
            f"Out of bag, {1 - scored.error:.1%} of the samples are classified correctly, against"
            f" {1 - scored.baseline:.1%} for always giving the commonest class."
        ) + (f" The AUC is {roc.area:.3f}." if roc else "")
    spread = f"The root mean squared error is {number(scored.error**0.5)}"
    if scored.error >= scored.baseline:
        return f"Out of bag, the predictions are no better than the trait's mean. {spread}."
    source = (
        "the forest and the adjustment together explain" if _adjusted_for(findings) else "the forest explains"
    )
    return f"Out of bag, {source} {1 - scored.error / scored.baseline:.1%} of the trait's variance. {spread}."


def methods(findings: Findings) -> str:
    settings = findings.forest.settings
    on_numbers = findings.task.labels is None or bool(_adjusted_for(findings))
    rule = "variance" if on_numbers else {"gini": "Gini impurity", "entropy": "entropy"}[settings.criterion]
    depth = f"a depth of at most {settings.max_depth}" if settings.max_depth else "unlimited depth"
    sentences = [
        f"A random forest of {counted(settings.trees, 'tree')} was grown for"
        f" {clipped(findings.trait, 80)} with Weald {__version__} (seed {settings.seed}), on"
        f" {counted(len(findings.observed), 'sample')} and {counted(len(findings.ranking), unit(findings))}.",
        f"Each split was the best by {rule} among {counted(settings.mtry, unit(findings))} drawn at random.",
        f"Trees had {depth}, and a node of {counted(settings.min_node_size, 'sample')} or fewer was a leaf.",
    ]
    if adjusted := _adjusted_for(findings):
        model = "linear" if findings.task.labels is None else "logistic"
        sentences.append(f"The forest was grown on the residuals of a {model} regression on {adjusted}.")
    sentences.append(_MEASURES[findings.forest.measure].format(unit=unit(findings)))
    if findings.loci is not None:
        sentences.append(
            "Linked variants were gathered into loci, each led and ranked by its most important variant."
        )
        if findings.permutations:
            shuffled = "shuffled residuals" if adjusted else "a shuffled trait"
            sentences.append(
                f"A locus's family-wise p-value compares it with the best locus of each of"
                f" {counted(findings.permutations, 'refit')} on {shuffled},"
                f" so it cannot be below 1/{findings.permutations + 1:,}."
            )
    sentences.append("Accuracy is out of bag: each sample is predicted by the trees that did not draw it.")
    return " ".join([*sentences, *findings.notes.methods])


def _adjusted_for(findings: Findings) -> str:
    names = [clipped(name) for name in findings.covariates]
    terms = names if len(names) <= 12 else [counted(len(names), "covariate")]
    return _listed(terms + ([counted(findings.pcs, "principal component")] if findings.pcs else []))


def _listed(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
