"""The walks that a run trains on: checked, gathered, and described for the run folder."""

import logging
import secrets
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import writing
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.data.dataset import Dataset, training_rate
from gaitgen_ext.data.overlap import refuse_overlap, traces_of
from gaitgen_ext.models.base import ModelConfig
from gaitgen_ext.motion.features import CONTACTS, POSITIONS, to_joints
from gaitgen_ext.motion.skeleton import bones
from gaitgen_ext.motion.unseen import Unseen, describe
from gaitgen_ext.runs.run import RunInfo
from gaitgen_ext.runs.timeline import ClockInfo, on_clock

log = logging.getLogger(__name__)

_FEWEST_FRAMES = limits.MIN_FRAMES - 1
"""Features are one frame shorter than their recording."""


def check_inputs(data: Dataset, healthy: Dataset | None) -> None:
    records = data.split("train").records
    if not records:
        raise GaitError(f"{data.root} has no training walks")
    if unlabelled := [record.name for record in records if record.label is None]:
        raise GaitError(
            f"{data.root}: {len(unlabelled)} training walks have no label, such as {unlabelled[0]}."
            " Prepare the data with --labels"
        )
    _check_classes(data)
    for record in (*records, *(healthy.records if healthy else ())):
        if record.frames < _FEWEST_FRAMES:
            raise GaitError(f"{data.root}: {record.name} has {record.frames} frames, too few to train on")
    if healthy is not None:
        if data.labels.healthy is None:
            raise GaitError(f"{data.root} has no healthy class for the walks of {healthy.root} to join")
        if healthy.fps != data.fps and training_rate(max(healthy.fps, data.fps)) == max(healthy.fps, data.fps):
            raise GaitError(f"{healthy.root} has {healthy.fps:g} fps, not {data.fps:g}. Prepare it with --resample")
    held_out = data.where(lambda record: record.split != "train" and not record.synthetic)
    refuse_overlap(data.split("train"), held_out, data.root)
    if healthy is not None:
        refuse_overlap(healthy, held_out, f"{healthy.root} has walks of someone who is held out in {data.root}")


def _check_classes(data: Dataset, which: str = "") -> None:
    trained = {record.label for record in data.split("train").records}
    if empty := [name for name in data.labels.names if name not in trained]:
        raise GaitError(f"{data.root}: the class {empty[0]!r} has no training walk{which}")


def _at_rate(data: Dataset, fps: float) -> Dataset:
    """The walks that are still long enough to train on at `fps`."""
    if fps == data.fps:
        return data
    kept = data.at_rate(fps).where(lambda record: record.frames >= _FEWEST_FRAMES)
    log.info("%s has %g fps and is trained on at %g fps", data.root, data.fps, fps)
    if len(kept) < len(data):
        log.info("%d of its walks have under %d frames there, and are left out", len(data) - len(kept), _FEWEST_FRAMES)
    return kept


def healthy_walks(extra: Dataset) -> Dataset:
    """The training walks of an extra dataset that are healthy or unlabelled."""
    kept = extra.split("train").where(lambda record: record.label in (None, extra.labels.healthy))
    if not kept:
        raise GaitError(f"{extra.root} has no healthy or unlabelled training walk")
    log.info(
        "%s adds %d of its %d walks to the first stage: the healthy training walks", extra.root, len(kept), len(extra)
    )
    return kept


def on_shared_joints(data: Dataset, healthy: Dataset | None, run: Unseen = ()) -> tuple[Dataset, Dataset | None]:
    """Both datasets on the joints that all their walks have. `run` is what weights that are kept have never seen."""
    shared = data.without(run + (healthy.unseen if healthy else ()))
    if shared.unseen != data.unseen:
        other = healthy.root if healthy and not set(healthy.unseen) <= set(data.unseen) else "the run's tokenizer"
        log.warning("%s has no %s, so the run does without those of %s", other, describe(shared.unseen), data.root)
    elif shared.unseen:
        log.info("%s has no %s, so the run learns and makes the other joints only", data.root, describe(data.unseen))
    return shared, healthy and healthy.without(shared.unseen)


@dataclass(frozen=True)
class Inputs:
    own: Corpus
    with_extra: Corpus
    validation: Corpus
    info: RunInfo
    fingerprint: dict[str, Any]


def gather(
    data: Dataset, healthy: Dataset | None, source: RunInfo | None, config: ModelConfig, scratch: Path
) -> Inputs:
    """Weights that come from a `source` run keep its normalisation, its hip order and its record of people."""
    fps = training_rate(data.fps, source.fps if source else None)
    data, healthy = _at_rate(data, fps), healthy and _at_rate(healthy, fps)
    _check_classes(data, f" of {_FEWEST_FRAMES} frames at {fps:g} fps")
    log.info("%s", data.labels.describe())
    labels, hip_order = data.labels, source.hip_order if source else data.hip_order
    train, validation = data.split("train"), data.split("val")
    usable = validation.where(lambda record: record.label is not None and record.frames >= _FEWEST_FRAMES)
    if len(usable) < len(validation):
        log.info("%d validation walks are unlabelled or too short for the curves", len(validation) - len(usable))

    corpus = partial(Corpus, labels=labels, hip_order=hip_order, scratch=scratch)
    extra = (replace(walk, label=labels.healthy) for walk in healthy or ())
    with writing(f"the scratch copy of the walks in {scratch}"):
        own = corpus(train)
        corpora = own, corpus(chain(train, extra)) if healthy else own, corpus(usable, role="validation")
    mean, std = (np.array(source.mean), np.array(source.std)) if source else own.moments.mean_and_std()
    if not source:
        std[: POSITIONS.start] /= config.root_weight
        std[CONTACTS] /= config.root_weight
    bone_lengths, clock_info = _shared_bones(own), None
    if config.clock:
        with writing(f"the scratch copy of the walks in {scratch}"):
            clocked = {frames: on_clock(frames, fps) for frames in dict.fromkeys(corpora)}
        clock_info = ClockInfo.measure(own, clocked[own], fps, config.root_weight)
        if source and source.clock:  # what is measured for each class stays: the source may have had other classes
            kept = source.clock.model_dump(include={"mean", "std", "points_per_second"})
            clock_info = clock_info.model_copy(update=kept)
        corpora = clocked[corpora[0]], clocked[corpora[1]], clocked[corpora[2]]
    # A resumed run keeps its salt, so that the same walks add nothing to its record.
    salt = next((trace.salt for trace in source.trained_on), "") if source else ""
    traces = traces_of(chain(train, healthy or ()), salt or secrets.token_hex(16))
    info = RunInfo(
        labels=labels,
        fps=data.fps,
        hip_order=hip_order,
        simulated=data.simulated,
        trained_on=traces,
        mean=mean.tolist(),
        std=std.tolist(),
        bones=bone_lengths,
        clock=clock_info,
        unseen=data.unseen,
    )
    fingerprint = {
        "training walks": len(train),
        "training frames": sum(record.frames for record in train.records),
        "fps": data.fps,
        "labels": labels.model_dump(),
        "checksum of the walks": own.digest,
    }
    return Inputs(*corpora, info.including(source) if source else info, fingerprint)


def _shared_bones(corpus: Corpus) -> list[float] | None:
    """Left and right may differ by a few millimetres, which mirror images exchange."""
    first_poses = to_joints(np.concatenate([corpus.read(index, frames=1) for index in range(len(corpus))]))
    lengths = np.linalg.norm(bones(first_poses), axis=-1)
    return lengths.mean(axis=0).tolist() if np.ptp(lengths, axis=0).max() < 0.01 and lengths.min() > 0 else None
