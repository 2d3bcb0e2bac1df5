from dataclasses import replace

import gaitgen_ext as gg
from gaitgen_ext.metrics.metric import Metric, Results

HOSTILE = '"><img src=x onerror=alert(1)>'


def show(browser, tmp_path, *things):
    (page := tmp_path / "notebook.html").write_text("".join(thing._repr_html_() for thing in things), "utf-8-sig")
    browser.get(page.as_uri())
    return [row.text for row in browser.find_elements("css selector", "tr")]


def test_a_walk_plays_in_its_cell(browser, pictures, cohort, tmp_path):
    show(browser, tmp_path, cohort[0], replace(cohort[-1], label=HOSTILE))
    browser.switch_to.frame(1)
    before = pictures()
    browser.find_element("css selector", ".time").click()
    assert pictures() != before and HOSTILE in browser.find_element("css selector", "figcaption").text
    browser.switch_to.default_content()


def test_a_dataset_counts_its_classes_and_names_nobody(browser, cohort, tmp_path):
    data = gg.load_dataset([replace(cohort[0], label=label, split="val") for label in (HOSTILE, HOSTILE, None)])
    assert show(browser, tmp_path, data) == ["Class train val test", f"{HOSTILE} 0 2 0", "unlabelled 0 1 0"]
    assert cohort[0].participant not in browser.page_source


def test_results_are_tables(browser, cohort, untrained_run, tmp_path):
    figures = gg.score(untrained_run.generate("1", 4), cohort)
    rows = show(browser, tmp_path, figures)
    assert any(row.startswith("Foot sliding") and figures["foot_sliding"].texts()[0] in row for row in rows)
    assert "checks against real walks failed" in browser.page_source
    models = {"a": {"mpjpe": Metric(value=12)}, "b": {"mpjpe": Metric(value=34)}}
    for results in (Results(models), Results(layers=models)):
        assert show(browser, tmp_path, results)[1].endswith("12.0 34.0")
