"""Write a rig as BVH, in centimetres with y up."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from gaitgen_ext.motion.rig import NAMES, PARENTS, Rig
from gaitgen_ext.motion.rotations import unit

_CHILDREN = [np.flatnonzero(joint == PARENTS).tolist() for joint in range(len(NAMES))]
_END_SITE_CM = {"foot": 5, "head": 15, "wrist": 10}
# Euler angles lock when the middle one reaches a right angle, so the middle axis is the one that the joint turns
# about least: pitch for the root, twist for the arms, and sideways bend for the rest.
_ORDERS = ["YXZ", *("ZXY" if name.endswith(("shoulder", "elbow")) else "XZY" for name in NAMES[1:])]


def write_bvh(path: Path, rig: Rig) -> None:
    frames = len(rig.rotations)
    angles = _euler_angles(rig.rotations)
    columns = []
    for joint in _depth_first(0):
        if joint in rig.translations:
            columns.append(100 * rig.translations[joint])
        columns.append(angles[:, joint])
    header = ["HIERARCHY", *_hierarchy(rig, 0), "MOTION", f"Frames: {frames}", f"Frame Time: {1 / rig.fps:.9f}"]
    np.savetxt(path, np.hstack(columns), fmt="%.3f", header="\n".join(header), comments="")


def _depth_first(joint: int) -> list[int]:
    return [joint, *(below for child in _CHILDREN[joint] for below in _depth_first(child))]


def _hierarchy(rig: Rig, joint: int) -> Iterator[str]:
    channels = [f"{axis}position" for axis in "XYZ" if joint in rig.translations]
    channels += [f"{axis}rotation" for axis in _ORDERS[joint]]
    inside = [_offset(100 * rig.offsets[joint]), f"CHANNELS {len(channels)} {' '.join(channels)}"]
    inside += [line for child in _CHILDREN[joint] for line in _hierarchy(rig, child)]
    if size := _END_SITE_CM.get(NAMES[joint].split("_")[-1]):
        inside += ["End Site", "{", f"\t{_offset(size * unit(rig.offsets[joint]))}", "}"]
    yield from (f"{'JOINT' if joint else 'ROOT'} {NAMES[joint]}", "{", *(f"\t{line}" for line in inside), "}")


def _offset(vector: np.ndarray) -> str:
    return "OFFSET {:.4f} {:.4f} {:.4f}".format(*vector)


def _euler_angles(rotations: np.ndarray) -> np.ndarray:
    """Degrees (T, joints, 3) in each joint's channel order. They run on past 180 instead of wrapping."""
    angles = np.empty(rotations.shape[:3])
    for order in set(_ORDERS):
        chosen = [joint for joint, own in enumerate(_ORDERS) if own == order]
        turns = Rotation.from_matrix(rotations[:, chosen].reshape(-1, 3, 3))
        angles[:, chosen] = turns.as_euler(order, degrees=True).reshape(len(angles), -1, 3)
    # Every rotation has a second set of angles. Change sets wherever the other one is nearer to the frame before.
    twins = 180 + angles * (1, -1, 1)
    stay, change = (np.abs((other[1:] - angles[:-1] + 180) % 360 - 180).sum(axis=-1) for other in (angles, twins))
    use_twin = np.logical_xor.accumulate(change < stay, axis=0)
    angles[1:][use_twin] = twins[1:][use_twin]
    return np.unwrap(angles, period=360, axis=0)
