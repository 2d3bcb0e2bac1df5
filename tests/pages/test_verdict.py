import json
import logging
from dataclasses import replace

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import simulate_dataset
from gaitgen_ext.experiments import baseline
from gaitgen_ext.metrics.metric import Metric
from gaitgen_ext.motion import features
from gaitgen_ext.report import glossary


@pytest.fixture(scope="module")
def untrained(untrained_run, cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("untrained")
    return gg.evaluate(untrained_run, cohort, out, repeats=3), out


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return gg.Reference(simulate_dataset(tmp_path_factory.mktemp("reference"), 12, 2, seed=1))


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    """What a perfect generator would make: walks of other people from the same simulator."""
    walks = simulate_dataset(tmp_path_factory.mktemp("strangers"), 16, 1, seed=2)
    return [replace(walk, participant=None, synthetic=True) for walk in walks]


def skating(walk):
    poses = features.to_poses(walk.features)
    poses[..., 2] += 0.3 * np.arange(len(poses))[:, None] / walk.fps
    return replace(walk, features=features.encode(poses, walk.hip_order))


def test_an_untrained_model_fails_and_is_worse_than_the_template(untrained):
    figures, out = untrained
    verdict = gg.verdict(figures)
    assert {"gait features", "realism", "use as training data"} & set(verdict.failed) and len(verdict.failed) > 4
    assert "worse" in {check.against_template for check in verdict.checks}
    stored = json.loads((out / "metrics.json").read_text())["foot_sliding_ratio"]
    assert 0.5 < stored["template"]["value"] < 1.25


def test_faults_fail_their_own_checks_and_sound_walks_pass_them(reference, strangers):
    def failed(walks):
        return set(gg.verdict(gg.score(walks, reference)).failed)

    mislabelled = [replace(walk, label=str(3 - int(walk.label))) for walk in strangers]
    replayed = [replace(walk, participant=None) for walk in reference.training]
    planted = {"foot sliding": map(skating, strangers), "requested class": mislabelled, "copying": replayed}
    assert not failed(strangers) & {*planted, "jitter", "variety"}
    for check, walks in planted.items():
        assert failed(list(walks)) & set(planted) == {check}


def test_the_console_and_the_page_of_score_give_one_verdict(reference, strangers, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "gaitgen_ext"):
        figures = gg.score([*map(skating, strangers)], reference, tmp_path)
    (check,) = (check for check in gg.verdict(figures).checks if check.name == "foot sliding")
    assert (check.passed, check.against_template) == (False, "worse")
    assert f"slide {figures['foot_sliding_ratio'].value:.2f} times" in check.evidence
    assert check.evidence in caplog.text and check.evidence in (tmp_path / "report.html").read_text()
    assert "the run is in" not in caplog.text


@pytest.mark.slow
def test_the_template_scores_the_same_in_a_process_of_its_own(reference, strangers, monkeypatch):
    figures = dict.fromkeys(("clinical_gap_training", "foot_sliding"), Metric(value=1))
    here = baseline.start_template(reference, strangers, False, 0)(figures)
    monkeypatch.setattr(baseline, "_WORTH_A_PROCESS", 0)
    monkeypatch.setattr(baseline, "cpu_count", lambda: 2)
    for name, there in baseline.start_template(reference, strangers, False, 0)(figures).items():
        assert there.template.value == pytest.approx(here[name].template.value, rel=1e-3)


@pytest.mark.parametrize(
    ("ours", "real", "template", "passed", "standing"),
    [
        (0.90, 0.95, 0.60, True, "better"),
        (0.60, 0.95, 0.90, False, "worse"),
        (1.00, 0.80, 0.85, True, "level"),
        (0.55, 0.55, 0.55, None, None),
        (np.nan, 0.95, 0.9, None, None),
    ],
)
def test_a_check_needs_a_judge_that_beats_chance(ours, real, template, passed, standing):
    sides = {"floor": Metric(value=real), "template": Metric(value=template)}
    (check,) = gg.verdict({"adherence": Metric(value=ours, confusion=[[9, 1], [1, 9]], **sides)}).checks
    assert (check.passed, check.against_template) == (passed, standing)


def test_every_figure_has_a_meaning_a_level_and_visible_terms(untrained):
    figures, _ = untrained
    scales = {"nearest_copies", "nearest_takes", "mpjpe_pathology", "new", "smooth"}
    for name, figure in figures.items():
        entry = glossary.entry(name)
        assert entry.meaning and (figure.floor or entry.level or name in scales), name
    value = {name: figure.value for name, figure in figures.items()}
    assert value["pmpg_blind"] == pytest.approx(value["pathology_f1_blind"] - value["motion_f1_blind"])
    assert value["pore"] == pytest.approx(value["mpjpe_pathology"] / value["mpjpe"] - 1, abs=1e-4, nan_ok=True)


def test_the_report_opens_with_the_verdict_and_its_plots_can_be_read(untrained, browser, screen):
    browser.get((untrained[1] / "report.html").as_uri())
    assert screen(".headline") and "failed" in browser.find_element("css selector", ".headline").text
    script = """return [...document.querySelectorAll(".grid .plot")].map(
        (plot) => plot.getBoundingClientRect().width / plot.viewBox.baseVal.width)"""
    assert 9 * min(browser.execute_script(script)) > 10  # pixels of a 9-point label
