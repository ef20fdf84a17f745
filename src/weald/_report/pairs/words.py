"""What a study of pairs found and how, in plain sentences."""

from typing import Any

from weald._pairs.calls import FEWEST
from weald._report.formatting import adjustments, aligned, clipped, counted, listed, number, printable
from weald._stats.significance import LEVEL
from weald._study.pairs.findings import PairFindings
from weald._study.pairs.tested import Pairs
from weald._tasks import Task
from weald._version import __version__

SHOWN = 5
_WIDEST_CELL = 40


def summary(findings: PairFindings) -> list[str]:
    pairs, sentences = findings.pairs, evidence(findings.pairs)
    if pairs.is_significant.any():
        (best,) = pairs.table.slice(0, 1).to_pylist()
        sentences.append(
            f"The strongest interaction is of {_place(best, 'a')} and {_place(best, 'b')}, with "
            f"p = {number(best['p'], 2)}."
        )
    sentences.append(f"Interaction is measured {_scale(findings.task)}.")
    terms = adjustments(findings) + ["kinship"] * findings.has_kinship
    terms += [f"the own effects of {counted(len(findings.strong), 'signal')}"] * bool(findings.strong)
    return [*sentences, f"The tests allow for {listed(terms) or 'no covariates, ancestry or kinship'}."]


def evidence(pairs: Pairs) -> list[str]:
    found, linked = int(pairs.is_significant.sum()), int(pairs.tag_a_cause.sum())
    subject = (
        counted(found, "pair of loci interacts", "pairs of loci interact") if found else "No pair interacts"
    )
    sentences = [
        f"{subject} at a family-wise p of {LEVEL}, among {counted(pairs.tested, 'pair')} of variants."
    ]
    caution = (
        f"{counted(linked, 'linked pair')} with a low p {'does' if linked == 1 else 'do'} not count: two "
        "linked variants can together tag a cause that was not typed."
    )
    return sentences + [caution] * bool(linked)


def among_top_loci(pairs: Pairs | None) -> list[str]:
    """For a fit. Nothing is said unless a pair is significant."""
    if pairs is None or not (count := int(pairs.is_significant.sum())):
        return []
    names = [
        f"{printable(row['variant_a'])} with {printable(row['variant_b'])} (p = {row['p']:.2g})"
        for row in pairs.table.slice(0, min(count, 3)).to_pylist()
    ]
    others = [f"{count - len(names)} more"] * (count > len(names))
    return [
        f"Among the top loci, {counted(count, 'pair interacts', 'pairs interact')}: {listed(names + others)}."
    ]


def terminal_summary(findings: PairFindings) -> list[str]:
    lines, rows = evidence(findings.pairs), findings.pairs.table.slice(0, SHOWN).to_pylist()
    if not rows:
        return [*lines, "No pair scored high enough for the full test."]
    return [*lines, f"Top pairs for {printable(findings.trait)}:", *aligned([_cells(row) for row in rows])]


def _cells(row: dict[str, Any]) -> dict[str, str]:
    cells = {}
    for end in "ab":
        cells[f"variant_{end}"] = printable(row[f"variant_{end}"], _WIDEST_CELL)
        cells[f"position_{end}"] = f"{printable(row[f'chrom_{end}'], _WIDEST_CELL)}:{row[f'pos_{end}']}"
    cells |= {name: "NA" if row[name] is None else f"{row[name]:.2g}" for name in ("p", "p_genome")}
    return cells | {"linked": "yes" if row["linked"] else "no"}


def _place(row: dict[str, Any], end: str) -> str:
    position = f" ({clipped(row[f'chrom_{end}'])}:{row[f'pos_{end}']:,})"
    return clipped(row[f"variant_{end}"]) + position * bool(row[f"pos_{end}"])


def _scale(task: Task) -> str:
    return "in log odds" if task.classes else "on the trait's own scale"


def test_method(task: Task) -> str:
    guard = (
        "The statistic was lowered where the likelihood ratio was the smaller."
        if task.classes
        else "The statistic was lowered for cells with a larger variance, and for residuals with long tails."
    )
    return (
        f"A pair's statistic is what its nine cells explain beyond its two variants' own effects, "
        f"{_scale(task)}. Missing calls, and cells of fewer than {FEWEST} samples, did not count. {guard} "
        "A significant pair was tested again given the better ones, and kept the higher p."
    )


def methods(findings: PairFindings) -> list[str]:
    """Paragraphs."""
    kind, (kb, r2) = "logistic" if findings.task.classes else "linear", findings.locus_limits
    paragraphs = [
        f"{clipped(findings.trait, 80)} was analysed with Weald {__version__}, on "
        f"{counted(len(findings.observed), 'sample')} and {counted(findings.scanned, 'variant')}. The null "
        f"model was a {kind} {'mixed model' if findings.has_kinship else 'regression'}.",
        *findings.notes.methods,
    ]
    return [
        " ".join(paragraphs),
        f"Each of {counted(findings.pairs.tested, 'pair')} was scored on the model's residuals. In order "
        "of score, each pair that no other had taken led a pair of loci. It took the pairs whose variants "
        f"were within {kb:g} kb of its own, if their r² with those was above {r2:g} or its interaction "
        "explained theirs.",
        f"The best leads were tested in the full model. {test_method(findings.task)} The family-wise p is "
        "Bonferroni's, over all pairs that were scored.",
    ]
