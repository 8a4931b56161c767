"""The view model: what a report shows, as text. Every format renders these same values."""

from dataclasses import dataclass, field
from typing import Any

from runner.report.chart import Chart
from runner.store.record import Finding, GateResult, RunInfo


@dataclass
class Cell:
    """One value of a table, as text, with what sorts and shades it."""

    text: str
    note: str = ""
    """Muted, beside or below the text."""
    sort: float | None = None
    strong: bool = False
    shade: float | None = None
    """From 0 to 1, for a heat map."""
    link: str = ""


@dataclass
class Heading:
    """A column's title, and its meaning for a tooltip."""

    text: str
    numeric: bool = True
    meaning: str = ""
    detail: str = ""


@dataclass
class Table:
    """Headings and rows of cells, with the notes that go below them."""

    title: str
    headings: list[Heading]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    name_column: int = 0
    sortable: bool = True


@dataclass
class Figure:
    """A chart with its caption and, once it is drawn, its SVG."""

    name: str
    caption: str
    chart: Chart
    svg: str = ""


@dataclass
class ModelView:
    """One model's confusion matrix and its scores class by class."""

    label: str
    confusion: Table | None
    classes: Table


@dataclass
class Section:
    """One question about a dataset's models: the answer in words, and then the evidence."""

    title: str
    texts: list[str]
    tables: list[Table]
    figures: list[Figure]


@dataclass
class BoardView:
    """All that the report shows of one dataset."""

    anchor: str
    title: str
    verdict: str
    summary: str
    notice: str
    about: str
    notes: list[str]
    table: Table
    more_tables: list[Table]
    columns: Table
    figures: list[Figure]
    models: list[ModelView]
    models_note: str
    slider: dict[str, Any] | None
    sections: list[Section] = field(default_factory=list)
    """What `by` and `explain` add."""

    @property
    def every_figure(self) -> list[Figure]:
        return [*self.figures, *(figure for section in self.sections for figure in section.figures)]


@dataclass
class OverallView:
    """The ranking across datasets of one task."""

    title: str
    table: Table
    matrix: Table
    figure: Figure | None


@dataclass
class FaultView:
    """One error or warning, and the folds and models that gave it."""

    message: str
    count: int
    where: str
    traceback: str = ""


@dataclass
class ComparisonView:
    """What changed from one run to another."""

    old: str
    new: str
    verdict: str
    tables: list[Table]
    differences: list[str]


@dataclass
class ReportView:
    """A whole report. Templates get it as `report`."""

    info: RunInfo
    verdicts: list[str]
    notices: list[str]
    findings: list[Finding]
    gates: list[GateResult]
    comparison: ComparisonView | None
    overalls: list[OverallView]
    boards: list[BoardView]
    failures: list[FaultView]
    warnings: list[FaultView]
    metrics: Table
    method: list[str]
    config: str
    alert: str = ""
    """What the failures mean for the ranking."""

    @property
    def figures(self) -> list[Figure]:
        overall = [overall.figure for overall in self.overalls if overall.figure]
        return [*overall, *(figure for board in self.boards for figure in board.every_figure)]
