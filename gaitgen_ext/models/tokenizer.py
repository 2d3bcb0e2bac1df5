"""What `MaskedModel` needs of a tokenizer, and the settings, windows and losses that tokenizers have in common."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec, Stage, Step
from gaitgen_ext.motion.clock import DURATION, PHASE
from gaitgen_ext.motion.features import POSE, POSITIONS, ROTATIONS, WIDTH
from gaitgen_ext.nn import conv, losses
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.quantizer import QuantizerConfig, ResidualQuantizer
from gaitgen_ext.nn.vocabulary import FREE, Tokens


class Tokenizer(nn.Module, ABC):
    """Turns walks into tokens and back. Shapes: B walks, T frames, n = T / 4 steps, L quantizer layers.

    `labels` are class weights (B, classes). `blind` asks that they do not silence a stream.
    """

    config: Any
    """A `TokenizerConfig`."""

    @property
    def pooled(self) -> dict[str, int]:
        """The streams that describe a whole walk, whatever its length, and how many steps each has."""
        return {}

    @property
    def columns(self) -> int:
        """How many leading features it reads and writes."""
        return self.config.columns

    def places(self, has_separator: bool) -> tuple[int, int] | None:
        """`Vocabulary.places`, for a tokenizer that gives its tokens a `PHASE`."""
        return None

    def blank(self, steps: int, rng: np.random.Generator) -> Tokens:
        """The tokens of a walk that is all still to be drawn."""
        return {name: np.full((self.pooled.get(name, steps), self.config.layers), FREE) for name in self.quantizers}

    @property
    @abstractmethod
    def quantizers(self) -> dict[str, ResidualQuantizer]:
        """By stream, in the order of the token sequence. All have the same layers and code size."""

    @abstractmethod
    def stages(self) -> list[Stage]:
        """The stages that train the part "tokenizer"."""

    @abstractmethod
    def tokenize(self, features: Tensor, labels: Tensor, blind: bool) -> dict[str, Tensor]:
        """Normalised features (B, T, columns) to each stream's tokens (B, n, L)."""

    @abstractmethod
    def embed(self, tokens: dict[str, Tensor], labels: Tensor, blind: bool) -> dict[str, Tensor]:
        """Tokens to each stream's latents (B, n, channels), which users may scale and exchange."""

    @abstractmethod
    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        """Latents to normalised features (B, T, columns)."""


class TokenizerConfig(conv.ConvConfig, QuantizerConfig):
    codes: PositiveInt = 512
    features: Literal["all", "pose", "pose_and_rotations", "pose_and_duration"] = "all"
    """`pose` models the 67 features that fix the joints, and derives the others from them.

    `pose_and_rotations` derives them too, but also models the 126 rotation features, for the geodesic loss.
    `pose_and_duration` is what a walk has on the stride clock.
    """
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
        if self.geodesic_weight and self.features == "pose_and_duration":
            raise ValueError("a walk on the stride clock has no rotations to score: set tokenizer.geodesic_weight=0")
        if self.geodesic_weight and self.columns < ROTATIONS.stop:
            raise ValueError("geodesic_weight needs the rotations: set `features` to `pose_and_rotations` or `all`")
        return self

    @property
    def columns(self) -> int:
        widths = {"all": WIDTH, "pose": POSE.stop, "pose_and_rotations": ROTATIONS.stop, "pose_and_duration": PHASE}
        return widths[self.features]


class TwoStreamConfig(TokenizerConfig):
    # For a tokenizer with a pathology encoder beside the motion encoder.
    pathology_codes: PositiveInt = 128
    label_condition: bool = True
    """Whether the pathology encoder is told the label."""
    fusion: Literal["add", "concat"] = "add"
    alpha: PositiveFloat = 1.0
    healthy_dropout: float = Field(default=1.0, ge=0, le=1)
    """How often training silences a healthy walk's pathology latent. Above 0, it is always silent afterwards."""


class Windows(NamedTuple):
    """A tokenizer's training batch."""

    features: Tensor
    """(B, T, columns), normalised."""
    labels: Tensor
    """(B, classes), one-hot."""
    clips: np.ndarray
    shift: Tensor
    """The posture noise that is in `features`: (B, 1, columns)."""


