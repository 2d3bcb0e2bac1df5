"""Real recordings import correctly, or are refused for the right reason."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.splits import assign_splits
from gaitgen_ext.formats import trc
from gaitgen_ext.ingest.annotations import LabelTable
from gaitgen_ext.ingest.importing import Importer, Options
from gaitgen_ext.ingest.prepare import prepare
from gaitgen_ext.ingest.single import read_walk
from gaitgen_ext.motion.skeleton import JOINT


def walks_forwards(walk):
    """Upright, with its left on the left and its toes ahead of its ankles."""
    at = {name: (walk.joints[:, joint] - walk.joints[:, 0]).mean(axis=0) for name, joint in JOINT.items()}
    ahead = walk.joints[-1, 0, 2] > 2 * abs(walk.joints[-1, 0, 0])
    toes = at["left_foot"][2] > at["left_ankle"][2]
    return ahead and toes and at["head"][1] > 0.4 and at["left_hip"][0] > 0 > at["right_hip"][0]


def test_gist_clips_keep_their_path_and_gain_no_jitter(real_data, source, imported):
    for path in sorted((real_data / "gist" / "walks").iterdir())[::32]:
        shutil.copy(path, source)
    found, told = imported(), imported(skeleton="kinect_v2", fps=30, units="mm", up="z")
    assert (len(found), found.fps) == (60, 30)
    for walk, same in zip(found, told, strict=True):
        np.testing.assert_array_equal(walk.features, same.features)
        clip = np.load(source / f"{walk.name}.npy") / 1000
        clip = clip[clip[:, 0].any(axis=1)]
        assert len(walk.joints) == len(clip) - 1
        pelvis = 0.7 * clip[:-1, 0] + 0.3 * clip[:-1, 1]
        path = walk.joints[:, 0] * walk.scale
        steps = np.linalg.norm(np.diff(path[:, ::2], axis=0), axis=1)
        np.testing.assert_allclose(steps, np.linalg.norm(np.diff(pelvis[:, :2], axis=0), axis=1), rtol=0.01, atol=1e-4)
        jolts = np.diff(pelvis[:, 2], 2)
        assert np.std(np.diff(path[:, 1], 2) - jolts) < 0.15 * np.std(jolts)


def test_raw_kinect_files_lose_only_their_junk(real_data, tmp_path, speed):
    data = prepare(real_data / "gist" / "raw", tmp_path / "data")
    assert (len(data), data.fps) == (6, 30)
    for walk in data:
        rows = len((real_data / "gist" / "raw" / f"{walk.name}.csv").read_text().splitlines())
        assert abs(len(walk.joints) - rows) <= 6
        assert walks_forwards(walk)
        assert 0.4 < speed(walk) < 1.2


def test_the_parkinson_walks_keep_their_speed_and_merge_with_legs_alone(real_data, tmp_path, speed):
    pytest.importorskip("ezc3d")
    data = prepare(real_data / "c3d", tmp_path / "data")
    assert [speed(walk) for walk in data[:2]] == pytest.approx([0.42, 0.34], rel=0.03)
    assert data.fps == 150
    assert all(map(walks_forwards, data))
    assert data[2].name.startswith("fukuchi")
    assert {"neck", "left_wrist"} <= set(data[2].unseen) and "left_foot" not in data[2].unseen


def test_the_bvh_folder_trains_three_styles_with_no_code(real_data, tmp_path, cli, speed):
    assert cli("prepare", real_data / "bvh", "--labels-from", "*_walk_{label}_*", "--out", tmp_path / "data")[0] == 0
    data = gg.load_dataset(tmp_path / "data")
    assert (len(data), data.fps, data.labels.healthy) == (24, 30, "normal")
    assert all(map(walks_forwards, data))
    assert speed(data["dataset-2_walk_elderly_001"]) < 0.8 < 1 < speed(data["dataset-2_walk_normal_001"])
    assert cli("train", "--data", data.root, "--out", tmp_path / "run", "--preset", "tiny", "--steps", 2)[0] == 0
    assert gg.load(tmp_path / "run").labels.names == ["elderly", "exhausted", "normal"]


def test_video_keypoints_alone_give_the_walk_that_opencaps_markers_do(real_data, speed):
    (take,) = trc.read(real_data / "labs" / "opencap_walk.trc")
    tracked = take.motion[52:]  # before that, the tracking leaps
    takes = take, replace(take, motion=tracked[:, :20], points=take.points[:20])
    walks = [walk for each in takes for walk in Importer(Options()).convert("", each).walks]
    assert all(map(walks_forwards, walks))
    assert speed(walks[1]) == pytest.approx(speed(walks[0]), rel=0.05)


def test_humanml3d_as_features_and_as_joints(real_data, tmp_path):
    root = real_data / "humanml3d"
    (walk,) = prepare(root, tmp_path / "data")
    assert (walk.fps, walk.hip_order) == (20, "upstream")
    np.testing.assert_array_equal(walk.features, np.load(root / "new_joint_vecs" / "012314.npy"))
    again = read_walk(root / "new_joints" / "012314.npy")
    np.testing.assert_allclose(again.joints, walk.joints[:-1], atol=2e-3)


def test_pd_gam_has_no_motion_but_its_rare_class_reaches_both_sides(real_data, tmp_path):
    with pytest.raises(gg.GaitError, match="holds no recording"):
        prepare(real_data / "pd_gam", tmp_path / "data")
    rows = LabelTable(real_data / "pd_gam" / "labels.json", []).rows
    assert len(rows) == len(json.loads((real_data / "pd_gam" / "labels.json").read_text())["key_to_severity"])
    for seed in range(10):
        splits = assign_splits([row.participant for row in rows], [row.label for row in rows], seed)
        assert {split for row, split in zip(rows, splits, strict=True) if row.label == "3"} == {"train", "test"}
