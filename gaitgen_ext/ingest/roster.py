"""Settling the classes, participants and splits of a new dataset, once all of its walks are known."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.settings import shipped
from gaitgen_ext.data.bands import is_continuous, with_bands
from gaitgen_ext.data.dataset import SPLITS
from gaitgen_ext.data.labels import LabelSet, label_key, number
from gaitgen_ext.data.overlap import copy_groups, shared, traces_of
from gaitgen_ext.data.provenance import Seen, person_key
from gaitgen_ext.data.splits import assign_splits, spread_splits
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.formats.table import Row

log = logging.getLogger(__name__)

_MISSING_CODES = {-9999, -999, -99, -9, -1, 99, 999, 9999}


def check_rows(rows: Iterable[Row], labels: LabelSet | None, origin: object) -> None:
    """Refuse a label outside the label set, and a participant who is in two splits or might be two people."""
    known = {label_key(name) for name in labels.names} if labels else None
    homes: dict[str, Row] = {}
    spellings: dict[str, Row] = {}
    for row in rows:
        if labels and labels.continuous:
            if row.label and labels.score(row.label) is None:
                raise GaitError(f"{origin}, {row.place}: the score {row.label!r} is not a number")
        elif labels and known is not None and row.label and label_key(row.label) not in known:
            raise GaitError(f"{origin}, {row.place}: {unknown('label', row.label, labels.names)}")
        if row.split and row.split not in SPLITS:
            raise GaitError(f"{origin}, {row.place}: {unknown('split', row.split, SPLITS)}")
        if not row.participant:
            continue
        first = spellings.setdefault(person_key(row.participant), row)
        if label_key(first.participant) != label_key(row.participant):
            raise GaitError(
                f"{origin}: are participants {first.participant!r} ({first.place}) and {row.participant!r} "
                f"({row.place}) one person? Spell them alike, or clearly apart"
            )
        if row.split and (home := homes.setdefault(person_key(row.participant), row)).split != row.split:
            raise GaitError(
                f"{origin}: participant {row.participant!r} is in both {home.split} ({home.place}) and {row.split} "
                f"({row.place}). A person must stay in one split"
            )


def infer_labels(rows: Sequence[Row]) -> LabelSet:
    """A continuous score, a shipped set with just these classes unless it mirrors, or else a new one.

    A likely typing error is refused.
    """
    labels = [row.label for row in rows if row.label]
    scored = [(score, row.participant) for row in rows if (score := number(row.label)) is not None]
    if 2 * len(scored) > len(labels) and is_continuous(*zip(*scored, strict=True)):
        distinct = len({score for score, _ in scored})
        log.info("The %d different numbers are taken as a continuous score. A --label-set can list classes", distinct)
        return LabelSet.load("continuous")
    counts = Counter(map(label_key, labels))
    limits.check(len(counts), limits.CLASSES, "classes")
    common = [label for label, count in counts.items() if count >= 3]
    for rare in (label for label, count in counts.items() if count == 1 and not any(map(str.isdigit, label))):
        if likely := get_close_matches(rare, common, n=1, cutoff=0.8):
            raise GaitError(
                f"unknown label {rare!r}: one walk has it, and {counts[likely[0]]} have {likely[0]!r}. Correct it, or "
                "list the classes in a --label-set"
            )
    words = [label for label in counts if number(label) is None]
    if len(counts) > 2 and len(words) == 1 and counts[words[0]] == 1:
        raise GaitError(f"unknown label {words[0]!r}: the others are numbers. Correct it, or give a --label-set")
    for known in map(LabelSet.load, sorted(shipped("labels").glob("*.yaml"))):
        if counts and set(map(label_key, known.names)) == set(counts) and not known.mirror:
            return known
    if counts and not words:
        log.info("The %d different numbers are taken as classes. `--label-set continuous` makes a scale", len(counts))
    return LabelSet.infer(_best_spelling_first(labels))


def inherit_labels(entries: Sequence["Entry"], labels: Sequence[str]) -> LabelSet | None:
    """The first of the sources' own label sets that has every label. It mirrors only if all of theirs do."""
    keys = set(map(label_key, labels))
    mirror = all(entry.labels.mirror if entry.labels else entry.synthetic for entry in entries)
    for known in {id(entry.labels): entry.labels for entry in entries}.values():
        if known and keys and all(known.score(key) is not None for key in keys - set(map(label_key, known.names))):
            return known.model_copy(update={"mirror": mirror})
    return None


def _best_spelling_first(texts: Iterable[str]) -> list[str]:
    return [text for text, _ in sorted(Counter(texts).items(), key=lambda item: (not item[0].islower(), -item[1]))]


@dataclass
class Entry:
    """One recording. All of its walks go to the same split."""

    label: str | None
    participant: str | None
    split: str | None
    synthetic: bool
    labels: LabelSet | None
    """The label set that its source shows the label to be from."""


