"""Named columns, Azure Kinect, GVHMR, MDM, the arrays of pose estimators, and published marker sets."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.transform import Rotation

import gaitgen_ext as gg
from gaitgen_ext import GaitError
from gaitgen_ext.formats import columns, trc
from gaitgen_ext.formats.smpl import forward_kinematics
from gaitgen_ext.motion.skeleton import JOINT, NAMES, pair

# The published orders, in our joints' names. "-" is a point that we do not use.
ORDERS = {
    17: "hips Rhip Rknee Rankle Lhip Lknee Lankle spine2 neck head head Lshoulder Lelbow Lwrist "
    "Rshoulder Relbow Rwrist",
    32: "hips spine1 spine3 neck Lcollar Lshoulder Lelbow Lwrist - - - Rcollar Rshoulder Relbow Rwrist - - - "
    "Lhip Lknee Lankle Lfoot Rhip Rknee Rankle Rfoot head - - - - -",
    33: "- - - - - - - head head - - Lshoulder Rshoulder Lelbow Relbow Lwrist Rwrist - - - - - - "
    "Lhip Rhip Lknee Rknee Lankle Rankle Lankle Rankle Lfoot Rfoot",
}
CAMERA = Rotation.from_euler("x", 180, degrees=True).as_matrix()  # y down, and the walker comes towards it


def in_order(joints, count):
    at = {name.replace("left_", "L").replace("right_", "R"): joints[:, JOINT[name]] for name in NAMES}
    at |= {"hips": joints[:, pair("hip")].mean(axis=1), "-": at["head"] + 0.05}
    return np.stack([at[name] for name in ORDERS[count].split()], axis=1)


def assert_is_the_stroll(walk, straight, tolerance=0.03):
    """The left arm is still the stiff one, the left leg leads when it did, and the walk goes forwards."""
    ours, true = (joints - joints[:, 1:3].mean(axis=1, keepdims=True) for joints in (walk.joints, straight[:-1]))
    assert np.abs(ours - true)[:, pair("knee") + pair("ankle")].mean() < tolerance
    assert walk.gait_features()["arm_swing_asymmetry"] < -1
    assert walk.joints[-1, 0, 2] == pytest.approx(straight[-2, 0, 2], rel=0.15)


@pytest.mark.parametrize("count", ORDERS)
@pytest.mark.parametrize("axes", [1000 * CAMERA, np.eye(3)[[1, 2, 0]]])
def test_arrays_of_pose_estimators_keep_their_sides(imported, straight, count, axes):
    (walk,) = imported(in_order(straight, count) @ axes + 2, fps=25)
    assert_is_the_stroll(walk, straight)
    assert walk.unseen == (("left_foot", "right_foot") if count == 17 else ())


def test_mediapipe_in_the_world_is_read_and_in_a_picture_refused(imported, straight):
    around_hips = (in_order(straight, 33) - straight[:, 1:3].mean(axis=1, keepdims=True)) @ CAMERA
    assert_is_the_stroll(imported(around_hips, fps=25)[0], straight)
    with pytest.raises(GaitError, match=r"walk\.npy: .*pose_world_landmarks"):
        imported(around_hips * (0.25, 0.45, 0.25) + (0.5, 0.5, 0), fps=25)


def test_motionbert_loses_its_perspective_and_claims_no_metres(imported, straight):
    joints = in_order(straight, 17) @ CAMERA
    nearer = np.linspace(0.3, 0.9, len(joints))[:, None, None]
    data = imported((joints - joints[:, :1] + (0.2, 0.1, 0)) * nearer, fps=25)
    assert_is_the_stroll(data[0], straight)
    assert np.isnan(gg.measure(data).speed_m_s[0])


def table(joints, title="{name}_{axis}", fps=30):
    titles = [title.format(name=name, axis=axis, number=JOINT[name]) for name in NAMES for axis in "xyz"]
    frame = pd.DataFrame(joints.reshape(len(joints), -1).round(5), columns=titles)
    return frame.assign(time=(np.arange(len(joints)) / fps).round(3), note="café à gauche")


@pytest.mark.parametrize(
    "title", ["{name}_{axis}", "{name} {axis} (m)", "{axis}.{name}", "{name}.pos.{axis}", "{axis}{number}"]
)
@pytest.mark.parametrize(
    "saved", [{}, {"sep": ";", "decimal": ",", "encoding": "cp1252"}, {"sep": "\t", "encoding": "utf-16"}]
)
def test_named_columns_are_read_however_they_are_saved(imported, source, straight, title, saved):
    table(straight, title).sample(frac=1, axis=1, random_state=0).to_csv(source / "a.csv", **saved)
    (walk,) = imported()
    assert walk.fps == 30
    np.testing.assert_allclose(walk.joints, gg.Walk.from_joints("", straight, 30).joints, atol=1e-3)


@pytest.mark.parametrize(("fps", "tick"), [(30, 1), (240, 1), (60, 1000), (30, 1e7)])
def test_a_skipped_row_is_a_gap_and_the_times_give_the_rate(source, straight, fps, tick):
    rows = table(straight, fps=fps).drop([40, 41])
    rows.assign(time=(rows.time + 7) * tick).to_csv(source / "a.csv", index=False)
    (take,) = columns.read(source / "a.csv")
    assert take.fps == fps
    assert np.flatnonzero(np.isnan(take.motion[:, 0, 0])).tolist() == [40, 41]


def test_a_row_of_units_and_a_blank_time_cost_nothing(source, straight):
    rows = table(straight)
    rows.loc[[0, 9], "time"] = np.nan
    pd.concat([pd.DataFrame([["(m)"] * 68], columns=rows.columns), rows]).to_csv(source / "a.csv", index=False)
    (take,) = columns.read(source / "a.csv")
    assert take.fps == 30
    np.testing.assert_allclose(take.motion, straight, atol=1e-5)


def test_the_two_header_rows_of_vicon_nexus(source, straight):
    header = ["Trajectories", "100", ",," + ",,,".join(f"Ann:{name}" for name in NAMES) + ",,"]
    header += ["Frame,Sub Frame" + ",X,Y,Z" * 22, "," + ",mm" * 66]
    rows = [f"{frame + 1},0," + ",".join(map(str, pose.ravel())) for frame, pose in enumerate(straight)]
    (source / "a.csv").write_text("\n".join(header + rows))
    (take,) = columns.read(source / "a.csv")
    assert (take.fps, take.points[1]) == (100, "Ann:left_hip")
    np.testing.assert_allclose(take.motion, straight)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.filter(regex="_[xy]$"), "two coordinates"),
        (lambda rows: rows.iloc[::-1], "times go back"),
        (lambda rows: pd.concat([rows, rows]).sort_index(), "times repeat"),
        (lambda rows: rows.assign(head_x="lost"), "line 2 has 'lost'"),
        (lambda rows: rows.assign(head_x="1,234"), "one decimal mark"),
        (lambda rows: rows.rename(columns={"head_x": "neck_x"}), "'neck_x' twice"),
        (lambda rows: rows.drop(columns="time"), "give it with --fps"),
        (lambda rows: pd.DataFrame({"frame": [0], "joint": "head", "x": 0, "y": 0, "z": 0}), "one row a joint"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(imported, source, straight, change, message):
    change(table(straight)).to_csv(source / "a.csv", index=False)
    with pytest.raises(GaitError, match=rf"a\.csv: .*{message}"):
        imported()


def test_trc_with_the_habits_of_opensim_and_cortex(source, straight):
    trc.write_trc(source / "a.trc", straight, NAMES, 30, "")
    (clean,) = trc.read(source / "a.trc")
    lines = (source / "a.trc").read_text().splitlines()
    lines[2] = "  0\t\t  0\t\t  90\t\t  22\t\t mm"
    lines[3] = lines[3].replace("spine1", "")
    lines[6:] = [f"{line}\t1\t2\t3" for line in lines[6:]]  # a marker without a name
    del lines[16]
    (source / "a.trc").write_text("\r\n".join(lines), "utf-16")
    (take,) = trc.read(source / "a.trc")
    assert (take.fps, take.units, take.points[4]) == (pytest.approx(30), "mm", "left_knee")
    clean.motion[10] = np.nan
    np.testing.assert_array_equal(take.motion, clean.motion)


def azure_json(path, joints, bodies):
    """`bodies` gives the ids in each frame."""
    poses = (1000 * in_order(joints, 32) @ CAMERA + (0, 900, 5000)).tolist()
    frames = [
        {"timestamp_usec": 33333 * at, "bodies": [{"body_id": who, "joint_positions": pose} for who in bodies(at)]}
        for at, pose in enumerate(poses)
    ]
    path.write_text(json.dumps({"frames": frames[:20] + frames[21:]}))


def test_azure_follows_one_person_through_a_new_id_and_past_a_ghost(imported, source, straight):
    azure_json(source / "a.json", straight, lambda at: [9] * (at < 5) + [1 + (at > 50)] * (at != 50))
    (source / "settings.json").write_text('{"frames": 3}')
    (walk,) = imported()
    assert walk.fps == 30
    assert_is_the_stroll(walk, straight)
    azure_json(source / "a.json", straight, lambda at: [1, 2])
    with pytest.raises(GaitError, match=r"a\.json: it holds several people"):
        imported()
    (source / "a.json").write_text((source / "a.json").read_text()[:9000])
    with pytest.raises(GaitError, match=r"a\.json: it is damaged"):
        imported()


def test_gvhmr_gives_its_estimate_in_the_world(imported, source):
    pose, trans = torch.zeros(60, 66), torch.zeros(60, 6)
    pose[:, 3 * JOINT["left_knee"]], trans[:, 5] = 0.8, torch.arange(60) / 30
    world = {
        "global_orient": pose[:, :3],
        "body_pose": pose[:, 3:],
        "transl": trans[:, 3:],
        "betas": torch.zeros(60, 10),
    }
    torch.save(
        {"smpl_params_incam": world | {"transl": 0 * trans[:, 3:]}, "smpl_params_global": world}, source / "a.pt"
    )
    (walk,) = imported()
    true = gg.Walk.from_joints("", forward_kinematics(pose.numpy(), trans[:, 3:].numpy()), 30)
    assert (walk.fps, walk.synthetic) == (30, False)
    np.testing.assert_allclose(walk.joints, true.joints, atol=1e-4)


def test_nothing_in_a_pt_file_is_run(imported, source, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content, message in [
        (Trap(), "asks for .*mkdir"),
        (torch.zeros(1).expand(10**6, 10**6), "bytes in one tensor"),
    ]:
        torch.save({"smpl_params_global": content}, source / "a.pt")
        with pytest.raises(GaitError, match=rf"a\.pt: .*{message}"):
            imported()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("lengths", [[90], [90, 60, 75]])
def test_mdm_samples_are_generated_walks_of_their_own_length(imported, source, straight, lengths):
    motion = np.stack([straight.transpose(1, 2, 0)] * len(lengths))
    np.save(source / "results.npy", {"motion": motion, "text": ["limps"] * len(lengths), "lengths": np.array(lengths)})
    data = imported()
    assert [len(walk.joints) + 1 for walk in data] == lengths
    assert {(walk.synthetic, walk.split, walk.fps, walk.notes["text"]) for walk in data} == {
        (True, "train", 20, "limps")
    }
    assert data.source == "generated"
    assert_is_the_stroll(data[0], straight)


# Lateral and medial markers of knee, ankle, forefoot, elbow and wrist, then the others. S is the side and s its letter.
MARKER_SETS = {
    "ior": "{s}_FLE {s}_FME {s}_FAL {s}_TAM {s}_FM5 {s}_FM1 {s}_HLE {s}_HME {s}_USP {s}_RSP "
    "{s}_SAE {s}_IAS {s}_IPS {s}_FTC",
    "xsens": "p{S}KneeLatEpicondyle p{S}KneeMedEpicondyle p{S}LatMalleolus p{S}MedMalleolus p{S}FifthMetatarsal "
    "p{S}FirstMetatarsal p{S}ArmLatEpicondyle p{S}ArmMedEpicondyle p{S}UlnarStyloid p{S}RadialStyloid p{S}Acromion "
    "p{S}ASI pSacrum p{S}GreaterTrochanter",
    "opensim": "{s}.Knee.Lat {s}.Knee.Med {s}.Ankle.Lat {s}.Ankle.Med {s}.Toe.Lat {s}.Toe.Med {s}.Elbow {s}.Bicep "
    "{s}.Wrist.Lat {s}.Wrist.Med {s}.Acromium {s}.ASIS V.Sacral {s}.Great.Tro",
}


@pytest.mark.parametrize("naming", MARKER_SETS)
def test_published_marker_sets_place_the_joints(imported, source, straight, naming):
    markers, hips = {}, straight[:, 1:3].mean(axis=1)
    for side, x in (("left", 1), ("right", -1)):
        at = {
            part: straight[:, JOINT[f"{side}_{part}"]]
            for part in ("knee", "ankle", "foot", "elbow", "wrist", "shoulder")
        }
        spots = [(place, (x * way, 0, 0)) for place in list(at.values())[:5] for way in (0.04, -0.04)]
        spots += [(at["shoulder"], (0, 0.04, 0)), (hips, (0.12 * x, 0.07, 0.045)), (hips, (0, 0.07, -0.11))]
        spots += [(hips, (0.16 * x, 0, 0))]
        names = MARKER_SETS[naming].format(S=side.title(), s=side[0].upper()).split()
        markers |= {name: place + offset for name, (place, offset) in zip(names, spots, strict=True)}
    trc.write_trc(source / "a.trc", np.stack(list(markers.values()), axis=1), list(markers), 25, "")
    assert_is_the_stroll(imported()[0], straight)


@pytest.mark.parametrize(
    ("name", "kind"), [("a.mot", "OpenSim's joint angles"), ("a.MP4", "a video"), ("a.xyz", "of a kind")]
)
def test_a_kind_that_is_not_read_is_named(source, tmp_path, name, kind):
    (source / name).write_text("1 2 3")
    with pytest.raises(GaitError, match=rf"{name}.* is {kind}.* not read"):
        gg.prepare(source / name, tmp_path / "data")


def test_papers_beside_two_datasets_do_not_break_their_merge(imported, source, cohort):
    for name, part in (("a", cohort[:3]), ("b", cohort[-3:])):
        gg.write_dataset(source / name, list(part), cohort.labels, source="recorded")
    (source / "docs").mkdir()
    for name in ("README.md", "README.txt", "docs/notes.csv", "docs/study.json", "LICENSE"):
        (source / name).write_text("Two cohorts, 2021\n")
    assert len(imported()) == 6


@pytest.mark.parametrize(
    ("name", "frames", "synthetic"),
    [("hmr4d_results.pt", 105, False), ("mdm_results.npy", 196, True), ("motionbert_X3D.npy", 392, False)],
)
def test_real_files_of_video_tools_are_read_whole(real_data, imported, source, name, frames, synthetic):
    shutil.copy(real_data / "labs" / name, source)
    (walk,) = imported(fps=30)
    assert (len(walk.joints) + 1, walk.synthetic) == (frames, synthetic)
    assert walk.joints[0, JOINT["head"], 1] > 1
