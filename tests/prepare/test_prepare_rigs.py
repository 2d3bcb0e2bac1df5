"""BVH, C3D, TRC, Kinect text, and skeletons that users describe."""

import numpy as np
import pytest
import yaml

from gaitgen_ext import GaitError, Walk
from gaitgen_ext.formats import bvh_reader, kinect, trc
from gaitgen_ext.formats.recording import Recording
from gaitgen_ext.formats.smpl import OFFSETS, forward_kinematics
from gaitgen_ext.ingest.importing import Importer, Options
from gaitgen_ext.motion.anatomy import LIMBS
from gaitgen_ext.motion.mapping import bind, shipped_rigs
from gaitgen_ext.motion.skeleton import JOINT, NAMES, PARENTS

RIGS = shipped_rigs()
PARTS = ("hip", "knee", "ankle", "foot", "collar", "shoulder", "elbow", "wrist")
# The trunk from pelvis to head, then PARTS with S for "Left" or "Right" and s for "L" or "R".
NAMINGS = {
    "mixamo": (
        "mixamorig:",
        "Hips Spine Spine1 Spine2 Neck Head",
        "{S}UpLeg {S}Leg {S}Foot {S}ToeBase {S}Shoulder {S}Arm {S}ForeArm {S}Hand",
    ),
    "xsens": (
        "",
        "Hips Chest Chest2 Chest3 Neck Head",
        "{S}Hip {S}Knee {S}Ankle {S}Toe {S}Collar {S}Shoulder {S}Elbow {S}Wrist",
    ),
    "rokoko": (
        "Actor1_",
        "Hips Spine1 Spine2 Spine3 Neck Head",
        "{S}Thigh {S}Shin {S}Foot {S}Toe {S}Shoulder {S}Arm {S}ForeArm {S}Hand",
    ),
    "unreal": (
        "",
        "pelvis spine_01 spine_02 spine_03 neck_01 head",
        "thigh_{s} calf_{s} foot_{s} ball_{s} clavicle_{s} upperarm_{s} lowerarm_{s} hand_{s}",
    ),
    "biped": (
        "Bip01 ",
        "Pelvis Spine Spine1 Spine2 Neck Head",
        "{s}_Thigh {s}_Calf {s}_Foot {s}_Toe0 {s}_Clavicle {s}_UpperArm {s}_Forearm {s}_Hand",
    ),
    "smpl": (
        "m_avg_",
        "Pelvis Spine1 Spine2 Spine3 Neck Head",
        "{s}_Hip {s}_Knee {s}_Ankle {s}_Foot {s}_Collar {s}_Shoulder {s}_Elbow {s}_Wrist",
    ),
}


def names_of(naming):
    prefix, trunk, limbs = NAMINGS[naming]
    names = dict(zip(("pelvis", "spine1", "spine2", "spine3", "neck", "head"), trunk.split(), strict=True))
    for side in ("Left", "Right"):
        sided = limbs.format(S=side, s=side[0]).split()
        names |= {f"{side.lower()}_{part}": name for part, name in zip(PARTS, sided, strict=True)}
    return [prefix + names[joint] for joint in NAMES]


def limb_error(walk, joints):
    """The mean distance of the limb joints from the truth, relative to the middle of the hips."""
    limbs = [JOINT[name] for name in LIMBS if name.endswith(("knee", "ankle", "foot", "elbow", "wrist"))]
    ours, true = walk.joints, Walk.from_joints("", joints, walk.fps).joints
    apart = (ours[:, limbs] - ours[:, 1:3].mean(axis=1, keepdims=True)) - (
        true[:, limbs] - true[:, 1:3].mean(axis=1, keepdims=True)
    )
    return np.linalg.norm(apart, axis=-1).mean()


@pytest.mark.parametrize("naming", NAMINGS)
def test_the_usual_rig_names_are_understood(straight, naming):
    joints, estimated = bind(RIGS, names_of(naming)).apply(straight)
    np.testing.assert_array_equal(joints, straight)
    assert estimated == []


