"""Label tables, as spreadsheets save them: a row for each walk, or for each participant or visit.

The delimiter, titles above the header, units below it, blank rows, spaces around cells and full-width characters make
no difference. A label may be written `2`, `2.0`, `2,0` or `2E+00`. Whatever is ambiguous is refused with its line.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import unescape
from gaitgen_ext.formats.files import reading
from gaitgen_ext.formats.sheets import Lines, readings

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
_SCORES = re.compile(r"updrs|score|severity|grade|stage|total|hoehn|^h(and)?y$|speed|velocity|edss|sara$|moca")
"""Titles that a clinic's table may well be labelled by."""
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d\d?)?")
PATTERN_HINT = "For a row a participant, say where the files name them, as in --labels-from '{participant}_*'"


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
    columns: dict[str, Any] = field(default_factory=dict, compare=False)
    """The other cells, by their columns' titles."""
    keys: dict[str, str] = field(default_factory=dict, compare=False)
    """The cells that join it to files, by the names that a pattern has for them."""


class Table(NamedTuple):
    rows: list[Row]
    titles: dict[str, str]
    """The title of the column that was taken for the label, the participant, and so on."""


def read_table(path: Path, label_column: str | None = None, keys: Sequence[str] = ()) -> Table:
    """A table with a row for each walk or, given the `keys` of a path pattern, one for each set of their values.

    The table needs the key "participant", if that is one, and otherwise any. The key "label" spares it a label column.
    """
    with reading(path):
        found: dict[str, tuple[list[str], Lines]] = {}
        starts = []
        for sheet, lines in readings(path):
            for _, cells in islice(lines, _TITLE_ROWS):
                starts += [cells] if any(cells) else []
                if _is_header(cells, label_column, keys):
                    found[sheet] = [cell.strip() for cell in cells], lines
                    break
            if "" in found:
                break
        if len(found) > 1:
            raise GaitError(f"the sheets {_listed(list(found))} could each be the table; save one to a file of its own")
        for header, lines in found.values():
            return _table(header, lines, label_column, keys)
        needed = f"a column {_needed(keys)[0]}" if keys else f"the columns walk and {label_column or 'label'}"
        widest = max(starts, key=lambda cells: sum(map(bool, cells)), default=[])
        hint = "" if keys else f". {PATTERN_HINT}"
        raise GaitError(f"it needs a header with {needed}, but has {', '.join(filter(None, widest))[:200]!r}{hint}")


def _table(header: list[str], source: Lines, label_column: str | None, keys: Sequence[str]) -> Table:
    lines = list(islice(_lines(source, header), limits.WALKS + 1))
    limits.check(len(lines), limits.WALKS, "rows or more")
    if len(lines) > 1 and _are_units(lines[0][1], header, keys):
        del lines[0]
    if not lines:
        raise GaitError("it has a header but no rows")
    columns: dict[str, int] = {}
    if label_column:
        if not (named := _titled(header, re.escape(_plain(label_column)))):
            raise unknown("--label-column", label_column, filter(None, header))
        columns["label"] = _only(named, "label", header)
    for column in dict.fromkeys([*keys, "participant", "split"] if keys else _COLUMNS):
        places = [at for at in _places(header, column, column in keys) if at not in columns.values()]
        if places and column not in columns:
            columns[column] = _only(places, column, header)
    columns |= _columns_by_content(lines, header, columns)
    rest = [at for at in range(len(header)) if at not in columns.values() and any(cells[at] for _, cells in lines)]
    if "label" not in {*columns, *keys}:
        columns["label"] = _score_column(header, rest)
    # A visit or a medication state joins the row to its files, and is also a fact about them.
    kept = sorted({*rest, *(columns[key] for key in keys if key in columns.keys() - _COLUMNS)} - {columns.get("label")})
    others: dict[str, list[Any]] = {}
    for at in kept if "error_mm" not in header else ():  # what `export` adds describes its files, and not the walks
        title = header[at] if header[at] and header[at] not in others else f"{header[at]} column {at + 1}".strip()
        others[title] = _typed([cells[at] for _, cells in lines])
    rows = [
        _row(number, cells, columns, keys, {title: values[line] for title, values in others.items()})
        for line, (number, cells) in enumerate(lines)
    ]
    return Table(rows, {column: header[at] for column, at in columns.items()})


def _plain(title: str) -> str:
    return re.sub(r"[\W_º]", "", title[:200].casefold())


def _titled(header: Sequence[str], pattern: str) -> list[int]:
    return [at for at, title in enumerate(header) if re.fullmatch(pattern, _plain(title)[:80])]


def _places(header: Sequence[str], column: str, is_key: bool = False) -> list[int]:
    """The columns whose titles fit best. Our own names win over their synonyms."""
    if column in _COLUMNS and (column == "participant" or not is_key):
        usual, rare = _COLUMNS[column]
        patterns = [column, f"{column}(id|name)", f"({usual})(id|name)?", f"{_BEFORE}({column}|{rare}){_AFTER}"]
        patterns += ["(study|record)?(id|code)", "no|nr|number|name"] if is_key else []
    else:
        name = re.escape(_plain(column))
        patterns = [name, f"{name}({_AFTER}|state|status|condition)"]
    return next(filter(None, (_titled(header, pattern) for pattern in patterns)), [])


