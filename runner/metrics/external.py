"""Metrics that are plain functions: the user's own, and scikit-learn's by name."""

import inspect
import math
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import InputError, described, hint
from runner.core.imports import locate
from runner.core.redaction import redacted
from runner.core.target import Target
from runner.metrics.classification import ABSENT, NO_POSITIVE, ONE_CLASS
from runner.metrics.metric import LOSS, UNIT, Metric, Undefined
from runner.metrics.regression import CONSTANT, NO_LOGARITHM, outside
from runner.metrics.sample import Sample
from runner.specs import MetricSpec, Needs

# Listed here because a function does not say what it needs or which way is better, and so that
# a misspelt name is refused without importing scikit-learn.
_FUNCTIONS: dict[tuple[Needs, bool], str] = {
    ("labels", True): """accuracy_score balanced_accuracy_score cohen_kappa_score f1_score
        fbeta_score jaccard_score matthews_corrcoef precision_score recall_score rand_score
        adjusted_rand_score mutual_info_score adjusted_mutual_info_score completeness_score
        normalized_mutual_info_score fowlkes_mallows_score homogeneity_score v_measure_score""",
    ("labels", False): "hamming_loss zero_one_loss",
    ("scores", True): "average_precision_score roc_auc_score top_k_accuracy_score",
    ("scores", False): "hinge_loss",
    ("probabilities", True): "d2_brier_score d2_log_loss_score",
    ("probabilities", False): "brier_score_loss",
    ("numbers", True): """d2_absolute_error_score d2_pinball_score d2_tweedie_score
        explained_variance_score r2_score""",
    ("numbers", False): """mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance
        mean_pinball_loss mean_poisson_deviance mean_squared_error mean_squared_log_error
        mean_tweedie_deviance median_absolute_error root_mean_squared_error
        root_mean_squared_log_error""",
}
_KINDS = {name: kind for kind, names in _FUNCTIONS.items() for name in names.split()}
_SCORERS: dict[str, tuple[str, dict[str, Any]]] = {
    "jaccard": ("jaccard_score", {}),
    "top_k_accuracy": ("top_k_accuracy_score", {}),
    **{
        f"jaccard_{how}": ("jaccard_score", {"average": how})
        for how in ("macro", "micro", "weighted")
    },
    "roc_auc_ovo": ("roc_auc_score", {"multi_class": "ovo"}),
    "roc_auc_ovo_weighted": ("roc_auc_score", {"multi_class": "ovo", "average": "weighted"}),
    "roc_auc_ovr_weighted": ("roc_auc_score", {"multi_class": "ovr", "average": "weighted"}),
}
SKLEARN_NAMES = [*_KINDS, *_SCORERS]
_MOST_RESAMPLES = 200

_BY_CLASS = ("f1_score", "fbeta_score", "jaccard_score", "precision_score", "recall_score")
_ROW_MEANS = (
    *("accuracy_score", "hamming_loss", "zero_one_loss", "mean_pinball_loss"),
    *(
        "mean_gamma_deviance",
        "mean_poisson_deviance",
        "mean_tweedie_deviance",
        "mean_squared_log_error",
    ),
)


def _multiclass_decisions(sample: Sample) -> bool:
    return sample.target.positive is None and not sample.has_probabilities


_NO_PROBABILITIES = Undefined(
    "the model gives no probabilities", lambda s: np.full(len(s.copies), _multiclass_decisions(s))
)
_NO_MARGINS = Undefined(
    "the model's scores are probabilities, not margins",
    lambda s: np.full(len(s.copies), s.has_probabilities),
)


