"""What the build of a human body tells: joints that a recording lacks, and whether its limbs are plausible.

Everything here works in any unit and with any axes, and lets NaN stand for a point that was not seen.
"""

from itertools import pairwise

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.motion.skeleton import JOINT, NAMES, PARENTS, bones, pair

_LIMBS = ("hip", "knee", "ankle", "foot", "shoulder", "elbow", "wrist")
LIMBS = tuple(NAMES[joint] for part in _LIMBS for joint in pair(part))
"""The joints of a whole body. The trunk and the head can be estimated from them."""
REQUIRED = LIMBS[:6]
"""The joints that a recording must have: hips, knees and ankles."""

_SPINE = {"spine1": 0.23, "spine2": 0.49, "spine3": 0.6}  # shares of the way from pelvis to neck, as in SMPL


def norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors) @ np.ones(vectors.shape[-1]))


def typical(values: np.ndarray) -> np.ndarray:
    """The median along the first axis of the values that are not NaN."""
    ordered = np.sort(values, axis=0)
    middle = (len(values) - np.isnan(ordered).sum(axis=0, keepdims=True)) // 2
    return np.take_along_axis(ordered, middle, axis=0)[0]


def hip_centre(front: np.ndarray, opposite: np.ndarray, knee: np.ndarray, *back: np.ndarray) -> np.ndarray:
    """Bell's regression on the two anterior iliac spines and the sacrum. The knee only tells which way is down."""
    middle, outwards = (front + opposite) / 2, front - opposite
    down = np.cross(outwards, middle - np.mean(back, axis=0))
    backwards = np.cross(outwards, down)
    down *= np.sign(np.nansum(down * (knee - front)))
    offset = 0.19 * backwards / norm(backwards)[:, None] + 0.30 * down / norm(down)[:, None]
    return middle + 0.36 * outwards + typical(norm(outwards)) * offset


def complete(placed: dict[str, np.ndarray], spine: list[np.ndarray]) -> tuple[np.ndarray, list[str]]:
    """All joints (frame, 22, 3) from the tracks (frame, 3) of some, and the names of those that were estimated.

    What the others do not tell is NaN: toes, arms and, without both shoulders, the trunk.
    """
    at = dict(placed)
    if at.keys() >= {"left_shoulder", "right_shoulder"}:
        at = _with_trunk(at, spine)
    elif "pelvis" not in at:
        hips, ankles = ((at[f"left_{part}"] + at[f"right_{part}"]) / 2 for part in ("hip", "ankle"))
        at["pelvis"] = hips + 0.1 * typical(hips - ankles)
    estimated = [name for name in at if at[name] is not placed.get(name) and not (spine and name in _SPINE)]
    absent = np.full_like(at["pelvis"], np.nan)
    return np.stack([at.get(name, absent) for name in NAMES], axis=1), sorted(estimated, key=NAMES.index)


def _with_trunk(at: dict[str, np.ndarray], spine: list[np.ndarray]) -> dict[str, np.ndarray]:
    """A trunk joint that a rig puts on top of its neighbour is estimated too, as its bone would have no direction."""
    hips, shoulders = ((at[f"left_{part}"] + at[f"right_{part}"]) / 2 for part in ("hip", "shoulder"))
    close = 0.02 * typical(norm(shoulders - hips))

    def apart(a: np.ndarray, b: np.ndarray) -> bool:
        return bool(typical(norm(a - b)) > close)

    at.setdefault("pelvis", hips + 0.16 * (shoulders - hips))
    at.setdefault("neck", shoulders + 0.1 * (shoulders - at["pelvis"]))
    if not at.keys() >= _SPINE.keys():
        chain = [at["pelvis"]]
        for track in sorted(spine, key=lambda track: float(typical(norm(track - at["pelvis"])))):
            rising = typical(norm(track - at["neck"])) < typical(norm(chain[-1] - at["neck"])) - close
            if rising and apart(track, at["neck"]):
                chain.append(track)
        at = {**dict(zip(_SPINE, chain[1:] if len(chain) == 4 else _along([*chain, at["neck"]]), strict=True)), **at}
    if "head" not in at or not apart(at["head"], at["neck"]):
        at["head"] = at["neck"] + 0.5 * (at["neck"] - at["spine3"])
    collars = [at.get(NAMES[joint]) for joint in pair("collar")]
    if collars[0] is None or collars[1] is None or not apart(collars[0], collars[1]):
        for side in ("left", "right"):
            at[f"{side}_collar"] = 0.4 * at[f"{side}_shoulder"] + 0.22 * at["neck"] + 0.38 * at["spine3"]
    return at


def _along(chain: list[np.ndarray]) -> list[np.ndarray]:
    """Our three spine joints on a chain of any length."""
    distance = np.cumsum([0, *(typical(norm(upper - lower)) for lower, upper in pairwise(chain))])
    weights = np.array([np.interp(list(_SPINE.values()), distance / distance[-1], row) for row in np.eye(len(chain))])
    return list(np.tensordot(weights.T, chain, axes=1))


def leg_length(joints: np.ndarray) -> float:
    """Thigh plus shank. Limbs that no person has are refused: they mean that the points are not what they seem."""
    lengths = np.append(0, typical(norm(bones(joints))))
    if np.isnan(lengths).any():
        raise GaitError(f"{NAMES[np.isnan(lengths).argmax()]} and its neighbour are never seen together")
    if lengths[1:].min() <= 1e-6 * lengths.max():
        joint = int(lengths[1:].argmin()) + 1
        raise GaitError(f"{NAMES[joint]} lies on {NAMES[PARENTS[joint]]}")
    leg = lengths[pair("knee") + pair("ankle")].sum() / 2
    for part, low, high in (("knee", 0.3, 0.7), ("ankle", 0.3, 0.7), ("elbow", 0.15, 0.6), ("wrist", 0.15, 0.6)):
        for joint in pair(part):
            if not low < lengths[joint] / leg < high:
                raise GaitError(_implausible(joint, lengths[joint] / leg))
    for joint in (*pair("hip"), *pair("foot"), JOINT["spine1"], JOINT["neck"]):
        if lengths[joint] / leg > 0.5:
            raise GaitError(_implausible(joint, lengths[joint] / leg))
    return float(leg)


def _implausible(joint: int, share: float) -> str:
    bone = f"{NAMES[PARENTS[joint]]} to {NAMES[joint]}"
    return f"{bone} is {share:.0%} of a leg's length, so the points are not in this skeleton's order; see --skeleton"
