"""A worker process as its caller sees it: calls that end, whatever the called code does."""

import contextlib
import os
import pkgutil
import signal
import sys
import time
from collections.abc import Generator
from dataclasses import dataclass
from multiprocessing.connection import Client
from typing import Any

import psutil

from runner.core.fit import Failure
from runner.processes import messages
from runner.processes.fork_server import ForkServer


@dataclass(frozen=True)
class Limits:
    """What one fit may take, in seconds and in bytes."""

    timeout: float | None = None
    memory: int | None = None


_UNLIMITED = Limits()


class RemoteFunction:
    """A function by its import path, so that only the worker pays for importing it."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (self._path,)


class WorkerLost(Exception):
    """A worker crashed, or was ended for passing a limit."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Worker:
    """A process in which functions can be called."""

    def __init__(self, fork_server: ForkServer, import_paths: tuple[str, ...] = ()) -> None:
        secret = os.urandom(32)
        paths = list(dict.fromkeys([*map(os.path.abspath, sys.path), *import_paths]))
        self._fork_server = fork_server
        self._pid, address = fork_server.start_worker(secret, paths)
        self._process = psutil.Process(self._pid)
        self._link = Client(address, authkey=secret)

    def call(self, function: RemoteFunction, *arguments: Any, limits: Limits = _UNLIMITED) -> Any:
        stream = self.stream(function, *arguments, limits=limits)
        try:
            while True:
                next(stream)
        except StopIteration as end:
            return end.value

    def stream(
        self, function: RemoteFunction, *arguments: Any, limits: Limits = _UNLIMITED
    ) -> Generator[Any, None, Any]:
        """What a generator yields in the worker. The limits count afresh after each message."""
        try:
            memory = self._process.memory_info().rss if limits.memory else 0
            messages.send(self._link, (function, arguments))
            while True:
                self._wait(limits, memory)
                kind, value, memory = messages.decode(messages.receive_raw(self._link))
                if kind == "item":
                    yield value
                elif kind != "beat":
                    break
        except EOFError, OSError, psutil.Error:
            raise self._lost(None) from None
        if kind == "error":
            raise value
        return value

    def _wait(self, limits: Limits, memory: int) -> None:
        waited, step = 0.0, 0.01 if limits.memory else 0.1
        last = time.monotonic()
        while not self._link.poll(step):
            now = time.monotonic()
            # Time in which this process was suspended is not the fit's.
            waited, last = waited + min(now - last, 1), now
            if limits.timeout and waited > limits.timeout:
                raise self._lost(f"Timeout: the fit ran past timeout={limits.timeout:g} seconds")
            if limits.memory and self._resident() - memory > limits.memory:
                raise self._lost(f"Out of memory: the fit passed memory={limits.memory / 1e6:g}MB")
            if self._process.status() == psutil.STATUS_ZOMBIE and not self._link.poll():
                raise EOFError  # A child of its own holds the connection open.

    def _resident(self) -> int:
        total = int(self._process.memory_info().rss)
        for child in self._process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                total += child.memory_full_info().uss
        return total

    def _lost(self, cause: str | None) -> WorkerLost:
        code, stack = self._fork_server.stop_worker(self._pid, trace=cause is not None)
        self._link.close()
        if cause is None:
            cause = "Crash: the worker process " + (
                "was lost" if code is None else f"exited with status {code}"
            )
            if code is not None and code < 0:
                name = (
                    signal.Signals(-code).name
                    if -code in signal.Signals.__members__.values()
                    else -code
                )
                cause = f"Crash: the worker process was killed by {name}"
                cause += ", most likely for want of memory" if name == "SIGKILL" else ""
        return WorkerLost(Failure(cause, stack, by_chance=True))

    def kill(self) -> None:
        """Safe from any thread: a call under way raises WorkerLost."""
        with contextlib.suppress(psutil.Error):
            self._process.kill()

    def close(self) -> None:
        self._fork_server.dismiss(self._pid)
        self._link.close()
