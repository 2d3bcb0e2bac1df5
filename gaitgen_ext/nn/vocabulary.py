"""How the streams of a walk share one token sequence and one set of ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Tokens = dict[str, np.ndarray]
"""One walk: for each stream, (steps, layers) indices into its own codebooks."""

PHASE = "phase"
"""In the `Tokens` of a walk on the stride clock, (steps, 1): where in its stride each step of the first stream starts.

It is given, and never drawn.
"""
FREE = -1
"""In `Tokens`, a token that is still to be drawn."""
SEPARATOR = -1
"""The stream number of the separator."""


@dataclass(frozen=True)
class Sequences:
    """The token sequences of a batch, end to end."""

    ids: np.ndarray
    """(rows, layers), in the shared numbering."""
    stream: np.ndarray
    lengths: np.ndarray
    places: np.ndarray | None = None
    """For walks with a `PHASE`: that of each row of the first stream, and -1, -2, ... for the rows after them."""


@dataclass(frozen=True)
class Vocabulary:
    """The ids are each stream's codes in turn, then the mask, then the separator."""

    sizes: dict[str, int]
    has_separator: bool = False
    """Whether a separator follows the first stream."""
    places: tuple[int, int] | None = None
    """For walks with a `PHASE`: how many phases a stride has, and how many rows follow the first stream."""

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.cumsum([0, *self.sizes.values()])

    @property
    def mask(self) -> int:
        return int(self.offsets[-1])

    @property
    def separator(self) -> int:
        return self.mask + 1

    def __len__(self) -> int:
        return self.separator + 1

    def span(self, stream: int) -> slice:
        return slice(*self.offsets[stream : stream + 2])

    def join(self, walks: Sequence[Tokens]) -> Sequences:
        """Free tokens become the mask."""
        layers = next(iter(walks[0].values())).shape[1]
        separator = np.zeros((1, layers), dtype=np.int64)
        parts = [
            (number, part)
            for walk in walks
            for index, name in enumerate(self.sizes)
            for number, part in [(index, walk[name]), (SEPARATOR, separator)][: 1 + (self.has_separator and index == 0)]
        ]
        counts = np.array([len(part) for _, part in parts])
        stream = np.repeat([number for number, _ in parts], counts)
        own = np.concatenate([part for _, part in parts], dtype=np.int64)
        first = np.where(stream == SEPARATOR, self.separator, self.offsets[stream])
        ids = np.where(own == FREE, self.mask, own + first[:, None])
        lengths = counts.reshape(len(walks), -1).sum(axis=1)
        if PHASE not in walks[0]:
            return Sequences(ids, stream, lengths)
        others = -1 - np.arange(lengths[0] - len(walks[0][PHASE]))
        return Sequences(ids, stream, lengths, np.concatenate([p for w in walks for p in (w[PHASE][:, 0], others)]))

    def split(self, sequences: Sequences) -> list[Tokens]:
        """The inverse of `join`."""
        cuts = np.cumsum(sequences.lengths)[:-1]
        return [
            {name: ids[stream == index] - self.offsets[index] for index, name in enumerate(self.sizes)}
            for ids, stream in zip(np.split(sequences.ids, cuts), np.split(sequences.stream, cuts), strict=True)
        ]
