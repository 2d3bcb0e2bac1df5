"""Joints to HumanML3D's 263 features and back. docs/formats.md defines the features.

Inside, arrays are (axis, joint, frame), so that every operation runs over contiguous frames. A heading is an
angle about y, which stays finite where the shortest-arc quaternion to +z does not.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.motion import skeleton
from gaitgen_ext.motion.skeleton import AXES, FEET, JOINT, NAMES, PARENTS, pair

YAW = slice(0, 1)
ROOT_STEP = slice(1, 3)
ROOT_HEIGHT = slice(3, 4)
POSITIONS = slice(4, 67)
ROTATIONS = slice(67, 193)
STEPS = slice(193, 259)
CONTACTS = slice(259, 263)
BLOCKS = (YAW, ROOT_STEP, ROOT_HEIGHT, POSITIONS, ROTATIONS, STEPS, CONTACTS)
POSE = slice(0, POSITIONS.stop)
"""The columns that determine the joints. The others follow from them."""
WIDTH = CONTACTS.stop

HipOrder = Literal["corrected", "upstream"]
"""HumanML3D subtracts the hip axis from the shoulder axis to find the heading; CARE-PD adds it, and so do we."""

_CONTACT_STEP = 0.002
_HEADING_SIGMA = 20
_KERNEL = np.exp(-0.5 * (np.arange(-4 * _HEADING_SIGMA, 4 * _HEADING_SIGMA + 1) / _HEADING_SIGMA) ** 2)
_HIPS, _SHOULDERS = pair("hip"), pair("shoulder")
# Row of the rotation that each bone's is relative to. Row 0 is the root's, where the arms start too.
_RELATIVE_TO = np.array([0 if "collar" in name else PARENTS[JOINT[name]] for name in NAMES[1:]])
_AXES = AXES[1:].T[..., None].astype(np.float32)
_HALF_TURNS = np.roll(_AXES, 1, axis=0)


def to_features(joints: np.ndarray, hip_order: HipOrder = "corrected") -> np.ndarray:
    """Features (T - 1, 263) of a recording (T, 22, 3) of any build, place and heading, with y up."""
    joints = np.asarray(joints, dtype=np.float64)
    if joints.ndim != 3 or joints.shape[1:] != (len(NAMES), 3) or len(joints) < 2:
        raise GaitError(f"joints must have the shape (frames, 22, 3) with at least 2 frames, not {joints.shape}")
    if not np.isfinite(joints).all():
        raise GaitError(f"frame {np.argwhere(~np.isfinite(joints))[0, 0]} holds NaN or infinity")
    points = np.ascontiguousarray(skeleton.to_uniform(joints).T)
    points -= np.array([points[0, 0, 0], points[1].min(), points[2, 0, 0]])[:, None, None]
    facing = np.arctan2(*_forward(points[..., :1], "corrected"))
    return encode(turn(points, -facing).T, hip_order)


def encode(joints: np.ndarray, hip_order: HipOrder = "corrected") -> np.ndarray:
    """Features of joints that are already on the floor and start at the origin, facing +z."""
    points = np.ascontiguousarray(joints.T)
    edges = np.clip(np.arange(len(joints) + len(_KERNEL) - 1) - len(_KERNEL) // 2, 0, len(joints) - 1)
    heading = np.arctan2(*(np.convolve(part[edges], _KERNEL, "valid") for part in _forward(points, hip_order)))
    heading[0] = 0
    return _encode(points, heading)


def to_joints(features: np.ndarray) -> np.ndarray:
    """Joints (T, 22, 3) of features (T, 263). Only the `POSE` columns are read."""
    return np.ascontiguousarray(_decode(features)[0].T, dtype=np.float32)


def to_poses(features: np.ndarray) -> np.ndarray:
    """All T + 1 poses behind T rows: the last row's joint steps lead to the final one."""
    points, heading = _decode(features)
    last = points[..., -1:] + turn(features[-1, STEPS].reshape(1, -1, 3).T, heading[-1:])
    return np.concatenate([points, last], axis=-1).T


def complete(pose: np.ndarray, lengths: Sequence[float] | None = None) -> np.ndarray:
    """All 263 features from their `POSE` columns, with the 21 bones brought to `lengths` if these are given.

    The last pose is held while the root moves on.
    """
    points, heading = _decode(np.concatenate([pose, pose[-1:]]))
    if lengths is not None:
        bones = skeleton.bones(points.T)
        bones *= (lengths / np.linalg.norm(bones, axis=-1).clip(min=1e-9))[..., None]
        points = np.ascontiguousarray(skeleton.assemble(points.T[:, 0], bones).T)
    return _encode(points, heading)


