"""The residual transformer, which draws each further quantizer layer from the sum of those before it."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaitgen_ext.nn.conditioners import Conditioner
from gaitgen_ext.nn.fast.int8 import in_int8
from gaitgen_ext.nn.fast.linear import linear
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.hardware import processes, put
from gaitgen_ext.nn.sampling import SamplerConfig, draw
from gaitgen_ext.nn.token_model import OutputMLP, TokenBatch, TokenModel, TokenModelConfig, guide
from gaitgen_ext.nn.vocabulary import SEPARATOR, Sequences, Vocabulary


class ResidualConfig(TokenModelConfig):
    code_lengths: bool = False
    """Score each code by its length too. A dot product alone can say which way to correct, but not how little."""


class ResidualTransformer(TokenModel):
    config: ResidualConfig

    def __init__(
        self, config: ResidualConfig, vocabulary: Vocabulary, layers: int, code_dim: int, conditioner: Conditioner
    ) -> None:
        super().__init__(config, vocabulary, layers, code_dim, conditioner)
        self.layers = layers
        self.layer = nn.Linear(layers, config.width)
        self.head = OutputMLP(config.width, code_dim + config.code_lengths)
        # A dot product with a frozen code cannot say that the code is rare, so those get a bias.
        self.bias = nn.Parameter(torch.zeros(layers, len(vocabulary)), requires_grad=config.frozen_codes)
        self.initialise()

    def _layer_tokens(self, layer: np.ndarray) -> Tensor:
        return self.layer(put(np.eye(self.layers, dtype=np.float32)[layer], self.device))

    def _score(self, vectors: Sequence[Tensor], layers: Sequence[int], stream: int) -> Tensor:
        """Logits over one stream's codes, for the vectors of each of `layers` in turn."""
        span = self.vocabulary.span(stream)
        first, last = layers[0], layers[-1] + 1
        tables = (self.codes if self.config.frozen_codes else self.embeddings)[first:last, span]
        if self.config.frozen_codes:  # deep layers' codes are small
            tables = tables / tables.std(dim=(1, 2), keepdim=True).clamp(min=1e-8)
        if self.config.code_lengths:
            tables = torch.cat([tables, 4 * (tables.square().mean(dim=2, keepdim=True) + 1e-3).log()], dim=2)
        weights, biases = tables.unbind(), self.bias[:, span].unbind()
        return torch.cat([linear(x, weights[j - first], biases[j]) for x, j in zip(vectors, layers, strict=True)])

    def logits(self, x: Tensor, sequences: Sequences, labels: Tensor, layer: int, scale: float) -> list[Tensor]:
        """Guided logits of `layer` for each stream's rows. `x` is the sum of the earlier layers' embeddings."""
        rows = [np.flatnonzero(sequences.stream == index) for index in range(len(self.vocabulary.sizes))]
        packing, extra = Packing(sequences.lengths, self.device), self._layer_tokens(np.full(len(labels), layer))
        x = self.placed(x, sequences.places)
        hidden = self.guided(x, packing, labels, put(np.concatenate(rows), self.device), scale, extra)
        parts = guide(self.head(hidden), scale).split([len(part) for part in rows])
        return [self._score([part], [layer], index) for index, part in enumerate(parts)]

    def losses(self, batch: TokenBatch) -> dict[str, Tensor]:
        """The mean cross-entropy of one layer per walk, the early layers more often."""
        u = batch.rng.random(len(batch.labels))[batch.share]
        layer = 1 + np.round((self.layers - 2) * (1 - np.cos(np.pi / 2 * u))).astype(np.int64)
        packing, labels, own = self.own_part(batch)
        ids, stream, target = batch.sequences.ids[own], batch.sequences.stream[own], layer[packing.owner]
        earlier = np.arange(self.layers) < target[:, None]
        slots = (ids + np.arange(self.layers) * len(self.vocabulary))[earlier]
        bags = (put(array, self.device) for array in (slots, np.cumsum(target) - target))
        x = F.embedding_bag(next(bags), self.tables().flatten(0, 1), next(bags), mode="sum")
        x = self.placed(x, batch.places(own))
        layers, streams = np.unique(layer).tolist(), range(len(self.vocabulary.sizes))
        groups = [[np.flatnonzero((stream == index) & (target == j)) for j in layers] for index in streams]
        scored = [np.concatenate(group) for group in groups]
        hidden = self.hidden(x, packing, labels, put(np.concatenate(scored), self.device), self._layer_tokens(layer))
        vectors = self.head(hidden).split([len(rows) for rows in scored])
        weight, terms = processes() / np.count_nonzero(batch.sequences.stream != SEPARATOR), []
        for index, rows in enumerate(scored):
            logits = self._score(vectors[index].split([len(part) for part in groups[index]]), layers, index)
            wanted = ids[rows, target[rows]] - self.vocabulary.offsets[index]
            terms.append(self.cross_entropy(logits, wanted, np.full(len(rows), weight)))
        return {"tokens": torch.stack(terms).sum()}

    def sample(
        self, sequences: Sequences, first: Tensor, labels: Tensor, uniform: Tensor, sampler: SamplerConfig
    ) -> Tensor:
        """All layers (rows, layers), given the `first`. Unmasked ids stay. `uniform` is (layers - 1, rows)."""
        ids, tables = put(sequences.ids.T.copy(), self.device), self.tables()
        ids[0] = first
        streams = [put(np.flatnonzero(sequences.stream == i), self.device) for i in range(len(self.vocabulary.sizes))]
        x = tables[0, first]
        for layer, chance in enumerate(uniform, start=1):
            with in_int8(self.trunk, sampler.int8):
                all_logits = self.logits(x, sequences, labels, layer, sampler.residual_guidance)
            for rows, logits, offset in zip(streams, all_logits, self.vocabulary.offsets, strict=False):
                drawn = draw(logits / sampler.residual_temperature, chance[rows], sampler.residual_top_k) + offset
                ids[layer, rows] = torch.where(ids[layer, rows] == self.vocabulary.mask, drawn, ids[layer, rows])
            x = x + tables[layer, ids[layer]]
        return ids.T
