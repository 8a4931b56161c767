"""The `compare` command: what got better or worse from one run to another."""

import os
from pathlib import Path

from runner.analysis.leaderboard import leaderboards
from runner.metrics import registry
from runner.report import changes
from runner.report.render import Renderer
from runner.report.view import ComparisonView
from runner.store import ownership
from runner.workflow.opening import open_run
from runner.workflow.publish import comparison_files
from runner.workflow.rescoring import compared


def compare(
    old: str, new: str, output: str | None, renderer: Renderer
) -> tuple[Path, ComparisonView]:
    (before_folder, before), (after_folder, after) = open_run(old), open_run(new)
    earlier = [spec for board in before.boards for spec in board.metrics]
    for board in after.boards:
        board.metrics = registry.suited([*board.metrics, *earlier], board.target)
    found, _ = compared(
        before,
        after,
        leaderboards(after.boards),
        (_name(old, before_folder), _name(new, after_folder)),
    )
    folder = Path(output).absolute() if output else after_folder / f"against_{before_folder.name}"
    view = changes.view(
        found, *(os.path.relpath(run, folder) for run in (before_folder, after_folder))
    )
    files = {folder / name: content for name, content in comparison_files(view, renderer).items()}
    for file in files:
        ownership.refuse_foreign(file, "comparison")
    for file, content in files.items():
        with ownership.exporting(file, "comparison", after_folder) as stream:
            stream.write(content)
    return folder, view


def _name(given: str, folder: Path) -> str:
    """As it was typed, but without the path of this machine, as a page is sent on."""
    return folder.name if os.path.isabs(given) else os.path.normpath(given)
