"""The tokenizer on the stride clock: a walk's template in closed form, and a network for what that leaves.

Shapes: B walks, T points, n = T / 4 steps, D channels a code.
"""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from torch import Tensor

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec, Stage, Step, Task
from gaitgen_ext.models.gaitgen_plus.template_coder import TemplateCoder, TemplateCoderConfig
from gaitgen_ext.models.strides import array
from gaitgen_ext.models.tokenizer import Tokenizer, count_windows
from gaitgen_ext.motion import clock
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.clock import DURATION, POINTS
from gaitgen_ext.motion.template import CHANNELS, WAVES, Strides, put_together, render
from gaitgen_ext.nn import conv, losses
from gaitgen_ext.nn.conv import FRAMES_PER_TOKEN
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.quantizer import ResidualQuantizer
from gaitgen_ext.nn.vocabulary import PHASE, Tokens

# The network's columns are the residual's, then how far the walker is at rest, then the phase.
_REST, _PLACE = CHANNELS, CHANNELS + 1
_WAVES = 4
"""The network is told the phase as the cosine and sine of two harmonics."""

_SUMMED = [ft.YAW.start, DURATION]
"""Errors in a turn or a duration would add up, to a wrong heading and a delay. So their running sums are coded."""
_KEEP = 1 - 1 / (2 * POINTS)
"""The sums forget over two strides, so that they stay small in a long walk."""
_UNIT = 0.02
_SIZES = np.full(CHANNELS + 1, _UNIT)
"""For each column, the error that shows about as much as 2 cm in a joint."""
_SIZES[[ft.YAW.start, DURATION, _REST]], _SIZES[ft.ROOT_STEP] = (0.015, 0.12, 0.1), 0.005


