"""What counts as one observation among the test rows: a row, a group, or a point in time."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from runner.analysis.tested import Tested
from runner.core.arrays import Array
from runner.core.fold import Fold
from runner.core.target import Target
from runner.metrics.metric import Metric


class Clusters:
    """The tested rows, in clusters whose rows depend on each other."""

    def __init__(self, target: Target, folds: Sequence[Fold], times: Array | None) -> None:
        self.target, self.by_time = target, times is not None
        tested = np.concatenate([fold.test for fold in folds])
        self.rows, first = np.unique(tested, return_index=True)
        """Every row that some fold tests."""
        self._first_tests = np.sort(first)
        ends = np.cumsum([len(fold.test) for fold in folds])
        self._folds_needed = int(np.searchsorted(ends, first.max(), side="right")) + 1
        alike = target.groups if times is None else times
        self.noun = "times" if self.by_time else "rows" if alike is None else "groups"
        self.of_row = np.full(len(target.y), -1)
        """Each row's cluster, in the order of time if there is one; -1 if it is never tested."""
        self.of_row[self.rows] = (
            np.arange(len(self.rows))
            if alike is None
            else np.unique(alike[self.rows], return_inverse=True)[1]
        )
        self.count = int(self.of_row.max()) + 1

    def once_a_row(self, folds: Sequence[Tested]) -> Tested:
        """A model's first prediction for each tested row."""
        return Tested.pooled(folds[: self._folds_needed]).taken(self._first_tests)

    def sums(self, rows: Array, values: Array | float = 1.0) -> Array:
        """The weighted sum of a value over each cluster's share of these rows."""
        weights = np.ones(len(rows)) if self.target.weights is None else self.target.weights[rows]
        return np.bincount(self.of_row[rows], weights * values, self.count)

    def effective_size(self, rows: Array) -> float:
        """Kish's effective sample size: how many equal clusters these unequal ones are worth."""
        sizes = self.sums(rows)
        return float(sizes.sum() ** 2 / (sizes**2).sum()) if sizes.any() else 0.0

    @cached_property
    def size(self) -> float:
        return self.effective_size(self.rows)

    @cached_property
    def class_sizes(self) -> Array:
        y = self.target.y[self.rows]
        by_class = np.split(
            self.rows[np.argsort(y, kind="stable")],
            np.cumsum(np.bincount(y, minlength=len(self.target.classes)))[:-1],
        )
        return np.array([self.effective_size(rows) for rows in by_class])

    def size_for(self, metric: Metric) -> float:
        """One more than the degrees of freedom of a resampled score.

        For a metric that weighs the classes they are Satterthwaite's for a sum of class means,
        and so close to the size of a class that is much rarer than the others.
        """
        if not (self.target.classes and metric.weighs_classes):
            return self.size
        shares = 1 / self.class_sizes[self.class_sizes > 0]
        freedom = shares.sum() ** 2 / (shares**3 / np.maximum(1 - shares, 0.25)).sum()
        return min(self.size, float(1 + freedom))
