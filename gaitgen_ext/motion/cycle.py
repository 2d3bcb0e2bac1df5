"""The gait cycle as a laboratory reports it: its phases, and sagittal joint angles. docs/measure.md defines them."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from gaitgen_ext.motion import gait
from gaitgen_ext.motion.skeleton import pair

SIDES, ANGLES = ("left", "right"), ("hip", "knee", "ankle")
PERCENT = np.arange(101)
"""Where in the cycle the angles are given."""
UNITS = {
    **{f"{phase}_{side}": "%" for phase in ("stance", "swing") for side in SIDES},
    "double_support": "%",
    "stride_time": "s",
    "stride_time_cv": "%",
    **{f"{joint}_{what}_{side}": "degrees" for joint in ANGLES for what in ("min", "max", "range") for side in SIDES},
}
"""The features of `cycle_features`, in order."""

_SMOOTHING = 0.02  # s
_STRIKE_LAG, _TOE_LAG, _ANKLE_LAG = 0.04, -0.01, 0.035
"""Seconds from the furthest reach of the front ankle, the rear toes and the rear ankle to what laboratories mark."""
_SAME_EVENT = 0.25  # s between a marked event and our estimate of it
_LONGEST_STEP = 1.5  # s
_WHOLE_STEP = 0.7  # of the lead's range. Closing the feet covers half of it
_FOOT_DROP = 20  # degrees by which the toes' base lies below the ankle when the sole is flat
_FEWEST_STRIDES = 3  # for their variability


class Stride(NamedTuple):
    """From a foot's strike to its next. Times are in seconds, and shares in percent of the stride."""

    side: int
    """0 is left and 1 right."""
    start: float
    stop: float
    stance: float
    double_support: float
    marked: bool
    """Whether the recording's own events give both strikes."""
    angles: np.ndarray
    """(3, 101): hip, knee and ankle at each of `PERCENT`, in degrees. Flexion and dorsiflexion are positive."""


def strides(
    joints: np.ndarray, fps: float, marked: Mapping[str, Sequence[float]] | None = None, unseen: Collection[str] = ()
) -> list[Stride]:
    """The whole strides of a walk (frames, 22, 3). `marked` holds a laboratory's events, as `events.NOTE` does.

    A side that has strides between marked strikes has no others, since a laboratory marks those that it trusts.
    If the toes are among the `unseen` joints they are not used, and the ankle's angle is NaN.
    """
    if len(joints) < 3 or not np.isfinite(joints).all():
        return []
    body, marked, toes = gait.follow(joints, fps), marked or {}, "left_foot" not in unseen
    angles, clock = sagittal_angles(body.joints), np.arange(len(joints)) / fps
    if not toes:
        angles[..., 2] = np.nan
    events = {kind: _merged(times, marked.get(kind, ())) for kind, times in estimate_events(body, fps, toes).items()}
    paused = gait.pauses(body.lead, fps, len(events["left_strike"]) + len(events["right_strike"])) / fps
    found = []
    for side, (own, other) in enumerate((SIDES, SIDES[::-1])):
        whole, trusted = [], set(marked.get(f"{own}_strike", ()))
        strikes = events[f"{own}_strike"]
        for start, stop in compress(pairwise(strikes), gait.unbroken(strikes, paused)):
            off, other_strike, other_off = (
                _only(events[kind], start, stop) for kind in (f"{own}_off", f"{other}_strike", f"{other}_off")
            )
            if np.isnan(off):
                continue
            both = np.maximum(off - other_strike, 0) + (other_off - start if not other_off > other_strike else 0)
            near = slice(max(int(start * fps), 0), int(stop * fps) + 2)
            at = start + (stop - start) * PERCENT / 100
            curves = np.array([np.interp(at, clock[near], angle) for angle in angles[near, side].T])
            stance, double = (float(100 * seconds / (stop - start)) for seconds in (off - start, both))
            whole.append(Stride(side, start, stop, stance, double, {start, stop} <= trusted, curves))
        found += [stride for stride in whole if stride.marked] or whole
    return found


def sagittal_angles(joints: np.ndarray) -> np.ndarray:
    """(frames, side, 3) of joints whose +z is forwards: the thigh against the vertical, the knee and the ankle."""
    chain = joints[:, [pair(part) for part in ("hip", "knee", "ankle", "foot")]]
    bones = np.diff(chain, axis=1)
    # Each bone's angle from straight down, positive as its lower end swings forwards.
    thigh, shank, foot = np.degrees(np.arctan2(bones[..., 2], -bones[..., 1])).swapaxes(0, 1)
    return (np.stack([thigh, thigh - shank, foot - shank - 90 + _FOOT_DROP], axis=-1) + 180) % 360 - 180


