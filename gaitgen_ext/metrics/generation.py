"""Are generated walks like real ones, of the requested class, new and smooth?"""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain

import numpy as np
from tqdm import tqdm

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.classifiers import fitted_on
from gaitgen_ext.metrics.clinical import clinical_gap, coverage, detectability, halves
from gaitgen_ext.metrics.distribution import diversity, frechet, mean_gap
from gaitgen_ext.metrics.metric import Metric, Metrics, confusion, defined_mean, ratio
from gaitgen_ext.metrics.networks import GaitEncoder
from gaitgen_ext.metrics.profile import Profile, seen_positions, speed_consistency
from gaitgen_ext.metrics.reference import Reference, draw
from gaitgen_ext.metrics.regression import score_regression
from gaitgen_ext.motion.features import POSITIONS
from gaitgen_ext.motion.gait import straightness
from gaitgen_ext.motion.unseen import common_lack
from gaitgen_ext.runs.run import Run

REPEATS, WALKS = 10, 240
NEW, SMOOTH = 1.2, 1.25
_COPY = 0.5
"""A copy is nearer to a training walk than this share of the distance between two real takes."""
_LONG_SECONDS, _LONG_WALKS = 30, 18
_SEARCHED = 480
"""The most walks whose nearest training walk is looked for."""
_GAPS = {"ave": "variance", "aamd": "leg lengths", "asmd": "leg lengths", "frechet": "distance²"}
_RATIOS = dict.fromkeys(("acceleration_ratio", "foot_sliding_ratio"), "ratio")
# These describe one set, so the held-out walks give the target. For the others the floor is what training walks score.
_TARGETS = {
    "diversity": "distance",
    "adherence": "share",
    "adherence_dynamics": "share",
    "acceleration": "m/s²",
    "foot_sliding": "m/s",
    "floor_error": "mm",
    "under_floor": "share",
}
_PER_CLASS = ("ave", "aamd", "asmd", "diversity", "adherence", "adherence_dynamics")

log = logging.getLogger(__name__)


def _sample_like(run: Run, reference: Reference, walks: int, seed: int) -> list[Walk]:
    """Generated walks with the labels of up to `walks` held-out ones, and the lengths of those classes' training walks.

    On a walkway, a clip's length gives away its speed, and a model can learn that. Held-out lengths would tell it the
    held-out people's pace, and count against it beside the training walks.
    """
    random, labels, frames = np.random.default_rng(seed), [], []
    for index in draw(reference.held_out_labels, walks, random):
        own = reference.held_out[index]
        alike = np.flatnonzero(reference.training_labels == reference.held_out_labels[index])
        labels.append(run.labels.nearest(own.label_text))
        frames.append(len((reference.training[random.choice(alike)] if len(alike) else own).features))
    return list(run.sample(labels, frames, seed=seed))


def generate_sets(run: Run, reference: Reference, repeats: int, walks: int, seed: int) -> Profile:
    """`repeats` fresh sets of up to `walks`, one after the other."""
    if min(repeats, walks) < 1:
        raise GaitError("repeats and walks must be at least 1")
    limits.check(repeats * walks, limits.WALKS, "walks to generate")
    reference = reference.check(run)
    seeds = tqdm(np.random.default_rng(seed).integers(2**31, size=repeats), "generating", leave=False, disable=None)
    return reference.profile(chain.from_iterable(_sample_like(run, reference, walks, int(own)) for own in seeds))


