"""Height drift, sloping floors and tilted sensors, and the motions that must not be taken for them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gaitgen_ext import Walk
from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.formats import bvh_reader
from gaitgen_ext.formats.recording import Recording
from gaitgen_ext.formats.smpl import forward_kinematics
from gaitgen_ext.ingest.importing import Importer, Options
from gaitgen_ext.motion import floor, gait
from gaitgen_ext.motion.skeleton import JOINT, pair
from gaitgen_ext.motion.walker import walk_joints

IMPORTER = Importer(Options())
UP = np.array([0, 1, 0])


def convert(joints, **stated):
    return IMPORTER.convert("walk", Recording(joints, fps=30, **stated))


def tilted(joints, degrees):
    return joints @ Rotation.from_euler("x", degrees, degrees=True).as_matrix().T


def lift(walk):
    """The ankles' range of height in the stored features, with no allowance for the floor."""
    return np.ptp(walk.joints[:, pair("ankle"), 1], axis=0)


def drifting(joints, cause, degrees):
    travel = joints[:, :1, 2]
    seconds = np.arange(len(joints))[:, None] / 30
    run = {"time": seconds / seconds[-1] * np.ptp(travel), "travel": travel, "ramp": joints[..., 2]}[cause]
    return joints + (np.tan(np.radians(degrees)) * run)[..., None] * UP


@pytest.mark.parametrize("degrees", [-10, -4, 2, 6, 8])
@pytest.mark.parametrize("cause", ["time", "travel", "ramp"])
@pytest.mark.parametrize("severity", [0, 3])
def test_neither_measures_nor_training_data_depend_on_drift(severity, cause, degrees):
    clean = Take(frames=130, fps=30, unevenness=0.1, noise=0.002, phase=0.2).joints(severity)
    truth, moved = Walk.from_joints("", clean, 30), drifting(clean, cause, degrees)
    (walk,) = convert(moved).walks
    assert lift(walk) == pytest.approx(lift(truth), rel=0.15)
    for found, expected in ((moved, clean), (walk.joints, truth.joints)):
        found, expected = gait.gait_features(found, 30), gait.gait_features(expected, 30)
        assert found["foot_lift"] == pytest.approx(expected["foot_lift"], rel=0.15)
        assert found["stoop"] == pytest.approx(expected["stoop"], abs=0.01)


def test_a_height_that_wanders_is_followed(stroll):
    clean = stroll(450)
    (walk,) = convert(clean + 0.08 * np.sin(np.arange(450) / 50)[:, None, None] * UP).walks
    assert lift(walk) == pytest.approx(lift(Walk.from_joints("", clean, 30)), rel=0.15)


@pytest.mark.parametrize("frames", [slice(0, 12), slice(40, 41)])
def test_feet_tracked_under_the_floor_do_not_float_the_walk(straight, frames):
    joints = straight.copy()
    joints[frames, :, 1] -= 0.09
    (walk,) = convert(joints).walks
    np.testing.assert_allclose(walk.joints[50:], Walk.from_joints("", straight, 30).joints[50:], atol=0.04)
    (again,) = Importer(Options(resample=25)).convert("", Recording(walk.features, fps=30)).walks
    assert np.median(again.joints[:, pair("foot"), 1].min(axis=1)) < 0.04


def test_ready_features_lose_their_drift_unless_a_dataset_holds_them(straight):
    truth, moved = (Walk.from_joints("", joints, 30) for joints in (straight, drifting(straight, "travel", 5)))
    (walk,) = convert(moved.features, hip_order="corrected").walks
    np.testing.assert_allclose(walk.joints, truth.joints, atol=0.002)
    np.testing.assert_array_equal(convert(truth.features).walks[0].features, truth.features)
    (kept,) = convert(moved.features, details={"synthetic": True}).walks
    np.testing.assert_array_equal(kept.features, moved.features)


def test_a_source_that_states_gravity_is_never_rotated(straight):
    leaning = tilted(straight, 8)
    (walk,) = convert(leaning, upright=True).walks
    stoops = [gait.gait_features(joints, 30)["stoop"] for joints in (straight, leaning, walk.joints)]
    assert stoops[2] == pytest.approx(stoops[1], abs=0.01)
    assert stoops[2] > stoops[0] + 0.07


def test_a_tilted_sensor_is_levelled_above_a_treadmill(straight):
    on_belt = straight - np.linspace(0, np.ptp(straight[:, 0, 2]), 90)[:, None, None] * np.array([0, 0, 1])
    levelled, belt = convert(tilted(on_belt, -15)).changes
    assert levelled == "levelled a tilt of 15 degrees"
    assert "treadmill" in belt


