import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Cohort, Person, Take, resimulate, simulate_dataset
from gaitgen_ext.motion.gait import gait_features, heel_strikes
from gaitgen_ext.motion.skeleton import JOINT, LENGTHS, bones, pair


@settings(derandomize=True, max_examples=25, deadline=None)
@given(seed=st.integers(0, 10**6), severity=st.floats(0, 3), effect=st.floats(0, 1.4))
def test_any_walker_is_rigid_and_keeps_to_the_floor(seed, severity, effect):
    person = Person.draw(np.random.default_rng(seed))
    joints = Take(person=person, effect=effect, unevenness=0.02, seed=seed).joints(severity)
    assert np.abs(np.linalg.norm(bones(joints), axis=-1) - person.size * LENGTHS[1:]).max() < 1e-6
    assert joints[..., 1].min() == pytest.approx(0, abs=1e-9)
    assert (joints[:, JOINT["left_knee"], 0] > joints[:, JOINT["right_knee"], 0]).all()


@pytest.mark.parametrize("severity", [0, 1.5, 3])
def test_toes_stay_on_footprints_that_lie_a_true_stride_apart(severity):
    take = Take(person=Person(size=1.1), frames=400, fps=100)
    for toe in take.joints(severity)[:, pair("foot")].swapaxes(0, 1):
        down = toe[:, 1] < 1e-9
        prints = np.unique(toe[down, 2].round(6))
        assert 0.4 < down.mean() < 0.7
        assert np.diff(prints) == pytest.approx(2 * take.truth(severity)["step_length"], abs=1e-5)


def test_arms_swing_against_the_legs():
    joints = Take().joints(0)
    ahead = joints[..., 2] - joints[:, :1, 2]
    assert np.corrcoef(ahead[:, JOINT["left_wrist"]], ahead[:, JOINT["left_ankle"]])[0, 1] < -0.7


def test_severity_changes_the_signs_and_the_cadence():
    walks = [Take(timing=1).walk(severity) for severity in np.linspace(0, 3, 7)]
    features = [gait_features(walk.joints, walk.fps) for walk in walks]
    signs = {"speed": -1, "step_length": -1, "arm_swing": -1, "foot_lift": -1, "stoop": 1, "cadence": 1}
    for name, sign in signs.items():
        assert (sign * np.diff([found[name] for found in features]) > 0).all(), name


def test_without_timing_severity_keeps_the_heel_strikes():
    mild, severe = (heel_strikes(Take(timing=0).joints(severity), 25).frames for severity in (0, 3))
    assert np.abs(mild[1:-1, None] - severe).min(axis=1).max() <= 1


@pytest.mark.parametrize("timing", [-1.5, 0, 1])
@pytest.mark.parametrize("severity", [0, 1, 3])
def test_the_true_cadence_and_limp_are_what_is_measured(severity, timing):
    take = Take(frames=200, timing=timing)
    found, truth = take.walk(severity).gait_features(), take.truth(severity)
    assert found["cadence"] == pytest.approx(truth["cadence"], rel=0.005)
    # In a shuffle the ankles are furthest apart well before the heel strikes, which hides a little of the limp.
    assert found["step_time_asymmetry"] == pytest.approx(truth["step_time_asymmetry"], rel=0.15, abs=0.016)


@pytest.mark.parametrize("length", [1, 1.8, 4])
def test_only_a_severe_walk_freezes_and_for_as_long_as_asked(length):
    take = Take(frames=250, timing=1, freeze=(1, length))
    still = [np.abs(np.diff(take.joints(severity), axis=0)).max(axis=(1, 2)) < 1e-9 for severity in (2, 3)]
    assert not still[0].any() and still[1].sum() / take.fps == pytest.approx(length, abs=0.1)
    assert 1 < still[1].argmax() / take.fps < 1.3 + 120 / take.truth(3)["cadence"]
    longest = np.diff(heel_strikes(take.joints(3), take.fps).times).max() / take.fps
    assert longest == pytest.approx(length + 0.3 + 60 / take.truth(3)["cadence"], abs=0.12)  # 0.3 s go to slowing down


def test_a_stored_walk_is_simulated_again_exactly(cohort):
    walk = gg.load_dataset(cohort.root)[11]
    again = resimulate(walk, walk.notes["severity"])
    assert np.array_equal(again.features, walk.features)
    assert (again.label, again.participant, again.split) == (walk.label, walk.participant, walk.split)


def test_a_cohort_has_every_score_in_every_split(cohort):
    assert (len(cohort), cohort.source, cohort.simulated) == (48, "simulated", True)
    assert cohort.labels == gg.LabelSet.load("updrs")
    for split in ("train", "val", "test"):
        assert {record.label for record in cohort.split(split).records} == set("0123")
    offsets = np.array([record.notes["severity"] - int(record.label) for record in cohort.records])
    assert -0.4 <= offsets.min() < -0.2 < 0.2 < offsets.max() <= 0.4
    assert len({record.frames for record in cohort.records}) > 10


def test_cohorts_repeat_by_seed_and_differ_by_settings(tmp_path):
    other = Cohort(name="clinic", classes=(0, 2), fps=30, cadence=80, noise=0.005)
    first, again = (simulate_dataset(tmp_path / name, 3, 1, cohort=other) for name in "ab")
    assert np.array_equal(first[5].features, again[5].features)
    assert (first.labels.names, first.fps, first[0].participant) == (["0", "2"], 30, "clinic01")
    assert np.mean([gait_features(walk.joints, 30)["cadence"] for walk in first]) == pytest.approx(80, rel=0.1)


def test_impossible_requests_are_refused(cohort, tmp_path):
    with pytest.raises(gg.GaitError, match="from 0 to 3"):
        resimulate(cohort[0], 3.5)
    with pytest.raises(gg.GaitError, match="does not come from the simulator"):
        resimulate(gg.Walk("mine", cohort[0].features, 25), 1)
    with pytest.raises(gg.GaitError, match="effect"):
        simulate_dataset(tmp_path / "data", cohort=Cohort(effect=5))
    assert not list(tmp_path.iterdir())
