"""`runner.run`: Python values become overrides, and then take the command line's path."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from runner.api.result import Result
from runner.config.experiment import load
from runner.config.overrides import Override
from runner.errors import InputError
from runner.execution.nursery import Nurseries
from runner.workflow import evaluate

_IDLE_SECONDS = 600


class _Warm:
    """Nurseries that stay for a while after a call, so that the next does not import again."""

    def __init__(self) -> None:
        self._idle: dict[Nurseries, threading.Timer] = {}
        self._lock = threading.Lock()

    @contextmanager
    def lent(self) -> Iterator[Nurseries]:
        with self._lock:
            nurseries, timer = self._idle.popitem() if self._idle else (Nurseries(), None)
        if timer:
            timer.cancel()
        try:
            yield nurseries
        finally:
            timer = threading.Timer(_IDLE_SECONDS, self.close)
            timer.daemon = True
            timer.start()
            with self._lock:
                self._idle[nurseries] = timer

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.popitem()[0].close()


_warm = _Warm()
atexit.register(_warm.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_warm.__init__)  # type: ignore[misc]


def run(
    experiment: str | None = None,
    overrides: Sequence[str] = (),
    *,
    data: Any = None,
    datasets: Sequence[str] | Mapping[str, Any] | None = None,
    models: Sequence[Any] | Mapping[str, Any] | None = None,
    metrics: Sequence[Any] | str | None = None,
    split: str | Mapping[str, Any] | None = None,
    multirun: bool = False,
    config_dir: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    **keys: Any,
) -> Result:
    """Evaluate models, save the report, and return the results.

    Args:
        experiment: The name of a shipped experiment, or of one in ./conf.
        overrides: Words as on the command line, such as "models.knn.params.n_neighbors=3".
        data: A DataFrame, an (X, y) pair or a file's path.
        datasets: Names, or a mapping of names to DataFrames or to dataset keys.
        models: Names and estimators, or a mapping of names to estimators or to model keys.
        metrics: Names, or mappings such as {"name": "cost", "fp": 1, "fn": 5}.
        split: "kfold", "holdout" or "given", or keys such as {"folds": 5}.
        multirun: Sweep the overrides' comma-separated values, as -m does.
        config_dir: A folder of your own YAML; ./conf is found without it.
        progress: Called now and then with the fits that have ended and the fits to do.
        **keys: Any other key, such as target, group, seed, jobs, timeout or output.

    Raises:
        InputError: The config or data was refused, before any fit. A fit that fails raises
            nothing; see `Result.status` and `Result.failures`.
    """
    if experiment is not None and not isinstance(experiment, str):
        raise InputError("The first argument is an experiment's name. Pass a table as data=….")
    words = [overrides] if isinstance(overrides, str) else list(overrides)
    values = [Override("experiment", experiment, "+")] if experiment else []
    values += [Override(key, value) for key, value in _source(data).items()]
    values += _named("datasets", datasets, _dataset) + _named("models", models, _model)
    if isinstance(split, Mapping):
        split = _plain(split)
        values += (
            [Override("split", split.pop("kind", None) or "holdout")]
            if split.keys() & {"kind", "test_size"}
            else []
        )
    given = {"metrics": metrics, "split": split}
    values += [Override(key, _plain(value)) for key, value in given.items() if value is not None]
    values += [Override(key, _plain(value)) for key, value in keys.items()]
    shown = ", ".join(
        [*([repr(experiment)] if experiment else []), *([repr(words)] if words else []), "…"]
    )
    loaded = load(
        words,
        multirun=multirun,
        config_dir=str(config_dir) if config_dir else None,
        values=values,
        command=f"runner.run({shown})",
    )
    with _warm.lent() as nurseries:
        nurseries.fits.wake()
        prepared = evaluate.prepare(loaded, nurseries)
        return Result(evaluate.evaluate(prepared, nurseries, progress or (lambda *_: None)), loaded)


def _plain(value: Any) -> Any:
    """Containers and NumPy's values as YAML would give them; any other object as it is."""
    if isinstance(value, Mapping):
        return {
            key: item if key in ("params", "args") else _plain(item) for key, item in value.items()
        }
    if isinstance(value, list | range):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _source(data: Any) -> dict[str, Any]:
    if data is None:
        return {}
    return {"data": os.fspath(data)} if isinstance(data, str | os.PathLike) else {"frame": data}


def _dataset(value: Any) -> dict[str, Any]:
    keys = dict(value) if type(value) is dict else {"data": value}
    source = _source(keys.pop("data", None))
    return {"path" if key == "data" else key: item for key, item in source.items()} | _plain(keys)


def _model(value: Any) -> dict[str, Any]:
    keys = _plain(value) if isinstance(value, Mapping) else {"estimator": value}
    if (estimator := keys.pop("estimator", None)) is None:
        return dict(keys)
    if not hasattr(estimator, "fit"):
        raise InputError(
            f"models: expected a name, an estimator or a mapping of keys, got {estimator!r}."
        )
    kind = None
    if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
        kind = estimator.__sklearn_tags__().estimator_type
    tasks = [kind] if kind in ("classifier", "regressor") else ["classifier", "regressor"]
    # A pipeline does its own preprocessing, and may name columns.
    preprocess = "none" if hasattr(estimator, "steps") else "standard"
    return {"preprocess": preprocess, **dict.fromkeys(tasks, estimator), **keys}


def _named(group: str, entries: Any, keys_of: Callable[[Any], dict[str, Any]]) -> list[Override]:
    if entries is None:
        return []
    if not isinstance(entries, Mapping):
        listed, entries = entries if isinstance(entries, list | tuple) else [entries], {}
        for each in listed:
            name = each if isinstance(each, str) else getattr(each, "__name__", type(each).__name__)
            numbered = (
                name if number == 1 else f"{name}_{number}" for number in range(1, len(listed) + 1)
            )
            entries[next(one for one in numbered if one not in entries)] = each
    defined = {
        str(name): keys_of(value)
        for name, value in entries.items()
        if value is not None and not (isinstance(value, str) and value == name)
    }
    return [Override(group, [str(name) for name in entries]), Override(group, defined)]
