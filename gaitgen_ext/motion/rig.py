"""A walk as an animated bone hierarchy, which is what BVH and glTF store."""

from dataclasses import dataclass

import numpy as np

from gaitgen_ext.motion import skeleton
from gaitgen_ext.motion.rotations import BRANCHES, arc, solve, to_local, unit
from gaitgen_ext.motion.skeleton import bones

# One rotation cannot point three bones, and in Kinect or generated walks they do move against each other. So each
# bone of the pelvis and the chest turns on a helper of its own, which sits at its parent.
_HELPED = np.flatnonzero(np.isin(skeleton.PARENTS, BRANCHES))
_HELPERS = len(skeleton.NAMES) + np.arange(len(_HELPED))
NAMES = (*skeleton.NAMES, *(f"to_{skeleton.NAMES[joint]}_helper" for joint in _HELPED))
"""The skeleton's joints in their usual order, then the helpers."""
PARENTS = np.concatenate([skeleton.PARENTS, skeleton.PARENTS[_HELPED]])
PARENTS[_HELPED] = _HELPERS
TOLERANCE = 0.01
"""The mean distance, in metres, by which a file's joints may miss the walk's."""

_BONE_OF_JOINTS = bones(np.eye(len(skeleton.NAMES)))
_SHARED_ENDS = _BONE_OF_JOINTS @ _BONE_OF_JOINTS.T


@dataclass(frozen=True)
class Rig:
    fps: float
    offsets: np.ndarray
    """(28, 3): each joint from its parent in the rest pose. The root's is zero."""
    rotations: np.ndarray
    """(T, 28, 3, 3), relative to the parent. They are all identity in the rest pose."""
    translations: dict[int, np.ndarray]
    """(T, 3) in place of the offset: for the root, and for every joint where bones of fixed length will not do."""
    joints: np.ndarray
    """(T, 22, 3): what forward kinematics returns."""
    turns: np.ndarray
    """(T, 22, 3, 3): those joints' rotations in the world."""


def build_rig(joints: np.ndarray, fps: float, rest: np.ndarray) -> Rig:
    """Animate a skeleton whose bones lie along `rest` (22, 3) and have the walk's median lengths."""
    joints = joints.astype(np.float64)
    measured = np.linalg.norm(bones(joints), axis=-1)
    lengths = np.maximum(np.median(measured, axis=0), 1e-4)
    offsets = np.zeros((len(NAMES), 3))
    offsets[1 : len(rest)] = unit(rest[1:]) * lengths[:, None]
    fitted = joints if np.abs(measured - lengths).max() < 1e-4 else _with_lengths(joints, lengths)
    stretches = np.linalg.norm(fitted - joints, axis=-1).mean() > 0.9 * TOLERANCE
    if stretches:
        fitted = joints

    turns, _ = solve(fitted, offsets, fps, rigid=False)
    parents = turns[:, skeleton.PARENTS[_HELPED]]
    aims = np.vecdot(parents.mT, unit(bones(fitted)[:, _HELPED - 1, None]))
    helpers = parents @ arc(unit(offsets[_HELPED]), aims)
    translations = {0: fitted[:, 0]}
    if stretches:
        translations |= {joint: np.outer(size, unit(offsets[joint])) for joint, size in enumerate(measured.T, start=1)}
    rotations = to_local(np.concatenate([turns, helpers], axis=1), PARENTS)
    return Rig(fps, offsets, rotations, translations, fitted, turns)


def _with_lengths(joints: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The nearest poses whose bones have the given lengths. A model's bones wobble; this shares out the error."""
    fitted = joints
    for _ in range(2):
        along = unit(bones(fitted))
        missing = lengths - np.vecdot(bones(joints), along)
        coupling = _SHARED_ENDS * (along @ along.mT) + 1e-9 * np.eye(len(lengths))
        fitted = joints + _BONE_OF_JOINTS.T @ (np.linalg.solve(coupling, missing[..., None]) * along)
    return skeleton.assemble(fitted[:, 0], unit(bones(fitted)) * lengths[:, None])
