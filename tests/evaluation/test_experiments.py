import csv
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Cohort, simulate_dataset
from gaitgen_ext.experiments import candidates
from gaitgen_ext.experiments.ablate import ablate
from gaitgen_ext.experiments.candidates import Candidate
from gaitgen_ext.experiments.compare import compare
from gaitgen_ext.experiments.experiment import Experiment
from gaitgen_ext.experiments.variants import Ablation, shipped_ablations
from gaitgen_ext.metrics.metric import Metric
from gaitgen_ext.report.tables import Table


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_compare_gathers_its_shards_and_continues_where_it_stopped(cli, cohort, tmp_path):
    command = ["compare", "--models", "gaitgen-plus,mmm", "--data", cohort.root, "--out", tmp_path]
    command += ["--preset", "tiny", "--seeds", 2, "--repeats", 2]
    assert cli(*command, "--shard", "2/2")[0] == 0
    assert len(list(tmp_path.glob("results/*"))) == 2 and not (tmp_path / "table.csv").exists()
    status, printed = cli(*command)
    assert status == 0 and printed.count("already done") == 2

    seeds = [float(r["value"]) for r in read(tmp_path / "runs.csv") if (r["model"], r["metric"]) == ("mmm", "mpjpe")]
    table = {(row["model"], row["metric"]): row for row in read(tmp_path / "table.csv")}
    row = table["mmm", "mpjpe"]
    assert len(set(seeds)) == 2 and float(row["value"]) == pytest.approx(np.mean(seeds))
    interval = np.maximum(stats.ttest_1samp(seeds, 0).confidence_interval(), 0)
    assert [float(row["low"]), float(row["high"])] == pytest.approx(interval) and row["preset"] == "tiny"
    model = gg.load(tmp_path / "runs/mmm-seed0").model
    assert float(table["mmm", "bits_per_second"]["value"]) == pytest.approx(model.bits_per_second)
    assert ("gaitgen-plus", "pore") in table and ("mmm", "pore") not in table
    assert table["gaitgen-plus", "frechet"]["floor"] == table["mmm", "frechet"]["floor"]
    for name in ("table.md", "table.tex", "report.html"):
        text = (tmp_path / name).read_text()
        assert "mmm (tiny)" in text and "simulated" in text and f"{float(row['value']):.0f}" in text

    for change in (["--steps", 2], ["--split", "val"]):
        status, printed = cli(*command, *change)
        assert status == 1 and "other settings" in printed


@pytest.mark.slow
def test_compare_says_when_budgets_differ(cohort, tmp_path):
    budgets = {"mmm": {"overrides": {"stages.mask.steps": 3}}}
    compare(["momask", "mmm"], cohort, tmp_path, 1, preset="tiny", steps=2, repeats=1, per_model=budgets)
    steps = [gg.load(tmp_path / f"runs/{name}-seed0").config.stages["mask"].steps for name in ("momask", "mmm")]
    assert steps == [2, 3] and "stages.mask.steps 3" in (tmp_path / "table.md").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["compare", "--models", "gaitgen,momsk"], "Did you mean 'momask'"),
        (["compare", "--models", "gaitgen,mmm", "--set", "tokenizer.fusion=add"], "tokenizer.fusion"),
        (["compare", "--models", "mmm", "--shard", "0/3"], "1/N to N/N"),
        (["ablate", "layer"], "Did you mean 'layers'"),
        (["ablate", "fusion", "--set", "tokenizer.fusion=concat"], "changes nothing"),
        (["ablate", "healthy_data"], "--healthy-data"),
        (["ablate", "fusion", "--model", "mmm"], "variant 'concatenated'"),
    ],
)
def test_mistakes_are_found_before_anything_is_trained(cli, cohort, tmp_path, command, message):
    status, printed = cli(*command, "--data", cohort.root, "--out", tmp_path / "out", "--preset", "tiny")
    assert status == 1 and message in printed and not (tmp_path / "out").exists()


