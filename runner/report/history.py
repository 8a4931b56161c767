"""The view of an experiment's scores and ranks over time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from runner.analysis import drift
from runner.analysis.comparison import has_other_cells, settings_in_words
from runner.analysis.wording import decimals, joined, number, with_direction
from runner.metrics import registry
from runner.report.chart import Chart, Series
from runner.report.figures import Styles
from runner.report.view import Cell, Figure, Heading, Table
from runner.store.record import RunInfo, Standing

COLUMNS = (
    *("run", "created", "name", "dataset", "split", "model", "metric", "value", "rank", "fell"),
    *("status", "changes"),
)
_MOST_LINES, _MOST_COLUMNS = 8, 20
_CLEAR_FALL = 2.58
"""Standard errors of the difference."""


class Point(NamedTuple):
    """One run's standing on one dataset."""

    folder: str
    link: str
    info: RunInfo
    standing: Standing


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
        falls = _falls(points)
        for index, (point, events) in enumerate(zip(points, _events(points), strict=True)):
            info, standing = point.info, point.standing
            start = point.folder, info.created, info.name, standing.dataset, standing.split
            for label, scores in standing.scores.items():
                for metric, value in scores.items():
                    rank, fell = (
                        _ranks(standing, metric).get(label),
                        (index, label, metric) in falls,
                    )
                    yield *start, label, metric, value, rank, fell, info.status, "; ".join(events)


def _changes(before: Point, after: Point) -> list[str]:
    old, new = before.standing, after.standing
    changes = ["data changed"] if has_other_cells(old, new) else []
    changes += (
        ["columns chosen otherwise"] if not changes and old.data_hash != new.data_hash else []
    )
    changes += ["positive class changed"] if old.positive != new.positive else []
    changes += ["folds changed"] if not changes and old.folds_hash != new.folds_hash else []
    redefined = (
        name for name, now in new.definitions.items() if old.definitions.get(name, now) != now
    )
    changes += [f"{name} redefined" for name in redefined]
    changes += [f"ranked by {new.metric}"] if old.metric != new.metric else []
    changes += _moved(before.info.versions, after.info.versions, None)
    earlier, later = (point.info.config.get("models", {}) for point in (before, after))
    for name in (name for name in later if name in earlier):
        moved = _moved(settings_in_words(earlier[name]), settings_in_words(later[name]), "default")
        changes += [f"{name}: {text.removeprefix('the parameter ')}" for text in moved]
    return changes


def _moved(old: dict[str, Any], new: dict[str, Any], absent: str | None) -> list[str]:
    pairs = ((key, old.get(key, absent), new.get(key, absent)) for key in old | new)
    return [
        f"{key} {was} → {now}"
        for key, was, now in pairs
        if was != now and (absent or (was and now))
    ]


def _events(points: list[Point]) -> list[list[str]]:
    """For each run, what changed and then what went wrong on this dataset."""
    events = [[], *(_changes(*pair) for pair in pairwise(points))]
    for own, (_, _, info, standing) in zip(events, points, strict=True):
        suspects = [f for f in info.findings if f.code in drift.CODES]
        own += [
            f.text.rstrip(".")
            for f in suspects
            if len(info.standings) == 1 or f.dataset == standing.dataset
        ][:3]
        gates = (
            g for g in info.gates if g.status == "failed" and g.dataset in (None, standing.dataset)
        )
        own += [
            f"a gate failed ({' '.join(filter(None, [g.kind, g.metric, g.finding])) or g.text})"
            for g in gates
        ]
        own += [f"a fit failed ({joined(standing.failed)})"] * bool(standing.failed)
        own += ["a fit failed"] * (info.status == 3 and not standing.higher_is_better)
        own += ["accepted"] * info.accepted
    return events


def _is_higher_better(metric: str, points: list[Point]) -> bool | None:
    for standing in (point.standing for point in reversed(points)):
        known = {standing.metric: standing.higher} | standing.higher_is_better
        if (name := metric.removeprefix("train_")) in known:
            return known[name]
    return registry.BUILT_IN[metric].higher if metric in registry.BUILT_IN else None


