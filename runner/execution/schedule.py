"""Which fits a worker takes next: the longest first, and those of the fold it has prepared."""

import threading
import time
from collections import deque
from dataclasses import dataclass, replace

from runner.planning.tasks import Batch, Task

# Quick fits travel together, so that a worker does not wait for each.
_HANDFUL_SECONDS = 0.03
# Helping with another worker's fold means preprocessing it again, which less work does not repay.
_WORTH_HELPING_SECONDS = 0.05


@dataclass
class _Open:
    batch: Batch
    tasks: deque[Task]
    taken_at: float = 0


class Schedule:
    def __init__(self, batches: list[Batch]) -> None:
        longest: dict[str, float] = {}
        for batch in batches:
            longest[batch.dataset] = max(
                longest.get(batch.dataset, 0), *(t.estimate for t in batch.tasks)
            )
        # One dataset after another, so that each goes to a worker once.
        self._waiting = deque(
            sorted(
                batches,
                key=lambda b: (-longest[b.dataset], b.dataset, -max(t.estimate for t in b.tasks)),
            )
        )
        self._open: dict[int, _Open] = {}
        self._measured: dict[str, float] = {}
        self._changed = threading.Condition()

    def _cost(self, task: Task) -> float:
        return self._measured.get(task.kind, task.estimate)

    def measured(self, task: Task, seconds: float) -> None:
        self._measured[task.kind] = seconds

    def take(self, supervisor: int) -> Batch | None:
        """A supervisor's next tasks, or None when none is left for anyone."""
        with self._changed:
            while (source := self._source(supervisor)) is None:
                if not any(each.tasks for each in self._open.values()):
                    return None
                self._changed.wait(_WORTH_HELPING_SECONDS)
            self._open[supervisor], source.taken_at = source, time.monotonic()
            tasks = [source.tasks.popleft()]
            seconds = self._cost(tasks[0])
            while (
                source.tasks
                and self._is_known(tasks[-1])
                and seconds + self._cost(source.tasks[0]) < _HANDFUL_SECONDS
            ):
                tasks.append(source.tasks.popleft())
                seconds += self._cost(tasks[-1])
            self._changed.notify_all()
            return replace(source.batch, tasks=tasks)

    def _is_known(self, task: Task) -> bool:
        """A fit that was never timed may be slow, and must not hold others back."""
        return task.kind in self._measured

    def _source(self, supervisor: int) -> _Open | None:
        if supervisor in self._open and self._open[supervisor].tasks:
            return self._open[supervisor]
        if self._waiting:
            batch = self._waiting.popleft()
            return _Open(batch, deque(sorted(batch.tasks, key=self._cost, reverse=True)))
        now = time.monotonic()

        def gain(each: _Open) -> float:
            return sum(map(self._cost, each.tasks)) + now - each.taken_at

        best = max((each for each in self._open.values() if each.tasks), key=gain, default=None)
        return best if best and gain(best) > _WORTH_HELPING_SECONDS else None

    def cancel(self) -> None:
        with self._changed:
            self._waiting.clear()
            self._open.clear()
            self._changed.notify_all()