def test_joints_that_a_cmu_rig_stacks_are_spread_out(straight):
    names = [name.removeprefix("mixamorig:") for name in names_of("mixamo")]
    names[JOINT["spine1"]], names[JOINT["spine2"]], names[JOINT["spine3"]] = "LowerBack", "Spine", "Spine1"
    stacked = straight.copy()
    stacked[:, JOINT["spine1"]] = straight[:, 0]
    stacked[:, [JOINT[name] for name in ("spine3", "left_collar", "right_collar")]] = straight[:, [JOINT["neck"]]]
    joints, estimated = bind(RIGS, names).apply(stacked)
    assert estimated == ["left_collar", "right_collar"]
    assert np.abs(joints - straight).max() < 0.05


def test_two_people_in_one_file_are_refused():
    with pytest.raises(GaitError, match=r"several people \(ann:, bob:\)"):
        bind(RIGS, [f"{person}:{name}" for person in ("ann", "bob") for name in names_of("xsens")])


def bvh_text(order, values, frame_time="0.0333"):
    names = names_of("mixamo")

    def block(joint):
        channels = ["Xposition", "Yposition", "Zposition"] * int(joint == 0) + [f"{axis}rotation" for axis in order]
        children = "".join(map(block, np.flatnonzero(joint == PARENTS))) or "End Site\n{\nOFFSET 0 1 0\n}\n"
        offset = " ".join(map(str, 100 * OFFSETS[joint]))
        kind = "JOINT" if joint else "ROOT"
        return (
            f"{kind} {names[joint]}\n{{\nOFFSET {offset}\nCHANNELS {len(channels)} {' '.join(channels)}\n{children}}}\n"
        )

    rows = "\n".join(" ".join(map(str, row)) for row in values)
    return f"HIERARCHY\n{block(0)}MOTION\nFrames: {len(values)}\nFrame Time: {frame_time}\n{rows}\n"


@pytest.mark.parametrize("order", ["ZXY", "XYZ", "YXZ", "ZYX"])
def test_bvh_kinematics_agree_with_pybvh(source, order):
    pybvh = pytest.importorskip("pybvh")
    (source / "a.bvh").write_text(bvh_text(order, np.random.default_rng(0).uniform(-170, 170, (5, 69))))
    (take,) = bvh_reader.read(source / "a.bvh")
    theirs = pybvh.read_bvh_file(source / "a.bvh", world_up="+y").node_positions()
    np.testing.assert_allclose(take.motion, theirs, atol=1e-8)


@pytest.mark.parametrize(
    ("frame_time", "fps"), [("0.0333", 30), (".0083333", 120), ("0.033367", 29.97), ("0.017", 60), ("0.08", 12.5)]
)
def test_a_bvh_file_becomes_a_walk_at_its_own_rate(imported, source, frame_time, fps):
    values = np.zeros((70, 69))
    values[:, 2] = np.arange(70)
    (source / "a.BVH").write_bytes(("\ufeff" + bvh_text("ZXY", values, frame_time)).replace("\n", "\r\n").encode())
    (walk,) = imported()
    assert walk.fps == fps
    truth = Walk.from_joints("", forward_kinematics(np.zeros((70, 72)), values[:, :3] / 100), fps)
    np.testing.assert_allclose(walk.joints, truth.joints, atol=1e-5)


def test_mixed_rates_need_resampling(imported, source):
    for name, frame_time in (("a", "0.04"), ("b", "0.02")):
        (source / f"{name}.bvh").write_text(bvh_text("ZXY", np.zeros((70, 69)), frame_time))
    with pytest.raises(GaitError, match=r"a\.bvh has 25 fps, b\.bvh has 50 fps\. Choose one with --resample"):
        imported()
    assert [len(walk.joints) for walk in imported(resample=25)] == [69, 34]


def plug_in_gait(joints):
    """Skin markers at anatomical distances from the joints of a walk along +z."""
    at = dict(zip(NAMES, joints.swapaxes(0, 1), strict=True))
    hips = (at["left_hip"] + at["right_hip"]) / 2
    markers = {"C7": (at["neck"], (0, 0.02, -0.05)), "CLAV": (at["neck"], (0, -0.03, 0.07))}
    for side, x in (("left", 1), ("right", -1)):
        spots = {
            "ASI": (hips, (0.12 * x, 0.07, 0.045)),
            "PSI": (hips, (0.04 * x, 0.07, -0.11)),
            "KNE": (at[f"{side}_knee"], (0.055 * x, 0, 0)),
            "ANK": (at[f"{side}_ankle"], (0.04 * x, 0, 0)),
            "TOE": (at[f"{side}_foot"], (0, 0.01, 0)),
            "SHO": (at[f"{side}_shoulder"], (0, 0.04, 0)),
            "ELB": (at[f"{side}_elbow"], (0.04 * x, 0, 0)),
            "WRA": (at[f"{side}_wrist"], (0, 0, 0.03)),
            "WRB": (at[f"{side}_wrist"], (0, 0, -0.03)),
        }
        markers |= {side[0].upper() + name: spot for name, spot in spots.items()}
    return {name: place + np.array(offset) for name, (place, offset) in markers.items()}


