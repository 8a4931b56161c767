"""Making estimators and steps from config, and refusing bad ones before any fit."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from runner.core.errors import InputError, closest, described, hint
from runner.core.imports import locate
from runner.core.target import Target
from runner.data.target import find_class
from runner.metrics import registry
from runner.models.fit_spec import FitSpec

_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_LIBRARIES = ("sklearn", "xgboost", "lightgbm")
_OPAQUE = ("scoring", "param_grid", "param_distributions")
_signature = functools.cache(inspect.signature)


def instantiate(value: Any, key: str) -> Any:
    """A config value, with an object for each mapping that has Hydra's `_target_`."""
    if isinstance(value, list | tuple):
        return type(value)(instantiate(item, key) for item in value)
    if not isinstance(value, dict):
        # A copy, or what an object learns in one fold would be there in the next.
        return value if isinstance(value, type) else clone(value, safe=False)
    given = {name: instantiate(item, f"{key}.{name}") for name, item in value.items()}
    if "_target_" not in given:
        return given
    factory, arguments = locate(str(given.pop("_target_")), key), given.pop("_args_", [])
    given.pop("_convert_", None)
    if given.pop("_partial_", False):
        return functools.partial(factory, *arguments, **given)
    return _call(factory, arguments, given, key)


def _call(factory: Any, arguments: list[Any], given: dict[str, Any], key: str) -> Any:
    try:
        parameters = dict(_signature(factory).parameters)
    except (TypeError, ValueError):
        parameters = {}
    open_ended = not parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for name, value in given.items():
        if name not in parameters and not open_ended:
            raise _unknown(name, list(parameters), factory, key)
        default = parameters[name].default if name in parameters else None
        if isinstance(default, bool) and isinstance(value, str):
            given[name] = _SWITCHES.get(value.lower(), value)
        elif isinstance(default, tuple) and isinstance(value, list):
            given[name] = tuple(value)
    try:
        return factory(*arguments, **given)
    except Exception as error:
        raise InputError(
            f"{key}: {getattr(factory, '__name__', factory)}: {described(error)}"
        ) from None


def _unknown(name: str, valid: list[str], owner: Any, key: str) -> InputError:
    return InputError(f"{key}: {owner.__name__} has no parameter {name!r}. {hint(name, valid)}")


def parameters_of(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params(deep=True)) if hasattr(estimator, "get_params") else {}


def seeded(estimator: Any, seed: int) -> Any:
    """Give the seed to the estimator, and to every one inside it, that has none."""
    parameters = parameters_of(estimator)
    unset = [
        k for k, v in parameters.items() if v is None and k.rpartition("__")[2] == "random_state"
    ]
    if unset:
        estimator.set_params(**dict.fromkeys(unset, seed))
    elif not parameters and getattr(estimator, "random_state", 0) is None:
        estimator.random_state = seed
    return estimator


def build(fit_spec: FitSpec, seed: int, chosen: dict[str, Any] | None = None) -> Any:
    key = f"models.{fit_spec.name}"
    params = instantiate(fit_spec.params | (chosen or {}), f"{key}.params")
    source = (
        locate(fit_spec.estimator, key)
        if isinstance(fit_spec.estimator, str)
        else fit_spec.estimator
    )
    if hasattr(source, "fit") and not isinstance(source, type):
        estimator = clone(source, safe=False)
    else:
        direct = {name: params.pop(name) for name in list(params) if "__" not in str(name)}
        estimator = _call(source, [], direct, f"{key}.params")
    if params:
        valid = list(parameters_of(estimator))
        for name in params.keys() - set(valid):
            raise _unknown(name, valid, type(estimator), f"{key}.params")
        estimator.set_params(**params)
    if type(estimator).__module__.startswith("lightgbm") and estimator.n_jobs is None:
        estimator.set_params(n_jobs=1)  # It counts the cores itself, whatever OpenMP is told.
    return seeded(estimator, seed)


def steps(fit_spec: FitSpec, seed: int) -> list[Any]:
    """The user's own preprocessing steps."""
    key = f"models.{fit_spec.name}.preprocess"
    return [
        seeded(instantiate(each, key), seed) for each in fit_spec.preprocess if each != "standard"
    ]


def parts(estimator: Any, parameters: dict[str, Any]) -> Iterator[Any]:
    yield estimator
    yield from (each for each in parameters.values() if hasattr(each, "fit"))


def from_libraries(estimator: Any, parameters: dict[str, Any]) -> bool:
    """Whether none of the user's code is in it, so that its manners are known."""
    # A scorer or a search space may hold a label, or the user's code, out of sight.
    if any(k.endswith(_OPAQUE) and v not in (None, "loss") for k, v in parameters.items()):
        return False
    owners = [*map(type, parts(estimator, parameters)), *filter(callable, parameters.values())]
    return all(
        str(getattr(each, "__module__", "")).partition(".")[0] in _LIBRARIES for each in owners
    )


