import pytest

import gaitgen_ext as gg
from gaitgen_ext.experiments import demo

END = "\ue010"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A finished demo, in a folder that already held a user's page."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "index.html").write_text("mine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "_PEOPLE", 10)
        patch.setattr(demo, "_WALKS_PER_CLASS", 1)
        demo.run_demo(folder, preset="tiny", steps=2)
    return folder


@pytest.fixture(scope="module")
def untrained_page(untrained_run, cohort, tmp_path_factory):
    walks = [walk for label in "0123" for walk in untrained_run.generate(label, 6)]
    page = tmp_path_factory.mktemp("page") / "index.html"
    page.write_text(demo.demo_page(untrained_run, cohort, walks, demo._scores(untrained_run, cohort, 0)), "utf-8")
    return page


def test_running_again_changes_nothing(cli, folder):
    before = {path.name: path.stat().st_mtime_ns for path in folder.iterdir() if path.name != "run"}
    status, printed = cli("demo", "--out", folder, "--preset", "tiny", "--steps", 2)
    assert (status, "index-2.html" in printed, "checks against real walks" in printed) == (0, True, True)
    assert {path.name: path.stat().st_mtime_ns for path in folder.iterdir() if path.name != "run"} == before
    assert (folder / "index.html").read_text() == "mine"
    generated = gg.load_dataset(folder / "generated-2")
    assert generated.simulated
    assert {(record.label, record.synthetic) for record in generated.records} == {(label, True) for label in "0123"}


def test_the_page_plays_and_alpha_changes_only_the_results(browser, pictures, folder):
    browser.get((folder / "index-2.html").as_uri())
    mix = browser.find_elements("css selector", ".player")[1]
    mix.find_element("css selector", ".time").click()
    before = pictures()[8:]
    mix.find_element("css selector", ".variant").send_keys(END)
    assert [old != new for old, new in zip(before, pictures()[8:], strict=True)] == [False, False, True, True]
    assert mix.find_element("css selector", "output").text == "1.50"
    assert len(browser.find_elements("css selector", "svg.plot")) == 8
    text = browser.find_element("css selector", "main").text
    assert "simulated" in text
    assert "3 (moderate), simulated" in text and "3 (moderate), generated" in text


def test_a_model_that_has_learned_nothing_gets_no_praise(browser, screen, untrained_page):
    browser.get(untrained_page.as_uri())
    assert screen(".lead + .headline") and "failed" in browser.find_element("css selector", ".headline").text
    assert browser.page_source.count("Misses the simulator") >= 7


def test_the_simulators_own_walks_follow_it(untrained_run, cohort):
    assert demo.demo_page(untrained_run, cohort, list(cohort), {}).count("Follows the simulator") == 8


def test_a_users_folder_is_not_taken_for_the_demos_data(cli, tmp_path):
    (tmp_path / "simulated").mkdir()
    (tmp_path / "simulated" / "notes.txt").write_text("mine")
    status, printed = cli("demo", "--out", tmp_path, "--preset", "tiny", "--steps", 2)
    assert (status, "already exists" in printed) == (1, True)
    assert [path.name for path in tmp_path.rglob("*")] == ["simulated", "notes.txt"]
