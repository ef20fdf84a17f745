"""An ensemble's weights, and its classes' probabilities, fitted to the members' unseen scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from weald._inputs.cohort import Cohort
from weald._models.ensemble import Ensemble, class_scores
from weald._prediction.members import Fitted
from weald._stats.left_out import left_out_baseline

_PRIOR_SAMPLES = 10  # how hard the weights are drawn towards equal ones
_RIDGE = 1e-3  # keeps the slope finite where the scores separate the classes


def weigh(fitted: Sequence[Fitted], cohort: Cohort, design: np.ndarray) -> tuple[Ensemble, np.ndarray]:
    """The ensemble, and its unseen predictions."""
    responses = cohort.task.responses(cohort.values)
    observed = responses.T
    coefficients = np.linalg.lstsq(design, observed)[0]
    baseline = np.hstack(
        [left_out_baseline(design, own, np.empty((len(own), 1)), cohort.families) for own in responses]
    )
    scores = [np.where(np.isnan(each.unseen), baseline, each.unseen) for each in fitted]
    roots = 1 if cohort.weights is None else np.sqrt(cohort.weights / cohort.weights.mean())[:, None]
    added = np.column_stack([(roots * (own - baseline)).ravel() for own in scores])
    weights = _weights(added, (roots * (observed - baseline)).ravel()) if len(fitted) > 1 else np.ones(1)
    ensemble = Ensemble([each.member for each in fitted], weights, coefficients)
    if cohort.task.classes:
        calibration = _calibration(class_scores(ensemble.combine(baseline, scores)), cohort.values)
        ensemble = replace(ensemble, calibration=calibration)
    return ensemble, ensemble.combine(baseline, scores)


def _weights(added: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Least squares with no weight below zero, shrunk towards equal weights."""
    from scipy.optimize import nnls  # slow to import, and GBLUP does without

    count, unit = added.shape[1], np.abs(left).max()
    added, left = added / unit, left / unit
    prior = np.sqrt(_PRIOR_SAMPLES * np.var(left - added.mean(axis=1)))
    return nnls(np.vstack([added, prior * np.eye(count)]), np.append(left, np.full(count, prior / count)))[0]


def _calibration(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Platt's scaling, with one slope for all the classes. It cannot turn the scores upside down."""
    from scipy.optimize import minimize

    count = scores.shape[1]
    observed = classes[:, None] == np.arange(count)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(values[0] * scores + values[1:], axis=1)
        misses = np.exp(logs) - observed
        gradient = np.append(np.vdot(misses, scores), misses.sum(axis=0)) + _RIDGE * values
        return _RIDGE / 2 * values @ values - logs[observed].sum(), gradient

    bounds = [(0, None)] + [(None, None)] * count
    return minimize(loss, np.zeros(count + 1), jac=True, bounds=bounds, method="L-BFGS-B").x
