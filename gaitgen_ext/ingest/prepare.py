"""`prepare`: recordings of any kind become a dataset."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, check_free
from gaitgen_ext.data import dataset
from gaitgen_ext.data.dataset import Dataset, write_dataset
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.overlap import refuse_overlap
from gaitgen_ext.data.provenance import in_cohort, person_key, without_cohort
from gaitgen_ext.formats.care_pd import cohort_of, read_fold
from gaitgen_ext.ingest import roster
from gaitgen_ext.ingest.annotations import JoinedTable, LabelTable, Pattern
from gaitgen_ext.ingest.importing import Importer, Options
from gaitgen_ext.ingest.intake import Intake, SplitWalks
from gaitgen_ext.ingest.sources import Source
from gaitgen_ext.ingest.summary import log_counts

log = logging.getLogger(__name__)


def prepare(
    source: PathLike,
    out: PathLike,
    labels: PathLike | None = None,
    *,
    labels_from: str | None = None,
    label_column: str | None = None,
    label_set: PathLike | LabelSet | None = None,
    folds: PathLike | None = None,
    fold: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Dataset:
    """Turn a recording, or a folder of them, into the dataset `out`. docs/data.md describes the arguments.

    `options` say how to read and change the motion: skeleton, fps, override_fps, units, up, hip_order, smpl_model,
    resample and cut_turns.
    """
    out = check_free(out)
    if label_column and not labels:
        raise GaitError("--label-column needs --labels, the table that has it")
    if fold is not None and not folds:
        raise GaitError("--fold needs --folds, the file that holds it")
    importer = Importer(Options.parse(options, "prepare"))
    files = Source(Path(source))
    classes = label_set if label_set is None or isinstance(label_set, LabelSet) else LabelSet.load(label_set)
    table: LabelTable | JoinedTable | None = None
    if labels and labels_from:
        table = JoinedTable(Path(labels), labels_from, label_column)
    elif labels:
        table = LabelTable(Path(labels), files.suffixes, label_column)
        roster.check_rows(table.rows, classes, table.path)
    homes = _fold_splits(Path(folds), fold) if folds else None
    # Splits depend on which walks turn out usable, so features wait in a nameless file beside the output.
    with tempfile.TemporaryFile(dir=next(folder for folder in out.absolute().parents if folder.is_dir())) as spool:
        intake = Intake(importer, table or (Pattern(labels_from) if labels_from else None), homes, spool)
        for file in tqdm(files.files, desc="Reading", unit="file", leave=False, disable=None):
            for found in files.read(file):
                intake.add(found)
        for found in files.others:
            if isinstance(table, LabelTable) and table.still_wants(found.file.as_posix()):
                intake.add(found)
            else:
                intake.summary.others.append(found)
        if files.copies:
            log.info("Not read, because their walks are read from elsewhere: %s", ", ".join(files.copies))
        intake.drop_unscored()
        intake.settle_joints()
        intake.summary.log_files()
        if table:
            table.check_all_found(files.path)
        importer.check_fps()
        intake.check(files, classes)
        parents = [layout.dataset for layout in files.layouts.values() if layout.dataset is not None]
        entries, named = [entry for entry, _, _ in intake.kept], [row.label for row in intake.rows if row.label]
        wanted = classes.names if classes else named
        if not classes and (classes := roster.inherit_labels(entries, named)) and not parents:
            classes = classes.subset(named)
        classes = classes or roster.infer_labels(intake.rows)
        if classes.continuous:
            roster.check_rows(intake.rows, classes, files.path)
        roster.settle_splits(entries, intake.walks_of, classes, seed)
        refuse_overlap(SplitWalks(intake, ("train",)), SplitWalks(intake, ("val", "test")), files.path)
        if classes.continuous:
            classes = roster.settle_bands(entries, classes)
        else:
            roster.check_classes(entries, wanted)
        kinds: set[dataset.Source] = {parent.source for parent in parents}
        kind = kinds.pop() if len(kinds) == 1 and sum(map(len, parents)) >= len(entries) else "recorded"
        kind = "generated" if not parents and all(entry.synthetic for entry in entries) else kind
        walks = tqdm(SplitWalks(intake, dataset.SPLITS), desc="Writing", unit="walk", leave=False, disable=None)
        data = write_dataset(out, walks, classes, kind, intake.simulated)
    intake.summary.write(out)
    log_counts(data)
    return data


def _fold_splits(path: Path, fold: int | None) -> Callable[[str], str | None]:
    """Gives a participant's split in a CARE-PD fold, which says nothing of other cohorts' people."""
    cohort, homes = cohort_of(path), {person_key(who): split for who, split in read_fold(path, fold).items()}

    def split_of(participant: str) -> str | None:
        subject = without_cohort(participant)
        foreign = cohort and participant not in (subject, in_cohort(cohort, subject))
        return None if foreign else homes.get(person_key(subject))

    return split_of
