from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.experiments.measure import measure, measure_agreement


def dataset(folder, walks):
    return gg.write_dataset(folder, walks, gg.LabelSet.load("updrs"), source="recorded")


def test_metres_are_the_persons_own(cli, tmp_path):
    takes = {"small": Take(person=Person(size=0.7)), "=tall": Take(person=Person(size=1.2))}
    walks = [take.walk(1, name) for name, take in takes.items()]
    dataset(tmp_path / "data", [*walks, replace(walks[0], name="made", synthetic=True)])
    assert cli("measure", tmp_path / "data", "--out", tmp_path / "table.csv")[0] == 0
    table = pd.read_csv(tmp_path / "table.csv")
    assert table.walk.tolist() == ["small", "'=tall", "made"]
    assert table.origin.tolist() == ["recorded", "recorded", "generated"]
    assert table.speed_m_s[:2].tolist() == pytest.approx([take.truth(1)["speed"] for take in takes.values()], rel=0.01)
    assert table.speed.tolist() == pytest.approx([table.speed[0]] * 3)
    assert np.isnan(table.speed_m_s[2])


def test_walks_that_cannot_be_measured_are_named(cli, tmp_path):
    joints = Take().joints(0)
    still = gg.Walk.from_joints("still", joints[[0] * 60], 25, label="3")
    dataset(tmp_path / "data", [still, gg.Walk.from_joints("back", np.concatenate([joints, joints[::-1]]), 25)])
    _, printed = cli("measure", tmp_path / "data", "--out", tmp_path / "table.csv")
    assert "Class 3: 1 of 1 walks have no step to measure (still)" in printed
    assert "cuts the turns out: back" in printed
    row = pd.read_csv(tmp_path / "table.csv", keep_default_na=False).iloc[0]
    assert (row.strikes, row.speed, row.cadence) == (0, "", "")


def test_agreement_finds_a_camera_that_overestimates_size(cli, cohort, tmp_path):
    walks = list(cohort[:16])
    video = dataset(tmp_path / "video", [replace(walk, scale=1.1 * walk.scale) for walk in walks[::-1]])
    status, printed = cli("measure", video.root, "--against", cohort.root, "--out", tmp_path / "agreement.csv")
    assert status == 0
    assert "and 27 more" in printed
    table = pd.read_csv(tmp_path / "agreement.csv", index_col="feature")
    assert table.loc["speed", ["pairs", "icc", "bias"]].tolist() == pytest.approx([16, 1, 0])
    speed = table.loc["speed_m_s"]
    assert speed.bias == pytest.approx(0.1 * measure(cohort[:16]).speed_m_s.mean(), rel=1e-3)
    assert 0 < speed.limit_low < speed.bias < speed.limit_high
    assert speed.icc_low < speed.icc < speed.icc_high < 1


def test_repeating_each_persons_walk_does_not_narrow_the_interval_of_agreement(cohort, tmp_path):
    walks = list({walk.participant: walk for walk in cohort}.values())
    errors = np.random.default_rng(0).uniform(0.8, 1.2, len(walks))

    def interval(takes):
        true = [replace(walk, name=f"{walk.name}-{take}") for take in range(takes) for walk in walks]
        seen = [
            replace(walk, scale=error * walk.scale) for walk, error in zip(true, np.tile(errors, takes), strict=True)
        ]
        table = measure_agreement(dataset(tmp_path / f"a{takes}", seen), dataset(tmp_path / f"b{takes}", true))
        speed = table.set_index("feature").loc["speed_m_s"]
        return speed.icc_high - speed.icc_low

    assert interval(9) > 0.8 * interval(1) > 0  # over walks, it would be a third as wide


