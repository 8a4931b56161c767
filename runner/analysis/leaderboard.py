"""A board's models, ranked and tested against the leader."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from runner.analysis import inference, pairs, selection
from runner.analysis.design import Design
from runner.analysis.scoring import ScoredModel, plain_scores, score_model
from runner.analysis.subgroups import Subgroup, subgroups_of
from runner.analysis.tested import Tested
from runner.core.fit import Predicted
from runner.metrics import registry
from runner.metrics.metric import Metric
from runner.store.record import Board, Standing

_MOST_TO_CORRECT, _MOST_WITH_ERRORS = 5000, 500
_FAR_QUICKER, _SLOW_SECONDS = 5, 0.05


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """The models of one board with their scores, ranks and tests."""

    board: Board
    design: Design
    metrics: list[Metric]
    metric: Metric
    """The one that ranks."""
    models: list[ScoredModel]
    """Best first, and then the unranked."""
    title: str
    control: ScoredModel | None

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
        if self.baseline is self.leader or self.better_constant:
            return False
        return self.is_behind(self.baseline)

    @cached_property
    def better_constant(self) -> tuple[str, float] | None:
        """An answer that ignores the features and is no worse than the leader, with its score.

        The baseline answers the likeliest class or the mean, which for F1 or MAE is not the best
        that a constant can do.
        """
        metric, target = self.metric, self.board.target
        if self.leader in (None, self.baseline) or metric.is_one_sided(target):
            return None
        answers: dict[str, list[float]] = {}
        if metric.needs == "numbers":
            answers["the median"] = [np.median(target.y[fold.train]) for fold in self.board.folds]
        elif metric.needs == "labels" and target.positive is not None:
            answers = {
                repr(name): [code] * len(self.board.folds)
                for code, name in enumerate(target.classes)
            }
        for name, values in answers.items():
            tested = [
                Tested(fold.test, Predicted(np.full(len(fold.test), value)), 0)
                for fold, value in zip(self.board.folds, values, strict=True)
            ]
            mean = plain_scores(self.design, tested, [metric])[metric.name].mean
            if mean is not None and metric.sign * (mean - self.mean(self.ranked[0])) >= 0:
                return name, mean
        return None

    @cached_property
    def bargain(self) -> tuple[ScoredModel, float] | None:
        """Of the far quicker models that are not told apart from the leader, the one that can lose
        least, and how many times quicker it is."""

        def seconds(model: ScoredModel) -> float:
            return (model.seconds("fit") or 0) + (model.seconds("predict") or 0)

        def worst_gap(model: ScoredModel) -> float:
            gap = model.scores[self.metric.name].gap
            return (gap.high if gap else None) or 0

        if not self.leader or self.beats_baseline is False or seconds(self.leader) < _SLOW_SECONDS:
            return None
        quick = [
            model
            for model in self.ranked
            if self.is_behind(model) is False
            and model is not self.baseline
            and 0 < seconds(model) * _FAR_QUICKER <= seconds(self.leader)
        ]
        best = min(quick, key=worst_gap, default=None)
        return (best, seconds(self.leader) / seconds(best)) if best else None

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        return subgroups_of(self.board, self.models, self.metrics)

    @cached_property
    def stopped(self) -> list[ScoredModel]:
        return [model for model in self.models if model.skipped]

    @cached_property
    def corrected(self) -> float | None:
        """The leader's score, less the luck that made it the leader; None among few models."""
        scores = [model.scores[self.metric.name] for model in self.ranked[:_MOST_TO_CORRECT]]
        if len(self.ranked) + len(self.stopped) < selection.FROM_MODELS or not (
            scores and scores[0].spread
        ):
            return None
        merits = [self.metric.sign * (score.mean or 0) for score in scores if score.spread]
        merit = selection.corrected(
            np.array(merits), [score.spread for score in scores if score.spread]
        )
        return float(np.clip(self.metric.sign * merit, *self.metric.bounds))

    @property
    def above_baseline(self) -> list[str]:
        """The models that are clearly better than the baseline."""
        if self.better_constant:
            return []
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
                if not model.skipped
            },
            ranks={model.label: model.scores[name].rank or 0 for model in self.ranked},
            table_hash=record.table_hash,
            positive=self.board.target.positive,
            errors={
                model.label: {
                    k: s.spread.variance**0.5 for k, s in model.scores.items() if s.spread
                }
                for model in self.models[:_MOST_WITH_ERRORS]
            },
            higher_is_better={metric.name: metric.higher for metric in self.metrics},
            failed=[model.label for model in self.models if model.failures],
            definitions={
                metric.name: self.board.definition(spec)
                for metric, spec in zip(self.metrics, self.board.metrics, strict=True)
            },
        )


def leaderboards(boards: list[Board], control: str | None = None) -> list[Leaderboard]:
    names = [board.record.spec.get("title") or board.record.dataset for board in boards]
    if len(set(names)) < len({board.record.dataset for board in boards}):  # Variants share a title.
        names = [board.record.dataset for board in boards]
    counts = Counter(names)
    return [
        _leaderboard(board, name if counts[name] == 1 else f"{name}, {board.record.split}", control)
        for board, name in zip(boards, names, strict=True)
    ]


def _leaderboard(board: Board, title: str, control: str | None) -> Leaderboard:
    design = Design(board.target, board.folds, board.times, board.record.untestable)
    metrics = [registry.resolve(spec) for spec in board.metrics]
    # The baseline comes first among equals: a model that only ties with it has not won.
    in_order = sorted(board.models, key=lambda model: not model.record.baseline)
    models = [score_model(board, design, model, metrics) for model in in_order]
    ranked = {metric.name: pairs.ranked(models, metric, control) for metric in metrics}
    models = [
        replace(
            model,
            scores={
                name: ranked.get(name, {}).get(model, score) for name, score in model.scores.items()
            },
        )
        for model in models
    ]
    metric = next((metric for metric in metrics if ranked[metric.name]), metrics[0])
    models.sort(
        key=lambda model: (
            model.scores[metric.name].rank or np.inf,
            -len(model.infos) * bool(model.skipped),
        )
    )
    named = next((model for model in models if model.label == control), None)
    return Leaderboard(board, design, metrics, metric, models, title, named)
