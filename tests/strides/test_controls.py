"""`speed`, `cadence`, `turn` and `mirror`, as measured on the joints that come back."""

import numpy as np
import pytest
from walking import measured, turn_rate

import gaitgen_ext as gg
from gaitgen_ext.motion.gait import straightness

REQUESTS = [
    (0, {"speed": 1.05}),
    (0, {"speed": 1.15}),
    (0, {"cadence": 105}),
    (0, {"speed": 1.05, "cadence": 116}),
    (2, {"speed": 0.7}),
    (2, {"cadence": 126}),
    (1.5, {"speed": 0.85, "cadence": 112}),
]


@pytest.mark.parametrize(("label", "asked"), REQUESTS, ids=str)
def test_speed_and_cadence_are_met_by_every_walk(run, label, asked, caplog):
    for walk in run.generate(label, count=6, **asked):
        assert {name: measured(walk)[name] for name in asked} == pytest.approx(asked, rel=0.05)
        assert asked.items() <= walk.notes.items()
    assert "outside" not in caplog.text


@pytest.mark.parametrize(("label", "asked"), [(0, 1.15), (2, 0.7)])
def test_a_walk_gives_its_speed_back_but_claims_no_persons_size(run, label, asked):
    walks = run.generate(label, count=3, speed=asked)
    for walk in walks:
        travelled = np.hypot(*walk.joints[-1, 0, ::2]) * walk.fps / (len(walk.joints) - 1)
        assert [walk.speed, walk.speed] == pytest.approx([asked, travelled], rel=0.05)
    assert gg.measure(walks).speed_m_s.isna().all()


def test_in_a_class_that_freezes_the_typical_walk_meets_them(run):
    """Ragged freezes scatter single walks by a fifth, so this takes many. The two requests lie 27% apart."""
    for speed in (0.55, 0.7):
        found = [measured(walk) for walk in run.generate(3, count=48, speed=speed, cadence=122)]
        assert np.median([one["speed"] for one in found]) == pytest.approx(speed, rel=0.08)
        assert np.median([one["cadence"] for one in found]) == pytest.approx(122, rel=0.05)


def test_a_healthy_control_can_match_a_patients_speed_and_is_told_that_it_is_slow(run, caplog):
    for found in map(measured, run.generate(0, count=4, speed=0.7)):
        assert found["speed"] == pytest.approx(0.7, rel=0.05)
        assert (
            found["cadence"] < 100 and found["stoop"] < np.mean([measured(w)["stoop"] for w in run.generate(2)]) - 0.05
        )
    assert "speed of 0.7 m/s is outside" in caplog.text


def test_the_command_obeys_all_controls_at_once(folder, cli, tmp_path):
    asked = ["--speed", 0.9, "--cadence", 112, "--turn", -20, "--mirror", "--seconds", 8, "--count", 3]
    status, printed = cli("generate", folder, "--label", 1, *asked, "--out", tmp_path / "walks")
    assert status == 0 and "turn of -20 degrees/s is outside" in printed
    for walk in gg.load_dataset(tmp_path / "walks"):
        assert (measured(walk)["speed"], measured(walk)["cadence"]) == pytest.approx((0.9, 112), rel=0.05)
        assert turn_rate(walk) == pytest.approx(-20, rel=0.05)
        assert walk.notes == {"speed": 0.9, "cadence": 112, "turn": -20, "mirror": True}


@pytest.mark.parametrize(
    ("flag", "value"), [("speed", 0), ("speed", 9), ("speed", "nan"), ("cadence", -100), ("turn", 500), ("turn", "inf")]
)
def test_an_impossible_request_is_refused(folder, refused, flag, value, tmp_path):
    assert flag in refused("generate", folder, "--label", 1, f"--{flag}={value}", "--out", tmp_path / "walks")
    assert not list(tmp_path.iterdir())


def test_a_model_that_cannot_obey_says_so(cohort, refused, tmp_path):
    run = gg.train(cohort.split("train")[:8], tmp_path / "run", "momask", "tiny", steps=1)
    for name in ("speed", "cadence", "turn"):
        said = refused("generate", tmp_path / "run", "--label", 1, f"--{name}", 20, "--out", tmp_path / "walks")
        assert f"momask run cannot obey a {name}" in said
    plain, mirrored = (run.generate(1, mirror=mirror)[0].joints for mirror in (False, True))
    np.testing.assert_allclose(mirrored[:, 0], plain[:, 0] * (-1, 1, 1), atol=1e-3)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turn", [-30, 10])
def test_a_turn_has_the_rate_and_the_direction(run, turn, mirror):
    for walk in run.generate(1, count=2, seconds=8, turn=turn, mirror=mirror):
        assert turn_rate(walk) == pytest.approx(turn, rel=0.05)
        left = walk.joints[0, 1] - walk.joints[0, 2]  # from the right hip to the left
        assert np.sign((walk.joints[100, 0] - walk.joints[0, 0]) @ left) == np.sign(turn)


def test_without_a_turn_thirty_seconds_are_straight(run):
    assert min(straightness(walk.joints, 25) for walk in run.sample([0, 1, 2, 3], [750] * 4)) > 0.98


def test_a_mirror_image_limps_on_the_other_side(run):
    plain, mirrored = (
        np.array([measured(walk)["step_time_asymmetry"] for walk in run.generate(2, 12, 6, mirror=mirror)])
        for mirror in (False, True)
    )
    assert np.abs(plain).mean() > 0.05
    np.testing.assert_allclose(mirrored, -plain, atol=0.005)
