"""Which part of a walk's template is the person, and which the pathology.

A template is the mean stride without pathology, plus its class's effect, plus its own deviation. The deviation's path,
arms and trunk posture are the person's. What the legs, the pelvis and the trunk do within a stride, and when, is how
this walker has the pathology.
"""

import numpy as np

from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.clock import DURATION
from gaitgen_ext.motion.skeleton import JOINT, PARENTS, pair
from gaitgen_ext.motion.template import ANKLES_AHEAD, CHANNELS, FORWARD, LEGS_AHEAD, SCALES, TERMS, columns_of

_ARMS = [*pair("elbow"), *pair("wrist")]
_TRUNK = [*(JOINT[name] for name in ("spine1", "spine2", "spine3", "neck", "head")), *pair("collar"), *pair("shoulder")]

# In bones, a trunk that leans or rises carries the arms along and does not change them.
_TO_BONES = np.eye(CHANNELS)
for _joint in _TRUNK + _ARMS:
    if PARENTS[_joint]:
        _TO_BONES[columns_of(PARENTS[_joint]), columns_of(_joint)] = -1
    else:
        _TO_BONES[ft.ROOT_HEIGHT.start, columns_of(_joint)[0, 1]] = -1
_FROM_BONES = np.linalg.inv(_TO_BONES)

_PARTS = np.zeros((3, TERMS, CHANNELS))
"""The person's terms, in bones: the trunk's posture, the arms' posture, and the arms' swing."""
_PARTS[0, 0, columns_of(*_TRUNK)] = _PARTS[1, 0, columns_of(*_ARMS)] = _PARTS[2][1:, columns_of(*_ARMS)] = 1

_RHYTHM_TERMS = 7
"""The mean and three harmonics."""
_DOUBT = 4
"""An effect counts once it is twice as large as chance, which is 4 times in squares."""

SWINGS = np.zeros((6, TERMS, CHANNELS))
"""Movements that people with one pathology make larger or smaller: the stride, each leg's path, trunk, each arm."""
SWINGS[0][1:, LEGS_AHEAD] = SWINGS[0, :, FORWARD] = 1  # together, or the feet would slide
for _side in range(2):
    SWINGS[1 + _side][1:, columns_of(*(pair(part)[_side] for part in ("knee", "ankle", "foot")))[:, :2]] = 1
    SWINGS[4 + _side][1:, columns_of(*_ARMS[_side::2])] = 1
SWINGS[3][1:, columns_of(*_TRUNK)] = 1
SWING_SPREADS = np.array([0.18, 0.27, 0.27, 0.55, 0.55, 0.55])
"""By how much, as the standard deviation of a logarithm."""


def upper_body(templates: np.ndarray, weights: np.ndarray | tuple[float, ...] = (1, 1, 1)) -> np.ndarray:
    """What the trunk's posture, the arms' posture and the arms' swing contribute to (..., TERMS, CHANNELS)."""
    return (templates @ _TO_BONES * np.tensordot(weights, _PARTS, 1)) @ _FROM_BONES


def rhythm_of(templates: np.ndarray) -> np.ndarray:
    """(walks, values), all of like size: each part of the stride's duration and one foot's lead, and the mean step."""
    left, right = ANKLES_AHEAD
    scaled = templates[:, :_RHYTHM_TERMS] * SCALES
    return np.hstack([scaled[..., DURATION], scaled[..., left] - scaled[..., right], scaled[:, :1, FORWARD]])


def without_chance(
    effects: np.ndarray, templates: np.ndarray, labels: np.ndarray, people: np.ndarray, healthy: np.ndarray
) -> np.ndarray:
    """Each class's `effects` (classes, TERMS, CHANNELS), without what may only be the ways of its few walkers.

    A class seen in one patient has that patient's posture and arm swing too. So each part of the upper body's effect is
    shrunk by how large it would be by chance, given how people differ within a class (James and Stein's estimator).
    """
    by_person = [
        np.array(
            [templates[(labels == label) & (people == who)].mean(axis=0) for who in np.unique(people[labels == label])]
        )
        for label in range(len(effects))
    ]
    counts = np.array([len(means) for means in by_person])
    if counts.max() < 2:
        return effects
    variance = sum(_sizes(means - means.mean(axis=0)).sum(axis=0) for means in by_person) / (counts - 1).sum()
    by_chance = np.outer(_DOUBT / counts**2 + healthy @ (1 / counts**2), variance)
    doubts = (by_chance / _sizes(effects).clip(min=1e-12)).clip(max=1)
    return np.array([effect - upper_body(effect, doubt) for effect, doubt in zip(effects, doubts, strict=True)])


def personal_share(deviations: np.ndarray, healthy: np.ndarray, people: np.ndarray) -> float:
    """The share of an impaired walk's deviation that its walker has in healthy walks too, or 1 if nobody has both."""
    paired = np.intersect1d(people[healthy], people[~healthy])
    shared = total = 1e-12
    for who in paired:
        impaired = deviations[(people == who) & ~healthy]
        shared += np.sum(impaired * deviations[(people == who) & healthy].mean(axis=0))
        total += np.sum(impaired**2)
    return float(np.clip(shared / total, 0, 1))


def _sizes(templates: np.ndarray) -> np.ndarray:
    """(walks, parts): sums of squares."""
    return np.tensordot(np.square(templates @ _TO_BONES), _PARTS, ((1, 2), (1, 2)))
