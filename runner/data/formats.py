"""Reading each kind of file, and DataFrames, into a table."""

import datetime
import io
import json
import math
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from runner.core import memory, nested
from runner.core.errors import InputError, described, hint, listed
from runner.data import arff, delimited, layout, sheet_size, unpacking
from runner.data.table import RawTable, number_text
from runner.specs import DatasetSpec

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read(raw: bytes, name: str, spec: DatasetSpec) -> RawTable:
    """`name` gives the format, and names the source in messages."""
    try:
        return _read(*unpacking.unpacked(raw, name), name, spec)
    except MemoryError:
        raise unpacking.too_large(f"Once it is read, {name}") from None


def _read(raw: bytes, suffix: str, name: str, spec: DatasetSpec) -> RawTable:
    if not raw:
        raise InputError(f"{name} is empty.")
    if suffix in _WORKBOOKS:
        return _workbook(raw, spec, name)
    if suffix in (".parquet", ".pq"):
        return _parquet(raw, spec, name)
    text = _decoded(raw, spec, name)
    del raw
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json(text, spec, name)
    if suffix == ".arff":
        return _arff(text, spec, name)
    return delimited.read(text, spec, name)


def _decoded(raw: bytes, spec: DatasetSpec, name: str) -> str:
    if spec.encoding:
        try:
            return raw.decode(spec.encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{name}: encoding={spec.encoding} does not fit: {error}.") from None
    # Valid bytes decide, with no test of looks. Judged as prose, a table in UTF-8 can look
    # better as cp1252, and its minus signs and accents are garbled.
    match = charset_normalizer.from_bytes(
        raw,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or cp1252. Name its encoding, as in "
            "encoding=cp1251, or give it the extension of its format (.xlsx, .parquet, .gz)."
        )
    return str(match)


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


def _text_column(cells: Any) -> Any:
    return pc.utf8_trim_whitespace(pa.array([cell_text(cell) for cell in cells], pa.string()))


def _workbook(raw: bytes, spec: DatasetSpec, name: str) -> RawTable:
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        MergedCellsNotSupported,
        SheetVisibleEnum,
    )

    def read(title: str) -> tuple[Any, list[Any]]:
        try:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        except MergedCellsNotSupported:  # OpenDocument.
            return book.get_sheet_by_name(title, load_merged_cells=False), []
        return sheet, sheet.merged_cell_ranges

    sheet_size.check(raw, name)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        titles = book.sheet_names
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if spec.sheet is not None and spec.sheet not in titles:
            raise InputError(
                f"{name}: there is no sheet {spec.sheet!r}. {hint(spec.sheet, titles)}"
            )
        sheets = {title: read(title) for title in ([spec.sheet] if spec.sheet else titles)}
        tables = [title for title, (s, _) in sheets.items() if s.height > 2 and s.width > 1]
        tables = [title for title in tables if title in shown] or tables
        if len(tables) > 1:
            raise InputError(
                f"{name} has tables on the sheets {listed(tables)}. Choose: sheet='{tables[0]}'."
            )
        sheet, merged = sheets[(tables or list(sheets))[0]]
        grid = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    found = layout.find(layout.head(([*map(cell_text, row)] for row in grid), spec), spec, name)
    for (top, left), (bottom, right) in merged:
        # A cell that is merged down a column shows its value for each of those rows.
        if left == right and top >= found.start and left < len(grid[0]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    columns = [_text_column(cells) for cells in zip(*grid[found.start :], strict=True)]
    return layout.table_of(name, found, columns, np.arange(found.start, len(grid)) + 1, spec=spec)


def _parquet(raw: bytes, spec: DatasetSpec, name: str) -> RawTable:
    from pyarrow import parquet

    try:
        about = parquet.read_metadata(pa.BufferReader(raw))
        _refuse_too_many_cells(about.num_rows, about.num_columns, name)
        stored = parquet.read_table(pa.BufferReader(raw))
        frame = stored.to_pandas()
        for field in stored.schema:  # As floats, large whole numbers beside a null would merge.
            if pa.types.is_integer(field.type) and _has_lost_digits(frame.get(field.name)):
                frame[field.name] = stored[field.name].to_pandas(integer_object_nulls=True).array
        # Parquet restores a category of text by itself, but not one of numbers.
        declared = (stored.schema.pandas_metadata or {}).get("columns", [])
        categories = {each["name"] for each in declared if each["pandas_type"] == "categorical"}
        frame = frame.astype(dict.fromkeys(categories & set(frame.columns), "category"))
        return from_frame(frame, spec, name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read as Parquet: {described(error)}") from None


def _has_lost_digits(column: Any) -> bool:
    return column is not None and column.dtype.kind == "f" and bool(column.abs().max() >= 2**53)


def _refuse_too_many_cells(rows: int, columns: int, name: str) -> None:
    if rows * columns * 8 > memory.largest_table():
        raise unpacking.too_large(f"With {rows:,} rows and {columns:,} columns, {name}")


def _json(text: str, spec: DatasetSpec, name: str) -> RawTable:
    whole = text.lstrip().startswith("[")
    records, numbers = [], []
    for number, line in enumerate(
        [text] if whole else text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1
    ):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}, row {number}: not valid JSON: {error}.") from None
        for index, record in enumerate(value if whole else [value]):
            if not isinstance(record, dict):
                raise InputError(
                    f"{name}, row {number + index}: expected an object, one for each row."
                )
            records.append(_flattened(record))
            numbers.append(number + index)
    if len(records) == 1 and not whole:
        raise InputError(
            f"{name} holds one object, and a table needs one for each row, as pandas writes with "
            "orient='records'."
        )
    _refuse_too_many_cells(len(records), len(set().union(*records)), name)
    try:
        written = pd.DataFrame(records, dtype=object)
        frame = written.infer_objects()
        for key, cells in written.items():
            if _has_lost_digits(frame[key]) and pd.api.types.infer_dtype(cells) == "integer":
                frame[key] = cells
        table = from_frame(frame, spec, name)
    except (UnicodeError, OverflowError) as error:
        raise InputError(f"{name} holds a value that cannot be read: {described(error)}") from None
    table.lines = np.array(numbers)[table.rows]
    return table


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """Nested keys come last, as `a.b`."""
    inner = {
        key: record.pop(key)
        for key in [key for key, value in record.items() if type(value) is dict]
    }
    return record | nested.flattened(inner) if inner else record


def _arff(text: str, spec: DatasetSpec, name: str) -> RawTable:
    try:
        frame = arff.frame_of(text)
    except ValueError as error:
        raise InputError(f"{name} cannot be read as ARFF: {error}.") from None
    return from_frame(frame, spec, name)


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
            codes, _text_column(kind.categories), mask=codes < 0, ordered=bool(kind.ordered)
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
    return _text_column(series)
