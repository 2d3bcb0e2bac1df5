"""`nn.Conv1d` on (batch, time, channels), as one matrix product per shift.

With time as the outermost axis in memory, a shifted sequence is a slice of the same matrix. So nothing is padded or
unfolded, and no product is spent on the zeros beyond a sequence's ends.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaitgen_ext.nn.fast.linear import linear
from gaitgen_ext.nn.fast.products import add_product, product, suits_onednn
from gaitgen_ext.nn.hardware import to_autocast_dtype


class Tap(NamedTuple):
    """`outputs` rows get the `columns` of the weight times the `channels` of the `inputs` rows."""

    outputs: slice
    inputs: slice
    channels: slice
    columns: slice


def find_taps(steps: int, batch: int, channels: int, columns: int, dilation: int) -> list[Tap]:
    """For a weight whose columns are centred on a step's own channels. The unshifted tap comes first."""
    side, rows, taps = (columns - channels) // 2, steps * batch, []
    reach = min(-(-side // channels), (steps - 1) // dilation)
    for shift in sorted(range(-reach, reach + 1), key=abs):
        start, moved = side + shift * channels, shift * dilation * batch
        first, last = max(0, -start), min(channels, columns - start)
        outputs, inputs = (slice(max(0, by), rows + min(0, by)) for by in (-moved, moved))
        taps.append(Tap(outputs, inputs, slice(first, last), slice(start + first, start + last)))
    return taps


class ShiftedProducts(torch.autograd.Function):
    """It computes in the type of `x` (steps * batch, channels)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, taps: list[Tap], onednn: bool) -> Tensor:
        parts = [weight[:, tap.columns].to(x.dtype) for tap in taps]
        out = product(x, parts[0].T, onednn, bias.to(x.dtype))
        for tap, part in zip(taps[1:], parts[1:], strict=True):
            add_product(out[tap.outputs], x[tap.inputs, tap.channels], part.T, onednn)
        ctx.save_for_backward(x, weight)
        ctx.taps, ctx.parts, ctx.onednn = taps, parts, onednn
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), taps, grad = ctx.saved_tensors, ctx.taps, grad.contiguous()
        by_x = by_weight = by_bias = None
        if ctx.needs_input_grad[0]:
            by_x = product(grad, ctx.parts[0], ctx.onednn)
            for tap, part in zip(taps[1:], ctx.parts[1:], strict=True):
                add_product(by_x[tap.inputs, tap.channels], grad[tap.outputs], part, ctx.onednn)
        if ctx.needs_input_grad[1]:
            whole = sum(part.shape[1] for part in ctx.parts) == weight.shape[1]
            by_weight = torch.empty_like(weight) if whole else torch.zeros_like(weight)
            for tap in taps:
                by_weight[:, tap.columns] = product(grad[tap.outputs].T, x[tap.inputs, tap.channels], ctx.onednn)
        if ctx.needs_input_grad[2]:
            by_bias = grad.sum(dim=0)
        return by_x, by_weight, by_bias, None, None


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
            rows = linear(rows, self.weight, self.bias)
        else:
            taps = find_taps(steps, batch, rows.shape[1], self.in_features, self.dilation)
            rows = ShiftedProducts.apply(rows, self.weight, self.bias, taps, suits_onednn(rows, self.out_features))
        return rows.view(steps, batch, -1).transpose(0, 1)


class UpsamplingConv(Conv):
    """Nearest upsampling by 2 and then a convolution, with each tap applied once to the short sequence."""

    def forward(self, x: Tensor) -> Tensor:
        x, (before, own, after) = x.transpose(0, 1).contiguous(), self.weight.chunk(3, dim=1)
        left, centre, right = linear(x, before, None), linear(x, own, self.bias), linear(x, after, None)
        even = F.pad(left, (0, 0, 0, 0, 1, -1)) + centre + right
        odd = left + centre + F.pad(right, (0, 0, 0, 0, -1, 1))
        return torch.stack([even, odd], dim=1).flatten(0, 1).transpose(0, 1)
