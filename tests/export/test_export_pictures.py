import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from gaitgen_ext.data.simulator import Take
from gaitgen_ext.exporting.export import export
from gaitgen_ext.formats.bodies import free_body
from gaitgen_ext.formats.smpl import OFFSETS
from gaitgen_ext.motion.body import face_normals, stick_figure
from gaitgen_ext.motion.rig import build_rig
from gaitgen_ext.motion.skeleton import pair

WALK = Take(frames=20, fps=29.97).walk(0, "a")


@pytest.fixture(params=["skeleton", "free", "smpl"])
def body(request, monkeypatch):
    """The arguments of `export` for each kind of body."""
    monkeypatch.setitem(sys.modules, "chumpy", None)
    if request.param == "free":
        request.getfixturevalue("free")
        return {"mesh": True}
    return {"smpl_model": request.getfixturevalue("toy_model")} if request.param == "smpl" else {}


@pytest.fixture
def free():
    return free_body() if find_spec("anny") else pytest.skip("anny is not installed")


def decode(path):
    reader = pytest.importorskip("imageio_ffmpeg").read_frames(str(path))
    meta = next(reader)
    return np.array([np.frombuffer(frame, np.uint8).reshape(*meta["size"][::-1], 3) for frame in reader]), meta["fps"]


def test_video_needs_no_system_ffmpeg_and_shows_a_moving_figure(body, tmp_path, monkeypatch):
    pytest.importorskip("imageio_ffmpeg")
    monkeypatch.setenv("PATH", "")
    frames, fps = decode(*export([WALK], tmp_path, "mp4", **body))
    assert (len(frames), fps) == (20, 29.97)
    figures = frames[:, 50:].min(axis=-1) < 150  # darker than the floor, and below the caption
    assert figures.sum(axis=(1, 2)).min() > 1000
    assert (figures[0] != figures[-1]).sum() > 1000
    rows = np.flatnonzero(figures.any(axis=(0, 2)))
    assert rows[0] > 0 and rows[-1] < figures.shape[1] - 1 and np.ptp(rows) > 350


def test_the_picture_says_where_a_walk_comes_from(tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    short = replace(WALK, features=WALK.features[:2], label=r"$\frac{")
    paths = export([short, replace(short, name="-b%d", synthetic=True)], tmp_path, "mp4")
    simulated, synthetic = (decode(path)[0][0].astype(int) for path in paths)
    assert np.abs(simulated - synthetic)[:50].max() > 100 > np.abs(simulated - synthetic)[50:].max()


def test_the_gltf_skin_is_bound_to_the_rest_pose(body, tmp_path, read_back):
    (path,) = export([WALK], tmp_path, "glb", **body)
    assert np.linalg.norm(read_back(path)[0] - WALK.joints, axis=-1).max() < 1e-4
    gltf = pytest.importorskip("pygltflib").GLTF2().load(path)
    view = gltf.bufferViews[gltf.accessors[gltf.skins[0].inverseBindMatrices].bufferView]
    unbind = np.frombuffer(gltf.binary_blob(), "<f4", view.byteLength // 4, view.byteOffset).reshape(-1, 4, 4)
    for joint, node in enumerate(gltf.nodes[:-1]):
        for child in node.children:
            np.testing.assert_allclose(
                unbind[joint, 3, :3] - unbind[child, 3, :3], gltf.nodes[child].translation, 0, 1e-6
            )
    extent = gltf.accessors[gltf.meshes[0].primitives[0].attributes.POSITION]
    assert 1.5 < extent.max[1] - extent.min[1] < 1.9


def test_the_free_body_keeps_its_shape_and_stands_on_the_floor(free):
    rig = build_rig(WALK.joints, WALK.fps, free.offsets)
    body = free.stretched(rig.offsets)
    for joints, turns in zip(rig.joints[::5], rig.turns[::5], strict=True):
        vertices = body.posed(joints, turns)
        assert abs(vertices[:, 1].min()) < 0.05  # the toes reach past their joint
        assert 0.05 < volume(vertices, body.faces) < 0.09
        for wrist in pair("wrist"):
            assert np.linalg.norm(vertices[body.weights[:, wrist] > 0.9] - joints[wrist], axis=1).max() < 0.25


def test_the_stick_figure_faces_outwards():
    figure = stick_figure(OFFSETS)
    assert all(volume(figure.vertices, spindle) > 0 for spindle in figure.faces.reshape(-1, 8, 3))


def volume(vertices, faces):
    return np.vecdot(vertices[faces[:, 0]], face_normals(vertices, faces)).sum() / 6
