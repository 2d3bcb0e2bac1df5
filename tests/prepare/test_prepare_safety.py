"""Files from strangers: nothing in them runs, escapes the output, or takes more than the limits allow."""

import io
import pickle
import struct
import tracemalloc
import zipfile
from collections import OrderedDict
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gaitgen_ext import GaitError, Walk
from gaitgen_ext.core import limits
from gaitgen_ext.exporting.export import export
from gaitgen_ext.formats.pickles import unpickle
from gaitgen_ext.formats.recording import Recording
from gaitgen_ext.ingest.annotations import LabelTable
from gaitgen_ext.ingest.importing import Importer, Options
from gaitgen_ext.ingest.sources import Source

IMPORTER = Importer(Options(fps=30))


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.pkl", lambda path, trap: path.write_bytes(pickle.dumps({"pose": trap}))),
        ("a.pkl", lambda path, trap: joblib.dump({0: {"pose": np.array([trap])}}, path, compress=3)),
        ("a.npy", lambda path, trap: np.save(path, np.array([trap]))),
        ("a.npz", lambda path, trap: np.savez(path, poses=np.array([trap]))),
    ],
)
def test_no_file_runs_code(imported, source, tmp_path, name, save):
    save(source / name, Trap(tmp_path / "sprung"))
    with pytest.raises(GaitError, match="only plain containers"):
        imported()
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("protocol", [0, 1, 2, 3, 4, 5, "joblib", "compressed"])
def test_honest_pickles_come_back_whole(protocol):
    shared = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    arrays = [shared, shared, np.arange(3, dtype=">i2"), np.array(["ab"]), np.array([1, None]), np.zeros((0, 3))]
    content = OrderedDict(arrays=arrays, number=np.float32(2.5), text=np.str_("é"), nothing=None)
    file = io.BytesIO()
    if isinstance(protocol, int):
        pickle.dump(content, file, protocol)
    else:
        joblib.dump(content, file, compress=3 * (protocol == "compressed"))
    np.testing.assert_equal(unpickle(file.getvalue()), dict(content))


def npy_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue()


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("joints.npy", content)
    return file.getvalue()


