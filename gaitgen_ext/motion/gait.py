"""Gait events and clinical features of joints (frames, 22, 3) with y up. docs/measure.md defines them."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d
from scipy.signal import find_peaks

from gaitgen_ext.motion import floor
from gaitgen_ext.motion.anatomy import norm
from gaitgen_ext.motion.cleaning import runs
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
_MIN_PAUSE = 1.0  # s. Slow limps rest for up to 0.9 s within a step
_FEWEST_HABITUAL_RESTS = 3
_SMOOTHING = 0.04  # s
_HEADING_SMOOTHING = 0.6  # s, which removes the twist within a stride
_CLOSING_SHARE = 0.35


class Strikes(NamedTuple):
    """Heel strikes in order. The feet alternate."""

    frames: np.ndarray
    """The frame nearest to each strike."""
    left: np.ndarray
    times: np.ndarray
    """When each strike happens, in fractional frames."""


class Body(NamedTuple):
    """A walk as seen from a frame that follows its path. Lengths are in leg lengths."""

    joints: np.ndarray
    """(frames, 22, 3) relative to the pelvis, with +z forwards along the path."""
    walked: np.ndarray
    """The pelvis's distance along the path."""
    direction: int
    """1, or -1 for a walk backwards."""

    @property
    def lead(self) -> np.ndarray:
        """How much further along the way the left ankle is than the right."""
        return self.direction * (self.joints[:, _ANKLES[0], 2] - self.joints[:, _ANKLES[1], 2])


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


def follow(joints: np.ndarray, fps: float) -> Body:
    """The path bends as hips and shoulders turn, and on average points the way that the pelvis travels."""
    frames = np.arange(len(joints))
    # Horizontal vectors are complex numbers z + ix, so that a turn about y is a product.
    places = joints[..., 2] + 1j * joints[..., 0].astype(np.float64)
    left, right = (places[:, _HIPS] + places[:, _SHOULDERS]).T
    facing = np.unwrap(np.angle((left - right) * -1j))
    centred = frames - frames.mean()
    steady = centred * (centred @ facing) / max(centred @ centred, 1)  # smoothing would flatten its ends
    unturn = np.exp(-1j * (steady + gaussian_filter1d(facing - steady, _HEADING_SMOOTHING * fps)))
    steps = np.append(0, np.diff(places[:, _PELVIS]) * (unturn[1:] + unturn[:-1]) / 2)
    path, travel = np.cumsum(steps), steps.sum()
    # A walk in place, or one that comes back without turning, has only the way that it faces.
    travels = abs(travel) > max(_MIN_TRAVEL, np.abs(path).max() / 2)
    direction = -1 if travels and travel.real < 0 else 1
    skew = direction * abs(travel) / travel if travels else 1
    local = (places - places[:, [_PELVIS]]) * (unturn * skew)[:, None]
    leg = leg_length(joints)
    body = np.stack([local.imag, joints[..., 1] - joints[:, [_PELVIS], 1], local.real], axis=-1) / leg
    return Body(body, (path * skew).real / leg, direction)


def heel_strikes(joints: np.ndarray, fps: float) -> Strikes:
    """The frames at which one ankle is furthest ahead of the other.

    In a symmetric walk these are the peaks of the distance between the ankles. Unlike those, they also show a foot
    that only catches up with the other, or one that swings wide.
    """
    return strikes_of(follow(joints, fps).lead, fps)


def strikes_of(lead: np.ndarray, fps: float) -> Strikes:
    """Heel strikes from `lead` (frames,): how far the left ankle is ahead of the right, in leg lengths."""
    lead = gaussian_filter1d(np.asarray(lead, dtype=np.float64), _SMOOTHING * fps, mode="nearest")
    spacing = max(round(_MIN_STRIDE_TIME * fps), 1)
    prominence = max(_MIN_PROMINENCE, _MIN_PROMINENCE_SHARE * np.ptp(lead))
    sides = np.zeros(len(lead))
    for side in (1, -1):
        sides[find_peaks(side * lead, distance=spacing, prominence=prominence)[0]] = side
    peaks = np.flatnonzero(sides).tolist()
    reach = sides * lead
    frames = np.array([max(same_foot, key=reach.item) for _, same_foot in groupby(peaks, sides.item)], dtype=int)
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


