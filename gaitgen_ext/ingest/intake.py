"""The recordings that `prepare` has taken in so far, and which of them stay."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import starmap
from typing import IO, Any

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.labels import LabelSet, label_key
from gaitgen_ext.data.provenance import Trace, landmarks, person_key, without_cohort
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.formats.files import cause
from gaitgen_ext.formats.recording import Recording, Refusal
from gaitgen_ext.formats.table import Row
from gaitgen_ext.ingest import roster
from gaitgen_ext.ingest.annotations import JoinedTable, LabelTable, Pattern
from gaitgen_ext.ingest.exports import with_origin
from gaitgen_ext.ingest.importing import Importer
from gaitgen_ext.ingest.sources import Found, Source
from gaitgen_ext.ingest.summary import Summary
from gaitgen_ext.motion.unseen import Unseen, common_lack, describe, parts_of

log = logging.getLogger(__name__)


class Intake:
    """Converts recordings as they come, and keeps all but their features in memory."""

    def __init__(
        self,
        importer: Importer,
        annotations: LabelTable | JoinedTable | Pattern | None,
        homes: Callable[[str], str | None] | None,
        spool: IO[bytes],
    ) -> None:
        self._importer, self._annotations, self._homes, self._spool = importer, annotations, homes, spool
        self.summary = Summary()
        self.rows: list[Row] = []
        """The facts of each recording that was meant for the dataset, usable or not."""
        self.kept: list[tuple[roster.Entry, int, list[Walk]]] = []
        self.simulated = False
        self._rates: dict[float, str] = {}
        self._lost: dict[str, dict[str, str]] = {}
        """`Imported.lost` by recording."""
        self._unseen: Unseen = ()

    def add(self, found: Found) -> None:
        listed = None
        if self._annotations:
            listed = next(filter(None, starmap(self._annotations.find, found.paths.items())), None)
        take = found.take
        row = _facts(found, listed)
        if self._homes is not None:
            row = replace(row, split=self._homes(row.participant or ""))
        try:
            if listed or not self._annotations:
                self.rows.append(row)
            if isinstance(take, Refusal):
                raise GaitError(take.reason)
            self._check_wanted(found, row, listed)
            imported = self._importer.convert(found.name, with_origin(take, row.origin or "", found.file.stem))
        except (ValueError, ArithmeticError, MemoryError) as error:
            self.summary.left_out[cause(error)].append(found.shown)
            return
        limits.check(len(self.kept) + 1, limits.WALKS, "recordings")
        start = self._spool.tell()
        for walk in imported.walks:
            np.save(self._spool, walk.features)
            self._rates.setdefault(walk.fps, found.shown)
        # A label that the user has changed is no longer from its source's label set.
        known = found.labels if label_key(row.label) == label_key(take.label) else None
        known = known or (self._annotations.labels if isinstance(self._annotations, LabelTable) else None)
        entry = roster.Entry(row.label, row.participant, row.split, imported.walks[0].synthetic, known)
        self.simulated |= found.simulated or "simulated" in (row.origin or "")
        copied = _resampled_from(take, imported.walks[0])
        stubs = [
            replace(walk, features=np.empty(0), made_from=walk.made_from + copied, columns=walk.columns | row.columns)
            for walk in imported.walks
        ]
        self._lost[found.shown] = imported.lost
        self.kept.append((entry, start, stubs))
        names = " ".join(walk.name for walk in imported.walks)
        self.summary.used.append((found.shown, names, ", ".join(imported.found), imported.changes))

    def _check_wanted(self, found: Found, row: Row, listed: Row | None) -> None:
        if self._annotations and not listed:
            raise GaitError(self._annotations.why_not(next(iter(found.paths))))
        if listed and not listed.label:
            raise GaitError("it has no label in the table")
        if self._homes is not None and not row.split:
            raise GaitError("its participant is not in the fold")

    def drop_unscored(self) -> None:
        """Where files carry their own labels, those without one cannot join the others."""
        labelled = [entry.label is not None for entry, _, _ in self.kept]
        if any(labelled) and not all(labelled):
            self._leave_out(["" if has else "it has no label, while others have" for has in labelled])

    def settle_joints(self) -> None:
        """Bring all walks to the joints that they share. A marker that fell off costs its recording, not everybody."""
        for part in ("trunk", "arms"):
            lacking = [part in parts_of(walks[0].unseen) for _, _, walks in self.kept]
            if 2 * sum(lacking) < len(lacking):
                lost = (self._lost[shown].get(part) for shown, *_ in self.summary.used)
                self._leave_out([points and f"it has {points}, so it lacks the others' {part}" for points in lost])
        own = [walks[0].unseen for _, _, walks in self.kept]
        self._unseen = common_lack(own)
        if richer := sum(not set(self._unseen) <= set(unseen) for unseen in own):
            log.warning(
                f"Some recordings have no {describe(self._unseen)}. The dataset holds the joints that all have, so "
                f"{richer:,} of {len(own):,} lose theirs. To keep them, prepare those apart"
            )

    def _leave_out(self, reasons: list[str | None]) -> None:
        """Take back the recordings for which there is a reason."""
        used = list(zip(reasons, self.summary.used, self.kept, strict=True))
        for reason, (shown, *_), _ in used:
            if reason:
                self.summary.left_out[reason].append(shown)
        self.summary.used = [line for reason, line, _ in used if not reason]
        self.kept = [kept for reason, _, kept in used if not reason]

    def check(self, files: Source, classes: LabelSet | None) -> None:
        if not self.kept:
            for reason, shown in self.summary.left_out.items():
                raise GaitError(f"nothing in {files.path} is usable. {shown[0]}: {reason}")
            raise GaitError(files.why_empty())
        if len(self._rates) > 1:
            rates = ", ".join(f"{shown} has {fps:g} fps" for fps, shown in list(self._rates.items())[:5])
            raise GaitError(f"a dataset has one rate, but {rates}. Choose one with --resample")
        roster.check_rows(self.rows, classes, files.path)

    def walks_of(self, position: int) -> list[Walk]:
        entry, start, walks = self.kept[position]
        self._spool.seek(start)
        facts: dict[str, Any] = {"label": entry.label, "participant": entry.participant, "split": entry.split}
        read = [replace(walk, features=np.lib.format.read_array(self._spool), **facts) for walk in walks]
        return [walk.without(self._unseen) for walk in read]


@dataclass(frozen=True)
class SplitWalks:
    """The walks of some splits, read anew each time they are gone through."""

    intake: Intake
    splits: tuple[str, ...]

    def __iter__(self) -> Iterator[Walk]:
        for position, (entry, _, _) in enumerate(self.intake.kept):
            if entry.split in self.splits:
                yield from self.intake.walks_of(position)


def _resampled_from(take: Recording, walk: Walk) -> tuple[Trace, ...]:
    """Ready features that were brought to another rate stay known as the recording that they were."""
    if walk.synthetic or not isinstance(take.motion, np.ndarray) or take.motion.ndim != 2 or walk.fps == take.fps:
        return ()
    return (Trace.of(recordings=[landmarks(take.motion.astype(np.float32))]),) if take.fps else ()


def _facts(found: Found, listed: Row | None) -> Row:
    """What the table says of a recording, and otherwise what its file does."""
    stated = found.take if isinstance(found.take, Recording) else None
    label, participant, split = (
        getattr(listed, fact, None) or getattr(stated, fact, None) for fact in ("label", "participant", "split")
    )
    own = stated.participant if stated else None
    if own and own != without_cohort(own) and person_key(without_cohort(own)) == person_key(participant or ""):
        participant = own  # the table leaves out the cohort
    origin, columns = (listed.origin, listed.columns) if listed else (None, {})
    return Row(found.shown, found.name, label, participant, split, origin, columns)
