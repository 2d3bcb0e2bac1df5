import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.motion import gait
from gaitgen_ext.motion.skeleton import JOINT, mirror, pair
from gaitgen_ext.motion.walker import LEG


def puppet(fps=50, seconds=4.0, left_ahead=0.0):
    """Sine waves on stilts 0.8 m long, so that every feature is known by hand: two 0.5 m steps a second."""
    time = np.arange(int(seconds * fps)) / fps
    wave, joints = np.sin(2 * np.pi * time)[:, None], np.zeros((len(time), 22, 3))
    sides = np.array([1, -1])
    joints[..., 1] = 1
    joints[:, pair("hip") + pair("ankle") + pair("shoulder"), 0] = np.tile(0.08 * sides, 3)
    joints[:, pair("ankle"), 2] = 0.25 * sides * wave
    joints[:, pair("ankle"), 1] = 1 - np.sqrt(0.8**2 - (0.25 * wave) ** 2)
    joints[:, [JOINT["left_hip"], JOINT["left_ankle"]], 2] += left_ahead
    joints[:, pair("wrist"), 2] = np.array([-0.1, 0.3]) * wave
    joints[:, JOINT["neck"], 2] = 0.12
    joints[..., 2] += time[:, None]
    return joints


def test_features_match_values_worked_out_by_hand():
    metres = {
        "speed": 1,
        "step_length": 0.5,
        "stride_length": 1,
        "step_width": 0.16,
        "arm_swing": 0.2,
        "foot_lift": 0.8 - np.sqrt(0.8**2 - 0.25**2),
        "stoop": 0.12,
        "range_of_motion": 0.5,
    }
    others = {"cadence": 120, "step_time": 0.5, "step_length_asymmetry": 0, "step_time_asymmetry": 0}
    expected = {name: value / 0.8 for name, value in metres.items()} | others | {"arm_swing_asymmetry": -1}
    assert gait.gait_features(puppet(fps=100), 100) == pytest.approx(expected, abs=1e-6)
    strikes = gait.heel_strikes(puppet(fps=100), 100)
    assert strikes.frames.tolist() == list(range(25, 400, 50))
    assert strikes.left.tolist() == [True, False] * 4


@pytest.mark.parametrize("fps", [15, 20, 29.97, 100])
def test_strikes_are_timed_between_frames(fps):
    seconds = np.arange(round(4 * fps)) / fps
    strikes = gait.strikes_of(0.6 * np.cos(2 * np.pi * (seconds - 0.33) / 1.07), fps)
    assert strikes.times / fps == pytest.approx(0.33 + 0.535 * np.arange(7), abs=0.001)
    assert strikes.frames == pytest.approx(strikes.times, abs=0.501)


def test_a_foot_that_only_catches_up_still_steps():
    found = gait.gait_features(puppet(fps=100, seconds=3.6, left_ahead=0.5), 100)
    assert (found["cadence"], 0.8 * found["step_length"]) == pytest.approx((120, 0.5))
    assert found["step_length_asymmetry"] == pytest.approx(2)


def test_two_half_metre_steps_a_second():
    joints = Take(person=Person(step_length=0.5 / LEG, cadence=120), fps=30, frames=150).joints(0)
    found, leg = gait.gait_features(joints, 30), gait.leg_length(joints)
    measured = found["speed"] * leg, found["cadence"], found["stride_length"] * leg
    assert measured == pytest.approx((1, 120, 1), rel=0.02)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    severity=st.floats(0, 3),
    fps=st.sampled_from([20, 25, 59.94, 150]),
    cadence=st.floats(60, 170),
    noise=st.sampled_from([0, 0.005]),
    heading=st.floats(-180, 180),
)
def test_the_simulators_values_are_recovered(seed, severity, fps, cadence, noise, heading):
    person = Person.draw(np.random.default_rng(seed), cadence)
    take = Take(person=person, frames=round(8 * fps), fps=fps, noise=noise, seed=seed)
    joints = take.joints(severity) @ Rotation.from_euler("y", heading, degrees=True).as_matrix() + np.array([3, 0, -7])
    found, leg, truth = gait.gait_features(joints, fps), gait.leg_length(joints), take.truth(severity)
    assert found["cadence"] == pytest.approx(truth["cadence"], rel=0.02)
    assert found["speed"] * leg == pytest.approx(truth["speed"], rel=0.02)
    # The trailing heel is up at a strike, so the ankles are a little closer than the footprints.
    assert 0.87 < found["step_length"] * leg / truth["step_length"] < 1.03
    assert found["step_width"] * leg == pytest.approx(person.step_width * LEG * person.size, abs=0.015)


