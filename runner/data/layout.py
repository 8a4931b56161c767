"""Finding the table in a grid of cells: its header, and the rows and columns that are not data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow.compute as pc

from runner.core.arrays import Array
from runner.core.errors import InputError, hint, listed
from runner.data.numbers import MISSING_NUMBER
from runner.data.table import RawTable
from runner.specs import DatasetSpec

HEAD_ROWS = 200
_HEAD_CELLS = 200_000
MAX_COLUMNS = 100_000
_VALUE = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d[\d.,:/' T+\-Z]*([eE][-+]?\d+)?\)? ?[%$€£¥]?")
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|mean|average)\W*", re.I)
Cells = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Where the table stands in a grid."""

    header: list[str] | None
    start: int
    """The position of the first data row in the grid."""
    notes: list[str]


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def find_column(name: str, names: Sequence[str], key: str, source: str) -> str:
    """The column that a name from config means, in any letter case. `key` is the one to blame."""
    if name in names:
        return name
    wanted = tidy(name).casefold()
    if len(matches := [name for name in names if name.casefold() == wanted]) == 1:
        return matches[0]
    advice = hint(name, names)
    if names[-1] == f"c{len(names)}":
        advice = f"It has no header, so they are c1 to {names[-1]}; header=1 says that it has."
    elif re.fullmatch(r"c\d+", name):
        advice += " If its first row is data, add header=0."
    raise InputError(f"{key}: {source} has no column {name!r}. {advice}")


def head(grid: Iterable[Cells], spec: DatasetSpec) -> list[Cells]:
    """As much of the top of a grid as shows its layout, with the rows in `skip_rows` blanked."""
    rows: list[Cells] = []
    cells = 0
    for number, row in enumerate(grid, 1):
        rows.append([] if number in spec.skip_rows else row)
        cells += len(row)
        if number - (spec.header or 0) >= (HEAD_ROWS if cells < _HEAD_CELLS else 20):
            break
    return rows


def find(top: Sequence[Cells], spec: DatasetSpec, source: str) -> Layout:
    rows = {index: [tidy(cell) for cell in row] for index, row in enumerate(top)}
    rows = {index: row for index, row in rows.items() if any(row)}
    if not rows:
        raise InputError(f"{source} is empty.")
    if (width := max(map(len, rows.values()))) > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if spec.header and spec.header - 1 not in rows:
        raise InputError(f"{source}: header={spec.header}, but that row is empty.")
    index = _header_row(rows, spec) if spec.header is None else spec.header - 1
    if index is None or index < 0:
        start = next((index for index in rows if not _is_title(index, rows)), min(rows))
        header, first = None, start
    else:
        header, start, first = rows[index], index + 1, index
    above = [index + 1 for index in rows if index < first]
    notes = [f"Left out above the table: row {listed(above)}."] if above else []
    return Layout(header, start, notes)


def _filled(row: Cells) -> int:
    return sum(map(bool, row))


def _recurs(index: int, column: int, rows: dict[int, list[str]]) -> bool:
    """Whether a cell stands in its column in some other row, as data does and names seldom do."""
    own = rows[index]
    return any(row[column : column + 1] == [own[column]] and row != own for row in rows.values())


def _is_title(index: int, rows: dict[int, list[str]]) -> bool:
    row = rows[index]
    if _filled(row) == 1 and not _VALUE.fullmatch(text := "".join(row)):
        return not _recurs(index, row.index(text), rows)
    return row[0].startswith("#")


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_NUMBER and not _VALUE.fullmatch(cell)


