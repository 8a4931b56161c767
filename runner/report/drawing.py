"""Drawing charts as SVG. Only the figure workers import this module, and so Matplotlib."""

import io
import re
import warnings

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from runner.report.chart import Chart, Series
from runner.report.escaping import BLUE, INK, MUTED, PAPER, RULE, printable

# Okabe and Ito's colours less black and yellow, and two of Paul Tol's. All show on light and dark.
_COLOURS = [BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999933", "#8f6bd9"]
_MARKERS = "osD^vPX"
_DASHES = ["-", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.2, 1.2, 1.2)), (0, (3, 2.5))]
_WIDTH, _HEIGHT, _LETTER, _LINE = 4.6, 2.7, 0.075, 0.2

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
        "axes.formatter.limits": (-5, 7),
        "axes.formatter.useoffset": False,
    }
)


def draw(chart: Chart) -> str:
    with warnings.catch_warnings(action="ignore"):  # The browser has the glyphs that we lack.
        figure = {"intervals": _intervals, "ranks": _ranks}.get(chart.kind, _plane)(chart)
        out = io.StringIO()
        FigureCanvasSVG(figure).print_svg(
            out, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    svg = out.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r"<defs>\s*<style.*?</defs>", "", svg, count=1, flags=re.DOTALL)
    svg = re.sub(r'( d="| x="| y="| transform=")[^"]*"(?=[^<]*>)', _rounded, svg)
    svg = svg.replace("'DejaVu Sans', sans-serif", "system-ui, sans-serif")
    return re.sub(r">\s+<", "><", svg)


def _rounded(attribute: re.Match[str]) -> str:
    return re.sub(r"(\.\d\d)\d+(?![\de])", r"\1", re.sub(r"\s+", " ", attribute[0]))


def _short(label: str, most: int = 30) -> str:
    label = printable(label)
    if len(label) > most:  # The values tell the rows of a sweep apart; their keys do not.
        label = re.sub(r"(?<=[\[,])[\w.]+=", "", label)
    return label if len(label) <= most else f"{label[: most // 3]}…{label[1 - most + most // 3 :]}"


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


def _canvas(height: float, left: float, below: float, right: float = 0.2) -> tuple[Figure, Axes]:
    """Margins are in inches. They are fixed, because measuring them means drawing twice."""
    total = height + below + 0.15
    figure = Figure((_WIDTH, total))
    axes = figure.add_axes(
        (left / _WIDTH, below / total, 1 - (left + right) / _WIDTH, height / total)
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return figure, axes


def _label_x(axes: Axes, text: str, height: float) -> None:
    axes.set_xlabel(_short(text, 60))
    axes.xaxis.set_label_coords(0.5, -0.3 / height)


def _intervals(chart: Chart) -> Figure:
    """A line a model: its folds as ticks, its interval as a bar and its mean as a marker."""
    names = [_short(series.label) for series in chart.series]
    height = max(1.0, min(_HEIGHT + 0.6, 0.48 * len(names)), 0.24 * len(names))
    figure, axes = _canvas(height, 0.25 + _LETTER * max(map(len, names)), 0.55)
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
    names = [_short(series.label, 56) for series in chart.series if series.label]
    across = max(1, min(3, int((_WIDTH - 0.4) / (0.5 + _LETTER * max(map(len, names), default=1)))))
    key_height = _LINE * -(-len(names) // across)
    figure, axes = _canvas(_HEIGHT, 0.85, 0.6 + key_height)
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
            inches = {"transform": figure.dpi_scale_trans}
            key = (
                look
                | inches
                | {"linestyle": "" if chart.kind == "points" else dashes, "markevery": [1]}
            )
            figure.add_artist(Line2D([x, x + 0.16, x + 0.32], [y] * 3, **key))  # type: ignore[arg-type]
            figure.text(
                x + 0.38, y, names[index], va="center", size=9.5, transform=figure.dpi_scale_trans
            )
    _scale(axes, chart)
    return figure


def _scale(axes: Axes, chart: Chart) -> None:
    if chart.log_x:
        axes.set_xscale("log")
        values = [x for series in chart.series for x in series.x]
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1,) if max(values) > 100 * min(values) else (1, 2, 5), numticks=8)
        )
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.autoscale_view()
    if chart.unit_square:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.03))
    if chart.x_names:
        axes.set_xticks(
            range(len(chart.x_names)),
            [_short(name, 56 // len(chart.x_names)) for name in chart.x_names],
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
    axes.set_ylabel(_short(chart.y_label, 40))
    axes.yaxis.set_label_coords(-0.145, 0.5)


def _ranks(chart: Chart) -> Figure:
    """A critical-difference diagram: a bar joins models that the tests cannot tell apart."""
    names = [f"{_short(series.label, 22)} ({series.x[0]:.2f})" for series in chart.series]
    top = 0.5 * len(chart.bars) + 0.3
    height = 0.25 * (len(names) + top + 0.5)
    figure, axes = _canvas(height, 0.25 + _LETTER * max(map(len, names)), 0.55)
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
draw(Chart("lines", "x", "y", [Series("a", 0, [0, 1], [0, 1])]))
