"""The real walks that runs are scored against, and everything that is fitted on them alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import Dataset, load_dataset
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.distribution import arm_range, trunk_height
from gaitgen_ext.metrics.judge import Judge
from gaitgen_ext.metrics.nearest import NearestWalk
from gaitgen_ext.metrics.networks import GaitEncoder
from gaitgen_ext.metrics.windows import body_frame, middle, window_length, windows
from gaitgen_ext.motion import gait
from gaitgen_ext.motion.features import POSITIONS
from gaitgen_ext.runs.run import Run

_LONGEST_FRAMES, _LONGEST_SECONDS = 196, 6.5


def real_walks(data: Dataset, split: str) -> list[Walk]:
    """The labelled real walks of a split, long ones cut to their middle."""
    chosen = data.split(split).where(lambda record: not record.synthetic and record.label is not None)
    if not chosen:
        raise GaitError(f"{data.root} has no labelled real walk in its {split} split")
    return [middle(walk, max(_LONGEST_FRAMES, round(_LONGEST_SECONDS * data.fps))) for walk in chosen]


def class_indices(walks: Iterable[Walk], labels: LabelSet) -> np.ndarray:
    return np.array([labels.index(walk.label) for walk in walks], dtype=np.int64)


def draw(labels: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """The indices of about `most` items, in the classes' own proportions and with every class that occurs."""
    share = min(1, most / len(labels))
    groups = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return np.concatenate([random.permutation(group)[: max(1, round(share * len(group)))] for group in groups])


def refuse_leakage(run: Run, walks: Iterable[Walk], where: str) -> None:
    """Refuse to score on people whom the run has seen."""
    if seen := sorted(person for person in {walk.participant for walk in walks} if person and run.trained_on(person)):
        raise GaitError(
            f"the run was trained on {', '.join(seen)}, of {where}, so its scores there would not be held out. "
            "Use the splits that it was trained with. If these are other people, give them other ids"
        )


def check_fits(run: Run, data: Dataset) -> None:
    """Refuse a dataset whose frame rate or classes the run does not know."""
    if abs(run.fps - data.fps) > 0.01:
        raise GaitError(
            f"{data.root} has {data.fps:g} fps but the run has {run.fps:g}. Prepare it with --resample {run.fps:g}"
        )
    for label in sorted({record.label for record in data.records if record.label}):
        try:
            run.labels.index(label)
        except GaitError as error:
            raise GaitError(f"{data.root} has a class that the run was not trained for: {error}") from None


def caveats(data: Dataset, split: str | None, run: Run | None = None) -> list[str]:
    """What a reader must know before trusting figures from this split, or from the whole dataset."""
    present = {record.label for record in data.split(split).records} if split else data.labels.names
    missing = [name for name in data.labels.names if name not in present]
    notes = {
        "The data is simulated: these figures say nothing about real patients.": data.simulated,
        "The run was trained on simulated walks.": run and run.simulated and not data.simulated,
        "Some walks name no participant, so people may overlap between the splits.": data.people_may_overlap,
        "Scored on the training split: nothing here is held out.": split == "train",
        f"Left out, because the {split} split has no walk of them: {', '.join(missing)}.": missing,
    }
    return [note for note, applies in notes.items() if applies]


@dataclass(frozen=True)
class Profile:
    """All that the generation metrics need of a set of walks. Each array has one row per walk."""

    label: np.ndarray
    judged: np.ndarray
    embedding: np.ndarray
    variance: np.ndarray
    arm_range: np.ndarray
    trunk_height: np.ndarray
    acceleration: np.ndarray
    sliding: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))


class Reference:
    """Build one and score any number of runs with it. Each part is fitted on first use, and always the same way."""

    def __init__(self, data: PathLike | Dataset, split: str = "test") -> None:
        self.data, self.split = load_dataset(data), split
        self.labels = self.data.labels
        self.held_out, self.training = real_walks(self.data, split), real_walks(self.data, "train")
        self.held_out_labels = class_indices(self.held_out, self.labels)
        self.training_labels = class_indices(self.training, self.labels)
        self.window = window_length(self.training)

    def check(self, run: Run) -> None:
        check_fits(run, self.data)
        if self.split != "train":
            refuse_leakage(run, self.held_out, f"the {self.split} split of {self.data.root}")

    @cached_property
    def _poses(self) -> list[np.ndarray]:
        return [body_frame(walk) for walk in self.training]

    @cached_property
    def judge(self) -> Judge:
        return Judge(self._poses, self.training_labels, self.window)

    @cached_property
    def encoder(self) -> GaitEncoder:
        return GaitEncoder(self._poses, self.window)

    @cached_property
    def nearest(self) -> NearestWalk:
        return NearestWalk(self._poses)

    @cached_property
    def held_out_profile(self) -> Profile:
        return self.profile(self.held_out)

    @cached_property
    def training_profile(self) -> Profile:
        return self.profile(self.training)

    @cached_property
    def held_out_distances(self) -> np.ndarray:
        return self.nearest([body_frame(walk) for walk in self.held_out])

    def profile(self, walks: Sequence[Walk]) -> Profile:
        poses = [body_frame(walk) for walk in walks]
        local = (walk.with_hip_order(self.data.hip_order).features[:, POSITIONS] for walk in walks)
        return Profile(
            label=class_indices(walks, self.labels),
            judged=self.judge(poses),
            embedding=self.encoder(windows(poses, self.window)),
            variance=np.array([positions.var(axis=0, ddof=1) for positions in local]),
            arm_range=np.array([arm_range(walk.joints) for walk in walks]),
            trunk_height=np.array([trunk_height(walk.joints) for walk in walks]),
            acceleration=np.array([gait.mean_acceleration(walk.joints, walk.fps) for walk in walks]),
            sliding=np.array([gait.foot_sliding(walk.joints, walk.fps) for walk in walks]),
        )
