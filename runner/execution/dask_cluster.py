"""Running work on Dask. Each Dask thread drives a supervisor, so time limits and isolation still hold."""

import atexit
import logging
import os
import pickle
import tempfile
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from runner.core.errors import ExecutionError, InputError, described
from runner.core.fit import Failure
from runner.core.imports import Code, Modules, core_versions, own_code, version_of
from runner.core.keys import digest
from runner.core.redaction import redacted
from runner.execution.supervisor import WorkerSupervisor
from runner.planning import tasks
from runner.planning.tasks import Batch, FitResult, Receiver, Work
from runner.processes.fork_server import ForkServer
from runner.processes.worker import Limits
from runner.specs import ExecutorSpec

# Results come back when a Dask task ends, so one holds no more than this much expected work.
_TASK_SECONDS = 0.5
_TASKS_A_THREAD = 4
_Answer = list[tuple[str, dict[str, FitResult], float]]
"""For each fit of a Dask task: its kind, its outcomes and its seconds."""


@dataclass(frozen=True, eq=False)
class _Job:
    """What every Dask task of a run needs. A Dask worker holds it for as long as the run lives."""

    id: str
    limits: Limits
    libraries: tuple[str, ...]
    versions: dict[str, str]
    files: dict[str, bytes]
    modules: Modules
    preloaded: list[str]


