"""SMPL sources and folders of ready features, on files made to their published schemas."""

import pickle
import shutil
from collections import defaultdict
from dataclasses import replace
from importlib.metadata import EntryPoint

import joblib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gaitgen_ext import GaitError, LabelSet, Walk, measure, write_dataset
from gaitgen_ext.core import plugins
from gaitgen_ext.formats import smpl
from gaitgen_ext.formats.recording import Reader, Recording
from gaitgen_ext.ingest.prepare import prepare
from gaitgen_ext.ingest.single import read_walk
from gaitgen_ext.motion.features import to_features
from gaitgen_ext.motion.skeleton import JOINT, PARENTS

FRAMES = 80
POSE = np.zeros((FRAMES, 24, 3))
POSE[:, JOINT["left_hip"], 0] = 0.4 * np.sin(np.arange(FRAMES) / 5)
POSE[:, JOINT["right_hip"], 0] = -POSE[:, JOINT["left_hip"], 0]
POSE[:, JOINT["left_shoulder"], 2] = -1.2
TRANS = np.arange(FRAMES)[:, None] * np.array([0, 0, 0.03])
TRUTH = Walk.from_joints("", smpl.forward_kinematics(POSE, TRANS), 30)


def swinging(amount):
    """The poses of another walk."""
    return POSE * np.where(np.arange(24) < 3, amount, 1)[:, None]


def features_of(amount):
    return to_features(smpl.forward_kinematics(swinging(amount), TRANS))


def test_plain_kinematics_turn_a_limb_about_its_joint():
    pose = np.zeros((1, 72))
    pose[0, 3 * JOINT["left_shoulder"] + 2] = -np.pi / 2
    (joints,) = smpl.forward_kinematics(pose, np.array([[1, 2, 3]]))
    np.testing.assert_allclose(joints[JOINT["left_wrist"]] - joints[JOINT["left_shoulder"]], (-0.01, -0.53, -0.04))
    np.testing.assert_allclose(joints[JOINT["right_hip"]], (0.94, 1.91, 2.98))


@pytest.mark.parametrize("split_pose", [False, True])
def test_amass_is_z_up(imported, source, split_pose):
    tip = Rotation.from_euler("x", 90, degrees=True)
    root, body = tip.as_rotvec() * np.ones((FRAMES, 1)), POSE[:, 1:22].reshape(FRAMES, -1)
    whole = {"poses": np.hstack([root, body, np.zeros((FRAMES, 90))]), "mocap_framerate": 60.0}
    parts = {"root_orient": root, "pose_body": body, "mocap_frame_rate": 60.0}
    np.savez(
        source / "a.npz", trans=tip.apply(TRANS), betas=np.zeros(16), gender="male", **(parts if split_pose else whole)
    )
    (walk,) = imported()
    assert walk.fps == 60
    np.testing.assert_allclose(walk.joints, TRUTH.joints, atol=1e-5)


@pytest.mark.parametrize("early", [False, True])
def test_wham_uses_the_world_pair_and_splits_at_lost_frames(imported, source, early):
    ids = np.arange(FRAMES) + 100 + 20 * (np.arange(FRAMES) >= 40)
    matrices = Rotation.from_rotvec(POSE.reshape(-1, 3)).as_matrix().reshape(FRAMES, 24, 3, 3)
    track = {
        "pose": -POSE.reshape(FRAMES, 72),
        "trans": 0 * TRANS,
        "pose_world": POSE.reshape(FRAMES, 72),
        "frame_ids": ids,
    }
    if early:
        track = {"poses_body": matrices[:, 1:], "poses_root_world": matrices[:, :1], "frame_id": ids}
    (source / "video7").mkdir()
    tracks = defaultdict(dict, {np.int64(0): track | {"trans_world": TRANS, "betas": np.zeros((FRAMES, 10))}})
    joblib.dump(tracks, source / "video7" / "wham_output.pkl")
    with pytest.raises(GaitError, match="--fps"):
        imported()
    first, second = imported(fps=30)
    assert (first.name, second.name, len(second.joints)) == ("video7_part1", "video7_part2", 39)
    (source / "table.csv").write_text("walk,label\nvideo7/wham_output.pkl,limp\n")
    assert [walk.label for walk in imported(fps=30, labels=source / "table.csv")] == ["limp", "limp"]
    np.testing.assert_allclose(first.joints[..., ::2], TRUTH.joints[:39, :, ::2], atol=1e-5)


def record(score, swing=1.0):
    pose = swinging(swing).reshape(FRAMES, 72)
    return {"pose": pose, "trans": TRANS, "beta": np.zeros((1, 10)), "fps": 25, "UPDRS_GAIT": score}


@pytest.fixture
def cohort_file(tmp_path):
    cohort = {
        1: {
            "w0": record(0),
            "w1": record(np.int64(1)),
            "unscored": record(None),
            "broken": record(0) | {"trans": None},
        },
        "007": {"w0": record(1, swing=0.8)},
    }
    (tmp_path / "PD-GaM.pkl").write_bytes(pickle.dumps(cohort))
    return tmp_path / "PD-GaM.pkl"


