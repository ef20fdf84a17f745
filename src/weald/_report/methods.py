"""The Methods section: how the forest, p, q and the loci were made."""

from weald._ranking.ranking import ForestFindings
from weald._report.formatting import clipped, counted
from weald._report.words import adjusted_for, unit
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


def methods(findings: Findings) -> list[str]:
    """Paragraphs."""
    sizes = (
        f"{counted(len(findings.observed), 'sample')} and {counted(len(findings.ranking), unit(findings))}"
    )
    paragraphs = [[f"{clipped(findings.trait, 80)} was analysed with Weald {__version__}, on {sizes}."]]
    if findings.forest is not None:
        paragraphs[0] += _forest(findings, findings.forest)
    paragraphs += [[*_tests(findings), *findings.notes.methods], _loci(findings)]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _forest(findings: Findings, forest: ForestFindings) -> list[str]:
    settings, on_numbers = forest.settings, not findings.task.classes or findings.is_adjusted
    rule = "variance" if on_numbers else {"gini": "Gini impurity", "entropy": "entropy"}[settings.criterion]
    depth = f"a depth of at most {settings.max_depth}" if settings.max_depth else "unlimited depth"
    sentences = [
        f"A random forest of {counted(settings.trees, 'tree')} was grown (seed {settings.seed}).",
        f"Each split was the best by {rule} among {counted(settings.mtry, unit(findings))} drawn at random.",
        f"Trees had {depth}, and a node of {counted(settings.min_node_size, 'sample')} or fewer was a leaf.",
    ]
    if adjusted := adjusted_for(findings):
        model = "logistic" if findings.task.classes else "linear"
        sentences.append(f"The forest was grown on the residuals of a {model} regression on {adjusted}.")
    sentences.append(_MEASURES[forest.measure].format(unit=unit(findings)))
    if findings.prediction.members:
        return [*sentences, "Accuracy is that of predicting each sample without its own trait."]
    return [*sentences, "Accuracy is out of bag: each sample is predicted by the trees that did not draw it."]


def _tests(findings: Findings) -> list[str]:
    columns, sentences = findings.ranking.column_names, []
    if findings.mixed is not None:
        has_kinship, classes = findings.mixed.has_kinship, findings.task.classes
        is_linear = findings.task.name == "regression"
        model = "linear" if is_linear else "logistic" if classes else "Cox"
        model += " mixed model" if has_kinship else " regression"
        adjusted = f", adjusted for {names}" if (names := adjusted_for(findings)) else ""
        sentences.append(
            f"Each variant was tested in a {model}{adjusted}, for an additive effect and for any difference "
            "between its genotypes. A missing call counted as the variant's mean."
        )
        if has_kinship:
            fitted = "restricted maximum likelihood (REML)" if is_linear else "penalised quasi-likelihood"
            sentences.append(f"The genetic variance was estimated once, on the whole kinship, by {fitted}.")
        sentences += ["Each class was tested against the rest, with Bonferroni's correction."] * (classes > 2)
        sentences.append(
            "Where few samples decided a test, its tail came from a saddlepoint approximation."
            + " Large effects had Firth's correction." * (not is_linear)
        )
    if findings.mixed:
        sentences.append(
            "p is the least of the "
            f"additive{', genotypic and forest' if 'p_forest' in columns else ' and genotypic'} p-values, "
            "times the number of distinct tests."
        )
    elif "p" in columns:
        sentences.append(
            "p compares corrected importance with the mirror image of the negative ones (Janitza, Celik and "
            "Boulesteix, 2018), with a fitted tail."
        )
    return sentences + ["q is Benjamini and Hochberg's false discovery rate."] * ("q" in columns)


def _loci(findings: Findings) -> list[str]:
    if findings.loci is None:
        return []
    sentences, (kb, r2) = [], findings.locus_limits
    if findings.sets is not None:
        sentences.append(
            "Signals were resolved region by region as a sum of single effects (SuSiE; Wang and others, "
            f"2020), beside the whole kinship, with {findings.coverage:.0%} credible sets. A signal was kept "
            "if it was significant given the others, at 0.05 over the number of independent variants in the "
            "genome."
        )
    if findings.forest is not None:
        sentences.append(
            "In order of importance, each variant that was in no locus yet led a new one, and took the "
            f"variants within {kb:,g} kb whose r² with it was above {r2:g}. A locus has the figures of its "
            "lead."
        )
    if count := findings.permutations:
        sentences.append(
            f"A locus's family-wise p-value compares its least p with the least in each of "
            f"{counted(count, 'shuffle')} of the whitened residuals, so it cannot be below "
            f"1/{count + 1:,}."
        )
    return sentences
