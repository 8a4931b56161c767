"""Scores and predictions as long tables, for the CSV files and for pandas."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import fold_results, only_tested
from runner.analysis.tested import Tested
from runner.core.fit import Fit, Predicted
from runner.report.escaping import spreadsheet
from runner.store.record import Board, Model

SCORES = ("dataset", "split", "model", "repeat", "fold", "metric", "value", "status", "reason")
LEADERBOARD = (
    "dataset",
    "split",
    "model",
    "metric",
    "mean",
    "std",
    "folds",
    "rank",
    "low",
    "high",
    "p_vs_best",
    "corrected",
)
Record = tuple[Any, ...]


def scores(leaderboards: Sequence[Leaderboard]) -> Iterator[Record]:
    """In the order of the config, whoever wins."""
    for ranked in leaderboards:
        board, scored = ranked.board, {model.label: model for model in ranked.models}
        folds: list[tuple[int, int | None]] = [(fold.repeat, fold.number) for fold in board.folds]
        pools: list[tuple[int, int | None]] = [
            (folds[pool[0]][0], None) for pool in ranked.design.pools
        ]
        for label in (model.record.label for model in board.models):
            start = (board.record.dataset, board.record.split, label)
            for metric, score in scored[label].scores.items():
                note = "pooled over folds" if score.pooled else ""
                for place, fold in zip(pools if score.pooled else folds, score.folds, strict=True):
                    value = fold.value if fold.status == "ok" else None
                    yield (*start, *place, metric, value, fold.status, fold.reason or note)


def leaderboard(leaderboards: Sequence[Leaderboard]) -> Iterator[Record]:
    for ranked in leaderboards:
        record = ranked.board.record
        for model in ranked.models:
            for metric, s in model.scores.items():
                folds = min(
                    len(model.infos),
                    int(s.known.sum()) * (len(ranked.board.folds) // len(s.values)),
                )
                yield (
                    record.dataset,
                    record.split,
                    model.label,
                    metric,
                    s.mean,
                    s.std,
                    folds,
                    s.rank,
                    s.low,
                    s.high,
                    s.p,
                    ranked.corrected
                    if (model, metric) == (ranked.leader, ranked.metric.name)
                    else None,
                )


def as_csv(header: Sequence[str], rows: Iterable[Record]) -> bytes:
    out, safe = io.StringIO(), cache(spreadsheet)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([safe(cell) if type(cell) is str else cell for cell in row] for row in rows)
    return out.getvalue().encode(errors="backslashreplace")


def prediction_columns(boards: Sequence[Board]) -> list[str]:
    return list(dict.fromkeys(name for board in boards for name in _columns(board)))


def _columns(board: Board) -> list[str]:
    plain = ["dataset", "split", "model", "repeat", "fold", "row", "line", "actual", "predicted"]
    first = (
        next((fit for fit in model.fits() if isinstance(fit, Fit)), None) for model in board.models
    )
    kinds = {_kind(fit.test) for fit in first if fit and fit.test.scores is not None}
    return [
        *plain,
        *(
            f"{kind}_{name}"
            for kind in sorted(kinds, reverse=True)
            for name in board.target.classes
        ),
    ]


def _kind(predicted: Predicted) -> str:
    return "decision" if predicted.probabilities is None else "probability"


def predictions(board: Board, model: Model) -> Any:
    """A model's out-of-fold predictions as a DataFrame, in the user's own labels."""
    import pandas as pd

    fits, target = model.fits(), board.target
    folds = [fold for fold, fit in zip(board.folds, fits, strict=True) if isinstance(fit, Fit)]
    if not folds:
        return pd.DataFrame()
    rows, answers, _ = Tested.pooled(only_tested(fold_results(board, model, fits)))
    sizes = [len(fold.test) for fold in folds]
    actual, predicted = target.y[rows], answers.values
    columns = {
        "dataset": board.record.dataset,
        "split": board.record.split,
        "model": model.record.label,
        "repeat": np.repeat([fold.repeat for fold in folds], sizes),
        "fold": np.repeat([fold.number for fold in folds], sizes),
        "row": board.rows[rows],
        "line": board.lines[rows],
        "actual": target.labels[actual] if target.classes else actual,
        "predicted": target.labels[predicted] if target.classes else predicted,
    }
    if answers.scores is not None:
        kind = _kind(answers)
        columns |= {
            f"{kind}_{name}": answers.scores[:, index] for index, name in enumerate(target.classes)
        }
    return pd.DataFrame(columns)
