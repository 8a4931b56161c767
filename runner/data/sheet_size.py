"""Refusing a workbook that cannot be held in memory, before it is opened.

calamine makes room for every cell up to a sheet's last, and ends the process if it gets none. So
one stray cell far from the table must be found first.
"""

import io
import re
import zipfile
import zlib
from contextlib import suppress

from runner.core import memory
from runner.core.errors import InputError
from runner.data.unpacking import too_large

# In calamine's grid and in Python's.
_BYTES_A_CELL = 40
_CELLS_FOR_FREE = 5_000_000
_CELL_WITH_CONTENT = re.compile(
    rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>(?!</)"""
)
_DIMENSION = re.compile(rb"""<(?:\w+:)?dimension ref=["'][A-Z]+\d+:([A-Z]+)(\d+)""")
_ODS_ROW = re.compile(
    rb"<table:table-row\b([^>]*)>|<table:(?:covered-)?table-cell\b([^>]*?)(/?)>|<table:table\s"
)


def check(raw: bytes, name: str) -> None:
    with (
        suppress(zipfile.BadZipFile, zlib.error, EOFError),
        zipfile.ZipFile(io.BytesIO(raw)) as book,
    ):
        if sum(part.file_size for part in book.infolist()) > memory.limit():
            raise too_large(f"Unpacked, {name}")
        for part in book.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                _check_extent(name, *_xlsx_extent(book.read(part)))
            elif part == "content.xml":
                _check_extent(name, *_ods_extent(book.read(part)))


def _xlsx_extent(sheet: bytes) -> tuple[int, int, int]:
    """The last row and the last column that hold anything, and how many cells do."""
    stated, cells = _DIMENSION.search(sheet, 0, 10_000), sheet.count(b"c r=")
    # A sheet may understate its size, so that is believed only if its last row agrees.
    last_row = re.search(rb"""row r=["'](\d+)""", sheet[max(0, sheet.rfind(b"row r=")) :])
    if stated and last_row and int(last_row[1]) <= int(stated[2]):
        rows, columns = int(stated[2]), _column_number(stated[1])
        if rows * columns <= max(_CELLS_FOR_FREE, 10 * cells):
            return rows, columns, cells
    rows, letters, cells = 0, set(), 0
    for found in _CELL_WITH_CONTENT.finditer(sheet):
        rows, cells = max(rows, int(found[2])), cells + 1
        letters.add(found[1])
    return rows, max(map(_column_number, letters), default=0), cells


def _ods_extent(content: bytes) -> tuple[int, int, int]:
    """As `_xlsx_extent`. OpenDocument names no cells, but says how often each repeats."""

    def repeats(attributes: bytes) -> int:
        found = re.search(rb'(?:rows|columns)-repeated="(\d+)"', attributes)
        return int(found[1]) if found else 1

    row = column = last_row = last_column = cells = 0
    for found in _ODS_ROW.finditer(content):
        if found[1] is not None:
            row, column = row + repeats(found[1]), 0
        elif found[2] is None:
            row = 0
        else:
            column += repeats(found[2])
            if b"value-type" in found[2]:
                last_row, last_column, cells = (
                    max(last_row, row),
                    max(last_column, column),
                    cells + 1,
                )
    return last_row, last_column, cells


def _column_number(letters: bytes) -> int:
    return sum(
        (letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))
    )


def _check_extent(name: str, rows: int, columns: int, cells: int) -> None:
    area = rows * columns
    if area > max(_CELLS_FOR_FREE, 100 * cells):
        raise InputError(
            f"{name}: a sheet reaches to row {rows:,} and column {columns:,}, but only "
            f"{cells:,} of "
            "those cells hold anything. Clear the stray cells far from the table; Ctrl+End "
            "finds the last."
        )
    if area * _BYTES_A_CELL > memory.largest_table():
        raise too_large(f"With {rows:,} rows and {columns:,} columns, {name}")
