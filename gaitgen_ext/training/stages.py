"""Taking a model through the stages that are left, within a budget."""

import logging
import math
import time
from collections.abc import Collection

import torch

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.models.base import Model, Stage, StageConfig
from gaitgen_ext.nn.hardware import processes, rank, sum_across, uses_bf16
from gaitgen_ext.runs.store import RunFolder
from gaitgen_ext.training import plan
from gaitgen_ext.training.inputs import Inputs
from gaitgen_ext.training.loop import StageLoop, stop_requests
from gaitgen_ext.training.stepper import Stepper

log = logging.getLogger(__name__)

_MARGIN = 0.97
"""The share of `--minutes` that is planned for steps. Validation and saving take the rest."""


class Stages:
    def __init__(
        self, model: Model, folder: RunFolder, inputs: Inputs, given: list[str], parts: Collection[str]
    ) -> None:
        """Load what the folder has finished. The `given` stages need no training, and only `parts` are trained."""
        self.model, self.folder, self.inputs = model, folder, inputs
        self.resumed = folder.started
        self.finished = dict.fromkeys(given, 0.0) | (folder.read_weights(model) if folder.weights.exists() else {})
        checkpoint = folder.read_progress()
        self.ongoing = checkpoint if checkpoint and checkpoint["stage"] not in self.finished else {}
        planned = model.planned_stages()
        self.first, self.chosen = planned[0], [stage for stage in planned if stage.part in parts]
        self.left = [stage for stage in self.chosen if stage.name not in self.finished]
        self._check_order([stage for stage in planned if stage.name not in self.finished and stage.part not in parts])
        # There is one checkpoint, so the stage that it belongs to goes first.
        self.left.sort(key=lambda stage: stage.name != self.ongoing.get("stage"))
        for corpus in (inputs.own, inputs.with_extra, inputs.validation):
            corpus.normalise(model.spec.mean[: model.columns], model.spec.std[: model.columns])

    def _check_order(self, put_off: list[Stage]) -> None:
        for stage in self.left:
            for other in put_off:
                if other.part in (self.first.part, *stage.needs) or other.name == self.ongoing.get("stage"):
                    raise GaitError(f"{self.folder.path}: the stage {other.name} must be trained before {stage.name}")

    def _settings(self, name: str) -> StageConfig:
        settings = self.model.config.stages[name]
        assert settings is not None
        return settings

    def run(self, minutes: float | None, started: float) -> None:
        """`started` is when the call began, by `time.monotonic`."""
        if self.resumed:
            done = sum(self._settings(name).steps or 0 for name in self.finished) + self.ongoing.get("step", 0)
            log.info("resuming at step %d%s", done, "" if self.left else ": nothing is left to train")
        if not self.ongoing and rank() == 0:
            self.folder.checkpoint.unlink(missing_ok=True)
        spent = sum(self.finished.get(stage.name, 0) for stage in self.chosen) + self.ongoing.get("seconds", 0)
        deadline = None if minutes is None else started + 60 * minutes - spent
        for position, stage in enumerate(self.left):
            shares = [self._settings(later.name).share for later in self.left[position:]]
            self._train(stage, deadline, shares[0] / sum(shares))
        if not self.left and not self.resumed:
            self._save()

    def _train(self, stage: Stage, deadline: float | None, share: float) -> None:
        """Until its first step a stage has nothing to save, so a signal ends it at once."""
        began, settings, device = time.monotonic(), self._settings(stage.name), self.model.device
        corpus = self.inputs.with_extra if stage == self.first else self.inputs.own
        stepper = Stepper(self.model, stage, settings, corpus)
        validation = stage.task(self.inputs.validation) if len(self.inputs.validation) else None
        steps = settings.steps or self._fix_steps(stepper, deadline, share)
        loop = StageLoop(stepper, self.folder, steps, began)
        if self.ongoing.get("stage") == stage.name:
            loop.restore(self.ongoing)
        where = f"{processes()} x {device.type}, {'bf16' if uses_bf16(device, self.model.config.precision) else 'fp32'}"
        log.info("stage %s: %d steps, total batch size %d, on %s", stage.name, steps, stepper.batch, where)
        with stop_requests(device) as stopping:
            self.finished[stage.name] = loop.run(validation, stopping)
            self._save()
            if stopping():
                raise KeyboardInterrupt(f"stopped and saved after stage {stage.name}; the same command resumes")

    def _save(self) -> None:
        if rank() == 0:
            self.folder.write_weights(self.model, self.finished)
            self.folder.checkpoint.unlink(missing_ok=True)

    def _fix_steps(self, stepper: Stepper, deadline: float | None, share: float) -> int:
        """Turn epochs, or the stage's share of the time left, into steps, and store them in the run's config."""
        if deadline is None:
            steps = math.ceil(stepper.config.epochs * stepper.task.examples / stepper.batch)
        else:
            pace = stepper.seconds_per_step(0.03 * share * self._seconds_to(deadline))
            steps = max(1, int(_MARGIN * share * self._seconds_to(deadline) / pace))
        self.model.config = plan.changed(self.model.config, {"stages": {stepper.stage.name: {"steps": steps}}})
        if rank() == 0:
            self.folder.write_config(self.model.config)
        return steps

    def _seconds_to(self, deadline: float) -> float:
        """The same figure in every process."""
        return float(sum_across(torch.tensor(deadline - time.monotonic(), device=self.model.device))) / processes()
