"""CSV, TSV and space-aligned text."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from runner.core.errors import InputError, counted, listed
from runner.data import layout
from runner.data.table import RawTable
from runner.specs import DatasetSpec

# In order of trust: a file that splits evenly at both semicolons and commas has decimal commas.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "\\s+": " "}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Numbers in aligned columns. A tab may follow, as before the names in UCI's auto-mpg.
_ALIGNED = re.compile(r" *[-+.\d?]+( {2,}[-+.\d?]+){2}|\s*$")
_NOT_DATA = re.compile(r"\s*(#.*|```\w*|\x1a)?\s*", re.DOTALL)


def read(text: str, spec: DatasetSpec, source: str) -> RawTable:
    csv.field_size_limit(2**31 - 1)
    separator = _separator(text, spec, source)
    if '\\"' in text and not _is_well_quoted(text, separator):
        doubled = re.sub(r'\\([\\"])', lambda escape: escape[1].replace('"', '""'), text)
        text = doubled if _is_well_quoted(doubled, separator) else text
    head = layout.head(_rows(text, separator), spec)
    found = layout.find(head, spec, source)
    widths = Counter(len(row) for row in head[found.start :] if "".join(row).strip())
    if not widths:
        raise InputError(f"{source} has no data rows.")
    width = widths.most_common(1)[0][0]
    if found.header and len(found.header) in widths:
        width = len(found.header)
    wanted = {layout.tidy(name).casefold() for name in spec.features}
    if spec.predicted is not None:  # The target alone is enough to score predictions.
        wanted.add((spec.target or "").casefold())
    if width < 2 and "".join(found.header or ["?"]).casefold() not in wanted:
        raise InputError(
            f"{source} has only one column. If it has another separator, name it, as in sep=':'."
        )
    # Between commas, one cell too many is more often a decimal comma than R's quoted row name.
    row_names = separator != "," or text.startswith('"')
    written_with = separator
    quoted = (text, separator) if '"' in text else None
    if separator == " " or f'{separator} "' in text:
        # Arrow knows neither runs of spaces nor a space before a quote, so it gets a plain copy.
        text, separator = _plain(_rows(text, separator)), ","
        body = text[sum(len(_plain([row])) for row in islice(_rows(text, ","), found.start)) :]
    else:
        lines = (line[0] for line in _LINE.finditer(text))
        reader = csv.reader(lines, delimiter=separator)
        list(islice(reader, found.start))
        body = text[sum(len(line[0]) for line in islice(_LINE.finditer(text), reader.line_num)) :]
    del text
    columns, numbers, skipped = _parse(
        body.encode(), separator, width=width, start=found.start, spec=spec, source=source
    )
    if quoted and any(pc.any(pc.match_substring(column, "\n")).as_py() for column in columns):
        _refuse_open_quote(*quoted, source)
        _refuse_swallowed_rows(columns, numbers, written_with, source)
    table = layout.table_of(source, found, columns, numbers, spec=spec, row_names=row_names)
    table.separator = written_with
    if len(table.blank_lines) and not _has_a_row_of_blanks(body, separator):
        table.blank_lines = table.blank_lines[:0]  # An empty line is no row.
    if skipped:
        table.notes.append(f"Left out, as a comment: row {listed(skipped)}.")
    return table


def _rows(text: str, separator: str, strict: bool = False) -> Any:
    lines: Iterable[str] = (line[0] for line in _LINE.finditer(text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _has_a_row_of_blanks(text: str, separator: str) -> bool:
    mark = re.escape(separator)
    return re.search(rf'(?m)^[ "]*{mark}[{mark} "]*\r?$', text) is not None


def _is_well_quoted(text: str, separator: str) -> bool:
    """By RFC 4180. R and MySQL write \\" where that has two quotes."""
    try:
        deque(_rows(text, separator, strict=True), 0)
    except csv.Error:
        return False
    return True