@pytest.mark.parametrize("prefix", ["", "Patient 7:"])
def test_plug_in_gait_markers_give_the_joints_beneath_them(imported, source, stroll, speed, prefix):
    ezc3d = pytest.importorskip("ezc3d")
    joints = stroll(200, 100)
    markers = plug_in_gait(joints)
    markers["LKNE"][50:60] = np.nan
    markers["RTOE"][:5] = 0
    markers["LKNM"] = markers["LKNE"] * np.nan
    file = ezc3d.c3d()
    stated = file["parameters"]["POINT"]
    stated["RATE"]["value"], stated["UNITS"]["value"] = [100], ["mm"]
    stated["LABELS"]["value"] = [prefix + name for name in markers]
    file["data"]["points"] = 1000 * np.array(list(markers.values()))[..., [2, 0, 1]].transpose(2, 0, 1)
    file.write(str(source / "trial.c3d"))
    (walk,) = imported()
    assert (walk.fps, len(walk.joints)) == (100, 199)
    assert limb_error(walk, joints) < 0.05
    assert speed(walk) == pytest.approx(speed(Walk.from_joints("", joints, 100)), rel=0.02)


@pytest.mark.parametrize(
    ("first", "second"), [("P1:{}", "P10:{}"), ("{}", "Carer:{}"), ("{}", "{}"), ("{}", "{}_1"), ("a:{}", "b:{}")]
)
@pytest.mark.parametrize("seen", ["all", "legs", "briefly"])
def test_a_second_person_is_never_passed_over(straight, first, second, seen):
    own, other = plug_in_gait(straight), plug_in_gait(straight + np.array([0.7, 0, 0]))
    if seen == "legs":
        other = {name: track for name, track in other.items() if name[1:] in ("ASI", "PSI", "KNE", "ANK", "TOE")}
        other |= {side + name: other[f"{side}KNE"] for side in "LR" for name in ("THI", "TIB", "HEE")}
    names = [*map(first.format, own), *map(second.format, other)]
    points = np.stack([*own.values(), *other.values()], axis=1)
    if seen == "briefly":
        points[15:, len(own) :] = np.nan
    with pytest.raises(GaitError, match="several people"):
        Importer(Options()).convert("pair", Recording(points, points=names, fps=30))


def trc_text(markers, frames=None):
    rows = np.column_stack([np.arange(90) + 1, np.arange(90) / 30, *(1000 * track for track in markers.values())])
    header = [
        "PathFileType\t4\t(X/Y/Z)\twalk.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"30.00\t30.00\t{frames or 90}\t{len(markers)}\tmm",
        "Frame#\tTime\t" + "\t\t\t".join(markers),
        "\t\t" + "\t".join(f"{axis}{number + 1}" for number in range(len(markers)) for axis in "XYZ"),
    ]
    return header, ["\t".join(map(str, row)).replace("nan", "") for row in rows]


@pytest.mark.parametrize(("blank", "end"), [([""], "\t\r\n"), ([], "\n"), (["\t\t"], "\t\t\n")])
def test_trc_gives_its_markers_rate_and_units(source, straight, blank, end):
    markers = plug_in_gait(straight)
    markers["LKNE"][10:12] = markers["RWRB"][:3] = np.nan
    header, rows = trc_text(markers)
    (source / "a.trc").write_text(end.join([*header, *blank, *(row.rstrip() for row in rows), ""]), newline="")
    (take,) = trc.read(source / "a.trc")
    assert (take.points, take.fps, take.units) == (list(markers), 30, "mm")
    np.testing.assert_allclose(take.motion, 1000 * np.stack(list(markers.values()), axis=1))


