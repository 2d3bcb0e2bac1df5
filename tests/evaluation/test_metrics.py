"""Each metric against a value that is derived by hand or by another method."""

import json
import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.spatial import procrustes
from scipy.spatial.transform import Rotation
from sklearn import metrics

from gaitgen_ext.data.simulator import Take
from gaitgen_ext.metrics import reconstruction
from gaitgen_ext.metrics.distribution import arm_range, diversity, frechet, trunk_height
from gaitgen_ext.metrics.generation import set_scores
from gaitgen_ext.metrics.metric import Metric, class_scores, confusion, plain
from gaitgen_ext.metrics.nearest import NearestWalk
from gaitgen_ext.metrics.reference import draw
from gaitgen_ext.metrics.windows import body_frame, window

quick = settings(max_examples=20, derandomize=True, deadline=None)
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture
def joints():
    return np.random.default_rng(0).normal(size=(5, 22, 3))


def test_mpjpe_ignores_the_path_and_averages_over_all_joints(joints):
    moved = joints + np.arange(5)[:, None, None]
    moved[:, 20] += [0.03, 0, 0.04]
    assert reconstruction.mpjpe(joints, moved) == pytest.approx(np.full(5, 0.05 / 22))


@quick
@given(seeds)
def test_pa_mpjpe_matches_scipys_procrustes_after_any_similarity(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(22, 3))
    other = rng.uniform(0.2, 5) * Rotation.random(rng=rng).apply(truth + rng.normal(0, 0.1, (22, 3))) + rng.normal(
        size=3
    )
    a, b, _ = procrustes(truth, other)
    expected = np.linalg.norm(a - b, axis=1).mean() * np.linalg.norm(truth - truth.mean(axis=0))
    assert reconstruction.pa_mpjpe(truth[None], other[None]) == pytest.approx([expected])


def test_pa_mpjpe_does_not_forgive_a_mirror_image(joints):
    assert reconstruction.pa_mpjpe(joints, joints * [-1, 1, 1]).min() > 0.5


def test_accl_sees_added_acceleration_but_not_added_speed(joints):
    time = np.arange(5)[:, None, None]
    assert reconstruction.accl(joints, joints + time) == pytest.approx(np.zeros(3), abs=1e-12)
    assert reconstruction.accl(joints, joints + time**2 / 2 * [0, 0.007, 0]) == pytest.approx(np.full(3, 0.007))


def test_arm_range_and_trunk_height_of_a_stick_figure():
    body = np.zeros((2, 22, 3))
    body[:, [0, 1, 2], 1] = 0.8  # the ankles stay on the floor, so a leg is 0.8 m
    body[:, 12, 1] = 1.4, 1.2
    body[1, 20], body[1, 21] = (0.1, 0.1, 0.2), (0, 0, 0.6)
    body[1] += 3 * np.array([0, 0, 1])
    assert arm_range(body) == pytest.approx(0.4 / 0.8)
    assert trunk_height(body) == pytest.approx(0.5 / 0.8)


def profile(label, **columns):
    count = len(label)
    neutral = dict.fromkeys(
        ("arm_range", "trunk_height", "acceleration", "sliding", "floor_error", "under_floor"), [1] * count
    )
    neutral |= {
        "judged": label,
        "judged_by_dynamics": label,
        "embedding": np.eye(count, 4),
        "variance": np.ones((count, 2)),
    }
    return SimpleNamespace(
        label=np.array(label), **{name: np.array(values) for name, values in (neutral | columns).items()}
    )


def test_ave_compares_set_averages_in_normalised_units():
    real = profile([0, 0], variance=[[1, 8], [3, 8]])
    generated = profile([0, 0], variance=[[3, 4], [1, 0]])
    assert set_scores(generated, real, std=np.array([2, 2]))["ave"] == pytest.approx((0 + 6) / 2 / 4)


def test_aamd_and_asmd_weigh_classes_equally_and_skip_a_missing_one():
    real = profile([0, 0, 0, 1], arm_range=[1, 2, 3, 5], trunk_height=[1, 1, 1, 1])
    generated = profile([0, 1, 2], arm_range=[3, 2, 99], trunk_height=[0.8, 1.2, 99])
    scores = set_scores(generated, real, np.ones(2))
    assert (scores["aamd"], scores["asmd"]) == pytest.approx((2, 0.2))


def test_adherence_and_the_smoothness_ratios():
    generated = profile([0, 1, 1, 1], judged=[0, 1, 1, 0], acceleration=[2, 2, 4, 4], sliding=[1, 1, 1, 1])
    scores = set_scores(generated, profile([0, 1], acceleration=[2, 2], sliding=[3, 5]), np.ones(2))
    assert (scores["adherence"], scores["acceleration_ratio"], scores["foot_sliding_ratio"]) == (0.75, 1.5, 0.25)


