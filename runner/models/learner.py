"""One estimator: fitting it, and getting answers that are aligned with the dataset's classes."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from runner.core.arrays import Array
from runner.core.fit import Predicted
from runner.core.target import Target
from runner.models import build
from runner.models.native_table import NativeTable, announce_categories
from runner.models.own_folds import Dependence, respecting
from runner.models.target_transform import TargetScale
from runner.models.traits import POSITIVE_WEIGHT, traits_of
from runner.models.weights import weighting


class Learner:
    """An estimator, with the translation between the dataset's classes and its own.

    Exported models hold one, so an attribute that is added needs a default on the class.
    """

    _native: NativeTable | None = None
    _scale: TargetScale | None = None

    def __init__(self, estimator: Any, target: Target, name: str) -> None:
        self.estimator, self._labels = estimator, target.labels
        self._has_zeros = not target.classes and not target.y.all()
        parameters = build.parameters_of(estimator)
        named = build.class_parameters(parameters, target, f"models.{name}.params")
        if named:
            estimator.set_params(**named)
        self._parts, spaces = build.parts(estimator, parameters), build.spaces_in(parameters)
        traits = [traits_of(part) for part in self._parts]
        functions = [value for value in parameters.values() if callable(value)]
        # A scorer or a search space may hold a label, or the user's code, out of sight.
        scorers = [
            v for k, v in parameters.items() if k.endswith("scoring") and v not in (None, "loss")
        ]
        from_libraries = (
            not (scorers or spaces)
            and all(part.library for part in traits)
            and all(
                traits_of(str(getattr(function, "__module__", ""))).library
                for function in functions
            )
        )
        self._class_weights = {k: v for k, v in named.items() if k.endswith("class_weight")}
        names_classes = named != self._class_weights or any(
            name.endswith(part.names_classes)
            for part in traits
            if part.names_classes
            for name in parameters
        )
        weighs_positive = any(
            name.endswith(POSITIVE_WEIGHT) and (holder is not parameters or value not in (None, 1))
            for holder in (
                parameters,
                *spaces,
                *map(build.parameters_of, self._parts[1:] if spaces else ()),
            )
            for name, value in holder.items()
            if value is not None
        )
        # Codes are quicker than text. Code that may know the classes by name gets the labels.
        prefers_codes = from_libraries or (weighs_positive and not any(map(_knows_labels, scorers)))
        self._own_labels = names_classes or not (
            prefers_codes or any(part.needs_codes for part in traits)
        )
        self._positive_last = weighs_positive and target.positive == 0
        if self._positive_last and self._own_labels:
            _weigh_the_other_class(estimator, parameters, spaces)
        in_place = any(value is False and "copy" in key for key, value in parameters.items())
        self._copies = in_place or not from_libraries
        self.unweighted = False

    def _own(self, table: Any) -> Any:
        """Other models use the same table, so one that might write to it gets a copy."""
        if self._native:
            table = self._native.of(table)
        if not self._copies:
            return table
        return table.copy(order="K") if isinstance(table, np.ndarray) else table.copy()

    def fit(
        self,
        table: Any,
        y: Array,
        weights: Array | None,
        *,
        dependence: Dependence = Dependence(),  # noqa: B008
        threads: int = 1,
        target_transform: str | None = None,
    ) -> None:
        if target_transform and not len(self._labels):
            self._scale = TargetScale.fitted(target_transform, y, self._has_zeros)
            y = self._scale.to_model(y)
        if len(self._labels):
            self._seen = np.flatnonzero(np.bincount(y))
            y = self._labels[y] if self._own_labels else np.searchsorted(self._seen, y)
            if self._positive_last and not self._own_labels:
                self._seen, y = self._seen[::-1], len(self._seen) - 1 - y
            if self._class_weights and not self._own_labels:
                self._weigh_codes()
        self._native = announce_categories(self._parts, table)
        table = self._own(table)
        with (
            weighting(self.estimator, weights) as (arguments, self.unweighted),
            respecting(dependence, self._parts, table),
            self._spread_over(threads),
        ):
            self.estimator.fit(table, y.copy(), **arguments)

    def _weigh_codes(self) -> None:
        """scikit-learn misreads `class_weight` for text labels that look like numbers."""
        seen = self._labels[self._seen].tolist()
        for name, weights in self._class_weights.items():
            coded = {code: weights.get(label, 1) for code, label in enumerate(seen)}
            self.estimator.set_params(**{name: coded})

    def _spread_over(self, threads: int) -> ExitStack:
        """Use spare cores, but only where the number of threads cannot change a result."""
        stack, how = ExitStack(), traits_of(self.estimator).spare_cores
        if threads > 1 and how == "n_jobs" and self.estimator.n_jobs is None:
            self.estimator.n_jobs = threads
            stack.callback(setattr, self.estimator, "n_jobs", None)
        elif threads > 1 and how == "openmp":
            stack.enter_context(threadpool_limits(threads, "openmp"))
        return stack

    def predict(self, table: Any, estimator: Any = None) -> Predicted:
        """`estimator` is a smaller model that shares this one's fit."""
        estimator = self.estimator if estimator is None else estimator
        rows = table.shape[0]
        if not len(self._labels):
            numbers = _finite(estimator.predict(self._own(table)), (rows,), "predict")
            if self._scale:
                numbers = _finite(self._scale.to_target(numbers), (rows,), "target_transform")
            return Predicted(numbers)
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
            if _likeliest_is_predicted(self.estimator, given):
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
        position = {label: index for index, label in enumerate(self._labels.tolist())}
        try:
            return np.array([position[answer] for answer in answers.tolist()], dtype=int)
        except KeyError as error:
            raise ValueError(
                f"the model predicted {error}, which is no class of the target"
            ) from None


def _knows_labels(scoring: Any) -> bool:
    """Whether a `scoring` is more than names of scikit-learn's scorers."""
    options = scoring.values() if isinstance(scoring, dict) else scoring
    return callable(scoring) or (not isinstance(scoring, str) and any(map(callable, options)))


def _weigh_the_other_class(
    estimator: Any, parameters: dict[str, Any], spaces: list[dict[str, Any]]
) -> None:
    """Under the user's own labels, a booster takes the negative class for its class 1."""
    for name, value in parameters.items():
        if name.endswith(POSITIVE_WEIGHT) and value:
            estimator.set_params(**{name: 1 / value})
    for space in spaces:
        for name in [name for name in space if name.endswith(POSITIVE_WEIGHT)]:
            if hasattr(space[name], "rvs"):
                raise ValueError(f"beside a scorer of your own, give {name} as a list of values")
            space[name] = [1 / value for value in space[name]]


def _likeliest_is_predicted(estimator: Any, probabilities: Array) -> bool:
    when = traits_of(estimator).predicts_likeliest
    if when != "unless tied":
        return when == "always"
    near_top = probabilities > probabilities.max(axis=1, keepdims=True) - 1e-9
    return int(near_top.sum()) == len(probabilities)


def _finite(answers: Any, shape: tuple[int, ...], method: str) -> Array:
    array = np.asarray(answers, dtype=float)
    if array.shape not in (shape, (*shape, 1)):
        raise ValueError(f"{method} returned the shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{method} returned NaN or infinity")
    return array.reshape(shape)
