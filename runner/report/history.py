"""The view of an experiment's scores and ranks over time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from runner.analysis.wording import decimals, number, with_direction
from runner.report.chart import Chart, Series
from runner.report.view import Cell, Figure, Heading, Table
from runner.store.record import RunInfo, Standing

_MOST_LINES, _MOST_COLUMNS = 8, 20
Entry = tuple[str, RunInfo, Standing]


@dataclass
class Timeline:
    """The scores on one dataset, run by run."""

    title: str
    table: Table
    figures: list[Figure]


def timelines(runs: Sequence[tuple[str, RunInfo]]) -> list[Timeline]:
    """`runs` are oldest first, each with the link to its report."""
    groups: dict[str, list[Entry]] = defaultdict(list)
    for link, info in runs:
        for standing in info.standings:
            names = ": ".join(dict.fromkeys([info.name, standing.dataset]))
            groups[f"{names}, {standing.split}"].append((link, info, standing))
    return [_timeline(title, entries) for title, entries in groups.items()]


def _changes(before: Entry, after: Entry) -> list[str]:
    (_, old_run, old), (_, new_run, new) = before, after
    changes = ["data changed"] if old.data_hash != new.data_hash else []
    changes += ["positive class changed"] if old.positive != new.positive else []
    changes += ["folds changed"] if not changes and old.folds_hash != new.folds_hash else []
    changes += [
        f"{name} redefined"
        for name, now in new.definitions.items()
        if old.definitions.get(name, now) != now
    ]
    changes += [f"ranked by {new.metric}"] if old.metric != new.metric else []
    versions = new_run.versions.items()
    return changes + [
        f"{name} {was} → {now}"
        for name, now in versions
        if (was := old_run.versions.get(name, now)) != now
    ]


def _ranks(standing: Standing, metric: str) -> dict[str, int]:
    """A place by another metric says nothing about this one."""
    return standing.ranks if standing.metric == metric else {}


def _timeline(title: str, entries: list[Entry]) -> Timeline:
    latest = entries[-1][2]
    metric = latest.metric
    models = list(dict.fromkeys(label for _, _, then in reversed(entries) for label in then.scores))
    changes = [[], *(_changes(*pair) for pair in pairwise(entries))]
    places = decimals(
        scores.get(metric) for _, _, then in entries for scores in then.scores.values()
    )
    rows = []
    for index, ((link, info, standing), changed) in enumerate(
        zip(entries, changes, strict=True), 1
    ):
        state = {0: "", 3: "a fit failed", 4: "a gate failed"}[info.status]
        when = Cell(info.created[:19].replace("T", " "), link=link)
        row = [Cell(str(index), sort=index), when, Cell(", ".join(filter(None, [*changed, state])))]
        for label in models[:_MOST_COLUMNS]:
            value, rank = (
                standing.scores.get(label, {}).get(metric),
                _ranks(standing, metric).get(label),
            )
            row.append(
                Cell("–")
                if value is None
                else Cell(number(value, places), f"rank {rank}" if rank else "", value, rank == 1)
            )
        rows.append(row)
    headings = [
        Heading("run"),
        Heading("report (UTC)", False),
        Heading("changes", False),
        *map(Heading, models[:_MOST_COLUMNS]),
    ]
    axis = with_direction(metric, latest.higher)
    breaks = [index + 0.5 for index, changed in enumerate(changes) if changed]
    figures = []
    for name, y_label, values in (
        (
            "scores",
            axis,
            [
                {m: s[metric] for m, s in then.scores.items() if metric in s}
                for _, _, then in entries
            ],
        ),
        ("ranks", "rank", [dict(_ranks(then, metric)) for _, _, then in entries]),
    ):
        x = [float(index) for index in range(1, len(entries) + 1)]
        series = [
            Series(m, style, x, [value.get(m, float("nan")) for value in values])
            for style, m in enumerate(models[:_MOST_LINES])
        ]
        chart = Chart(
            "lines", "run", y_label, series, breaks=breaks, whole_x=True, ranks_y=name == "ranks"
        )
        caption = f"{name.capitalize()} by run. A dashed upright marks a change named in the table."
        figures.append(Figure(name, caption, chart))
    shown = f"Of {len(models)} models, the figures show {_MOST_LINES}"
    if len(models) > _MOST_COLUMNS:
        shown += f", and the table {_MOST_COLUMNS}"
    notes = [f"{shown}, the latest run's best first."] * (len(models) > _MOST_LINES)
    return Timeline(title, Table(axis, headings, rows[::-1], notes, name_column=1), figures)
