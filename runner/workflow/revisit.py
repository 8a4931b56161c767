"""Commands on finished runs, none of which fits anything: report, compare and history."""

import os
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

import msgspec

from runner.analysis import comparison
from runner.analysis.outcome import analyse
from runner.errors import InputError, hint
from runner.execution.nursery import Nurseries
from runner.files import write_atomically
from runner.metrics import registry
from runner.redaction import redacted
from runner.report import changes, history
from runner.report.render import Renderer
from runner.report.view import ComparisonView
from runner.sources import add_import_paths
from runner.specs import MetricSpec
from runner.store import runs
from runner.store.record import Board, Fits, Run
from runner.store.store import Store
from runner.workflow import recording
from runner.workflow.earlier import scored_with
from runner.workflow.painting import paint
from runner.workflow.publish import Published, comparison_files, publish


def open_run(name: str | Path) -> tuple[Path, Run]:
    folder = runs.find(name)
    run = runs.load(folder)
    add_import_paths((os.getcwd(), *run.info.import_paths))
    return folder, run


def report(
    names: Sequence[str],
    *,
    metrics: Sequence[MetricSpec],
    rank_by: MetricSpec | None,
    models: Sequence[str],
    output: str | None,
    renderer: Renderer,
    store: Store,
    nurseries: Nurseries,
    command: str,
) -> Published:
    """A run is written over only if it loses nothing by it; else the report is a new run."""
    opened = [open_run(name) for name in names]
    folder, run = opened[0]
    changes_ranks = len(opened) > 1 or rank_by is not None or bool(models)
    if changes_ranks or (output and Path(output).resolve() != folder.resolve()):
        if output and Path(output).resolve() in [each.resolve() for each, _ in opened]:
            raise InputError(
                f"output: {output} is one of the runs, and would be lost. Choose another."
            )
        run = _merged(opened, command)
    if models:
        _keep_models(run, models)
    for board in run.boards:
        wanted = [*([rank_by] if rank_by else []), *metrics]
        for spec in registry.suited(wanted, board.truth):
            registry.check(spec, board.truth)
        own = {registry.resolve(spec).name: spec for spec in board.metrics}
        for spec in registry.suited(metrics, board.truth):
            name = registry.resolve(spec).name
            if name in own and own[name].options != spec.options:
                raise InputError(
                    f"metrics: the run has {name} with other options. Add a label: {{name: {name}, label: {name}2, …}}."
                )
        board.metrics = registry.suited(
            [*wanted[: bool(rank_by)], *board.metrics, *metrics], board.truth
        )
    for spec in [*metrics, *([rank_by] if rank_by else [])]:
        if not any(registry.suited([spec], board.truth) for board in run.boards):
            raise InputError(f"metrics: {spec.name} suits no dataset of this run.")
    outcome = analyse(run)
    if run is not opened[0][1]:
        folder = runs.reserve(output, run.info.name)
    keys = [key for board in run.boards for model in board.models for key in model.record.keys]
    return publish(
        outcome,
        folder,
        renderer,
        store,
        nurseries,
        None,
        [*keys, *store.claimed(run.info.id)],
        latest=False,
    )


def _keep_models(run: Run, names: Sequence[str]) -> None:
    records = [model.record for board in run.boards for model in board.models]
    valid = dict.fromkeys(each for record in records for each in (record.label, record.name))
    for name in set(names) - set(valid):
        raise InputError(f"models: the run has no {name!r}. {hint(name, valid)}")
    for board in run.boards:
        board.models = [m for m in board.models if {m.record.label, m.record.name} & set(names)]
    run.boards = [board for board in run.boards if board.models]
    run.info.notes.append(
        "Only some of the run's models are shown, and the tests count only those."
    )


