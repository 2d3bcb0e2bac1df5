"""Joints to features and back, against HumanML3D's own files and against geometry."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion import skeleton
from gaitgen_ext.motion.skeleton import JOINT

RECORDING = Take(person=Person(size=1.15, arm_swing=(0.02, 0.4)), frames=60, noise=0.002).joints(1)


def turned(joints, angle):
    """About y, by one angle or by one per frame."""
    matrices = Rotation.from_rotvec(np.outer(np.broadcast_to(angle, len(joints)), [0, 1, 0])).as_matrix()
    return np.einsum("tab,tjb->tja", matrices, joints)


def test_humanml3ds_sample(real_data):
    files = [np.load(file) for file in (real_data / "humanml3d").rglob("*012314*.npy")]
    features, joints = sorted(files, key=np.ndim)
    ours = ft.encode(joints.astype(np.float64), "upstream")
    np.testing.assert_allclose(ours[:80], features[:80], atol=1e-5)
    np.testing.assert_allclose(ours, features[:-1], atol=0.015)  # the joints lack the final pose
    np.testing.assert_allclose(ft.to_joints(features), joints, atol=2e-6)
    np.testing.assert_allclose(ft.encode(ft.to_poses(features), "upstream"), features, atol=1e-4)
    assert np.abs(ft.encode(joints, "corrected") - ours).max() > 0.1


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 61), st.floats(-12, 12), st.sampled_from(["corrected", "upstream"]))
def test_a_round_trip_returns_within_a_millimetre(frames, curve, hip_order):
    joints = skeleton.to_uniform(turned(RECORDING[:frames], curve * np.arange(frames) / 60))
    back = ft.to_poses(features := ft.to_features(joints, hip_order))
    np.testing.assert_allclose(ft.to_joints(features), back[:-1], atol=1e-5)
    ours, theirs = (points.reshape(-1, 3) - points[0, 0] for points in (back, joints))
    rotation = Rotation.align_vectors(theirs, ours)[0]
    assert np.abs(rotation.apply(ours) - theirs).max() < 1e-3 and np.abs(rotation.as_rotvec()[::2]).max() < 1e-4
    assert back[..., 1].min() == pytest.approx(0, abs=1e-5) and np.abs(back[0, 0, ::2]).max() < 1e-6


@pytest.mark.parametrize("degrees", [45, 90, 179.999, 180, 270])
def test_heading_place_and_size_do_not_matter(degrees):
    moved = 1.3 * turned(RECORDING, np.radians(degrees)) + [3, 1, -7]
    np.testing.assert_allclose(ft.to_features(moved), ft.to_features(RECORDING), atol=1e-4)
    assert gg.Walk.from_joints("a", moved, 25).scale == pytest.approx(1.3 * 1.15, rel=0.01)


@pytest.mark.parametrize("facing", [1, -1])
def test_bones_along_or_opposite_their_axes_give_rotations_that_place_them(facing):
    vectors = skeleton.AXES[1:] * skeleton.LENGTHS[1:, None]
    vectors[[JOINT[name] - 1 for name in ("left_wrist", "right_knee", "left_foot", "spine2", "head")]] *= -1
    joints = np.repeat(skeleton.assemble(np.zeros(3), vectors)[None] * [facing, 1, facing], 3, axis=0)
    features = ft.to_features(joints)
    assert np.isfinite(features).all() and np.isfinite(ft.encode(joints)).all()
    columns = features[0, ft.ROTATIONS].reshape(21, 2, 3)
    local = np.stack([columns[:, 0], columns[:, 1], np.cross(columns[:, 0], columns[:, 1])], axis=-1)
    for chain in [(2, 5, 8, 11), (1, 4, 7, 10), (3, 6, 9, 12, 15), (14, 17, 19, 21), (13, 16, 18, 20)]:
        rotation = np.eye(3)
        for joint in chain:
            rotation = rotation @ local[joint - 1]
            np.testing.assert_allclose(
                rotation @ skeleton.AXES[joint] * skeleton.LENGTHS[joint], vectors[joint - 1], atol=1e-5
            )


@pytest.mark.parametrize("hip_order", ["corrected", "upstream"])
def test_a_mirror_moves_the_stiff_arm_and_two_restore_it(hip_order):
    features = ft.to_features(RECORDING, hip_order)
    once = ft.mirrored(features, hip_order)
    left, right = (
        [np.ptp(j[:, wrist, 2] - j[:, 0, 2]) for j in map(ft.to_joints, (features, once))]
        for wrist in skeleton.pair("wrist")
    )
    assert left[0] < right[0] / 2 and left == pytest.approx(right[::-1], abs=1e-4)
    np.testing.assert_allclose(ft.mirrored(once, hip_order), features, atol=1e-4)


def test_converting_the_hip_order_equals_encoding_with_it():
    corrected, upstream = (gg.Walk.from_joints("a", RECORDING, 25, order) for order in ("corrected", "upstream"))
    assert np.abs(corrected.features - upstream.features).max() > 1e-3
    for walk, other in [(corrected, upstream), (upstream, corrected)]:
        np.testing.assert_allclose(walk.with_hip_order(other.hip_order).features, other.features, atol=1e-4)
    np.testing.assert_allclose(corrected.joints, upstream.joints, atol=1e-4)


def test_the_other_columns_follow_from_the_pose():
    features = ft.to_features(RECORDING)
    completed = ft.complete(features[:, ft.POSE])
    assert completed.shape == features.shape
    np.testing.assert_allclose(completed[:-1], features[:-1], atol=1e-4)


def test_what_is_no_skeleton_is_refused():
    with_nan, collapsed = RECORDING.copy(), RECORDING.copy()
    with_nan[7, 3, 1] = np.nan
    collapsed[9, JOINT["left_knee"]] = collapsed[9, JOINT["left_hip"]]
    for joints, said in [
        (RECORDING[:, :21], "must have the shape"),
        (RECORDING[:1], "at least 2 frames"),
        (with_nan, "frame 7 holds NaN"),
        (collapsed, "left_knee lies on left_hip in frame 9"),
    ]:
        with pytest.raises(gg.GaitError, match=said):
            ft.to_features(joints)
