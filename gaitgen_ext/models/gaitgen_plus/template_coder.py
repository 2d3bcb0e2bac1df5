"""A walk's template as a few tokens for the person and a few for the pathology. It is fitted in closed form.

Shapes: B walks, C classes, D channels a code. P and Q are the person's and the pathology's tokens times D.
"""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.gaitgen_plus import split
from gaitgen_ext.models.gaitgen_plus.split import SWING_SPREADS, SWINGS, upper_body
from gaitgen_ext.models.strides import SIZE, StrideStatistics, array, principal_axes, store
from gaitgen_ext.models.tokenizer import TokenizerConfig
from gaitgen_ext.motion import pace
from gaitgen_ext.motion.template import CHANNELS, SCALES, TERMS
from gaitgen_ext.nn.hardware import processes, put, rank
from gaitgen_ext.nn.quantizer import ResidualQuantizer

_ROUNDS, _EXAMPLES = 20, 1024
"""Of fitting the codebooks."""
_TURNS = 0.005
"""The spread of the `YAW` that the person's codebooks also learn, about 15 degrees a second. Data is often straight."""


class TemplateCoderConfig(TokenizerConfig):
    pathology_codes: PositiveInt = 128
    person_tokens: PositiveInt = 2
    pathology_tokens: PositiveInt = 3
    """On the stride clock: how many tokens hold each part of a walk's template. Both use `pathology_codes` codes."""
    few_patients: bool = True
    """Doubt the upper body of a class that was seen in few people, and vary the size of its movements in mixes."""


class AxisQuantizer(nn.Module):
    """Templates to their coordinates along the main axes of the training walks, and those to residual tokens."""

    axes: Tensor

    def __init__(self, config: TemplateCoderConfig, tokens: int) -> None:
        super().__init__()
        self.tokens, self.size = tokens, tokens * config.code_dim
        settings = {"code_decay": 0.5, "code_temperature": 0, "layer_dropout": 0, "dead_below": 0.5, "reset_every": 1}
        self.quantizer = ResidualQuantizer(config.model_copy(update=settings), config.pathology_codes)
        self.register_buffer("axes", torch.zeros(self.size, SIZE))

    def fit(self, templates: np.ndarray) -> None:
        """The codebooks learn from blends of walks, so that they also cover people who were not seen."""
        store(self.axes, principal_axes((templates * SCALES).reshape(-1, SIZE), self.size))
        rng, known = np.random.default_rng(0), self.coordinates(templates)
        self.quantizer.train()
        for _ in range(_ROUNDS):
            first, second = known[rng.integers(len(known), size=(2, _EXAMPLES))]
            blends = self._dealt(first + rng.normal(0, 0.6, (_EXAMPLES, 1)) * second)
            own = _EXAMPLES // processes()  # the quantizer gathers the examples of all processes
            self.quantizer(blends[rank() * own :][:own], rng)
        self.quantizer.eval()

    def coordinates(self, templates: np.ndarray) -> np.ndarray:
        return (templates * SCALES).reshape(-1, SIZE) @ array(self.axes).T

    def _dealt(self, coordinates: np.ndarray) -> Tensor:
        """(B, tokens, D). The axes are dealt to the tokens in turn, so that one codebook suits them all."""
        return put(coordinates.astype(np.float32), self.axes.device).unflatten(1, (-1, self.tokens)).mT

    def tokenize(self, templates: np.ndarray) -> Tensor:
        return self.quantizer(self._dealt(self.coordinates(templates))).tokens

    def embed(self, tokens: Tensor) -> np.ndarray:
        return array(self.quantizer.lookup(tokens).mT.flatten(1))

    def decode(self, coordinates: np.ndarray) -> np.ndarray:
        return (coordinates @ array(self.axes)).reshape(-1, TERMS, CHANNELS) / SCALES


class Pathology(NamedTuple):
    """The parts of the pathology latent, in order. All are zero for a healthy walk."""

    legs: np.ndarray
    """(..., Q): how this walk's legs and timing differ from its class's."""
    upper: np.ndarray
    """(..., P): the share of the upper body's difference that is not the person's, but their way of being impaired."""
    leg_weights: np.ndarray
    upper_weights: np.ndarray
    """(..., C) each: how much of each class's effect the lower and the upper body have."""
    swings: np.ndarray
    """(..., swings): the logarithms of factors on `SWINGS`. Only `lend` sets them."""


