"""How a board's folds are scored and how uncertain those scores are, whatever the model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from runner.analysis.clusters import Clusters
from runner.analysis.inference import Spread, corrected
from runner.analysis.resampling import MIN_CLUSTERS, Resampler, RowNoise
from runner.core.arrays import Array
from runner.core.fold import Fold
from runner.core.target import Target
from runner.metrics.metric import SMALL_FOLD, Metric

MIN_FOLDS = 3


class Design:
    """The folds of one board, and the statistics that suit them."""

    def __init__(
        self,
        target: Target,
        folds: Sequence[Fold],
        times: Array | None = None,
        untestable: str = "",
    ) -> None:
        self.untestable = untestable
        self.target, self.folds, self._times = target, folds, times
        # Folds that are given or split by time are the same under every seed, and count once.
        seen: dict[tuple[int, str], int] = {}
        self._distinct = np.array([seen.setdefault((f.number, f.digest), len(seen)) for f in folds])
        self.method: Literal["folds", "resampling"] = "resampling" if len(seen) == 1 else "folds"
        self._test_to_train = sum(len(f.test) for f in folds) / sum(f.train_size for f in folds)

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters(self.target, self.folds, self._times)

    @cached_property
    def resampler(self) -> Resampler:
        return Resampler(self.clusters)

    @cached_property
    def row_noise(self) -> RowNoise:
        return RowNoise(self.clusters, self.folds)

    @cached_property
    def lacks_a_class(self) -> bool:
        y, weights, classes = self.target.y, self.target.weights, len(self.target.classes)
        return bool(classes) and not all(
            np.bincount(
                y[fold.test], None if weights is None else weights[fold.test], classes
            ).all()
            for fold in self.folds
        )

    @cached_property
    def fold_size(self) -> float:
        return float(np.median([len(fold.test) for fold in self.folds]))

    @cached_property
    def pools(self) -> list[list[int]]:
        """The positions of the folds that a pooled score takes together: those of each repeat.

        Repeated holdouts have one fold a repeat, so tiny ones are taken all together.
        """
        repeats: dict[int, list[int]] = {}
        for position, fold in enumerate(self.folds):
            repeats.setdefault(fold.repeat, []).append(position)
        if (
            len(repeats) == len(self.folds)
            and self.fold_size < SMALL_FOLD
            and self.method == "folds"
        ):
            return [list(repeats)]
        return list(repeats.values())

    def is_pooled(self, metric: Metric) -> bool:
        """Whether the folds are too small for a metric. Skipping those that lack a class would
        hide the false alarms in them."""
        if len(self.pools) == len(self.folds):
            return False
        if metric.needs_each_class and self.lacks_a_class:
            return True
        return self.fold_size < metric.fewest_rows

    def over_folds(self, scores: Array) -> Spread | None:
        distinct = np.bincount(self._distinct, scores) / np.bincount(self._distinct)
        if np.isfinite(distinct).sum() < MIN_FOLDS:
            return None
        return corrected(distinct, self._test_to_train)

    def grain(self, metric: Metric) -> float:
        """See `Spread.grain`. It is known only for a metric that counts unweighted rows."""
        target, rows = self.target, self.clusters.rows
        if metric.needs != "labels" or target.weights is not None or metric.bounds != (0, 1):
            return 0.0
        counted = metric.counted_class(target)
        return 1 / max(1, len(rows) if counted is None else int((target.y[rows] == counted).sum()))

    def why_untested(self, metric: Metric) -> str:
        if self.method == "folds" and not self.is_pooled(metric):
            return "there are too few folds"
        if metric.resamples == 0:
            return f"{metric.name} needs several folds of {SMALL_FOLD} rows or more"
        if self.clusters.size_for(metric) >= MIN_CLUSTERS:
            return f"{metric.name} cannot be computed on resampled rows"
        if self.clusters.size < MIN_CLUSTERS <= self.clusters.count:
            return f"a few of the test {self.clusters.noun} outweigh all the others"
        of_a_class = " of a class" if self.clusters.size >= MIN_CLUSTERS else ""
        return f"there are too few test {self.clusters.noun}{of_a_class}"
