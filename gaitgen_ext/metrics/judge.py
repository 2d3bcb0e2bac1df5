"""The two classifiers that say which class a walk shows, and what they read.

They are fitted on real walks alone. No model may train against them, or their verdict would be no evidence.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gaitgen_ext.metrics.windows import windows

_PLACES = (0.0, 0.5, 1.0)
_FILTERS, _TAPS, _DILATIONS = 512, 7, 6
_FILTER_FPS = 30
"""The rate at which a dilation is one frame."""
_VELOCITY_SECONDS = 0.1
"""Turns the pelvis's velocity into a length of the same order as the joints' movements."""
_CLIPS_AT_ONCE = 64


def statistics(clips: np.ndarray) -> np.ndarray:
    """Of each coordinate of `body_frame` windows: mean, spread, extremes and typical change per frame."""
    series = clips.reshape(*clips.shape[:2], -1)
    change = np.abs(np.diff(series, axis=1)).mean(axis=1)
    return np.concatenate([series.mean(1), series.std(1), series.min(1), series.max(1), change], axis=1)


def dynamics(clips: np.ndarray, fps: float) -> np.ndarray:
    """(clips, 512): the peak responses of fixed random temporal filters to `body_frame` windows.

    The windows are lightly smoothed and lose their mean posture first, so only how the body moves is left.
    """
    spacing = max(1, round(fps / _FILTER_FPS))
    series = gaussian_filter1d(clips, spacing, axis=1)[:, ::spacing]
    series[:, :, 0] *= _VELOCITY_SECONDS
    series = (series - series.mean(axis=1, keepdims=True)).reshape(*series.shape[:2], -1)
    series = np.pad(series, ((0, 0), (0, max(0, (_TAPS - 1) * _DILATIONS + 1 - series.shape[1])), (0, 0)))
    filters = np.random.default_rng(0).standard_normal((_FILTERS, series.shape[2] * _TAPS), dtype=np.float32)

    def peaks(batch: np.ndarray, dilation: int) -> np.ndarray:
        taps = sliding_window_view(batch, (_TAPS - 1) * dilation + 1, axis=1)[..., ::dilation]
        responses = taps.reshape(-1, filters.shape[1]) @ filters[dilation - 1 :: _DILATIONS].T
        return responses.reshape(*taps.shape[:2], -1).max(axis=1)

    batches = np.split(series, range(_CLIPS_AT_ONCE, len(series), _CLIPS_AT_ONCE))
    return np.block([[peaks(batch, dilation + 1) for dilation in range(_DILATIONS)] for batch in batches])


class Forest:
    """A random forest. Class weights go on its votes: trees that are grown in full hardly heed them in fitting."""

    def __init__(self, inputs: np.ndarray, labels: np.ndarray, balanced: bool, seed: int = 0, trees: int = 100) -> None:
        forest = RandomForestClassifier(trees, random_state=seed, n_jobs=torch.get_num_threads())
        # Threads would add up the trees' votes in a varying order.
        self._forest = forest.fit(inputs, labels).set_params(n_jobs=1)
        self._weights = 1 / np.unique(labels, return_counts=True)[1] if balanced else 1

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self._forest.classes_[(self._forest.predict_proba(inputs) * self._weights).argmax(axis=1)]


def trees_for(walks: int, most: int = 100) -> int:
    return int(np.clip(walks // 4, 30, most))


class Linear:
    """A logistic regression on standardised inputs. A missing value counts as the mean."""

    def __init__(self, inputs: np.ndarray, labels: np.ndarray, balanced: bool, seed: int = 0) -> None:
        self._classes = np.unique(labels)
        self._pipeline = make_pipeline(
            SimpleImputer(keep_empty_features=True),
            StandardScaler(),
            LogisticRegression(alpha=10, class_weight="balanced" if balanced else None, max_iter=1000),
        )
        if len(self._classes) > 1:
            self._pipeline.fit(inputs, labels)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self._pipeline.predict(inputs) if len(self._classes) > 1 else self._classes.repeat(len(inputs))


def fit_judge(poses: Sequence[np.ndarray], labels: np.ndarray, length: int) -> Forest:
    """A forest on the `statistics` of the first, middle and last window of each `body_frame` sequence."""
    inputs = np.concatenate([statistics(windows(poses, length, place)) for place in _PLACES])
    return Forest(inputs, np.tile(labels, len(_PLACES)), balanced=True, trees=trees_for(len(inputs)))
