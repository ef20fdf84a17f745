"""What a study of rare variants found, and how, in sentences."""

from collections.abc import Mapping
from typing import Any

import pyarrow.compute as pc

from weald._rare.tests import COLLAPSED_COPIES
from weald._report.formatting import adjustments, aligned, clipped, counted, listed, number, printable
from weald._stats.significance import LEVEL
from weald._study.rare import RareFindings
from weald._version import __version__

TESTS = {"p_burden": "burden", "p_skat": "SKAT", "p_acat": "ACAT", "p_uncollapsed": "uncollapsed SKAT"}
_SHOWN, _MOST_SHOWN, _EXPLAINED = 5, 10, 3


def bin_name(findings: RareFindings, limit: float) -> str:
    """The bin of singletons is the frequency of one copy."""
    is_singletons = limit * len(findings.observed) <= 0.5 + 1e-9
    return "singletons" if is_singletons else f"{100 * limit:.3g}%"


def best_test(row: Mapping[str, Any]) -> str:
    return TESTS[min(TESTS, key=lambda name: 2 if row[name] is None else row[name])]


def drivers_of(findings: RareFindings, gene: str) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = findings.drivers.filter(pc.equal(findings.drivers["gene"], gene)).to_pylist()
    return rows


def _headline(findings: RareFindings) -> str:
    count, genes = findings.significant, counted(len(findings.genes), "gene")
    how_many = f"{count:,} are" if count > 1 else "1 is" if count else "none is"
    return f"Of {genes}, {how_many} significant at a false discovery rate of {LEVEL:.0%}."


def summary(findings: RareFindings) -> list[str]:
    best = findings.genes.slice(0, min(findings.significant, _EXPLAINED)).to_pylist()
    sentences = [_headline(findings), *(_explained(findings, row) for row in best)]
    if best and not findings.notes.settings.get("signals") and not findings.condition:
        sentences.append(
            "Rare variants can echo a common one nearby. To rule that out, give --signals with the "
            "loci.tsv of weald assoc --maf 0.01."
        )
    return sentences


def _explained(findings: RareFindings, row: Mapping[str, Any]) -> str:
    among = (
        f", {row['cases']:,} of them {'cases' if findings.task.classes else 'with the event'}"
        if "cases" in row
        else ""
    )
    said = (
        f"{clipped(row['gene'])} (p = {number(row['p'], 2)}) rests on {counted(row['variants'], 'variant')} "
        f"in {counted(row['carriers'], 'carrier')}{among}."
    )
    left_out = [own for own in drivers_of(findings, row["gene"]) if own["p_without"] is not None]
    if row["variants"] > 1 and left_out:
        first = max(left_out, key=lambda own: own["p_without"])
        said += (
            f" Without {clipped(first['variant'])}, which matters most, p is {number(first['p_without'], 2)}."
        )
    return said


def terminal_summary(findings: RareFindings) -> list[str]:
    count = min(findings.significant or _SHOWN, _MOST_SHOWN)
    rows = [
        {"gene": printable(row["gene"], 30), "position": f"{printable(row['chrom'], 20)}:{row['start']}"}
        | {"mask": printable(row["mask"], 24), "up to": bin_name(findings, row["max_freq"])}
        | {name: f"{row[name]:,}" for name in ("variants", "carriers")}
        | {"best test": best_test(row)}
        | {name: "NA" if row[name] is None else f"{row[name]:.2g}" for name in ("beta", "p", "q")}
        for row in findings.genes.slice(0, count).to_pylist()
    ]
    return [_headline(findings), f"Top genes for {printable(findings.trait)}:", *aligned(rows)]


def methods(findings: RareFindings) -> list[str]:
    task, terms = findings.task, adjustments(findings)
    model = "linear" if task.name == "regression" else "logistic" if task.classes else "Cox"
    model += " mixed model" if findings.mixed is not None and findings.mixed.has_kinship else " regression"
    first = [
        f"{clipped(findings.trait, 80)} was analysed with Weald {__version__}, on "
        f"{counted(len(findings.observed), 'sample')} and {counted(findings.variants, 'rare variant')}, in a "
        f"{model}{f', adjusted for {listed(terms)}' if terms else ''}.",
        *["Each class was tested against the rest, with Bonferroni's correction."] * (task.classes > 2),
        *findings.notes.methods,
    ]
    tests = (
        "Each mask and frequency bin of a gene had a burden test, SKAT (Wu and others, 2011) and ACAT-V "
        "(Liu and others, 2019), with weights of Beta(1, 25). For SKAT and ACAT-V, variants with at most "
        f"{COLLAPSED_COPIES} copies were collapsed into one, and SKAT was also run without that. Each score "
        "was judged by the distribution that so few carriers can give. A missing call counted as the "
        "variant's mean. A gene's p joins all its tests by Cauchy's combination, and q is Benjamini and "
        "Hochberg's false discovery rate over the genes."
    )
    return [" ".join(first), tests]
