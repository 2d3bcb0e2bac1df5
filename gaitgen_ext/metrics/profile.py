"""What the metrics measure on each walk of a set."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.splits import person_numbers
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics import distribution, judge
from gaitgen_ext.metrics.windows import body_frame, window, windows
from gaitgen_ext.motion import gait
from gaitgen_ext.motion.features import POSE, POSITIONS
from gaitgen_ext.motion.unseen import NEEDS, Unseen, seen_mask

if TYPE_CHECKING:
    from gaitgen_ext.metrics.reference import Reference

GAIT_FEATURES = (
    *gait.CLINICAL,
    *("cadence", "step_time", "stride_length", "step_width"),
    *("step_length_asymmetry", "step_time_asymmetry", "arm_swing_asymmetry"),
)
"""The columns of `Profile.gait`."""
_CLIP_OF_A_TAKE = re.compile(r"([_-](s|sensor|cam|camera|view|part|clip)\d+)+$", re.IGNORECASE)


def class_indices(walks: Iterable[Walk], labels: LabelSet) -> np.ndarray:
    return np.array([labels.index(walk.label_text) for walk in walks], dtype=np.int64)


def person_indices(walks: Iterable[Walk]) -> np.ndarray:
    """An index per person. A walk that names nobody is a person of its own."""
    return person_numbers([walk.participant for walk in walks])


def seen_positions(unseen: Unseen) -> np.ndarray:
    """Which of the position features are those of seen joints."""
    return seen_mask(unseen)[1:].repeat(3)


class Profile:
    """Arrays with one row per walk, each computed on first use. `profile[rows]` is the profile of some walks."""

    def __init__(
        self,
        walks: Iterable[Walk],
        labels: LabelSet,
        length: int,
        reference: "Reference | None" = None,
        unseen: Unseen = (),
    ) -> None:
        """`length` is that of the middle window, which is all that classifiers see. `reference` has the judges.

        Nothing is measured on the `unseen` joints, and what needs them is NaN.
        """
        walks = (walk.without(unseen) for walk in walks)
        # Only the columns that determine the joints are kept: a quarter of the memory.
        self.walks = [replace(walk, features=walk.features[:, POSE].copy()) for walk in walks]
        self.label, self.length = class_indices(self.walks, labels), length
        self.score = np.array([labels.score(walk.label_text) for walk in self.walks], dtype=float)
        self.unseen, self._seen = unseen, seen_mask(unseen)
        self._reference = cast("Reference", reference)

    def __getitem__(self, rows: np.ndarray) -> "Profile":
        return cast(Profile, _Rows(self, rows))

    def _each(self, measure: Callable[[Walk], Any], needs: str = "pelvis") -> np.ndarray:
        return np.array([np.nan if needs in self.unseen else measure(walk) for walk in self.walks])

    def _gait_table(self, walks: Iterable[tuple[np.ndarray, float]]) -> np.ndarray:
        table = gait.feature_table(walks, GAIT_FEATURES)
        return np.where([NEEDS.get(name) in self.unseen for name in GAIT_FEATURES], np.nan, table)

    @cached_property
    def poses(self) -> list[np.ndarray]:
        return [body_frame(walk, self.unseen) for walk in self.walks]

    @cached_property
    def clips(self) -> np.ndarray:
        return windows(self.poses, self.length)

    @cached_property
    def take(self) -> np.ndarray:
        """An index that the clips of one take share: their names differ only in an ending such as _s3 or _part2."""
        keys = [f"{walk.participant}/{walk.label}/{_CLIP_OF_A_TAKE.sub('', walk.name)}" for walk in self.walks]
        return np.unique(keys, return_inverse=True)[1]

    @cached_property
    def statistics(self) -> np.ndarray:
        return judge.statistics(self.clips)

    @cached_property
    def dynamics(self) -> np.ndarray:
        return judge.dynamics(self.clips, self.walks[0].fps)

    @cached_property
    def judged(self) -> np.ndarray:
        return self._reference.judge.predict(self.statistics)

    @cached_property
    def judged_by_dynamics(self) -> np.ndarray:
        return self._reference.dynamics_judge.predict(self.dynamics)

    @cached_property
    def embedding(self) -> np.ndarray:
        return self._reference.encoder(self.clips)

    @cached_property
    def gait(self) -> np.ndarray:
        return self._gait_table((walk.joints, walk.fps) for walk in self.walks)

    @cached_property
    def window_gait(self) -> np.ndarray:
        middles = ((window(walk.joints, min(self.length, len(walk.joints))), walk.fps) for walk in self.walks)
        return self._gait_table(middles)

    @cached_property
    def variance(self) -> np.ndarray:
        return self._each(lambda walk: walk.features[:, POSITIONS][:, seen_positions(self.unseen)].var(axis=0, ddof=1))

    @cached_property
    def arm_range(self) -> np.ndarray:
        return self._each(lambda walk: distribution.arm_range(walk.joints), needs="left_wrist")

    @cached_property
    def trunk_height(self) -> np.ndarray:
        return self._each(lambda walk: distribution.trunk_height(walk.joints), needs="neck")

    @cached_property
    def acceleration(self) -> np.ndarray:
        return self._each(lambda walk: gait.mean_acceleration(walk.joints[:, self._seen], walk.fps))

    @cached_property
    def sliding(self) -> np.ndarray:
        return self._each(lambda walk: gait.foot_sliding(walk.joints, walk.fps))

    @cached_property
    def floor_error(self) -> np.ndarray:
        return self._each(lambda walk: distribution.floor_error(walk.joints), needs="left_foot")

    @cached_property
    def under_floor(self) -> np.ndarray:
        return self._each(lambda walk: distribution.under_floor(walk.joints), needs="left_foot")


class _Rows:
    """Some rows of a profile. The arrays are computed once, for all its walks."""

    def __init__(self, profile: Profile, rows: np.ndarray) -> None:
        self._profile, self._rows = profile, np.arange(len(profile.label))[rows]

    def __getitem__(self, rows: np.ndarray) -> Profile:
        return self._profile[self._rows[rows]]

    def __getattr__(self, name: str) -> Any:
        column = getattr(self._profile, name)
        if isinstance(column, list):
            return [column[row] for row in self._rows]
        return column[self._rows] if isinstance(column, np.ndarray) else column


def gait_column(profile: Profile, name: str) -> np.ndarray:
    return profile.gait[:, GAIT_FEATURES.index(name)]


def speed_consistency(profile: Profile) -> np.ndarray:
    """Each walk's speed over cadence times step length. It is near 1 unless the body travels without its feet."""
    stepped = gait_column(profile, "cadence") / 60 * gait_column(profile, "step_length")
    return gait_column(profile, "speed") / np.where(stepped > 0, stepped, np.nan)
