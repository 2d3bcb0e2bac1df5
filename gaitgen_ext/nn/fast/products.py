"""Matrix products in fp32 through oneDNN, on the processors where that is faster than PyTorch's own.

PyTorch gives fp32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it, and is twice as fast.
The choice follows from the processor and the shapes alone, never from a timing, so that a run can be repeated.
"""

import platform
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

_FEWEST_MULTIPLICATIONS = 2**22
"""Below this, calling oneDNN costs more than it saves."""
_FEWEST_WEIGHTS_IN_INFERENCE = 2**17
"""oneDNN compiles a kernel for each shape. Outside training few shapes recur, so only a wide layer earns that back."""


@cache
def onednn_is_faster() -> bool:
    if not torch.backends.mkldnn.is_available() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    linux = Path("/proc/cpuinfo")
    return "AuthenticAMD" in (linux.read_text() if linux.exists() else platform.processor())


def suits_onednn(x: Tensor, outputs: int) -> bool:
    """Whether oneDNN should take `x` (..., inputs) to so many `outputs`."""
    return (
        x.is_cpu
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and x.numel() * outputs >= _FEWEST_MULTIPLICATIONS
        and (torch.is_grad_enabled() or x.shape[-1] * outputs >= _FEWEST_WEIGHTS_IN_INFERENCE)
        and onednn_is_faster()
    )


def product(left: Tensor, right: Tensor, onednn: bool, bias: Tensor | None = None) -> Tensor:
    """`left @ right + bias` for two matrices. It is for use where no gradient is recorded."""
    if not onednn:
        return left @ right if bias is None else torch.addmm(bias, left, right)
    # Its fast kernels take a weight by rows or by columns, but without gaps. Closing them is cheaper than transposing.
    weight = right.contiguous().T if right.stride(1) == 1 else right.T.contiguous()
    return torch.ops.mkldnn._linear_pointwise(left, weight, bias, "none", [], "")


def add_product(total: Tensor, left: Tensor, right: Tensor, onednn: bool) -> Tensor:
    """`total += left @ right`"""
    return total.add_(product(left, right, onednn)) if onednn else total.addmm_(left, right)


class OneDnnLinear(torch.autograd.Function):
    """`F.linear` for `x` (rows, inputs)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.T, onednn=True, bias=bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (for_x, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            product(grad, weight, onednn=True) if for_x else None,
            product(grad.T, x, onednn=True) if for_weight else None,
            grad.sum(dim=0) if for_bias else None,
        )
