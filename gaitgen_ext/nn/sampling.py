"""Masked decoding: its settings, its step, and how a token is drawn."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.vocabulary import Sequences, Vocabulary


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


class MaskedDecoding:
    """The first-layer ids of a batch of walks while they are drawn. Tensors have one row for each token."""

    def __init__(
        self,
        logits: Callable[..., Tensor],
        vocabulary: Vocabulary,
        sequences: Sequences,
        labels: Tensor,
        sampler: SamplerConfig,
    ) -> None:
        """`logits` is `MaskTransformer.logits`."""
        device, free = labels.device, sequences.ids[:, 0] == vocabulary.mask
        self.logits, self.labels, self.sampler, self.mask = logits, labels, sampler, vocabulary.mask
        self.packing = Packing(sequences.lengths, device)
        self.ids, self.stream = put(sequences.ids[:, 0].copy(), device), put(sequences.stream, device)
        self.first_id = put(vocabulary.offsets[sequences.stream], device)  # of each row's stream
        self.confidence = put(np.where(free, 0, np.inf).astype(np.float32), device)  # infinite once it is settled
        # How many of each walk's tokens each step draws, and none after the last: (steps + 1, walks).
        self.counts = np.pad(sampler.masked(np.bincount(self.packing.owner, free)), ((0, 1), (0, 0)))

    def step(self, step: int, token_noise: Tensor, order_noise: Tensor) -> None:
        """Mask each walk's least confident tokens and draw them again. The noises are uniform numbers."""
        if self.is_wasted(step):
            return
        rows = self.least_confident(self.counts[step])
        self.ids.index_fill_(0, rows, self.mask)
        drawn, logits = self.draw(step, rows, token_noise)
        self.ids[rows] = drawn + self.first_id[rows]
        log_probability = -F.cross_entropy(logits, drawn, reduction="none")
        gumbel = -torch.log(-torch.log(order_noise[rows].clamp(min=1e-20)))
        self.confidence.fill_(np.inf)
        self.confidence[rows] = log_probability + self.sampler.order_noise * gumbel

    def draw(self, step: int, rows: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """A code for each of `rows`, numbered within its stream, and the guided logits that it was drawn from."""
        logits = self.logits(
            self.ids, self.packing, self.labels, rows, self.stream[rows], self.sampler.guidance_at(step)
        )
        return draw(logits / self.sampler.temperature, noise[rows], self.sampler.top_k), logits

    def is_wasted(self, step: int) -> bool:
        """Whether the next step would draw all of this step's tokens again."""
        return bool((self.counts[step] == self.counts[step + 1]).all())

    def least_confident(self, counts: np.ndarray, skip: np.ndarray | int = 0) -> Tensor:
        """The rows of each walk's `counts` least confident tokens, without the first `skip` of them."""
        packing, ranks = self.packing, np.arange(self.packing.longest)[:, None]
        order = packing.pad(self.confidence, np.inf).argsort(dim=1, stable=True)
        walk, rank = np.nonzero(((skip <= ranks) & (ranks < counts)).T)  # on the host, so no GPU is waited for
        places = order.flatten()[put(walk * packing.longest + rank, packing.device)]
        return places + put(packing.starts[walk], packing.device)


def draw(logits: Tensor, uniform: Tensor, top_k: int | None = None) -> Tensor:
    """One index per row, from the softmax of its `top_k` largest logits. It needs one random number a row."""
    if top_k is not None and top_k < logits.shape[1]:
        kept, indices = logits.topk(top_k, dim=1)
        return indices.gather(1, draw(kept, uniform)[:, None])[:, 0]
    cumulative = logits.float().softmax(dim=1).cumsum(dim=1)
    drawn = torch.searchsorted(cumulative, (1 - uniform[:, None]) * cumulative[:, -1:])[:, 0]
    return drawn.clamp_(max=logits.shape[1] - 1)  # NaN sorts past the end, and must reach the loss to be reported
