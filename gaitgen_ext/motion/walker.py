"""A kinematic walker on the 22-joint skeleton. The feet are placed first and the legs solved to reach them.

Time is a phase in strides: the left heel strikes at whole numbers and the right half way between. Arrays are
(frame, side, axis), left first.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gaitgen_ext.motion.skeleton import JOINT, LENGTHS, NAMES, assemble, pair

LEG = float(LENGTHS[pair("knee") + pair("ankle")].sum() / 2)
"""Thigh plus shank of the uniform skeleton, in metres."""

_SIDES = np.array([1.0, -1.0])
_DOWN, _AHEAD = np.array([0.0, -1.0, 0.0]), np.array([0.0, 0.0, 1.0])
# Which way each bone points in upright standing, as in SMPL's rest pose. The right side is the mirror image.
_REST = {
    "hip": (0.57, -0.81, -0.14),
    "foot": (0.0, -0.42, 0.91),
    "spine1": (0.0, 0.97, -0.22),
    "spine2": (0.0, 0.99, 0.15),
    "spine3": (0.0, 0.99, 0.1),
    "neck": (0.0, 1.0, -0.07),
    "head": (0.0, 0.9, 0.44),
    "collar": (0.54, 0.84, -0.08),
    "shoulder": (0.98, 0.14, -0.1),
}
_HEEL_BEHIND_ANKLE = 0.05
_STRAIGHTEST_LEG = 0.997
_CYCLE = np.arange(64) / 64


@dataclass(frozen=True)
class Gait:
    """How a body walks. Lengths are in leg lengths and angles in radians."""

    step_length: float = 0.75
    step_width: float = 0.14
    foot_lift: float = 0.06
    """How far the swinging foot is raised, beyond what its roll from heel to toe gives."""
    stance: float = 0.6
    """The share of a stride that each foot spends on the floor."""
    arm_swing: tuple[float, float] = (0.35, 0.35)
    """The left and the right upper arm's amplitude."""
    elbow_bend: float = 0.3
    arm_spread: float = 0.1
    stoop: float = 0.03
    """The trunk's forward lean."""
    crouch: float = 0.0
    sway: float = 0.025
    twist: float = 0.08
    """The pelvis's turn about the vertical, which the shoulders counter."""
    toe_out: float = 0.12


def walk_joints(gait: Gait, phase: np.ndarray) -> np.ndarray:
    """Joints (frames, 22, 3) on the uniform skeleton, walking along +z with the toes at y = 0."""
    pelvis, hips = _pelvis(gait, phase)
    pelvis[:, 1] = _pelvis_height(gait, phase)
    ankles, feet = _feet(gait, phase)
    reach = ankles - pelvis[:, None] - hips
    thighs = _thighs(reach, _rotate(_AHEAD, yaw=_SIDES * gait.toe_out / 2))
    vectors = np.empty((len(phase), len(NAMES), 3))
    for part, bone in {"hip": hips, "knee": thighs, "ankle": reach - thighs, "foot": feet}.items():
        vectors[:, pair(part)] = bone
    _pose_upper_body(vectors, gait, phase)
    return assemble(pelvis, vectors[:, 1:])


def _rotate(
    vectors: np.ndarray, yaw: np.ndarray | float = 0, pitch: np.ndarray | float = 0, roll: np.ndarray | float = 0
) -> np.ndarray:
    """Roll, pitch, then yaw. Positive angles tilt the top to the right and forwards, and turn to the left."""
    angles = np.stack(np.broadcast_arrays(yaw, pitch, roll), axis=-1)
    matrices = Rotation.from_euler("YXZ", angles.reshape(-1, 3)).as_matrix().reshape(*angles.shape, 3)
    return (matrices @ vectors[..., None])[..., 0]


def _rest(part: str) -> np.ndarray:
    """A bone (3,), or a pair of them (2, 3), in upright standing."""
    direction = np.array(_REST[part]) / np.linalg.norm(_REST[part])
    if part in JOINT:
        return direction * LENGTHS[JOINT[part]]
    return direction * np.array([[1, 1, 1], [-1, 1, 1]]) * LENGTHS[pair(part), None]


