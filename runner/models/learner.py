"""One estimator: fitting it, and getting answers that are aligned with the dataset's classes."""

import functools
import inspect
from contextlib import ExitStack
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from runner.core.arrays import Array
from runner.core.fit import Predicted
from runner.core.target import Target
from runner.models import build
from runner.models.fit_spec import POSITIVE_WEIGHT
from runner.models.sharing import sklearn_name

# Their `predict` is the class of highest probability, so it need not be called as well.
_FORESTS = ("RandomForest", "ExtraTrees")
_VOTERS = (*_FORESTS, "DecisionTree", "KNeighbors")
# So is theirs, except where rounding makes two probabilities equal.
_SMOOTH = (
    "Logistic",
    "LinearDiscriminant",
    "GaussianNB",
    "GradientBoosting",
    "HistGradient",
    "MLP",
)


# These take any argument, and hand it to the fit of the estimator in the attribute named.
_PASS_ON = {
    **dict.fromkeys(("GridSearchCV", "RandomizedSearchCV", "RFE"), "estimator"),
    "TransformedTargetRegressor": "regressor",
}


class Learner:
    def __init__(self, estimator: Any, target: Target, name: str) -> None:
        self.estimator, self._labels = estimator, target.labels
        parameters = build.parameters_of(estimator)
        named = build.class_parameters(parameters, target, f"models.{name}.params")
        if named:
            estimator.set_params(**named)
        known = build.from_libraries(estimator, parameters)
        # Codes are quicker than text, and XGBoost takes nothing else. Code that may know the
        # classes by name gets the user's own labels.
        kinds = map(type, build.parts(estimator, parameters))
        needs_codes = any(kind.__module__.startswith("xgboost") for kind in kinds)
        self._class_weights = {k: v for k, v in named.items() if k.endswith("class_weight")}
        self._own_labels = named != self._class_weights or not (known or needs_codes)
        in_place = any(v is False and "copy" in k for k, v in parameters.items())
        self._copies = in_place or not known
        self._positive_last = target.positive == 0 and any(
            k.endswith(POSITIVE_WEIGHT) and v not in (None, 1) for k, v in parameters.items()
        )
        self.unweighted = False

    def _own(self, table: Any) -> Any:
        """Other models use the same table, so one that might write to it gets a copy."""
        if not self._copies:
            return table
        return table.copy(order="K") if isinstance(table, np.ndarray) else table.copy()

    def fit(self, table: Any, y: Array, weights: Array | None, threads: int = 1) -> None:
        if len(self._labels):
            self._seen = np.flatnonzero(np.bincount(y))
            y = self._labels[y] if self._own_labels else np.searchsorted(self._seen, y)
            if self._positive_last and not self._own_labels:
                self._seen, y = self._seen[::-1], len(self._seen) - 1 - y
            if self._class_weights and not self._own_labels:
                self._weigh_codes()
        arguments = {}
        if weights is not None:
            final, prefix = _final(self.estimator)
            if has_fit_parameter(final, "sample_weight"):
                arguments[f"{prefix}sample_weight"] = weights.copy()
            self.unweighted = not arguments
        if sklearn_name(self.estimator).startswith((*_FORESTS, "GradientBoosting")):
            _remember_tree_signatures()
        with self._spread_over(threads):
            self.estimator.fit(self._own(table), y.copy(), **arguments)

    def _weigh_codes(self) -> None:
        """scikit-learn misreads `class_weight` for text labels that look like numbers."""
        seen = self._labels[self._seen].tolist()
        for name, weights in self._class_weights.items():
            coded = {code: weights.get(label, 1) for code, label in enumerate(seen)}
            self.estimator.set_params(**{name: coded})

    def _spread_over(self, threads: int) -> ExitStack:
        """Use spare cores, but only where the number of threads cannot change a result."""
        stack, name = ExitStack(), sklearn_name(self.estimator)
        if threads > 1 and name.startswith(_FORESTS) and self.estimator.n_jobs is None:
            self.estimator.n_jobs = threads
            stack.callback(setattr, self.estimator, "n_jobs", None)
        elif threads > 1 and name.startswith("HistGradient"):
            stack.enter_context(threadpool_limits(threads, "openmp"))
        return stack

    def predict(self, table: Any, estimator: Any = None) -> Predicted:
        """`estimator` is a smaller cut of the fitted one."""
        estimator = self.estimator if estimator is None else estimator
        rows = table.shape[0]
        if not len(self._labels):
            return Predicted(_finite(estimator.predict(self._own(table)), (rows,), "predict"))
        order = self._codes(estimator.classes_) if hasattr(estimator, "classes_") else self._seen
        probabilities = decisions = values = None
        if hasattr(estimator, "predict_proba"):
            given = _finite(
                estimator.predict_proba(self._own(table)), (rows, len(order)), "predict_proba"
            )
            if given.min() < -1e-9 or np.abs(given.sum(axis=1) - 1).max() > 1e-3:
                raise ValueError(
                    "predict_proba returned rows that are not probabilities summing to 1"
                )
            probabilities = self._aligned(given, order, 0.0)
            if _argmax_is_prediction(sklearn_name(estimator), given):
                values = order[given.argmax(axis=1)]
        elif hasattr(estimator, "decision_function"):
            given = np.asarray(estimator.decision_function(self._own(table)), dtype=float)
            given = np.column_stack([-given, given]) if given.size == rows else given
            one_for_each_pair = getattr(estimator, "decision_function_shape", "") == "ovo"
            if len(order) == 2 or not one_for_each_pair:
                given = _finite(given, (rows, len(order)), "decision_function")
                decisions = self._aligned(given, order, given.min() - 1)
        if values is None:
            values = self._codes(estimator.predict(self._own(table)))
            if len(values) != rows:
                raise ValueError(f"predict returned {len(values)} values for {rows} rows")
        return Predicted(values.astype(np.int16), probabilities, decisions)

    def _aligned(self, given: Array, order: Array, unseen: float) -> Array:
        aligned = np.full((len(given), len(self._labels)), unseen)
        aligned[:, order] = given
        return aligned

    def _codes(self, answers: Any) -> Array:
        answers = np.asarray(answers).ravel()
        if not self._own_labels:
            return self._seen[answers.astype(int)]
        position = {label: at for at, label in enumerate(self._labels.tolist())}
        try:
            return np.array([position[answer] for answer in answers.tolist()], dtype=int)
        except KeyError as error:
            raise ValueError(
                f"the model predicted {error}, which is no class of the target"
            ) from None


