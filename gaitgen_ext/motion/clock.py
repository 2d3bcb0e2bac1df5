"""The stride clock: a walk sampled at equal parts of a stride, with time as one more channel.

The phase counts strides. It is a whole number at each left heel strike, and half way between at each right one. On
this clock all walks have their stances at the same places, so they can be averaged and added while the feet stay
planted, and a limp's rhythm is a feature like any other.

A clocked walk is an array (points, `WIDTH`). Its first columns are those of `features.POSE`, taken from point to point
instead of from frame to frame. `YAW` is the turn that leads to a point, so the first row holds the starting heading.
"""

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.ndimage import gaussian_filter1d

from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.gait import leg_length, strikes_of
from gaitgen_ext.motion.skeleton import NAMES, pair

POINTS = 32
"""In one stride."""
DURATION = ft.POSE.stop
"""The column with the log of the seconds that a whole stride would take at this point's pace."""
PHASE = DURATION + 1
"""The column with each point's place in its stride, from 0 to `POINTS` - 1."""
WIDTH = PHASE + 1
BLOCKS = (ft.YAW, ft.ROOT_STEP, ft.ROOT_HEIGHT, ft.POSITIONS, slice(DURATION, PHASE))

_USUAL_STEP, _LONGEST_STEP = 0.55, 1.6  # s
_STRIDE_SECONDS = (0.1, 30)
_SWAY_STRIDES = 0.6
_FEWEST_POINTS = POINTS // 2
_SIDES = np.array([pair("hip"), pair("shoulder")]).T


def to_clock(joints: np.ndarray, fps: float, multiple: int = 1) -> np.ndarray:
    """Joints (frames, 22, 3) on the clock. The points start at the first frame, and reach or pass the last.

    Their number is a multiple of `multiple`.
    """
    joints = np.asarray(joints, dtype=np.float64)
    facing = _facing(joints)
    first, moments = _point_times(joints, facing, fps, multiple)
    # The last points lie beyond the last frame. The walk goes on there as its own point reflection, so nothing jumps.
    beyond = int(np.ceil(moments[-1])) - len(joints) + 2
    tracks = np.column_stack([joints.reshape(len(joints), -1), facing])
    tracks = np.pad(tracks, ((0, beyond), (0, 0)), "reflect", reflect_type="odd")
    tracks = CubicSpline(np.arange(len(tracks)), tracks)(moments)
    points, heading = tracks[:, :-1].reshape(len(moments), -1, 3), _steady(tracks[:, -1], _SWAY_STRIDES * POINTS)

    local = turned(points - points[:, :1] * (1, 0, 1), -heading[:, None])[:-1]
    rows = np.empty((len(local), WIDTH), dtype=np.float32)
    rows[:, ft.YAW] = -np.diff(heading[:-1], prepend=0)[:, None] / 2
    rows[:, ft.ROOT_STEP] = turned(np.diff(points[:, 0], axis=0), -heading[:-1])[:, ::2]
    rows[:, ft.ROOT_HEIGHT] = local[:, :1, 1]
    rows[:, ft.POSITIONS] = local[:, 1:].reshape(len(rows), -1)
    rows[:, DURATION] = np.log(np.diff(moments) * POINTS / fps)
    rows[:, PHASE] = (first + np.arange(len(rows))) % POINTS
    return rows


def from_clock(rows: np.ndarray, fps: float, frames: int) -> np.ndarray:
    """Joints (frames, 22, 3) of a clocked walk. One that is too short goes on by repeating its last stride."""
    rows = lasting(rows.astype(np.float64), (frames - 1) / fps)
    heading = -2 * np.cumsum(rows[:, ft.YAW.start])
    steps, local = np.zeros((len(rows), 3)), np.zeros((len(rows), len(NAMES), 3))
    steps[:, ::2], local[:, :1, 1] = rows[:, ft.ROOT_STEP], rows[:, ft.ROOT_HEIGHT]
    local[:, 1:] = rows[:, ft.POSITIONS].reshape(len(rows), -1, 3)
    steps = turned(steps, heading)
    points = turned(local, heading[:, None]) + (np.cumsum(steps, axis=0) - steps)[:, None]
    durations = seconds(rows)
    return CubicSpline(np.cumsum(durations) - durations, points)(np.arange(frames) / fps)


