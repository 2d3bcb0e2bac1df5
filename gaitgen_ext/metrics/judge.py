"""The classifier that says which class a walk shows. It never sees a generated walk or any model's own heads."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier

from gaitgen_ext.metrics.windows import windows

_PLACES = (0.0, 0.5, 1.0)


def statistics(clips: np.ndarray) -> np.ndarray:
    """Of each coordinate of `body_frame` windows: mean, spread, extremes and typical change per frame."""
    series = clips.reshape(*clips.shape[:2], -1)
    change = np.abs(np.diff(series, axis=1)).mean(axis=1)
    return np.concatenate([series.mean(1), series.std(1), series.min(1), series.max(1), change], axis=1)


class Forest:
    """A random forest. Class weights go on its votes: trees that are grown in full hardly heed them in fitting."""

    def __init__(self, inputs: np.ndarray, labels: np.ndarray, balanced: bool, seed: int = 0, size: int = 0) -> None:
        """The trees are as many as suit `size` walks, or else the inputs."""
        trees = int(np.clip((size or len(inputs)) // 4, 30, 200))
        forest = RandomForestClassifier(trees, random_state=seed, n_jobs=torch.get_num_threads())
        # Threads would add up the trees' votes in a varying order.
        self._forest = forest.fit(inputs, labels).set_params(n_jobs=1)
        self._weights = 1 / np.unique(labels, return_counts=True)[1] if balanced else 1

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self._forest.classes_[(self._forest.predict_proba(inputs) * self._weights).argmax(axis=1)]


class Judge:
    """A random forest on joint statistics over a window of fixed length."""

    def __init__(self, poses: Sequence[np.ndarray], labels: np.ndarray, length: int) -> None:
        self.length = length
        inputs = np.concatenate([statistics(windows(poses, length, place)) for place in _PLACES])
        self._forest = Forest(inputs, np.tile(labels, len(_PLACES)), balanced=True)

    def __call__(self, poses: Sequence[np.ndarray]) -> np.ndarray:
        """The class index of each `body_frame` sequence, from its middle window."""
        return self._forest.predict(statistics(windows(poses, self.length)))
