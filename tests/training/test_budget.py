"""`--minutes` on a machine whose clock moves only by the made-up cost of each step."""

import logging
import signal
import time
from collections import Counter
from itertools import count

import pytest
import torch

import gaitgen_ext as gg
from gaitgen_ext.models import registry
from gaitgen_ext.models.base import Model, Stage, Task
from gaitgen_ext.runs.store import RunFolder
from gaitgen_ext.training.stepper import Stepper
from gaitgen_ext.training.train import plan_steps

COST = {"first": 2.0, "second": 1.0, "third": 3.0}
SHARE = {"first": 4, "second": 3, "third": 3}
SECONDS = 1000
QUIET = {name: 0.95 * SECONDS * SHARE[name] / 10 / COST[name] for name in COST}
PRESET = """
precision: fp32
stages:
  fit: {share: 100}
  first: {share: 4, lr: 0.01, warmup: 1, cooldown: 0.7}
  second: &later {share: 3, lr: 0.01, warmup: 200, cooldown: 0.7}
  third: *later
"""


class Chain(Model):
    """A mean that is fitted in closed form, and three vectors that each learn a noisy copy of the one before."""

    encode = decode = generate = None

    def __init__(self, config, spec):
        super().__init__(config, spec)
        self.fit = torch.nn.Module()
        self.fit.register_buffer("bias", torch.zeros(2))
        self.first, self.second, self.third = (torch.nn.Linear(1, 2) for _ in COST)

    def stages(self):
        def fit(corpus):
            return Task(None, 0, finish=lambda: self.fit.bias.copy_(len(corpus) + torch.rand(2)))

        def follow(name, before):
            own, target = getattr(self, name).bias, getattr(self, before).bias.detach()
            task = Task(lambda step: {"error": (own - target - torch.randn(2)).square().sum()}, 1)
            return Stage(name, name, lambda corpus: task)

        return [Stage("fit", "fit", fit), *map(follow, COST, ["fit", *COST])]


class Machine:
    def __init__(self):
        self.now, self.slowness, self.events, self.steps = 0.0, lambda now: 1, {}, Counter()

    def work(self, stepper):
        self.steps[stepper.stage.name] += 1
        self.now += COST[stepper.stage.name] * stepper.config.batch / 64 * self.slowness(self.now)
        for moment in [moment for moment in self.events if moment <= self.now]:
            self.events.pop(moment)()

    def sleep(self):
        self.now += 10 * SECONDS


@pytest.fixture
def machine(monkeypatch, tmp_path):
    machine, step, load = Machine(), Stepper.step, registry.load_plugin
    monkeypatch.setattr(time, "monotonic", lambda: machine.now)
    monkeypatch.setattr(Stepper, "step", lambda self, *given: (machine.work(self), step(self, *given))[1])
    monkeypatch.setattr(registry, "load_plugin", lambda kind, name: Chain if name == "chain" else load(kind, name))
    monkeypatch.setattr(Chain, "presets", tmp_path, raising=False)
    monkeypatch.setenv("GAITGEN_SAVE_SECONDS", "1e9")
    (tmp_path / "cpu.yaml").write_text(PRESET)
    return machine


@pytest.fixture
def train(machine, small, tmp_path):
    """Train for `SECONDS`, and return the steps of the stages that have any."""

    def run(out="run", minutes=SECONDS / 60, **options):
        run = gg.train(small, tmp_path / out, "chain", minutes=minutes, device="cpu", **options)
        return {name: stage.steps for name, stage in run.config.stages.items() if stage.steps}

    return run


@pytest.fixture
def repeats(train, weights, tmp_path):
    def check():
        train("again", None, preset=tmp_path / "run" / "config.yaml")
        return weights(tmp_path / "again") == weights(tmp_path / "run")

    return check


def warnings(caplog):
    return [record.message for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_steady_machine_divides_its_time_by_the_shares(machine, train, tmp_path, caplog):
    steps = train()
    assert steps == pytest.approx(QUIET, rel=0.1)
    assert 0.95 * SECONDS < machine.now < 1.05 * SECONDS and not warnings(caplog)
    costs = RunFolder(tmp_path / "run").stage_costs()
    assert costs.pop("fit") == (0, 0) and {name: cost.steps for name, cost in costs.items()} == steps
    assert costs["first"].seconds == steps["first"] * COST["first"]


@pytest.mark.parametrize("moment", [1, 20, 200, 500, 900])
@pytest.mark.parametrize("trouble", ["pause", "slow from then on"])
def test_a_pause_or_a_slowdown_costs_time_and_no_steps(machine, train, caplog, trouble, moment):
    if trouble == "pause":
        machine.events[moment] = machine.sleep
    else:
        moment = max(moment, 50)  # a machine that is slow from the start just is a slower machine
        machine.slowness = lambda now: 10 if now > moment else 1
    assert train() == pytest.approx(QUIET, rel=0.1)
    assert f"training took {machine.now / 60:.3g} minutes, not 16.6667" in warnings(caplog)[0]


def test_a_stop_on_a_busy_machine_and_a_resume_keep_every_stage(machine, train, repeats):
    machine.slowness = lambda now: 20 if now > 100 else 1
    machine.events[2 * SECONDS] = lambda: signal.raise_signal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt, match="in stage first"):
        train()
    assert train() == pytest.approx(QUIET, rel=0.1) and repeats()


