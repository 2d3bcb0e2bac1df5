"""Does a Mix-and-Match walk show one donor's class and keep the other donor's timing?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.metric import Metric, Metrics, confusion, defined_mean, ratio
from gaitgen_ext.metrics.reference import Reference, draw
from gaitgen_ext.metrics.windows import body_frame
from gaitgen_ext.motion.gait import foot_sliding
from gaitgen_ext.motion.skeleton import pair
from gaitgen_ext.runs.run import Run

_PAIRS = 480
_SWEEP_DONORS = 10, 5
ALPHAS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)


def timing(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of the fore-aft ankle separation in two `body_frame` sequences of one length."""
    x, y = (np.diff(pose[:, pair("ankle"), 2], axis=1)[:, 0] for pose in (a, b))
    return ratio(np.mean((x - x.mean()) * (y - y.mean())), x.std() * y.std())


def score_transfer(run: Run, reference: Reference) -> Metrics:
    """Transfer, timing and foot sliding, for healthy and for impaired motion donors. A pair's classes always differ."""
    healthy = np.array([walk.label == reference.labels.healthy for walk in reference.held_out])
    figures: Metrics = {}
    for kind, donors in (("healthy", healthy), ("impaired", ~healthy)):
        if pairs := _pairs(reference, donors):
            figures |= {f"{name}_{kind}": figure for name, figure in _score(run, reference, pairs).items()}
    return figures


def _pairs(reference: Reference, motion_donors: np.ndarray) -> list[tuple[int, int]]:
    """A motion donor for each pathology donor: of another class, and of another person where there is one."""
    labels, random = reference.held_out_labels, np.random.default_rng(0)
    people = np.array([walk.participant for walk in reference.held_out])
    pairs = []
    for pathology in draw(labels, _PAIRS, random):
        allowed = motion_donors & (labels != labels[pathology])
        strangers = allowed & (people != people[pathology])
        if allowed.any():
            pairs.append((random.choice(np.flatnonzero(strangers if strangers.any() else allowed)), pathology))
    return pairs


def _score(run: Run, reference: Reference, pairs: Sequence[tuple[int, int]]) -> Metrics:
    motions, pathologies = ([reference.held_out[index] for index in side] for side in zip(*pairs, strict=True))
    wanted = reference.held_out_labels[[pathology for _, pathology in pairs]]
    walks = run.mix_all(motions, pathologies)
    mixed = [body_frame(walk) for walk in walks]
    judged = reference.judge(mixed)
    right, real_right = judged == wanted, reference.judge([body_frame(walk) for walk in pathologies]) == wanted
    kept = np.array([timing(mix, body_frame(donor)) for mix, donor in zip(mixed, motions, strict=True)])
    sliding = np.array([[foot_sliding(walk.joints, walk.fps) for walk in side] for side in (walks, motions)])
    count, matrix = len(pairs), confusion(wanted, judged, len(reference.labels.names)).tolist()
    ceiling = Metric.of_sample(lambda chosen: real_right[chosen].mean(), count, "share")
    return {
        "transfer": Metric.of_sample(lambda i: ratio(right[i].sum(), real_right[i].sum()), count, "ratio"),
        "mix_adherence": Metric.of_sample(lambda i: right[i].mean(), count, "share", floor=ceiling, confusion=matrix),
        "timing": Metric.of_sample(lambda i: defined_mean(kept[i]), count, "correlation"),
        "mix_sliding": Metric.of_sample(lambda i: ratio(*sliding[:, i].sum(axis=1)), count, "ratio"),
    }


@dataclass(frozen=True)
class Sweep:
    """Healthy walks mixed with donors of one class, at each of `ALPHAS`."""

    label: str
    walks: list[list[Walk]]
    judged: list[np.ndarray]


def alpha_sweeps(run: Run, reference: Reference) -> list[Sweep]:
    """One sweep per impaired class. Without healthy walks, the first class gives the motion."""
    labels, random = reference.held_out_labels, np.random.default_rng(0)
    groups = {
        reference.labels.names[label]: [
            reference.held_out[i] for i in random.permutation(np.flatnonzero(labels == label))
        ]
        for label in np.unique(labels)
    }
    base = groups.pop(reference.labels.healthy or "", None) or groups.pop(next(iter(groups)))
    sweeps = []
    for label, donors in groups.items():
        pairs = [(motion, donor) for motion in base[: _SWEEP_DONORS[0]] for donor in donors[: _SWEEP_DONORS[1]]]
        motions, pathologies = map(list, zip(*pairs, strict=True))
        walks = [run.mix_all(motions, pathologies, alpha) for alpha in ALPHAS]
        sweeps.append(Sweep(label, walks, [reference.judge([body_frame(walk) for walk in row]) for row in walks]))
    return sweeps
