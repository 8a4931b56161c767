"""The `predict` command: a row of answers for each row of a new table."""

import os
import pickle
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from runner.core.errors import InputError, described
from runner.core.files import replacing
from runner.core.imports import add_import_paths
from runner.data.layout import find_column
from runner.models.refit import Refitted
from runner.processes.fork_server import ForkServer
from runner.report import records
from runner.store import ownership
from runner.store.store import Store
from runner.workflow import export, refitting
from runner.workflow.opening import open_run


@dataclass(frozen=True)
class Scored:
    """What `predict` did."""

    file: Path
    rows: int
    model: Refitted
    notes: list[str]
    differences: list[str]


def model_of(
    source: str, *, label: str | None, dataset: str | None, store: Store, fork_server: ForkServer
) -> Refitted:
    """An exported model, or one of a run's models fitted on all rows."""
    file = Path(source).expanduser()
    if not (ownership.is_ours(file, "model") or file.suffix in export.MODEL_SUFFIXES):
        run = open_run(source)[1]
        board, chosen = export.model_named(run, label, dataset)
        experiment = refitting.recorded_experiment(run, board, chosen, store)
        return refitting.refit(experiment, board, chosen, fork_server)
    if not ownership.is_ours(file, "model"):
        raise InputError(f"{source} is no model that Foldboard exported.")
    if label or dataset:
        raise InputError(f"model= and dataset= choose within a run, and {source} is one model.")
    add_import_paths((os.getcwd(),))
    try:
        model: Refitted = pickle.loads(file.read_bytes())
    except Exception as error:
        raise InputError(
            f"{source} cannot be loaded: {described(error)}. It needs the modules and library "
            "versions that it was exported with. Install those, or export it again from its run."
        ) from None
    return model


def output_for(data: str, output: str | None, store: Store) -> Path:
    """Checked before any model is fitted."""
    if not os.path.exists(data):
        raise InputError(f"data: there is no file {data}.")
    file = Path(output or os.path.dirname(os.path.abspath(data))).expanduser().absolute()
    if file.is_dir() or not file.suffix:
        file /= f"{Path(data).name.partition('.')[0]}_predicted.csv"
    if file.suffix != ".csv":
        raise InputError(f"output: predict writes CSV, so name it {file.stem}.csv.")
    if file.exists() and file.samefile(data):
        raise InputError(f"output: {output} is the data, and would be lost. Choose another.")
    ownership.refuse_unnoted(file, store.written)
    return file


def predict(
    model: Refitted,
    data: str,
    *,
    reading: dict[str, Any],
    keep: Sequence[str],
    file: Path,
    store: Store,
) -> Scored:
    rows = model.read(os.path.expanduser(data), **reading)
    table = rows.table
    names = [find_column(name, table.names, "keep", table.source) for name in keep]
    try:
        with warnings.catch_warnings(action="ignore"):
            answers = records.answer_columns(model.answers(rows), model.classes_)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{model} cannot predict {table.source}: {described(error)}") from None
    if taken := answers.keys() & names:
        raise InputError(f"keep: the output has a column {min(taken)!r} of its own.")
    kept = {name: _as_written(table.columns[table.names.index(name)]) for name in names}
    frame = pd.DataFrame(kept | answers)
    with replacing(file) as stream:
        records.write_csv(stream, list(frame), [frame])
    ownership.note(file, store.written)
    return Scored(file, len(frame), model, table.notes, list(rows.differences))


def _as_written(cells: Any) -> Any:
    return cells.cast(pa.string()).to_pandas()
