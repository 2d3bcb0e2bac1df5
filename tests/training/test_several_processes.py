"""Two CPU processes under `accelerate launch`, which runs this file as its script."""

import atexit
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gaitgen_ext as gg
from gaitgen_ext.training.stepper import Stepper

PAPER = {"adversary_weight": 0.1, "layer_dropout": 0.5}
RECIPES = {
    "gaitgen": ("gaitgen-plus", {}),
    "published": (
        "gaitgen",
        {"tokenizer": PAPER, "stages.pretrain.steps": 5, "stages.mask.optimizer": "schedule_free"},
    ),
    "momask": ("momask", {}),
    "mmm": ("mmm", {}),
}
STAGES = ("pretrain", "tokenizer", "mask", "residual")


def train(data, out, recipe, batch):
    """Without dropout, for which each process draws its own numbers."""
    model, changes = RECIPES[recipe]
    stages = STAGES[recipe != "published" : 3 if model == "mmm" else 4]
    exact = {"precision": "fp32", "mask.dropout": 0, "residual.dropout": 0, **changes}
    exact |= {f"stages.{stage}.batch": batch for stage in stages}
    return gg.train(data, out, model, "tiny", steps=5, overrides=exact, device="cpu")


def list_threads(file):
    file.write_text("".join(name.read_text() for name in Path("/proc/self/task").glob("*/comm")))


def work(data, out):
    logging.basicConfig(level=logging.INFO, stream=sys.stdout)
    rank, step = os.environ["RANK"], Stepper.step
    atexit.register(list_threads, out / f"threads-{rank}")  # registered first, so it runs last
    for recipe in RECIPES:
        state = train(data, out / recipe, recipe, 4).model.state_dict()
        save_file({name: tensor.contiguous() for name, tensor in state.items()}, out / f"{recipe}-{rank}.safetensors")

    def stop_one(self, index, steps):
        if (rank, self.stage.name, index) == ("1", "tokenizer", 2):
            signal.raise_signal(signal.SIGTERM)
        return step(self, index, steps)

    Stepper.step = stop_one
    with pytest.raises(KeyboardInterrupt, match="stopped and saved"):
        train(data, out / "stopped", "gaitgen", 4)
    train(data, out / "stopped", "gaitgen", 4)
    Stepper.step = step
    gg.train(data, out / "timed", "mmm", "tiny", minutes=0.005, device="cpu")


@pytest.fixture(scope="module")
def launched(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("launched")
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2", "--main_process_port", "0"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0", "OMP_NUM_THREADS": "1"}
    line = [sys.executable, *launch, __file__, small.root, out]
    done = subprocess.run(line, env=os.environ | loopback, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-5000:]
    return out, done.stdout


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_processes_equal_one_with_the_doubled_batch(recipe, launched, small, tmp_path):
    out, _ = launched
    first, second = (load_file(out / f"{recipe}-{rank}.safetensors") for rank in (0, 1))
    saved = load_file(out / recipe / "model.safetensors")
    assert all(torch.equal(first[name], second[name]) and torch.equal(first[name], saved[name]) for name in first)
    assert [file.name for file in (out / recipe).glob("*.safetensors")] == ["model.safetensors"]
    for stage in set(train(small, tmp_path, recipe, 8).finished) - {"template"}:  # which has no curves
        assert len(list((out / recipe / "logs" / stage).iterdir())) == 1
        one, two = (EventAccumulator(str(run / "logs" / stage)).Reload() for run in (tmp_path, out / recipe))
        for tag in ("train/loss", "val/loss"):
            assert [p.value for p in two.Scalars(tag)] == pytest.approx([p.value for p in one.Scalars(tag)], rel=2e-3)


def test_the_total_batch_is_logged_and_a_signal_to_one_stops_both(launched, weights):
    out, printed = launched
    assert printed.count("stage pretrain: 5 steps, total batch size 8, on 2 x cpu") == 1
    assert "resuming at step 3\n" in printed and weights(out / "stopped") == weights(out / "gaitgen")
    assert gg.load(out / "timed").config.stages["mask"].steps


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_of_the_process_group_outlives_python(launched):
    """One that is still releasing a tensor while Python shuts down aborts the finished process."""
    for rank in (0, 1):
        threads = (launched[0] / f"threads-{rank}").read_text()
        assert "python" in threads and "gloo" not in threads


if __name__ == "__main__":
    work(*map(Path, sys.argv[1:]))
