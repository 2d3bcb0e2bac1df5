"""A linear layer for packed rows, whose number differs from batch to batch.

oneDNN multiplies in bf16 on a CPU, and on some in fp32 too. It compiles and keeps a kernel for every new shape, which
takes longer than a narrow layer's product. So in training the rows are padded to a few sizes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaitgen_ext.nn.fast.products import OneDnnLinear, suits_onednn
from gaitgen_ext.nn.hardware import in_cpu_bf16, to_autocast_dtype

_ROWS = 64


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    onednn = suits_onednn(x, len(weight))
    if x.ndim != 2:
        return (
            linear(x.flatten(0, -2), weight, bias).unflatten(0, x.shape[:-1]) if onednn else F.linear(x, weight, bias)
        )
    multiply, missing = OneDnnLinear.apply if onednn else F.linear, -len(x) % _ROWS
    if not (missing and torch.is_grad_enabled() and (onednn or in_cpu_bf16(x))):
        return multiply(x, weight, bias)
    x = to_autocast_dtype(x)
    return multiply(torch.cat([x, x.new_zeros(missing, x.shape[1])]), weight, bias)[: len(x)]


class PackedLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)
