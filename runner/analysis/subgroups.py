"""Scores within the groups of a column, from the predictions that the leaderboard rests on."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from runner.analysis import inference
from runner.analysis.clusters import Clusters
from runner.analysis.inference import Spread
from runner.analysis.intervals import interval
from runner.analysis.resampling import Resampler
from runner.analysis.scoring import ScoredModel, fold_results, only_tested
from runner.analysis.tested import Tested, samples
from runner.core.arrays import Array
from runner.core.fold import Fold
from runner.core.target import Target
from runner.metrics import registry
from runner.metrics.classification import FLAGGED
from runner.metrics.external import MetricError
from runner.metrics.metric import Metric
from runner.specs import MetricSpec
from runner.store.explanation import Estimate
from runner.store.record import Board

# A difference is a disparity if it is clear, and this large.
_LEAST_POINTS, _LEAST_RATIO = 0.1, 1.5
_FEWEST_ROWS = 10


class PooledScore(NamedTuple):
    """A metric on some rows, whichever folds tested them."""

    estimate: Estimate
    spread: Spread | None
    size: float
    """How many independent observations it rests on."""


@dataclass(frozen=True)
class Subgroup:
    """One model's scores on the rows of one group."""

    model: str
    column: str
    group: str
    rows: int
    scores: dict[str, PooledScore]


class Disparity(NamedTuple):
    """Two groups of a column on which a model errs very differently."""

    metric: str
    worse: Subgroup
    better: Subgroup

    @property
    def gap(self) -> float:
        one, other = (group.scores[self.metric].estimate for group in (self.worse, self.better))
        return abs(one.value - other.value)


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


def error_measures(target: Target) -> list[Metric]:
    """Those by which groups are compared: shares of rows, or the size of an error."""
    names = {0: ["mae"], 2: ["fpr", "fnr"]}.get(len(target.classes), ["accuracy"])
    return [registry.resolve(MetricSpec(name)) for name in names]


def subgroups_of(
    board: Board, models: Sequence[ScoredModel], metrics: Sequence[Metric]
) -> list[Subgroup]:
    """For each model that has all its folds, in the order of `models`."""
    if not board.groupings:
        return []
    extra = [*[FLAGGED] * (board.target.positive is not None), *error_measures(board.target)]
    metrics = [*metrics, *(m for m in extra if m.name not in {own.name for own in metrics})]
    tested = np.unique(np.concatenate([fold.test for fold in board.folds]))
    pools = [
        (grouping.column, name, Pool(board, rows))
        for grouping in board.groupings
        for code, name in enumerate(grouping.names)
        if len(rows := tested[grouping.codes[tested] == code])
    ]
    found = []
    for model in (model for model in models if not (model.failures or model.skipped)):
        results = only_tested(fold_results(board, model.model, model.model.fits()))
        repeats = by_repeat(board.folds, results)
        found += [
            Subgroup(model.label, column, name, len(pool.rows), pool.scores(repeats, metrics))
            for column, name, pool in pools
        ]
    return found


def disparities(subgroups: Sequence[Subgroup], target: Target) -> list[Disparity]:
    """For one model, the widest clear gap in each column, by Bonferroni's bound over all pairs."""
    pairs: list[Disparity] = []
    for metric in error_measures(target):
        large = [
            s
            for s in subgroups
            if metric.name in s.scores and s.scores[metric.name].size >= _FEWEST_ROWS
        ]
        large.sort(key=lambda s: metric.sign * s.scores[metric.name].estimate.value)
        pairs += [
            Disparity(metric.name, a, b) for a, b in combinations(large, 2) if a.column == b.column
        ]
    widest: dict[str, Disparity] = {}
    for pair in sorted(pairs, key=lambda pair: -pair.gap):
        worse, better = pair.worse.scores[pair.metric], pair.better.scores[pair.metric]
        least = _LEAST_POINTS if target.classes else (_LEAST_RATIO - 1) * better.estimate.value
        test = _p_of_shares if target.classes else _p_of_means
        if pair.gap >= least and test(worse, better) * len(pairs) < inference.ALPHA:
            widest.setdefault(pair.worse.column, pair)
    return list(widest.values())


def _p_of_shares(*scores: PooledScore) -> float:
    """The two-proportion z-test with Yates's correction, on effective sample sizes."""
    sizes, shares = np.array([s.size for s in scores]), [s.estimate.value for s in scores]
    pooled, step = np.average(shares, weights=sizes), (1 / sizes).sum()
    gap = max(0, abs(shares[0] - shares[1]) - step / 2)
    return math.erfc(gap / math.sqrt(2 * pooled * (1 - pooled) * step)) if gap else 1.0


def _p_of_means(*scores: PooledScore) -> float:
    """On the logarithms, as the spread of an error grows with its size."""
    if not all(score.spread and score.estimate.value > 0 for score in scores):
        return 1.0
    spreads = [
        Spread(score.spread.draws / score.estimate.value, score.spread.factor, score.spread.freedom)
        for score in scores
        if score.spread
    ]
    return inference.unpaired([math.log(score.estimate.value) for score in scores], spreads)
