"""The parts of the body that a recording may lack, and the placeholder that stands in for them.

Models need all 22 joints. The placeholder adds nothing to the joints that were seen: an upright trunk that turns with
the hips, arms that hang, and flat feet. Whatever reports or draws a walk must leave it out.
"""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from gaitgen_ext.core.errors import unknown
from gaitgen_ext.motion.anatomy import norm, typical
from gaitgen_ext.motion.skeleton import JOINT, LENGTHS, NAMES, PARENTS, pair

Unseen = tuple[str, ...]
"""Joint names in the skeleton's order. They make up whole `PARTS`."""


def _both(*parts: str) -> Unseen:
    return tuple(NAMES[joint] for part in parts for joint in pair(part))


PARTS = {
    "trunk": ("spine1", "spine2", "spine3", "neck", "head", *_both("collar", "shoulder")),
    "arms": _both("elbow", "wrist"),
    "toes": _both("foot"),
}
NEEDS = {"arm_swing": "left_wrist", "arm_swing_asymmetry": "left_wrist", "stoop": "neck"}
"""The gait features that legs alone do not give, and a joint that each rests on."""
RARE = 0.1
"""A lack that fewer than this share of walks have is an accident, and not the way in which the set was recorded."""

# Each bone's direction, as (outwards, up, forwards). All others point up.
_DIRECTIONS = {
    "head": (0, 0.9, 0.44),
    "collar": (0.55, 0.83, 0),
    "shoulder": (0.97, 0.25, 0),
    "elbow": (0.2, -0.98, 0),
    "wrist": (0.1, -0.97, 0.2),
    "foot": (0, -0.4, 0.92),
}
_HIPS, _KNEES, _ANKLES = pair("hip"), pair("knee"), pair("ankle")


def whole_parts(joints: Iterable[str]) -> Unseen:
    """The joints of every part that one of these belongs to. Arms go with the trunk that they hang from."""
    given = set(joints)
    if odd := given.difference(*PARTS.values()):
        raise unknown("joint that may be unseen", min(odd), [name for part in PARTS.values() for name in part])
    parts = {part for part, names in PARTS.items() if given.intersection(names)}
    names = {name for part in parts | ({"arms"} if "trunk" in parts else set()) for name in PARTS[part]}
    return tuple(name for name in NAMES if name in names)


def common_lack(walks: Iterable[Unseen]) -> Unseen:
    """What a set must do without: all that any of its walks lacks. Only a `RARE` lack of toes costs the others none."""
    counts = Counter(walks)
    lacking = {name for unseen in counts for name in unseen}
    if sum(count for unseen, count in counts.items() if "left_foot" in unseen) < RARE * counts.total():
        lacking -= set(PARTS["toes"])
    return whole_parts(lacking)


def parts_of(unseen: Collection[str]) -> list[str]:
    return [part for part, names in PARTS.items() if names[0] in unseen]


def describe(unseen: Collection[str]) -> str:
    """In words, such as "trunk and arms"."""
    *first, last = parts_of(unseen) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def seen_mask(unseen: Collection[str]) -> np.ndarray:
    return np.array([name not in unseen for name in NAMES])


def body_axis(joints: np.ndarray) -> np.ndarray:
    """The usual direction from ankles to hips: up, for as long as a recording's axes and tilt are unknown."""
    axis = typical((joints[:, _HIPS] - joints[:, _ANKLES]).mean(axis=1))
    return axis / norm(axis)


def with_placeholder(joints: np.ndarray, unseen: Unseen, up: Iterable[float] = (0, 1, 0)) -> np.ndarray:
    """Joints (frames, 22, 3) in any unit, with the placeholder for the `unseen` ones. Hips alone give the heading."""
    if not unseen:
        return joints
    joints, up = joints.copy(), np.array(up, dtype=float)
    left = joints[:, _HIPS[0]] - joints[:, _HIPS[1]]
    forward = np.cross(left, up)
    forward /= np.maximum(norm(forward), 1e-9)[:, None]
    left = np.cross(up, forward)
    legs = norm(joints[:, _KNEES + _ANKLES] - joints[:, _HIPS + _KNEES])
    size = typical(legs).sum() / LENGTHS[_KNEES + _ANKLES].sum()
    for name in unseen:
        outwards, upwards, forwards = direction = _DIRECTIONS.get(name.split("_")[-1], (0, 1, 0))
        bone = outwards * (-left if name.startswith("right") else left) + upwards * up + forwards * forward
        joint = JOINT[name]
        joints[:, joint] = joints[:, PARENTS[joint]] + bone * (size * LENGTHS[joint] / np.linalg.norm(direction))
    return joints