def _plain(rows: Iterable[list[str]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def _separator(text: str, spec: DatasetSpec, source: str) -> str:
    if spec.sep is not None:
        separator = _SEPARATOR_WORDS.get(spec.sep, spec.sep)
        if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
            raise InputError(
                f"{source}: sep must be one character, `tab` or `space`, not {spec.sep!r}."
            )
        return separator

    def evenness(separator: str) -> float:
        rows = [row for row in islice(_rows(top, separator), 60) if "".join(row).strip()]
        widths = Counter(map(len, rows))
        width, times = widths.most_common(1)[0] if rows else (0, 0)
        share = times / len(rows) if width > 1 else 0
        # Dates and names hold spaces by the way, so spaces must be clearly the better reading.
        return share * (0.85 if separator == " " else 1)

    def names_target(separator: str) -> bool:
        rows = islice(_rows(top, separator), 10)
        return any(cell.strip().casefold() == target for row in rows for cell in row)

    lines = islice(_LINE.finditer(text), max((spec.header or 0) - 1, 0), None)
    top = "".join(line[0] for line in islice(lines, layout.HEAD_ROWS))
    target = (spec.target or "").strip().casefold()
    shares = {separator: evenness(separator) for separator in _SEPARATORS}
    if shares[" "] and all(map(_ALIGNED.match, top.splitlines())):
        return " "
    even = [
        candidate for candidate, share in shares.items() if share >= max(shares.values()) - 0.05
    ]
    # Cells such as red;green split evenly too, but the header does not split with them.
    return max(even, key=names_target) if target and len(even) > 1 else even[0]


def _parse(
    body: bytes, separator: str, *, width: int, start: int, spec: DatasetSpec, source: str
) -> tuple[list[Any], Any, list[int]]:
    """Trimmed text columns, each row's number, and the numbers of comment rows."""
    left_out: dict[int, str] = {}
    uneven = []

    def on_uneven(row: Any) -> str:
        number = row.number + start
        if number in spec.skip_rows or _NOT_DATA.fullmatch(row.text.strip(separator)):
            left_out[row.number - 1] = row.text
            return "skip"
        uneven.append((number, row.actual_columns))
        return "error"

    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            # Row numbers are known only to a single thread.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 24, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid as error:
        if not uneven:
            raise InputError(f"{source}: cannot be read as a table: {error}") from None
        number, cells = uneven[0]
        raise InputError(
            f"{source}, row {number}: has {counted(cells, 'cell')} where the table has {width}. "
            f"Look for a missing cell, a stray quote or an unquoted {separator!r}; "
            f"skip_rows=[{number}] leaves the row out."
        ) from None
    numbers = np.delete(np.arange(table.num_rows + len(left_out)), list(left_out)) + start + 1
    columns = table.columns
    del table
    for index, column in enumerate(columns):
        columns[index] = pc.utf8_trim_whitespace(column)
    comments = [
        index + start + 1 for index, text in left_out.items() if text.lstrip().startswith("#")
    ]
    return columns, numbers, comments


def _refuse_open_quote(text: str, separator: str, source: str) -> None:
    """A quote that is never closed turns the rows after it into the text of one cell."""
    reader = _rows(text, separator, strict=True)
    for number in count(1):
        before = reader.line_num
        try:
            if next(reader, None) is None:
                return
        except csv.Error:
            # Within one line, as in `"big" nail`, a quote that ends early swallows nothing.
            if reader.line_num > before + 1:
                raise InputError(
                    f"{source}, row {number}: a quote is not closed, so the next rows became part "
                    "of that cell. Close it or remove it."
                ) from None


def _refuse_swallowed_rows(columns: list[Any], numbers: Any, separator: str, source: str) -> None:
    """Between two stray quotes, each line of the one cell is as wide as a row of the table."""
    # Prose has a space after its commas, and words between its spaces.
    cut = re.compile(re.escape(separator) + ("(?! )" if separator != "\t" else ""))

    def holds_rows(cell: str, position: int) -> bool:
        first, *whole, last = (len(cut.findall(line)) for line in cell.split("\n"))
        is_wide = all(cuts == len(columns) - 1 for cuts in whole)
        return is_wide and (first, last) == (len(columns) - 1 - position, position)

    for position, column in enumerate(columns if separator != " " else ()):
        several = pc.match_substring(column, "\n")
        cells = column.filter(several).to_pylist()
        if cells and all(holds_rows(cell, position) for cell in cells):
            raise InputError(
                f"{source}, row {numbers[pc.index(several, True).as_py()]}: a stray quote makes "
                "the rows up to the next quote part of one cell. Remove it, or write it as "
                '"" within a quoted cell.'
            )
