"""Refusing a bad estimator, step or parameter before any fit."""

import inspect
from collections.abc import Iterable
from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from runner.core.errors import InputError, closest
from runner.core.imports import locate
from runner.core.target import Target
from runner.models import build
from runner.models.fit_spec import Abilities, FitSpec
from runner.models.preprocess import is_sampler
from runner.models.traits import traits_of


def check(fit_spec: FitSpec, target: Target) -> Abilities:
    key = f"models.{fit_spec.name}"
    for step in build.steps(fit_spec, 0):
        if not (is_sampler(step) or (hasattr(step, "fit") and hasattr(step, "transform"))):
            raise InputError(f"{key}.preprocess: {type(step).__name__} has no fit and transform.")
        _validate(step, f"{key}.preprocess")
    estimator = build.build(fit_spec, 0)
    name = type(estimator).__name__
    # Until it is fitted, a default stack does not say which of its class's methods it will have.
    methods = estimator if hasattr(estimator, "predict") else type(estimator)
    is_pipeline = hasattr(estimator, "steps")
    if is_pipeline and not hasattr(estimator, "predict"):
        methods = type(estimator.steps[-1][1])
    if not (hasattr(estimator, "fit") and hasattr(methods, "predict")):
        raise InputError(f"{key}: {name} has no fit and predict.")
    is_for_the_other_task = is_regressor if target.classes else is_classifier
    if isinstance(estimator, BaseEstimator) and is_for_the_other_task(estimator):
        raise InputError(f"{key}: {name} is not made for {target.task}.")
    parameters = build.parameters_of(estimator)
    build.class_parameters(parameters, target, f"{key}.params")
    _validate(estimator, f"{key}.params")
    for parameter in map(str, fit_spec.params):
        prefix, _, own = parameter.rpartition("__")
        _check_keyword(parameters.get(prefix, estimator), own, f"{key}.params")
    probabilities = hasattr(methods, "predict_proba")
    return Abilities(name, probabilities, probabilities or hasattr(methods, "decision_function"))


def _check_keyword(estimator: Any, name: str, key: str) -> None:
    """The boosters take any keyword, and some ignore one that they do not know."""
    traits, kind = traits_of(estimator), type(estimator)
    if traits.keywords == "signature" or not traits.library or name.startswith("_"):
        return
    known: Iterable[str] = kind().get_params()
    if traits.keywords == "listed":
        known = inspect.signature(kind).parameters
    elif traits.keywords == "aliases":
        aliases = locate("lightgbm.basic._ConfigAliases", key)._get_all_param_aliases()
        known = [*known, *(alias for group in aliases.values() for alias in group)]
    # XGBoost does not list the native names that it also takes, so only near misses are sure.
    if name not in known and (traits.keywords != "any" or closest(name, known, cutoff=0.8)):
        raise build.unknown_parameter(name, list(known), kind, key)


def _validate(estimator: Any, key: str) -> None:
    for part in build.parts(estimator):
        if hasattr(part, "_parameter_constraints"):
            try:
                part._validate_params()
            except ValueError as error:
                raise InputError(f"{key}: {error}") from None
