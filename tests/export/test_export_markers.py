"""TRC and C3D, read back by other libraries and by `prepare`. And what every format does with unseen joints."""

from dataclasses import replace

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.provenance import Trace
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.ingest.single import read_walk
from gaitgen_ext.motion import events, gait
from gaitgen_ext.motion.skeleton import NAMES

WALK = replace(Take(frames=100).walk(2, "a"), notes={})
LEGS = WALK.without(["neck"])
FORMATS = pytest.mark.parametrize("format", ["trc", "c3d"])


def read_back(path):
    """Names, rate, and points in metres as (left, up, forwards)."""
    if path.suffix == ".trc":
        content = pytest.importorskip("trc").TRCData()
        content.load(str(path))
        points = np.array([content[name] for name in content["Markers"]]).swapaxes(0, 1)
        assert content["Units"] == "mm"
        return content["Markers"], content["DataRate"], points[..., ::-1] * (-1, 1, 1) / 1000
    with path.open("rb") as file:
        content = pytest.importorskip("c3d").Reader(file)
        points = np.array([frame[:, :3] for _, frame, _ in content.read_frames()])
    assert content.get("POINT:UNITS").string_value.strip() == "mm"
    return [label.strip() for label in content.point_labels], content.point_rate, points[..., [1, 2, 0]] / 1000


@FORMATS
@pytest.mark.filterwarnings("ignore:No analog data")
@pytest.mark.parametrize("walk", [WALK, LEGS, replace(WALK, fps=29.97)])
def test_another_library_reads_the_seen_joints(tmp_path, format, walk):
    names, fps, points = read_back(*gg.export([walk], tmp_path / "out", format))
    assert names == [name for name in NAMES if name not in walk.unseen]
    assert fps == pytest.approx(walk.fps)
    np.testing.assert_allclose(points, walk.joints[:, walk.seen], atol=1e-5)


@FORMATS
@pytest.mark.parametrize("walk", [WALK, LEGS])
def test_generated_walks_come_back_synthetic_and_with_their_people(tmp_path, format, walk):
    made = replace(walk, synthetic=True, label="2", made_from=(Trace.of(people=["p7"]),), columns={"age": 70})
    (file,) = gg.export([made], tmp_path / "out", format, labels=gg.LabelSet.load("updrs"))
    (back,) = gg.prepare(tmp_path / "out", tmp_path / "data")
    assert (back.synthetic, back.label, back.made_from, back.unseen) == (True, "2", made.made_from, walk.unseen)
    assert back.columns == {"age": 70}
    ours, true = (gait.along_travel(joints)[:, walk.seen] for joints in (back.joints, walk.joints[:-1]))
    assert np.abs(ours - true).max() < 0.005
    assert read_walk(file.rename(tmp_path / f"moved.{format}")).synthetic


def test_events_go_through_c3d_and_stay_in_place_when_the_walk_is_cut(tmp_path):
    ezc3d = pytest.importorskip("ezc3d")
    marked = {"left_strike": [0.5, 2.5], "left_off": [], "right_strike": [3.0], "right_off": [2.75]}
    (file,) = gg.export([replace(WALK, notes={events.NOTE: marked})], tmp_path / "out", "c3d")
    assert read_walk(file).notes[events.NOTE] == marked
    content = ezc3d.c3d(str(file))
    content["data"]["points"][:3, :, : round(WALK.fps)] = np.nan
    del content["data"]["meta_points"]
    content.write(str(tmp_path / "cut.c3d"))
    kept = read_walk(tmp_path / "cut.c3d", resample=50).notes[events.NOTE]
    assert kept == {"left_strike": [1.5], "left_off": [], "right_strike": [2.0], "right_off": [1.75]}


def test_events_that_c3d_has_no_room_for_are_reported(tmp_path, caplog):
    ezc3d = pytest.importorskip("ezc3d")
    marked = {"left_strike": np.linspace(0, 3, 300).tolist()}
    (file,) = gg.export([replace(WALK, notes={events.NOTE: marked})], tmp_path / "out", "c3d")
    assert len(ezc3d.c3d(str(file))["parameters"]["EVENT"]["LABELS"]["value"]) == 255
    assert "first 255 of the walk's 300 gait events" in caplog.text


@pytest.mark.parametrize("mesh", [False, True])
def test_gltf_shows_nothing_above_the_waist_of_legs_alone(tmp_path, mesh):
    gltf = pytest.importorskip("pygltflib").GLTF2().load(str(*gg.export([LEGS], tmp_path / "out", "glb", mesh=mesh)))

    def array(accessor, kind):
        view = gltf.bufferViews[gltf.accessors[accessor].bufferView]
        return np.frombuffer(gltf.binary_blob()[view.byteOffset :][: view.byteLength], kind)

    (shape,) = gltf.meshes[0].primitives
    heights = array(shape.attributes.POSITION, "<f4")[1::3]
    assert 0.5 < (heights[array(shape.indices, "<u4")].max() - heights.min()) / np.ptp(heights) < 0.68


def test_video_shows_nothing_above_the_waist_of_legs_alone(tmp_path):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    ink = []
    for name, walk in (("whole", WALK), ("legs", LEGS)):
        short = replace(walk, features=walk.features[:2])
        _, frame, *_ = ffmpeg.read_frames(str(*gg.export([short], tmp_path / name, "mp4")))
        ink.append((np.frombuffer(frame, np.uint8).reshape(576, 640, 3)[60:250].min(axis=-1) < 120).sum())
    assert ink[0] > 1000 and ink[1] == 0


@pytest.mark.parametrize("format", ["bvh", "smpl"])
def test_formats_that_need_every_joint_say_which_are_no_data(tmp_path, caplog, format):
    gg.export([LEGS], tmp_path / "out", format)
    assert "trunk and arms that were never recorded" in caplog.text
    assert gg.prepare(tmp_path / "out", tmp_path / "data")[0].unseen == LEGS.unseen
