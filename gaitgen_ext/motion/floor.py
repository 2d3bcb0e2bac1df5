"""The floor under a walk, as its planted feet show it. Joints are (frames, 22, 3) in metres, with y about up.

Footprints may fail to lie level for three reasons, and each has its own remedy:

| Cause                     | A planted foot  | The body leans     | Remedy                                      |
| a tracker's height drifts | rises or sinks  | no                 | subtract the floor's height, frame by frame |
| the floor slopes          | stays           | no                 | subtract its height under each joint        |
| the sensor is tilted      | stays           | as the floor does  | rotate                                      |
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, percentile_filter
from scipy.spatial.transform import Rotation

from gaitgen_ext.motion.anatomy import norm, typical
from gaitgen_ext.motion.skeleton import JOINT, pair

_TOES, _ANKLES, _HIPS = pair("foot"), pair("ankle"), pair("hip")
_UP = np.array([0.0, 1.0, 0.0])
_LAG_SECONDS = 0.1
_WINDOW_SECONDS = 1.5  # over twice a jump's flight
_LEAST_SPREAD = 0.2  # m between footprints, below which they show no slope
_LEAST_TILT_RISE = 0.05  # m, more than a depth camera misplaces a foot by
_LEAST_PITCH, _LEAST_ROLL = np.radians(3), np.radians(10)
_LEAST_DRIFT, _LEAST_WANDER = 0.02, 0.04  # m, one way and to and fro. Toes on a level floor vary by less
_HIGHEST_PLANTED_TOE = 0.025  # m
_STEEPEST_DRIFT = 0.2  # m per m travelled, or 11 degrees
_LEAST_CLIMB, _TREAD = 0.15, 0.4  # m
_LEAST_KERB = 0.08  # m
_LEAST_STANCE_SECONDS = 0.2
_STILL = 0.1  # m/s


class _Footprints(NamedTuple):
    """The toe that moves least in each frame."""

    frames: np.ndarray
    side: np.ndarray
    along: np.ndarray
    """The horizontal unit vector of the line that they lie on."""
    slope: float
    """The floor's rise per metre of `along`. It is 0 where drift explains the footprints' heights."""
    spread: float


def heights(joints: np.ndarray, fps: float) -> np.ndarray:
    """The floor's height under every joint, (frames, 22). It changes slowly, so subtracting it adds no jitter."""
    prints = _footprints(joints, joints, fps)
    sloping = prints.slope * (joints @ prints.along)
    lowest = (joints[:, _TOES, 1] - sloping[:, _TOES]).min(axis=1)
    frames, standing = np.arange(len(joints)), _on_feet(joints)
    lowest = np.interp(frames, frames[standing], lowest[standing])
    # Drift grows with time or with distance. With that trend out, the filters need not guess past the walk's ends.
    trends = (cause * _gradient(cause, lowest) for cause in (frames, joints[:, JOINT["pelvis"]] @ prints.along))
    trend = min(trends, key=lambda line: np.abs(lowest - line - typical(lowest - line)).sum())
    for _ in range(2):  # the second pass restores the crests that smoothing cut off
        wander = percentile_filter(lowest - trend, 30, 2 * round(_WINDOW_SECONDS * fps / 2) + 1)
        trend = trend + gaussian_filter1d(wander, _WINDOW_SECONDS * fps / 4)
    return sloping + trend[:, None]


def flatten(joints: np.ndarray, fps: float) -> tuple[np.ndarray, float]:
    """Take drift and gentle slopes out. Returns the joints and how far the floor's height varied, in metres.

    That is 0 where the joints are left as they are: on a level floor, on stairs and over a kerb.
    """
    floor = heights(joints, fps)
    under = floor[:, JOINT["pelvis"]]
    flat = abs(under[-1] - under[0]) < _LEAST_DRIFT and np.ptp(under) < _LEAST_WANDER
    if flat or _has_steps(joints, under, fps):
        return joints, 0.0
    return joints - floor[..., None] * _UP, float(np.ptp(under))


