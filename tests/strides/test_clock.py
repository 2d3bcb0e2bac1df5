"""The stride clock and the template of one walk, against the simulator's truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from walking import bent

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.motion import clock, pace
from gaitgen_ext.motion.gait import foot_sliding, gait_features
from gaitgen_ext.motion.skeleton import pair
from gaitgen_ext.motion.template import put_together, take_apart

FPS = 25


def lost_mm(joints, fps=FPS):
    again = clock.from_clock(clock.to_clock(joints, fps, 4), fps, len(joints))
    start = joints[0, 0] * (1, 0, 1)
    return 1000 * np.linalg.norm(again + start - joints, axis=-1).mean()


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    severity=st.floats(0, 3),
    frames=st.integers(29, 300),
    fps=st.sampled_from([20, 25, 30, 60]),
    curve=st.floats(-120, 120),
    freeze=st.none() | st.tuples(st.floats(0, 2), st.floats(0.2, 6)),
)
def test_any_walk_goes_to_the_clock_and_back(seed, severity, frames, fps, curve, freeze):
    rng = np.random.default_rng(seed)
    person = Person.draw(rng, rng.uniform(60, 150))
    take = Take(person=person, frames=frames, fps=fps, phase=rng.random(), timing=1, freeze=freeze, unevenness=0.1)
    assert lost_mm(bent(take.joints(severity), curve), fps) < 1


@pytest.mark.parametrize("kind", ["standing", "stopping", "starting", "backwards", "on the spot"])
def test_walks_without_steady_steps_come_back_too(kind):
    walk = Take(frames=100).joints(1)
    still = np.repeat(walk[:1], 75, axis=0)
    joints = {
        "standing": still,
        "starting": np.concatenate([still, walk]),
        "stopping": np.concatenate([walk, np.repeat(walk[-1:], 75, axis=0)]),
        "backwards": walk[::-1],
        "on the spot": Take(person=Person(step_length=0.01), frames=100).joints(3),
    }[kind]
    assert lost_mm(joints) < 1
    rows = clock.to_clock(joints, FPS)
    assert np.allclose(put_together(take_apart(rows)), rows, atol=1e-5)


def test_the_left_foot_leads_at_phase_zero_and_the_right_half_a_stride_later():
    joints = Take(frames=150, phase=0.3, timing=1.5).joints(2)
    rows = clock.to_clock(joints, FPS)
    left, right = (rows[:, 4 + 3 * (joint - 1) + 2] for joint in pair("ankle"))
    by_place = [np.mean((left - right)[rows[:, clock.PHASE] == place]) for place in range(clock.POINTS)]
    # Strikes are the peaks of the smoothed lead, which may lie one point from those of the raw one.
    assert np.argmax(by_place) in (clock.POINTS - 1, 0, 1)
    assert (np.argmin(by_place) - np.argmax(by_place)) % clock.POINTS == clock.POINTS // 2


@pytest.mark.parametrize("timing", [-1.5, 0, 1.5])
def test_a_template_holds_the_true_cadence_speed_and_limp(timing):
    take = Take(frames=200, timing=timing)
    strides, truth = take_apart(clock.to_clock(take.joints(2), FPS)), take.truth(2)
    speed, cadence, turn = pace.controls_of(strides.template[None])[0]
    assert (speed, cadence) == pytest.approx((truth["speed"], truth["cadence"]), rel=0.01)
    assert abs(turn) < 0.5 and not strides.rest.any()
    alone = put_together(strides._replace(residual=0 * strides.residual))
    found = gait_features(clock.from_clock(alone, FPS, 200), FPS)
    assert found["step_time_asymmetry"] == pytest.approx(truth["step_time_asymmetry"], abs=0.03)


def test_a_freeze_is_rest_and_leaves_the_template_alone():
    steady, frozen = (Take(frames=200, freeze=freeze).joints(3) for freeze in (None, (2, 3)))
    rows = clock.to_clock(frozen, FPS)
    strides, usual = take_apart(rows), take_apart(clock.to_clock(steady, FPS))
    assert clock.seconds(rows) @ strides.rest == pytest.approx(3.3, abs=0.5)
    found, true = pace.controls_of(np.stack([strides.template, usual.template]))
    assert found[:2] == pytest.approx(true[:2], rel=0.1)


def test_the_mean_of_two_walks_has_planted_feet_on_the_clock_and_not_frame_by_frame():
    takes = [Take(person=Person(cadence=c, step_length=s), frames=150) for c, s in ((90, 0.55), (125, 0.8))]
    first, second = (take.joints(0) for take in takes)
    rows = [clock.to_clock(joints, FPS)[:128] for joints in (first, second)]
    on_clock = clock.from_clock((rows[0] + rows[1]) / 2, FPS, 100)
    assert foot_sliding(on_clock, FPS) < 0.03 < 0.2 < foot_sliding((first + second) / 2, FPS)


def test_a_walk_that_is_too_short_goes_on_at_its_pace():
    take = Take(frames=60)
    longer = clock.from_clock(clock.to_clock(take.joints(0), FPS), FPS, 300)
    assert gait_features(longer, FPS)["cadence"] == pytest.approx(110, rel=0.02)
    assert np.linalg.norm(np.diff(longer, axis=0), axis=-1).max() < 0.25


def test_optical_capture_loses_under_two_millimetres(real_data):
    for file in sorted((real_data / "bvh").glob("*.bvh"))[::3]:
        walk = gg.read_walk(file)
        assert lost_mm(walk.joints, walk.fps) < 2
