"""All that shapes a model's predictions on a given fold, and nothing else."""

import math
from collections.abc import Sequence
from typing import Any

from runner.core.errors import InputError
from runner.core.target import Target
from runner.metrics import registry
from runner.specs import MetricSpec, ModelSpec, Spec, SplitSpec

POSITIVE_WEIGHT = "scale_pos_weight"
"""XGBoost's and LightGBM's weight for the class that they know as 1."""


class Tuning(Spec, frozen=True):
    space: dict[str, Any]
    trials: int | None
    """None for the whole grid."""
    inner: SplitSpec
    metric: MetricSpec | None
    threshold: float | None
    threshold_metric: MetricSpec | None
    positive: int | None

    @property
    def candidates(self) -> int:
        sizes = [len(each) if isinstance(each, list) else math.inf for each in self.space.values()]
        return int(min(math.prod(sizes), self.trials or math.inf))


class FitSpec(Spec, frozen=True):
    name: str
    """For messages; it is no part of the key."""
    estimator: Any
    params: dict[str, Any]
    preprocess: tuple[Any, ...]
    tuning: Tuning | None = None
    threshold: float | None = None
    """A fixed one. It is applied to stored scores, and so is no part of the key."""
    positive: int | None = None
    """The positive class, if the fit may depend on it."""

    @property
    def bare(self) -> bool:
        """It gets the table as read, and is no pipeline that could convert text and dates."""
        return not self.preprocess and not (
            hasattr(self.estimator, "steps") or "steps" in self.params
        )

    @property
    def fits(self) -> int:
        return 1 + (self.tuning.candidates * self.tuning.inner.folds if self.tuning else 0)


def fit_spec_for(
    model: ModelSpec, target: Target, metrics: Sequence[MetricSpec], split: SplitSpec
) -> FitSpec | None:
    """None if the model has no estimator for the task."""
    estimator = model.classifier if target.classes else model.regressor
    if estimator is None:
        return None
    params = model.params
    if isinstance(estimator, dict):
        if "_target_" not in estimator:
            raise InputError(f"models.{model.name}: an estimator's mapping needs `_target_`.")
        params = {k: v for k, v in estimator.items() if k != "_target_"} | params
        estimator = estimator["_target_"]
    params = {key: value for key, value in params.items() if key not in model.tune}
    tuning = _tuning(model, target, metrics, split)
    fixed = None if target.positive is None or isinstance(model.threshold, str) else model.threshold
    is_object = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    names = repr([params, list(model.tune), list(estimator.get_params()) if is_object else None])
    positive = target.positive if POSITIVE_WEIGHT in names else None
    return FitSpec(model.name, estimator, params, model.preprocess, tuning, fixed, positive)


def _tuning(
    model: ModelSpec, target: Target, metrics: Sequence[MetricSpec], split: SplitSpec
) -> Tuning | None:
    threshold = model.threshold if target.positive is not None else None
    if not model.tune and threshold != "tune":
        return None
    search = model.search
    if search.metric is not None:
        if not registry.resolve(search.metric).suits(target):
            raise InputError(
                f"models.{model.name}.search.metric: {search.metric.name} does not suit "
                "this target."
            )
        registry.check(search.metric, target)
        metrics = [search.metric, *metrics]
    by_labels = [
        spec
        for spec, metric in zip(metrics, map(registry.resolve, metrics), strict=True)
        if metric.needs == "labels" and not metric.is_one_sided(target)
    ]
    if not model.tune and search.metric and registry.resolve(search.metric).is_one_sided(target):
        raise InputError(
            f"models.{model.name}.search.metric: {search.metric.name} is best at a threshold that "
            "flags every row or none. Choose one that counts both errors, such as fbeta or cost."
        )
    ranges = any(isinstance(each, dict) for each in model.tune.values())
    return Tuning(
        space=model.tune,
        trials=search.trials if ranges or search.method == "random" else None,
        inner=SplitSpec("kfold", search.folds, stratify=split.stratify, gap=split.gap),
        metric=_unnamed(metrics[0]) if model.tune else None,
        threshold=None if threshold == "tune" else threshold,
        threshold_metric=(
            _unnamed([*by_labels, MetricSpec("balanced_accuracy")][0])
            if threshold == "tune"
            else None
        ),
        positive=target.positive,
    )


def _unnamed(spec: MetricSpec) -> MetricSpec:
    name = registry.canonical(spec.name) if spec.function is None else "tuning metric"
    return MetricSpec(name, None, spec.function, spec.needs, spec.better, spec.options)
