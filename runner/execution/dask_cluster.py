"""Running fits on Dask. Each Dask thread drives a worker process, so limits and isolation hold."""

import atexit
import logging
import os
import pickle
import tempfile
import threading
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from runner.core.errors import ExecutionError, InputError, described
from runner.core.fit import Entry, Failure
from runner.core.imports import core_versions, foldboard_source, version_of
from runner.core.keys import digest
from runner.core.redaction import redacted
from runner.data.table import Dataset
from runner.execution.batches import Batch, in_pieces
from runner.execution.executor import WorkerSetup
from runner.execution.supervisor import Ended, WorkerSupervisor
from runner.processes.fork_server import ForkServer
from runner.specs import ExecutorSpec

_PIECES_A_THREAD = 4


@dataclass(frozen=True, eq=False)
class _RunSetup:
    """What every Dask task of a run needs. A Dask worker holds it for as long as the run lives."""

    id: str
    setup: WorkerSetup
    versions: dict[str, str]


def _versions(libraries: tuple[str, ...]) -> dict[str, str]:
    versions = core_versions() | {name: version_of(name) or "none" for name in libraries}
    versions["python"] = versions["python"].rpartition(".")[0]
    versions["foldboard"] += (
        "+" + digest(foldboard_source("core/*.py", "models/*.py", "execution/*.py"))[:7]
    )
    return versions


def _refuse_other(versions: dict[str, str], job: _RunSetup) -> None:
    for name, ours in job.versions.items():
        if versions[name] != ours:
            raise InputError(
                f"executor: a Dask worker has {name} {versions[name]}, and this machine {ours}. "
                "Scores depend on versions, so install the same on both."
            )


class _Host:
    """One run's supervisors and the user's modules, inside one Dask worker."""

    def __init__(self, job: _RunSetup) -> None:
        _refuse_other(_versions(tuple(job.setup.code.libraries)), job)
        self._supervisors: dict[int, WorkerSupervisor] = {}
        self._folder, self._closed = tempfile.TemporaryDirectory(prefix="foldboard-"), False
        self._setup = replace(job.setup, import_paths=(self._folder.name,), elsewhere=True)
        for source in job.setup.code.modules.values():
            file = Path(self._folder.name, source.name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(source.text)

    def supervisor(self) -> WorkerSupervisor:
        """The calling thread's. Once the run has ended, it runs nothing."""
        supervisor = WorkerSupervisor(_fork_server, self._setup)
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
_hosts: weakref.WeakKeyDictionary[_RunSetup, _Host] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def _run_there(job: _RunSetup, dataset: bytes, piece: bytes) -> list[Ended]:
    with _lock:
        if job not in _hosts:
            _hosts[job] = _Host(job)
            # Dask drops the job when its client has gone, even by SIGKILL. That can happen in any
            # thread, so the closing gets one of its own.
            closer = threading.Thread(target=_hosts[job].close, daemon=True)
            weakref.finalize(job, closer.start).atexit = False
        supervisor = _hosts[job].supervisor()
    _fork_server.preload(*job.setup.preloaded)
    batch = pickle.loads(piece)
    return list(supervisor.run(batch, partial(pickle.loads, dataset)))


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


class DaskExecutor:
    """Sends pieces of batches to a Dask cluster as its threads come free."""

    def __init__(
        self, setup: WorkerSetup, dataset: Callable[[str], Dataset], spec: ExecutorSpec, jobs: int
    ) -> None:
        libraries = tuple(setup.code.libraries)
        self._job = _RunSetup(os.urandom(8).hex(), setup, _versions(libraries))
        self._dataset, self._patience = dataset, spec.wait
        self._waiting: deque[Iterator[Batch]] = deque()
        self._running: dict[Any, Batch] = {}
        self._measured: dict[str, float] = {}
        self._sent: dict[str, Any] = {}
        self._one_ended, self._worker_seen = threading.Event(), time.monotonic()
        with ExitStack() as stack:
            self._client = stack.enter_context(_client(spec, jobs))
            try:
                theirs = self._client.run(_versions, libraries)
            except Exception as error:
                raise InputError(
                    f"executor: the Dask workers need Foldboard too ({described(error)})."
                ) from None
            for versions in theirs.values():
                _refuse_other(versions, self._job)
            # The result of a task, not scattered data, so that it outlives the worker that holds
            # it.
            with _asking():
                self._shared_job = self._client.submit(
                    pickle.loads, pickle.dumps(self._job), pure=False
                )
            self._connection = stack.pop_all()

    def submit(self, batches: list[Batch]) -> None:
        in_order = sorted(batches, key=lambda batch: batch.dataset)
        self._waiting += (in_pieces(batch, self._measured) for batch in in_order)

    def _send(self, most: int) -> None:
        submit = partial(self._client.submit, pure=False)
        while self._waiting and len(self._running) < most:
            if (piece := next(self._waiting[0], None)) is None:
                self._waiting.popleft()
                continue
            if piece.dataset not in self._sent:
                self._sent[piece.dataset] = submit(
                    bytes, pickle.dumps(self._dataset(piece.dataset))
                )
            packed = pickle.dumps(piece.sealed())
            future = submit(_run_there, self._shared_job, self._sent[piece.dataset], packed)
            future.add_done_callback(lambda _: self._one_ended.set())
            self._running[future] = piece

    def collect(self, seconds: float) -> list[tuple[str, Entry]]:
        if not any(future.done() for future in self._running):
            with _asking():
                threads = sum(self._client.nthreads().values())
                self._send(_PIECES_A_THREAD * threads)
            if threads:
                self._worker_seen = time.monotonic()
            elif time.monotonic() - self._worker_seen > self._patience:
                raise ExecutionError(
                    f"The Dask cluster has had no worker for {self._patience:g} s. Finished "
                    "fits are kept."
                )
            self._one_ended.wait(seconds)
        self._one_ended.clear()
        found: list[tuple[str, Entry]] = []
        for future in [future for future in self._running if future.done()]:
            found += self._results_of(future)
        return found

    def _results_of(self, future: Any) -> list[tuple[str, Entry]]:
        from distributed import KilledWorker

        with _asking():
            try:
                answer: list[Ended] = future.result(timeout=self._patience)
            except TimeoutError:
                return []  # Its worker was lost with the result, and Dask is running it again.
            except KilledWorker as error:
                failure = Failure(
                    "Crash: several Dask workers died running it", str(error), by_chance=True
                )
                return [(key, failure) for key in self._running.pop(future).keys]
        del self._running[future]
        self._measured |= {ended.kind: ended.seconds for ended in answer}
        return [pair for ended in answer for pair in ended.entries.items()]

    def close(self) -> None:
        with self._connection, suppress(Exception):
            if self._client.status == "running":
                self._client.cancel(list(self._running))
                self._client.run(_end_there, self._job.id, callback_timeout=1)