def _metrics(points: list[Point]) -> list[str]:
    every = (
        name for p in reversed(points) for scores in p.standing.scores.values() for name in scores
    )
    return list(dict.fromkeys([points[-1].standing.metric, *every]))


def _falls(points: list[Point]) -> dict[tuple[int, str, str], float]:
    """Each run, model and metric that is clearly worse than its last score, with that score.

    The run's own comparison and gates paired the rows, and so see more than its errors alone.
    """
    directions = {metric: _is_higher_better(metric, points) for metric in _metrics(points)}
    falls, last = {}, dict[tuple[str, str], tuple[float, float, Any]]()
    for index, (_, _, info, standing) in enumerate(points):
        changes = info.comparison.changes if info.comparison else []
        known = {
            (c.model, c.metric)
            for c in changes
            if c.dataset == standing.dataset
            and c.direction == "worse"
            and c.p is not None
            and c.p < 0.05
        }
        known |= {
            (g.model or "", g.metric or "")
            for g in info.gates
            if (g.status, g.kind, g.dataset) == ("failed", "max_drop", standing.dataset)
        }
        for label, scores in standing.scores.items():
            for metric, value in scores.items():
                error = standing.errors.get(label, {}).get(metric, math.nan)
                meaning = standing.definitions.get(metric), standing.positive
                was, its_error, meant = last.get((label, metric), (value, error, meaning))
                loss = (was - value) * (1 if directions[metric] else -1)
                is_clear = (label, metric) in known or loss > _CLEAR_FALL * math.hypot(
                    error, its_error
                )
                if loss > 1e-9 and is_clear and meant == meaning and directions[metric] is not None:
                    falls[index, label, metric] = was
                last[label, metric] = value, error, meaning
    return falls


def _ranks(standing: Standing, metric: str) -> dict[str, int]:
    """A place by another metric says nothing about this one."""
    return standing.ranks if standing.metric == metric else {}


def _timeline(title: str, points: list[Point], styles: Styles) -> Timeline:
    falls, events, metrics = _falls(points), _events(points), _metrics(points)
    sentences = []
    for (index, label, metric), was in sorted(
        falls.items(),
        key=lambda fall: (
            -fall[0][0],
            -abs(fall[1] - points[fall[0][0]].standing.scores[fall[0][1]][fall[0][2]]),
        ),
    ):
        if metric == points[index].standing.metric:
            now, places = points[index].standing.scores[label][metric], decimals([was])
            sentences.append(
                f"In run {index + 1}, {metric} of {label} went from {number(was, places)} to "
                f"{number(now, places)}."
            )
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
    falls: dict[tuple[int, str, str], float],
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
        fell = (index, label, metric) in falls
        note = ", ".join(filter(None, ["▼ fell" * fell, f"rank {rank}" * bool(rank)]))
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
            Cell(", ".join(events[index])),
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
    higher = _is_higher_better(metric, points)
    axis = metric if higher is None else with_direction(metric, higher)
    lines = {"scores": scores}
    if metric == standings[-1].metric:
        lines["ranks"] = {m: [_ranks(s, metric).get(m, math.nan) for s in standings] for m in drawn}
    # Data that changes every night would put a line on every run.
    breaks = [at + 0.5 for at, own in enumerate(events) if set(own) - {"data changed"}]
    figures = []
    for name, values in lines.items():
        x = [float(index + 1) for index in range(len(points))]
        series = [Series(m, styles.of(m, m == "baseline"), x, values[m]) for m in drawn]
        for one in series if name == "scores" else ():
            one.rings = [at for at in range(len(x)) if (at, one.label, metric) in falls]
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
        figures.append(
            Figure(name, caption + ", and a ring a clear fall" * (name == "scores") + ".", chart)
        )
    note = (
        f"Of {len(labels)} models, the figures show {len(drawn)} and the table {len(shown)}: the "
        "best, and those that fell or moved most. history.csv has all."
    )
    return MetricOverTime(
        metric, Table(axis, headings, rows[::-1], [note] * (len(labels) > _MOST_LINES)), figures
    )
