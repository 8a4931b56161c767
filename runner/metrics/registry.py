"""From a metric's name and options to the metric."""

import math
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from runner.core.errors import InputError, hint
from runner.core.target import Target
from runner.metrics import classification, external, regression
from runner.metrics.metric import Metric
from runner.specs import MetricSpec

BUILT_IN = {metric.name: metric for metric in (*classification.METRICS, *regression.METRICS)}
ALIASES = {
    "sensitivity": "recall",
    "tpr": "recall",
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "roc_auc_ovr": "roc_auc",
    "brier_score": "brier",
    "matthews_corrcoef": "mcc",
    "mean_absolute_error": "mae",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "median_absolute_error": "median_ae",
    "mean_absolute_percentage_error": "mape",
    "r2_score": "r2",
}
DEFAULT = MetricSpec("default")
"""Stands for the default list of whichever task a dataset has."""
_TWO_CLASSES = "roc_auc balanced_accuracy accuracy f1 precision recall average_precision log_loss"
_MORE_CLASSES = "f1_macro accuracy balanced_accuracy mcc roc_auc log_loss"
_NUMBERS = "rmse mae r2"


def canonical(name: str) -> str:
    """A metric's own name, for an alias or a scorer name; any other name as it is."""
    plain = name.lower().removeprefix("sklearn.metrics.").removeprefix("neg_")
    plain = ALIASES.get(plain, plain)
    return plain if plain in BUILT_IN or plain in external.SKLEARN_NAMES else name


def is_known(name: str) -> bool:
    return canonical(name) in (*BUILT_IN, *external.SKLEARN_NAMES)


def for_target(spec: MetricSpec, target: Target) -> MetricSpec:
    if spec.needs != "predictions":
        return spec
    return msgspec.structs.replace(spec, needs="labels" if target.classes else "numbers")


def resolve(spec: MetricSpec) -> Metric:
    """The metric, under the name that it has in tables."""
    name = canonical(spec.name)
    if spec.function is not None:
        return replace(external.from_function(spec), name=spec.label or spec.name)
    if spec.needs or spec.better:
        raise InputError(f"metrics.{spec.name}: `needs` and `better` go with a `function`.")
    if name in BUILT_IN:
        metric = _with_options(BUILT_IN[name], spec)
    elif name in external.SKLEARN_NAMES:
        metric = external.from_sklearn(spec, name)
    else:
        advice = hint(name, [*BUILT_IN, *ALIASES, *external.SKLEARN_NAMES])
        raise InputError(f"metrics: unknown metric {spec.name!r}. {advice}")
    return replace(metric, name=spec.label or metric.name, kind=_kind(name, metric))


def _kind(name: str, metric: Metric) -> str:
    kind, average = name.removesuffix("_score"), metric.options.get("average")
    if kind in ("precision", "recall", "f1") and average not in (None, "binary"):
        kind += f"_{average}"
    if kind in ("precision_micro", "recall_micro", "f1_micro", "zero_one_loss", "hamming_loss"):
        return "accuracy"
    return "roc_auc" if kind.startswith("roc_auc") else kind


def _with_options(metric: Metric, spec: MetricSpec) -> Metric:
    key = f"metrics.{metric.name}"
    for option, value in spec.options.items():
        if option not in (valid := [*metric.options, *metric.choices]):
            advice = hint(option, valid) if valid else "It takes none."
            raise InputError(f"{key}: unknown option {option!r}. {advice}")
        if option in metric.choices:
            if value not in (None, *metric.choices[option]):
                advice = hint(value, metric.choices[option])
                raise InputError(f"{key}.{option}: {value!r} is not valid. {advice}")
        elif (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not 0 <= value < math.inf
        ):
            raise InputError(f"{key}.{option}: expected a number of 0 or more, got {value!r}.")
    if metric.options.keys() - spec.options.keys():
        example = "".join(f", {option}: 2" for option in metric.options)
        raise InputError(f"{key}: needs its options, as in {{name: {metric.name}{example}}}.")
    given = ", ".join(f"{option} = {value}" for option, value in spec.options.items())
    meaning = f"{metric.meaning} Here {given}." if given else metric.meaning
    return replace(metric, options=spec.options, meaning=meaning)


def defaults(target: Target) -> list[MetricSpec]:
    names = {0: _NUMBERS, 2: _TWO_CLASSES}.get(len(target.classes), _MORE_CLASSES)
    return [MetricSpec(name) for name in names.split()]


def suited(specs: Iterable[MetricSpec], target: Target) -> list[MetricSpec]:
    """The specs that suit a target, in order and once a name."""
    kept: dict[str, MetricSpec] = {}
    for listed in specs:
        for spec in defaults(target) if listed == DEFAULT else [for_target(listed, target)]:
            metric = resolve(spec)
            if metric.suits(target):
                kept.setdefault(metric.name, spec)
    return list(kept.values())


def check(spec: MetricSpec, target: Target) -> None:
    """Refuse a function that could not be called, before any fit is spent."""
    metric = resolve(spec)
    if isinstance(metric.formula, external.FunctionCall):
        metric.formula.check(target, metric.options)
