"""Each fault is planted in simulated walks, and a named figure must catch it. Other people's walks must pass."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import gaitgen_ext as gg
from gaitgen_ext.data.provenance import Seen
from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.metrics.clinical import clinical_gap, detectability, halves
from gaitgen_ext.metrics.metric import Metric, paired_difference
from gaitgen_ext.metrics.profile import gait_column
from gaitgen_ext.metrics.transfer import score_mixing
from gaitgen_ext.motion import features as ft

LABELS = gg.LabelSet(classes=["normal", "slow"])
CADENCE = {"normal": 112, "slow": 84}
SEVERITY = {"normal": 0, "slow": 2}


def walk_of(person, label, cadence, seed, **details):
    take = Take(
        person=person.model_copy(update={"cadence": cadence}), frames=90, phase=seed * 0.37 % 1, noise=0.001, seed=seed
    )
    return replace(
        take.walk(SEVERITY[label], **details), label=label, notes={"person": person.model_dump(), "cadence": cadence}
    )


def people(names, split, takes, seed):
    """Each person walks in both classes, at a pace and with an arm swing that vary from take to take."""
    rng = np.random.default_rng(seed)
    for name in names:
        person = Person.draw(rng)
        for label, number in ((label, number) for label in CADENCE for number in range(takes)):
            today = person.model_copy(update={"arm_swing": tuple(person.arm_swing * rng.uniform(0.85, 1.15, 2))})
            cadence, seed = CADENCE[label] * rng.uniform(0.9, 1.1), int(rng.integers(2**31))
            yield walk_of(today, label, cadence, seed, name=f"{name}_{label}_{number}", participant=name, split=split)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    walks = [*people("abcdefghijklmnop", "train", 3, 0), *people("wxyz", "test", 6, 1)]
    return gg.Reference(gg.write_dataset(tmp_path_factory.mktemp("faults") / "data", walks, LABELS, "simulated"))


@pytest.fixture(scope="module")
def strangers():
    return list(people([f"s{number}" for number in range(40)], "train", 1, 2))


@pytest.fixture(scope="module")
def sound(strangers, reference):
    return gg.score(strangers, reference)


def shifted(walk, columns, by):
    features = walk.features.copy()
    features[:, columns] += by
    return replace(walk, features=features)


def test_other_peoples_walks_pass(sound):
    assert sound["new"].value == sound["smooth"].value == 1 and sound["copies"].value < 0.05
    assert (
        sound["clinical_gap_training"].value < 0.25
        and sound["clinical_gap"].value < 1.3 * sound["clinical_gap"].floor.value
    )
    assert sound["detectability_training"].value < 0.72 and sound["coverage_training"].value > 0.7
    assert min(sound[name].value for name in ("adherence", "adherence_dynamics", "synthetic_only_f1")) > 0.95
    assert sound["under_floor"].value == 0 and sound["straightness"].value > 0.99
    assert sound["detectability_training"].floor.value == pytest.approx(0.5, abs=0.15)


def test_a_wrong_cadence_passes_the_judge_but_shows_in_its_row_of_the_clinical_gap(strangers, reference, sound):
    hurried = [
        walk_of(Person(**w.notes["person"]), w.label, CADENCE["normal"], at, name=w.name)
        for at, w in enumerate(strangers)
        if w.label == "slow"
    ]
    figures = gg.score(hurried, reference)
    rows = figures["clinical_gap_training"].classes["slow"].parts
    assert figures["adherence"].value > 0.9 and rows["cadence"].value > 1.5 > 0.4 > rows["stoop"].value
    assert figures["clinical_gap_training"].value > 2 * sound["clinical_gap_training"].value
    assert figures["detectability_training"].value > 0.85


def test_skating_and_sinking_show_in_metres(strangers, reference):
    walks = [
        shifted(shifted(walk, ft.ROOT_STEP.stop - 1, 0.4 / walk.fps), slice(3, 67), np.r_[-0.03, [0, -0.03, 0] * 21])
        for walk in strangers
    ]
    figures = gg.score(walks, reference)
    assert figures["foot_sliding"].value == pytest.approx(0.4, abs=0.06) and figures["smooth"].value == 0
    assert figures["speed_consistency"].value > 1.2 * figures["speed_consistency"].floor.value
    assert figures["under_floor"].value > 0.9
    assert figures["floor_error"].value == pytest.approx(30 - figures["floor_error"].floor.value, abs=2)


def test_jitter_is_not_smooth_and_a_curl_is_not_straight(strangers, reference):
    rng = np.random.default_rng(0)
    walks = [
        shifted(shifted(walk, ft.POSITIONS, rng.normal(0, 0.006, (90, 63))), ft.YAW, np.pi / 180) for walk in strangers
    ]
    figures = gg.score(walks, reference)
    assert figures["acceleration_ratio"].value > 2 and figures["smooth"].value == 0
    assert figures["straightness"].value == pytest.approx(2 / np.pi, abs=0.04)  # half a circle


def test_one_walk_repeated_covers_little(strangers, reference):
    figures = gg.score([replace(walk, name=f"{at}") for at, walk in enumerate(strangers[:2] * 40)], reference)
    assert figures["adherence"].value == 1 and figures["coverage_training"].value < 0.3
    assert figures["detectability_training"].value > 0.9


def test_a_replay_has_no_gap_but_is_too_near_and_another_body_is_too_far(reference, strangers):
    figures = gg.score([replace(walk, features=walk.features[7:]) for walk in reference.training], reference)
    assert figures["clinical_gap_training"].value < figures["clinical_gap_training"].floor.value
    assert figures["copies"].value > 0.95 and str(figures["new"]) == "no (too near)"
    assert str(gg.score([shifted(w, slice(46, 67), 0.3) for w in strangers[:8]], reference)["new"]) == "no (too far)"


def test_the_clinical_gap_is_scipys_distance_over_the_training_spread(reference, strangers):
    ours, real = reference.profile(strangers), reference.training_profile
    a, b = (gait_column(walks[walks.label == 1], "cadence") for walks in (ours, real))
    gap = clinical_gap(ours, real, reference.gait_scale, LABELS).classes["slow"].parts["cadence"]
    assert gap.value == pytest.approx(stats.wasserstein_distance(a, b) / gait_column(real, "cadence").std())


def test_two_views_of_a_take_stay_on_one_side_of_the_detectors_split(reference):
    """Apart, each view would give away the other's side, although the sides are drawn by chance."""
    walks = list(people([f"t{number}" for number in range(60)], "train", 1, 3))

    def filmed_twice(takes, ending):
        return reference.profile(replace(walk, name=f"{walk.name}{ending}{view}") for walk in takes for view in "35")

    together, apart = (
        detectability(filmed_twice(walks[:60], end), filmed_twice(walks[60:], end)) for end in ("_s", "x")
    )
    assert together.value < 0.62 and apart.value > together.value + 0.1
    assert not np.diff(halves(filmed_twice(walks, "_part")).reshape(-1, 2)).any()


