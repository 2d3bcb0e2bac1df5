"""Names in runs, and runs that version 0.1.0 left behind.

released-runs.tar.xz holds what that version wrote: simulated `data`, and three runs of its `gaitgen`, narrower than
`tiny`. `stopped` has done 4 of its first stage's 7 steps, and `finished` is what that version made of it. `timed` had
one minute, and was stopped in its second stage with that minute spent. To keep the archive small, the large tensors
of `stopped` and `timed` were reduced to their signs.
"""

import logging
import tarfile
import time
from itertools import count
from pathlib import Path

import pytest
import torch

import gaitgen_ext as gg
from gaitgen_ext.runs.store import RunFolder


@pytest.fixture
def train(tmp_path, caplog):
    """Go on with a released run. The preset is the finished run's config, since `tiny` may change."""
    with tarfile.open(Path(__file__).with_name("released-runs.tar.xz")) as packed:
        packed.extractall(tmp_path, filter="data")
    caplog.set_level(logging.INFO, "gaitgen_ext")
    preset = tmp_path / "finished" / "config.yaml"
    return lambda run, **budget: gg.train(tmp_path / "data", tmp_path / run, preset=preset, device="cpu", **budget)


def test_a_finished_run_has_nothing_left_to_train(train, tmp_path, caplog):
    before = (tmp_path / "finished" / "model.safetensors").read_bytes()
    assert train("finished", steps=7).preset is None
    assert "model gaitgen-plus, preset not recorded" in caplog.text
    assert "resuming at step 21: nothing is left to train" in caplog.text
    assert (tmp_path / "finished" / "model.safetensors").read_bytes() == before


def test_a_stopped_run_resumes_to_the_tokenizer_that_its_own_version_reached(train, tmp_path, caplog):
    goal = dict(gg.load(tmp_path / "finished", "cpu").model.tokenizer.named_parameters())

    def distance(weights):
        return torch.cat([(weights[name] - goal[name]).flatten() for name in goal]).abs().mean()

    before = distance(RunFolder(tmp_path / "stopped").read_checkpoint()[0])
    run = train("stopped", steps=7)
    assert "resuming at step 4\n" in caplog.text and run.finished == ("tokenizer", "mask", "residual")
    assert distance(run.model.tokenizer.state_dict()) < 0.01 * before


def test_a_run_whose_time_is_spent_gives_its_last_stage_its_share(train, tmp_path, monkeypatch):
    before, ticks = RunFolder(tmp_path / "timed").read_config().stages, count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))  # so that every timed step takes one second
    after = train("timed", minutes=1).config.stages
    assert before["residual"].steps is None and after["mask"].steps == before["mask"].steps
    assert after["residual"].steps == pytest.approx(0.3 * 60, rel=0.1)


def test_a_run_names_its_model_and_preset_but_no_folder(cli, command, tmp_path):
    (tmp_path / "mine.yaml").write_text("base: tiny")
    for out, flags, names in [
        ("default", [], ("gaitgen-plus", "tiny")),
        ("file", ["--model", "mmm", "--preset", tmp_path / "mine.yaml"], ("mmm", "mine.yaml")),
        ("repeat", ["--preset", tmp_path / "default" / "config.yaml"], ("gaitgen-plus", "tiny")),
    ]:
        assert "model {}, preset {}\n".format(*names) in cli(*command(tmp_path / out, "--steps", 1, *flags))[1]
        run = gg.load(tmp_path / out)
        assert (run.name, run.preset) == names and tmp_path.name not in (tmp_path / out / "run.json").read_text()