def pauses(lead: np.ndarray, fps: float, strikes: int) -> np.ndarray:
    """(pauses, 2): the first and last frame of each stop or freeze within a walk that has this many `strikes`.

    In a pause, neither ankle gains on the other for a second or more. A very slow walker rests so in every stride.
    That is their gait, and only a rest of twice their usual length is then a pause.
    """
    lead = gaussian_filter1d(np.asarray(lead, dtype=np.float64), _SMOOTHING * fps, mode="nearest")
    window = round(_MIN_PAUSE * fps) // 2 * 2 + 1
    moved = maximum_filter1d(lead, window) - minimum_filter1d(lead, window)
    still = moved < min(_MIN_PROMINENCE, np.ptp(lead) / 3)  # a shuffle's steps are tiny
    stretches = runs(maximum_filter1d(still, window)) if still.any() else []
    inside = [(rest.start, rest.stop - 1) for rest in stretches if rest.start > 0 and rest.stop < len(lead)]
    rests = np.array(inside, dtype=int).reshape(-1, 2)
    if len(rests) >= max(_FEWEST_HABITUAL_RESTS, strikes // 2 - 1):
        durations = rests[:, 1] - rests[:, 0]
        return rests[durations > 2 * np.median(durations)]
    return rests


def unbroken(times: np.ndarray, paused: np.ndarray) -> np.ndarray:
    """For each span between two successive `times`, whether it is clear of all the `paused` spans."""
    return ((times[:-1, None] <= paused[:, 1]) & (times[1:, None] > paused[:, 0])).sum(axis=1) == 0


def _steps(lead: np.ndarray, fps: float) -> tuple[Strikes, np.ndarray, np.ndarray]:
    """The strikes, less a last one that only closes the feet, which of them end a full step, and the `pauses`.

    A closing step is far shorter than that foot's others, and the feet then rest. The short step of a limp is not
    one, because all that foot's steps are short.
    """
    frames, left, times = strikes = strikes_of(lead, fps)
    lengths = np.where(left, 1, -1) * lead[frames]
    full, paused = np.ones(len(frames), dtype=bool), pauses(lead, fps, len(frames))
    for index in np.flatnonzero(lengths < _CLOSING_SHARE * lengths.max(initial=0)):
        own = lengths[left == left[index]]
        rest = gaussian_filter1d(lead[frames[index] :][: round(_MIN_HALT * fps) + 1], _SMOOTHING * fps)
        short = len(own) == 1 or own.max() > _MIN_PROMINENCE + max(lengths[index], 0) / _CLOSING_SHARE
        rests = np.ptp(rest) < _MIN_PROMINENCE or any(first <= frames[index] <= last for first, last in paused)
        full[index] = not (short and rests)
    if len(frames) and not full[-1]:
        return Strikes(frames[:-1], left[:-1], times[:-1]), full[:-1], paused
    return strikes, full, paused


def gait_features(joints: np.ndarray, fps: float) -> dict[str, float]:
    """The features named in `UNITS`. Those that need more heel strikes than were found are NaN."""
    if not np.isfinite(joints).all():
        return dict.fromkeys(UNITS, np.nan)
    body = follow(joints, fps)
    ranges = np.ptp(body.joints, axis=0)
    arms = ranges[_WRISTS, 2]
    lift = np.ptp(joints[:, _ANKLES, 1] - floor.heights(joints, fps)[:, _ANKLES], axis=0)
    found = {
        "arm_swing": arms.min(),
        "foot_lift": lift.min() / leg_length(joints),
        "stoop": body.joints[:, _NECK, 2].mean(),
        "range_of_motion": ranges[_LOWER_LIMBS].max(),
        "arm_swing_asymmetry": _asymmetry(*arms),
    }
    lead = body.lead
    (frames, left, moments), full, paused = _steps(lead, fps)
    if len(frames) >= 2:
        steps = _by_side(np.where(left, 1, -1)[full] * lead[frames[full]], left[full])
        found |= {
            "step_length": fmean(steps),
            "step_width": np.abs(np.diff(body.joints[frames][:, _ANKLES, 0])).mean(),
            "step_length_asymmetry": _asymmetry(*steps),
        }
        advances = np.abs(np.diff(np.interp(moments, np.arange(len(lead)), body.walked)))
        found |= _pace(np.diff(moments) / fps, advances, left[1:], unbroken(moments, paused))
    return {name: float(found.get(name, np.nan)) for name in UNITS}


def _pace(times: np.ndarray, advances: np.ndarray, left: np.ndarray, walking: np.ndarray) -> dict[str, float]:
    """The features of each step's time and the pelvis's advance in it. Only the steps that are `walking` count."""
    if not walking.any():
        return {}
    sides = _by_side(times[walking], left[walking])
    step_time = fmean(filter(math.isfinite, sides))  # or a limp's would depend on which foot has a step more
    strides = (advances[1:] + advances[:-1])[walking[1:] & walking[:-1]]
    return {
        "speed": advances[walking].sum() / times[walking].sum(),
        "cadence": 60 / step_time,
        "step_time": step_time,
        "step_time_asymmetry": _asymmetry(*sides),
        "stride_length": strides.mean() if len(strides) else np.nan,
    }


def feature_table(walks: Iterable[tuple[np.ndarray, float]], names: Sequence[str] = CLINICAL) -> np.ndarray:
    """(walks, names) of `gait_features`, for each walk's joints and frame rate."""
    rows = (gait_features(joints, fps) for joints, fps in walks)
    return np.array([[row[name] for name in names] for row in rows])


def _by_side(values: np.ndarray, left: np.ndarray) -> list[float]:
    """The mean of the left steps' values, and of the right steps'."""
    return [fmean(own) if (own := values[side].tolist()) else np.nan for side in (left, ~left)]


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
    return float(norm(np.diff(joints, 2, axis=0)).mean() * fps**2)
