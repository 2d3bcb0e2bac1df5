from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gaitgen_ext.data.simulator import Take
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.exporting.export import export
from gaitgen_ext.formats.smpl import OFFSETS, forward_kinematics, load_body_model
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.rig import build_rig
from gaitgen_ext.motion.rotations import arc, solve, to_local, unit
from gaitgen_ext.motion.skeleton import JOINT, PARENTS, assemble, bones, pair

FORMATS = ["bvh", "glb", "smpl"]


def distance(a, b):
    return np.linalg.norm(a - b, axis=-1).mean()


def smpl_walk(frames=61):
    """The pose and translation of a straight walk at 20 fps."""
    swing = np.sin(np.arange(frames) * np.pi / 10)
    pose = np.zeros((frames, 22, 3))
    for side, sign in (("left", 1), ("right", -1)):
        pose[:, JOINT[f"{side}_hip"], 0] = -0.4 * sign * swing
        pose[:, JOINT[f"{side}_knee"], 0] = 0.5 + 0.4 * sign * np.roll(swing, 4)
        pose[:, JOINT[f"{side}_shoulder"], 2] = -1.25 * sign
        pose[:, JOINT[f"{side}_elbow"], 1] = -0.5 * sign + 0.3 * swing
    pose[:, JOINT["spine2"], 1] = 0.1 * swing
    return pose, np.outer(np.arange(frames), (0, 0, 0.05))


def changed(walk, block, change):
    features = walk.features.copy()
    features[:, block] += change
    return replace(walk, features=features)


@pytest.mark.parametrize("format", FORMATS)
def test_a_smpl_walk_comes_back_within_a_centimetre_of_its_source(format, tmp_path, read_back):
    source = forward_kinematics(*smpl_walk())
    walk = Walk.from_joints("a", source, 20)
    joints, _, fps = read_back(*export([walk], tmp_path, format))
    assert fps == pytest.approx(20)
    assert distance(joints, walk.joints) < 0.01
    assert distance(joints - joints.mean(axis=(0, 1)), source[:-1] - source[:-1].mean(axis=(0, 1))) < 0.01


@pytest.mark.parametrize("format", FORMATS)
def test_a_real_amass_clip_comes_back(format, real_data, tmp_path, read_back):
    folder = real_data / "humanml3d"
    walk = Walk("serve", np.load(folder / "new_joint_vecs/012314.npy"), 20)
    joints, *_ = read_back(*export([walk], tmp_path, format))
    assert distance(joints, np.load(folder / "new_joints/012314.npy")) < 0.01


@pytest.mark.parametrize("format", FORMATS)
def test_every_heading_comes_back_without_a_flip(format, tmp_path, read_back):
    circling = changed(Walk.from_joints("a", forward_kinematics(*smpl_walk(201)), 20), ft.YAW, 0.04)
    joints, keys, _ = read_back(*export([circling], tmp_path, format))
    assert np.linalg.norm(joints - circling.joints, axis=-1).mean(axis=1).max() < 0.01
    # No axis-angle vector passes a full turn smoothly, so SMPL's root is followed to three quarters of one.
    assert np.abs(np.diff(keys[:58] if format == "smpl" else keys, axis=0)).max() < 0.3


@pytest.mark.parametrize("format", ["bvh", "glb"])
@pytest.mark.parametrize("wobble", [0.005, 0.05])
def test_wobbling_bones_come_back(format, wobble, tmp_path, read_back):
    walk = changed(Take().walk(1, "a"), ft.POSITIONS, np.random.default_rng(0).normal(0, wobble, (100, 63)))
    joints, *_ = read_back(*export([walk], tmp_path, format))
    error = distance(joints, walk.joints)
    assert error < 0.01
    assert (np.linalg.norm(bones(joints), axis=-1).std(axis=0).max() < 1e-5) == (wobble == 0.005)
    assert float((tmp_path / "labels.csv").read_text().split(",")[-1]) == pytest.approx(1000 * error, abs=0.1)