def test_refusals(cli, cohort, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    status, printed = cli("measure", cohort.root, "--out", tmp_path / "mine.csv")
    assert (status, "already exists" in printed, (tmp_path / "mine.csv").read_text()) == (1, True, "mine")
    other = dataset(tmp_path / "other", [Take().walk(0)])
    status, printed = cli("measure", cohort.root, "--against", other.root, "--out", tmp_path / "new.csv")
    assert (status, "share 0 walk names" in printed) == (1, True)


def test_real_kinect_walks(cli, real_data, tmp_path):
    (tmp_path / "walks").mkdir()
    for path in (real_data / "gist" / "walks").glob("p0?_*_01_s3.npy"):
        (tmp_path / "walks" / path.name).write_bytes(path.read_bytes())
    assert cli("prepare", tmp_path / "walks", "--out", tmp_path / "data", "--fps", 30)[0] == 0
    table = measure(tmp_path / "data")
    assert len(table) == 48
    assert (table.strikes >= 3).all()
    normal, limping = (table[table.walk.str.contains(name)] for name in ("normal", "antalgic"))
    assert 95 < normal.cadence.median() < 120
    assert 0.9 < normal.speed_m_s.median() < 1.4
    assert limping.step_length_asymmetry.abs().median() > 3 * normal.step_length_asymmetry.abs().median()


def test_real_parkinsonian_walks(cli, real_data, tmp_path):
    pytest.importorskip("ezc3d")
    assert cli("prepare", real_data / "c3d", "--out", tmp_path / "data")[0] == 0
    # The first person halts after five seconds, and averages 0.42 m/s only with that halt.
    paces = [np.hypot(*walk.joints[750, 0, ::2]) * walk.scale / 5 for walk in gg.load_dataset(tmp_path / "data")]
    assert measure(tmp_path / "data").speed_m_s[:2].tolist() == pytest.approx([paces[0], 0.34], rel=0.07)


@pytest.mark.parametrize("severity", [0, 2])
def test_a_step_in_metres_reaches_from_footprint_to_footprint(tmp_path, severity):
    take = Take(person=Person(size=1.1))
    (row,) = measure(dataset(tmp_path / "data", [take.walk(severity)])).itertuples()
    assert row.step_length_m == pytest.approx(take.truth(severity)["step_length"], rel=0.01)
    assert row.step_length * row.leg_length_m < row.step_length_m


@pytest.fixture
def lab(real_data, tmp_path_factory):
    """The measures of one file from a laboratory or a video tool, a row for each walk in it."""

    def run(name, **options):
        if name.endswith(".c3d"):
            pytest.importorskip("ezc3d")
        return measure(gg.prepare(real_data / "labs" / name, tmp_path_factory.mktemp("lab"), **options))

    return run


def test_a_sloping_floor_does_not_add_to_foot_lift(lab):
    (row,) = lab("opencap_walk.trc").itertuples()
    assert 0.13 < row.foot_lift < 0.22
    assert row.cadence == pytest.approx(109, rel=0.03)


def test_a_walk_from_video_that_ends_standing_has_three_steps(lab):
    (row,) = lab("asap_walk2.npz").itertuples()
    assert row.step_length_m == pytest.approx(0.68, rel=0.05)
    assert row.step_length_asymmetry == pytest.approx(0.25, abs=0.05)


def test_steps_agree_with_a_laboratorys(lab):
    assert lab("events_1.c3d").step_length_m[0] == pytest.approx(0.625, rel=0.05)
    assert lab("helen_hayes.c3d").speed_m_s[0] == pytest.approx(1.46, rel=0.03)
    fast, slow = (lab("events_2.c3d", resample=fps).step_time_asymmetry[0] for fps in (100, 20))
    assert slow == pytest.approx(fast, abs=0.015)
    assert abs(fast) < 0.04


def test_a_walk_there_and_backwards_is_cut_in_two(lab):
    there, back = lab("xsens_back_and_forth.bvh", cut_turns=True).itertuples()
    assert there.speed_m_s == pytest.approx(1.3, rel=0.15)
    assert min(there.straightness, back.straightness) > 0.95
    assert back.speed_m_s < lab("xsens_back_and_forth.bvh").speed_m_s[0] < there.speed_m_s
