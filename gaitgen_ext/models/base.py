"""The contract between a model and the harness. docs/add-a-model.md walks through it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.settings import Settings
from gaitgen_ext.data.batching import Corpus, by_length
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.motion import clock
from gaitgen_ext.motion.features import WIDTH
from gaitgen_ext.nn.conditioners import ConditionerConfig
from gaitgen_ext.nn.hardware import Precision, put
from gaitgen_ext.nn.vocabulary import Tokens

if TYPE_CHECKING:
    from gaitgen_ext.models.strides import StrideStatistics

Streams = dict[str, np.ndarray]
"""One walk's latents (steps, channels): "motion", and "pathology" if the model separates the two."""
_Decay = Annotated[float, Field(gt=0, lt=1)]


class StageConfig(Settings):
    steps: PositiveInt | None = None
    epochs: PositiveFloat = 1
    """The length where `steps` is not given."""
    share: PositiveFloat = 1
    """The stage's part of `--minutes`, relative to the other stages'."""
    batch: int = Field(default=64, gt=0, le=limits.BATCH)
    """Per process."""
    balance: float = Field(default=0, ge=0, le=1)
    """At 1 every class fills the same share of the batches, at 0 its share of the data."""
    optimizer: Literal["adamw", "schedule_free", "muon"] = "adamw"
    lr: PositiveFloat = 2e-4
    betas: tuple[_Decay, _Decay] = (0.9, 0.99)
    weight_decay: NonNegativeFloat = 0
    warmup: NonNegativeInt = 0
    """Steps, and at most a tenth of the stage."""
    milestones: tuple[PositiveInt, ...] = ()
    """The steps after warm-up at which the rate is multiplied by `gamma`."""
    gamma: PositiveFloat = 0.1
    cooldown: float = Field(default=0, ge=0, le=1)
    """The last share of the stage, over which the rate falls linearly to zero."""
    clip: PositiveFloat | None = None
    """The largest gradient norm."""


class ModelConfig(Settings):
    model: str
    seed: int = Field(default=0, ge=0, lt=2**32)
    precision: Precision = "auto"
    root_weight: PositiveFloat = 5
    """MoMask's `feat_bias`: the factor by which normalisation enlarges the root's and the contacts' columns."""
    clock: bool = False
    """Show the model walks on the stride clock, where time is a feature, and not frame by frame."""
    conditioner: ConditionerConfig = ConditionerConfig()
    stages: dict[str, StageConfig | None]
    """A stage that is left out, or null, is not trained."""


@dataclass(frozen=True, eq=False)
class DataSpec:
    """What a model knows of its data. It sees features as (features - mean) / std.

    On the stride clock, the features are the columns of `motion.clock`, and `fps` is the mean points a second.
    """

    labels: LabelSet
    fps: float
    mean: np.ndarray
    std: np.ndarray


class Controls(NamedTuple):
    """What a user asks of a generated walk. None leaves it to the model."""

    speed: float | None = None
    """m/s, in the metres of `Walk.joints`."""
    cadence: float | None = None
    """Steps a minute."""
    turn: float | None = None
    """Degrees a second, to the left."""


@dataclass(frozen=True)
class Step:
    """One training step. Draw `batch` examples with `rng`, which all processes share, and compute on their `share`."""

    rng: np.random.Generator
    batch: int
    share: slice
    balance: float


class Task(NamedTuple):
    losses: Callable[[Step], dict[str, Tensor]] | None
    """The weighted terms of the loss, by name. The harness adds them up, and logs each.

    None for a stage that is fitted in closed form: it has no steps, and only `finish` is called.
    """
    examples: int = 0
    """In one epoch."""
    at_once: int | None = None
    """For losses that add up over the parts of a share: the most examples to compute together, which saves memory."""
    finish: Callable[[], None] | None = None
    """Called once after the last step, in evaluation mode and without gradients."""


@dataclass(frozen=True)
class Stage:
    name: str
    part: str
    """The model's attribute that the stage trains, and the config section, if any, of the same name."""
    task: Callable[[Corpus], Task]
    """Called when the stage starts, on the training walks and again on the validation walks."""
    rates: dict[str, float] = field(default_factory=dict)
    """Factors on the learning rate, by the name of a child of `part`. The default is 1."""
    needs: tuple[str, ...] = ()
    """The parts that must be trained before it, besides the model's first part, which all others need."""


