"""The page of a study of pairs."""

from weald._files import StrPath
from weald._report.formatting import clipped, counted
from weald._report.page import FigureFiles, write_page
from weald._report.pairs import words
from weald._report.pairs.figures import pair_cells, pair_map
from weald._report.pairs.listing import pairs_listing
from weald._study.pairs.findings import PairFindings


def write_report(findings: PairFindings, path: StrPath, figures: FigureFiles | None = None) -> None:
    """Write the report at `path`, which the caller stages."""
    pairs = findings.pairs
    drawn = [pair_map(pairs, findings.variants), pair_cells(pairs, findings.trait, findings.task)]
    plots = [plot for plot in drawn if plot is not None]
    write_page(
        "pairs.html",
        path,
        plots,
        figures,
        title=clipped(findings.trait, 80),
        sizes=[
            counted(len(findings.observed), "sample"),
            counted(findings.scanned, "variant"),
            counted(pairs.tested, "pair"),
        ],
        summary=words.summary(findings),
        notes=findings.notes,
        shown=plots,
        ranked=pairs_listing(pairs, "Each row has the figures of the best pair of variants at two loci."),
        methods=words.methods(findings),
        digest=None,
    )