def _final(estimator: Any) -> tuple[Any, str]:
    """The estimator that a fit's arguments end up at, and the prefix that they need for it."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        final, prefix = _final(last)
        return final, f"{name}__{prefix}"
    inner = getattr(estimator, _PASS_ON.get(sklearn_name(estimator), ""), None)
    return (estimator, "") if inner is None else _final(inner)


@functools.cache
def _remember_tree_signatures() -> None:
    """An ensemble inspects its tree class several times a tree, unless it is told the answer."""
    from sklearn import tree

    for kind in tree.BaseDecisionTree.__subclasses__():
        for each in (kind, *kind.__subclasses__()):
            if each.__module__.startswith("sklearn."):
                each.__init__.__signature__ = inspect.signature(each.__init__)


def _argmax_is_prediction(name: str, probabilities: Array) -> bool:
    if name.startswith(_VOTERS):
        return True
    near_top = probabilities > probabilities.max(axis=1, keepdims=True) - 1e-9
    return name.startswith(_SMOOTH) and int(near_top.sum()) == len(probabilities)


def _finite(answers: Any, shape: tuple[int, ...], method: str) -> Array:
    array = np.asarray(answers, dtype=float)
    if array.shape not in (shape, (*shape, 1)):
        raise ValueError(f"{method} returned the shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{method} returned NaN or infinity")
    return array.reshape(shape)
