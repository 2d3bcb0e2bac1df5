"""Switches, schedules, parts and warm starts."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.models import masked
from gaitgen_ext.models.base import StageConfig
from gaitgen_ext.training.optimizer import Optimizer, rate_factor
from gaitgen_ext.training.stepper import Stepper

TRUNK = {"width": 16, "layers": 1, "heads": 2, "feed_forward": 32}
SHRUNK = {
    "precision": "fp32",  # two steps give a switch less effect than bf16 resolves
    "tokenizer": {
        "width": 8,
        "dilations": [1],
        "code_dim": 8,
        "codes": 64,  # enough for some to go unused
        "pathology_codes": 8,
        "layers": 2,
        "window": 16,
    },
    "mask": TRUNK,
    "residual": TRUNK,
    "stages": {name: {"batch": 16, "lr": 1e-2} for name in ("pretrain", "tokenizer", "mask", "residual")},
}
SWITCHES = {
    "tokenizer.layers": 1,
    "tokenizer.pathology_codes": 4,
    "tokenizer.healthy_dropout": 0.3,
    "tokenizer.motion_rate": 1,
    "tokenizer.reset_every": 20,
    "tokenizer.alpha": 0.5,
    "tokenizer.label_condition": False,
    "tokenizer.fusion": "concat",
    "tokenizer.classifier_weight": 0,
    "tokenizer.adversary_weight": 0,
    "tokenizer.geodesic_weight": 0,
    "tokenizer.commitment_weight": 0,
    "tokenizer.layer_dropout": 0.9,
    "stages.pretrain": None,
    "separator": False,
}


def paper_walk(data, out, changes, **options):
    overrides = SHRUNK | changes
    run = gg.train(
        data, out, preset="paper", conditioner="table", steps=2, overrides=overrides, device="cpu", **options
    )
    return run.generate(2, seconds=2)[0].features


@pytest.fixture(scope="module")
def paper(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    walk = paper_walk(small, folder / "run", {})
    np.testing.assert_array_equal(walk, paper_walk(small, folder / "again", {}))
    return folder / "run", walk


@pytest.mark.parametrize("key", SWITCHES)
def test_each_of_the_papers_switches_changes_the_walks(key, paper, small, tmp_path):
    assert not np.array_equal(paper_walk(small, tmp_path, {key: SWITCHES[key]}), paper[1])


@pytest.mark.parametrize(
    "sampler", [{"steps": 3}, {"schedule": "linear"}, {"guidance": 1000}, {"residual_guidance": 1000}]
)
def test_sampling_switches_need_no_training(sampler, paper):
    sharp = {"sampler.residual_temperature": 1e-4}  # two steps of training leave its logits almost even
    plain, changed = (gg.load(paper[0], "cpu", sharp | {"sampler": own}).generate(2, count=8) for own in ({}, sampler))
    assert not all(np.array_equal(a.features, b.features) for a, b in zip(plain, changed, strict=True))


def test_extra_healthy_walks_join_the_first_stage_unless_they_leak(paper, small, tmp_path):
    extra = gg.simulate_dataset(tmp_path / "extra", 3, 1, cohort=gg.Cohort(name="extra", classes=(0, 3)))
    assert not np.array_equal(paper_walk(small, tmp_path / "run", {}, healthy_data=extra), paper[1])
    assert gg.load(tmp_path / "run").trained_on(extra.split("train")[0].participant)
    leaking = gg.write_dataset(
        tmp_path / "leak", (replace(w, split="train") for w in small.split("test")), small.labels
    )
    with pytest.raises(gg.GaitError, match="who is held out"):
        paper_walk(small, tmp_path / "leaked", {}, healthy_data=leaking)


def test_the_rate_warms_up_drops_and_cools_down():
    config = StageConfig(warmup=3, milestones=(50,), gamma=0.5, cooldown=0.2)
    assert [rate_factor(config, step, 100) for step in (0, 3, 52, 53, 90)] == [0.25, 1, 1, 0.5, 0.25]


def test_each_group_keeps_its_own_rate_during_warm_up():
    part = torch.nn.ParameterDict({name: torch.nn.Parameter(torch.zeros(1)) for name in ("slow", "usual")})
    optimizer = Optimizer(part, {"slow": 0.1}, StageConfig(lr=1))
    sum(part.values()).backward()
    optimizer.step(0.5)
    assert [weight.item() for weight in part.values()] == pytest.approx([-0.05, -0.5])


def test_a_schedule_free_stage_saves_the_average_and_not_the_training_point(small, tmp_path, monkeypatch):
    step, points = Optimizer.step, []

    def recorded(self, factor):
        step(self, factor)
        points.append(self.inner.state[self.weights[0]]["z"].clone())

    monkeypatch.setattr(Optimizer, "step", recorded)
    settings = {"stages.tokenizer": {"optimizer": "schedule_free", "warmup": 0, "cooldown": 0}}
    gg.train(small, tmp_path, "momask", "tiny", overrides=settings, device="cpu", parts=["tokenizer"])
    saved = next(gg.load(tmp_path, "cpu").model.tokenizer.parameters())
    torch.testing.assert_close(saved.data, torch.stack(points).mean(dim=0))


@pytest.mark.parametrize(("model", "stages"), [("gaitgen-plus", 2), ("mmm", 1)])
def test_a_batch_computed_in_parts_has_the_gradients_of_the_whole(small, tmp_path, monkeypatch, model, stages):
    step, gradients, shares = Optimizer.step, [], []
    draw = masked.TokenCache.draw

    def recorded(self, factor):
        gradients.append([weight.grad.clone() for weight in self.weights if weight.grad is not None])
        step(self, factor)

    monkeypatch.setattr(Optimizer, "step", recorded)
    monkeypatch.setattr(masked.TokenCache, "draw", lambda *given: shares.append(given[1].share) or draw(*given))
    settings = {"precision": "fp32", "mask.dropout": 0, "residual.dropout": 0}
    gg.train(small, tmp_path / "whole", model, "tiny", steps=1, overrides=settings, device="cpu")
    assert all(share == slice(0, 8) for share in shares)
    monkeypatch.setattr(masked, "_CPU_VALUES", 500)
    gg.train(small, tmp_path / "parts", model, "tiny", steps=1, overrides=settings, device="cpu")
    assert shares[-1].start > 4 and len(gradients) == 2 * (1 + stages)
    torch.testing.assert_close(gradients[: 1 + stages], gradients[1 + stages :])


def test_epochs_become_steps(small, tmp_path):
    run = gg.train(small, tmp_path, "mmm", "tiny", overrides={"stages.mask": {"steps": None, "epochs": 3, "batch": 4}})
    assert run.config.stages["mask"].steps == 3 * 2 * len(small.split("train")) / 4  # with the mirror images


def test_short_clips_are_trained_on_and_counted(cli, command, tmp_path):
    walks = [Take(frames=frames).walk(score, f"w{frames}") for frames, score in [(30, 3), (100, 0), (200, 3)]]
    walks.append(Take(frames=3).walk(0, "stub", split="val"))
    data = gg.write_dataset(tmp_path / "data", walks, gg.LabelSet.load("updrs").subset("03"))
    status, printed = cli(*command(tmp_path / "run", "--data", data.root, "--set", "tokenizer.window=64"))
    assert status == 0 and "(3: 1 of 2)" in printed and "1 validation walks are unlabelled or too short" in printed


def test_parts_trained_one_by_one_in_any_order_equal_one_training(cli, refused, command, weights, tmp_path):
    cli(*command(tmp_path / "whole"))
    for part in ("tokenizer", "residual"):
        assert cli(*command(tmp_path / "parts", "--only", part))[0] == 0
    assert "finished its stages mask" in refused(
        "generate", tmp_path / "parts", "--label", 1, "--out", tmp_path / "out"
    )
    cli(*command(tmp_path / "parts"))
    cli(*command(tmp_path / "taken", "--tokenizer", tmp_path / "whole"))
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole") == weights(tmp_path / "taken")
    for part, minutes in [("residual", 0.001), ("mask", 0.002)]:
        assert (
            cli(*command(tmp_path / "timed", "--tokenizer", tmp_path / "whole", "--only", part, "--minutes", minutes))[
                0
            ]
            == 0
        )


def test_a_half_trained_part_is_finished_before_another_takes_the_checkpoint(
    cli, refused, command, tmp_path, monkeypatch
):
    step = Stepper.step

    def interrupted(self, index, steps):
        if (self.stage.name, index) == ("residual", 2):
            raise KeyboardInterrupt
        return step(self, index, steps)

    monkeypatch.setenv("GAITGEN_SAVE_SECONDS", "0")
    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "step", interrupted)
        assert cli(*command(tmp_path, "--only", "tokenizer", "--only", "residual"))[0] == 130
    assert "residual must be trained before mask" in refused(*command(tmp_path, "--only", "mask"))
    assert "resuming at step 6\nstage residual" in cli(*command(tmp_path))[1]


def test_a_warm_start_takes_whole_modules_and_the_sources_people(tiny_run, cohort, tmp_path):
    data = gg.simulate_dataset(tmp_path / "data", 3, 1, cohort=gg.Cohort(name="new"))
    still = {f"stages.{name}.lr": 1e-30 for name in ("tokenizer", "mask", "residual")}
    run = gg.train(
        data, tmp_path / "run", preset="tiny", seed=9, init=tiny_run, overrides=still | {"tokenizer.code_dim": 4}
    )
    source = gg.load(tiny_run)
    ours, theirs = (one.model.tokenizer.decoder for one in (run, source))
    assert not torch.equal(ours[0].bias, theirs[0].bias) and torch.equal(ours[2].weight, theirs[2].weight)
    np.testing.assert_array_equal(run.std, source.std)
    assert all(run.trained_on(people.split("train")[0].participant) for people in (data, cohort))
    other = {"tokenizer": {"width": 12, "code_dim": 4}, "mask.width": 8, "residual.width": 8}
    with pytest.raises(gg.GaitError, match="no layer"):
        gg.train(data, tmp_path / "unfit", "momask", "tiny", init=tiny_run, overrides=other)
