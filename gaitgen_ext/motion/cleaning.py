"""Finding what a tracker lost or got grossly wrong, and mending it. Everything else is left exactly as recorded."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import median_filter, minimum_filter1d

from gaitgen_ext.motion.anatomy import norm, typical
from gaitgen_ext.motion.skeleton import JOINT, NAMES, PARENTS, bones, pair

GAP_SECONDS = 0.2
"""A longer gap splits the walk."""
_GLITCH_METRES = (0.2, 0.75)
_FASTEST_JOINT, _FASTEST_PELVIS = 10.0, 5.0  # m/s
_ABSURD = 1e7
_BLEND_SECONDS, _STRIDE_SECONDS = 0.5, 1.5


def blank_lost(points: np.ndarray) -> np.ndarray:
    """Points (frame, point, 3) with NaN wherever a tracker wrote infinity, an absurd number or rows of zeros."""
    size = np.abs(points) @ np.ones(3)
    zero = size == 0
    zero &= ~zero.all(axis=0)
    lost = ~(size < _ABSURD) | (zero & (zero.sum(axis=1, keepdims=True) > 1))
    return np.where(lost[..., None], np.nan, points) if lost.any() else points


def runs(mask: np.ndarray) -> list[slice]:
    """The stretches in which `mask` is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def bridge_ends(joints: np.ndarray, fps: float) -> tuple[np.ndarray, dict[str, int]]:
    """Carry the head and the toes through gaps that `repair` would cut, by holding them to the trunk or the shank.

    Y is up. Returns the joints and, for each that needed it, the number of frames in which it was carried.
    """
    joints, carried = joints.copy(), {}
    for joint, across in zip((JOINT["head"], *pair("foot")), ("shoulder", "hip", "hip"), strict=True):
        base, (left, right) = joints[:, PARENTS[joint]], pair(across)
        lost = np.isnan(joints[:, joint, 0]) & ~np.isnan(base[:, 0])
        for gap in runs(lost):
            lost[gap] = gap.stop - gap.start > GAP_SECONDS * fps + 1e-6 or not gap.start or gap.stop == len(lost)
        if not lost.any():
            continue
        along = base - joints[:, PARENTS[PARENTS[joint]]]
        ahead = np.cross(joints[:, left] - joints[:, right], along)
        axes = np.stack([along, ahead, np.cross(along, ahead)], axis=1)
        axes /= norm(axes)[..., None]
        local = np.einsum("fij,fj->fi", axes, joints[:, joint] - base)
        if len(known := np.flatnonzero(~np.isnan(local[:, 0]))):
            usual = typical(local)
            # The offset eases from the gap's edge to its usual value, so that a pointed foot does not stay pointed.
            frames = np.flatnonzero(lost)
            after = np.searchsorted(known, frames)
            apart = np.abs(frames - known[np.clip([after - 1, after], 0, len(known) - 1)]).min(axis=0)
            edge = np.stack([np.interp(frames, known, axis) for axis in local[known].T], axis=1)
            offset = usual + (edge - usual) * np.exp(-2 * apart / (GAP_SECONDS * fps))[:, None]
            joints[lost, joint] = base[lost] + np.einsum("fij,fi->fj", axes[lost], offset)
            carried[NAMES[joint]] = len(frames)
            if across == "hip":  # a foot that is rigid at the ankle would go through the floor as the shank leans on
                lowest = minimum_filter1d(np.nan_to_num(base[:, 1], nan=np.inf), round(_STRIDE_SECONDS * fps))
                floor = lowest + np.quantile((joints[:, joint, 1] - lowest)[known], 0.1)
                joints[lost, joint, 1] = np.maximum(joints[:, joint, 1], floor)[lost]
    return joints, carried


def repair(joints: np.ndarray, fps: float) -> tuple[np.ndarray, list[slice], np.ndarray]:
    """Interpolate short gaps and glitches in joints that are in metres.

    Returns the joints, the stretches between long gaps and leaps, and which frames were mended.
    """
    longest = min(int(GAP_SECONDS * fps + 1e-6), len(joints))
    jolts = np.nan_to_num(norm(np.diff(joints, n=2, axis=0)))
    # A depth camera jitters by more than would be a glitch for a marker system, so the bar follows the noise.
    bar = np.clip(12 * np.sort(jolts.max(axis=1))[len(jolts) * 3 // 4], *_GLITCH_METRES)
    bad = np.isnan(joints @ np.ones(3))
    lengths = norm(bones(joints))
    bad[:, 1:] |= (np.abs(lengths - typical(lengths)) > bar) | (lengths < 1e-6)
    for joint in np.flatnonzero(jolts.max(axis=0) > bar).tolist():
        seen = np.flatnonzero(~bad[:, joint])
        track = joints[seen, joint]
        usual = np.stack([median_filter(axis, 2 * longest + 1, mode="nearest") for axis in track.T], axis=1)
        bad[seen, joint] = norm(track - usual) > bar
    mended = np.zeros(len(joints), dtype=bool)
    joints = joints.copy()
    alike: dict[bytes, list[int]] = defaultdict(list)
    for joint in np.flatnonzero(bad.any(axis=0)).tolist():
        alike[bad[:, joint].tobytes()].append(joint)
    for group in alike.values():
        seen = np.flatnonzero(~bad[:, group[0]])
        gaps = [gap for gap in runs(bad[:, group[0]]) if gap.start and gap.stop < len(bad)]
        if short := [frame for gap in gaps if gap.stop - gap.start <= longest for frame in range(gap.start, gap.stop)]:
            joints[np.ix_(short, group)] = PchipInterpolator(seen, joints[np.ix_(seen.tolist(), group)])(short)
            bad[np.ix_(short, group)] = False
            mended[short] = True
    steps = norm(np.diff(joints, axis=0))
    leaps = (
        np.flatnonzero(
            (steps > bar + _FASTEST_JOINT / fps).any(axis=1) | (steps[:, 0] > max(bar, _FASTEST_PELVIS / fps))
        )
        + 1
    )
    stretches = [
        slice(start + run.start, start + run.stop)
        for start, stop in pairwise([0, *leaps.tolist(), len(joints)])
        for run in runs(~bad[start:stop].any(axis=1))
    ]
    return joints, stretches, mended


def without_rest_pose(joints: np.ndarray, fps: float) -> slice:
    """The frames that remain once a T-pose or A-pose at either end, and the blend out of it, are cut off."""
    shoulders = joints[:, pair("shoulder")]
    arms, across = joints[:, pair("wrist")] - shoulders, shoulders - shoulders[:, ::-1]
    # The sine of the angle by which the lower of the two arms is raised sideways.
    spread = (np.vecdot(arms, across) / np.maximum(norm(arms) * norm(across), 1e-9)).min(axis=1)
    return slice(_posed_frames(spread, fps), len(joints) - _posed_frames(spread[::-1], fps))


def _posed_frames(spread: np.ndarray, fps: float) -> int:
    usual = np.quantile(spread, 0.25)
    if spread[0] < max(0.6, usual + 0.35):
        return 0
    # The blend ends when the arms are down and have stopped falling.
    down = int(np.argmax(spread < usual + 0.3 * (spread[0] - usual)))
    falls = -np.diff(spread[down - 1 : down + round(_BLEND_SECONDS * fps)])
    return down + max(int(np.argmax(np.append(falls, 0) < falls[0] / 4)) - 1, 0)
