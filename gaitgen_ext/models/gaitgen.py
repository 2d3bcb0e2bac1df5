"""GAITGen (Adeli et al., arXiv 2503.22397), the paper's method at every preset.

Shapes: B walks, T frames of 263 features, n = T / 4 steps, D channels a code, L quantizer layers, C classes.
"""

from functools import partial

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec, Stage, Step, Task
from gaitgen_ext.models.masked import MaskedConfig, MaskedModel
from gaitgen_ext.models.tokenizer import (
    HealthyDropout,
    Reconstruction,
    Tokenizer,
    TwoStreamConfig,
    count_windows,
    draw_windows,
)
from gaitgen_ext.nn import conv
from gaitgen_ext.nn.losses import reverse_gradient
from gaitgen_ext.nn.pooling import AttentionPool
from gaitgen_ext.nn.quantizer import ResidualQuantizer


class GaitGenTokenizerConfig(TwoStreamConfig):
    classifier_weight: NonNegativeFloat = 0.01
    adversary_weight: NonNegativeFloat = 0.01
    motion_rate: NonNegativeFloat = 0.1
    head_rate: NonNegativeFloat = 0.1
    """Factors on the learning rate after pretraining: of the motion encoder, and of the classifier and adversary."""


class GaitGenTokenizer(Tokenizer):
    """Two encoders read the same walk. Each latent has a residual quantizer, and one decoder reads their sum."""

    def __init__(self, config: GaitGenTokenizerConfig, spec: DataSpec) -> None:
        super().__init__()
        self.config, dim, classes = config, config.code_dim, len(spec.labels.classes)
        self.encoder = conv.encoder(config, config.columns, dim)  # E_m
        self.quantizer = ResidualQuantizer(config, config.codes)
        self.decoder = conv.decoder(config, 2 * dim if config.fusion == "concat" else dim, config.columns)
        self.pathology_encoder = conv.encoder(config, config.columns, dim)  # E_p
        self.label = nn.Linear(classes, dim)
        self.pathology_quantizer = ResidualQuantizer(config, config.pathology_codes)
        self.classifier = AttentionPool(dim, classes)
        self.adversary = AttentionPool(dim, classes)
        self.healthy_dropout = HealthyDropout(config.healthy_dropout, spec)
        self.reconstruction = Reconstruction(config, spec)

    def encode_pathology(self, x: Tensor, y: Tensor) -> Tensor:
        """z_p = E_p(x) + ReLU(W y), with the label's vector added at every step: (B, n, D)."""
        z_p = self.pathology_encoder(x)
        return z_p + F.relu(self.label(y))[:, None] if self.config.label_condition else z_p

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        """x_hat = Decoder(q_m + alpha * q_p). Mix-and-Match is this with q_m and q_p from two walks."""
        q_m, q_p = latents["motion"], self.config.alpha * latents["pathology"]
        return self.decoder(q_m + q_p if self.config.fusion == "add" else torch.cat([q_m, q_p], dim=2)).float()

    def pretraining_loss(self, corpus: Corpus, step: Step) -> dict[str, Tensor]:
        """Stage 1: the motion stream alone. L = SL1(x_hat, x) + 0.02 commit_m."""
        x = draw_windows(corpus, step, self.config, self).features
        q_m, _, commit_m = self.quantizer(self.encoder(x), step.rng)
        x_hat = self.decode({"motion": q_m, "pathology": torch.zeros_like(q_m)})
        return {"reconstruction": F.smooth_l1_loss(x_hat, x), "commitment": self.config.commitment_weight * commit_m}

    def loss(self, corpus: Corpus, step: Step) -> dict[str, Tensor]:
        """Stage 2. As published, L = L1 + L_geo + 0.02 (commit_m + commit_p) + 0.01 CE_cls + 0.01 CE_adv."""
        config = self.config
        x, y, *_ = draw_windows(corpus, step, config, self)  # (B, T, 263), (B, C)
        keep_pathology = self.healthy_dropout(y, step)  # (B, 1, 1)

        z_p = self.encode_pathology(x, y)  # (B, n, D)
        q_p, _, commit_p = self.pathology_quantizer(z_p, step.rng)  # (B, n, D): the sum of L codes
        q_p = keep_pathology * q_p  # a healthy walk must be rebuilt from its motion alone
        z_m = self.encoder(x)  # (B, n, D)
        q_m, _, commit_m = self.quantizer(z_m, step.rng)
        x_hat = self.decode({"motion": q_m, "pathology": q_p})  # (B, T, 263)

        terms = self.reconstruction(x_hat, x)  # L1 on all but the rotations, and L_geo on those
        terms["commitment"] = config.commitment_weight * (commit_m + commit_p)
        if config.classifier_weight:  # CE_cls: the pathology latent must tell the class
            terms["classifier"] = config.classifier_weight * F.cross_entropy(self.classifier(q_p), y)
        if config.adversary_weight:  # CE_adv: the adversary learns to read the class from q_m, and E_m to hide it
            terms["adversary"] = config.adversary_weight * F.cross_entropy(self.adversary(reverse_gradient(q_m)), y)
        return terms

    def stages(self) -> list[Stage]:
        config = self.config
        rates = {"encoder": config.motion_rate, "classifier": config.head_rate, "adversary": config.head_rate}
        return [
            Stage("pretrain", "tokenizer", lambda c: Task(partial(self.pretraining_loss, c), count_windows(c, config))),
            Stage("tokenizer", "tokenizer", lambda c: Task(partial(self.loss, c), count_windows(c, config)), rates),
        ]

    @property
    def quantizers(self) -> dict[str, ResidualQuantizer]:
        return {"motion": self.quantizer, "pathology": self.pathology_quantizer}

    def tokenize(self, features: Tensor, labels: Tensor, blind: bool) -> dict[str, Tensor]:
        z_m, z_p = self.encoder(features), self.encode_pathology(features, labels)
        return {"motion": self.quantizer(z_m).tokens, "pathology": self.pathology_quantizer(z_p).tokens}

    def embed(self, tokens: dict[str, Tensor], labels: Tensor, blind: bool) -> dict[str, Tensor]:
        q_m, q_p = self.quantizer.lookup(tokens["motion"]), self.pathology_quantizer.lookup(tokens["pathology"])
        return {"motion": q_m, "pathology": q_p if blind else self.healthy_dropout(labels) * q_p}


class GaitGenConfig(MaskedConfig):
    tokenizer: GaitGenTokenizerConfig = GaitGenTokenizerConfig()
    separator: bool = True


class GaitGen(MaskedModel):
    """The paper's method: motion and pathology tokens over time, kept apart by a classifier and an adversary."""

    Config = GaitGenConfig
    presets = shipped("presets/gaitgen")
    streams = ("motion", "pathology")

    def __init__(self, config: GaitGenConfig, spec: DataSpec) -> None:
        # The transformers read n motion tokens, the separator, and n pathology tokens.
        super().__init__(config, spec, GaitGenTokenizer(config.tokenizer, spec), has_separator=config.separator)
