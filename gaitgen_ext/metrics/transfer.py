"""Does a Mix-and-Match walk have its pathology donor's class and rhythm, and stay its motion donor's person?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.encoding import remembering
from gaitgen_ext.metrics.metric import Metric, Metrics, confusion, defined_mean, ratio, ratio_of_means
from gaitgen_ext.metrics.nearest import NearestWalk
from gaitgen_ext.metrics.profile import Profile, gait_column, speed_consistency
from gaitgen_ext.metrics.reference import Reference, draw
from gaitgen_ext.runs.run import Run

_PAIRS, _SWEEP_PAIRS = 480, 10
ALPHAS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)
RHYTHM = {
    "cadence": "steps/min",
    "speed": "L/s",
    "step_length": "L",
    "step_time_asymmetry": "asymmetry",
    "step_length_asymmetry": "asymmetry",
}
"""The gait features that a mix should take from its pathology donor, with their units."""


def score_mixing(run: Run, reference: Reference, brief: bool = False) -> Metrics:
    """Every figure of mixes of held-out walks. The donors of a pair always differ in class.

    With `brief`, only those of one kind of motion donor: the healthy ones, if there are any.
    """
    reference = reference.check(run)
    run, real = remembering(run), reference.held_out_profile
    healthy = np.array([walk.label == reference.labels.healthy for walk in reference.held_out])

    def mix(motions: np.ndarray, donors: np.ndarray, alpha: float = 1) -> Profile:
        sides = ([reference.held_out[index] for index in side] for side in (motions, donors))
        return reference.profile(run.mix_all(next(sides), next(sides), alpha))

    figures: Metrics = {}
    for kind, allowed in (("healthy", healthy), ("impaired", ~healthy)):
        motions, donors = _pairs(reference, allowed, np.ones_like(healthy), _PAIRS // 2 if figures else _PAIRS)
        if len(motions):
            mixes = mix(motions, donors)
            # These are for healthy motion donors, or for impaired ones where there is no healthy class.
            figures = figures or score_mixes(mixes, motions, donors, reference)
            judged = _judged(mixes, real[motions], real[donors], reference)
            figures |= {f"{name}_{kind}": figure for name, figure in judged.items()}
            if brief:
                return reference.withhold(figures)
    donors, motions = _pairs(reference, healthy, ~healthy, _PAIRS // 2)
    for name, alpha in (("healthy_donor", 1), ("alpha0", 0)) if len(motions) else ():
        cured = _cured(mix(motions, donors if alpha else motions, alpha), real[motions], real[donors], reference)
        figures |= {f"{name}_{suffix}": figure for suffix, figure in cured.items()}
    return reference.withhold(figures)


def _pairs(reference: Reference, partners: np.ndarray, wanted: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Of `most` held-out walks, the `wanted` get one of `partners`: of another class, and if possible person.

    Returns the indices of the partners, and those of the walks.
    """
    labels, random = reference.held_out_labels, np.random.default_rng(0)
    people = np.array([walk.participant for walk in reference.held_out])
    pairs = []
    for index in draw(labels, most, random):
        allowed = partners & (labels != labels[index])
        strangers = allowed & (people != people[index])
        if wanted[index] and allowed.any():
            pairs.append((random.choice(np.flatnonzero(strangers if strangers.any() else allowed)), index))
    first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
    return first, second


def _judged(mixes: Profile, motions: Profile, donors: Profile, reference: Reference) -> Metrics:
    def adherence(judged: np.ndarray, real: np.ndarray) -> Metric:
        matrix = confusion(donors.label, judged, len(reference.labels.names)).tolist()
        figure = Metric.of_mean(judged == donors.label, "share", confusion=matrix)
        return figure.beside(Metric.of_mean(real == donors.label, "share"))

    return {
        "transfer": ratio_of_means(mixes=mixes.judged == donors.label, donors=donors.judged == donors.label),
        "mix_adherence": adherence(mixes.judged, donors.judged),
        "mix_adherence_dynamics": adherence(mixes.judged_by_dynamics, donors.judged_by_dynamics),
        "mix_sliding": ratio_of_means("m/s", mixes=mixes.sliding, donors=motions.sliding),
    }


def score_mixes(mixes: Profile, motions: np.ndarray, donors: np.ndarray, reference: Reference) -> Metrics:
    """What mixes took from each donor. `motions` and `donors` are each mix's indices among the held-out walks."""
    real, figures = reference.held_out_profile[donors], {}
    for name in RHYTHM:
        figures[f"mix_{name}_gap"] = _worst_class_gap(name, mixes, real, real.label, reference)
        figures[f"mix_{name}_correlation"] = _correlation(name, mixes, real, reference)
    consistency, true = (Metric.of_median(speed_consistency(walks), "ratio") for walks in (mixes, real))
    nearest = Metric.of_median(
        [1000 * NearestWalk([a])([b])[0] for a, b in zip(real.poses, mixes.poses, strict=True)], "mm"
    )
    figures |= {
        "mix_speed_consistency": consistency.beside(true),
        "mix_person": _person_kept(mixes, motions, donors, reference),
        "mix_nearest_donor": nearest.beside(reference.distance_between_takes),
        "mix_foot_sliding_ratio": ratio_of_means("m/s", mixes=mixes.sliding, donors=real.sliding),
    }
    for name, column, factor, unit in (
        ("mix_foot_sliding", "sliding", 1, "m/s"),
        ("mix_floor_error", "floor_error", 1000, "mm"),
        ("mix_under_floor", "under_floor", 1, "share"),
    ):
        ours, theirs = (Metric.of_mean(factor * getattr(walks, column), unit) for walks in (mixes, real))
        figures[name] = ours.beside(theirs)
    return figures