def test_a_slow_noisy_shuffle_is_measured():
    take = Take(person=Person(step_length=0.15, cadence=70), frames=250, noise=0.003)
    found, truth = gait.gait_features(take.joints(3), 25), take.truth(3)
    assert truth["step_length"] < 0.05
    assert found["cadence"] == pytest.approx(70, rel=0.05)
    assert found["speed"] * gait.leg_length(take.joints(3)) == pytest.approx(truth["speed"], rel=0.05)


@pytest.mark.parametrize("noise", [0, 0.002, 0.01])
def test_standing_still_has_no_steps(noise):
    joints = Take().joints(0)[:1] + np.random.default_rng(0).normal(0, noise, (300, 22, 3))
    found = gait.gait_features(joints, 30)
    assert len(gait.heel_strikes(joints, 30).frames) == 0
    assert np.isnan([found["speed"], found["cadence"], found["step_length"], gait.straightness(joints, 30)]).all()
    assert np.isfinite(found["stoop"])


def test_a_walk_ends_with_the_step_that_halts_it():
    joints = puppet(fps=100)[np.minimum(np.arange(700), 200)]
    strikes = gait.heel_strikes(joints + np.random.default_rng(0).normal(0, 0.002, joints.shape), 100)
    assert strikes.frames == pytest.approx([25, 75, 125, 175, 200], abs=5)
    assert strikes.left.tolist() == [True, False, True, False, True]


def test_a_treadmill_walk_is_read_along_the_body():
    joints = puppet(fps=100)
    joints = (joints - joints[:, :1] * np.array([0, 0, 1]))[..., ::-1] * np.array([-1, 1, 1])
    found = gait.gait_features(joints, 100)
    assert (found["speed"], 0.8 * found["step_length"], 0.8 * found["stoop"]) == pytest.approx((0, 0.5, 0.12))


def test_mirroring_flips_only_the_asymmetries():
    joints = puppet(fps=100, left_ahead=0.1)
    found, flipped = gait.gait_features(joints, 100), gait.gait_features(mirror(joints), 100)
    assert flipped == pytest.approx({name: -value if "asymmetry" in name else value for name, value in found.items()})


def test_drift_under_planted_feet_counts_as_sliding():
    joints = Take(fps=25).joints(1)
    drift = 0.05 * np.arange(len(joints))[:, None, None] / 25 * np.array([0.6, 0, 0.8])
    assert gait.foot_sliding(joints, 25) < 0.001
    assert gait.foot_sliding(joints + drift, 25) == pytest.approx(0.05, rel=0.05)


def test_a_falling_body_accelerates_at_g():
    joints = -0.5 * 9.81 * (np.arange(20) / 30)[:, None, None] ** 2 * np.tile([0, 1, 0], (22, 1))
    assert gait.mean_acceleration(joints, 30) == pytest.approx(9.81)


def test_there_and_back_is_not_straight():
    joints = Take().joints(0)
    assert gait.straightness(joints, 25) > 0.99
    assert gait.straightness(np.concatenate([joints, joints[::-1]]), 25) < 0.01


def halted(joints, at, frames):
    return joints[np.minimum(np.arange(frames), at)]


def test_the_step_that_closes_the_feet_is_not_averaged_in():
    found = gait.gait_features(halted(puppet(fps=100), 200, 300), 100)
    assert (0.8 * found["step_length"], found["cadence"], 0.8 * found["speed"]) == pytest.approx((0.5, 120, 1))
    assert (found["step_length_asymmetry"], found["step_time_asymmetry"]) == pytest.approx((0, 0), abs=1e-6)


def test_the_short_step_of_a_limp_counts_before_a_halt():
    joints = halted(puppet(fps=100, left_ahead=0.45), 275, 400)
    assert gait.gait_features(joints, 100)["step_length_asymmetry"] == pytest.approx(1.8, abs=0.02)
    assert gait.gait_features(joints, 100)["stride_length"] == pytest.approx(1 / 0.8, rel=0.05)


