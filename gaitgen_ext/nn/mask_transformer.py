"""The masked transformer, which draws the first quantizer layer of every stream."""

from functools import partial
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from gaitgen_ext.nn.conditioners import Conditioner
from gaitgen_ext.nn.fast.int8 import in_int8
from gaitgen_ext.nn.fast.kv_cache import CachedDecoding, KVCache
from gaitgen_ext.nn.fast.linear import PackedLinear
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.hardware import processes, put
from gaitgen_ext.nn.sampling import MaskedDecoding, SamplerConfig
from gaitgen_ext.nn.token_model import OutputMLP, TokenBatch, TokenModel, TokenModelConfig, guide
from gaitgen_ext.nn.vocabulary import SEPARATOR, Sequences, Vocabulary


class MaskConfig(TokenModelConfig):
    head: Literal["mlp", "linear"] = "mlp"
    """What turns the transformer's output into logits: MoMask's two layers, or MMM's one."""
    replace: float = Field(default=0.08, ge=0, le=1)
    """The chance that training replaces a token by a random one."""


class Noise:
    """The random numbers with which one training batch is corrupted. Unless it says otherwise, an array is per row."""

    def __init__(self, sequences: Sequences, vocabulary: Vocabulary, rng: np.random.Generator) -> None:
        stream, lengths, offsets = sequences.stream, sequences.lengths, vocabulary.offsets
        order, code, self.uniform = rng.random((3, len(stream)))
        self.random_ids = offsets[stream] + (code * np.diff(offsets)[stream]).astype(np.int64)  # of the row's stream
        self.walk = np.repeat(np.arange(len(lengths)), lengths)
        self.tokens = np.bincount(self.walk, stream != SEPARATOR)  # per walk
        self.t = rng.random(len(lengths))  # per walk
        shuffled = np.lexsort((order + (stream == SEPARATOR), self.walk))
        self._rank = shuffled.argsort() - (np.cumsum(lengths) - lengths)[self.walk]

    def choose(self, fraction: np.ndarray) -> np.ndarray:
        """A random `fraction` of each walk's tokens: at least one, and never the separator."""
        return self._rank < np.maximum(1, np.round(fraction * self.tokens))[self.walk]


class MaskTransformer(TokenModel):
    config: MaskConfig

    def __init__(self, config: MaskConfig, vocabulary: Vocabulary, code_dim: int, conditioner: Conditioner) -> None:
        super().__init__(config, vocabulary, 1, code_dim, conditioner)
        self.heads = nn.ModuleList(
            OutputMLP(config.width, size) if config.head == "mlp" else PackedLinear(config.width, size, False)
            for size in vocabulary.sizes.values()
        )
        self.initialise()

    def logits(
        self,
        ids: Tensor,
        packing: Packing,
        labels: Tensor,
        rows: Tensor,
        stream: Tensor,
        scale: float,
        cache: KVCache | None = None,
        places: np.ndarray | None = None,
    ) -> Tensor:
        """Guided logits at `rows`, each over the codes of its `stream` and padded with minus infinity."""
        x = self.placed(F.embedding(ids, self.tables()[0]), places)
        hidden = self.guided(x, packing, labels, rows, scale, cache=cache)
        widest = max(self.vocabulary.sizes.values())
        logits = hidden.new_empty(len(rows), widest, dtype=torch.float32)
        for index, head in enumerate(self.heads):
            own = guide(head(hidden), scale)
            logits = torch.where(
                stream[:, None] == index, F.pad(own, (0, widest - own.shape[1]), value=-np.inf), logits
            )
        return logits

    def losses(self, batch: TokenBatch) -> dict[str, Tensor]:
        """The mean cross-entropy of each stream."""
        inputs, weights = self.corrupt(batch.sequences, Noise(batch.sequences, self.vocabulary, batch.rng))
        packing, labels, own = self.own_part(batch)
        ids, stream, weights = batch.sequences.ids[own, 0], batch.sequences.stream[own], weights[own] * processes()
        scored = [np.flatnonzero((stream == index) & (weights > 0)) for index in range(len(self.heads))]
        x = self.placed(F.embedding(put(inputs[own], self.device), self.tables()[0]), batch.places(own))
        hidden = self.hidden(x, packing, labels, put(np.concatenate(scored), self.device))
        parts = hidden.split([len(rows) for rows in scored])
        streams = zip(self.vocabulary.sizes, self.vocabulary.offsets, self.heads, scored, parts, strict=False)
        return {
            name: self.cross_entropy(head(part), ids[rows] - offset, weights[rows])
            for name, offset, head, rows, part in streams
        }

    def corrupt(self, sequences: Sequences, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
        """The input ids, and each row's weight in the loss. This is the objective of MoMask and GAITGen.

        A fraction cos(pi t / 2) of the tokens is scored. Of those, `replace` become random, 88% of the rest are
        masked, and the others stay as they are.
        """
        ids, stream, replace = sequences.ids[:, 0], sequences.stream, self.config.replace
        scored = noise.choose(np.cos(np.pi / 2 * noise.t))
        ids = np.where(scored & (noise.uniform < replace), noise.random_ids, ids)
        ids[scored & (noise.uniform >= 1 - 0.88 * (1 - replace))] = self.vocabulary.mask
        return ids, scored / np.maximum(1, np.bincount(stream[scored], minlength=len(self.heads)))[stream]

    def sample(self, sequences: Sequences, labels: Tensor, uniform: Tensor, sampler: SamplerConfig) -> Tensor:
        """Fill in the masked ids of the first layer. `uniform` is (steps, 2, rows)."""
        kind = MaskedDecoding if sampler.refresh_at is None else CachedDecoding
        decoding = kind(partial(self.logits, places=sequences.places), self.vocabulary, sequences, labels, sampler)
        with in_int8(self.trunk, sampler.int8):
            for step, (token_noise, order_noise) in enumerate(uniform):
                decoding.step(step, token_noise, order_noise)
        return decoding.ids
