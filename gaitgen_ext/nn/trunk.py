"""The transformer that every token model shares. It runs on packed rows."""

from typing import Literal, Self

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.nn.fast.attention import attend, self_attention
from gaitgen_ext.nn.fast.dropout import Dropout
from gaitgen_ext.nn.fast.int8 import Linear
from gaitgen_ext.nn.fast.kv_cache import KVCache
from gaitgen_ext.nn.fast.linear import PackedLinear
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.hardware import to_autocast_dtype


class TrunkConfig(Settings):
    width: PositiveInt = 384
    layers: PositiveInt = 8
    heads: PositiveInt = 6
    feed_forward: PositiveInt = 1024
    dropout: float = Field(default=0.2, ge=0, lt=1)
    attention_dropout: float = Field(default=0.2, ge=0, lt=1)
    norm: Literal["post", "pre"] = "post"
    positions: Literal["sinusoidal", "rotary"] = "sinusoidal"
    """Rotary positions are relative, which suits a periodic motion and is learned from less data."""
    cross_layers: NonNegativeInt = 0
    """Blocks that attend to the prompt's words before the others run, as in MMM."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"width {self.width} must be a multiple of twice the {self.heads} heads")
        return self


def _angles(packing: Packing, pairs: int, base: float) -> Tensor:
    """(longest, pairs)"""
    positions, pair = (torch.arange(count, device=packing.device) for count in (packing.longest, pairs))
    return positions[:, None] * base ** (-pair / pairs)


def _rotate(x: Tensor, turns: Tensor) -> Tensor:
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).to(x.dtype)


class Block(nn.Module):
    def __init__(self, config: TrunkConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.qkv, self.out = Linear(width, 3 * width), Linear(width, width)
        self.linear1, self.linear2 = Linear(width, config.feed_forward), Linear(config.feed_forward, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout, self.attention_dropout = Dropout(config.dropout), Dropout(config.attention_dropout)

    def forward(
        self,
        x: Tensor,
        packing: Packing,
        context: Tensor | None,
        rows: Tensor | None = None,
        cache: KVCache | None = None,
    ) -> Tensor:
        """`context` is what `attend` needs beside the sequence. Given `rows`, only those are finished and returned."""
        pre = self.config.norm == "pre"
        mixed = self.attend(self.norm1(x) if pre else x, packing, context, cache)
        if rows is not None:
            x, mixed = x.index_select(0, rows), mixed.index_select(0, rows)
        x = self.dropout(self.out(mixed), onto=x)
        x = x if pre else self.norm1(x)
        x = self.dropout(self.linear2(self.dropout(F.gelu(self.linear1(self.norm2(x) if pre else x)))), onto=x)
        return x if pre else self.norm2(x)

    def attend(self, x: Tensor, packing: Packing, context: Tensor | None, cache: KVCache | None) -> Tensor:
        """Self-attention. `context` holds the rotary turns, if any."""
        qkv = to_autocast_dtype(self.qkv(x)).unflatten(1, (3, self.config.heads, -1))
        arguments = qkv if context is None else _rotate(qkv, context), packing, self.attention_dropout
        return cache.attention(self, *arguments) if cache else self_attention(*arguments)


class CrossBlock(Block):
    def attend(self, x: Tensor, packing: Packing, context: Tensor | None, cache: KVCache | None) -> Tensor:
        """Attention to `context`, the prompt's words (sequences, words, width)."""
        assert context is not None
        sources = (packing.pad(x), context, context)
        projections = zip(sources, self.qkv.weight.chunk(3), self.qkv.bias.chunk(3), strict=True)
        query, key, value = (F.linear(*each).unflatten(2, (self.config.heads, -1)) for each in projections)
        return packing.unpad(attend(query, key, value, None, self.attention_dropout))


class Trunk(nn.Module):
    def __init__(self, config: TrunkConfig, inputs: int) -> None:
        super().__init__()
        self.config = config
        self.project = PackedLinear(inputs, config.width)
        self.dropout = Dropout(config.dropout)
        self.cross_blocks = nn.ModuleList(CrossBlock(config) for _ in range(config.cross_layers))
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width) if config.norm == "pre" else nn.Identity()

    def forward(
        self,
        x: Tensor,
        packing: Packing,
        prefix: Tensor,
        rows: Tensor,
        words: Tensor | None = None,
        cache: KVCache | None = None,
    ) -> Tensor:
        """The outputs at `rows` of packed inputs, each sequence led by its `prefix` (sequences, n, width)."""
        x = self.dropout(self._place(self.project(x), packing))
        for block in self.cross_blocks:
            x = block(x, packing, words)
        x, packing, places = packing.prepend(prefix, x)
        if self.cross_blocks:
            x = self._place(x, packing)
        turns = self._turns(packing) if self.config.positions == "rotary" else None
        rows = places[rows]
        if alone := cache and cache.begin(packing, rows):
            x, turns = x[rows], None if turns is None else turns[rows]
        for block in self.blocks:
            x = block(x, packing, turns, rows if block is self.blocks[-1] and not alone else None, cache)
        return self.norm(x)

    def _place(self, x: Tensor, packing: Packing) -> Tensor:
        if self.config.positions == "rotary":
            return x
        angles = _angles(packing, x.shape[1] // 2, 10_000)
        return x + torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1).to(x.dtype).index_select(
            0, packing.positions
        )

    def _turns(self, packing: Packing) -> Tensor:
        """(rows, 3, 1, pairs): queries and keys turn with their position, values do not."""
        angles = _angles(packing, self.config.width // self.config.heads // 2, 1_000)
        angles = torch.stack([angles, angles, torch.zeros_like(angles)], dim=1)[:, :, None]
        return torch.polar(torch.ones_like(angles), angles).index_select(0, packing.positions)
