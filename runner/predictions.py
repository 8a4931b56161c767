"""The values that everything else is derived from: the truth, the folds, and what was predicted."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from runner.specs import Task

Array = np.ndarray[Any, Any]


def digest(*parts: object) -> str:
    """A hash of arrays, bytes and values whose repr is stable."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype.str}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).data)
        else:
            data = part if isinstance(part, bytes) else ascii(part).encode()
            hashed.update(b"%d:" % len(data) + data)
    return hashed.hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Truth:
    """The target's side of a dataset. For classes, `y` holds positions in `classes`."""

    y: Array
    classes: tuple[str, ...] = ()
    positive: int | None = None
    weights: Array | None = None
    groups: Array | None = None

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @cached_property
    def labels(self) -> Array:
        """The classes as the user's own code knows them: whole numbers, booleans or text."""
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in self.classes):
            return np.array([int(name) for name in self.classes])
        if [name.lower() for name in self.classes] == ["false", "true"]:
            return np.array([False, True])
        return np.array(self.classes, dtype=object)


@dataclass(frozen=True, eq=False)
class Fold:
    repeat: int
    number: int
    seed: int
    rows: int
    test: Array
    listed_train: Array | None = None
    """None for all other rows in order, which keeps k folds the size of one column."""

    @property
    def train(self) -> Array:
        if self.listed_train is not None:
            return self.listed_train
        outside = np.ones(self.rows, dtype=bool)
        outside[self.test] = False
        return np.flatnonzero(outside)

    @property
    def train_size(self) -> int:
        return self.rows - len(self.test) if self.listed_train is None else len(self.listed_train)

    @cached_property
    def digest(self) -> str:
        return digest(self.rows, self.test, self.listed_train)


@dataclass(frozen=True, eq=False)
class Predicted:
    """One model's answers for some rows. Scores have a column for each class of the dataset."""

    values: Array
    probabilities: Array | None = None
    decisions: Array | None = None

    @property
    def scores(self) -> Array | None:
        return self.decisions if self.probabilities is None else self.probabilities

    @classmethod
    def joined(cls, parts: Sequence["Predicted"]) -> "Predicted":
        def join(arrays: list[Any]) -> Any:
            return None if any(each is None for each in arrays) else np.concatenate(arrays)

        fields = ("values", "probabilities", "decisions")
        return cls(*(join([getattr(part, field) for part in parts]) for field in fields))

    def taken(self, rows: Array) -> "Predicted":
        scores = (self.probabilities, self.decisions)
        return Predicted(
            self.values[rows], *(each if each is None else each[rows] for each in scores)
        )

    def cut_at(self, threshold: float | None, positive: int | None) -> "Predicted":
        """Predict the positive class wherever its score reaches the threshold."""
        if threshold is None or positive is None or self.scores is None:
            return self
        values = np.where(self.scores[:, positive] >= threshold, positive, 1 - positive)
        return Predicted(values, self.probabilities, self.decisions)


class FitInfo(Struct, frozen=True, omit_defaults=True):
    fit_seconds: float
    predict_seconds: float
    features: int
    shared: bool = False
    """The model was cut from a larger one, and `fit_seconds` is its share by size."""
    unweighted: bool = False
    warnings: dict[str, int] = {}
    chosen: dict[str, str] = {}
    threshold: float | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    info: FitInfo
    test: Predicted
    train: Predicted | None = None


class Failure(Struct, frozen=True):
    message: str
    traceback: str = ""