@pytest.mark.parametrize("degrees_a_second", [-45, 10, 30, 90])
def test_a_curving_walk_measures_as_a_straight_one(degrees_a_second):
    joints = Take(person=Person(cadence=100), frames=180, fps=30).joints(1)
    turns = Rotation.from_euler("y", degrees_a_second * np.arange(181)[:, None] / 30, degrees=True).as_matrix()
    root = joints[:, :1] * (1, 0, 1)
    curved = (joints - root) @ turns.mT + np.cumsum(np.diff(root, axis=0, prepend=root[:1]) @ turns.mT, axis=0)
    assert gait.gait_features(curved, 30) == pytest.approx(gait.gait_features(joints, 30), rel=0.02, abs=0.015)


def test_a_body_that_is_turned_from_its_path_is_measured_along_the_path():
    joints = puppet(fps=100)
    joints[:, pair("shoulder"), 2] += (0.05, -0.05)
    found = gait.gait_features(joints, 100)
    assert (0.8 * found["step_width"], found["step_length_asymmetry"]) == pytest.approx((0.16, 0), abs=1e-6)


def test_walking_backwards_keeps_its_speed_and_stoop():
    joints = puppet(fps=100)
    for walk in (joints[::-1], np.concatenate([joints[:376], joints[374::-1]])):
        found = gait.gait_features(walk, 100)
        assert (0.8 * found["speed"], 0.8 * found["stoop"]) == pytest.approx((1, 0.12), rel=0.02)


@pytest.mark.parametrize(("fps", "noise"), [(20, 0), (30, 0.005), (100, 0.002)])
@pytest.mark.parametrize("seconds", [1, 4])
def test_a_freeze_is_no_step(fps, noise, seconds):
    take = Take(frames=(6 + seconds) * fps, fps=fps, timing=1, freeze=(2, seconds), noise=noise)
    found, truth = gait.gait_features(take.joints(3), fps), take.truth(3)
    leg = gait.leg_length(take.joints(3))
    measured = found["cadence"], 60 / found["step_time"], found["speed"] * leg, found["stride_length"] * leg / 2
    assert measured == pytest.approx([truth[name] for name in ("cadence", "cadence", "speed", "step_length")], rel=0.03)
    assert found["step_time_asymmetry"] == pytest.approx(truth["step_time_asymmetry"], abs=0.06)


def waiting(joints, waits):
    """The walk held still at some frames, each for so many frames."""
    return np.repeat(joints, [1 + waits.get(frame, 0) for frame in range(len(joints))], axis=0)


@pytest.mark.parametrize("waits", [{200: 150}, {212: 300}, {100: 120, 350: 200}])
def test_a_stop_anywhere_in_a_step_leaves_the_pace_as_it_was(waits):
    joints = puppet(fps=100, seconds=6)
    steady = gait.gait_features(joints, 100)
    assert gait.gait_features(waiting(joints, waits), 100) == pytest.approx(steady, rel=0.005, abs=0.01)


def test_closing_the_feet_and_setting_off_again_with_the_same_foot_is_no_step():
    joints = puppet(fps=100, seconds=6)
    again = joints[250:] - joints[250, 0] + joints[200, 0]
    found = gait.gait_features(np.concatenate([halted(joints, 200, 400), again]), 100)
    assert (found["cadence"], 0.8 * found["speed"], 0.8 * found["step_length"]) == pytest.approx((120, 1, 0.5), 0.01)


def test_a_rest_in_every_stride_is_the_gait_and_a_far_longer_one_a_pause():
    rests = dict.fromkeys(range(100, 800, 100), 120)
    for waits in (rests, rests | {400: 500}):
        found = gait.gait_features(waiting(puppet(fps=100, seconds=8), waits), 100)
        assert found["cadence"] == pytest.approx(120 / 2.2, rel=0.01)
        assert found["step_time_asymmetry"] == pytest.approx((1.7 - 0.5) / 1.1, rel=0.01)


def test_a_walk_whose_only_step_holds_a_pause_has_no_pace():
    found = gait.gait_features(waiting(puppet(fps=100, seconds=1), {50: 200}), 100)
    assert np.isnan([found["cadence"], found["speed"]]).all()
    assert 0.8 * found["step_length"] == pytest.approx(0.5)
