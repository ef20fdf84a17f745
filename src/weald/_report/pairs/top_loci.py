"""The part of a fit's report that shows the interactions among its top loci."""

from weald._report.drawing.plots import Plot
from weald._report.pairs.figures import pair_cells
from weald._report.pairs.listing import pairs_listing
from weald._report.pairs.words import test_method
from weald._report.tables import Listing
from weald._study.findings import Findings

_LEAST_ROWS = 10


def plots(findings: Findings) -> list[Plot]:
    """The cells are drawn only if a pair is significant."""
    if (pairs := findings.interactions) is None or not pairs.is_significant.any():
        return []
    return list(filter(None, [pair_cells(pairs, findings.trait, findings.task)]))


def listing(findings: Findings) -> Listing | None:
    if (pairs := findings.interactions) is None:
        return None
    caption = (
        f"The leads of the most important loci were tested in pairs. {test_method(findings.task)} The forest "
        "chose them from all variants, so the family-wise p allows for every pair of those. The command "
        "weald pairs tests them all."
    )
    return pairs_listing(pairs, caption, _LEAST_ROWS)
