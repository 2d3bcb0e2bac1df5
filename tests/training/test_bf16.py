"""bf16 is the default on GPUs and on many CPUs, so it is tried here even where it has to be emulated."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gaitgen_ext as gg
from gaitgen_ext.nn.hardware import uses_bf16

PUBLISHED = {
    "tokenizer": {
        "network": "strided",
        "features": "all",
        "geodesic_weight": 1,
        "classifier_weight": 0.01,
        "adversary_weight": 0.01,
    },
    "mask": {"norm": "post", "positions": "sinusoidal", "frozen_codes": False},
    "residual": {"frozen_codes": False},
    "sampler": {"guidance": 4, "residual_guidance": 5},
}


def logged_loss(stage):
    return EventAccumulator(str(stage)).Reload().Scalars("train/loss")[-1].value


@pytest.mark.parametrize(("model", "recipe"), [("gaitgen-plus", {}), ("gaitgen", PUBLISHED), ("mmm", {})])
def test_every_stage_has_nearly_the_loss_of_fp32_and_the_run_generates(cohort, tmp_path, model, recipe):
    for precision in ("fp32", "bf16"):
        run = gg.train(cohort, tmp_path / precision, model, "tiny", overrides={**recipe, "precision": precision})
    for stage in set(run.finished) - {"template"}:  # which is fitted in closed form
        low, full = (logged_loss(tmp_path / precision / "logs" / stage) for precision in ("bf16", "fp32"))
        assert low != full
        assert low == pytest.approx(full, rel=0.1)
    assert np.isfinite(run.generate("2", count=2)[1].joints).all()


def test_the_chosen_gpu_decides_on_bf16_and_not_the_current_one(monkeypatch):
    state, majors = SimpleNamespace(current=0), {0: 7, 1: 8, 2: 7}

    def exchange(index):
        before, state.current = state.current, index
        return before

    for name, fake in {
        "is_available": lambda: True,
        "current_device": lambda: state.current,
        "get_device_properties": lambda index: SimpleNamespace(major=majors[index]),
        "_exchange_device": exchange,
        "_maybe_exchange_device": exchange,
    }.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    assert [uses_bf16(torch.device("cuda", index), "auto") for index in majors] == [False, True, False]
    assert state.current == 0
