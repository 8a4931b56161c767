"""What a worker does. Other processes name these functions by `Remote`, without importing them."""

import time
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from runner.core.arrays import Array
from runner.core.errors import InputError, described
from runner.core.fit import Failure, Fit, FitInfo
from runner.core.fold import Fold
from runner.core.redaction import plain, redacted
from runner.core.target import Target
from runner.data.splitters import draw as draw
from runner.data.table import Dataset
from runner.models import build, sharing, tuning
from runner.models.fit_spec import FitSpec
from runner.models.training import PreparedFold, train
from runner.planning.tasks import Batch, Task
from runner.processes.child import restart_limits
from runner.store import blob

_MOST_WARNINGS = 20
_datasets: dict[str, Dataset] = {}
_prepared: dict[str, tuple[PreparedFold, Counter[str]]] = {}


def check(fit_specs: list[FitSpec], target: Target) -> None:
    with warnings.catch_warnings(action="ignore"):
        for fit_spec in fit_specs:
            try:
                build.check(fit_spec, target)
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"models.{fit_spec.name}: {described(error)}") from None
            restart_limits()


def check_inner_folds(
    fit_spec: FitSpec, target: Target, times: Array | None, folds: list[Fold]
) -> None:
    for fold in folds:
        tuning.inner_folds(fit_spec, target, times, fold.train, fold.seed)
        restart_limits()


def keep(key: str, dataset: Dataset, forget: list[str]) -> None:
    _prepared.clear()
    for each in forget:
        del _datasets[each]
    _datasets[key] = dataset


def run(batch: Batch, threads: int) -> Iterator[tuple[list[bytes] | Failure, float]]:
    """For each task in turn, its packed fits or its failure, and the seconds that it took."""
    for task in batch.tasks:
        start = time.perf_counter()
        try:
            _prepare(batch, task.fit_specs[0])
            start = time.perf_counter()
            outcome: Any = list(
                _fit(task, *_prepared[batch.preparation], batch.train_scores, threads)
            )
        except BaseException as error:
            outcome = _failure(error)
        yield outcome, time.perf_counter() - start


def _failure(error: BaseException) -> Failure:
    message = type(error).__name__
    with suppress(Exception):  # The exception's own __str__ may be at fault.
        message = described(error)
    return Failure(_storable(message), _storable(traceback.format_exc()[-20_000:]))


def _storable(text: str) -> str:
    """Without credentials, or the surrogates of a file name that is not UTF-8."""
    return redacted(text).encode(errors="backslashreplace").decode()


@contextmanager
def _collected(earlier: Counter[str]) -> Iterator[Counter[str]]:
    counts = Counter(earlier)

    def count(message: Any, category: type, *_: Any, **__: Any) -> None:
        first_line = str(message).strip().partition("\n")[0]
        text = _storable(f"{category.__name__}: {first_line[:300]}")
        if text in counts or len(counts) < _MOST_WARNINGS:
            counts[text] += 1

    with warnings.catch_warnings():
        warnings.resetwarnings()  # A forest installs every filter anew for each of its trees.
        warnings.simplefilter("always")
        warnings.showwarning = count
        yield counts


def _prepare(batch: Batch, fit_spec: FitSpec) -> None:
    if batch.preparation not in _prepared:
        _prepared.clear()
        fold = batch.fold
        with _collected(Counter()) as warned:
            prepared = PreparedFold(
                _datasets[batch.dataset], fold.train, fold.test, fit_spec, fold.seed
            )
        _prepared[batch.preparation] = prepared, warned
        restart_limits()


def _fit(
    task: Task, prepared: PreparedFold, earlier: Counter[str], train_scores: bool, threads: int
) -> Iterator[bytes]:
    fit_spec, start = task.fit_specs[0], time.perf_counter()
    with _collected(earlier) as warned:
        chosen: dict[str, Any] = {}
        threshold = None
        settings = [_size(each) for each in task.fit_specs] if len(task.fit_specs) > 1 else [{}]
        if fit_spec.tuning:
            chosen, threshold = tuning.choose(
                fit_spec, prepared.dataset, prepared.rows, prepared.seed, restart_limits
            )
            settings = [chosen]
        searching = time.perf_counter() - start if fit_spec.tuning else 0
        for key, trained in zip(
            task.keys, train(fit_spec, settings, prepared, threads), strict=True
        ):
            start = time.perf_counter()
            test = trained.learner.predict(prepared.test, trained.estimator)
            info = FitInfo(
                fit_seconds=searching + trained.seconds,
                predict_seconds=time.perf_counter() - start,
                features=prepared.train.shape[1] if len(prepared.train.shape) > 1 else 1,
                shared=trained.shared,
                unweighted=trained.learner.unweighted,
                warnings=dict(warned),
                chosen={
                    k: f"{v:.4g}" if isinstance(v, float) else _shown(k, v)
                    for k, v in chosen.items()
                },
                threshold=threshold,
            )
            seen = (
                trained.learner.predict(prepared.train_as_new, trained.estimator)
                if train_scores
                else None
            )
            yield blob.pack_fit(key, Fit(info, test, seen))


def _shown(name: str, value: Any) -> str:
    return str(plain(value, name) if isinstance(value, str) else value)


def _size(fit_spec: FitSpec) -> dict[str, Any]:
    return {
        str(sharing.size_parameter(fit_spec.estimator)): sharing.size_of(
            fit_spec.estimator, fit_spec.params
        )
    }
