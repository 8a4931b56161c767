"""Training rows and test rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.core.arrays import Array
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
