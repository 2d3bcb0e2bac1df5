"""Training the stages that a run has left: their order, their length, curves, checkpoints and clean stops."""

import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor
from tqdm import tqdm

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.models.base import Model, Stage, Task
from gaitgen_ext.nn.hardware import processes, rank, sum_across, uses_bf16
from gaitgen_ext.runs.store import RunFolder
from gaitgen_ext.training.budget import clock, steps_within, trial_steppers
from gaitgen_ext.training.curves import Curves
from gaitgen_ext.training.inputs import Inputs
from gaitgen_ext.training.optimizer import rate_factor
from gaitgen_ext.training.plan import changed, stage_config
from gaitgen_ext.training.stepper import Stepper, mean_losses

log = logging.getLogger(__name__)

_LOG_EVERY, _VALIDATIONS = 20, 5
_TOLERANCE = 1.05
"""A run within this factor of its `minutes` counts as on time."""
_MOST_GROWTH = 2
"""Of a stage at one time, so that a moment of quiet does not commit a busy machine to a far longer run."""


class Trainer:
    def __init__(
        self, model: Model, folder: RunFolder, inputs: Inputs, given: list[str], parts: Collection[str]
    ) -> None:
        """Load what the folder has finished. The `given` stages need no training, and only `parts` are trained."""
        self.model, self.folder, self.inputs = model, folder, inputs
        self.finished = dict.fromkeys(given, 0.0) | (folder.read_weights(model) if folder.weights.exists() else {})
        progress = folder.read_progress()
        self.ongoing = progress if progress and progress["stage"] not in self.finished else {}
        planned, ongoing = model.planned_stages(), self.ongoing.get("stage")
        self.first, self.chosen = planned[0], [stage for stage in planned if stage.part in parts]
        # There is one checkpoint, so the stage that it belongs to goes first.
        unfinished = sorted((s for s in planned if s.name not in self.finished), key=lambda s: s.name != ongoing)
        self.left = [stage for stage in unfinished if stage.part in parts]
        for stage in self.left:
            for other in unfinished:
                if other.part not in parts and (other.part in (self.first.part, *stage.needs) or other.name == ongoing):
                    raise GaitError(f"{folder.path}: the {other.part} must be trained before {stage.name}")
        self.deadline, self.timed = math.inf, list[str]()

    def run(self, minutes: float | None, timed: Collection[str], started: float) -> None:
        """`minutes` sets the length of the `timed` stages, and counts from `started`, by `clock`."""
        if self.folder.started:
            done = sum(map(self._steps, self.finished)) + self.ongoing.get("step", 0)
            log.info("resuming at step %d%s", done, "" if self.left else ": nothing is left to train")
        if not self.ongoing and rank() == 0:
            self.folder.checkpoint.unlink(missing_ok=True)
        if minutes and self.left:
            self._plan(minutes, timed, started)
        for stage in self.left:
            self._train(stage)
        if not self.folder.started:
            self._save_weights()
        if minutes and (over := (clock(self.model.device) - self.deadline) / 60) > (_TOLERANCE - 1) * minutes:
            log.warning("training took %.3g minutes, not %g, so that no stage was cut short", minutes + over, minutes)

    def _steps(self, stage: str) -> int:
        return stage_config(self.model.config, stage).steps or 0

    def _set_steps(self, steps: Mapping[str, int | None]) -> None:
        self.model.config = changed(self.model.config, {"stages": {name: {"steps": n} for name, n in steps.items()}})
        if rank() == 0:
            self.folder.write_config(self.model.config)

    def _shares(self, stages: Iterable[Stage]) -> float:
        return sum(stage_config(self.model.config, stage.name).share for stage in stages if self._steps(stage.name))

    def _plan(self, minutes: float, timed: Collection[str], started: float) -> None:
        """Give steps to the stages that have none yet."""
        done = [stage for stage in self.chosen if stage.name in self.finished]
        spent = sum(self.finished[stage.name] for stage in done) + self.ongoing.get("seconds", 0)
        self.deadline = started + 60 * minutes - spent
        self.timed = list(timed)
        if not all(self._steps(stage.name) for stage in self.left):
            steppers = trial_steppers(self.model, self.left, self.inputs.own)
            shares = sum(stepper.config.share for stepper in steppers)
            [steps] = steps_within(60 * minutes * shares / (shares + self._shares(done) or 1), [steppers])
            self._set_steps({stage.name: steps.get(stage.name) for stage in self.left})

    def _train(self, stage: Stage) -> None:
        """Until its first step a stage has nothing to save, so a signal ends it at once."""
        self.began, name, device = time.monotonic(), stage.name, self.model.device
        corpus = self.inputs.with_extra if stage == self.first else self.inputs.own
        stepper = Stepper(self.model, stage, stage_config(self.model.config, name), corpus)
        validation = None
        if stepper.task.losses:
            validation = stage.task(self.inputs.validation) if len(self.inputs.validation) else None
            steps = self._steps(name) or math.ceil(stepper.config.epochs * stepper.task.examples / stepper.batch)
            precision = "bf16" if uses_bf16(device, self.model.config.precision) else "fp32"
            where = f"{processes()} x {device.type}, {precision}"
            log.info("stage %s: %d steps, total batch size %d, on %s", name, steps, stepper.batch, where)
        else:
            steps = None
            log.info("stage %s: fitted in closed form", name)
        if steps != stepper.config.steps:
            self._set_steps({name: steps})
        with _stop_requests(device) as stopping:
            if steps:
                self._loop(stepper, validation, stopping)
            stepper.finish()
            self._check_finite(name, stepper.part.state_dict().values())
            self.finished[name] = time.monotonic() - self.began
            self._save_weights()
            if stopping():
                raise KeyboardInterrupt(f"stopped and saved after stage {name}; the same command resumes")

    def _loop(self, stepper: Stepper, validation: Task | None, stopping: Callable[[], bool]) -> None:
        name, device = stepper.stage.name, self.model.device
        initial = deepcopy(stepper.part.state_dict()) if name in self.timed else {}
        done, steps = self._restore(stepper), self._steps(name)
        curves, recent = Curves(self.folder.path / "logs" / name, done), []
        save_every, saved = float(os.environ.get("GAITGEN_SAVE_SECONDS", 60)), time.monotonic()
        # Asking other GPUs waits for them, so it is left to the steps that wait anyway.
        ask_every = _LOG_EVERY if processes() > 1 and device.type == "cuda" else 1
        paced_step, paced_time = done, clock(device)
        with _progress_bar(name, done, steps) as bar:
            while done < steps:
                recent.append(stepper.step(done, steps))
                done += 1
                bar.update()
                if done % _LOG_EVERY == 0 or done == steps:
                    loss = curves.add(done, "train", mean_losses(recent))
                    self._check_finite(name, [torch.tensor(loss)])
                    bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
                    recent = []
                if validation and done in _validation_steps(steps):
                    curves.add(done, "val", stepper.validate(validation))
                if name in self.timed and done - paced_step >= steps / 10:
                    now = clock(device)
                    affordable = (self.deadline - now) * (done - paced_step) / (now - paced_time)
                    if not (done := self._use_spare_time(stepper, initial, done, affordable)):
                        curves, recent = Curves(curves.path.parent, 0), []
                    paced_step, paced_time, steps = done, now, self._steps(name)
                    bar.n, bar.total = done, steps
                stop = done % ask_every == 0 and stopping()
                if stop or time.monotonic() - saved > save_every:
                    self._check_finite(name, (term for terms in recent for term in terms.values()))
                    self._save_checkpoint(stepper, done)
                    saved = time.monotonic()
                if stop:
                    raise KeyboardInterrupt(f"stopped and saved in stage {name}; the same command resumes")

    def _use_spare_time(self, stepper: Stepper, initial: dict[str, Tensor], done: int, affordable: float) -> int:
        """Lengthen this stage and the later ones by one factor, if `affordable` more steps would leave time over.

        The stored steps must repeat the run. So if the longer stage would have begun differently, as it would once the
        cooldown is under way, it starts again from its `initial` weights. Returns the step to go on from.
        """
        name, config, steps = stepper.stage.name, stepper.config, self._steps(stepper.stage.name)
        stages = [stage for stage in self.left if stage.name not in self.finished and self._steps(stage.name)]
        planned = steps * self._shares(stages) / config.share  # the work of all these stages, in steps of this one
        factor = min((done + affordable) / planned, _MOST_GROWTH)
        if factor < _TOLERANCE:
            return done
        same_rates = all(
            rate_factor(config, i, steps) == rate_factor(config, i, int(factor * steps)) for i in range(done)
        )
        # Validation swaps a schedule-free optimiser's weights there and back, which rounds them.
        if not same_rates or (config.optimizer == "schedule_free" and done >= steps // _VALIDATIONS):
            if (factor := min(affordable / planned, _MOST_GROWTH)) < _TOLERANCE:
                return done
            done = 0
            stepper.part.load_state_dict(initial)
            stepper.reset_optimizer()
            self._save_checkpoint(stepper, done)  # first, since the last one does not fit the new length
        self._set_steps({s.name: int(factor * self._steps(s.name)) for s in stages if s.name in self.timed})
        log.info("time to spare: stage %s now has %d steps, and goes on from step %d", name, self._steps(name), done)
        return done

    def _restore(self, stepper: Stepper) -> int:
        """Load the checkpoint if it is this stage's. Returns the step to go on from."""
        if self.ongoing.get("stage") != stepper.stage.name:
            return 0
        weights, optimizer, groups = self.folder.read_checkpoint()
        try:
            stepper.part.load_state_dict(weights)
            stepper.optimizer.restore(optimizer, groups)
        except (RuntimeError, ValueError, KeyError) as error:
            cause = " ".join(str(error).split())[:200]
            raise GaitError(f"{self.folder.checkpoint} does not fit the run's config: {cause}") from error
        self.began -= self.ongoing["seconds"]
        return self.ongoing["step"]

    def _save_checkpoint(self, stepper: Stepper, done: int) -> None:
        if rank() == 0:
            name, (optimizer, groups) = stepper.stage.name, stepper.optimizer.state()
            weights, seconds = stepper.part.state_dict(), time.monotonic() - self.began
            self._check_finite(name, [*weights.values(), *optimizer.values()])
            self.folder.write_checkpoint(weights, optimizer, stage=name, step=done, seconds=seconds, groups=groups)

    def _save_weights(self) -> None:
        if rank() == 0:
            self.folder.write_weights(self.model, self.finished)
            self.folder.checkpoint.unlink(missing_ok=True)

    def _check_finite(self, stage: str, tensors: Iterable[Tensor]) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            advice = f". Try a new run with a lower stages.{stage}.lr" if self._steps(stage) else ""
            raise GaitError(
                f"the loss or a weight of stage {stage} is not finite. "
                f"{self.folder.path} holds only earlier states{advice}"
            )


def _validation_steps(steps: int) -> set[int]:
    return {steps * (index + 1) // _VALIDATIONS for index in range(_VALIDATIONS)}


def _progress_bar(stage: str, done: int, steps: int) -> tqdm:
    wait = 1 if sys.stderr.isatty() else 30  # a log file keeps every redraw
    return tqdm(desc=stage, total=steps, initial=done, unit="step", mininterval=wait, miniters=1, disable=rank() > 0)


@contextmanager
def _stop_requests(device: torch.device) -> Iterator[Callable[[], bool]]:
    """Hold back Ctrl-C and SIGTERM. Yields a test of whether any process had one, which all must call together."""
    received: list[int] = []
    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {kind: signal.signal(kind, lambda number, _: received.append(number)) for kind in kinds}
    try:
        yield lambda: bool(received if processes() == 1 else sum_across(torch.tensor(len(received), device=device)))
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
