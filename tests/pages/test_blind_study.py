import json
import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.experiments.study import score_study
from gaitgen_ext.experiments.study_page import build_study
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.skeleton import LENGTHS, bones


@pytest.fixture(scope="module")
def synthetic(cohort, tmp_path_factory):
    """Walks that would be easy to spot: stretched, hovering, and all of one length."""

    def distorted(number, walk):
        features = walk.features[:75].copy()
        features[:, ft.POSITIONS] *= 1.08
        return gg.Walk(f"made{number}", features, walk.fps, walk.label, synthetic=True)

    walks = [distorted(number, walk) for number, walk in enumerate(cohort[:16])]
    return gg.write_dataset(tmp_path_factory.mktemp("made") / "data", walks, cohort.labels, simulated=True)


@pytest.fixture(scope="module")
def study(cohort, synthetic, tmp_path_factory):
    return build_study(cohort, synthetic, tmp_path_factory.mktemp("study"), per_class=1, seconds=2, seed=0).parent


@pytest.fixture
def key(study):
    return json.loads((study / "key.json").read_text())


def sheet(folder, key, rater, answer, clips=None):
    answers = {
        clip: dict(zip(("origin", "label"), answer(key["clips"][clip]), strict=True)) for clip in clips or key["clips"]
    }
    path = folder / f"{rater}.json"
    path.write_text(json.dumps({"study": key["study"], "rater": rater, "answers": answers}))
    return path


def test_nothing_on_the_page_tells_the_origins_apart(study, key):
    page = (study / "study.html").read_text(encoding="utf-8")
    clips = json.loads(re.search(r"const STUDY = (.*);", page)[1])["clips"]
    truths = sorted((clip["label"], clip["origin"]) for clip in key["clips"].values())
    assert truths == [(label, origin) for label in "0123" for origin in ("real", "synthetic")]
    assert not any(clip["walk"] in page for clip in key["clips"].values())
    assert len({(*clip, clip["fps"], len(clip["data"])) for clip in clips.values()}) == 1
    for clip in clips.values():
        joints = np.frombuffer(b64decode(clip["data"]), "<i2").reshape(50, 22, 3).cumsum(axis=0) / 1000
        assert np.abs(np.linalg.norm(bones(joints), axis=-1) - LENGTHS[1:]).max() < 0.002
        assert (joints[0, 0, 0], joints[0, 0, 2], joints[-1, 0, 0], np.median(joints[..., 1].min(axis=1))) == (
            0,
            0,
            0,
            0,
        )


def test_the_draw_is_secret_unless_it_is_seeded(cli, cohort, synthetic, key, tmp_path):
    keys = []
    for number, seed in enumerate([[], [], ["--seed", 0]]):
        data = "--real", cohort.root, "--synthetic", synthetic.root
        cli("study", "build", *data, "--out", tmp_path / str(number), "--per-class", 1, "--seconds", 2, *seed)
        keys.append(json.loads((tmp_path / str(number) / "key.json").read_text()))
    assert keys[0]["seed"] != keys[1]["seed"]
    assert keys[2] == key


def test_a_rater_reloads_finishes_and_is_scored(browser, cli, study, key, tmp_path):
    from selenium.webdriver.support.wait import WebDriverWait

    def find(selector):
        return browser.find_element("css selector", selector)

    def answer():
        shown = "Object.keys(STUDY.clips).find((id) => STUDY.clips[id].unpacked === stage.clips[0])"
        truth = key["clips"][browser.execute_script(f"return {shown}")]
        for selector in (f"[value='{truth['origin']}']", f"[name=label][value='{truth['label']}']", "#next"):
            find(selector).click()

    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    browser.get((study / "study.html").as_uri())
    find("#rater").send_keys("R1\n")
    order = browser.execute_script("return order")
    assert not find("#next").is_enabled()
    answer()
    find("[value=real]").click()
    browser.refresh()
    assert find("#progress").text.startswith("Clip 2 of 8")
    assert find("[value=real]").is_selected()
    assert browser.execute_script("return order") == order
    for _ in range(7):
        answer()
    assert find("#done").is_displayed()
    find("#save").click()
    WebDriverWait(browser, 20, 0.05).until(lambda _: (tmp_path / "answers-R1.json").exists())

    find("#examples").click()
    find("#rater").clear()
    find("#rater").send_keys("R2\n")
    assert find("#progress").text.startswith("Clip 1 of 8")
    assert browser.execute_script("return order") != order

    status, printed = cli("study", "score", study / "key.json", tmp_path, "--out", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())["scores"]
    assert (status, "simulated" in printed) == (0, True)
    assert [scores[name]["value"] for name in ("precision", "recall", "kappa_synthetic", "icc")] == [1, 1, 1, None]


