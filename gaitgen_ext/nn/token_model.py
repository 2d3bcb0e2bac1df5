"""What the mask transformer and the residual transformer have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from gaitgen_ext.nn.conditioners import Conditioner
from gaitgen_ext.nn.fast.kv_cache import KVCache
from gaitgen_ext.nn.fast.linear import PackedLinear
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.trunk import Trunk, TrunkConfig
from gaitgen_ext.nn.vocabulary import Sequences, Vocabulary


class TokenModelConfig(TrunkConfig):
    condition_dropout: float = Field(default=0.1, ge=0, lt=1)
    frozen_codes: bool = False
    """Embed tokens by the tokenizer's own code vectors, so that similar codes are alike from the start."""


@dataclass(frozen=True)
class TokenBatch:
    """The batch of all processes. Each one draws the same random numbers for it, and computes its own `share`."""

    sequences: Sequences
    labels: np.ndarray
    """(walks, classes) weights."""
    share: slice
    rng: np.random.Generator

    def places(self, rows: slice) -> np.ndarray | None:
        return None if self.sequences.places is None else self.sequences.places[rows]


class OutputMLP(nn.Sequential):
    """MoMask's two layers between the transformer and its logits."""

    def __init__(self, width: int, outputs: int) -> None:
        norm = nn.LayerNorm(width, eps=1e-12)
        super().__init__(PackedLinear(width, width), nn.GELU(), norm, PackedLinear(width, outputs))


class TokenModel(nn.Module):
    codes: Tensor

    def __init__(
        self, config: TokenModelConfig, vocabulary: Vocabulary, layers: int, code_dim: int, conditioner: Conditioner
    ) -> None:
        """`layers` is the number of quantizer layers that the model has embeddings for."""
        super().__init__()
        self.config, self.vocabulary, self.conditioner = config, vocabulary, conditioner
        self.places = vocabulary.places and nn.Parameter(_place_vectors(*vocabulary.places))
        self.trunk = Trunk(config, code_dim + (0 if self.places is None else self.places.shape[1]))
        self.condition = nn.Linear(conditioner.vectors.shape[2], config.width)
        self.words = nn.Linear(conditioner.vectors.shape[2], config.width) if config.cross_layers else None
        learned = len(vocabulary) - (vocabulary.mask if config.frozen_codes else 0)
        self.embeddings = nn.Parameter(torch.randn(layers, learned, code_dim) * (1 if config.frozen_codes else 0.02))
        self.register_buffer("codes", torch.zeros(layers, len(vocabulary) - learned, code_dim))

    def initialise(self) -> None:
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=0.02)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def take_codes(self, codebooks: Sequence[Tensor]) -> None:
        """Copy each stream's (layers, size, dim) codes, scaled so that the first layer's have unit variance."""
        if self.config.frozen_codes:
            scaled = [codes[: len(self.codes)] / codes[0].std().clamp(min=1e-8) for codes in codebooks]
            self.codes.copy_(torch.cat(scaled, dim=1))

    @property
    def device(self) -> torch.device:
        return self.codes.device

    def tables(self) -> Tensor:
        """(layers, ids, dim)"""
        return torch.cat([self.codes, self.embeddings], dim=1)

    def placed(self, x: Tensor, places: np.ndarray | None) -> Tensor:
        """Token embeddings, each followed by the vector of its place if the walks have a phase."""
        if self.places is None or places is None:
            return x
        return torch.cat([x, F.embedding(put(places % len(self.places), self.device), self.places)], dim=1)

    def hidden(
        self,
        x: Tensor,
        packing: Packing,
        labels: Tensor,
        rows: Tensor,
        extra: Tensor | None = None,
        cache: KVCache | None = None,
    ) -> Tensor:
        """The trunk's outputs at `rows`. Each sequence is led by its condition, and by its row of `extra`."""
        prefix = [self.condition(self.conditioner(labels)), *([] if extra is None else [extra])]
        words = self.words and torch.einsum("bk,kwc->bwc", labels, self.words(self.conditioner.vectors[:, 1:]))
        return self.trunk(x, packing, torch.stack(prefix, dim=1), rows, words, cache)

    def guided(
        self,
        x: Tensor,
        packing: Packing,
        labels: Tensor,
        rows: Tensor,
        scale: float,
        extra: Tensor | None = None,
        cache: KVCache | None = None,
    ) -> Tensor:
        """`hidden` as (passes, rows, width): with the label and, in the same batch unless `scale` is 1, without it."""
        if scale == 1:
            return self.hidden(x, packing, labels, rows, extra, cache)[None]
        labels, rows = torch.cat([labels, torch.zeros_like(labels)]), torch.cat([rows, rows + len(x)])
        extra = None if extra is None else extra.repeat(2, 1)
        return self.hidden(x.repeat(2, 1), packing.doubled, labels, rows, extra, cache).unflatten(0, (2, -1))

    def own_part(self, batch: TokenBatch) -> tuple[Packing, Tensor, slice]:
        """This process's packing, its labels after condition dropout, and its rows of the whole batch."""
        lengths = batch.sequences.lengths
        kept = batch.rng.random(len(lengths)) >= self.config.condition_dropout * self.training
        rows = slice(lengths[: batch.share.start].sum(), lengths[: batch.share.stop].sum())
        labels = put((batch.labels * kept[:, None])[batch.share], self.device)
        return Packing(lengths[batch.share], self.device), labels, rows

    def cross_entropy(self, logits: Tensor, targets: np.ndarray, weights: np.ndarray) -> Tensor:
        losses = F.cross_entropy(logits.float(), put(targets, self.device), reduction="none")
        return (losses * put(weights.astype(np.float32), self.device)).sum()


def _place_vectors(phases: int, others: int) -> Tensor:
    """Starting values: harmonics of the phase, so that near phases are alike, and an axis for each other row."""
    angles = 2 * torch.pi * torch.outer(torch.arange(phases) / phases, torch.arange(1, 5))
    return torch.block_diag(torch.cat([angles.cos(), angles.sin()], dim=1) * 2, 4 * torch.eye(others))


def guide(passes: Tensor, scale: float) -> Tensor:
    """Combine what was computed from the passes of `TokenModel.guided`."""
    passes = passes.float()
    return passes[0] if len(passes) == 1 else torch.lerp(passes[1], passes[0], scale)
