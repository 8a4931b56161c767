"""A board's models, ranked and tested against the leader."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from runner.analysis import inference, selection
from runner.analysis.design import Design
from runner.analysis.scoring import Score, ScoredModel, plain_scores, score_model
from runner.analysis.subgroups import Subgroup, subgroups_of
from runner.analysis.tested import Tested
from runner.core.arrays import Array
from runner.core.fit import Predicted
from runner.metrics import registry
from runner.metrics.metric import Metric
from runner.store.explanation import Estimate
from runner.store.record import Board, Standing

_MOST_TO_CORRECT = 5000
_FAR_QUICKER, _SLOW_SECONDS = 5, 0.05
MOST_FOR_HOLM = 500
"""Holm's method needs every pair's p-value. For more models, Bonferroni's bound stands in."""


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
    design = Design(board.target, board.folds, board.times, board.record.untestable)
    metrics = [registry.resolve(spec) for spec in board.metrics]
    # The baseline comes first among equals: a model that only ties with it has not won.
    in_order = sorted(board.models, key=lambda model: not model.record.baseline)
    models = [score_model(board, design, model, metrics) for model in in_order]
    ranked = {metric.name: _ranked(models, metric) for metric in metrics}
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
    return Leaderboard(board, design, metrics, metric, models, title)


def _ranked(models: list[ScoredModel], metric: Metric) -> dict[ScoredModel, Score]:
    """The scores that can be ranked, with their ranks and p-values."""
    scores = {model: model.scores[metric.name] for model in models if not model.skipped}
    scores = {model: score for model, score in scores.items() if score.mean is not None}
    # A mean over fewer folds than the others' is no fair match for theirs.
    folds = max((score.known.sum() for score in scores.values()), default=0)
    scores = {model: score for model, score in scores.items() if score.known.sum() == folds}
    if not scores:
        return {}
    means = np.array([score.mean for score in scores.values()], dtype=float)
    ranks = dict(zip(scores, inference.ranks(metric.sign * means)[0].tolist(), strict=True))
    order = sorted(scores, key=ranks.__getitem__)
    tested = [model for model in order if scores[model].spread]
    p: dict[ScoredModel, float] = {}
    above: set[ScoredModel] = set()
    if len(tested) > 1 and tested[0] is order[0]:
        entered = len(tested) + sum(bool(model.skipped) for model in models)
        p = dict(
            zip(tested[1:], _against_leader([scores[m] for m in tested], entered), strict=False)
        )
        if baseline := next((model for model in tested if model.model.record.baseline), None):
            # The baseline is fixed beforehand, so only the pairs that include it count.
            others = [model for model in tested if model is not baseline]
            raw = _paired([scores[model] for model in (baseline, *others)], first=1)
            adjusted = dict(zip(others, inference.holm(raw, entered - 1).tolist(), strict=True))
            above = {
                m for m in others if adjusted[m] < inference.ALPHA and ranks[m] < ranks[baseline]
            }
            if baseline in p:
                p[baseline] = adjusted[order[0]]
    best = scores[order[0]].mean or 0
    gaps = {
        m: Estimate(abs(float(inference.difference(best, s.mean or 0)))) for m, s in scores.items()
    }
    if p:
        gaps |= zip(
            tested, _gaps([scores[model] for model in tested], list(p.values())), strict=True
        )
    return {
        model: replace(
            score, rank=ranks[model], p=p.get(model), above_baseline=model in above, gap=gaps[model]
        )
        for model, score in scores.items()
    }


def _gaps(scores: list[Score], adjusted: list[float]) -> list[Estimate]:
    """Picking the leader makes its gaps look larger. So, much as in Hsu's comparisons with the
    best, only the lower end is adjusted, and it is above 0 just where the test says "worse"."""
    means, spreads = [s.mean or 0 for s in scores], [s.spread for s in scores if s.spread]
    raw, pairs = _paired(scores, 1), math.comb(len(scores), 2)
    factors = np.where(
        (np.array(adjusted) < 1) & (raw > 0), adjusted / np.maximum(raw, 1e-300), pairs
    )
    below = inference.margins_of_gaps(means, spreads, inference.ALPHA / np.maximum(1, factors))
    above = inference.margins_of_gaps(means, spreads)
    gaps = np.abs(inference.difference(means[0], np.array(means[1:])))
    ends = zip(gaps.tolist(), (gaps - below).tolist(), (gaps + above).tolist(), strict=True)
    return [Estimate(0.0, 0.0, 0.0), *(Estimate(*values) for values in ends)]


def _paired(scores: list[Score], first: int | None) -> Array:
    spreads = [score.spread for score in scores if score.spread]
    return inference.paired([score.mean or 0 for score in scores], spreads, first)


def _against_leader(scores: list[Score], entered: int) -> list[float]:
    """Adjusted over all pairs that entered, because the leader was picked from the same scores."""
    pairs = entered * (entered - 1) // 2
    if len(scores) <= MOST_FOR_HOLM:
        return list(inference.holm(_paired(scores, None), pairs).tolist())
    return list(np.minimum(1, _paired(scores, 1) * pairs).tolist())
