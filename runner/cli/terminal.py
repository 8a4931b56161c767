"""The view model and the plan, as text on standard output."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from runner.core.errors import counted, listed
from runner.report import assemble, tables
from runner.report.escaping import printable
from runner.report.view import ComparisonView, Table
from runner.store.record import Finding
from runner.workflow import evaluate
from runner.workflow.publish import Published

if TYPE_CHECKING:
    from runner.workflow.predict import Scored

_MOST_ROWS, _MOST_BOARDS, _MOST_IN_A_SECTION = 40, 12, 12


class _Out:
    def __init__(self) -> None:
        self._terminal = sys.stdout.isatty()
        self._console = Console(highlight=False, soft_wrap=not self._terminal)
        self._lines: list[Text] = []

    def line(self, text: str = "", style: str = "") -> None:
        self._lines.append(Text(printable(text), style))

    def lines(self, texts: Iterable[str], style: str = "") -> None:
        for text in texts:
            self.line(text, style)

    def table(self, table: Table, notes_in: Sequence[int] = (), most: int = _MOST_ROWS) -> None:
        """Notes are shown in the columns `notes_in`. Columns that do not fit are left off."""
        rows = [[printable(heading.text) for heading in table.headings]]
        for row in table.rows[:most]:
            notes = [
                f" ({cell.note})" if cell.note and index in notes_in else ""
                for index, cell in enumerate(row)
            ]
            rows.append(
                [printable(cell.text + note) for cell, note in zip(row, notes, strict=True)]
            )
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        while (
            self._terminal
            and len(widths) > 3
            and sum(widths) + 2 * len(widths) > self._console.width + 2
        ):
            widths.pop()
        for index, cells in enumerate(rows):
            padded = [
                pad + text if heading.numeric else text + pad
                for text, width, heading in zip(cells, widths, table.headings, strict=False)
                for pad in [" " * (width - cell_len(text))]
            ]
            leads = index and table.rows[index - 1][table.name_column].strong
            self.line("  ".join(padded).rstrip(), "bold" if leads else "" if index else "underline")
        if len(table.rows) > most:
            self.line(f"… and {len(table.rows) - most} more in the report.", "dim")
        self.lines(table.notes, "dim")

    def findings(self, findings: Sequence[Finding]) -> None:
        self.lines(
            (f"[{f.code}] {f.dataset}: {f.text} {f.advice}" for f in findings[:20]), "yellow"
        )
        if len(findings) > 20:
            self.line(f"… and {len(findings) - 20} more findings in the report.", "yellow")

    def show(self, *paths: str) -> None:
        """Paths come last, and are never wrapped, so that they can be copied."""
        self._console.print(Text("\n").join(self._lines))
        self._console.print(
            Text("\n".join(map(printable, paths))), soft_wrap=True, end="\n" if paths else ""
        )


def _near(path: Path) -> str:
    return str(path.relative_to(os.getcwd()) if path.is_relative_to(os.getcwd()) else path)


def _changes(out: _Out, view: ComparisonView, verdict: str) -> None:
    out.line(f"Against {view.old}: {verdict}", "bold")
    out.lines(view.differences[:20])


def report(published: Published) -> None:
    view, out = published.view, _Out()
    out.lines(view.verdicts, "bold")
    out.lines(view.notices, "yellow")
    out.findings(view.findings)
    for overall in view.overalls:
        out.line()
        out.line(overall.table.title, "bold")
        out.table(overall.table, [0, 1, 2])
    for board in view.boards[:_MOST_BOARDS]:
        out.line()
        out.line(f"{board.title}: {board.summary}")
        out.table(board.table, [1, 2, 3])
        for table in board.more_tables:
            out.line(f"{table.title}:")
            out.table(table)
        out.lines(board.notes, "dim")
        for section in board.sections:
            out.line()
            out.line(section.title, "bold")
            out.lines(section.texts)
            for table in section.tables[:1]:
                out.table(table, most=_MOST_IN_A_SECTION)
    if len(view.boards) > _MOST_BOARDS:
        out.line(f"… and {len(view.boards) - _MOST_BOARDS} more datasets in the report.", "dim")
    out.line()
    for word, faults, style in (
        ("Failed", view.failures, "red"),
        ("Warning", view.warnings, "dim"),
    ):
        out.lines(
            (f"{word} in {f.place}: {f.message}" for f in faults[:10]),
            style,
        )
    if view.comparison:
        _changes(out, view.comparison, view.comparison.scores_verdict)
    for gate in view.gates:
        out.line(f"Gate {gate.status}: {gate.text}", "red" if gate.status == "failed" else "")
    fits = view.info.fits
    out.line(f"Fits: {fits.done:,} done, {fits.reused:,} reused, {fits.failed:,} failed.")
    out.show(f"Report: {_near(published.folder / 'leaderboard.html')}")


def comparison(view: ComparisonView, folder: Path) -> None:
    out = _Out()
    _changes(out, view, view.verdict)
    out.findings(view.suspects)
    for table in view.tables[:1]:
        out.line()
        out.table(table, [0, 2])
    out.show(f"Comparison: {_near(folder / 'comparison.html')}")


def scored(done: Scored) -> None:
    out = _Out()
    out.line(f"Predicted {counted(done.rows, 'row')} with {done.model}.", "bold")
    out.lines(done.notes, "dim")
    out.lines((f"Warning: {text}" for text in done.differences), "yellow")
    out.show(f"Wrote {_near(done.file)}")


def plan(prepared: evaluate.PreparedRun) -> None:
    out, total = _Out(), len(prepared.plan.keys)
    for board, record, findings in evaluate.preview(prepared):
        out.line(
            f"{record.dataset}: {assemble.summary(record, board.loaded.dataset.target)}", "bold"
        )
        out.lines(filter(None, [record.spec.get("notice")]), "yellow")
        out.table(tables.columns(record.roles), most=tables.MOST_ROWS)
        out.lines(record.notes)
        out.findings(findings)
        out.line(f"Models: {listed([candidate.spec.label for candidate in board.candidates], 20)}")
        out.line(f"Metrics: {listed([spec.label or spec.name for spec in board.metrics], 20)}")
        sizes = f"{counted(len(board.candidates), 'model')} × {counted(len(board.folds), 'fold')}"
        outer = len(board.candidates) * len(board.folds)
        averages = len(board.folds) * sum(not candidate.fit_specs for candidate in board.candidates)
        inner = board.most_fits - outer + averages
        tuning = f", and at most {inner:,} inside them for tuning" if inner else ""
        out.line(f"{sizes} = {counted(outer, 'fit')}{tuning}.")
        out.line()
    out.lines(prepared.plan.notes)
    out.lines((f"Skipped: {error}" for error in prepared.plan.unread.values()), "red")
    stored = sum(key in prepared.results for key in prepared.plan.keys)
    out.line(
        f"The plan is sound: {counted(total, 'fit')}, of which {stored:,} are in the store.", "bold"
    )
    out.show()
