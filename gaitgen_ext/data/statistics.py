"""HumanML3D's normalisation statistics, gathered one walk at a time."""

from collections.abc import Iterable

import numpy as np

from gaitgen_ext.motion.features import BLOCKS, WIDTH

_MIN_STD = 1e-6


class Moments:
    def __init__(self, width: int = WIDTH) -> None:
        self.frames = 0
        self._sums = np.zeros((2, width))

    def add(self, features: np.ndarray) -> None:
        values = features.astype(np.float64)
        self.frames += len(values)
        self._sums += values.sum(axis=0), np.einsum("tc,tc->c", values, values)

    def mean_and_std(self, blocks: Iterable[slice] = BLOCKS) -> tuple[np.ndarray, np.ndarray]:
        """The mean per column, and the standard deviation averaged within each block of columns."""
        mean, square = self._sums / self.frames
        std = np.sqrt(np.maximum(square - mean**2, 0))
        for block in blocks:
            std[block] = max(std[block].mean(), _MIN_STD)
        return mean.astype(np.float32), std.astype(np.float32)
