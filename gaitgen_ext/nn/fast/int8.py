"""Linear layers that can sample in 8-bit integers, through oneDNN on x86 processors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import torch
from torch import Tensor, nn

from gaitgen_ext.nn.fast.linear import PackedLinear

_ZERO = 128
# Adding this to a float rounds it and leaves the integer in its lowest byte, several times faster than a cast.
_ROUNDER = 2**23
# Without VNNI, the processor adds pairs of products in 16 bits, which larger weights could overflow.
_LARGEST_WEIGHT = 63


def has_int8(device: torch.device) -> bool:
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and "AVX" in torch.backends.cpu.get_cpu_capability()
    )


class Linear(PackedLinear):
    """Each row of the input and of the weight has its own scale, so no walk depends on the rest of its batch."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.int8 = False
        self._packed: tuple[Tensor, Tensor, Tensor] | None = None
        self.register_load_state_dict_post_hook(_forget)

    def train(self, mode: bool = True) -> Self:
        _forget(self)
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if not self.int8:
            return super().forward(x)
        if self._packed is None:
            steps = _steps(self.weight, _LARGEST_WEIGHT)
            packed = torch.ops.onednn.qlinear_prepack((self.weight / steps).round().to(torch.int8), None)
            self._packed = packed, steps[:, 0], torch.zeros(len(steps), dtype=torch.int64)
        x = x.float()
        steps = _steps(x, _ZERO - 1)
        levels = torch.addcmul(x.new_full(x.shape[1:], _ROUNDER + _ZERO), x, 1 / steps).view(torch.int32).byte()
        out = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, *self._packed, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, out, steps, out=out)


def _steps(rows: Tensor, levels: int) -> Tensor:
    return torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True)).clamp_(min=1e-12) / levels


def _forget(layer: Linear, *_: object) -> None:
    layer._packed = None


@contextmanager
def in_int8(module: nn.Module, wanted: bool) -> Iterator[None]:
    """For work without gradients. It changes nothing where the hardware has no such kernels."""
    layers = (
        [one for one in module.modules() if isinstance(one, Linear) and has_int8(one.weight.device)] if wanted else []
    )
    try:
        for layer in layers:
            layer.int8 = True
        yield
    finally:
        for layer in layers:
            layer.int8 = False