GAP = {"pose": np.zeros((2, 72)), "trans": np.zeros((2, 3)), "frame_ids": np.array([0, 10**10])}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", npy_header((10**9, 22, 3)), "the limit is"),
        ("a.npz", zipped(npy_header((10**9, 22, 3))), "the limit is"),
        ("a.npy", npy_header((200_001, 1, 3)) + bytes(200_001 * 24), "the limit is 200,000"),
        ("a.pkl", pickle.dumps(GAP), "the limit is 200,000"),
        ("a.pkl", b"\x80\x05\x96" + struct.pack("<Q", 10**10), "cannot be read"),
        ("a.bvh", b"HIERARCHY\nROOT a\n{\n}\nMOTION\nFrames: 999999999999\nFrame Time: 0.1\n0", "the limit is 200,000"),
        ("a.bvh", b"JOINT a {\n" * 5000 + b"MOTION\nFrames: 1\nFrame Time: 0.1\n0", "the limit is 2,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_past_a_limit_is_refused_before_it_is_allocated(imported, source, name, content, message):
    (source / name).write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(GaitError, match=message):
            imported()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_file_past_the_size_limit_is_not_opened(imported, source):
    with (source / "a.bvh").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(GaitError, match="bytes: the limit is"):
        imported()


def test_names_in_an_archive_stay_inside_the_output(imported, source, straight):
    keys = ("../../up__x", "/root__x", "=cmd()__a\nb", "long__" + "x" * 400)
    np.savez(source / "a.npz", **dict.fromkeys(keys, Walk.from_joints("", straight, 30).features))
    data = imported(fps=30)
    assert {path.stem for path in (data.root / "new_joint_vecs").iterdir()} == {walk.name for walk in data}
    assert len(data) == 4
    assert str(source) not in (data.root / "dataset.json").read_text() + (data.root / "prepare.csv").read_text()


def test_a_c3d_file_that_crashes_its_library_costs_only_itself(imported, source, straight):
    ezc3d = pytest.importorskip("ezc3d")
    file = ezc3d.c3d()
    file["parameters"]["POINT"]["RATE"]["value"], file["parameters"]["POINT"]["LABELS"]["value"] = [100], list("abcd")
    file["data"]["points"] = np.ones((4, 4, 50))
    file.write(str(source / "a.c3d"))
    sound = (source / "a.c3d").read_bytes()
    (source / "a.c3d").write_bytes(sound.replace(b"\xff\x02\x01\x04abcd", b"\xff\x02\xff\x04abcd"))
    (source / "b.c3d").write_bytes(sound[:-1500])
    (source / "c.c3d").write_text("<html>Not found</html>")
    data = imported(straight, fps=30)
    report = (data.root / "prepare.csv").read_text()
    assert [walk.name for walk in data] == ["walk"]
    assert "a.c3d,left out" in report
    assert "states 50 frames" in report
    assert "not a C3D file" in report


@pytest.fixture(scope="module")
def samples(straight, tmp_path_factory):
    """A small sound file of each kind, and the folder to put damaged ones in."""
    folder = tmp_path_factory.mktemp("fuzz")
    joints = straight[:32].astype(np.float32)
    np.save(folder / "a.npy", joints)
    np.savez(folder / "a.npz", poses=np.zeros((32, 66), np.float16), trans=joints[:, 0], fps=30)
    joblib.dump({0: {"pose": np.zeros((32, 66), np.float16), "trans": joints[:, 0]}}, folder / "a.pkl")
    exported = tmp_path_factory.mktemp("bvh")
    export([Walk.from_joints("a", joints, 30)], exported, "bvh")
    (exported / "a.bvh").rename(folder / "a.bvh")
    sensor = joints[:, [0, 6, 12, 15, 16, 18, 20, 20, 17, 19, 21, 21, 1, 4, 7, 10, 2, 5, 8, 11, 12, 20, 20, 21, 21]]
    groups = np.concatenate([np.broadcast_to(np.arange(25.0)[:, None], (32, 25, 1)), sensor], axis=-1)
    np.savetxt(folder / "a.csv", np.column_stack([np.arange(32) / 30, groups.reshape(32, -1)]), "%.3f", "\t")
    sound = {path.name: path.read_bytes() for path in folder.iterdir()}
    source = Source(folder)
    assert all(len(walks_in(source, folder / name)) == 1 for name in sound)
    return source, sound


def walks_in(source, path):
    takes = [found.take for found in source.read(path) if isinstance(found.take, Recording)]
    return [walk for take in takes for walk in IMPORTER.convert("a", take).walks]


JUNK = st.binary(max_size=4) | st.sampled_from(
    [b"nan", b"1e308", b"-", b"\n", b"}", b"9" * 12, b'"', b";", b"\xff" * 4]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), JUNK), min_size=1, max_size=3)
FUZZ = settings(derandomize=True, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck))


def damaged(content, edits):
    for place, cut, junk in edits:
        at = int(place**3 * len(content))
        content = content[:at] + junk + content[at + (cut or len(junk)) :]
    return content


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.pkl", "a.bvh", "a.csv"])
@FUZZ
@given(edits=EDITS)
def test_a_damaged_recording_gives_a_finite_walk_or_a_reason(samples, name, edits):
    source, sound = samples
    path = Path(source.path, name)
    path.write_bytes(damaged(sound[name], edits))
    try:
        assert all(np.isfinite(walk.features).all() for walk in walks_in(source, path))
    except GaitError as error:
        assert str(error)


@FUZZ
@given(edits=EDITS)
def test_a_damaged_table_gives_rows_or_a_reason(tmp_path, edits):
    (tmp_path / "t.csv").write_bytes(damaged(b"walk,participant,label,split\na,1,0,train\nb.npy,2,1,test\n", edits))
    try:
        assert all(row.walk for row in LabelTable(tmp_path / "t.csv", [".npy"]).rows)
    except GaitError as error:
        assert "t.csv" in str(error)
