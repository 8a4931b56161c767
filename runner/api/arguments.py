"""The arguments of `runner.run`, as overrides and as the text that a report shows."""

import copy
import itertools
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from runner.config.overrides import Override
from runner.core.errors import InputError, described
from runner.core.fold import IndexPairs
from runner.core.nested import has_params
from runner.core.redaction import plain

_MOST_ITEMS = 20
# The options of `sklearn.set_config` that bear on a fit, with their defaults.
_SKLEARN_DEFAULTS = {
    "transform_output": "default",
    "enable_metadata_routing": False,
    "assume_finite": False,
    "skip_parameter_validation": False,
    "array_api_dispatch": False,
    "sparse_interface": "spmatrix",
    "working_memory": 1024,
    "pairwise_dist_chunk_size": 256,
    "enable_cython_pairwise_dist": True,
}


def sklearn_config() -> dict[str, Any]:
    """What the caller has changed of scikit-learn's config, which the workers must change too."""
    config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else {}
    return {
        key: config[key]
        for key, usual in _SKLEARN_DEFAULTS.items()
        if config.get(key, usual) != usual
    }


def overrides(experiment: str | None, given: dict[str, Any]) -> list[Override]:
    values = [Override("experiment", experiment, "+")] if experiment else []
    for key, value in given.items():
        if key == "data":
            values += [Override(*pair) for pair in _source(value).items()]
        elif key in ("datasets", "models"):
            values += _named(key, value, _dataset if key == "datasets" else _model)
        elif key == "split":
            values.append(Override(key, _split(value)))
        elif (
            key == "metrics" and isinstance(value, Mapping) and not {"name", "function"} & {*value}
        ):
            values.append(Override(key, [_named_metric(*entry) for entry in value.items()]))
        else:
            values.append(Override(key, _plain(value)))
    return values


def shown(experiment: str | None, given: dict[str, Any]) -> str:
    """The call. Reports are sent on, so a table shows only its shape, and a secret nothing."""
    words = [f"{key}={_shown(value, key)}" for key, value in given.items()]
    return f"runner.run({', '.join([repr(experiment), *words] if experiment else words)})"


def _shown(value: Any, key: str) -> str:
    if getattr(value, "shape", ()) and not isinstance(value, type):
        return f"<{type(value).__name__} {'×'.join(map(str, value.shape))}>"
    if isinstance(value, np.generic | os.PathLike):
        value = _plain(value)
    if isinstance(value, str):
        return repr(plain(value, key))
    if isinstance(value, int | float | range | None):
        return repr(value)
    if key == "data" and isinstance(value, tuple):
        return f"({', '.join(_shown(part, key) for part in value)})"
    if key == "data" or not isinstance(value, dict | list | tuple):
        if has_params(value):
            return " ".join(repr(value).split())
        return getattr(value, "__name__", f"<{type(value).__name__}>")
    if isinstance(value, dict):
        # Whatever `datasets` holds under a name, other than keys, is a table.
        tables = [name for name in value if key == "datasets" and type(value[name]) is not dict]
        items = [f"{k!r}: {_shown(v, 'data' if k in tables else str(k))}" for k, v in value.items()]
        return "{" + ", ".join(items) + "}"
    items = [_shown(item, "data" if key == "datasets" else key) for item in value[:_MOST_ITEMS]]
    return "[" + ", ".join(items + (["…"] if len(value) > _MOST_ITEMS else [])) + "]"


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


def _split(split: Any) -> Any:
    """Besides a name or keys, whatever scikit-learn takes as `cv`."""
    if isinstance(split, Mapping):
        is_holdout = "test_size" in split and "_target_" not in split
        return ({"kind": "holdout"} if is_holdout else {}) | _plain(split)
    if isinstance(split, str):
        return split
    if isinstance(split, int):
        return {"kind": "kfold", "folds": split}
    splitter = copy.deepcopy(split) if hasattr(split, "split") else IndexPairs.of(split)
    return {"kind": "splitter", "splitter": splitter}


def _named_metric(name: str, metric: Any) -> dict[str, Any]:
    """An entry of a mapping such as scikit-learn takes as `scoring`."""
    if isinstance(metric, str):
        return {"name": metric, "label": name}
    return {"name": name, "function": metric}


def _source(data: Any) -> dict[str, Any]:
    if data is None:
        return {}
    if isinstance(data, str | os.PathLike):
        return {"data": os.fspath(data)}
    return {"frame": tuple(map(_kept, data)) if isinstance(data, tuple) else _kept(data)}


def _kept(table: Any) -> Any:
    """The table as it is now, for `Result.refit`. pandas copies it only once it is changed."""
    return table.copy(deep=False) if isinstance(table, pd.DataFrame | pd.Series) else table


def _dataset(name: str, value: Any) -> dict[str, Any]:
    keys = dict(value) if type(value) is dict else {"data": value}
    source = _source(keys.pop("data", None))
    return {"path" if key == "data" else key: item for key, item in source.items()} | _plain(keys)


def _model(name: str, value: Any) -> dict[str, Any]:
    keys = _plain(value) if isinstance(value, Mapping) else {"estimator": value}
    if (estimator := keys.pop("estimator", None)) is None:
        return dict(keys)
    if not hasattr(estimator, "fit"):
        raise InputError(
            f"models.{name}: expected an estimator or a mapping of keys, got {estimator!r}. A "
            "shipped model goes under its own name, as in {'knn': {}}."
        )
    try:
        # The caller may go on changing its own, and `Result.refit` must fit what was scored.
        estimator = copy.deepcopy(estimator)
        has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        kind = estimator.__sklearn_tags__().estimator_type if has_tags else None
    except Exception as error:
        raise InputError(
            f"models.{name}: it cannot be copied or read: {described(error)}"
        ) from None
    tasks = [kind] if kind in ("classifier", "regressor") else ["classifier", "regressor"]
    preprocess = "none" if _is_pipeline(estimator) else "standard"
    return {"preprocess": preprocess, **dict.fromkeys(tasks, estimator), **keys}


def _is_pipeline(estimator: Any) -> bool:
    """A pipeline, bare or inside a search or the like, does its own preprocessing."""
    inner = getattr(estimator, "estimator", None)
    steps = getattr(estimator, "steps", None)
    return isinstance(steps, list | tuple) or (inner is not None and _is_pipeline(inner))


def _named(
    group: str, entries: Any, keys_of: Callable[[str, Any], dict[str, Any]]
) -> list[Override]:
    if not isinstance(entries, Mapping):
        listed, entries = entries if isinstance(entries, list | tuple) else [entries], {}
        for entry in listed:
            if isinstance(entry, str):
                entries[entry] = None
                continue
            name = getattr(entry, "__name__", type(entry).__name__)
            names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
            entries[next(one for one in names if one not in entries)] = entry
    defined = {
        str(name): keys_of(name, value)
        for name, value in entries.items()
        if value is not None and not (isinstance(value, str) and value == name)
    }
    return [Override(group, [str(name) for name in entries]), Override(group, defined)]
