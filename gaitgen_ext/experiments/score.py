"""`score`: the metrics that need no run, for labelled walks from any generator."""

import csv
import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.logs import warnings_only
from gaitgen_ext.core.output import PathLike, check_free, new_folder, write_json
from gaitgen_ext.data.dataset import DatasetLike, labelled, load_dataset
from gaitgen_ext.data.overlap import listed, made_from
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.experiments.baseline import start_template
from gaitgen_ext.ingest import summary
from gaitgen_ext.ingest.prepare import prepare
from gaitgen_ext.metrics.generation import score_walks, small_sample
from gaitgen_ext.metrics.metric import Metric, Metrics, Results, plain
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.motion import features
from gaitgen_ext.motion.timing import resample
from gaitgen_ext.motion.unseen import common_lack
from gaitgen_ext.report import evaluation
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.verdict import verdict

log = logging.getLogger(__name__)


def score(
    walks: PathLike | Iterable[Walk],
    data: DatasetLike | Reference,
    out: PathLike | None = None,
    *,
    split: str = "test",
    labels: PathLike | None = None,
    labels_from: str | None = None,
    seed: int = 0,
    **options: Any,
) -> Metrics:
    """Score labelled walks against the real walks of `split`. With `out`, write metrics.json and report.html there.

    `walks` are `Walk`s, a dataset, or a file or folder that `prepare` reads with `labels`, `labels_from` and its
    `options`. `data` may be a `Reference`, which is fitted once for many calls and has its own split. The template
    is fitted and scored beside them only for a report.
    """
    if out is not None:
        check_free(out)
    reference = data if isinstance(data, Reference) else Reference(data, split)
    reading = {"labels": labels, "labels_from": labels_from, **options}
    reading = {key: value for key, value in reading.items() if value is not None and value is not False}
    name, imported = "the walks", False
    notes: list[str] = []
    undefined: dict[str, str] = {}
    if isinstance(walks, str | os.PathLike):
        name, imported = str(walks), bool(reading) or not (Path(walks) / "dataset.json").is_file()
        walks = _read(walks, reference, reading, notes) if imported else load_dataset(walks)
    elif reading:
        raise GaitError(f"{', '.join(reading)}: these say how to read files, so they need a path and not walks")
    walks = _checked([walks] if isinstance(walks, Walk) else list(walks), name, reference)
    simulated = reference.data.simulated or any(walk.simulated for walk in walks)
    reference = reference.without(common_lack(walk.unseen for walk in walks))
    notes = reference.caveats() + notes
    if imported:
        undefined |= dict.fromkeys(("floor_error", "under_floor"), "reading a file puts its walk on the floor")
    if reference.split != "train" and (found := made_from(walks, reference.held_out)):
        if made := made_from([walk for walk in walks if walk.synthetic], reference.held_out):
            raise GaitError(
                f"{name}: some were made from {listed(made)}, of the {reference.split} split, or by a run that was "
                "trained on them, so their scores there would not be held out. Choose another split"
            )
        notes.append(f"Some of the walks are held-out recordings themselves ({listed(found)}), which they must match.")
        taught = ("synthetic_only_f1", "synthetic_only_error")[: 1 + reference.labels.continuous]
        undefined |= dict.fromkeys(taught, "it would be tested on its own training people")
    given = {reference.labels.index(walk.label) for walk in walks}
    if missing := [reference.labels.names[label] for label in sorted(set(reference.held_out_labels) - given)]:
        notes.append(f"None of the walks is of these classes, so they are left out: {', '.join(missing)}.")
    log.info("Scoring %d walks on %d %s walks", len(walks), len(reference.held_out), reference.split)
    profile = reference.profile(walks)
    with_template = dict if out is None else start_template(reference, profile.walks, False, seed)
    figures = with_template(score_walks(walks, reference, seed, profile))
    for key, reason in undefined.items():
        figures[key] = Metric(value=np.nan, unit=figures[key].unit, count=0, floor=figures[key].floor, note=reason)
    notes += filter(None, [small_sample(reference, len(walks))])
    evaluation.log_verdict(figures, notes)
    if out is not None:
        with new_folder(out) as folder:
            write_json(folder / "metrics.json", plain(figures))
            document = Document(folder, simulated)
            evaluation.add_figures(document, figures, reference, profile)
            evaluation.add_examples(document, reference, profile)
            lead = f"{len(walks):,} walks against {evaluation.scored_on(reference)}."
            document.write(f"Scores of {Path(name).resolve().name}", lead, notes, verdict(figures).html())
        log.info("Wrote %s and metrics.json", Path(out) / "report.html")
    return Results(figures)


def _read(source: PathLike, reference: Reference, reading: dict[str, Any], notes: list[str]) -> list[Walk]:
    """The walks in files. What was left out or changed on the way is added to `notes`."""
    reading["resample"] = reference.data.fps
    with TemporaryDirectory() as scratch, warnings_only("gaitgen_ext.ingest"):
        data = prepare(source, Path(scratch) / "walks", **reading)
        with (data.root / summary.FILE).open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        if lost := [f"{row['file']} ({row['reason']})" for row in rows if row["status"] == "left out"]:
            notes.append(f"Left out, and so not scored: {listed(lost)}.")
        if mended := [f"{row['file']} ({row['changes']})" for row in rows if row["changes"]]:
            notes.append(f"Scored after the repairs that real recordings get: {listed(mended, 3)}.")
        return list(data)


def _checked(walks: list[Walk], name: str, reference: Reference) -> list[Walk]:
    """The walks at the reference's rate, with their labels as it spells them."""
    limits.check(len(walks), limits.WALKS, "walks to score")
    known, fps, checked = reference.labels, reference.data.fps, []
    for walk in walks:
        if not isinstance(walk, Walk):
            raise GaitError(f"score takes Walks, not {type(walk).__name__}. Walk.from_joints makes one from joints")
        walk.check()
        if not walk.label_text:
            raise GaitError(f"{name}: {walk.name} has no label. For files, give --labels or --labels-from")
        try:
            walk = labelled(walk, known)
        except GaitError as error:
            raise GaitError(f"{name}: {walk.name} has an {error}") from None
        if len(walk.features) < walk.fps / 2:
            raise GaitError(f"{name}: {walk.name} lasts under half a second, which is too short to score")
        if walk.fps != fps:
            # Unlike `Walk.at_rate`, this leaves the walk at its height, so that the floor's figures still see it.
            poses = resample(features.to_poses(walk.features), walk.fps, fps)
            walk = replace(walk, features=features.encode(poses, walk.hip_order), fps=fps, made_from=walk.copy_traces)
        checked.append(walk)
    real = set(reference.held_out_labels) & set(reference.training_labels)
    if not real & {known.index(walk.label) for walk in checked}:
        raise GaitError(f"{name}: there is no walk of a class that both the train and the {reference.split} split have")
    return checked
