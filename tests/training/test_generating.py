"""`generate`, `mix` and `edit`. What needs a model that walks shares one short training on the simulator."""

from dataclasses import replace

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.motion import skeleton
from gaitgen_ext.motion.features import POSITIONS
from gaitgen_ext.motion.gait import gait_features


@pytest.fixture(scope="module")
def run(tiny_run):
    return gg.load(tiny_run, "cpu", {"precision": "fp32"})


@pytest.fixture(scope="module")
def walker(walker_folder):
    return gg.load(walker_folder, "cpu")


def test_a_walk_depends_on_its_seed_and_place_but_not_on_its_batch(run):
    many = run.generate(2, count=35, seconds=1.3, seed=4)
    np.testing.assert_allclose(run.generate("2.0", seconds=1.3, seed=4)[0].joints, many[0].joints, atol=1e-4)
    _, beside, _ = run.sample([0, 2, 1.5], [400, 32, 2], seed=4)
    np.testing.assert_allclose(beside.joints, many[1].joints, atol=1e-4)
    others = [*many, *run.generate(2, seconds=1.3, seed=5)]
    assert len({walk.features.tobytes() for walk in others}) == 36 and len({walk.name for walk in many}) == 35


@pytest.mark.parametrize("sampler", [{}, {"refresh_at": [1], "steps": 6, "guidance": 2}])
def test_walks_that_are_sampled_in_parts_come_back_in_their_order(tiny_run, monkeypatch, sampler):
    run, asked = gg.load(tiny_run, "cpu", {"precision": "fp32", "sampler": sampler}), ([3, 0, 1, 2], [90, 30, 200, 50])
    together = list(run.sample(*asked))
    monkeypatch.setattr("gaitgen_ext.models.masked._CPU_VALUES", 1)
    for alone, wanted in zip(run.sample(*asked), together, strict=True):
        np.testing.assert_allclose(alone.joints, wanted.joints, atol=1e-4)


def test_encoding_does_not_depend_on_the_batch_or_the_hip_order(run, cohort):
    walks = list(cohort[:6])
    for walk, together in zip(walks, run.encode_all(walks), strict=True):
        for alone in (run.encode(walk), run.encode(walk.with_hip_order("upstream"))):
            np.testing.assert_allclose(alone.motion, together.motion, atol=1e-4)
        assert together.motion.dtype == together.pathology.dtype == np.float32
        strides = (
            len(walk.features)
            / walk.fps
            * Take.parse(walk.notes["take"], "").truth(walk.notes["severity"])["cadence"]
            / 120
        )
        assert len(together.motion) == len(together.pathology) == pytest.approx(8 * strides, abs=1.5)
        assert together.pathology.any() == (walk.label != "0")


def test_the_command_writes_what_the_api_returns(run, tiny_run, cli, tmp_path):
    asked = [
        "generate",
        tiny_run,
        "--device",
        "cpu",
        "--set",
        "precision=fp32",
        "--label",
        0,
        "--label",
        1.75,
        "--seed",
        3,
    ]
    assert cli(*asked, "--count", 2, "--seconds", 60, "--out", tmp_path / "walks")[0] == 0
    data = gg.load_dataset(tmp_path / "walks")
    for walk, wanted in zip(data, run.sample([0, 0, 1.75, 1.75], [1500] * 4, seed=3), strict=True):
        np.testing.assert_array_equal(walk.features, wanted.features)
        assert walk.joints.shape == (1500, 22, 3) and walk.synthetic and walk.participant is None
    assert (data[3].label, data[3].notes, data.source, data.simulated) == ("2", {"severity": 1.75}, "generated", True)
    assert cli(*asked, "--format", "bvh", "--out", tmp_path / "bvh")[0] == 0
    assert ["Frames: 100" in file.read_text() for file in (tmp_path / "bvh").glob("*.bvh")] == [True, True]


