"""A table as read, and the dataset that is made of it."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import InputError
from runner.core.keys import digest
from runner.core.target import Target

Kind = Literal["number", "category", "date", "text", "calendar"]
"""A `calendar` is a date of which models see only the parts."""
NOT_IN_FEATURES = "not among the features"
FEATURE_ROLES = ("number", "category", "date", "text")


class Conventions(NamedTuple):
    """How a table proved to be written. They settle what a few later rows would leave open."""

    code_page: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None


@dataclass
class RawTable:
    """Named pyarrow columns, which are text unless the source has types of its own."""

    source: str
    names: list[str]
    columns: list[Any]
    rows: Array
    """Each row's position among the source's data rows, from 0."""
    lines: Array
    """Each row's number as a spreadsheet shows it, for messages."""
    notes: list[str] = field(default_factory=list)
    target: str | None = None
    """The target, where the source names one itself."""
    unused: list[str] = field(default_factory=list)
    """Columns that the source itself says are no features."""
    separator: str | None = None
    """That of a text file."""
    code_page: str | None = None
    """That of a text file that is not Unicode."""
    blank_lines: Array = field(default_factory=lambda: np.zeros(0, dtype=int))
    """The numbers of the rows among the data that have cells, all blank, and were left out."""

    def keep(self, wanted: Array) -> None:
        if not wanted.all():
            self.columns = [column.filter(wanted) for column in self.columns]
            self.rows, self.lines = self.rows[wanted], self.lines[wanted]

    def restore_blank_rows(self) -> None:
        import pyarrow as pa

        if len(self.blank_lines):
            lines = np.union1d(self.lines, self.blank_lines)
            places = pa.array(np.searchsorted(self.lines, lines), mask=~np.isin(lines, self.lines))
            self.columns = [column.take(places).fill_null("") for column in self.columns]
            self.rows, self.lines = np.arange(len(lines)), lines

    def digest(self) -> str:
        """Equal whenever the same file is read in the same way."""
        chunks = (chunk for column in self.columns for chunk in getattr(column, "chunks", [column]))
        buffers = (buffer for chunk in chunks for buffer in chunk.buffers() if buffer is not None)
        return digest(self.names, [zlib.crc32(buffer) for buffer in buffers])

    def error(self, column: str, position: int, text: str) -> InputError:
        return InputError(f"{self.source}, row {self.lines[position]}, column {column!r}: {text}")


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or dates in seconds since 1970, with NaN for missing; or codes, with -1."""

    name: str
    kind: Kind
    values: Array
    levels: tuple[str, ...] = ()
    declared: bool = False
    """A category by the source's or the user's word, not merely for being text."""
    unit: str = ""
    """The one that each cell was written with."""
    parts: tuple[str, ...] = ()
    """Those of a date that `standard` adds, such as its weekday."""

    @property
    def is_coded(self) -> bool:
        return self.kind in ("category", "text")

    @property
    def missing(self) -> Array:
        return self.values < 0 if self.is_coded else np.isnan(self.values)

    def text(self, position: int) -> str:
        value = self.values[position]
        return self.levels[value] if self.is_coded else number_text(value)


def number_text(value: float) -> str:
    return str(int(value)) if float(value).is_integer() else repr(float(value))


@dataclass(frozen=True, eq=False)
class Dataset:
    """All that a fit needs."""

    features: tuple[Column, ...]
    target: Target
    times: Array | None = None
    given: Array | None = None
    """The fold in which the source tests each row, or -1 for never."""
    calendar: Column | None = None
    """The `time` column, if it has parts."""

    @property
    def inputs(self) -> tuple[Column, ...]:
        """Every column that some model may see."""
        return (*self.features, self.calendar) if self.calendar else self.features

    @cached_property
    def target_digest(self) -> str:
        target = self.target
        return digest(target.y, target.classes, target.weights, target.groups, self.times)

    @cached_property
    def digest(self) -> str:
        parts = [
            (c.name, c.kind, c.levels, c.declared, digest(c.values), *c.parts) for c in self.inputs
        ]
        return digest(self.target_digest, parts)

    @property
    def cells(self) -> int:
        return len(self.target.y) * max(1, len(self.inputs))


def frame_of(features: tuple[Column, ...], rows: Array, plain_types: bool) -> Any:
    """Some rows as a DataFrame. With `plain_types`, text is `category` and dates are numbers."""
    import pandas as pd

    def series(column: Column) -> Any:
        values = column.values[rows]
        if column.is_coded:
            coded = pd.Categorical.from_codes(values, pd.Index(column.levels, dtype="str"))
            return coded if plain_types or column.declared else coded.astype("str")
        if column.kind == "date" and not plain_types:
            # Nanoseconds would end in 2262, before the customary 9999-12-31.
            return (values * 1e6).round().astype("datetime64[us]")
        return values

    return pd.DataFrame({column.name: series(column) for column in features})
