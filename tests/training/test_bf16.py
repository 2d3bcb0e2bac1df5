"""bf16 is the default on GPUs and on many CPUs, so it is tried here even where it has to be emulated."""

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gaitgen_ext as gg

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
    for stage in run.finished:
        low, full = (logged_loss(tmp_path / precision / "logs" / stage) for precision in ("bf16", "fp32"))
        assert low != full
        assert low == pytest.approx(full, rel=0.1)
    assert np.isfinite(run.generate("2", count=2)[1].joints).all()
