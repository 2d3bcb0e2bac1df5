"""The real walks that runs are scored against, and everything that is fitted on them alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.dataset import Dataset, DatasetLike, load_dataset, training_rate
from gaitgen_ext.data.statistics import Moments
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.clinical import GaitScale, halves
from gaitgen_ext.metrics.judge import Forest, Linear, fit_judge
from gaitgen_ext.metrics.metric import Metric, Metrics, Results
from gaitgen_ext.metrics.nearest import NearestWalk
from gaitgen_ext.metrics.networks import GaitEncoder
from gaitgen_ext.metrics.profile import Profile, class_indices
from gaitgen_ext.metrics.windows import middle, window_length
from gaitgen_ext.motion.features import POSITIONS
from gaitgen_ext.motion.unseen import Unseen, describe, whole_parts
from gaitgen_ext.runs.leaks import refuse_leakage, refuse_overlap
from gaitgen_ext.runs.run import Run

_LONGEST_FRAMES, _LONGEST_SECONDS = 196, 6.5
_SEARCHED = 240
"""The most real walks whose nearest training walk is looked for."""
_CONFOUNDED_SHARE = 0.75
_INFLATED = ("adherence", "transfer", "probe", "motion_f1", "pathology_f1", "pmpg", "ds")
"""Words in the names of the figures that rest on a classifier which may have learned people instead of classes."""
_NEEDS = {"aamd": "left_wrist", "asmd": "neck"} | {
    f"{mixes}{name}": "left_foot" for mixes in ("", "mix_") for name in ("floor_error", "under_floor")
}
"""The figures that rest on a joint which a recording may lack."""


def at_training_rate(data: DatasetLike, run_fps: float | None = None) -> Dataset:
    data = load_dataset(data)
    return data.at_rate(training_rate(data.fps, run_fps))


def real_walks(data: Dataset, split: str) -> list[Walk]:
    """The labelled real walks of a split, long ones cut to their middle."""
    chosen = data.split(split).where(lambda record: not record.synthetic and record.label is not None)
    if not chosen:
        raise GaitError(f"{data.root} has no labelled real walk in its {split} split")
    return [*map(shortened, chosen)]


def shortened(walk: Walk) -> Walk:
    return middle(walk, max(_LONGEST_FRAMES, round(_LONGEST_SECONDS * walk.fps)))


def confounded(data: Dataset) -> bool:
    """Whether a training walk's person mostly gives its class away, because few people have more than one."""
    classes = defaultdict(set)
    for record in data.split("train").records:
        if record.participant and record.label and not record.synthetic:
            classes[record.participant].add(record.label)
    single = sum(len(own) == 1 for own in classes.values())
    return len(set().union(*classes.values())) > 1 and single > _CONFOUNDED_SHARE * len(classes)