def test_a_mix_is_as_long_as_its_motion_and_records_its_donors(run, tiny_run, cli, cohort, tmp_path):
    a = Take(frames=61).walk(0, "a")
    for frames in (30, 150):
        mixed = run.mix(motion=a, pathology=Take(frames=frames).walk(3, "b"), alpha=1.5)
        assert (len(mixed.features), mixed.label, mixed.notes) == (
            61,
            "3",
            {"motion": "a", "pathology": "b", "alpha": 1.5},
        )
    # The label is the pathology donor's, and decides how much foot sliding is left in.
    plain = run.decode(replace(run.encode(a), label="3"))
    np.testing.assert_allclose(run.mix(a, cohort[-1], alpha=0).features, plain.features, atol=1e-5)
    (kept,) = run.mix_all([cohort[-1]], [a], keep=0.5)
    halved = run.decode(replace(run.encode(cohort[-1]), label="0"), alpha=0.5)
    np.testing.assert_allclose(kept.features, halved.features, atol=1e-5)
    with pytest.raises(gg.GaitError, match="one for each of the 1 walks"):
        run.mix_all([a], [a], alpha=[1, 2])

    np.save(tmp_path / "loose.npy", a.joints)
    donors = ["--motion", tmp_path / "loose.npy", "--pathology", cohort.root / cohort[-1].name]
    status, printed = cli("mix", tiny_run, *donors, "--out", tmp_path / "mixed")
    assert status == 0 and "loose has no label; the run reads it as" in printed
    assert [(len(walk.features), walk.label) for walk in gg.load_dataset(tmp_path / "mixed")] == [(60, "3")]