def mirrored(features: np.ndarray, hip_order: HipOrder) -> np.ndarray:
    """The features of the mirror image, as many rows as before."""
    return encode(skeleton.mirror(to_poses(features)), hip_order)


def lowered(features: np.ndarray, metres: float) -> np.ndarray:
    """The features of the same motion, nearer to the floor."""
    features = features.copy()
    features[:, ROOT_HEIGHT] -= metres
    features[:, POSITIONS][:, 1::3] -= metres
    return features


def turn(vectors: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Rotate (3, ..., frame) about y, taking +z towards +x."""
    x, y, z = vectors
    cos, sin = np.cos(angle).astype(x.dtype), np.sin(angle).astype(x.dtype)
    return np.array([cos * x + sin * z, y, cos * z - sin * x])


def _forward(points: np.ndarray, hip_order: HipOrder) -> np.ndarray:
    """The x and z of the direction that the body faces, per frame. It is shorter where the body tilts sideways."""
    hips = points[:, _HIPS[1]] - points[:, _HIPS[0]]
    across = points[:, _SHOULDERS[1]] - points[:, _SHOULDERS[0]] + (hips if hip_order == "corrected" else -hips)
    size = np.hypot(across[0], across[2])
    if size.min() < 1e-9:
        raise GaitError(f"hips and shoulders give no heading in frame {size.argmin()}")
    return np.array([across[2], -across[0]]) / np.hypot(size, across[1])


def _encode(points: np.ndarray, heading: np.ndarray) -> np.ndarray:
    frames = len(heading) - 1
    steps = (points[..., 1:] - points[..., :-1]).astype(np.float32)
    local = (points[..., :-1] - points[:, :1, :-1] * np.array([1, 0, 1])[:, None, None]).astype(np.float32)
    columns = np.empty((WIDTH, frames), dtype=np.float32)
    columns[YAW] = ((heading[:-1] - heading[1:] + np.pi) % (2 * np.pi) - np.pi) / 2
    columns[ROOT_STEP] = turn(steps[:, 0], -heading[1:])[::2]
    columns[ROOT_HEIGHT] = local[1, 0]
    columns[POSITIONS] = turn(local[:, 1:], -heading[:-1]).swapaxes(0, 1).reshape(-1, frames)
    columns[ROTATIONS] = _rotations(local, heading[:-1]).swapaxes(0, 1).reshape(-1, frames)
    columns[STEPS] = turn(steps, -heading[:-1]).swapaxes(0, 1).reshape(-1, frames)
    columns[CONTACTS] = np.square(steps[:, FEET]).sum(axis=0) < _CONTACT_STEP
    return np.ascontiguousarray(columns.T)


def _rotations(points: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Each bone's rotation relative to the one before it in its chain, as two matrix columns: (6, 21, frame)."""
    bone = points[:, 1:] - points[:, PARENTS[1:]]
    arcs = np.zeros((4, len(NAMES), len(heading)), dtype=np.float32)  # quaternions, w first
    arcs[0, 0], arcs[2, 0] = np.cos(heading / 2), -np.sin(heading / 2)
    arcs[0, 1:] = np.sqrt(np.square(bone).sum(axis=0)) + (_AXES * bone).sum(axis=0)
    arcs[1:, 1:] = _cross(_AXES, bone)
    size = np.square(arcs).sum(axis=0)
    if (opposite := size < 1e-14).any():
        arcs[1:, 1:] += _HALF_TURNS * opposite[1:]
        size += opposite
    arcs /= np.sqrt(size)
    before, own = arcs[:, _RELATIVE_TO], arcs[:, 1:]
    w = (before * own).sum(axis=0)
    x, y, z = before[0] * own[1:] - own[0] * before[1:] - _cross(before[1:], own[1:])
    xy, wz, zz = x * y, w * z, z * z
    return 2 * np.array([0.5 - y * y - zz, xy + wz, x * z - w * y, xy - wz, 0.5 - x * x - zz, y * z + w * x])


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def _decode(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """World points (3, 22, frame) and the heading per frame."""
    columns = features[:, POSE].T.astype(np.float64)
    frames = len(features)
    heading = np.zeros(frames)
    heading[1:] = -2 * np.cumsum(columns[YAW, :-1])
    root = np.zeros((3, 1, frames))
    root[::2, 0, 1:] = columns[ROOT_STEP, :-1]
    local = np.zeros((3, len(NAMES), frames))
    local[1, 0] = columns[ROOT_HEIGHT]
    local[:, 1:] = columns[POSITIONS].reshape(-1, 3, frames).swapaxes(0, 1)
    return turn(local, heading) + np.cumsum(turn(root, heading), axis=-1), heading
