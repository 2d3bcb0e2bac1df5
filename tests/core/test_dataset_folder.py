import json
from dataclasses import replace

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.batching import Corpus, by_length
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.motion import features as ft

LABELS = gg.LabelSet(classes=["0", "2"])
WALKS = [
    Take(frames=frames).walk(severity, name, participant=person, split=split)
    for name, frames, severity, person, split in [
        ("a", 30, 0, "=1+1", "train"),
        ("ü, b", 100, 2, "007", "train"),
        ("c", 200, 2, "007", "train"),
        ("d", 40, 2, "p3", "test"),
    ]
]


@pytest.fixture
def data(tmp_path):
    return gg.write_dataset(tmp_path / "data", WALKS, LABELS, source="simulated")


def test_walks_come_back_as_they_were_written(data):
    opened = gg.load_dataset(data.root)
    for walk, wanted in zip(opened, WALKS, strict=True):
        assert repr(walk) == repr(wanted)
        np.testing.assert_array_equal(walk.features, wanted.features)
        np.testing.assert_array_equal(np.load(data.root / "new_joints" / f"{walk.name}.npy"), wanted.joints)
    assert [walk.name for walk in opened.split("test")] == ["d"] and opened["c"].name == opened[1:][1].name == "c"
    assert (data.root / "train.txt").read_text("utf-8") == "a\nü, b\nc\n"
    assert (data.root / "labels.csv").read_text("utf-8").splitlines()[1] == "a,'=1+1,0,train"


def test_statistics_are_those_of_the_training_walks(data):
    frames = np.concatenate([walk.features for walk in WALKS[:3]]).astype(np.float64)
    std = np.concatenate([np.full(b.stop - b.start, max(frames.std(axis=0)[b].mean(), 1e-6)) for b in ft.BLOCKS])
    np.testing.assert_allclose(np.load(data.root / "Mean.npy"), frames.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(np.load(data.root / "Std.npy"), std, rtol=1e-4)


def test_a_synthetic_walk_never_enters_a_test_set(tmp_path):
    data = gg.write_dataset(tmp_path, [replace(walk, synthetic=True) for walk in WALKS], LABELS)
    assert len(data.split("train")) == 3 and not data.split("test")
    assert json.loads((tmp_path / "dataset.json").read_text("utf-8"))["synthetic"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"name": "../x"}, "not a plain file name"),
        ({"name": "A"}, "used twice"),
        ({"fps": 30}, "has 30 fps"),
        ({"label": "7"}, "unknown label"),
        ({"participant": "007"}, "in both train and test"),
        ({"features": np.full((40, 263), np.nan)}, "must be finite"),
        ({"features": np.zeros((40, 251))}, "shape"),
    ],
)
def test_a_faulty_walk_leaves_no_folder(change, said, tmp_path):
    with pytest.raises(gg.GaitError, match=said):
        gg.write_dataset(tmp_path / "data", [*WALKS[:3], replace(WALKS[3], **change)], LABELS)
    assert not list(tmp_path.iterdir())


def rewrite(old, new):
    return lambda file: file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.parametrize(
    ("name", "damage", "said"),
    [
        ("new_joint_vecs/a.npy", lambda file: np.save(file, np.zeros((30, 251))), "a.npy holds float64 (30, 251)"),
        ("new_joint_vecs/a.npy", lambda file: np.save(file, np.full((30, 263), np.nan)), "a.npy holds NaN"),
        ("new_joint_vecs/a.npy", lambda file: np.save(file, np.array([print])), "a.npy cannot be read"),
        ("new_joint_vecs/a.npy", lambda file: file.write_bytes(file.read_bytes()[:500]), "a.npy cannot be read"),
        ("new_joint_vecs/a.npy", lambda file: file.unlink(), "a.npy cannot be read"),
        ("labels.csv", rewrite(",0,train", ",,train"), "have no label, such as a"),
        ("labels.csv", rewrite(",0,train", ",9,train"), "labels.csv: unknown label '9'"),
        ("labels.csv", rewrite(",0,train", ",2,train"), "the class '0' has no training walk"),
        ("labels.csv", rewrite("\nc,", "\na,"), "'a' is listed twice"),
        ("labels.csv", rewrite("\nc,", "\n../c,"), "not one of the dataset's walks"),
        ("labels.csv", rewrite(",", ";"), "comma-separated"),
        ("labels.csv", lambda file: file.unlink(), "labels.csv is missing"),
        ("dataset.json", rewrite('"frames": 30,', '"frames": 9,'), "a has 9 frames, too few"),
        ("dataset.json", rewrite('"fps": 25.0', '"fps": 0'), "dataset.json: fps"),
        ("dataset.json", rewrite('"format_version": 1', '"format_version": 9'), "has format 9"),
        ("dataset.json", lambda file: file.write_text("[" * 100_000), "dataset.json cannot be parsed"),
        ("dataset.json", lambda file: file.unlink(), "is not a dataset"),
    ],
)
def test_train_names_what_is_wrong_with_a_dataset(name, damage, said, data, refused, tmp_path):
    damage(data.root / name)
    assert said in refused("train", "--data", data.root, "--out", tmp_path / "run", "--preset", "tiny")


def test_clips_of_30_100_and_200_frames_are_all_drawn_and_the_short_one_is_reported(tmp_path, caplog):
    caplog.set_level("INFO")
    corpus, rng, seen = Corpus(WALKS[:3], LABELS, "corrected", tmp_path), np.random.default_rng(0), []
    for _ in range(400):
        (clip,), (start,), frames = corpus.windows(rng, 1, 64, 4, balance=1)
        np.testing.assert_array_equal(corpus.read(clip, start, frames), WALKS[clip].features[start : start + frames])
        seen.append((clip, frames))
    assert set(seen) == {(0, 28), (1, 64), (2, 64)} and seen.count((0, 28)) == pytest.approx(200, abs=30)
    assert caplog.messages == ["training walks under the window of 64 frames are used in shorter windows (0: 1 of 1)"]


def test_mirrors_join_training_only_where_the_label_set_allows(tmp_path):
    assert len(Corpus(WALKS, LABELS, "corrected", tmp_path)) == 4
    corpus = Corpus(WALKS, LABELS.model_copy(update={"mirror": True}), "corrected", tmp_path)
    assert len(corpus) == 8 and not list(tmp_path.iterdir())
    np.testing.assert_array_equal(corpus.read(3), ft.mirrored(WALKS[1].features, "corrected"))


def test_batches_hold_one_length_and_results_keep_their_order():
    frames = [5000, 8, 5000, 12, 8]
    assert by_length(lambda group: [(i, len(group)) for i in group], frames) == [(0, 1), (1, 2), (2, 1), (3, 1), (4, 2)]
