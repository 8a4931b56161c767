"""What `by` and `explain` add to a dataset's part of the report."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from runner.analysis.importance import STRONG_CORRELATION
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import ScoredModel
from runner.analysis.subgroups import Subgroup, error_measures
from runner.analysis.wording import decimals, joined, number, with_direction, with_interval
from runner.metrics.classification import FLAGGED
from runner.report import records
from runner.report.chart import Chart, Series
from runner.report.figures import Styles, floats
from runner.report.tables import MOST_ROWS, NONE, arrow, estimate_cell
from runner.report.view import Cell, Figure, Heading, Section, Table
from runner.store.explanation import Estimate, Explanation

_MOST_DRAWN = 15


def of_board(leaderboard: Leaderboard, styles: Styles) -> Iterator[Section]:
    if leaderboard.subgroups:
        yield _subgroups(leaderboard, styles)
    for model in leaderboard.models:
        if explanation := model.model.record.explanation:
            style = styles.of(model.label)
            if explanation.importance:
                yield _importance(model.label, explanation, style)
            if len(explanation.curve) > 1:
                yield _curve(model.label, explanation, style)
            yield _failures(leaderboard, model, explanation, style)


def _intervals(estimates: dict[str, Estimate], axis: str, style: int, guide: float | None) -> Chart:
    series = [
        Series(
            name,
            style,
            floats([one.value]),
            low=floats(_known(one.low)),
            high=floats(_known(one.high)),
        )
        for name, one in list(estimates.items())[:_MOST_DRAWN]
    ]
    return Chart("intervals", axis, "", series, guide)


def _known(end: float | None) -> list[float]:
    return [] if end is None else [end]


def _first_of(count: int, noun: str) -> str:
    return f" The first {_MOST_DRAWN} of {count:,} {noun} are drawn." if count > _MOST_DRAWN else ""


def _subgroups(leaderboard: Leaderboard, styles: Styles) -> Section:
    target, subgroups = leaderboard.board.target, leaderboard.subgroups
    errors, label = error_measures(target), subgroups[0].model
    shown = {
        m.name: m
        for m in (leaderboard.metric, *([FLAGGED] if target.positive is not None else []), *errors)
    }
    headings = [
        Heading(m.name if m is FLAGGED else arrow(m), meaning=m.meaning) for m in shown.values()
    ]

    def table(title: str, groups: Sequence[Subgroup], with_model: bool) -> Table:
        places = {
            name: decimals(
                group.scores[name].estimate.value for group in groups if name in group.scores
            )
            for name in shown
        }
        rows = [
            [
                Cell(f"{group.column}: {group.group}"),
                *([Cell(group.model)] if with_model else []),
                Cell(f"{group.rows:,}", sort=group.rows),
                *(
                    estimate_cell(group.scores[name].estimate, places[name])
                    if name in group.scores
                    else Cell(NONE)
                    for name in shown
                ),
            ]
            for group in groups[:MOST_ROWS]
        ]
        names = [
            Heading("group", False),
            *([Heading("model", False)] if with_model else []),
            Heading("rows"),
        ]
        notes = ["subgroups.csv has the rest."] if len(groups) > MOST_ROWS else []
        return Table(title, [*names, *headings], rows, notes)

    own = [group for group in subgroups if group.model == label]
    tables = [table(label, own, False), table("The other models", subgroups[len(own) :], True)]
    figures = []
    for column, members in groupby(own, lambda group: group.column):
        groups = list(members)
        for metric in errors:
            estimates = {
                g.group: g.scores[metric.name].estimate for g in groups if metric.name in g.scores
            }
            if estimates:
                chart = _intervals(
                    estimates, with_direction(metric.name, metric.higher), styles.of(label), None
                )
                caption = (
                    f"{metric.name} of {label} by {column}, with 95% intervals. {metric.meaning}"
                )
                figures.append(
                    Figure("subgroups", caption + _first_of(len(estimates), "groups"), chart)
                )
    text = f"Scores of {label} on each group's held-out rows, pooled over folds."
    return Section(
        "By subgroup", [text], [table for table in tables if table.rows], figures, table_first=True
    )


def _importance(label: str, explanation: Explanation, style: int) -> Section:
    by_column, metric = explanation.importance, explanation.metric
    places = decimals([max(abs(one.value) for one in by_column.values())])
    clear = [
        name for name, one in by_column.items() if (one.value if one.low is None else one.low) > 0
    ]
    texts = [
        f"{label} clearly relies on {joined(clear, 4)}: shuffling {clear[0]} worsens {metric} by "
        f"{with_interval(by_column[clear[0]], places)}."
        if clear
        else f"No column clearly matters to {label} on its own."
    ]
    if sets := [joined(names, 6) for names in explanation.correlated]:
        more = f"; and {len(sets) - 5} more sets" if len(sets) > 5 else ""
        texts.append(
            f"Strongly correlated columns (|ρ| ≥ {STRONG_CORRELATION}) stand in for each other, so "
            f"each can matter more than it seems: {'; '.join(sets[:5])}{more}."
        )
    rows = [[Cell(name), estimate_cell(one, places)] for name, one in by_column.items()]
    headings = [Heading("column", False), Heading(f"{metric} lost")]
    notes = ["importance.csv has the rest."] if len(rows) > MOST_ROWS else []
    chart = _intervals(by_column, f"{metric} lost when shuffled", style, 0.0)
    caption = f"Permutation importance for {label} on held-out rows, with 95% intervals."
    return Section(
        f"Which columns matter to {label}",
        texts,
        [Table("Importance", headings, rows[:MOST_ROWS], notes)],
        [Figure("importance", caption + _first_of(len(rows), "columns"), chart)],
        "Columns that matter",
    )


def _curve(label: str, explanation: Explanation, style: int) -> Section:
    curve, gain, metric = explanation.curve, explanation.last_gain, explanation.metric
    places, (*_, fewer, every) = decimals(one.value for one in curve.values()), curve
    text = "There are too few test rows or folds to tell whether more rows would help."
    if gain and gain.low is not None:
        outlook = (
            "More rows would probably help"
            if gain.low > 0
            else "There is no clear sign that more rows would help"
        )
        text = (
            f"{outlook}: going from {fewer:,} to {every:,} training rows gained "
            f"{with_interval(gain, places)} of {metric}."
        )
    points = list(curve.values())
    series = Series("", style, floats(curve), floats(point.value for point in points))
    if all(point.low is not None for point in points):
        series.low = floats(end for point in points for end in _known(point.low))
        series.high = floats(end for point in points for end in _known(point.high))
    chart = Chart("lines", "training rows", with_direction(metric, explanation.higher), [series])
    caption = f"Learning curve of {label}, on the leaderboard's test folds, with 95% intervals."
    return Section(
        f"Would more rows help {label}?",
        [text],
        [],
        [Figure("learning-curve", caption, chart)],
        "Learning curve",
    )


def _failures(
    leaderboard: Leaderboard, model: ScoredModel, explanation: Explanation, style: int
) -> Section:
    has_classes, spots = bool(leaderboard.board.target.classes), explanation.weak_spots
    measure = "error rate" if has_classes else "mean absolute error"
    text, tables, figures = (
        f"In no group of any column does {model.label} clearly err more.",
        [],
        [],
    )
    if spots:
        named = {f"{spot.column}: {spot.group}": spot for spot in spots}
        places, first = decimals(spot.error.value for spot in spots), spots[0]
        text = (
            f"Where {first.column} is {first.group}, the {measure} of {model.label} is "
            f"{number(first.error.value, places)}, against {number(first.elsewhere, places)} "
            "elsewhere."
        )
        rows = [
            [
                Cell(name),
                Cell(f"{spot.rows:,}", sort=spot.rows),
                estimate_cell(spot.error, places),
                Cell(number(spot.elsewhere, places), sort=spot.elsewhere),
            ]
            for name, spot in named.items()
        ]
        headings = [
            Heading("group", False),
            Heading("rows"),
            Heading(measure),
            Heading("elsewhere"),
        ]
        tables.append(Table("Weakest groups", headings, rows))
        chart = _intervals(
            {name: spot.error for name, spot in named.items()}, measure, style, first.elsewhere
        )
        caption = (
            f"The weakest groups of {model.label}. The dotted line is for the rows outside the "
            "first."
        )
        figures.append(Figure("weak-spots", caption, chart))
    worst = list(records.worst_rows_of(leaderboard.board, model))
    places = decimals(error for *_, error in worst)
    rows = [
        [
            Cell(str(line), sort=line),
            *(
                Cell(str(value) if has_classes else number(value, places))
                for value in (actual, predicted)
            ),
            Cell(number(error, places), sort=error),
        ]
        for _, line, actual, predicted, error in worst
    ]
    names = [
        "line in the file",
        "actual",
        "predicted",
        "score of the actual class" if has_classes else "error",
    ]
    if rows:
        tables.append(Table("Worst rows", [Heading(name) for name in names], rows))
    return Section(
        f"Where {model.label} fails", [text, *explanation.notes], tables, figures, "Weak spots"
    )
