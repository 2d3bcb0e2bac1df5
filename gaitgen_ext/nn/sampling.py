"""Drawing tokens, and how many stay masked at each step."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor

from gaitgen_ext.core.settings import Settings


class SamplerConfig(Settings):
    steps: int = Field(default=10, gt=0, le=1000)
    schedule: Literal["cosine", "linear", "by_length"] = "cosine"
    """`by_length` is MMM's: a cosine that takes all the steps only for a walk of 49 tokens."""
    order_noise: NonNegativeFloat = 0.0
    """Gumbel noise on the log confidence that decides which tokens stay. 0 keeps the likeliest, which narrows walks."""
    guidance: float = Field(default=4.0, ge=0, le=1000)
    """1 is the conditional model alone, in half the time."""
    residual_guidance: float = Field(default=5.0, ge=0, le=1000)
    temperature: float = Field(default=1.0, ge=1e-6, le=1e6)
    residual_temperature: float = Field(default=1.0, ge=1e-6, le=1e6)
    top_k: PositiveInt | None = None
    residual_top_k: PositiveInt | None = None
    guided_steps: NonNegativeInt | None = None
    """Guide only this many first steps, and take the others in half the time. None guides all."""
    refresh_at: tuple[NonNegativeInt, ...] | None = None
    """Run all tokens only at step 0 and at these. Other steps run those that they or the step before settle."""
    int8: bool = False
    """On an x86 CPU, run the transformers' large products in 8-bit integers. It pays for wide networks."""

    def guidance_at(self, step: int) -> float:
        return self.guidance if self.guided_steps is None or step < self.guided_steps else 1

    def refreshes(self, step: int) -> bool:
        return self.refresh_at is None or step in (0, *self.refresh_at)

    def masked(self, free: np.ndarray) -> np.ndarray:
        """How many of each walk's `free` tokens each step draws: (steps, walks)."""
        step = np.arange(self.steps)[:, None]
        if self.schedule == "by_length":
            progress = np.minimum(1, step / np.maximum(1, np.round(self.steps * free / 49)))
            counts = np.floor(free * np.cos(np.pi / 2 * progress))
        else:
            progress = step / self.steps
            counts = np.round(free * (np.cos(np.pi / 2 * progress) if self.schedule == "cosine" else 1 - progress))
        return np.minimum(np.maximum(counts, 1), free).astype(np.int64)


def draw(logits: Tensor, uniform: Tensor, top_k: int | None = None) -> Tensor:
    """One index per row, from the softmax of its `top_k` largest logits. It needs one random number a row."""
    if top_k is not None and top_k < logits.shape[1]:
        kept, indices = logits.topk(top_k, dim=1)
        return indices.gather(1, draw(kept, uniform)[:, None])[:, 0]
    cumulative = logits.float().softmax(dim=1).cumsum(dim=1)
    drawn = torch.searchsorted(cumulative, (1 - uniform[:, None]) * cumulative[:, -1:])[:, 0]
    return drawn.clamp_(max=logits.shape[1] - 1)  # NaN sorts past the end, and must reach the loss to be reported
