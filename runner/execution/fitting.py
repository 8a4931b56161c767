"""What a worker does. Other processes call these functions without importing them."""

import inspect
import pickle
import re
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from runner.core.errors import described
from runner.core.fit import MOST_WARNINGS, Failure, Fit, FitInfo
from runner.core.redaction import keep_hidden, redacted
from runner.data.table import Dataset
from runner.execution.batches import Batch, FitGroup
from runner.execution.executor import WorkerSetup
from runner.models import module_globals, own_code
from runner.models.fit_spec import FitSpec
from runner.models.outputs import OUTPUTS
from runner.models.training import PreparedFold, Trained, gets_sparse_text, train
from runner.processes.child import restart_limits
from runner.store import blob

_datasets: dict[str, Dataset] = {}
_prepared: dict[tuple[str, bool], tuple[PreparedFold, Counter[str]]] = {}
"""The latest fold, by its preparation and by whether its text is sparse."""


def set_up(setup: WorkerSetup) -> None:
    keep_hidden(setup.from_environment)
    if setup.code.modules or setup.code.incomplete:
        own_code.pin(setup.code.modules, setup.elsewhere)
    if setup.changed_globals:
        module_globals.assign(*pickle.loads(setup.changed_globals))


def keep(key: str, dataset: Dataset, forget: list[str]) -> None:
    _prepared.clear()
    for old in forget:
        del _datasets[old]
    _datasets[key] = dataset


def run(batch: Batch, threads: int) -> Iterator[tuple[list[bytes] | Failure, float]]:
    """For each group in turn, its packed fits or its failure, and the seconds that it took."""
    for group in batch.groups:
        start = time.perf_counter()
        result: list[bytes] | Failure
        try:
            fit_specs = group.opened()
            with fit_specs[0].configured():
                prepared, warned = _prepare(batch, fit_specs[0])
                start = time.perf_counter()
                result = list(_fit(group, train(fit_specs, prepared, threads), prepared, warned))
        except BaseException as error:
            result = _failure(error)
        yield result, time.perf_counter() - start


def _failure(error: BaseException) -> Failure:
    message = type(error).__name__
    with suppress(Exception):  # The exception's own __str__ may be at fault.
        message = described(error)
    trace = _storable(traceback.format_exc()[-40_000:])[-20_000:]
    return Failure(_storable(message), trace, by_chance=isinstance(error, MemoryError))


def _storable(text: str) -> str:
    """Without credentials, or the surrogates of a file name that is not UTF-8."""
    return redacted(text).encode(errors="backslashreplace").decode()


@contextmanager
def _collected(earlier: Counter[str]) -> Iterator[Counter[str]]:
    counts = Counter(earlier)

    def count(message: Any, category: type, *_: Any, **__: Any) -> None:
        # A first line that ends in a colon is only the start of its sentence.
        first_line = re.sub(r":\s*\n\s*", ": ", _storable(str(message)).strip(), count=1).partition(
            "\n"
        )[0]
        more = "…" if len(first_line) > 300 else ""
        text = f"{category.__name__}: {first_line[:300].rstrip(':')}{more}"
        if text in counts or len(counts) < MOST_WARNINGS:
            counts[text] += 1

    with warnings.catch_warnings():
        warnings.resetwarnings()  # A forest installs every filter anew for each of its trees.
        warnings.simplefilter("always")
        warnings.showwarning = count
        yield counts


def _prepare(batch: Batch, fit_spec: FitSpec) -> tuple[PreparedFold, Counter[str]]:
    dataset = _datasets[batch.dataset]
    key = batch.preparation, gets_sparse_text(dataset, fit_spec)
    if key not in _prepared:
        if (batch.preparation, not key[1]) not in _prepared:
            _prepared.clear()
        with _collected(Counter()) as warned:
            _prepared[key] = PreparedFold(dataset, batch.fold, fit_spec), warned
        restart_limits()
    return _prepared[key]


def _fit(
    group: FitGroup, models: Iterator[Trained], prepared: PreparedFold, earlier: Counter[str]
) -> Iterator[bytes]:
    if "sklearn.tree" in sys.modules:
        _remember_tree_signatures()
    with _collected(earlier) as warned:
        for key, trained in zip(group.keys, models, strict=True):
            start = time.perf_counter()
            outputs = {"test": OUTPUTS["test"](trained, prepared)}
            predict_seconds = time.perf_counter() - start
            outputs |= {
                name: OUTPUTS[name](trained, prepared) for name in group.outputs if name != "test"
            }
            info = FitInfo(
                fit_seconds=trained.seconds,
                predict_seconds=predict_seconds,
                features=prepared.train.shape[1] if len(prepared.train.shape) > 1 else 1,
                shared=trained.shared,
                unweighted=trained.learner.unweighted or prepared.lost_weights,
                warnings=dict(warned),
                loaded_code=group.watch.loaded_beyond() if group.watch else {},
            )
            yield blob.pack_fit(key, Fit(info, outputs))


@cache
def _remember_tree_signatures() -> None:
    """An ensemble inspects its tree class several times a tree, unless it is told the answer.

    This changes scikit-learn's classes, and so is done in a worker alone.
    """
    from sklearn import tree

    for base in tree.BaseDecisionTree.__subclasses__():
        for kind in (base, *base.__subclasses__()):
            if kind.__module__.startswith("sklearn."):
                kind.__init__.__signature__ = inspect.signature(kind.__init__)
