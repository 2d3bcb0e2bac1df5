"""Would a clinician take one set of walks for another? Each figure compares walks of the same class."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import t as student
from scipy.stats import wasserstein_distance

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.metrics.judge import Forest, trees_for
from gaitgen_ext.metrics.metric import Metric, defined_mean
from gaitgen_ext.metrics.profile import GAIT_FEATURES, Profile

_MOST_SPREADS = 10
"""An asymmetry is a ratio without bound, and one such outlier must not decide a figure."""
_JACKKNIFE_GROUPS = 5
_NEIGHBOURS = 5
_MOST_DETECTED = 1200
"""Walks of each side that the detector is given."""


class GaitScale:
    """Gait features in units of their spread over all training walks."""

    def __init__(self, training: Profile) -> None:
        self._mean = np.array([*map(defined_mean, training.gait.T)])
        spread = np.sqrt([*map(defined_mean, np.square(training.gait - self._mean).T)])
        self._spread = np.where(spread > 0, spread, np.nan)

    def __call__(self, profile: Profile) -> np.ndarray:
        return ((profile.gait - self._mean) / self._spread).clip(-_MOST_SPREADS, _MOST_SPREADS)


def clinical_gap(ours: Profile, real: Profile, scale: GaitScale, labels: LabelSet) -> Metric:
    """The Wasserstein distance of each scaled gait feature within each class, averaged over both."""
    classes, values, targets = np.intersect1d(ours.label, real.label), scale(ours), scale(real)

    def distance(a: np.ndarray, b: np.ndarray) -> float:
        a, b = a[np.isfinite(a)], b[np.isfinite(b)]
        return wasserstein_distance(a, b) if len(a) and len(b) else np.nan

    def gaps(kept: np.ndarray) -> np.ndarray:
        sides = ((values[kept & (ours.label == label)], targets[real.label == label]) for label in classes)
        return np.array([[*map(distance, a.T, b.T)] for a, b in sides]).reshape(-1, len(GAIT_FEATURES))

    def figure(table: np.ndarray) -> Metric:
        parts = zip(GAIT_FEATURES, map(defined_mean, table.T), strict=True)
        by_feature = {name: Metric(value=value, unit="spreads") for name, value in parts}
        return Metric(value=defined_mean(table), unit="spreads", parts=by_feature)

    group = np.random.default_rng(0).permutation(len(values)) % _JACKKNIFE_GROUPS
    table = gaps(group >= 0)
    whole = figure(table)
    whole.count, whole.classes = len(values), {labels.names[c]: figure(table[[at]]) for at, c in enumerate(classes)}
    # A bootstrap's repeated walks would themselves widen the distance, so the interval is a jackknife's.
    without = [defined_mean(gaps(group != left_out)) for left_out in range(_JACKKNIFE_GROUPS)]
    if np.isfinite(error := np.sqrt(_JACKKNIFE_GROUPS - 1) * np.std(without)):
        reach = student.ppf(0.975, _JACKKNIFE_GROUPS - 1) * error
        whole.sd, whole.interval = error, (max(whole.value - reach, 0), whole.value + reach)
    return whole


def halves(profile: Profile) -> np.ndarray:
    """0 or 1 for each walk: each class is halved at random, and the clips of a take stay together."""
    half, random = np.zeros(len(profile.label), dtype=int), np.random.default_rng(0)
    for label in np.unique(profile.label):
        takes, own = np.unique(profile.take[profile.label == label], return_inverse=True)
        half[profile.label == label] = random.permutation(len(takes))[own] % 2
    return half


def _matched(ours: Profile, real: Profile, most: float = np.inf) -> tuple[Profile, Profile]:
    """Equally many walks of each class from both sets, and up to about `most` in all."""
    random = np.random.default_rng(0)
    groups = [
        [random.permutation(np.flatnonzero(side.label == label)) for side in (ours, real)]
        for label in np.intersect1d(ours.label, real.label)
    ]
    sizes = np.array([min(map(len, pair)) for pair in groups], dtype=int)
    sizes = np.ceil(sizes * min(1, most / max(sizes.sum(), 1))).astype(int)
    rows = [[row for pair, size in zip(groups, sizes, strict=True) for row in pair[side][:size]] for side in (0, 1)]
    return ours[np.array(rows[0], dtype=int)], real[np.array(rows[1], dtype=int)]


def detectability(ours: Profile, real: Profile) -> Metric:
    """The accuracy of a forest that tells the sets apart by their dynamics. It learns on one half, tests on the other.

    Both sides have the same classes in the same numbers, so chance is 0.5.
    """
    sides = _matched(ours, real, _MOST_DETECTED)
    inputs, half = np.concatenate([side.dynamics for side in sides]), np.concatenate([*map(halves, sides)])
    truth = np.repeat([0, 1], len(inputs) // 2)
    if np.bincount(2 * half + truth, minlength=4).min() < 2:
        return Metric(value=np.nan, unit="share", count=0)
    right = np.zeros(len(truth))
    for tested in (half == 0, half == 1):
        forest = Forest(inputs[~tested], truth[~tested], True, trees=trees_for(len(truth), 60))
        right[tested] = forest.predict(inputs[tested]) == truth[tested]
    return Metric.of_mean(right, "share")


def coverage(ours: Profile, real: Profile, scale: GaitScale) -> Metric:
    """The share of real walks with one of ours nearer, in gait features, than their fifth nearest real neighbour.

    This is Naeem et al.'s coverage (2020), within classes. More walks cover more, so both sides have equally many.
    """
    ours, real = _matched(ours, real)
    values, targets = np.nan_to_num(scale(ours)), np.nan_to_num(scale(real))
    covered = []
    for label in np.unique(real.label):
        own, theirs = values[ours.label == label], targets[real.label == label]
        if len(theirs) > _NEIGHBOURS:
            radius = np.partition(cdist(theirs, theirs), _NEIGHBOURS, axis=1)[:, _NEIGHBOURS]
            covered += list(cdist(theirs, own).min(axis=1) <= radius)
    return Metric.of_mean(covered, "share")
