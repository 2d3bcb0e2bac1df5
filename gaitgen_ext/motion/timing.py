"""Changing a walk's frame rate, and finding its turns."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from gaitgen_ext.core import limits
from gaitgen_ext.motion.cleaning import runs
from gaitgen_ext.motion.orientation import facing

_TURN_DEGREES = 45
_TURN_DEGREES_PER_SECOND = 10
_SWAY_SECONDS = 0.4


def resample(joints: np.ndarray, fps: float, target: float) -> np.ndarray:
    """The same motion at `target` fps, by time. What the new rate cannot hold is filtered out first."""
    if target == fps:
        return joints
    times = np.arange(len(joints)) / fps
    frames = times[-1] * target + 1
    limits.check(frames, limits.FRAMES, "frames after resampling")
    if target < fps:
        from scipy.signal import butter, sosfiltfilt  # slow to import, and rarely needed

        padding = min(len(joints) - 1, round(10 * fps / target))
        joints = sosfiltfilt(butter(4, 0.4 * target, fs=fps, output="sos"), joints, axis=0, padlen=padding)
    return CubicSpline(times, joints)(np.arange(int(frames + 1e-6)) / target)


def straight_stretches(joints: np.ndarray, fps: float) -> list[slice]:
    """What remains between turns: sustained changes of heading by 45 degrees or more."""
    forward = facing(joints)
    heading = np.degrees(np.unwrap(np.arctan2(forward[:, 0], forward[:, 2])))
    change = gaussian_filter1d(heading, _SWAY_SECONDS * fps, order=1, mode="nearest")
    straight = np.ones(len(joints), dtype=bool)
    for bend in runs(np.abs(change) * fps > _TURN_DEGREES_PER_SECOND):
        straight[bend] = np.ptp(np.cumsum(change[bend])) < _TURN_DEGREES
    return runs(straight)
