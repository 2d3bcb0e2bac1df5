"""Label tables, splits, and what stops `prepare` or only leaves a walk out."""

import csv
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitgen_ext import GaitError, load_dataset
from gaitgen_ext.data.splits import assign_splits

CLEAN = "walk,participant,label,split\na,007,0,train\nb,007,2,train\n003,ann,0,test\nd,bo,2,val\n"
FACTS = [("003", "ann", "0", "test"), ("a", "007", "0", "train"), ("b", "007", "2", "train"), ("d", "bo", "2", "val")]


def retake(joints, seed):
    """Another recording of the same movement."""
    return joints + np.random.default_rng(seed).normal(0, 1e-3, joints.shape)


@pytest.fixture
def run(cli, source, straight, tmp_path):
    """Runs the command on four walks with a table."""
    for seed, name in enumerate(("a", "b", "003", "d")):
        np.save(source / f"{name}.npy", retake(straight[:40], seed))

    def prepare(table, *flags):
        (tmp_path / "table.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        return cli(
            "prepare", source, "--labels", tmp_path / "table.csv", "--fps", 30, "--out", tmp_path / "out", *flags
        )

    return prepare


def facts(folder):
    return [(walk.name, walk.participant, walk.label, walk.split) for walk in load_dataset(folder).records]


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        "sep=;\nGait study;;;\n;;;\n" + CLEAN.replace(",", ";").replace(";2;", ";2,0;") + ";;;\n\n",
        CLEAN.replace(",2,", ",2.0,").replace("003", "3").replace("train", "Train").replace("val", "Validation"),
        CLEAN.replace("\na,", "\nA.npy,").replace("\nb,", "\nsource/b.npy,").replace("\nd,", "\nC:\\data\\d.c3d,"),
        CLEAN.replace("walk,participant,label,split", "File Name, Subject ID ,Score,SET"),
        CLEAN.replace("walk,participant,label,split", "Video name,Participant No,MDS-UPDRS gait score,Train/Test"),
        CLEAN.replace("walk,participant,label,split", "Trial No.,Subj #,Group,Used for"),
        CLEAN.replace("walk,participant,label,split", "walk,Study patient code,label,Train / Val / Test"),
        CLEAN.replace(",0,", ",0.00E+00,").replace("b,007,2,train", "b,\uff10\uff107,\uff12,\uff54rain"),
        CLEAN.replace(",", " , ").replace("\n", ",note\n") + "a,007,0.0,train\n",
        CLEAN.replace("b,007,2,train", '"b","007","2",'),
    ],
)
def test_tables_as_spreadsheets_save_them(run, tmp_path, table):
    assert run(table)[0] == 0
    assert facts(tmp_path / "out") == FACTS


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN + "ghost,cy,0,train\n", "missing from"),
        (CLEAN + "../../escape,cy,0,train\n", "'../../escape' (line 6)"),
        (CLEAN.replace("d,bo", "d,ANN"), "in both test (line 4) and val (line 5)"),
        (CLEAN.replace("ann", "Zo\xeb").replace("bo", "Zoe\u0308"), "in both test (line 4) and val (line 5)"),
        (CLEAN.replace("ann", "p01").replace("bo", "P1"), "one person?"),
        (CLEAN.replace("b,007", "b,7"), "one person?"),
        (CLEAN.replace("d,bo,2", "d,bo,3"), "no training walk has the class '3'"),
        (CLEAN.replace("d,bo,2", "d,bo,about 2"), "unknown label 'about 2'"),
        (CLEAN.replace(",0,", ",lurch,").replace("7,2", "7,lurch").replace(",2,", ",lurhc,"), "unknown label 'lurhc'"),
        (CLEAN.replace("val", "later"), "line 5: unknown split 'later'"),
        (CLEAN + "a,007,2,train\n", "line 2 and line 6 both name 'a'"),
        (CLEAN.replace("bo", "Smith, J"), "line 5 has more cells"),
        (CLEAN.replace("label", "mood"), "columns walk and label"),
        (CLEAN.replace("participant", "label"), "could each be the label"),
        ("", "the file is empty"),
    ],
)
def test_a_faulty_table_stops_with_its_cause(run, tmp_path, table, message):
    status, printed = run(table)
    assert status == 1
    assert message in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["source", "table.csv"]


def test_other_columns_stay_with_the_walk_and_are_named(run, tmp_path):
    table = CLEAN.replace("\n", ",71,Italy,\n").replace("71,Italy", "Patient age,Origin", 1)
    assert "stay with the walks: 'Patient age', 'Origin'\n" in run(table)[1]
    assert load_dataset(tmp_path / "out")["a"].columns == {"Patient age": 71, "Origin": "Italy"}


def test_scores_are_mirrored_only_if_a_label_set_says_so(run, cli, tmp_path):
    assert "Labels: 0 < 2 (ordered); healthy class 0; not mirrored in training" in run(CLEAN)[1]
    assert not load_dataset(tmp_path / "out").labels.mirror
    table = "walk,label\na,0\nb,1\n003,2\nd,3\n"
    (tmp_path / "all.csv").write_text(table)
    (tmp_path / "sides.csv").write_text(table.replace("b,1", "b,2").replace("003,2", "003,1"))

    def mirrors(out, source, *flags):
        assert cli("prepare", tmp_path / source, "--fps", 30, "--out", tmp_path / out, *flags)[0] == 0
        return load_dataset(tmp_path / out).labels.mirror

    assert not mirrors("guessed", "source", "--labels", tmp_path / "all.csv")
    assert mirrors("named", "source", "--labels", tmp_path / "all.csv", "--label-set", "updrs")
    assert mirrors("again", "named")
    assert not mirrors("relabelled", "named", "--labels", tmp_path / "sides.csv")