class Model(nn.Module, ABC):
    """A label is given as one weight per class. Features are normalised, and a multiple of `frames_per_token` long."""

    Config: ClassVar[type[ModelConfig]] = ModelConfig
    presets: ClassVar[Path]
    """The folder with the model's YAML presets."""
    streams: ClassVar[tuple[str, ...]] = ("motion",)
    frames_per_token: ClassVar[int] = 1
    optional_stages: ClassVar[tuple[str, ...]] = ()
    """Stages that only some configs have. Settings for one that is absent are no mistake."""
    mean: Tensor
    std: Tensor

    def __init__(self, config: ModelConfig, spec: DataSpec) -> None:
        super().__init__()
        self.config, self.spec = config, spec
        self.register_buffer("mean", torch.tensor(spec.mean), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std), persistent=False)

    @property
    def columns(self) -> int:
        """How many leading features the model reads and writes: all, or `POSE`'s, from which the rest are derived."""
        return clock.PHASE if self.config.clock else WIDTH

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def strides(self) -> "StrideStatistics | None":
        """A model that fits these can obey a pace and read a walk's class, with no further code."""
        return None

    @property
    def codebook_sizes(self) -> dict[str, int]:
        return {}

    @property
    def pooled_streams(self) -> Collection[str]:
        """The token streams that describe a whole walk, and so stay when a stretch of it is drawn anew."""
        return ()

    @property
    def bits_per_step(self) -> float | None:
        """What the tokens of `frames_per_token` frames can hold, over all streams. None for a model without tokens."""
        return None

    @property
    def bits_per_second(self) -> float | None:
        return self.bits_per_step and self.bits_per_step * self.spec.fps / self.frames_per_token

    @property
    def bits_per_walk(self) -> float:
        """What a walk's tokens can hold besides, whatever its length."""
        return 0

    @property
    def parameter_count(self) -> int:
        """Of the weights that gradients train. Codebooks and frozen text vectors are not among them."""
        return sum(weight.numel() for weight in self.parameters() if weight.requires_grad)

    @abstractmethod
    def stages(self) -> list[Stage]:
        """In the order of training."""

    def planned_stages(self) -> list[Stage]:
        """Those that the config has settings for."""
        stages = self.stages()
        for name, settings in self.config.stages.items():
            if settings and name not in (*self.optional_stages, *(stage.name for stage in stages)):
                raise unknown("stage", name, (stage.name for stage in stages))
        planned = [stage for stage in stages if self.config.stages.get(stage.name)]
        if untrained := {stage.part for stage in stages} - {stage.part for stage in planned}:
            raise GaitError(f"the config's `stages` has none that trains the {' or the '.join(sorted(untrained))}")
        return planned

    @abstractmethod
    def encode(self, features: Tensor, labels: Tensor, blind: bool) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Each stream's latents (batch, steps, channels), and its tokens if it has any.

        `blind` asks that the labels, which are then all alike, do not silence a stream.
        """

    @abstractmethod
    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        """Features (batch, frames, columns)."""

    @abstractmethod
    def generate(self, labels: np.ndarray, steps: Sequence[int], rngs: Sequence[np.random.Generator]) -> list[Streams]:
        """The latents of new walks. Each walk draws its random numbers from its own generator."""

    def complete(
        self, labels: np.ndarray, tokens: Sequence[Tokens], rngs: Sequence[np.random.Generator]
    ) -> list[Streams] | None:
        """The latents of walks whose `FREE` tokens are drawn anew, or None if the model cannot edit."""
        return None

    def lend(self, pathology: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """The pathology latent that a mix gives to the `motion` latent of a walk of another class."""
        return pathology

    def check_controls(self, label: np.ndarray, controls: Controls) -> None:
        """Refuse what `steer` cannot do, and say what lies outside the walks that the class was trained on."""
        if self.strides:
            self.strides.check_controls(label, controls)
        elif asked := [name for name, value in controls._asdict().items() if value is not None]:
            raise GaitError(f"this {self.config.model} run cannot obey a {asked[0]}; gaitgen-plus and template can")

    def steer(self, features: np.ndarray, controls: Controls, seconds: float) -> np.ndarray:
        """One generated walk's decoded features, changed so that its first `seconds` obey the `controls`."""
        return self.strides.steer(features, controls, seconds) if self.strides else features

    def classify(self, features: Tensor) -> Tensor | None:
        """Class scores for walks that come without a label, or None if the model cannot tell."""
        return self.strides.classify(features) if self.strides else None

    @torch.no_grad()
    def encode_clips(
        self, clips: Sequence[np.ndarray], labels: np.ndarray, blind: bool = False
    ) -> list[tuple[Streams, Tokens]]:
        """`encode` for clips of any lengths."""

        def run(group: list[int]) -> Iterable[tuple[Streams, Tokens]]:
            features = put(np.stack([clips[i] for i in group]), self.device)
            latents, tokens = self.encode(features, put(labels[group], self.device), blind)
            return zip(unstack(latents), unstack(tokens) or [{} for _ in group], strict=True)

        return by_length(run, [len(clip) for clip in clips])

    @torch.no_grad()
    def decode_clips(self, latents: Sequence[Streams]) -> list[np.ndarray]:
        """`decode` for latents of any lengths."""

        def run(group: list[int]) -> np.ndarray:
            batch = stack([latents[i] for i in group], self.device)
            return self.decode({name: latent.float() for name, latent in batch.items()}).cpu().numpy()

        return by_length(run, [len(streams["motion"]) * self.frames_per_token for streams in latents])


def stack(walks: Sequence[dict[str, np.ndarray]], device: torch.device) -> dict[str, Tensor]:
    return {name: put(np.stack([walk[name] for walk in walks]), device) for name in walks[0]}


def unstack(batch: dict[str, Tensor]) -> list[dict[str, np.ndarray]]:
    arrays = [tensor.contiguous().cpu().numpy() for tensor in batch.values()]
    return [dict(zip(batch, walk, strict=True)) for walk in zip(*arrays, strict=True)]
