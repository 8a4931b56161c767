"""Running fits on this machine's cores."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from runner.core import memory
from runner.core.fit import Entry
from runner.data.table import Dataset
from runner.execution.batches import Batch
from runner.execution.executor import WorkerSetup
from runner.execution.schedule import Schedule
from runner.execution.supervisor import WorkerSupervisor
from runner.models.preprocess import encoded_width
from runner.processes.fork_server import ForkServer


class LocalExecutor:
    """A pool of worker processes, each driven by a thread. They start as work comes for them."""

    def __init__(
        self,
        setup: WorkerSetup,
        dataset: Callable[[str], Dataset],
        fork_server: ForkServer,
        jobs: int,
    ) -> None:
        self._setup, self._dataset, self._fork_server, self._jobs = (
            setup,
            dataset,
            fork_server,
            jobs,
        )
        self._memory = memory.available()
        self._schedule = Schedule(jobs)
        self._drivers: dict[WorkerSupervisor, threading.Thread] = {}
        self._ended: queue.SimpleQueue[dict[str, Entry] | BaseException] = queue.SimpleQueue()

    def submit(self, batches: list[Batch]) -> None:
        for dataset in map(self._dataset, {batch.dataset for batch in batches}):
            # A worker holds the encoded table and, in most estimators, a copy or two of it.
            size = len(dataset.target.y) * max(1, encoded_width(dataset.inputs)) * 8 * 3
            self._schedule.most_workers = max(
                1, min(self._schedule.most_workers, self._memory // size)
            )
        self._schedule.add(batches)
        self._fork_server.preload(*self._setup.preloaded)
        for number in range(
            len(self._drivers), min(self._schedule.most_workers, self._schedule.demand)
        ):
            supervisor = WorkerSupervisor(self._fork_server, self._setup)
            thread = threading.Thread(target=self._drive, args=(number, supervisor), daemon=True)
            self._drivers[supervisor] = thread
            thread.start()

    def _drive(self, number: int, supervisor: WorkerSupervisor) -> None:
        try:
            while batch := self._schedule.take(number):
                threads = self._jobs // max(
                    1, min(self._schedule.most_workers, self._schedule.demand)
                )
                for ended in supervisor.run(batch, partial(self._dataset, batch.dataset), threads):
                    self._schedule.measured(ended.kind, ended.seconds)
                    self._ended.put(ended.entries)
        except BaseException as error:
            self._ended.put(error)
        finally:
            supervisor.close()

    def collect(self, seconds: float) -> list[tuple[str, Entry]]:
        found: list[tuple[str, Entry]] = []
        with suppress(queue.Empty):
            while not isinstance(
                ended := self._ended.get(timeout=0 if found else seconds), BaseException
            ):
                found += ended.items()
            if not found:
                raise ended
            self._ended.put(ended)  # What came before it is to be saved first.
        return found

    def close(self) -> None:
        self._schedule.close()
        for supervisor in self._drivers:
            supervisor.cancel()
        for thread in self._drivers.values():
            thread.join()