def test_a_care_pd_cohort_with_its_folds(cli, cohort_file, tmp_path):
    folds = {1: {"train": ["007"], "eval": [1]}, 2: {"train": [1], "eval": np.array(["007"])}}
    (tmp_path / "folds.pkl").write_bytes(pickle.dumps(folds))
    data = prepare(cohort_file, tmp_path / "data", folds=tmp_path / "folds.pkl", fold=2)
    facts = [(walk.name, walk.participant, walk.label, walk.split) for walk in data]
    assert facts == [
        ("1__w0", "PD-GaM::1", "0", "train"),
        ("1__w1", "PD-GaM::1", "1", "train"),
        ("007__w0", "PD-GaM::007", "1", "test"),
    ]
    assert (data.fps, data.labels.ordered, data.labels.mirror) == (25, True, True)
    np.testing.assert_allclose(data[0].joints, TRUTH.joints, atol=1e-5)
    status, printed = cli("prepare", cohort_file, "--out", tmp_path / "one", "--folds", tmp_path / "folds.pkl")
    assert status == 1
    assert "1__unscored: it has no label" in printed
    assert "1__broken: the translation" in printed
    assert "no training walk has the class '0'" in printed


def test_a_care_pd_archive_takes_its_labels_from_the_cohort(imported, source, cohort_file):
    (source / "PD-GaM").mkdir()
    keys = ("1__w0_down0", "1__w0_down1", "1__w0_down0_M", "1__unscored", "007__w0")
    np.savez(source / "PD-GaM" / "HumanML3D_collected.npz", **dict.fromkeys(keys, TRUTH.features[None]))
    data = imported(labels=cohort_file)
    assert [(walk.name, walk.label) for walk in data] == [("007__w0", "1"), ("1__w0", "0")]
    assert (data.fps, data.hip_order, data.labels.mirror, data[0].participant) == (25, "corrected", True, "PD-GaM::007")
    np.testing.assert_array_equal(data[0].features, TRUTH.features)


def test_cohorts_pool_and_keep_their_people_apart(imported, source, tmp_path):
    cohorts = {"BMCLab": [4, 5], "PD-GaM_canonical": ["004", "5"]}
    swings = iter([0.7, 0.8, 0.9, 1])
    for name, subjects in cohorts.items():
        walks = {subject: {"w": record(1, next(swings))} for subject in subjects}
        (source / f"{name}.pkl").write_bytes(pickle.dumps(walks))
    data = imported()
    assert [walk.participant for walk in data] == ["BMCLab::4", "BMCLab::5", "PD-GaM::004", "PD-GaM::5"]
    assert {walk.split for walk in data} == {"train", "val", "test"}
    (tmp_path / "BMCLab_6fold_participants.pkl").write_bytes(pickle.dumps({1: {"train": [4], "eval": [5]}}))
    fold = imported(folds=tmp_path / "BMCLab_6fold_participants.pkl")
    assert [(walk.participant, walk.split) for walk in fold] == [("BMCLab::4", "train"), ("BMCLab::5", "test")]


def test_pd_gam_in_the_layout_of_the_release(imported, source):
    root, notes = source / "representation_HML3D", source / "Annotations" / "Gait"
    for folder in (root / "new_joint_vecs", notes):
        folder.mkdir(parents=True)
    ids = {
        "train": ["007-13-000661_wid00_0", "007-13-000662_wid01_0", "a_mixmatch_1"],
        "test": ["012-14-000100_wid00_1"],
    }
    for split, names in ids.items():
        (root / f"{split}.txt").write_text("\n".join(names))
        for name in (*names, *(f"{name}_M" for name in names)):
            np.save(root / "new_joint_vecs" / f"{name}.npy", features_of(1 if split == "train" else 0.8))
    np.save(root / "Mean.npy", np.zeros(263))
    np.save(root / "new_joint_vecs" / "012-14-000100_wid00_unlisted.npy", features_of(0.7))
    shutil.copytree(root, source / "Mix_Match_DB")
    (notes / "train.csv").write_text("13-000661_007,300,0\n13-000662_007,280,2\n")
    (notes / "test.csv").write_text("14-000100_012,310,2\n")
    data = imported()
    assert (data.fps, data.hip_order, data.labels.mirror) == (25, "upstream", True)
    assert prepare(source / "Mix_Match_DB", source.parent / "mixed").records == data.records
    assert [(walk.participant, walk.label, walk.split, walk.synthetic) for walk in data] == [
        ("007", "0", "train", False),
        ("007", "2", "train", False),
        ("012", "2", "test", False),
        (None, "3", "train", True),
    ]
    assert imported(hip_order="corrected").hip_order == "corrected"


def test_one_clip_with_nan_is_named_and_the_statistics_stay_finite(cli, source, tmp_path):
    for number in range(10):
        features = TRUTH.features.copy()
        features[:, 3] = 1
        features[5, 7] = np.nan if number == 4 else 0
        np.save(source / f"clip{number}.npy", features)
    status, printed = cli("prepare", source, "--out", tmp_path / "data")
    assert status == 0
    assert "clip4.npy: frame 5 holds NaN" in printed
    assert "9 recordings: ready features in the upstream hip order, 20 fps (assumed" in printed
    assert np.isfinite(np.load(tmp_path / "data" / "Mean.npy")).all()
    assert (np.load(tmp_path / "data" / "Std.npy") > 0).all()