def score_generation(
    run: Run,
    reference: Reference,
    repeats: int = REPEATS,
    walks: int = WALKS,
    seed: int = 0,
    generated: Profile | None = None,
) -> Metrics:
    """The figures of `generate_sets`, beside what real walks score. `generated` are those sets, if they are at hand."""
    reference = reference.check(run)
    ours, random = generated or generate_sets(run, reference, repeats, walks, seed), np.random.default_rng(seed)
    if note := small_sample(reference, walks):
        log.warning(note)

    def rebuilt(real: Sequence[Walk]) -> Profile:
        return reference.profile(run.decode_all(run.encode_all(real)))

    sets = [ours[rows] for rows in np.split(np.arange(len(ours.label)), repeats)]
    figures = _against_real(sets, reference, run.std[POSITIONS], random, rebuilt(reference.held_out))
    known = [reference.training[i] for i in draw(reference.training_labels, walks, np.random.default_rng(0))]
    figures |= _novelty(ours, reference, Metric.of_median(reference.distances(rebuilt(known)), "mm"))
    names = np.array(reference.labels.names)[np.unique(reference.held_out_labels)].tolist()
    names = [
        run.labels.nearest(str(reference.labels.score(name))) if reference.labels.continuous else name for name in names
    ]
    labels = names * max(1, _LONG_WALKS // len(names))
    long = list(run.sample(labels, [round(_LONG_SECONDS * reference.data.fps)] * len(labels), seed=seed))
    return reference.withhold(figures | score_clinical(ours, reference) | _straightness(long, reference))


def score_walks(walks: Sequence[Walk], reference: Reference, seed: int = 0, profile: Profile | None = None) -> Metrics:
    """Every figure that needs no run, for labelled walks at the reference's frame rate. `profile` is theirs."""
    reference = reference.without(common_lack(walk.unseen for walk in walks))
    ours = profile or reference.profile(walks)
    figures = _against_real([ours], reference, reference.position_std, np.random.default_rng(seed))
    figures |= _novelty(ours, reference) | score_clinical(ours, reference) | _straightness(walks, reference)
    return reference.withhold(figures)


def score_briefly(ours: Profile, reference: Reference) -> Metrics:
    """The main figures alone, without floors, for walks that are only there to be compared with."""
    training, real = _real_sides(ours, reference)
    figures = {f"{name}_training": compare(ours, training) for name, compare in _comparisons(reference).items()}
    some = ours[draw(ours.label, len(training.label), np.random.default_rng(0))]
    figures |= {
        "clinical_gap": clinical_gap(ours, real, reference.gait_scale, reference.labels),
        "synthetic_only_f1": fitted_on(some, real, reference.labels),
        "adherence": Metric.of_mean(ours.judged == ours.label, "share"),
        "adherence_dynamics": Metric.of_mean(ours.judged_by_dynamics == ours.label, "share"),
        "under_floor": Metric.of_mean(ours.under_floor, "share"),
    }
    for name, column in (("acceleration", "acceleration"), ("foot_sliding", "sliding")):
        values, usual = getattr(ours, column), defined_mean(getattr(real, column))
        figures[name] = Metric.of_mean(values, _TARGETS[name])
        figures[f"{name}_ratio"] = Metric.of_mean(values * ratio(1, usual), "ratio")
    return reference.withhold(figures)


def _real_sides(ours: Profile, reference: Reference) -> list[Profile]:
    """The training and the held-out walks of our classes."""
    return [
        walks[np.isin(walks.label, ours.label)] for walks in (reference.training_profile, reference.held_out_profile)
    ]


def _comparisons(reference: Reference) -> dict[str, Callable[[Profile, Profile], Metric]]:
    return {
        "clinical_gap": lambda a, b: clinical_gap(a, b, reference.gait_scale, reference.labels),
        "detectability": detectability,
        "coverage": lambda a, b: coverage(a, b, reference.gait_scale),
    }


def score_clinical(ours: Profile, reference: Reference) -> Metrics:
    """The figures that need many walks, so that all repeats are pooled. Each floor has as many walks as ours."""
    (training, real), random = _real_sides(ours, reference), np.random.default_rng(0)
    half = halves(training)
    stand_ins = _training_like(reference, ours.label, random, repeated=False)
    figures = {}
    for name, compare in _comparisons(reference).items():
        # Two resamples of the training walks differ as much as two fresh samples of their people would. A detector
        # or a search for neighbours would find the walks that they share, so these meet two halves instead.
        if name == "clinical_gap":
            same_people = [_resample(training, labels, random) for labels in (ours.label, training.label)]
        else:
            same_people = [training[half == 0], training[half == 1]]
        for key, others, real_sides in ((name, real, [stand_ins, real]), (f"{name}_training", training, same_people)):
            figures[key] = compare(ours, others).beside(reference.floor(key, ours.label, partial(compare, *real_sides)))
    if reference.labels.continuous:
        figures |= score_regression(ours, stand_ins, reference)
    alone = fitted_on(ours[draw(ours.label, len(training.label), random)], real, reference.labels)
    usual = reference.floor("synthetic_only_f1", ours.label, partial(fitted_on, stand_ins, real, reference.labels))
    consistency, true = (Metric.of_median(speed_consistency(walks), "ratio") for walks in (ours, real))
    return figures | {
        "synthetic_only_f1": alone.beside(usual),
        "speed_consistency": consistency.beside(true),
    }


def small_sample(reference: Reference, walks: int) -> str | None:
    count, width = min(walks, len(reference.held_out)), GaitEncoder.width
    if count > width:
        return None
    return f"Small sample: a Frechet distance of {count} walks in {width} dimensions means little without its floor."


def set_scores(ours: Profile, real: Profile, std: np.ndarray) -> dict[str, float]:
    """The figures that each repeat gives, of one set against a real one. `std` is that of the position features."""
    shared = np.intersect1d(ours.label, real.label)

    def class_gap(a: np.ndarray, b: np.ndarray) -> float:
        return defined_mean([mean_gap(a[ours.label == label], b[real.label == label]) for label in shared])

    acceleration, sliding = defined_mean(ours.acceleration), defined_mean(ours.sliding)
    return {
        "ave": mean_gap(ours.variance / std**2, real.variance / std**2),
        "aamd": class_gap(ours.arm_range, real.arm_range),
        "asmd": class_gap(ours.trunk_height, real.trunk_height),
        "frechet": frechet(ours.embedding, real.embedding),
        "diversity": diversity(ours.embedding),
        "adherence": defined_mean(ours.judged == ours.label),
        "adherence_dynamics": defined_mean(ours.judged_by_dynamics == ours.label),
        "acceleration": acceleration,
        "foot_sliding": sliding,
        "floor_error": 1000 * defined_mean(ours.floor_error),
        "under_floor": defined_mean(ours.under_floor),
        "acceleration_ratio": ratio(acceleration, defined_mean(real.acceleration)),
        "foot_sliding_ratio": ratio(sliding, defined_mean(real.sliding)),
    }


def _training_like(
    reference: Reference, labels: np.ndarray, random: np.random.Generator, repeated: bool = True
) -> Profile:
    """Real training walks in the place of generated ones: as many of each class. If too few, they may be `repeated`."""
    chosen = [np.zeros(0, dtype=int)]
    for label in np.intersect1d(labels, reference.training_labels):
        group, count = random.permutation(np.flatnonzero(reference.training_labels == label)), np.sum(labels == label)
        chosen.append(np.resize(group, count) if repeated else group[:count])
    return reference.training_profile[np.concatenate(chosen)]


def _resample(profile: Profile, labels: np.ndarray, random: np.random.Generator) -> Profile:
    """Walks drawn with replacement, as many of each class as `labels` has."""
    classes = np.intersect1d(labels, profile.label)
    rows = [random.choice(np.flatnonzero(profile.label == label), np.sum(labels == label)) for label in classes]
    return profile[np.concatenate(rows)]


def _against_real(
    sets: Sequence[Profile],
    reference: Reference,
    std: np.ndarray,
    random: np.random.Generator,
    rebuilt: Profile | None = None,
) -> Metrics:
    """The mean of `set_scores` over the sets, with floors, overall and by class."""

    std = std[seen_positions(reference.unseen)]

    def within(classes: Sequence[int]) -> Metrics:
        def scores(profile: Profile) -> dict[str, float]:
            return set_scores(profile[np.isin(profile.label, classes)], real[np.isin(real.label, classes)], std)

        ours, theirs, target = [*map(scores, sets)], [*map(scores, floors)], scores(real)
        again, figures = {} if rebuilt is None else scores(rebuilt), {}
        for name, unit in (_GAPS | _TARGETS | _RATIOS).items():
            floor = Metric.of_repeats([row[name] for row in ([target] if name in _TARGETS else theirs)], unit)
            values = [row[name] for row in ours]
            figures[name] = Metric.of_repeats(values, unit, floor=floor, reconstructed=again.get(name))
        return figures

    real, names = reference.held_out_profile, reference.labels.names
    floors = [_training_like(reference, profile.label, random) for profile in sets]
    present = np.intersect1d(real.label, sets[0].label).tolist()
    figures, classes = within(present), {names[label]: within([label]) for label in present}
    for name in _PER_CLASS:
        figures[name].classes = {label: own[name] for label, own in classes.items()}
    for name, column in (("adherence", "judged"), ("adherence_dynamics", "judged_by_dynamics")):
        *ours, theirs = (confusion(walks.label, getattr(walks, column), len(names)) for walks in (*sets, real))
        right = (getattr(real, column) == real.label)[np.isin(real.label, present)]
        figures[name].confusion = np.sum(ours, axis=0).tolist()
        figures[name].floor = Metric.of_mean(right, "share", confusion=theirs.tolist())
    smooth = all(figures[name].value <= SMOOTH for name in _RATIOS)
    return figures | {"smooth": Metric(value=smooth, unit="verdict")}


def _novelty(ours: Profile, reference: Reference, rebuilt: Metric | None = None) -> Metrics:
    """`rebuilt` is how near a tokenizer's reconstructions of training walks lie, if there is a tokenizer."""
    distances = reference.distances(ours[draw(ours.label, _SEARCHED, np.random.default_rng(0))])
    unseen, takes = reference.held_out_distances, reference.distance_between_takes
    nearest = Metric.of_median(distances, "mm").beside(Metric.of_median(unseen, "mm"))
    figures = {"nearest": nearest, "nearest_takes": takes} | ({"nearest_copies": rebuilt} if rebuilt else {})
    if np.isfinite(takes.value):
        copies, real_copies = (Metric.of_mean(own < _COPY * takes.value, "share") for own in (distances, unseen))
        figures["copies"] = copies.beside(real_copies)
    too_near = nearest.value < _COPY * takes.value or (rebuilt and nearest.value < NEW * rebuilt.value)
    fault = "too far" if nearest.value > NEW * np.median(unseen) else "too near" if too_near else None
    return figures | {"new": Metric(value=fault is None, unit="verdict", note=fault)}


def _straightness(walks: Sequence[Walk], reference: Reference) -> Metrics:
    def figure(chosen: Iterable[Walk]) -> Metric:
        return Metric.of_mean([straightness(walk.joints, walk.fps) for walk in chosen], "share")

    whole = figure(walks).beside(figure(reference.training_profile.walks))
    labels = dict.fromkeys(str(walk.label) for walk in walks)
    whole.classes = {label: figure(walk for walk in walks if walk.label == label) for label in labels}
    return {"straightness": whole}