def draw(labels: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """The indices of about `most` items, in the classes' own proportions and with every class that occurs."""
    share = min(1, most / len(labels))
    groups = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return np.concatenate([random.permutation(group)[: max(1, round(share * len(group)))] for group in groups])


def check_fits(run: Run, data: Dataset) -> None:
    """Refuse a dataset whose frame rate or classes the run does not know."""
    if abs(run.fps - data.fps) > 0.01:
        raise GaitError(
            f"{data.root} has {data.fps:g} fps but the run has {run.fps:g}. Prepare it with --resample {run.fps:g}"
        )
    if run.labels.continuous and data.labels.continuous:
        return
    for label in sorted({record.label for record in data.records if record.label}):
        try:
            run.labels.index(label)
        except GaitError as error:
            raise GaitError(f"{data.root} has a class that the run was not trained for: {error}") from None


def caveats(data: Dataset, split: str | None, run: Run | None = None) -> list[str]:
    """What a reader must know before trusting figures from this split, or from the whole dataset."""
    present = {record.label for record in data.split(split).records} if split else data.labels.names
    missing = [name for name in data.labels.names if name not in present]
    notes = {
        "The data is simulated: these figures say nothing about real patients.": data.simulated,
        "The run was trained on simulated walks.": run and run.simulated and not data.simulated,
        "Some walks name no participant, so people may overlap between the splits.": data.people_may_overlap,
        f"Scored on the joints that all walks have, which leaves out the {describe(data.unseen)}.": data.unseen,
        "Scored on the training split: nothing here is held out.": split == "train",
        f"Left out, because the {split} split has no walk of them: {', '.join(missing)}.": missing,
    }
    return [note for note, applies in notes.items() if applies]


class Reference:
    """Build one and score any number of runs with it. Each part is fitted on first use, and always the same way."""

    def __init__(self, data: DatasetLike, split: str = "test", fps: float | None = None) -> None:
        """Data of a high frame rate is brought down as for training, or to a run's `fps`."""
        self.data, self.split = at_training_rate(data, fps).without(()), split
        self.labels, self.unseen = self.data.labels, self.data.unseen
        self._narrower: dict[Unseen, Reference] = {}
        self._floors: dict[tuple[str, bytes], Metric] = {}
        self.held_out, self.training = real_walks(self.data, split), real_walks(self.data, "train")
        if split != "train":
            refuse_overlap(self.training, self.held_out, self.data.root)
        self.held_out_labels = class_indices(self.held_out, self.labels)
        self.training_labels = class_indices(self.training, self.labels)
        self.window = window_length(self.training)

    def without(self, joints: Iterable[str]) -> "Reference":
        """The reference for walks that lack these joints: itself, or one whose judges never saw them."""
        if (unseen := whole_parts((*self.unseen, *joints))) == self.unseen:
            return self
        if unseen not in self._narrower:
            self._narrower[unseen] = Reference(self.data.without(unseen), self.split, self.data.fps)
        return self._narrower[unseen]

    def check(self, run: Run) -> "Reference":
        """Refuse a run that cannot be scored here. Returns the reference on the joints that the run has too."""
        check_fits(run, self.data)
        if self.split != "train":
            refuse_leakage(run, self.held_out, f"the {self.split} split of {self.data.root}")
        return self.without(run.unseen)

    def caveats(self, run: Run | None = None) -> list[str]:
        notes = caveats(self.data, self.split, run)
        if confounded(self.data):
            notes.append(
                "Most training people have a single class, so a judge or a probe can tell the class by the person, "
                "and a model that only copies people would score well. Their figures are withheld. "
                "Go by the clinical gap, the F1 of synthetic walks alone, and `augment`."
            )
        return notes

    def withhold(self, figures: Metrics) -> Metrics:
        """The figures, with those that a confounding of person and class would inflate made undefined.

        Those that are undefined for want of a joint say so.
        """
        for name in figures.keys() & {name for name, joint in _NEEDS.items() if joint in self.unseen}:
            figures[name].note = f"no {describe(self.unseen)}"
        inflated = [name for name in figures if any(f"_{word}_" in f"_{name}_" for word in _INFLATED)]
        withheld = {
            name: Metric(value=np.nan, unit=figures[name].unit, count=0, note="withheld: person gives class away")
            for name in (inflated if confounded(self.data) else ())
        }
        return Results(figures | withheld)

    def profile(self, walks: Iterable[Walk]) -> Profile:
        alike = (shortened(walk).with_hip_order(self.data.hip_order) for walk in walks)
        return Profile(alike, self.labels, self.window, self, self.unseen)

    def floor(self, name: str, labels: np.ndarray, score: Callable[[], Metric]) -> Metric:
        """What real walks `score` in the place of walks with these labels. It is the same for every run, so is kept."""
        if (key := (name, labels.tobytes())) not in self._floors:
            self._floors[key] = score()
        return self._floors[key]

    def distances(self, walks: Profile) -> np.ndarray:
        """To the nearest training walk, in mm."""
        return 1000 * self._nearest(walks.poses)

    @cached_property
    def held_out_profile(self) -> Profile:
        return self.profile(self.held_out)

    @cached_property
    def training_profile(self) -> Profile:
        return self.profile(self.training)

    @cached_property
    def judge(self) -> Forest:
        return fit_judge(self.training_profile.poses, self.training_labels, self.window)

    @cached_property
    def dynamics_judge(self) -> Linear:
        return Linear(self.training_profile.dynamics, self.training_labels, balanced=True)

    @cached_property
    def encoder(self) -> GaitEncoder:
        return GaitEncoder(self.training_profile.poses, self.window)

    @cached_property
    def gait_scale(self) -> GaitScale:
        return GaitScale(self.training_profile)

    @cached_property
    def position_std(self) -> np.ndarray:
        moments = Moments()
        for walk in self.training:
            moments.add(walk.features)
        return moments.mean_and_std()[1][POSITIONS]

    @cached_property
    def _nearest(self) -> NearestWalk:
        return NearestWalk(self.training_profile.poses)

    @cached_property
    def held_out_distances(self) -> np.ndarray:
        return self.distances(_some(self.held_out_profile))

    @cached_property
    def distance_between_takes(self) -> Metric:
        """How near a new take of the training people lies: from half of their takes to the other half."""
        known, new = (self.training_profile[halves(self.training_profile) == half] for half in (0, 1))
        return Metric.of_median(1000 * NearestWalk(known.poses)(_some(new).poses) if new.poses else [], "mm")


def _some(walks: Profile) -> Profile:
    return walks[draw(walks.label, _SEARCHED, np.random.default_rng(0))]
