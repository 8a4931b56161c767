"""The view model: what a report shows, as text. Every format renders these same values."""

from dataclasses import dataclass, field
from typing import Any

from runner.report.chart import Chart
from runner.store.record import Finding, GateResult, RunInfo


@dataclass
class Cell:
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
    text: str
    numeric: bool = True
    meaning: str = ""
    detail: str = ""


@dataclass
class Table:
    title: str
    headings: list[Heading]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    name_column: int = 0
    sortable: bool = True


@dataclass
class Figure:
    name: str
    caption: str
    chart: Chart
    svg: str = ""


@dataclass
class ModelView:
    label: str
    confusion: Table | None
    classes: Table


@dataclass
class BoardView:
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


@dataclass
class OverallView:
    title: str
    table: Table
    matrix: Table
    figure: Figure | None


@dataclass
class FaultView:
    message: str
    count: int
    where: str
    traceback: str = ""


@dataclass
class ComparisonView:
    old: str
    new: str
    verdict: str
    tables: list[Table]
    differences: list[str]


@dataclass
class ReportView:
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
        overall = [each.figure for each in self.overalls if each.figure]
        return [*overall, *(figure for board in self.boards for figure in board.figures)]
