"""Training rows and test rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import InputError
from runner.core.keys import digest


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows that one fit is trained on, and those that it is tested on."""

    repeat: int
    number: int
    seed: int
    rows: int
    """How many the dataset has."""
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

    @cached_property
    def key(self) -> str:
        """Its part in the key of a fit."""
        return digest(self.digest, self.seed)


@dataclass(frozen=True, eq=False)
class IndexPairs:
    """The user's own training and test rows, by their positions in the user's table."""

    pairs: list[tuple[Array, Array]]

    @classmethod
    def of(cls, given: Any) -> IndexPairs:
        def positions(rows: Any) -> Array:
            rows = np.asarray(rows)
            if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "biu"):
                raise ValueError
            return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64)

        try:
            return cls([(positions(train), positions(test)) for train, test in given])
        except TypeError, ValueError:
            raise InputError(
                "split: expected a name, a mapping of keys, a splitter, or pairs of training and "
                "test positions."
            ) from None
