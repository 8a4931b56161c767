"""What planning needs of scikit-learn and the user's code, from a worker and only when it must.

The caller's process imports neither, which keeps a rerun quick and a broken estimator harmless.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from runner.core.errors import InputError, described
from runner.core.fold import Fold
from runner.core.imports import foldboard_source, version_of
from runner.core.keys import digest
from runner.core.redaction import from_environment
from runner.core.target import Target
from runner.data.roles import LoadedDataset
from runner.data.table import Dataset
from runner.models import module_globals
from runner.models.fit_spec import Abilities, FitSpec
from runner.models.own_code import OwnCode
from runner.planning.tuning import Tuning
from runner.processes.fork_server import ForkServer
from runner.processes.worker import Limits, RemoteFunction, Worker, WorkerLost
from runner.specs import SplitSpec
from runner.store import blob
from runner.store.store import Store

_PATIENCE = Limits(timeout=600)


class Preflight:
    """Draws folds and settings, and checks estimators, in one worker that starts on first use."""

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
        self._compared: set[str] = set()
        self.changed_globals: dict[module_globals.Name, Any] = {}
        self.drawn: dict[str, bytes | None] = {}
        """The key of each set of folds, with its entry if the store lacks it."""

    def expect(self, modules: list[str]) -> None:
        """The fork server is to import these, if it turns out to be needed."""
        self._modules += modules

    def _call(self, function: str, *arguments: Any) -> Any:
        self._fork_server.preload(*self._modules)
        if self._worker is None:
            self._meanwhile()
            self._worker = Worker(self._fork_server, self._import_paths)
            if from_environment.get():
                self._call("runner.core.redaction:keep_hidden", from_environment.get())
        return self._worker.call(RemoteFunction(function), *arguments, limits=_PATIENCE)

    def _call_on_models(self, function: str, *arguments: Any) -> Any:
        try:
            return self._call(function, *arguments)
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

    def folds(self, split: SplitSpec, seed: int, loaded: LoadedDataset) -> list[Fold]:
        dataset = loaded.dataset
        if split.kind == "splitter":  # The user's own code is asked anew in every run.
            arguments = split.splitter, seed, dataset.target, loaded.rows, loaded.left_out
            return list(self._call("runner.planning.own_splitter:draw", *arguments))
        code = (version_of("sklearn"), foldboard_source("data/splitters.py"))
        key = "folds/" + digest(dataset.target_digest, dataset.given, repr(split), seed, *code)
        if stored := self._store.get(key):
            self.drawn[key] = None
            return blob.folds_from(blob.unpack(key, stored))
        folds: list[Fold] = self._call(
            "runner.data.splitters:draw", split, seed, dataset.target, dataset.times, dataset.given
        )
        self.drawn[key] = blob.pack(key, blob.folds_to(folds))
        return folds

    def inner_folds(
        self, model: str, split: SplitSpec, dataset: Dataset, outer: Fold
    ) -> list[Fold]:
        function = "runner.planning.in_worker:draw_inner_folds"
        return list(self._call(function, model, split, dataset.target, dataset.times, outer))

    def settings(self, tuning: Tuning, seed: int) -> list[dict[str, Any]]:
        space = tuning.drawn_space
        if not space:
            return [{}]
        lists = {name: values for name, values in space.items() if isinstance(values, list)}
        sizes = space | {name: len(values) for name, values in lists.items()}
        trials = tuning.trials and tuning.drawn
        return [
            {name: lists[name][value] if name in lists else value for name, value in drawn.items()}
            for drawn in self._call("runner.planning.in_worker:draw_settings", sizes, trials, seed)
        ]

    def check(self, fit_specs: list[FitSpec], target: Target) -> list[Abilities]:
        classes = Target(np.zeros(0), target.classes, target.positive)
        return list(self._call_on_models("runner.planning.in_worker:check", fit_specs, classes))

    def globals_changed_in(self, code: OwnCode) -> dict[module_globals.Name, Any]:
        """The values that these modules have in this process, and not when imported afresh."""
        new = [name for name in code.modules if name in sys.modules and name not in self._compared]
        if new:
            self._compared.update(new)
            self._call("runner.models.own_code:pin", code.modules)
            fresh = self._call_on_models("runner.models.module_globals:hashes_when_imported", new)
            values = module_globals.values(new)
            self.changed_globals |= {
                name: values[name]
                for name, hashed in module_globals.hashes(values).items()
                if hashed != fresh.get(name)
                and not module_globals.is_definition(name, values[name])
            }
        return {
            name: value for name, value in self.changed_globals.items() if name[0] in code.modules
        }

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()
