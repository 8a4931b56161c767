"""Drawing charts as SVG or PDF. A run imports this module, and so Matplotlib, only in workers."""

import io
import math
import re
import warnings
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Affine2D

from runner.report.chart import Chart, Series
from runner.report.escaping import BLUE, INK, MUTED, PAPER, RULE
from runner.report.labels import axis_title, on_two_lines, shortened, width

# Okabe and Ito's colours less black and yellow, and two of Paul Tol's. All show on light and dark.
_COLOURS = [BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999933", "#8f6bd9"]
_MARKERS = "osD^vPX"
_DASHES = ["-", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.2, 1.2, 1.2)), (0, (3, 2.5))]
_WIDTH, _HEIGHT, _LINE, _NAMES = 4.6, 2.7, 0.2, 2.0
_STEPS = [1, 2, 2.5, 5, 10]
_COLUMN_WIDTH = 3.25

matplotlib.rcdefaults()
matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "foldboard",
        "text.parse_math": False,
        "font.size": 10,
        "font.sans-serif": ["DejaVu Sans"],
        **dict.fromkeys(["text.color", "axes.labelcolor"], INK),
        **dict.fromkeys(["xtick.color", "ytick.color", "axes.edgecolor"], MUTED),
        **dict.fromkeys(["figure.facecolor", "axes.facecolor"], PAPER),
        **dict.fromkeys(
            ["axes.spines.top", "axes.spines.right", "xtick.bottom", "ytick.left"], False
        ),
        "grid.color": RULE,
        "axes.axisbelow": True,
    }
)


def _figure(chart: Chart) -> Figure:
    return {"intervals": _intervals, "ranks": _ranks}.get(chart.kind, _plane)(chart)


def pdf(chart: Chart) -> bytes:
    """At the width of a paper's column, with its fonts embedded as TrueType."""
    out, scale = io.BytesIO(), _COLUMN_WIDTH / _WIDTH
    settings: Any = {
        "pdf.fonttype": 42,
        "font.size": 10 * scale,
        "xtick.major.pad": 0,
        "ytick.major.pad": 0,
    }
    with matplotlib.rc_context(settings):
        figure = _figure(chart)
        figure.set_size_inches(*figure.get_size_inches() * scale)
        for line in figure.findobj(Line2D):
            line.set(
                linewidth=line.get_linewidth() * scale, markersize=line.get_markersize() * scale
            )
        figure.savefig(out, format="pdf", metadata={"Creator": "Foldboard", "CreationDate": None})
    return out.getvalue()


def svg(chart: Chart) -> str:
    with warnings.catch_warnings(action="ignore"):  # The browser has the glyphs that we lack.
        figure, out = _figure(chart), io.StringIO()
        FigureCanvasSVG(figure).print_svg(
            out, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    text = out.getvalue()
    text = re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])
    text = re.sub(r"<defs>\s*<style.*?</defs>", "", text, count=1, flags=re.DOTALL)
    text = re.sub(r'( d="| x="| y="| transform=")[^"]*"(?=[^<]*>)', _rounded, text)
    text = text.replace("'DejaVu Sans', sans-serif", "system-ui, sans-serif")
    return re.sub(r">\s+<", "><", text)


def _rounded(attribute: re.Match[str]) -> str:
    return re.sub(r"(\.\d\d)\d+(?![\de])", r"\1", re.sub(r"\s+", " ", attribute[0]))


def _look(series: Series) -> dict[str, object]:
    colour = MUTED if series.style < 0 else _COLOURS[series.style % len(_COLOURS)]
    marker = _MARKERS[series.style % len(_MARKERS)]
    return {
        "color": colour,
        "marker": marker,
        "markerfacecolor": colour if series.filled else PAPER,
    }


def _line(axes: Axes, x: object, y: object, **look: object) -> None:
    axes.add_line(Line2D(x, y, **look))  # type: ignore[arg-type]


def _canvas(height: float, left: float, below: float, right: float = 0.35) -> tuple[Figure, Axes]:
    """Margins are in inches. They are fixed, because measuring them means drawing twice."""
    total = height + below + 0.15
    figure = Figure((_WIDTH, total))
    axes = figure.add_axes(
        (left / _WIDTH, below / total, 1 - (left + right) / _WIDTH, height / total)
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=_STEPS))
        axis.set_major_formatter(FuncFormatter(_tick))
    return figure, axes


