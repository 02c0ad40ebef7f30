"""The sheets of an Excel workbook, as rows of text."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from avsr.errors import UserError
from avsr.io.tables import Row

_LARGEST = 200 * 2**20  # bytes, unpacked
_MAX_COLUMNS = 64  # further columns are ignored
_MAX_CELLS = 5_000_000


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """Each visible sheet's non-empty rows. A vertically merged cell repeats in each row."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > _LARGEST:
                raise UserError(f"{path}: is over {_LARGEST >> 20} MB unpacked; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of unsupported styles
            book = openpyxl.load_workbook(path, data_only=True, keep_links=False)
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError):
        raise UserError(
            f"{path}: not an Excel workbook, or damaged or locked; save it again as .xlsx or CSV"
        ) from None
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    return {sheet.title: list(_rows(path, sheet)) for sheet in visible}


def _rows(path: Path, sheet: Any) -> Iterator[Row]:
    width = min(sheet.max_column, _MAX_COLUMNS)
    if sheet.max_row * width > _MAX_CELLS:
        raise UserError(f"{path}: '{sheet.title}' has over {_MAX_CELLS:,} cells; save it as CSV")
    merged = {
        (row, area.min_col): sheet.cell(area.min_row, area.min_col)
        for area in sheet.merged_cells.ranges
        for row in range(area.min_row, area.max_row + 1)
    }
    for number, cells in enumerate(sheet.iter_rows(max_col=width), 1):
        if any(cell.value is not None for cell in cells):
            yield Row(number, [_text(merged.get((number, x.column), x)) for x in cells])


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, milliseconds = divmod(round(1000 * value.total_seconds()), 60_000)
        clock = f"{minutes // 60}:{minutes % 60:02}"
        # Excel stores a typed "1:02" as hours and minutes. It is read as shown, as from a CSV.
        if "s" not in cell.number_format.lower():
            return clock
        return f"{clock}:{milliseconds / 1000:06.3f}".removesuffix(".000")
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{100 * value:.15g}%" if "%" in cell.number_format else f"{value:.15g}"
    return "" if value is None else unescape(str(value)).strip()
