"""One walk, real or generated."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.provenance import Trace, landmarks
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion import gait, planting
from gaitgen_ext.motion.skeleton import body_scale
from gaitgen_ext.motion.timing import resample
from gaitgen_ext.motion.unseen import NEEDS, Unseen, seen_mask, whole_parts, with_placeholder

Columns = dict[str, int | float | str | None]


@dataclass(frozen=True, eq=False)
class Walk:
    name: str
    features: np.ndarray = field(repr=False)
    """(frames, 263), float32, not normalised."""
    fps: float
    label: str | None = None
    participant: str | None = None
    split: str = "train"
    hip_order: ft.HipOrder = "corrected"
    synthetic: bool = False
    """Made by a model. Such a walk never enters a validation or test set."""
    scale: float = 1.0
    """The person's metres per metre of `joints`, which are on the uniform skeleton."""
    notes: dict[str, Any] = field(default_factory=dict)
    """JSON values that are stored with the walk, such as a mix's donors."""
    made_from: tuple[Trace, ...] = field(default=(), repr=False)
    """The people and recordings behind it: its donors, and all that the run that made it was trained on."""
    unseen: Unseen = field(default=(), repr=False)
    """The joints that were not recorded, for which `joints` and `features` hold a placeholder."""
    score: float | None = None
    """The walk's own number on a continuous scale. `label` is then the band of the scale that it lies in."""
    columns: Columns = field(default_factory=dict, repr=False)
    """The label table's other columns, such as age or side."""
    simulated: bool = field(default=False, repr=False)
    label_set: LabelSet | None = field(default=None, repr=False)
    """Both are those of the dataset or the run that the walk came from, so that a list of walks can stand for one."""

    def _repr_html_(self) -> str:
        from gaitgen_ext.report.notebook import walk_html

        return walk_html(self)

    @classmethod
    def from_joints(
        cls, name: str, joints: np.ndarray, fps: float, hip_order: ft.HipOrder = "corrected", **details: Any
    ) -> Self:
        """A walk from a recording (frames, 22, 3) in metres with y up. It is one frame shorter.

        The joints that are named as `unseen` may hold anything, NaN included.
        """
        unseen = whole_parts(details.pop("unseen", ()))
        features = ft.to_features(with_placeholder(joints, unseen), hip_order)
        return cls(name, features, fps, hip_order=hip_order, scale=body_scale(joints), unseen=unseen, **details)

    @cached_property
    def joints(self) -> np.ndarray:
        """(frames, 22, 3), float32: metres, y up, starting at the origin towards +z."""
        return ft.to_joints(self.features)

    @property
    def seen(self) -> np.ndarray:
        """For each of the 22 joints, whether it is data and not the placeholder."""
        return seen_mask(self.unseen)

    @property
    def label_text(self) -> str:
        """What a table's label column holds, and what a run is asked for to match this walk: its score or its class."""
        return (self.label or "") if self.score is None else np.format_float_positional(self.score, trim="-")

    def gait_features(self) -> dict[str, float]:
        """`gait.gait_features`, with NaN for those that rest on an unseen joint."""
        undefined = {name: np.nan for name, joint in NEEDS.items() if joint in self.unseen}
        return gait.gait_features(self.joints, self.fps) | undefined

    @property
    def speed(self) -> float:
        """Metres of `joints` a second, as `Run.generate` takes it. It is NaN with fewer than two heel strikes."""
        return self.gait_features()["speed"] * gait.leg_length(self.joints)

    def without(self, joints: Iterable[str]) -> Self:
        """The same walk with the placeholder for these joints too, and for the rest of their parts."""
        unseen = whole_parts((*self.unseen, *joints))
        if unseen == self.unseen:
            return self
        self.check()
        features = ft.encode(with_placeholder(ft.to_poses(self.features), unseen), self.hip_order)
        return replace(self, features=features, unseen=unseen, made_from=self.copy_traces)

    def with_feet_planted(self) -> Self:
        """The same walk with the feet's slide taken out, which can be a symptom. Bones, timing and path stay."""
        self.check()
        features = ft.encode(planting.plant_feet(ft.to_poses(self.features), self.fps), self.hip_order)
        return replace(self, features=features, notes=self.notes | {"feet_planted": True}, made_from=self.copy_traces)

    def check(self) -> None:
        """Refuse features that are no walk's."""
        if self.features.shape[1:] != (ft.WIDTH,) or not len(self.features) or not np.isfinite(self.features).all():
            raise GaitError(f"{self.name}: features must be finite and of the shape (frames, {ft.WIDTH})")

    @property
    def copy_traces(self) -> tuple[Trace, ...]:
        """The `made_from` of a copy whose numbers differ, by which the copy is still known as this recording."""
        return self.made_from if self.synthetic else (*self.made_from, Trace.of(recordings=[landmarks(self.features)]))

    def at_rate(self, fps: float) -> Self:
        """The same motion at another frame rate."""
        if fps == self.fps:
            return self
        self.check()
        poses = resample(ft.to_poses(self.features), self.fps, fps)
        if len(poses) < 2:
            raise GaitError(f"{self.name} is shorter than one frame at {fps:g} fps")
        return replace(self, features=ft.to_features(poses, self.hip_order), fps=fps, made_from=self.copy_traces)

    def with_hip_order(self, hip_order: ft.HipOrder) -> Self:
        """The same motion, encoded with the given hip order."""
        if hip_order == self.hip_order:
            return self
        return replace(self, features=ft.encode(ft.to_poses(self.features), hip_order), hip_order=hip_order)
