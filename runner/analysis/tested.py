"""Rows that are scored together, with one model's predictions for them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.fit import Predicted
from runner.core.target import Target
from runner.metrics.sample import Sample

BATCH_CELLS = 1_000_000


class Tested(NamedTuple):
    """A fold's test rows, or several folds' pooled, and what was predicted for them."""

    rows: Array
    predicted: Predicted
    features: int
    """How many columns the estimator saw, which adjusted R² needs."""

    @classmethod
    def pooled(cls, folds: Sequence[Tested]) -> Tested:
        rows = np.concatenate([fold.rows for fold in folds])
        return cls(rows, Predicted.joined([fold.predicted for fold in folds]), folds[0].features)

    def taken(self, positions: Array) -> Tested:
        return Tested(self.rows[positions], self.predicted.taken(positions), self.features)

    def sample(self, target: Target) -> Sample:
        return Sample.of(target, [self.rows], [self.predicted], [self.features])


def samples(target: Target, folds: Sequence[Tested]) -> Iterator[Sample]:
    """The folds in as few batches as memory allows."""
    cells = max((len(fold.rows) for fold in folds), default=1) * max(1, len(target.classes))
    step = max(1, BATCH_CELLS // cells)
    for start in range(0, len(folds), step):
        rows, predicted, features = zip(*folds[start : start + step], strict=True)
        yield Sample.of(target, rows, predicted, features)
