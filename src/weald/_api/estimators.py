"""Weald's forests as scikit-learn estimators."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from weald._api.estimator_input import (
    EstimatorInput,
    check_columns,
    checked_follow_up,
    checked_y,
    seed_of,
    threads_of,
    weights_of,
)
from weald._api.keywords import Keywords, fields_of
from weald._errors import InputError
from weald._inputs.cohort import Cohort
from weald._models.data import ModelData
from weald._models.predicting import Rows, predict_rows
from weald._ranking.fitting import fit_rows
from weald._ranking.plan import ForestPlan
from weald._runtime.resources import Limits, open_resources
from weald._stats.survival import Baseline
from weald._tables.bins import BinnedTable
from weald._tasks import Classification, Regression, Survival, Task, task_of

_PARAMETERS = {
    "--trees": "n_estimators",
    "--mtry": "max_features",
    "--max-depth": "max_depth",
    "--min-node-size": "min_node_size",
    "--min-leaf-size": "min_leaf_size",
    "--criterion": "criterion",
    "--importance": "importance",
    "--seed": "random_state",
}


class _Forest(BaseEstimator):
    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        max_features: int | float | str | None = "auto",
        max_depth: int | None = None,
        min_node_size: int | None = None,
        min_leaf_size: int = 3,
        importance: str | None = None,
        random_state: Any = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_depth = max_depth
        self.min_node_size = min_node_size
        self.min_leaf_size = min_leaf_size
        self.importance = importance
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_forest" in state:  # pickled by Weald 0.1, which kept the model's parts apart
            parts = [
                state.pop(name)
                for name in ("_classes", "_forest", "_variants", "_bins", "_first_column", "_used")
            ]
            classes, forest, variants, bins, first_column, _ = parts
            task = task_of(list(map(str, state["classes_"])) if classes else None)
            state["_model"] = ModelData("y", task, [forest], variants, bins, first_column=first_column)
        super().__setstate__({"min_leaf_size": 1} | state)

    def _fit(
        self, given: EstimatorInput, task: Task, values: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray:
        """Grow the forest, set what the estimators all have, and give the out-of-bag predictions."""
        try:
            with open_resources(Limits(threads=threads_of(self.n_jobs))) as resources:
                plan = self._plan()
                table = None if given.cells is None else BinnedTable.of(given.cells, resources.threads)
                cohort = Cohort(
                    trait="y",
                    task=task,
                    values=values,
                    genotypes=given.genotypes,
                    table=table,
                    weights=weights,
                )
                fit = fit_rows(cohort, plan, resources)
        except InputError as error:
            raise InputError(
                " ".join(_PARAMETERS.get(word, word) for word in str(error).split(" "))
            ) from None
        self._model, self._kind, self._named, ranking = fit.model, given.kind, given.named, fit.ranking
        self.__dict__.pop("feature_names_in_", None)
        if given.named or given.genotypes is not None:
            variants = [] if given.genotypes is None else given.genotypes.names.to_pylist()
            self.feature_names_in_ = np.array([*variants, *(table.bins.names if table else [])], object)
        self.n_features_in_, self.max_features_ = len(ranking.importance), ranking.settings.mtry
        self.feature_importances_, self.forest_digest_ = ranking.importance, ranking.findings().digest
        self.oob_score_ = np.nan
        return ranking.out_of_bag

    def _plan(self) -> ForestPlan:
        mtry = self.max_features
        values = {
            "trees": self.n_estimators,
            "mtry": 1.0 if mtry is None else None if mtry == "auto" else mtry,
            "seed": seed_of(self.random_state),
        }
        values |= {
            name: getattr(self, name, None)
            for name in ("max_depth", "min_node_size", "min_leaf_size", "criterion", "importance")
        }
        return Keywords("fit", values, fields_of(ForestPlan)).record(ForestPlan)

    def _predictions(self, data: Any) -> np.ndarray:
        check_is_fitted(self, "forest_digest_")
        given = EstimatorInput.of(data)
        if (self._kind, given.kind) == ("genotypes", "columns"):
            given = given.as_genotypes(self._model.variants, list(self.feature_names_in_))
        if given.kind != self._kind:
            raise InputError(f"The forest was fitted on {self._kind}, but X holds {given.kind}.")
        if self._model.columns is not None and given.cells is not None:
            check_columns(self._model.columns, given.cells, self._named and given.named, type(self).__name__)
        with open_resources(Limits(threads=threads_of(self.n_jobs))) as resources:
            return predict_rows(self._model, Rows(given.genotypes, given.cells), resources)


class ForestClassifier(ClassifierMixin, _Forest):
    """A random forest for classes. It is the forest of `weald fit`, with the classes in sorted order.

    X is an array, a pandas, Polars or Arrow table, genotypes from `read_genotypes`, or a pair
    `(genotypes, columns)`. Text and categorical columns are split as sets, and cells may be missing.

    Parameters
    ----------
    n_estimators : the number of trees.
    criterion : "gini" or "entropy".
    max_features : candidates for a split: a count, a fraction, "sqrt", or None for all. "auto" is 0.1
        where X has Weald's genotypes, and otherwise "sqrt" (a third in regression).
    max_depth : None is unlimited.
    min_node_size : a node with this many in-bag samples or fewer is a leaf. None is 1 (5 in regression).
    min_leaf_size : the trees that predict are pruned to this many training samples a leaf, so that they
        give no sample's trait away. 1 keeps them as they were grown.
    class_weight : "balanced", or a weight for each class. Like `sample_weight`, which it multiplies, it
        sets a sample's chance of being drawn into a tree's bag.
    importance : "impurity", "corrected" or "permutation". None is "corrected" where X has Weald's
        genotypes, and otherwise "impurity".
    random_state : a seed, or as in scikit-learn.
    n_jobs : threads; None is one and -1 is all cores. It has no effect on the forest.

    Attributes
    ----------
    feature_importances_ : as `weald fit` writes them: not scaled to sum to 1, and possibly negative
        unless by impurity. Variants come before columns.
    oob_decision_function_, oob_score_ : the out-of-bag shares of votes, and their accuracy.
    classes_, n_features_in_, feature_names_in_, max_features_, forest_digest_
    """

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        criterion: str = "gini",
        max_features: int | float | str | None = "auto",
        max_depth: int | None = None,
        min_node_size: int | None = None,
        min_leaf_size: int = 3,
        class_weight: Any = None,
        importance: str | None = None,
        random_state: Any = 1,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_estimators,
            max_features=max_features,
            max_depth=max_depth,
            min_node_size=min_node_size,
            min_leaf_size=min_leaf_size,
            importance=importance,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.criterion = criterion
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = EstimatorInput.of(X)
        labels = checked_y(y, given, None)
        check_classification_targets(labels)
        classes, values = np.unique(labels, return_inverse=True)
        by_class = None if self.class_weight is None else compute_sample_weight(self.class_weight, labels)
        task, self.classes_ = Classification(list(map(str, classes))), classes
        self.oob_decision_function_ = self._fit(
            given, task, values, weights_of(given.rows, sample_weight, by_class)
        )
        if (error := task.error(values, self.oob_decision_function_)) is not None:
            self.oob_score_ = 1 - error
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the trees' votes."""
        return self._predictions(X)

    def predict(self, X: Any) -> np.ndarray:
        chosen = self._predictions(X).argmax(axis=1)
        return self.classes_[chosen]


