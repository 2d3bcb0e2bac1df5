"""What both sides are asked to do, and on which inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaitgen_ext.data.simulator import Take

ITEMS = ("tokenizer_step", "mask_step", "residual_step", "generation", "generation_one", "conversion")
CLASSES = 4
WINDOW = 64
SHORTEST, LONGEST = 15, 49
"""Tokens of a walk, at four frames each."""


@dataclass(frozen=True)
class Sizes:
    """The defaults are the published ones."""

    convolution: int = 512
    width: int = 384
    layers: int = 8
    heads: int = 6
    feed_forward: int = 1024


SMALL = Sizes(convolution=32, width=32, layers=1, heads=2, feed_forward=64)


@dataclass(frozen=True)
class Job:
    item: str
    checkout: Path
    model: str
    sizes: Sizes
    batch: int
    device: str
    threads: int
    overrides: dict[str, Any] = field(default_factory=dict)
    """Of our config."""

    @property
    def windows(self) -> int:
        return 2 * self.batch

    @property
    def tokens(self) -> np.ndarray:
        """Each walk's length. They are spread evenly, so their mean is 32."""
        if self.item == "generation_one" or self.batch == 1:
            return np.array([(SHORTEST + LONGEST) // 2])
        return np.linspace(SHORTEST, LONGEST, self.batch).round().astype(np.int64)

    @property
    def labels(self) -> np.ndarray:
        return np.arange(len(self.tokens)) % CLASSES

    def recordings(self) -> list[np.ndarray]:
        """Simulated joints (frames, 22, 3)."""
        return [Take(frames=4 * n, noise=0.002).joints(i) for n, i in zip(self.tokens, self.labels, strict=True)]


class Work(NamedTuple):
    call: Callable[[], object]
    parameters: int
    """Of the networks that `call` trains or samples with, to show that the sides are of one size."""
    precision: str = "fp32"
