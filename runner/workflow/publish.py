"""Writing a run's folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.analysis.summary import Analysis
from runner.core.errors import StorageError
from runner.core.files import write_atomically, writing
from runner.processes.fork_server import ForkServer
from runner.report import assemble, records
from runner.report.render import Renderer
from runner.report.view import ComparisonView, ReportView
from runner.store import ownership, runs
from runner.store.store import Store
from runner.workflow.figure_cache import draw_figures

PAGES = (
    "leaderboard.html.j2",
    "leaderboard.md.j2",
    "summary.md.j2",
    "page.html.j2",
    "partials/parts.html.j2",
    "partials/parts.md.j2",
    "partials/dataset.html.j2",
)


@dataclass
class Published:
    """A run whose folder has been written."""

    folder: Path
    analysis: Analysis
    view: ReportView


def comparison_files(
    view: ComparisonView, renderer: Renderer, has_history: bool = False
) -> dict[str, bytes]:
    names = ("comparison.html", "comparison.md")
    return {
        name: renderer.render(f"{name}.j2", comparison=view, has_history=has_history)
        for name in names
    }


def publish(
    analysis: Analysis,
    folder: Path,
    *,
    renderer: Renderer,
    store: Store,
    fork_server: ForkServer,
    jobs: int | None,
    claims: Sequence[str],
    latest: bool,
    has_history: bool = False,
    inputs: Sequence[str] = (),
) -> Published:
    """`claims` are what the run uses of the store. `latest` puts a copy beside the folder too."""
    analysis = analysis.with_info(status=analysis.status)
    view = assemble.report(analysis)
    view.has_history = has_history
    figure_keys = draw_figures(view.figures, store, fork_server, jobs)
    files = {
        "leaderboard.html": renderer.render("leaderboard.html.j2", report=view, folder=""),
        "leaderboard.md": renderer.render("leaderboard.md.j2", report=view, folder=""),
        "summary.md": renderer.render("summary.md.j2", report=view, folder=""),
        **{
            f"{name}.csv": records.as_csv(header, rows)
            for name, (header, rows_of) in records.TABLES.items()
            if (rows := list(rows_of(analysis)))
        },
        **{f"figures/{figure.name}.svg": figure.svg.encode() for figure in view.figures},
        **(comparison_files(view.comparison, renderer, has_history) if view.comparison else {}),
    }
    analysis = analysis.with_info(files=list(files))
    with runs.staged(folder, analysis.info.id, inputs) as stage:
        (stage / "figures").mkdir()
        for name, content in files.items():
            (stage / name).write_bytes(content)
        runs.save(analysis.as_run(), stage)
    with suppress(StorageError):  # The run is whole without it.
        store.claim(analysis.info.id, folder, [*claims, *figure_keys], finished=True)
    if latest:
        markdown = renderer.render("leaderboard.md.j2", report=view, folder=f"{folder.name}/")
        page = renderer.render("leaderboard.html.j2", report=view, folder=f"{folder.name}/")
        summary = renderer.render("summary.md.j2", report=view, folder=f"{folder.name}/")
        _replace_latest(folder / "leaderboard.html", "latest.html", page, "report")
        _replace_latest(folder / "leaderboard.md", "latest.md", markdown, "report")
        _replace_latest(folder / "summary.md", "latest-summary.md", summary, "summary")
    return Published(folder, analysis, view)


def _replace_latest(report: Path, name: str, content: bytes, kind: ownership.Kind) -> None:
    """A file of that name that is no copy of a report is moved aside."""
    home = report.parent.parent
    latest = home / name
    with writing(latest), suppress(FileNotFoundError):  # Another run may be doing the same.
        if latest.is_file() and not ownership.is_ours(latest, kind):
            # One from the user's own template is known by the run that it was copied from.
            text, runs_there = latest.read_bytes(), home.glob(f"*/{report.name}")
            if not any(
                text.replace(f"{file.parent.name}/".encode(), b"") == file.read_bytes()
                for file in runs_there
            ):
                latest.rename(latest.with_stem(f"{latest.stem}-before-{report.parent.name}"))
    write_atomically(latest, content)
