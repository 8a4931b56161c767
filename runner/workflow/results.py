"""A run's fits as they arrive: saved to the store at once, and held for the report."""

import tempfile
import threading
import weakref
from pathlib import Path

from runner.core.files import writing
from runner.core.fit import Failure
from runner.planning.tasks import FitResult
from runner.store.store import Store

_IN_MEMORY = 32 << 20


class Results:
    """It keeps its own copy, so that pruning or another run cannot change what is reported."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()
        self.failures: dict[str, Failure] = {}
        self.ended = 0

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def reuse(self, key: str, entry: bytes) -> None:
        with self._lock, writing(Path(tempfile.tempdir or "the temporary folder")):
            self._places[key] = self._file.seek(0, 2), len(entry)
            self._file.write(entry)

    def receive(self, key: str, outcome: FitResult) -> None:
        if isinstance(outcome, Failure):
            self.failures[key] = outcome
        else:
            self._store.put(key, outcome)
            self.reuse(key, outcome)
        with self._lock:
            self.ended += 1

    def of(self, keys: list[str]) -> list[FitResult]:
        return [self.failures.get(key) or self._read(*self._places[key]) for key in keys]

    def _read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)