def hover(joints: np.ndarray, fps: float) -> float:
    """How far to lower a walk whose lowest point is at y = 0, so that its planted toes are near the floor.

    One toe tracked too low, in one frame, would otherwise hold the whole walk in the air. It is 0 for clean capture.
    """
    lowest = joints[:, _TOES, 1].min(axis=1)
    excess = float(np.quantile(lowest[_on_feet(joints)], 0.25)) - _HIGHEST_PLANTED_TOE
    if excess <= 0:
        return 0.0
    under = heights(joints, fps)[:, JOINT["pelvis"]]
    return 0.0 if _has_steps(joints, under, fps) else excess


def level(joints: np.ndarray, over_ground: np.ndarray, fps: float) -> tuple[np.ndarray, float]:
    """Undo a sensor's tilt. Returns the joints and the tilt in degrees, which is 0 if they were left alone.

    `over_ground` is the same walk with any treadmill's travel added, so that its planted feet stand still.
    """
    prints = _footprints(joints, over_ground, fps)
    toes = joints[prints.frames, _TOES[0] + prints.side]
    # On average the body's weight is above the planted foot, so this line is vertical to within a few degrees.
    soles = 0.75 * toes + 0.25 * joints[prints.frames, _ANKLES[0] + prints.side]
    weight = 0.8 * joints[:, _HIPS].mean(axis=1) + 0.2 * joints[:, JOINT["neck"]]
    body = (weight[prints.frames] - soles).mean(axis=0)
    pitch, lean = np.arctan(prints.slope), np.arctan2(-body @ prints.along, body[1])
    shown = abs(pitch) > _LEAST_PITCH and abs(prints.slope) * prints.spread > _LEAST_TILT_RISE
    if not shown or lean / pitch < 0.5:
        pitch = 0.0
    # Sideways the footprints are too close together to measure a tilt. They confirm it, and the legs measure it.
    across = np.cross(_UP, prints.along)
    normal = np.cos(pitch) * _UP - np.sin(pitch) * prints.along
    legs = (joints[:, _HIPS] - joints[:, _ANKLES]).mean(axis=(0, 1))
    roll = np.arctan2(-legs @ across, legs @ normal)
    confirmed = abs(roll) > _LEAST_ROLL and np.ptp(toes @ across) > 0.05
    if not pitch and not (confirmed and 0.5 < np.arctan(_gradient(toes @ across, toes[:, 1])) / roll < 2):
        return joints, 0.0
    if _crosses_kerb(joints, fps):
        return joints, 0.0
    turn = Rotation.align_vectors(_UP, np.cos(roll) * normal - np.sin(roll) * across)[0]
    return joints @ turn.as_matrix().T, float(np.degrees(turn.magnitude()))


