"""Putting a run's view model together, within a budget that keeps a large report small."""

import numpy as np
import yaml

from runner.analysis import verdict
from runner.analysis.diagnostics import Diagnostics
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.summary import Analysis
from runner.core.errors import counted, listed
from runner.core.target import Target
from runner.data.table import FEATURE_ROLES, NOT_IN_FEATURES
from runner.report import (
    changes,
    decision,
    faults,
    figures,
    method,
    overall_tables,
    sections,
    sweeps,
    tables,
)
from runner.report.slider import slider
from runner.report.view import (
    BoardView,
    ModelView,
    OverallView,
    ReportView,
)
from runner.store.record import BoardRecord
from runner.store.runs import file_name

_MATRIX_CELLS, _INTERVAL_CELLS = 12_000, 8_000
_MANY_BOARDS = 12


def report(analysis: Analysis) -> ReportView:
    info, styles = analysis.info, figures.Styles()
    cells = sum(len(board.models) * len(board.metrics) for board in analysis.leaderboards)
    boards = [
        _board(board, index, len(analysis.leaderboards), styles, cells < _INTERVAL_CELLS)
        for index, board in enumerate(analysis.leaderboards)
    ]
    anchors = {
        id(one): f"#{view.anchor}" for one, view in zip(analysis.leaderboards, boards, strict=True)
    }
    overalls = [
        OverallView(
            o.title,
            overall_tables.ranking(o),
            overall_tables.matrix(o, anchors),
            figures.ranks(o, styles),
        )
        for o in analysis.overalls
    ]
    views = dict(zip(analysis.leaderboards, boards, strict=True))
    for number, overall in enumerate(analysis.overalls, 1):
        for leaderboard in overall.boards:
            views[leaderboard].overall = f"overall-{number}"
    noticed: dict[str, list[str]] = {}
    for board in (board for board in boards if board.notice):
        noticed.setdefault(board.notice, []).append(board.title)
    notices = [
        text if len(boards) == 1 else f"{listed(titles)}: {text}"
        for text, titles in noticed.items()
    ]
    failures, warnings = faults.grouped(analysis.leaderboards, info.unread)
    view = ReportView(
        info=info,
        verdicts=info.verdict.split("\n"),
        notices=[*notices, *info.notes],
        findings=info.findings,
        gates=info.gates,
        comparison=changes.view(info.comparison, info.comparison.old_folder, ".")
        if info.comparison
        else None,
        overalls=overalls,
        boards=boards,
        failures=failures,
        alert=faults.alert(analysis.leaderboards, info.unread),
        facts=decision.facts(analysis.leaderboards[0]) if len(boards) == 1 else [],
        warnings=warnings,
        metrics=method.meanings(analysis.leaderboards),
        method=list(method.paragraphs(analysis)),
        config=yaml.dump(
            info.config,
            Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper),
            sort_keys=False,
            allow_unicode=True,
        ),
    )
    for index, figure in enumerate(view.figures, 1):
        figure.name = f"{index:02}-{figure.name}"
    return view


def summary(record: BoardRecord, target: Target) -> str:
    """The facts that must stand beside any score."""
    roles = [role for _, role, _ in record.roles]
    column = record.roles[roles.index("target")][0]
    features = sum(role in FEATURE_ROLES for role in roles)
    text = f"{counted(len(target.y), 'row')}, {counted(features, 'feature')}. Target “{column}”: "
    if target.classes:
        sizes = np.bincount(target.y, minlength=len(target.classes))
        text += listed(
            (f"{name} ({size:,})" for name, size in zip(target.classes, sizes, strict=True)), 8
        )
        text += (
            "."
            if target.positive is None
            else f"; the positive class is {target.classes[target.positive]}."
        )
    else:
        text += f"regression, mean {target.y.mean():.8g}."
    if record.left_out:
        text += f" Left out for a missing target: {counted(record.left_out, 'row')}."
    if target.weights is not None:
        text += " Rows are weighted."
    return f"{text} Scored on {record.split_text}."


def data_notes(record: BoardRecord) -> list[str]:
    unused = [
        f"{name} ({role}: {why})"
        for name, role, why in record.roles
        if role in ("identifier", "dropped") and why != NOT_IN_FEATURES
    ]
    return [*([f"Not features: {listed(unused, 8)}."] if unused else []), *record.notes]


def _board(
    leaderboard: Leaderboard, index: int, count: int, styles: figures.Styles, intervals: bool
) -> BoardView:
    record, target = leaderboard.board.record, leaderboard.board.target
    crowded = count > _MANY_BOARDS
    sound = [model for model in leaderboard.models if not (model.failures or model.skipped)]
    leaders = [model for model in sound if not model.model.record.baseline][: 3 if crowded else 5]
    drawn = {
        m.label: Diagnostics(leaderboard.board, m)
        for m in (leaders if target.classes else leaders[:1])
    }
    classes = len(target.classes)
    room = max(1, _MATRIX_CELLS // count // (classes * (classes + 6) + 20)) if classes else 0
    models = []
    for model in sound[:room]:
        diagnostics = drawn.get(model.label) or Diagnostics(leaderboard.board, model)
        if diagnostics.predicted.decides:
            models.append(
                ModelView(model.label, tables.confusion(diagnostics), tables.per_class(diagnostics))
            )
    note = "Counts are pooled over folds, with each row once a repeat."
    if room < len(sound):
        note += (
            f" The first {len(models)} of {len(sound)} models are shown; `report RUN "
            "'models=[NAME]'` shows another."
        )
    more = [
        tables.chosen(leaderboard),
        *tables.weights(leaderboard),
        *([tables.training(leaderboard)] if leaderboard.board.train_scores else []),
    ]
    title = file_name(leaderboard.title).encode("ascii", "ignore").decode()
    pictures = list(
        figures.of_board(leaderboard, list(drawn.values()), styles, 4 if crowded else 1)
    )
    pictures[2:2] = sweeps.of_board(leaderboard, styles)
    added = list(sections.of_board(leaderboard, styles))
    for figure in (*pictures, *(figure for section in added for figure in section.figures)):
        figure.name = f"{title}-{figure.name}"
    credit = record.spec.get("credit")
    return BoardView(
        anchor=f"dataset-{index + 1}",
        title=leaderboard.title,
        verdict=verdict.of_board(leaderboard),
        summary=summary(record, target),
        notice=record.spec.get("notice", ""),
        about=" ".join(
            filter(None, [record.spec.get("description"), credit and f"Data: {credit}."])
        ),
        notes=data_notes(record),
        table=tables.leaderboard(leaderboard, intervals),
        more_tables=[table for table in more if table.rows],
        columns=tables.columns(record.roles),
        figures=pictures,
        models=models,
        models_note=note,
        sections=added,
        slider=slider(leaderboard, list(drawn.values())),
    )
