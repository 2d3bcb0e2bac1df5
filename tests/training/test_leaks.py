"""Nothing that is made from a held-out person reaches training or a score unnoticed."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import gaitgen_ext as gg
from gaitgen_ext.data.dataset import training_rate
from gaitgen_ext.data.provenance import Seen, Trace
from gaitgen_ext.data.simulator import Cohort, Take, simulate_dataset
from gaitgen_ext.motion.features import CONTACTS
from gaitgen_ext.motion.gait import gait_features
from gaitgen_ext.runs.leaks import made_from, refuse_leakage, refuse_overlap
from gaitgen_ext.runs.run import RunInfo

QUICK = {"preset": "tiny", "steps": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def run(tiny_run):
    return gg.load(tiny_run, "cpu")


@pytest.fixture(scope="module")
def held(cohort):
    return cohort.split("test")[-1]


@pytest.fixture(scope="module")
def knows_everyone(cohort, tmp_path_factory):
    everyone = replace(cohort, records=tuple(replace(record, split="train") for record in cohort.records))
    folder = tmp_path_factory.mktemp("everyone") / "run"
    gg.train(everyone, folder, **QUICK)
    return folder


@pytest.fixture
def pool(cohort, tmp_path):
    """A folder that holds the dataset, for `prepare` to merge with what else is put there."""
    shutil.copytree(cohort.root, tmp_path / "pool" / "real")
    return tmp_path / "pool"


@pytest.mark.parametrize(
    "line",
    [
        "mix {run} --motion {held} --pathology {own}",
        "mix {run} --motion {own} --pathology {held} --format bvh",
        "edit {run} --walk {held} --label 1",
        "edit {run} --walk {held} --frames 8 20 --format smpl --plant-feet",
        "generate {everyone} --label 2 --seconds 2",
        "generate {everyone} --label 2 --seconds 2 --format smpl",
    ],
)
def test_what_is_made_from_a_test_person_cannot_be_merged(
    line, tiny_run, knows_everyone, cohort, held, pool, cli, refused
):
    own = cohort.split("train")[-1]
    paths = {
        "run": tiny_run,
        "everyone": knows_everyone,
        "held": cohort.root / held.name,
        "own": cohort.root / own.name,
    }
    assert cli(*(word.format(**paths) for word in line.split()), "--out", pool / "made")[0] == 0
    said = refused("prepare", pool, "--out", pool.parent / "merged")
    assert held.participant in said and "was made from them" in said


def test_what_is_made_from_training_people_merges_and_trains(tiny_run, cohort, pool, cli, tmp_path):
    first, second = (cohort.root / cohort.split("train")[at].name for at in (0, -1))
    assert cli("mix", tiny_run, "--motion", first, "--pathology", second, "--out", pool / "mixed")[0] == 0
    assert cli("generate", tiny_run, "--label", 3, "--format", "smpl", "--out", pool / "files")[0] == 0
    merged = gg.prepare(pool, tmp_path / "merged")
    assert (len(merged), sum(walk.synthetic for walk in merged), merged.labels) == (len(cohort) + 2, 2, cohort.labels)
    refuse_leakage(gg.train(merged, tmp_path / "run", **QUICK), cohort.split("test"), "the test split")


def test_training_refuses_a_decoded_test_walk_and_so_does_a_later_score(run, cohort, held, refused, tmp_path):
    copy = replace(run.decode(run.encode(held)), name="copy")
    both = gg.write_dataset(tmp_path / "both", [*cohort, copy], cohort.labels)
    assert "the training walk copy was made from" in refused("train", "--data", both.root, "--out", tmp_path / "no")
    assert not (tmp_path / "no").exists()

    gg.train(both.split("train"), tmp_path / "run", **QUICK)
    for number, source in enumerate([{"init": tmp_path / "run"}, {"tokenizer": tmp_path / "run"}]):
        gg.train(cohort, tmp_path / f"heir{number}", **QUICK, **source)
    for name in ("run", "heir0", "heir1"):
        said = refused("evaluate", tmp_path / name, "--data", cohort.root, "--out", tmp_path / "report")
        assert f"trained on {held.participant}" in said


def test_extra_healthy_walks_may_not_show_or_stem_from_a_test_person(run, cohort, held, tmp_path):
    stranger = simulate_dataset(tmp_path / "other", people=1, walks_per_class=1, cohort=Cohort(name="other"))[0]
    leaks = [replace(stranger, participant=held.participant.upper()), replace(held, participant=None, label="0")]
    for number, walk in enumerate([*leaks, run.relabel(held, "0")]):
        extra = gg.write_dataset(tmp_path / str(number), [replace(walk, split="train")], cohort.labels)
        with pytest.raises(gg.GaitError, match="who is held out"):
            gg.train(cohort, tmp_path / "run", healthy_data=extra, **QUICK)


def test_a_recording_is_known_under_any_name_cut_and_rate(run, cohort, held):
    own = replace(cohort.split("train")[0], name="renamed", participant=None)
    cut = gg.Walk.from_joints("renamed", own.joints[17:50], own.fps, "upstream")
    for copy in (own, cut, own.at_rate(20)):
        with pytest.raises(gg.GaitError, match="trained on the recording renamed"):
            refuse_leakage(run, [held, copy], "the test walks")
    refuse_leakage(run, [replace(walk, participant=None) for walk in cohort.split("test")], "the test walks")
    assert made_from([run.mix(held, held)], [replace(held, participant=None)]) == [f"the recording {held.name}"]


@pytest.mark.parametrize("resample", [None, 25])
def test_a_loose_donor_is_known_as_the_datasets_recording(resample, run, tmp_path):
    np.savez(tmp_path / "trial.npz", joints=Take(frames=200, fps=100).walk(0, "trial").joints, fps=100)
    data = gg.prepare(tmp_path / "trial.npz", tmp_path / "data", resample=resample)
    donor = replace(gg.read_walk(tmp_path / "trial.npz", rate=run.fps), label="0")
    assert made_from([run.relabel(donor, "2")], data) == ["the recording trial"]


def test_a_run_trained_on_many_mixes_passes_on_one_trace_for_each_run(run, cohort, tmp_path):
    own = list(cohort.split("train"))
    mixes = gg.write_dataset(tmp_path / "mixes", run.mix_all(own, own[::-1]), cohort.labels)
    (walk,) = gg.train(mixes, tmp_path / "run", **QUICK).generate("1", seconds=0.2)
    assert len(walk.made_from) == 1 and made_from([walk], own[:1]) == [own[0].participant]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 40), st.integers(31, 34), st.floats(-180, 180), st.floats(0.8, 1.2))
def test_any_walk_sized_cut_of_a_recording_is_known(cohort, start, frames, heading, size):
    whole = gg.Walk.from_joints("whole", cohort[0].joints, 25)
    turn = Rotation.from_euler("y", heading, degrees=True).as_matrix()
    cut = gg.Walk.from_joints("cut", size * cohort[0].joints[start : start + frames] @ turn + 3, 25)
    assert made_from([whole], [cut]) and made_from([cut], [whole]) and not made_from([cut], [cohort[1]])


def test_a_pose_that_is_held_still_is_nobodys_recording(cohort):
    still = np.repeat(cohort[0].features[:1], 40, axis=0)
    first, second = (replace(cohort[at], features=np.concatenate([still, cohort[at].features[9:]])) for at in (1, -1))
    refuse_overlap([first], [second])


@pytest.mark.parametrize("old", [False, True], ids=["new", "format 1"])
@pytest.mark.parametrize(
    ("trained", "asked", "same"),
    [
        ("p01", "P01", True),
        ("PDx07", "pdx7", True),
        ("007", "7", True),
        ("4", "004", True),
        ("Zoe\u0308", "ZO\xcb", True),
        ("Marie-Claire", "marie-claire", True),
        ("004", "PD-GaM::4", True),
        ("p01", "p10", False),
        ("p1", "p11", False),
        ("BMCLab::4", "PD-GaM::004", False),
    ],
)
def test_a_person_is_known_in_any_spelling(trained, asked, same, old, run):
    hashed = {"salt": [hashlib.sha256(f"salt\0{trained}".encode()).hexdigest()]}
    known = {"participants": hashed} if old else {"trained_on": [Trace.of([trained], salt="salt").model_dump()]}
    info = RunInfo.parse(run.info.model_dump() | {"trained_on": []} | known, "run.json")
    assert Seen(info.traces).has_person(asked) == same


def test_mixes_and_edits_stored_without_traces_are_known_by_their_donors_names(run, cohort, held, tmp_path):
    own = cohort.split("train")[0]
    made = [run.mix(own, held), run.relabel(held, "1"), run.regenerate(held, 0, 8), run.mix(own, own)]
    stored = gg.write_dataset(tmp_path, [replace(walk, made_from=()) for walk in made], cohort.labels)
    assert [bool(made_from([walk], cohort.split("test"))) for walk in stored] == [True, True, True, False]


def test_generated_walks_name_nobody_and_share_one_record(run, cohort, tmp_path):
    walks = run.generate("1", count=20, seconds=0.2)
    few, many = (gg.write_dataset(tmp_path / str(n), walks[:n], run.labels).root / "dataset.json" for n in (10, 20))
    assert many.stat().st_size - few.stat().st_size < 10 * 120
    assert not any(record.participant in many.read_text() for record in cohort.records)
    assert made_from(gg.load_dataset(many.parent), cohort) == list(
        dict.fromkeys(w.participant for w in cohort.split("train"))
    )


@pytest.mark.parametrize("format", ["bvh", "smpl"])
@pytest.mark.parametrize("table", ["written", "unnamed", "own", "stored without provenance"])
def test_exported_walks_come_back_synthetic(format, table, tiny_run, cohort, cli, tmp_path):
    files = tmp_path / "files"
    request = ["--label", 1, "--count", 3, "--seconds", 2, "--format", format, "--plant-feet"]
    assert cli("generate", tiny_run, *request, "--out", files)[0] == 0
    if table == "own":
        (files / "labels.csv").write_text("walk,label,split\n1_00000,a,test\n1_00001,a,\n1_00002,a,train\n")
    if table == "stored without provenance":
        (files / "made_from.json").unlink()
    data = gg.prepare(files, tmp_path / "data", None if table == "unnamed" else files / "labels.csv")
    assert {(walk.synthetic, walk.split, walk.label) for walk in data} == {
        (True, "train", "a" if table == "own" else "1")
    }
    assert (data.source, data.simulated) == ("generated", True)
    assert bool(made_from(data, cohort.split("train"))) == (table != "stored without provenance")


def test_an_exported_recording_is_known_under_another_id(run, cohort, tmp_path):
    (file,) = gg.export(cohort.split("train")[:1], tmp_path / "files", "smpl")
    (tmp_path / "mine.csv").write_text(f"walk,label,participant\n{file.stem},0,stranger\n")
    again = gg.prepare(tmp_path / "files", tmp_path / "again", tmp_path / "mine.csv")
    with pytest.raises(gg.GaitError, match="trained on the recording"):
        refuse_leakage(run, again, "the test walks")


def test_an_smpl_file_stays_synthetic_wherever_it_is_moved(run, held, tmp_path):
    (file,) = gg.export([replace(held, synthetic=True)], tmp_path / "files", "smpl")
    assert gg.read_walk(file.rename(tmp_path / "moved.npz")).synthetic


def test_people_behind_generated_files_are_not_dealt_to_test(run, cohort, tmp_path):
    (tmp_path / "source").mkdir()
    rows = ["walk,participant,label", "made,,0"]
    for walk in cohort.where(lambda record: record.name.endswith("score0_01")):
        np.save(tmp_path / "source" / f"{walk.name}.npy", walk.joints)
        rows.append(f"{walk.name},{walk.participant},0")
    made = replace(cohort[1], name="made", participant=None, synthetic=True, made_from=run.info.traces)
    gg.export([made], tmp_path / "source" / "files", "smpl")
    (tmp_path / "table.csv").write_text("\n".join(rows))
    for seed in range(3):
        data = gg.prepare(tmp_path / "source", tmp_path / str(seed), tmp_path / "table.csv", fps=25, seed=seed)
        assert data.split("test") and not any(run.trained_on(walk.participant) for walk in data.split("test"))


def test_fast_recordings_are_trained_at_30_fps_and_accepted_as_they_are(cli, tmp_path):
    data = simulate_dataset(
        tmp_path / "data", people=3, walks_per_class=1, cohort=Cohort(fps=150, classes=(0, 2), noise=0)
    )
    command = ["train", "--data", data.root, "--preset", "tiny", "--steps", 1, "--out", tmp_path / "run"]
    status, printed = cli(*command)
    assert status == 0 and "trained on at 30 fps" in printed
    assert "Labels: 0 < 2 (ordered); healthy class 0; mirrored in training" in printed
    recorded = json.loads((tmp_path / "run" / "run.json").read_text())
    assert cli(*command)[0] == 0
    assert json.loads((tmp_path / "run" / "run.json").read_text())["info"] == recorded["info"]

    run, fast, slow = gg.load(tmp_path / "run", "cpu"), data[0], data.at_rate(30)[0]
    assert [len(walk.features) for walk in data.at_rate(30)] == [r.frames for r in data.at_rate(30).records]
    assert fast.features[:, CONTACTS].mean() == 1 and 0.4 < slow.features[:, CONTACTS].mean() < 0.8
    before, after = (gait_features(walk.joints, walk.fps) for walk in (fast, slow))
    assert after["speed"] == pytest.approx(before["speed"], rel=0.02)
    for made in (run.mix(fast, data[1]), run.relabel(fast, "2"), run.decode(run.encode(fast))):
        assert (made.fps, len(made.features)) == (30, len(fast.features) // 5)
    start, stop = run.regenerate(fast, 105, 195).notes["frames"]
    assert 21 - 5 <= start <= 21 and 39 <= stop <= 39 + 5  # a token is an eighth of a stride, here 4.1 frames
    with pytest.raises(gg.GaitError, match="trained on the recording"):
        refuse_leakage(run, [replace(data.split("train")[0], participant=None)], "the test walks")


def test_a_run_that_was_started_at_a_high_rate_keeps_it():
    rates = [(60, None), (100, None), (150, 150), (150, 25), (25, 30)]
    assert [training_rate(*pair) for pair in rates] == [60, 30, 150, 25, 25]
