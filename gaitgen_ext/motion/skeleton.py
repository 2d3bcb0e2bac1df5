"""The 22-joint skeleton: metres, +y up, +z forward, +x the body's left."""

from collections.abc import Sequence

import numpy as np

from gaitgen_ext.core.errors import GaitError

_X, _Y, _Z = np.eye(3)
# name, parent, the axis that the features measure the bone's rotation from, and HumanML3D's bone length
_TABLE = (
    ("pelvis", -1, 0 * _X, 0.0),
    ("left_hip", 0, _X, 0.1031),
    ("right_hip", 0, -_X, 0.1099),
    ("spine1", 0, _Y, 0.1316),
    ("left_knee", 1, -_Y, 0.3936),
    ("right_knee", 2, -_Y, 0.3902),
    ("spine2", 3, _Y, 0.1432),
    ("left_ankle", 4, -_Y, 0.4324),
    ("right_ankle", 5, -_Y, 0.4256),
    ("spine3", 6, _Y, 0.0574),
    ("left_foot", 7, _Z, 0.1434),
    ("right_foot", 8, _Z, 0.1494),
    ("neck", 9, _Y, 0.2194),
    ("left_collar", 9, _X, 0.1375),
    ("right_collar", 9, -_X, 0.1434),
    ("head", 12, _Z, 0.1030),
    ("left_shoulder", 13, -_Y, 0.1316),
    ("right_shoulder", 14, -_Y, 0.1230),
    ("left_elbow", 16, -_Y, 0.2568),
    ("right_elbow", 17, -_Y, 0.2631),
    ("left_wrist", 18, -_Y, 0.2660),
    ("right_wrist", 19, -_Y, 0.2699),
)
NAMES = tuple(row[0] for row in _TABLE)
JOINT = {name: index for index, name in enumerate(NAMES)}
PARENTS = np.array([row[1] for row in _TABLE])
AXES = np.array([row[2] for row in _TABLE])
LENGTHS = np.array([row[3] for row in _TABLE])


def pair(part: str) -> list[int]:
    """The left and the right joint of a body part, such as "ankle"."""
    return [JOINT[f"left_{part}"], JOINT[f"right_{part}"]]


FEET = [JOINT[name] for name in ("left_ankle", "left_foot", "right_ankle", "right_foot")]
_OPPOSITE = [JOINT[n.replace("left", "right") if "left" in n else n.replace("right", "left")] for n in NAMES]
_RIGHT_LEG = [JOINT["right_knee"], JOINT["right_ankle"]]
# Row j marks the bones on the way from the pelvis to joint j.
_PATHS = np.linalg.inv(np.eye(len(NAMES)) - (PARENTS[:, None] == np.arange(len(NAMES))))[:, 1:].round()


def bones(joints: np.ndarray) -> np.ndarray:
    """The vector from its parent to each joint but the pelvis: (..., 21, 3)."""
    return joints[..., 1:, :] - joints.take(PARENTS[1:], axis=-2)


def assemble(root: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The inverse of `bones`, given the pelvis path (..., 3)."""
    return root[..., None, :] + _PATHS @ vectors


def with_lengths(joints: np.ndarray, lengths: Sequence[float] | np.ndarray) -> np.ndarray:
    """Joints (frames, 22, 3) whose 21 bones keep their directions and have these lengths. The pelvis stays."""
    vectors = bones(joints)
    return assemble(joints[:, 0], vectors * (lengths / np.linalg.norm(vectors, axis=-1).clip(min=1e-9))[..., None])


def mirror(joints: np.ndarray) -> np.ndarray:
    """The same walk with left and right exchanged."""
    return joints[..., _OPPOSITE, :] * np.array([-1, 1, 1], dtype=joints.dtype)


def body_scale(joints: np.ndarray) -> float:
    """The person's metres per metre of the uniform skeleton, from the right leg.

    HumanML3D measures the first frame. The median agrees with that for rigid bones, and is not misled by a depth
    camera, whose first frame is often 15% off.
    """
    leg = np.square(joints[:, _RIGHT_LEG] - joints[:, PARENTS[_RIGHT_LEG]]) @ np.ones(3)
    return float(np.sort(np.sqrt(leg).sum(axis=1))[len(leg) // 2] / LENGTHS[_RIGHT_LEG].sum())


def to_uniform(joints: np.ndarray) -> np.ndarray:
    """Give every bone its HumanML3D length, keeping its direction, and scale the pelvis path with the legs."""
    vectors = bones(joints)
    lengths = np.sqrt((vectors * vectors) @ np.ones(3))
    if lengths.min() < 1e-8:
        frame, bone = np.argwhere(lengths < 1e-8)[0]
        raise GaitError(f"{NAMES[bone + 1]} lies on {NAMES[PARENTS[bone + 1]]} in frame {frame}")
    return assemble(joints[:, 0] / body_scale(joints), vectors * (LENGTHS[1:] / lengths)[..., None])