def _merged(opened: list[tuple[Path, Run]], command: str) -> Run:
    boards: dict[tuple[str, str], Board] = {}
    notes = []
    for folder, run in opened:
        for board in run.boards:
            key = (board.record.data_hash, board.folds_hash)
            if key in boards:
                _add_models(boards[key], board, folder.name)
                continue
            if (
                any(each.record.dataset == board.record.dataset for each in boards.values())
                and run is not opened[0][1]
            ):
                notes.append(
                    f"{board.record.dataset} has other data or folds in {folder.name}, so it is ranked apart."
                )
            if any(
                (b.record.dataset, b.record.split) == (board.record.dataset, board.record.split)
                for b in boards.values()
            ):
                board.record.split += f" ({folder.name})"
            boards[key] = board
    infos = [run.info for _, run in opened]
    versions = {
        name: " / ".join(dict.fromkeys(i.versions[name] for i in infos if name in i.versions))
        for info in infos
        for name in info.versions
    }
    fits = [each for board in boards.values() for model in board.models for each in model.blobs()]
    reused = sum(isinstance(each, bytes) for each in fits)
    info = msgspec.structs.replace(
        infos[0],
        id=recording.new_id(),
        name="+".join(dict.fromkeys(each.name for each in infos)),
        created=recording.now(),
        command="\n".join([*dict.fromkeys(each.command for each in infos), redacted(command)]),
        fits=Fits(0, reused, len(fits) - reused),
        versions=versions,
        notes=notes,
        gates=[],
        comparison=None,
        derived=True,
    )
    return Run(info, list(boards.values()))


def _add_models(board: Board, other: Board, run: str) -> None:
    board.metrics = registry.suited([*board.metrics, *other.metrics], board.truth)
    board.train_scores &= other.train_scores
    for model in other.models:
        record = model.record
        namesakes = [
            at for at, each in enumerate(board.models) if each.record.label == record.label
        ]
        twins = [
            at
            for at, each in enumerate(board.models)
            if (each.record.keys, each.record.threshold) == (record.keys, record.threshold)
        ]
        if not twins:
            record.label += f" ({run})" if namesakes else ""
            board.models.append(model)
        elif twins[0] in namesakes and all(isinstance(each, bytes) for each in model.blobs()):
            board.models[twins[0]] = model  # The earlier may have failed.


def compare(
    old: str, new: str, output: str | None, renderer: Renderer
) -> tuple[Path, ComparisonView]:
    (before_folder, before), (after_folder, after) = open_run(old), open_run(new)
    metrics = [spec for run in (after, before) for board in run.boards for spec in board.metrics]
    found = comparison.compare(
        before.info, scored_with(before, metrics), after.info, scored_with(after, metrics)
    )
    view = changes.view(found)
    folder = Path(output).absolute() if output else after_folder / f"against_{before_folder.name}"
    for name, content in comparison_files(view, renderer).items():
        write_atomically(folder / name, content)
    return folder, view


def history_page(
    place: str, output: str | None, renderer: Renderer, store: Store, nurseries: Nurseries
) -> Path:
    folder = Path(place).absolute()
    found = runs.under(folder, *(each for each in folder.glob("[!.]*") if each.is_dir()))
    if not found:
        raise InputError(
            f"history: there is no finished run in {place}. Name an experiment's folder, such as outputs/pima."
        )
    file = Path(output or folder).absolute()
    file = file if file.suffix == ".html" else file / "history.html"
    links = [
        Path(os.path.relpath(run / "leaderboard.html", file.parent.resolve())) for run, _ in found
    ]
    timelines = history.timelines(
        [
            (urllib.parse.quote(link.as_posix()), info)
            for link, (_, info) in zip(links, found, strict=True)
        ]
    )
    figures = [figure for timeline in timelines for figure in timeline.figures]
    for number, figure in enumerate(figures):
        figure.name = f"{number}-{figure.name}"
    paint(figures, store, nurseries.figures, None)
    write_atomically(file, renderer.render("history.html.j2", timelines=timelines, runs=len(found)))
    return file
