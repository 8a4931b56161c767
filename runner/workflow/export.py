"""What leaves a run: its predictions, a LaTeX table, or a model refitted on all rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.analysis.summary import analyse
from runner.config.interpolation import takes_from_environment
from runner.core.errors import InputError, hint, listed
from runner.processes.fork_server import ForkServer
from runner.report import records, tables
from runner.report.escaping import spreadsheet
from runner.report.render import Renderer
from runner.store import ownership, runs
from runner.store.record import Board, Model, Run
from runner.store.store import Store
from runner.workflow import refitting


def boards_named(run: Run, dataset: str | None) -> list[Board]:
    boards = [board for board in run.boards if dataset in (None, board.record.dataset)]
    if not boards:
        raise InputError(f"dataset: the run has no {dataset!r}. {hint(dataset, run.info.data)}")
    return boards


def model_named(run: Run, label: str, dataset: str | None) -> tuple[Board, Model]:
    boards = boards_named(run, dataset)
    names = list(dict.fromkeys(board.record.dataset for board in boards))
    if len(names) > 1:
        raise InputError(
            f"The run has several datasets ({listed(names)}). Choose one: dataset={names[0]}."
        )
    models = {
        model.record.label: (board, model) for board in boards[::-1] for model in board.models
    }
    if label not in models:
        raise InputError(f"model: the run has no {label!r}. {hint(label, models)}")
    return models[label]


def _file(output: str | None, folder: Path, name: str, kind: ownership.Kind) -> Path:
    """Where an export goes: `output`, or else under its usual name in a folder."""
    file = Path(output or folder).absolute()
    if file.is_dir() or not (file.suffix or file.exists()):
        file /= name
    ownership.refuse_foreign(file, kind, folder)
    return file


def predictions(boards: Sequence[Board], folder: Path, output: str | None) -> Path:
    import pandas as pd
    import pyarrow as pa
    from pyarrow import csv

    def safe(frame: Any) -> Any:
        for name in frame.select_dtypes(exclude="number"):
            frame[name] = frame[name].map(
                {text: spreadsheet(str(text)) for text in frame[name].unique()}
            )
        return frame

    names = records.prediction_columns(boards)
    file = _file(output, folder, "predictions.csv", "predictions")
    with ownership.exporting(file, "predictions", folder) as stream:
        pd.DataFrame(columns=names).to_csv(stream, index=False, lineterminator="\n")
        for board in boards:
            for model in board.models:
                frame = safe(records.predictions(board, model)).reindex(columns=names)
                rows = pa.Table.from_pandas(frame, preserve_index=False)
                csv.write_csv(rows, stream, csv.WriteOptions(include_header=False))
    return file


def latex(
    run: Run, *, dataset: str | None, folder: Path, output: str | None, renderer: Renderer
) -> Path:
    analysis = analyse(Run(run.info, boards_named(run, dataset)))
    found = [
        *map(tables.overall, analysis.overalls),
        *(tables.leaderboard(b, False) for b in analysis.leaderboards),
    ]
    content = renderer.render("leaderboard.tex.j2", tables=found)
    file = _file(output, folder, "leaderboard.tex", "tables")
    with ownership.exporting(file, "tables", folder) as stream:
        stream.write(content)
    return file


def model(
    run: Run,
    label: str,
    *,
    dataset: str | None,
    folder: Path,
    output: str | None,
    store: Store,
    fork_server: ForkServer,
) -> Path:
    board, chosen = model_named(run, label, dataset)
    experiment = refitting.recorded_experiment(run, board, chosen, store)
    file = _file(output, folder, f"{runs.file_name(label)}.pkl", "model")
    specs = [used.record.spec for used in refitting.with_members(board, chosen)]
    if takes_from_environment(specs) and file.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            f"model: {label} holds values from the environment, and a run's folder is meant to be "
            "sent on. Name another place for it with output=."
        )
    content = refitting.refit(experiment, board, chosen, fork_server).dumps()
    with ownership.exporting(file, "model", folder) as stream:
        stream.write(content)
    return file
