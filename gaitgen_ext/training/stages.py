"""Taking a model through the stages that are left, within a budget."""

import logging
import math
import time
from collections.abc import Collection

import torch

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.models.base import Model, StageConfig
from gaitgen_ext.nn.hardware import processes, rank, sum_across, uses_bf16
from gaitgen_ext.training import plan
from gaitgen_ext.training.inputs import Inputs
from gaitgen_ext.training.loop import StageLoop
from gaitgen_ext.training.stepper import Stepper
from gaitgen_ext.training.store import RunFolder, load_weights, read_notes, read_tensors

log = logging.getLogger(__name__)

_MARGIN = 0.97
"""The share of `--minutes` that is planned for steps. Validation and saving take the rest."""


class Stages:
    def __init__(
        self, model: Model, folder: RunFolder, inputs: Inputs, given: list[str], parts: Collection[str]
    ) -> None:
        """Load what the folder has finished. The `given` stages need no training, and only `parts` are trained."""
        self.model, self.folder, self.inputs = model, folder, inputs
        self.finished: dict[str, float] = read_notes(folder.weights).get("finished", {})
        self.resumed = folder.weights.exists() or folder.checkpoint.exists()
        if self.finished:
            load_weights(model, self.finished, read_tensors(folder.weights), folder.weights)
        self.finished = dict.fromkeys(given, 0.0) | self.finished
        self.checkpoint = read_notes(folder.checkpoint)
        planned = model.planned_stages()
        self.first, self.chosen = planned[0], [stage for stage in planned if stage.part in parts]
        left = [stage for stage in planned if stage.name not in self.finished]
        self.left = [stage for stage in left if stage.part in parts]
        if self.left != left[: len(self.left)]:
            raise GaitError(f"{folder.path}: the stage {left[0].name} must be trained before {self.left[-1].name}")
        for corpus in (inputs.own, inputs.with_extra, inputs.validation):
            corpus.normalise(model.spec.mean[: model.columns], model.spec.std[: model.columns])

    def _settings(self, name: str) -> StageConfig:
        settings = self.model.config.stages[name]
        assert settings is not None
        return settings

    def run(self, minutes: float | None, started: float) -> None:
        """`started` is when the call began, by `time.monotonic`."""
        ongoing = self.checkpoint if self.checkpoint.get("stage") not in self.finished else {}
        if self.resumed:
            done = sum(self._settings(name).steps or 0 for name in self.finished) + ongoing.get("step", 0)
            log.info("resuming at step %d%s", done, "" if self.left else ": nothing is left to train")
        spent = sum(self.finished.get(stage.name, 0) for stage in self.chosen) + ongoing.get("seconds", 0)
        deadline = None if minutes is None else started + 60 * minutes - spent
        for position, stage in enumerate(self.left):
            began, settings = time.monotonic(), self._settings(stage.name)
            corpus = self.inputs.with_extra if stage == self.first else self.inputs.own
            stepper = Stepper(self.model, stage, settings, corpus)
            validation = stage.task(self.inputs.validation) if len(self.inputs.validation) else None
            share = settings.share / sum(self._settings(later.name).share for later in self.left[position:])
            steps = settings.steps or self._fix_steps(stepper, deadline, share)
            precision = "bf16" if uses_bf16(self.model.device, self.model.config.precision) else "fp32"
            where = f"{processes()} x {self.model.device.type}, {precision}"
            log.info("stage %s: %d steps, total batch size %d, on %s", stage.name, steps, stepper.batch, where)
            self.finished[stage.name] = StageLoop(stepper, self.folder, steps, began).run(validation)
            self._save()
        if not self.left and not self.resumed:
            self._save()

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
