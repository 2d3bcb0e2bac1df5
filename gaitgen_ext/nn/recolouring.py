"""Giving every class's latent the neutral class's mean and covariance, and undoing that.

A gait shows in how channels move together, such as a pelvis that drops on one step, as much as in each one's range.
"""

import torch
from torch import Tensor, nn

from gaitgen_ext.nn.hardware import gather_across
from gaitgen_ext.nn.modulation import CLASS_MOMENT_RATE

_RIDGE = 0.01
"""The fraction of the mean variance that every direction is given, so that none is stretched without bound."""
_ITERATIONS = 40
"""Each multiplies a small singular value by 1.5, so these reach one that is a millionth of the largest."""


def transport(source: Tensor, targets: Tensor) -> Tensor:
    """The linear maps that take the covariance `source` to each of the `targets`, and move points least in doing so.

    With the Cholesky factors L of the source and R of a target, the map is R U L^-1, where U is the rotation nearest to
    R^T L. Newton-Schulz iteration finds U by products alone, whereas `eigh` or `svd` would wait for a GPU.
    """
    lower, target_lower = torch.linalg.cholesky_ex(source).L, torch.linalg.cholesky_ex(targets).L
    rotation = target_lower.mT @ lower
    rotation = rotation / torch.linalg.matrix_norm(rotation, keepdim=True)
    for _ in range(_ITERATIONS):
        rotation = torch.baddbmm(rotation, rotation, rotation.mT @ rotation, beta=1.5, alpha=-0.5)
    return torch.linalg.solve_triangular(lower, target_lower @ rotation, upper=False, left=False)


class ClassRecolouring(nn.Module):
    """`ClassModulation` with a matrix in the place of its gain. Class weights of zero change nothing."""

    neutral: Tensor
    seen: Tensor
    means: Tensor
    covariances: Tensor
    maps: Tensor

    def __init__(self, neutral: Tensor, channels: int) -> None:
        super().__init__()
        classes = len(neutral)
        self.register_buffer("neutral", neutral / neutral.sum(), persistent=False)
        self.register_buffer("seen", torch.full((classes,), 1e-4))
        self.register_buffer("means", torch.zeros(classes, channels))
        self.register_buffer("covariances", torch.eye(channels).repeat(classes, 1, 1))
        self.register_buffer("maps", self.covariances.clone())

    @torch.no_grad()
    def track(self, x: Tensor, labels: Tensor) -> None:
        """Covariances are taken within each sequence, so differences between people are not part of them."""
        x, labels = gather_across(x.float()), gather_across(labels)
        with torch.autocast(x.device.type, enabled=False):
            counts, mean = labels.sum(dim=0), x.mean(dim=1, keepdim=True)
            self.seen.lerp_(counts, CLASS_MOMENT_RATE * (counts > 0))
            weights, rates = labels / counts.clamp(min=1), CLASS_MOMENT_RATE * counts / self.seen
            self.means.lerp_(weights.T @ mean[:, 0], rates[:, None])
            own = (x - mean).mT @ (x - mean) / x.shape[1]
            self.covariances.lerp_(torch.tensordot(weights.T, own, 1), rates[:, None, None])
            ridge = (_RIDGE * self.covariances.diagonal(dim1=1, dim2=2).mean()).clamp(min=1e-8)
            widened = self.covariances + ridge * self._identity()
            self.maps.copy_(transport(torch.tensordot(self.neutral, widened, 1), widened))

    def _identity(self) -> Tensor:
        return torch.eye(self.means.shape[1], device=self.means.device)

    def _effect(self, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The neutral mean, and for (batch, 1, classes) `weights` the mean and the map that they ask for."""
        weights, centre, identity = weights.detach(), self.neutral @ self.means, self._identity()
        maps = identity + torch.tensordot(weights[:, 0], self.maps - identity, 1)
        return centre, centre + weights @ (self.means - centre), maps

    def add(self, x: Tensor, weights: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            centre, mean, maps = self._effect(weights)
            return torch.baddbmm(mean, x.float() - centre, maps)

    def remove(self, x: Tensor, weights: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            centre, mean, maps = self._effect(weights)
            return torch.baddbmm(centre, x.float() - mean, torch.linalg.inv_ex(maps).inverse)