def test_diversity_is_the_mean_over_distinct_pairs():
    assert diversity(np.array([[0, 0], [3, 0], [0, 4]])) == pytest.approx(4)
    assert math.isnan(diversity(np.zeros((1, 2))))


@quick
@given(seeds)
def test_frechet_matches_the_formula_with_a_matrix_root(seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(count, 5)) @ rng.normal(size=(5, 5)) + rng.normal(size=5) for count in (40, 60))
    x, y = np.cov(a.T), np.cov(b.T)
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(x + y - 2 * linalg.sqrtm(x @ y).real)
    assert frechet(a, b) == pytest.approx(expected, rel=1e-5)


def test_frechet_is_sound_for_ten_samples_of_512_features():
    a = np.random.default_rng(0).normal(size=(10, 512))
    assert 0 <= frechet(a, a) < 1e-9
    assert frechet(a, a + 0.5) == pytest.approx(512 * 0.25)


def test_nearest_walk_matches_a_search_of_every_offset():
    rng = np.random.default_rng(0)
    known, asked = (
        [rng.normal(size=(n, 22, 3)).astype("f4") for n in lengths] for lengths in ((32, 250, 41), (32, 40))
    )
    # This one continues across two training walks, which is no copy of either.
    asked.append(np.concatenate([known[0][16:], known[1][:16]]))
    stretches = np.array([pose[at : at + 32, 1:] for pose in known for at in range(len(pose) - 31)])
    middles = [pose[(len(pose) - 32) // 2 :][:32, 1:] for pose in asked]
    expected = [np.sqrt(np.square(stretches - middle).sum(axis=(1, 2, 3)).min() / (32 * 22)) for middle in middles]
    assert NearestWalk(known)(asked) == pytest.approx(expected, rel=1e-4)


def test_nearest_walk_exposes_a_copy_that_was_cropped_elsewhere():
    walk = Take(frames=150, unevenness=0.1).walk(1)
    copy, other = replace(walk, features=walk.features[23:]), Take(frames=150).walk(2)
    near, far = NearestWalk([body_frame(walk)])([body_frame(copy), body_frame(other)])
    assert near < 0.002 and far > 0.03


def test_the_body_frame_does_not_depend_on_the_direction_of_travel():
    walk = Take().walk(1)
    turned = replace(walk)
    vars(turned)["joints"] = walk.joints @ Rotation.from_euler("y", 130, degrees=True).as_matrix() + [4, 0, 2]
    assert body_frame(turned) == pytest.approx(body_frame(walk), abs=1e-4)
    assert body_frame(walk)[:, 0, 2].mean() == pytest.approx(Take().truth(1)["speed"] / walk.scale, rel=0.02)


@quick
@given(seeds)
def test_class_scores_match_scikit_learn_over_the_classes_that_occur(seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.integers(3, size=12), rng.integers(4, size=12)
    options = {"labels": np.unique(truth), "zero_division": 0}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, predicted, average="macro", **options)
    weighted = metrics.f1_score(truth, predicted, average="weighted", **options)
    expected = {"macro_f1": f1, "weighted_f1": weighted, "precision": precision, "recall": recall}
    assert class_scores(confusion(truth, predicted, 4)) == pytest.approx(
        expected | {"accuracy": np.mean(truth == predicted)}
    )


def test_intervals_match_students_t_and_the_binomial_error():
    figure = Metric.of_repeats([1, 2, np.nan, 6])
    assert (figure.value, figure.count) == (3, 3)
    assert figure.interval == pytest.approx(stats.ttest_1samp([1, 2, 6], 0).confidence_interval())
    coins = np.arange(400) % 2
    assert Metric.of_sample(lambda i: coins[i].mean(), 400).interval == pytest.approx((0.451, 0.549), abs=0.01)


def test_an_undefined_figure_is_null_with_a_count_and_never_zero():
    stored = json.loads(json.dumps(plain({"ds": Metric.of_repeats([np.nan], "score")}), allow_nan=False))
    assert stored == {"ds": {"value": None, "unit": "score", "interval": None, "count": 0}}
    assert str(Metric(**stored["ds"])) == "undefined"


def test_a_draw_keeps_proportions_and_the_rarest_class():
    labels = np.repeat([0, 1, 2], [600, 399, 1])
    assert np.bincount(labels[draw(labels, 100, np.random.default_rng(0))]).tolist() == [60, 40, 1]


def test_a_short_clip_is_extended_without_a_jump():
    assert window(np.arange(3), 8).tolist() == [0, 1, 2, 1, 0, 1, 2, 1]
