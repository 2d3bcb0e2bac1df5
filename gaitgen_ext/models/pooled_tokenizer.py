"""Our GAITGen tokenizer, in which a walk has one pathology vector."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from gaitgen_ext.data.batching import Corpus, by_length
from gaitgen_ext.models.base import DataSpec, Task
from gaitgen_ext.models.dual_tokenizer import DualConfig, DualTokenizer
from gaitgen_ext.nn.conv import FRAMES_PER_TOKEN
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.modulation import ClassModulation, LearnedModulation
from gaitgen_ext.nn.pooling import POOL_WIDTH, MomentPool
from gaitgen_ext.nn.recolouring import ClassRecolouring

_MEASURED_CLIPS, _MEASURED_FRAMES = 512, 256
"""The most clips of a class, and frames of a clip, on which the class's final mean is measured."""
_PLACES = np.array([1, 3, 5]) / 6


class PooledTokenizer(DualTokenizer):
    """The vector is the walk's quantized deviation, followed by its class.

    Its effect is taken out of what the motion encoder reads and writes, and put back around the decoder.
    """

    def __init__(self, config: DualConfig, spec: DataSpec) -> None:
        super().__init__(config, spec)
        dim, classes = config.code_dim, len(spec.labels.classes)
        self.feature_effect = LearnedModulation(dim + classes, config.columns)
        kind = ClassRecolouring if config.class_moments == "covariance" else ClassModulation
        self.class_effect = kind(self.healthy if self.healthy.any() else torch.ones(classes), dim)
        self.project = nn.Linear(dim + classes, dim, bias=False)

    @property
    def pooled(self) -> tuple[str, ...]:
        return ("pathology",)

    def _pathology_encoder(self) -> nn.Module:
        return MomentPool(self.config.columns, POOL_WIDTH, self.config.code_dim)

    def _pathology_latent(self, quantized: Tensor, labels: Tensor) -> Tensor:
        return torch.cat([quantized, labels[:, None]], dim=2)

    def _with_class(self, features: Tensor, pathology: Tensor) -> Tensor:
        """The motion latent before its class's moments are taken out."""
        return self.encoder(self.feature_effect.remove(features, self.config.alpha * pathology))

    def _encode_motion(self, features: Tensor, pathology: Tensor, labels: Tensor) -> Tensor:
        z = self._with_class(features, pathology)
        if self.training and self.config.class_moments:
            self.class_effect.track(z, labels)
        return self.class_effect.remove(z, self.config.alpha * pathology[..., self.config.code_dim :])

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        pathology = self.config.alpha * latents["pathology"].mean(dim=1, keepdim=True)
        motion = self.class_effect.add(latents["motion"], pathology[..., self.config.code_dim :])
        return self.feature_effect.add(self.decoder(self._fuse(motion, self.project(pathology))), pathology)

    def task(self, corpus: Corpus) -> Task:
        task = super().task(corpus)
        if isinstance(self.class_effect, ClassRecolouring):
            return task._replace(finish=partial(self._measure_means, corpus, self.class_effect.means))
        return task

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
            features = put(np.stack(pieces), self.mean.device)
            labels = put(corpus.one_hot(clips[group].repeat(starts.shape[1])), self.mean.device)
            pathology = self._quantize_pathology(features, labels, self._impaired(labels))
            return self._with_class(features, pathology.latent).unflatten(0, (len(group), -1)).mean(dim=(1, 2))

        return torch.stack(by_length(run, sizes.tolist())).mean(dim=0)
