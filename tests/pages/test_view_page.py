import json
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.motion.skeleton import JOINT
from gaitgen_ext.report.view import view

ARROW_RIGHT, HOME, END = "\ue014", "\ue011", "\ue010"


def captions(page):
    spec = json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))[1])
    return [[clip["caption"] for clip in panel] for panel in spec["clips"]]


def test_the_controls_change_the_picture(browser, pictures, cohort, tmp_path):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.support.wait import WebDriverWait

    browser.get(view(cohort, tmp_path / "page.html", count=8).as_uri())
    time, slider, button, canvas = (
        browser.find_element("css selector", f"#overview {selector}")
        for selector in (".time", ".variant", ".play", "canvas")
    )
    pictures = partial(pictures, "#overview")
    browser.execute_script("document.getElementById('overview').scrollIntoView()")
    time.send_keys(END, HOME)
    seen = [pictures()]
    assert (len(set(seen[0])), button.text) == (4, "Play")
    assert pictures() == seen[0]
    for action in (time.click, lambda: slider.send_keys(ARROW_RIGHT)):
        action()
        seen.append(pictures())
    ActionChains(browser, duration=0).drag_and_drop_by_offset(canvas, 60, 10).perform()
    seen.append(pictures())
    assert len(set(np.ravel(seen))) == 16
    button.click()
    WebDriverWait(browser, 20, 0.05).until(lambda _: pictures() != seen[-1])
    assert "simulated" in browser.find_element("css selector", ".lead").text
    assert "real people" not in browser.page_source


def test_a_long_walk_reaches_the_player_within_a_millimetre(browser, tmp_path):
    walk = Take(frames=3500, fps=50).walk(0)
    data = gg.write_dataset(tmp_path / "data", [walk], gg.LabelSet.load("updrs"), "simulated")
    browser.get(view(data, tmp_path / "page.html").as_uri())
    pose = browser.execute_script("return document.querySelector('.player').player.clips[0].pose(58)")
    assert walk.joints[58 * 50, 0, 2] > 60
    assert np.abs(pose - walk.joints[58 * 50]).max() < 0.001
    assert "first 60 s" in browser.find_element("css selector", "#overview figcaption").text


def test_names_stay_text_and_real_people_are_announced(browser, cohort, tmp_path):
    label = "</script><img src=x onerror=alert(1)> & é"
    walk = gg.Walk("a&lt;b 'c'", cohort[0].features, 25, label)
    data = gg.write_dataset(tmp_path / "data", [walk], gg.LabelSet(classes=[label]), "recorded")
    browser.get(view(data, tmp_path / "page.html").as_uri())
    assert browser.find_element("css selector", "#overview figcaption").text == f"{label}\n{walk.name}"
    assert browser.find_element("css selector", ".filter option:last-child").text == label
    assert "recorded walks of real people" in browser.find_element("css selector", "#overview .note").text


def test_a_large_dataset_is_sampled_and_keeps_its_rare_class(cohort, tmp_path):
    common = cohort.where(lambda record: record.label == "0").records
    unreadable = replace(common[0], name="never_read")
    large = replace(cohort, records=(common[0], *[unreadable] * 10_000, common[-1], cohort.records[-1]))
    page = view(large, tmp_path / "page.html", count=3)
    assert captions(page) == [[common[0].name, common[-1].name], [cohort.records[-1].name]]
    assert "3 of 10,003 walks" in page.read_text(encoding="utf-8")


def test_named_walks_play_side_by_side(cli, cohort, tmp_path):
    names = [cohort.records[9].name, cohort.records[2].name]
    assert cli("view", cohort.root, "--out", tmp_path / "page.html", "--walks", *names)[0] == 0
    assert captions(tmp_path / "page.html") == [[name] for name in names]


@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_one_class_fills_the_row_and_shows_each_walk_once(cohort, tmp_path, size):
    data = cohort.where(lambda record: record.label == "2")[:size]
    panels = captions(view(data, tmp_path / "page.html"))
    assert len(panels) == min(size, 4)
    assert sorted(name for panel in panels for name in panel) == [record.name for record in data.records]


def test_refusals_leave_nothing_behind(cli, cohort, tmp_path):
    status, printed = cli("view", cohort.root, "--out", tmp_path / "page.html", "--walks", "nobody")
    assert (status, "no walk called 'nobody'" in printed, list(tmp_path.iterdir())) == (1, True, [])
    (tmp_path / "page.html").write_text("mine")
    assert cli("view", cohort.root, "--out", tmp_path / "page.html")[0] == 1
    assert (tmp_path / "page.html").read_text() == "mine"


def test_unseen_joints_are_neither_sent_nor_drawn(browser, cohort, tmp_path):
    walks = [replace(cohort[0].without(joints), label=label) for label, joints in (("0", []), ("1", ["neck"]))]
    data = gg.write_dataset(tmp_path / "data", [replace(w, name=w.label) for w in walks], cohort.labels, "simulated")
    browser.get(view(data, tmp_path / "page.html").as_uri())
    top_painted = browser.execute_script("""return [...document.querySelectorAll('#overview canvas')].map((canvas) =>
        canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height / 4).data.some((value) => value))""")
    assert top_painted == [True, False]
    pose = browser.execute_script("return document.querySelector('.player').player.clips[1].pose(1)")
    assert not np.array(pose)[~walks[1].seen].any()
    assert captions(tmp_path / "page.html") == [["0"], ["1, no trunk and arms"]]


