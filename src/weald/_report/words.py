"""What was found, in plain sentences. The page and the terminal both start with these."""

from typing import Any

import numpy as np

from weald._association.loci import SIGNALS
from weald._report import interaction, prediction
from weald._report.formatting import adjustments, clipped, counted, first_genes, listed, number
from weald._report.measures import Scored, best, by_importance, floats, has_variants
from weald._report.pairs.words import among_top_loci
from weald._stats.significance import LEVEL
from weald._study.findings import Findings


def unit(findings: Findings) -> str:
    return "variant" if has_variants(findings) else "column"


def summary(findings: Findings, scored: Scored | None) -> list[str]:
    untested = f"The {unit(findings)}s are ranked but not tested: some come first even when none matters."
    sentences = [*(tests := evidence(findings)), *_strongest(findings), *_most_important(findings)]
    sentences += among_top_loci(findings.interactions)
    sentences += [untested] * (not tests) + _heritability(findings)
    sentences += [] if scored is None else [_accuracy(findings, scored), *prediction.sentences(findings)]
    if adjusted := adjusted_for(findings):
        sentences.append(f"The trait was adjusted for {adjusted}.")
    elif has_variants(findings) and not (findings.mixed and findings.mixed.has_kinship):
        sentences.append("The trait was not adjusted for ancestry or covariates.")
    return sentences


def evidence(findings: Findings) -> list[str]:
    sentences, q = _signals(findings), floats(findings.ranking, "q")
    if tested := np.count_nonzero(~np.isnan(q)):
        found = int((q <= LEVEL).sum())
        subject, alone = f"{found:,}" if found else "None", "Tested one by one, " * bool(sentences and found)
        sentences.append(
            f"{alone}{subject} of the {tested:,} {unit(findings)}s {'pass' if found > 1 else 'passes'} a "
            "false discovery rate of "
            f"{LEVEL:.0%}{', which counts those that are only linked to a cause' * bool(alone)}."
        )
    if findings.loci is not None and findings.permutations:
        shuffles = counted(findings.permutations, "shuffled trait")
        found = int((floats(findings.loci, "p_genome") <= LEVEL).sum())
        if 1 / (findings.permutations + 1) > LEVEL:
            sentences.append(f"With only {shuffles}, no locus can reach a family-wise p of {LEVEL}.")
        else:
            subject = counted(found, "locus is", "loci are") if found else "No locus is"
            sentences.append(
                f"{subject} significant across the genome (family-wise p ≤ {LEVEL}, from {shuffles})."
            )
    return sentences + interaction.sentences(findings)


def _signals(findings: Findings) -> list[str]:
    if findings.loci is None or findings.sets is None:
        return []
    status = findings.loci["status"].to_pylist()
    resolved, count = status.count("resolved"), sum(map(status.count, SIGNALS))
    said = f"There {'are' if count > 1 else 'is'} {counted(count, 'independent signal')}"
    if (share := np.nansum(floats(findings.loci, "variance_explained"))) > 0:
        scale = "the trait's variance" if findings.task.name == "regression" else "the variance in liability"
        said += f", which explain{'s' * (count == 1)} {share:.{int(share < 0.1)}%} of {scale}"
    sentences = [f"{said}." if count else "No signal is significant across the genome."]
    if resolved:
        some = f"{resolved:,} of them {'have' if resolved > 1 else 'has'}"
        subject = some if resolved < count else "It has" if count == 1 else "Each has"
        sentences.append(f"{subject} a {findings.coverage:.0%} credible set.")
    if forest := status.count("forest"):
        sentences.append(f"The forest finds {counted(forest, 'locus', 'loci')} that no signal explains.")
    return sentences


def credible_set(findings: Findings, locus: dict[str, Any]) -> str:
    if locus["status"] == "forest":
        return "It is significant in the forest's test alone, as part of an interaction would be."
    if locus["status"] != "resolved":
        return "The data do not narrow it down to a credible set."
    named = f"Its {findings.coverage:.0%} credible set"
    if locus["variants"] == 1:
        return f"{named} is that variant alone."
    bases = locus["end"] - locus["start"] + 1
    span = (f" in {number(bases / 1000)} kb" if bases >= 1000 else f" in {bases} bp") * bool(locus["pos"])
    return f"{named} has {locus['variants']:,} variants{span}. The lead's probability is {locus['pip']:.2f}."