def _label_x(axes: Axes, text: str, height: float) -> None:
    box = axes.get_position()
    room = 2 * _WIDTH * min(box.x0 + box.width / 2, 1 - box.x0 - box.width / 2) - 0.1
    axes.set_xlabel(axis_title(text, room))
    axes.xaxis.set_label_coords(0.5, -0.3 / height)


def _tick(value: float, _: object = None) -> str:
    return (
        f"{value:,.8g}"
        if 1e-5 <= abs(value) < 1e8
        else f"{value:.3g}"
        if abs(value) > 1e-14
        else "0"
    ).replace("-", "−")


def _widest_tick(values: list[float]) -> float:
    """In inches, among the ticks that an axis with these values will get."""
    known = [value for value in values if math.isfinite(value)] or [0]
    ticks = MaxNLocator(5, steps=_STEPS).tick_values(min(known), max(known))
    return max(width(_tick(tick)) for tick in ticks)


def _space_x_ticks(axes: Axes, values: list[float]) -> None:
    room = axes.get_position().width * _WIDTH / (_widest_tick(values) + 0.15)
    axes.xaxis.set_major_locator(MaxNLocator(max(2, min(5, int(room))), steps=_STEPS))


def _names_on_the_left(names: list[str]) -> float:
    return 0.2 + max(width(line) for name in names for line in name.split("\n"))


def _intervals(chart: Chart) -> Figure:
    """A line a model: its folds as ticks, its interval as a bar and its mean as a marker."""
    names = [on_two_lines(series.label, _NAMES) for series in chart.series]
    line = 0.38 if any("\n" in name for name in names) else 0.24
    height = max(1.0, min(_HEIGHT + 0.6, 0.48 * len(names)), line * len(names))
    figure, axes = _canvas(height, _names_on_the_left(names), 0.55)
    _space_x_ticks(axes, [x for s in chart.series for x in (*s.x, *s.y, *s.low, *s.high)])
    for index, (series, name) in enumerate(zip(chart.series, names, strict=True)):
        look = _look(series)
        _line(
            axes,
            series.y,
            [index] * len(series.y),
            color=look["color"],
            marker="|",
            linestyle="",
            alpha=0.45,
            markersize=9,
        )
        _line(
            axes,
            [*series.low, *series.high],
            [index] * 2 * len(series.low),
            color=look["color"],
            linewidth=2.5,
        )
        _line(axes, series.x, [index], markersize=7.5, markeredgewidth=1.5, **look)
        axes.text(
            -0.025, index, name, ha="right", va="center", transform=axes.get_yaxis_transform()
        )
    axes.autoscale_view()
    if isinstance(chart.guide, float):
        axes.axvline(chart.guide, color=MUTED, linewidth=0.9, linestyle=":")
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    _label_x(axes, chart.x_label, height)
    return figure