class Mixer:
    """A run that mixes by the given rule, and takes a pathology away by `cure`."""

    seen, labels, fps, unseen = Seen([]), LABELS, 25, ()

    def __init__(self, rule, cure=None):
        self._rule, self._cure = rule, cure or (lambda walk: walk)

    def mix_all(self, motions, pathologies, alpha=1):
        return [*map(self._rule, motions, pathologies)] if alpha else [*map(self._cure, motions)]


def true_mix(motion, donor):
    return walk_of(Person(**motion.notes["person"]), donor.label, donor.notes["cadence"], 0)


def test_a_true_mix_has_the_donors_rhythm_and_the_other_ones_person(reference):
    def cure(walk):
        return walk_of(Person(**walk.notes["person"]), "normal", walk.notes["cadence"] * 112 / 84, 0)

    figures = score_mixing(Mixer(true_mix, cure), reference)
    assert figures["mix_cadence_gap"].value < 1 and figures["mix_cadence_correlation"].value > 0.98
    assert (
        figures["mix_person"].value > 0.9
        and figures["mix_nearest_donor"].value > figures["mix_nearest_donor"].floor.value
    )
    for name in ("healthy_donor", "alpha0"):
        assert figures[f"{name}_adherence"].value > 0.9 and figures[f"{name}_cadence_gap"].value < 4