class StrideTokenizer(Tokenizer):
    """The motion latent is (B, n, D + 1 + walker): the residual's code, the phase, and the walker at every step."""

    config: TemplateCoderConfig
    waves: Tensor
    sizes: Tensor

    def __init__(self, config: TemplateCoderConfig, spec: DataSpec) -> None:
        super().__init__()
        self.config, self.fps = config, spec.fps
        self.templates = TemplateCoder(config, spec)
        self.encoder = conv.encoder(config, _PLACE + _WAVES, config.code_dim)
        self.quantizer = ResidualQuantizer(config, config.codes)
        self.decoder = conv.decoder(config, config.code_dim + _WAVES, _PLACE)
        self.register_buffer("waves", torch.tensor(WAVES[:, 1 : 1 + _WAVES], dtype=torch.float32), persistent=False)
        self.register_buffer("sizes", torch.tensor(_SIZES, dtype=torch.float32), persistent=False)

    @property
    def quantizers(self) -> dict[str, ResidualQuantizer]:
        person, pathology = self.templates.person.quantizer, self.templates.pathology.quantizer
        return {"motion": self.quantizer, "person": person, "pathology": pathology}

    @property
    def pooled(self) -> dict[str, int]:
        return {"person": self.config.person_tokens, "pathology": self.config.pathology_tokens}

    @property
    def columns(self) -> int:
        return clock.WIDTH

    def places(self, has_separator: bool) -> tuple[int, int]:
        return POINTS, has_separator + sum(self.pooled.values())

    def blank(self, steps: int, rng: np.random.Generator) -> Tokens:
        phase = (rng.integers(POINTS) + FRAMES_PER_TOKEN * np.arange(steps)) % POINTS
        return {**super().blank(steps, rng), PHASE: phase[:, None]}

    def stages(self) -> list[Stage]:
        return [
            Stage("template", "tokenizer", lambda corpus: Task(None, finish=partial(self.templates.fit, corpus))),
            Stage("tokenizer", "tokenizer", self._task),
        ]

    def _task(self, corpus: Corpus) -> Task:
        one_hot = np.eye(corpus.classes, dtype=np.float32)
        leftovers = corpus.mapped(lambda rows, label: self._leftovers(rows[None], one_hot[[label]])[0][0], _PLACE + 1)
        return Task(partial(self.loss, leftovers), count_windows(corpus, self.config))

    def loss(self, leftovers: Corpus, step: Step) -> dict[str, Tensor]:
        config = self.config
        clips, starts, points = leftovers.windows(
            step.rng, step.batch, config.window, FRAMES_PER_TOKEN, step.balance, config.edge_windows
        )
        rows = np.stack([leftovers.read(*at, points) for at in zip(clips[step.share], starts[step.share], strict=True)])
        if self.training:  # a template fits an unseen person less well, so what it leaves is scaled and shifted
            gain, size = np.exp(step.rng.normal(0, 0.2, step.batch)), step.rng.exponential(size=step.batch)
            shift = size[:, None] * step.rng.normal(size=(step.batch, rows[..., ft.POSITIONS].shape[2]))
            rows[..., :_REST] *= gain[step.share, None, None]
            rows[..., ft.POSITIONS] += config.posture_noise / _UNIT * shift[step.share, None]
        windows = put(rows, self.sizes.device)

        motion, _, commitment = self.quantizer(self._encode(windows), step.rng)  # (B, n, D)
        decoded, true = self._decode(motion, windows[:, ::FRAMES_PER_TOKEN, _PLACE]), windows[..., :_PLACE]
        error = decoded - true  # (B, T, columns)
        joints = error[..., ft.POSITIONS].unflatten(-1, (-1, 3))
        others = torch.cat([error[..., : ft.POSITIONS.start], error[..., DURATION:_REST]], dim=2)
        # A rest below zero is read as zero, so a walker who is not at rest can be exactly that.
        rest = torch.where(true[..., _REST] > 0, error[..., _REST], F.relu(decoded[..., _REST] + 0.3))
        return {
            "joints": (joints.square().sum(dim=-1) + 1e-4).sqrt().mean(),
            "path_and_timing": 0.3 * others.abs().mean(),
            "rest": 0.05 * rest.abs().mean(),
            "changes": 0.5 * error[..., :_REST].diff(dim=1).abs().mean(),
            "feet": config.foot_weight * self.fps * losses.foot_steps(error * self.sizes).abs().mean(),
            "commitment": config.commitment_weight * commitment,
        }

    def _encode(self, leftovers: Tensor) -> Tensor:
        return self.encoder(torch.cat([leftovers[..., :_PLACE], self.waves[leftovers[..., _PLACE].long()]], dim=2))

    def _decode(self, motion: Tensor, phase: Tensor) -> Tensor:
        return self.decoder(torch.cat([motion, self.waves[phase.long()]], dim=2)).float()

    def _leftovers(self, features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, dict[str, Tensor]]:
        """What the quantized templates leave of the walks, in the network's columns, and the templates' tokens."""
        coder, leftovers = self.templates, np.empty((*features.shape[:2], _PLACE + 1), dtype=np.float32)
        walks = [coder.strides.take_apart(rows, label) for rows, label in zip(features, labels, strict=True)]
        tokens = coder.tokenize(np.stack([walk.template for walk in walks]), labels)
        for left, walk, coded in zip(leftovers, walks, coder.decode(*coder.embed(tokens, labels, False)), strict=True):
            residual = walk.residual + render(walk.template - coded, walk.phase, walk.rest)
            residual[:, _SUMMED] = lfilter([1], [1, -_KEEP], residual[:, _SUMMED], axis=0)
            left[:, :_PLACE], left[:, _PLACE] = np.column_stack([residual, walk.rest]) / _SIZES, walk.phase
        return leftovers, tokens

    def tokenize(self, features: Tensor, labels: Tensor, blind: bool) -> dict[str, Tensor]:
        leftovers, tokens = self._leftovers(array(features), array(labels))
        inputs = put(leftovers, features.device)
        phase = inputs[:, ::FRAMES_PER_TOKEN, _PLACE:].long()
        return {"motion": self.quantizer(self._encode(inputs)).tokens, **tokens, PHASE: phase}

    def embed(self, tokens: dict[str, Tensor], labels: Tensor, blind: bool) -> dict[str, Tensor]:
        motion = self.quantizer.lookup(tokens["motion"])
        walker, pathology = (
            put(vectors, motion.device)[:, None].expand(-1, motion.shape[1], -1)
            for vectors in self.templates.embed(tokens, array(labels), blind)
        )
        return {"motion": torch.cat([motion, tokens[PHASE].float(), walker], dim=2), "pathology": pathology}

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        motion, phase, walker = latents["motion"].tensor_split([self.config.code_dim, self.config.code_dim + 1], dim=2)
        points = torch.arange(motion.shape[1] * FRAMES_PER_TOKEN, device=motion.device)
        phase = (phase[:, 0].round().long() + points) % POINTS
        left = array(self._decode(motion, phase[:, ::FRAMES_PER_TOKEN])) * _SIZES
        sums = left[..., _SUMMED]
        sums = gaussian_filter1d(sums[:, 1:] - _KEEP * sums[:, :-1], 1.5, axis=1, mode="nearest")
        left[:, 1:, _SUMMED], left[:, 0, DURATION] = sums, sums[:, 0, 1]
        templates = self.templates.decode(array(walker.mean(dim=1)), array(latents["pathology"].mean(dim=1)))
        walks = map(Strides, templates, left[..., _REST].clip(0, 1), left[..., :_REST], array(phase))
        return torch.from_numpy(self.templates.strides.normalised(np.stack([*map(put_together, walks)])))
