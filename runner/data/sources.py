"""From a dataset's source, of whichever kind, to a table."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from runner.core import memory
from runner.core.errors import InputError, closest, described, listed
from runner.core.imports import locate
from runner.core.redaction import from_environment
from runner.data import formats
from runner.data.frames import as_frame, from_frame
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
            # The loader's own traceback would show what it was given.
            cause = None if from_environment.get() else error
            raise InputError(f"{key}.loader: {spec.loader} raised {described(error)}") from cause
        return _in_memory(loaded, spec, key)

    from runner.data import remote

    if spec.url is not None:
        download = remote.from_url(spec.url, spec.sha256, cache, f"{key}.url")
    else:
        download = remote.from_openml(spec.openml or 0, cache, f"{key}.openml")
    table = formats.read(download.raw, download.name, spec)
    table.target, table.unused = download.target, list(download.unused)
    table.notes += download.notes
    if len(download.targets) > 1 and spec.target is None:
        raise InputError(
            f"{key}: OpenML names several targets ({listed(download.targets)}). Choose one, as in "
            f"target={download.targets[0]}; the others are no features."
        )
    return table


def read_file(path: str, spec: DatasetSpec, key: str, code_page: str | None = None) -> RawTable:
    """`code_page` is that of a file whose text this one's must match."""
    folder, name = os.path.split(path)
    if os.path.isdir(path):
        return _parquet_parts(path, spec, key)
    try:
        if (size := os.path.getsize(path)) > memory.largest_table():
            raise InputError(
                f"{key}: {name} takes {size / 1e9:.1f} GB, and {memory.past_the_limit()}. "
                "Benchmark on a sample of its rows."
            )
        return formats.read(
            Path(path).read_bytes(), name, spec, [code_page] if code_page else formats.CODE_PAGES
        )
    except FileNotFoundError:
        folder = folder or "."
        near = closest(name, os.listdir(folder)) if os.path.isdir(folder) else None
        advice = f" Did you mean {near!r}?" if near else ""
        raise InputError(f"{key}: there is no file {path}.{advice}") from None
    except OSError as error:
        raise InputError(f"{key}: cannot read {path}: {error.strerror}.") from None


def _parquet_parts(folder: str, spec: DatasetSpec, key: str) -> RawTable:
    if not any(file.suffix in (".parquet", ".pq") for file in Path(folder).rglob("*.p*")):
        raise InputError(
            f"{key}: {folder} is a folder, and holds no Parquet parts. Name one file, or several "
            f"datasets with data='{os.path.basename(folder)}/*.csv'."
        )
    return formats.read_typed(folder, ".parquet", os.path.basename(folder), spec)


def _in_memory(loaded: Any, spec: DatasetSpec, key: str) -> RawTable:
    """A DataFrame, an `(X, y)` pair, a scikit-learn Bunch, or anything with `to_pandas`."""
    target = None
    if hasattr(loaded, "data") and hasattr(loaded, "target") and isinstance(loaded, dict):
        loaded = _from_bunch(loaded, key)
    try:
        if isinstance(loaded, tuple) and len(loaded) == 2:
            features, y = loaded
            y = y.to_pandas() if hasattr(y, "to_pandas") else y
            target = str(getattr(y, "name", None) or "target")
            frame = as_frame(features)
            if (
                isinstance(loaded[1], pd.Series)
                and isinstance(features, pd.DataFrame)
                and not y.index.equals(frame.index)
            ):
                raise ValueError("X and y have different indexes, so their rows may not match")
            if target in frame.columns:
                raise ValueError(f"X holds the target {target!r} too")
            loaded = frame.assign(
                **{target: pd.Series(y).array if np.ndim(y) == 1 else np.asarray(y)}
            )
        frame = as_frame(loaded)
    except (ValueError, TypeError) as error:
        raise InputError(f"{key}: expected a DataFrame or an (X, y) pair: {error}.") from None
    table = from_frame(frame, spec, spec.name)
    table.target = target
    return table


def _from_bunch(bunch: dict[str, Any], key: str) -> tuple[pd.DataFrame, Any]:
    """Its features, and its target with the type that it was given."""
    y, names = bunch["target"], bunch.get("target_names")
    if np.ndim(y) != 1:
        raise InputError(f"{key}: the Bunch must have one target, a value for each row.")
    y = pd.Series(y).reset_index(drop=True).rename("target")
    if names is not None and y.dtype.kind == "i" and y.min() >= 0 and len(names) == y.max() + 1 > 1:
        y = pd.Series(np.asarray(names)[y], name="target").astype("str")
    if (
        pd.api.types.infer_dtype(y) == "string"
    ):  # OpenML's nominal classes, even if they are digits.
        y = y.astype("category")
    features = as_frame(bunch["data"]).reset_index(drop=True)
    if not isinstance(bunch["data"], pd.DataFrame):
        own_names = bunch.get("feature_names")
        features.columns = pd.Index(range(features.shape[1]) if own_names is None else own_names)
    return features, y
