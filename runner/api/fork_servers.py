"""Keeping the libraries imported between one call from Python and the next."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from runner.processes.fork_server import ForkServers

_IDLE_SECONDS = 600


class _IdleForkServers:
    """Fork servers that stay for a while after a call, so that the next does not import again."""

    def __init__(self) -> None:
        self._idle: dict[ForkServers, threading.Timer] = {}
        self._lock = threading.Lock()

    @contextmanager
    def lent(self) -> Iterator[ForkServers]:
        with self._lock:
            fork_servers, timer = self._idle.popitem() if self._idle else (ForkServers(), None)
        if timer:
            timer.cancel()
        try:
            yield fork_servers
        finally:
            timer = threading.Timer(_IDLE_SECONDS, self.close)
            timer.daemon = True
            timer.start()
            with self._lock:
                self._idle[fork_servers] = timer

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.popitem()[0].close()


idle_fork_servers = _IdleForkServers()
atexit.register(idle_fork_servers.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=idle_fork_servers.__init__)  # type: ignore[misc]