class ForestRegressor(RegressorMixin, _Forest):
    """A random forest for measurements. It takes what `ForestClassifier` takes, but for classes' options.

    `oob_prediction_` holds the out-of-bag predictions, and `oob_score_` their R².
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = EstimatorInput.of(X)
        values = checked_y(y, given, np.float64)
        out_of_bag = self._fit(given, Regression(), values, weights_of(given.rows, sample_weight, None))
        self.oob_prediction_ = out_of_bag[:, 0]
        if (explained := Regression().accuracy(values, out_of_bag)["r2"]) is not None:
            self.oob_score_ = explained
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._predictions(X)[:, 0]


class ForestSurvival(_Forest):
    """A random forest for the time to an event. It takes what `ForestRegressor` takes.

    y has two columns, the time and then 1 or 0 for whether the event happened. A structured array with a
    boolean field and a numeric one, as in scikit-survival, serves too. `predict` gives risk scores, and
    `oob_score_` is the concordance of those in `oob_prediction_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = EstimatorInput.of(X)
        follow_up = checked_follow_up(y, given)
        weights = weights_of(given.rows, sample_weight, None)
        self.oob_prediction_ = self._fit(given, Survival(), follow_up.scores(), weights)[:, 0]
        self._model = replace(self._model, hazard=Baseline.of(follow_up, self.oob_prediction_))
        if (concordance := follow_up.concordance(self.oob_prediction_)) is not None:
            self.oob_score_ = concordance
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._predictions(X)[:, 0]

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """[samples, times]: the chance of no event until then. It is NaN after the end of follow-up."""
        risk, times = self.predict(X), np.asarray(times, float).ravel()
        assert self._model.hazard is not None
        return np.where(
            times <= self._model.hazard.times[-1], self._model.hazard.survival(risk, times), np.nan
        )

    def score(self, X: Any, y: Any) -> float:
        """Harrell's concordance."""
        concordance = checked_follow_up(y, EstimatorInput.of(X)).concordance(self.predict(X))
        return np.nan if concordance is None else concordance
