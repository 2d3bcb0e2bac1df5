"""The masked transformer, which draws the first quantizer layer of every stream."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from gaitgen_ext.nn.conditioners import Conditioner
from gaitgen_ext.nn.hardware import processes, put
from gaitgen_ext.nn.int8 import in_int8
from gaitgen_ext.nn.packing import Packing
from gaitgen_ext.nn.sampling import SamplerConfig, draw
from gaitgen_ext.nn.token_model import Head, TokenBatch, TokenModel, TokenModelConfig, guide
from gaitgen_ext.nn.vocabulary import MARKER, Sequences, Vocabulary


class MaskConfig(TokenModelConfig):
    objective: Literal["momask", "mmm"] = "momask"
    """MoMask masks a cosine share and scores those tokens. MMM corrupts all, masks half or more, and scores all."""
    replace: float = Field(default=0.08, ge=0, le=1)
    """The chance of a random token: among the chosen ones for `momask`, among all for `mmm`."""


class MaskTransformer(TokenModel):
    def __init__(self, config: MaskConfig, vocabulary: Vocabulary, code_dim: int, conditioner: Conditioner) -> None:
        super().__init__(config, vocabulary, 1, code_dim, conditioner)
        self.objective, self.replace = config.objective, config.replace
        self.heads = nn.ModuleList(
            Head(config.width, size) if config.objective == "momask" else nn.Linear(config.width, size, bias=False)
            for size in vocabulary.sizes.values()
        )
        self.initialise()

    def logits(
        self, ids: Tensor, packing: Packing, labels: Tensor, rows: Tensor, stream: Tensor, scale: float
    ) -> Tensor:
        """Guided logits at `rows`, each over the codes of its `stream` and padded with minus infinity."""
        hidden = self.guided(F.embedding(ids, self.tables()[0]), packing, labels, rows, scale)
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
        inputs, weights = self._corrupt(batch.sequences, batch.rng)
        packing, labels, own = self.own_share(batch)
        ids, stream, weights = batch.sequences.ids[own, 0], batch.sequences.stream[own], weights[own] * processes()
        scored = [np.flatnonzero((stream == index) & (weights > 0)) for index in range(len(self.heads))]
        x = F.embedding(put(inputs[own], self.device), self.tables()[0])
        hidden = self.hidden(x, packing, labels, put(np.concatenate(scored), self.device))
        parts = hidden.split([len(rows) for rows in scored])
        streams = zip(self.vocabulary.sizes, self.vocabulary.offsets, self.heads, scored, parts, strict=False)
        return {
            name: self.cross_entropy(head(part), ids[rows] - offset, weights[rows])
            for name, offset, head, rows, part in streams
        }

    def _corrupt(self, sequences: Sequences, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The input ids, and each row's weight in the loss."""
        stream, packing, offsets = sequences.stream, Packing(sequences.lengths, self.device), self.vocabulary.offsets
        real, owner = stream != MARKER, packing.owner
        counts = np.bincount(owner, real)
        order, noise, fate = rng.random((3, len(real)))
        rank = np.lexsort((order + ~real, owner)).argsort() - packing.starts[owner]
        random = offsets[stream] + (noise * np.diff(offsets)[stream]).astype(np.int64)
        t = rng.random(len(counts))
        share = np.cos(np.pi / 2 * t) if self.objective == "momask" else (1 + t) / 2
        chosen = rank < np.maximum(1, np.round(share * counts))[owner]
        if self.objective == "momask":
            replaced = chosen & (fate < self.replace)
            masked = chosen & (fate >= 1 - 0.88 * (1 - self.replace))
            weights = chosen / np.maximum(1, np.bincount(stream[chosen], minlength=len(self.heads)))[stream]
        else:
            replaced, masked, weights = real & (fate < self.replace), chosen, real / (counts[owner] * len(counts))
        return np.where(masked, self.vocabulary.mask, np.where(replaced, random, sequences.ids[:, 0])), weights

    def sample(self, sequences: Sequences, labels: Tensor, uniform: Tensor, sampler: SamplerConfig) -> Tensor:
        """Fill in the masked ids of the first layer. `uniform` is (steps, 2, rows)."""
        packing, free = Packing(sequences.lengths, self.device), sequences.ids[:, 0] == self.vocabulary.mask
        ids, stream = put(sequences.ids[:, 0].copy(), self.device), put(sequences.stream, self.device)
        first = put(self.vocabulary.offsets[sequences.stream], self.device)
        confidence = put(np.where(free, 0, np.inf).astype(np.float32), self.device)
        schedule = sampler.masked(np.bincount(packing.owner, free))
        # Walks of one label and length start alike, so one pass serves them all until the first draw.
        starts = sequences.ids[:, 0].reshape(len(labels), -1) if packing.even else None
        alike = starts is not None and (starts == starts[0]).all() and (labels == labels[0]).all()
        copies, distinct = (len(labels), Packing(sequences.lengths[:1], self.device)) if alike else (1, packing)
        # Where the next step draws as many tokens again, nothing of a step is kept.
        for step in np.flatnonzero(np.diff(schedule, axis=0, append=-1).any(axis=1)):
            counts, (chance, order) = schedule[step], uniform[step]
            # The counts are known on the host, so choosing the least confident rows needs no wait for the device.
            ranked = packing.pad(confidence, np.inf).argsort(dim=1, stable=True)
            walk, place = np.nonzero(np.arange(packing.longest) < counts[:, None])
            rows = ranked.flatten()[put(walk * packing.longest + place, self.device)]
            rows += put(packing.starts[walk], self.device)
            ids.index_fill_(0, rows, self.vocabulary.mask)
            own = rows[: len(rows) // copies]
            inputs = ids[: len(distinct.owner)], distinct, labels[: len(distinct.lengths)], own, stream[own]
            with in_int8(self.trunk, sampler.int8):
                logits = self.logits(*inputs, sampler.guidance_at(int(step))).expand(copies, -1, -1).flatten(0, 1)
            copies, distinct = 1, packing
            drawn = draw(logits / sampler.temperature, chance[rows], sampler.top_k)
            ids[rows] = drawn + first[rows]
            gumbel = -torch.log(-torch.log(order[rows].clamp(min=1e-20)))
            confidence.fill_(np.inf)
            confidence[rows] = sampler.order_noise * gumbel - F.cross_entropy(logits, drawn, reduction="none")
        return ids
