"""Muon (Jordan et al., 2024): a weight matrix steps equally far in every direction that its momentum has.

`torch.optim.Muon` is not used: it takes one matrix at a time and always in bf16, which most CPUs only emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAMW_SIZE = 0.2
"""The root mean square of a typical AdamW step. Muon's are scaled to it, so that one learning rate serves both."""
_NARROWEST = 64


def is_layer_matrix(weight: Tensor) -> bool:
    """Whether Muon suits this weight. Biases, norms, embeddings and narrow input layers are left to AdamW."""
    return weight.ndim == 2 and min(weight.shape) >= _NARROWEST


def orthogonalised(matrices: Tensor) -> Tensor:
    """(n, rows, columns) with the same singular vectors, and every singular value but the tiniest near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    (a, b, c), x = _NEWTON_SCHULZ, matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    """Muon for the groups marked `matrices`, computed in `dtype`, and AdamW for the others."""

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype, **settings: Any) -> None:
        super().__init__(groups, fused=True, **settings)
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"] if group["matrices"] else ():
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for shape, weights in by_shape.items():
                steps = orthogonalised(torch.stack([self._nesterov(weight, group["betas"][0]) for weight in weights]))
                for weight, step in zip(weights, steps, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(step, alpha=group["lr"] * _ADAMW_SIZE * max(shape) ** 0.5)
                    weight.grad = None  # so that AdamW passes it over
        super().step()

    def _nesterov(self, weight: Tensor, decay: float) -> Tensor:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))  # AdamW's loading expects a step
        return weight.grad.lerp_(state["momentum"].lerp_(weight.grad, 1 - decay), decay).to(self.dtype)
