"""What the token models share: a `Tokenizer`, a mask transformer, and a residual one for any further layers."""

import logging
import math
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor

from gaitgen_ext.core.plugins import load_plugin
from gaitgen_ext.data.batching import Corpus, by_length
from gaitgen_ext.models.base import DataSpec, Model, ModelConfig, Stage, Streams, Task, stack, unstack
from gaitgen_ext.models.token_cache import TokenCache
from gaitgen_ext.models.tokenizer import Tokenizer, TokenizerConfig
from gaitgen_ext.nn.conditioners import Conditioner
from gaitgen_ext.nn.conv import FRAMES_PER_TOKEN
from gaitgen_ext.nn.hardware import autocast, put
from gaitgen_ext.nn.mask_transformer import MaskConfig, MaskTransformer
from gaitgen_ext.nn.residual_transformer import ResidualConfig, ResidualTransformer
from gaitgen_ext.nn.sampling import SamplerConfig
from gaitgen_ext.nn.trunk import TrunkConfig
from gaitgen_ext.nn.vocabulary import FREE, Tokens, Vocabulary

_CPU_VALUES = 2_800_000
"""Tokens times width times layers that a CPU computes together. More take more memory and are hardly faster."""

log = logging.getLogger(__name__)


class MaskedConfig(ModelConfig):
    max_tokens: int = Field(default=49, ge=4, le=4096)
    """The longest walk that the transformers see. Longer ones are generated in overlapping windows."""
    drawn_layers: PositiveInt | None = None
    """The transformers learn and draw only this many first quantizer layers. The later ones only refine an encoding."""
    centre_crop: bool = False
    """Train the transformers only on the middle of a longer walk, as upstream does."""
    tokenizer: TokenizerConfig = TokenizerConfig()
    mask: MaskConfig = MaskConfig()
    residual: ResidualConfig = ResidualConfig()
    sampler: SamplerConfig = SamplerConfig()

    @model_validator(mode="before")
    @classmethod
    def _follow_clock(cls, given: Any) -> Any:
        """`clock` alone decides whether the tokenizer models the duration."""
        if not isinstance(given, dict) or not isinstance(tokenizer := given.get("tokenizer", {}), dict):
            return given
        if given.get("clock") is True:
            return {**given, "tokenizer": {**tokenizer, "features": "pose_and_duration"}}
        timed = tokenizer.get("features") == "pose_and_duration"
        return {**given, "tokenizer": {**tokenizer, "features": "pose"}} if timed else given