def settle_splits(entries: Sequence[Entry], walks_of: Callable[[int], list[Walk]], labels: LabelSet, seed: int) -> None:
    """Give each person one spelling and each entry a split. `walks_of` reads the walks of the entry at a position."""
    written = _best_spelling_first(entry.participant for entry in entries if entry.participant)
    spellings = {person_key(person): person for person in reversed(written)}
    for entry in entries:
        entry.participant = entry.participant and spellings[person_key(entry.participant)]
        entry.split = "train" if entry.synthetic else entry.split
    if all(entry.split for entry in entries):
        return
    groups = _groups(entries, walks_of)
    homes = {group: entry.split for group, entry in zip(groups, entries, strict=True) if entry.split}
    if made := [at for at, entry in enumerate(entries) if entry.synthetic]:
        seen = Seen(traces_of(walk for at in made for walk in walks_of(at)))
        donors = [at for at, entry in enumerate(entries) if not entry.split and shared(seen, walks_of(at))]
        homes = dict.fromkeys((groups[at] for at in donors), "train") | homes
        if donors:
            log.info("%d recordings stay in train, because synthetic walks were made from their people", len(donors))
    own_homes = {entry.participant: entry.split for entry in entries if entry.participant and entry.split}
    for group, entry in zip(groups, entries, strict=True):
        entry.split = entry.split or own_homes.get(entry.participant or "") or homes.get(group)
    left = [(group, entry) for group, entry in zip(groups, entries, strict=True) if not entry.split]
    sizes = Counter(group for group, _ in left)
    names = {group: entry.participant or (f"\n{group}" if sizes[group] > 1 else None) for group, entry in left}
    people = [names[group] for group, _ in left]
    if labels.continuous:
        splits = spread_splits(people, _scores([entry for _, entry in left], labels), seed)
    else:
        splits = assign_splits(people, [label_key(entry.label) for _, entry in left], seed)
    for (_, entry), split in zip(left, splits, strict=True):
        entry.split = split
    if left:
        log.info("Chose splits for %s of %s recordings, with seed %d", f"{len(left):,}", f"{len(entries):,}", seed)


def _groups(entries: Sequence[Entry], walks_of: Callable[[int], list[Walk]]) -> list[int]:
    """A number for each entry, the same for a person's recordings and for copies of one recording."""
    people = [entry.participant or f"\n{at}" for at, entry in enumerate(entries)]
    owners: list[int] = []

    def walks() -> Iterable[Walk]:
        for at, person in enumerate(people):
            for walk in walks_of(at):
                owners.append(at)
                yield replace(walk, participant=person)

    numbers = copy_groups(walks())
    groups = list(dict(zip(owners, numbers, strict=True)).values())
    first: dict[int, int] = {}
    if copies := [at for at, group in enumerate(groups) if people[first.setdefault(group, at)] != people[at]]:
        pair = " and ".join(walks_of(at)[0].name for at in (first[groups[copies[0]]], copies[0]))
        log.info("Copies tie %d recordings to the split of another, such as %s", len(copies), pair)
    return groups


def _scores(entries: Sequence[Entry], labels: LabelSet) -> list[float]:
    return [score for entry in entries if (score := labels.score(entry.label)) is not None]


def settle_bands(entries: Sequence[Entry], labels: LabelSet) -> LabelSet:
    """A continuous label set with its bands, which the real training walks decide. A model's walks keep its bands."""
    real = [entry for entry in entries if not entry.synthetic and entry.label]
    if labels.anchors and not real:
        return labels
    scores = sorted(set(_scores(entries, labels)))
    for end, others in ((scores[0], scores[1:]), (scores[-1], scores[:-1])) if len(scores) > 3 else ():
        if end in _MISSING_CODES and min(abs(end - other) for other in others) > 2 * (others[-1] - others[0]):
            raise GaitError(
                f"the score {end:g} looks like a code for a missing value, as all others lie from {others[0]:g} to "
                f"{others[-1]:g}. Leave its cells empty"
            )
    training = [entry for entry in real or entries if entry.split == "train" and entry.label]
    span = min(scores, default=0), max(scores, default=0)
    return with_bands(labels, _scores(training, labels), [entry.participant for entry in training], span)


def check_classes(entries: Sequence[Entry], wanted: Iterable[str]) -> None:
    trained = {label_key(entry.label) for entry in entries if entry.split == "train"}
    if empty := list(dict.fromkeys(label for label in wanted if label_key(label) not in trained)):
        raise GaitError(
            f"no training walk has the class {', '.join(map(repr, empty))}. Add walks of it, move a participant to "
            "train, or take the class out (a --label-set can be your own YAML file)"
        )