def test_workers_that_share_a_folder_do_each_job_once(tmp_path):
    calls = []

    def work():
        calls.append(1)
        return {"row": {"ds": Metric(value=np.nan)}}

    with ThreadPoolExecutor(4) as pool:
        jobs = {"job": ({}, work)}
        results = list(pool.map(lambda _: Experiment(tmp_path / "out", {"a": 1}).results(jobs), range(4)))
    assert len(calls) == 1 and all(np.isnan(rows["job"]["row"]["ds"].value) for rows in results)


@pytest.mark.slow
def test_one_model_is_compared_with_two_presets(cohort, tmp_path):
    (tmp_path / "clocked.yaml").write_text("base: tiny\nclock: true\n")
    clocked = f"momask:{tmp_path / 'clocked.yaml'}"
    results = compare(["momask", clocked], cohort, tmp_path / "out", 1, preset="tiny", steps=1, repeats=1)
    runs = {gg.load(run).preset: gg.load(run).config.clock for run in (tmp_path / "out/runs").iterdir()}
    assert runs == {"tiny": False, "clocked.yaml": True}
    assert results["momask"]["mpjpe"].value != results[clocked]["mpjpe"].value


@pytest.mark.slow
def test_every_variant_of_every_ablation_changes_something_and_runs_at_tiny(cohort, tmp_path):
    """Scoring them all is left to `gaitgen ablate all`, which takes minutes."""
    few = cohort.split("train")[:8]
    healthy = simulate_dataset(tmp_path / "healthy", 1, 1, cohort=Cohort(name="extra", classes=(0,)))
    for name in shipped_ablations():
        ablation = Ablation.load(name)
        base, *variants = dict(ablation.candidates(Candidate(ablation.model, 0, "cpu"), healthy)).values()
        assert all(ablation.effect(one, "cpu") != ablation.effect(base, "cpu") for one in variants), name
        for one in variants:
            gg.train(few, tmp_path / "run", steps=1, **replace(one, preset="tiny").request)
            run = gg.load(tmp_path / "run", overrides=one.sampling)
            walk = run.mix(few[0], few[-1]) if one.tokenizer_only else run.generate("1", seconds=2)[0]
            assert np.isfinite(walk.features).all()
            shutil.rmtree(tmp_path / "run")


@pytest.mark.slow
def test_ablate_runs_each_file_on_its_own_model_and_scores_on_validation(cohort, tmp_path):
    own = tmp_path / "own.yaml"
    own.write_text("model: momask\nretrain: none\nvariants: {hot: {sampler.temperature: 5}}")
    untested = cohort.where(lambda record: record.split != "test")
    results = ablate(["fusion", own], untested, tmp_path / "out", preset="tiny", repeats=1)
    assert results["fusion"]["unchanged"]["mpjpe"].value != results["fusion"]["concatenated"]["mpjpe"].value
    assert results["own"]["hot"]["ave"].value != results["own"]["unchanged"]["ave"].value
    assert sorted(gg.load(run).name for run in (tmp_path / "out/runs").iterdir()) == ["gaitgen", "gaitgen", "momask"]
    assert "own: momask, preset tiny" in (tmp_path / "out/table.md").read_text()
    plots = {path.stem for path in (tmp_path / "out/plots").iterdir()}
    assert plots == {"fusion-mixes", "fusion-latents", "own-generated"}


@pytest.mark.parametrize(
    "content",
    ["retrain: tokenizer\nvariants: {a: {sampler.steps: 7}}", "retrain: none\nvariants: {a: {stages.mask.lr: 1}}"],
)
def test_a_change_that_cannot_reach_the_figures_is_refused(cohort, tmp_path, content):
    (tmp_path / "own.yaml").write_text(content)
    with pytest.raises(gg.GaitError, match="changes nothing"):
        ablate(tmp_path / "own.yaml", cohort, tmp_path / "out", preset="tiny")


