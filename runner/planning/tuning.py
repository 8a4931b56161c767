"""What is chosen for a model inside each fold's training rows: its parameters and its threshold."""

import math
from collections.abc import Sequence
from typing import Any

from runner.core.errors import InputError
from runner.core.target import Target
from runner.metrics import registry
from runner.specs import MetricSpec, ModelSpec, Spec, SplitSpec


class Tuning(Spec, frozen=True):
    """All that shapes the choice. It is part of the model's key."""

    space: dict[str, Any]
    trials: int | None
    """None for the whole grid."""
    inner: SplitSpec
    metric: MetricSpec | None
    """What settings are judged by; None if there is only one."""
    threshold: float | None
    """A fixed one, at which settings are judged."""
    threshold_metric: MetricSpec | None
    """What the threshold is tuned by, if it is."""
    positive: int | None

    @property
    def settings(self) -> int:
        sizes = [
            len(values) if isinstance(values, list) else math.inf for values in self.space.values()
        ]
        return int(min(math.prod(sizes), self.trials or math.inf))

    @property
    def inner_fits(self) -> int:
        """For one outer fold."""
        return self.settings * self.inner.folds

    @property
    def metrics(self) -> list[MetricSpec]:
        return [metric for metric in (self.metric, self.threshold_metric) if metric]

    def extremes(self) -> list[dict[str, Any]]:
        """Settings among which each listed value, and each end of a range, stands once."""
        values = {
            name: space if isinstance(space, list) else [space["low"], space["high"]]
            for name, space in self.space.items()
        }
        first = {name: options[0] for name, options in values.items()}
        return [first, *(first | {name: option} for name in values for option in values[name][1:])]


def tuning_for(
    model: ModelSpec, target: Target, metrics: Sequence[MetricSpec], split: SplitSpec
) -> Tuning | None:
    """None if nothing is chosen for the model."""
    threshold = model.threshold if target.positive is not None else None
    if not model.tune and threshold != "tune":
        return None
    search, key = model.search, f"models.{model.name}.search.metric"
    if search.metric is not None:
        own = registry.resolve(search.metric)
        if not own.suits(target):
            raise InputError(f"{key}: {search.metric.name} does not suit this target.")
        registry.check(search.metric, target)
        if not model.tune and own.is_one_sided(target):
            raise InputError(
                f"{key}: {search.metric.name} is best at a threshold that flags every row or none. "
                "Choose one that counts both errors, such as fbeta or cost."
            )
        metrics = [search.metric, *metrics]
    ranges = any(isinstance(values, dict) for values in model.tune.values())
    return Tuning(
        space=model.tune,
        trials=search.trials if ranges or search.method == "random" else None,
        inner=SplitSpec("kfold", search.folds, stratify=split.stratify, gap=split.gap),
        metric=_unnamed(metrics[0]) if model.tune else None,
        threshold=None if threshold == "tune" else threshold,
        threshold_metric=_unnamed(_for_a_threshold(metrics, target))
        if threshold == "tune"
        else None,
        positive=target.positive,
    )


def _for_a_threshold(metrics: Sequence[MetricSpec], target: Target) -> MetricSpec:
    """The first that scores labels and counts both kinds of error."""
    for spec in metrics:
        metric = registry.resolve(spec)
        if metric.needs == "labels" and not metric.is_one_sided(target):
            return spec
    return MetricSpec("balanced_accuracy")


def _unnamed(spec: MetricSpec) -> MetricSpec:
    name = registry.canonical(spec.name) if spec.function is None else "tuning metric"
    return MetricSpec(name, None, spec.function, spec.needs, spec.better, spec.options)
