"""Bringing a recording into our frame: metres, y up, right-handed, over ground."""

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.motion.anatomy import leg_length, norm, typical
from gaitgen_ext.motion.skeleton import JOINT, pair

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "cmu": 0.0254 / 0.45, "dm": 0.1, "ft": 0.3048}
"""Metres per unit. "cmu" is the unit of the CMU motion capture database and its BVH conversions."""
_METRIC = ("m", "cm", "mm")
_LEG, _ADULT_LEG = (0.5, 1.2), (0.65, 1.05)

_X, _Y, _Z = np.eye(3)
UP_AXES = {
    "y": np.array([_X, _Y, _Z]),
    "z": np.array([-_X, _Z, _Y]),
    "x": np.array([-_Y, _X, _Z]),
    "-y": np.array([-_X, -_Y, _Z]),
    "-z": np.array([_X, -_Z, _Y]),
    "-x": np.array([_Y, -_X, _Z]),
}
"""For each up axis, a rotation that takes it to y. Swapping two axes instead would exchange left and right."""

_SLOWEST_BELT = 0.15


def find_units(joints: np.ndarray, stated: str | float | None) -> str | float:
    """The unit that gives the legs a human length: a name, or metres per unit. A stated one is only checked."""
    leg = leg_length(joints)
    ranges = {unit: _LEG if unit in _METRIC else _ADULT_LEG for unit in UNITS}
    found = next((unit for unit, (low, high) in ranges.items() if low <= leg * UNITS[unit] <= high), None)
    if stated is None:
        if found is None:
            raise GaitError(f"a leg is {leg:.3g} units long, which fits no known unit; give metres per unit as --units")
        return found
    if not _LEG[0] <= leg * metres(stated) <= _LEG[1]:
        hint = f"--units {found} would fit" if found else "see --units"
        raise GaitError(f"with units of {stated}, a leg is {leg * metres(stated):.3g} m long, not 0.5 to 1.2 m; {hint}")
    return stated


def metres(units: str | float) -> float:
    return UNITS[units] if isinstance(units, str) else units


def find_up(joints: np.ndarray, stated: str | None) -> str:
    """The axis along which the head is above the feet. A stated one is only checked."""
    body = typical(joints[:, JOINT["neck"]] - _middle(joints, "ankle"))
    found = max(UP_AXES, key=lambda axis: UP_AXES[axis][1] @ body)
    if stated and UP_AXES[stated][1] @ body < 0.5 * norm(body):
        raise GaitError(f"with {stated} up, the head is not above the feet; --up={found} would fit")
    return stated or found


def facing(joints: np.ndarray) -> np.ndarray:
    """The horizontal unit vector that hips and shoulders face, per frame."""
    (left_hip, right_hip), (left, right) = pair("hip"), pair("shoulder")
    across = joints[:, left_hip] - joints[:, right_hip] + joints[:, left] - joints[:, right]
    forward = across[:, ::-1] * (-1, 0, 1)
    return forward / np.maximum(norm(forward), 1e-9)[:, None]


def is_left_handed(joints: np.ndarray, has_toes: bool = True) -> bool:
    """Whether two of toes, knees and travel point backwards, as all do in left-handed axes such as Unity's.

    Without toes the knees decide, since people can walk backwards but their knees cannot bend so.
    """
    forward, ankles = facing(joints), _middle(joints, "ankle")
    toes = _middle(joints, "foot") - ankles
    knees = _middle(joints, "knee") - (_middle(joints, "hip") + ankles) / 2
    travel = np.vdot(np.diff(joints[:, 0], axis=0), forward[1:])
    return sum((np.vdot(toes if has_toes else knees, forward) < 0, np.vdot(knees, forward) < 0, travel < -0.5)) >= 2


def leave_treadmill(joints: np.ndarray, fps: float) -> tuple[np.ndarray, float]:
    """Turn a walk on the spot into one over ground. Returns the joints and the belt's speed, or 0 if there is none."""
    forward = facing(joints).mean(axis=0)
    if norm(forward) < 0.9:
        return joints, 0.0
    forward /= norm(forward)
    lag = max(1, round(0.1 * fps))
    pelvis, ankles = joints[:, 0] @ forward, joints[:, pair("ankle")] @ forward
    # One foot is always on the belt, and it is the one that moves backwards faster.
    belt = float(-typical((ankles[lag:] - ankles[:-lag]).min(axis=1)) * fps / lag)
    stepping = np.std(ankles[:, 0] - ankles[:, 1]) > 0.05
    if belt < _SLOWEST_BELT or not stepping or np.ptp(pelvis) > 0.25 * belt * len(joints) / fps:
        return joints, 0.0
    return joints + (np.arange(len(joints)) * belt / fps)[:, None, None] * forward, belt


def _middle(joints: np.ndarray, part: str) -> np.ndarray:
    left, right = pair(part)
    return (joints[:, left] + joints[:, right]) / 2