def test_a_mix_that_is_its_pathology_donor_has_the_wrong_person(reference):
    figures = score_mixing(Mixer(lambda motion, donor: donor), reference)
    assert figures["transfer_healthy"].value == 1 and figures["mix_cadence_gap"].value == 0
    assert figures["mix_person"].value < 0.1 and figures["mix_nearest_donor"].value < 1
    assert figures["alpha0_adherence"].value == 0 and figures["alpha0_cadence_gap"].value == pytest.approx(28, abs=4)


def test_rescaling_a_walk_passes_the_judge_but_keeps_the_wrong_rhythm(reference):
    def rescaled(motion, donor):
        a, b = motion.features, donor.features
        return replace(motion, features=(a - a.mean(0)) / (a.std(0) + 1e-6) * b.std(0) + b.mean(0), label=donor.label)

    figures = score_mixing(Mixer(rescaled), reference)
    assert figures["transfer_healthy"].value > 0.95
    assert (
        figures["mix_cadence_gap"].value == pytest.approx(28, abs=4) and figures["mix_cadence_correlation"].value < 0.4
    )
    assert figures["mix_speed_consistency"].value < 0.85 * figures["mix_speed_consistency"].floor.value


def test_with_one_class_a_person_the_judges_figures_are_withheld(reference, strangers, caplog):
    data = reference.data.where(lambda r: r.split == "test" or (r.participant < "i") == (r.label == "slow"))
    clinic = gg.Reference(data)
    figures = gg.score(strangers, clinic) | score_mixing(Mixer(true_mix), clinic)
    for name in ("adherence", "adherence_dynamics", "transfer_healthy", "alpha0_adherence"):
        assert np.isnan(figures[name].value) and "withheld" in str(figures[name])
    assert figures["synthetic_only_f1"].value > 0.9 and figures["mix_cadence_gap"].value < 1
    assert "single class" in caplog.text


@pytest.mark.slow
def test_files_at_another_rate_score_as_their_walks_do(cli, strangers, reference, sound, tmp_path):
    (tmp_path / "in").mkdir()
    for walk in strangers:
        np.save(tmp_path / "in" / f"{walk.label.upper()}_{walk.participant}.npy", walk.at_rate(50).joints)
    np.save(tmp_path / "in/slow_short.npy", strangers[0].joints[:5])
    options = ["--labels-from", "{label}_*", "--fps", 50, "--data", reference.data.root, "--out", tmp_path / "out"]
    status, printed = cli("score", tmp_path / "in", *options)
    assert status == 0 and "not scored: slow_short.npy" in printed
    stored = json.loads((tmp_path / "out/metrics.json").read_text())
    assert stored["clinical_gap"]["value"] == pytest.approx(sound["clinical_gap"].value, abs=0.06)
    assert stored["adherence"]["value"] > 0.95 and stored["under_floor"]["value"] is None
    assert "Clinical gap by feature" in (tmp_path / "out/report.html").read_text()


def test_walks_that_cannot_be_scored_are_refused(strangers, reference):
    tested = reference.held_out[0]
    for walks, message in [
        ([replace(strangers[0], label=None)], "has no label"),
        ([replace(strangers[0], label="slwo")], "Did you mean 'slow'"),
        ([strangers[0].joints], "Walk.from_joints"),
        ([], "no walk of a class"),
        ([replace(strangers[0], synthetic=True, made_from=tested.copy_traces)], "would not be held out"),
    ]:
        with pytest.raises(gg.GaitError, match=message):
            gg.score(walks, reference)


def test_intervals_stay_within_a_figures_range():
    assert Metric.of_repeats([0, 1, 0.5], "share").interval == (0, 1)
    assert Metric.of_repeats([1, 30], "mm").interval[0] == 0 > Metric.of_repeats([0.1, 0.9], "of the gap").interval[0]
    assert paired_difference([1, 0.1], [0, 0.2], "share").interval == (-1, 1)
