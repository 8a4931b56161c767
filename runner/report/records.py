"""Scores and predictions as long tables, for the CSV files and for pandas."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, BinaryIO

import numpy as np
from msgspec.structs import astuple

from runner.analysis.pairs import every_tested
from runner.analysis.scoring import ScoredModel, fold_results, only_tested
from runner.analysis.summary import Analysis
from runner.analysis.tested import Tested
from runner.analysis.weak_spots import error_of, largest_errors
from runner.core.arrays import Array
from runner.core.fit import Fit, Predicted
from runner.report.escaping import spreadsheet
from runner.store.explanation import Explanation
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
    *("fit_seconds", "predict_seconds", "gap", "gap_low", "gap_high"),
)
FOLDS = ("dataset", "split", "repeat", "fold", "row", "line", "set")
Record = tuple[Any, ...]


def scores(analysis: Analysis) -> Iterator[Record]:
    """In the order of the config, whoever wins."""
    for ranked in analysis.leaderboards:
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


def leaderboard(analysis: Analysis) -> Iterator[Record]:
    for ranked in analysis.leaderboards:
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
                    model.seconds("fit"),
                    model.seconds("predict"),
                    *(astuple(s.gap) if s.gap else [None] * 3),
                )


def _models(analysis: Analysis) -> Iterator[tuple[Record, Board, ScoredModel]]:
    for ranked in analysis.leaderboards:
        record = ranked.board.record
        yield from (
            ((record.dataset, record.split, m.label), ranked.board, m) for m in ranked.models
        )


def _explained(analysis: Analysis) -> Iterator[tuple[Record, Board, Explanation]]:
    for start, board, model in _models(analysis):
        if explanation := model.model.record.explanation:
            yield start, board, explanation


def times(analysis: Analysis) -> Iterator[Record]:
    """Apart from scores.csv, which is the same whenever a run is repeated."""
    for start, board, model in _models(analysis):
        if model.seconds("fit") is None:
            continue
        fits = model.model.fits() if model.failures else [Fit(info, {}) for info in model.infos]
        for fold, fit in zip(board.folds, fits, strict=False):
            if isinstance(fit, Fit):
                yield (
                    *start,
                    fold.repeat,
                    fold.number,
                    fit.info.fit_seconds,
                    fit.info.predict_seconds,
                )


def subgroups(analysis: Analysis) -> Iterator[Record]:
    for ranked in analysis.leaderboards:
        record = ranked.board.record
        for group in ranked.subgroups:
            start = record.dataset, record.split, group.model, group.column, group.group, group.rows
            yield from ((*start, name, *astuple(s.estimate)) for name, s in group.scores.items())


def importance(analysis: Analysis) -> Iterator[Record]:
    for start, _, found in _explained(analysis):
        yield from (
            (*start, name, found.metric, *astuple(e)) for name, e in found.importance.items()
        )


def learning_curve(analysis: Analysis) -> Iterator[Record]:
    for start, _, found in _explained(analysis):
        yield from ((*start, rows, found.metric, *astuple(e)) for rows, e in found.curve.items())


def weak_spots(analysis: Analysis) -> Iterator[Record]:
    for start, board, found in _explained(analysis):
        for spot in found.weak_spots:
            error = error_of(board.target).name, *astuple(spot.error)
            yield *start, spot.column, spot.group, spot.rows, *error, spot.elsewhere


def worst_rows(analysis: Analysis) -> Iterator[Record]:
    for start, board, model in _models(analysis):
        if model.model.record.explanation:
            yield from ((*start, *row) for row in worst_rows_of(board, model))


def worst_rows_of(board: Board, model: ScoredModel) -> Iterator[Record]:
    folds = only_tested(fold_results(board, model.model, model.model.fits()))
    (rows, answers, _), errors = largest_errors(board.target, folds)
    predicted = answer_columns(answers, board.target.labels)["predicted"]
    columns = board.rows[rows], board.lines[rows], _actual(board, rows), predicted, errors
    return zip(*(column.tolist() for column in columns), strict=True)


def overall(analysis: Analysis) -> Iterator[Record]:
    for found in analysis.overalls:
        for at, label in enumerate(found.models):
            ranks = np.r_[found.mean_ranks[at], found.rank_intervals[at]]
            wins = found.as_win_rates(ranks)[[0, 2, 1]]
            p = (
                None
                if found.p is None or at == found.subject
                else float(found.p[found.subject, at])
            )
            figures = *ranks.tolist(), *wins.tolist(), float(found.gaps[at]), p
            counts = len(found.contests), found.failures[at]
            yield found.task, label, *figures, *counts, found.split, found.entries[label].source


def pairs(analysis: Analysis) -> Iterator[Record]:
    """Across datasets, `dataset` is empty and the difference is of mean ranks."""
    for found in analysis.overalls:
        if found.p is None or found.raw_p is None:
            continue
        for a, b in np.argwhere(np.triu(np.isfinite(found.p), 1)).tolist():
            a, b = (b, a) if a == found.control else (a, b)
            gap = float(found.mean_ranks[a] - found.mean_ranks[b])
            names = found.task, None, found.split, "mean_rank", found.models[a], found.models[b]
            yield *names, gap, float(found.raw_p[a, b]), float(found.p[a, b])
    for ranked in analysis.leaderboards:
        start = ranked.board.target.task, ranked.board.record.dataset, ranked.board.record.split
        for one, other, test in every_tested(ranked.models, ranked.metric, ranked.control):
            yield (
                *start,
                ranked.metric.name,
                one.label,
                other.label,
                test.estimate.value,
                test.p,
                test.adjusted,
            )


_OVERALL = (
    *("task", "model", "mean_rank", "rank_low", "rank_high", "win_rate", "win_low", "win_high"),
    *("gap_to_best", "p", "datasets", "failed", "split", "published"),
)
_PAIRS = ("task", "dataset", "split", "metric", "model", "other", "difference", "p", "p_adjusted")
_MODEL, _ESTIMATE = ("dataset", "split", "model"), ("metric", "value", "low", "high")
TABLES: dict[str, tuple[Sequence[str], Callable[[Analysis], Iterator[Record]]]] = {
    "scores": (SCORES, scores),
    "leaderboard": (LEADERBOARD, leaderboard),
    "times": ((*_MODEL, "repeat", "fold", "fit_seconds", "predict_seconds"), times),
    "subgroups": ((*_MODEL, "column", "group", "rows", *_ESTIMATE), subgroups),
    "importance": ((*_MODEL, "column", *_ESTIMATE), importance),
    "learning_curve": ((*_MODEL, "rows", *_ESTIMATE), learning_curve),
    "weak_spots": ((*_MODEL, "column", "group", "rows", *_ESTIMATE, "elsewhere"), weak_spots),
    "overall": (_OVERALL, overall),
    "pairs": (_PAIRS, pairs),
    "worst_rows": ((*_MODEL, "row", "line", "actual", "predicted", "error"), worst_rows),
}
"""Each is a CSV file of the run, if it has rows, and a DataFrame of the Python result."""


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
    columns = {
        "dataset": board.record.dataset,
        "split": board.record.split,
        "model": model.record.label,
        "repeat": np.repeat([fold.repeat for fold in folds], sizes),
        "fold": np.repeat([fold.number for fold in folds], sizes),
        "row": board.rows[rows],
        "line": board.lines[rows],
        "actual": _actual(board, rows),
    }
    return pd.DataFrame(columns | answer_columns(answers, target.labels, target.classes))


def _actual(board: Board, rows: Array) -> Array:
    y = board.target.y[rows]
    return np.asarray(board.target.labels[y] if board.target.classes else y)


def answer_columns(
    answers: Predicted, labels: Array, classes: Sequence[str] = ()
) -> dict[str, Array]:
    """`predicted`, and a probability or a decision value for each class."""
    predicted = labels[answers.values] if len(labels) else answers.values
    columns = {"predicted": predicted if answers.decides else np.full(len(predicted), None)}
    if answers.scores is not None:
        names = (f"{_kind(answers)}_{name}" for name in classes or labels.tolist())
        columns |= zip(names, answers.scores.T, strict=True)
    return columns


def folds(boards: Sequence[Board]) -> Iterator[Any]:
    """A DataFrame for each side of each fold."""
    import pandas as pd

    for board in boards:
        for fold in board.folds:
            for side, rows in (("train", fold.train), ("test", fold.test)):
                place = board.record.dataset, board.record.split, fold.repeat, fold.number
                values = *place, board.rows[rows], board.lines[rows], side
                yield pd.DataFrame(dict(zip(FOLDS, values, strict=True)))


def write_csv(stream: BinaryIO, names: Sequence[str], frames: Iterable[Any]) -> None:
    """Many rows, quickly, and with no text that a spreadsheet would run."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    stream.write(as_csv([spreadsheet(name) for name in names], []))
    for frame in frames:
        for name in frame.select_dtypes(exclude=["number", "bool"]):
            cells = frame[name].astype("str")
            risky = cells.str.match(r"\s*[-=+@]")
            frame[name] = cells.mask(risky, cells[risky].map(spreadsheet))
        for name in frame.select_dtypes("bool"):
            frame[name] = frame[name].astype("str")
        rows = pa.Table.from_pandas(frame.reindex(columns=names), preserve_index=False)
        arrow_csv.write_csv(rows, stream, arrow_csv.WriteOptions(include_header=False))
