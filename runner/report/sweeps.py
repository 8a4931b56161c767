"""The figures of a sweep: the score against each parameter that varies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import ScoredModel
from runner.analysis.wording import joined
from runner.report.chart import Chart, Series
from runner.report.figures import Styles, axis_of, floats, interval_of, on_scale
from runner.report.view import Figure

_MOST_FIGURES, _MOST_LINES, _MOST_POINTS, _MOST_VALUES = 8, 6, 100, 15
_LETTERS_ON_AN_AXIS = 42


def of_board(leaderboard: Leaderboard, styles: Styles) -> list[Figure]:
    """Those of the best models come first."""
    families: dict[tuple[str, str], list[ScoredModel]] = defaultdict(list)
    for model in leaderboard.ranked:
        for parameter in model.model.record.setting:
            families[model.model.record.name, parameter].append(model)
    swept = [
        (name, parameter, models)
        for (name, parameter), models in families.items()
        if len({model.model.record.setting[parameter] for model in models}) > 1
    ]
    figures = [_figure(leaderboard, styles, *sweep) for sweep in swept[:_MOST_FIGURES]]
    if rest := [f"{name} against {parameter}" for name, parameter, _ in swept[_MOST_FIGURES:]]:
        figures[-1].caption += f" Not drawn: {joined(rest, 5)}."
    return figures


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _in_order(values: set[Any]) -> list[Any]:
    """Numbers rise, and null, which mostly means no limit, comes after them."""
    return sorted(values, key=lambda value: (0, value, "") if _is_number(value) else (1, 0, value))


def _figure(
    leaderboard: Leaderboard,
    styles: Styles,
    name: str,
    parameter: str,
    models: Sequence[ScoredModel],
) -> Figure:
    """`models` are best first."""
    models, left_out = on_scale(leaderboard, models)
    value_of = {model: model.model.record.setting[parameter] for model in models}
    values, caption = _in_order(set(value_of.values())), f"{name} against {parameter}.{left_out}"
    names = [] if all(map(_is_number, values)) else [str(value) for value in values]
    if len(names) * (max(map(len, names), default=0) + 1) > _LETTERS_ON_AN_AXIS:
        best = {value_of[model]: model for model in reversed(models)}
        return _by_value(
            leaderboard, styles.of(name), {value: best[value] for value in values}, caption
        )
    place = {value: index if names else value for index, value in enumerate(values)}
    lines: dict[str, list[ScoredModel]] = defaultdict(list)
    for model in models:
        rest = (f"{k}={v}" for k, v in model.model.record.setting.items() if k != parameter)
        lines[", ".join(rest) or name].append(model)
    series: list[Series] = []
    for label, members in list(lines.items())[:_MOST_LINES]:
        points = sorted(members, key=lambda model: place[value_of[model]])
        kept = {*points[:: 1 + len(points) // (_MOST_POINTS + 1)], members[0], points[-1]}
        if len(kept) < len(points) and not series:
            caption += f" {len(kept)} of {len(points)} values are drawn."
        points = [model for model in points if model in kept]
        x, y = floats(place[value_of[m]] for m in points), floats(map(leaderboard.mean, points))
        ends: dict[str, Any] = interval_of(leaderboard, points) if len(lines) == 1 else {}
        rings = [at for at, model in enumerate(points) if model is models[0]]
        series.append(
            Series(
                label,
                styles.of(name) if len(lines) == 1 else len(series),
                x,
                y,
                rings=rings,
                **ends,
            )
        )
    caption += " The ring marks the best setting."
    if len(lines) > _MOST_LINES:
        caption += f" The best {_MOST_LINES} of {len(lines)} lines are drawn."
    log_x = not names and _spans_decades(values)
    chart = Chart(
        "lines", parameter, axis_of(leaderboard.metric), series, x_names=names, log_x=log_x
    )
    return Figure("sweep", caption, chart)


def _spans_decades(values: list[float]) -> bool:
    """Even steps, as from 1 to 200, read better on a plain axis."""
    positive = [value for value in values if value > 0]
    if values[0] < 0 or len(positive) < 2:
        return False
    is_even = len(values) > 2 and values[-1] - values[-2] <= 1.5 * (values[1] - values[0])
    return positive[-1] >= 30 * positive[0] and not is_even


def _by_value(
    leaderboard: Leaderboard, style: int, best: dict[Any, ScoredModel], caption: str
) -> Figure:
    """For values that would not fit side by side on an axis."""
    in_rank = sorted(
        best.values(), key=lambda model: -leaderboard.metric.sign * leaderboard.mean(model)
    )
    series = []
    for value, model in best.items():
        if model in in_rank[:_MOST_VALUES]:
            ends: dict[str, Any] = interval_of(leaderboard, [model])
            series.append(
                Series(
                    str(value),
                    style,
                    floats([leaderboard.mean(model)]),
                    filled=model is in_rank[0],
                    **ends,
                )
            )
    caption += " Each value has its best score, and the best of all is filled."
    if len(series) < len(best):
        caption += f" The best {len(series)} of {len(best)} values are drawn."
    return Figure("sweep", caption, Chart("intervals", axis_of(leaderboard.metric), "", series))
