"""A tokenizer in which a walk has one pathology vector, and the motion stream codes what that leaves.

Shapes: B walks, T frames, n = T / 4 steps, D channels a code, C classes.
"""

from functools import partial
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaitgen_ext.data.batching import Corpus, by_length
from gaitgen_ext.models.base import DataSpec, Stage, Step, Task
from gaitgen_ext.models.gaitgen_plus.swaps import SwapConfig, Swaps
from gaitgen_ext.models.tokenizer import (
    HealthyDropout,
    Reconstruction,
    Tokenizer,
    TwoStreamConfig,
    count_windows,
    draw_windows,
)
from gaitgen_ext.nn import conv
from gaitgen_ext.nn.conv import FRAMES_PER_TOKEN
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.modulation import ClassModulation, LearnedModulation
from gaitgen_ext.nn.pooling import POOL_WIDTH, MomentPool
from gaitgen_ext.nn.quantizer import Quantized, ResidualQuantizer
from gaitgen_ext.nn.recolouring import ClassRecolouring

_MEASURED_CLIPS, _MEASURED_FRAMES = 512, 256
"""The most clips of a class, and frames of a clip, on which the class's final mean is measured."""
_PLACES = np.array([1, 3, 5]) / 6


class PooledConfig(TwoStreamConfig):
    class_moments: Literal[False, True, "covariance"] = True
    """Take each class's mean, and its spread or whole covariance, out of the motion latent."""
    swaps: SwapConfig | None = None


