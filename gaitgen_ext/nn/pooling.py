"""Networks that read a whole sequence and return one vector."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from gaitgen_ext.nn.conv import FRAMES_PER_TOKEN, Conv
from gaitgen_ext.nn.hardware import gather_across

POOL_WIDTH = 64


def mean_and_spread(x: Tensor) -> Tensor:
    """Each channel's mean and standard deviation over time: (batch, 2 * channels)."""
    mean = x.mean(dim=1, keepdim=True)
    return torch.cat([mean[:, 0], ((x - mean).square().mean(dim=1) + 1e-4).sqrt()], dim=1)


class AttentionPool(nn.Module):
    """The paper's classifier and adversary: self-attention, a mean over time, and a linear layer."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, 4 if width % 4 == 0 else 1, batch_first=True)
        self.out = nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.attention(x, x, x, need_weights=False)[0].mean(dim=1))


class MomentPool(nn.Module):
    """An MLP on the moments of a sequence and of its convolved features, standardised by running statistics."""

    moments: Tensor

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        pooled = 2 * (inputs + width)
        self.conv = Conv(inputs, width, taps=FRAMES_PER_TOKEN, stride=FRAMES_PER_TOKEN)
        self.mlp = nn.Sequential(nn.Linear(pooled, 2 * width), nn.SiLU(), nn.Linear(2 * width, outputs))
        self.register_buffer("moments", torch.stack([torch.zeros(pooled), torch.ones(pooled)]))

    def forward(self, x: Tensor, track: bool = True) -> Tensor:
        pooled = torch.cat([mean_and_spread(x.float()), mean_and_spread(F.silu(self.conv(x)).float())], dim=1)
        if self.training and track:
            seen = gather_across(pooled)
            self.moments.lerp_(torch.stack([seen.mean(dim=0), seen.square().mean(dim=0)]), 0.02)
        mean, square = self.moments.clone()
        return self.mlp((pooled - mean) * ((square - mean.square()).clamp(min=0) + 1e-3).rsqrt())

    def frozen(self, x: Tensor) -> Tensor:
        """The output, with gradients for `x` alone."""
        weights = {name: weight.detach() for name, weight in self.named_parameters()}
        return functional_call(self, weights, (x, False))
