"""The kinds of trait, and what differs between them outside the trees.

`observed` has a value for each sample. `predictions` has a row for each: one measurement, or a probability
for each class. A sample without a prediction has NaN, and counts in no figure.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Regression:
    """A measurement."""

    name = "regression"
    labels = None
    classes = 0

    def responses(self, observed: np.ndarray) -> np.ndarray:
        """The trait as rows of numbers."""
        return observed[None].astype(float)

    def describe(self, observed: np.ndarray) -> dict[str, Any]:
        return {}

    def error(self, observed: np.ndarray, predictions: np.ndarray) -> float | None:
        """The mean squared error."""
        observed, predictions = predicted_only(observed, predictions)
        return float(np.mean((predictions[:, 0] - observed) ** 2)) if len(observed) else None

    def accuracy(self, observed: np.ndarray, predictions: np.ndarray) -> dict[str, float | None]:
        error = self.error(observed, predictions)
        variance = 0.0 if error is None else float(predicted_only(observed, predictions)[0].var())
        return {"error": error, "r2": 1 - error / variance if error is not None and variance else None}

    def column(self, observed: np.ndarray) -> pa.Array:
        return pa.array(observed, pa.float64())

    def columns(self, predictions: np.ndarray) -> dict[str, pa.Array]:
        return {"predicted": pa.array(predictions[:, 0], mask=np.isnan(predictions[:, 0]))}


@dataclass(frozen=True)
class Survival(Regression):
    """Time to an event. The trees fit log-rank scores as a measurement, and a prediction is a risk score."""

    name = "survival"


@dataclass(frozen=True)
class Classification:
    """Classes, each observed as its place among `labels`. Of two, the second is the case."""

    labels: Sequence[str]
    name = "classification"

    @property
    def classes(self) -> int:
        return len(self.labels)

    def responses(self, observed: np.ndarray) -> np.ndarray:
        """A row of 0 and 1 for each class, or for the second of two."""
        return (observed == np.arange(self.classes == 2, self.classes)[:, None]).astype(float)

    def describe(self, observed: np.ndarray) -> dict[str, Any]:
        counts = np.bincount(observed, minlength=self.classes).tolist()
        return {
            "classes": dict(zip(self.labels, counts, strict=True)),
            "majority_rate": max(counts) / sum(counts),
        }

    def error(self, observed: np.ndarray, predictions: np.ndarray) -> float | None:
        """The share misclassified."""
        observed, predictions = predicted_only(observed, predictions)
        return float(np.mean(predictions.argmax(axis=1) != observed)) if len(observed) else None

    def accuracy(self, observed: np.ndarray, predictions: np.ndarray) -> dict[str, float | None]:
        """With more than two classes, AUC is the mean of each against the rest."""
        observed, predictions = predicted_only(observed, predictions)
        each = [auc(observed == k, predictions[:, k]) for k in range(self.classes)]
        known = [area for area in each if area is not None]
        return {"error": self.error(observed, predictions), "auc": float(np.mean(known)) if known else None}

    def column(self, observed: np.ndarray, absent: np.ndarray | None = None) -> pa.Array:
        return pa.array(self.labels, pa.string()).take(pa.array(observed, mask=absent))

    def columns(self, predictions: np.ndarray) -> dict[str, pa.Array]:
        absent = np.isnan(predictions[:, 0])
        shares = {
            f"p_{label}": pa.array(predictions[:, k], mask=absent) for k, label in enumerate(self.labels)
        }
        return {"predicted": self.column(predictions.argmax(axis=1), absent)} | shares


Task = Regression | Classification


def task_of(labels: Sequence[str] | None) -> Task:
    return Regression() if labels is None else Classification(labels)


def predicted_only(observed: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = ~np.isnan(predictions[:, 0])
    return observed[known], predictions[known]


def auc(is_case: np.ndarray, score: np.ndarray) -> float | None:
    """The chance that a case outscores a control, counting a tie as a half."""
    cases, controls = score[is_case], np.sort(score[~is_case])
    if not (len(cases) and len(controls)):
        return None
    twice_beaten = np.searchsorted(controls, cases, "left") + np.searchsorted(controls, cases, "right")
    return float(twice_beaten.mean() / (2 * len(controls)))
