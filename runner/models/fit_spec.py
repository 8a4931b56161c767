"""All that shapes a model's predictions on given rows, and nothing else."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import msgspec

from runner.core import nested
from runner.core.errors import InputError
from runner.core.nested import has_params
from runner.core.target import Target
from runner.data.table import Column, Dataset
from runner.models.traits import POSITIVE_WEIGHT, TABLE, is_baseline, traits_of
from runner.specs import ModelSpec, Spec

_CATEGORY_LISTS = tuple({traits.category_list for traits in TABLE.values()} - {""})


class Abilities(NamedTuple):
    """What an estimator gives beside its predictions."""

    name: str
    probabilities: bool
    scores: bool
    """Probabilities, or a decision function."""


class FitSpec(Spec, frozen=True):
    """What to fit: an estimator with its parameters and preprocessing."""

    name: str
    """For messages; it is no part of the key."""
    estimator: Any
    """An import path, a class, an estimator, or a `_target_` mapping that makes one."""
    params: dict[str, Any]
    preprocess: tuple[Any, ...]
    positive: int | None = None
    """The positive class, if the fit may depend on it."""
    config: dict[str, Any] = {}
    """What the caller has changed with `sklearn.set_config`."""
    target_transform: str | None = None
    hidden: tuple[str, ...] = ()
    """The dataset's columns that this model does not see."""

    def columns(self, dataset: Dataset) -> tuple[Column, ...]:
        """Those that it sees. Only `standard` takes the time apart."""
        columns, hidden = dataset.inputs if self.uses_standard else dataset.features, {*self.hidden}
        return tuple(column for column in columns if column.name not in hidden)

    @property
    def is_object(self) -> bool:
        return has_params(self.estimator)

    @property
    def uses_standard(self) -> bool:
        return "standard" in self.preprocess[:1]

    @property
    def bare(self) -> bool:
        """It gets the table as read, and is no pipeline that could convert text and dates."""
        is_pipeline = (
            hasattr(self.estimator, "steps") or "steps" in self.params or "_args_" in self.params
        )
        return not self.preprocess and not is_pipeline

    @property
    def size(self) -> int | None:
        """Its trees, rounds or neighbours, or None if its fit cannot be shared."""
        sharing = traits_of(self.estimator).sharing
        return sharing.size(self.by_class().params) if sharing else None

    def by_class(self) -> FitSpec:
        """The same, with a library's estimator given as its class and all its parameters."""
        if not self.is_object:
            return self
        params = self.estimator.get_params(deep=False) | self.params
        return msgspec.structs.replace(self, estimator=type(self.estimator), params=params)

    def with_params(self, setting: Mapping[str, Any]) -> FitSpec:
        """A setting holds parameters and, in a search, perhaps a `target_transform`."""
        params = {**self.params, **setting}
        transform = params.pop("target_transform", self.target_transform)
        if (self.target_transform, transform) == ("log", "standard"):
            transform = "log, standard"
        return msgspec.structs.replace(self, params=params, target_transform=transform)

    def configured(self) -> AbstractContextManager[Any]:
        return configured(self.config)


def configured(config: dict[str, Any]) -> AbstractContextManager[Any]:
    if not config:
        return nullcontext()
    import sklearn

    context: AbstractContextManager[Any] = sklearn.config_context(**config)
    return context


def fit_spec_for(
    model: ModelSpec, target: Target, config: dict[str, Any], hidden: tuple[str, ...] = ()
) -> FitSpec | None:
    """None if the model has no estimator for the task."""
    estimator = model.classifier if target.classes else model.regressor
    if estimator is None:
        return None
    params = model.params
    if isinstance(estimator, dict):
        if "_target_" not in estimator:
            raise InputError(f"models.{model.name}: an estimator's mapping needs `_target_`.")
        own = {key: value for key, value in estimator.items() if key != "_target_"}
        estimator, params = estimator["_target_"], own | params
    given = _given([estimator, params, model.tune])
    weighs_positive = any(name.endswith(POSITIVE_WEIGHT) for name in given)
    # After `standard`, the columns that such a list names would be gone.
    lists_categories = model.preprocess == ("standard",) and any(
        name.endswith(_CATEGORY_LISTS) and value != "from_dtype" for name, value in given.items()
    )
    return FitSpec(
        name=model.name,
        estimator=estimator,
        params=params,
        preprocess=() if lists_categories else model.preprocess,
        positive=target.positive if weighs_positive else None,
        config=config,
        target_transform=None if target.classes else model.target_transform,
        hidden=hidden,
    )


def is_the_baseline(model: ModelSpec, fit_spec: FitSpec | None) -> bool:
    return model.name == "baseline" or bool(fit_spec and is_baseline(fit_spec.estimator))


def _given(value: Any) -> dict[str, str]:
    """The parameters that have a value, at any depth of estimators, mappings and lists."""

    def children(path: nested.KeyPath, item: Any) -> Mapping[Any, Any] | None:
        if has_params(item):
            return dict(item.get_params(deep=False))
        return nested.items_of_any_container(path, item)

    return {
        name: leaf if isinstance(leaf, str) else ""
        for path, leaf in nested.leaves(value, children)
        for name in path
        if isinstance(name, str) and leaf is not None
    }
