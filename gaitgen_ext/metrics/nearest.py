"""The memorisation audit: how far is a walk from the closest stretch of any training walk?"""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from gaitgen_ext.metrics.windows import window, windows

FRAMES = 32
_BLOCK = 128
_OFFSETS = _BLOCK - FRAMES + 1
_QUERIES_AT_ONCE = 16


class NearestWalk:
    """Compares poses frame by frame and at every offset, because a copy cropped elsewhere passes any summary.

    A squared distance is |a|² - 2 a·b + |b|². The products at all offsets are a correlation, done by FFT in blocks.
    """

    def __init__(self, poses: Sequence[np.ndarray]) -> None:
        walks = [window(pose, max(len(pose), FRAMES))[:, 1:] for pose in poses]
        joined = np.concatenate(walks)
        self._joints = 1 + int(joined.any(axis=(0, 2)).sum())  # the pelvis, and all that are not unseen
        # Centring keeps the squares small, so that float32 resolves their differences.
        self._centre = joined.mean(axis=0)
        frames = torch.from_numpy(joined - self._centre).flatten(1)
        squares = frames.square().sum(dim=1).unfold(0, FRAMES, 1).sum(dim=1)
        owner = np.repeat(np.arange(len(walks)), [len(walk) for walk in walks])
        squares[torch.from_numpy(owner[FRAMES - 1 :] != owner[: 1 - FRAMES])] = torch.inf
        padding = -len(squares) % _OFFSETS
        self._squares = functional.pad(squares, (0, padding), value=torch.inf).view(-1, _OFFSETS)
        blocks = functional.pad(frames, (0, 0, 0, padding)).unfold(0, _BLOCK, _OFFSETS)
        self._spectra = torch.fft.rfft(blocks).permute(2, 1, 0).contiguous()  # (frequency, coordinate, block)

    def __call__(self, poses: Sequence[np.ndarray]) -> np.ndarray:
        """For the middle frames of each `body_frame` sequence, the least RMS joint distance in metres."""
        queries = torch.from_numpy(windows(poses, FRAMES)[:, :, 1:] - self._centre).flatten(2)
        least = torch.cat([self._least(batch) for batch in queries.split(_QUERIES_AT_ONCE)])
        return (least.clamp(min=0) / (FRAMES * self._joints)).sqrt().numpy()

    def _least(self, queries: torch.Tensor) -> torch.Tensor:
        spectra = torch.fft.rfft(-2 * queries, _BLOCK, dim=1).conj_physical().transpose(0, 1).contiguous()
        products = torch.fft.irfft((spectra @ self._spectra).permute(1, 2, 0))[..., :_OFFSETS]
        return (products + self._squares).amin(dim=(1, 2)) + queries.square().sum(dim=(1, 2))
