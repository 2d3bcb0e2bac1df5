"""Keys and values that are kept between the steps of sampling, so that a step can run on a few rows alone.

The rows that a pass leaves out keep the keys and values of their last pass. So this is an approximation.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gaitgen_ext.nn.fast.attention import attend, self_attention
from gaitgen_ext.nn.fast.dropout import Dropout
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.sampling import MaskedDecoding


class KVCache:
    def __init__(self) -> None:
        self.counts: np.ndarray | None = None
        """How many rows of each walk the next pass runs. None runs them all."""
        self._kept: dict[nn.Module, Tensor] = {}

    def begin(self, packing: Packing, rows: Tensor) -> bool:
        """Whether this pass runs on `rows` alone. They lie sequence after sequence."""
        if self.counts is not None:
            # A guided pass holds each walk twice, with its label first.
            self._few = Packing(np.resize(self.counts, len(packing.lengths)), packing.device)
            self._slots, self._mask = packing.slots[rows], packing.mask(packing.lengths)
        return self.counts is not None

    def attention(self, block: nn.Module, qkv: Tensor, packing: Packing, dropout: Dropout) -> Tensor:
        """`self_attention` for the rows of this pass."""
        if self.counts is None:
            self._kept[block] = packing.pad(qkv[:, 1:]).contiguous()
            return self_attention(qkv, packing, dropout)
        kept = self._kept[block][: len(packing.lengths)]
        kept.flatten(0, 1).index_copy_(0, self._slots, qkv[:, 1:])
        key, value = kept.unbind(2)
        return self._few.unpad(attend(self._few.pad(qkv[:, 0]), key, value, self._mask, dropout))


class CachedDecoding(MaskedDecoding):
    """Only step 0 and those of `refresh_at` are whole steps. The others keep the last whole step's order of tokens."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.cache, self.whole_steps = KVCache(), {0, *(self.sampler.refresh_at or ())}
        self.logits = partial(self.logits, cache=self.cache)

    def is_wasted(self, step: int) -> bool:
        return super().is_wasted(step) and (step + 1 in self.whole_steps or not self.counts[step].any())

    def step(self, step: int, token_noise: Tensor, order_noise: Tensor) -> None:
        if step in self.whole_steps:
            self.cache.counts = None
            super().step(step, token_noise, order_noise)
            return
        # Run the tokens that this step settles, and those that the step before settled, whose keys have changed.
        before, after = self.counts[step - 1], self.counts[step + 1]
        if self.is_wasted(step) or (before == after).all():
            return
        self.ids.index_fill_(0, self.least_confident(self.counts[step]), self.mask)
        rows, self.cache.counts = self.least_confident(before, skip=after), before - after
        drawn, _ = self.draw(step, rows, token_noise)
        self.ids[rows] = torch.where(self.ids[rows] == self.mask, drawn + self.first_id[rows], self.ids[rows])
