"""The single-stream tokenizer of the baselines, which GAITGen's extends."""

from typing import Literal, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec, Step, Task
from gaitgen_ext.motion.features import POSE, POSITIONS, ROTATIONS, WIDTH
from gaitgen_ext.nn import conv, losses
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.quantizer import QuantizerConfig, ResidualQuantizer


class TokenizerConfig(conv.ConvConfig, QuantizerConfig):
    codes: PositiveInt = 512
    features: Literal["all", "pose"] = "all"
    """`pose` models the 67 features that fix the joints, and derives the others from them."""
    window: int = Field(default=64, gt=0, multiple_of=conv.FRAMES_PER_TOKEN)
    edge_windows: NonNegativeInt = 0
    """Extra draws of each clip's first and last window. The first holds the jump in heading that starts every walk."""
    posture_noise: NonNegativeFloat = 0
    """Metres by which each joint of a training window is shifted throughout, as if it were another person's."""
    reconstruction: Literal["l1", "smooth_l1"] = "smooth_l1"
    position_weight: NonNegativeFloat = 0.5
    geodesic_weight: NonNegativeFloat = 0
    """Above 0, rotations are scored by their angle and leave the reconstruction loss."""
    joint_weight: NonNegativeFloat = 0
    """On the error of the recovered joints, per metre."""
    foot_weight: NonNegativeFloat = 0
    """On the error of the feet's speed over the ground, per m/s."""
    commitment_weight: NonNegativeFloat = 0.02

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.geodesic_weight and self.features == "pose":
            raise ValueError("geodesic_weight needs `features: all`, since `pose` leaves the rotations out")
        return self

    @property
    def columns(self) -> int:
        return WIDTH if self.features == "all" else POSE.stop


class Windows(NamedTuple):
    features: Tensor
    labels: Tensor
    clips: np.ndarray
    shift: Tensor
    """The posture noise that is in `features`: (batch, 1, columns)."""


class Tokenizer(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, config: TokenizerConfig, spec: DataSpec, fused_dim: int | None = None) -> None:
        super().__init__()
        self.config, self.spec = config, spec
        self.encoder = conv.encoder(config, config.columns, config.code_dim)
        self.quantizer = ResidualQuantizer(config, config.codes)
        self.decoder = conv.decoder(config, fused_dim or config.code_dim, config.columns)
        self.register_buffer("mean", torch.tensor(spec.mean[: config.columns]), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std[: config.columns]), persistent=False)

    @property
    def quantizers(self) -> dict[str, ResidualQuantizer]:
        return {"motion": self.quantizer}

    @property
    def pooled(self) -> tuple[str, ...]:
        """The streams that have one token for a whole walk."""
        return ()

    def tokenize(self, features: Tensor, labels: Tensor, blind: bool) -> dict[str, Tensor]:
        return {"motion": self.quantizer(self.encoder(features)).tokens}

    def embed(self, tokens: dict[str, Tensor], labels: Tensor, blind: bool) -> dict[str, Tensor]:
        return {"motion": self.quantizer.lookup(tokens["motion"])}

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        return self.decoder(latents["motion"]).float()

    def denormalise(self, features: Tensor) -> Tensor:
        return torch.addcmul(self.mean, features, self.std)

    def task(self, corpus: Corpus) -> Task:
        def step_losses(step: Step) -> dict[str, Tensor]:
            features = self.draw(corpus, step).features
            motion = self.quantizer(self.encoder(features), step.rng)
            terms = self.reconstruction(self.decode({"motion": motion.latent}), features)
            return {**terms, "commitment": self.config.commitment_weight * motion.commitment}

        return Task(step_losses, self.count_windows(corpus))

    def count_windows(self, corpus: Corpus) -> int:
        return int(np.maximum(corpus.clips["frames"] - self.config.window + 1, 1).sum())

    def draw(self, corpus: Corpus, step: Step) -> Windows:
        config, device = self.config, self.mean.device
        clips, starts, frames = corpus.windows(
            step.rng, step.batch, config.window, conv.FRAMES_PER_TOKEN, step.balance, config.edge_windows
        )
        shift = np.zeros((step.batch, 1, config.columns), dtype=np.float32)
        if self.training and config.posture_noise:
            size = config.posture_noise * step.rng.exponential(size=(step.batch, 1, 1))
            shift[..., POSITIONS] = size * step.rng.normal(size=shift[..., POSITIONS].shape) / corpus.std[POSITIONS]
        clips, starts, shift = clips[step.share], starts[step.share], shift[step.share]
        features = np.stack([corpus.read(clip, start, frames) for clip, start in zip(clips, starts, strict=True)])
        return Windows(put(features + shift, device), put(corpus.one_hot(clips), device), clips, put(shift, device))

    def reconstruction(self, predicted: Tensor, true: Tensor) -> dict[str, Tensor]:
        """The weighted terms. One whose weight is 0 is not computed."""
        config = self.config
        errors = (F.l1_loss if config.reconstruction == "l1" else F.smooth_l1_loss)(predicted, true, reduction="none")
        errors = errors.mean(dim=(0, 1))
        plain = torch.cat([errors[: ROTATIONS.start], errors[ROTATIONS.stop :]]) if config.geodesic_weight else errors
        terms = {"reconstruction": plain.mean()}
        if config.position_weight:
            terms["positions"] = config.position_weight * errors[POSITIONS].mean()
        if config.geodesic_weight or config.joint_weight or config.foot_weight:
            predicted, true = self.denormalise(predicted), self.denormalise(true)
        if config.geodesic_weight:
            terms["geodesic"] = config.geodesic_weight * losses.geodesic(predicted, true)
        if config.joint_weight:
            terms["joints"] = config.joint_weight * losses.joint_error(predicted, true)
        if config.foot_weight:
            terms["feet"] = config.foot_weight * self.spec.fps * losses.foot_steps(predicted - true).abs().mean()
        return terms
