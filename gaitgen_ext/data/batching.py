"""The walks that a run trains on, kept on disk and read a window at a time."""

import copy
import hashlib
import logging
import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.statistics import Moments
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.motion.features import WIDTH, HipOrder, mirrored

log = logging.getLogger(__name__)

_FRAMES_PER_BATCH = 4096
_CLIP = np.dtype([("start", int), ("frames", int), ("label", int), ("person", int)])


class Corpus:
    """Labelled clips in one unnamed scratch file. Mirror images are added where the label set allows them."""

    def __init__(
        self, walks: Iterable[Walk], labels: LabelSet, hip_order: HipOrder, scratch: Path, role: str = "training"
    ) -> None:
        self.classes, self.moments = len(labels.classes), Moments()
        self._labels, self._role, self._reported = labels, role, set[int]()
        self._scratch = scratch
        self._open(WIDTH)
        people: dict[tuple[str | None, bool], int] = {}
        self.participants: list[str | None] = []
        """Of each clip."""
        clips, start, digest = [], 0, hashlib.sha256()
        for walk in walks:
            features, label = walk.with_hip_order(hip_order).features, labels.index(walk.label)
            for flipped in (False, True)[: 1 + labels.mirror]:
                clip = mirrored(features, hip_order) if flipped else features
                self.moments.add(clip)
                self._file.write(np.ascontiguousarray(clip, dtype=np.float32).data)
                clips.append((start, len(clip), label, people.setdefault((walk.participant, flipped), len(people))))
                self.participants.append(walk.participant)
                start += len(clip)
            digest.update(walk.features.tobytes() + repr(clips[-1]).encode())
        self._file.flush()
        self.clips = np.array(clips, dtype=_CLIP)
        self.digest = digest.hexdigest()[:16]

    def _open(self, width: int) -> None:
        self._width, self.mean, self.std = width, np.zeros(width, np.float32), np.ones(width, np.float32)
        self._file = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115 (it lives as long as the corpus)
        weakref.finalize(self, self._file.raw.close)  # without a flush, which a full disk would fail again

    def mapped(self, change: Callable[[np.ndarray, int], np.ndarray], width: int) -> Self:
        """A corpus of the same walks in another form. `change` gets each clip as `read` gives it, and its class."""
        new = copy.copy(self)
        new._open(width)
        new.clips, new.moments, start = self.clips.copy(), Moments(width), 0
        for index, label in enumerate(self.clips["label"]):
            clip = np.ascontiguousarray(change(self.read(index), label), dtype=np.float32)
            new._file.write(clip.data)
            new.moments.add(clip)
            new.clips["start"][index], new.clips["frames"][index] = start, len(clip)
            start += len(clip)
        new._file.flush()
        return new

    def __len__(self) -> int:
        return len(self.clips)

    def normalise(self, mean: np.ndarray, std: np.ndarray) -> None:
        """From now on, read as many leading columns as `mean` has, normalised."""
        self.mean, self.std = mean, std

    def one_hot(self, indices: np.ndarray) -> np.ndarray:
        return np.eye(self.classes, dtype=np.float32)[self.clips["label"][indices]]

    def read(self, index: int, start: int = 0, frames: int | None = None) -> np.ndarray:
        """Normalised frames of one clip."""
        clip, row = self.clips[index], 4 * self._width
        content = os.pread(self._file.fileno(), (frames or clip["frames"] - start) * row, (clip["start"] + start) * row)
        return (np.frombuffer(content, np.float32).reshape(-1, self._width)[:, : len(self.mean)] - self.mean) / self.std

    def chances(self, weights: np.ndarray, balance: float) -> np.ndarray:
        """Each clip's chance of being drawn. At a `balance` of 1 every class has the same share, at 0 its own."""
        label = self.clips["label"]
        chances = weights / np.bincount(label, weights)[label] ** balance
        return chances / chances.sum()

    def windows(
        self, rng: np.random.Generator, count: int, frames: int, multiple: int, balance: float, edges: int = 0
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Draw windows of one length: their clips, their starts and the length.

        Clips shorter than `frames` get their share of the batches to themselves, at a length that they have, so none
        is dropped or padded. The first and last window of a clip are `edges` + 1 times as likely as any other.
        """
        lengths = self.clips["frames"]
        self._report_short(frames)
        chances, short = self.chances(np.maximum(lengths - frames, 0) + 1 + 2 * edges, balance), lengths < frames
        chances = chances * (short == (rng.random() < chances[short].sum()))
        indices = rng.choice(len(self), count, p=chances / chances.sum())
        frames = min(frames, lengths[indices].min() // multiple * multiple)
        last = lengths[indices] - frames
        return indices, rng.integers(-edges, last + edges + 1).clip(0, last), frames

    def _report_short(self, window: int) -> None:
        if window in self._reported:
            return
        self._reported.add(window)
        label, copies = self.clips["label"], 1 + self._labels.mirror
        short, total = (
            np.bincount(of, minlength=self.classes) // copies for of in (label[self.clips["frames"] < window], label)
        )
        if short.any():
            counts = ", ".join(
                f"{name}: {n} of {m}" for name, n, m in zip(self._labels.names, short, total, strict=True) if n
            )
            log.info(
                "%s walks under the window of %d frames are used in shorter windows (%s)", self._role, window, counts
            )


def by_length[T](run: Callable[[list[int]], Iterable[T]], frames: Sequence[int]) -> list[T]:
    """Call `run` on batches of positions whose clips are equally long, and return its results in the clips' order.

    Nothing is padded, so no result depends on the rest of its batch.
    """
    groups = defaultdict(list)
    results: dict[int, T] = {}
    for position, length in enumerate(frames):
        groups[length].append(position)
    for length, positions in groups.items():
        size = max(1, _FRAMES_PER_BATCH // length)
        for start in range(0, len(positions), size):
            results.update(zip(positions[start : start + size], run(positions[start : start + size]), strict=True))
    return [results[position] for position in range(len(frames))]
