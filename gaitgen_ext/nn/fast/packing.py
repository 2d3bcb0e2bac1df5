"""Sequences of unequal length laid end to end, so that no layer computes on padding.

All bookkeeping is done on the host, so that a GPU is never waited for.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gaitgen_ext.nn.hardware import put, to_autocast_dtype

_ROWS_PER_BUCKET = 512


class Packing:
    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        self.lengths, self.device = lengths, device
        self.starts = np.cumsum(lengths) - lengths
        self.owner = np.repeat(np.arange(len(lengths)), lengths)
        self.position = np.arange(len(self.owner)) - self.starts[self.owner]
        self.longest = int(lengths.max())
        self.even = bool(lengths.min() == self.longest)
        self._prefixed: dict[int, tuple[Packing, Tensor, Tensor]] = {}

    @cached_property
    def positions(self) -> Tensor:
        return put(self.position, self.device)

    @cached_property
    def slots(self) -> Tensor:
        """Each row's place among those of `pad`."""
        return put(self.owner * self.longest + self.position, self.device)

    def pad(self, rows: Tensor, fill: float = 0) -> Tensor:
        """(rows, ...) to (sequences, longest, ...)."""
        if not self.even:
            blank = rows.new_full((len(self.lengths) * self.longest, *rows.shape[1:]), fill)
            rows = blank.index_copy_(0, self.slots, rows)
        return rows.unflatten(0, (len(self.lengths), self.longest))

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1) if self.even else padded.flatten(0, 1).index_select(0, self.slots)

    def mask(self, lengths: np.ndarray) -> Tensor:
        """Added to scores, it hides the padding of sequences of these lengths: (sequences, 1, 1, longest)."""
        real = np.arange(lengths.max()) < lengths[:, None, None, None]
        return to_autocast_dtype(put(np.where(real, 0, -np.inf).astype(np.float32), self.device))

    @cached_property
    def buckets(self) -> tuple[Tensor, list[Tensor], Tensor]:
        """A layout with less padding than `pad`'s: sequences of like length are padded together, bucket after bucket.

        It is each slot's row, each bucket's `mask`, and each row's slot. A GPU gets one bucket, since there a call
        costs more than the padding does.
        """
        count = min(len(self.owner) // _ROWS_PER_BUCKET, len(self.lengths)) if self.device.type == "cpu" else 1
        sources, real, masks = [], [], []
        for members in np.array_split(np.argsort(self.lengths, kind="stable"), max(1, count)):
            places, lengths = np.arange(self.lengths[members[-1]]), self.lengths[members, None]
            sources.append((self.starts[members, None] + places % lengths).ravel())
            real.append(places < lengths)
            masks.append(self.mask(self.lengths[members]))
        rows, filled = np.concatenate(sources), np.flatnonzero(np.concatenate(real, axis=None))
        slots = filled[np.argsort(rows[filled])]
        return put(rows, self.device), masks, put(slots, self.device)

    @cached_property
    def doubled(self) -> "Packing":
        """These sequences and then the same again."""
        return Packing(np.tile(self.lengths, 2), self.device)

    def prepend(self, prefix: Tensor, rows: Tensor) -> tuple[Tensor, "Packing", Tensor]:
        """Put (sequences, n, width) before each sequence. Also returns the new packing, and the old rows' places."""
        n = prefix.shape[1]
        if n not in self._prefixed:
            longer = Packing(self.lengths + n, self.device)
            places = np.argsort(longer.position >= n, kind="stable")
            moved = places[n * len(self.lengths) :]
            self._prefixed[n] = longer, put(np.argsort(places), self.device), put(moved, self.device)
        longer, order, old = self._prefixed[n]
        return torch.cat([prefix.flatten(0, 1).to(rows.dtype), rows]).index_select(0, order), longer, old
