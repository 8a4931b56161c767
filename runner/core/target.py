"""What is to be predicted."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.core.arrays import Array
from runner.specs import Task


@dataclass(frozen=True, eq=False)
class Target:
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