def test_normalised_features_are_refused(imported):
    with pytest.raises(GaitError, match="normalised"):
        imported((TRUTH.features - 0.3) / 0.4)


def test_resampled_features_still_have_no_size_of_their_own(imported, straight):
    data = imported(to_features(straight), fps=30, resample=25)
    assert data.fps == 25 and measure(data).speed_m_s.isna().all()


def test_our_own_datasets_keep_what_they_know(straight, tmp_path):
    labels = LabelSet(classes={"calm": "an easy stroll", "limp": "a sore leg"}, mirror=True)
    real = Walk("real", to_features(straight), 30, "calm", "ann", scale=0.9)
    walks = [real, replace(real, name="held", features=TRUTH.features, participant="bo", split="test")]
    walks.append(Walk("made", real.features, 30, "limp", synthetic=True, notes={"alpha": 2}))
    before = write_dataset(tmp_path / "a", walks, labels, "simulated")
    after = prepare(before.root, tmp_path / "b")
    assert sorted(after.records, key=str) == sorted(before.records, key=str)
    assert (after.labels, after.fps, after.hip_order, after.source) == (labels, 30, "corrected", "simulated")
    np.testing.assert_array_equal(after["made"].features, real.features)

    for path in (tmp_path / "b" / "made", tmp_path / "b" / "new_joint_vecs" / "made.npy"):
        walk = read_walk(path, rate=30)
        assert (walk.label, walk.synthetic, walk.hip_order) == ("limp", True, "corrected")
        np.testing.assert_array_equal(walk.features, real.features)
    slower = read_walk(tmp_path / "b" / "real", rate=15)
    np.testing.assert_allclose(slower.joints, real.joints[:-1:2], atol=0.03)
    with pytest.raises(GaitError, match="several walks"):
        read_walk(tmp_path / "b")


def test_datasets_merge_but_one_among_its_recordings_is_passed_over(imported, source, straight):
    for name in ("a", "b"):
        write_dataset(source / name, [Walk.from_joints("w", straight, 30)], LabelSet(classes={}))
    assert [walk.name for walk in imported()] == ["a_w", "b_w"]
    assert [walk.name for walk in imported(straight, fps=30)] == ["walk"]


def test_a_loose_file_is_read_at_the_models_rate(straight, source):
    np.save(source / "a.npy", straight)
    walk = read_walk(source / "a.npy", rate=25)
    assert (walk.name, walk.fps, walk.label, len(walk.joints)) == ("a", 25, None, 89)


def test_a_body_model_gives_the_joints_that_smplx_does(imported, source, tmp_path):
    pytest.importorskip("smplx")
    import torch
    from scipy.sparse import csc_matrix

    rng = np.random.default_rng(0)
    rest = smpl.forward_kinematics(np.zeros((1, 72)), np.array([[0, -0.2, 0]]))[0]
    arrays = {
        "v_template": 1.1 * np.vstack([rest, rest[-2:] * 1.1]),
        "shapedirs": rng.normal(0, 0.003, (24, 3, 10)),
        "posedirs": np.zeros((24, 3, 207)),
        "J_regressor": csc_matrix(np.eye(24)),
        "kintree_table": np.array([[*PARENTS, 20, 21], range(24)]),
        "weights": np.eye(24),
        "f": np.array([[0, 1, 2]]),
    }
    (tmp_path / "body.pkl").write_bytes(pickle.dumps(arrays, protocol=2))
    betas = rng.normal(size=10)
    np.savez(source / "a.npz", poses=POSE, trans=TRANS, betas=betas, fps=30)
    (walk,) = imported(smpl_model=tmp_path / "body.pkl")
    given = {
        "global_orient": POSE[:, 0],
        "body_pose": POSE[:, 1:].reshape(FRAMES, -1),
        "transl": TRANS,
        "betas": betas[None],
    }
    theirs = smpl.load_body_model(tmp_path / "body.pkl")(
        **{key: torch.tensor(value).float() for key, value in given.items()}
    )
    truth = Walk.from_joints("", theirs.joints[:, :22].numpy(), 30)
    np.testing.assert_allclose(walk.joints, truth.joints, atol=1e-4)
    assert walk.scale == pytest.approx(truth.scale, rel=1e-4)


def read_xyz(path):
    yield Recording(np.loadtxt(path).reshape(-1, 22, 3), fps=50)


XYZ = Reader((".xyz",), read_xyz)


def test_an_outside_reader_is_found_through_its_entry_point(imported, source, straight, monkeypatch):
    points = [*plugins.installed("reader"), EntryPoint("xyz", f"{__name__}:XYZ", "gaitgen_ext.readers")]
    monkeypatch.setattr(plugins, "entry_points", lambda group: points)
    np.savetxt(source / "a.xyz", straight.reshape(90, -1))
    assert [(walk.name, walk.fps) for walk in imported()] == [("a", 50)]
