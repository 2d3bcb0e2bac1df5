import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Cohort, simulate_dataset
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


def test_compare_gathers_its_shards_and_continues_where_it_stopped(cli, cohort, tmp_path):
    command = ["compare", "--models", "gaitgen,mmm", "--data", cohort.root, "--out", tmp_path]
    command += ["--preset", "tiny", "--seeds", 2, "--repeats", 2]
    assert cli(*command, "--shard", "2/2")[0] == 0
    assert len(list(tmp_path.glob("results/*"))) == 2 and not (tmp_path / "table.csv").exists()
    status, printed = cli(*command)
    assert status == 0 and printed.count("already done") == 2

    seeds = [float(r["value"]) for r in read(tmp_path / "runs.csv") if (r["model"], r["metric"]) == ("mmm", "mpjpe")]
    table = {(row["model"], row["metric"]): row for row in read(tmp_path / "table.csv")}
    row = table["mmm", "mpjpe"]
    assert len(set(seeds)) == 2 and float(row["value"]) == pytest.approx(np.mean(seeds))
    assert [float(row["low"]), float(row["high"])] == pytest.approx(stats.ttest_1samp(seeds, 0).confidence_interval())
    assert ("gaitgen", "pore") in table and ("mmm", "pore") not in table
    assert table["gaitgen", "frechet"]["floor"] == table["mmm", "frechet"]["floor"]
    for name in ("table.md", "table.tex", "report.html"):
        text = (tmp_path / name).read_text()
        assert "simulated" in text and f"{float(row['value']):.0f}" in text

    for change in (["--steps", 2], ["--split", "val"]):
        status, printed = cli(*command, *change)
        assert status == 1 and "other settings" in printed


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
        (["ablate", "healthy_data"], "--healthy-data"),
        (["ablate", "fusion", "--model", "mmm"], "variant 'added'"),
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
        results = list(pool.map(lambda _: Experiment(tmp_path / "out", {"a": 1}).result("job", {}, work), range(4)))
    assert len(calls) == 1 and all(np.isnan(rows["row"]["ds"].value) for rows in results)


def test_every_variant_of_every_ablation_trains_and_runs_at_tiny(cohort, tmp_path):
    """Scoring them all is left to `gaitgen ablate all`, which takes minutes."""
    few = cohort.split("train")[:8]
    healthy = simulate_dataset(tmp_path / "healthy", 1, 1, cohort=Cohort(name="extra", classes=(0,)))
    for name in shipped_ablations():
        variants = dict(Ablation.load(name).candidates(Candidate("gaitgen", 0, "tiny", steps=1), healthy))
        assert len({json.dumps(one.plan("cpu")) for one in variants.values()}) > 1, f"{name} varies nothing"
        for one in list(variants.values())[1:]:
            folder, parts = tmp_path / "run", ["tokenizer"] if one.tokenizer_only else None
            gg.train(
                few, folder, preset="tiny", steps=1, overrides=one.changes, parts=parts, healthy_data=one.healthy_data
            )
            run = gg.load(folder, overrides=one.sampling)
            walk = run.mix(few[0], few[-1]) if one.tokenizer_only else run.generate("1", seconds=2)[0]
            assert np.isfinite(walk.features).all()
            shutil.rmtree(folder)


def test_ablate_trains_equal_variants_once_and_scores_on_validation(cohort, tmp_path):
    own = tmp_path / "own.yaml"
    own.write_text("retrain: none\nvariants: {hot: {sampler.temperature: 5}}")
    untested = cohort.where(lambda record: record.split != "test")
    results = ablate(["fusion", own], untested, tmp_path / "out", preset="tiny", repeats=1)
    fusion = {variant: figures["mpjpe"].value for variant, figures in results["fusion"].items()}
    assert fusion["unchanged"] == fusion["added"] != fusion["concatenated"]
    assert results["own"]["hot"]["ave"].value != results["own"]["unchanged"]["ave"].value
    assert len(list((tmp_path / "out/runs").iterdir())) == 3
    plots = {path.stem for path in (tmp_path / "out/plots").iterdir()}
    assert plots == {"fusion-mixes", "fusion-latents", "own-generated"}


def test_users_text_stays_text_in_every_table():
    table = Table("t", ["a|b", "x"], [[r"\input{x} 50% <b>_[1]", Metric(value=-1.5, interval=(-2, 0.25))]])
    assert r"\textbackslash{}input\{x\} 50\% \textless{}b\textgreater{}\_{[}1{]} & $-$1.50" in table.latex([])
    assert r"| a\|b | x |" in table.markdown() and r"\<b\>\_\[1\] | -1.50 [-2.00, 0.25] |" in table.markdown()
    assert "&lt;b&gt;" in replace(table, title="<b>").html() and "<b>" not in table.html()
