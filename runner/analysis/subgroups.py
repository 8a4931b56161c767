"""Scores within the groups of a column, from the predictions that the leaderboard rests on."""

import math
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from runner.analysis import inference
from runner.analysis.inference import Spread
from runner.analysis.pooling import Pool, PooledScore, by_repeat
from runner.analysis.scoring import ScoredModel, answers_by_metric, fold_results, only_tested
from runner.core.target import Target
from runner.metrics import registry
from runner.metrics.classification import FLAGGED
from runner.metrics.metric import Metric
from runner.specs import MetricSpec
from runner.store.record import Board

# A difference is a disparity if it is clear, and this large.
_LEAST_POINTS, _LEAST_RATIO = 0.1, 1.5
_FEWEST_ROWS = 10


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
    extra = [
        *([FLAGGED] if board.target.positive is not None else []),
        *error_measures(board.target),
    ]
    metrics = [*metrics, *(m for m in extra if m.name not in {own.name for own in metrics})]
    tested = board.tested
    pools = [
        (grouping.column, name, Pool(board, rows))
        for grouping in board.groupings
        for code, name in enumerate(grouping.names)
        if len(rows := tested[grouping.codes[tested] == code])
    ]
    found = []
    for model in (model for model in models if not (model.failures or model.skipped)):
        results = fold_results(board, model.model, model.model.fits())
        answers = [
            (by_repeat(board.folds, only_tested(own)), scoring)
            for own, scoring in answers_by_metric(board, model.model, results, metrics)
        ]
        for column, name, pool in pools:
            scores = ChainMap(*(pool.scores(*pair) for pair in answers))
            in_order = {m.name: scores[m.name] for m in metrics if m.name in scores}
            found.append(Subgroup(model.label, column, name, len(pool.rows), in_order))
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