def test_scores_worked_out_by_hand(study, key, tmp_path):
    sheet(tmp_path, key, "right", lambda truth: (truth["origin"], truth["label"]))
    sheet(tmp_path, key, "trusting", lambda truth: ("real", str(min(int(truth["label"]) + 1, 3))))
    scores = score_study(study / "key.json", [tmp_path])
    expected = {
        "precision": 8 / 12,
        "recall": 1,
        "synthetic_judged_real": 0.5,
        "balanced_accuracy": 0.75,
        "accuracy": 5 / 8,
        # The mean squares of clips, raters and residual are 59/24, 9/8 and 1/8.
        "icc_real": (59 - 3) / (59 + 3 + 2 * (27 - 3) / 4),
        # The mean squared miss is 3/8, and 20/8 by chance.
        "kappa_real": 1 - 3 / 20,
    }
    assert {name: scores[name].value for name in expected} == pytest.approx(expected)
    assert scores["kappa_real"].confusion == [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 2]]


def test_an_unfinished_sheet_counts_for_what_it_answers(cli, study, key, tmp_path):
    real = [clip for clip, truth in key["clips"].items() if truth["origin"] == "real"]
    sheet(tmp_path, key, "whole", lambda truth: (truth["origin"], truth["label"]))
    sheet(tmp_path, key, "half", lambda truth: ("synthetic", truth["label"]), real)
    assert "answers 4 of 8 clips" in cli("study", "score", study / "key.json", tmp_path)[1]
    scores = score_study(study / "key.json", [tmp_path])
    assert (scores["recall"].value, scores["icc"].count, scores["icc_synthetic"].count) == (0.5, 4, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": "other"}, "another study"),
        ({"rater": "FIRST"}, "are both by"),
        ({"answers": {"99": {"origin": "real", "label": "0"}}}, "no clip '99'"),
        ({"answers": {"1": {"origin": "maybe", "label": "0"}}}, "not a rater's file"),
    ],
)
def test_a_wrong_sheet_is_named(cli, study, key, tmp_path, change, message):
    first, second = (sheet(tmp_path, key, rater, lambda _: ("real", "0")) for rater in ("first", "second"))
    second.write_text(json.dumps(json.loads(second.read_text()) | change))
    status, printed = cli("study", "score", study / "key.json", first, second)
    assert (status, message in printed, "second.json" in printed) == (1, True, True)


def test_walks_that_cannot_be_blinded_are_refused(cohort, synthetic, tmp_path):
    for real, made, seconds, message in [
        (replace(cohort, fps=30), synthetic, 2, "30 fps"),
        (synthetic, cohort, 2, "holds no real walks"),
        (cohort, synthetic, 4, "no class with enough walks"),
    ]:
        with pytest.raises(gg.GaitError, match=message):
            build_study(real, made, tmp_path / "study", seconds=seconds)
    assert not list(tmp_path.iterdir())


def test_categories_are_scored_without_an_order(key, tmp_path):
    (tmp_path / "key.json").write_text(json.dumps(key | {"ordered": False}))
    for rater in ("one", "two"):
        sheet(tmp_path, key, rater, lambda truth: ("real", truth["label"].replace("3", "0")))
    scores = score_study(tmp_path / "key.json", [tmp_path])
    assert "icc" not in scores
    assert (scores["fleiss_kappa"].value, scores["kappa"].value) == pytest.approx((1, (3 / 4 - 1 / 4) / (1 - 1 / 4)))
