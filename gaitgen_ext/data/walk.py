"""One walk, real or generated."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.skeleton import body_scale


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

    @classmethod
    def from_joints(
        cls, name: str, joints: np.ndarray, fps: float, hip_order: ft.HipOrder = "corrected", **details: Any
    ) -> Self:
        """A walk from a recording (frames, 22, 3) in metres with y up. It is one frame shorter."""
        features = ft.to_features(joints, hip_order)
        return cls(name, features, fps, hip_order=hip_order, scale=body_scale(joints), **details)

    @cached_property
    def joints(self) -> np.ndarray:
        """(frames, 22, 3), float32: metres, y up, starting at the origin towards +z."""
        return ft.to_joints(self.features)

    def check(self) -> None:
        """Refuse features that are no walk's."""
        if self.features.shape[1:] != (ft.WIDTH,) or not len(self.features) or not np.isfinite(self.features).all():
            raise GaitError(f"{self.name}: features must be finite and of the shape (frames, {ft.WIDTH})")

    def with_hip_order(self, hip_order: ft.HipOrder) -> Self:
        """The same motion, encoded with the given hip order."""
        if hip_order == self.hip_order:
            return self
        return replace(self, features=ft.encode(ft.to_poses(self.features), hip_order), hip_order=hip_order)
