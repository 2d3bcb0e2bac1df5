"""The stride template: no network, and fitted in seconds. It is the row that a network must beat."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field
from scipy.signal import fftconvolve
from torch import Tensor, nn

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec, Model, ModelConfig, Stage, Streams, Task, stack
from gaitgen_ext.models.strides import SIZE, Fitted, StrideStatistics, array, principal_axes, store
from gaitgen_ext.motion import clock
from gaitgen_ext.motion.clock import POINTS
from gaitgen_ext.motion.template import CHANNELS, SCALES, TERMS, render

_WINDOWS = 2000
"""The most strides of a class on which its residual is measured."""


class TemplateConfig(ModelConfig):
    clock: Literal[True] = True
    components: int = Field(default=128, gt=0, le=SIZE)
    """How many directions of difference between templates are kept."""


class Gaussians(nn.Module):
    """For each class, a Gaussian over templates and a stationary Gaussian process for the residual."""

    axes: Tensor
    """(components, SIZE): the main directions in which scaled templates differ from their class's mean."""
    spreads: Tensor
    """(classes, components, components): a root of each class's covariance along them."""
    mixing: Tensor
    """(classes, CHANNELS, CHANNELS): from uncorrelated sources to the residual's channels."""
    filters: Tensor
    """(classes, POINTS, CHANNELS): each turns white noise into a source with the measured spectrum."""

    def __init__(self, components: int, spec: DataSpec) -> None:
        super().__init__()
        self.strides, classes = StrideStatistics(spec), len(spec.labels.classes)
        self.register_buffer("axes", torch.zeros(components, SIZE))
        self.register_buffer("spreads", torch.zeros(classes, components, components))
        self.register_buffer("mixing", torch.zeros(classes, CHANNELS, CHANNELS))
        self.register_buffer("filters", torch.zeros(classes, POINTS, CHANNELS))

    def fit(self, corpus: Corpus) -> None:
        fitted = self.strides.fit(corpus)
        deviations = ((fitted.templates - array(self.strides.means)[fitted.labels]) * SCALES).reshape(-1, SIZE)
        store(self.axes, axes := principal_axes(deviations, len(self.axes)))
        for label in range(corpus.classes):
            own = deviations[fitted.labels == label] @ axes.T
            variances, directions = np.linalg.eigh(own.T @ own / len(own))
            store(self.spreads[label], np.sqrt(variances.clip(min=0))[:, None] * directions.T)
            self._fit_residual(corpus, fitted, label)

    def _fit_residual(self, corpus: Corpus, fitted: Fitted, label: int) -> None:
        strides = []
        for index in fitted.clips[fitted.labels == label][:_WINDOWS]:
            residual = self.strides.take_apart(corpus.read(index), corpus.one_hot(index)).residual[1:] * SCALES
            residual = np.pad(residual, ((0, max(POINTS - len(residual), 0)), (0, 0)), "reflect")
            strides.append(sliding_window_view(residual, POINTS, axis=0)[:: POINTS // 2].mT)
        windows, taper = np.concatenate(strides)[:_WINDOWS], np.hanning(POINTS + 2)[1:-1, None]
        rows = windows.reshape(-1, CHANNELS)
        sources = np.linalg.eigh(rows.T @ rows)[1]
        power = np.square(np.abs(np.fft.rfft(taper * (windows @ sources), axis=1))).mean(axis=0) / np.sum(taper**2)
        store(self.filters[label], np.fft.fftshift(np.fft.irfft(np.sqrt(power), axis=0), axes=0))
        store(self.mixing[label], sources.T / SCALES)

    def effect(self, pathology: np.ndarray) -> np.ndarray:
        """What a pathology latent, which is coordinates along the axes and then class weights, adds to a template."""
        coordinates, weights = np.split(pathology, [len(self.axes)])
        class_effects = array(self.strides.means) - self.strides.neutral
        return np.tensordot(weights, class_effects, 1) + (coordinates @ array(self.axes)).reshape(TERMS, -1) / SCALES


class Template(Model):
    """A mix is the motion donor plus the pathology donor's template, less the healthy mean stride.

    The pathology latent is that difference. The motion latent is the rest of the walk, with each point's rest and
    phase. A healthy walk is all motion.
    """

    Config = TemplateConfig
    presets = shipped("presets/template")
    streams = ("motion", "pathology")
    frames_per_token = 4
    columns = clock.WIDTH

    def __init__(self, config: TemplateConfig, spec: DataSpec) -> None:
        super().__init__(config, spec)
        self.gaussians = Gaussians(config.components, spec)

    @property
    def strides(self) -> StrideStatistics:
        return self.gaussians.strides

    def stages(self) -> list[Stage]:
        return [Stage("fit", "gaussians", lambda corpus: Task(None, finish=lambda: self.gaussians.fit(corpus)))]

    def _streams(self, rows: np.ndarray, rest: np.ndarray, phase: np.ndarray, pathology: np.ndarray) -> Streams:
        """The latents of a walk whose `rows` (points, CHANNELS) include the pathology's effect."""
        without = rows - render(self.gaussians.effect(pathology), phase, rest)
        motion = np.column_stack([without, rest, phase]).reshape(len(rows) // self.frames_per_token, -1)
        return {
            "motion": motion.astype(np.float32),
            "pathology": np.tile(pathology.astype(np.float32), (len(motion), 1)),
        }

    def _pathology(self, coordinates: np.ndarray, label: np.ndarray) -> np.ndarray:
        """A healthy walk has none, and one between healthy and the first score has its share."""
        healthy = self.strides.healthy
        return np.concatenate([(1 - label @ healthy) * coordinates, label * (1 - healthy)])

    def encode(self, features: Tensor, labels: Tensor, blind: bool) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        strides, walks = self.strides, []
        for rows, label in zip(array(features), array(labels), strict=True):
            template, rest, _, phase = strides.take_apart(rows, label)
            deviation = template - np.tensordot(label, array(strides.means), 1)
            deviation -= strides.path_of(deviation)  # the path stays with the motion
            coordinates = array(self.gaussians.axes) @ (deviation * SCALES).ravel()
            pathology = np.concatenate([coordinates, label]) if blind else self._pathology(coordinates, label)
            walks.append(self._streams(strides.plain(rows)[:, :CHANNELS], rest, phase, pathology))
        return stack(walks, self.device), {}

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        walks = []
        for motion, pathology in zip(array(latents["motion"]), array(latents["pathology"]), strict=True):
            rows, rest, phase = np.split(motion.reshape(-1, CHANNELS + 2), [CHANNELS, CHANNELS + 1], axis=1)
            places = np.rint(phase[:, 0]).astype(int) % POINTS
            rows = rows + render(self.gaussians.effect(pathology.mean(axis=0)), places, rest[:, 0])
            walks.append(self.strides.normalised(np.column_stack([rows, places])))
        return torch.from_numpy(np.stack(walks))

    def generate(self, labels: np.ndarray, steps: Sequence[int], rngs: Sequence[np.random.Generator]) -> list[Streams]:
        return [self._draw(*request) for request in zip(labels, steps, rngs, strict=True)]

    def _draw(self, label: np.ndarray, steps: int, rng: np.random.Generator) -> Streams:
        """Between two scores the mean stride is blended, and the variation is the nearer score's."""
        fitted, nearest, points = self.gaussians, int(label.argmax()), steps * self.frames_per_token
        coordinates = rng.standard_normal(len(fitted.axes)) @ array(fitted.spreads[nearest])
        template = fitted.strides.neutral + fitted.effect(np.concatenate([coordinates, label]))
        phase, rest = (rng.integers(POINTS) + np.arange(points)) % POINTS, np.zeros(points)
        noise = rng.standard_normal((points + POINTS - 1, CHANNELS))
        residual = fftconvolve(noise, array(fitted.filters[nearest]), "valid", axes=0) @ array(fitted.mixing[nearest])
        return self._streams(render(template, phase, rest) + residual, rest, phase, self._pathology(coordinates, label))
