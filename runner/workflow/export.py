"""What leaves a run: its predictions, a LaTeX table, or a model refitted on all rows."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from runner.analysis.summary import analyse
from runner.core.errors import InputError, described, hint, listed
from runner.core.files import replacing, write_atomically, writing
from runner.core.redaction import OBJECT
from runner.data import roles
from runner.models.fit_spec import fit_spec_for
from runner.report import records, tables
from runner.report.escaping import spreadsheet
from runner.report.render import Renderer
from runner.specs import DatasetSpec, MetricSpec, ModelSpec, SplitSpec
from runner.store import runs
from runner.store.record import Board, Model, Run
from runner.store.store import Store

if TYPE_CHECKING:
    from runner.models.refit import Refitted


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


def _target(output: str | None, folder: Path, name: str, start: bytes) -> Path:
    """Only an earlier export, known by how it starts, is written over."""
    file = Path(output or folder).absolute()
    if file.is_dir() or not (file.suffix or file.exists()):
        return file / name
    with writing(file), suppress(FileNotFoundError), open(file, "rb") as stream:
        if stream.read(len(start)) not in (start, b""):
            raise InputError(
                f"output: {output} is no earlier export, and would be lost. Choose another."
            )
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
    file = _target(output, folder, "predictions.csv", ",".join(names[:7]).encode())
    with replacing(file) as stream:
        pd.DataFrame(columns=names).to_csv(stream, index=False, lineterminator="\n")
        for board in boards:
            for model in board.models:
                frame = safe(records.predictions(board, model)).reindex(columns=names)
                rows = pa.Table.from_pandas(frame, preserve_index=False)
                csv.write_csv(rows, stream, csv.WriteOptions(include_header=False))
    return file


def latex(
    run: Run, dataset: str | None, folder: Path, output: str | None, renderer: Renderer
) -> Path:
    analysis = analyse(Run(run.info, boards_named(run, dataset)))
    found = [
        *map(tables.overall, analysis.overalls),
        *(tables.leaderboard(b, False) for b in analysis.boards),
    ]
    content = renderer.render("leaderboard.tex.j2", tables=found)
    file = _target(output, folder, "leaderboard.tex", content[:20])
    write_atomically(file, content)
    return file


def refit(
    board: Board,
    model: ModelSpec,
    dataset: DatasetSpec,
    store: Store,
    tuned_on: Sequence[MetricSpec] = (),
) -> "Refitted":
    from runner.models.refit import Refitted

    data = roles.load(dataset, store.downloads).dataset
    if data.digest != board.record.data_hash:
        raise InputError(
            f"{board.record.source} has changed since the run, whose scores no longer describe it. "
            "Run the experiment again, and export from that run."
        )
    fit_spec = fit_spec_for(
        model,
        data.target,
        tuned_on or board.metrics,
        msgspec.convert(board.record.split_spec, SplitSpec),
    )
    assert fit_spec is not None
    try:
        return Refitted(fit_spec, data, dataset, board.folds[0].seed)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"model: {model.name} cannot be fitted on all rows: {described(error)}"
        ) from error


def model(
    run: Run, label: str, dataset: str | None, folder: Path, output: str | None, store: Store
) -> Path:
    board, chosen = model_named(run, label, dataset)
    record = chosen.record
    if OBJECT.encode() in msgspec.json.encode([record.spec, record.tuned_on, board.record.spec]):
        raise InputError(
            "This run was given Python objects, which are not stored. Use its Result's refit()."
        )
    spec = msgspec.convert(record.spec, ModelSpec)
    fitted_with = [spec.classifier, spec.regressor, spec.params, spec.preprocess, spec.tune]
    if b"***" in msgspec.json.encode(fitted_with):
        raise InputError(
            f"model: {label} has a credential among its parameters, and a run does not record "
            "those. Run it from Python, and use the Result's refit()."
        )
    source = msgspec.convert(board.record.spec, DatasetSpec)
    tuned_on = msgspec.convert(record.tuned_on, list[MetricSpec])
    file = _target(output, folder, f"{runs.file_name(label)}.pkl", pickle.PROTO)
    write_atomically(file, refit(board, spec, source, store, tuned_on).dumps())
    return file
