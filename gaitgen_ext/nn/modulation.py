"""Shifting and scaling a sequence by a pathology, and undoing that. A pathology of zero changes nothing."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaitgen_ext.nn.hardware import gather_across
from gaitgen_ext.nn.pooling import mean_and_spread

CLASS_MOMENT_RATE = 0.005


class Modulation(nn.Module):
    def shift_and_gain(self, pathology: Tensor) -> tuple[Tensor, Tensor]:
        """Per channel, for (batch, 1, dim)."""
        raise NotImplementedError

    def add(self, x: Tensor, pathology: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            shift, gain = self.shift_and_gain(pathology)
        return torch.addcmul(shift, x.float(), gain)

    def remove(self, x: Tensor, pathology: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            shift, gain = self.shift_and_gain(pathology)
        return (x - shift) / gain


class LearnedModulation(Modulation):
    def __init__(self, dim: int, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2 * channels, dim))

    def shift_and_gain(self, pathology: Tensor) -> tuple[Tensor, Tensor]:
        shift, log_gain = F.linear(pathology, self.weight).chunk(2, dim=-1)
        return shift, (2 * torch.tanh(log_gain / 2)).exp()


class ClassModulation(Modulation):
    """From class weights. `remove` leaves every class with the neutral class's running mean and spread.

    The decoder adds back exactly what was removed. So unlike an adversary, this costs the reconstruction nothing.
    """

    sums: Tensor
    neutral: Tensor

    def __init__(self, neutral: Tensor, channels: int) -> None:
        """`neutral` weights the classes whose moments all others are brought to."""
        super().__init__()
        self.register_buffer("neutral", neutral / neutral.sum(), persistent=False)
        start = torch.cat([torch.zeros(channels), torch.ones(channels + 1)])
        self.register_buffer("sums", 1e-4 * start.repeat(len(neutral), 1))

    @torch.no_grad()
    def track(self, x: Tensor, labels: Tensor) -> None:
        moments, labels = gather_across(F.pad(mean_and_spread(x.float()), (0, 1), value=1)), gather_across(labels)
        with torch.autocast(x.device.type, enabled=False):
            self.sums.lerp_(labels.T @ moments, CLASS_MOMENT_RATE * labels.any(dim=0)[:, None])

    def shift_and_gain(self, pathology: Tensor) -> tuple[Tensor, Tensor]:
        means, spreads = (self.sums[:, :-1] / self.sums[:, -1:]).chunk(2, dim=1)
        centre, logs = self.neutral @ means, spreads.log()
        gain = (pathology @ (logs - self.neutral @ logs)).exp()
        return centre + pathology @ (means - centre) - gain * centre, gain
