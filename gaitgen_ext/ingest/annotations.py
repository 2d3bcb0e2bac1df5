"""Who a recording shows and how it is labelled: from a table, from a pattern for its path, or from both."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.settings import read_mapping
from gaitgen_ext.data.labels import LabelSet, label_key
from gaitgen_ext.data.overlap import listed
from gaitgen_ext.data.provenance import in_cohort, person_key
from gaitgen_ext.formats import care_pd
from gaitgen_ext.formats.files import open_content, reading
from gaitgen_ext.formats.table import PATTERN_HINT, Row, means_participant, read_table

log = logging.getLogger(__name__)

_Parts = tuple[str, ...]
_SUFFIX = re.compile(r"\.[A-Za-z]\w*$")
_FIELDS = {"{label}": "([^/]+)", "*": "[^/]*?"}
_OTHER_FIELD = "([^/]+?)"


def _name_key(text: str) -> str:
    """What a spreadsheet leaves of a file's name: `007`, `7` and `7.0` are one, and letter case does not matter."""
    return re.sub(r"^0+(?=\d+$)", "", label_key(text))


class LabelTable:
    """The rows of a label table, found by a recording's name or by any tail of its path."""

    def __init__(self, path: Path, suffixes: Iterable[str], label_column: str | None = None) -> None:
        self.path = path
        self.exhaustive = path.suffix.lower() not in (".pkl", ".json")
        """Whether each row must have its recording. CARE-PD lists walks that its archives omit."""
        self.labels: LabelSet | None = None
        """The label set, where the kind of file shows it."""
        if self.exhaustive:
            self.rows = _read(path, label_column)
        elif label_column:
            raise GaitError(f"{path} is no table, so it has no --label-column")
        else:
            self.rows, is_updrs = _care_pd_rows(path)
            self.labels = LabelSet.load("updrs") if is_updrs else None
        self._suffixes = set(suffixes)
        self._distinct: dict[tuple[_Parts, str], Row] = {}
        self._by_tail: dict[_Parts, list[Row]] = defaultdict(list)
        self._users: dict[Row, str] = {}
        for row in self.rows:
            self._add(row)

    def _split(self, name: str) -> tuple[_Parts, str]:
        *folders, last = normalize("NFC", name).casefold().replace("\\", "/").split("/")
        stem, dot, ending = last.rpartition(".")
        suffix = dot + ending if dot + ending in self._suffixes else ""
        return (*(folder for folder in folders if folder.strip(".")), stem if suffix else last), suffix

    def _add(self, row: Row) -> None:
        parts, suffix = self._split(row.walk)
        if (other := self._distinct.setdefault((parts, suffix), row)) is row:
            # An absolute path that does not exist comes from another machine, so its folders need not all agree.
            foreign = re.match(r"[/\\]|\w:", row.walk) and not os.path.exists(row.walk)  # noqa: PTH110 (never raises)
            for tail in _tails(parts)[: None if foreign else 1]:
                self._by_tail[tail].append(row)
        elif _facts(other) != _facts(row):
            raise GaitError(f"{self.path}: {other.place} and {row.place} both name {row.walk!r}, and they differ")

    def _candidates(self, path: str) -> list[Row]:
        """The rows that share the longest tail with `path`. One for walk.c3d serves walk.npy, unless both exist."""
        parts, suffix = self._split(path)
        for tail in _tails(parts):
            exactness = {}
            for row in self._by_tail.get(tail, ()):
                named, wanted = self._split(row.walk)
                if wanted in ("", suffix) or not Path(path).with_suffix(wanted).is_file():
                    exactness[row] = (named[-1] == parts[-1], wanted == suffix)
            if best := max(exactness.values(), default=None):
                return [row for row in exactness if exactness[row] == best]
        return []

    def find(self, path: str, shown: str) -> Row | None:
        rows = self._candidates(path)
        if len(rows) > 1:
            raise GaitError(f"{self.path}: {rows[0].place} and {rows[1].place} could each mean {shown}")
        for row in rows:
            if (user := self._users.setdefault(row, shown)) != shown:
                raise GaitError(
                    f"{self.path}, {row.place}: {row.walk!r} could be {user} or {shown}. Give its folder and suffix "
                    "in the table, or prepare a folder that holds only one of them"
                )
        return rows[0] if rows else None

    def still_wants(self, path: str) -> bool:
        """Whether the row for this path has found no recording yet."""
        return [row in self._users for row in self._candidates(path)] == [False]

    def check_all_found(self, source: Path) -> None:
        missing = [row for row in self._distinct.values() if row not in self._users]
        if missing and self.exhaustive:
            named = ", ".join(f"{row.walk!r} ({row.place})" for row in missing[:5])
            more = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
            hint = "" if self._users else f". {PATTERN_HINT}"
            raise GaitError(f"{self.path} names files that are missing from {source}: {named}{more}{hint}")

    def why_not(self, path: str) -> str:
        return "it is not in the label table"


def _read(path: Path, label_column: str | None, keys: Sequence[str] = ()) -> list[Row]:
    rows, titles = read_table(path, label_column, keys)
    used = ", ".join(f"{title!r} as the {column}" for column, title in titles.items())
    others = ", ".join(map(repr, rows[0].columns))
    log.info("Read %s with %s%s", path.name, used, others and f". These columns stay with the walks: {others}")
    return rows


def _tails(parts: _Parts) -> list[_Parts]:
    return [(*parts[start:-1], _name_key(parts[-1])) for start in range(len(parts))]


def _facts(row: Row) -> tuple[object, ...]:
    return label_key(row.label), person_key(row.participant or ""), row.split