@pytest.mark.parametrize("optimizer", [{}, {"optimizer": "schedule_free", "cooldown": 0}])
@pytest.mark.parametrize("freed", [130, 250, 400])
def test_a_machine_that_frees_up_in_the_first_stage_uses_its_time(machine, train, repeats, freed, optimizer):
    machine.slowness = lambda now: 3 if now < freed else 1
    steps = train(overrides={"stages.first": optimizer})
    assert 0.93 * SECONDS < machine.now < 1.05 * SECONDS
    gains = [steps[name] / QUIET[name] for name in COST]
    assert min(gains) > 0.8 * (1 - freed / SECONDS) and max(gains) < 1.2 * min(gains)
    assert repeats()


def test_a_stage_that_started_again_resumes_after_a_kill(machine, train, repeats, monkeypatch):
    monkeypatch.setenv("GAITGEN_SAVE_SECONDS", "100")
    machine.slowness, write = (lambda now: 3 if now < 350 else 1), RunFolder.write_config

    def write_and_die(folder, config):
        write(folder, config)
        if machine.now > 350:
            raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(RunFolder, "write_config", write_and_die)
        train()
    assert train()["first"] > 0.5 * QUIET["first"] and repeats()


def test_given_steps_stay_and_later_stages_take_the_time_left(machine, train):
    steps = train(overrides={"stages.first.steps": 5})
    assert steps["first"] == 5 and steps["second"] / steps["third"] == pytest.approx(3, rel=0.1)
    assert 0.93 * SECONDS < machine.now < 1.05 * SECONDS


@pytest.mark.parametrize("change", range(10, 200, 27))
def test_compared_models_get_steps_by_their_cost_whenever_the_load_changes(machine, small, change):
    machine.slowness, machine.events[change / 2] = (lambda now: 4 if now > 10 * SECONDS + change else 1), machine.sleep
    heavy = {f"stages.{name}.batch": 128 for name in COST}
    requests = [{"model": "chain", "overrides": own | {"seed": seed}} for seed in (0, 1) for own in ({}, heavy)]
    plans = plan_steps(small, requests, 4 * SECONDS / 60, "cpu")
    assert plans[:2] == plans[2:]
    level = plans[0]["first"] / QUIET["first"]
    assert plans[0] == pytest.approx({name: level * n for name, n in QUIET.items()}, rel=0.02)
    assert plans[1] == pytest.approx({name: level * n / 2 for name, n in QUIET.items()}, rel=0.02)


def test_a_closed_form_stage_has_no_steps_and_is_fitted_once(machine, train, small, weights, tmp_path, monkeypatch):
    train(minutes=None, steps=3, parts=["fit"])
    assert not machine.steps and RunFolder(tmp_path / "run").stage_costs() == {"fit": (0, 0)}
    assert gg.load(tmp_path / "run").model.fit.bias.floor().tolist() == [2 * len(small.split("train"))] * 2
    with monkeypatch.context() as patch:
        patch.setattr(torch, "rand", lambda *_: pytest.fail("it was fitted again"))
        assert train(minutes=None, steps=3) == dict.fromkeys(COST, 3)
    torch.manual_seed(1)
    train("whole", None, steps=3)
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")
    assert plan_steps(small, [{"model": "chain", "parts": ["fit"]}], 1, "cpu") == [{}]
    assert train("timed", parts=["fit"]) == {} and gg.load(tmp_path / "timed").finished == ("fit",)


def test_every_built_in_model_can_be_planned(small, monkeypatch):
    monkeypatch.setattr(time, "monotonic", count().__next__)  # every timed step takes one second
    models = {"gaitgen": ["pretrain", "tokenizer", "mask", "residual"], "mmm": ["tokenizer", "mask"]}
    models |= dict.fromkeys(["gaitgen-plus", "momask"], models["gaitgen"][1:])
    plans = plan_steps(small, [{"model": model, "preset": "tiny"} for model in models], 5, "cpu")
    assert [list(plan) for plan in plans] == list(models.values())
    assert [sum(plan.values()) for plan in plans] == pytest.approx([0.95 * 300] * 4, abs=2)
