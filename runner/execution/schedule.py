"""Which fits a worker takes next: the longest first, and those of the fold it has prepared."""

import threading
import time
from collections import deque
from dataclasses import dataclass, replace

from runner.execution.batches import Batch, FitGroup

# Quick fits travel together, so that a worker does not wait for each.
_HANDFUL_SECONDS = 0.03
# Helping with another worker's fold means preprocessing it again, which less work does not repay.
_WORTH_HELPING_SECONDS = 0.05


@dataclass
class _Started:
    """A batch that a worker has begun, and its groups that no one has taken."""

    batch: Batch
    groups: deque[FitGroup]
    taken_at: float = 0


class Schedule:
    """The queue that the local workers share. Its methods are safe from any thread."""

    def __init__(self, most_workers: int) -> None:
        self.most_workers = most_workers
        """Workers from this number on get no new batch."""
        self._waiting: deque[Batch] = deque()
        self._started: dict[int, _Started] = {}
        self._measured: dict[str, float] = {}
        self._changed = threading.Condition()
        self._busy: set[int] = set()
        self._untaken = 0
        self._closed = False

    @property
    def demand(self) -> int:
        """How many workers could be busy now."""
        return len(self._busy) + self._untaken

    def add(self, batches: list[Batch]) -> None:
        longest = {id(batch): max(map(self._cost, batch.groups)) for batch in batches}
        of_dataset: dict[str, float] = {}
        for batch in batches:
            of_dataset[batch.dataset] = max(of_dataset.get(batch.dataset, 0), longest[id(batch)])
        with self._changed:
            # One dataset after another, so that each goes to a worker once.
            self._waiting += sorted(
                batches, key=lambda b: (-of_dataset[b.dataset], b.dataset, -longest[id(b)])
            )
            self._untaken += sum(len(batch.groups) for batch in batches)
            self._changed.notify_all()

    def _cost(self, group: FitGroup) -> float:
        return self._measured.get(group.kind, group.seconds)

    def measured(self, kind: str, seconds: float) -> None:
        self._measured[kind] = seconds

    def take(self, worker: int) -> Batch | None:
        """A worker's next fits, as soon as there are any; None once the schedule is closed."""
        with self._changed:
            self._busy.discard(worker)
            while not self._closed:
                if source := self._source(worker):
                    break
                self._changed.wait(_WORTH_HELPING_SECONDS if self._untaken else None)
            else:
                return None
            self._started[worker], source.taken_at = source, time.monotonic()
            groups = [source.groups.popleft()]
            seconds = self._cost(groups[0])
            # A fit that was never timed may be slow, and must not hold others back.
            while (
                source.groups
                and groups[-1].kind in self._measured
                and seconds + self._cost(source.groups[0]) < _HANDFUL_SECONDS
            ):
                groups.append(source.groups.popleft())
                seconds += self._cost(groups[-1])
            self._busy.add(worker)
            self._untaken -= len(groups)
            return replace(source.batch, groups=groups)

    def _source(self, worker: int) -> _Started | None:
        if worker in self._started and self._started[worker].groups:
            return self._started[worker]
        if worker >= self.most_workers:
            return None
        if self._waiting:
            batch = self._waiting.popleft()
            return _Started(batch, deque(sorted(batch.groups, key=self._cost, reverse=True)))
        now = time.monotonic()

        def gain(started: _Started) -> float:
            return sum(map(self._cost, started.groups)) + now - started.taken_at

        best = max(
            (started for started in self._started.values() if started.groups),
            key=gain,
            default=None,
        )
        return best if best and gain(best) > _WORTH_HELPING_SECONDS else None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
