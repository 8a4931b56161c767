"""Getting figures drawn: from the store if unchanged, else by several workers at once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import msgspec

from runner.core.errors import ExecutionError, StorageError
from runner.core.imports import foldboard_source, version_of
from runner.core.keys import digest
from runner.processes.fork_server import ForkServer, usable_cores
from runner.processes.worker import RemoteFunction, Worker, WorkerLost
from runner.report.view import Figure
from runner.store import blob
from runner.store.store import Store

_DRAW = RemoteFunction("runner.report.drawing:draw")
_MOST_WORKERS = 8


def draw_figures(
    figures: Sequence[Figure], store: Store, fork_server: ForkServer, jobs: int | None
) -> list[str]:
    """Fill in each figure's SVG, and return their keys in the store."""
    code = digest(
        version_of("matplotlib"), foldboard_source("report/drawing.py", "report/escaping.py")
    )
    keys = ["figures/" + digest(code, msgspec.msgpack.encode(figure.chart)) for figure in figures]
    waiting = []
    for key, figure in zip(keys, figures, strict=True):
        if stored := store.get(key):
            figure.svg = blob.unpack(key, stored)
        else:
            waiting.append((key, figure))

    def draw() -> None:
        with closing(Worker(fork_server)) as worker, suppress(IndexError):
            while True:
                key, figure = waiting.pop()
                figure.svg = worker.call(_DRAW, figure.chart)
                with suppress(StorageError):  # Only a saving for next time is lost.
                    store.put(key, blob.pack(key, figure.svg))

    if waiting:
        count = min(jobs or usable_cores(), len(waiting), _MOST_WORKERS)
        with ThreadPoolExecutor(count) as threads:
            try:
                for future in [threads.submit(draw) for _ in range(count)]:
                    future.result()
            except WorkerLost as lost:
                raise ExecutionError(f"Drawing a figure failed. {lost}.") from None
            finally:
                waiting.clear()
    return keys
