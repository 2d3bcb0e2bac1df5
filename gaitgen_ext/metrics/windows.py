"""Walks as judges see them: joints alone, in the body's own frame, cut to one length.

Clip length often correlates with the class, so nothing that reads a class may see it.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from gaitgen_ext.data.walk import Walk
from gaitgen_ext.motion.skeleton import pair
from gaitgen_ext.motion.unseen import Unseen, seen_mask

_HEADING_SECONDS = 2 / 3
_WINDOW_SECONDS = 2
_SIDES = np.array([pair("hip"), pair("shoulder")]).T


def body_frame(walk: Walk, unseen: Unseen = ()) -> np.ndarray:
    """(frames, 22, 3): joints relative to the pelvis, facing +z. The pelvis's row holds its velocity instead.

    The `unseen` joints are zero.
    """
    joints = walk.joints
    left = (joints[:, _SIDES[0]] - joints[:, _SIDES[1]]).sum(axis=1)
    left = gaussian_filter1d(left, _HEADING_SECONDS * walk.fps, axis=0, mode="reflect")
    heading = np.arctan2(-left[:, 2], left[:, 0])[:, None]
    local = joints - joints[:, :1]
    local[:, 0] = np.gradient(joints[:, 0], axis=0) * walk.fps
    local[:, ~seen_mask(unseen)] = 0
    x, y, z = np.moveaxis(local, -1, 0)
    cos, sin = np.cos(heading), np.sin(heading)
    return np.stack([cos * x - sin * z, y, sin * x + cos * z], axis=-1)


def window_length(walks: Iterable[Walk]) -> int:
    """About two seconds, or less if over one walk in twenty is shorter. A multiple of 4."""
    lengths = [min(len(walk.features), _WINDOW_SECONDS * walk.fps) for walk in walks]
    return max(4, int(np.percentile(lengths, 5)) // 4 * 4)


def window(frames: np.ndarray, length: int, where: float = 0.5) -> np.ndarray:
    """`length` frames from the start (0), middle (0.5) or end (1). A shorter clip is played back and forth."""
    if len(frames) < length:
        return frames[np.pad(np.arange(len(frames)), (0, length - len(frames)), mode="reflect")]
    start = int((len(frames) - length) * where)
    return frames[start : start + length]


def windows(poses: Iterable[np.ndarray], length: int, where: float = 0.5) -> np.ndarray:
    return np.stack([window(pose, length, where) for pose in poses])


def middle(walk: Walk, length: int) -> Walk:
    """The middle `length` frames of a walk that is longer."""
    return replace(walk, features=window(walk.features, length)) if len(walk.features) > length else walk
