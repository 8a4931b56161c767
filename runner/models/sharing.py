"""Fits that several settings share: one model from which the smaller ones can be read off."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from types import MethodType
from typing import Any, Protocol


class Sharing(Protocol):
    """How a model that was fitted at one size gives the predictions of any smaller size."""

    @property
    def parameter(self) -> str:
        """The one that sets the size."""

    def size(self, params: Mapping[str, Any]) -> int | None:
        """None if a model with these parameters must have a fit of its own."""

    def smaller(self, fitted: Any, size: int) -> Any:
        """Something that predicts as a separate fit of this size would."""


def _count(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


@dataclass(frozen=True)
class FirstTrees:
    """The first k trees or stages of one of scikit-learn's ensembles are its model of size k."""

    parameter: str
    attribute: str
    """The one that holds the trees."""

    def size(self, params: Mapping[str, Any]) -> int | None:
        # Out-of-bag scoring can raise or warn for a small forest where it does not for a large one.
        return None if params.get("oob_score") else _count(params.get(self.parameter, 100))

    def smaller(self, fitted: Any, size: int) -> Any:
        smaller = copy.copy(fitted)
        # Early stopping with a scorer leaves a method behind that is bound to the whole model.
        for name, value in vars(fitted).items():
            if isinstance(value, MethodType) and value.__self__ is fitted:
                setattr(smaller, name, MethodType(value.__func__, smaller))
        setattr(smaller, self.attribute, getattr(fitted, self.attribute)[:size])
        setattr(smaller, self.parameter, size)
        return smaller
