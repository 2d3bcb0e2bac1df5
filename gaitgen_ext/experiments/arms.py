"""The ways to enlarge a training set that `augment` compares. Every arm that adds walks adds equally many."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.encoding import remembering
from gaitgen_ext.motion import skeleton
from gaitgen_ext.motion.features import POSITIONS
from gaitgen_ext.runs.run import Run

CONTROLS = ("real", "weights", "oversample", "classical")
SYNTHETIC = ("generated", "mix")
ARMS = CONTROLS + SYNTHETIC
_ALPHAS = 0.4, 1.3
_MOST_MOVED = 0.25
"""The part of a score by which alpha may change a mix's severity."""
_UPPER_BODY = [
    POSITIONS.start + 3 * (joint - 1) + axis
    for joint, name in enumerate(skeleton.NAMES)
    if not name.endswith(("pelvis", "hip", "knee", "ankle", "foot"))
    for axis in range(3)
]
"""The feature columns that place the trunk, the head and the arms."""


def added_walks(
    arm: str, real: Sequence[Walk], labels: LabelSet, run: Run | None, size: float, seed: int
) -> list[Walk]:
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
        return [perturbed(_reposed(walk, real, labels, random), labels.mirror, random) for walk in sources]
    assert run is not None
    if arm == "generated":
        made = list(
            run.sample(
                [run.labels.nearest(w.label_text) for w in sources], [len(w.features) for w in sources], seed=seed
            )
        )
    else:
        made = mixes(run, real, sources, labels, random)
    return [
        replace(walk, name=f"{arm}_{number:06}", participant=None, split="train") for number, walk in enumerate(made)
    ]


def mixes(
    run: Run, real: Sequence[Walk], donors: Sequence[Walk], labels: LabelSet, random: np.random.Generator
) -> list[Walk]:
    """The rule of the `mix` arm: each donor gives its pathology, at a random alpha, to any training walk."""
    motions, alphas = real, random.uniform(*_ALPHAS, len(donors))
    if labels.ordered:
        motions = [walk for walk in real if walk.label == labels.healthy] or real
        # Severity is the label, and alpha scales it. So alpha varies less, the further a score lies from no pathology.
        origin = labels.index(labels.healthy) if labels.healthy else (len(labels.names) - 1) / 2
        steps = np.abs([labels.index(walk.label) - origin for walk in donors]).clip(min=1)
        alphas = 1 + random.uniform(-_MOST_MOVED, _MOST_MOVED, len(donors)) / steps
    return remembering(run).mix_all(_cycle(motions, len(donors), random), donors, alphas.tolist())


def _cycle(walks: Sequence[Walk], count: int, random: np.random.Generator) -> list[Walk]:
    """`count` of the walks in a random order, each as often as any other, give or take one."""
    return [walks[index] for index in random.permutation(np.resize(random.permutation(len(walks)), count))]


def _reposed(walk: Walk, real: Sequence[Walk], labels: LabelSet, random: np.random.Generator) -> Walk:
    """The walk with its upper body's mean posture moved a random part of the way to another walk's.

    Where the classes are severities, a stoop is one of their signs, so the other walk has the same score.
    """
    others = [other for other in real if other.label == walk.label] if labels.ordered else real
    own, other = (
        one.features[:, _UPPER_BODY].mean(axis=0) for one in (walk, others[int(random.integers(len(others)))])
    )
    features = walk.features.copy()
    features[:, _UPPER_BODY] += random.random() * (other - own)
    return replace(walk, features=features)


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
