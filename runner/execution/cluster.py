"""Running work on Dask. Each Dask thread drives a lane, so time limits and isolation still hold."""

import atexit
import logging
import os
import pickle
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from runner.errors import ExecutionError, InputError, described
from runner.execution import tasks
from runner.execution.lane import Lane
from runner.execution.nursery import Nursery
from runner.execution.tasks import Batch, Outcome, Receiver, Work
from runner.execution.worker import Limits
from runner.predictions import Failure, digest
from runner.redaction import redacted
from runner.sources import Code, core_versions, own_code, version_of
from runner.specs import ExecutorSpec

# Results come back when a Dask task ends, so one holds no more than this much expected work.
_TASK_SECONDS = 0.5
_TASKS_A_THREAD = 4


@dataclass(frozen=True)
class _Job:
    """What every Dask task of a run carries."""

    id: str
    limits: Limits
    libraries: tuple[str, ...]
    versions: dict[str, str]
    files: dict[str, bytes]


def _versions(libraries: tuple[str, ...]) -> dict[str, str]:
    versions = core_versions() | {name: version_of(name) or "none" for name in libraries}
    versions["python"] = versions["python"].rpartition(".")[0]
    versions["foldboard"] += (
        "+" + digest(own_code("models/*.py", "execution/*.py", "metrics/*.py"))[:7]
    )
    return versions


def _refuse_other(versions: dict[str, str], job: _Job) -> None:
    for name, ours in job.versions.items():
        if versions[name] != ours:
            raise InputError(
                f"executor: a Dask worker has {name} {versions[name]}, and this machine {ours}. "
                "Scores depend on versions, so install the same on both."
            )


class _Host:
    """One run's lanes and the user's modules, inside one Dask worker."""

    nursery = Nursery()
    hosts: dict[str, "_Host"] = {}
    lock = threading.Lock()

    def __init__(self, job: _Job) -> None:
        _refuse_other(_versions(job.libraries), job)
        self.lanes: dict[int, Lane] = {}
        self.folder = tempfile.TemporaryDirectory(prefix="foldboard-")
        for name, source in job.files.items():
            file = Path(self.folder.name, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(source)


atexit.register(_Host.nursery.close)


def _run_there(job: _Job, modules: list[str], batch: bytes, dataset: bytes) -> dict[str, Outcome]:
    with _Host.lock:
        if job.id not in _Host.hosts:
            _Host.hosts[job.id] = _Host(job)
        host = _Host.hosts[job.id]
        lane = Lane(_Host.nursery, (host.folder.name,), job.limits)
        lane = host.lanes.setdefault(threading.get_ident(), lane)
    _Host.nursery.wake(*modules)
    results = lane.run(pickle.loads(batch), partial(pickle.loads, dataset))
    return {key: outcome for _, outcomes, _ in results for key, outcome in outcomes.items()}


def _end_there(job_id: str) -> None:
    if host := _Host.hosts.pop(job_id, None):
        for lane in host.lanes.values():
            lane.cancel()
            lane.close()
        host.folder.cleanup()


@contextmanager
def _client(executor: ExecutorSpec, jobs: int) -> Iterator[Any]:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError(
            "executor=dask needs Foldboard's dask extra: pip install distributed"
        ) from None
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        # Threads are enough: every fit runs in a process of its lane.
        address = executor.address or stack.enter_context(
            LocalCluster(
                n_workers=1,
                threads_per_worker=jobs,
                processes=False,
                protocol="tcp://",
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(
                Client(address, timeout=executor.wait, set_as_default=False)
            )
            client.wait_for_workers(1, timeout=executor.wait)
        except (OSError, ValueError) as error:
            raise InputError(
                f"executor.address: no Dask scheduler with a worker answers at "
                f"{redacted(str(executor.address))} within {executor.wait:g} s ({described(error)})."
            ) from None
        yield client


def _pieces(work: Work) -> Iterator[Batch]:
    for batch in sorted(work.batches, key=lambda batch: batch.dataset):
        piece: list[tasks.Task] = []
        for task in sorted(batch.tasks, key=lambda task: -task.estimate):
            if piece and sum(each.estimate for each in (*piece, task)) > _TASK_SECONDS:
                yield replace(batch, tasks=piece)
                piece = []
            piece.append(task)
        yield replace(batch, tasks=piece)


def run(
    work: Work,
    executor: ExecutorSpec,
    jobs: int,
    limits: Limits,
    code: Code,
    receive: Receiver,
    tick: Callable[[], None],
) -> None:
    libraries = tuple(code.libraries)
    job = _Job(os.urandom(8).hex(), limits, libraries, _versions(libraries), code.files)
    with _client(executor, jobs) as client:
        try:
            theirs = client.run(_versions, libraries)
        except Exception as error:
            raise InputError(
                f"executor: the Dask workers need Foldboard too ({described(error)})."
            ) from None
        for versions in theirs.values():
            _refuse_other(versions, job)
        try:
            _feed(client, job, work, executor.wait, receive, tick)
        finally:
            with suppress(Exception):
                client.run(_end_there, job.id, callback_timeout=1)


def _feed(
    client: Any, job: _Job, work: Work, patience: float, receive: Receiver, tick: Callable[[], None]
) -> None:
    from distributed import KilledWorker, wait

    modules = tasks.modules([task.recipes[0] for batch in work.batches for task in batch.tasks])
    waiting = list(_pieces(work))[::-1]
    running: dict[Any, Batch] = {}
    datasets: dict[str, Any] = {}
    seen = time.monotonic()
    while waiting or running:
        try:
            threads = sum(client.nthreads().values())
        except Exception as error:
            raise ExecutionError(f"The Dask scheduler was lost ({described(error)}).") from None
        if threads:
            seen = time.monotonic()
        elif time.monotonic() - seen > patience:
            raise ExecutionError(f"The Dask cluster has had no worker for {patience:g} s.")
        while waiting and len(running) < _TASKS_A_THREAD * threads:
            batch = waiting.pop()
            if batch.dataset not in datasets:
                # A task's result, not scattered data, so that it outlives the workers that hold it.
                datasets = {
                    batch.dataset: client.submit(
                        bytes, pickle.dumps(work.datasets[batch.dataset]), pure=False
                    )
                }
            future = client.submit(
                _run_there,
                job,
                modules,
                cloudpickle.dumps(batch),
                datasets[batch.dataset],
                pure=False,
            )
            running[future] = batch
        with suppress(TimeoutError):
            wait(
                list(running), timeout=0.2, return_when="FIRST_COMPLETED"
            ) if running else time.sleep(0.2)
        for future in [each for each in running if each.done()]:
            batch = running.pop(future)
            try:
                outcomes = future.result(timeout=patience)
            except InputError:
                raise
            except KilledWorker as error:
                failure = Failure("Crash: several Dask workers died while running it", str(error))
                outcomes = {key: failure for task in batch.tasks for key in task.keys}
            except Exception as error:
                raise ExecutionError(f"The Dask cluster failed ({described(error)}).") from None
            for key, outcome in outcomes.items():
                receive(key, outcome)
        tick()
