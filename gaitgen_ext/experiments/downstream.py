"""Does synthetic data help a classifier that is tested on real, unseen people?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.dataset import SPLITS, Dataset, labelled
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.overlap import copy_groups
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.experiments.arms import added_walks
from gaitgen_ext.metrics.classifiers import build_classifier, score_arms, tally
from gaitgen_ext.metrics.metric import Metrics
from gaitgen_ext.metrics.profile import Profile, class_indices, person_indices
from gaitgen_ext.metrics.reference import real_walks
from gaitgen_ext.metrics.regression import arm_errors, fit_regressor
from gaitgen_ext.metrics.windows import window_length
from gaitgen_ext.motion.unseen import common_lack
from gaitgen_ext.runs.run import Run

SETTINGS = ("ide", "ev", "taa")
_FOLDS = 5

Fold = tuple[Sequence[Walk], Sequence[Walk]]
"""Real walks to fit on, and real walks to test on."""
Predictions = dict[str, dict[str, list[list[int | float]]]]
"""By classifier and arm: for each repeat, the class or the score that is predicted for each tested walk."""


@dataclass(frozen=True)
class Trial:
    """Classifiers times arms. The first arm is the control that gains are measured from."""

    classifiers: Mapping[str, Any]
    """By name: that name again, or a scikit-learn classifier."""
    arms: Sequence[str]
    labels: LabelSet
    repeats: int
    size: float
    seed: int

    @property
    def plan(self) -> dict[str, Any]:
        classifiers = [name if name == kind else f"{name}: {kind!r}" for name, kind in self.classifiers.items()]
        return vars(self) | {"classifiers": classifiers, "labels": self.labels.model_dump()}

    def profile(self, walks: Sequence[Walk]) -> Profile:
        return Profile(walks, self.labels, window_length(walks), unseen=common_lack(walk.unseen for walk in walks))

    def _like(self, known: Profile, walks: Sequence[Walk]) -> Profile:
        return Profile(walks, self.labels, known.length, unseen=known.unseen)

    def added(self, arm: str, run: Run | None, training: Sequence[Walk], repeat: int = 0) -> list[Walk]:
        return added_walks(arm, training, self.labels, run, self.size, (self.seed + repeat) % 2**32)

    def predict(
        self,
        run: Run | None,
        training: Sequence[Walk],
        tested: Sequence[Walk],
        measured: tuple[Profile, Profile] | None = None,
    ) -> Predictions:
        """Fit every classifier with every arm. `measured` are the two sides' profiles, where jobs share their walks."""
        known = measured[0] if measured else self.profile(training)
        unseen = measured[1] if measured else self._like(known, tested)
        classifiers = {name: build_classifier(kind, known) for name, kind in self.classifiers.items()}
        predicted: Predictions = {name: defaultdict(list) for name in classifiers}
        rounds = [(arm, repeat) for arm in self.arms for repeat in range(self.repeats)]
        row_of = {walk: row for row, walk in enumerate(training)}
        for arm, repeat in tqdm(rounds, desc="classifying", leave=False, disable=None):
            added = self.added(arm, run, training, repeat)
            if arm == "oversample":  # its walks are the real ones, which are measured already
                sets = [known[np.array([row_of[walk] for walk in (*training, *added)])]]
            else:
                sets = [known, self._like(known, added)] if added else [known]
            labels, scores = np.hstack([walks.label for walks in sets]), np.hstack([walks.score for walks in sets])
            balanced, seed = arm == "weights", (self.seed + repeat) % 2**32
            for name, classifier in classifiers.items():
                inputs = np.concatenate([*map(classifier.describe, sets)])
                if self.labels.continuous:
                    fitted = fit_regressor(self.classifiers[name], inputs, scores, labels if balanced else None, seed)
                else:
                    fitted = classifier.fit(inputs, labels, balanced, seed)
                predicted[name][arm].append(fitted.predict(classifier.describe(unseen)).tolist())
        return predicted

    def pool(self, parts: Sequence[Predictions], tested: Sequence[Sequence[Walk]]) -> dict[str, Metrics]:
        """The figures of each "classifier/arm", with the predictions of all folds or draws pooled.

        A predicted score has its error, and counts for the F1 as the band that it lies in.
        """
        walks = [walk for own in tested for walk in own]
        truth, people = class_indices(walks, self.labels), person_indices(walks)
        people = people if people.any() else np.arange(len(walks))
        guesses = {
            (name, arm): np.hstack([part[name][arm] for part in parts])
            for name, arms in parts[0].items()
            for arm in arms
        }
        errors: dict[str, Metrics] = {}
        if self.labels.continuous:
            scores = np.array([walk.score for walk in walks])
            errors = arm_errors({key: np.abs(own - scores) for key, own in guesses.items()}, people)
            guesses = {key: np.searchsorted(self.labels.edges[1:-1], own, "right") for key, own in guesses.items()}
        counts = {key: tally(own, truth, people, len(self.labels.names)) for key, own in guesses.items()}
        return {key: errors.get(key, {}) | figures for key, figures in score_arms(counts, self.labels).items()}

    def scores(self, run: Run | None, folds: Sequence[Fold]) -> dict[str, Metrics]:
        return self.pool([self.predict(run, *fold) for fold in folds], [tested for _, tested in folds])


def target_walks(target: Dataset, source: Dataset) -> list[Walk]:
    """All real walks of a second dataset, at the source's frame rate and in its hip order and spelling."""
    homes = {record.split for record in target.records if record.label and not record.synthetic}
    target = target.at_rate(source.fps).without(source.unseen)
    walks = [walk for split in SPLITS if split in homes or not homes for walk in real_walks(target, split)]
    if not person_indices(walks).any():
        raise GaitError(f"{target.root} needs at least two people: one to train on and one to test on")
    return [labelled(walk.with_hip_order(source.hip_order), source.labels) for walk in walks]


def cross_folds(setting: str, source: Sequence[Walk], target: Sequence[Walk]) -> Iterator[Fold]:
    """EV trains on the source, IDE on the target's other people, TAA on both. Each tests every target walk once."""
    if setting == "ev":
        yield source, target
        return
    people = person_indices(target) if any(walk.participant for walk in target) else np.array(copy_groups(target))
    for others, own in GroupKFold(min(_FOLDS, people.max() + 1)).split(people, groups=people):
        yield [*(source if setting == "taa" else ()), *(target[i] for i in others)], [target[i] for i in own]
