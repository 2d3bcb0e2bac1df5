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
from gaitgen_ext.nn.pooling import AttentionPool, MomentPool
from gaitgen_ext.nn.quantizer import Quantized, ResidualQuantizer

_POOL_WIDTH = 64


class DualConfig(TokenizerConfig):
    pathology_codes: PositiveInt = 128
    pathology: Literal["sequence", "pooled"] = "sequence"
    """`pooled` gives a walk one pathology vector, which shifts and scales every feature. Motion codes what is left."""
    label_condition: bool = True
    """Whether the pathology encoder is told the label."""
    fusion: Literal["add", "concat"] = "add"
    alpha: PositiveFloat = 1.0
    healthy_dropout: float = Field(1.0, ge=0, le=1)
    """How often training silences a healthy walk's pathology latent. Above 0, it is always silent afterwards."""
    classifier_weight: NonNegativeFloat = 0.01
    adversary: Literal["reversal", "confusion"] = "reversal"
    """`confusion` trains the adversary at full weight on a detached latent, and the encoder to leave it unsure."""
    adversary_weight: NonNegativeFloat = 0.01
    motion_rate: NonNegativeFloat = 0.1
    head_rate: NonNegativeFloat = 0.1
    """Factors on the learning rate after pretraining: of the motion encoder, and of the classifiers."""
    swaps: SwapConfig | None = None


