"""Opening a finished run, so that its own metrics and models can be imported."""

import os
from pathlib import Path

from runner.core.imports import add_import_paths
from runner.store import runs
from runner.store.record import Run


def open_run(name: str | Path) -> tuple[Path, Run]:
    folder = runs.find(name)
    run = runs.load(folder)
    add_import_paths((os.getcwd(), *run.info.import_paths))
    return folder, run
