"""Tables that have types of their own: pandas, polars, Arrow, NumPy and SciPy."""

import datetime
import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from runner.core import memory
from runner.core.errors import InputError
from runner.data import layout
from runner.data.table import RawTable, number_text
from runner.specs import DatasetSpec


def as_frame(table: Any) -> pd.DataFrame:
    """Any table in memory as a DataFrame. Columns with no name are c1, c2 and so on."""
    if hasattr(table, "collect_schema"):  # polars, perhaps lazy.
        table = table.lazy().collect().to_arrow()
    if isinstance(table, pa.Table):
        return _from_arrow(table)
    if hasattr(table, "toarray") and not isinstance(table, pd.DataFrame):
        if (size := table.shape[0] * table.shape[1] * 8) > memory.largest_table():
            raise InputError(
                f"Made dense, the sparse matrix takes {size / 1e9:.1f} GB, and "
                f"{memory.past_the_limit()}. Keep fewer of its columns."
            )
        table = table.toarray()
    if isinstance(table, np.ndarray) and table.ndim == 2:
        return pd.DataFrame(table, columns=[f"c{index + 1}" for index in range(table.shape[1])])
    return table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)


def _from_arrow(table: Any) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    for field in table.schema:  # As floats, large whole numbers beside a null would merge.
        if pa.types.is_integer(field.type) and has_lost_digits(frame.get(field.name)):
            frame[field.name] = table[field.name].to_pandas(integer_object_nulls=True).array
    # Parquet restores a category of text by itself, but not one of numbers.
    declared = (table.schema.pandas_metadata or {}).get("columns", [])
    categories = {column["name"] for column in declared if column["pandas_type"] == "categorical"}
    return frame.astype(dict.fromkeys(categories & set(frame.columns), "category"))


def has_lost_digits(column: Any) -> bool:
    return column is not None and column.dtype.kind == "f" and bool(column.abs().max() >= 2**53)


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        if abs(float(cell)) >= 1e15:
            return f"{cell:.16e}"  # Written out, so many digits would be taken for a code.
        return "" if math.isnan(cell) else number_text(float(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def text_column(cells: Any) -> Any:
    return pc.utf8_trim_whitespace(pa.array([cell_text(cell) for cell in cells], pa.string()))


def from_frame(frame: pd.DataFrame, spec: DatasetSpec, source: str) -> RawTable:
    if frame.empty:
        raise InputError(f"{source} has no data rows.")
    if frame.shape[1] > layout.MAX_COLUMNS:
        raise InputError(
            f"{source} has {frame.shape[1]:,} columns, and the limit is {layout.MAX_COLUMNS:,}."
        )
    # A named index can be a group or a time, but is no feature unless it is asked for.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=levels) if levels else frame
    names = layout.named([str(name) for name in frame.columns], spec, source)
    rows = np.arange(len(frame))
    columns = [arrow_column(series) for _, series in frame.items()]
    table = RawTable(source, names, columns, rows, rows + 1, unused=names[: len(levels)])
    table.keep(~np.isin(table.lines, spec.skip_rows))
    return table


def arrow_column(series: pd.Series) -> Any:
    kind = series.dtype
    if isinstance(kind, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return pa.DictionaryArray.from_arrays(
            codes, text_column(kind.categories), mask=codes < 0, ordered=bool(kind.ordered)
        )
    if isinstance(kind, pd.StringDtype):
        return pc.utf8_trim_whitespace(pa.array(series).cast(pa.string()).fill_null(""))
    if isinstance(kind, pd.SparseDtype):
        return arrow_column(series.sparse.to_dense())
    if isinstance(kind, np.dtype) and not kind.isnative:
        return arrow_column(series.astype(kind.newbyteorder("=")))
    if kind.kind == "m":
        return pa.array(series.dt.total_seconds(), from_pandas=True)
    if kind.kind in "iufM":
        return pa.array(series, from_pandas=True)
    return text_column(series)
