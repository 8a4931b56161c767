"""What runs inside the fork server and inside each worker."""

import contextlib
import faulthandler
import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import types
from multiprocessing.connection import Listener
from typing import Any

import psutil

from runner.core.streams import survive_closed_pipes
from runner.processes import messages

_POSIX = os.name == "posix"
_link: Any = None
_self: Any = None


def serve_forks() -> None:
    """Answer the caller until its pipe closes, as it does even if the caller is killed."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What estimators print must not mix with answers, or with the leaderboard.
    # Only on Linux is it safe to fork after importing the numerical libraries.
    default = "fork" if sys.platform == "linux" else "spawn"
    context: Any = multiprocessing.get_context(os.environ.get("FOLDBOARD_START_METHOD", default))
    workers: dict[int, tuple[Any, Any]] = {}
    try:
        while True:
            verb, *arguments = pickle.load(sys.stdin.buffer)
            if verb == "load":
                for module in arguments[0] if context.get_start_method() == "fork" else ():
                    _load(module)
                continue
            answer: Any = (None, "")
            if verb == "start":
                answer = _start(context, workers, arguments)
            elif arguments[0] in workers:
                answer = _stop(*workers.pop(arguments[0]), arguments[1])
            if verb != "dismiss":
                pickle.dump(answer, answers)
                answers.flush()
    except EOFError, BrokenPipeError:
        pass
    finally:
        for process, _ in workers.values():
            _kill(process)
        for process, _ in workers.values():
            process.join()
        os._exit(0)


def _load(module: str) -> None:
    # scikit-learn 1.9 imports pandas if it can, and never uses it. That is a quarter of the wait
    # before the first fit, so pandas is hidden until a fit spec asks for it.
    hides_pandas = module != "pandas" and "pandas" not in sys.modules
    if hides_pandas:
        sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        with contextlib.suppress(Exception):  # A worker will report it, if it matters.
            importlib.import_module(module)
    finally:
        if hides_pandas:
            del sys.modules["pandas"]


def _start(
    context: Any, workers: dict[int, tuple[Any, Any]], arguments: list[Any]
) -> tuple[int, Any]:
    gc.freeze()  # The collector would otherwise touch, and so copy, every page that is shared.
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(theirs, *arguments))
    process.start()
    theirs.close()
    workers[process.pid] = process, ours
    return process.pid, ours.recv()


def _kill(process: Any) -> None:
    with contextlib.suppress(OSError, psutil.Error):
        if _POSIX:
            os.killpg(process.pid, signal.SIGKILL)
        else:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
    process.kill()


def _stop(process: Any, dumps: Any, trace: bool) -> tuple[int, str]:
    if trace and _POSIX and process.is_alive():
        os.kill(process.pid, signal.SIGUSR1)
        dumps.poll(0.5)
        process.join(0.1)  # The stack is written a line at a time.
    _kill(process)
    process.join()
    stack = os.read(dumps.fileno(), 65536) if _POSIX and dumps.poll() else b""
    dumps.close()
    return process.exitcode, stack.decode(errors="replace").partition("\nExtension modules")[0]


def _work(
    fork_server: Any, secret: bytes, paths: list[str], folder: str, environment: dict[str, str]
) -> None:
    global _link, _self
    if _POSIX:
        os.setpgid(0, 0)
        faulthandler.enable(fork_server.fileno())
        faulthandler.register(signal.SIGUSR1, fork_server.fileno())
    if sys.platform == "linux":
        import ctypes

        # PR_SET_PDEATHSIG: end if the fork server is killed.
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)
    # The fork server's input carries its orders, which a program that a model starts must not read.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    survive_closed_pipes()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = paths
    importlib.invalidate_caches()
    gc.enable()
    # A socket or pipe of this machine, never a port; on Linux one that leaves no file behind.
    address = f"\0foldboard-{os.urandom(12).hex()}" if sys.platform == "linux" else None
    with Listener(address, authkey=secret) as listener:
        fork_server.send(listener.address)
        _link = listener.accept()
    _self = psutil.Process()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            _serve(messages.receive_raw(_link))


def _serve(request: messages.Raw) -> None:
    try:
        function, arguments = messages.decode(request)
        result = function(*arguments)
        if isinstance(result, types.GeneratorType):
            for item in result:
                _tell("item", item)
            result = None
    except Exception as error:
        _tell("error", error)
    else:
        _tell("done", result)


def _tell(kind: str, value: Any) -> None:
    messages.send(_link, (kind, value, _self.memory_info().rss))


def restart_limits() -> None:
    """Tell the caller that a new fit begins, so that its time and memory count from now."""
    if _link is not None:
        _tell("beat", None)
