"""Getting the rows' weights to the estimators that can use them, however deep those lie."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import sklearn
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from runner.core.arrays import Array
from runner.models.build import parts
from runner.models.traits import traits_of

_WEIGHT = "sample_weight"


class WeightedPipeline(Pipeline):
    """A pipeline that takes weights under their plain name, as searches and voters pass them."""

    def fit(self, X: Any, y: Any = None, sample_weight: Array | None = None, **params: Any) -> Any:
        if sample_weight is not None:
            name, last = self.steps[-1]
            params[f"{name}__{_prefix(last)}{_WEIGHT}"] = sample_weight
        return super().fit(X, y, **params)


class Weighting(NamedTuple):
    """How an estimator is given weights."""

    arguments: dict[str, Array]
    """For its `fit`."""
    ignored: bool
    """It, or one of its members, is fitted without them."""


@contextmanager
def weighting(estimator: Any, weights: Array | None) -> Iterator[Weighting]:
    """The context in which to fit it."""
    if weights is None:
        yield Weighting({}, ignored=False)
        return
    inside = parts(estimator)
    # A sampler adds and removes rows, and the weights would no longer be theirs.
    if any(hasattr(part, "fit_resample") for part in inside):
        yield Weighting({}, ignored=True)
        return
    was_routing = sklearn.get_config()["enable_metadata_routing"]
    for part in inside[1:] if not was_routing else ():
        if type(part) is Pipeline and _prefix(part) is not None:
            part.__class__ = WeightedPipeline
    prefix = _prefix(estimator)
    if (prefix is None or was_routing) and len(inside) > 1:
        with sklearn.config_context(enable_metadata_routing=True):
            if (was_routing and _takes_routed_weights(estimator)) or _request_weights(inside):
                members = [member for part in inside for member in _members(part)]
                yield Weighting(
                    {_WEIGHT: weights.copy()}, any(_prefix(member) is None for member in members)
                )
                return
    if prefix is None or (prefix and was_routing):
        yield Weighting({}, ignored=True)
    else:
        yield Weighting({prefix + _WEIGHT: weights.copy()}, ignored=False)


def _members(estimator: Any) -> list[Any]:
    """The voters, or the models of a stack."""
    if traits_of(estimator).wraps != "estimators":
        return []
    members = [member for _, member in estimator.estimators]
    members.append(getattr(estimator, "final_estimator", None))
    return [member for member in members if hasattr(member, "fit")]


def _prefix(estimator: Any) -> str | None:
    """What goes before `sample_weight` to make it arrive without routing; None if nothing does."""
    if (
        isinstance(getattr(estimator, "steps", None), list | tuple)
        and type(estimator) is not WeightedPipeline
    ):
        name, last = estimator.steps[-1]
        prefix = _prefix(last)
        return None if prefix is None else f"{name}__{prefix}"
    if members := _members(estimator):
        return "" if all(_prefix(member) == "" for member in members) else None
    if wraps := traits_of(estimator).wraps:
        inner = getattr(estimator, wraps)
        return "" if inner is None else _prefix(inner)
    return "" if hasattr(estimator, "fit") and has_fit_parameter(estimator, _WEIGHT) else None


def _takes_routed_weights(estimator: Any) -> bool:
    try:
        return bool(get_routing_for_object(estimator).consumes("fit", [_WEIGHT]))
    except NotImplementedError, AttributeError:  # Some ensembles cannot route.
        return False


def _request_weights(inside: list[Any]) -> bool:
    """Have scikit-learn route the weights to every predictor and scorer, and to no transformer."""
    from sklearn.metrics import get_scorer

    predictors = [
        part
        for part in inside
        if hasattr(part, "predict")
        and not hasattr(part, "steps")
        and has_fit_parameter(part, _WEIGHT)
    ]
    if not predictors or not all(hasattr(part, "set_fit_request") for part in predictors):
        return False
    for part in inside:
        if type(part) is WeightedPipeline:
            part.__class__ = Pipeline
    for part in inside:
        if hasattr(part, "set_fit_request") and has_fit_parameter(part, _WEIGHT):
            part.set_fit_request(sample_weight=hasattr(part, "predict"))
        if hasattr(part, "set_score_request"):
            part.set_score_request(sample_weight=True)
        scoring = getattr(part, "scoring", None) if hasattr(part, "cv") else None
        if (
            scoring is None
            and hasattr(part, "cv")
            and hasattr(part, "scoring")
            and not traits_of(part).searches
        ):
            scoring = "accuracy" if is_classifier(part) else "r2"  # What it would use unasked.
        scorer = get_scorer(scoring) if isinstance(scoring, str) else scoring
        if scorer is not None and hasattr(scorer, "set_score_request"):
            part.scoring = scorer.set_score_request(sample_weight=True)
    return _takes_routed_weights(inside[0])