@pytest.mark.parametrize(
    ("frames", "skipped", "message"),
    [(200, 0, "states 200 frames but holds 90"), (50, 0, "holds more"), (10**9, 0, "frames"), (90, 1, "not a TRC")],
)
def test_a_damaged_trc_file_is_refused(imported, source, straight, frames, skipped, message):
    header, rows = trc_text(plug_in_gait(straight), frames)
    (source / "a.trc").write_text("\n".join(header[skipped:] + rows))
    with pytest.raises(GaitError, match=rf"a\.trc: .*{message}"):
        imported()


@pytest.mark.parametrize(
    ("model", "stated", "joints", "applied"),
    [
        ("SMPL_NEUTRAL", {}, 24, True),
        ("SMPL_FEMALE", {"gender": b"female"}, 24, True),
        ("basicmodel_m_lbs_10", {"gender": "male"}, 24, True),
        ("SMPL_NEUTRAL", {"gender": "female"}, 24, False),
        ("SMPL_FEMALE", {"gender": "male"}, 24, False),
        ("SMPL_MALE", {"gender": "male"}, 52, False),
        ("SMPL_NEUTRAL", {"surface_model_type": "smplx"}, 22, False),
    ],
)
def test_betas_shape_only_the_model_that_they_belong_to(imported, source, tmp_path, model, stated, joints, applied):
    pytest.importorskip("smplx")
    rest = forward_kinematics(np.zeros((1, 72)), np.zeros((1, 3)))[0]
    rest = np.vstack([rest, rest[-2:] * 1.1])
    np.savez(
        tmp_path / f"{model}.npz",
        v_template=rest,
        shapedirs=np.repeat(rest[..., None] / 100, 10, axis=-1),  # each beta adds 1% to the body's size
        posedirs=np.zeros((24, 3, 207)),
        J_regressor=np.eye(24),
        kintree_table=np.array([[*PARENTS, 20, 21], range(24)]),
        weights=np.eye(24),
        f=np.array([[0, 1, 2]]),
    )
    for name, beta in (("average", 0), ("tall", 1)):
        still = {"poses": np.zeros((40, 3 * joints)), "trans": np.zeros((40, 3)), "fps": 30}
        np.savez(source / f"{name}.npz", betas=np.full(10, beta), **still, **stated)
    average, tall = data = imported(smpl_model=tmp_path / f"{model}.npz")
    assert tall.scale / average.scale == pytest.approx(1.1 if applied else 1)
    assert ("used the average body" in (data.root / "prepare.csv").read_text()) != applied


def test_a_small_yaml_maps_any_other_skeleton(imported, straight, tmp_path):
    joints = {name: number for number, name in enumerate(LIMBS)}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"fps": 30, "joints": joints}))
    limbs = straight[:, [JOINT[name] for name in LIMBS]]
    (walk,) = imported(limbs, skeleton=tmp_path / "mine.yaml")
    assert limb_error(walk, straight) < 0.04
    for changes, message in [
        ({"knees": 2}, "unknown joint 'knees'"),
        ({"neck": {8: 0.5, 9: 0.6}}, "add up to 1.1"),
        ({"neck": None}, "give a point's name"),
        ({"left_knee": []}, "does not place left_knee"),
        ({"left_knee": 99}, "no point 99, without which nothing gives left_knee"),
    ]:
        (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"joints": joints | changes}))
        with pytest.raises(GaitError, match=message):
            imported(skeleton=tmp_path / "mine.yaml")


@pytest.mark.parametrize(("separator", "point"), [("\t", "."), (",", "."), (";", ","), (" ", ".")])
def test_kinect_text_follows_its_clock_across_a_wrap_and_a_dropped_frame(source, separator, point):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(40, 25, 3))
    times = (59.5 + np.arange(40) / 30) % 60
    times[5] += 0.025  # late, but not lost
    groups = np.concatenate([np.broadcast_to(np.arange(25.0)[:, None], (40, 25, 1)), points], axis=-1)
    rows = np.delete(np.column_stack([times, groups.reshape(40, -1)]), [25, 26], axis=0)
    lines = [separator.join(map(str, row)).replace(".", point) + separator for row in rows]
    (source / "take.csv").write_text("\n".join(["time and joints", *lines, "1.0"]))
    (take,) = kinect.read(source / "take.csv")
    points[[25, 26]] = np.nan
    assert take.fps == 30
    np.testing.assert_array_equal(take.motion[:40], points)
    assert np.isnan(take.motion[40:]).all()
