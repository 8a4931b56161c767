"""The `history` command: an experiment's scores and ranks over time."""

import os
import urllib.parse
from pathlib import Path

from runner.core.errors import InputError
from runner.processes.fork_server import ForkServers
from runner.report import history
from runner.report.render import Renderer
from runner.store import ownership, runs
from runner.store.store import Store
from runner.workflow.figure_cache import draw_figures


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
    with ownership.exporting(file, "history") as stream:
        stream.write(renderer.render("history.html.j2", timelines=timelines, runs=len(found)))
    return file
