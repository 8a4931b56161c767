"""Carrying out strategies. Each goes on as soon as its own fits end."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from runner.core.fit import Entry, Fit
from runner.execution.batches import batched
from runner.execution.executor import Executor
from runner.execution.results import Results
from runner.planning.requests import FitRequest, Request, Steps, Strategy

Progress = Callable[[int, int], None]
"""Called with the fits that have ended, and the most that there will be in all."""

# No further strategy starts while this many fits are queued, which bounds a large plan's memory.
_MOST_QUEUED = 20_000


@dataclass(eq=False)
class _Running:
    """A strategy that has started."""

    key: str
    steps: Steps
    unasked: int
    """How many more fits it may ask for."""
    awaited: int = 0


class StrategyRunner:
    """The loop that passes what strategies ask for to an executor, and what ends back to them."""

    def __init__(
        self, strategies: Sequence[Strategy], executor: Executor, results: Results
    ) -> None:
        self._unstarted, self._executor, self._results = deque(strategies), executor, results
        self._ready: deque[_Running] = deque()
        self._waiting_for: dict[str, list[_Running]] = {}
        self._unasked = sum(strategy.most_fits for strategy in strategies)
        self._asked = self._ended = 0

    def run(self, progress: Progress) -> None:
        try:
            while True:
                if requests := self._advance():
                    self._executor.submit(batched(requests))
                progress(self._ended, self._asked + self._unasked)
                if self._ended == self._asked:
                    return
                self._collect(0.1)
        except KeyboardInterrupt:
            with suppress(Exception):
                self._collect(0)
            raise

    def _collect(self, seconds: float) -> None:
        for key, entry in self._executor.collect(seconds):
            self._ended += 1
            self._end(key, entry)

    def _advance(self) -> list[FitRequest]:
        """Take every strategy as far as it can go, and return the fits that they now wait for."""
        requests: list[FitRequest] = []
        while self._ready or (self._unstarted and self._asked - self._ended < _MOST_QUEUED):
            if not self._ready:
                strategy = self._unstarted.popleft()
                self._unasked -= strategy.most_fits
                self._start(strategy)
            running = self._ready.popleft()
            try:
                wanted = next(running.steps)
            except StopIteration as end:
                self._unasked -= running.unasked
                if running.key:
                    self._end(running.key, end.value)
                continue
            for request in wanted:
                self._ask(running, request, requests)
            if not running.awaited:
                self._ready.append(running)
        return requests

    def _ask(self, asker: _Running, request: Request, requests: list[FitRequest]) -> None:
        if not request.key:
            raise ValueError(
                f"{type(request).__name__} has no key, so its end cannot be waited for"
            )
        spent = min(asker.unasked, request.most_fits)
        asker.unasked -= spent
        self._unasked -= spent
        if request.key not in self._waiting_for:
            if self._results.load_if_stored(request):
                return
            self._waiting_for[request.key] = []
            if isinstance(request, Strategy):
                self._start(request)
            else:
                self._asked += 1
                requests.append(request)
        self._waiting_for[request.key].append(asker)
        asker.awaited += 1

    def _start(self, strategy: Strategy) -> None:
        self._unasked += strategy.most_fits
        self._ready.append(
            _Running(strategy.key, strategy.steps(self._results.read), strategy.most_fits)
        )

    def _end(self, key: str, entry: Entry | Fit) -> None:
        self._results.save(key, entry)
        for running in self._waiting_for.pop(key, ()):
            running.awaited -= 1
            if not running.awaited:
                self._ready.append(running)