@dataclass(frozen=True)
class _Sealed:
    """A pickle that only a supervisor's process opens, so that no user's code runs in a Dask worker."""

    content: bytes

    def __reduce__(self) -> Any:
        return pickle.loads, (self.content,)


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
    """One run's supervisors and the user's modules, inside one Dask worker."""

    def __init__(self, job: _Job) -> None:
        _refuse_other(_versions(job.libraries), job)
        self._limits, self._modules, self._closed = job.limits, job.modules, False
        self._supervisors: dict[int, WorkerSupervisor] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="foldboard-")
        for name, source in job.files.items():
            file = Path(self._folder.name, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(source)

    def supervisor(self) -> WorkerSupervisor:
        """The calling thread's. Once the run has ended, it runs nothing."""
        supervisor = WorkerSupervisor(
            _fork_server, (self._folder.name,), self._limits, self._modules
        )
        if self._closed:
            supervisor.cancel()
        return self._supervisors.setdefault(threading.get_ident(), supervisor)

    def close(self) -> None:
        with _lock:
            self._closed, supervisors, self._supervisors = True, self._supervisors, {}
        for supervisor in supervisors.values():
            supervisor.cancel()
            supervisor.close()
        self._folder.cleanup()


_fork_server = ForkServer()
atexit.register(_fork_server.close)
_hosts: weakref.WeakKeyDictionary[_Job, _Host] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def _run_there(job: _Job, dataset: bytes, piece: bytes) -> _Answer:
    with _lock:
        if job not in _hosts:
            _hosts[job] = _Host(job)
            # Dask drops the job when its client has gone, even by SIGKILL. That can happen in any
            # thread, so the closing gets one of its own.
            closer = threading.Thread(target=_hosts[job].close, daemon=True)
            weakref.finalize(job, closer.start).atexit = False
        supervisor = _hosts[job].supervisor()
    _fork_server.preload(*job.preloaded)
    batch = pickle.loads(piece)
    batch.tasks = [replace(t, fit_specs=tuple(map(_Sealed, t.fit_specs))) for t in batch.tasks]
    results = supervisor.run(batch, partial(pickle.loads, dataset))
    return [(task.kind, outcomes, seconds) for task, outcomes, seconds in results]


def _end_there(job_id: str) -> None:
    with _lock:
        hosts = [host for job, host in _hosts.items() if job.id == job_id]
    for host in hosts:
        host.close()


@contextmanager
def _client(executor: ExecutorSpec, jobs: int) -> Iterator[Any]:
    try:
        from distributed import Client, LocalCluster
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError(
            "executor=dask needs Foldboard's dask extra: pip install distributed"
        ) from None
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        # Whatever goes wrong is told in one message of ours.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        # Threads are enough: every fit runs in a process of its supervisor.
        address = executor.address or stack.enter_context(
            LocalCluster(
                n_workers=1,
                threads_per_worker=jobs,
                processes=False,
                protocol="tcp://",
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
        )
        where = f"at {redacted(executor.address or '127.0.0.1')} within {executor.wait:g} s"
        try:
            client = stack.enter_context(
                Client(address, timeout=executor.wait, set_as_default=False)
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"executor.address: no Dask scheduler answers {where} "
                f"({redacted(described(error))})."
            ) from None
        try:
            client.wait_for_workers(1, timeout=executor.wait)
        except OSError:
            raise InputError(
                f"executor.address: no worker joined the Dask scheduler {where}. Start one, or "
                "raise executor.wait."
            ) from None
        yield client


def _pieces(work: Work, measured: dict[str, float]) -> Iterator[Batch]:
    """`measured` fills meanwhile. A fit that was never timed may be slow, and goes alone."""
    for batch in sorted(work.batches, key=lambda batch: batch.dataset):
        piece: list[tasks.Task] = []
        seconds = 0.0
        for task in sorted(batch.tasks, key=lambda task: -task.estimate):
            cost = measured.get(task.kind, _TASK_SECONDS)
            if piece and seconds + cost > _TASK_SECONDS:
                yield replace(batch, tasks=piece)
                piece, seconds = [], 0.0
            piece.append(task)
            seconds += cost
        yield replace(batch, tasks=piece)


def _packed(batch: Batch) -> bytes:
    packed = [replace(t, fit_specs=tuple(map(cloudpickle.dumps, t.fit_specs))) for t in batch.tasks]
    return pickle.dumps(replace(batch, tasks=packed))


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
    preloaded = tasks.modules([task.fit_specs[0] for batch in work.batches for task in batch.tasks])
    job = _Job(
        os.urandom(8).hex(),
        limits,
        libraries,
        _versions(libraries),
        code.files,
        work.modules,
        preloaded,
    )
    with _client(executor, jobs) as client:
        try:
            theirs = client.run(_versions, libraries)
        except Exception as error:
            raise InputError(
                f"executor: the Dask workers need Foldboard too ({described(error)})."
            ) from None
        for versions in theirs.values():
            _refuse_other(versions, job)
        running: dict[Any, Batch] = {}
        try:
            _feed(client, job, work, running, executor.wait, receive, tick)
        finally:
            if client.status == "running":
                with suppress(Exception):
                    client.cancel(list(running))
                    client.run(_end_there, job.id, callback_timeout=1)


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise ExecutionError(
            f"The Dask cluster was lost ({described(error)}). Finished fits are kept."
        ) from None


def _feed(
    client: Any,
    job: _Job,
    work: Work,
    running: dict[Any, Batch],
    patience: float,
    receive: Receiver,
    tick: Callable[[], None],
) -> None:
    from distributed import KilledWorker

    submit = partial(client.submit, pure=False)
    measured: dict[str, float] = {}
    pieces = _pieces(work, measured)
    waiting = next(pieces, None)
    ended = threading.Event()
    datasets: dict[str, Any] = {}
    # The results of tasks, not scattered data, so that they outlive the workers that hold them.
    with _asking():
        shared = submit(pickle.loads, pickle.dumps(job))
    seen = time.monotonic()
    while waiting or running:
        with _asking():
            threads = sum(client.nthreads().values())
            while waiting and len(running) < _TASKS_A_THREAD * threads:
                if (key := waiting.dataset) not in datasets:
                    datasets = {key: submit(bytes, pickle.dumps(work.datasets[key]))}
                future = submit(_run_there, shared, datasets[key], _packed(waiting))
                future.add_done_callback(lambda _: ended.set())
                running[future], waiting = waiting, next(pieces, None)
        if threads:
            seen = time.monotonic()
        elif time.monotonic() - seen > patience:
            raise ExecutionError(
                f"The Dask cluster has had no worker for {patience:g} s. Finished fits are kept."
            )
        ended.wait(0.2)
        ended.clear()
        for future in [each for each in running if each.done()]:
            with _asking():
                try:
                    answer: _Answer = future.result(timeout=patience)
                except TimeoutError:
                    continue  # Its worker was lost with the result, and Dask is running it again.
                except KilledWorker as error:
                    failure = Failure("Crash: several Dask workers died running it", str(error))
                    answer = [
                        (task.kind, dict.fromkeys(task.keys, failure), _TASK_SECONDS)
                        for task in running[future].tasks
                    ]
            del running[future]
            for kind, outcomes, seconds in answer:
                measured[kind] = seconds
                for key, outcome in outcomes.items():
                    receive(key, outcome)
        tick()
