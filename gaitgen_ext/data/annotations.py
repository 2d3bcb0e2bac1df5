"""Who a recording shows and how it is labelled: from a table, or from a pattern for its path."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.settings import read_mapping
from gaitgen_ext.data.labels import label_key
from gaitgen_ext.formats import care_pd
from gaitgen_ext.formats.files import open_content, reading
from gaitgen_ext.formats.table import Row, read_table


def id_key(text: str) -> str:
    """What a spreadsheet leaves of an id: `007`, `7` and `7.0` are one, and letter case does not matter."""
    return re.sub(r"^0+(?=\d+$)", "", label_key(normalize("NFC", text)))


class Table:
    """The rows of a label table, found by a recording's name or by any tail of its path."""

    def __init__(self, path: Path, suffixes: Iterable[str]) -> None:
        self.path = path
        self.exhaustive = path.suffix.lower() not in (".pkl", ".json")
        """Whether each row must have its recording. CARE-PD lists walks that its archives omit."""
        self.rows = read_table(path) if self.exhaustive else _care_pd_rows(path)
        self._suffixes = set(suffixes)
        self._by_name: dict[str, list[tuple[tuple[str, ...], Row]]] = defaultdict(list)
        self._users: dict[Row, str] = {}
        for row in self.rows:
            self._add(row)

    def _split(self, name: str) -> tuple[tuple[str, ...], str]:
        path = PurePosixPath(normalize("NFC", name).casefold().replace("\\", "/"))
        suffix = path.suffix if path.suffix in self._suffixes else ""
        return (*path.parts[:-1], path.name.removesuffix(suffix)), suffix

    def _add(self, row: Row) -> None:
        parts, suffix = self._split(row.walk)
        rivals = self._by_name[id_key(parts[-1])]
        for other in (other for _, other in rivals if self._split(other.walk) == (parts, suffix)):
            if _facts(other) != _facts(row):
                raise GaitError(f"{self.path}: {other.place} and {row.place} both name {row.walk!r}, and they differ")
            return
        rivals.append((parts, row))

    def find(self, path: str, shown: str) -> Row | None:
        """The row that agrees best with a recording's path."""
        agreement: dict[Row, tuple[int, bool, bool]] = {}
        parts, suffix = self._split(path)
        for listed, row in self._by_name.get(id_key(parts[-1]), ()):
            same = [a == b for a, b in zip(reversed(listed), reversed(parts), strict=False)]
            # An absolute path may come from another machine, so its folders need not all agree.
            if all(same[1:]) or re.match(r"[/\\]|\w:", row.walk):
                folders = [*same[1:], False].index(False)
                agreement[row] = (folders, same[0], self._split(row.walk)[1] == suffix)
        best = [row for row, score in agreement.items() if score == max(agreement.values())]
        if len(best) > 1:
            raise GaitError(f"{self.path}: {best[0].place} and {best[1].place} could each mean {shown}")
        if best and self._users.setdefault(best[0], shown) != shown:
            row = best[0]
            raise GaitError(
                f"{self.path}, {row.place}: {row.walk!r} could be {self._users[row]} or {shown}. Give its folder "
                "in the table, or prepare a folder that holds only one of them"
            )
        return best[0] if best else None

    def check_all_found(self, source: Path) -> None:
        missing = [row for rivals in self._by_name.values() for _, row in rivals if row not in self._users]
        if missing and self.exhaustive:
            named = ", ".join(f"{row.walk!r} ({row.place})" for row in missing[:5])
            more = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
            raise GaitError(f"{self.path} names files that are missing from {source}: {named}{more}")


def _facts(row: Row) -> tuple[object, ...]:
    return label_key(row.label), id_key(row.participant or ""), row.split


def _care_pd_rows(path: Path) -> list[Row]:
    """The scores in a cohort's pickle, or in a JSON object from `<subject>__<walk>` to score."""
    if path.suffix.lower() == ".json":
        content = read_mapping(path)
        with reading(path):
            scores = content.get("key_to_severity", content).items()
            limits.check(len(scores), limits.WALKS, "rows")
            if any(isinstance(score, dict | list) for _, score in scores):
                raise GaitError("it must map each walk's name to its label")
        return [
            Row(repr(name), name, None if score is None else str(score), name.split("__")[0] if "__" in name else None)
            for name, score in scores
        ]
    with reading(path), open_content(path) as content:
        return [Row(repr(name), name, score, subject) for name, subject, score, _ in care_pd.scores(content)]


class Pattern:
    """Reads `{label}`, `{participant}` and `{split}` from the end of a path without its suffix. `*` skips text."""

    def __init__(self, pattern: str) -> None:
        self.text = pattern
        pieces = re.split(r"(\{\w*\}|\*+)", {"folder": "{label}/*", "name": "{label}_*"}.get(pattern, pattern))
        fields = [piece for piece in pieces[1::2] if piece.startswith("{")]
        if "{label}" not in fields or len(set(fields) & {"{label}", "{participant}", "{split}"}) < len(fields):
            raise GaitError(
                f"--labels-from {pattern!r} must be `folder`, `name`, or a pattern such as '{{label}}_*' "
                "with {label}, and with {participant} and {split} at most once each"
            )
        pieces[::2] = map(re.escape, pieces[::2])
        pieces[1::2] = (f"(?P<{piece[1:-1]}>[^/]+?)" if piece in fields else "[^/]*" for piece in pieces[1::2])
        self._regex = re.compile(rf"(?:^|/){''.join(pieces)}(?:\.\w+)?$", re.IGNORECASE)

    def find(self, path: str, shown: str) -> Row | None:
        if not (found := self._regex.search(path)):
            return None
        fields = found.groupdict()
        return Row(shown, shown, fields["label"], fields.get("participant"), fields.get("split", "").lower() or None)
