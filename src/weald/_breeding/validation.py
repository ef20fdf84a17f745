"""Cross-validation for individuals that have no record, and for known ones in new environments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from weald._breeding.model.records import Layout
from weald._breeding.model.reml import Fit
from weald._breeding.model.values import predicted
from weald._breeding.relationships import Relationship
from weald._errors import InputError
from weald._log import log, muted
from weald._prediction.cross_validation import MOST_FOLDS
from weald._prediction.plan import PredictionPlan
from weald._random import draw, permutation, stream
from weald._stats.accuracy import Figures, correlation, with_errors

NEW, KNOWN = "new", "known"


@dataclass(frozen=True)
class Validation:
    """`folds` and `predicted` are [repeats, cells]. What is `observed` is each cell's mean, less fixed
    effects.
    """

    scheme: str
    folds: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray

    def figures(self, layout: Layout, trait: int) -> Figures:
        """Each is taken within an environment, and then averaged over those and the repeats."""
        columns = [np.flatnonzero(layout.cell_column == at) for at in np.flatnonzero(layout.traits == trait)]

        def measure(is_kept: np.ndarray) -> Figures:
            found = []
            for cells, guesses in ((own[is_kept[own]], each) for own in columns for each in self.predicted):
                if len(cells) > 2 and (r := correlation(self.observed[cells], guesses[cells])) is not None:
                    found.append((r, r * self.observed[cells].std() / guesses[cells].std()))
            return dict(
                zip(("r", "slope"), np.mean(found, axis=0).tolist() if found else (None, None), strict=True)
            )

        return with_errors(measure, permutation(stream(0, "jackknife"), len(layout.rows))[layout.cell_row])


def schemes(
    layout: Layout, groups: np.ndarray | None, asked: PredictionPlan, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each question, with its folds [repeats, cells]. An individual's traits in one place go together."""
    places = layout.environments[layout.cell_column] * len(layout.rows) + layout.cell_row
    questions = {NEW: layout.cell_row} | ({KNOWN: places} if np.ptp(layout.environments) else {})
    if groups is not None:
        (by_cell := np.empty(len(places), int))[layout.cell] = groups
        if (by_cell[layout.cell] != groups).any():
            raise InputError(
                f"--cv-by {asked.cv_by}: it differs between an individual's plots in one environment."
            )
        is_of_individuals = np.unique([by_cell, layout.cell_row], axis=1).shape[1] == len(layout.rows)
        questions[NEW if is_of_individuals else KNOWN] = by_cell
        questions = {name: own for name, own in questions.items() if asked.cv or own is by_cell}
    for name, own in questions.items():
        units = np.unique(own, return_inverse=True)[1]
        if not 2 <= (count := asked.cv or units.max() + 1) <= min(units.max() + 1, MOST_FOLDS):
            raise InputError(
                f"Cross-validation needs from 2 to {MOST_FOLDS:,} folds, and no more than the "
                f"{units.max() + 1:,} individuals or groups. Change --cv or --cv-by."
            )
        orders = [
            permutation(draw(stream(seed, f"folds of {name}"), at), units.max() + 1)
            for at in range(asked.cv_repeats)
        ]
        yield name, np.array([order[units] % count if asked.cv else units for order in orders])


def cross_validate(layout: Layout, relationship: Relationship, scheme: str, folds: np.ndarray) -> Validation:
    """All is fitted again without each fold. An environment that is then empty gets the others' mean."""
    found, count = np.zeros(folds.shape), int(folds.max()) + 1
    for repeat, fold in np.ndindex(len(folds), count):
        log.info("Cross-validation for %s individuals: fold %d of %d.", scheme, fold + 1, count)
        hidden = folds[repeat] == fold
        try:
            with muted():
                rest = Layout(layout.records[np.flatnonzero(~hidden[layout.cell])])
                same_trait = rest.traits[:, None] == layout.traits
                same = same_trait & (rest.environments[:, None] == layout.environments)
                weights = np.where(same.any(axis=0), same, same_trait / np.maximum(same_trait.sum(axis=0), 1))
                values = predicted(Fit(rest, relationship), rest.scales[:, None] * weights)[0]
        except InputError as error:
            raise InputError(f"Cross-validation, without fold {fold + 1}: {error}") from None
        found[repeat, hidden] = values[layout.rows[layout.cell_row[hidden]], layout.cell_column[hidden]]
    means = np.bincount(layout.cell, layout.y) / np.bincount(layout.cell)
    return Validation(scheme, folds, means * layout.scales[layout.cell_column], found)
