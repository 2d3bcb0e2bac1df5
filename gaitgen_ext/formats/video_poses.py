"""Joints that a pose estimator gives in a picture's coordinates rather than in metres."""

from dataclasses import replace

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.recording import Recording
from gaitgen_ext.motion.anatomy import norm, typical
from gaitgen_ext.motion.skeleton import LENGTHS, pair

_HUMAN36M_PARENTS = [0, 0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15]
_HUMAN36M_KNEES, _HUMAN36M_ANKLES = [2, 5], [3, 6]
_MEDIAPIPE_HIPS, _MEDIAPIPE_ANKLES = [23, 24], [27, 28]


def out_of_picture(take: Recording) -> Recording:
    """The take as it is, unless its points are MotionBERT's or MediaPipe's in a picture."""
    points = take.motion
    if not isinstance(points, np.ndarray) or points.ndim != 3 or not len(points):
        return take
    if points.shape[1] == 33 and _is_mediapipe_picture(points):
        raise GaitError("its landmarks are shares of a picture's width and height; save pose_world_landmarks instead")
    if take.points or points.shape[1] != 17 or not _is_motionbert(points):
        return take
    remark = "a picture's coordinates: given an average body's size, and a path from its steps alone"
    return replace(take, motion=_on_the_spot(points), remarks=[remark], details={**take.details, "scale": 1.0})


def _is_mediapipe_picture(points: np.ndarray) -> bool:
    """Such landmarks lie between 0 and 1 with y down, and their depth is measured from the hips."""
    hips, ankles = (typical(np.abs(points[:, two].mean(axis=1))) for two in (_MEDIAPIPE_HIPS, _MEDIAPIPE_ANKLES))
    down = typical(points[:, _MEDIAPIPE_HIPS[0], 1]) > 0.05 and hips[1] < ankles[1] < 1.2
    return bool(down and 0 < hips[0] < 1 and hips[2] < 0.01)


def _is_motionbert(points: np.ndarray) -> bool:
    """MotionBERT starts the root at a depth of exactly 0 and keeps it near that, with y down."""
    legs = points[:, _HUMAN36M_ANKLES] - points[:, :1]
    flat = points[0, 0, 2] == 0 and np.abs(points[:, 0, 2]).max() < norm(legs).mean() / 2
    return bool(flat and points[0, 0, :2].all() and legs[..., 1].mean() > norm(legs).mean() / 2)


def _on_the_spot(points: np.ndarray) -> np.ndarray:
    """Human3.6M's joints around the root, with bones of fixed length. In a picture, whoever comes nearer grows."""
    bones = points - points[:, _HUMAN36M_PARENTS].astype(float)
    lengths = norm(bones).clip(min=1e-9)
    shares = typical(lengths / lengths.sum(axis=1, keepdims=True))
    size = LENGTHS[pair("knee") + pair("ankle")].sum() / shares[_HUMAN36M_KNEES + _HUMAN36M_ANKLES].sum()
    joints = bones * (size * shares / lengths)[..., None]
    for joint, parent in enumerate(_HUMAN36M_PARENTS[1:], start=1):
        joints[:, joint] += joints[:, parent]
    return joints
