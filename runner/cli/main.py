"""The command line's entry: it picks the command, and turns errors into exit statuses."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from types import FrameType
from typing import NoReturn

from runner.cli import arguments
from runner.core.errors import ExecutionError, InputError, StorageError
from runner.core.streams import survive_closed_pipes
from runner.processes.fork_server import ForkServers

REFUSED, BROKEN, INTERRUPTED = 2, 1, 130


def start() -> NoReturn:
    """Run as a program."""
    # Our own arithmetic is small, and idle BLAS threads would spin on the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # Imports make many objects, and hardly any garbage.
    survive_closed_pipes()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    with closing(ForkServers()) as fork_servers:
        status = main(sys.argv[1:], fork_servers)
    gc.freeze()  # Spares the interpreter a last sweep of all that was imported.
    sys.exit(status)


def _interrupt(number: int, frame: FrameType | None) -> None:
    for ignored in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, signal.SIG_IGN)  # A second Ctrl-C must not cut the tidying short.
    raise KeyboardInterrupt


def main(words: Sequence[str], fork_servers: ForkServers) -> int:
    try:
        call = arguments.parse(words)
        if call.command in ("run", "check"):
            fork_servers.fits.preload()
        from runner.cli import commands

        return commands.COMMANDS[call.command](call, fork_servers)
    except InputError as error:
        return _complain(f"Error: {error}", REFUSED)
    except (StorageError, ExecutionError) as error:
        return _complain(f"Error: {error}", BROKEN)
    except KeyboardInterrupt:
        return _complain(
            "Interrupted. Finished fits are kept: run the same command to go on.", INTERRUPTED
        )


def _complain(text: str, status: int) -> int:
    from runner.report.escaping import printable

    print(printable(text, lines=True), file=sys.stderr)
    return status