def count_windows(corpus: Corpus, config: TokenizerConfig) -> int:
    return int(np.maximum(corpus.clips["frames"] - config.window + 1, 1).sum())


def draw_windows(corpus: Corpus, step: Step, config: TokenizerConfig, tokenizer: nn.Module) -> Windows:
    """This process's part of the step's batch, on the tokenizer's device. Only training adds posture noise."""
    clips, starts, frames = corpus.windows(
        step.rng, step.batch, config.window, conv.FRAMES_PER_TOKEN, step.balance, config.edge_windows
    )
    shift = np.zeros((step.batch, 1, config.columns), dtype=np.float32)
    if tokenizer.training and config.posture_noise:
        size = config.posture_noise * step.rng.exponential(size=(step.batch, 1, 1))
        shift[..., POSITIONS] = size * step.rng.normal(size=shift[..., POSITIONS].shape) / corpus.std[POSITIONS]
    clips, starts, shift = clips[step.share], starts[step.share], shift[step.share]
    features = np.stack([corpus.read(clip, start, frames) for clip, start in zip(clips, starts, strict=True)])
    device = next(tokenizer.parameters()).device
    return Windows(put(features + shift, device), put(corpus.one_hot(clips), device), clips, put(shift, device))


class Reconstruction(nn.Module):
    """The weighted losses between decoded and true features, both normalised. A term of weight 0 is left out."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: TokenizerConfig, spec: DataSpec) -> None:
        super().__init__()
        self.config, self.fps = config, spec.fps
        self.register_buffer("mean", torch.tensor(spec.mean[: config.columns]), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std[: config.columns]), persistent=False)

    def denormalise(self, features: Tensor) -> Tensor:
        return torch.addcmul(self.mean, features, self.std)

    def forward(self, predicted: Tensor, true: Tensor) -> dict[str, Tensor]:
        config = self.config
        errors = (F.l1_loss if config.reconstruction == "l1" else F.smooth_l1_loss)(predicted, true, reduction="none")
        errors = errors.mean(dim=(0, 1))  # one for each column
        plain = torch.cat([errors[: ROTATIONS.start], errors[ROTATIONS.stop :]]) if config.geodesic_weight else errors
        terms = {"reconstruction": plain.mean()}
        if config.position_weight:
            terms["positions"] = config.position_weight * errors[POSITIONS].mean()
        predicted, true = self.denormalise(predicted), self.denormalise(true)
        if config.geodesic_weight:
            terms["geodesic"] = config.geodesic_weight * losses.geodesic(predicted, true)
        if config.joint_weight:
            terms["joints"] = config.joint_weight * losses.joint_error(predicted, true)
        if config.joint_weight and config.features == "pose_and_duration":
            # Errors in duration add up to a delay, which is an error in the joints of that many points' movement.
            delay = (predicted - true)[..., DURATION].cumsum(dim=1)
            terms["delay"] = config.joint_weight * delay.abs().mean() * true[..., POSITIONS].diff(dim=1).abs().mean()
        if config.foot_weight:
            terms["feet"] = config.foot_weight * self.fps * losses.foot_steps(predicted - true).abs().mean()
        return terms


class HealthyDropout(nn.Module):
    """The factor (B, 1, 1) on the pathology latent: 0 for a healthy walk, else 1. At a rate of 0 it is always 1."""

    healthy: Tensor

    def __init__(self, rate: float, spec: DataSpec) -> None:
        super().__init__()
        self.rate = rate
        healthy = [float(name == spec.labels.healthy and rate > 0) for name in spec.labels.classes]
        self.register_buffer("healthy", torch.tensor(healthy), persistent=False)

    def forward(self, labels: Tensor, step: Step | None = None) -> Tensor:
        """In a training `step`, a healthy walk is silenced only with the probability `rate`."""
        impaired = 1 - (labels * self.healthy).sum(dim=1)[:, None, None]
        if step is None:
            return impaired
        spared = (step.rng.random(step.batch) >= self.rate)[step.share, None, None] & self.training
        return torch.maximum(impaired, put(spared, labels.device))
