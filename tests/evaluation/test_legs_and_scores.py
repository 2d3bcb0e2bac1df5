"""Walks without an upper body, and continuous scores, from training to the figures."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import gaitgen_ext as gg
from gaitgen_ext.data.bands import with_bands
from gaitgen_ext.data.simulator import Person, Take
from gaitgen_ext.metrics.profile import gait_column
from gaitgen_ext.metrics.reconstruction import mpjpe
from gaitgen_ext.metrics.tokenizer import score_tokenizer


@pytest.fixture(scope="module")
def legs(cohort, tmp_path_factory):
    walks = (replace(walk.without(["neck"]), made_from=()) for walk in cohort)
    return gg.write_dataset(tmp_path_factory.mktemp("legs") / "data", walks, cohort.labels, "simulated")


@pytest.fixture(scope="module")
def legs_run(legs):
    gg.train(legs, legs.root.parent / "run", "template")
    return gg.load(legs.root.parent / "run")


def test_whatever_meets_legs_alone_has_no_arms(cohort, legs, legs_run, tmp_path, caplog):
    whole_run = gg.train(cohort, tmp_path / "whole", "template")
    assert whole_run.mix(cohort[0], cohort[5]).unseen == ()
    made = [*legs_run.generate("2"), legs_run.mix(cohort[0], cohort[5]), whole_run.mix(cohort[0], legs[5])]
    assert [walk.unseen for walk in made] == [legs.unseen] * 3
    assert all(np.isnan(walk.gait_features()["arm_swing"]) for walk in made)
    healthy = legs.split("train")
    assert gg.train(cohort, tmp_path / "extra", "template", healthy_data=healthy).unseen == legs.unseen
    assert "has no trunk and arms, so the run does without" in caplog.text


@pytest.mark.slow
def test_unseen_joints_are_undefined_and_never_perfect(cohort, legs, legs_run, tmp_path):
    figures = gg.evaluate(legs_run, cohort, tmp_path / "report", repeats=1, walks=8)
    assert np.isnan([figures["aamd"].value, figures["asmd"].value, figures["clinical_gap"].parts["stoop"].value]).all()
    assert np.isfinite([figures["ave"].value, figures["clinical_gap"].value, figures["adherence"].value]).all()
    assert "leaves out the trunk and arms" in (tmp_path / "report" / "report.html").read_text(encoding="utf-8")
    tested = list(legs.split("test"))
    pairs = zip(tested, legs_run.decode_all(legs_run.encode_all(tested)), strict=True)
    errors = np.concatenate([mpjpe(a.joints[:, a.seen], b.joints[:, a.seen]) for a, b in pairs])
    assert score_tokenizer(legs_run, gg.Reference(legs))["mpjpe"].value == pytest.approx(1000 * errors.mean(), rel=1e-3)


def test_arms_count_for_nothing_against_legs_alone(cohort, legs, caplog):
    assert np.isnan(gg.score(legs.split("train"), cohort)["aamd"].value)
    assert "leaves out the trunk and arms" in caplog.text
    reference = gg.Reference(legs)
    whole = list(cohort.split("train"))
    first, second = reference.profile(whole), reference.profile(legs.split("train"))
    assert np.abs(first.clips - second.clips).max() < 1e-5
    assert not first.clips[:, :, ~legs[0].seen].any()


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    """Each person has one severity, on a scale from 0 to 60."""
    rng, walks = np.random.default_rng(0), []
    for who, total in enumerate(np.linspace(0, 60, 21)):
        known = {"participant": f"p{who}", "split": "test" if who % 4 == 2 else "train"}
        takes = (Take(person=person, frames=70, phase=rng.uniform(), noise=0.001) for person in [Person.draw(rng)] * 2)
        walks += [replace(t.walk(total / 20, f"p{who}_{n}", **known), score=total) for n, t in enumerate(takes)]
    training = [walk for walk in walks if walk.split == "train"]
    scores, people = [walk.score for walk in training], [walk.participant for walk in training]
    labels = with_bands(gg.LabelSet.load("continuous"), scores, people, (0, 60))
    return gg.write_dataset(tmp_path_factory.mktemp("scale") / "data", walks, labels, "simulated")


@pytest.fixture(scope="module")
def scale_run(scale):
    gg.train(scale, scale.root.parent / "run", "template")
    return gg.load(scale.root.parent / "run")


def test_generated_severity_follows_the_request(scale, scale_run, cli, tmp_path):
    """The simulator's stoop is linear in its severity, so it shows what a walk's score is."""
    asked, reference = np.linspace(0, 60, 9), gg.Reference(scale)
    stoop = [gait_column(reference.profile(scale_run.generate(score, 6, 3)), "stoop").mean() for score in asked]
    true = [Take().walk(score / 20).gait_features()["stoop"] for score in asked]
    assert np.polyfit(true, stoop, 1)[0] == pytest.approx(1, abs=0.15)
    assert (np.diff(stoop) > 0).all()
    assert cli("generate", scale.root.parent / "run", "--label", 27.5, "--out", tmp_path / "made")[0] == 0
    assert gg.load_dataset(tmp_path / "made")[0].score == 27.5
    assert scale_run.mix(scale[0], scale[-1]).score == 60
    with pytest.raises(gg.GaitError, match="from 0 to 60"):
        scale_run.generate(61)


def test_the_regression_tells_right_scores_from_wrong_ones(scale, scale_run):
    reference, asked = gg.Reference(scale), np.linspace(5, 55, 16)
    walks = list(scale_run.sample(asked.tolist(), [70] * len(asked)))
    right, wrong = (gg.score(own, reference) for own in (walks, [replace(w, score=60 - w.score) for w in walks]))
    assert right["score_slope"].value == pytest.approx(1, abs=0.2)
    assert wrong["score_slope"].value == pytest.approx(-1, abs=0.2)
    for name in ("score_error", "synthetic_only_error"):
        assert right[name].value < right["guess_error"].value / 2 < wrong[name].value / 2


def test_augment_fits_regressions_to_a_score(scale, scale_run, tmp_path):
    kinds = {"linear": "linear", "neighbours": KNeighborsRegressor(3)}
    (rows,) = gg.augment(scale_run, scale, tmp_path / "a", classifiers=kinds, arms="weights,mix", repeats=1).values()
    assert 0 < rows["linear/real"]["error"].value < 6
    gain = rows["mean/real"]["error"].value - rows["mean/mix"]["error"].value
    assert rows["mean/mix"]["error_gain"].value == pytest.approx(gain)
    assert "Mean absolute error" in (tmp_path / "a" / "table.md").read_text(encoding="utf-8")
    with pytest.raises(gg.GaitError, match="not a scikit-learn regressor"):
        gg.augment(scale_run, scale, tmp_path / "b", classifiers=KNeighborsClassifier())


def test_a_study_shows_no_clip_with_more_joints_than_another(cohort, legs_run, tmp_path):
    made = gg.write_dataset(tmp_path / "made", legs_run.generate("1", 2), legs_run.labels, simulated=True)
    page = gg.build_study(cohort, made, tmp_path / "study", per_class=2, seconds=2).read_text(encoding="utf-8")
    clips = json.loads((tmp_path / "study" / "key.json").read_text())["clips"]
    assert page.count('"unseen": ["trunk", "arms"]') == page.count('"data":') == len(clips) + len(cohort.labels.names)
