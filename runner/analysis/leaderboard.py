"""A board's models, ranked and tested against the leader."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.analysis import inference
from runner.analysis.design import Design
from runner.analysis.scoring import Score, ScoredModel, score
from runner.core.arrays import Array
from runner.metrics import registry
from runner.metrics.metric import Metric
from runner.store.record import Board, Standing

MOST_FOR_HOLM = 500
"""Holm's method needs every pair's p-value. For more models, Bonferroni's bound stands in."""


@dataclass
class Leaderboard:
    board: Board
    design: Design
    metrics: list[Metric]
    metric: Metric
    """The one that ranks."""
    models: list[ScoredModel]
    """Best first, and then the unranked."""
    title: str

    @cached_property
    def ranked(self) -> list[ScoredModel]:
        return [model for model in self.models if model.scores[self.metric.name].rank]

    @property
    def leader(self) -> ScoredModel | None:
        return next(iter(self.ranked), None)

    @cached_property
    def baseline(self) -> ScoredModel | None:
        return next((model for model in self.ranked if model.model.record.baseline), None)

    def mean(self, model: ScoredModel) -> float:
        value = model.scores[self.metric.name].mean
        assert value is not None
        return value

    def is_behind(self, model: ScoredModel) -> bool | None:
        """Whether a model is clearly worse than the leader; None where there was no test."""
        p = model.scores[self.metric.name].p
        return None if p is None else p < inference.ALPHA

    @property
    def beats_baseline(self) -> bool | None:
        if self.baseline is None:
            return None
        return self.baseline is not self.leader and self.is_behind(self.baseline)

    @property
    def above_baseline(self) -> list[str]:
        """The models that are clearly better than the baseline."""
        return [m.label for m in self.ranked if m.scores[self.metric.name].above_baseline]

    def standing(self) -> Standing:
        record, name = self.board.record, self.metric.name
        return Standing(
            dataset=record.dataset,
            split=record.split,
            data_hash=record.data_hash,
            folds_hash=self.board.folds_hash,
            metric=name,
            higher=self.metric.higher,
            leader=self.leader.label if self.leader else None,
            scores={
                model.label: {k: s.mean for k, s in model.scores.items() if s.mean is not None}
                for model in self.models
            },
            ranks={model.label: model.scores[name].rank or 0 for model in self.ranked},
            table_hash=record.table_hash,
            positive=self.board.target.positive,
            definitions={
                metric.name: self.board.definition(spec)
                for metric, spec in zip(self.metrics, self.board.metrics, strict=True)
            },
        )


def leaderboards(boards: list[Board]) -> list[Leaderboard]:
    names = [board.record.dataset for board in boards]
    return [
        _leaderboard(board, name if names.count(name) == 1 else f"{name}, {board.record.split}")
        for board, name in zip(boards, names, strict=True)
    ]


def _leaderboard(board: Board, title: str) -> Leaderboard:
    design = Design(board.target, board.folds)
    metrics = [registry.resolve(spec) for spec in board.metrics]
    # The baseline comes first among equals: a model that only ties with it has not won.
    in_order = sorted(board.models, key=lambda model: not model.record.baseline)
    models = [score(board, design, model, metrics) for model in in_order]
    usable = [metric for metric in metrics if _rank(models, metric)]
    metric = (usable or metrics)[0]
    models.sort(key=lambda model: model.scores[metric.name].rank or np.inf)
    return Leaderboard(board, design, metrics, metric, models, title)


def _rank(models: list[ScoredModel], metric: Metric) -> bool:
    """Fill in each score's interval, rank and p-value. False if no model has a score."""
    scores = [s for model in models if (s := model.scores[metric.name]).mean is not None]
    for each in scores:
        if each.spread and each.mean is not None:
            margin, (least, most) = inference.margin(each.spread), metric.bounds
            each.low, each.high = max(least, each.mean - margin), min(most, each.mean + margin)
    # A mean over fewer folds than the others' is no fair match for theirs.
    folds = max((each.known.sum() for each in scores), default=0)
    scores = [each for each in scores if each.known.sum() == folds]
    if not scores:
        return False
    means = np.array([each.mean for each in scores], dtype=float)
    for each, rank in zip(scores, inference.ranks(metric.sign * means)[0], strict=True):
        each.rank = int(rank)
    scores.sort(key=lambda each: each.rank or 0)
    tested = [each for each in scores if each.spread]
    if len(tested) > 1 and tested[0] is scores[0]:
        _test_against_leader(tested)
        baselines = {id(m.scores[metric.name]) for m in models if m.model.record.baseline}
        if baseline := next((each for each in tested if id(each) in baselines), None):
            _test_against_baseline(baseline, [each for each in tested if each is not baseline])
    return True


def _paired(scores: list[Score], first: int | None) -> Array:
    spreads = [each.spread for each in scores if each.spread]
    return inference.paired([each.mean or 0 for each in scores], spreads, first)


def _test_against_leader(scores: list[Score]) -> None:
    """Adjusted over all pairs, because the leader was picked from the same scores."""
    count = len(scores)
    if count <= MOST_FOR_HOLM:
        adjusted = inference.holm(_paired(scores, None))
    else:
        adjusted = np.minimum(1, _paired(scores, 1) * count * (count - 1) / 2)
    for each, p in zip(scores[1:], adjusted, strict=False):
        each.p = float(p)


def _test_against_baseline(baseline: Score, others: list[Score]) -> None:
    """The baseline is fixed beforehand, so only the pairs that include it count."""
    adjusted = inference.holm(_paired([baseline, *others], 1))
    for each, p in zip(others, adjusted, strict=True):
        each.above_baseline = bool(p < inference.ALPHA) and (each.rank or 0) < (baseline.rank or 0)
    if baseline.p is not None:
        baseline.p = float(adjusted[0])
