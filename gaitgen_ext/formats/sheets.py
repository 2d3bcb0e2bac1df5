"""The cells of a table as text, from a workbook or from delimited text."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.files import read_text

Lines = Iterator[tuple[int, list[str]]]
"""Each line's number and its cells."""
WORKBOOKS = (".xlsx", ".xlsm")
_MOST_CELLS, _MOST_UNPACKED = 20_000_000, 2**28


def readings(path: Path) -> Iterator[tuple[str, Lines]]:
    """Each sheet of a workbook with its name, or a text split by each delimiter that it may have, with no name."""
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers", ".sav"):
        raise GaitError(f"{path.suffix} files are not read; save the table as .xlsx or CSV")
    if path.suffix.lower() in WORKBOOKS:
        yield from _sheets(path)
        return
    text = read_text(path)
    for delimiter in ",;\t|":
        yield "", _split(text, delimiter)


def _split(text: str, delimiter: str) -> Lines:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _sheets(path: Path) -> Iterator[tuple[str, Lines]]:
    import pandas as pd  # slow to import

    if not zipfile.is_zipfile(path):
        raise GaitError("it is not an Excel workbook, or it is damaged or locked with a password")
    with zipfile.ZipFile(path) as archive:
        limits.check(sum(member.file_size for member in archive.infolist()), _MOST_UNPACKED, "bytes once unpacked")
    # openpyxl warns of the styles and drop-down lists that it skips.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        shown = [sheet for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
        limits.check(sum((sheet.max_row or 0) * (sheet.max_column or 0) for sheet in shown), _MOST_CELLS, "cells")
        sheets = book.parse([sheet.title for sheet in shown], header=None, dtype=object, na_filter=False)
    for name, cells in sheets.items():
        yield str(name), enumerate(([*map(_text, row)] for row in cells.itertuples(index=False)), start=1)


def _text(cell: object) -> str:
    """As Excel would write the cell to a CSV file: a number has 15 digits, and a day has no time."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)
