"""Scoring any set of tested rows together, whichever folds tested them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np

from runner.analysis.clusters import Clusters
from runner.analysis.inference import Spread
from runner.analysis.intervals import interval
from runner.analysis.resampling import Resampler
from runner.analysis.tested import Tested, samples
from runner.core.arrays import Array
from runner.core.fold import Fold
from runner.metrics.external import MetricError
from runner.metrics.metric import Metric
from runner.store.explanation import Estimate
from runner.store.record import Board


class PooledScore(NamedTuple):
    """A metric on some rows, whichever folds tested them."""

    estimate: Estimate
    spread: Spread | None
    size: float
    """How many independent observations it rests on."""


class Pool:
    """Some tested rows, scored together once for each repeat."""

    def __init__(self, board: Board, rows: Array, quick: bool = True) -> None:
        self._target, self.rows = board.target, rows
        self._clusters = Clusters(board.target, [Fold(0, 0, 0, len(board.rows), rows)], board.times)
        self._resampler = Resampler(self._clusters, quick)

    def scores(
        self, repeats: Sequence[Tested], metrics: Sequence[Metric]
    ) -> dict[str, PooledScore]:
        """Those of the metrics that have a value here."""
        own = [one.taken(np.flatnonzero(self._clusters.of_row[one.rows] >= 0)) for one in repeats]
        own = [one for one in own if len(one.rows)]
        found: dict[str, PooledScore] = {}
        built_in = [metric for metric in metrics if not metric.is_function]
        for together in (built_in, *([metric] for metric in metrics if metric.is_function)):
            with suppress(MetricError):  # A function may refuse so few rows.
                found |= self._scores(own, together)
        return {metric.name: found[metric.name] for metric in metrics if metric.name in found}

    def _scores(
        self, own: list[Tested], metrics: list[Metric]
    ) -> Iterator[tuple[str, PooledScore]]:
        clusters, batches = self._clusters, list(samples(self._target, own))
        every = Tested.pooled(own)
        once = every.taken(np.unique(every.rows, return_index=True)[1])
        sample = once.sample(self._target)
        for metric, spread in zip(metrics, self._resampler.spreads(metrics, own), strict=True):
            values = np.concatenate([metric.score(batch)[0] for batch in batches])
            if np.isnan(values).all():
                continue
            mean, counted = float(np.nanmean(values)), metric.counted_class(self._target)
            estimate = Estimate(mean)
            if spread and metric.resamples != 0:
                ends = interval(
                    metric, mean, spread, clusters=clusters, sample=sample, rows=once.rows
                )
                estimate = Estimate(mean, ends.low, ends.high)
            size = clusters.size if counted is None else float(clusters.class_sizes[counted])
            yield metric.name, PooledScore(estimate, spread, size)


def by_repeat(folds: Sequence[Fold], tested: Sequence[Tested]) -> list[Tested]:
    pairs = groupby(zip(folds, tested, strict=True), lambda pair: pair[0].repeat)
    return [Tested.pooled([one for _, one in repeat]) for _, repeat in pairs]
