"""Units, axes, rates, gaps, turns and treadmills."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gaitgen_ext import GaitError, Walk
from gaitgen_ext.formats.recording import Recording
from gaitgen_ext.formats.smpl import forward_kinematics
from gaitgen_ext.ingest.importing import Importer, Options
from gaitgen_ext.motion.gait import gait_features
from gaitgen_ext.motion.skeleton import JOINT, mirror, pair
from gaitgen_ext.motion.timing import resample

IMPORTER = Importer(Options())


def convert(joints, fps=30):
    return IMPORTER.convert("walk", Recording(joints, fps=fps))


def error(walk, joints):
    return np.abs(walk.joints - Walk.from_joints("", joints, walk.fps).joints).max()


def turned(joints, axis, degrees):
    return joints @ Rotation.from_euler(axis, degrees, degrees=True).as_matrix().T


def test_a_clean_walk_is_left_exactly_as_it_is(straight):
    result = convert(straight)
    assert result.changes == []
    np.testing.assert_array_equal(result.walks[0].features, Walk.from_joints("", straight, 30).features)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    axes=st.integers(0, 23),
    heading=st.sampled_from([0, 180]) | st.floats(-180, 180),
    unit=st.sampled_from([1, 0.01, 0.001, 0.0254, 0.0254 / 0.45]),
    size=st.floats(0.85, 1.15),
    left_handed=st.booleans(),
)
def test_any_axes_units_and_heading_give_the_same_walk(straight, axes, heading, unit, size, left_handed):
    moved = turned(straight * size, "y", heading) + np.array([3, -1, 7])
    moved = moved @ Rotation.create_group("O")[axes].as_matrix() * (1, 1, -1 if left_handed else 1) / unit
    (walk,) = convert(moved).walks
    assert error(walk, straight) < 1e-4
    assert walk.scale == pytest.approx(size, rel=1e-3)


def test_a_stiff_left_arm_stays_left_when_z_is_up(imported, straight):
    (walk,) = imported(straight[..., [0, 2, 1]] * (-1, 1, 1), fps=30, up="z")
    swing = {
        side: np.ptp(walk.joints[:, JOINT[f"{side}_wrist"], 2] - walk.joints[:, JOINT[f"{side}_shoulder"], 2])
        for side in ("left", "right")
    }
    assert swing["left"] < 0.02 < 0.1 < swing["right"]
    np.testing.assert_array_equal(mirror(mirror(walk.joints)), walk.joints)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fps": 30, "units": "mm"}, "--units m would fit"),
        ({"fps": 30, "up": "z"}, "--up=y would fit"),
        ({"fps": 30, "units": "miles"}, "units: unknown value 'miles'"),
        ({"fps": 30, "skeleton": "kinect_v2"}, "has 22 joints, but kinect_v2 has 25"),
        ({"fps": 30, "skeleton": "kinect"}, "Did you mean 'kinect_v2'"),
        ({}, "give it with --fps"),
    ],
)
def test_flags_that_the_motion_contradicts_are_refused(imported, straight, options, message):
    with pytest.raises(GaitError, match=message):
        imported(straight, **options)


def test_joints_in_another_order_are_refused(straight):
    with pytest.raises(GaitError, match="not in this skeleton's order"):
        convert(straight[:, ::-1])


@pytest.mark.parametrize("fps", [59.99999, 250, 12])
def test_resampling_keeps_duration_and_speed(imported, stroll, speed, fps):
    joints = stroll(round(10 * fps), fps)
    (walk,) = imported(joints, fps=fps, resample=20)
    assert walk.fps == 20
    assert abs(len(walk.joints) - 200) <= (1 if fps > 20 else 2)
    assert speed(walk) == pytest.approx((joints[-1, 0, 2] - joints[0, 0, 2]) * fps / (len(joints) - 1), rel=0.01)


def test_downsampling_does_not_alias_a_vibration():
    times = np.arange(1000) / 100
    slow = resample(np.sin(2 * np.pi * times) + np.sin(2 * np.pi * 19 * times), 100, 20)
    np.testing.assert_allclose(slow[20:-20], np.sin(2 * np.pi * times[::5])[20:-20], atol=0.01)


@pytest.mark.parametrize("junk", [np.nan, np.inf, 2e267, 0, 4.0])
@pytest.mark.parametrize("joints", [slice(None), JOINT["right_wrist"], JOINT["left_ankle"]])
def test_short_gaps_and_glitches_are_mended(straight, junk, joints):
    damaged = straight.copy()
    damaged[40:43, joints] = junk
    result = convert(damaged)
    assert result.changes == ["interpolated gaps or glitches in 3 of 90 frames"]
    assert error(result.walks[0], straight) < 0.04


def test_a_long_gap_splits_the_walk_and_both_parts_share_a_split(imported, straight):
    damaged = straight.copy()
    damaged[40:47, JOINT["left_knee"]] = np.nan
    first, second = imported(damaged, fps=30)
    assert (first.name, second.name) == ("walk_part1", "walk_part2")
    assert first.split == second.split
    assert error(first, straight[:40]) < 1e-5
    assert error(second, straight[47:]) < 1e-5
    (longest,) = imported(fps=30, longest_only=True)
    assert longest.name == "walk"
    np.testing.assert_array_equal(longest.features, second.features)


def test_a_t_pose_before_the_walk_is_cut_off(straight):
    t_pose = forward_kinematics(np.zeros((1, 72)), straight[:1, 0])
    (walk,) = convert(np.concatenate([t_pose, straight])).walks
    assert error(walk, straight) < 1e-5


@pytest.mark.parametrize(("held", "blend"), [(0, 5), (1, 10), (40, 15)])
@pytest.mark.parametrize("eased", [False, True])
@pytest.mark.parametrize("arms", [0, 0.75])
@pytest.mark.parametrize("order", [1, -1])
def test_a_rest_pose_that_blends_into_the_walk_is_cut_off(straight, held, blend, eased, arms, order):
    pose = np.zeros((1, 24, 3))
    pose[:, pair("shoulder"), 2] = -arms, arms
    rest = forward_kinematics(pose, straight[:1, 0] - (0, 0.06, 0))
    weight = np.interp(np.arange(held + 90), [held, held + blend], [0, 1])[:, None, None]
    weight = (1 - np.cos(np.pi * weight)) / 2 if eased else weight
    walking = straight[np.maximum(np.arange(held + 90) - held, 0)]
    (walk,) = convert(((1 - weight) * rest + weight * walking)[::order]).walks
    assert 90 - blend - 4 <= len(walk.joints) <= 90 - blend + 1
    lowest = walk.joints[:, pair("foot"), 1].min(axis=1)
    assert np.median(lowest) < 0.005
    lifts = [gait_features(joints, 30)["foot_lift"] for joints in (walk.joints, straight)]
    assert lifts[0] == pytest.approx(lifts[1], rel=0.05)


def test_arms_held_out_for_balance_are_no_t_pose(straight):
    joints = straight.copy()
    for part, reach in (("elbow", 0.26), ("wrist", 0.52)):
        joints[:, pair(part)] = joints[:, pair("shoulder")] + reach * np.array([[1, 0, 0], [-1, 0, 0]])
    assert convert(joints).changes == []


@pytest.mark.parametrize(("axis", "degrees"), [("x", 4), ("x", -25), ("z", 20)])
def test_a_tilted_sensor_is_levelled(straight, axis, degrees):
    result = convert(turned(straight, axis, degrees))
    assert "levelled" in result.changes[0]
    assert error(result.walks[0], straight) < 0.03


def test_a_treadmill_walk_gets_the_belts_speed(straight, speed):
    truth = Walk.from_joints("", straight, 30)
    on_belt = straight - np.arange(90)[:, None, None] * np.array([0, 0, speed(truth) / 30])
    assert speed(convert(turned(on_belt, "y", 70)).walks[0]) == pytest.approx(speed(truth), rel=0.05)


def test_walking_backwards_is_not_taken_for_left_handed_axes(straight):
    assert convert(straight[::-1]).changes == []


def test_a_climb_is_not_taken_for_a_tilted_sensor(straight):
    assert convert(straight + straight[:, :1, 2:] * np.array([0, 0.3, 0])).changes == []


def test_standing_still_is_no_treadmill(straight):
    still = straight[:1] + np.random.default_rng(0).normal(0, 0.01, straight.shape)
    assert convert(still).changes == []


def test_turns_stay_unless_asked_for(imported, stroll, speed):
    joints = stroll(270)
    heading = np.interp(np.arange(270), [110, 160], [0, np.pi])
    turns = Rotation.from_euler("y", heading[:, None]).as_matrix()
    root = joints[:, :1] * (1, 0, 1)
    path = np.cumsum(np.diff(root, axis=0, prepend=root[:1]) @ turns.mT, axis=0)
    (whole,) = imported((joints - root) @ turns.mT + path, fps=30)
    assert len(whole.joints) == 269
    there, back = imported(fps=30, cut_turns=True)
    for leg in (there, back):
        assert 75 < len(leg.joints) <= 110
        assert speed(leg) == pytest.approx(speed(Walk.from_joints("", joints, 30)), rel=0.03)
    (uncut,) = imported(joints, fps=30, cut_turns=True)
    assert len(uncut.joints) == 269


def test_cutting_turns_splits_a_walk_that_comes_back_without_turning(imported, straight, speed):
    there, back = imported(np.concatenate([straight, straight[::-1]]), fps=30, cut_turns=True)
    assert there.joints[-1, 0, 2] > 2 > -2 > back.joints[-1, 0, 2]
    assert [speed(there), speed(back)] == pytest.approx([speed(Walk.from_joints("", straight, 30))] * 2, rel=0.03)


@pytest.mark.parametrize(("pause", "frames"), [(30, [210]), (150, [90, 90])])
def test_cutting_turns_drops_standing_but_keeps_a_hesitation(imported, stroll, pause, frames):
    order = np.concatenate([[0] * 100, np.arange(90), [90] * pause, np.arange(90, 180), [179] * 100])
    joints = stroll(180)[order] + np.random.default_rng(0).normal(0, 0.003, (len(order), 22, 3))
    walks = imported(joints, fps=30, cut_turns=True)
    assert [len(walk.joints) for walk in walks] == pytest.approx([count + 18 for count in frames], abs=18)
    with pytest.raises(GaitError, match="no stretch of straight walking"):
        imported(joints[:95], fps=30, cut_turns=True)


def test_fps_is_only_for_files_that_state_no_rate(straight):
    importer = Importer(Options(fps=30))
    assert importer.convert("lab", Recording(straight, fps=100)).walks[0].fps == 100
    with pytest.raises(GaitError, match=r"these state 100 fps.*--override-fps 30"):
        importer.check_fps()
    for unstated in (Recording(straight), Recording(straight, fps=0), Recording(straight, usual_fps=20)):
        assert importer.convert("array", unstated).walks[0].fps == 30
    importer.check_fps()
    assert Importer(Options(override_fps=30)).convert("lab", Recording(straight, fps=100)).walks[0].fps == 30