def _care_pd_rows(path: Path) -> tuple[list[Row], bool]:
    """The labels in a cohort's pickle or in a JSON object by `<subject>__<walk>`, and whether they are UPDRS-gait."""
    cohort = care_pd.cohort_of(path)
    if path.suffix.lower() == ".json":
        content = read_mapping(path)
        with reading(path):
            scores = content.get("key_to_severity", content).items()
            limits.check(len(scores), limits.WALKS, "rows")
            if any(isinstance(score, dict | list) for _, score in scores):
                raise GaitError("it must map each walk's name to its label")
        people = {name: in_cohort(cohort, name.split("__")[0]) for name, _ in scores if "__" in name}
        rows = [
            Row(repr(name), name, None if score is None else str(score), people.get(name)) for name, score in scores
        ]
        return rows, "key_to_severity" in content
    with reading(path), open_content(path) as content:
        return [
            Row(repr(name), name, score, in_cohort(cohort, who)) for name, who, score, _ in care_pd.scores(content)
        ], True


class Pattern:
    """Reads fields from the end of a path without its suffix. `{label}` takes as much text as it can."""

    def __init__(self, pattern: str, needs_label: bool = True) -> None:
        self.text, pattern = pattern, normalize("NFC", pattern)
        pieces = re.split(r"(\{[^{}]*\}|\*)", "{label}/*" if pattern == "folder" else _SUFFIX.sub("", pattern))
        self.fields = [piece[1:-1] for piece in pieces[1::2] if piece != "*"]
        if not (set(self.fields) - {"split"}) or len(set(self.fields) - {""}) < len(self.fields):
            raise GaitError(
                f"--labels-from {pattern!r} must be `folder`, or a pattern such as '{{participant}}_{{label}}_*' with "
                "each field at most once"
            )
        if needs_label and "label" not in self.fields:
            raise GaitError(f"--labels-from {pattern!r} needs {{label}}, or a table of the labels as --labels")
        # A mistyped {participant} must not pass as another column, or people would be on both sides of a split.
        for field in set(self.fields) - {"participant"}:
            if "participant" not in self.fields and means_participant(field):
                raise GaitError(f"--labels-from {pattern!r}: write {{participant}} for {{{field}}}")
        pieces[::2] = map(re.escape, pieces[::2])
        pieces[1::2] = (_FIELDS.get(piece, _OTHER_FIELD) for piece in pieces[1::2])
        self._regex = re.compile(rf"(?:^|/){''.join(pieces)}$", re.IGNORECASE)

    def find(self, path: str, shown: str) -> Row | None:
        if not (found := self._regex.search(_SUFFIX.sub("", normalize("NFC", path)))):
            return None
        keys = dict(zip(self.fields, found.groups(), strict=True))
        others = {name: text for name, text in keys.items() if name not in ("label", "participant", "split")}
        split = keys.get("split", "").lower() or None
        return Row(shown, shown, keys.get("label"), keys.get("participant"), split, columns=others, keys=keys)

    def why_not(self, path: str) -> str:
        return f"its path does not fit {self.text!r}"


class JoinedTable:
    """A table with a row for each participant, or visit, which a pattern finds in the recordings' paths."""

    def __init__(self, path: Path, pattern: str, label_column: str | None = None) -> None:
        self.path, self._pattern = path, Pattern(pattern, needs_label=False)
        if label_column and "label" in self._pattern.fields:
            raise GaitError("the label comes from --label-column or from {label} in the pattern, not from both")
        rows = _read(path, label_column, [field for field in self._pattern.fields if field != "split"])
        self._keys = list(rows[0].keys)
        self._rows: dict[tuple[str, ...], Row] = {}
        self._used: set[Row] = set()
        for row in rows:
            other = self._rows.setdefault(self._key(row), row)
            differing = [title for title, value in row.columns.items() if value != other.columns[title]]
            if differing or _facts(other) != _facts(row):
                raise GaitError(
                    f"{path}: {other.place} and {row.place} are both for {self._named(row)}, and they differ. If the "
                    f"paths say which applies, add that column to --labels-from, as {{{[*differing, 'visit'][0]}}}"
                )

    def _key(self, row: Row) -> tuple[str, ...]:
        return tuple(person_key(row.keys[key]) for key in self._keys)

    def _named(self, row: Row) -> str:
        return " and ".join(f"{key} {row.keys[key]!r}" for key in self._keys)

    def find(self, path: str, shown: str) -> Row | None:
        if not (own := self._pattern.find(path, shown)) or not (row := self._rows.get(self._key(own))):
            return None
        self._used.add(row)
        if own.split and row.split and own.split != row.split:
            raise GaitError(f"{self.path}, {row.place}: {shown} is in {row.split} here, but in {own.split} by its path")
        columns = {name: text for name, text in own.columns.items() if name not in self._keys} | row.columns
        facts = {fact: getattr(own, fact) or getattr(row, fact) for fact in ("label", "participant", "split")}
        return replace(own, columns=columns, **facts)

    def why_not(self, path: str) -> str:
        if not (own := self._pattern.find(path, path)):
            return self._pattern.why_not(path)
        example = "" if self._used else f" (its first is for {self._named(next(iter(self._rows.values())))})"
        return f"{self.path.name} has no row for {self._named(own)}{example}"

    def check_all_found(self, source: Path) -> None:
        """A clinic's table lists more people than were recorded, so rows without a recording are only named."""
        if unused := [" ".join(row.keys.values()) for row in self._rows.values() if row not in self._used]:
            log.info("%s has rows with no recording in %s: %s", self.path, source, listed(unused, 20))