def _on_feet(joints: np.ndarray) -> np.ndarray:
    """The frames in which the hips are high above a toe. Whoever sits or lies may have both feet in the air."""
    legs = (joints[:, _HIPS, 1] - joints[:, _TOES, 1]).max(axis=1)
    usual = np.sort(legs)[len(legs) * 9 // 10]
    return legs >= usual - 0.25 * abs(usual)


def _footprints(joints: np.ndarray, over_ground: np.ndarray, fps: float) -> _Footprints:
    lag = min(max(round(_LAG_SECONDS * fps), 1), len(joints) - 1)
    starts = np.flatnonzero(_on_feet(joints[: len(joints) - lag]))
    toes = over_ground[:, _TOES, ::2]
    side = norm(toes[starts + lag] - toes[starts]).argmin(axis=1)
    frames, toe = starts + lag // 2, _TOES[0] + side
    points = joints[frames, toe]
    x, _, z = (points - points.mean(axis=0)).T
    angle = np.arctan2(2 * x @ z, z @ z - x @ x) / 2  # of the principal axis
    along = np.array([np.sin(angle), 0, np.cos(angle)])
    spread = float(np.ptp(points @ along))
    slope = _gradient(points @ along, points[:, 1]) if spread > _LEAST_SPREAD else 0.0
    # A toe on a sloping floor rises only as it moves along it. With drift it rises as the pelvis does.
    step = joints[starts + lag, toe] - joints[starts, toe]
    rise = step[:, 1] - slope * (step @ along)
    drift = slope * ((joints[starts + lag, 0] - joints[starts, 0] - step) @ along)
    moving = np.abs(drift) >= np.abs(drift).mean() / 2
    drifts = typical((rise * np.sign(drift) - np.abs(drift) / 2)[moving]) > 0
    return _Footprints(frames, side, along, 0.0 if drifts else slope, spread)


def _gradient(x: np.ndarray, y: np.ndarray) -> float:
    """The slope of y over x, unmoved by outliers: the median over pairs of points that are half the data apart."""
    order, half = np.argsort(x), len(x) // 2
    low, high = order[:half], order[len(x) - half :]
    run = x[high] - x[low]
    apart = run > run.max(initial=0) / 4  # two frames of standing still tell nothing
    return float(typical((y[high] - y[low])[apart] / run[apart])) if apart.any() else 0.0


def _has_steps(joints: np.ndarray, floor: np.ndarray, fps: float) -> bool:
    return _climbs(joints[:, JOINT["pelvis"], ::2], floor, fps) or _crosses_kerb(joints, fps)


def _crosses_kerb(joints: np.ndarray, fps: float) -> bool:
    """Whether the walk goes from one level floor to another, with two footprints or more on each.

    Drift moves both feet together. Only on a kerb does one foot stand on each level at the same time.
    Where noise leaves that in doubt, the answer is no.
    """
    prints = _footprints(joints, joints, fps)
    stances = np.split(np.arange(len(prints.side)), np.flatnonzero(np.diff(prints.side)) + 1)
    stances = [stance for stance in stances if len(stance) >= _LEAST_STANCE_SECONDS * fps]
    frames = [prints.frames[stance] for stance in stances]
    toes = [joints[:, _TOES[prints.side[stance[0]]], 1] for stance in stances]
    levels = np.array([np.median(toe[planted]) for toe, planted in zip(toes, frames, strict=True)])
    edges = np.flatnonzero(np.abs(np.diff(levels)) > _LEAST_KERB) + 1
    if not len(edges) or any(len(part) < 2 or np.ptp(part) > _LEAST_WANDER for part in np.split(levels, edges)):
        return False
    speeds = norm(np.gradient(joints[:, _TOES, ::2], axis=0)).max(axis=1) * fps
    for edge in edges:
        start, stop = (int(np.median(frames[foot])) for foot in (edge - 1, edge))
        between = slice(start, stop + 1)
        both_down = speeds[between] < speeds[between].min() + _STILL
        # Each toe must keep its level between the middle of its own stance and a moment when both are down.
        behind, ahead = (np.abs(toes[foot][between] - levels[foot]) for foot in (edge - 1, edge))
        strayed = np.maximum.accumulate(behind) + np.maximum.accumulate(ahead[::-1])[::-1]
        if strayed[both_down].min() > abs(levels[edge] - levels[edge - 1]) / 3:
            return False
    return True


def _climbs(path: np.ndarray, floor: np.ndarray, fps: float) -> bool:
    """Whether, within some three seconds, the floor rises or falls more steeply than drift does."""
    stride = max(round(fps / 4), 1)
    floor, walked = floor[::stride], np.append(0, np.cumsum(norm(np.diff(path[::stride], axis=0))))
    for lag in (4, 8, 12):
        rise, travel = np.abs(floor[lag:] - floor[:-lag]), walked[lag:] - walked[:-lag]
        if ((travel > _TREAD) & (rise > _LEAST_CLIMB + _STEEPEST_DRIFT * travel)).any():
            return True
    return False
