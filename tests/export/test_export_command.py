import csv
import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from gaitgen_ext import GaitError, load, load_dataset, measure, prepare, write_dataset
from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.exporting.export import export
from gaitgen_ext.formats import bodies

WALK = Take(frames=40).walk(0, "a")


def table(folder):
    with (folder / "labels.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_command_writes_a_file_and_a_row_for_each_walk(cohort, cli, tmp_path):
    status, printed = cli("export", cohort.root, "--format", "smpl", "--out", tmp_path)
    assert status == 0
    assert f"{len(cohort)} simulated walks" in printed and "mm from the walks'" in printed
    rows = [(row["walk"], row["participant"], row["label"], row["split"], row["origin"]) for row in table(tmp_path)]
    assert rows == [(r.name, r.participant, r.label, r.split, "simulated") for r in cohort.records]
    assert {path.stem for path in tmp_path.glob("*.npz")} == {record.name for record in cohort.records}


@pytest.mark.parametrize(
    ("synthetic", "simulated", "origin"),
    [(False, False, "recorded"), (True, False, "synthetic"), (True, True, "synthetic (simulated training data)")],
)
def test_files_carry_their_origin(synthetic, simulated, origin, tmp_path):
    walks = [replace(WALK, synthetic=synthetic, notes={})]
    assert np.load(*export(walks, tmp_path / "smpl", "smpl", simulated=simulated))["origin"] == origin
    assert (
        f'"origin":"{origin}"'.encode() in export(walks, tmp_path / "glb", "glb", simulated=simulated)[0].read_bytes()
    )
    assert table(tmp_path / "glb")[0]["origin"] == origin


def test_a_runs_walks_bring_their_origin_and_label_set(tiny_run, tmp_path):
    run = load(tiny_run)
    walks = run.generate("2", count=2)
    assert write_dataset(tmp_path / "dataset", walks, run.labels).simulated
    for name, given in (("list", walks), ("one", walks[0])):
        export(given, tmp_path / name, "trc")
        assert {row["origin"] for row in table(tmp_path / name)} == {"synthetic (simulated training data)"}
        stored = json.loads((tmp_path / name / "made_from.json").read_text())
        assert stored["labels"]["classes"] == run.labels.classes


@pytest.mark.parametrize("format", ["bvh", "trc", "smpl"])
def test_a_walk_that_is_read_back_is_measured_in_its_persons_metres(format, tmp_path):
    take = Take(person=Person(size=1.2), frames=150)
    tall = take.walk(0, "tall")
    export([tall, replace(tall, name="no_size", scale=1.0)], tmp_path / "files", format)
    speeds = measure(prepare(tmp_path / "files", tmp_path / "again")).set_index("walk").speed_m_s
    assert speeds["tall"] == pytest.approx(take.truth(0)["speed"], rel=0.04)
    assert np.isnan(speeds["no_size"])


def test_walks_are_streamed(tmp_path):
    def walks():
        for count in range(3):
            assert len(list(tmp_path.rglob("*.bvh"))) == count
            yield replace(WALK, name=f"walk.{count}")

    assert all(path.is_file() for path in export(walks(), tmp_path / "out", "bvh"))


@pytest.mark.parametrize(
    ("walks", "options", "message"),
    [
        ([], {"format": "bvh"}, "no walks"),
        ([WALK, replace(WALK, name="A")], {"format": "bvh"}, "used twice"),
        ([replace(WALK, name="../a")], {"format": "bvh"}, "plain file name"),
        ([WALK, replace(WALK, name="b", features=WALK.features * np.nan)], {"format": "glb"}, "b has no frames, or"),
        ([WALK], {"format": "gltf"}, "Choose from: bvh, glb"),
        ([WALK], {"format": "smpl", "mesh": True}, "hold no mesh"),
        ([WALK], {"format": "bvh", "smpl_model": "model.npz"}, "no body model"),
    ],
)
def test_bad_requests_leave_nothing_behind(walks, options, message, tmp_path):
    with pytest.raises(GaitError, match=message):
        export(walks, tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())


def test_existing_files_are_left_alone(cohort, cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    status, printed = cli("export", cohort.root, "--format", "bvh", "--out", tmp_path)
    assert status == 1 and "already exists" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    monkeypatch.setitem(sys.modules, "anny", None)
    bodies.free_body.cache_clear()
    with pytest.raises(GaitError, match=r'\[video\].*pip install "imageio-ffmpeg>=[\d.]+"$'):
        export([WALK], tmp_path, "mp4")
    with pytest.raises(GaitError, match=r'\[mesh\].*pip install "anny[<>].*--smpl-model'):
        export([WALK], tmp_path, "glb", mesh=True)


@pytest.mark.parametrize("format", ["bvh", "smpl"])
def test_prepare_reads_an_export_again(format, cohort, cli, tmp_path):
    pytest.importorskip("pybvh")
    walks = cohort.where(lambda record: record.label == "1")
    export(walks, tmp_path / "files", format)
    labels = tmp_path / "files/labels.csv"
    status, printed = cli("prepare", tmp_path / "files", "--labels", labels, "--out", tmp_path / "again")
    assert status == 0, printed
    again = load_dataset(tmp_path / "again")
    for walk in walks:
        twin = again[walk.name]
        assert (twin.label, twin.participant, twin.split, twin.fps) == (walk.label, walk.participant, walk.split, 25)
        assert np.linalg.norm(twin.joints - walk.joints[:-1], axis=-1).mean() < (0.01 if format == "bvh" else 0.03)
