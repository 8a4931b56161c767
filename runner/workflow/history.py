"""The `history` command: an experiment's scores and ranks over time."""

import os
import urllib.parse
from pathlib import Path

from runner.core.errors import InputError
from runner.processes.fork_server import ForkServers
from runner.report import history, records
from runner.report.render import Renderer
from runner.store import ownership, runs
from runner.store.store import Store
from runner.workflow.figure_cache import draw_figures


def is_wanted(home: Path, is_compared: bool) -> bool:
    """Whether a run is to write its experiment's history anew. It leaves the user's files alone."""
    files: dict[Path, ownership.Kind] = {
        home / "history.html": "history",
        home / "history.csv": "history table",
    }
    present = [ownership.is_ours(file, kind) for file, kind in files.items() if file.exists()]
    return all(present) and bool(present or is_compared)


def history_page(
    place: str, *, output: str | None, renderer: Renderer, store: Store, fork_servers: ForkServers
) -> Path:
    folder = Path(place).absolute()
    found = runs.under(folder, *(inner for inner in folder.glob("[!.]*") if inner.is_dir()))
    if not found:
        raise InputError(
            f"history: there is no finished run in {place}. Name an experiment's folder, "
            "such as outputs/pima."
        )
    file = Path(output or folder).absolute()
    file = file if file.suffix == ".html" else file / "history.html"
    ownership.refuse_foreign(file, "history")
    ownership.refuse_foreign(file.with_suffix(".csv"), "history table")
    links = [
        Path(os.path.relpath(run / "leaderboard.html", file.parent.resolve())) for run, _ in found
    ]
    groups = history.grouped(
        [
            (run.name, urllib.parse.quote(link.as_posix()), info)
            for link, (run, info) in zip(links, found, strict=True)
        ]
    )
    timelines = history.timelines(groups)
    figures = [f for timeline in timelines for metric in timeline.metrics for f in metric.figures]
    for number, figure in enumerate(figures):
        figure.name = f"{number}-{figure.name}"
    draw_figures(figures, store, fork_servers.figures, None)
    with ownership.exporting(file, "history") as stream:
        stream.write(renderer.render("history.html.j2", timelines=timelines, runs=len(found)))
    with ownership.exporting(file.with_suffix(".csv"), "history table") as stream:
        stream.write(records.as_csv(history.COLUMNS, history.records(groups)))
    return file
