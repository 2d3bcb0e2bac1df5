"""Convolutional encoders and decoders on (batch, time, channels), built from matrix products.

Between the layers, time is the outermost axis in memory. Only the strides show it.
"""

from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.nn.dropout import Dropout
from gaitgen_ext.nn.hardware import to_autocast_dtype
from gaitgen_ext.nn.taps import ShiftedProducts, find_taps

FRAMES_PER_TOKEN = 4


class ConvConfig(Settings):
    network: Literal["strided", "patch"] = "strided"
    """`strided` is MoMask's. `patch` folds four frames into one step at once, and so does a fifth of the work."""
    width: PositiveInt = 512
    dilations: tuple[Annotated[int, Field(gt=0, le=1024)], ...] = (9, 3, 1)
    """One residual block each, in every stack."""
    dropout: float = Field(default=0.2, ge=0, lt=1)


class Conv(nn.Linear):
    """A zero-padded convolution over time that divides the length by `stride`. The weight is (out, taps * in)."""

    def __init__(self, inputs: int, outputs: int, taps: int = 3, stride: int = 1, dilation: int = 1) -> None:
        super().__init__(taps * inputs, outputs)
        self.taps, self.stride, self.dilation = taps, stride, dilation

    def forward(self, x: Tensor) -> Tensor:
        batch, steps = len(x), x.shape[1] // self.stride
        # A stride is a wider step: its frames lie side by side, as their taps do in the weight.
        rows = to_autocast_dtype(x.reshape(batch, steps, -1).transpose(0, 1).reshape(steps * batch, -1))
        if self.taps == self.stride:
            rows = super().forward(rows)
        else:
            taps = find_taps(steps, batch, rows.shape[1], self.in_features, self.dilation)
            rows = ShiftedProducts.apply(rows, self.weight, self.bias, taps)
        return rows.view(steps, batch, -1).transpose(0, 1)


class UpsamplingConv(Conv):
    """Nearest upsampling by 2 and then a convolution, with each tap applied once to the short sequence."""

    def forward(self, x: Tensor) -> Tensor:
        x, (before, own, after) = x.transpose(0, 1).contiguous(), self.weight.chunk(3, dim=1)
        left, centre, right = F.linear(x, before), F.linear(x, own, self.bias), F.linear(x, after)
        even = F.pad(left, (0, 0, 0, 0, 1, -1)) + centre + right
        odd = left + centre + F.pad(right, (0, 0, 0, 0, -1, 1))
        return torch.stack([even, odd], dim=1).flatten(0, 1).transpose(0, 1)


class _Unfold(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(len(x), x.shape[1] * FRAMES_PER_TOKEN, -1)


class ResidualBlock(nn.Module):
    def __init__(self, config: ConvConfig, dilation: int) -> None:
        super().__init__()
        self.conv1 = Conv(config.width, config.width, dilation=dilation)
        self.conv2 = Conv(config.width, config.width, taps=1)
        self.activation = nn.ReLU() if config.network == "strided" else nn.SiLU()
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.dropout(self.conv2(self.activation(self.conv1(self.activation(x)))), onto=x)


def _stack(config: ConvConfig) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(config, dilation) for dilation in config.dilations))


def encoder(config: ConvConfig, inputs: int, outputs: int) -> nn.Sequential:
    """(batch, frames, inputs) to (batch, frames / 4, outputs)."""
    width = config.width
    if config.network == "patch":
        fold = Conv(inputs, width, taps=2 * FRAMES_PER_TOKEN, stride=FRAMES_PER_TOKEN)
        return nn.Sequential(fold, _stack(config), Conv(width, outputs))
    halvings = (nn.Sequential(Conv(width, width, taps=4, stride=2), _stack(config)) for _ in range(2))
    return nn.Sequential(Conv(inputs, width), nn.ReLU(), *halvings, Conv(width, outputs))


def decoder(config: ConvConfig, inputs: int, outputs: int) -> nn.Sequential:
    """(batch, steps, inputs) to (batch, steps * 4, outputs)."""
    width = config.width
    if config.network == "patch":
        return nn.Sequential(Conv(inputs, width), _stack(config), Conv(width, FRAMES_PER_TOKEN * outputs), _Unfold())
    doublings = (nn.Sequential(_stack(config), UpsamplingConv(width, width)) for _ in range(2))
    return nn.Sequential(
        Conv(inputs, width), nn.ReLU(), *doublings, Conv(width, width), nn.ReLU(), Conv(width, outputs)
    )