def seconds(rows: np.ndarray) -> np.ndarray:
    """The time from each point to the next."""
    return np.exp(rows[..., DURATION].clip(*np.log(_STRIDE_SECONDS))) / POINTS


def turned(vectors: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Rotate (..., 3) about y, taking +z towards +x."""
    return np.moveaxis(ft.turn(np.moveaxis(vectors, -1, 0), angle), 0, -1)


def lasting(rows: np.ndarray, wanted: float) -> np.ndarray:
    """The points that it takes to pass `wanted` seconds. The last stride is repeated if they are too few."""
    stride = rows[1:][-POINTS:]  # the first row's turn is the starting heading, which must not be repeated
    if (missing := wanted - seconds(rows[:-1]).sum()) > 0:
        rows = np.concatenate([rows, np.tile(stride, (int(missing / seconds(stride).sum()) + 2, 1))])
    return rows[: np.searchsorted(np.cumsum(seconds(rows)), wanted) + 4]


def _facing(joints: np.ndarray) -> np.ndarray:
    """The angle from +z towards +x in which hips and shoulders face, per frame."""
    left = (joints[:, _SIDES[0]] - joints[:, _SIDES[1]]).sum(axis=1)
    return np.unwrap(np.arctan2(-left[:, 2], left[:, 0]))


def _steady(angles: np.ndarray, sigma: float) -> np.ndarray:
    """A heading without the sway within each stride. A steady turn stays as it is, up to both ends."""
    places = np.arange(len(angles)) - (len(angles) - 1) / 2
    trend = places * (places @ angles) / (places @ places)
    return trend + gaussian_filter1d(angles - trend, sigma, mode="reflect")


def _point_times(joints: np.ndarray, facing: np.ndarray, fps: float, multiple: int) -> tuple[int, np.ndarray]:
    """The first point's place in its stride, and when each point and one more is reached, in frames."""
    left, right = pair("ankle")
    lead = turned(joints[:, left] - joints[:, right], -_steady(facing, _USUAL_STEP * fps))[:, 2]
    strikes = strikes_of(lead / leg_length(joints), fps)
    steps, times = _steps(strikes.times, strikes.left, len(joints), fps)
    places = steps * POINTS / 2
    # The first frame becomes a whole point. The steps up to the next strike give way by at most half a point.
    first = round(float(np.interp(0, times, places)))
    later = places > first + 2
    clock = PchipInterpolator(np.append(first, places[later]), np.append(0, times[later]))
    moments = clock(np.arange(first, places[-1] + 1))
    count = max(int(np.searchsorted(moments, len(joints) - 1)) + 1, _FEWEST_POINTS)
    return first % POINTS, moments[: count + -count % multiple + 1]


def _steps(strikes: np.ndarray, left: np.ndarray, frames: int, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """Step numbers, even for the left foot, and their times in frames, from before the walk until well after it.

    Where nobody steps, as in a stop or a freeze or beyond the ends, the clock goes on at the walk's usual pace.
    """
    if not len(strikes):
        strikes, left = np.zeros(1), np.ones(1, dtype=bool)
    gaps = np.diff(strikes)
    real = gaps < _LONGEST_STEP * fps
    typical = np.median(gaps[real]) if real.any() else _USUAL_STEP * fps
    # How long a step lasts that starts with a left strike, and one that starts with a right one.
    usual = np.array([np.median(own) if len(own := gaps[real & (left[:-1] == side)]) else typical for side in (1, 0)])
    skipped = np.round((gaps - usual[1 - left[:-1]]) / usual.sum()).clip(min=0).astype(int)
    known = (not left[0]) + np.append(0, np.cumsum(1 + 2 * skipped))

    def at_usual_pace(steps: np.ndarray) -> np.ndarray:
        return steps // 2 * usual.sum() + steps % 2 * usual[0]

    reach = 2 * int(max(strikes[0], frames - strikes[-1]) / usual.sum() + 2)
    steps = np.arange(known[0] - reach, known[-1] + reach + 1)
    paced = at_usual_pace(steps)
    return steps, paced + np.interp(paced, at_usual_pace(known), strikes - at_usual_pace(known))
