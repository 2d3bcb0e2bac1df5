"""Are generated walks like real ones, of the requested class, new and smooth?"""

import logging
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.distribution import diversity, frechet, mean_gap
from gaitgen_ext.metrics.metric import Metric, Metrics, confusion, defined_mean, ratio
from gaitgen_ext.metrics.reference import Profile, Reference, draw
from gaitgen_ext.metrics.windows import body_frame
from gaitgen_ext.motion.features import POSITIONS
from gaitgen_ext.runs.run import Run

REPEATS, WALKS = 10, 240
NEW, SMOOTH = 1.2, 1.25
_UNITS = {
    "ave": "variance",
    "aamd": "leg lengths",
    "asmd": "leg lengths",
    "frechet": "distance²",
    "diversity": "distance",
    "adherence": "share",
    "acceleration": "m/s²",
    "foot_sliding": "m/s",
    "acceleration_ratio": "ratio",
    "foot_sliding_ratio": "ratio",
}
# These describe one set, so real walks give the target. For the others the floor is training against held-out walks.
_TARGETS = ("diversity", "adherence", "acceleration", "foot_sliding")
_PER_CLASS = ("ave", "aamd", "asmd", "diversity", "adherence")

log = logging.getLogger(__name__)


def sample_like(run: Run, reference: Reference, walks: int, seed: int) -> list[Walk]:
    """Generated walks with the labels and lengths of up to `walks` held-out ones."""
    real = [reference.held_out[i] for i in draw(reference.held_out_labels, walks, np.random.default_rng(seed))]
    return list(run.sample([str(walk.label) for walk in real], [len(walk.features) for walk in real], seed=seed))


def score_generation(
    run: Run, reference: Reference, repeats: int = REPEATS, walks: int = WALKS, seed: int = 0
) -> Metrics:
    """Each figure is the mean of `repeats` fresh sets of `walks`, beside what real walks score."""
    if min(repeats, walks) < 1:
        raise GaitError("repeats and walks must be at least 1")
    limits.check(repeats * walks, limits.WALKS, "walks to generate")
    reference.check(run)
    random = np.random.default_rng(seed)
    profiles, distances = [], []
    for own_seed in tqdm(random.integers(2**31, size=repeats), desc="generating", leave=False, disable=None):
        generated = sample_like(run, reference, walks, int(own_seed))
        profiles.append(reference.profile(generated))
        distances.append(np.median(_distances(reference, generated)))
    if note := small_sample(reference, walks):
        log.warning(note)
    rebuilt = reference.profile(run.decode_all(run.encode_all(reference.held_out)))
    floors = [_training_like(reference, profile.label, random) for profile in profiles]
    figures = _compare(profiles, floors, rebuilt, reference, run.std[POSITIONS])
    smooth = all(figures[f"{name}_ratio"].value <= SMOOTH for name in ("acceleration", "foot_sliding"))
    return figures | {"smooth": Metric(value=smooth, unit="verdict")} | _novelty(run, reference, distances, walks)


def small_sample(reference: Reference, walks: int) -> str | None:
    count, width = min(walks, len(reference.held_out)), reference.held_out_profile.embedding.shape[1]
    if count > width:
        return None
    return f"Small sample: a Frechet distance of {count} walks in {width} dimensions means little without its floor."


def set_scores(ours: Profile, real: Profile, std: np.ndarray) -> dict[str, float]:
    """Every figure of one set of walks against a real one. `std` is that of the position features."""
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
        "acceleration": acceleration,
        "foot_sliding": sliding,
        "acceleration_ratio": ratio(acceleration, defined_mean(real.acceleration)),
        "foot_sliding_ratio": ratio(sliding, defined_mean(real.sliding)),
    }


def _training_like(reference: Reference, labels: np.ndarray, random: np.random.Generator) -> Profile:
    """Real training walks in the place of generated ones: as many of each class, repeated only if too few."""
    chosen = [np.zeros(0, dtype=int)]
    for label in np.intersect1d(labels, reference.training_labels):
        group = random.permutation(np.flatnonzero(reference.training_labels == label))
        chosen.append(np.resize(group, np.count_nonzero(labels == label)))
    return reference.training_profile[np.concatenate(chosen)]


def _compare(
    generated: Sequence[Profile], floors: Sequence[Profile], rebuilt: Profile, reference: Reference, std: np.ndarray
) -> Metrics:
    def within(classes: Sequence[int]) -> Metrics:
        def scores(profile: Profile) -> dict[str, float]:
            return set_scores(profile[np.isin(profile.label, classes)], real[np.isin(real.label, classes)], std)

        ours, theirs, target, again = [*map(scores, generated)], [*map(scores, floors)], scores(real), scores(rebuilt)
        figures = {}
        for name, unit in _UNITS.items():
            floor = Metric.of_repeats([row[name] for row in ([target] if name in _TARGETS else theirs)], unit)
            figures[name] = Metric.of_repeats([row[name] for row in ours], unit, floor=floor, reconstructed=again[name])
        return figures

    def matrix(profiles: Sequence[Profile]) -> list[list[int]]:
        return np.sum([confusion(profile.label, profile.judged, len(names)) for profile in profiles], axis=0).tolist()

    real, names = reference.held_out_profile, reference.labels.names
    present = np.unique(real.label).tolist()
    figures, classes = within(present), {names[label]: within([label]) for label in present}
    for name in _PER_CLASS:
        figures[name].classes = {label: own[name] for label, own in classes.items()}
    right = real.judged == real.label
    figures["adherence"].confusion = matrix(generated)
    figures["adherence"].floor = Metric.of_sample(
        lambda i: right[i].mean(), len(right), "share", confusion=matrix([real])
    )
    return figures


def _distances(reference: Reference, walks: Sequence[Walk]) -> np.ndarray:
    return reference.nearest([body_frame(walk) for walk in walks])


def _novelty(run: Run, reference: Reference, medians: Sequence[float], walks: int) -> Metrics:
    def median(distances: np.ndarray) -> Metric:
        return Metric.of_sample(lambda chosen: 1000 * np.median(distances[chosen]), len(distances), "mm")

    known = [reference.training[i] for i in draw(reference.training_labels, walks, np.random.default_rng(0))]
    copies = median(_distances(reference, run.decode_all(run.encode_all(known))))
    unseen = median(reference.held_out_distances)
    nearest = Metric.of_repeats(1000 * np.array(medians), "mm", floor=unseen)
    new = NEW * copies.value <= nearest.value <= NEW * unseen.value
    return {"nearest": nearest, "nearest_copies": copies, "new": Metric(value=new, unit="verdict")}
