"""Fits that several settings share: one model from which the smaller ones can be read off."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Sharing(ABC):
    """How a model that was fitted at one size gives the predictions of any smaller size."""

    parameter: str
    """The one that sets the size."""
    default: int
    time_grows = True
    """Whether a smaller model would have been quicker to fit."""

    def size(self, params: Mapping[str, Any]) -> int | None:
        """None if a model with these parameters must have a fit of its own."""
        size = params.get(self.parameter, self.default)
        return size if type(size) is int and size > 0 and self.allows(params) else None

    def allows(self, params: Mapping[str, Any]) -> bool:
        return True

    def regime(self, size: int, rows: int) -> Hashable:
        """Only sizes of one regime share a fit on this many training rows."""
        return None

    def holds_for(self, fitted: Any) -> bool:
        """Whether this fit turned out so that smaller models can be read off it."""
        return True

    @abstractmethod
    def at_sizes(self, fitted: Any, sizes: Sequence[int]) -> Iterator[Any]:
        """For each size, from its own down, something that predicts as a separate fit would."""


@dataclass(frozen=True)
class FirstTrees(Sharing):
    """The first k trees or stages of one of scikit-learn's ensembles are its model of size k."""

    attribute: str
    """The one that holds the trees."""

    def allows(self, params: Mapping[str, Any]) -> bool:
        # Out-of-bag scoring can raise or warn for a small forest where it does not for a large one.
        return not params.get("oob_score")

    def at_sizes(self, fitted: Any, sizes: Sequence[int]) -> Iterator[Any]:
        for size in sizes:
            smaller = copy.copy(fitted)
            # Early stopping with a scorer leaves a method behind that is bound to the whole model.
            for name, value in vars(fitted).items():
                if isinstance(value, MethodType) and value.__self__ is fitted:
                    setattr(smaller, name, MethodType(value.__func__, smaller))
            setattr(smaller, self.attribute, getattr(fitted, self.attribute)[:size])
            setattr(smaller, self.parameter, size)
            yield smaller


@dataclass(frozen=True)
class FirstRounds(Sharing):
    """A booster that can be told to predict with its first k rounds."""

    keyword: str
    """That of `predict` which says how many."""
    unless: tuple[str, ...]
    """Parameters with which early rounds depend on how many follow, or that set the size too."""
    as_range: bool = False

    def allows(self, params: Mapping[str, Any]) -> bool:
        return all(params.get(name) in (None, "gbdt", "gbtree") for name in self.unless)

    def at_sizes(self, fitted: Any, sizes: Sequence[int]) -> Iterator[Any]:
        methods = [name for name in ("predict", "predict_proba") if hasattr(fitted, name)]
        for size in sizes:
            limit = {self.keyword: (0, size) if self.as_range else size}
            model = SimpleNamespace(
                **{name: partial(getattr(fitted, name), **limit) for name in methods}
            )
            if "predict_proba" in methods:
                model.classes_ = fitted.classes_
            yield model


class LightGbmRounds(FirstRounds):
    """A round that finds no split leaves no tree, so the first k trees can be of later rounds."""

    def holds_for(self, fitted: Any) -> bool:
        return bool(fitted.booster_.current_iteration() == fitted.n_estimators)


class CatBoostRounds(FirstRounds):
    """CatBoost derives a missing learning rate from the rounds, and has other defaults below
    200."""

    def allows(self, params: Mapping[str, Any]) -> bool:
        return params.get("learning_rate") is not None and super().allows(params)

    def regime(self, size: int, rows: int) -> Hashable:
        return size < 200


class NearestNeighbours(Sharing):
    """The k nearest neighbours are the first k of one search for more."""

    time_grows = False

    def regime(self, size: int, rows: int) -> Hashable:
        return size >= rows // 2  # From there on, scikit-learn searches by another method.

    def at_sizes(self, fitted: Any, sizes: Sequence[int]) -> Iterator[Any]:
        search = _OneSearch(fitted)
        for size in sizes:
            smaller = copy.copy(fitted)
            smaller.n_neighbors = size
            smaller.kneighbors = partial(search.nearest, size)
            yield smaller


class _OneSearch:
    """Answers `kneighbors` for any smaller k from the last search, where that is exact."""

    def __init__(self, fitted: Any) -> None:
        self._fitted, self._table = fitted, None

    def nearest(self, size: int, table: Any, return_distance: bool = True) -> Any:
        if self._table is not table:
            self._table, self._found = table, self._fitted.kneighbors(table)
        distances, neighbours = (found[:, :size].copy() for found in self._found)
        # Which of two equally near rows comes first depends on k, so those are searched again.
        near = self._found[0][:, : size + 1]
        tied = np.flatnonzero((np.diff(near, axis=1) <= 1e-9 * near[:, 1:]).any(axis=1))
        if len(tied) and size < self._fitted.n_neighbors:
            if self._fitted._fit_method == "brute":  # Its rounding depends on the other rows.
                distances, neighbours = self._fitted.kneighbors(table, size)
            else:
                rows = table.iloc[tied] if hasattr(table, "iloc") else table[tied]
                distances[tied], neighbours[tied] = self._fitted.kneighbors(rows, size)
        return (distances, neighbours) if return_distance else neighbours
