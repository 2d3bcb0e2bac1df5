"""Kills, signals, full disks and diverging losses. GAITGEN_KILLS=20 makes the test of random kills a long one."""

import os
import re
import signal
import time

import child_process as child
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gaitgen_ext as gg
from gaitgen_ext.runs.store import RunFolder, read_tensors
from gaitgen_ext.training.stepper import Stepper

KILLS = int(os.environ.get("GAITGEN_KILLS", 2))
FILES = {".lock", "run.json", "config.yaml", "model.safetensors", "logs", "README.md"}
RANDOM = ["tokenizer.dropout=0.1", "tokenizer.code_temperature=0.5", "tokenizer.layer_dropout=0.3"]
RECIPES = {
    "gaitgen-plus": ["gaitgen-plus"],
    "gaitgen, pretrained and schedule-free": [
        "gaitgen",
        *RANDOM,
        "stages.pretrain.batch=8",
        *(f"stages.{stage}.optimizer=schedule_free" for stage in ("tokenizer", "mask", "residual")),
    ],
    "momask": ["momask", *RANDOM],
    "mmm": ["mmm"],
}


def files(run):
    return {path.name for path in run.iterdir()} | {".lock"}


@pytest.mark.parametrize("recipe", RECIPES)
def test_kills_at_random_moments_change_no_bit(recipe, cli, command, weights, tmp_path):
    model, *settings = RECIPES[recipe]
    stages = 2 if model == "mmm" else 3 + ("pretrained" in recipe)
    steps = -(-(4 * KILLS + 1) // stages)  # a kill costs at most four
    flags = ["--model", model, *(f"--set={setting}" for setting in settings), "--steps", steps]
    if "pretrained" in recipe:
        flags.append(f"--set=stages.pretrain.steps={steps}")
    assert cli(*command(tmp_path / "unbroken", *flags))[0] == 0

    run, rng, killed = RunFolder(tmp_path / "killed"), np.random.default_rng(0), []
    for _ in range(KILLS):
        status, _ = child.run(command(run.path, *flags), child.kill_after, int(rng.integers(2, 4)), rng.random())
        assert status == -signal.SIGKILL
        killed.append(run.read_progress().get("stage", "between") + "*" * any(run.path.glob(".partial-*")))
    status, printed = cli(*command(run.path, *flags))
    print(f"{recipe}: {len(killed)} kills (* is inside a save):", *killed)
    assert status == 0 and "resuming at step" in printed
    assert weights(run.path) == weights(tmp_path / "unbroken") and files(run.path) == FILES


def test_a_kill_in_any_save_changes_no_bit(cli, command, weights, tmp_path):
    run = tmp_path / "killed"
    for name, count, whole in [
        ("run.json", 1, False),
        ("config.yaml", 1, False),
        ("checkpoint.safetensors", 3, False),
        ("model.safetensors", 1, False),
        ("model.safetensors", 1, True),
        ("model.safetensors", 2, True),
    ]:
        assert child.run(command(run), child.kill_in_save, name, count, whole)[0] == -signal.SIGKILL
    assert "nothing is left to train" in cli(*command(run))[1]
    cli(*command(tmp_path / "unbroken"))
    assert weights(run) == weights(tmp_path / "unbroken") and files(run) == FILES


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_three_steps_a_signal_and_three_more_equal_six(kind, cli, command, weights, tmp_path):
    run = tmp_path / "stopped"
    status, printed = child.run(command(run, "--steps", 6), child.send, kind, "tokenizer", 2)
    assert status == 130 and "stopped and saved in stage tokenizer" in printed
    status, printed = child.run(command(run, "--steps", 6), child.send, kind, "mask", 5)
    assert status == 130 and "resuming at step 3\n" in printed
    assert "resuming at step 12\n" in cli(*command(run, "--steps", 6))[1]
    cli(*command(tmp_path / "unbroken", "--steps", 6))
    assert weights(run) == weights(tmp_path / "unbroken")


def test_a_signal_while_a_stage_is_saved_waits_for_the_save(cli, command, tmp_path, monkeypatch):
    write = RunFolder.write_weights
    monkeypatch.setattr(RunFolder, "write_weights", lambda *given: (signal.raise_signal(signal.SIGTERM), write(*given)))
    status, printed = cli(*command(tmp_path / "run"))
    assert status == 130 and "saved after stage template" in printed
    assert gg.load(tmp_path / "run").finished == ("template",)


def test_minutes_become_steps_that_repeat_the_run(cli, command, weights, tmp_path, monkeypatch):
    """The clock goes by steps, which are four times as slow while they are being timed."""
    run, step, costs = tmp_path / "timed", Stepper.step, []

    def timed(self, index, steps):
        costs.append(4 if steps in (1, 10**9) else 1)
        return step(self, index, steps)

    monkeypatch.setattr(Stepper, "step", timed)
    monkeypatch.setattr(time, "monotonic", lambda: sum(costs))
    status, printed = cli(*command(run, "--minutes", 3, "--set", "stages.residual.steps=3"))
    assert status == 0 and re.search(r"stage tokenizer now has \d+ steps, and goes on from step 0", printed), printed
    assert gg.load(run).config.stages["residual"].steps == 3
    assert cli(*command(tmp_path / "again", "--preset", run / "config.yaml"))[0] == 0
    assert weights(run) == weights(tmp_path / "again")


def test_a_full_disk_is_named_and_costs_nothing(cli, command, weights, tmp_path):
    run = tmp_path / "run"
    for limit, named in [
        ((1000,), "scratch copy"),
        ((1000, "tokenizer", 2), "checkpoint.safetensors|tfevents"),
        ((10, "tokenizer", 3), "tfevents"),
        ((10_000, "mask", 1), "checkpoint.safetensors"),
    ]:
        status, printed = child.run(command(run), child.fill_disk, *limit)
        assert status == 1 and "Traceback" not in printed and not any(run.glob(".partial-*"))
        assert re.search(f"error: .*({named}).* cannot be written", printed.splitlines()[-1])
    assert "resuming at step 5\n" in cli(*command(run))[1]
    cli(*command(tmp_path / "unbroken"))
    assert weights(run) == weights(tmp_path / "unbroken")


@pytest.mark.parametrize(("stage", "temperature"), [("tokenizer", 0), ("tokenizer", 0.5), ("mask", 0)])
@pytest.mark.parametrize("seconds", ["0", "1000"])
def test_a_diverging_loss_stops_and_is_never_saved(
    stage, temperature, seconds, refused, command, tmp_path, monkeypatch
):
    monkeypatch.setenv("GAITGEN_SAVE_SECONDS", seconds)
    settings = [f"--set=stages.{stage}.lr=1e20", f"--set=tokenizer.code_temperature={temperature}"]
    assert f"stage {stage} is not finite" in refused(*command(tmp_path, "--model", "momask", *settings))
    saved = list(tmp_path.glob("*.safetensors"))
    assert len(saved) == (seconds == "0") + (stage == "mask")
    assert all(torch.isfinite(tensor).all() for file in saved for tensor in read_tensors(file).values())


def test_resuming_differently_is_refused_with_the_difference(cli, refused, command, small, weights, tmp_path):
    run = tmp_path / "run"
    cli(*command(run))
    before = weights(run)
    walks = list(small)
    next(walk for walk in walks if walk.split == "train").features[0, 5] += 0.01
    edited = gg.write_dataset(tmp_path / "edited", walks, small.labels)
    for flags, named in [
        (["--seed", 5], "seed was 0 and is now 5"),
        (["--steps", 9], "stages.tokenizer.steps was 4 and is now 9"),
        (["--set", "mask.layers=2"], "mask.layers was 1 and is now 2"),
        (["--model", "momask"], "model was 'gaitgen-plus' and is now 'momask'"),
        (["--data", edited.root], "checksum of the walks was"),
    ]:
        assert named in refused(*command(run, *flags))
    assert weights(run) == before and "nothing is left" in cli(*command(run))[1]


def test_a_second_process_and_a_users_folder_are_refused(refused, command, tmp_path):
    with RunFolder(tmp_path / "run").locked():
        status, printed = child.run(command(tmp_path / "run"), int)
    assert status == 1 and "another process is training" in printed
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "config.yaml").write_text("mine")
    assert "left as it is" in refused(*command(tmp_path / "mine"))
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["mine"]


def test_tensorboard_reads_one_curve_across_a_kill(cli, command, tmp_path):
    child.run(command(tmp_path, "--steps", 5), child.kill_in_save, "checkpoint.safetensors", 3, False)
    cli(*command(tmp_path, "--steps", 5))
    curves = EventAccumulator(str(tmp_path / "logs" / "tokenizer")).Reload()
    assert [point.step for point in curves.Scalars("val/loss")] == [1, 2, 3, 4, 5]
    terms = {tag: curves.Scalars(tag)[-1].value for tag in curves.Tags()["scalars"] if tag.startswith("train/")}
    assert terms.pop("train/loss") == pytest.approx(sum(terms.values()), rel=1e-5) and len(terms) > 1