def test_minutes_become_steps_once_and_a_later_model_gets_the_same_pace(cohort, tmp_path, monkeypatch):
    paces = [2, 6]  # the machine is three times as fast at the second call

    def timed(data, requests, minutes, device):
        pace = paces.pop(0)
        return [dict.fromkeys(("tokenizer", "mask"), pace * (1 + (one["model"] == "momask"))) for one in requests]

    monkeypatch.setattr(candidates, "plan_steps", timed)
    options = {"preset": "tiny", "minutes": 1, "repeats": 1}
    compare("mmm", cohort, tmp_path, 2, shard=(1, 2), **options)
    compare("mmm", cohort, tmp_path, 2, shard=(2, 2), **options)
    compare(
        "mmm,momask", cohort, tmp_path, 1, per_model={"momask": {"overrides": {"stages.residual.steps": 1}}}, **options
    )
    steps = {run.name: gg.load(run).config.stages["mask"].steps for run in (tmp_path / "runs").iterdir()}
    assert steps == {"mmm-seed0": 2, "mmm-seed1": 2, "momask-seed0": 4}


def test_folds_test_everybody_once_and_pair_the_models(cohort, tmp_path):
    results = compare("momask,mmm", cohort, tmp_path, cv=2, preset="tiny", steps=1, repeats=1)
    people = {record.participant for record in cohort.records}
    runs = [gg.load(tmp_path / f"runs/mmm-seed0-fold{fold}") for fold in (1, 2)]
    assert all(sum(run.trained_on(person) for run in runs) == 1 for person in people)
    assert np.sum(results["mmm"]["synthetic_only_f1"].parts["forest"].confusion) == len(cohort)
    rows = [row for row in read(tmp_path / "runs.csv") if row["metric"] == "mpjpe"]
    mmm, momask = ([float(row["value"]) for row in rows if row["model"] == name] for name in ("mmm", "momask"))
    difference = results["mmm - momask"]["mpjpe"]
    assert difference.value == pytest.approx(np.mean(mmm) - np.mean(momask))
    assert stats.ttest_rel(mmm, momask).pvalue < difference.p_value < 1
    assert "Differences from momask" in (tmp_path / "table.md").read_text()


def test_folders_of_version_0_1_give_their_stored_figures(tmp_path):
    """The archive holds results on the simulated data of format-1-1, without the runs that they need no longer."""
    for name in ("format-1-1", "experiments/format-1"):
        with tarfile.open(Path(__file__).parents[1] / "fixtures" / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
    data, recipe = tmp_path / "data", {"preset": tmp_path / "run/config.yaml", "split": "test", "repeats": 1}
    calls = {
        "compare": lambda out: compare("gaitgen-plus", data, out, 1, **recipe),
        "ablate": lambda out: ablate(tmp_path / "own.yaml", data, out, model="gaitgen-plus", **recipe),
        "augment": lambda out: gg.augment(tmp_path / "run", data, out, arms="weights", classifiers="statistics"),
    }
    for name, call in calls.items():
        before = read(tmp_path / name / "table.csv")
        call(tmp_path / name)
        after = read(tmp_path / name / "table.csv")
        assert [(r["metric"], r["value"]) for r in after] == [(r["metric"], r["value"]) for r in before]
        assert not (tmp_path / name / "runs").exists()
    with pytest.raises(gg.GaitError, match="now called gaitgen-plus"):
        compare("gaitgen", data, tmp_path / "compare", 1, preset="tiny", repeats=1)


def test_users_text_stays_text_in_every_table():
    table = Table("t", ["a|b", "x"], [[r"\input{x} 50% <b>_[1]", Metric(value=-1.5, interval=(-2, 0.25))]])
    assert r"\textbackslash{}input\{x\} 50\% \textless{}b\textgreater{}\_{[}1{]} & $-$1.50" in table.latex([])
    assert r"| a\|b | x |" in table.markdown() and r"\<b\>\_\[1\] | -1.50 [-2.00, 0.25] |" in table.markdown()
    assert "&lt;b&gt;" in replace(table, title="<b>").html() and "<b>" not in table.html()
