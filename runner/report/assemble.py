"""Putting a run's view model together, within a budget that keeps a large report small."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import yaml

from runner.analysis import verdict
from runner.analysis.design import MIN_FOLDS
from runner.analysis.diagnostics import Diagnostics
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.outcome import Outcome
from runner.errors import counted, listed
from runner.predictions import Truth
from runner.report import changes, figures, tables
from runner.report.view import (
    BoardView,
    Cell,
    FaultView,
    Heading,
    ModelView,
    OverallView,
    ReportView,
    Table,
)
from runner.store.record import BoardRecord
from runner.store.runs import file_name

_MATRIX_CELLS, _INTERVAL_CELLS = 12_000, 8_000
_MANY_BOARDS = 12


def report(outcome: Outcome) -> ReportView:
    info, styles = outcome.run.info, figures.Styles()
    cells = sum(len(board.models) * len(board.metrics) for board in outcome.boards)
    boards = [
        _board(board, at, len(outcome.boards), styles, cells < _INTERVAL_CELLS)
        for at, board in enumerate(outcome.boards)
    ]
    overalls = [
        OverallView(o.title, tables.overall(o), tables.matrix(o), figures.ranks(o, styles))
        for o in outcome.overalls
    ]
    noticed: dict[str, list[str]] = {}
    for board in (each for each in boards if each.notice):
        noticed.setdefault(board.notice, []).append(board.title)
    notices = [
        text if len(boards) == 1 else f"{listed(titles)}: {text}"
        for text, titles in noticed.items()
    ]
    failures, warnings = _faults(outcome.boards)
    view = ReportView(
        info=info,
        verdicts=info.verdict.split("\n"),
        notices=[*notices, *info.notes],
        findings=info.findings,
        gates=info.gates,
        comparison=changes.view(info.comparison) if info.comparison else None,
        overalls=overalls,
        boards=boards,
        failures=failures,
        warnings=warnings,
        metrics=_meanings(outcome.boards),
        method=list(_method(outcome)),
        config=yaml.dump(
            info.config,
            Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper),
            sort_keys=False,
            allow_unicode=True,
        ),
    )
    for at, figure in enumerate(view.figures, 1):
        figure.name = f"{at:02}-{figure.name}"
    return view


def summary(record: BoardRecord, truth: Truth) -> str:
    """The facts that must stand beside any score."""
    roles = [role for _, role, _ in record.roles]
    target = record.roles[roles.index("target")][0]
    features = sum(role in ("number", "category", "date") for role in roles)
    text = f"{counted(len(truth.y), 'row')}, {counted(features, 'feature')}. Target “{target}”: "
    if truth.classes:
        sizes = np.bincount(truth.y, minlength=len(truth.classes))
        text += listed(
            (f"{name} ({size:,})" for name, size in zip(truth.classes, sizes, strict=True)), 8
        )
        text += (
            "."
            if truth.positive is None
            else f"; the positive class is {truth.classes[truth.positive]}."
        )
    else:
        text += f"regression, mean {truth.y.mean():.8g}."
    if record.left_out:
        text += f" Left out for a missing target: {counted(record.left_out, 'row')}."
    if truth.weights is not None:
        text += " Rows are weighted."
    return f"{text} Scored on {record.split_text}."


def data_notes(record: BoardRecord) -> list[str]:
    unused = [
        f"{name} ({role}: {why})"
        for name, role, why in record.roles
        if role in ("identifier", "dropped")
    ]
    return [*([f"Not features: {listed(unused, 8)}."] if unused else []), *record.notes]


def _board(
    board: Leaderboard, at: int, count: int, styles: figures.Styles, intervals: bool
) -> BoardView:
    record, truth = board.board.record, board.board.truth
    crowded = count > _MANY_BOARDS
    sound = [model for model in board.models if not model.failures]
    leaders = [model for model in sound if not model.model.record.baseline][: 3 if crowded else 5]
    drawn = {
        m.label: Diagnostics(board.board, m) for m in (leaders if truth.classes else leaders[:1])
    }
    classes = len(truth.classes)
    room = max(1, _MATRIX_CELLS // count // (classes * (classes + 6) + 20)) if classes else 0
    models = []
    for model in sound[:room]:
        each = drawn.get(model.label) or Diagnostics(board.board, model)
        models.append(ModelView(model.label, tables.confusion(each), tables.per_class(each)))
    note = "Counts are pooled over folds, with each row once a repeat."
    if len(models) < len(sound):
        note += (
            f" The first {len(models)} of {len(sound)} models are shown; `report RUN "
            "'models=[NAME]'` shows another."
        )
    more = [tables.chosen(board), *([tables.training(board)] if board.board.train_scores else [])]
    title = file_name(board.title).encode("ascii", "ignore").decode()
    pictures = list(figures.of_board(board, list(drawn.values()), styles, 4 if crowded else 1))
    for figure in pictures:
        figure.name = f"{title}-{figure.name}"
    credit = record.spec.get("credit")
    return BoardView(
        anchor=f"dataset-{at + 1}",
        title=board.title,
        verdict=verdict.of_board(board),
        summary=summary(record, truth),
        notice=record.spec.get("notice", ""),
        about=" ".join(
            filter(None, [record.spec.get("description"), credit and f"Data: {credit}."])
        ),
        notes=data_notes(record),
        table=tables.leaderboard(board, intervals),
        more_tables=[table for table in more if table.rows],
        columns=tables.columns(record.roles),
        figures=pictures,
        models=models,
        models_note=note,
        slider=_slider(board, list(drawn.values())),
    )


def _slider(board: Leaderboard, leaders: Sequence[Diagnostics]) -> dict[str, Any] | None:
    truth, models = board.board.truth, []
    for each in leaders:
        if found := each.by_threshold():
            cuts, tp, fp = found
            start = int(np.searchsorted(cuts, each.threshold))
            models.append(
                {
                    "label": each.scored.label,
                    "start": start,
                    "cuts": cuts.round(4).tolist(),
                    "tp": tp.round(2).tolist(),
                    "fp": fp.round(2).tolist(),
                }
            )
    if not models or truth.positive is None:
        return None
    totals = leaders[0].confusion.sum(axis=1)
    prices = next(
        (m.options for m in board.metrics if m.options.keys() == {"fp", "fn"}), {"fp": 1, "fn": 1}
    )
    return {
        "classes": [truth.classes[1 - truth.positive], truth.classes[truth.positive]],
        "negatives": round(float(totals[1 - truth.positive]), 2),
        "positives": round(float(totals[truth.positive]), 2),
        "prices": prices,
        "models": models,
    }


def _faults(boards: Sequence[Leaderboard]) -> tuple[list[FaultView], list[FaultView]]:
    """Failures and warnings, with equal ones grouped and counted."""
    groups: tuple[dict[str, list[str]], dict[str, list[str]]] = ({}, {})
    tracebacks: dict[str, str] = {}
    for board in boards:
        for model in board.models:
            name = model.label if len(boards) == 1 else f"{model.label} on {board.title}"
            for failure in model.failures:
                groups[0].setdefault(failure.message, []).append(name)
                tracebacks.setdefault(failure.message, failure.traceback)
            for score in () if model.failures else model.scores.values():
                if score.failed.any():
                    groups[0].setdefault(score.reason, []).extend([name] * int(score.failed.sum()))
            for text, folds in model.warnings.items():
                groups[1].setdefault(text, []).extend([name] * folds)
    failures, warnings = (
        [
            FaultView(
                message, len(names), listed(dict.fromkeys(names)), tracebacks.get(message, "")
            )
            for message, names in sorted(group.items(), key=lambda item: -len(item[1]))[:100]
        ]
        for group in groups
    )
    return failures, warnings


def _meanings(boards: Sequence[Leaderboard]) -> Table:
    metrics = {metric.name: metric for board in boards for metric in board.metrics}
    rows = [
        [Cell(m.name), Cell("higher" if m.higher else "lower"), Cell(m.meaning)]
        for m in metrics.values()
    ]
    return Table(
        "Metrics",
        [Heading(text, False) for text in ("metric", "better", "meaning")],
        rows,
        sortable=False,
    )


def _method(outcome: Outcome) -> Iterator[str]:
    boards = outcome.boards
    yield (
        "Every model is scored on the same folds, with preprocessing and tuning fitted on each "
        "fold's training rows alone. A score is the mean over folds, unless it is marked as pooled."
    )
    if any(board.design.method == "folds" for board in boards):
        yield (
            "Over folds, intervals and p-values come from the corrected resampled "
            "t-test (Nadeau and "
            "Bengio, 2003), which allows for the overlap of the training rows. It needs "
            f"{MIN_FOLDS} folds or more."
        )
    if any(board.design.method == "bootstrap" for board in boards):
        yield (
            "On a single holdout they come from a paired bootstrap of the test rows, or of their "
            "groups; on a very large one, from the spread over disjoint parts of it. "
            "This covers the "
            "luck of the test rows, but not that of the training rows."
        )
    yield (
        "P-values are two-sided, and adjusted by Holm's method over all pairs of "
        "models, because the "
        "leader was picked from the same scores. “Worse” means p < 0.05. “Not told apart” does not "
        "mean equal: the data may be too few to show a difference."
    )
    if any(board.board.record.by_time for board in boards):
        yield "Folds in time are not interchangeable, so their intervals and tests are approximate."
    if any(len(board.board.truth.classes) > 2 for board in boards):
        yield (
            "With more than two classes, precision, recall and f1 are macro averages, and roc_auc "
            "and average_precision are macro averages of each class against the rest."
        )
    if outcome.overalls:
        yield (
            "Across datasets, models are ranked on each dataset and raw scores are never averaged. "
            "Two differ if both Friedman's test and their Wilcoxon signed-rank test, adjusted by "
            "Holm's method, give p < 0.05."
        )
