"""What a mix takes from each donor, against the simulator's truth. The donors are people whom training never saw."""

from dataclasses import replace

import numpy as np
import pytest
from walking import bent, measured, seconds_still, turn_rate

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.motion.gait import foot_sliding
from gaitgen_ext.motion.skeleton import FEET, JOINT

WALKER = Take(person=Person(cadence=104, stoop=0.06, arm_spread=0.14), frames=200, noise=0.001)
DONORS = [
    Take(person=Person(cadence=cadence, step_length=step, stoop=0, arm_spread=0.06), frames=130, phase=0.4, timing=side)
    for cadence, step, side in [(102, 0.71, 1), (118, 0.79, -1)]
]


@pytest.fixture(scope="module")
def healthy(walker_data):
    return list(walker_data.split("train").where(lambda record: record.label == "0"))


def wrists_apart(walk):
    return np.mean(walk.joints[:, JOINT["left_wrist"], 0] - walk.joints[:, JOINT["right_wrist"], 0])


def stoop(walk):
    return measured(walk)["stoop"]


@pytest.mark.parametrize("donor", DONORS, ids=["slow, left", "quick, right"])
@pytest.mark.parametrize("severity", [1, 2, 3])
def test_a_mix_takes_the_donors_cadence_speed_and_limp(run, healthy, donor, severity):
    # A shuffle's strikes are flat peaks, which a millimetre moves. So several takes of the walker are averaged.
    takes = [WALKER.model_copy(update={"phase": seed / 5, "seed": seed}).walk(0) for seed in range(5)]
    mixes = [measured(walk) for walk in run.mix_all(takes, [donor.walk(severity)] * len(takes))]
    true = measured(donor.walk(severity))
    found = {name: np.mean([mix[name] for mix in mixes]) for name in true}
    cadence, step = true["cadence"], true["speed"] / true["cadence"]
    if run.name == "template":  # which adds the motion donor's own difference from the healthy mean
        own, usual = measured(WALKER.walk(0)), [measured(walk) for walk in healthy]
        cadence *= own["cadence"] / np.mean([one["cadence"] for one in usual])
        step += own["speed"] / own["cadence"] - np.mean([one["speed"] / one["cadence"] for one in usual])
    assert found["cadence"] == pytest.approx(cadence, abs=3)
    assert found["speed"] == pytest.approx(cadence * step, rel=0.05)
    assert found["step_time_asymmetry"] == pytest.approx(true["step_time_asymmetry"], abs=0.04)


@pytest.mark.parametrize("measure", [wrists_apart, stoop])
def test_a_mix_keeps_the_motion_donors_posture_and_length(run, measure):
    """Two walkers who are given one pathology differ as they did before."""
    walkers = [WALKER.walk(0), DONORS[0].walk(0)]
    mixed = run.mix_all(walkers, [DONORS[1].walk(2)] * 2)
    assert [len(walk.features) for walk in mixed] == [200, 130]
    assert measure(mixed[0]) - measure(mixed[1]) == pytest.approx(measure(walkers[0]) - measure(walkers[1]), rel=0.25)


@pytest.mark.parametrize("measure", [wrists_apart, stoop])
def test_gaitgen_plus_leaves_the_pathology_donors_posture_behind(walker_folder, measure):
    mixed = gg.load(walker_folder, "cpu").mix(WALKER.walk(0), DONORS[0].walk(2))
    assert abs(measure(mixed) - measure(WALKER.walk(2))) < abs(measure(mixed) - measure(DONORS[0].walk(2)))


@pytest.fixture(scope="module", params=["template", "gaitgen-plus"])
def turning_run(request, walker_data, tmp_path_factory):
    """Trained on walks along arcs, as far as encoding needs."""
    folder, rng = tmp_path_factory.mktemp("turning"), np.random.default_rng(0)
    walks = (
        gg.Walk.from_joints(w.name, bent(w.joints, rng.normal(0, 20)), w.fps, label=w.label, participant=w.participant)
        for w in walker_data.split("train").where(lambda record: record.label in "02")
    )
    data = gg.write_dataset(folder / "data", walks, walker_data.labels.subset("02"))
    if request.param == "template":
        return gg.train(data, folder / "run", "template")
    brief = {"tokenizer": {"width": 32, "dilations": [1]}, "stages.tokenizer": {"batch": 16, "lr": 5e-3, "warmup": 10}}
    return gg.train(data, folder / "run", preset="cpu", steps=100, overrides=brief, parts=["tokenizer"], device="cpu")


