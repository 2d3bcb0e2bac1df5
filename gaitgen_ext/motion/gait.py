"""Gait events and clinical features of joints (frames, 22, 3) with y up. docs/measure.md defines them."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from gaitgen_ext.motion.skeleton import FEET, JOINT, pair

UNITS = {
    "speed": "L/s",
    "step_length": "L",
    "arm_swing": "L",
    "foot_lift": "L",
    "stoop": "L",
    "range_of_motion": "L",
    "cadence": "steps/min",
    "step_time": "s",
    "stride_length": "L",
    "step_width": "L",
    "step_length_asymmetry": "ratio",
    "step_time_asymmetry": "ratio",
    "arm_swing_asymmetry": "ratio",
}
"""The features of `gait_features`, in order. L is one leg length."""
CLINICAL = tuple(UNITS)[:6]
"""The GAITGen paper's six."""

_PELVIS, _NECK = JOINT["pelvis"], JOINT["neck"]
_HIPS, _ANKLES, _WRISTS, _SHOULDERS = pair("hip"), pair("ankle"), pair("wrist"), pair("shoulder")
_LOWER_LIMBS = _HIPS + pair("knee") + _ANKLES + pair("foot")
_MIN_TRAVEL = 0.1  # m
_MIN_STEP_TIME = 0.32  # s
_MIN_PROMINENCE = 0.02  # L
_SMOOTHING = 0.04  # s


class Strikes(NamedTuple):
    """Heel strikes in order. The feet alternate."""

    frames: np.ndarray
    left: np.ndarray


def leg_length(joints: np.ndarray) -> float:
    """Each side's greatest distance from hip to ankle, averaged."""
    return float(np.linalg.norm(joints[:, _HIPS] - joints[:, _ANKLES], axis=-1).max(axis=0).mean())


def along_travel(joints: np.ndarray) -> np.ndarray:
    """The walk turned about y so that it travels along +z or, if it stays in place, faces +z."""
    x, _, z = joints[-1, _PELVIS] - joints[0, _PELVIS]
    if np.hypot(x, z) < _MIN_TRAVEL:
        left, right = (joints[:, _HIPS] + joints[:, _SHOULDERS]).mean(axis=0)
        x, z = right[2] - left[2], left[0] - right[0]
    cos, sin = np.cos(heading := np.arctan2(x, z)), np.sin(heading)
    return joints @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]], dtype=np.float64)


def heel_strikes(joints: np.ndarray, fps: float) -> Strikes:
    """The frames at which the ankles are furthest apart, and which foot is then ahead."""
    return _strikes(along_travel(joints) / leg_length(joints), fps)


def _strikes(body: np.ndarray, fps: float) -> Strikes:
    gap = gaussian_filter1d(body[:, _ANKLES[0]] - body[:, _ANKLES[1]], _SMOOTHING * fps, axis=0, mode="nearest")
    apart = np.linalg.norm(gap, axis=-1)
    peaks, _ = find_peaks(apart, distance=max(round(_MIN_STEP_TIME * fps), 1), prominence=_MIN_PROMINENCE)
    # Feet that stand side by side have not stepped, however much their distance jitters.
    peaks = peaks[np.abs(gap[peaks, 2]) >= _MIN_PROMINENCE]
    runs = np.split(peaks, np.flatnonzero(np.diff(gap[peaks, 2] > 0)) + 1)
    frames = np.array([run[apart[run].argmax()] for run in runs if len(run)], dtype=int)
    return Strikes(frames, gap[frames, 2] > 0)


def gait_features(joints: np.ndarray, fps: float) -> dict[str, float]:
    """The features named in `UNITS`. Those that need more heel strikes than were found are NaN."""
    body = along_travel(joints) / leg_length(joints)
    centred = body - body[:, [_PELVIS]]
    arms = np.ptp(centred[:, _WRISTS, 2], axis=0)
    found = {
        "arm_swing": arms.min(),
        "foot_lift": np.ptp(body[:, _ANKLES, 1], axis=0).min(),
        "stoop": centred[:, _NECK, 2].mean(),
        "range_of_motion": np.ptp(centred[:, _LOWER_LIMBS], axis=0).max(),
        "arm_swing_asymmetry": _asymmetry(*arms),
    }
    frames, left = _strikes(body, fps)
    if len(frames) >= 2:
        times = np.diff(frames) / fps
        widths, _, lengths = np.abs(body[frames, _ANKLES[0]] - body[frames, _ANKLES[1]]).T
        travel = np.hypot(*(body[frames[-1], _PELVIS] - body[frames[0], _PELVIS])[::2])
        found |= {
            "speed": travel / times.sum(),
            "step_length": lengths.mean(),
            "cadence": 60 / times.mean(),
            "step_time": times.mean(),
            "stride_length": 2 * travel / len(times),
            "step_width": widths.mean(),
            "step_length_asymmetry": _asymmetry(lengths[left].mean(), lengths[~left].mean()),
        }
        if len(frames) >= 3:
            found["step_time_asymmetry"] = _asymmetry(times[left[1:]].mean(), times[~left[1:]].mean())
    return {name: float(found.get(name, np.nan)) for name in UNITS}


def _asymmetry(left: float, right: float) -> float:
    """Left minus right, over their mean."""
    return 2 * (left - right) / (left + right) if left + right > 1e-6 else np.nan


def foot_sliding(joints: np.ndarray, fps: float) -> float:
    """The mean horizontal speed, in m/s, of whichever ankle or toe moves least in each frame.

    A walker always has a point planted, so this needs no contact threshold, which a shuffle would defeat.
    """
    if len(joints) < 2:
        return np.nan
    return float(np.linalg.norm(np.diff(joints[:, FEET, ::2], axis=0), axis=-1).min(axis=1).mean() * fps)


def mean_acceleration(joints: np.ndarray, fps: float) -> float:
    """The size of the acceleration in m/s², averaged over frames and joints."""
    if len(joints) < 3:
        return np.nan
    return float(np.linalg.norm(np.diff(joints, 2, axis=0), axis=-1).mean() * fps**2)
