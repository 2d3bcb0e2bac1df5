"""Does synthetic data help a classifier that is tested on real, unseen people?"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.dataset import SPLITS, Dataset
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.experiments.arms import added_walks
from gaitgen_ext.metrics.classifiers import build_classifier, score_predictions
from gaitgen_ext.metrics.metric import Metrics
from gaitgen_ext.metrics.reference import class_indices, real_walks, refuse_leakage
from gaitgen_ext.motion.timing import resample
from gaitgen_ext.runs.run import Run

SCARCE_WALKS = 20
SETTINGS = ("ide", "ev", "taa")
_FOLDS = 5

Fold = tuple[Sequence[Walk], Sequence[Walk]]
"""Real walks to fit on, and real walks to test on."""


@dataclass(frozen=True)
class Trial:
    """Classifiers times arms. The first arm is the control that gains are measured from."""

    classifiers: Sequence[str]
    arms: Sequence[str]
    labels: LabelSet
    repeats: int
    size: float
    seed: int

    def scores(self, run: Run, folds: Sequence[Fold]) -> dict[str, Metrics]:
        """The figures of each "classifier/arm", with the predictions of all folds pooled."""
        for training, tested in folds:
            refuse_leakage(run, tested, "the test walks")
            refuse_overlap(training, tested)
        parts = [self._predict(run, *fold) for fold in folds]
        predicted = {key: np.hstack([part[key] for part in parts]) for key in parts[0]}
        tested = [walk for _, walks in folds for walk in walks]
        truth, people = class_indices(tested, self.labels), _people(tested)
        people = people if people.any() else np.arange(len(tested))
        return {
            f"{name}/{arm}": score_predictions(
                predicted[name, arm], predicted[name, self.arms[0]], truth, people, self.labels
            )
            for name in self.classifiers
            for arm in self.arms
        }

    def added(self, arm: str, run: Run, training: Sequence[Walk], repeat: int = 0) -> list[Walk]:
        return added_walks(arm, training, self.labels, run, self.size, (self.seed + repeat) % 2**32)

    def _predict(self, run: Run, training: Sequence[Walk], tested: Sequence[Walk]) -> dict[tuple[str, str], list]:
        classifiers = {name: build_classifier(name, training) for name in self.classifiers}
        known = {name: classifier.describe(training) for name, classifier in classifiers.items()}
        unseen = {name: classifier.describe(tested) for name, classifier in classifiers.items()}
        predicted = defaultdict(list)
        rounds = [(arm, repeat) for arm in self.arms for repeat in range(self.repeats)]
        for arm, repeat in tqdm(rounds, desc="classifying", leave=False, disable=None):
            added = self.added(arm, run, training, repeat)
            labels = class_indices([*training, *added], self.labels)
            for name, classifier in classifiers.items():
                inputs = np.concatenate([known[name], classifier.describe(added)]) if added else known[name]
                fitted = classifier.fit(inputs, labels, arm == "weights", (self.seed + repeat) % 2**32)
                predicted[name, arm].append(fitted.predict(unseen[name]))
        return predicted


def refuse_overlap(training: Sequence[Walk], tested: Sequence[Walk]) -> None:
    if both := {walk.participant for walk in training} & {walk.participant for walk in tested} - {None}:
        raise GaitError(
            f"{', '.join(sorted(map(str, both)))} would be both trained and tested on. "
            "If the two datasets mean different people by these ids, give them different ones"
        )
    # Walks that name nobody can still be recognised by their content.
    known = {hash(walk.features.tobytes()) for walk in training}
    if copy := next((walk for walk in tested if hash(walk.features.tobytes()) in known), None):
        raise GaitError(f"{copy.name} would be both trained and tested on: a training walk has the same motion")


def _people(walks: Sequence[Walk]) -> np.ndarray:
    """An index per person. A walk that names nobody is a person of its own."""
    keys = [f"+{walk.participant}" if walk.participant else f"-{at}" for at, walk in enumerate(walks)]
    return np.unique(keys, return_inverse=True)[1]


def make_scarce(data: Dataset, label: str) -> Dataset:
    """The real training walks, with one class cut to `SCARCE_WALKS` of the first person who has that many."""
    training = data.split("train").where(lambda record: not record.synthetic and record.label is not None)
    own = [record for record in training.records if record.label == label]
    if not own:
        raise GaitError(f"{data.root} has no training walk of the class {label!r}")
    counts = Counter(record.participant for record in own)
    person = max(counts, key=lambda who: min(counts[who], SCARCE_WALKS))
    names = [record.name for record in own if record.participant == person]
    kept = set(np.random.default_rng(0).permutation(names)[:SCARCE_WALKS])
    return training.where(lambda record: record.label != label or record.name in kept)


def target_walks(target: Dataset, source: Dataset) -> list[Walk]:
    """All real walks of a second dataset, at the source's frame rate and in its hip order."""
    homes = {record.split for record in target.records if record.label and not record.synthetic}
    walks = [walk for split in SPLITS if split in homes or not homes for walk in real_walks(target, split)]
    if len(set(_people(walks))) < 2:
        raise GaitError(f"{target.root} needs at least two people: one to train on and one to test on")
    return [_convert(walk, source) for walk in walks]


def _convert(walk: Walk, source: Dataset) -> Walk:
    walk = replace(walk, label=source.labels.names[source.labels.index(walk.label)])
    if walk.fps == source.fps:
        return walk.with_hip_order(source.hip_order)
    again = Walk.from_joints(walk.name, resample(walk.joints, walk.fps, source.fps), source.fps, source.hip_order)
    return replace(walk, features=again.features, fps=again.fps, hip_order=again.hip_order)


def cross_folds(setting: str, source: Sequence[Walk], target: Sequence[Walk]) -> Iterator[Fold]:
    """EV trains on the source, IDE on the target's other people, TAA on both. Each tests every target walk once."""
    if setting == "ev":
        yield source, target
        return
    people = _people(target)
    for others, own in GroupKFold(min(_FOLDS, people.max() + 1)).split(people, groups=people):
        yield [*(source if setting == "taa" else ()), *(target[i] for i in others)], [target[i] for i in own]