class PooledTokenizer(Tokenizer):
    """The pathology vector (B, 1, D + C) is the walk's quantized deviation, followed by its class.

    Its effect is taken out of what the motion encoder reads and writes, and put back around the decoder.
    """

    def __init__(self, config: PooledConfig, spec: DataSpec) -> None:
        super().__init__()
        self.config, dim, classes = config, config.code_dim, len(spec.labels.classes)
        self.healthy_dropout = HealthyDropout(config.healthy_dropout, spec)
        self.reconstruction = Reconstruction(config, spec)
        self.encoder = conv.encoder(config, config.columns, dim)
        self.quantizer = ResidualQuantizer(config, config.codes)
        self.decoder = conv.decoder(config, 2 * dim if config.fusion == "concat" else dim, config.columns)
        self.pathology_encoder = MomentPool(config.columns, POOL_WIDTH, dim)
        self.label = nn.Linear(classes, dim)
        self.pathology_quantizer = ResidualQuantizer(config, config.pathology_codes)
        self.swaps = Swaps(config.swaps, spec, config.columns, POOL_WIDTH) if config.swaps else None
        self.feature_effect = LearnedModulation(dim + classes, config.columns)
        healthy = self.healthy_dropout.healthy
        kind = ClassRecolouring if config.class_moments == "covariance" else ClassModulation
        self.class_effect = kind(healthy if healthy.any() else torch.ones(classes), dim)
        self.project = nn.Linear(dim + classes, dim, bias=False)

    def quantize_pathology(
        self, features: Tensor, labels: Tensor, keep: Tensor | float, rng: np.random.Generator | None = None
    ) -> Quantized:
        """Summarise (B, T, columns) features as the pathology vector, which is zero where `keep` is."""
        z = self.pathology_encoder(features)[:, None]
        if self.config.label_condition:
            z = z + F.relu(self.label(labels))[:, None]
        deviation = self.pathology_quantizer(z, rng)
        return deviation._replace(latent=keep * torch.cat([deviation.latent, labels[:, None]], dim=2))

    def quantize_motion(
        self, features: Tensor, pathology: Tensor, labels: Tensor, rng: np.random.Generator | None = None
    ) -> Quantized:
        """Code what is left of the features without the pathology vector's effect: (B, n, D)."""
        z = self._with_class(features, pathology)
        if self.training and self.config.class_moments:
            self.class_effect.track(z, labels)
        weights = self.config.alpha * pathology[..., self.config.code_dim :]
        return self.quantizer(self.class_effect.remove(z, weights), rng)

    def _with_class(self, features: Tensor, pathology: Tensor) -> Tensor:
        """The motion latent before its class's moments are taken out."""
        return self.encoder(self.feature_effect.remove(features, self.config.alpha * pathology))

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        pathology = self.config.alpha * latents["pathology"].mean(dim=1, keepdim=True)
        motion = self.class_effect.add(latents["motion"], pathology[..., self.config.code_dim :])
        hint = self.project(pathology)
        fused = motion + hint if self.config.fusion == "add" else torch.cat([motion, hint.expand_as(motion)], dim=2)
        return self.feature_effect.add(self.decoder(fused), pathology)

    def loss(self, corpus: Corpus, baselines: np.ndarray | None, step: Step) -> dict[str, Tensor]:
        """Rebuild each window, and decode it again with its neighbour's pathology. See `Swaps` for `baselines`."""
        windows = draw_windows(corpus, step, self.config, self)
        features, labels = windows.features, windows.labels
        keep = self.healthy_dropout(labels, step)
        pathology, _, pathology_commitment = self.quantize_pathology(features, labels, keep, step.rng)
        motion, _, motion_commitment = self.quantize_motion(features, pathology, labels, step.rng)

        terms = self.reconstruction(self.decode({"motion": motion, "pathology": pathology}), features)
        terms["commitment"] = self.config.commitment_weight * (motion_commitment + pathology_commitment)
        if self.swaps and baselines is not None:
            denormalise = self.reconstruction.denormalise
            terms |= self.swaps.losses(self.decode, denormalise, windows, motion, pathology, keep, baselines, step)
        return terms

    @property
    def pooled(self) -> dict[str, int]:
        return {"pathology": 1}

    def stages(self) -> list[Stage]:
        return [Stage("tokenizer", "tokenizer", self._task)]

    def _task(self, corpus: Corpus) -> Task:
        baselines = self.swaps.baselines(corpus) if self.swaps else None
        task = Task(partial(self.loss, corpus, baselines), count_windows(corpus, self.config))
        if isinstance(self.class_effect, ClassRecolouring):
            return task._replace(finish=partial(self._measure_means, corpus, self.class_effect.means))
        return task

    @property
    def quantizers(self) -> dict[str, ResidualQuantizer]:
        return {"motion": self.quantizer, "pathology": self.pathology_quantizer}

    def tokenize(self, features: Tensor, labels: Tensor, blind: bool) -> dict[str, Tensor]:
        pathology = self.quantize_pathology(features, labels, 1 if blind else self.healthy_dropout(labels))
        motion = self.quantize_motion(features, pathology.latent, labels)
        return {"motion": motion.tokens, "pathology": pathology.tokens}

    def embed(self, tokens: dict[str, Tensor], labels: Tensor, blind: bool) -> dict[str, Tensor]:
        motion = self.quantizer.lookup(tokens["motion"])
        pathology = torch.cat([self.pathology_quantizer.lookup(tokens["pathology"]), labels[:, None]], dim=2)
        pathology = pathology if blind else pathology * self.healthy_dropout(labels)
        return {"motion": motion, "pathology": pathology.expand(-1, motion.shape[1], -1)}

    def _measure_means(self, corpus: Corpus, means: Tensor) -> None:
        """The running means saw posture noise and favoured long clips. Clean clips, whole and in windows, replace them.

        The encoder pads its input, so a whole clip's mean is not that of its windows. Each counts half.
        """
        for label in np.unique(corpus.clips["label"]):
            own = np.flatnonzero(corpus.clips["label"] == label)
            own = np.random.default_rng(0).permutation(own)[:_MEASURED_CLIPS]
            whole, windows = (self._mean_of(corpus, own, most) for most in (_MEASURED_FRAMES, self.config.window))
            means[label] = (whole + windows) / 2

    def _mean_of(self, corpus: Corpus, clips: np.ndarray, most: int) -> Tensor:
        """The latent's mean over `clips` that weigh equally. One of over `most` frames is read in a few windows."""
        lengths = corpus.clips["frames"][clips]
        sizes = np.minimum(lengths, most) // FRAMES_PER_TOKEN * FRAMES_PER_TOKEN
        starts = ((lengths - sizes)[:, None] * (_PLACES if lengths.max() > most else _PLACES[1:2])).astype(int)

        def run(group: list[int]) -> Tensor:
            pieces = [corpus.read(clips[i], start, sizes[i]) for i in group for start in starts[i]]
            features = put(np.stack(pieces), self.project.weight.device)
            labels = put(corpus.one_hot(clips[group].repeat(starts.shape[1])), self.project.weight.device)
            pathology = self.quantize_pathology(features, labels, self.healthy_dropout(labels))
            return self._with_class(features, pathology.latent).unflatten(0, (len(group), -1)).mean(dim=(1, 2))

        return torch.stack(by_length(run, sizes.tolist())).mean(dim=0)
