"""Running work as the numbered jobs of a Hydra launcher, which share a file system."""

import pickle
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cloudpickle
import msgspec

from runner.errors import described
from runner.execution import local, tasks
from runner.execution.nursery import Nursery, usable_cores
from runner.execution.tasks import Batch, Outcome, Receiver, Work
from runner.execution.worker import Limits
from runner.files import write_atomically
from runner.predictions import Failure
from runner.sources import add_import_paths
from runner.store.store import Store

Launch = Callable[[Callable[[int], None], int, str], None]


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
    for key, dataset in work.datasets.items():
        write_atomically(folder / f"{key}.input", pickle.dumps(dataset))
    for number, batches in enumerate(shards):
        write_atomically(folder / f"{number}.input", cloudpickle.dumps(batches))
    cause = "its job ended early"
    try:
        launch(
            partial(_run_there, folder, work.import_paths, jobs, limits, store),
            len(shards),
            str(folder),
        )
    except Exception as error:
        cause = described(error)
    finally:
        for file in folder.glob("*.input"):
            file.unlink()
    lost = Failure(f"Launcher: the fit did not come back: {cause}")
    for number, batches in enumerate(shards):
        log = folder / f"{number}.log"
        lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
        ended = dict(msgspec.json.decode(line, type=tuple[str, Failure | None]) for line in lines)
        for key in (key for batch in batches for task in batch.tasks for key in task.keys):
            receive(key, ended.get(key, lost) or store.get(key) or lost)


def _run_there(
    folder: Path,
    import_paths: tuple[str, ...],
    jobs: int | None,
    limits: Limits,
    store: Store,
    number: int,
) -> None:
    add_import_paths(import_paths)
    batches = pickle.loads((folder / f"{number}.input").read_bytes())
    keys = {batch.dataset for batch in batches}
    datasets = {key: pickle.loads((folder / f"{key}.input").read_bytes()) for key in keys}
    nursery = Nursery(*tasks.modules([task.recipes[0] for b in batches for task in b.tasks]))
    lock = threading.Lock()

    def save(key: str, outcome: Outcome) -> None:
        if isinstance(outcome, bytes):
            store.put(key, outcome)
        with lock, open(folder / f"{number}.log", "ab") as log:
            log.write(
                msgspec.json.encode((key, None if isinstance(outcome, bytes) else outcome)) + b"\n"
            )

    try:
        work = Work(datasets, batches, import_paths)
        local.run(work, nursery, jobs or usable_cores(), limits, save, lambda: None)
    finally:
        nursery.close()
