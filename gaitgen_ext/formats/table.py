"""Label tables, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import unescape
from gaitgen_ext.formats.files import reading

_COLUMNS = {
    "walk": "walk file filename path clip recording trial name id",
    "label": "label class score severity updrs updrsgait category condition diagnosis",
    "participant": "participant subject person patient",
    "split": "split set subset partition",
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_BLANK = re.compile(r"|na|#?n/a|nan|null|-|\?|#[\w/]+[!?]", re.IGNORECASE)
_TITLE_ROWS = 30


@dataclass(frozen=True)
class Row:
    place: str
    """Where the row stands, for messages."""
    walk: str
    label: str | None
    participant: str | None = None
    split: str | None = None


def read_table(path: Path) -> list[Row]:
    with reading(path):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise GaitError('it is not UTF-8 text; save the table as "CSV UTF-8"') from None
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for header in islice(reader, _TITLE_ROWS):
                if columns := _columns(header):
                    rows = list(
                        islice(_rows(((reader.line_num, row) for row in reader), header, columns), limits.WALKS + 1)
                    )
                    limits.check(len(rows), limits.WALKS, "rows or more")
                    if not rows:
                        raise GaitError("it has a header but no rows")
                    return rows
        start = text.strip().partition("\n")[0][:80]
        raise GaitError(f"it needs a header with the columns walk and label, but starts with {start!r}")


def _columns(header: list[str]) -> dict[str, int] | None:
    """Where each of our columns is, if this row is the header. Our own names win over their synonyms."""
    titles = [re.sub(r"(?<=...)(id|name)$", "", re.sub(r"[\W_]", "", title.casefold())) for title in header]
    found = {}
    for column, synonyms in _COLUMNS.items():
        names = [column] if column in titles else synonyms.split()
        found[column] = [at for at, title in enumerate(titles) if title in names]
    if not found["walk"] or not found["label"]:
        return None
    for column, places in found.items():
        if len(places) > 1:
            rivals = " and ".join(repr(header[at]) for at in places)
            raise GaitError(f"the columns {rivals} could each be the {column}; call exactly one of them {column!r}")
    return {column: places[0] for column, places in found.items() if places}


def _rows(lines: Iterator[tuple[int, list[str]]], header: list[str], columns: dict[str, int]) -> Iterator[Row]:
    for number, line in lines:
        cells = [unescape(cell.strip().strip("\ufeff\u200b")) for cell in line]
        if not any(cells) or cells == [title.strip() for title in header]:
            continue
        if any(cells[len(header) :]):
            raise GaitError(f"line {number} has more cells than the header; quote any cell that holds the separator")
        cells += [""] * len(header)
        given = {column: cells[at] for column, at in columns.items() if not _BLANK.fullmatch(cells[at])}
        if not cells[columns["walk"]]:
            raise GaitError(f"line {number} names no walk")
        if (split := given.get("split", "").casefold()) and split not in _SPLITS:
            raise GaitError(f"line {number}: {unknown('split', given['split'], ('train', 'val', 'test'))}")
        label = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", given.get("label", "")) or None
        participant = re.sub(r"^(\d+)[.,]0$", r"\1", given.get("participant", "")) or None
        yield Row(f"line {number}", cells[columns["walk"]], label, participant, _SPLITS.get(split))