def test_a_loose_pelvis_and_chest_fit_helpers_but_not_smpl(tmp_path, read_back, caplog):
    joints = Take().walk(0, "a").joints
    vectors = bones(joints)
    loose = np.array(pair("hip") + pair("collar")) - 1
    vectors[:, loose] += 0.08 * np.sin(np.arange(len(joints))[:, None, None] / 5 + np.arange(12).reshape(4, 3))
    walk = Walk.from_joints("a", assemble(joints[:, 0], vectors), 25)
    for format in ("bvh", "glb"):
        assert distance(read_back(*export([walk], tmp_path / format, format))[0], walk.joints) < 1e-4
    assert "miss by over" not in caplog.text

    (path,) = export([walk], tmp_path / "smpl", "smpl")
    residual = np.linalg.norm(read_back(path)[0] - walk.joints, axis=-1)
    assert residual.mean() > 0.01
    np.testing.assert_allclose(np.load(path)["residual"], residual, atol=1e-6)
    assert "1 of 1 miss by over 10 mm" in caplog.text


def test_pybvh_reads_the_same_joints(tmp_path):
    pybvh = pytest.importorskip("pybvh")
    walk = changed(Take().walk(0, "a"), ft.YAW, 0.04)
    bvh = pybvh.read_bvh_file(*export([walk], tmp_path, "bvh"))
    joints = bvh.node_positions()[:, [bvh.node_index[name] for name in JOINT]]
    assert distance(joints / 100, walk.joints) < 1e-4


def test_smplx_returns_the_joints_in_a_fitted_shape(toy_model, tmp_path):
    import torch

    walk = Walk.from_joints("a", forward_kinematics(*smpl_walk()), 20)
    file = np.load(*export([walk], tmp_path, "smpl", smpl_model=toy_model))
    poses, trans, betas = (torch.tensor(file[key]).float() for key in ("poses", "trans", "betas"))
    posed = load_body_model(toy_model)(betas.expand(len(poses), -1), poses[:, 3:], poses[:, :3], trans)
    assert distance(posed.joints[:, :22].numpy(), walk.joints) < 0.01
    assert -1.2 < betas[0] < -0.5  # the model is 5% too large


def test_a_bent_knee_reveals_the_twist_of_the_thigh():
    pose = np.zeros((5, 22, 3))
    pose[:, JOINT["left_hip"]] = 0.5 * unit(-OFFSETS[JOINT["left_knee"]])
    pose[:, JOINT["left_knee"]] = 1.3 * unit(np.cross((0, 0, 1), OFFSETS[JOINT["left_knee"]]))
    turns, _ = solve(forward_kinematics(pose, np.zeros(3)), OFFSETS, 20, rigid=True)
    found = Rotation.from_matrix(to_local(turns, PARENTS)[0, :4]).as_rotvec()
    np.testing.assert_allclose(found, pose[0, :4], atol=0.06)


def test_an_arm_that_circles_overhead_does_not_spin():
    pose = np.zeros((120, 22, 3))
    pose[:, JOINT["left_shoulder"], 2] = np.linspace(0, 2.6, len(pose))
    pose[:, JOINT["left_shoulder"], 1] = -0.1
    rotations = build_rig(forward_kinematics(pose, np.zeros(3)), 60, OFFSETS).rotations[:, JOINT["left_shoulder"]]
    assert Rotation.from_matrix(rotations[1:] @ rotations[:-1].mT).magnitude().max() < 0.45


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(1, 4))
def test_any_pose_is_reached(read_back, tmp_path_factory, seed, frames):
    source = forward_kinematics(np.random.default_rng(seed).normal(0, 1.5, (frames + 1, 22, 3)), np.zeros(3))
    walk = Walk.from_joints("a", source, 30)
    assert distance(read_back(*export([walk], tmp_path_factory.mktemp("pose"), "bvh"))[0], walk.joints) < 1e-4


def test_opposite_vectors_get_a_half_turn():
    turns = arc(np.eye(3), -np.eye(3))
    np.testing.assert_allclose(np.vecdot(turns, np.eye(3)[:, None]), -np.eye(3), atol=1e-12)
    np.testing.assert_allclose(np.linalg.det(turns), 1)
