"""Stepwise selection, from the scores X'Py of some columns and their matrix X'PX."""

from collections.abc import Sequence

import numpy as np

_DEPENDENT = 1e-3  # the share of its variance that a column must keep beside the others
_FURTHER_COLUMN = 3.5  # what a second column must add to a chi-squared, to leave its p about as it is


def stepwise(
    scores: np.ndarray,
    gram: np.ndarray,
    rss: float,
    df: int,
    groups: Sequence[np.ndarray],
    bar: float,
    most: int,
) -> np.ndarray:
    """The columns of up to `most` groups, each of which has a chi-squared above the `bar` given the
    others.
    """

    def chi_squared(given: list[int], tested: Sequence[int]) -> np.ndarray:
        columns = np.concatenate([np.empty(0, int), *(groups[at] for at in given)])
        left, rest, explained = conditional(scores, gram, columns)
        found = []
        for own in (groups[at] for at in tested):
            gain, rank = explained_by(left[own], rest[np.ix_(own, own)], _DEPENDENT * gram.diagonal()[own])
            variance = max(rss - explained - gain, 1e-9 * rss) / max(df - len(columns) - rank, 1)
            found.append(gain / variance - _FURTHER_COLUMN * (rank - 1) if rank else 0)
        return np.array(found)

    chosen: list[int] = []
    for _ in range(2 * most):
        gains = chi_squared(chosen, range(len(groups)))
        if len(chosen) == most or not gains.max(initial=0) > bar:
            break
        chosen.append(int(gains.argmax()))
        losses = [chi_squared([x for x in chosen if x != at], [at])[0] for at in chosen[:-1]]
        if losses and min(losses) < bar:
            del chosen[int(np.argmin(losses))]
    return np.concatenate([np.empty(0, int), *(groups[at] for at in chosen)])


def conditional(
    scores: np.ndarray, gram: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The scores and their matrix with the `given` columns as covariates, and what those explain."""
    if not len(given):
        return scores, gram, 0.0
    slopes = np.linalg.lstsq(gram[np.ix_(given, given)], gram[given], rcond=1e-7)[0]
    effects = np.linalg.lstsq(gram[np.ix_(given, given)], scores[given], rcond=1e-7)[0]
    return scores - scores[given] @ slopes, gram - gram[given].T @ slopes, float(scores[given] @ effects)


def explained_by(scores: np.ndarray, gram: np.ndarray, floors: np.ndarray) -> tuple[float, int]:
    """The sum of squares that some columns explain, and how many keep more variance than their `floors`."""
    explained, rank = 0.0, 0
    for at, floor in enumerate(floors):
        if gram[at, at] > floor:
            explained, rank, slopes = (
                explained + scores[at] ** 2 / gram[at, at],
                rank + 1,
                gram[at] / gram[at, at],
            )
            scores, gram = scores - slopes * scores[at], gram - np.outer(slopes, gram[at])
    return float(explained), rank
