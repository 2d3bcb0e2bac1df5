"""Label tables, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import unescape
from gaitgen_ext.formats.files import reading

_COLUMNS = {
    "walk": (
        "walk|file|path|clip|recording|trial|name|id",
        "(walk|file|clip|recording|trial|video|sequence|take)(path)?",
    ),
    "label": (
        "label|class|score|severity|updrs|updrsgait|category|condition|diagnosis",
        "(gait|mds|updrs)*(label|class|score|severity|updrs|grade|rating|type|pathology|group)(gait|score|label)*",
    ),
    "participant": (
        "participant|subject|person|patient",
        "participant|subject|subj|sub|person|patient|pat|pt|proband|volunteer|individual|actor|performer|pid|sid",
    ),
    "split": (
        "split|set|subset|partition",
        "set|partition|train(ing)?(or|val|valid|validation|dev)*test(ing)?(split|set)?|testtrain",
    ),
}
"""Each column's titles, without spaces and signs: the usual ones, and rarer ones that count only without those."""
_BEFORE, _AFTER = "(study|data|dataset|anon|unique|id|no|nr)?", "s?(id|name|no|nr|num|number|code|identifier|key|n)*"
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ORIGINS = {"recorded", "simulated", "synthetic", "synthetic (simulated training data)"}
_BLANK = re.compile(r"|na|#?n/a|nan|null|-|\?|#[\w/]+[!?]", re.IGNORECASE)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_TITLE_ROWS = 30


@dataclass(frozen=True)
class Row:
    place: str
    """Where the row stands, for messages."""
    walk: str
    label: str | None
    participant: str | None = None
    split: str | None = None
    origin: str | None = None
    """As `export` writes it."""


def read_table(path: Path) -> tuple[list[Row], list[str]]:
    """The rows, and the titles of the columns that are not read."""
    with reading(path):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise GaitError('it is not UTF-8 text; save the table as "CSV UTF-8"') from None
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for header in islice(reader, _TITLE_ROWS):
                if columns := _columns(header):
                    lines = list(islice(_lines(reader, header), limits.WALKS + 1))
                    limits.check(len(lines), limits.WALKS, "rows or more")
                    if not lines:
                        raise GaitError("it has a header but no rows")
                    columns |= _columns_by_content(lines, header, columns)
                    unread = [at for at in range(len(header)) if at not in columns.values()]
                    ignored = [
                        header[at].strip() or f"column {at + 1}" for at in unread if any(c[at] for _, c in lines)
                    ]
                    return [_row(number, cells, columns) for number, cells in lines], ignored
        start = text.strip().partition("\n")[0][:80]
        raise GaitError(f"it needs a header with the columns walk and label, but starts with {start!r}")


def _columns(header: list[str]) -> dict[str, int] | None:
    """Where each of our columns is, if this row is the header. Our own names win over their synonyms."""
    titles = [re.sub(r"[\W_º]", "", title.casefold()) for title in header]
    found = {}
    for column, (usual, rare) in _COLUMNS.items():
        patterns = (column, f"{column}(id|name)", f"({usual})(id|name)?", f"{_BEFORE}({column}|{rare}){_AFTER}")
        matches = ([at for at, title in enumerate(titles) if re.fullmatch(pattern, title[:80])] for pattern in patterns)
        found[column] = next(filter(None, matches), [])
    if not found["walk"] or not found["label"]:
        return None
    return {column: _only(places, column, header) for column, places in found.items() if places}


def _lines(reader: Any, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The number of each line that holds a row, and at least as many cells as the header has."""
    titles = [title.strip() for title in header]
    for line in reader:
        cells = [unescape(cell.strip().strip("\ufeff\u200b")) for cell in line]
        if any(cells[len(header) :]):
            raise GaitError(
                f"line {reader.line_num} has more cells than the header; quote any cell that holds the separator"
            )
        if any(cells) and cells != titles:
            yield reader.line_num, cells + [""] * (len(header) - len(cells))


def _columns_by_content(lines: list[tuple[int, list[str]]], header: list[str], taken: dict[str, int]) -> dict[str, int]:
    """A column of nothing but `train`, `test` and the like is the split, whatever its title. So with the origin."""
    free = (at for at in range(len(header)) if at not in taken.values())
    values = {at: {cells[at].casefold() for _, cells in lines if not _BLANK.fullmatch(cells[at])} for at in free}
    words = {"split": set(_SPLITS), "origin": _ORIGINS}
    found = {
        column: [at for at, own in values.items() if own and own <= words[column]] for column in words.keys() - taken
    }
    return {column: _only(places, column, header) for column, places in found.items() if places}


def _only(places: list[int], column: str, header: list[str]) -> int:
    if len(places) > 1:
        rivals = " and ".join(repr(header[at]) for at in places)
        raise GaitError(f"the columns {rivals} could each be the {column}; call exactly one of them {column!r}")
    return places[0]


def _row(number: int, cells: list[str], columns: dict[str, int]) -> Row:
    given = {
        column: cells[at].translate(_FULL_WIDTH) for column, at in columns.items() if not _BLANK.fullmatch(cells[at])
    }
    if not cells[columns["walk"]]:
        raise GaitError(f"line {number} names no walk")
    if (split := given.get("split", "").casefold()) and split not in _SPLITS:
        raise GaitError(f"line {number}: {unknown('split', given['split'], ('train', 'val', 'test'))}")
    label = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", given.get("label", "")) or None
    if label and re.fullmatch(r"-?\d(\.\d+)?e[-+]?\d\d?", label, re.IGNORECASE):
        label = f"{float(label):g}"
    participant = re.sub(r"^(\d+)[.,]0$", r"\1", given.get("participant", "")) or None
    return Row(f"line {number}", cells[columns["walk"]], label, participant, _SPLITS.get(split), given.get("origin"))
