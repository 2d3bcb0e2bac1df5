"""A linear layer for packed rows, whose number differs from batch to batch.

In bf16 on a CPU, oneDNN compiles and keeps a kernel for every new shape, which takes longer than a narrow layer's
product. So in training the rows are padded to a few sizes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaitgen_ext.nn.hardware import in_cpu_bf16, to_autocast_dtype

_ROWS = 64


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    missing = -len(x) % _ROWS
    if not (missing and x.ndim == 2 and torch.is_grad_enabled() and in_cpu_bf16(x)):
        return F.linear(x, weight, bias)
    x = to_autocast_dtype(x)
    return F.linear(torch.cat([x, x.new_zeros(missing, x.shape[1])]), weight, bias)[: len(x)]


class PackedLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)
