"""Reading a sheet of an xlsx workbook."""

import warnings
from collections.abc import Iterator
from typing import Any

from ..errors import InputError, listed
from .header import column_table, grid_table
from .opening import reading
from .options import ReadOptions, position_of
from .table import Row, Table

MAX_CELLS = 20_000_000


def sheet_table(file: Any, source: str, options: ReadOptions) -> Table:
    sheet = _chosen_sheet(_sheets(file, source, data_only=False), source, options.sheet)
    if sheet.max_row * sheet.max_column > MAX_CELLS:
        raise InputError(f"{source} uses {sheet.dimensions}, over {MAX_CELLS:,} cells; save it as CSV.")
    if formulas := [cell.coordinate for cells in sheet.rows for cell in cells if cell.data_type == "f"]:
        sheet = next(each for each in _sheets(file, source, data_only=True) if each.title == sheet.title)
    for name in formulas:
        if sheet[name].value is None and sheet[name].data_type == "n":  # else its value is an empty text
            raise InputError(
                f"{source}, cell {name}: the formula has no stored value; open and save it in a spreadsheet."
            )
    if options.lone_texts and not any(any(cells[1:]) for cells in sheet.values):
        table = column_table(source, _rows(sheet), options, "row", may_have_name=True)
    else:
        table = grid_table(source, _rows(sheet), options, unit="row")
    table.facts |= {"format": "xlsx", "sheet": sheet.title}
    return table


def _sheets(file: Any, source: str, data_only: bool) -> list[Any]:
    import openpyxl

    try:
        with reading(source, SyntaxError), warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(file, data_only=data_only).worksheets
    except KeyError:
        sheets = []
    if not sheets:
        raise InputError(f"{source} is no ordinary workbook (Strict Open XML?); save it as xlsx or CSV.")
    return sheets


def _chosen_sheet(sheets: list[Any], source: str, wanted: str | int | None) -> Any:
    if wanted is None:
        sheets = [sheet for sheet in sheets if _holds_a_table(sheet)] or sheets[:1]
    titles = [sheet.title for sheet in sheets]
    if wanted is None and len(sheets) > 1:
        raise InputError(f"{source} has tables on the sheets {listed(titles)}; choose one with `sheet=`.")
    if (position := position_of(wanted, titles) if wanted else 0) is None:
        raise InputError(f"{source} has no sheet {wanted!r}; give `sheet=` one of {listed(titles)}.")
    return sheets[position]


def _holds_a_table(sheet: Any) -> bool:
    rows = sheet.iter_rows(max_row=min(50, sheet.max_row), values_only=True)
    wide_rows = sum(sum(cell is not None for cell in cells) > 1 for cells in rows)
    return sheet.sheet_state == "visible" and wide_rows > 1


def _rows(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    rows = [[unescape(cell) if isinstance(cell, str) else cell for cell in cells] for cells in sheet.values]
    for merged in sheet.merged_cells.ranges:  # a merged cell is on each of its rows
        for cells in rows[merged.min_row : merged.max_row]:
            cells[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return enumerate(rows, 1)