@pytest.mark.parametrize("curve", [-15, 15])
def test_a_turn_survives_encoding_and_is_the_motion_donors(turning_run, curve):
    turning = gg.Walk.from_joints("turning", bent(WALKER.joints(0), curve), 25, label="0")
    donor = gg.Walk.from_joints("donor", bent(DONORS[0].joints(2), -curve), 25, label="2")
    assert turn_rate(turning_run.decode(turning_run.encode(turning))) == pytest.approx(turn_rate(turning), rel=0.1)
    # A walker turns by so much a stride.
    quicker = measured(donor)["cadence"] / measured(turning)["cadence"]
    assert turn_rate(turning_run.mix(turning, donor)) == pytest.approx(quicker * turn_rate(turning), rel=0.1)
    assert abs(turn_rate(turning_run.mix(WALKER.walk(0), donor))) < 1


def test_a_turn_survives_encoding_although_training_saw_none(run):
    turning = gg.Walk.from_joints("turning", bent(WALKER.joints(0), 15), 25, label="0")
    assert turn_rate(run.decode(run.encode(turning))) == pytest.approx(turn_rate(turning), rel=0.1)


@pytest.mark.parametrize("how", ["a healthy donor", "alpha 0"])
def test_without_a_pathology_a_limping_walker_has_a_healthy_rhythm(run, how):
    impaired = DONORS[1].walk(3)
    found = measured(run.mix(impaired, WALKER.walk(0)) if how == "a healthy donor" else run.mix(impaired, impaired, 0))
    assert measured(impaired)["cadence"] > 130 and measured(impaired)["step_time_asymmetry"] < -0.15
    assert 99 < found["cadence"] < 121 and abs(found["step_time_asymmetry"]) < 0.04
    assert found["speed"] == pytest.approx(Take().truth(0)["speed"], rel=0.1)


def test_a_freeze_survives_encoding_and_is_the_motion_donors(run):
    frozen = WALKER.model_copy(update={"freeze": (2, 2)}).walk(3)
    true = seconds_still(frozen)
    assert true > 1.8 and seconds_still(run.decode(run.encode(frozen))) == pytest.approx(true, abs=0.5)
    assert seconds_still(run.mix(frozen, DONORS[0].walk(2))) == pytest.approx(true, abs=0.7)
    assert seconds_still(run.mix(WALKER.walk(0), frozen)) == 0


def test_a_walker_who_stops_stays_there_after_encoding_and_mixing(run):
    stopping = WALKER.model_copy(update={"freeze": (4, 9)}).walk(3)
    for walk in (stopping, run.decode(run.encode(stopping)), run.mix(stopping, DONORS[0].walk(2))):
        before, after = np.linalg.norm(walk.joints[[50, -1], 0] - walk.joints[[0, -51], 0], axis=1)
        assert before > 0.8 and after < 0.15 * before


def test_gaitgen_plus_generates_freezes_in_the_class_that_has_them(walker_folder):
    run = gg.load(walker_folder, "cpu")
    healthy, severe = (np.array([*map(seconds_still, run.generate(label, count=24))]) for label in (0, 3))
    assert healthy.max() < 0.5 and 0.1 < np.mean(severe > 0.5) < 0.9


def test_feet_stay_planted_and_above_the_floor(run, walker_data):
    real = list(walker_data.split("test"))
    usual = np.mean([foot_sliding(walk.joints, walk.fps) for walk in real])
    for walks in (run.mix_all(real, real[::-1]), list(run.sample([0, 1, 2, 3] * 4, [100] * 16))):
        assert min(walk.joints[:, FEET, 1].min() for walk in walks) > -1e-4
        assert np.mean([foot_sliding(walk.joints, walk.fps) for walk in walks]) < 1.25 * usual
        assert np.mean([walk.joints[:, FEET, 1].min(axis=1).mean() for walk in walks]) < 0.015


def test_relabelling_gives_the_same_walker_the_other_score(run):
    walks, true = [run.relabel(WALKER.walk(0), 2, seed) for seed in range(12)], measured(WALKER.walk(2))
    assert np.mean([*map(stoop, walks)]) == pytest.approx(true["stoop"], abs=0.03)
    assert np.mean([measured(walk)["step_length"] for walk in walks]) == pytest.approx(true["step_length"], rel=0.15)


def test_a_walk_without_a_label_is_read_as_its_score(run):
    walks = [replace(donor.walk(score), label=None) for donor in DONORS for score in range(4)]
    assert [latents.label for latents in run.encode_all(walks)] == [*"0123"] * 2


def test_generated_walks_are_no_replay_of_a_training_walk(run, walker_data):
    """The yardstick is how far each training walk lies from its nearest neighbour."""

    def table(walks):
        names = ("cadence", "step_length", "arm_swing", "stoop", "step_width", "foot_lift")
        return np.array([[found[name] for name in names] for found in map(measured, walks)])

    real = table(walker_data.split("train").where(lambda record: record.label == "1"))
    made = table(run.generate(1, count=16))
    among, beside = (np.linalg.norm((one[:, None] - real) / real.std(axis=0), axis=-1) for one in (real, made))
    usual = np.median(np.sort(among)[:, 1])
    assert beside.min() > 0.25 * usual and np.median(beside.min(axis=1)) > 0.6 * usual
