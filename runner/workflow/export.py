"""What leaves a run: its predictions, a LaTeX table, or a model refitted on all rows."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runner.analysis.summary import Analysis, analyse
from runner.config.interpolation import takes_from_environment
from runner.core.errors import InputError, hint, listed
from runner.processes.fork_server import ForkServer
from runner.report import assemble, overall_tables, records, tables
from runner.report.junit import xml_of
from runner.report.render import Renderer
from runner.report.view import Figure
from runner.store import ownership, runs
from runner.store.record import Board, Model, Run
from runner.store.store import Store
from runner.workflow import figure_cache, refitting

if TYPE_CHECKING:
    from runner.models.refit import Refitted

TABLE_KINDS = ("overall", "matrix", "datasets")
MODEL_SUFFIXES = (".pkl", ".pickle", ".joblib")


def boards_named(run: Run, dataset: str | None) -> list[Board]:
    boards = [board for board in run.boards if dataset in (None, board.record.dataset)]
    if not run.boards:
        raise InputError("This run has only published scores, and so no predictions or models.")
    if not boards:
        raise InputError(f"dataset: the run has no {dataset!r}. {hint(dataset, run.info.data)}")
    return boards


def model_named(run: Run, label: str | None, dataset: str | None) -> tuple[Board, Model]:
    """With no label, the best of the models that can be fitted."""
    boards = boards_named(run, dataset)
    names = list(dict.fromkeys(board.record.dataset for board in boards))
    if len(names) > 1:
        raise InputError(
            f"The run has several datasets ({listed(names)}). Choose one: dataset={names[0]}."
        )
    models = {
        model.record.label: (board, model) for board in boards[::-1] for model in board.models
    }
    if label is None:
        record = boards[0].record
        ranks = next(
            s.ranks
            for s in run.info.standings
            if (s.dataset, s.split) == (record.dataset, record.split)
        )
        own = [name for name in ranks if not models[name][1].record.made_elsewhere]
        if len(own) == 1 < len(ranks) and models[own[0]][1].record.baseline:
            raise InputError(
                "model: all but the baseline were made elsewhere, so none can be fitted."
            )
        label = next(iter(own), None)
    if label is None:
        raise InputError("model: no model that Foldboard fitted is ranked, so name one.")
    if label not in models:
        raise InputError(f"model: the run has no {label!r}. {hint(label, models)}")
    return models[label]


def _file(output: str | None, folder: Path, name: str, kind: ownership.Kind) -> Path:
    """Where an export goes: `output`, or else under its usual name in a folder."""
    file = Path(output or folder).absolute()
    if file.is_dir() or not (file.suffix or file.exists()):
        file /= name
    if kind != "model" and file.suffix in MODEL_SUFFIXES:
        raise InputError(
            f"output: {file.name} is a model's name, and this is a table. Add model=NAME."
        )
    ownership.refuse_foreign(file, kind, folder)
    if kind == "model" and file.suffix == ".csv":
        raise InputError(f"output: a model is a pickle, so name it {file.stem}.pkl.")
    return file


def predictions(boards: Sequence[Board], folder: Path, output: str | None) -> Path:
    frames = (records.predictions(board, model) for board in boards for model in board.models)
    file = _file(output, folder, "predictions.csv", "predictions")
    with ownership.exporting(file, "predictions", folder) as stream:
        records.write_csv(stream, records.prediction_columns(boards), frames)
    return file


def folds(boards: Sequence[Board], folder: Path, output: str | None) -> Path:
    file = _file(output, folder, "folds.csv", "folds")
    with ownership.exporting(file, "folds", folder) as stream:
        records.write_csv(stream, records.FOLDS, records.folds(boards))
    return file


def _analysis(run: Run, dataset: str | None) -> Analysis:
    return analyse(run if dataset is None else Run(run.info, boards_named(run, dataset)))


def junit(run: Run, *, dataset: str | None, folder: Path, output: str | None) -> Path:
    file = _file(output, folder, "junit.xml", "junit")
    with ownership.exporting(file, "junit", folder) as stream:
        stream.write(xml_of(_analysis(run, dataset)))
    return file


def pdf(
    run: Run,
    *,
    dataset: str | None,
    folder: Path,
    output: str | None,
    store: Store,
    fork_server: ForkServer,
) -> Path:
    """A folder with a file for each figure."""
    place = Path(output).absolute() if output else folder / "figures"
    if place.suffix == ".pdf":
        raise InputError("output: each figure gets a file of its own, so name a folder.")
    figures = {
        place / f"{figure.name.partition('-')[2]}.pdf": figure.chart
        for figure in _distinctly_named(assemble.report(_analysis(run, dataset)).figures)
    }
    if not figures:
        raise InputError("format: this run has no figure.")
    for file in figures:
        ownership.refuse_foreign(file, "figure", folder)
    _, drawings = figure_cache.drawn(list(figures.values()), "pdf", store, fork_server)
    for file, drawing in zip(figures, drawings, strict=True):
        with ownership.exporting(file, "figure", folder) as stream:
            stream.write(drawing)
    return place


def _distinctly_named(figures: list[Figure]) -> list[Figure]:
    """A paper names a figure's file, so that must not hang on how many come before it."""
    seen: Counter[str] = Counter()
    for figure in figures:
        seen[name := figure.name.partition("-")[2]] += 1
        if seen[name] > 1:
            figure.name += f"-{seen[name]}"
    return figures


