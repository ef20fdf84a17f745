"""GBLUP and the ensemble as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from weald._api.estimator_input import EstimatorInput, checked_y, seed_of, threads_of, weights_of
from weald._api.keywords import Keywords, fields_of
from weald._errors import InputError
from weald._frames.in_memory import as_arrow, is_frame
from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import HIGHEST_CODE
from weald._genotypes.source import MISSING_CODE
from weald._inputs.cohort import Cohort
from weald._models.predicting import Rows, predict_rows
from weald._prediction.plan import PredictionPlan
from weald._prediction.predictor import fit_predictor
from weald._ranking.plan import ForestPlan
from weald._report import prediction_tables
from weald._runtime.resources import Limits, open_resources
from weald._tasks import Classification, Regression, Task


class _Genomic(BaseEstimator):
    def __init__(
        self,
        model: str = "ensemble",
        *,
        informative_missing: bool = False,
        n_estimators: int = 1000,
        random_state: Any = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.informative_missing = informative_missing
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.positive_only = True
        return tags

    def _fit(self, rows: Rows, task: Task, values: np.ndarray, sample_weight: Any) -> np.ndarray:
        assert rows.genotypes is not None
        weights = weights_of(len(values), sample_weight, None)
        if weights is not None and not weights.all():
            raise InputError("Weights must be above zero. Leave out the samples that have none.")
        if len(np.unique(values)) < 2 or not rows.genotypes.stats().maf.any():
            raise InputError("y and at least one variant must differ between the samples.")
        given = {"model": self.model or "ensemble", "informative_missing": self.informative_missing}
        given |= {"trees": self.n_estimators, "seed": seed_of(self.random_state)}
        keywords = Keywords("fit", given, fields_of(ForestPlan, PredictionPlan))
        parts = {"genotypes": rows.genotypes, "covariates": rows.covariates, "weights": weights}
        cohort = Cohort(trait="y", task=task, values=values, **parts)  # type: ignore[arg-type]
        with open_resources(Limits(threads=threads_of(self.n_jobs))) as resources:
            found = fit_predictor(
                cohort, keywords.record(ForestPlan), keywords.record(PredictionPlan), resources
            )
        self._model, ensemble = found.model, found.model.ensemble
        self.n_features_in_ = rows.genotypes.shape[1]
        self.weights_ = (
            dict(zip(found.members, ensemble.weights.tolist(), strict=True)) if ensemble else {"forest": 1.0}
        )
        self.effects_ = prediction_tables.effects(found.model) if self.model == "gblup" else None
        return found.unseen

    def _predictions(self, data: Any) -> np.ndarray:
        check_is_fitted(self, "weights_")
        rows, is_array = _rows(data)
        assert rows.genotypes is not None
        if is_array != self._is_array or (is_array and rows.genotypes.shape[1] != self.n_features_in_):
            kind = f"an array of {self.n_features_in_:,} columns" if self._is_array else "Weald's genotypes"
            raise InputError(f"The model was fitted on {kind}. Give X in the same form.")
        with open_resources(Limits(threads=threads_of(self.n_jobs))) as resources:
            return predict_rows(self._model, rows, resources)

    def _read(self, data: Any, y: Any, dtype: Any) -> tuple[Rows, np.ndarray]:
        rows, self._is_array = _rows(data)
        return rows, checked_y(y, EstimatorInput(rows.genotypes, None, False), dtype)


class GenomicRegressor(RegressorMixin, _Genomic):
    """GBLUP or the ensemble of `weald fit --model`, for a measurement.

    X is genotypes from `read_genotypes`, a pair `(genotypes, covariates)`, or an array of ALT counts or
    dosages with NaN for a missing call.

    Parameters
    ----------
    model : "ensemble", "gblup" or "forest".
    informative_missing : whether to learn from which calls are missing.
    n_estimators, random_state, n_jobs : as for `ForestRegressor`.

    Attributes
    ----------
    weights_ : each member's weight, by its name.
    effects_ : for "gblup", the table of marker effects.
    oob_prediction_ : each training sample's prediction, made without its own trait.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, values = self._read(X, y, np.float64)
        self.oob_prediction_ = self._fit(rows, Regression(), values, sample_weight)[:, 0]
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._predictions(X)[:, 0]


class GenomicClassifier(ClassifierMixin, _Genomic):
    """As `GenomicRegressor`, for classes. `oob_decision_function_` has the unseen probabilities."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, labels = self._read(X, y, None)
        check_classification_targets(labels)
        self.classes_, values = np.unique(labels, return_inverse=True)
        task = Classification(list(map(str, self.classes_)))
        self.oob_decision_function_ = self._fit(rows, task, values, sample_weight)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predictions(X)

    def predict(self, X: Any) -> np.ndarray:
        chosen = self._predictions(X).argmax(axis=1)
        return self.classes_[chosen]


def _rows(data: Any) -> tuple[Rows, bool]:
    """The genotypes with any covariates, and whether they came as an array."""
    if isinstance(data, Genotypes):
        return Rows(data), False
    if isinstance(data, tuple | list) and len(data) == 2 and isinstance(data[0], Genotypes):
        EstimatorInput.of(data)  # which checks that the two fit each other
        if is_frame(data[1]):
            table = as_arrow(data[1])
            plain = [
                x.cast(pa.string()) if not pa.types.is_primitive(x.type) else x.cast(pa.float64())
                for x in table.columns
            ]
            return Rows(data[0], covariates=pa.table(plain, table.column_names)), False
        columns = check_array(data[1], dtype=np.float64).T
        return Rows(data[0], covariates=pa.table({f"x{at}": own for at, own in enumerate(columns)})), False
    counts = check_array(data, dtype=np.float32, ensure_all_finite="allow-nan", input_name="X").T
    known = counts[~np.isnan(counts)]
    if known.min(initial=0) < 0 or known.max(initial=0) > 2:
        raise InputError(
            "An array must hold ALT counts from 0 to 2. Read other codings with `read_genotypes`."
        )
    scale = 0 if (known == np.rint(known)).all() else HIGHEST_CODE // 2
    codes = np.nan_to_num(np.rint(counts * max(scale, 1)), nan=MISSING_CODE).astype(np.uint8)
    return Rows(Genotypes.from_codes(codes, scale=scale)), True