def test_the_edit_command_reports_the_range_that_it_used(tiny_run, cli, tmp_path):
    data = gg.write_dataset(tmp_path / "data", [Take(frames=121).walk(1, "a")], gg.LabelSet.infer("1"))
    asked = ["edit", tiny_run, "--walk", data.root / "a"]
    _, printed = cli(*asked, "--frames", 41, 80, "--out", tmp_path / "range")
    assert cli(*asked, "--label", 3, "--out", tmp_path / "worse")[0] == 0
    edited, worse = (gg.load_dataset(tmp_path / name)[0] for name in ("range", "worse"))
    start, stop = edited.notes["frames"]
    assert 41 - 4 <= start <= 41 and 80 <= stop <= 80 + 4  # a token is an eighth of a stride, here 3.4 frames
    assert f"frames {start} to {stop - 1} were generated anew" in printed and (edited.label, worse.label) == ("1", "3")
    assert len(edited.features) == len(worse.features) == 121


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("generate --label lurch", "unknown label 'lurch'"),
        ("generate --label 3.5", "severities run from 0 to 3"),
        ("generate --label 1 --count 0", "not a whole number above 0"),
        ("generate --label 1 --seconds 0.01", "less than 2 frames"),
        ("generate --label 1 --set sampler.step=1", "Did you mean 'steps'"),
        ("generate --label 1 --set tokenizer.width=24", "does not fit the config"),
        ("generate --label 1 --mesh", "--format"),
        ("mix --motion WALK --pathology absent.npy", "absent.npy"),
        ("mix --motion WALK --pathology WALK --alpha 1e300", "far out of range"),
        ("edit --walk WALK --frames 50 9000", "not a range within"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_bad_request_gets_one_message_and_leaves_nothing(line, said, tiny_run, cohort, refused, tmp_path):
    name, *flags = (cohort.root / cohort[-1].name if word == "WALK" else word for word in line.split())
    assert said in refused(name, tiny_run, *flags, "--out", tmp_path / "out") and not list(tmp_path.iterdir())


def test_the_api_refuses_what_the_command_would(run, cohort):
    for call, said in [
        (lambda: run.generate(1, count=0), "at least 1"),
        (lambda: run.generate(1, seed=-1), "seed"),
        (lambda: run.sample([1, 2], [40]), "each label needs a length"),
        (lambda: run.encode(replace(cohort[0], label="lurch")), "unknown label"),
    ]:
        with pytest.raises(gg.GaitError, match=said):
            call()


def test_signs_follow_the_severity_also_between_scores(walker):
    def mean_features(label):
        measured = [gait_features(walk.joints, walk.fps) for walk in walker.generate(label, count=12)]
        return [np.nanmean([one[name] for one in measured]) for name in ("speed", "step_length", "arm_swing", "stoop")]

    table = np.array([mean_features(label) for label in (0, 1, 1.5, 2, 3)])
    assert (np.diff(table[[0, 1, 3, 4]], axis=0) * [-1, -1, -1, 1] > 0).all(), table
    assert (np.diff(table[1:4, [0, 3]], axis=0) * [-1, 1] > 0).all(), table


def test_thirty_seconds_come_back_without_a_jump_at_the_seams(walker, monkeypatch):
    """A seam is where one window of tokens ends. It must not show among the same places of the other strides."""
    sample, drawn = walker.model._sample, []

    def counted(labels, windows, rngs):
        drawn.append((windows[0]["motion"][:, 0] < 0).sum())
        return sample(labels, windows, rngs)

    monkeypatch.setattr(walker.model, "_sample", counted)
    model, rngs = walker.model, [np.random.default_rng(seed) for seed in range(4)]
    rows = np.stack(model.decode_clips(model.generate(np.eye(4, dtype=np.float32)[[1] * 4], [224] * 4, rngs)))
    poses = (rows * model.spec.std + model.spec.mean)[..., POSITIONS]
    moved = np.linalg.norm(np.diff(poses, axis=1), axis=-1)
    near = np.zeros(moved.shape[1], dtype=bool)
    near[4 * np.cumsum(drawn)[:-1, None] + np.arange(-2, 2)] = True
    assert len(drawn) > 10
    assert moved[:, near].mean() < 1.1 * moved[:, ~near].mean() and moved[:, near].max() < 1.2 * moved[:, ~near].max()
    joints = np.stack([walk.joints for walk in walker.generate(1, count=4, seconds=30)])
    real = np.linalg.norm(np.diff(Take(timing=1).joints(1), axis=0), axis=-1).max()
    assert joints.shape == (4, 750, 22, 3) and np.linalg.norm(np.diff(joints, axis=1), axis=-1).max() < 1.5 * real


def test_an_edit_changes_its_range_and_keeps_the_poses_away_from_it(walker):
    walk = Take(frames=140).walk(1)
    edited, plain = walker.regenerate(walk, 41, 80), walker.decode(walker.encode(walk))
    change = np.abs(edited.features - plain.features)[:, :67].max(axis=1)
    start, stop = edited.notes["frames"]
    assert 41 - 4 <= start <= 41 and 80 <= stop <= 80 + 4 and change[41:80].max() > 0.005
    # The feet are planted over the whole walk at once, so the edit reaches the other frames by a little.
    assert change[:20].max() < 0.001 and change[100:].max() < 0.001


def test_an_edit_frame_by_frame_keeps_the_poses_away_from_it_exactly(small, tmp_path):
    run, walk = gg.train(small, tmp_path, "momask", "tiny", device="cpu"), Take(frames=140).walk(1)
    edited = run.regenerate(walk, 41, 80)
    change = np.abs(edited.features - run.decode(run.encode(walk)).features)[:, :67].max(axis=1)
    assert edited.notes["frames"] == [40, 80] and change[40:80].max() > 1e-4
    assert change[:20].max() < 1e-5 and change[100:].max() < 1e-5


def test_mixing_and_relabelling_add_the_signs(walker):
    healthy, donor = Take(frames=120).walk(0), Take(frames=80, phase=0.4).walk(2)
    walks = [*(walker.mix(healthy, donor, alpha) for alpha in (0, 0.5, 1, 1.4)), walker.relabel(healthy, 2)]
    stoop = [gait_features(walk.joints, walk.fps)["stoop"] for walk in walks]
    assert stoop[0] < stoop[1] < stoop[2] < stoop[3] and stoop[1] < stoop[4]


def test_generated_bones_keep_the_lengths_of_the_training_skeleton(tiny_run):
    (walk,) = gg.load(tiny_run).generate("2")
    lengths = np.linalg.norm(skeleton.bones(walk.joints), axis=-1)
    assert np.ptp(lengths, axis=0).max() < 1e-5
    # Mirror images exchange the sides, whose lengths differ by up to 9 mm.
    assert lengths[0] == pytest.approx(skeleton.LENGTHS[1:], abs=0.005)


def test_guidance_is_warned_of_where_nothing_was_trained_without_a_label(tiny_run, caplog):
    gg.load(tiny_run)
    assert not caplog.messages
    gg.load(tiny_run, overrides={"sampler.guidance": 3})
    assert [text.split()[0] for text in caplog.messages] == ["sampler.guidance"]
