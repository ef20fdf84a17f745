"""What `--interaction` found, in a sentence and a table."""

from typing import Any

import numpy as np

from weald._report.formatting import counted, number, printable
from weald._report.measures import floats
from weald._stats.significance import LEVEL, q_values
from weald._study.findings import Findings

_FEWEST, _MOST = 10, 200


def leading(findings: Findings) -> list[dict[str, Any]]:
    """The variants with the lowest `p_interaction`, each with its own `q`."""
    if "p_interaction" not in findings.ranking.column_names:
        return []
    q = q_values(p := floats(findings.ranking, "p_interaction"))
    count = min(max(int((q <= LEVEL).sum()), _FEWEST), _MOST, np.count_nonzero(~np.isnan(p)))
    order = np.argsort(p, kind="stable")[:count]
    return [
        row | {"q": own, "p": None, "pip": None}
        for row, own in zip(findings.ranking.take(order).to_pylist(), q[order].tolist(), strict=True)
    ]


def sentences(findings: Findings) -> list[str]:
    if not (rows := leading(findings)):
        return []
    count, name = (
        findings.notes.details["significant_interactions"],
        printable(findings.notes.settings["interaction"]),
    )
    subject = counted(count, "variant interacts", "variants interact") if count else "No variant interacts"
    best = f" The strongest is {printable(rows[0]['variant'])} (p = {number(rows[0]['p_interaction'], 2)})."
    return [f"{subject} with {name} at a false discovery rate of {LEVEL:.0%}.{best * bool(count)}"]
