"""Does a mix follow its pathology donor, and not only the donor's label? Simulated walks know the answer."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from gaitgen_ext.data.simulator import from_simulator, resimulate
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.metric import Metric, Metrics, ratio_of_means
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.motion.gait import CLINICAL, feature_table
from gaitgen_ext.motion.unseen import NEEDS
from gaitgen_ext.runs.run import Run

_TRIALS, _CANDIDATES = 200, 500
_APART = 0.2
"""The least difference in true severity between a milder and a more severe donor."""


def score_donors(run: Run, reference: Reference) -> Metrics:
    """Nothing unless the held-out walks come from the simulator, with severities that vary within a class."""
    if not (trials := _trials(reference)):
        return {}
    motions = [motion for motion, _, _ in trials for _ in range(2)]
    donors = [donor for _, *pair in trials for donor in pair]
    truths = [resimulate(motion, donor.notes["severity"]) for motion, donor in zip(motions, donors, strict=True)]
    names = [name for name in CLINICAL if NEEDS.get(name) not in reference.unseen]
    unmixed, mixed, true = (_measure(walks, names) for walks in (motions, run.mix_all(motions, donors), truths))
    spread = np.nanstd(np.concatenate([unmixed, true]), axis=(0, 1))
    agreement = np.nansum(np.diff(mixed, axis=1) * np.diff(true, axis=1) / spread**2, axis=(1, 2))
    ordered = (1 + np.sign(agreement)) / 2
    after, before = (np.sqrt(np.nanmean(((x - true) / spread) ** 2, axis=2)).sum(axis=1) for x in (mixed, unmixed))
    return {
        "donor_order": Metric.of_sample(lambda i: ordered[i].mean(), len(trials), "share"),
        "donor_gap": ratio_of_means(mixed=after / 2, unmixed=before / 2),
    }


def _trials(reference: Reference) -> list[tuple[Walk, Walk, Walk]]:
    """A motion donor, and a milder and a more severe walk of another class, which is impaired."""
    random = np.random.default_rng(0)
    walks = [walk for walk in reference.held_out if from_simulator(walk)]
    walks = [walks[i] for i in random.permutation(len(walks))[:_CANDIDATES]]
    pairs = [
        (mild, severe)
        for mild, severe in permutations(walks, 2)
        if mild.label == severe.label != reference.labels.healthy
        and severe.notes["severity"] - mild.notes["severity"] >= _APART
    ]
    trials = []
    for mild, severe in (pairs[i] for i in random.permutation(len(pairs))[:_TRIALS]):
        if others := [walk for walk in walks if walk.label != mild.label]:
            trials.append((others[random.integers(len(others))], mild, severe))
    return trials


def _measure(walks: Sequence[Walk], names: Sequence[str]) -> np.ndarray:
    """(trials, 2, features)"""
    return feature_table(((walk.joints, walk.fps) for walk in walks), names).reshape(-1, 2, len(names))