class DualTokenizer(Tokenizer):
    config: DualConfig
    healthy: Tensor

    def __init__(self, config: DualConfig, spec: DataSpec) -> None:
        dim, columns, classes = config.code_dim, config.columns, len(spec.labels.classes)
        super().__init__(config, spec, 2 * dim if config.fusion == "concat" else dim)
        self.pathology_encoder: nn.Module
        if self.pooled:
            self.pathology_encoder = MomentPool(columns, _POOL_WIDTH, dim, conv.FRAMES_PER_TOKEN)
            self.effect = nn.Linear(dim, 2 * columns, bias=False)
            nn.init.zeros_(self.effect.weight)
        else:
            self.pathology_encoder = conv.encoder(config, columns, dim)
        self.label = nn.Linear(classes, dim)
        self.pathology_quantizer = ResidualQuantizer(config, config.pathology_codes)
        self.classifier = AttentionPool(dim, classes)
        confused = config.adversary == "confusion"
        self.adversary = MomentPool(dim, _POOL_WIDTH, classes) if confused else AttentionPool(dim, classes)
        self.swaps = config.swaps and Swaps(config.swaps, spec, columns, _POOL_WIDTH)
        healthy = [float(name == spec.labels.healthy and config.healthy_dropout > 0) for name in spec.labels.classes]
        self.register_buffer("healthy", torch.tensor(healthy), persistent=False)

    @property
    def quantizers(self) -> dict[str, ResidualQuantizer]:
        return {"motion": self.quantizer, "pathology": self.pathology_quantizer}

    @property
    def pooled(self) -> tuple[str, ...]:
        return ("pathology",) if self.config.pathology == "pooled" else ()

    @property
    def rates(self) -> dict[str, float]:
        heads = dict.fromkeys(("classifier", "adversary", "swaps"), self.config.head_rate)
        return {"encoder": self.config.motion_rate, **heads}

    def _impaired(self, labels: Tensor) -> Tensor:
        return 1 - (labels * self.healthy).sum(dim=1)[:, None, None]

    def _quantize(
        self, features: Tensor, labels: Tensor, gate: Tensor | float, rng: np.random.Generator | None = None
    ) -> tuple[Quantized, Quantized]:
        """Both streams. The pathology latent is multiplied by `gate`."""
        z = self.pathology_encoder(features)
        z = z[:, None] if self.pooled else z
        if self.config.label_condition:
            z = z + F.relu(self.label(labels))[:, None]
        pathology = self.pathology_quantizer(z, rng)
        pathology = pathology._replace(latent=pathology.latent * gate)
        if self.pooled:
            shift, gain = self._effect(pathology.latent)
            features = (features - shift) / gain
        return self.quantizer(self.encoder(features), rng), pathology

    def _effect(self, pathology: Tensor) -> tuple[Tensor, Tensor]:
        shift, log_gain = self.effect(self.config.alpha * pathology).float().chunk(2, dim=-1)
        return shift, (2 * torch.tanh(log_gain / 2)).exp()

    def tokenize(self, features: Tensor, labels: Tensor, blind: bool) -> dict[str, Tensor]:
        motion, pathology = self._quantize(features, labels, 1 if blind else self._impaired(labels))
        return {"motion": motion.tokens, "pathology": pathology.tokens}

    def embed(self, tokens: dict[str, Tensor], labels: Tensor, blind: bool) -> dict[str, Tensor]:
        motion = self.quantizer.lookup(tokens["motion"])
        pathology = self.pathology_quantizer.lookup(tokens["pathology"]) * (1 if blind else self._impaired(labels))
        return {"motion": motion, "pathology": pathology.expand_as(motion)}

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        motion, pathology = latents["motion"], latents["pathology"]
        scaled = (self.config.alpha * pathology).expand_as(motion)
        fused = motion + scaled if self.config.fusion == "add" else torch.cat([motion, scaled], dim=-1)
        features = self.decoder(fused).float()
        if not self.pooled:
            return features
        shift, gain = self._effect(pathology.mean(dim=1, keepdim=True))
        return torch.addcmul(shift, features, gain)

    def pretraining_task(self, corpus: Corpus) -> Task:
        """The motion stream alone."""

        def step_losses(step: Step) -> dict[str, Tensor]:
            features = self.draw(corpus, step).features
            motion = self.quantizer(self.encoder(features), step.rng)
            decoded = self.decode({"motion": motion.latent, "pathology": torch.zeros_like(motion.latent)})
            commitment = self.config.commitment_weight * motion.commitment
            return {"reconstruction": F.smooth_l1_loss(decoded, features), "commitment": commitment}

        return Task(step_losses, self.count_windows(corpus))

    def task(self, corpus: Corpus) -> Task:
        config = self.config
        baselines = self.swaps and self.swaps.baselines(corpus)

        def step_losses(step: Step) -> dict[str, Tensor]:
            windows = self.draw(corpus, step)
            features, labels = windows.features, windows.labels
            spared = (step.rng.random(step.batch) >= config.healthy_dropout)[step.share, None, None] & self.training
            gate = torch.maximum(self._impaired(labels), put(spared, labels.device))
            motion, pathology = self._quantize(features, labels, gate, step.rng)
            decoded = self.decode({"motion": motion.latent, "pathology": pathology.latent})
            terms = self.reconstruction(decoded, features)
            terms["commitment"] = config.commitment_weight * (motion.commitment + pathology.commitment)
            if config.classifier_weight:
                terms["classifier"] = config.classifier_weight * F.cross_entropy(
                    self.classifier(pathology.latent), labels
                )
            if config.adversary_weight:
                terms |= self._adversary_losses(motion.latent, labels)
            if self.swaps and baselines is not None:
                terms |= self.swaps.losses(self, windows, motion.latent, pathology.latent, gate, baselines, step)
            return terms

        return Task(step_losses, self.count_windows(corpus))

    def _adversary_losses(self, motion: Tensor, labels: Tensor) -> dict[str, Tensor]:
        weight = self.config.adversary_weight
        if not isinstance(self.adversary, MomentPool):
            return {"adversary": weight * F.cross_entropy(self.adversary(reverse_gradient(motion)), labels)}
        even = torch.full_like(labels, 1 / labels.shape[1])
        return {
            "adversary": F.cross_entropy(self.adversary(motion.detach()), labels),
            "confusion": weight * (F.cross_entropy(self.adversary.frozen(motion), even) - np.log(labels.shape[1])),
        }
