"""Excel and OpenDocument workbooks."""

import io
import zipfile
from typing import Any
from xml.etree import ElementTree

import numpy as np

from runner.core.errors import InputError, hint, listed
from runner.data import layout, sheet_size
from runner.data.frames import cell_text, text_column
from runner.data.table import RawTable
from runner.specs import DatasetSpec

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Corner = tuple[int, int]


def read(raw: bytes, spec: DatasetSpec, name: str) -> RawTable:
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        MergedCellsNotSupported,
        SheetVisibleEnum,
    )

    def with_merges(title: str) -> tuple[Any, list[Any]]:
        try:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        except MergedCellsNotSupported:  # OpenDocument.
            return book.get_sheet_by_name(title, load_merged_cells=False), _ods_merges(raw, title)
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
        sheets = {title: with_merges(title) for title in ([spec.sheet] if spec.sheet else titles)}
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
    columns = [text_column(cells) for cells in zip(*grid[found.start :], strict=True)]
    return layout.table_of(name, found, columns, np.arange(found.start, len(grid)) + 1, spec=spec)


def _ods_merges(raw: bytes, title: str) -> list[tuple[Corner, Corner]]:
    """The first and last cell of each range that is merged downwards. calamine gives none."""
    content = zipfile.ZipFile(io.BytesIO(raw)).read("content.xml")
    if b"number-rows-spanned" not in content:
        return []
    sheets = ElementTree.fromstring(content).iter(f"{_ODS}table")
    sheet = next(sheet for sheet in sheets if sheet.get(f"{_ODS}name") == title)

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    merges, top = [], 0
    for row in sheet.iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            if (height := count(cell, "rows-spanned")) > 1:
                last = top + height - 1, left + count(cell, "columns-spanned") - 1
                merges.append(((top, left), last))
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
    return merges
