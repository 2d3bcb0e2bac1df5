"""Scores for a continuous label: how far the number that is read from a walk lies from the one that it should have."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gaitgen_ext.metrics.classifiers import MEAN, STANDARD, balanced_rows, build_classifier, seeded, times_drawn
from gaitgen_ext.metrics.metric import Metric, Metrics
from gaitgen_ext.metrics.profile import Profile
from gaitgen_ext.metrics.reference import Reference

_FORESTS = ("forest", "clinical", "statistics")
_TREES, _PENALTY_PER_INPUT = 50, 0.1


def fit_regressor(
    kind: Any, inputs: np.ndarray, scores: np.ndarray, bands: np.ndarray | None = None, seed: int = 0
) -> Any:
    """What stands in for a classifier: a forest for a forest, a ridge regression for the others, or the user's own.

    Given the walks' `bands`, each of these counts equally.
    """
    if not isinstance(kind, str):
        estimator = clone(kind)
    elif kind in _FORESTS:
        estimator = RandomForestRegressor(_TREES, max_features="sqrt")
    else:
        estimator = Ridge(_PENALTY_PER_INPUT * inputs.shape[1])
    rows = slice(None) if bands is None else balanced_rows(bands)
    pipeline = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), estimator)
    return seeded(pipeline, seed).fit(inputs[rows], scores[rows])


def score_regression(ours: Profile, stand_ins: Profile, reference: Reference) -> Metrics:
    """Do the walks show the scores that they carry? `stand_ins` are real training walks in the place of `ours`.

    The judge is linear in the gait features, which leaves it no room to know a person and recall their score.
    """
    training, real = reference.training_profile, reference.held_out_profile
    judge = fit_regressor("linear", reference.gait_scale(training), training.score)

    def judged(walks: Profile) -> tuple[Metric, Metric]:
        read, true = judge.predict(reference.gait_scale(walks)), walks.score

        def slope(chosen: np.ndarray) -> float:
            return np.polyfit(true[chosen], read[chosen], 1)[0] if np.ptp(true[chosen]) else np.nan

        return Metric.of_mean(np.abs(read - true), "score"), Metric.of_sample(slope, len(true))

    def taught_by(walks: Profile) -> Metric:
        errors = {}
        for name in STANDARD:
            describe = build_classifier(name, walks).describe
            errors[name] = np.abs(
                fit_regressor(name, describe(walks), walks.score).predict(describe(real)) - real.score
            )
        parts = {name: Metric.of_mean(own, "score") for name, own in errors.items()}
        return Metric.of_mean(np.mean(list(errors.values()), axis=0), "score", parts=parts)

    (error, slope), (real_error, real_slope) = judged(ours), judged(real)
    return {
        "score_error": error.beside(real_error),
        "score_slope": slope.beside(real_slope),
        "synthetic_only_error": taught_by(ours).beside(taught_by(stand_ins)),
        "guess_error": Metric.of_mean(np.abs(np.median(training.score) - real.score), "score"),
    }


def arm_errors(errors: Mapping[tuple[str, str], np.ndarray], people: np.ndarray) -> dict[str, Metrics]:
    """The mean absolute error of each "regressor/arm", from its errors (repeats, walks), and of their "mean/arm".

    Every row meets the same resamples of people and repeats, so the gain over the arm "real" is paired.
    """
    person = np.unique(people, return_inverse=True)[1]
    shares = times_drawn(int(person.max()) + 1, seed=0)[:, person]
    shares /= shares.sum(axis=1, keepdims=True)
    draws = {key: (shares @ own.T * times_drawn(len(own), seed=1)).mean(axis=1) for key, own in errors.items()}
    names, arms = (list(dict.fromkeys(part)) for part in zip(*errors, strict=True))
    if len(names) > 1:
        draws |= {(MEAN, arm): np.mean([draws[name, arm] for name in names], axis=0) for arm in arms}
    return {
        f"{name}/{arm}": {
            figure: Metric.of_draws(values[0], values[1:], unit)
            for figure, values, unit in (("error", own, "score"), ("error_gain", draws[name, "real"] - own, ""))
        }
        for (name, arm), own in draws.items()
    }