class MetricError(Exception):
    """A metric's function raised, or returned something that is no number."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(described(error))
        self.traceback = redacted("".join(traceback.format_exception(error)))


def from_sklearn(spec: MetricSpec, name: str) -> Metric:
    function, preset = _SCORERS.get(name, (name, {}))
    needs, higher = _KINDS[function]
    meaning = f"scikit-learn's {function}."
    options = preset | spec.options
    undefined_if = _undefined_if(function, needs, options)
    call = FunctionCall(name, f"sklearn.metrics.{function}", needs, undefined_if, from_sklearn=True)
    return Metric(
        name,
        needs,
        higher,
        meaning,
        call,
        bounds=_bounds(function, higher, options),
        undefined_if=undefined_if,
        needs_each_class=needs == "labels" and bool(undefined_if),
        is_row_mean=function in _ROW_MEANS,
        is_function=True,
        resamples=_MOST_RESAMPLES,
        options=options,
    )


def _bounds(function: str, higher: bool, options: dict[str, Any]) -> tuple[float, float]:
    if not higher or function == "mutual_info_score" or options.get("normalize") is False:
        return UNIT if function in ("hamming_loss", "zero_one_loss") and not options else LOSS
    if function == "cohen_kappa_score":
        return (-1, 1)
    can_be_negative = function.startswith(("adjusted_", "d2_", "explained_variance"))
    return (-math.inf, 1) if can_be_negative or options.get("adjusted") else UNIT


def _undefined_if(function: str, needs: Needs, options: dict[str, Any]) -> tuple[Undefined, ...]:
    """Where scikit-learn would answer with a stand-in, such as 0, that must not enter a mean."""
    average = options.get("average", "binary")
    if function in _BY_CLASS and average != "micro":
        return (NO_POSITIVE if average == "binary" else ONE_CLASS,)
    domain = _domain(function, options)
    if function.startswith(("d2_", "explained_variance")):
        return (CONSTANT if needs == "numbers" else ONE_CLASS, *domain)
    return {
        "balanced_accuracy_score": (ONE_CLASS,),
        "cohen_kappa_score": (ONE_CLASS,),
        "average_precision_score": (ABSENT,),
        "roc_auc_score": (ABSENT, _NO_PROBABILITIES),
        "hinge_loss": (_NO_MARGINS,),
    }.get(function, domain)


def _domain(function: str, options: dict[str, Any]) -> tuple[Undefined, ...]:
    """The values for which a metric that takes logarithms or powers has no meaning."""
    if function.endswith("_log_error"):
        return NO_LOGARITHM
    power = {"mean_poisson_deviance": 1, "mean_gamma_deviance": 2}.get(function, 0)
    power = options.get("power", 0) if "tweedie" in function else power
    if not isinstance(power, int | float) or power == 0:
        return ()
    domain = [outside("a prediction is 0 or less", lambda s: s.values <= 0)]
    if power >= 2:
        domain.append(outside("a true value is 0 or less", lambda s: s.y <= 0))
    elif power >= 1:
        domain.append(outside("a true value is negative", lambda s: s.y < 0))
    return tuple(domain)


def from_function(spec: MetricSpec) -> Metric:
    if spec.needs is None or spec.better is None:
        raise InputError(
            f"metrics.{spec.name}: a metric with a function must say what it needs (labels, "
            "scores, probabilities or numbers) and which way is better (higher or lower), as in "
            f"{{name: {spec.name}, function: …, needs: labels, better: higher}}."
        )
    source = spec.function if isinstance(spec.function, str) else "a function"
    needs = "labels" if spec.needs == "predictions" else spec.needs
    return Metric(
        spec.name,
        needs,
        spec.better == "higher",
        f"Your own metric, from {source}.",
        FunctionCall(spec.name, spec.function, needs),
        is_function=True,
        resamples=_MOST_RESAMPLES,
        options=spec.options,
    )


class FunctionCall:
    """Calls `function(y_true, y_predicted, **options)` for each of a batch."""

    def __init__(
        self,
        name: str,
        function: Any,
        needs: Needs,
        undefined_if: tuple[Undefined, ...] = (),
        *,
        from_sklearn: bool = False,
    ) -> None:
        self._undefined_if = undefined_if
        self.key, self.source, self.needs = f"metrics.{name}", function, needs
        self.from_sklearn = from_sklearn

    def load(self) -> Callable[..., Any]:
        function = locate(self.source, self.key) if isinstance(self.source, str) else self.source
        if not callable(function):
            raise InputError(f"{self.key}: {self.source} is not a function.")
        return function

    def check(self, target: Target, options: dict[str, Any]) -> None:
        function = self.load()
        try:
            signature = inspect.signature(function)
        except ValueError:
            raise InputError(f"{self.key}: wrap {self.source} in a Python function.") from None
        takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
        for option in options:
            if option not in signature.parameters and not takes_any:
                valid = list(signature.parameters)[2:]
                raise InputError(f"{self.key}: unknown option {option!r}. {hint(option, valid)}")
        if target.weights is not None and "sample_weight" not in signature.parameters:
            raise InputError(
                f"{self.key}: the dataset has weights, but the function has no sample_weight."
            )
        by_pairs = self.from_sklearn and options.get("multi_class") == "ovo"
        if target.weights is not None and target.positive is None and by_pairs:
            raise InputError(f"{self.key}: one-against-one AUC takes no weights. Use roc_auc.")
        try:
            signature.bind(None, None, **(self._implied(target) | options))
        except TypeError as error:
            raise InputError(f"{self.key}: cannot be called on two arrays: {error}.") from None

    def _implied(self, target: Target) -> dict[str, Any]:
        """The arguments that keep a function's idea of the classes in line with the dataset's."""
        implied: dict[str, Any] = {}
        if target.positive is not None and self.needs == "labels":
            implied["pos_label"] = target.labels.tolist()[target.positive]
        if self.from_sklearn and target.positive is None and target.classes:
            implied |= {"average": "macro", "multi_class": "ovr"}
        if self.from_sklearn and self.needs in ("scores", "probabilities"):
            implied["labels"] = np.arange(len(target.classes))
        if self.source == "sklearn.metrics.cohen_kappa_score":
            implied["labels"] = target.labels  # Its weights go by their order.
        accepted = inspect.signature(self.load()).parameters
        return {key: value for key, value in implied.items() if key in accepted}

    def __call__(self, sample: Sample, **options: Any) -> Array:
        undefined = np.zeros(len(sample.copies), dtype=bool)
        for condition in self._undefined_if:  # The function might raise there.
            undefined |= condition.where(sample)
        try:
            function, arguments = self.load(), self._implied(sample.target) | options
            with warnings.catch_warnings(action="ignore"):
                return np.array(
                    [
                        np.nan if skip else self._one(function, arguments, sample, index)
                        for index, skip in enumerate(undefined)
                    ]
                )
        except (Exception, SystemExit) as error:
            raise MetricError(error) from error

    def _one(
        self, function: Callable[..., Any], arguments: dict[str, Any], sample: Sample, index: int
    ) -> float:
        target = sample.target
        rows = np.repeat(np.arange(sample.copies.shape[1]), sample.copies[index].astype(int))
        if not sample.total[index]:
            return np.nan
        position, index = index, min(index, len(sample.y) - 1)
        y, answers = sample.y[index, rows], sample.values[index, rows]
        if sample.row_weights is not None:
            arguments = arguments | {"sample_weight": sample.row_weights[index, rows]}
        if self.needs == "labels":
            y, answers = target.labels[y], target.labels[answers]
        elif self.needs != "numbers":
            assert sample.scores is not None
            answers = sample.scores[index, rows]
            if target.positive is not None:
                positive = target.positive
                if "pos_label" in arguments and arguments["pos_label"] in target.labels.tolist():
                    positive = target.labels.tolist().index(arguments["pos_label"])
                    arguments = arguments | {"pos_label": 1}
                y, answers = (y == positive).astype(int), answers[:, positive]
        try:
            return float(function(y, answers, **arguments))
        except ValueError:
            present = np.count_nonzero(sample.counts.actual[position]) if target.classes else 0
            if self.needs in ("scores", "probabilities") and present < len(target.classes):
                return np.nan  # The fold lacks a class, which is no fault of the function.
            raise
