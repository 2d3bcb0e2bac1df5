"""The memorisation audit: how far is a walk from the closest stretch of any training walk?"""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from gaitgen_ext.evaluation.windows import window, windows

FRAMES = 32
_CHUNK = 4096


class NearestWalk:
    """Compares poses frame by frame and at every offset, because a copy cropped elsewhere passes any summary."""

    def __init__(self, poses: Sequence[np.ndarray]) -> None:
        walks = [window(pose, max(len(pose), FRAMES))[:, 1:] for pose in poses]
        frames = np.concatenate(walks)
        # Centring keeps the squares small, so that float32 resolves their differences.
        self._centre = frames.mean(axis=0)
        self._frames = torch.from_numpy(frames - self._centre).flatten(1)
        self._squares = self._frames.square().sum(dim=1).unfold(0, FRAMES, 1).sum(dim=1)
        owner = np.repeat(np.arange(len(walks)), [len(walk) for walk in walks])
        self._squares[torch.from_numpy(owner[FRAMES - 1 :] != owner[: 1 - FRAMES])] = torch.inf

    def __call__(self, poses: Sequence[np.ndarray]) -> np.ndarray:
        """For the middle frames of each `body_frame` sequence, the least RMS joint distance in metres."""
        queries = windows(poses, FRAMES)[:, :, 1:] - self._centre
        flat = torch.from_numpy(queries).flatten(1)
        least = torch.full((len(flat),), torch.inf)
        for start in range(0, len(self._squares), _CHUNK):
            stretches = self._frames[start : start + _CHUNK + FRAMES - 1].unfold(0, FRAMES, 1).mT.flatten(1)
            squares = functional.linear(-2 * flat, stretches, self._squares[start : start + _CHUNK])
            least = torch.minimum(least, squares.amin(dim=1))
        total = (least + flat.square().sum(dim=1)).clamp(min=0)
        return (total / (FRAMES * poses[0].shape[1])).sqrt().numpy()
