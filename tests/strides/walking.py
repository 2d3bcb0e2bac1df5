"""Measures of a walk that do not rest on the stride clock, and a way to bend one."""

import numpy as np

from gaitgen_ext.motion import clock
from gaitgen_ext.motion.gait import leg_length
from gaitgen_ext.motion.skeleton import FEET


def bent(joints, degrees_a_metre):
    """The walk along an arc."""
    angle = np.radians(degrees_a_metre) * joints[:, 0, 2]
    path = np.cumsum(clock.turned(np.diff(joints[:, 0], axis=0, prepend=joints[:1, 0]), angle), axis=0)
    return clock.turned(joints - joints[:, :1], angle[:, None]) + (path + joints[0, 0])[:, None]


def measured(walk):
    """`gait_features`, with the speed in m/s."""
    found = walk.gait_features()
    return found | {"speed": found["speed"] * leg_length(walk.joints)}


def turn_rate(walk):
    """Degrees a second to the left, from where the pelvis travels in each whole second."""
    moves = np.diff(walk.joints[:: round(walk.fps), 0], axis=0)
    headings = np.unwrap(np.arctan2(moves[:, 0], moves[:, 2]))
    return np.degrees(np.polyfit(np.arange(len(headings)), headings, 1)[0])


def seconds_still(walk):
    """For how long no foot moves faster than 0.15 m/s. A swinging foot is several times as fast, even in a shuffle."""
    span = round(0.2 * walk.fps)
    speeds = np.linalg.norm(walk.joints[span:, FEET] - walk.joints[:-span, FEET], axis=-1) * walk.fps / span
    return (speeds.max(axis=1) < 0.15).sum() / walk.fps
