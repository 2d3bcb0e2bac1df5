"""GAITGen (Adeli et al., 2025)."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.models.base import DataSpec, Stage, Streams
from gaitgen_ext.models.dual_tokenizer import DualConfig, DualTokenizer
from gaitgen_ext.models.masked import MaskedConfig, MaskedModel
from gaitgen_ext.models.pooled_tokenizer import PooledTokenizer
from gaitgen_ext.nn.vocabulary import FREE, Tokens


class GaitGenConfig(MaskedConfig):
    tokenizer: DualConfig = DualConfig()
    separator: bool = True


class GaitGen(MaskedModel):
    """A motion stream and a pathology stream, each residually quantized, drawn together by masked transformers."""

    Config = GaitGenConfig
    presets = shipped("presets/gaitgen")
    streams = ("motion", "pathology")
    tokenizer: DualTokenizer

    def __init__(self, config: GaitGenConfig, spec: DataSpec) -> None:
        kind = PooledTokenizer if config.tokenizer.pathology == "pooled" else DualTokenizer
        super().__init__(config, spec, kind(config.tokenizer, spec), ("motion",) if config.separator else ())

    def tokenizer_stages(self) -> list[Stage]:
        return [
            Stage("pretrain", "tokenizer", self.tokenizer.pretraining_task),
            Stage("tokenizer", "tokenizer", self.tokenizer.task, self.tokenizer.rates),
        ]

    def complete(
        self, labels: np.ndarray, tokens: Sequence[Tokens], rngs: Sequence[np.random.Generator]
    ) -> list[Streams]:
        """Between two scores, a pathology latent is drawn for each on the same motion, and the two are blended."""
        walks = self.fill(labels, tokens, rngs)
        latents = self.embed(labels, walks)
        between = np.flatnonzero(labels.max(axis=1) < 1)
        rows, classes = np.nonzero(labels[between])
        owners, pure = between[rows], np.eye(labels.shape[1], dtype=np.float32)[classes]
        ends = [{**walks[i], "pathology": np.full_like(walks[i]["pathology"], FREE)} for i in owners]
        ends = self.fill(pure, ends, [rngs[i] for i in owners])
        for i in between:
            latents[i]["pathology"] = np.zeros_like(latents[i]["pathology"])
        for i, label, end in zip(owners, classes, self.embed(pure, ends), strict=True):
            latents[i]["pathology"] += labels[i, label] * end["pathology"]
        return latents

    def classify(self, features: Tensor) -> Tensor | None:
        return self.tokenizer.swaps.critic(features) if self.tokenizer.swaps else None
