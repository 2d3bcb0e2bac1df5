"""What the training walks' templates have in common: each class's mean stride, and how a stride changes with its pace.

It is fitted in closed form. `template` is little more than this, and `gaitgen-plus` starts from it.
"""

import logging
from typing import NamedTuple

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import Controls, DataSpec
from gaitgen_ext.motion import clock, pace
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.template import CHANNELS, SCALES, TERMS, Strides, take_apart

log = logging.getLogger(__name__)

SIZE = TERMS * CHANNELS
_MOST_FITTED = 20_000
"""Walks. More would not change the statistics."""
_POSSIBLE = {"speed": (0.01, 4, "m/s"), "cadence": (10, 400, "steps/min"), "turn": (-180, 180, "degrees/s")}
"""What any walk could have. In the order of `Controls`."""


def array(buffer: Tensor) -> np.ndarray:
    return buffer.detach().cpu().numpy()


def store(buffer: Tensor, values: np.ndarray) -> None:
    buffer.copy_(torch.from_numpy(np.ascontiguousarray(values)))


def principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """(count, columns), the strongest first. Those beyond what the rows span are zero."""
    _, strengths, axes = randomized_svd(rows, min(count, *rows.shape), n_iter=3, random_state=0)
    axes = axes[strengths > 1e-6 * max(strengths[0], 1e-3)]
    return np.pad(axes, ((0, count - len(axes)), (0, 0)))


class Fitted(NamedTuple):
    """The training walks that the statistics were fitted on."""

    clips: np.ndarray
    templates: np.ndarray
    """(walks, TERMS, CHANNELS)"""
    labels: np.ndarray
    people: np.ndarray
    """A walk that names nobody is a person of its own."""


class StrideStatistics(nn.Module):
    means: Tensor
    """(classes, TERMS, CHANNELS). A class has no turn of its own: the path is the walker's."""
    pace_effects: Tensor
    """(paces, TERMS, CHANNELS): how a template changes with each value of `pace.of_template`, the others held."""
    ranges: Tensor
    """(classes, 3, 2): the least and the greatest speed, cadence and turn."""
    discriminants: Tensor
    """(classes, SIZE + 1): linear scores of a template, with their offsets."""

    def __init__(self, spec: DataSpec) -> None:
        super().__init__()
        self.spec, classes = spec, len(spec.labels.classes)
        self.register_buffer("means", torch.zeros(classes, TERMS, CHANNELS))
        self.register_buffer("pace_effects", torch.zeros(len(pace.READERS), TERMS, CHANNELS))
        self.register_buffer("ranges", torch.zeros(classes, len(Controls._fields), 2))
        self.register_buffer("discriminants", torch.zeros(classes, SIZE + 1))
        self.healthy = np.array([name == spec.labels.healthy for name in spec.labels.classes], dtype=np.float32)

    @property
    def neutral(self) -> np.ndarray:
        """The mean stride without pathology: the healthy class's or, if there is none, that of all classes."""
        return array(self.means)[self.healthy.argmax()] if self.healthy.any() else array(self.means).mean(axis=0)

    def take_apart(self, features: np.ndarray, label: np.ndarray) -> Strides:
        """One walk's normalised rows. The mean stride of its class stands in for what it does not show."""
        return take_apart(self.plain(features), np.tensordot(label, array(self.means), 1))

    def path_of(self, deviations: np.ndarray) -> np.ndarray:
        """The part of deviations (..., TERMS, CHANNELS) from a class's mean that is a turn, with its lean and steps."""
        return deviations[..., :1, ft.YAW] * array(self.pace_effects)[pace.TURN]

    def plain(self, features: np.ndarray) -> np.ndarray:
        return features * self.spec.std + self.spec.mean

    def normalised(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.spec.mean) / self.spec.std).astype(np.float32)

    def fit(self, corpus: Corpus) -> Fitted:
        labels = corpus.clips["label"]
        shuffled = np.random.default_rng(0).permutation(len(corpus))
        most = _MOST_FITTED // corpus.classes
        clips = np.sort(np.concatenate([shuffled[labels[shuffled] == label][:most] for label in range(corpus.classes)]))
        labels, one_hot = labels[clips], corpus.one_hot(clips)
        # The first round has no class means yet for what a walk does not show, such as the stride of one who stands.
        for first in (True, False):
            walks = (
                take_apart(self.plain(corpus.read(i))) if first else self.take_apart(corpus.read(i), label)
                for i, label in zip(clips, one_hot, strict=True)
            )
            found = [(walk.template, 1.001 - walk.rest.mean()) for walk in walks]
            templates, walking = map(np.array, zip(*found, strict=True))
            weights = one_hot * walking[:, None]
            means = np.tensordot(weights.T / weights.sum(axis=0)[:, None], templates, 1)
            store(self.means, means)
        deviations = templates - means[labels]
        effects = pace.effects(deviations, means.mean(axis=0))
        store(self.pace_effects, effects)
        store(self.means, means - self.path_of(means))
        controls = pace.controls_of(templates)
        store(self.ranges, np.array([np.percentile(controls[own], [0, 100], axis=0).T for own in one_hot.T > 0]))
        self._fit_discriminants((deviations * SCALES).reshape(len(clips), -1), (means * SCALES).reshape(len(means), -1))
        people = np.array([f"+{who}" if (who := corpus.participants[i]) else f"-{i}" for i in clips])
        return Fitted(clips, templates, labels, people)

    def _fit_discriminants(self, deviations: np.ndarray, means: np.ndarray) -> None:
        """Fisher's, with the covariance shrunk towards the identity, as there are few people behind it."""
        covariance = deviations.T @ deviations / len(deviations)
        slopes = np.linalg.solve(covariance + (5 * covariance.trace() / SIZE + 1e-8) * np.eye(SIZE), means.T).T
        store(self.discriminants, np.column_stack([slopes, -(slopes * means).sum(axis=1) / 2]))

    def classify(self, features: Tensor) -> Tensor:
        """Class scores (B, classes) of normalised rows."""
        templates = np.stack([take_apart(self.plain(rows), self.neutral).template for rows in array(features)])
        inputs = np.column_stack([(templates * SCALES).reshape(len(templates), -1), np.ones(len(templates))])
        return torch.from_numpy(inputs @ array(self.discriminants).T)

    def check_controls(self, label: np.ndarray, controls: Controls) -> None:
        ranges = np.tensordot(label, array(self.ranges), 1)
        for (name, (least, most, unit)), value, (low, high) in zip(_POSSIBLE.items(), controls, ranges, strict=True):
            if value is not None and not least <= value <= most:
                raise GaitError(f"the {name} must be from {least:g} to {most:g} {unit}, not {value:g}")
            if value and not low <= value <= high:
                log.warning(
                    f"a {name} of {value:g} {unit} is outside the {low:.3g} to {high:.3g} of the training walks of"
                    f" {self.spec.labels.names[label.argmax()]!r}, so these walks are extrapolated"
                )

    def steer(self, features: np.ndarray, controls: Controls, seconds: float) -> np.ndarray:
        rows = clock.lasting(self.plain(features).astype(np.float64), seconds)
        return self.normalised(pace.steer(rows, array(self.pace_effects), *controls))
