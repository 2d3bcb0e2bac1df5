"""Foot-slide clean-up: hold each foot still while it bears weight, and bend the legs to suit."""

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter1d, label, maximum_filter1d, uniform_filter1d

from gaitgen_ext.motion.gait import foot_sliding
from gaitgen_ext.motion.rotations import unit
from gaitgen_ext.motion.skeleton import FEET, pair

_HIPS, _KNEES, _ANKLES, _TOES = map(pair, ("hip", "knee", "ankle", "foot"))
_SMOOTHING = 0.04  # s
_SHORTEST_STANCE = 0.1  # s
_SLOW = 0.125
"""A foot under this share of the faster foot's top speed is down, even if the other is slower still."""
_MOST_SHIFT = 0.1  # m
_MOST_CROUCH = 0.03  # m


def slide_at_most(joints: np.ndarray, fps: float, limit: float) -> np.ndarray:
    """The joints with as much of the slide taken out as exceeds `limit`, in the m/s of `foot_sliding`."""
    sliding = foot_sliding(joints, fps)
    return plant_feet(joints, fps, 1 - limit / sliding) if sliding > limit else joints


def above_floor(joints: np.ndarray, fps: float) -> np.ndarray:
    """The body raised, smoothly, wherever a foot would be under the floor."""
    return joints + _smooth_cover((-joints[:, FEET, 1].min(axis=1)).clip(min=0), fps)[:, None, None] * (0, 1, 0)


def plant_feet(joints: np.ndarray, fps: float, strength: float = 1) -> np.ndarray:
    """The joints (T, 22, 3) with the slide, or that share of it, taken out. Bone lengths, timing and path stay."""
    if len(joints) < 2:
        return joints
    joints = joints.astype(np.float64)
    shifts = strength * _shifts(joints, fps)
    hips, knees, ankles = joints[:, _HIPS], joints[:, _KNEES], joints[:, _ANKLES]
    thigh, shank = (np.linalg.norm(bone, axis=-1, keepdims=True) for bone in (knees - hips, ankles - knees))
    goals = ankles + shifts

    planted = joints.copy()
    planted[..., 1] -= _crouch(goals - hips, (thigh + shank)[..., 0], fps)[:, None]
    reach = goals - planted[:, _HIPS]
    axis = unit(reach)
    span = np.linalg.norm(reach, axis=-1, keepdims=True).clip(np.abs(thigh - shank) + 1e-6, thigh + shank)
    along = (thigh**2 - shank**2 + span**2) / (2 * span)
    # A knee keeps the side to which it was bent; a straight one bends forwards.
    before = unit(ankles - hips)
    bulge = knees - hips - before * np.vecdot(knees - hips, before)[..., None]
    bulge += 0.005 * np.cross(unit(hips[:, :1] - hips[:, 1:]), -before)
    outwards = unit(bulge - axis * np.vecdot(bulge, axis)[..., None])
    planted[:, _KNEES] = planted[:, _HIPS] + along * axis + np.sqrt((thigh**2 - along**2).clip(0)) * outwards
    planted[:, _ANKLES] = planted[:, _HIPS] + span * axis
    planted[:, _TOES] = planted[:, _ANKLES] + joints[:, _TOES] - ankles
    return planted


def _shifts(joints: np.ndarray, fps: float) -> np.ndarray:
    """How far to move each foot: (T, 2, 3). A foot rolls, so what is held is the stiller of its ankle and its toes."""
    steps = np.diff(joints[:, FEET] * (1, 0, 1), axis=0).reshape(-1, 2, 2, 3)
    speeds = np.linalg.norm(gaussian_filter1d(steps, _SMOOTHING * fps, axis=0, mode="nearest"), axis=-1)
    slips = np.take_along_axis(steps, speeds.argmin(axis=2)[..., None, None], axis=2)[:, :, 0]
    speeds = speeds.min(axis=2)
    down = (speeds <= speeds[:, ::-1]) | (speeds < _SLOW * np.percentile(speeds.max(axis=1), 90))
    shifts = np.zeros((len(joints), 2, 3))
    for side in range(2):
        held = np.zeros(len(joints), dtype=bool)
        for (stance,) in find_objects(label(down[:, side])[0]):
            if stance.stop - stance.start >= _SHORTEST_STANCE * fps:
                drift = np.cumsum(np.vstack([np.zeros(3), slips[stance, side]]), axis=0)
                shifts[stance.start : stance.stop + 1, side] = drift.mean(axis=0) - drift
                held[stance.start : stance.stop + 1] = True
        if held.any():
            for column in shifts[:, side].T:
                column[:] = np.interp(np.arange(len(joints)), np.flatnonzero(held), column[held])
    return unit(shifts) * np.linalg.norm(shifts, axis=-1, keepdims=True).clip(max=_MOST_SHIFT)


def _crouch(reach: np.ndarray, legs: np.ndarray, fps: float) -> np.ndarray:
    """How far the body must sink, smoothly, for both legs to span `reach` (T, 2, 3)."""
    x, y, z = np.moveaxis(reach, -1, 0)
    needed = (-y - np.sqrt((legs**2 - x**2 - z**2).clip(0))).max(axis=1).clip(0, _MOST_CROUCH)
    return _smooth_cover(needed, fps)


def _smooth_cover(needed: np.ndarray, fps: float) -> np.ndarray:
    """A smooth curve that is nowhere below `needed`."""
    window = 2 * round(0.1 * fps) + 1
    return uniform_filter1d(maximum_filter1d(needed, window), window)
