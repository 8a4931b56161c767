"""A clean process that imports the heavy libraries once, and starts workers from itself.

The caller's process will not do: a child forked after OpenMP has run hangs, and multiprocessing's
own fork server runs the caller's script again. This module stays light, so that the command line
can start the fork server first and let it import while the config is read.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from typing import Any

from runner.core.errors import ExecutionError

_ONE_THREAD = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_BOOT = (
    "import gc, pickle, sys; gc.disable(); sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from runner.processes.child import serve_forks; serve_forks()"
)


def usable_cores() -> int:
    from joblib import cpu_count  # It knows of affinity masks and container quotas.

    return int(cpu_count())


class ForkServer:
    """The process starts on first use, and again if it is lost."""

    def __init__(self, *modules: str) -> None:
        self._modules = list(modules)
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()
        self._has_started_workers = False

    def _send(self, message: Any) -> None:
        assert self._process and self._process.stdin
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def preload(self, *modules: str) -> None:
        """Start importing, without waiting for it."""
        with self._lock, contextlib.suppress(OSError):
            new = [module for module in modules if module not in self._modules]
            self._modules += new
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOT],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=_environment(),
                    start_new_session=True,  # Ctrl-C is for the caller to handle.
                )
                self._has_started_workers = False
                self._send(
                    [
                        *map(os.path.abspath, sys.path),
                        os.path.dirname(os.path.dirname(os.path.dirname(__file__))),
                    ]
                )
                new = self._modules
            if new:
                self._send(("load", new))

    def _ask(self, *message: Any) -> Any:
        with self._lock:
            try:
                if self._process is None or self._process.stdout is None:
                    raise EOFError
                self._send(message)
                return pickle.load(self._process.stdout)
            except BaseException as error:
                self.close()  # An answer that is left unread would be taken for the next one's.
                if isinstance(error, OSError | EOFError):
                    raise ExecutionError("The process that starts workers has ended.") from None
                raise

    def start_worker(self, secret: bytes, paths: list[str]) -> tuple[int, Any]:
        """The worker's process id, and the address at which it waits."""
        with self._lock:
            self.preload()
            started = self._ask("start", secret, paths, os.getcwd(), _environment())
            self._has_started_workers = True
            return started[0], started[1]

    def stop_worker(self, pid: int, trace: bool = False) -> tuple[int | None, str]:
        """End a worker and its children. Returns its exit code and any stack that it dumped."""
        try:
            code, stack = self._ask("stop", pid, trace)
        except ExecutionError:
            return None, ""
        return code, stack

    def dismiss(self, pid: int) -> None:
        """End a worker and its children, without waiting for it."""
        with self._lock, contextlib.suppress(OSError, ValueError):
            if self._process is not None:
                self._send(("dismiss", pid, False))

    def close(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        assert process.stdin and process.stdout
        if not self._has_started_workers:
            process.kill()
        with contextlib.suppress(OSError):
            process.stdin.close()
        try:
            process.wait(1)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        process.stdout.close()


def _environment() -> dict[str, str]:
    return dict(os.environ) | dict.fromkeys(_ONE_THREAD, "1")


class ForkServers:
    """One for fits and one for figures, which import side by side with the caller."""

    def __init__(self) -> None:
        # What scikit-learn itself imports, and takes most of its time for.
        self.fits = ForkServer("scipy.stats")
        self.figures = ForkServer("runner.report.drawing")

    def close(self) -> None:
        self.fits.close()
        self.figures.close()