def test_two_chosen_walks_play_together_with_the_controls_in_sight(browser, screen, cohort, tmp_path):
    from selenium.webdriver.support.select import Select

    browser.get(view(cohort, tmp_path / "page.html").as_uri())
    assert screen(".inspector :is(select, button, input, canvas)")
    for figure, label in zip(browser.find_elements("css selector", ".inspector figure"), "31", strict=True):
        classes, walks = map(Select, figure.find_elements("css selector", "select"))
        classes.select_by_visible_text(label)
        wanted = cohort.where(lambda record, label=label: record.label == label)
        assert [option.text for option in walks.options if option.text != "none"] == [r.name for r in wanted.records]
        walks.select_by_index(4)
        pose = browser.execute_script(
            f"return document.querySelector('.inspector').player.clips[{int(label == '1')}].pose(1)"
        )
        assert np.abs(pose - wanted[4].joints[25]).max() < 0.001
    walks.select_by_visible_text("none")
    assert [canvas.is_displayed() for canvas in browser.find_elements("css selector", ".inspector canvas")] == [
        True,
        False,
    ]


def test_frames_are_the_walks_own_and_space_pauses(browser, tmp_path):
    walk = Take(frames=300, fps=100).walk(0)
    browser.get(view([walk], tmp_path / "page.html").as_uri())
    back, on = browser.find_elements("css selector", ".inspector .step")
    clock, play, body = (browser.find_element("css selector", selector) for selector in (".clock", ".play", "body"))
    for key, text in ((" ", "Pause"), (" ", "Play")):
        body.send_keys(key)
        assert play.text == text and browser.execute_script("return scrollY") == 0
    browser.find_element("css selector", ".time").send_keys(HOME)
    for button in (back, on, on, on, back):
        button.click()
    back.send_keys(".")
    assert clock.text == "frame 3, 0.03 s"
    for focused, text in ((back, "Pause"), (play, "Play")):
        focused.send_keys(" ")
        assert play.text == text


def test_the_traces_show_the_toes_and_the_path(browser, cohort, tmp_path):
    walk = cohort[0]
    browser.get(view(walk, tmp_path / "page.html").as_uri())

    def drawn(selector):
        points = browser.find_element("css selector", selector).get_dom_attribute("points")
        return np.array([point.split(",") for point in points.split()], float)

    for side, toe in (("left", walk.joints[:, 10]), ("right", walk.joints[:, 11])):
        speed = np.linalg.norm(np.gradient(toe[:, ::2], axis=0), axis=1) * walk.fps
        for kind, truth in (("height", toe[:, 1]), ("speed", speed)):
            assert np.corrcoef(-drawn(f".{kind} .{side}")[:, 1], truth)[0, 1] > 0.999
    top = float(re.search(r"to (.*) m/s", browser.find_element("css selector", ".speed small").text)[1])
    assert top == pytest.approx(speed.max(), rel=0.15)
    assert np.abs(drawn(".path .pelvis") - walk.joints[:, 0, [2, 0]] * (1, -1)).max() < 0.001
    browser.find_element("css selector", ".speed svg").click()
    assert int(re.search(r"\d+", browser.find_element("css selector", ".clock").text)[0]) == pytest.approx(
        len(toe) / 2, abs=2
    )


def test_the_left_side_is_blue_in_the_viewer_its_legend_and_the_video(browser, tmp_path):
    """Only the left arm is raised, so the top of the figure shows the left side's colour."""
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    walk = Take(frames=30).walk(0, "raised")
    joints = walk.joints.copy()
    joints[:, [JOINT["left_elbow"], JOINT["left_wrist"]], 1] = 1.75, 1.9
    walk = gg.Walk.from_joints("raised", joints, walk.fps)
    browser.get(view([walk], tmp_path / "page.html").as_uri())
    legend = browser.execute_script("return getComputedStyle(document.querySelector('b.left')).color")
    script = """
        const canvas = Object.assign(document.createElement("canvas"), { width: 200, height: 300 });
        drawFigure(canvas.getContext("2d"), arguments[0], [0, 0, 0], { yaw: Math.PI / 2, pitch: 0 });
        return [...canvas.getContext("2d").getImageData(0, 0, 200, 300).data];
    """
    viewer = np.reshape(browser.execute_script(script, walk.joints[0].tolist()), (300, 200, 4))
    gg.export([walk], tmp_path / "video", "mp4")
    frames = ffmpeg.read_frames(str(tmp_path / "video" / "raised.mp4"))
    width, height = next(frames)["size"]
    video = np.frombuffer(next(frames), np.uint8).reshape(height, width, 3).astype(int)
    frames.close()

    red, _, blue = map(int, re.findall(r"\d+", legend))
    assert blue > red + 60
    for picture in (viewer, video):
        blueness = picture[..., 2] - picture[..., 0]
        assert np.argwhere(blueness > 80)[0, 0] < np.argwhere(blueness < -80)[0, 0] - 20