class TemplateCoder(nn.Module):
    effects: Tensor
    """(C, TERMS, CHANNELS): what each class adds to the mean stride without pathology."""
    rhythm: Tensor
    """(Q, Q): takes the pathology's coordinates to the part of them that follows from when and where the feet go."""
    scarcity: Tensor
    """(C,): one over the number of people in whom each class was seen."""
    personal: Tensor
    """(C,): the share of the upper body's deviation that a walker of this class would also have when healthy."""

    def __init__(self, config: TemplateCoderConfig, spec: DataSpec) -> None:
        super().__init__()
        self.config, self.ordered, classes = config, spec.labels.ordered, len(spec.labels.classes)
        self.strides = StrideStatistics(spec)
        self.person = AxisQuantizer(config, config.person_tokens)
        self.pathology = AxisQuantizer(config, config.pathology_tokens)
        self.register_buffer("effects", torch.zeros(classes, TERMS, CHANNELS))
        self.register_buffer("rhythm", torch.eye(self.pathology.size))
        self.register_buffer("scarcity", torch.zeros(classes))
        self.register_buffer("personal", torch.ones(classes))

    def fit(self, corpus: Corpus) -> None:
        clips, templates, labels, people = self.strides.fit(corpus)
        effects, healthy = array(self.strides.means) - self.strides.neutral, self.strides.healthy
        if self.config.few_patients:
            effects = split.without_chance(effects, templates, labels, people, healthy)
            store(self.scarcity, np.array([1 / len(set(people[labels == label])) for label in range(corpus.classes)]))
        store(self.effects, effects)
        person, pathology = self._split(templates, corpus.one_hot(clips))
        turns = np.random.default_rng(0).normal(0, _TURNS, (len(person), 1, 1))
        self.person.fit(person + turns * array(self.strides.pace_effects)[pace.TURN])
        self.pathology.fit(pathology)
        personal = split.personal_share(upper_body(person), healthy[labels] > 0, people)
        store(self.personal, np.maximum(np.maximum(array(self.scarcity), healthy), personal))
        coordinates = self.pathology.coordinates(pathology)
        reading = split.rhythm_of(self.pathology.decode(np.eye(self.pathology.size)))
        store(self.rhythm, reading @ np.linalg.lstsq(coordinates @ reading, coordinates, rcond=1e-3)[0])

    def _split(self, templates: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each template's deviation from its class, as the person's part and the pathology's."""
        effect = np.tensordot(labels, array(self.effects), 1)
        deviation = templates - self.strides.neutral - effect
        path = self.strides.path_of(deviation)
        upper = upper_body(deviation - path)
        pathology = deviation - path - upper
        return path + upper - self._excess(pathology, labels)[:, None, None] * upper_body(effect), pathology

    def _excess(self, pathology: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """By what share the legs are more severe than their score's mean. The upper body is taken to be so too."""
        if not self.ordered:
            return np.zeros(len(labels))
        effect = np.tensordot(labels, array(self.effects), 1)
        lower = (effect - upper_body(effect)) * SCALES
        shares = (pathology * SCALES * lower).sum(axis=(1, 2)) / np.square(lower).sum(axis=(1, 2)).clip(min=1e-12)
        return shares.clip(-1, 1)

    def tokenize(self, templates: np.ndarray, labels: np.ndarray) -> dict[str, Tensor]:
        person, pathology = self._split(templates, labels)
        return {"person": self.person.tokenize(person), "pathology": self.pathology.tokenize(pathology)}

    def embed(self, tokens: dict[str, Tensor], labels: np.ndarray, blind: bool) -> tuple[np.ndarray, np.ndarray]:
        """The walker (B, P + Q), and the `Pathology` side by side.

        A healthy walk has no pathology, so the way that its legs move is the walker's own.
        """
        person, legs = self.person.embed(tokens["person"]), self.pathology.embed(tokens["pathology"])
        healthy = self.strides.healthy * (not blind)
        own, weights = (labels @ healthy)[:, None], labels * (1 - healthy)
        # The person's path is no part of the upper body, and so stays whole with the walker.
        body = self.person.decode(person)
        upper = (labels @ (1 - array(self.personal)))[:, None] * self.person.coordinates(
            body - self.strides.path_of(body)
        )
        excess = self._excess(self.pathology.decode(legs), labels)[:, None]
        pathology = Pathology(
            (1 - own) * legs, upper, weights, weights * (1 + excess), np.zeros((len(legs), len(SWINGS)))
        )
        return np.hstack([person - upper, own * legs], dtype=np.float32), np.hstack(pathology, dtype=np.float32)

    def _parts(self, pathology: np.ndarray) -> Pathology:
        sizes = self.pathology.size, self.person.size, len(self.effects), len(self.effects)
        return Pathology(*np.split(pathology, np.cumsum(sizes), axis=-1))

    def lend(self, pathology: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A pathology (..., channels) as another walker might have it.

        Its class and rhythm go with it, and the donor's other ways stay behind. But a class seen in few people shows
        few ways of having it. So the fewer they were, the more of those ways go too, and the more each movement is
        made larger or smaller at random. A score's legs are lent as they are: there, size is severity.
        """
        parts = self._parts(pathology)
        parts = parts._replace(upper=0 * parts.upper)
        if not self.ordered:
            scarcity, rhythm = parts.leg_weights @ array(self.scarcity)[:, None], parts.legs @ array(self.rhythm)
            swings = scarcity**2 * SWING_SPREADS * rng.standard_normal(len(SWINGS)).clip(-2, 2)
            parts = parts._replace(legs=rhythm + scarcity * (parts.legs - rhythm), swings=swings)
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def decode(self, walker: np.ndarray, pathology: np.ndarray) -> np.ndarray:
        """Templates (B, TERMS, CHANNELS). As a pathology comes in, its rhythm takes the place of the walker's own."""
        (person, own), parts = np.split(walker, [self.person.size], axis=1), self._parts(pathology)
        own = own - parts.leg_weights.sum(axis=1, keepdims=True).clip(0, 1) * own @ array(self.rhythm)
        templates = self.strides.neutral + np.tensordot(parts.leg_weights, array(self.effects), 1)
        templates += upper_body(np.tensordot(parts.upper_weights - parts.leg_weights, array(self.effects), 1))
        templates += self.person.decode(person + parts.upper)
        templates += self.pathology.decode(own + parts.legs)
        return templates * np.exp(np.tensordot(parts.swings, SWINGS, 1))
