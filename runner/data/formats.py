"""Reading each kind of file into a table."""

import io
import json
from collections.abc import Callable, Sequence
from typing import Any

import chardet
import numpy as np
import pandas as pd

from runner.core import memory, nested
from runner.core.errors import InputError, described
from runner.data import arff, delimited, unpacking, workbooks
from runner.data.frames import as_frame, from_frame, has_lost_digits
from runner.data.table import RawTable
from runner.specs import DatasetSpec

CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "gb18030", "cp932", "cp949")
_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
_HEAD_START = 0.01
"""In confidence, for cp1252. A few Western words fit cp1250 about as well."""
_BETWEEN_WORDS = bytes.maketrans(bytes(range(32, 64)), b" " * 32)
_NOT_READ = {
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), "a pickle"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "an R data file"),
    **dict.fromkeys((".h5", ".hdf", ".hdf5"), "an HDF5 file"),
    **dict.fromkeys((".db", ".sqlite", ".sqlite3", ".duckdb", ".mdb", ".accdb"), "a database"),
    **dict.fromkeys((".npy", ".npz"), "a NumPy file"),
    **dict.fromkeys((".html", ".htm"), "a web page"),
    **dict.fromkeys((".doc", ".docx", ".odt", ".pdf"), "a document"),
    **dict.fromkeys((".7z", ".rar", ".tar", ".tgz"), "an archive"),
    ".avro": "an Avro file",
    ".mat": "a MATLAB file",
    ".numbers": "an Apple Numbers file",
    ".orc": "an ORC file",
    ".xml": "an XML file",
}


def read(
    raw: bytes, name: str, spec: DatasetSpec, code_pages: Sequence[str] = CODE_PAGES
) -> RawTable:
    """`name` gives the format, and names the source in messages.

    Text that is not Unicode is in one of the `code_pages`.
    """
    try:
        raw, suffix = unpacking.unpacked(raw, name)
        if table := _binary(raw, suffix, name, spec):
            return table
        text, encoding = _decoded(raw, spec, name, code_pages)
        del raw
        table = _TEXT_READERS.get(suffix, delimited.read)(text, spec, name)
    except MemoryError:
        raise unpacking.too_large(f"Once it is read, {name}") from None
    if not spec.encoding and encoding not in (*_UNICODE, "ascii"):
        table.code_page = encoding
        table.notes.append(f"Read as {encoding}. If letters look wrong, name the `encoding`.")
    return table


def _binary(raw: bytes, suffix: str, name: str, spec: DatasetSpec) -> RawTable | None:
    """None for a file of text."""
    if not raw:
        raise InputError(f"{name} is empty.")
    if suffix in _NOT_READ:
        raise InputError(
            f"{name} is {_NOT_READ[suffix]}, which Foldboard does not read. Save the table as CSV "
            "or Parquet, or read it in a function of your own and name that in `loader`."
        )
    if suffix in workbooks.SUFFIXES:
        return workbooks.read(raw, spec, name)
    return read_typed(io.BytesIO(raw), suffix, name, spec) if suffix in _TYPED else None


def _decoded(
    raw: bytes, spec: DatasetSpec, name: str, code_pages: Sequence[str]
) -> tuple[str, str]:
    # A table is mostly digits and repeats, which would drown the few words that show the language.
    words = (
        b"" if raw.isascii() else b" ".join(dict.fromkeys(raw.translate(_BETWEEN_WORDS).split()))
    )
    guesses = chardet.detect_all(
        words,
        ignore_threshold=True,
        max_bytes=len(words) + 1,
        include_encodings=[*_UNICODE, *code_pages],
        no_match_encoding=code_pages[0],
        compat_names=False,
    )
    best = max(guesses, key=lambda g: g["confidence"] + _HEAD_START * (g["encoding"] == "cp1252"))
    encoding = spec.encoding or best["encoding"] or "utf-8"
    try:
        return raw.decode(encoding).removeprefix("\ufeff"), encoding.lower()
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{name} is not text in {encoding} ({error}). Name its encoding, as in "
            "encoding=cp1251, or give it the extension of its format (.xlsx, .parquet, .gz)."
        ) from None


def _parquet(source: Any) -> Any:
    from pyarrow import parquet

    stored = parquet.ParquetDataset(source)
    rows = sum(part.metadata.num_rows for part in stored.fragments)
    _refuse_too_many_cells(rows, len(stored.schema), "the Parquet table")
    return stored.read()


def _feather(source: Any) -> Any:
    from pyarrow import feather

    return feather.read_table(source)


def _spss(source: Any) -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            "Reading SPSS needs Foldboard's spss extra, or: pip install pyreadstat"
        ) from None
    return pyreadstat.read_sav(source, apply_value_formats=True)[0]


_TYPED: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), ("Feather", _feather)),
    **dict.fromkeys((".sav", ".zsav"), ("SPSS", _spss)),
    ".dta": ("Stata", pd.read_stata),
    ".sas7bdat": ("SAS", lambda source: pd.read_sas(source, format="sas7bdat", encoding="infer")),
    ".xpt": ("SAS", lambda source: pd.read_sas(source, format="xport", encoding="cp1252")),
}


def read_typed(source: Any, suffix: str, name: str, spec: DatasetSpec) -> RawTable:
    """A format with types of its own, from a stream or, for Parquet, a folder's path."""
    kind, reader = _TYPED[suffix]
    try:
        frame = as_frame(reader(source))
    except InputError, MemoryError:
        raise
    except Exception as error:  # These libraries raise nearly anything on a damaged file.
        raise InputError(f"{name} cannot be read as {kind}: {described(error)}") from None
    return from_frame(frame, spec, name)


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
            if has_lost_digits(frame[key]) and pd.api.types.infer_dtype(cells) == "integer":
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


_TEXT_READERS = {".jsonl": _json, ".ndjson": _json, ".json": _json, ".arff": _arff}