def class_parameters(parameters: dict[str, Any], target: Target, key: str) -> dict[str, Any]:
    """The parameters that name classes, with each name turned into the dataset's own label."""

    def label(name: Any) -> Any:
        if (found := find_class(name, target.classes)) is None:
            raise InputError(f"{key}: there is no class {name!r}. {hint(name, target.classes)}")
        return target.labels.tolist()[found]

    named: dict[str, Any] = {}
    for name, value in parameters.items() if target.classes else ():
        last = name.rpartition("__")[2]
        if last == "class_weight" and isinstance(value, dict):
            named[name] = {label(each): weight for each, weight in value.items()}
        elif isinstance(value, str | int):
            answers_it = parameters.get(name.removesuffix(last) + "strategy") == "constant"
            if last == "pos_label" or (last == "constant" and answers_it):
                named[name] = label(value)
    return named


def check(fit_spec: FitSpec, target: Target) -> None:
    """Build the estimator with each value that tuning may give it, and validate it."""
    key = f"models.{fit_spec.name}"
    for step in steps(fit_spec, 0):
        if not (hasattr(step, "fit") and hasattr(step, "transform")):
            raise InputError(f"{key}.preprocess: {type(step).__name__} has no fit and transform.")
        _validate(step, f"{key}.preprocess")
    space = fit_spec.tuning.space if fit_spec.tuning else {}
    ends = {k: v if isinstance(v, list) else [v["low"], v["high"]] for k, v in space.items()}
    first = {name: values[0] for name, values in ends.items()}
    for chosen in [first, *(first | {k: v} for k, values in ends.items() for v in values[1:])]:
        estimator = build(fit_spec, 0, chosen)
        kind = type(estimator)
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise InputError(f"{key}: {kind.__name__} has no fit and predict.")
        if isinstance(estimator, BaseEstimator) and (
            is_regressor if target.classes else is_classifier
        )(estimator):
            raise InputError(f"{key}: {kind.__name__} is not made for {target.task}.")
        class_parameters(parameters_of(estimator), target, f"{key}.params")
        _validate(estimator, f"{key}.params")
        _check_scores(fit_spec, estimator, key)
        if kind.__module__.startswith(("xgboost", "lightgbm")):
            _check_keywords(kind, [*fit_spec.params, *chosen], f"{key}.params")


def _check_scores(fit_spec: FitSpec, estimator: Any, key: str) -> None:
    """A threshold, and a metric to tune on, need scores that not every estimator gives."""
    name, tuning = type(estimator).__name__, fit_spec.tuning
    probabilities = hasattr(estimator, "predict_proba")
    gives = {
        "probabilities": probabilities,
        "scores": probabilities or hasattr(estimator, "decision_function"),
    }
    cuts = fit_spec.threshold is not None or (tuning and tuning.threshold_metric)
    if cuts and not gives["scores"]:
        raise InputError(
            f"{key}.threshold: {name} gives neither probabilities nor a decision function."
        )
    if probabilities and fit_spec.threshold is not None and not 0 <= fit_spec.threshold <= 1:
        raise InputError(
            f"{key}.threshold: {name} gives probabilities, so expected a number from 0 to 1, "
            f"got {fit_spec.threshold:g}."
        )
    if tuning and tuning.metric:
        metric = registry.resolve(tuning.metric)
        if not gives.get(metric.needs, True):
            raise InputError(
                f"{key}.tune: {metric.name} needs {metric.needs}, which {name} does not give. "
                f"Set {key}.search.metric to another metric, such as balanced_accuracy."
            )


def _check_keywords(kind: Any, names: list[str], key: str) -> None:
    """XGBoost and LightGBM take any keyword, and ignore one that they do not know."""
    known = list(kind().get_params())
    if kind.__module__.startswith("lightgbm"):
        aliases = locate("lightgbm.basic._ConfigAliases", key)._get_all_param_aliases()
        known += [name for group in aliases.values() for name in group]
    for name in set(names) - set(known):
        # XGBoost does not list the native names that it also takes, so only near misses are sure.
        if kind.__module__.startswith("lightgbm") or closest(name, known, cutoff=0.8):
            raise _unknown(name, known, kind, key)


def _validate(estimator: Any, key: str) -> None:
    for part in parts(estimator, parameters_of(estimator)):
        if not isinstance(part, type) and hasattr(part, "_parameter_constraints"):
            try:
                part._validate_params()
            except ValueError as error:
                raise InputError(f"{key}: {error}") from None
