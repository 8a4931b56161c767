"""What a fit can be asked to leave in the store, by name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from runner.core.fit import Predicted
from runner.core.shuffling import Shuffling
from runner.models.training import PreparedFold, Trained

_CELLS_AT_ONCE = 2_000_000


def _shuffled(model: Trained, fold: PreparedFold) -> Predicted:
    """Many shuffled copies go into one call, as most of a small call's time is overhead."""
    inputs = fold.dataset.inputs
    shuffling = Shuffling.of(fold.fold, len(inputs), fold.dataset.target.groups is not None)
    copies = [(column.name, donors) for column in inputs for donors in shuffling.donors]
    step = max(1, _CELLS_AT_ONCE // (len(shuffling.rows) * len(inputs)))
    answers = []
    for start in range(0, len(copies), step):
        some, stacked = copies[start : start + step], []
        for column in fold.columns:
            rows = [donors if name == column.name else shuffling.rows for name, donors in some]
            stacked.append(replace(column, values=column.values[np.concatenate(rows)]))
        every_row = np.arange(len(some) * len(shuffling.rows))
        answers.append(model.predict(fold.preprocessor.transform(tuple(stacked), every_row)))
    return Predicted.joined(answers)


OUTPUTS: dict[str, Callable[[Trained, PreparedFold], Any]] = {
    "test": lambda model, fold: model.predict(fold.test),
    "train": lambda model, fold: model.predict(fold.train_as_new),
    "shuffled": _shuffled,
}
"""Those in `core.fit.PREDICTIONS` give a `Predicted`, and any other plain values and arrays."""
