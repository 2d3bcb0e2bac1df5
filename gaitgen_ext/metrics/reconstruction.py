"""Errors between true and predicted joints (frames, 22, 3). Each function gives one value per frame, in metres."""

import numpy as np


def mpjpe(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The mean joint distance after subtracting each pose's own pelvis."""
    return _distance(truth - truth[:, :1], predicted - predicted[:, :1])


def pa_mpjpe(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The mean joint distance after the best scale, shift and proper rotation of each predicted pose."""
    truth, predicted = (pose - pose.mean(axis=1, keepdims=True, dtype=float) for pose in (truth, predicted))
    left, singular, right = np.linalg.svd(predicted.mT @ truth)
    flip = np.sign(np.linalg.det(left @ right))
    left[..., 2] *= flip[:, None]
    singular[:, 2] *= flip
    scale = singular.sum(axis=1) / np.maximum(np.square(predicted).sum(axis=(1, 2)), 1e-12)
    return _distance(truth, scale[:, None, None] * predicted @ (left @ right))


def accl(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The mean distance between the joints' second differences, per frame squared. Two values fewer than frames."""
    return _distance(np.diff(truth, 2, axis=0), np.diff(predicted, 2, axis=0))


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.linalg.norm(a - b, axis=-1).mean(axis=-1)
