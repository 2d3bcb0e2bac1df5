"""Joint rotations from joint positions.

Positions fix where each bone points but not its twist. Here a bone swings from its neutral direction by the shortest
arc, in its parent's frame, so the result does not depend on the heading. Thighs and upper arms also twist, so that
knees and elbows bend as hinges.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from gaitgen_ext.motion.skeleton import JOINT, NAMES, PARENTS, pair

CHILDREN = [np.flatnonzero(joint == PARENTS).tolist() for joint in range(len(NAMES))]
BRANCHES = [joint for joint, children in enumerate(CHILDREN) if len(children) > 1]
"""The pelvis and the chest, which carry three bones each."""
_DEPTHS = np.zeros(len(NAMES), dtype=int)
for _joint, _parent in enumerate(PARENTS[1:], start=1):
    _DEPTHS[_joint] = _DEPTHS[_parent] + 1
# The joints that carry one bone, from the pelvis outwards. Those of one depth are solved together.
_LEVELS = [
    [int(joint) for joint in np.flatnonzero(depth == _DEPTHS) if len(CHILDREN[joint]) == 1]
    for depth in range(_DEPTHS.max())
]
# Measured from a T-pose, a plain arm swing would twist the arm by as much as it swings.
_HANGING = {JOINT["left_shoulder"]: (0.3, -1, 0), JOINT["right_shoulder"]: (-0.3, -1, 0)}
# The side (along z) towards which the next joint bends.
_HINGES = {**dict.fromkeys(pair("hip"), -1), **dict.fromkeys(pair("shoulder"), 1)}
_STRAIGHT = 0.3
"""The sine of the bend under which a limb says little about its hinge."""
_TWIST_SECONDS = 0.1


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors of length 1. Zero stays zero."""
    return vectors / np.sqrt(np.maximum(np.vecdot(vectors, vectors), 1e-24))[..., None]


def arc(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The shortest rotations between unit vectors, as two reflections. Opposite vectors get a half turn."""
    middle = start + end
    if (opposite := np.vecdot(middle, middle) < 1e-16).any():
        middle = np.where(opposite[..., None], np.cross(start, np.eye(3)[np.abs(start).argmin(axis=-1)]), middle)
    return _reflection(unit(middle)) @ _reflection(start)


def solve(joints: np.ndarray, offsets: np.ndarray, fps: float, rigid: bool) -> tuple[np.ndarray, np.ndarray]:
    """World rotations (T, 22, 3, 3) that pose the rest `offsets` (22, 3) like `joints`, and the joints they reach.

    On a `rigid` skeleton each bone starts where its parent really ends, and aims at its joint from there. Otherwise
    every bone gets its direction in `joints`, and it is left to the caller to put it in place.
    """
    turns = np.empty((*joints.shape, 3))
    reached = joints.astype(np.float64)
    for depth, level in enumerate(_LEVELS):
        for branch in (joint for joint in BRANCHES if _DEPTHS[joint] == depth):
            children = CHILDREN[branch]
            turns[:, branch] = _best_fit(offsets[children], joints[:, children] - joints[:, [branch]])
        if level:
            turns[:, level] = _aim(level, turns[:, PARENTS[level]], joints, reached[:, level], offsets, fps)
        below = np.flatnonzero(depth + 1 == _DEPTHS)
        turns[:, below] = turns[:, PARENTS[below]]
        if rigid:
            reached[:, below] = reached[:, PARENTS[below]] + np.vecdot(turns[:, below], offsets[below, None])
    # Nothing shows where the head looks. Following the neck would tip it back wherever the head joint is the skull's
    # centre, as Kinect's is, and not ahead of the neck, as SMPL's is.
    turns[:, JOINT["head"]] = turns[:, JOINT["spine3"]]
    return turns, reached


def to_local(turns: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """World rotations as rotations relative to each joint's parent. The root's stays."""
    return np.concatenate([turns[:, :1], turns[:, parents[1:]].mT @ turns[:, 1:]], axis=1)


def to_quaternions(turns: np.ndarray) -> np.ndarray:
    """Matrices (T, J, 3, 3) as xyzw quaternions whose sign never jumps, so that they can be interpolated."""
    quaternions = Rotation.from_matrix(turns.reshape(-1, 3, 3)).as_quat(canonical=True).reshape(len(turns), -1, 4)
    jumps = np.vecdot(quaternions[1:], quaternions[:-1]) < 0
    quaternions[1:] *= np.where(jumps, -1, 1).cumprod(axis=0)[..., None]
    return quaternions


def _reflection(normal: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * normal[..., :, None] * normal[..., None, :]


def _best_fit(rest: np.ndarray, posed: np.ndarray) -> np.ndarray:
    """Kabsch's rotation from the vectors `rest` (N, 3) to `posed` (T, N, 3)."""
    left, _, right = np.linalg.svd(posed.mT @ rest)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    return left @ right


def _aim(
    level: list[int], parents: np.ndarray, joints: np.ndarray, starts: np.ndarray, offsets: np.ndarray, fps: float
) -> np.ndarray:
    """World rotations of joints that carry one bone each, given their parents'."""
    ends = [CHILDREN[joint][0] for joint in level]
    axes = unit(offsets[ends])
    neutral = unit(np.array([_HANGING.get(joint, axis) for joint, axis in zip(level, axes, strict=True)]))
    aims = unit(np.vecdot(parents.mT, (joints[:, ends] - starts)[..., None, :]))
    aims = np.where(aims.any(axis=-1, keepdims=True), aims, neutral)
    turns = parents @ (arc(neutral, aims) @ arc(axes, neutral))

    # The arc spins fast about a bone that passes opposite its neutral direction, as a raised arm does. `spin` is that
    # twist, summed over time; the bone gets a smoothed one instead.
    before, after = aims[:-1], aims[1:]
    solid = (
        np.vecdot(neutral, np.cross(before, after)),
        1 + np.vecdot(before + after, neutral) + np.vecdot(before, after),
    )
    spin = np.zeros(aims.shape[:2])
    spin[1:] = -2 * np.arctan2(solid[0] * np.copysign(1, solid[1]), np.abs(solid[1])).cumsum(axis=0)
    wanted = spin.copy()
    for column, (joint, end) in enumerate(zip(level, ends, strict=True)):
        if joint in _HINGES:
            tip = CHILDREN[end][0]
            lower = np.vecdot(turns[:, column].mT, unit(joints[:, tip] - joints[:, end])[:, None])
            side = unit(np.cross(axes[column], (0, 0, _HINGES[joint])))
            bend = np.abs(lower @ np.cross(side, axes[column]))
            wanted[:, column] += np.arctan2((lower - unit(offsets[tip])) @ side, np.hypot(bend, _STRAIGHT))
    twist = gaussian_filter1d(wanted, _TWIST_SECONDS * fps, axis=0, mode="nearest") - spin
    return turns @ Rotation.from_rotvec((twist[..., None] * axes).reshape(-1, 3)).as_matrix().reshape(turns.shape)
