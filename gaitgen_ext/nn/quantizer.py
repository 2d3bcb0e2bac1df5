"""Residual vector quantization with running-average codebooks."""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.nn.hardware import argmax, gather_across, put
from gaitgen_ext.nn.sampling import draw


class QuantizerConfig(Settings):
    layers: PositiveInt = 6
    code_dim: PositiveInt = 64
    code_temperature: NonNegativeFloat = 0.5
    """Of the random choice of code in training. At 0 the nearest code is taken, as it always is afterwards."""
    layer_dropout: float = Field(default=0.2, ge=0, le=1)
    """The fraction of batches that keep only the first few layers."""
    code_decay: float = Field(default=0.99, gt=0, lt=1)
    dead_below: NonNegativeFloat = 1.0
    """A code that is chosen less often than this per batch is replaced by a vector from the batch."""
    reset_every: PositiveInt = 1


class Quantized(NamedTuple):
    latent: Tensor
    tokens: Tensor
    """(..., layers)"""
    commitment: Tensor


class ResidualQuantizer(nn.Module):
    """Its whole state is in buffers, and its updates see the batches of all processes."""

    codes: Tensor
    sums: Tensor
    counts: Tensor
    updates: Tensor

    def __init__(self, config: QuantizerConfig, size: int) -> None:
        super().__init__()
        self.config, self.size, self._started = config, size, False
        self.register_buffer("codes", torch.zeros(config.layers, size, config.code_dim))
        self.register_buffer("sums", torch.zeros(config.layers, size, config.code_dim))
        self.register_buffer("counts", torch.ones(config.layers, size))
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))
        self.register_load_state_dict_post_hook(lambda module, _: setattr(module, "_started", False))

    def lookup(self, tokens: Tensor) -> Tensor:
        """The sum of the codes of (..., layers) tokens. A negative token adds nothing."""
        codes = self.codes[torch.arange(tokens.shape[-1], device=tokens.device), tokens]
        return (codes * (tokens >= 0)[..., None]).sum(dim=-2)

    def forward(self, z: Tensor, rng: np.random.Generator | None = None) -> Quantized:
        """Quantize (..., code_dim). In training mode, passing `rng` also updates the codebooks."""
        z, rng, layers = z.float(), rng if self.training else None, self.config.layers
        if rng and not self._started:  # asking the buffer waits for the device, so it is asked only until it says yes
            self._started = bool(self.updates)
        if rng and self._started and rng.random() < self.config.layer_dropout:
            layers = int(rng.integers(layers)) + 1
        with torch.no_grad(), torch.autocast(z.device.type, enabled=False):
            residuals, tokens = self._search(z.flatten(0, -2), layers, rng)
            if rng:
                self._update(gather_across(residuals[:, :-1]), gather_across(tokens), rng)
        # Every layer is straight-through, so the gradient reaches z once per layer.
        through, left = z - z.detach(), residuals[:, 1:].reshape(*z.shape[:-1], layers, -1)
        latent = z.detach() - left[..., -1, :] + layers * through
        commitment = left.square().mean() + 2 * (left.mean(dim=-2) * through).mean()
        return Quantized(latent, tokens.view(*z.shape[:-1], layers), commitment)

    def _search(self, rows: Tensor, layers: int, rng: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        """What is left before each layer and after the last, and each layer's choice."""
        residuals, tokens = [rows], []
        for layer, codes in enumerate(self.codes[:layers]):
            if rng and not self._started:
                codes.copy_(self._pick(gather_across(residuals[-1]), rng))
                self.sums[layer] = codes
            closeness = torch.addmm(codes.square().sum(dim=1), residuals[-1], codes.T, beta=-1, alpha=2)
            if rng and self.config.code_temperature:
                uniform = torch.rand(len(rows), device=rows.device)
                tokens.append(draw(closeness / self.config.code_temperature, uniform))
            else:
                tokens.append(argmax(closeness))
            residuals.append(residuals[-1] - codes.index_select(0, tokens[-1]))
        return torch.stack(residuals, dim=1), torch.stack(tokens, dim=1)

    def _pick(self, rows: Tensor, rng: np.random.Generator) -> Tensor:
        """One random row per code. Rows that must repeat get a little noise."""
        picked = rows[put(np.resize(rng.permutation(len(rows)), self.size), rows.device)]
        if len(rows) >= self.size:
            return picked
        noise = rng.standard_normal(picked.shape, dtype=np.float32) * np.float32(0.01 / rows.shape[-1] ** 0.5)
        return picked + put(noise, rows.device)

    def _update(self, inputs: Tensor, tokens: Tensor, rng: np.random.Generator) -> None:
        layers, rate = tokens.shape[1], 1 - self.config.code_decay
        slots = (tokens + self.size * torch.arange(layers, device=tokens.device)).flatten()
        sums, counts = self.sums[:layers].mul_(1 - rate), self.counts[:layers].mul_(1 - rate)
        sums.flatten(0, 1).index_add_(0, slots, inputs.flatten(0, 1) * rate)
        counts.flatten().index_add_(0, slots, inputs.new_full(slots.shape, rate))
        self.updates += 1
        dead = (counts < self.config.dead_below) & (self.updates % self.config.reset_every == 0)
        fresh = self._pick(inputs, rng).transpose(0, 1)
        self.codes[:layers] = torch.where(dead[..., None], fresh, sums / counts.clamp(min=1e-20)[..., None])
