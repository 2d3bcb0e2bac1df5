"""Fit SMPL parameters to a walk's joints, and write them as AMASS does."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from gaitgen_ext.formats.smpl import OFFSETS, model_offsets
from gaitgen_ext.motion.rotations import CHILDREN, solve, to_local, to_quaternions, unit
from gaitgen_ext.motion.skeleton import PARENTS, bones

_BETAS = 10
_SHAPE_PRIOR = 0.005
"""The error in bone length, in metres, that is worth one standard deviation of body shape."""
_MESH_BATCH = 64
_PELVIS_GROUP = [0, *CHILDREN[0]]


@dataclass(frozen=True)
class SmplFit:
    poses: np.ndarray
    """(T, 72) axis-angle. The hands' are zero."""
    trans: np.ndarray
    betas: np.ndarray
    joints: np.ndarray
    """(T, 22, 3): what forward kinematics returns."""
    gender: str
    """Of the model that `betas` belong to."""


def fit_shape(joints: np.ndarray, model: Any) -> np.ndarray:
    """The betas that give a loaded model the walk's bone lengths."""
    lengths = np.median(np.linalg.norm(bones(joints), axis=-1), axis=0)
    plain = model_offsets(model)[1:]
    changes = np.stack([model_offsets(model, beta)[1:] - plain for beta in np.eye(model.num_betas)], axis=-1)

    def errors(betas: np.ndarray) -> np.ndarray:
        return np.concatenate([np.linalg.norm(plain + changes @ betas, axis=-1) - lengths, _SHAPE_PRIOR * betas])

    return least_squares(errors, np.zeros(model.num_betas)).x


def fit_smpl(joints: np.ndarray, fps: float, model: Any = None) -> SmplFit:
    """The parameters for a loaded model, or else for `OFFSETS`, whose pelvis is at the origin.

    The uniform skeleton keeps the bone directions of a walk that came from SMPL but not its bone lengths. Each bone
    therefore aims at its joint from wherever the bone before it ended, and the pelvis gives way by the mean error.
    """
    betas = np.zeros(_BETAS) if model is None else fit_shape(joints, model)
    offsets = OFFSETS if model is None else model_offsets(model, betas)
    goals = joints.astype(np.float64)
    for _ in range(2):
        turns, reached = solve(goals, offsets, fps, rigid=True)
        shift = (joints - reached).mean(axis=1, keepdims=True)
        goals[:, _PELVIS_GROUP] += shift
    # The root's vector grows past a half turn, instead of flipping when the walk turns. The others stay short.
    quaternions = to_quaternions(to_local(turns, PARENTS))
    quaternions[:, 1:] *= np.copysign(1, quaternions[:, 1:, 3:])
    axes, cosines = quaternions[..., :3], quaternions[..., 3:]
    poses = (unit(axes) * 2 * np.arctan2(np.linalg.norm(axes, axis=-1, keepdims=True), cosines)).reshape(
        len(joints), -1
    )
    reached, gender = reached + shift, "neutral" if model is None else model.gender
    return SmplFit(np.pad(poses, ((0, 0), (0, 6))), reached[:, 0] - offsets[0], betas, reached, gender)


def write_smpl(path: Path, fit: SmplFit, fps: float, details: dict[str, Any]) -> None:
    known = {key: value for key, value in details.items() if value is not None}
    np.savez(path, poses=fit.poses, trans=fit.trans, betas=fit.betas, gender=fit.gender, mocap_framerate=fps, **known)


def smpl_vertices(fit: SmplFit, model: Any) -> Iterator[np.ndarray]:
    """Each frame's mesh from smplx, with its pose-dependent corrections."""
    import torch

    for start in range(0, len(fit.poses), _MESH_BATCH):
        poses, trans = (torch.tensor(part[start : start + _MESH_BATCH]).float() for part in (fit.poses, fit.trans))
        betas = torch.tensor(fit.betas).float().expand(len(poses), -1)
        yield from model(betas=betas, global_orient=poses[:, :3], body_pose=poses[:, 3:], transl=trans).vertices.numpy()
