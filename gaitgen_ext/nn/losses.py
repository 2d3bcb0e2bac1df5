"""Losses on motion. The features here are not normalised."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gaitgen_ext.motion.features import POSITIONS, ROOT_HEIGHT, ROOT_STEP, ROTATIONS, YAW
from gaitgen_ext.motion.skeleton import JOINT

# Both ankles, spine3 and both feet, among joints 1-21. Unlike a list of indices, a slice needs no copy to a GPU.
_FEET = slice(JOINT["left_ankle"] - 1, JOINT["right_foot"])


def reverse_gradient(x: Tensor) -> Tensor:
    return 2 * x.detach() - x


def _frames(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The columns of each joint's rotation matrix, by Gram-Schmidt. Components come first: (3, rotations)."""
    first, second = features[..., ROTATIONS].reshape(-1, 6).T.contiguous().chunk(2)
    x = first * (first * first).sum(dim=0).clamp(min=1e-24).rsqrt()
    y = second - x * (x * second).sum(dim=0)
    y = y * (y * y).sum(dim=0).clamp(min=1e-24).rsqrt()
    return x, y, torch.linalg.cross(x, y, dim=0)


def geodesic(predicted: Tensor, true: Tensor) -> Tensor:
    """The mean angle between predicted and true joint rotations, in radians."""
    trace = torch.stack([(a * b).sum(dim=0) for a, b in zip(_frames(predicted), _frames(true), strict=True)]).sum(dim=0)
    return ((trace - 1) / 2).clamp(-1 + 1e-6, 1 - 1e-6).acos().mean()


def _local(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x, y, z = features[..., POSITIONS].unflatten(-1, (-1, 3)).unbind(-1)
    return x, y, z


def joint_error(predicted: Tensor, true: Tensor) -> Tensor:
    """The mean distance between pelvis-relative joints in metres, with the error in heading that has built up."""
    drift = F.pad(2 * (true - predicted)[:, :-1, YAW].cumsum(dim=1), (0, 0, 1, 0))
    (x, y, z), (tx, ty, tz) = _local(predicted), _local(true)
    dy = y - ty - (predicted[..., ROOT_HEIGHT] - true[..., ROOT_HEIGHT])
    dx, dz = x * drift.cos() + z * drift.sin() - tx, z * drift.cos() - x * drift.sin() - tz
    return (dx.square() + dy.square() + dz.square() + 1e-8).sqrt().mean()


def foot_steps(features: Tensor) -> Tensor:
    """How far ankles and toes move over the ground from frame to frame, in metres: (batch, frames - 1, 4, 2)."""
    feet = features[..., POSITIONS].unflatten(-1, (-1, 3))[:, :, _FEET, ::2]
    feet = torch.cat([feet[:, :, :2], feet[:, :, -2:]], dim=2)
    return feet.diff(dim=1) + features[:, :-1, None, ROOT_STEP]


def stride_signal(features: Tensor) -> Tensor:
    """How far the left ankle is ahead of the right, less its mean: (batch, frames)."""
    _, _, z = _local(features)
    ahead = z[..., JOINT["left_ankle"] - 1] - z[..., JOINT["right_ankle"] - 1]
    return ahead - ahead.mean(dim=1, keepdim=True)
