"""`gaitgen data` on made-up files with the published names, and against a server on the loopback address."""

import csv
import os
import re
import shutil
import tempfile
import threading
import zipfile
from collections import Counter, defaultdict
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.core import limits
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.ingest import public

GAITS = ("normal", "antalgic", "lurch", "steppage", "stiff_legged", "trendelenburg")
KINECT = [0, 6, 12, 15, 16, 18, 20, 20, 17, 19, 21, 21, 1, 4, 7, 10, 2, 5, 8, 11, 9, 20, 20, 21, 21]
"""For each Kinect joint, the nearest of ours."""


def kinect_text(seed, fps=30, lost=()):
    joints = Take(frames=round(3.5 * fps), fps=fps).walk(seed / 5, "").joints[:, KINECT].astype(float)
    joints += np.random.default_rng(seed).normal(0, 0.001, joints.shape)
    joints[list(lost)] = np.nan
    groups = np.concatenate([np.tile(np.arange(25)[:, None], (len(joints), 1, 1)), joints], axis=-1)
    rows = np.column_stack([np.arange(len(joints)) / fps, groups.reshape(len(joints), -1)])
    return "".join("\t".join(f"{value:.4g}" for value in row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Ten people's files, in which person 1 has every gait, one slow clock and one long loss of tracking."""
    folder = tmp_path_factory.mktemp("published") / "gist"
    takes = [*product([1], GAITS, [3]), *product(range(2, 11), ["lurch"], [5]), (1, "lurch", 4)]
    for seed, (person, gait, sensor) in enumerate(takes):
        file = folder / f"human{person}_{gait}4" / f"human{person}_{gait}4_SkeletonData{sensor}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(kinect_text(seed, 22 if seed == 0 else 30, range(35, 55) if seed == 1 else ()))
    return folder


@pytest.fixture
def pinned(published, monkeypatch, tmp_path):
    """Pin the made-up files in place of the real ones. The download's cache and the scratch lie in `tmp_path`."""
    groups = defaultdict(dict)
    for file in published.rglob("*Data[35].csv"):
        groups[f"p{int(re.search('[0-9]+', file.name)[0]):02}"][file.name] = file.read_bytes()
    changes = {"groups": {name: (len(files), public.checksum(files)) for name, files in sorted(groups.items())}}
    real = public._published
    monkeypatch.setattr(public, "_published", lambda name: real(name).model_copy(update=changes))
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return changes


@pytest.fixture
def served(pinned, tmp_path, monkeypatch):
    """The file that is served at the pinned address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        pinned["archive"] = f"http://127.0.0.1:{server.server_port}/gist.zip"
        yield tmp_path / "gist.zip"
        server.shutdown()


def pack(folder, archive, change=lambda data: data, top="repository-1244cce/"):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for file in folder.rglob("*.csv"):
            packed.writestr(top + file.relative_to(folder).as_posix(), change(file.read_bytes()))
    return archive


def test_gist_is_downloaded_once_and_has_fixed_names_and_splits(published, served, cli, tmp_path):
    pack(published, served)
    status, printed = cli("data", "gist", "--out", tmp_path / "all")
    assert status == 0 and "no licence" in printed and "10.1109/ACCESS.2020.3013029" in printed, printed
    data = gg.load_dataset(tmp_path / "all")
    expected = {f"p01_{gait}_04_s3": "train" for gait in GAITS}
    expected |= {f"p{n:02}_lurch_04_s5": "train" if n < 6 else "val" if n == 6 else "test" for n in range(2, 11)}
    assert {walk.name: walk.split for walk in data} == expected
    assert all(walk.name.startswith(f"{walk.participant}_{walk.label}") for walk in data)
    assert (data.fps, data.labels.healthy, data.labels.mirror) == (30, "normal", False)
    frames = {walk.name: len(walk.features) for walk in data}
    assert (frames["p01_normal_04_s3"], frames["p01_antalgic_04_s3"]) == pytest.approx((105, 50), abs=3)

    served.unlink()
    some = gg.public_dataset("gist", tmp_path / "some", people="1-2, 7")
    assert {walk.participant for walk in some} == {"p01", "p02", "p07"}
    assert not list(tmp_path.glob(".partial-*"))


def test_a_folder_and_an_archive_with_other_line_endings_give_the_same_walks(published, pinned, tmp_path):
    archive = pack(published, tmp_path / "a.zip", lambda data: data.replace(b"\n", b"\r\n"), top="../")
    one, other = (gg.public_dataset("gist", tmp_path / f"{at.stem}-data", at, [1]) for at in (published, archive))
    assert all(np.array_equal(a.features, b.features) for a, b in zip(one, other, strict=True))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-data", "a.zip", "gist-data"]


@pytest.mark.parametrize(
    ("serve", "said"),
    [
        (lambda folder, file: None, "could not be downloaded: 404"),
        (lambda folder, file: file.write_text("<html>Sign in</html>"), "nor a whole zip archive"),
        (lambda folder, file: file.write_bytes(bytes(2**21)), "the limit is"),
        (partial(pack, change=lambda data: data.replace(b"1", b"2", 1)), "'p01' differ from the pinned version"),
        (partial(pack, change=lambda data: bytes(2**23)), "bytes or more in human1_"),
    ],
    ids=["missing", "web page", "too large", "changed", "bomb"],
)
def test_a_bad_download_is_refused_and_not_kept(serve, said, published, served, refused, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    serve(published, served)
    assert said in refused("data", "gist", "--out", tmp_path / "data")
    assert {path.name for path in tmp_path.rglob("*")} <= {"cache", "gist.zip"}


def test_only_the_chosen_people_need_to_be_there(published, pinned, refused, tmp_path):
    copy = shutil.copytree(published, tmp_path / "copy", ignore=shutil.ignore_patterns("human9_*"))
    assert "has 0 files of the group 'p09'" in refused("data", "gist", "--source", copy, "--out", tmp_path / "data")
    assert len(gg.public_dataset("gist", tmp_path / "data", copy, "1-8")) == 13


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("gist --people 0-8", "from 1 to 10"),
        ("gist --people 8-1", "from 1 to 10"),
        ("gist --people 1-99999999999", "from 1 to 10"),
        ("gist --people 7-8", "people 1-5"),
        ("bandai --people 1", "does not say who walks"),
        ("bandai", "has 0 files of the group 'left', and the published dataset has 236"),
        ("gist", "has 6 files of the group 'p01', and the published dataset has 240"),
    ],
)
def test_a_mistake_is_named(flags, said, published, refused, tmp_path):
    assert said in refused("data", *flags.split(), "--source", published, "--out", tmp_path / "data")


def test_bandai_is_split_in_blocks_that_keep_its_repeated_recordings_together():
    names = [f"dataset-2_walk-turn-left_normal_{number:03}.bvh" for number in range(1, 35)]
    others = ["dataset-2_walk_active_001.bvh", "dataset-2_run_normal_001.bvh", "dataset-1_walk_normal_001.bvh"]
    *turns, straight = public._bandai_takes(names + others)
    assert [take.split for take in turns] == ["test"] * 5 + ["val"] * 5 + ["train"] * 24
    assert (turns[0].walk, straight.walk, straight.label) == ("left_normal_001", "straight_active_001", "active")


def test_gists_names_and_splits_are_those_of_the_benchmark(real_data):
    with (real_data / "gist" / "labels.csv").open() as file:
        expected = {tuple(row) for row in list(csv.reader(file))[1:]}
    series = product(range(1, 9), GAITS, range(1, 21), range(1, 7))
    takes = public._gist_takes("human{}_{}{}_SkeletonData{}.csv".format(*one) for one in series)
    assert {(take.walk, take.participant, take.label, take.split) for take in takes} == expected


@pytest.mark.skipif("GAITGEN_BANDAI" not in os.environ, reason="GAITGEN_BANDAI does not name the published folder")
def test_bandais_straight_walks_match_their_checksum(tmp_path):
    data = gg.public_dataset("bandai", tmp_path, Path(os.environ["GAITGEN_BANDAI"]), straight=True)
    assert Counter(walk.split for walk in data) == {"train": 121, "val": 27, "test": 27}
