"""One worker at a time running batches, and replaced whenever a fit takes it down."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from runner.core.fit import Failure
from runner.core.imports import Modules
from runner.data.table import Dataset
from runner.planning.tasks import Batch, FitResult, Task
from runner.processes.fork_server import ForkServer
from runner.processes.worker import Limits, RemoteFunction, Worker, WorkerLost

_KEEP, _RUN = (
    RemoteFunction("runner.execution.fitting:keep"),
    RemoteFunction("runner.execution.fitting:run"),
)
_PIN = RemoteFunction("runner.core.imports:pin")
_CELLS_HELD = 20_000_000


class WorkerSupervisor:
    def __init__(
        self,
        fork_server: ForkServer,
        import_paths: tuple[str, ...],
        limits: Limits,
        modules: Modules | None = None,
    ) -> None:
        self._fork_server, self._import_paths, self._limits = fork_server, import_paths, limits
        self._modules = modules
        self._worker: Worker | None = None
        self._held: dict[str, int] = {}
        self._cancelled = False

    def run(
        self, batch: Batch, dataset: Callable[[], Dataset], threads: int = 1
    ) -> Iterator[tuple[Task, dict[str, FitResult], float]]:
        """Each task with its outcomes and seconds. If cancelled, it ends early and blames none."""
        left = list(batch.tasks)
        while left and not self._cancelled:
            try:
                worker = self._ready(batch.dataset, dataset)
                sent = replace(batch, tasks=list(left))
                for outcome, seconds in worker.stream(_RUN, sent, threads, limits=self._limits):
                    yield *_settle(left, outcome), seconds
            except WorkerLost as lost:
                self._worker = None
                if not self._cancelled and left:
                    yield *_settle(left, lost.failure), self._limits.timeout or 1

    def _ready(self, key: str, dataset: Callable[[], Dataset]) -> Worker:
        if self._worker is None:
            self._worker, self._held = Worker(self._fork_server, self._import_paths), {}
            if self._modules:
                self._worker.call(_PIN, self._modules)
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


def _settle(left: list[Task], outcome: list[bytes] | Failure) -> tuple[Task, dict[str, FitResult]]:
    task = left.pop(0)
    if not isinstance(outcome, Failure):
        return task, dict(zip(task.keys, outcome, strict=True))
    if len(task.keys) > 1:
        # Only the largest has failed; the smaller ones get a fit of their own.
        left.append(replace(task, fit_specs=task.fit_specs[1:], keys=task.keys[1:]))
    return task, {task.keys[0]: outcome}