def test_a_recording_in_training_and_test_is_refused_even_if_cut_and_moved(run, source):
    walk = np.load(source / "a.npy")
    np.save(source / "003.npy", 100 * walk[6:, :, [2, 0, 1]] + 50)
    status, printed = run(CLEAN)
    assert status == 1
    assert "the recording 003 would be both trained and tested on: the training walk a has the same motion" in printed


def test_copies_are_dealt_to_one_split(imported, source, straight):
    for number in range(8):
        np.save(source / f"walk{number}.npy", retake(straight[:45], number))
        np.save(source / f"copy{number}.npy", retake(straight[:45], number)[number:])
    data = imported(fps=30)
    assert [data[f"walk{number}"].split for number in range(8)] == [data[f"copy{number}"].split for number in range(8)]
    assert Counter(record.split for record in data.records) == {"train": 10, "val": 2, "test": 4}


def test_a_label_set_refuses_other_labels_and_empty_classes(run):
    assert "line 3: unknown label '7'" in run(CLEAN.replace("7,2", "7,7"), "--label-set", "updrs")[1]
    assert "no training walk has the class '1', '3'" in run(CLEAN, "--label-set", "updrs")[1]


def test_each_walk_that_is_left_out_is_named_with_its_reason(run, source, straight, tmp_path):
    np.save(source / "short.npy", straight[:10])
    np.save(source / "flat.npy", straight[..., :2])
    np.save(source / "lost.npy", np.where(np.arange(90)[:, None, None] % 20 < 10, np.nan, straight))
    np.save(source / "extra.npy", straight)
    np.save(source / "blank.npy", straight)
    (source / "broken.npy").write_bytes((source / "a.npy").read_bytes()[:500])
    (source / "prose.csv").write_text("no motion here")
    (source / "a.txt").write_text("notes on a")
    listed = "".join(f"{name},007,0,train\n" for name in ("short", "flat", "lost", "broken", "prose"))
    status, printed = run(CLEAN + listed + "blank,007,#N/A,train\n")
    assert status == 0
    assert facts(tmp_path / "out") == FACTS
    with (tmp_path / "out" / "prepare.csv").open() as file:
        reasons = {row["file"]: row["reason"] for row in csv.DictReader(file) if row["status"] == "left out"}
    expected = {
        "short.npy": "too short",
        "flat.npy": "(90, 22, 2)",
        "lost.npy": "beyond repair",
        "extra.npy": "not in the label table",
        "blank.npy": "no label",
        "broken.npy": "cannot be read",
        "prose.csv": "no recording",
    }
    assert reasons.keys() == expected.keys()
    for name, reason in expected.items():
        assert reason in reasons[name]
        assert f"{name}: {reasons[name]}" in printed
    assert "No val walk has the class 0" in printed


def test_an_existing_output_is_left_alone(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "thesis.txt").write_text("mine")
    assert "already exists" in run(CLEAN)[1]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["thesis.txt"]


def test_without_participants_the_summary_warns_of_overlap(run, tmp_path):
    assert "people may overlap" in run("walk,label\na,Limp\nb,limp\n003,LIMP\nd,normal\n")[1]
    data = load_dataset(tmp_path / "out")
    assert data.people_may_overlap
    assert (data.labels.names, data.labels.healthy) == (["limp", "normal"], "normal")
    assert data["d"].split == "train"


def test_labels_from_folders_and_names(imported, source, straight):
    for label in ("normal", "stiff_leg"):
        (source / label).mkdir()
        for person in ("p1", "p2", "p3"):
            np.save(source / label / f"{person}_take_1.npy", retake(straight[:40], list(person.encode())))
    data = imported(fps=30, labels_from="{label}/{participant}_*")
    assert Counter(walk.split for walk in data) == {"train": 2, "val": 2, "test": 2}
    assert (data["stiff_leg_p2_take_1"].label, data["stiff_leg_p2_take_1"].participant) == ("stiff_leg", "p2")
    assert imported(fps=30, labels_from="folder").labels.names == ["normal", "stiff_leg"]
    assert imported(fps=30, labels_from="*_{label}.npy").labels.names == ["take_1"]
    assert imported(fps=30).labels.names == []
    with pytest.raises(GaitError, match="does not fit"):
        imported(fps=30, labels_from="walk-{label}")


def test_a_name_that_two_files_share_needs_its_folder(run, source, straight, tmp_path):
    (source / "again").mkdir()
    np.save(source / "again" / "a.npy", straight)
    assert "could be a.npy or again/a.npy" in run(CLEAN)[1]
    assert run(CLEAN + "again/a,007,2,train\n")[0] == 0
    assert ("again_a", "007", "2", "train") in facts(tmp_path / "out")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([None, *"abcdefghij"]), st.sampled_from("0123"))), st.integers(0, 9))
def test_splits_keep_people_apart_and_every_class_in_training(walks, seed):
    people, labels = [person for person, _ in walks], [label for _, label in walks]
    splits = assign_splits(people, labels, seed)
    assert splits == assign_splits(people, labels, seed)
    homes = {(person, split) for person, split in zip(people, splits, strict=True) if person}
    assert len(homes) == len({person for person, _ in homes})
    assert {label for label, split in zip(labels, splits, strict=True) if split == "train"} == set(labels)
