"""One worker at a time running batches, and replaced whenever a fit takes it down."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from runner.core.fit import Entry, Failure
from runner.data.table import Dataset
from runner.execution.batches import Batch, FitGroup
from runner.execution.executor import WorkerSetup
from runner.processes.fork_server import ForkServer
from runner.processes.worker import RemoteFunction, Worker, WorkerLost

_SET_UP, _KEEP, _RUN = (
    RemoteFunction(f"runner.execution.fitting:{name}") for name in ("set_up", "keep", "run")
)
_CELLS_HELD = 20_000_000


class Ended(NamedTuple):
    """The results of one group of fits, by key, and how long that kind of group takes."""

    entries: dict[str, Entry]
    kind: str
    seconds: float


class WorkerSupervisor:
    """Drives one worker, and watches its time and memory. Every executor uses these."""

    def __init__(self, fork_server: ForkServer, setup: WorkerSetup) -> None:
        self._fork_server, self._setup = fork_server, setup
        self._worker: Worker | None = None
        self._held: dict[str, int] = {}
        self._cancelled = False

    def run(
        self, batch: Batch, dataset: Callable[[], Dataset], threads: int = 1
    ) -> Iterator[Ended]:
        """If it is cancelled, it ends early and blames no fit."""
        left, limits = list(batch.groups), self._setup.limits
        while left and not self._cancelled:
            try:
                worker = self._ready(batch.dataset, dataset)
                sent = replace(batch, groups=list(left))
                for result, seconds in worker.stream(_RUN, sent, threads, limits=limits):
                    yield _settle(left, result, seconds)
            except WorkerLost as lost:
                self._worker = None
                if not self._cancelled and left:
                    yield _settle(left, lost.failure, limits.timeout or 1)

    def _ready(self, key: str, dataset: Callable[[], Dataset]) -> Worker:
        if self._worker is None:
            self._worker, self._held = Worker(self._fork_server, self._setup.import_paths), {}
            self._worker.call(_SET_UP, self._setup)
        if self._cancelled:
            self._worker.kill()
        if key not in self._held:
            forget = list(self._held) if sum(self._held.values()) > _CELLS_HELD else []
            data = dataset()
            self._worker.call(_KEEP, key, data, forget)
            self._held = ({} if forget else self._held) | {key: data.cells}
        return self._worker

    def cancel(self) -> None:
        """Safe from any thread."""
        self._cancelled = True
        if worker := self._worker:
            worker.kill()

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()


def _settle(left: list[FitGroup], result: list[bytes] | Failure, seconds: float) -> Ended:
    group = left.pop(0)
    if not isinstance(result, Failure):
        return Ended(dict(zip(group.keys, result, strict=True)), group.kind, seconds)
    if len(group.keys) > 1:  # Only the largest has failed; the smaller ones get a fit of their own.
        left.append(group.without_largest())
    return Ended({group.keys[0]: result}, group.kind, seconds)
