"""The downstream classifiers, and their scores on real people. Each sees one window of fixed length per walk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.judge import Forest, statistics
from gaitgen_ext.metrics.metric import RESAMPLES, Metric, Metrics, class_scores, confusion
from gaitgen_ext.metrics.networks import ENCODERS, GaitEncoder, Head
from gaitgen_ext.metrics.windows import body_frame, window, window_length, windows
from gaitgen_ext.motion.gait import feature_table

CLASSIFIERS = (*ENCODERS, "clinical", "statistics")


@dataclass(frozen=True)
class Classifier:
    describe: Callable[[Sequence[Walk]], np.ndarray]
    """Turns walks into inputs. It is fitted on real training walks alone and shared by all arms."""
    fit: Callable[[np.ndarray, np.ndarray, bool, int], Head | Forest]
    """Takes inputs, labels, whether to weight classes equally, and a seed."""


def build_classifier(name: str, training: Sequence[Walk]) -> Classifier:
    length = window_length(training)

    def clips(walks: Sequence[Walk]) -> np.ndarray:
        return windows(map(body_frame, walks), length)

    def clinical(walks: Sequence[Walk]) -> np.ndarray:
        # The forest routes missing values itself, so a shuffle without heel strikes needs no imputation.
        return feature_table((window(walk.joints, min(length, len(walk.joints))), walk.fps) for walk in walks)

    # The real walks set the effort, so that an arm gains neither steps nor trees by adding walks.
    head, forest = partial(Head, size=len(training)), partial(Forest, size=len(training))
    if name in ENCODERS:
        encoder = GaitEncoder([body_frame(walk) for walk in training], length, name)
        return Classifier(lambda walks: encoder(clips(walks)), head)
    return Classifier(clinical if name == "clinical" else lambda walks: statistics(clips(walks)), forest)


def score_predictions(
    predicted: np.ndarray, control: np.ndarray, truth: np.ndarray, people: np.ndarray, labels: LabelSet
) -> Metrics:
    """Scores of predictions (repeats, walks), and their gain in macro F1 over the control's.

    Intervals come from resampling repeats and `people`, an index per walk, together.
    """
    classes, random = len(labels.names), np.random.default_rng(0)

    def scores(repeats: np.ndarray, walks: np.ndarray) -> dict[str, float]:
        ours, theirs = (
            [class_scores(confusion(truth[walks], guesses[repeat, walks], classes)) for repeat in repeats]
            for guesses in (predicted, control)
        )
        means = {name: sum(row[name] for row in ours) / len(repeats) for name in ours[0]}
        return means | {"gain": means["macro_f1"] - sum(row["macro_f1"] for row in theirs) / len(repeats)}

    def resampled() -> dict[str, float]:
        times = np.bincount(random.integers(people.max() + 1, size=people.max() + 1), minlength=people.max() + 1)
        return scores(random.integers(len(predicted), size=len(predicted)), np.repeat(everyone, times[people]))

    everyone = np.arange(len(truth))
    draws = [resampled() for _ in range(RESAMPLES)]
    figures = {
        name: Metric.of_draws(value, [row[name] for row in draws], "share", count=len(predicted))
        for name, value in scores(np.arange(len(predicted)), everyone).items()
    }
    figures["macro_f1"].confusion = confusion(truth, predicted, classes).tolist()
    figures["recall"].classes = {
        labels.names[label]: Metric(value=np.mean(predicted[:, truth == label] == label), unit="share", count=support)
        for label, support in zip(*np.unique(truth, return_counts=True), strict=True)
    }
    return figures
