"""Keys and values that are kept between the steps of sampling, so that a step can run on a few rows alone.

The rows that a pass leaves out keep the keys and values of their last pass. So this is an approximation.
"""

import numpy as np
from torch import Tensor, nn

from gaitgen_ext.nn.attention import attend, self_attention
from gaitgen_ext.nn.dropout import Dropout
from gaitgen_ext.nn.packing import Packing


class Memory:
    def __init__(self) -> None:
        self.counts: np.ndarray | None = None
        """How many rows of each walk the next pass runs. None runs them all."""
        self._kept: dict[nn.Module, Tensor] = {}

    def repeat(self, copies: int) -> None:
        """Let each sequence stand for `copies` in a row."""
        self._kept = {block: kept.repeat_interleave(copies, dim=0) for block, kept in self._kept.items()}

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