def estimate_events(body: gait.Body, fps: float, toes: bool = True) -> dict[str, list[float]]:
    """Times in seconds, after Zeni et al. (2008).

    A foot strikes just after its ankle is furthest ahead of the pelvis, and leaves as its toes are furthest behind.
    Each step gives one of each, so that a tremor or a glitch adds none.
    """
    frames, lefts = _steps(body.lead, fps)
    ankles, feet = (
        gaussian_filter1d(body.direction * body.joints[:, pair(part), 2], _SMOOTHING * fps, axis=0, mode="nearest")
        for part in ("ankle", "foot" if toes else "ankle")
    )
    events: dict[str, list[float]] = {f"{side}_{moment}": [] for side in SIDES for moment in ("strike", "off")}
    edges = [0, *frames, len(ankles) - 1]
    for before, frame, after, left in zip(edges, edges[1:], edges[2:], lefts, strict=False):
        front, back = (0, 1) if left else (1, 0)
        events[f"{SIDES[front]}_strike"] += _peak(ankles[:, front], (before + frame) // 2, (frame + after) // 2, fps)
        events[f"{SIDES[back]}_off"] += _peak(-feet[:, back], (before + frame) // 2, after, fps)
    lags, end = {"strike": _STRIKE_LAG, "off": _TOE_LAG if toes else _ANKLE_LAG}, edges[-1] / fps
    return {kind: [min(time + lags[kind.split("_")[1]], end) for time in times] for kind, times in events.items()}


def _steps(lead: np.ndarray, fps: float) -> tuple[list[int], list[bool]]:
    """The frames of `gait.strikes_of`, and whether each is a left step, with a further step at either end.

    That function misses a step whose peak an end of the walk cuts short. A laboratory's trial may have only three.
    """
    strikes = gait.strikes_of(lead, fps)
    frames, lefts = strikes.frames.tolist(), strikes.left.tolist()
    if not frames:
        return frames, lefts
    reach = round(_LONGEST_STEP * fps)
    for end, first, last in ((0, 0, frames[0]), (-1, frames[-1], len(lead))):
        gained = (lead[first:last] - lead[frames[end]]) * (-1 if lefts[end] else 1)
        if 0 < last - first <= reach and gained.max() > _WHOLE_STEP * np.ptp(lead):
            place = len(frames) if end else 0
            frames.insert(place, first + int(gained.argmax()))
            lefts.insert(place, not lefts[end])
    return frames, lefts


def _peak(signal: np.ndarray, first: int, last: int, fps: float) -> list[float]:
    """The time of the maximum from frame `first` to `last`, by a parabola. One at the walk's end may be no peak."""
    frame = first + int(signal[first : last + 1].argmax())
    if min(frame, len(signal) - 1 - frame) < max(2 * _SMOOTHING * fps, 1):
        return []
    before, peak, after = signal[frame - 1 : frame + 2].tolist()
    bend = before - 2 * peak + after
    return [(frame + (min(max((before - after) / (2 * bend), -0.5), 0.5) if bend < 0 else 0)) / fps]


def _merged(estimated: Sequence[float], marked: Sequence[float]) -> np.ndarray:
    """The marked times, and the estimates that are near none of them."""
    known, guessed = np.sort(marked), np.array(estimated)
    alone = np.searchsorted(known, guessed - _SAME_EVENT) == np.searchsorted(known, guessed + _SAME_EVENT)
    return np.unique(np.concatenate([known, guessed[alone]]))


def _only(times: np.ndarray, start: float, stop: float) -> float:
    """The one time between two others, or NaN."""
    first, last = np.searchsorted(times, (start, stop))
    return float(times[first]) if last - first == 1 else np.nan


def mean_curves(found: Sequence[Stride]) -> np.ndarray:
    """(side, 3, 101): each side's mean angles, which are NaN for a side without a stride."""
    curves = np.full((len(SIDES), len(ANGLES), len(PERCENT)), np.nan)
    for side in {stride.side for stride in found}:
        curves[side] = np.mean([stride.angles for stride in found if stride.side == side], axis=0)
    return curves


def cycle_features(found: Sequence[Stride]) -> dict[str, float]:
    """The features named in `UNITS`, of a walk's strides. Those that need more strides are NaN."""
    times = np.array([stride.stop - stride.start for stride in found])
    features = {
        "double_support": _mean([stride.double_support for stride in found]),
        "stride_time": _mean(times),
        "stride_time_cv": 100 * times.std(ddof=1) / times.mean() if len(times) >= _FEWEST_STRIDES else np.nan,
    }
    for side, (name, curves) in enumerate(zip(SIDES, mean_curves(found), strict=True)):
        features[f"stance_{name}"] = _mean([stride.stance for stride in found if stride.side == side])
        features[f"swing_{name}"] = 100 - features[f"stance_{name}"]
        for joint, curve in zip(ANGLES, curves, strict=True):
            extremes = {"min": curve.min(), "max": curve.max(), "range": np.ptp(curve)}
            features |= {f"{joint}_{what}_{name}": value for what, value in extremes.items()}
    return {name: float(features[name]) for name in UNITS}


def _mean(values: Sequence[float] | np.ndarray) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan
