"""The blind study: draw clips that look alike, keep their key apart, and score the raters' files. See docs/study.md."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, check_free, new_file, write_json
from gaitgen_ext.core.settings import Settings, read_mapping
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.data.labels import label_key
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.agreement import cohen_kappa, fleiss_kappa, icc
from gaitgen_ext.metrics.metric import Metric, Metrics, Results, confusion, ratio
from gaitgen_ext.motion import gait, skeleton

Origin = Literal["real", "synthetic"]
_UNANSWERED = -1
log = logging.getLogger(__name__)


class Truth(Settings):
    walk: str
    origin: Origin
    label: str


class Key(Settings):
    """What the raters must not see."""

    study: str
    seed: int
    simulated: bool
    classes: list[str]
    ordered: bool
    clips: dict[str, Truth]


class Answer(Settings):
    origin: Origin
    label: str


class Sheet(Settings):
    """The file that one rater returns."""

    study: str
    rater: str
    answers: dict[str, Answer]


class Draw(NamedTuple):
    rated: list[tuple[Walk, str]]
    """Walks and their classes, in random order."""
    tutorial: list[Walk]
    """One real walk of each class, which is not rated."""


def draw_walks(real: Dataset, synthetic: Dataset, per_class: int, frames: int, rng: np.random.Generator) -> Draw:
    """Equally many real and synthetic walks of each class, so that a clip's class says nothing of its origin."""
    if real.fps != synthetic.fps:
        rates = f"{real.root} has {real.fps:g} fps and {synthetic.root} has {synthetic.fps:g}"
        raise GaitError(f"{rates}, which would tell them apart. Prepare the real walks with --resample")
    if real.simulated != synthetic.simulated:
        raise GaitError(f"only one of {real.root} and {synthetic.root} stems from simulated walks")
    pools = [_by_class(real, False, frames), _by_class(synthetic, True, frames)]
    rated, tutorial = [], []
    for name in real.labels.names:
        genuine, made = (rng.permutation(pool.get(label_key(name), [])) for pool in pools)
        count = max(min(per_class, len(genuine) - 1, len(made)), 0)
        if count < per_class:
            log.info(
                f"Class {name} gets {count} clips of each origin, not {per_class}: {len(genuine)} real walks, "
                f"one of them for the tutorial, and {len(made)} synthetic ones last {frames / real.fps:g} s"
            )
        tutorial += [real[index] for index in genuine[-1:]]
        rated += [(walk, name) for at in range(count) for walk in (real[genuine[at]], synthetic[made[at]])]
    if not rated:
        raise GaitError(f"{real.root} and {synthetic.root} share no class with enough walks of that length")
    return Draw([rated[index] for index in rng.permutation(len(rated))], tutorial)


def _by_class(data: Dataset, synthetic: bool, frames: int) -> dict[str, list[int]]:
    if not any(record.synthetic == synthetic for record in data.records):
        raise GaitError(f"{data.root} holds no {'generated' if synthetic else 'real'} walks")
    pool: dict[str, list[int]] = {}
    for index, record in enumerate(data.records):
        if record.synthetic == synthetic and record.label is not None and record.frames >= frames:
            pool.setdefault(label_key(record.label), []).append(index)
    return pool


def disguise(walk: Walk, frames: int) -> np.ndarray:
    """The middle frames, with the bone lengths, heading, start and floor that every clip has.

    A model's bones stretch a little while a recording's are exact, which alone would tell them apart.
    """
    start = (len(walk.joints) - frames) // 2
    joints = gait.along_travel(walk.joints[start : start + frames])
    bones = skeleton.bones(joints)
    bones *= skeleton.LENGTHS[1:, None] / np.linalg.norm(bones, axis=-1, keepdims=True).clip(1e-9)
    joints = skeleton.assemble(joints[:, 0], bones)
    return joints - np.array([joints[0, 0, 0], np.median(joints[..., 1].min(axis=1)), joints[0, 0, 2]])


