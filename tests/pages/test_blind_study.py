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


class Page:
    """The study as a rater uses it."""

    def __init__(self, browser, study, key, downloads):
        self.browser, self.address, self.key, self.downloads = browser, (study / "study.html").as_uri(), key, downloads

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def open(self, rater):
        self.browser.get(self.address)
        self["#rater"].send_keys(f"{rater}\n")

    def answer(self, clips=1):
        shown = "Object.keys(STUDY.clips).find((id) => STUDY.clips[id].unpacked === stage.clips[0])"
        for _ in range(clips):
            truth = self.key["clips"][self.browser.execute_script(f"return {shown}")]
            for selector in (f"[value='{truth['origin']}']", f"[name=label][value='{truth['label']}']", "#next"):
                self[selector].click()

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 20, 0.05).until(lambda _: condition())

    def save(self, rater):
        file = self.downloads / f"answers-{rater}.json"
        self["#save"].click()
        self.wait(lambda: file.exists() and file.stat().st_size)
        return json.loads(file.read_text())["answers"]


@pytest.fixture
def page(browser, study, key, tmp_path):
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    yield Page(browser, study, key, tmp_path)
    browser.execute_script("localStorage.clear()")


def test_an_older_tab_erases_nothing(page, browser):
    page.open("R1")
    older = browser.current_window_handle
    browser.switch_to.new_window("tab")
    page.open("r1")
    page.answer(3)
    browser.close()
    browser.switch_to.window(older)
    page.wait(page["#next"].is_enabled)
    page["[name=origin]:not(:checked)"].click()
    saved = page.save("R1")
    wrong = [name for clip in saved for name in saved[clip] if saved[clip][name] != page.key["clips"][clip][name]]
    assert (len(saved), wrong) == (3, ["origin"])


def test_raters_who_share_a_device_keep_their_own_answers(page, browser):
    page.open("R1")
    page.answer(2)
    page.open("R2")
    assert page["#progress"].text == "Clip 1 of 8, rater R2"
    page.answer()
    assert len(page.save("R2")) == 1
    page["#leave"].click()
    browser.refresh()
    page["#rater"].send_keys("R1\n")
    assert "R1 has answered 2 of 8" in page["#status"].text and len(page.save("R1")) == 2


@pytest.mark.parametrize("width", [1200, 360])
def test_the_examples_keep_the_place_and_saving_is_confirmed(page, browser, width):
    screen = {"width": width, "height": 640, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        page.open("R1")
        page.answer(3)
        for button in ("#back", "#back", "#examples"):
            page[button].click()
        assert page["#tutorial"].is_displayed() and not page["#rater"].is_displayed()
        page["#resume"].click()
        assert page["#progress"].text.startswith("Clip 2 of 8")
        page.save("R1")
        assert "Saved 3 of 8 answers as answers-R1.json" in page["#status"].text
        assert browser.execute_script("return element('status').getBoundingClientRect().bottom") <= 641
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_answers_can_be_saved_when_the_browser_stores_nothing(page, browser):
    page.open("R1")
    browser.execute_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    page.answer(2)
    assert page["#unsaved"].is_displayed() and len(page.save("R1")) == 2


def test_a_rater_reloads_finishes_and_is_scored(page, browser, cli, study, tmp_path):
    page.open("R1")
    order = browser.execute_script("return order")
    assert not page["#next"].is_enabled()
    page.answer()
    page["[value=real]"].click()
    browser.refresh()
    assert page["#progress"].text.startswith("Clip 2 of 8")
    assert page["[value=real]"].is_selected()
    assert browser.execute_script("return order") == order
    page.answer(7)
    assert page["#done"].is_displayed()
    page.save("R1")
    page.open("R2")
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
