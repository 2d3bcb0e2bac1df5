"""The account that `prepare` gives of every file."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gaitgen_ext.core.output import replacing, write_csv
from gaitgen_ext.data.dataset import SPLITS, Dataset
from gaitgen_ext.ingest.sources import Found
from gaitgen_ext.motion.unseen import describe

log = logging.getLogger(__name__)

FILE = "prepare.csv"
_SHOWN = 40
_AMOUNTS = re.compile(r"\b(\d+(?:\.\d+)?)(?:-\d+(?:, \d+-\d+)*)?\b")
"""A number, or spans of frames such as 0-40, 52-90. Changes that differ only in these are of one kind."""


@dataclass
class Summary:
    used: list[tuple[str, str, str, list[str]]] = field(default_factory=list)
    """For each recording: its file, its walks, how it was read and what was changed."""
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The files for each reason."""
    others: list[Found] = field(default_factory=list)
    """The files that hold no recording."""

    def log_files(self) -> None:
        for how, count in Counter(how for _, _, how, _ in self.used).most_common(_SHOWN):
            log.info("Read %s: %s", _count(count, "recording"), how)
        changed = _count(sum(bool(changes) for *_, changes in self.used), "recording")
        _log_list(f"Changed {changed}. One example of each kind; {FILE} has all:", self._kinds_of_change())
        left_out = [f"{_listed(files)}: {reason}" for reason, files in self.left_out.items()]
        _log_list(f"Left out {_count(sum(map(len, self.left_out.values())), 'recording')}:", left_out)
        if self.others:
            others = [found.shown for found in self.others]
            log.info("Passed over %s with no recording: %s", _count(len(others), "file"), _listed(others, 5))

    def _kinds_of_change(self) -> list[str]:
        """A line for each kind, however rare. Its example has the largest amount, so that an outlier is seen."""
        kinds: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for file, _, _, changes in self.used:
            for change in changes:
                kinds[_AMOUNTS.sub("", change)].append((file, change))
        lines = []
        for cases in kinds.values():
            file, change = max(cases, key=lambda case: [*map(float, _AMOUNTS.findall(case[1]))])
            others = len({file for file, _ in cases}) - 1
            lines.append(f"{file} and {others:,} more: {change}" if others else f"{file}: {change}")
        return lines

    def write(self, folder: Path) -> None:
        rows = [(file, "used", walks, how, "; ".join(changes), "") for file, walks, how, changes in self.used]
        rows += [(file, "left out", "", "", "", reason) for reason, files in self.left_out.items() for file in files]
        rows += [(file.shown, "passed over", "", "", "", getattr(file.take, "reason", "")) for file in self.others]
        with replacing(folder / FILE) as scratch:
            write_csv(scratch, ("file", "status", "walks", "read_as", "changes", "reason"), sorted(rows))


def log_counts(data: Dataset) -> None:
    """Walks by class, participant and split, and whatever weakens the splits."""
    log.info("Wrote %s at %g fps to %s; %s lists every file", _count(len(data), "walk"), data.fps, data.root, FILE)
    walks = Counter((record.label or "unlabelled", record.split) for record in data.records)
    table: list[tuple[str, ...]] = [("", *SPLITS)]
    table += [
        (label, *(f"{walks[label, split]:,}" for split in SPLITS)) for label in data.labels.names or ["unlabelled"]
    ]
    width = max(len(row[0]) for row in table)
    for title, *cells in table:
        log.info("  %s%s", title.ljust(width), "".join(cell.rjust(8) for cell in cells))
    for split in SPLITS:
        people = Counter(record.participant for record in data.records if record.split == split and record.participant)
        if people:
            listed = _listed([f"{person} ({count:,})" for person, count in people.items()])
            log.info("%s in %s: %s", _count(len(people), "participant"), split, listed)
    for split in SPLITS[1:]:
        scores = [r.score for r in data.records if r.split == split and r.score is not None]
        if scores:
            log.info("The scores in %s run from %g to %g", split, min(scores), max(scores))
        elif absent := [label for label in data.labels.names if not walks[label, split]]:
            log.info("No %s walk has the class %s", split, _listed(absent))
    if data.labels.names:
        log.info("%s. --label-set changes this", data.labels.describe())
    if data.unseen:
        log.info("The walks have no %s, which training, scores and pages leave out", describe(data.unseen))
    if synthetic := sum(record.synthetic for record in data.records):
        log.info("Synthetic, and so only for training: %s", _count(synthetic, "walk"))
    if data.people_may_overlap:
        log.info("Walks without a participant are split one by one, so people may overlap between the splits")
    if not data.labels.names:
        log.info("The walks are unlabelled, so `train` will refuse them; see --labels and --labels-from")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(names: Sequence[str], most: int = _SHOWN) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _log_list(title: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _SHOWN:,} more"] if len(lines) > _SHOWN else []
        log.info("%s", "\n  ".join([title, *lines[:_SHOWN], *more]))
