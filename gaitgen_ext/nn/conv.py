"""Convolutional encoders and decoders on (batch, time, channels)."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.nn.fast.convolution import Conv, UpsamplingConv
from gaitgen_ext.nn.fast.dropout import Dropout

FRAMES_PER_TOKEN = 4


class ConvConfig(Settings):
    network: Literal["strided", "patch"] = "strided"
    """`strided` is MoMask's. `patch` folds four frames into one step at once, and so does a fifth of the work."""
    width: PositiveInt = 512
    dilations: tuple[Annotated[int, Field(gt=0, le=1024)], ...] = (9, 3, 1)
    """One residual block each, in every stack."""
    dropout: float = Field(default=0.2, ge=0, lt=1)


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
