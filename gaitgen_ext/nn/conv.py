"""Convolutional encoders and decoders on (batch, time, channels), built from matrix products."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.nn.dropout import Dropout

FRAMES_PER_TOKEN = 4


class ConvConfig(Settings):
    network: Literal["strided", "patch"] = "strided"
    """`strided` is MoMask's. `patch` folds four frames into one step at once, and so does a fifth of the work."""
    width: PositiveInt = 512
    dilations: tuple[PositiveInt, ...] = (9, 3, 1)
    """One residual block each, in every stack."""
    dropout: float = Field(0.2, ge=0, lt=1)


class Conv(nn.Linear):
    """A zero-padded convolution over time that divides the length by `stride`. The weight is (out, taps * in)."""

    def __init__(self, inputs: int, outputs: int, taps: int = 3, stride: int = 1, dilation: int = 1) -> None:
        super().__init__(taps * inputs, outputs)
        self.taps, self.stride, self.dilation = taps, stride, dilation

    def forward(self, x: Tensor) -> Tensor:
        if self.taps == 1:
            return super().forward(x)
        margin = self.dilation * (self.taps - self.stride) // 2
        padded, span = F.pad(x, (0, 0, margin, margin)), x.shape[1] - self.stride + 1
        starts = range(0, self.taps * self.dilation, self.dilation)
        return super().forward(torch.cat([padded[:, at : at + span : self.stride] for at in starts], dim=-1))


class UpsamplingConv(Conv):
    """Nearest upsampling by 2 and then a convolution, with each tap applied once to the short sequence."""

    def forward(self, x: Tensor) -> Tensor:
        before, own, after = self.weight.chunk(3, dim=1)
        left, centre, right = F.linear(x, before), F.linear(x, own, self.bias), F.linear(x, after)
        even = F.pad(left[:, :-1], (0, 0, 1, 0)) + centre + right
        odd = left + centre + F.pad(right[:, 1:], (0, 0, 0, 1))
        return torch.stack([even, odd], dim=2).flatten(1, 2)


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
        return x + self.dropout(self.conv2(self.activation(self.conv1(self.activation(x)))))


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
