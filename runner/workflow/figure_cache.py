"""Getting figures drawn: from the store if unchanged, else by several workers at once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, Literal

import msgspec

from runner.core.errors import ExecutionError, StorageError
from runner.core.imports import foldboard_source, version_of
from runner.core.keys import digest
from runner.processes.fork_server import ForkServer, usable_cores
from runner.processes.worker import RemoteFunction, Worker, WorkerLost
from runner.report.chart import Chart
from runner.report.view import Figure
from runner.store import blob
from runner.store.store import Store

_MOST_WORKERS = 8


def draw_figures(
    figures: Sequence[Figure], store: Store, fork_server: ForkServer, jobs: int | None
) -> list[str]:
    """Fill in each figure's SVG, and return their keys in the store."""
    keys, drawings = drawn([figure.chart for figure in figures], "svg", store, fork_server, jobs)
    for figure, svg in zip(figures, drawings, strict=True):
        figure.svg = svg
    return keys


def drawn(
    charts: Sequence[Chart],
    kind: Literal["svg", "pdf"],
    store: Store,
    fork_server: ForkServer,
    jobs: int | None = None,
) -> tuple[list[str], list[Any]]:
    """Each chart's key in the store, and its drawing."""
    code = digest(
        kind, version_of("matplotlib"), foldboard_source("report/drawing.py", "report/escaping.py")
    )
    keys = ["figures/" + digest(code, msgspec.msgpack.encode(chart)) for chart in charts]
    by_key = dict(zip(keys, charts, strict=True))
    done = {key: blob.unpack(key, stored) for key in by_key if (stored := store.get(key))}
    waiting = [key for key in by_key if key not in done]

    def draw() -> None:
        with closing(Worker(fork_server)) as worker, suppress(IndexError):
            while True:
                key = waiting.pop()
                done[key] = worker.call(
                    RemoteFunction(f"runner.report.drawing:{kind}"), by_key[key]
                )
                with suppress(StorageError):  # Only a saving for next time is lost.
                    store.put(key, blob.pack(key, done[key]))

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
    return keys, [done[key] for key in keys]