class MaskedModel(Model):
    Config: ClassVar[type[ModelConfig]] = MaskedConfig
    frames_per_token = FRAMES_PER_TOKEN
    optional_stages: ClassVar[tuple[str, ...]] = ("residual",)
    mask_transformer: ClassVar[type[MaskTransformer]] = MaskTransformer
    config: MaskedConfig

    def __init__(self, config: MaskedConfig, spec: DataSpec, tokenizer: Tokenizer, has_separator: bool) -> None:
        """With `has_separator`, a token of its own follows the first stream."""
        super().__init__(config, spec)
        self.tokenizer = tokenizer
        self.vocabulary = Vocabulary(self.codebook_sizes, has_separator, tokenizer.places(has_separator))
        layers, dim = min(config.tokenizer.layers, config.drawn_layers or sys.maxsize), config.tokenizer.code_dim
        self.drawn_layers = layers
        self.mask = self.mask_transformer(config.mask, self.vocabulary, dim, self._conditioner())
        self.residual = None
        if layers > 1:
            self.residual = ResidualTransformer(config.residual, self.vocabulary, layers, dim, self._conditioner())
        self._caches: dict[Corpus, TokenCache] = {}
        for transformer, key in ((self.mask, "guidance"), (self.residual, "residual_guidance")):
            if transformer and getattr(config.sampler, key) != 1 and not transformer.config.condition_dropout:
                log.warning(
                    "sampler.%s spoils the walks: with no condition_dropout, there is nothing to guide from", key
                )

    def _conditioner(self) -> Conditioner:
        config = self.config.conditioner
        return load_plugin("conditioner", config.name)(config, len(self.spec.labels.classes))

    @property
    def columns(self) -> int:
        return self.tokenizer.columns

    @property
    def codebook_sizes(self) -> dict[str, int]:
        return {name: quantizer.size for name, quantizer in self.tokenizer.quantizers.items()}

    @property
    def pooled_streams(self) -> Collection[str]:
        return self.tokenizer.pooled

    @property
    def bits_per_step(self) -> float:
        return self._bits({name: 1 for name in self.codebook_sizes if name not in self.tokenizer.pooled})

    @property
    def bits_per_walk(self) -> float:
        return self._bits(self.tokenizer.pooled)

    def _bits(self, tokens: Mapping[str, int]) -> float:
        return self.config.tokenizer.layers * sum(
            n * math.log2(self.codebook_sizes[name]) for name, n in tokens.items()
        )

    def stages(self) -> list[Stage]:
        parts = ("mask", "residual") if self.residual else ("mask",)
        return [*self.tokenizer.stages(), *(Stage(part, part, partial(self._token_task, part)) for part in parts)]

    def _token_task(self, part: str, corpus: Corpus) -> Task:
        transformer, config = getattr(self, part), self.config
        transformer.take_codes([quantizer.codes for quantizer in self.tokenizer.quantizers.values()])
        if corpus not in self._caches:
            self._caches[corpus] = TokenCache(self, corpus, config.max_tokens, config.centre_crop, self.drawn_layers)
        cache = self._caches[corpus]
        at_once = self._at_once(transformer.config, cache.mean_tokens)
        return Task(lambda step: transformer.losses(cache.draw(step, self.vocabulary)), len(corpus), at_once)

    def _at_once(self, trunk: TrunkConfig, tokens: float) -> int:
        """How many walks of so many tokens to compute together."""
        most = _CPU_VALUES / (tokens * trunk.width * trunk.layers)
        return math.ceil(most) if self.device.type == "cpu" else sys.maxsize

    def encode(self, features: Tensor, labels: Tensor, blind: bool) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        tokens = self.tokenizer.tokenize(features, labels, blind)
        return self.tokenizer.embed(tokens, labels, blind), tokens

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        return self.tokenizer.decode(latents)

    def generate(self, labels: np.ndarray, steps: Sequence[int], rngs: Sequence[np.random.Generator]) -> list[Streams]:
        return self.complete(labels, [self.tokenizer.blank(n, rng) for n, rng in zip(steps, rngs, strict=True)], rngs)

    def complete(
        self, labels: np.ndarray, tokens: Sequence[Tokens], rngs: Sequence[np.random.Generator]
    ) -> list[Streams]:
        """Between two scores, a pathology latent is drawn for each on the same motion, and the two are blended."""
        walks = self.fill(labels, tokens, rngs)
        latents = self.embed(labels, walks)
        if "pathology" not in self.streams:
            return latents
        between = np.flatnonzero(labels.max(axis=1) < 1)
        rows, scores = np.nonzero(labels[between])
        owners, pure = between[rows], np.eye(labels.shape[1], dtype=np.float32)[scores]
        ends = [{**walks[i], "pathology": np.full_like(walks[i]["pathology"], FREE)} for i in owners]
        ends = self.fill(pure, ends, [rngs[i] for i in owners])
        for i in between:
            latents[i]["pathology"] = np.zeros_like(latents[i]["pathology"])
        for i, score, end in zip(owners, scores, self.embed(pure, ends), strict=True):
            latents[i]["pathology"] += labels[i, score] * end["pathology"]
        return latents

    @torch.no_grad()
    def fill(self, labels: np.ndarray, tokens: Sequence[Tokens], rngs: Sequence[np.random.Generator]) -> list[Tokens]:
        """Windows advance through each walk. Each starts with a third that is already drawn, so there is no seam."""
        whole = [{name: ids.copy() for name, ids in walk.items()} for walk in tokens]
        walks = [{name: ids[:, : self.drawn_layers] for name, ids in walk.items()} for walk in whole]  # views
        passes = 1 if self.config.sampler.guidance == self.config.sampler.residual_guidance == 1 else 2
        while unfinished := [i for i, walk in enumerate(walks) if any((ids == FREE).any() for ids in walk.values())]:
            windows = {i: self._next_window(walks[i]) for i in unfinished}
            sizes = [sum(len(window[name]) for name in self.codebook_sizes) for window in windows.values()]
            parts = math.ceil(len(sizes) / self._at_once(self.config.mask, passes * sum(sizes) / len(sizes)))
            for part in np.array_split(np.array(unfinished)[np.argsort(sizes, kind="stable")], parts):
                drawn = self._sample(labels[part], [windows[i] for i in part], [rngs[i] for i in part])
                for i, filled in zip(part, drawn, strict=True):
                    for name, ids in filled.items():
                        windows[i][name][:] = ids
        return whole

    def _next_window(self, walk: Tokens) -> Tokens:
        """Views of the walk's tokens around the first free one."""
        most, pooled = self.config.max_tokens, self.tokenizer.pooled
        free = np.any([ids[:, 0] == FREE for name, ids in walk.items() if name not in pooled], axis=0)
        start = max(0, min(int(free.argmax()) - most // 3, len(free) - most))
        return {name: ids if name in pooled else ids[start : start + most] for name, ids in walk.items()}

    def _sample(self, weights: np.ndarray, walks: list[Tokens], rngs: list[np.random.Generator]) -> list[Tokens]:
        sampler, sequences, labels = self.config.sampler, self.vocabulary.join(walks), put(weights, self.device)
        draws = 2 * sampler.steps + self.drawn_layers - 1
        numbers = [rng.random((draws, n), dtype=np.float32) for rng, n in zip(rngs, sequences.lengths, strict=True)]
        first, further = put(np.hstack(numbers), self.device).tensor_split([2 * sampler.steps])
        with autocast(self.device, self.config.precision):
            ids = self.mask.sample(sequences, labels, first.unflatten(0, (-1, 2)), sampler)
            ids = self.residual.sample(sequences, ids, labels, further, sampler) if self.residual else ids[:, None]
        return self.vocabulary.split(replace(sequences, ids=ids.cpu().numpy()))

    def embed(self, labels: np.ndarray, walks: Sequence[Tokens]) -> list[Streams]:
        def run(group: list[int]) -> list[Streams]:
            tokens = stack([walks[i] for i in group], self.device)
            return unstack(self.tokenizer.embed(tokens, put(labels[group], self.device), blind=False))

        return by_length(run, [len(walk["motion"]) * self.frames_per_token for walk in walks])
