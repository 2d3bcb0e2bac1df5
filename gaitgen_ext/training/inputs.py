"""The walks that a run trains on: checked, gathered, and described for the run folder."""

import logging
import secrets
from collections import Counter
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
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.models.base import ModelConfig
from gaitgen_ext.motion.features import CONTACTS, POSITIONS, to_joints
from gaitgen_ext.motion.skeleton import bones
from gaitgen_ext.runs.run import RunInfo, hash_participant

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
    counts = Counter(record.label for record in records)
    if empty := [name for name in data.labels.names if not counts[name]]:
        raise GaitError(f"{data.root}: the class {empty[0]!r} has no training walk")
    for record in (*records, *(healthy.records if healthy else ())):
        if record.frames < _FEWEST_FRAMES:
            raise GaitError(f"{data.root}: {record.name} has {record.frames} frames, too few to train on")
    if healthy is not None:
        if data.labels.healthy is None:
            raise GaitError(f"{data.root} has no healthy class for the walks of {healthy.root} to join")
        if healthy.fps != data.fps:
            raise GaitError(f"{healthy.root} has {healthy.fps:g} fps, not {data.fps:g}. Prepare it with --resample")
        held_out = {record.participant for record in data.records if record.split != "train"} - {None}
        if shared := sorted(str(r.participant) for r in healthy.records if r.participant in held_out):
            raise GaitError(f"{healthy.root} has walks of {shared[0]!r}, who is held out in {data.root}")


def healthy_walks(extra: Dataset) -> Dataset:
    """The training walks of an extra dataset that are healthy or unlabelled."""
    kept = extra.split("train").where(lambda record: record.label in (None, extra.labels.healthy))
    if not kept:
        raise GaitError(f"{extra.root} has no healthy or unlabelled training walk")
    log.info(
        "%s adds %d of its %d walks to the first stage: the healthy training walks", extra.root, len(kept), len(extra)
    )
    return kept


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
    """Weights that come from a `source` run keep its normalisation and hip order."""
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
    mean, std = (source.spec.mean, source.spec.std) if source else own.moments.mean_and_std()
    if not source:
        std[: POSITIONS.start] /= config.root_weight
        std[CONTACTS] /= config.root_weight
    salt, records = secrets.token_hex(16), (*train.records, *(healthy.records if healthy else ()))
    hashes = sorted({hash_participant(salt, record.participant) for record in records if record.participant})
    info = RunInfo(
        labels=labels,
        fps=data.fps,
        hip_order=hip_order,
        simulated=data.simulated,
        participants={salt: hashes},
        mean=mean.tolist(),
        std=std.tolist(),
        bones=_shared_bones(own),
    )
    fingerprint = {
        "training walks": len(train),
        "training frames": sum(record.frames for record in train.records),
        "fps": data.fps,
        "labels": labels.model_dump(),
        "checksum of the walks": own.digest,
    }
    return Inputs(*corpora, info, fingerprint)


def _shared_bones(corpus: Corpus) -> list[float] | None:
    """Left and right may differ by a few millimetres, which mirror images exchange."""
    first_poses = to_joints(np.concatenate([corpus.read(index, frames=1) for index in range(len(corpus))]))
    lengths = np.linalg.norm(bones(first_poses), axis=-1)
    return lengths.mean(axis=0).tolist() if np.ptp(lengths, axis=0).max() < 0.01 and lengths.min() > 0 else None
