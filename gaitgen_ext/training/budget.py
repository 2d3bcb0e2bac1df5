"""Turning `--minutes` into steps.

All stages are timed together before any trains, and from then on a stage can only get longer. So a pause or a slow
spell costs time, never steps.
"""

import time
from collections.abc import Sequence

import numpy as np
import torch

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import Model, Stage
from gaitgen_ext.models.registry import build_model
from gaitgen_ext.nn.hardware import mean_across, processes, wait_for_all
from gaitgen_ext.training.plan import stage_config
from gaitgen_ext.training.stepper import Stepper

_ROUNDS = 9
_TIMING, _TRAINING = 0.02, 0.95
"""The fractions of a budget that go to timing and to steps. Loading, validation and saving take the rest."""


def clock(device: torch.device) -> float:
    """`time.monotonic` once the device has done its queued work. All processes call it, and get the same value."""
    wait_for_all(device)
    if processes() == 1:  # which also spares mps the float64 that it lacks
        return time.monotonic()
    return float(mean_across(torch.tensor(time.monotonic(), dtype=torch.float64, device=device)))


def trial_steppers(model: Model, stages: Sequence[Stage], corpus: Corpus) -> list[Stepper]:
    """A warmed-up stepper for each of the `stages` that takes gradient steps, on a copy of the model."""
    copy = build_model(model.config, model.spec).to(model.device)
    copy.load_state_dict(model.state_dict())
    by_name, steppers = {stage.name: stage for stage in copy.stages()}, []
    for stage in stages:
        stepper = Stepper(copy, by_name[stage.name], stage_config(model.config, stage.name), corpus)
        if stepper.task.losses:
            stepper.step(0, 1)
            steppers.append(stepper)
        if stage is not stages[-1]:  # the next stage may build on this one's result
            stepper.finish()
            stepper.reset_optimizer()
    return steppers


def steps_within(seconds: float, runs: Sequence[Sequence[Stepper]]) -> list[dict[str, int]]:
    """For each run, the steps that divide `seconds` among its stages by their `share`. Given steps are kept."""
    steppers = [stepper for run in runs for stepper in run]
    if not steppers:
        return [{} for _ in runs]
    pace = dict(zip(steppers, _seconds_per_step(steppers, _TIMING * seconds * len(runs)), strict=True))

    def steps(stepper: Stepper, run: Sequence[Stepper]) -> int:
        fraction = stepper.config.share / sum(other.config.share for other in run)
        return stepper.config.steps or max(1, round(_TRAINING * seconds * fraction / pace[stepper]))

    return [{stepper.stage.name: steps(stepper, run) for stepper in run} for run in runs]


def _seconds_per_step(steppers: Sequence[Stepper], seconds: float) -> np.ndarray:
    """Time the steppers in turn, round after round, for about `seconds` in all.

    Their speeds are compared within each round, where the machine's load is the same for all. Medians over the rounds
    then drop any round in which it changed.
    """
    turn = seconds / (_ROUNDS * len(steppers))
    logs = np.log([[_time(stepper, turn) for stepper in steppers] for _ in range(_ROUNDS)])
    load = logs.mean(axis=1, keepdims=True)
    return np.exp(np.median(logs - load, axis=0) + np.median(load))


def _time(stepper: Stepper, seconds: float) -> float:
    """The mean seconds of a step. The device is waited for ever more rarely, since that stalls a GPU."""
    start, done, took = clock(stepper.model.device), 0, 0.0
    while took < seconds:
        for _ in range(1 + done // 4):
            done += 1
            stepper.step(done, 10**9)
        took = clock(stepper.model.device) - start
    return took / done
