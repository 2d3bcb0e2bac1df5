import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "benchmark.py"


def benchmark(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True)


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    result = benchmark("--reference", tmp_path, "--json", tmp_path / "speed.json")
    assert result.returncode == 1 and "no checkout" in result.stderr and "Traceback" not in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    if "GAITGEN_RELEASE" not in os.environ:
        pytest.skip("GAITGEN_RELEASE does not name a checkout")
    file = tmp_path_factory.mktemp("benchmark") / "speed.json"
    small = "--quick", "--only", "mask_step", "generation", "--batch", "2", "--repeats", "1", "--threads", "1"
    result = benchmark("--reference", os.environ["GAITGEN_RELEASE"], "--json", file, *small)
    assert result.returncode == 0, result.stderr
    return json.loads(file.read_text())


def test_both_sides_train_a_network_of_one_size(report):
    ours, theirs = (report["timings"]["mask_step"][side] for side in ("ours", "reference"))
    assert ours["parameters"] == pytest.approx(theirs["parameters"], rel=0.005)
    assert report["speedup"]["mask_step"] == theirs["seconds"][0] / ours["seconds"][0]


def test_the_speedup_of_generation_is_the_exact_samplers(report):
    sides, speedup = report["timings"]["generation"], report["speedup"]
    assert sides["ours"]["overrides"] == {} and sides["fast"]["overrides"]["sampler"]["int8"]
    for key, side in {"generation": "ours", "generation_fast": "fast"}.items():
        assert speedup[key] == sides["reference"]["median"] / sides[side]["median"]


@pytest.mark.slow
def test_time_to_quality_trains_longer_for_more_minutes_and_plots_beside_the_template(cohort, tmp_path, monkeypatch):
    line = ["", "mmm=0.004,0.04", "--data", cohort.root, "--out", tmp_path, "--preset", "tiny"]
    monkeypatch.setattr(sys, "argv", [*map(str, line)])
    runpy.run_path(str(SCRIPT.with_name("time_to_quality.py")), run_name="__main__")
    table = pd.read_csv(tmp_path / "table.csv")
    steps = table[table.metric == "training_steps"].set_index(["model", "minutes"]).value
    assert steps["template", 0] == 0 and steps["mmm", 0.04] > 2 * steps["mmm", 0.004]
    assert (tmp_path / "time-to-quality.png").read_bytes().startswith(b"\x89PNG")