def means_participant(title: str) -> bool:
    return bool(_places([title], "participant", True) or get_close_matches(_plain(title), ["participant"]))


def _needed(keys: Sequence[str]) -> Sequence[str]:
    return ["participant"] if "participant" in keys else keys


def _is_header(cells: list[str], label_column: str | None, keys: Sequence[str]) -> bool:
    if keys:
        return sum(map(bool, cells)) > 1 and any(_places(cells, key, True) for key in _needed(keys))
    return bool(_places(cells, "walk")) and (
        sum(map(bool, cells)) > 1 if label_column else bool(_places(cells, "label"))
    )


def _are_units(cells: list[str], header: list[str], keys: Sequence[str]) -> bool:
    """Whether the row under the header only describes the columns: it names nobody, and holds no number."""
    named = [cells[at] for key in _needed(keys) or ["walk"] for at in _places(header, key, bool(keys))]
    return not any(named) and not any(map(_NUMBER.fullmatch, cells))


def _score_column(header: list[str], free: list[int]) -> int:
    """The label's column in a clinic's table: the one called label, or else the only one that could be meant."""
    scores = [at for at in free if _places([header[at]], "label") or _SCORES.search(_plain(header[at]))]
    called = [at for at in free if _plain(header[at]) == "label"]
    if len(likely := called or scores or free) != 1:
        choice = f"any of {_listed([header[at] for at in likely])} could be" if likely else "no column is left to be"
        raise GaitError(f"{choice} the label. Name one with --label-column")
    return likely[0]


def _lines(source: Lines, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The number of each line that holds a row, and at least as many cells as the header has."""
    for number, line in source:
        cells = [unescape(cell.strip().strip("\ufeff\u200b")) for cell in line]
        if any(cells[len(header) :]):
            raise GaitError(f"line {number} has more cells than the header; quote any cell that holds the separator")
        if any(cells) and cells != header:
            yield number, cells + [""] * (len(header) - len(cells))


def _typed(cells: list[str]) -> list[Any]:
    """A column's values: None for a blank, and numbers if all others are. A code such as 007 is no number."""
    given = [None if _BLANK.fullmatch(cell) else cell for cell in cells]
    numerals = [cell and cell.translate(_FULL_WIDTH) for cell in given]
    if not all(_NUMBER.fullmatch(cell) for cell in numerals if cell):
        return given
    numbers = [float(cell.replace(",", ".")) if cell else None for cell in numerals]
    return [int(value) if value is not None and value.is_integer() else value for value in numbers]


def _columns_by_content(lines: list[tuple[int, list[str]]], header: list[str], taken: dict[str, int]) -> dict[str, int]:
    """A column of nothing but `train`, `test` and the like is the split, whatever its title. So with the origin."""
    free = (at for at in range(len(header)) if at not in taken.values())
    values = {at: {cells[at].casefold() for _, cells in lines if not _BLANK.fullmatch(cells[at])} for at in free}
    words = {"split": set(_SPLITS), "origin": _ORIGINS}
    found = {
        column: [at for at, own in values.items() if own and own <= words[column]] for column in words.keys() - taken
    }
    return {column: _only(places, column, header) for column, places in found.items() if places}


def _listed(titles: list[str]) -> str:
    return " and ".join(map(repr, titles)) if len(titles) < 3 else str(titles[:30])[1:-1]


def _only(places: list[int], column: str, header: list[str]) -> int:
    if len(places) > 1:
        remedy = "name one with --label-column" if column == "label" else f"call exactly one of them {column!r}"
        raise GaitError(f"the columns {_listed([header[at] for at in places])} could each be the {column}; {remedy}")
    return places[0]


def _row(number: int, cells: list[str], columns: dict[str, int], keys: Sequence[str], others: dict[str, Any]) -> Row:
    given = {
        column: cells[at].translate(_FULL_WIDTH) for column, at in columns.items() if not _BLANK.fullmatch(cells[at])
    }
    for column in _needed(keys) or ["walk"]:
        if column in columns and not cells[columns[column]]:
            raise GaitError(f"line {number} names no {column}")
    if (split := given.get("split", "").casefold()) and split not in _SPLITS:
        raise GaitError(f"line {number}: {unknown('split', given['split'], ('train', 'val', 'test'))}")
    label = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", given.get("label", "").replace("\u2212", "-")) or None
    if label and re.fullmatch(r"-?\d([.,]\d+)?e[-+]?\d\d?", label, re.IGNORECASE):
        label = f"{float(label.replace(',', '.')):.15g}"
    participant = re.sub(r"^(\d+)[.,]0$", r"\1", given.get("participant", "")) or None
    walk = "" if keys else cells[columns["walk"]]
    joining = {key: cells[columns[key]].translate(_FULL_WIDTH) for key in keys if key in columns}
    return Row(f"line {number}", walk, label, participant, _SPLITS.get(split), given.get("origin"), others, joining)
