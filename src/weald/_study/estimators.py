"""Weald's forests as scikit-learn estimators."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from weald._errors import InputError
from weald._forest.predicting import predict
from weald._forest.spec import Target
from weald._memory import cores
from weald._study.accuracy import accuracy
from weald._study.options import Options
from weald._study.ranking import rank
from weald._study.run import open_run
from weald._study.table_samples import Given, binned, check_columns, check_order, keep_variants, variant_codes

_PARAMETERS = {
    "--trees": "n_estimators",
    "--mtry": "max_features",
    "--max-depth": "max_depth",
    "--min-node-size": "min_node_size",
    "--criterion": "criterion",
    "--importance": "importance",
    "--seed": "random_state",
    "--threads": "n_jobs",
}


class _Forest(BaseEstimator):
    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        max_features: int | float | str | None = "auto",
        max_depth: int | None = None,
        min_node_size: int | None = None,
        importance: str | None = None,
        random_state: Any = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_depth = max_depth
        self.min_node_size = min_node_size
        self.importance = importance
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, given: Given, target: Target, criterion: Any = None) -> np.ndarray:
        """Grow the forest, set what both estimators have, and give the out-of-bag scores."""
        try:
            options = self._options(given, criterion)
            features, bins = binned(given, self._threads())
            settings = options.settings(features.count, target.classes)
        except InputError as error:
            raise InputError(
                " ".join(_PARAMETERS.get(word, word) for word in str(error).split(" "))
            ) from None
        with open_run(options) as run:
            ranking = rank(features, [target], settings, run, target.values)
            (self._forest,), self._bins, self._kind = ranking.forests, bins, given.kind
            self._used, self._classes, self._variants = self._forest.used(), target.classes, None
            self._first_column = 0 if given.genotypes is None else given.genotypes.shape[1]
            if given.genotypes is not None and (self._used < self._first_column).any():
                used = self._used[self._used < self._first_column]
                self._variants = keep_variants(given.genotypes, used, run.engine)
        self._named = given.named
        self.__dict__.pop("feature_names_in_", None)
        if given.named or given.genotypes is not None:
            variants = [] if given.genotypes is None else given.genotypes.names.to_pylist()
            self.feature_names_in_ = np.array([*variants, *(bins.names if bins else [])], object)
        self.n_features_in_, self.max_features_ = features.count, settings.mtry
        self.feature_importances_, self.forest_digest_ = ranking.importance, self._forest.digest()
        return ranking.scores

    def _options(self, given: Given, criterion: Any) -> Options:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        mtry = (
            1.0 if self.max_features is None else None if self.max_features == "auto" else self.max_features
        )
        return Options(
            label="y" if given.genotypes is None else None,  # which brings the defaults for tables
            trees=self.n_estimators,
            mtry=mtry,
            max_depth=0 if self.max_depth is None else self.max_depth,
            min_node_size=self.min_node_size,
            criterion=criterion,
            importance=self.importance,  # type: ignore[arg-type]
            seed=int(seed),
            threads=self._threads(),
        )

    def _threads(self) -> int:
        jobs = 1 if self.n_jobs is None else self.n_jobs
        if not isinstance(jobs, numbers.Integral) or not jobs:
            raise InputError(f"n_jobs is a number of threads, or -1 for all cores, not {jobs!r}.")
        return int(jobs) if jobs > 0 else max(1, cores() + 1 + int(jobs))

    def _scores(self, data: Any) -> np.ndarray:
        check_is_fitted(self, "forest_digest_")
        given, parts = Given.of(data), []
        if given.kind != self._kind:
            raise InputError(f"The forest was fitted on {self._kind}, but X holds {given.kind}.")
        if self._variants is not None and given.genotypes is not None:
            parts.append(variant_codes(self._variants, given.genotypes))
        if self._bins is not None and given.cells is not None:
            check_columns(self._bins, given.cells, self._named and given.named, type(self).__name__)
            columns = self._used[self._used >= self._first_column] - self._first_column
            parts.append(self._bins.encode(given.cells, self._threads(), columns))
        codes = np.vstack([np.empty((0, given.rows), np.uint8), *parts])
        return predict(self._forest, codes, self._classes, self._threads())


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
            importance=importance,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.criterion = criterion
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = Given.of(X)
        labels = _checked_y(y, given, None)
        check_classification_targets(labels)
        classes, values = np.unique(labels, return_inverse=True)
        by_class = None if self.class_weight is None else compute_sample_weight(self.class_weight, labels)
        target = Target(values, len(classes), _weights(given.rows, sample_weight, by_class))
        scores = self._fit(given, target, self.criterion)
        known = ~np.isnan(scores[:, 0])
        self.classes_, self.oob_decision_function_ = classes, scores
        self.oob_score_ = (
            float(np.mean(scores[known].argmax(axis=1) == values[known])) if known.any() else np.nan
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the trees' votes."""
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
        chosen = self._scores(X).argmax(axis=1)
        return self.classes_[chosen]


class ForestRegressor(RegressorMixin, _Forest):
    """A random forest for measurements. It takes what `ForestClassifier` takes, but for classes' options.

    `oob_prediction_` holds the out-of-bag predictions, and `oob_score_` their R².
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = Given.of(X)
        values = _checked_y(y, given, np.float64)
        scores = self._fit(given, Target(values, 0, _weights(given.rows, sample_weight, None)))
        explained = accuracy(values, scores)["oob_r2"]
        self.oob_prediction_, self.oob_score_ = scores[:, 0], np.nan if explained is None else explained
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]


def _checked_y(y: Any, given: Given, dtype: Any) -> np.ndarray:
    if y is None:
        raise InputError("A forest requires y to be passed, but the target y is None.")
    values = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
    if len(values) != given.rows:
        raise InputError(f"X has {given.rows:,} samples, but y has {len(values):,}.")
    check_order(given.genotypes, y, "y")
    if values.dtype == object and any(value is None for value in values):
        raise InputError("y has missing values. Leave those samples out.")
    return values


def _weights(rows: int, by_sample: Any, by_class: np.ndarray | None) -> np.ndarray | None:
    """The product of both, or None when all are equal."""
    weights = np.ones(rows) if by_class is None else by_class
    if by_sample is not None:
        given = np.asarray(by_sample, np.float64)
        if given.shape not in ((), (rows,)):
            raise InputError(f"sample_weight has the shape {given.shape}, but X has {rows:,} samples.")
        weights = weights * given
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("Weights must be finite and not negative, and at least one weight must be non-zero.")
    return None if (weights == weights[0]).all() else weights
