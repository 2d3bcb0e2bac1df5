"""Settling the classes, participants and splits of a new dataset, once all of its walks are known."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.settings import shipped
from gaitgen_ext.data.dataset import SPLITS
from gaitgen_ext.data.labels import LabelSet, label_key
from gaitgen_ext.data.splits import assign_splits
from gaitgen_ext.formats.table import Row
from gaitgen_ext.ingest.annotations import id_key


def check_rows(rows: Iterable[Row], labels: LabelSet | None, origin: object) -> None:
    """Refuse a label outside the label set, and a participant who is in two splits or might be two people."""
    known = {label_key(name) for name in labels.names} if labels else None
    homes: dict[str, Row] = {}
    spellings: dict[str, Row] = {}
    for row in rows:
        if labels and known is not None and row.label and label_key(row.label) not in known:
            raise GaitError(f"{origin}, {row.place}: {unknown('label', row.label, labels.names)}")
        if row.split and row.split not in SPLITS:
            raise GaitError(f"{origin}, {row.place}: {unknown('split', row.split, SPLITS)}")
        if not row.participant:
            continue
        first = spellings.setdefault(id_key(row.participant), row)
        if label_key(first.participant) != label_key(row.participant):
            raise GaitError(
                f"{origin}: are participants {first.participant!r} ({first.place}) and {row.participant!r} "
                f"({row.place}) one person? Spell them alike, or clearly apart"
            )
        if row.split and (home := homes.setdefault(id_key(row.participant), row)).split != row.split:
            raise GaitError(
                f"{origin}: participant {row.participant!r} is in both {home.split} ({home.place}) and {row.split} "
                f"({row.place}). A person must stay in one split"
            )


def infer_labels(labels: Sequence[str]) -> LabelSet:
    """The shipped label set with just these classes, or else a new one. A likely typing error is refused."""
    counts = Counter(map(label_key, labels))
    limits.check(len(counts), limits.CLASSES, "classes")
    common = [label for label, count in counts.items() if count >= 3]
    for rare in (label for label, count in counts.items() if count == 1 and not any(map(str.isdigit, label))):
        if likely := get_close_matches(rare, common, n=1, cutoff=0.8):
            raise GaitError(
                f"unknown label {rare!r}: one walk has it, and {counts[likely[0]]} have {likely[0]!r}. Correct it, or "
                "list the classes in a --label-set"
            )
    words = [label for label in counts if not re.fullmatch(r"-?\d+(\.\d+)?", label)]
    if len(counts) > 2 and len(words) == 1 and counts[words[0]] == 1:
        raise GaitError(f"unknown label {words[0]!r}: the others are numbers. Correct it, or give a --label-set")
    for known in map(LabelSet.load, sorted(shipped("labels").glob("*.yaml"))):
        if set(map(label_key, known.names)) == set(counts):
            return known
    return LabelSet.infer(_best_spelling_first(labels))


def _best_spelling_first(texts: Iterable[str]) -> list[str]:
    return [text for text, _ in sorted(Counter(texts).items(), key=lambda item: (not item[0].islower(), -item[1]))]


@dataclass
class Entry:
    """One recording. All of its walks go to the same split."""

    label: str | None
    participant: str | None
    split: str | None
    synthetic: bool


def settle_splits(entries: Sequence[Entry], seed: int) -> int:
    """Give each person one spelling and each entry a split. Returns how many entries had to be dealt one."""
    written = _best_spelling_first(entry.participant for entry in entries if entry.participant)
    spellings = {id_key(person): person for person in reversed(written)}
    for entry in entries:
        entry.participant = entry.participant and spellings[id_key(entry.participant)]
    homes = {entry.participant: entry.split for entry in entries if entry.participant and entry.split}
    for entry in entries:
        entry.split = entry.split or homes.get(entry.participant or "") or ("train" if entry.synthetic else None)
    open_entries = [entry for entry in entries if not entry.split]
    people, labels = [entry.participant for entry in open_entries], [label_key(entry.label) for entry in open_entries]
    for entry, split in zip(open_entries, assign_splits(people, labels, seed), strict=True):
        entry.split = split
    return len(open_entries)


def check_classes(entries: Sequence[Entry], wanted: Iterable[str]) -> None:
    trained = {label_key(entry.label) for entry in entries if entry.split == "train"}
    if empty := list(dict.fromkeys(label for label in wanted if label_key(label) not in trained)):
        raise GaitError(
            f"no training walk has the class {', '.join(map(repr, empty))}. Add walks of it, move a participant to "
            "train, or take the class out"
        )