def _worst_class_gap(name: str, mixes: Profile, real: Profile, labels: np.ndarray, reference: Reference) -> Metric:
    """How far the mean of a gait feature is from the real walks', in the class where it is furthest."""
    ours, theirs, unit = gait_column(mixes, name), gait_column(real, name), RHYTHM[name]
    groups = {reference.labels.names[label]: labels == label for label in np.unique(labels)}

    def means(chosen: np.ndarray) -> np.ndarray:
        rows = [chosen[own[chosen]] for own in groups.values()]
        return np.array([[defined_mean(ours[own]), defined_mean(theirs[own])] for own in rows])

    def worst(chosen: np.ndarray) -> float:
        a, b = means(chosen).T
        # A class whose mixes lack a feature that its real walks have is not skipped: the figure is then undefined.
        return np.abs(a - b)[np.isfinite(b)].max() if np.isfinite(b).any() else np.nan

    classes = {
        label: Metric(
            value=abs(a - b), unit=unit, parts={"mixes": Metric(value=a, unit=unit), "real": Metric(value=b, unit=unit)}
        )
        for label, (a, b) in zip(groups, means(np.arange(len(labels))), strict=True)
    }
    return Metric.of_sample(worst, len(labels), unit, classes=classes)


def _correlation(name: str, mixes: Profile, donors: Profile, reference: Reference) -> Metric:
    """Of a gait feature between each mix and its own donor, within each class and averaged over classes."""
    ours, theirs = gait_column(mixes, name), gait_column(donors, name)
    defined = np.isfinite(ours + theirs)
    groups = {reference.labels.names[label]: defined & (donors.label == label) for label in np.unique(donors.label)}

    def pearson(rows: np.ndarray) -> float:
        if len(rows) < 3 or not np.ptp(theirs[rows]):
            return np.nan
        a, b = ours[rows] - ours[rows].mean(), theirs[rows] - theirs[rows].mean()
        return ratio(a @ b, np.sqrt((a @ a) * (b @ b))) if np.ptp(a) else 0.0

    def mean(chosen: np.ndarray) -> float:
        return defined_mean([pearson(chosen[own[chosen]]) for own in groups.values()])

    classes = {label: Metric(value=pearson(np.flatnonzero(own)), unit="correlation") for label, own in groups.items()}
    return Metric.of_sample(mean, len(ours), "correlation", classes=classes)


def _person_kept(mixes: Profile, motions: np.ndarray, donors: np.ndarray, reference: Reference) -> Metric:
    """The share of mixes that are nearer to how the motion donor's person has their class than to how the other has it.

    Each person is the mean of their real walks of that class, without the donor's own take, in joint statistics.
    """
    real, people = reference.held_out_profile, np.array([walk.participant or "" for walk in reference.held_out])
    spread = real.statistics.std(axis=0) + 1e-3
    kept = []
    for mix, motion, donor in zip(mixes.statistics, motions, donors, strict=True):
        alike = (real.label == real.label[donor]) & (real.take != real.take[donor]) & (people != "")
        sides = [alike & (people == people[index]) for index in (motion, donor)]
        if people[motion] != people[donor] and all(side.any() for side in sides):
            own, other = (np.linalg.norm((real.statistics[side].mean(axis=0) - mix) / spread) for side in sides)
            kept.append(own < other)
    return Metric.of_mean(kept, "share", note=None if kept else "needs two held-out people who share classes")


def _cured(mixes: Profile, motions: Profile, healthy: Profile, reference: Reference) -> Metrics:
    """Are impaired walks healthy once their pathology is taken away? Classes are those of the motion donors."""
    ours, theirs = (
        Metric.of_mean((walks.judged == healthy.label) & (walks.judged_by_dynamics == healthy.label), "share")
        for walks in (mixes, healthy)
    )
    return {"adherence": ours.beside(theirs)} | {
        f"{name}_gap": _worst_class_gap(name, mixes, healthy, motions.label, reference)
        for name in ("cadence", "step_time_asymmetry")
    }


@dataclass(frozen=True)
class Sweep:
    """Healthy walks mixed with donors of one class, at each of `ALPHAS`."""

    label: str
    mixes: list[Profile]


def alpha_sweeps(run: Run, reference: Reference) -> list[Sweep]:
    """One sweep per impaired class. Without healthy walks, the first class gives the motion."""
    labels, random = reference.held_out_labels, np.random.default_rng(0)
    groups: dict[str, Sequence[Walk]] = {
        reference.labels.names[label]: [
            reference.held_out[i] for i in random.permutation(np.flatnonzero(labels == label))
        ]
        for label in np.unique(labels)
    }
    base = groups.pop(reference.labels.healthy or "", None) or groups.pop(next(iter(groups)))
    sweeps = []
    for label, donors in groups.items():
        count = min(_SWEEP_PAIRS, len(base) * len(donors))
        motions, pathologies = ([walks[at % len(walks)] for at in range(count)] for walks in (base, donors))
        sweeps.append(Sweep(label, [reference.profile(run.mix_all(motions, pathologies, alpha)) for alpha in ALPHAS]))
    return sweeps
