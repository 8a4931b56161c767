"""The view model: what a report shows, as text. Every format renders these same values."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from runner.core.errors import counted
from runner.report.chart import Chart
from runner.store.record import Finding, GateResult, RunInfo

_LETTERS_ON_A_PAGE = 180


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
    alarming: bool = False


@dataclass
class Heading:
    """A column's title, and its meaning for a tooltip."""

    text: str
    numeric: bool = True
    meaning: str = ""
    detail: str = ""
    link: str = ""
    wraps: bool = False
    """Its cells are prose."""


@dataclass
class Table:
    """Headings and rows of cells, with the notes that go below them."""

    title: str
    headings: list[Heading]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    name_column: int = 0
    sortable: bool = True
    last_row_sums_up: bool = False

    @cached_property
    def letters(self) -> list[int]:
        """About how wide each column is in print, where headings and names wrap."""
        columns = zip(self.headings, *self.rows, strict=True)
        return [
            2
            + min(
                22,
                max(
                    min(len(heading.text), 9),
                    *(max(len(c.text), len(c.note) * 4 // 5) for c in cells),
                    0,
                ),
            )
            for heading, *cells in columns
        ]

    @property
    def printed_parts(self) -> list[Table]:
        """None if it fits a page's width. Otherwise a few columns each, beside the names."""
        if sum(self.letters) <= _LETTERS_ON_A_PAGE:
            return []
        names = list(range(self.name_column + 1))
        parts = [names]
        for column in range(len(names), len(self.headings)):
            if (
                len(parts[-1]) == len(names)
                or sum(self.letters[at] for at in (*parts[-1], column)) <= 0.7 * _LETTERS_ON_A_PAGE
            ):
                parts[-1] = [*parts[-1], column]
            else:
                parts.append([*names, column])
        return [
            replace(
                self,
                headings=[self.headings[at] for at in part],
                rows=[[row[at] for at in part] for row in self.rows],
            )
            for part in parts
        ]


@dataclass
class Fact:
    """A few words, what they lead up to, and a detail."""

    lead: str
    value: str
    detail: str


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
    short: str = ""
    """Its name in the table of contents."""
    table_first: bool = False
    """Otherwise the figures show the answer, and the tables are folded away."""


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
    overall: str = ""
    """The anchor of the ranking across datasets that it is part of."""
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
    anchor: str = ""

    @property
    def place(self) -> str:
        return f"{counted(self.count, 'fold')} of {self.where}" if self.count else self.where


@dataclass
class ComparisonView:
    """What changed from one run to another."""

    old: str
    new: str
    verdict: str
    tables: list[Table]
    differences: list[str]
    suspects: list[Finding] = field(default_factory=list)
    """How the columns changed."""
    old_folder: str = ""
    new_folder: str = ""
    """As links from the page."""
    scores_verdict: str = ""
    """The verdict without the failed gates, for where those are listed anyway."""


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
    facts: list[Fact] = field(default_factory=list)
    """What to use, if there is one dataset."""
    has_history: bool = False
    """Whether its experiment's folder has a history to link to."""

    @property
    def figures(self) -> list[Figure]:
        overall = [overall.figure for overall in self.overalls if overall.figure]
        return [*overall, *(figure for board in self.boards for figure in board.every_figure)]
