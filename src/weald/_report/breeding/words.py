"""The findings in sentences, for the page and the terminal."""

import numpy as np

from weald._breeding.crosses.ranking import intensity
from weald._breeding.reading.plots import index_weights
from weald._inputs.notes import Notes
from weald._report.breeding.ranks import best_rows
from weald._report.formatting import aligned, counted, fixed, listed, number, printable
from weald._report.tables import NUMBER
from weald._study.breeding.findings import BlupFindings, CrossFindings

_SHOWN = 5
_QUESTIONS = {"cv_r": "new individuals", "cv_known_r": "known individuals in a new place"}
PROGENY = {"dh": "doubled haploids", "f1": "offspring"}


def about_values(findings: BlupFindings) -> list[str]:
    found, best = findings.values, best_rows(findings, 3)
    names = listed([printable(name) for name in findings.names.take(best).to_pylist()])
    said = [
        f"The highest values of {printable(findings.trait)} are those of {names}.",
        *_index(findings.notes),
    ]
    parts = [
        f"{value:.2f} {words}"
        for words, value in (
            ("with records", findings.mean_reliability(True)),
            ("without", findings.mean_reliability(False)),
        )
        if value is not None
    ]
    said.append(f"The mean reliability is {listed(parts)}.")
    shares = [row["estimate"] for row in findings.heritabilities()]
    if len(shares) == 1:
        error = findings.heritabilities()[0]["se"]
        said.append(
            f"A single record has a heritability of {shares[0]:.2f}{f' (SE {error:.2f})' if error else ''}."
        )
    else:
        others = findings.correlations[np.triu_indices(len(shares), 1)]
        span = (
            f"are {fixed(others.min(), 2)} to {fixed(others.max(), 2)}"
            if len(others) > 1
            else f"is {fixed(others[0], 2)}"
        )
        said.append(
            f"Heritabilities are {min(shares):.2f} to {max(shares):.2f}. The genetic "
            f"correlation{'s' * (len(others) > 1)} {span}."
        )
    if found.reliabilities[:, findings.goal].max() < 0.05:
        said.append("The records show next to no genetic differences, so the ranking means little.")
    for trait, figures in list(findings.accuracy.items())[:_SHOWN]:
        parts = [
            f"{r:.2f} for {words}" for key, words in _QUESTIONS.items() if (r := figures.get(key)) is not None
        ]
        said += [
            f"In cross-validation, {printable(trait)} is predicted with a correlation of {listed(parts)}."
        ] * bool(parts)
    return said + findings.notes.advice


def _index(notes: Notes) -> list[str]:
    if not (given := notes.settings.get("index")):
        return []
    terms = [
        f"{number(x, 6)} \N{MULTIPLICATION SIGN} {printable(name)}"
        for name, x in index_weights(given).items()
    ]
    return [f"The index is {' + '.join(terms)}.".replace("+ \N{MINUS SIGN}", "\N{MINUS SIGN} ")]


def values_in_terminal(findings: BlupFindings) -> list[str]:
    found, goal, best = findings.values, findings.goal, best_rows(findings, _SHOWN)
    value = NUMBER.among(found.values[best, goal].tolist())
    rows = [
        {
            "sample": printable(findings.names[at].as_py()),
            "value": value(found.values[at, goal]),
            "se": number(found.errors[at, goal], 2),
            "reliability": f"{found.reliabilities[at, goal]:.2f}",
            "records": str(findings.records[at, goal]),
        }
        for at in best.tolist()
    ]
    return [*about_values(findings)[1:], f"Highest values of {printable(findings.trait)}:", *aligned(rows)]


def about_crosses(findings: CrossFindings) -> list[str]:
    (best,) = findings.table[:1].to_pylist()
    return [
        f"The most useful of {counted(len(findings.table), 'cross', 'crosses')} for "
        f"{printable(findings.trait)} "
        f"is {printable(best['parent_a'])} by {printable(best['parent_b'])}.",
        *_index(findings.notes),
        usefulness(findings),
    ]


def usefulness(findings: CrossFindings) -> str:
    return (
        f"Usefulness is the mean predicted value of the best {100 * findings.selected:g}% of a cross's "
        f"{PROGENY[findings.progeny]}: their mean plus {intensity(findings.selected):.2f} standard "
        "deviations."
    )


def crosses_in_terminal(findings: CrossFindings) -> list[str]:
    rows = [
        {name: printable(cell) if isinstance(cell, str) else number(cell) for name, cell in row.items()}
        for row in findings.table[:_SHOWN].to_pylist()
    ]
    return [*about_crosses(findings), *aligned(rows)]
