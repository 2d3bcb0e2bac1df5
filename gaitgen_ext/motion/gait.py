"""Gait events and clinical features of joints (frames, 22, 3) with y up. docs/measure.md defines them."""

from collections.abc import Iterable, Sequence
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
_MIN_STRIDE_TIME = 0.5  # s
_MIN_PROMINENCE = 0.06  # L
_MIN_PROMINENCE_SHARE = 0.12
_MIN_HALT = 0.4  # s
_SMOOTHING = 0.04  # s


class Strikes(NamedTuple):
    """Heel strikes in order. The feet alternate."""

    frames: np.ndarray
    """The frame nearest to each strike."""
    left: np.ndarray
    times: np.ndarray
    """When each strike happens, in fractional frames."""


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
    """The frames at which one ankle is furthest ahead of the other.

    In a symmetric walk these are the peaks of the distance between the ankles. Unlike those, they also show a foot
    that only catches up with the other, or one that swings wide.
    """
    body = along_travel(joints) / leg_length(joints)
    return strikes_of(body[:, _ANKLES[0], 2] - body[:, _ANKLES[1], 2], fps)


def strikes_of(lead: np.ndarray, fps: float) -> Strikes:
    """Heel strikes from `lead` (frames,): how far the left ankle is ahead of the right, in leg lengths."""
    lead = gaussian_filter1d(np.asarray(lead, dtype=np.float64), _SMOOTHING * fps, mode="nearest")
    spacing = max(round(_MIN_STRIDE_TIME * fps), 1)
    prominence = max(_MIN_PROMINENCE, _MIN_PROMINENCE_SHARE * np.ptp(lead))
    sides = np.zeros(len(lead))
    for side in (1, -1):
        sides[find_peaks(side * lead, distance=spacing, prominence=prominence)[0]] = side
    peaks = np.flatnonzero(sides)
    runs = np.split(peaks, np.flatnonzero(np.diff(sides[peaks])) + 1)
    frames = np.array([run[(sides[run] * lead[run]).argmax()] for run in runs if len(run)], dtype=int)
    left = sides[frames] > 0
    # The vertex of the parabola through each peak and its two neighbours.
    before, peak, after = lead[frames - 1], lead[frames], lead[frames + 1]
    bend = before - 2 * peak + after
    times = frames + (before - after) / (2 * np.where(bend == 0, 1, bend))
    if len(frames):
        # The step that brings a walk to a halt makes no peak: the other foot draws level and stays there.
        gained = (lead[frames[-1] :] - lead[frames[-1]]) * -sides[frames[-1]]
        landing = frames[-1] + np.argmax(gained > gained.max() - _MIN_PROMINENCE / 3)
        if gained.max() > prominence and len(lead) - landing > _MIN_HALT * fps:
            return Strikes(np.append(frames, landing), np.append(left, ~left[-1]), np.append(times, landing))
    return Strikes(frames, left, times)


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
    frames, left, moments = strikes_of(body[:, _ANKLES[0], 2] - body[:, _ANKLES[1], 2], fps)
    if len(frames) >= 2:
        times = np.diff(moments) / fps
        places = np.column_stack([np.interp(moments, np.arange(len(body)), axis) for axis in body[:, _PELVIS, ::2].T])
        x, _, z = (body[frames, _ANKLES[0]] - body[frames, _ANKLES[1]]).T
        steps = z[left].mean(), -z[~left].mean()
        found |= {
            "speed": np.linalg.norm(places[-1] - places[0]) / times.sum(),
            "step_length": np.mean(steps),
            "cadence": 60 / times.mean(),
            "step_time": times.mean(),
            "step_width": np.abs(x).mean(),
            "step_length_asymmetry": _asymmetry(*steps),
        }
        if len(frames) >= 3:
            found["stride_length"] = np.linalg.norm(places[2:] - places[:-2], axis=1).mean()
            found["step_time_asymmetry"] = _asymmetry(times[left[1:]].mean(), times[~left[1:]].mean())
    return {name: float(found.get(name, np.nan)) for name in UNITS}


def feature_table(walks: Iterable[tuple[np.ndarray, float]], names: Sequence[str] = CLINICAL) -> np.ndarray:
    """(walks, names) of `gait_features`, for each walk's joints and frame rate."""
    rows = (gait_features(joints, fps) for joints, fps in walks)
    return np.array([[row[name] for name in names] for row in rows])


def _asymmetry(left: float, right: float) -> float:
    """Left minus right, over their mean."""
    return 2 * (left - right) / (left + right) if left + right > 1e-6 else np.nan


def straightness(joints: np.ndarray, fps: float) -> float:
    """Net travel over distance walked: 1 on a straight line, 0 there and back, NaN for a walk that stays in place."""
    # About one point per stride, so that sway does not count as distance.
    points = joints[np.linspace(0, len(joints) - 1, round(len(joints) / fps) + 2).astype(int), _PELVIS, ::2]
    if np.ptp(points, axis=0).max() < 3 * _MIN_TRAVEL:
        return np.nan
    return float(np.linalg.norm(points[-1] - points[0]) / np.linalg.norm(np.diff(points, axis=0), axis=1).sum())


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
