"""From a dataset's source, of whichever kind, to a table."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from runner.core.errors import InputError, closest, described
from runner.core.imports import locate
from runner.data import formats
from runner.data.table import RawTable
from runner.specs import DatasetSpec


def read(spec: DatasetSpec, cache: Path) -> RawTable:
    key = f"datasets.{spec.name}"
    if spec.path is not None:
        return read_file(spec.path, spec, f"{key}.path")
    if spec.frame is not None:
        return _in_memory(spec.frame, spec, key)
    if spec.loader is not None:
        loader = (
            locate(spec.loader, f"{key}.loader") if isinstance(spec.loader, str) else spec.loader
        )
        try:
            loaded = loader(**spec.args)
        except (Exception, SystemExit) as error:
            raise InputError(f"{key}.loader: {spec.loader} raised {described(error)}") from error
        return _in_memory(loaded, spec, key)

    from runner.data import remote

    if spec.url is not None:
        download = remote.from_url(spec.url, spec.sha256, cache, f"{key}.url")
    else:
        download = remote.from_openml(spec.openml or 0, cache, f"{key}.openml")
    table = formats.read(download.raw, download.name, spec)
    table.target, table.unused = download.target, list(download.unused)
    return table


def read_file(path: str, spec: DatasetSpec, key: str) -> RawTable:
    folder, name = os.path.split(path)
    try:
        if (size := os.path.getsize(path)) > psutil.virtual_memory().total / 3:
            raise InputError(
                f"{key}: {name} takes {size / 1e9:.1f} GB, and the limit is a third of this "
                "machine's memory. Benchmark on a sample of its rows."
            )
        return formats.read(Path(path).read_bytes(), name, spec)
    except FileNotFoundError:
        folder = folder or "."
        near = closest(name, os.listdir(folder)) if os.path.isdir(folder) else None
        advice = f" Did you mean {near!r}?" if near else ""
        raise InputError(f"{key}: there is no file {path}.{advice}") from None
    except OSError as error:
        raise InputError(f"{key}: cannot read {path}: {error.strerror}.") from None


def _in_memory(loaded: Any, spec: DatasetSpec, key: str) -> RawTable:
    """A DataFrame, an `(X, y)` pair, a scikit-learn Bunch, or anything with `to_pandas`."""
    target = None
    if hasattr(loaded, "data") and hasattr(loaded, "target") and isinstance(loaded, dict):
        y, names = np.asarray(loaded["target"]), loaded.get("target_names")
        if names is not None and y.dtype.kind == "i" and len(names) == y.max() + 1 > 1:
            y = np.asarray(names)[y]
        loaded = (pd.DataFrame(loaded["data"], columns=loaded.get("feature_names")), y)
    try:
        if isinstance(loaded, tuple) and len(loaded) == 2:
            features, y = loaded
            target = str(getattr(y, "name", None) or "target")
            frame = _frame(features)
            if (
                isinstance(y, pd.Series)
                and isinstance(features, pd.DataFrame)
                and not y.index.equals(frame.index)
            ):
                raise ValueError("X and y have different indexes, so their rows may not match")
            if target in frame.columns:
                raise ValueError(f"X holds the target {target!r} too")
            loaded = frame.assign(
                **{target: y.array if isinstance(y, pd.Series) else np.asarray(y)}
            )
        frame = _frame(loaded)
    except (ValueError, TypeError) as error:
        raise InputError(f"{key}: expected a DataFrame or an (X, y) pair: {error}.") from None
    table = formats.from_frame(frame, spec, spec.name)
    table.target = target
    return table


def _frame(value: Any) -> pd.DataFrame:
    if hasattr(value, "toarray"):
        raise ValueError("a sparse matrix must be made dense first, with its toarray()")
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return pd.DataFrame(value, columns=[f"c{at + 1}" for at in range(value.shape[1])])
    return value.to_pandas() if hasattr(value, "to_pandas") else pd.DataFrame(value)
