"""Between a walk's features and the rows that its model reads and writes: frame by frame, or on the stride clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import Controls, Model
from gaitgen_ext.motion import clock, planting
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.gait import foot_sliding
from gaitgen_ext.motion.skeleton import with_lengths

_ALLOWED_SLIDING = 1.0


def on_clock(frames: Corpus, fps: float) -> Corpus:
    return frames.mapped(lambda features, _: clock.to_clock(ft.to_poses(features), fps), clock.WIDTH)


class ClockInfo(Settings):
    """What a run on the stride clock knows of its training walks."""

    mean: list[float] = Field(min_length=clock.WIDTH, max_length=clock.WIDTH)
    std: list[PositiveFloat] = Field(min_length=clock.WIDTH, max_length=clock.WIDTH)
    points_per_second: float = Field(gt=0, le=1000)
    """Over all walks."""
    quick_stride: list[float]
    """For each class, the seconds of a stride that only one walk in ten undercuts."""
    sliding: list[NonNegativeFloat]
    """For each class, the foot sliding in m/s that its recordings have on average."""

    @classmethod
    def measure(cls, frames: Corpus, clocked: Corpus, fps: float, root_weight: float) -> Self:
        """From the same walks in both forms, not normalised."""
        mean, std = clocked.moments.mean_and_std(clock.BLOCKS)
        std[: ft.POSITIONS.start] /= root_weight
        mean[clock.PHASE], std[clock.PHASE] = 0, 1
        strides = np.array([clock.seconds(clocked.read(i)).mean() * clock.POINTS for i in range(len(clocked))])
        sliding = np.array([foot_sliding(ft.to_joints(frames.read(i)), fps) for i in range(len(frames))])
        classes = [frames.clips["label"] == label for label in range(frames.classes)]
        return cls(
            mean=mean.tolist(),
            std=std.tolist(),
            points_per_second=float(clock.POINTS / strides.mean()),
            quick_stride=[float(np.percentile(strides[own], 10)) for own in classes],
            sliding=[float(sliding[own].mean()) for own in classes],
        )


@dataclass(frozen=True)
class Frames:
    """A row is a frame. Rows are normalised."""

    model: Model
    fps: float
    hip_order: ft.HipOrder
    bones: Sequence[float] | None

    def rows(self, features: np.ndarray) -> np.ndarray:
        """The model's input: whole tokens, the last frame repeated if need be."""
        return np.pad(self._normalised(features), ((0, -len(features) % self.model.frames_per_token), (0, 0)), "edge")

    def features(self, rows: np.ndarray, frames: int, label: str | None) -> np.ndarray:
        features = self._plain(rows[:frames])
        return features if self.model.columns == ft.WIDTH else ft.complete(features, self.bones)

    def steps(self, frames: int, label: np.ndarray, controls: Controls) -> int:
        """How many token steps to generate for a walk of so many frames."""
        return math.ceil(frames / self.model.frames_per_token)

    def starts(self, rows: np.ndarray) -> np.ndarray:
        """The frame at which each token step starts, and at which the last one ends."""
        return np.arange(0, len(rows) + 1, self.model.frames_per_token)

    def in_time(self, edited: np.ndarray, original: np.ndarray, steps: slice) -> np.ndarray:
        """The `edited` rows, with what follows the edited `steps` at the time that it has in the `original`."""
        return edited

    def _normalised(self, features: np.ndarray) -> np.ndarray:
        spec = self.model.spec
        return ((features - spec.mean) / spec.std)[:, : self.model.columns].astype(np.float32)

    def _plain(self, rows: np.ndarray) -> np.ndarray:
        return rows * self.model.spec.std[: rows.shape[1]] + self.model.spec.mean[: rows.shape[1]]


@dataclass(frozen=True)
class Strides(Frames):
    """A row is a point on the stride clock."""

    info: ClockInfo

    def rows(self, features: np.ndarray) -> np.ndarray:
        return self._normalised(clock.to_clock(ft.to_poses(features), self.fps, self.model.frames_per_token))

    def features(self, rows: np.ndarray, frames: int, label: str | None) -> np.ndarray:
        """Feet that slide more than in the class's recordings are planted, as far as it takes to match those."""
        joints = clock.from_clock(self._plain(rows), self.fps, frames + 1)
        joints = joints if self.bones is None else with_lengths(joints, self.bones)
        by_class = dict(zip(self.model.spec.labels.names, self.info.sliding, strict=False))
        usual = by_class.get(str(label), np.mean(self.info.sliding))
        joints = planting.above_floor(planting.slide_at_most(joints, self.fps, _ALLOWED_SLIDING * usual), self.fps)
        return ft.encode(joints, self.hip_order)

    def steps(self, frames: int, label: np.ndarray, controls: Controls) -> int:
        stride = 120 / controls.cadence if controls.cadence else max(label @ self.info.quick_stride, 0.1)
        points = max(frames / self.fps / stride, 1.25) * clock.POINTS
        return math.ceil(points / self.model.frames_per_token)

    def starts(self, rows: np.ndarray) -> np.ndarray:
        ends = np.cumsum(clock.seconds(self._plain(rows))) * self.fps
        return np.append(0, ends)[:: self.model.frames_per_token]

    def in_time(self, edited: np.ndarray, original: np.ndarray, steps: slice) -> np.ndarray:
        within = slice(steps.start * self.model.frames_per_token, steps.stop * self.model.frames_per_token)
        now, before = (clock.seconds(self._plain(rows)) for rows in (edited, original))
        # The decoder changes the points next to the steps too, so it is the whole walk's time that is made up for.
        stretch = max(1 + (before.sum() - now.sum()) / now[within].sum(), 0.1)
        edited = edited.copy()
        edited[within, clock.DURATION] += np.log(stretch) / self.model.spec.std[clock.DURATION]
        return edited
