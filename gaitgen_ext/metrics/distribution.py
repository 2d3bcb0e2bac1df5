"""Distances between a set of generated walks and a set of real ones. docs/metrics.md gives the definitions."""

import numpy as np
from scipy.spatial.distance import pdist

from gaitgen_ext.metrics.metric import defined_mean
from gaitgen_ext.motion.gait import leg_length
from gaitgen_ext.motion.skeleton import FEET, JOINT, pair

_SUNK = 0.01  # m


def arm_range(joints: np.ndarray) -> float:
    """AAMD's quantity: the summed x, y and z ranges of wrist minus shoulder, for the stiller arm, in leg lengths."""
    arms = joints[:, pair("wrist")] - joints[:, pair("shoulder")]
    return float(np.ptp(arms, axis=0).sum(axis=1).min() / leg_length(joints))


def trunk_height(joints: np.ndarray) -> float:
    """ASMD's quantity: the neck's mean height above the pelvis, in leg lengths. Lower is more stooped."""
    return float((joints[:, JOINT["neck"], 1] - joints[:, JOINT["pelvis"], 1]).mean() / leg_length(joints))


def floor_error(joints: np.ndarray) -> float:
    """How far the lowest ankle or toe is above or under the floor, in metres, averaged over frames."""
    return float(np.abs(joints[:, FEET, 1].min(axis=1)).mean())


def under_floor(joints: np.ndarray) -> float:
    """The share of frames in which a toe is over 1 cm under the floor."""
    return float((joints[:, pair("foot"), 1].min(axis=1) < -_SUNK).mean())


def mean_gap(generated: np.ndarray, real: np.ndarray) -> float:
    """The mean absolute difference between two sets' averages. Walks run along the first axis."""
    if not len(generated) or not len(real):
        return np.nan
    return float(np.abs(generated.mean(axis=0) - real.mean(axis=0)).mean())


def diversity(embeddings: np.ndarray) -> float:
    """The mean distance over all distinct pairs."""
    return defined_mean(pdist(embeddings))


def frechet(a: np.ndarray, b: np.ndarray) -> float:
    """The squared Frechet distance between Gaussians fitted to two sets of embeddings.

    The trace of the root of the covariances' product is a sum of singular values, so it is real for any sample.
    """
    if min(len(a), len(b)) < 2:
        return np.nan
    a, b = a.astype(float), b.astype(float)
    x, y = _covariance_root(a), _covariance_root(b)
    spread = np.square(x).sum() + np.square(y).sum() - 2 * np.linalg.norm(x @ y.T, "nuc")
    return float(max(np.square(a.mean(axis=0) - b.mean(axis=0)).sum() + spread, 0))


def _covariance_root(points: np.ndarray) -> np.ndarray:
    """R such that the covariance is R.T @ R."""
    return np.linalg.qr((points - points.mean(axis=0)) / np.sqrt(len(points) - 1)).R
