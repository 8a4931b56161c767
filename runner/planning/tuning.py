"""What is chosen for a model inside each fold's training rows: parameters, calibration and
threshold."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from runner.core.errors import InputError
from runner.core.target import Target
from runner.metrics import registry
from runner.models.sharing import Sharing
from runner.specs import Calibrating, MetricSpec, ModelSpec, SearchSpec, Spec, SplitSpec

_KEPT_SHARE = 0.4
"""Of the settings in a race, after each inner fold."""


class InnerSplit(Spec, frozen=True):
    """How an outer fold's training rows are divided."""

    split: SplitSpec
    shared: bool
    """Outer folds share their inner fits where they can."""
    max_rows: int | None


class Tuning(Spec, frozen=True):
    """All that shapes the choice. It is part of the model's key."""

    space: dict[str, Any]
    trials: int | None
    """None for the whole grid."""
    inner: InnerSplit
    metric: MetricSpec | None
    """What settings are judged by; None if there is only one."""
    threshold: float | None
    """A fixed one, at which settings are judged."""
    threshold_metric: MetricSpec | None
    """What the threshold is tuned by, if it is."""
    positive: int | None
    calibrate: Calibrating | None = None
    races: bool = False
    free: str | None = None
    """The size that a race tries at all its values for each drawn setting, as they share a fit."""

    @property
    def drawn_space(self) -> dict[str, Any]:
        return {name: values for name, values in self.space.items() if name != self.free}

    @property
    def drawn(self) -> int:
        sizes = [
            len(values) if isinstance(values, list) else math.inf
            for values in self.drawn_space.values()
        ]
        return int(min(math.prod(sizes), self.trials or math.inf))

    @property
    def _sizes(self) -> int:
        return len(self.space[self.free]) if self.free else 1

    @property
    def setting_count(self) -> int:
        return self.drawn * self._sizes + self.races  # A race has the untuned setting too.

    def survivors(self, inner_fold: int) -> int:
        """How many of a race's drawn settings, each at several sizes, get this inner fold."""
        count = self.drawn + 1
        for _ in range(inner_fold):
            count = max(2, math.ceil(count * _KEPT_SHARE))
        return count

    def inner_fits(self, folds: int | None = None) -> int:
        """The most that one search takes."""
        rounds = range(folds or self.inner.split.folds)
        if not self.races:
            return self.setting_count * len(rounds)
        return sum(min(self.setting_count, self.survivors(fold) * self._sizes) for fold in rounds)

    @property
    def metrics(self) -> list[MetricSpec]:
        return [metric for metric in (self.metric, self.threshold_metric) if metric]

    def extremes(self) -> list[dict[str, Any]]:
        """Settings among which each listed value, and each end of a range, stands once."""
        values = {name: _extremes(space) for name, space in self.space.items()}
        first = {name: options[0] for name, options in values.items()}
        return [first, *(first | {name: option} for name in values for option in values[name][1:])]


def _extremes(values: Any) -> list[Any]:
    if hasattr(values, "rvs"):
        return [np.asarray(values.rvs(random_state=0)).item()]
    return list(values) if isinstance(values, list) else [values["low"], values["high"]]


def inner_split(search: SearchSpec, split: SplitSpec, shared: bool) -> InnerSplit:
    folds = SplitSpec("kfold", search.folds, stratify=split.stratify, gap=split.gap)
    return InnerSplit(folds, shared, search.max_rows if shared else None)


def space_for(model: ModelSpec, target: Target) -> dict[str, Any]:
    """Its `tune`, with the part for this task in place of the parts for each."""
    tasks = ("classifier", "regressor")
    sections = {task: values for task in tasks if isinstance(values := model.tune.get(task), dict)}
    space = {name: values for name, values in model.tune.items() if name not in sections}
    return space | sections.get(tasks[not target.classes], {})


def tuning_for(
    model: ModelSpec,
    target: Target,
    metrics: Sequence[MetricSpec],
    split: SplitSpec,
    sharing: Sharing | None = None,
) -> Tuning | None:
    """None if nothing is chosen for the model."""
    threshold = model.threshold if target.positive is not None else None
    space, calibrate = space_for(model, target), model.calibrate if target.classes else None
    is_ensemble = model.members is not None
    if not (space or threshold == "tune" or calibrate or is_ensemble):
        return None
    search, key = model.search, f"models.{model.name}.search.metric"
    if search.metric is not None:
        search = msgspec.structs.replace(search, metric=registry.for_target(search.metric, target))
        assert search.metric is not None
        own = registry.resolve(search.metric)
        if not own.suits(target):
            raise InputError(f"{key}: {search.metric.name} does not suit this target.")
        registry.check(search.metric, target)
        if not space and threshold == "tune" and own.is_one_sided(target):
            raise InputError(
                f"{key}: {search.metric.name} is best at a threshold that flags every row or none. "
                "Choose one that counts both errors, such as fbeta or cost."
            )
        metrics = [search.metric, *metrics]
    races = search.method == "race" and bool(space)
    shared = search.method == "race" or (
        search.method is None and not space and bool(calibrate or is_ensemble)
    )
    samples = search.method in ("random", "race") or not all(
        isinstance(values, list) for values in space.values()
    )
    is_free = races and sharing and isinstance(space.get(sharing.parameter), list)
    return Tuning(
        space=space,
        trials=search.trials if samples else None,
        inner=inner_split(search, split, shared),
        metric=_unnamed(metrics[0]) if space or is_ensemble else None,
        calibrate=calibrate,
        races=races,
        free=sharing.parameter if sharing and is_free else None,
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