def latex(
    run: Run,
    kinds: Sequence[str],
    *,
    dataset: str | None,
    folder: Path,
    output: str | None,
    renderer: Renderer,
) -> Path:
    """`kinds` are some of `TABLE_KINDS`, or none for all."""
    for kind in kinds:
        if kind not in TABLE_KINDS:
            raise InputError(f"tables: {kind!r} is not valid. {hint(kind, TABLE_KINDS)}")
    analysis, found = _analysis(run, dataset), []
    for overall in analysis.overalls:
        found.append(("overall", overall.title, overall_tables.ranking(overall)))
        found.append(("matrix", overall.title, overall_tables.matrix_for_print(overall)))
    for board in analysis.leaderboards:
        table = tables.leaderboard(board, False)
        table.title = f"Mean scores on {board.title}, with the ranking metric's 95% interval"
        found.append(("datasets", board.title, table))
    found = [one for one in found if one[0] in (kinds or TABLE_KINDS)]
    if not found:
        raise InputError(f"tables: this run has no {listed(kinds)}.")
    labels: dict[str, None] = {}
    for kind, title, _ in found:
        label = re.sub(r"[^a-z0-9:]+", "-", f"tab:{kind.removesuffix('s')}:{title}".lower()).strip(
            "-"
        )
        labels[label + (f"-{len(labels)}" if label in labels else "")] = None
    content = renderer.render(
        "leaderboard.tex.j2", tables=[table for *_, table in found], labels=list(labels)
    )
    file = _file(output, folder, "leaderboard.tex", "tables")
    with ownership.exporting(file, "tables", folder) as stream:
        stream.write(content)
    return file


def model(
    run: Run,
    label: str | None,
    *,
    dataset: str | None,
    folder: Path,
    output: str | None,
    store: Store,
    fork_server: ForkServer,
) -> tuple[Path, Refitted]:
    board, chosen = model_named(run, label, dataset)
    label = chosen.record.label
    experiment = refitting.recorded_experiment(run, board, chosen, store)
    file = _file(output, folder, f"{runs.file_name(label)}.pkl", "model")
    specs = [used.record.spec for used in refitting.with_members(board, chosen)]
    if takes_from_environment(specs) and file.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            f"model: {label} holds values from the environment, and a run's folder is meant to be "
            "sent on. Name another place for it with output=."
        )
    fitted = refitting.refit(experiment, board, chosen, fork_server)
    with ownership.exporting(file, "model", folder) as stream:
        stream.write(fitted.dumps())
    return file, fitted
