import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Cohort, simulate_dataset
from gaitgen_ext.experiments.evaluate import evaluate
from gaitgen_ext.report import plots

HOSTILE = "<script>alert(1)</script> $x_{$ & 100%"


def test_evaluate_writes_every_metric_and_a_report(cli, tiny_run, cohort, tmp_path):
    status, printed = cli("evaluate", tiny_run, "--data", cohort.root, "--out", tmp_path / "out")
    assert status == 0 and "simulated" in printed
    metrics = json.loads((tmp_path / "out/metrics.json").read_text(), parse_constant=pytest.fail)
    assert {"mpjpe", "pa_mpjpe", "accl", "pore", "pmpg", "pmpg_blind", "ds", "new", "smooth"} < set(metrics)
    assert all({"value", "unit", "interval"} <= set(figure) for figure in metrics.values())
    for name in ("ave", "aamd", "asmd", "diversity", "frechet", "adherence", "foot_sliding"):
        low, high = metrics[name]["interval"]
        assert low <= metrics[name]["value"] <= high and metrics[name]["count"] == 10
        assert metrics[name]["floor"]["value"] > 0
    run, walks = gg.load(tiny_run), cohort.split("test")
    errors = np.concatenate([run.decode(run.encode(walk)).joints - walk.joints for walk in walks])
    expected = 1000 * np.linalg.norm(errors - errors[:, :1], axis=-1).mean()
    assert metrics["mpjpe"]["value"] == pytest.approx(expected, rel=1e-3)
    page = (tmp_path / "out/report.html").read_text()
    assert "The data is simulated" in page and "Alpha sweep" in page and "real people" not in page
    pdfs = {path.name: path.read_bytes()[:4] for path in (tmp_path / "out/plots").iterdir()}
    plots = ["alpha", "confusion", "features", "latents", "cycle_1", "cycle_2", "cycle_3", "cycle_4"]
    assert pdfs == {f"{name}.pdf": b"%PDF" for name in plots}


def test_a_baseline_on_short_unnamed_clips_with_odd_labels_and_a_missing_class(cohort, tmp_path):
    names = {"0": HOSTILE, "1": "b", "2": "only in training"}
    walks = [
        replace(walk, label=names[walk.label], participant=None, notes={}, features=walk.features[: 30 + number % 3])
        for number, walk in enumerate(cohort)
        if walk.label in ("0", "1") or (walk.label, walk.split) == ("2", "train")
    ]
    data = gg.write_dataset(tmp_path / "data", walks, gg.LabelSet(classes=list(names.values())), "recorded")
    figures = evaluate(gg.train(data, tmp_path / "run", "mmm", "tiny"), data, tmp_path / "out", repeats=2)
    assert "pore" not in figures and set(figures["ave"].classes) == {HOSTILE, "b"}
    page = (tmp_path / "out/report.html").read_text()
    assert "people may overlap" in page and "real people" in page and "has no walk of them: only in training" in page
    assert "<script>alert" not in page and "&lt;script&gt;alert(1)" in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda walk: replace(walk, split={"train": "test"}.get(walk.split, "train")), "was trained on sim"),
        (lambda walk: replace(walk, fps=50), "--resample 25"),
        (lambda walk: replace(walk, split="train"), "no labelled real walk in its test split"),
        (lambda walk: replace(walk, synthetic=walk.split == "test"), "no labelled real walk in its test split"),
    ],
)
def test_an_unfair_evaluation_is_refused(cli, tiny_run, cohort, tmp_path, change, message):
    gg.write_dataset(tmp_path / "data", map(change, cohort), cohort.labels, "simulated")
    status, printed = cli("evaluate", tiny_run, "--data", tmp_path / "data", "--out", tmp_path / "out")
    assert status == 1 and message in printed
    assert not (tmp_path / "out").exists()


def test_a_run_takes_the_dataset_that_training_brought_down_to_30_fps(tmp_path):
    data = simulate_dataset(tmp_path / "data", 3, 1, cohort=Cohort(fps=150, seconds=(3, 3), classes=(0, 2)))
    run = gg.train(data, tmp_path / "run", "template")
    assert run.fps == 30 and evaluate(run, data, tmp_path / "out", repeats=1)["mpjpe"].value < 10
    (rows,) = gg.augment(run, data, tmp_path / "more", arms="mix", classifiers="linear", repeats=1).values()
    assert rows["linear/mix"]["accuracy"].value == 1


def test_a_users_folder_is_left_alone(cli, tiny_run, cohort, tmp_path):
    shutil.copy(cohort.root / "labels.csv", tmp_path)
    for command in (["evaluate", tiny_run], ["augment", tiny_run], ["compare", "--models", "mmm"], ["ablate", "alpha"]):
        status, printed = cli(*command, "--data", cohort.root, "--out", tmp_path)
        assert status == 1 and "already exists" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["labels.csv"]


def test_a_latent_map_keeps_clusters_apart_and_equal_points_together():
    points = np.vstack([np.random.default_rng(0).normal(9, 1, (20, 6)), np.zeros((20, 6))])
    points[:10] *= -1
    a, b, silent = np.split(plots.project(points, umap=False), [10, 20])
    assert np.linalg.norm(a.mean(axis=0) - b.mean(axis=0)) > 2 * a.std(axis=0).max() > 4 * silent.std(axis=0).min()
