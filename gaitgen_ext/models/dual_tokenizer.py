"""GAITGen's tokenizer: a motion stream and a pathology stream, each with its own residual quantizer."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec, Step, Task
from gaitgen_ext.models.swaps import SwapConfig, Swaps
from gaitgen_ext.models.tokenizer import Tokenizer, TokenizerConfig
from gaitgen_ext.nn import conv
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.losses import reverse_gradient
from gaitgen_ext.nn.pooling import POOL_WIDTH, AttentionPool
from gaitgen_ext.nn.quantizer import Quantized, ResidualQuantizer


class DualConfig(TokenizerConfig):
    pathology_codes: PositiveInt = 128
    pathology: Literal["sequence", "pooled"] = "sequence"
    """`pooled` gives a walk one pathology vector, which shifts and scales every feature. Motion codes what is left."""
    class_moments: Literal[False, True, "covariance"] = True
    """With a pooled pathology, take each class's mean and its spread or whole covariance out of the motion latent."""
    label_condition: bool = True
    """Whether the pathology encoder is told the label."""
    fusion: Literal["add", "concat"] = "add"
    alpha: PositiveFloat = 1.0
    healthy_dropout: float = Field(default=1.0, ge=0, le=1)
    """How often training silences a healthy walk's pathology latent. Above 0, it is always silent afterwards."""
    classifier_weight: NonNegativeFloat = 0.01
    adversary_weight: NonNegativeFloat = 0.01
    motion_rate: NonNegativeFloat = 0.1
    head_rate: NonNegativeFloat = 0.1
    """Factors on the learning rate after pretraining: of the motion encoder, and of the classifiers."""
    swaps: SwapConfig | None = None


class DualTokenizer(Tokenizer):
    """As published: two like encoders, whose latents are fused at every step."""

    config: DualConfig
    healthy: Tensor

    def __init__(self, config: DualConfig, spec: DataSpec) -> None:
        dim, classes = config.code_dim, len(spec.labels.classes)
        super().__init__(config, spec, 2 * dim if config.fusion == "concat" else dim)
        healthy = [float(name == spec.labels.healthy and config.healthy_dropout > 0) for name in spec.labels.classes]
        self.register_buffer("healthy", torch.tensor(healthy), persistent=False)
        self.pathology_encoder = self._pathology_encoder()
        self.label = nn.Linear(classes, dim)
        self.pathology_quantizer = ResidualQuantizer(config, config.pathology_codes)
        self.classifier = AttentionPool(dim, classes)
        self.adversary = AttentionPool(dim, classes)
        self.swaps = Swaps(config.swaps, spec, config.columns, POOL_WIDTH) if config.swaps else None

    def _pathology_encoder(self) -> nn.Module:
        return conv.encoder(self.config, self.config.columns, self.config.code_dim)

    def _pathology_latent(self, quantized: Tensor, labels: Tensor) -> Tensor:
        return quantized

    def _encode_motion(self, features: Tensor, pathology: Tensor, labels: Tensor) -> Tensor:
        return self.encoder(features)

    def _fuse(self, motion: Tensor, pathology: Tensor) -> Tensor:
        return (
            motion + pathology if self.config.fusion == "add" else torch.cat([motion, pathology.expand_as(motion)], 2)
        )

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        return self.decoder(self._fuse(latents["motion"], self.config.alpha * latents["pathology"])).float()

    @property
    def quantizers(self) -> dict[str, ResidualQuantizer]:
        return {"motion": self.quantizer, "pathology": self.pathology_quantizer}

    @property
    def rates(self) -> dict[str, float]:
        heads = dict.fromkeys(("classifier", "adversary", "swaps"), self.config.head_rate)
        return {"encoder": self.config.motion_rate, **heads}

    def _impaired(self, labels: Tensor) -> Tensor:
        return 1 - (labels * self.healthy).sum(dim=1)[:, None, None]

    def _quantize_pathology(
        self, features: Tensor, labels: Tensor, gate: Tensor | float, rng: np.random.Generator | None = None
    ) -> Quantized:
        """Its latent is multiplied by `gate`."""
        z = self.pathology_encoder(features).view(len(features), -1, self.config.code_dim)
        if self.config.label_condition:
            z = z + F.relu(self.label(labels))[:, None]
        pathology = self.pathology_quantizer(z, rng)
        return pathology._replace(latent=gate * self._pathology_latent(pathology.latent, labels))

    def _quantize(
        self, features: Tensor, labels: Tensor, gate: Tensor | float, rng: np.random.Generator | None = None
    ) -> tuple[Quantized, Quantized]:
        pathology = self._quantize_pathology(features, labels, gate, rng)
        return self.quantizer(self._encode_motion(features, pathology.latent, labels), rng), pathology

    def tokenize(self, features: Tensor, labels: Tensor, blind: bool) -> dict[str, Tensor]:
        motion, pathology = self._quantize(features, labels, 1 if blind else self._impaired(labels))
        return {"motion": motion.tokens, "pathology": pathology.tokens}

    def embed(self, tokens: dict[str, Tensor], labels: Tensor, blind: bool) -> dict[str, Tensor]:
        motion = self.quantizer.lookup(tokens["motion"])
        pathology = self._pathology_latent(self.pathology_quantizer.lookup(tokens["pathology"]), labels)
        pathology = pathology if blind else pathology * self._impaired(labels)
        return {"motion": motion, "pathology": pathology.expand(-1, motion.shape[1], -1)}

    def pretraining_task(self, corpus: Corpus) -> Task:
        """The motion stream alone."""

        def step_losses(step: Step) -> dict[str, Tensor]:
            features, labels, *_ = self.draw(corpus, step)
            motion = self.quantizer(self.encoder(features), step.rng)
            silence = 0 * self._pathology_latent(motion.latent[:, :1].detach(), labels)
            decoded = self.decode({"motion": motion.latent, "pathology": silence})
            commitment = self.config.commitment_weight * motion.commitment
            return {"reconstruction": F.smooth_l1_loss(decoded, features), "commitment": commitment}

        return Task(step_losses, self.count_windows(corpus))

    def task(self, corpus: Corpus) -> Task:
        config = self.config
        baselines = self.swaps.baselines(corpus) if self.swaps else None

        def step_losses(step: Step) -> dict[str, Tensor]:
            windows = self.draw(corpus, step)
            features, labels = windows.features, windows.labels
            spared = (step.rng.random(step.batch) >= config.healthy_dropout)[step.share, None, None] & self.training
            gate = torch.maximum(self._impaired(labels), put(spared, labels.device))
            motion, pathology = self._quantize(features, labels, gate, step.rng)
            terms = self.reconstruction(self.decode({"motion": motion.latent, "pathology": pathology.latent}), features)
            terms["commitment"] = config.commitment_weight * (motion.commitment + pathology.commitment)
            if config.classifier_weight:
                read = self.classifier(pathology.latent[..., : config.code_dim])
                terms["classifier"] = config.classifier_weight * F.cross_entropy(read, labels)
            if config.adversary_weight:
                read = self.adversary(reverse_gradient(motion.latent))
                terms["adversary"] = config.adversary_weight * F.cross_entropy(read, labels)
            if self.swaps and baselines is not None:
                terms |= self.swaps.losses(self, windows, motion.latent, pathology.latent, gate, baselines, step)
            return terms

        return Task(step_losses, self.count_windows(corpus))
