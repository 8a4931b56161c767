"""Running work as the numbered jobs of a Hydra launcher, which share a file system."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import cloudpickle
import msgspec

from runner.core.errors import InputError, described
from runner.core.files import write_atomically
from runner.core.fit import Failure
from runner.core.imports import add_import_paths
from runner.execution import local
from runner.planning import tasks
from runner.planning.tasks import Batch, FitResult, Receiver, Work
from runner.processes.fork_server import ForkServer, usable_cores
from runner.processes.worker import Limits
from runner.store.store import Store

Launch = Callable[[Callable[[int], None], int, str], None]
# A job at work touches its log every second.
_SILENCE_SECONDS = 20.0


def _split(work: Work, count: int) -> list[list[Batch]]:
    """Runs of tasks of about equal cost, which keeps most folds and datasets in one job."""
    total = sum(task.estimate for batch in work.batches for task in batch.tasks)
    shards: list[dict[str, Batch]] = [{} for _ in range(count)]
    passed = 0.0
    for batch in work.batches:
        for task in batch.tasks:
            shard = shards[min(count - 1, int(count * (passed + task.estimate / 2) / total))]
            shard.setdefault(batch.preparation, replace(batch, tasks=[])).tasks.append(task)
            passed += task.estimate
    return [list(shard.values()) for shard in shards if shard]


def run(
    work: Work,
    launch: Launch,
    count: int,
    jobs: int | None,
    limits: Limits,
    store: Store,
    folder: Path,
    receive: Receiver,
) -> None:
    """`jobs` is the workers in each launched job, or None for all of its cores."""
    shards = _split(work, count)
    for file in folder.glob("*.log"):  # Those of an earlier run with the same output.
        file.unlink()
    for key, dataset in work.datasets.items():
        write_atomically(folder / f"{key}.input", pickle.dumps(dataset))
    for number, batches in enumerate(shards):
        write_atomically(folder / f"{number}.input", cloudpickle.dumps((batches, work.modules)))
    paths = (*map(os.path.abspath, sys.path), *work.import_paths)
    cause = "its job ended early"
    try:
        launch(partial(_run_there, folder, paths, jobs, limits, store), len(shards), str(folder))
    except Exception as error:
        cause = described(error)
        if not any(folder.glob("*.log")):
            raise InputError(f"hydra/launcher: no job could be started: {cause}") from None
        _outwait(folder)
    finally:
        for file in folder.glob("*.input"):
            file.unlink(missing_ok=True)
    lost = Failure(f"Launcher: the fit did not come back: {cause}")
    for number, batches in enumerate(shards):
        log = folder / f"{number}.log"
        lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
        ended = dict(msgspec.json.decode(line, type=tuple[str, Failure | None]) for line in lines)
        for key in (key for batch in batches for task in batch.tasks for key in task.keys):
            receive(key, ended.get(key, lost) or store.get(key) or lost)


def _outwait(folder: Path) -> None:
    """A launcher gives up at the first job that is lost, while the others are still at work."""
    signs, changed = None, time.monotonic()
    while time.monotonic() - changed < _SILENCE_SECONDS:
        time.sleep(0.2)
        if signs != (now := {file: file.stat().st_mtime_ns for file in folder.glob("*.log")}):
            signs, changed = now, time.monotonic()


class _Withdrawn(Exception):
    pass


def _run_there(
    folder: Path,
    import_paths: tuple[str, ...],
    jobs: int | None,
    limits: Limits,
    store: Store,
    number: int,
) -> None:
    add_import_paths(import_paths)
    order, log = folder / f"{number}.input", folder / f"{number}.log"
    log.touch()
    batches, modules = pickle.loads(order.read_bytes())
    keys = {batch.dataset for batch in batches}
    datasets = {key: pickle.loads((folder / f"{key}.input").read_bytes()) for key in keys}
    fork_server = ForkServer(
        *tasks.modules([task.fit_specs[0] for b in batches for task in b.tasks])
    )
    lock = threading.Lock()

    def save(key: str, outcome: FitResult) -> None:
        if isinstance(outcome, bytes):
            store.put(key, outcome)
        line = msgspec.json.encode((key, None if isinstance(outcome, bytes) else outcome))
        with lock, log.open("ab") as stream:
            stream.write(line + b"\n")

    def show_life() -> None:
        # Launchers leave their jobs running when the run is interrupted; it removes their input.
        if not order.exists():
            raise _Withdrawn
        if abs(time.time() - log.stat().st_mtime) > 1:
            log.touch()

    with closing(fork_server), suppress(_Withdrawn):
        work = Work(datasets, batches, import_paths, modules)
        local.run(work, fork_server, jobs or usable_cores(), limits, save, show_life)
