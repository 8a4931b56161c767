"""Which figures a report has, and the values in each. Long curves and crowds are thinned here."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from runner.analysis.across import Overall
from runner.analysis.diagnostics import GRID, Curves, Diagnostics
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import ScoredModel
from runner.analysis.wording import joined, number, with_direction
from runner.metrics.metric import Metric
from runner.report.chart import Chart, Series
from runner.report.view import Figure

_MOST_INTERVALS, _MOST_POINTS, _MOST_CLASSES = 15, 9, 8
_FOLD_TICKS, _CLOUD = 30, 400
_WILD = 100
"""Times the best score, and the median gap to it."""


class Styles:
    """A model keeps one colour, marker and dash through all figures."""

    def __init__(self) -> None:
        self._known: dict[str, int] = {}

    def of(self, label: str, baseline: bool = False) -> int:
        return -1 if baseline else self._known.setdefault(label, len(self._known))

    def series(
        self, model: ScoredModel, x: Iterable[float], y: Iterable[float] = (), **more: Any
    ) -> Series:
        return Series(
            model.title,
            self.of(model.label, model.model.record.baseline),
            floats(x),
            floats(y),
            **more,
        )


def floats(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.7g}") for value in values]


def axis_of(metric: Metric) -> str:
    return with_direction(metric.name, metric.higher)


def interval_of(leaderboard: Leaderboard, models: Sequence[ScoredModel]) -> dict[str, list[float]]:
    scores = [model.scores[leaderboard.metric.name] for model in models]
    ends = [
        (score.low, score.high)
        for score in scores
        if score.low is not None and score.high is not None
    ]
    return (
        {"low": floats(e[0] for e in ends), "high": floats(e[1] for e in ends)}
        if len(ends) == len(scores)
        else {}
    )


def of_board(
    leaderboard: Leaderboard, leaders: Sequence[Diagnostics], styles: Styles, thin: int
) -> Iterator[Figure]:
    """`thin` keeps every so-many-th point of a curve or a cloud."""
    if not leaderboard.ranked:
        return
    yield _scores(leaderboard, styles)
    if len(leaderboard.ranked) > 1:
        yield _times(leaderboard, styles)
    if leaders and leaderboard.board.target.classes:
        yield from _curves(leaders, styles, thin)
        yield from _calibration(leaders, styles)
    elif leaders:
        yield from _errors(leaders[0], styles, thin)


def on_scale(
    leaderboard: Leaderboard, models: Sequence[ScoredModel]
) -> tuple[list[ScoredModel], str]:
    """Less any wild one that would squeeze the others into one spot, and a few words on those.

    `models` are best first.
    """
    gaps = np.abs([leaderboard.mean(model) - leaderboard.mean(models[0]) for model in models])
    usual = max(float(np.quantile(gaps, 0.5, method="lower")), abs(leaderboard.mean(models[0])))
    wild = [model for model, gap in zip(models, gaps, strict=True) if gap > _WILD * usual > 0]
    note = f" Off the scale: {joined([model.title for model in wild])}." if wild else ""
    return [model for model in models if model not in wild], note


def _first(leaderboard: Leaderboard, most: int) -> tuple[list[ScoredModel], str]:
    """The leaders and the baseline, and a few words on any that are left out."""
    baseline = leaderboard.baseline
    others = [model for model in leaderboard.ranked if model is not baseline]
    shown, note = on_scale(leaderboard, others[: most - 1]) if others else ([], "")
    if baseline and _is_far_from(leaderboard, baseline, shown):
        note += f" The baseline, at {number(leaderboard.mean(baseline))}, is off the scale."
    elif baseline:
        shown = [model for model in leaderboard.ranked if model in shown or model is baseline]
    if len(others) >= most:
        note += f" {len(shown)} of {len(leaderboard.ranked)} models are drawn."
    return shown, note


def _is_far_from(leaderboard: Leaderboard, one: ScoredModel, others: list[ScoredModel]) -> bool:
    if len(others) < 2:
        return False
    intervals = interval_of(leaderboard, others).values()
    ends = [*map(leaderboard.mean, others), *(end for side in intervals for end in side)]
    return bool(min(abs(leaderboard.mean(one) - end) for end in ends) > 2 * np.ptp(ends) > 0)


def _scores(leaderboard: Leaderboard, styles: Styles) -> Figure:
    models, thinned = _first(leaderboard, _MOST_INTERVALS)
    series = []
    for model in models:
        score = model.scores[leaderboard.metric.name]
        folds = score.values[score.known]
        if len(folds) > _FOLD_TICKS:
            folds = np.quantile(folds, np.linspace(0, 1, _FOLD_TICKS), method="nearest")
        filled = not leaderboard.is_behind(model)
        series.append(
            styles.series(
                model,
                [leaderboard.mean(model)],
                folds,
                filled=filled,
                **interval_of(leaderboard, [model]),
            )
        )
    caption = (
        "Means with 95% intervals"
        + ("; ticks are folds" if len(leaderboard.board.folds) > 1 else "")
        + ". A hollow marker is clearly behind the leader."
    )
    return Figure(
        "scores", caption + thinned, Chart("intervals", axis_of(leaderboard.metric), "", series)
    )


def _times(leaderboard: Leaderboard, styles: Styles) -> Figure:
    models, thinned = _first(leaderboard, _MOST_POINTS)
    series = [
        styles.series(
            model,
            [max(model.seconds("fit") or 0, 1e-5)],
            [leaderboard.mean(model)],
            **interval_of(leaderboard, [model]),
        )
        for model in models
    ]
    chart = Chart(
        "points", "seconds to fit one fold", axis_of(leaderboard.metric), series, log_x=True
    )
    return Figure("time", "Score against fit time." + thinned, chart)


def _pair(
    named: Sequence[tuple[str, int, Curves]], subject: str, share: float | None, thin: int
) -> Iterator[Figure]:
    if not named:
        return
    x = floats(GRID[::thin])
    roc, recall = [], []
    for label, style, curves in named:
        own = floats(curves.own)
        text = f"{label} ({number(curves.auc, 3)})"
        roc.append(
            Series(text, style, [0, *x], [0, *floats(curves.tpr[::thin])], mark=(own[0], own[1]))
        )
        recall.append(
            Series(label, style, x, floats(curves.precision[::thin]), mark=(own[1], own[2]))
        )
    marks = "averaged over folds. A marker is the model's own threshold"
    chart = Chart(
        "curves", "false positive rate", "true positive rate", roc, "diagonal", unit_square=True
    )
    yield Figure("roc", f"ROC {subject}, {marks}; AUC is in brackets.", chart)
    chart = Chart("curves", "recall", "precision", recall, share, unit_square=True)
    yield Figure("precision-recall", f"Precision and recall {subject}, {marks}.", chart)


def _curves(leaders: Sequence[Diagnostics], styles: Styles, thin: int) -> Iterator[Figure]:
    target = leaders[0].target
    if target.positive is not None:
        named = [
            (d.scored.title, styles.of(d.scored.label), c)
            for d in leaders
            if (c := d.curves(target.positive))
        ]
        share = float(np.average(target.y == target.positive, weights=target.weights))
        yield from _pair(named, f"for the class {target.classes[target.positive]}", share, thin)
        return
    for model in [leader for leader in leaders if leader.predicted.scores is not None][
        : 2 if thin == 1 else 1
    ]:
        named = [
            (f"class {name}", index, c)
            for index, name in enumerate(target.classes)
            if (c := model.curves(index))
        ]
        hardest = sorted(named, key=lambda one: one[2].auc)[:_MOST_CLASSES]
        which = (
            "each class"
            if len(hardest) == len(target.classes)
            else f"each of its {len(hardest)} hardest classes"
        )
        named = [
            (name, index, c)
            for index, (name, _, c) in enumerate(sorted(hardest, key=lambda one: one[1]))
        ]
        yield from _pair(named, f"of {model.scored.label}, {which} against the rest", None, thin)


def _calibration(leaders: Sequence[Diagnostics], styles: Styles) -> Iterator[Figure]:
    series = [
        styles.series(leader.scored, *bins) for leader in leaders if (bins := leader.calibration())
    ]
    if series:
        of = "predicted probability" + (
            " of the likeliest class" if leaders[0].target.positive is None else ""
        )
        chart = Chart("lines", of, "observed share", series, "diagonal", unit_square=True)
        yield Figure(
            "calibration",
            (
                "Calibration in ten bins, pooled over folds. On the dotted line, probabilities "
                "can be taken at their word."
            ),
            chart,
        )


def _errors(leader: Diagnostics, styles: Styles, thin: int) -> Iterator[Figure]:
    most, every = _CLOUD // thin, leader.predicted.values
    worst = np.argsort(-np.abs(leader.y - every), kind="stable")[: most // 10]
    ends = [find(values) for values in (leader.y, every) for find in (np.argmin, np.argmax)]
    drawn = np.random.RandomState(0).permutation(len(every))[:most]
    rows = np.array(list(dict.fromkeys(np.r_[worst, ends, drawn].tolist()))[:most])
    actual, predicted = leader.y[rows], leader.predicted.values[rows]
    label = leader.scored.label
    of = f"of {label}, on held-out rows" + (
        f": the {len(worst)} largest errors, the extremes, and others at random, {len(rows)} of "
        f"{len(every):,} in all."
        if len(rows) < len(leader.y)
        else "."
    )
    cloud = Series("", styles.of(label), floats(actual), floats(predicted))
    yield Figure(
        "predicted",
        f"Predicted against actual values {of}",
        Chart("cloud", "actual", "predicted", [cloud], "diagonal"),
    )
    cloud = Series("", styles.of(label), floats(predicted), floats(actual - predicted))
    yield Figure(
        "residuals",
        f"Residuals {of}",
        Chart("cloud", "predicted", "actual − predicted", [cloud], 0.0),
    )


def ranks(overall: Overall, styles: Styles) -> Figure | None:
    if overall.p is None:
        return None
    baselines = {board.baseline.label for board in overall.boards if board.baseline}
    drawn = zip(
        overall.models[:_MOST_INTERVALS], overall.titles, floats(overall.mean_ranks), strict=False
    )
    series = [
        Series(title, styles.of(label, label in baselines), [rank]) for label, title, rank in drawn
    ]
    bars = overall.cliques(len(series))
    caption = (
        "Critical-difference diagram. A bar joins models that the pairwise Wilcoxon tests "
        "cannot tell apart: those on whose line it has a dot."
    )
    if overall.control is not None:
        caption = (
            "Mean ranks. A bar joins the control to each that Wilcoxon's test cannot tell from it."
        )
    if len(series) < len(overall.models):
        caption += f" The first {len(series)} of {len(overall.models)} models are drawn."
    return Figure(
        "ranks", caption, Chart("ranks", "mean rank (lower is better)", "", series, bars=bars)
    )