@pytest.mark.parametrize("noise", [0, 0.005])
@pytest.mark.parametrize("behind", [0, 0.25])
def test_a_crouched_shuffle_that_barely_travels_keeps_its_stoop(noise, behind):
    style = replace(Take(person=Person(step_length=0.3)).gait(3), crouch=0.12, stoop=0.6)
    joints = walk_joints(style, np.arange(120) / 35) + np.random.default_rng(0).normal(0, noise, (120, 22, 3))
    joints[:, pair("ankle") + pair("foot"), 2] -= behind  # as when leaning on a walking frame
    joints[:, pair("knee"), 2] -= behind / 2
    assert np.ptp(joints[:, 0, 2]) < 0.9
    assert convert(joints).changes == []


@pytest.mark.parametrize("feet_up", [0, 0.6])
def test_sitting_down_is_left_as_it_is(feet_up):
    pose = np.zeros((150, 24, 3))
    bend = np.interp(np.arange(150), [20, 60], [0, np.pi / 2])[:, None]
    pose[:, pair("hip"), 0], pose[:, pair("knee"), 0] = -bend, bend
    toes = forward_kinematics(pose, np.zeros((150, 3)))[:, JOINT["left_foot"]]
    pose[:, pair("knee"), 0] -= np.interp(np.arange(150), [70, 90], [0, feet_up])[:, None]
    assert convert(forward_kinematics(pose, -toes)).changes == []


def test_a_jump_keeps_its_height(stroll):
    joints = stroll(150)
    flight = np.maximum(0.4 - 9.81 / 2 * ((np.arange(150) - 70) / 30) ** 2, 0)[:, None, None] * UP
    assert convert(joints + flight).changes == []
    (walk,) = convert(drifting(joints + flight, "time", 4)).walks
    np.testing.assert_allclose(walk.joints, Walk.from_joints("", joints + flight, 30).joints, atol=0.01)


@pytest.mark.parametrize("riser", [0.17, -0.17])
@pytest.mark.parametrize("steps", [4, 12])
def test_stairs_are_left_as_they_are(riser, steps):
    joints = Take(person=Person(step_length=0.35, cadence=90), frames=240, fps=30).joints(0)
    # Each foot, and the rest of the body, rises as it advances, so a planted foot stays on its tread.
    advance = np.repeat(joints[:, :1, 2], 22, axis=1)
    advance[:, pair("ankle")] = advance[:, pair("foot")] = joints[:, pair("foot"), 2]
    assert convert(joints + riser * np.clip(advance / 0.29 - 2, 0, steps)[..., None] * UP).changes == []


def over_a_kerb(joints, height, after):
    """Each foot rises as it swings across the edge, `after` metres on, and the rest of the body within a step."""
    toes = joints[:, pair("foot"), 2]
    planted = toes[1:][np.abs(np.diff(toes, axis=0)) < 0.002]
    edge = planted[np.abs(planted - after).argmin()] + 0.05
    share = np.repeat(np.clip((joints[:, :1, 2] - edge) / 0.5, 0, 1), 22, axis=1)
    share[:, pair("ankle")] = share[:, pair("foot")] = np.clip((toes - edge) / 0.15, 0, 1)
    return joints + height * share[..., None] * UP


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize("after", [1.5, 2.5, 3.8])
@pytest.mark.parametrize("height", [0.1, 0.15, -0.1, -0.15])
def test_a_kerb_keeps_its_height_in_clean_capture(height, after, noise):
    joints = over_a_kerb(Take(frames=180, fps=30).joints(0), height, after)
    result = convert(joints + np.random.default_rng(0).normal(0, noise, joints.shape))
    (walk,) = result.walks
    lowest = walk.joints[:, pair("foot"), 1].min(axis=1) * walk.scale
    assert result.changes == []
    assert np.median(lowest[-20:]) - np.median(lowest[:20]) == pytest.approx(height, abs=0.015)


@pytest.mark.parametrize("height", [0.09, -0.09, 0.15])
@pytest.mark.parametrize("duration", [1, 8])
def test_a_trackers_leap_in_height_is_no_kerb_wherever_in_the_stride_it_falls(height, duration):
    joints = Take(frames=180, fps=30).joints(0)
    for start in range(70, 105):
        leap = height * np.clip((np.arange(len(joints)) - start) / duration, 0, 1)
        assert floor.flatten(joints + leap[:, None, None] * UP, 30)[1] == pytest.approx(abs(height), abs=0.03)


def test_optical_capture_on_a_flat_floor_stays_as_recorded(real_data):
    for path in sorted((real_data / "bvh").glob("*.bvh")):
        (take,) = bvh_reader.read(path)
        assert IMPORTER.convert("walk", replace(take, upright=False)).changes == []
