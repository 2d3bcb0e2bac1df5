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
from gaitgen_ext.nn.linear import PackedLinear
from gaitgen_ext.nn.memory import Memory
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
            Head(config.width, size) if config.objective == "momask" else PackedLinear(config.width, size, False)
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
        memory: Memory | None = None,
    ) -> Tensor:
        """Guided logits at `rows`, each over the codes of its `stream` and padded with minus infinity."""
        hidden = self.guided(F.embedding(ids, self.tables()[0]), packing, labels, rows, scale, memory=memory)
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
        schedule = np.pad(sampler.masked(np.bincount(packing.owner, free)), ((0, 1), (0, 0)))
        memory = None if sampler.refresh_at is None else Memory()
        # Walks of one label and length start alike, so one pass serves them all until the first draw.
        starts = sequences.ids[:, 0].reshape(len(labels), -1) if packing.even else None
        alike = starts is not None and (starts == starts[0]).all() and (labels == labels[0]).all()
        copies, distinct = (len(labels), Packing(sequences.lengths[:1], self.device)) if alike else (1, packing)
        for step, (chance, order) in enumerate(uniform):
            # A step that does not refresh runs the tokens that it settles and those that the step before settled.
            refresh = sampler.refreshes(step)
            low, high = (0 * schedule[step], schedule[step]) if refresh else (schedule[step + 1], schedule[step - 1])
            # If it settles none and the next step refreshes, nothing of it is kept.
            settles = (schedule[step] > schedule[step + 1]).any()
            if (low == high).all() or (not settles and sampler.refreshes(step + 1)):
                continue
            ranked = packing.pad(confidence, np.inf).argsort(dim=1, stable=True)
            masked = _between(ranked, packing, 0 * low, schedule[step])
            rows = masked if refresh else _between(ranked, packing, low, high)
            ids.index_fill_(0, masked, self.vocabulary.mask)
            own = rows[: len(rows) // copies]
            inputs = ids[: len(distinct.owner)], distinct, labels[: len(distinct.lengths)], own, stream[own]
            if memory:
                memory.counts = None if refresh else high - low
            with in_int8(self.trunk, sampler.int8):
                logits = self.logits(*inputs, sampler.guidance_at(step), memory).expand(copies, -1, -1).flatten(0, 1)
            if memory and copies > 1:
                memory.repeat(copies)
            copies, distinct = 1, packing
            drawn = draw(logits / sampler.temperature, chance[rows], sampler.top_k)
            ids[rows] = torch.where(ids[rows] == self.vocabulary.mask, drawn + first[rows], ids[rows])
            if refresh:
                gumbel = -torch.log(-torch.log(order[rows].clamp(min=1e-20)))
                confidence.fill_(np.inf)
                confidence[rows] = sampler.order_noise * gumbel - F.cross_entropy(logits, drawn, reduction="none")
        return ids


def _between(ranked: Tensor, packing: Packing, low: np.ndarray, high: np.ndarray) -> Tensor:
    """The rows whose ranks in each walk are `low` up to `high`. The host knows these, so no GPU is waited for."""
    ranks = np.arange(packing.longest)
    walk, place = np.nonzero((low[:, None] <= ranks) & (ranks < high[:, None]))
    places = ranked.flatten()[put(walk * packing.longest + place, packing.device)]
    return places + put(packing.starts[walk], packing.device)