def _ease(value: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 before `start` and 1 after `end`, with no jump in speed between."""
    return 0.5 - 0.5 * np.cos(np.pi * np.clip((value - start) / (end - start), 0, 1))


def _wave(phase: np.ndarray, peak: float = 0) -> np.ndarray:
    return np.cos(2 * np.pi * (phase - peak))


def _pelvis(gait: Gait, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pelvis's path over the floor, and the bones from it to the hips."""
    # It passes over each ankle a little before the middle of that foot's stance.
    ahead = 2 * gait.step_length * (phase - 0.34 * gait.stance) + 0.02 * gait.step_length * _wave(2 * phase, 0.3)
    path = LEG * np.stack([gait.sway * _wave(phase, 0.3), 0 * phase, ahead], axis=-1)
    phase = phase[:, None]
    return path, _rotate(_rest("hip"), -gait.twist * _wave(phase), gait.stoop / 4, gait.twist / 2 * _wave(phase, 0.17))


def _feet(gait: Gait, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ankles, and the bones from them to the toes. In stance a foot turns about its heel, then about its toes."""
    strides, cycle = np.divmod(phase[:, None] - np.array([0, 0.5]), 1)
    swing = np.clip((cycle - gait.stance) / (1 - gait.stance), 0, 1)
    roll = min(gait.step_length / Gait.step_length, 1.2)
    heel_up = 1.1 * roll * (_ease(cycle, gait.stance - 0.25, gait.stance + 0.09) - _ease(swing, 0.18, 0.9))
    toe_up = 0.25 * roll**2 * (_ease(swing, 0.6, 1) + 1 - _ease(cycle, 0, 0.11))
    foot, toe_out = _rest("foot"), _SIDES * gait.toe_out
    heel = foot * np.array([0, 1, 0]) - _HEEL_BEHIND_ANKLE * _AHEAD

    def turned_about(pivot: np.ndarray, pitch: np.ndarray) -> np.ndarray:
        return _rotate(pivot, toe_out) - _rotate(pivot, toe_out, pitch)

    ankles = turned_about(foot, heel_up) + turned_about(heel, -toe_up)
    ankles[..., 0] += LEG * _SIDES * gait.step_width / 2
    ankles[..., 1] += LEG * gait.foot_lift * np.sin(np.pi * swing**0.8) ** 2 - foot[:, 1]
    ankles[..., 2] += LEG * gait.step_length * (2 * (strides + _ease(swing, 0, 1)) + np.array([0, 1]))
    return ankles, _rotate(foot, toe_out, heel_up - toe_up)


def _pelvis_height(gait: Gait, phase: np.ndarray) -> np.ndarray:
    """A bob of one wave per step that follows the highest pelvis from which both feet are in reach."""
    path, hips = _pelvis(gait, _CYCLE)
    x, y, z = np.moveaxis(_feet(gait, _CYCLE)[0] - path[:, None] - hips, -1, 0)
    legs = _STRAIGHTEST_LEG * (LENGTHS[pair("knee")] + LENGTHS[pair("ankle")])
    highest = (y + np.sqrt(legs**2 - x**2 - z**2)).min(axis=1)
    # That height dips sharply at each strike. A wave a quarter deeper than its best fit keeps the knees straighter.
    bob = 2.5 * np.mean(highest * np.exp(-4j * np.pi * _CYCLE))
    level = (highest - (bob * np.exp(4j * np.pi * _CYCLE)).real).min()
    return level - LEG * gait.crouch + (bob * np.exp(4j * np.pi * phase)).real


def _thighs(reach: np.ndarray, knee_direction: np.ndarray) -> np.ndarray:
    """Two-bone inverse kinematics: the thighs of legs that span `reach`, from hip to ankle."""
    thigh, shank = LENGTHS[pair("knee"), None], LENGTHS[pair("ankle"), None]
    span = np.linalg.norm(reach, axis=-1, keepdims=True)
    axis = reach / span
    along = np.minimum((thigh**2 - shank**2 + span**2) / (2 * span), thigh)
    outwards = knee_direction - axis * (knee_direction * axis).sum(axis=-1, keepdims=True)
    return axis * along + outwards * np.sqrt((thigh**2 - along**2) / (outwards**2).sum(axis=-1, keepdims=True))


def _pose_upper_body(vectors: np.ndarray, gait: Gait, phase: np.ndarray) -> None:
    """Fill in the spine, which bends more towards the top, and arms that swing against the legs."""
    twist, lean = gait.twist * _wave(phase), gait.stoop + 0.1 * gait.twist * _wave(2 * phase, 0.2)
    tilt = -0.5 * gait.sway * _wave(phase, 0.25)
    spine = {"spine1": (-0.6, 0.5), "spine2": (-0.1, 0.8), "spine3": (0.3, 1.1), "neck": (0.6, 1.4), "head": (0, 1)}
    for part, (turn, bend) in spine.items():
        vectors[:, JOINT[part]] = _rotate(_rest(part), turn * twist, bend * lean, tilt)
    twist, lean, tilt = twist[:, None], lean[:, None], tilt[:, None]
    for part in ("collar", "shoulder"):
        vectors[:, pair(part)] = _rotate(_rest(part), 0.6 * twist, 1.4 * lean, tilt)
    amplitude = np.array(gait.arm_swing)
    upper = 0.12 + amplitude * _SIDES * _wave(phase[:, None], 0.01)
    fore = upper - gait.elbow_bend - 0.6 * amplitude * (1 - _SIDES * _wave(phase[:, None], 0.05))
    for part, pitch, spread in (("elbow", upper, gait.arm_spread), ("wrist", fore, gait.arm_spread / 2)):
        vectors[:, pair(part)] = _rotate(_DOWN * LENGTHS[pair(part), None], 0.6 * twist, pitch, _SIDES * spread)
