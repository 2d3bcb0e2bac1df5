"""Changing a walk's frame rate, and finding its turns and halts."""

from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d

from gaitgen_ext.core import limits
from gaitgen_ext.motion.cleaning import runs
from gaitgen_ext.motion.orientation import facing
from gaitgen_ext.motion.skeleton import pair

_TURN_DEGREES = 45
_TURN_DEGREES_PER_SECOND = 10
_SWAY_SECONDS = 0.4
_REVERSAL_METRES = 0.4
_STANDING_SPEED = 0.1  # m/s
_SMALLEST_STEP = 0.05  # m
_HALT_SECONDS = 2.0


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
    """The stretches of walking between turns of 45 degrees or more, reversals without a turn, and halts.

    A halt of under two seconds within a stretch is part of the gait, and stays. So does trembling on the spot.
    """
    forward = facing(joints)
    heading = np.degrees(np.unwrap(np.arctan2(forward[:, 0], forward[:, 2])))
    change = gaussian_filter1d(heading, _SWAY_SECONDS * fps, order=1, mode="nearest")
    straight = np.ones(len(joints), dtype=bool)
    for bend in runs(np.abs(change) * fps > _TURN_DEGREES_PER_SECOND):
        straight[bend] = np.ptp(np.cumsum(change[bend])) < _TURN_DEGREES
    speed = gaussian_filter1d(np.vecdot(np.gradient(joints[:, 0], axis=0), forward) * fps, _SWAY_SECONDS * fps)
    bouts = [bout for way in (speed > 0, speed < 0) for bout in runs(way)]
    bouts = sorted((b for b in bouts if abs(speed[b].sum()) / fps > _REVERSAL_METRES), key=lambda bout: bout.start)
    for before, after in pairwise(bouts):
        if speed[before.start] * speed[after.start] < 0:
            margin = round(_SWAY_SECONDS * fps)
            straight[max(before.stop - margin, 0) : after.start + margin] = False
    left, right = pair("ankle")
    lead = gaussian_filter1d(np.vecdot(joints[:, left] - joints[:, right], forward), 0.05 * fps)
    window = max(round(2 * _SWAY_SECONDS * fps), 2)
    stepping = maximum_filter1d(lead, window) - minimum_filter1d(lead, window) > _SMALLEST_STEP
    standing = ~stepping & (np.abs(speed) < _STANDING_SPEED)
    for stretch in runs(straight):
        for halt in runs(standing[stretch]):
            inside = halt.start > 0 and halt.stop < stretch.stop - stretch.start
            straight[stretch][halt] = inside and halt.stop - halt.start + window < _HALT_SECONDS * fps
    return runs(straight)
