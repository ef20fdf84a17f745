"""Variances, heritabilities and correlations, with standard errors from the average information."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from weald._breeding.model.iterative import Iterative
from weald._breeding.model.reml import Fit
from weald._breeding.relationships import batches

_MOST_CELLS, _MOST_ENTRIES = 1 << 26, 3000
_UNKNOWN = 30  # so large an error, in the layout's units, means that the records do not tell


def _uncertainty(fit: Fit, entries: np.ndarray) -> np.ndarray | None:
    """The covariance of the estimates of these entries of `covariances`, unless they are too many."""
    layout, residuals = fit.layout, fit.residuals[:, 0]
    if len(entries) > _MOST_ENTRIES or len(entries) * len(layout.y) > _MOST_CELLS:
        return None
    # What each record covaries with in each column, for each part.
    sources = [fit.times(fit.solved)[layout.row], fit.solved[layout.row]]
    if layout.is_replicated:
        sources.append(np.zeros_like(sources[0]))
        sources[2][layout.errors.first, layout.column[layout.errors.second]] = residuals[layout.errors.second]
    changes = np.zeros((len(layout.y), len(entries)))
    starts = np.searchsorted(layout.column, np.arange(layout.count + 1))
    for at, (part, a, b) in enumerate(entries):
        for own, other in ((a, b), (b, a)):
            rows = slice(starts[own], starts[own + 1])
            changes[rows, at] = sources[part][rows, other]
    information, solver = np.empty((len(entries),) * 2), fit.solver
    for some in batches(len(entries), 4 * len(layout.rows) * layout.count + len(layout.y)):
        vectors = changes[:, some]
        solved = solver.project(vectors, 0.02) if isinstance(solver, Iterative) else solver.project(vectors)
        information[:, some] = changes.T @ solved / 2
    values, vectors = np.linalg.eigh((information + information.T) / 2)
    return vectors / np.abs(values).clip(1e-6) @ vectors.T


def components(fit: Fit, names: Sequence[str]) -> pa.Table:
    """The table of `components.tsv`. `names` are those of the columns."""
    layout, found = fit.layout, fit.covariances
    entries = np.argwhere(np.triu(layout.is_free))
    uncertainty, rows = _uncertainty(fit, entries), []
    numbers = {tuple(entry): at for at, entry in enumerate(entries.tolist())}

    def add(
        name: str, a: int, b: int | None, value: float, slopes: dict[tuple, float], unit: float = 1
    ) -> None:
        error, places, slope = None, [numbers[entry] for entry in slopes], np.array([*slopes.values()])
        if uncertainty is not None:
            error = np.sqrt(max(slope @ uncertainty[np.ix_(places, places)] @ slope, 0))
        error = None if error is None or error > _UNKNOWN else error * unit
        rows.append((name, names[a], None if b is None else names[b], value * unit, error))

    parts = ["genetic", *["individual"] * layout.is_replicated, "residual"]
    for a, scale in enumerate(layout.scales):
        for part, name in enumerate(parts):
            add(f"{name}_variance", a, None, found[part, a, a], {(part, a, a): 1}, scale**2)
        share = found[0, a, a] / (total := found[:, a, a].sum())
        add(
            "heritability",
            a,
            None,
            share,
            {(part, a, a): ((not part) - share) / total for part in range(len(parts))},
        )
    for part, a, b in entries[entries[:, 1] != entries[:, 2]].tolist():
        first, second = found[part, a, a], found[part, b, b]
        value = found[part, a, b] / (spread := np.sqrt(first * second))
        slopes = {
            (part, a, b): 1 / spread,
            (part, a, a): -value / 2 / first,
            (part, b, b): -value / 2 / second,
        }
        add(f"{parts[part]}_correlation", a, b, value, slopes)
    kinds = [pa.string()] * 3 + [pa.float64()] * 2
    columns = [pa.array(cells, kind) for cells, kind in zip(zip(*rows, strict=True), kinds, strict=True)]
    return pa.table(columns, names=["component", "first", "second", "estimate", "se"])