def _plane(chart: Chart) -> Figure:
    names = [shortened(series.label, _WIDTH - 0.7) for series in chart.series if series.label]
    across = max(1, min(3, int((_WIDTH - 0.3) / (0.5 + max(map(width, names), default=0)))))
    key_height = _LINE * -(-len(names) // across)
    heights = [y for series in chart.series for y in (*series.y, *series.low, *series.high)]
    left = max(0.75, 0.45 + _widest_tick(heights))
    figure, axes = _canvas(_HEIGHT, left, 0.6 + key_height)
    _space_x_ticks(axes, [x for series in chart.series for x in series.x])
    for index, series in enumerate(chart.series):
        look, dashes = _look(series), _DASHES[series.style % len(_DASHES)]
        if chart.kind == "cloud":
            _line(
                axes,
                series.x,
                series.y,
                color=look["color"],
                marker="o",
                linestyle="",
                markersize=3.5,
                markeredgewidth=0,
                alpha=0.5,
            )
        elif chart.kind == "curves":
            _line(axes, series.x, series.y, color=look["color"], linestyle=dashes, linewidth=1.6)
        else:
            _line(
                axes,
                series.x,
                series.y,
                linestyle=dashes,
                markersize=7.5 if chart.kind == "points" else 5,
                **look,
            )
        if series.low:
            ends = [
                v
                for pair in zip(series.low, series.high, strict=True)
                for v in (*pair, float("nan"))
            ]
            _line(
                axes, [x for x in series.x for _ in range(3)], ends, color=look["color"], alpha=0.4
            )
        if series.rings:
            rings = ([values[at] for at in series.rings] for values in (series.x, series.y))
            _line(
                axes,
                *rings,
                linestyle="",
                marker="o",
                markersize=13,
                markerfacecolor="none",
                markeredgecolor=INK,
            )
        if series.mark:
            _line(
                axes,
                series.mark[:1],
                series.mark[1:],
                markersize=8,
                markeredgecolor=PAPER,
                zorder=3,
                **look,
            )
        if series.label:
            x, y = (
                0.25 + (index % across) * (_WIDTH - 0.3) / across,
                key_height - _LINE * (index // across + 0.3),
            )
            inches = {
                "transform": Affine2D().scale(*1 / figure.get_size_inches()) + figure.transFigure
            }
            key = (
                look
                | inches
                | {"linestyle": "" if chart.kind == "points" else dashes, "markevery": [1]}
            )
            figure.add_artist(Line2D([x, x + 0.16, x + 0.32], [y] * 3, **key))  # type: ignore[arg-type]
            figure.text(
                x + 0.38,
                y,
                names[index],
                va="center",
                size=0.95 * matplotlib.rcParams["font.size"],
                transform=inches["transform"],
            )
    _scale(axes, chart)
    return figure


def _scale(axes: Axes, chart: Chart) -> None:
    if chart.log_x:
        values = [x for series in chart.series for x in series.x]
        least = min(value for value in values if value > 0)
        decades = math.log10(max(values) / least)
        locator = LogLocator(
            subs=(1,) if decades > 2 else (1, 2, 5), numticks=5 if decades > 5 else 8
        )
        if min(values) > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(locator)
        else:  # Zero stands one decade before the least of the others.
            axes.set_xscale("symlog", linthresh=least, linscale=1)
            ticks = locator.tick_values(least, max(values))
            axes.set_xticks([0, *(t for t in ticks if least * 0.99 <= t <= max(values) * 1.01)])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.autoscale_view()
    if chart.unit_square:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.03))
    if chart.x_names:
        axes.set_xticks(
            range(len(chart.x_names)),
            [shortened(name, 3.6 / len(chart.x_names)) for name in chart.x_names],
        )
    for axis, whole in ((axes.xaxis, chart.whole_x), (axes.yaxis, chart.ranks_y)):
        if whole:
            axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.yaxis.set_inverted(chart.ranks_y)
    for x in chart.breaks:
        axes.axvline(x, color=MUTED, linewidth=1, linestyle="--")
    if chart.guide is not None:
        ends = axes.get_xlim()
        y = ends if chart.guide == "diagonal" else [chart.guide] * 2
        _line(axes, ends, y, color=MUTED, linewidth=0.9, linestyle=":", zorder=1.5)
    axes.grid()
    _label_x(axes, chart.x_label, _HEIGHT)
    axes.set_ylabel(axis_title(chart.y_label, _HEIGHT + 0.2))
    box = axes.get_position()
    axes.yaxis.set_label_coords((0.22 / _WIDTH - box.x0) / box.width, 0.5)


def _ranks(chart: Chart) -> Figure:
    """A critical-difference diagram: a bar joins models that the tests cannot tell apart."""
    names = [f"{shortened(series.label, _NAMES)} ({series.x[0]:.2f})" for series in chart.series]
    top = 0.5 * len(chart.bars) + 0.3
    height = 0.25 * (len(names) + top + 0.5)
    figure, axes = _canvas(height, _names_on_the_left(names), 0.55)
    for index, (series, name) in enumerate(zip(chart.series, names, strict=True)):
        look = _look(series)
        _line(
            axes,
            [0.7, series.x[0], series.x[0]],
            [index, index, -top],
            color=look["color"],
            linewidth=1,
        )
        _line(axes, series.x, [index], markersize=6, **look)
        axes.text(-0.02, index, name, ha="right", va="center", transform=axes.get_yaxis_transform())
    for index, members in enumerate(chart.bars):
        ranks, level = [chart.series[member].x[0] for member in members], -top + 0.5 * index + 0.1
        _line(axes, ranks, [level] * len(ranks), color=INK, linewidth=1.8, marker="o", markersize=5)
    axes.set(
        xlim=(0.7, max(len(names), chart.series[-1].x[0]) + 0.2),
        ylim=(len(names) - 0.4, -top - 0.2),
    )
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    _label_x(axes, chart.x_label, height)
    return figure


# Loads the fonts now, while the fits are still running, so that each worker starts with them.
svg(Chart("lines", "x", "y", [Series("a", 0, [0, 1], [0, 1])]))