def score_study(key: PathLike, answers: Sequence[PathLike], out: PathLike | None = None) -> Metrics:
    """Score the returned files, or folders of them, against the key. Also write JSON to `out` if it is named."""
    if out is not None:
        check_free(out)
    truth = Key.parse(read_mapping(key), key)
    sheets = _read_sheets(truth, key, answers)
    is_real = np.array([clip.origin == "real" for clip in truth.clips.values()])
    classes = np.array([truth.classes.index(clip.label) for clip in truth.clips.values()])
    said_real, ratings = np.full((2, len(is_real), len(sheets)), _UNANSWERED)
    for column, sheet in enumerate(sheets):
        for row, clip in enumerate(truth.clips):
            if answer := sheet.answers.get(clip):
                said_real[row, column] = answer.origin == "real"
                ratings[row, column] = truth.classes.index(answer.label)
    figures = _discrimination(is_real, said_real)
    for suffix, chosen in {"": is_real | ~is_real, "_real": is_real, "_synthetic": ~is_real}.items():
        found = _ratings(truth, classes[chosen], ratings[chosen])
        figures |= {name + suffix: figure for name, figure in found.items()}
    if truth.simulated:
        log.info('The "real" walks of this study are simulated')
    if out is not None:
        scores = {name: json.loads(figure.model_dump_json(exclude_none=True)) for name, figure in figures.items()}
        raters = {sheet.rater: len(sheet.answers) for sheet in sheets}
        with new_file(out) as scratch:
            about = truth.model_dump(include={"study", "simulated", "classes"})
            write_json(scratch, about | {"clips": len(truth.clips), "answered": raters, "scores": scores})
    return Results(figures)


def _read_sheets(key: Key, key_path: PathLike, answers: Sequence[PathLike]) -> list[Sheet]:
    paths = [file for path in map(Path, answers) for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    sheets: dict[str, tuple[Path, Sheet]] = {}
    for path in (path for path in paths if not path.samefile(key_path)):
        sheet = Sheet.parse(read_mapping(path), f"{path} is not a rater's file")
        if sheet.study != key.study:
            raise GaitError(f"{path} belongs to another study than {key_path}")
        if (rater := sheet.rater.casefold()) in sheets:
            raise GaitError(f"{sheets[rater][0]} and {path} are both by {sheet.rater!r}. Keep the later one")
        for clip, answer in sheet.answers.items():
            if clip not in key.clips or answer.label not in key.classes:
                raise GaitError(f"{path}: the study has no clip {clip!r} with a class {answer.label!r}")
        if len(sheet.answers) < len(key.clips):
            log.info(f"{path} answers {len(sheet.answers)} of {len(key.clips)} clips")
        sheets[rater] = path, sheet
    if not any(sheet.answers for _, sheet in sheets.values()):
        raise GaitError(f"there are no answers in {', '.join(map(str, answers))}")
    return [sheet for _, sheet in sheets.values() if sheet.answers]


def _discrimination(is_real: np.ndarray, said_real: np.ndarray) -> Metrics:
    """Raters pooled, with "real" as the positive class. Intervals resample the clips."""
    votes, answers = (said_real == 1).sum(axis=1), (said_real != _UNANSWERED).sum(axis=1)

    def judged_real(real: bool, at: np.ndarray) -> float:
        return ratio(votes[at] @ (is_real[at] == real), answers[at] @ (is_real[at] == real))

    statistics = {
        "precision": lambda at: ratio(votes[at] @ is_real[at], votes[at].sum()),
        "recall": lambda at: judged_real(True, at),
        "synthetic_judged_real": lambda at: judged_real(False, at),
        "balanced_accuracy": lambda at: (judged_real(True, at) + 1 - judged_real(False, at)) / 2,
    }
    return {name: Metric.of_sample(statistic, len(is_real)) for name, statistic in statistics.items()}


def _ratings(key: Key, classes: np.ndarray, ratings: np.ndarray) -> Metrics:
    """Agreement among the raters, on clips that all of them rated, and with each clip's label."""
    complete = ratings[(ratings != _UNANSWERED).all(axis=1)]

    def of_raters(statistic: Callable[[np.ndarray], float]) -> Metric:
        return Metric.of_sample(lambda at: statistic(complete[at]), len(complete))

    def pooled(at: np.ndarray) -> np.ndarray:
        rows, columns = np.nonzero(ratings[at] != _UNANSWERED)
        return confusion(classes[at][rows], ratings[at][rows, columns], len(key.classes))

    if key.ordered:
        among = {"icc": of_raters(icc), "icc_mean": of_raters(lambda table: icc(table, average=True))}
    else:
        among = {"fleiss_kappa": of_raters(fleiss_kappa)}
    matrix = pooled(np.arange(len(classes))).tolist()
    return among | {
        "kappa": Metric.of_sample(lambda at: cohen_kappa(pooled(at), key.ordered), len(classes), confusion=matrix),
        "accuracy": Metric.of_sample(lambda at: ratio(pooled(at).trace(), pooled(at).sum()), len(classes)),
    }
