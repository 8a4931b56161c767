"""A run's results as they arrive: saved to the store at once, and held for those who read them."""

import tempfile
import weakref
from functools import cache
from pathlib import Path

from runner.core.files import writing
from runner.core.fit import Entry, Failure, Fit, FitResult, Skipped
from runner.models import own_code
from runner.planning.requests import Request
from runner.store import blob
from runner.store.store import Store

_IN_MEMORY = 32 << 20


class Results:
    """Results by key. It keeps its own copy, so that pruning or another run cannot change them."""

    def __init__(self, store: Store | None, *, reuse: bool = True, check_code: bool = True) -> None:
        """`check_code` can be off where none of the user's own code runs."""
        self._store, self._reuses, self._checks_code = store, reuse, check_code
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[str, tuple[int, int]] = {}
        self._without_fit: dict[str, Failure | Skipped] = {}
        self._is_edited = cache(lambda file, hashed: bool(own_code.edited({file: hashed})))
        self.reused: set[str] = set()

    def __contains__(self, key: object) -> bool:
        return key in self._places or key in self._without_fit

    def load_if_stored(self, request: Request) -> bool:
        """Whether its result is here, or in the store and still right."""
        if request.key in self:
            return True
        stored = (
            self._store.get(request.key) if self._store and self._reuses and request.key else None
        )
        if stored is None:
            return False
        if self._checks_code or set(request.outputs) - {"test"}:
            fit = blob.unpack_fit(request.key, stored)
            edited = any(self._is_edited(*pair) for pair in fit.info.loaded_code.items())
            if edited or not fit.outputs.keys() >= set(request.outputs):
                return False
        self._hold(request.key, stored)
        self.reused.add(request.key)
        return True

    def save(self, key: str, entry: Entry | Fit) -> None:
        """What failed, was skipped or is provisional is not stored, and so is tried again."""
        lasts = not (isinstance(entry, Fit) and entry.info.provisional)
        entry = blob.pack_fit(key, entry) if isinstance(entry, Fit) else entry
        if not isinstance(entry, bytes):
            self._without_fit[key] = entry
            return
        if self._store and lasts:
            self._store.put(key, entry)
        self._hold(key, entry)

    def _hold(self, key: str, entry: bytes) -> None:
        with writing(Path(tempfile.tempdir or "the temporary folder")):
            self._places[key] = self._file.seek(0, 2), len(entry)
            self._file.write(entry)

    def is_fit(self, key: str) -> bool:
        return key in self._places

    def entry(self, key: str) -> Entry:
        if key not in self._places:
            return self._without_fit[key]
        start, size = self._places[key]
        self._file.seek(start)
        return self._file.read(size)

    def read(self, key: str) -> FitResult:
        entry = self.entry(key)
        return blob.unpack_fit(key, entry) if isinstance(entry, bytes) else entry
