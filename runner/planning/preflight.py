"""The parts of planning that need scikit-learn. They run in a worker, and only when they must."""

from collections.abc import Callable
from typing import Any

import numpy as np

from runner.core.errors import InputError, described
from runner.core.fold import Fold
from runner.core.imports import own_code, version_of
from runner.core.keys import digest
from runner.core.target import Target
from runner.data.table import Dataset
from runner.models.fit_spec import FitSpec
from runner.processes.fork_server import ForkServer
from runner.processes.worker import Limits, RemoteFunction, Worker, WorkerLost
from runner.specs import SplitSpec
from runner.store import blob
from runner.store.store import Store

_DRAW, _CHECK = (
    RemoteFunction("runner.execution.fitting:draw"),
    RemoteFunction("runner.execution.fitting:check"),
)
_CHECK_INNER = RemoteFunction("runner.execution.fitting:check_inner_folds")
_PATIENCE = Limits(timeout=600)


class Preflight:
    def __init__(
        self,
        fork_server: ForkServer,
        import_paths: tuple[str, ...],
        store: Store,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        """`meanwhile` is called once, while the fork server is still importing."""
        self._fork_server, self._import_paths, self._store = fork_server, import_paths, store
        self._meanwhile = meanwhile
        self._modules: list[str] = []
        self._worker: Worker | None = None
        self.drawn: dict[str, bytes | None] = {}
        """The key of each set of folds, with its entry if the store lacks it."""

    def expect(self, modules: list[str]) -> None:
        self._modules += modules

    def _call(self, function: RemoteFunction, *arguments: Any) -> Any:
        self._fork_server.preload(*self._modules)
        if self._worker is None:
            self._meanwhile()
            self._worker = Worker(self._fork_server, self._import_paths)
        return self._worker.call(function, *arguments, limits=_PATIENCE)

    def folds(self, split: SplitSpec, seed: int, dataset: Dataset) -> list[Fold]:
        code = (version_of("sklearn"), own_code("data/splitters.py"))
        key = "folds/" + digest(dataset.outcome_digest, dataset.given, repr(split), seed, *code)
        if stored := self._store.get(key):
            self.drawn[key] = None
            return blob.folds_from(blob.unpack(key, stored))
        folds: list[Fold] = self._call(
            _DRAW, split, seed, dataset.target, dataset.times, dataset.given
        )
        self.drawn[key] = blob.pack(key, blob.folds_to(folds))
        return folds

    def check(self, fit_specs: list[FitSpec], target: Target) -> None:
        try:
            self._call(_CHECK, fit_specs, Target(np.zeros(0), target.classes, target.positive))
        except InputError:
            raise
        except WorkerLost as lost:
            raise InputError(
                f"models: importing or building one failed. {lost}.\n{lost.failure.traceback[:600]}"
            ) from None
        except Exception as error:
            raise InputError(
                f"models: one cannot be built in a worker process: {described(error)}"
            ) from None

    def check_inner_folds(
        self, fit_specs: list[FitSpec], dataset: Dataset, folds: list[Fold]
    ) -> None:
        for fit_spec in {each.tuning.inner: each for each in fit_specs if each.tuning}.values():
            self._call(_CHECK_INNER, fit_spec, dataset.target, dataset.times, folds)

    def close(self) -> None:
        if self._worker:
            self._worker.close()
