"""The view of an experiment's scores and ranks over time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.analysis.history import (
    DATA_CHANGED,
    Fall,
    Point,
    events_of,
    falls_of,
    is_higher_better,
    metrics_of,
)
from runner.analysis.wording import decimals, number, with_direction
from runner.report.chart import Chart, Series
from runner.report.figures import Styles
from runner.report.view import Cell, Figure, Heading, Table
from runner.store.record import RunInfo, Standing

COLUMNS = (
    *("run", "created", "name", "dataset", "split", "model", "metric", "value", "rank", "fell"),
    *("status", "changes"),
)
_MOST_LINES, _MOST_COLUMNS = 8, 20


@dataclass
class MetricOverTime:
    """One metric's table and figures."""

    metric: str
    table: Table
    figures: list[Figure]


@dataclass
class Timeline:
    """The scores on one dataset, run by run. The latest ranking metric comes first."""

    title: str
    falls: list[str]
    metrics: list[MetricOverTime]

    @property
    def table(self) -> Table:
        return self.metrics[0].table

    @property
    def figures(self) -> list[Figure]:
        return self.metrics[0].figures


def grouped(runs: Sequence[tuple[str, str, RunInfo]]) -> dict[str, list[Point]]:
    """`runs` are oldest first, each with its folder's name and the link to its report."""
    groups: dict[str, list[Point]] = defaultdict(list)
    for folder, link, info in runs:
        for standing in info.standings:
            names = ": ".join(dict.fromkeys([info.name, standing.dataset]))
            groups[f"{names}, {standing.split}"].append(Point(folder, link, info, standing))
    return groups


def timelines(groups: dict[str, list[Point]]) -> list[Timeline]:
    styles = Styles()
    # In the order of their first runs, so that a model keeps its colour as the history grows.
    for point in sorted(
        (p for points in groups.values() for p in points), key=lambda p: p.info.created
    ):
        for label in point.standing.scores:
            styles.of(label, baseline=label == "baseline")
    return [_timeline(title, points, styles) for title, points in groups.items()]


def records(groups: dict[str, list[Point]]) -> Iterator[tuple[Any, ...]]:
    for points in groups.values():
        falls = falls_of(points)
        for index, (point, events) in enumerate(zip(points, events_of(points), strict=True)):
            info, standing = point.info, point.standing
            start = point.folder, info.created, info.name, standing.dataset, standing.split
            for label, scores in standing.scores.items():
                for metric, value in scores.items():
                    rank, fell = (
                        _ranks(standing, metric).get(label),
                        Fall(index, label, metric) in falls,
                    )
                    yield *start, label, metric, value, rank, fell, info.status, "; ".join(events)


def _ranks(standing: Standing, metric: str) -> dict[str, int]:
    """A place by another metric says nothing about this one."""
    return standing.ranks if standing.metric == metric else {}


def _timeline(title: str, points: list[Point], styles: Styles) -> Timeline:
    falls, events, metrics = falls_of(points), events_of(points), metrics_of(points)
    ranking = [
        (fall, was, points[fall.run].standing.scores[fall.model][fall.metric])
        for fall, was in falls.items()
        if fall.metric == points[fall.run].standing.metric
    ]
    ranking.sort(key=lambda one: (-one[0].run, -abs(one[1] - one[2])))
    sentences = [
        f"In run {fall.run + 1}, {fall.metric} of {fall.model} went from "
        f"{number(was, decimals([was]))} to {number(now, decimals([was]))}."
        for fall, was, now in ranking
    ]
    views = [_of_metric(metric, points, events, falls, styles) for metric in metrics]
    return Timeline(title, sentences, views)


def _worth_showing(series: dict[str, list[float]], fell: set[str]) -> list[str]:
    """The latest leader, those that fell, and then by turns the best and those that moved most."""
    spans = {
        label: np.ptp([v for v in values if not math.isnan(v)]) for label, values in series.items()
    }
    movers = sorted(series, key=lambda label: -spans[label])
    by_turns = (label for pair in zip(movers, series, strict=True) for label in pair)
    return list(
        dict.fromkeys([*list(series)[:1], *(label for label in movers if label in fell), *by_turns])
    )


def _of_metric(
    metric: str,
    points: list[Point],
    events: list[list[str]],
    falls: dict[Fall, float],
    styles: Styles,
) -> MetricOverTime:
    standings = [point.standing for point in points]
    labels = dict.fromkeys(
        label for s in reversed(standings) for label in s.scores if metric in s.scores[label]
    )
    scores = {
        label: [s.scores.get(label, {}).get(metric, math.nan) for s in standings]
        for label in labels
    }
    chosen = _worth_showing(scores, {label for _, label, name in falls if name == metric})
    shown, drawn = (
        [m for m in labels if m in chosen[:most]] for most in (_MOST_COLUMNS, _MOST_LINES)
    )
    places = decimals(
        value for values in scores.values() for value in values if not math.isnan(value)
    )

    def cell(index: int, label: str) -> Cell:
        value, rank = scores[label][index], _ranks(standings[index], metric).get(label)
        if math.isnan(value):
            return Cell("failed" if label in standings[index].failed else "–")
        fell = Fall(index, label, metric) in falls
        note = ", ".join(filter(None, ["▼ fell" if fell else "", f"rank {rank}" if rank else ""]))
        return Cell(number(value, places), note, value, strong=rank == 1, alarming=fell)

    rows = [
        [
            Cell(
                f"Run {index + 1}",
                point.info.created[:16].replace("T", " "),
                index,
                link=point.link,
            ),
            *(cell(index, label) for label in shown),
            Cell("; ".join(events[index])),
            Cell("comparison", link=point.link.replace("leaderboard.html", "comparison.html"))
            if point.info.comparison
            else Cell(""),
        ]
        for index, point in enumerate(points)
    ]
    headings = [
        Heading("run (UTC)", False),
        *map(Heading, shown),
        Heading("changes", False, wraps=True),
        Heading("against", False),
    ]
    higher = is_higher_better(metric, points)
    axis = metric if higher is None else with_direction(metric, higher)
    lines = {"scores": scores}
    if metric == standings[-1].metric:
        lines["ranks"] = {m: [_ranks(s, metric).get(m, math.nan) for s in standings] for m in drawn}
    # Data that changes every night would put a line on every run.
    breaks = [at + 0.5 for at, own in enumerate(events) if set(own) - {DATA_CHANGED}]
    figures = []
    for name, values in lines.items():
        x = [float(index + 1) for index in range(len(points))]
        series = [Series(m, styles.of(m, m == "baseline"), x, values[m]) for m in drawn]
        for one in series if name == "scores" else ():
            one.rings = [at for at in range(len(x)) if Fall(at, one.label, metric) in falls]
        chart = Chart(
            "lines",
            "run",
            axis if name == "scores" else "rank",
            series,
            breaks=breaks,
            whole_x=True,
            ranks_y=name == "ranks",
        )
        caption = f"{name.capitalize()} by run. A dashed upright marks an event in the table"
        rings = ", and a ring a clear fall" if name == "scores" else ""
        figures.append(Figure(name, f"{caption}{rings}.", chart))
    note = (
        f"Of {len(labels)} models, the figures show {len(drawn)} and the table {len(shown)}: the "
        "best, and those that fell or moved most. history.csv has all."
    )
    return MetricOverTime(
        metric,
        Table(axis, headings, rows[::-1], [note] if len(labels) > _MOST_LINES else []),
        figures,
    )
