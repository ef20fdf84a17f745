"""How well out-of-bag scores predict a trait. Samples that were never out of bag (NaN) are left out."""

import numpy as np


def error(observed: np.ndarray, scores: np.ndarray) -> float | None:
    """The share misclassified or, where `scores` has one column, the mean squared error."""
    scored = ~np.isnan(scores[:, 0])
    if not scored.any():
        return None
    if scores.shape[1] == 1:
        return float(np.mean((scores[scored, 0] - observed[scored]) ** 2))
    return float(np.mean(scores[scored].argmax(axis=1) != observed[scored]))


def auc(is_case: np.ndarray, score: np.ndarray) -> float | None:
    """The chance that a case outscores a control, counting a tie as a half."""
    cases, controls = score[is_case], np.sort(score[~is_case])
    if not (len(cases) and len(controls)):
        return None
    twice_beaten = np.searchsorted(controls, cases, "left") + np.searchsorted(controls, cases, "right")
    return float(twice_beaten.mean() / (2 * len(controls)))


def accuracy(observed: np.ndarray, scores: np.ndarray) -> dict[str, float | None]:
    """The summary's figures. With more than two classes, AUC is the mean of each against the rest."""
    figures = {"oob_error": (oob_error := error(observed, scores))}
    scored = ~np.isnan(scores[:, 0])
    if scores.shape[1] == 1:
        variance = 0.0 if oob_error is None else float(observed[scored].var())
        return figures | {"oob_r2": 1 - oob_error / variance if oob_error is not None and variance else None}
    each = [auc(observed[scored] == k, scores[scored, k]) for k in range(scores.shape[1])]
    known = [area for area in each if area is not None]
    return figures | {
        "oob_auc": float(np.mean(known)) if known else None,
        "majority_rate": float(np.bincount(observed.astype(np.int64)).max() / len(observed)),
    }
