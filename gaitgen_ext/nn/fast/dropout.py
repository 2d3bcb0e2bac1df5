"""Dropout that keeps one byte a value for the backward pass.

On a CPU, PyTorch's own spends most of its time on the draw, so there NumPy draws 16 bits a value.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn


class _Masked(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, keep: Tensor, scale: float, onto: Tensor | None) -> Tensor:
        ctx.save_for_backward(keep)
        ctx.scale, out = scale, keep.to(x.dtype)
        return torch.addcmul(x.new_zeros(()) if onto is None else onto, x, out, value=scale, out=out)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        out = ctx.saved_tensors[0].to(grad.dtype)
        torch.addcmul(grad.new_zeros(()), grad, out, value=ctx.scale, out=out)
        return out, None, None, grad if ctx.needs_input_grad[3] else None


def _draw_mask(x: Tensor, rate: float) -> Tensor:
    """Bytes laid out in memory as `x` is. PyTorch's generator gives the seed, so it alone fixes the result."""
    keep, size = torch.empty_like(x, dtype=torch.bool), x.numel()
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-size // 4))
    np.greater_equal(words.view(np.uint16)[:size], round(rate * 2**16), out=keep.as_strided((size,), (1,)).numpy())
    return keep.view(torch.uint8)


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    def forward(self, x: Tensor, onto: Tensor | None = None) -> Tensor:
        """What is left of `x`, added to `onto` if that is given."""
        if self.active and x.is_cpu:
            return _Masked.apply(x, _draw_mask(x, self.rate), 1 / (1 - self.rate), onto)
        x = F.dropout(x, self.rate) if self.active else x
        return x if onto is None else onto + x