def effect(findings: Findings, variant: dict[str, Any]) -> str:
    if variant.get("beta") is None:
        return ""
    allele, beta, error = clipped(variant["alt"], 12), variant["beta"], variant["se"]
    if (labels := findings.task.labels) is None and findings.follow_up is None:
        change = f"{'raises' if beta > 0 else 'lowers'} {clipped(findings.trait)} by {number(abs(beta))}"
        return f"Each {allele} allele {change} (standard error {number(error, 2)})."
    odds, low, high = (
        number(float(x), 3) for x in np.exp(np.clip(beta + error * np.array([0, -1.96, 1.96]), -99, 99))
    )
    what = (
        "the hazard by"
        if labels is None
        else f"the odds of {clipped(findings.trait)} = {clipped(labels[1])} by"
    )
    change = f"multiplies {what} {odds}"
    return f"Each {allele} allele {change} (95% interval {low} to {high})."


def _place(lead: dict[str, Any]) -> str:
    genes = f" (genes: {clipped(first_genes(lead['genes'], 3), 80)})" if lead.get("genes") else ""
    return (
        clipped(lead["variant"])
        + f", at {clipped(lead['chrom'])}:{lead['pos']:,}" * bool(lead["pos"])
        + genes
    )


def _strongest(findings: Findings) -> list[str]:
    if findings.loci is None or not len(findings.loci) or findings.loci["status"][0].as_py() not in SIGNALS:
        return []
    (lead,) = findings.loci.slice(0, 1).to_pylist()
    found = f"The strongest signal is led by {_place(lead)}, with p = {number(lead['p'], 2)}."
    return [" ".join(filter(None, [found, credible_set(findings, lead), effect(findings, lead)]))]


def _most_important(findings: Findings) -> list[str]:
    if findings.forest is None:
        return []
    if not (floats(findings.ranking, "importance") > 0).any():
        return [f"No {unit(findings)} has any importance."]
    if not has_variants(findings):
        names = [clipped(name) for name in best(findings.ranking, 3)["feature"].to_pylist()]
        return [f"The most important {'columns are' if len(names) > 1 else 'column is'} {listed(names)}."]
    if findings.loci is None or not len(findings.loci):
        return [f"The most important variant is {_place(best(findings.ranking, 1).to_pylist()[0])}."]
    (top,) = by_importance(findings.loci).slice(0, 1).to_pylist()
    if _strongest(findings) and top == findings.loci.slice(0, 1).to_pylist()[0]:
        return ["It is also the most important locus in the forest."]
    return [f"The most important locus in the forest is led by {_place(top)}."]


def _heritability(findings: Findings) -> list[str]:
    if findings.mixed is None or (found := findings.mixed.heritability) is None:
        return []
    scale = ", on the observed scale of 0 and 1" * bool(findings.task.classes)
    return [
        f"The heritability from the kinship is {found.value:.2f} (standard error "
        f"{found.standard_error:.2f}){scale}."
    ]


def _accuracy(findings: Findings, scored: Scored) -> str:
    if not len(scored):
        return "No sample was left out of any tree's bag, so the accuracy is unknown. Grow more trees."
    how = "For samples left out in turn" if findings.prediction.members else "Out of bag"
    if findings.follow_up is not None:
        concordance = findings.forest and findings.follow_up.concordance(findings.forest.out_of_bag[:, 0])
        return (
            f"{how}, the concordance of risk and time is "
            f"{number(concordance, 3) if concordance else 'unknown'}."
        )
    if findings.task.labels is not None:
        roc = scored.roc(1) if len(findings.task.labels) == 2 else None
        return (
            f"{how}, {1 - scored.error:.1%} of the samples are classified correctly, against"
            f" {1 - scored.baseline:.1%} for always giving the commonest class."
        ) + (f" The AUC is {roc.area:.3f}." if roc else "")
    spread = f"The root mean squared error is {number(scored.error**0.5)}"
    if scored.error >= scored.baseline:
        return f"{how}, the predictions are no better than the trait's mean. {spread}."
    source = prediction.MODELS[findings.prediction.model]
    source += " and the adjustment together explain" if adjusted_for(findings) else " explains"
    return f"{how}, {source} {1 - scored.error / scored.baseline:.1%} of the trait's variance. {spread}."


def adjusted_for(findings: Findings) -> str:
    return listed(adjustments(findings))