def _header_row(rows: dict[int, list[str]], spec: DatasetSpec) -> int | None:
    """The first of these rules that finds a header decides."""
    usual = sorted(map(_filled, rows.values()))[len(rows) // 2]
    full = [index for index, row in rows.items() if _filled(row) >= max(2, 0.6 * usual)][:30]
    if not full:
        return min(rows)
    top = _Top(rows, full, _number_columns(rows, full[0]), tidy(spec.target or "").casefold())
    found = (
        rule()
        for rule in (top.names_the_target, top.has_words_over_numbers, top.first_row_is_unlike_data)
    )
    return next((index for index in found if index is not None), None)


def _share_of_words(cells: Iterable[str]) -> float | None:
    """Among the cells that are not missing; None if all are."""
    words = [_is_word(cell) for cell in cells if cell.lower() not in MISSING_NUMBER]
    return sum(words) / len(words) if words else None


def _number_columns(rows: dict[int, list[str]], first_full: int) -> list[int]:
    """Judged by the later rows, which are surely data."""
    sample = list(rows.values())[len(rows) // 3 :][-40:]
    if len(rows) < 6:
        sample = [row for index, row in rows.items() if index > first_full]
    columns = range(min(500, max(map(len, rows.values()))))
    shares = (
        _share_of_words(row[column] for row in sample if column < len(row)) for column in columns
    )
    return [column for column, share in enumerate(shares) if share is not None and share <= 0.2]


@dataclass(frozen=True)
class _Top:
    """The top of a grid, and the rules that look for its header among the rows that are `full`."""

    rows: dict[int, list[str]]
    full: list[int]
    number_columns: list[int]
    target: str

    def names_the_target(self) -> int | None:
        headers = (
            list(filter(self._is_no_data, self._naming_the_target()))
            if _is_word(self.target)
            else []
        )
        return max(
            headers, key=lambda index: (self._is_heading(index), self._width(index)), default=None
        )

    def has_words_over_numbers(self) -> int | None:
        """Of several such rows, the last of those with the most different names."""
        headings = list(takewhile(self._is_heading, self.full))
        return max(
            reversed(headings), key=lambda index: len(set(self.rows[index]) - {""}), default=None
        )

    def first_row_is_unlike_data(self) -> int | None:
        first = self.full[0]
        names, repeats = [cell for cell in self.rows[first] if cell], self._repeats_below(first)
        if names == [str(number) for number in range(len(names))] and repeats < 0.7:
            return first  # As pandas names the columns of an array.
        if first in self._naming_the_target() and len(set(names)) == len(names) and not repeats:
            return first if any(map(_is_word, names)) else None
        return first if not self.number_columns and repeats < 0.5 else None

    def _naming_the_target(self) -> list[int]:
        return [
            index
            for index in self.full
            if self.target and self.target in map(str.casefold, self.rows[index])
        ]

    def _is_heading(self, index: int) -> bool:
        row = self.rows[index]
        return (
            _share_of_words(row[column] for column in self.number_columns if column < len(row)) or 0
        ) > 0.5

    def _is_no_data(self, index: int) -> bool:
        """A label may read like the target's name, as `y` does among `y` and `n`."""
        column = [cell.casefold() for cell in self.rows[index]].index(self.target)
        is_widest = all(
            self._width(above) < self._width(index) for above in self.full if above < index
        )
        return self._is_heading(index) or (is_widest and not _recurs(index, column, self.rows))

    def _width(self, index: int) -> int:
        return _filled(self.rows[index][1:])  # Row names stand under no heading.

    def _repeats_below(self, index: int) -> float:
        """The share of a row's cells that stand again in their column, as names seldom do."""
        below = [row for position, row in self.rows.items() if position > index]
        cells = enumerate(self.rows[index][:50])
        return float(
            np.mean(
                [any(row[column : column + 1] == [cell] for row in below) for column, cell in cells]
            )
        )


def table_of(
    source: str,
    layout: Layout,
    columns: list[object],
    lines: Array,
    *,
    spec: DatasetSpec,
    row_names: bool = False,
) -> RawTable:
    """The table under a layout's header, from trimmed text columns.

    With `row_names`, a header that is one name short may belong to the later columns.
    """
    header = list(layout.header or [])
    table = RawTable(source, [], columns, np.arange(len(lines)), lines, list(layout.notes))
    filled = [pc.not_equal(column, "").to_numpy(zero_copy_only=False) for column in columns]
    if len(filled) == 1:  # In a lone column, a blank before the last cell is a missing value.
        filled = [np.logical_or.accumulate(filled[0][::-1])[::-1]]
    has_content = np.any(filled, axis=0) if filled else np.zeros(len(lines), dtype=bool)
    table.keep(has_content)
    if not len(table.lines):
        raise InputError(f"{source} has no data rows.")
    table.rows = np.arange(len(table.lines))
    table.blank_lines = np.setdiff1d(
        lines[~has_content & (lines < table.lines[-1])], spec.skip_rows
    )
    table.keep(~np.isin(table.lines, spec.skip_rows))

    unnamed = sum(cells.any() for cells in filled[len(header) :]) if layout.header else 0
    if unnamed and len(spec.columns) != len(columns):
        one_more = row_names and len(header) == len(columns) - 1
        if not one_more or len(pc.unique(table.columns[0])) < len(table.lines):
            raise InputError(
                f"{source}: the header has {len(header)} names, but row {table.lines[0]} has "
                f"{len(columns)} cells. If the numbers have decimal commas, they need quotes or "
                "another separator; otherwise name every column with columns=[…]."
            )
        header.insert(0, "")  # R writes row names under no heading.
    if header[:1] == ["#"] and len(header) == len(columns) + 1:
        del header[0]  # NumPy writes the header as a comment.
    if any(header[len(columns) :]):
        raise InputError(
            f"{source}: the header has {_filled(header)} names, but row {table.lines[0]} has "
            f"{len(columns)} cells."
        )
    header = (header + [""] * len(columns))[: len(columns)]
    used = [index for index, name in enumerate(header) if name or filled[index].any()]
    if layout.header is None:
        used = list(range(used[0], used[-1] + 1))
    table.columns = [table.columns[index] for index in used]
    header = [header[index] for index in used]
    if layout.header:
        _leave_out_repeated_headers(table, header)
    elif not spec.columns:
        table.notes.append(f"There is no header, so the columns are c1 to c{len(header)}.")
    table.names = named(header, spec, source)
    _leave_out_totals(table)
    return table


def named(header: list[str], spec: DatasetSpec, source: str) -> list[str]:
    """The columns' names: the user's, else the source's, with `cN` for any that has none."""
    if spec.columns:
        if len(spec.columns) != len(header):
            raise InputError(
                f"{source} has {len(header)} columns, but `columns` names {len(spec.columns)}."
            )
        own = {tidy(name).casefold(): name for name in spec.columns}
        reordered = own.keys() == {name.casefold() for name in header}
        header = [own[name.casefold()] for name in header] if reordered else list(spec.columns)
    names = [tidy(name) or f"c{index + 1}" for index, name in enumerate(header)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{source}: more than one column is named {twice[0]!r}. Rename one, or give all the "
            "names with columns=[…]."
        )
    return names


def _leave_out_repeated_headers(table: RawTable, header: list[str]) -> None:
    same = np.ones(len(table.lines), dtype=bool)
    for name, column in zip(header, table.columns, strict=True):
        same &= pc.equal(column, name).to_numpy(zero_copy_only=False)
        if not same.any():
            return
    table.notes.append(f"Left out, as the header again: row {listed(table.lines[same])}.")
    table.keep(~same)


def _leave_out_totals(table: RawTable) -> None:
    """A last row that is labelled as a total, in a word that no other row uses."""
    while len(table.lines) > 2:
        last = [(column, column[-1].as_py()) for column in table.columns[:50]]
        words = [(column, cell) for column, cell in last if _is_word(cell)]
        if len(words) != 1 or not _TOTAL.fullmatch(words[0][1]):
            return
        if pc.sum(pc.equal(*words[0])).as_py() > 1:
            return
        table.notes.append(f"Left out, as a row of totals: row {table.lines[-1]}.")
        table.keep(np.arange(len(table.lines)) < len(table.lines) - 1)
