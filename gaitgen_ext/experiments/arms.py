"""The ways to enlarge a training set that `augment` compares. Every arm that adds walks adds equally many."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.motion import skeleton
from gaitgen_ext.runs.run import Run

CONTROLS = ("real", "weights", "oversample", "classical")
SYNTHETIC = ("generated", "mix")
ARMS = CONTROLS + SYNTHETIC
_ALPHAS, _MOST_KEPT = (0.4, 1.3), 0.6
_MOST_MOVED = 0.25
"""The part of a score by which alpha may change a mix's severity."""


def added_walks(arm: str, real: Sequence[Walk], labels: LabelSet, run: Run, size: float, seed: int) -> list[Walk]:
    """What the arm adds to `real`, so that every class has `size` times the walks of the largest.

    Above 1, the largest class gets some too, and so the look of an added walk does not give its class away.
    """
    if arm in ("real", "weights"):
        return []
    random = np.random.default_rng(seed)
    counts = Counter(walk.label for walk in real)
    sources = [
        walk
        for label, count in counts.items()
        for walk in _cycle([w for w in real if w.label == label], round(size * max(counts.values())) - count, random)
    ]
    if arm == "oversample" or not sources:
        return sources
    if arm == "classical":
        return [perturbed(walk, labels.mirror, random) for walk in sources]
    if arm == "generated":
        made = list(run.sample([str(w.label) for w in sources], [len(w.features) for w in sources], seed=seed))
    else:
        made = (_score_mixes if labels.ordered else _category_mixes)(real, sources, labels, run, random)
    return [
        replace(walk, name=f"{arm}_{number:06}", participant=None, split="train") for number, walk in enumerate(made)
    ]


def _score_mixes(
    real: Sequence[Walk], sources: Sequence[Walk], labels: LabelSet, run: Run, random: np.random.Generator
) -> list[Walk]:
    """Severity is the label, and alpha scales it. So alpha varies less, the further a score lies from no pathology."""
    origin = labels.index(labels.healthy) if labels.healthy else (len(labels.names) - 1) / 2
    steps = np.abs([labels.index(walk.label) - origin for walk in sources]).clip(min=1)
    alphas = 1 + random.uniform(-_MOST_MOVED, _MOST_MOVED, len(sources)) / steps
    healthy = [walk for walk in real if walk.label == labels.healthy]
    return run.mix_all(_cycle(healthy or real, len(sources), random), sources, alphas.tolist())


def _category_mixes(
    real: Sequence[Walk], sources: Sequence[Walk], labels: LabelSet, run: Run, random: np.random.Generator
) -> list[Walk]:
    """A class with few walks shows few ways of having it. So the scarcer it is, the more its mixes borrow from others.

    The healthy class borrows nothing, since the pathology that is left would change its label.
    """
    alphas = random.uniform(*_ALPHAS, len(sources)).tolist()
    counts = Counter(walk.label for walk in real)
    scarcity = {label: 1 - count / max(counts.values()) for label, count in counts.items()} | {labels.healthy: 0}
    kept = [random.uniform(0, _MOST_KEPT * scarcity[walk.label]) for walk in sources]
    return run.mix_all(_cycle(real, len(sources), random), sources, alphas, kept)


def _cycle(walks: Sequence[Walk], count: int, random: np.random.Generator) -> list[Walk]:
    """`count` of the walks in a random order, each as often as any other, give or take one."""
    return [walks[index] for index in random.permutation(np.resize(random.permutation(len(walks)), count))]


def perturbed(walk: Walk, mirror: bool, random: np.random.Generator) -> Walk:
    """Classical augmentation: another pace and crop, a tilt, shifted joints, noise and, if allowed, a mirror image."""
    frames = len(walk.joints)
    start, stop = np.array([0, frames - 1]) + np.array([1, -1]) * random.uniform(0, 0.1 * frames, 2)
    joints = make_interp_spline(np.arange(frames), walk.joints)(np.arange(start, stop, random.uniform(0.85, 1.15)))
    pelvis = joints[:, :1]
    tilt = Rotation.from_euler("xz", random.normal(0, 2, 2), degrees=True).as_matrix()
    joints = pelvis + (joints - pelvis) @ tilt + random.normal(0, 0.005, joints.shape[1:])
    joints += random.normal(0, 0.001, joints.shape)
    if mirror and random.random() < 0.5:
        joints = skeleton.mirror(joints)
    return replace(walk, features=Walk.from_joints(walk.name, joints, walk.fps, walk.hip_order).features)
