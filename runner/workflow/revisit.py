"""Commands on finished runs, none of which fits anything: report, compare and history."""

import os
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

from runner.analysis.leaderboard import leaderboards
from runner.analysis.summary import analyse
from runner.core.errors import InputError
from runner.core.files import write_atomically
from runner.core.imports import add_import_paths
from runner.metrics import registry
from runner.processes.fork_server import ForkServers
from runner.report import changes, history
from runner.report.render import Renderer
from runner.report.view import ComparisonView
from runner.specs import MetricSpec
from runner.store import runs
from runner.store.record import Run
from runner.store.store import Store
from runner.workflow import recording
from runner.workflow.figure_cache import draw_figures
from runner.workflow.merging import merged
from runner.workflow.publish import Published, comparison_files, publish
from runner.workflow.rescoring import compared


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
    fork_servers: ForkServers,
    command: str,
) -> Published:
    """A run is written over only if it loses nothing by it; else the report is a new run."""
    opened = [open_run(name) for name in names]
    folder, run = opened[0]
    changes_ranks = len(opened) > 1 or rank_by is not None or bool(models) or _code_differs(run)
    if changes_ranks or (output and Path(output).resolve() != folder.resolve()):
        if output and Path(output).resolve() in [each.resolve() for each, _ in opened]:
            raise InputError(
                f"output: {output} is one of the runs, and would be lost. Choose another."
            )
        run = merged(opened, models, command)
    added = _add_metrics(run, metrics, rank_by)
    analysis = analyse(run)
    # A metric that raises would otherwise stay in the run, and mark it as failed for good.
    for model in (each for board in analysis.boards for each in board.models if not each.failures):
        for name in added & model.scores.keys():
            if model.scores[name].failed.any():
                raise InputError(f"metrics: {model.scores[name].reason}")
    if run is not opened[0][1]:
        folder = runs.reserve(output, run.info.name)
    keys = [key for board in run.boards for model in board.models for key in model.record.keys]
    return publish(
        analysis,
        folder,
        renderer,
        store,
        fork_servers,
        None,
        [*keys, *store.claimed(run.info.id)],
        latest=False,
    )


def _code_differs(run: Run) -> bool:
    """Whether one of its own metrics is now out of reach or edited, and would score otherwise."""
    return any(
        not isinstance(spec.function, str)
        or not recording.metric_code([spec]).items() <= board.record.metric_code.items()
        for board in run.boards
        for spec in board.metrics
        if spec.function is not None
    )


def _add_metrics(run: Run, metrics: Sequence[MetricSpec], rank_by: MetricSpec | None) -> set[str]:
    """Returns the names of those that are new to the run."""
    first = [rank_by] if rank_by else []
    if rank_by and rank_by == MetricSpec(rank_by.name):
        # A bare name may be that of a metric that the run defines, with a function or options.
        own = (spec for board in run.boards for spec in board.metrics)
        first = [next((s for s in own if registry.resolve(s).name == rank_by.name), rank_by)]
    for spec in (*first, *metrics):
        if not any(registry.suited([spec], board.target) for board in run.boards):
            raise InputError(f"metrics: {spec.name} suits no dataset of this run.")
    added = set()
    for board in run.boards:
        specs = {registry.resolve(spec).name: spec for spec in board.metrics}
        for spec in (
            each for one in (*first, *metrics) for each in registry.suited([one], board.target)
        ):
            name = registry.resolve(spec).name
            if name not in specs:
                registry.check(spec, board.target)
                specs[name] = spec
                added.add(name)
                board.record.metric_code |= recording.metric_code([spec])
            elif board.definition(specs[name]) != board.definition(spec):
                raise InputError(
                    f"metrics: the run has {name}, defined otherwise. Add a label: "
                    f"{{name: {name}, label: {name}2, …}}."
                )
        board.metrics = registry.suited([*first, *specs.values()], board.target)
    return added


def compare(
    old: str, new: str, output: str | None, renderer: Renderer
) -> tuple[Path, ComparisonView]:
    (before_folder, before), (after_folder, after) = open_run(old), open_run(new)
    earlier = [spec for board in before.boards for spec in board.metrics]
    for board in after.boards:
        board.metrics = registry.suited([*board.metrics, *earlier], board.target)
    found, _ = compared(before, after, leaderboards(after.boards))
    view = changes.view(found)
    folder = Path(output).absolute() if output else after_folder / f"against_{before_folder.name}"
    for name, content in comparison_files(view, renderer).items():
        write_atomically(folder / name, content)
    return folder, view


def history_page(
    place: str, output: str | None, renderer: Renderer, store: Store, fork_servers: ForkServers
) -> Path:
    folder = Path(place).absolute()
    found = runs.under(folder, *(each for each in folder.glob("[!.]*") if each.is_dir()))
    if not found:
        raise InputError(
            f"history: there is no finished run in {place}. Name an experiment's folder, "
            "such as outputs/pima."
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
    draw_figures(figures, store, fork_servers.figures, None)
    write_atomically(file, renderer.render("history.html.j2", timelines=timelines, runs=len(found)))
    return file
