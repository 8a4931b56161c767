"""Writing a run's folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.analysis.outcome import Outcome
from runner.errors import StorageError
from runner.execution.nursery import Nurseries
from runner.files import write_atomically
from runner.report import assemble, records
from runner.report.render import Renderer
from runner.report.view import ComparisonView, ReportView
from runner.store import runs
from runner.store.store import Store
from runner.workflow.painting import paint

PAGES = (
    "leaderboard.html.j2",
    "leaderboard.md.j2",
    "page.html.j2",
    "partials/parts.html.j2",
    "partials/parts.md.j2",
    "partials/dataset.html.j2",
)


@dataclass
class Published:
    folder: Path
    outcome: Outcome
    view: ReportView


def comparison_files(view: ComparisonView, renderer: Renderer) -> dict[str, bytes]:
    names = ("comparison.html", "comparison.md")
    return {name: renderer.render(f"{name}.j2", comparison=view) for name in names}


def publish(
    outcome: Outcome,
    folder: Path,
    renderer: Renderer,
    store: Store,
    nurseries: Nurseries,
    jobs: int | None,
    keys: Sequence[str],
    latest: bool,
) -> Published:
    """`keys` are the run's entries in the store. `latest` puts a copy beside the folder too."""
    info = outcome.run.info
    info.status = outcome.status
    view = assemble.report(outcome)
    figure_keys = paint(view.figures, store, nurseries.figures, jobs)
    files = {
        "leaderboard.html": renderer.render("leaderboard.html.j2", report=view),
        "leaderboard.md": renderer.render("leaderboard.md.j2", report=view, folder=""),
        "scores.csv": records.as_csv(records.SCORES, records.scores(outcome.boards)),
        "leaderboard.csv": records.as_csv(records.LEADERBOARD, records.leaderboard(outcome.boards)),
        **{f"figures/{figure.name}.svg": figure.svg.encode() for figure in view.figures},
        **(comparison_files(view.comparison, renderer) if view.comparison else {}),
    }
    info.files = list(files)
    with runs.staged(folder) as stage:
        (stage / "figures").mkdir()
        for name, content in files.items():
            (stage / name).write_bytes(content)
        runs.save(outcome.run, stage)
    with suppress(StorageError):  # The run is whole without it.
        store.claim(info.id, folder, [*keys, *figure_keys], finished=True)
    if latest:
        markdown = renderer.render("leaderboard.md.j2", report=view, folder=f"{folder.name}/")
        write_atomically(folder.parent / "latest.html", files["leaderboard.html"])
        write_atomically(folder.parent / "latest.md", markdown)
    return Published(folder, outcome, view)
