"""The downstream classifiers, and their scores on real people. Each sees one window of fixed length per walk."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.metrics.judge import Forest, Linear, trees_for
from gaitgen_ext.metrics.metric import RESAMPLES, Metric, Metrics, class_scores, confusion
from gaitgen_ext.metrics.networks import ENCODERS, GaitEncoder, Head
from gaitgen_ext.metrics.profile import Profile
from gaitgen_ext.motion.gait import CLINICAL

STANDARD = ("forest", "linear", "dynamics")
"""The three classifiers whose mean is the benchmark's figure."""
CLASSIFIERS = (*STANDARD, *ENCODERS, "clinical", "statistics")
MEAN = "mean"
_LEAST_ROOM = 0.01
"""A ceiling that is no further above the baseline leaves no gap to close."""


@dataclass(frozen=True)
class Classifier:
    describe: Callable[[Profile], np.ndarray]
    """Turns walks into inputs. It is fitted on real training walks alone and shared by all arms."""
    fit: Callable[[np.ndarray, np.ndarray, bool, int], Any]
    """Takes inputs, labels, whether to weight classes equally, and a seed. The result has `predict`."""


def build_classifier(kind: Any, training: Profile) -> Classifier:
    """`kind` is one of `CLASSIFIERS`, or a scikit-learn classifier."""
    if not isinstance(kind, str):
        return Classifier(_statistics_and_gait, partial(_fit_estimator, kind))
    # The real walks set the effort, so that an arm gains neither steps nor trees by adding walks.
    size = len(training.label)
    if kind in ENCODERS:
        encoder = GaitEncoder(training.poses, training.length, kind)
        return Classifier(lambda walks: encoder(walks.clips), partial(Head, size=size))
    forest = partial(Forest, trees=trees_for(size))
    return {
        "forest": Classifier(_statistics_and_gait, forest),
        "linear": Classifier(_statistics_and_gait, Linear),
        "dynamics": Classifier(lambda walks: walks.dynamics, Linear),
        # A forest routes missing values itself, so a shuffle without heel strikes needs no imputation.
        "clinical": Classifier(lambda walks: walks.window_gait[:, : len(CLINICAL)], forest),
        "statistics": Classifier(lambda walks: walks.statistics, forest),
    }[kind]


def _statistics_and_gait(walks: Profile) -> np.ndarray:
    return np.hstack([walks.statistics, walks.window_gait])


def _fit_estimator(estimator: Any, inputs: np.ndarray, labels: np.ndarray, balanced: bool, seed: int) -> Any:
    rows = balanced_rows(labels) if balanced else slice(None)
    pipeline = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), clone(estimator))
    return seeded(pipeline, seed).fit(inputs[rows], labels[rows])


def balanced_rows(labels: np.ndarray) -> np.ndarray:
    """Not every estimator takes weights, so classes are balanced by repeating their walks."""
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return np.concatenate([np.resize(own, max(map(len, groups))) for own in groups])


def seeded(estimator: Any, seed: int) -> Any:
    unseeded = [key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))


def fitted_on(walks: Profile, tested: Profile, labels: LabelSet) -> Metric:
    """The macro F1 on `tested` of the standard classifiers, fitted on `walks` alone. Its parts are each one's."""
    predicted = []
    for classifier in (build_classifier(name, walks) for name in STANDARD):
        fitted = classifier.fit(classifier.describe(walks), walks.label, True, 0)
        predicted.append(fitted.predict(classifier.describe(tested)))
    counts = tally(np.array(predicted), tested.label, np.arange(len(tested.label)), len(labels.names))
    return pooled_f1(dict(zip(STANDARD, counts, strict=True)))


def pooled_f1(counts: Mapping[str, np.ndarray]) -> Metric:
    """The mean macro F1 of classifiers, from each one's confusion matrices (groups, classes, classes).

    The groups, such as walks or folds, are pooled for the value and resampled for the interval.
    """
    draws = {name: class_scores(_resampled(own[None])[:, 0])["macro_f1"] for name, own in counts.items()}
    parts = {name: _figure(own, confusion=counts[name].sum(axis=0).tolist()) for name, own in draws.items()}
    return _figure(np.mean(list(draws.values()), axis=0), parts=parts)


def tally(predicted: np.ndarray, truth: np.ndarray, people: np.ndarray, classes: int) -> np.ndarray:
    """The confusion matrices (repeats, people, classes, classes) of predictions (repeats, walks)."""
    own = [people == person for person in np.unique(people)]
    return np.array([[confusion(truth[walks], guesses[walks], classes) for walks in own] for guesses in predicted])


def _resampled(counts: np.ndarray) -> np.ndarray:
    """(1 + RESAMPLES, repeats, classes, classes): a `tally` summed over all people, then over each resample of them."""
    return np.tensordot(times_drawn(counts.shape[1], seed=0), counts, (1, 1))


def times_drawn(items: int, seed: int) -> np.ndarray:
    draws = np.random.default_rng(seed).multinomial(items, np.full(items, 1 / items), RESAMPLES)
    return np.vstack([np.ones(items), draws])


def _figure(draws: np.ndarray, unit: str = "share", **details: Any) -> Metric:
    return Metric.of_draws(draws[0], draws[1:], unit, **details)


def score_arms(counts: Mapping[tuple[str, str], np.ndarray], labels: LabelSet) -> dict[str, Metrics]:
    """The figures of each "classifier/arm", from its `tally`, and those of the classifiers' mean as "mean/arm".

    Every row meets the same resamples of people and repeats, so gains are paired. `gain` is over the arm "real".
    Where there is an arm "ceiling", `gap_closed` is the share of the way to it from the arm "weights".
    """
    draws: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    for key, own in counts.items():
        repeats = times_drawn(len(own), seed=1) / len(own)
        draws[key] = {name: (score * repeats).sum(axis=1) for name, score in class_scores(_resampled(own)).items()}
    for (name, _), own_draws in draws.items():
        own_draws["gain"] = own_draws["macro_f1"] - draws[name, "real"]["macro_f1"]
        if (name, "ceiling") in draws:
            low, high = (draws[name, arm]["macro_f1"] for arm in ("weights", "ceiling"))
            room = np.where(high - low > _LEAST_ROOM, high - low, np.nan)
            own_draws["gap_closed"] = (own_draws["macro_f1"] - low) / room
    names, arms = (list(dict.fromkeys(part)) for part in zip(*counts, strict=True))
    for arm in arms if len(names) > 1 else ():
        scores = draws[names[0], arm]
        draws[MEAN, arm] = {score: np.mean([draws[name, arm][score] for name in names], axis=0) for score in scores}
    units = {"gain": "F1 gap", "gap_closed": "of the gap"}
    rows = {
        key: {
            score: _figure(values, units.get(score, "share"), count=len(counts[names[0], key[1]]))
            for score, values in own_draws.items()
        }
        for key, own_draws in draws.items()
    }
    for key, own in counts.items():
        matrix = own.sum(axis=(0, 1))
        rows[key]["macro_f1"].confusion = matrix.tolist()
        rows[key]["recall"].classes = {
            labels.names[label]: Metric(value=matrix[label, label] / support, unit="share", count=support // len(own))
            for label, support in enumerate(matrix.sum(axis=1))
            if support
        }
    return {f"{name}/{arm}": figures for (name, arm), figures in rows.items()}
