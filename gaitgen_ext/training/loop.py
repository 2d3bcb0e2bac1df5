"""The loop of one stage: progress, curves, checkpoints and clean stops."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.models.base import Task
from gaitgen_ext.nn.hardware import processes, rank, sum_across
from gaitgen_ext.training.stepper import Stepper, mean_losses
from gaitgen_ext.training.store import RunFolder, read_notes, read_tensors, write_tensors

_LOG_EVERY = 20
_VALIDATIONS = 5


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, so that they take effect between two steps."""
    received: list[int] = []
    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {kind: signal.signal(kind, lambda number, _: received.append(number)) for kind in kinds}
    try:
        yield received
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


class StageLoop:
    def __init__(self, stepper: Stepper, folder: RunFolder, steps: int, started: float) -> None:
        """`started` is when the stage began, by `time.monotonic`."""
        self.stepper, self.folder, self.steps, self.started = stepper, folder, steps, started
        self.name, self.done = stepper.stage.name, 0
        notes = read_notes(folder.checkpoint)
        if notes.get("stage") == self.name:
            self._restore(notes)

    def _restore(self, notes: dict[str, Any]) -> None:
        tensors = read_tensors(self.folder.checkpoint)
        weights, optimizer = (
            {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
            for prefix in ("weights.", "optimizer.")
        )
        self.stepper.part.load_state_dict(weights)
        self.stepper.optimizer.restore(optimizer, notes["groups"])
        self.done, self.started = notes["step"], self.started - notes["seconds"]

    def _save(self) -> None:
        self._check_weights()
        if rank() == 0:
            optimizer, groups = self.stepper.optimizer.state()
            tensors = self.stepper.part.state_dict(prefix="weights.") | {
                f"optimizer.{k}": v for k, v in optimizer.items()
            }
            notes = {
                "stage": self.name,
                "step": self.done,
                "seconds": time.monotonic() - self.started,
                "groups": groups,
            }
            write_tensors(self.folder.checkpoint, tensors, notes)

    def _check_weights(self) -> None:
        self._check(all(tensor.isfinite().all() for tensor in self.stepper.part.state_dict().values()))

    def _check(self, finite: bool) -> None:
        if not finite:
            raise GaitError(
                f"the loss of stage {self.name} is not finite by step {self.done}. The last good checkpoint stays in"
                f" {self.folder.path}. Try a new run with a lower stages.{self.name}.lr"
            )

    def run(self, validation: Task | None) -> float:
        """Train to the end, and return the seconds that the stage has taken."""
        save_every, saved = float(os.environ.get("GAITGEN_SAVE_SECONDS", 60)), time.monotonic()
        checks = {self.steps * (index + 1) // _VALIDATIONS for index in range(_VALIDATIONS)}
        curves = SummaryWriter(self.folder.path / "logs" / self.name, purge_step=self.done + 1) if rank() == 0 else None
        bar = tqdm(desc=self.name, total=self.steps, initial=self.done, unit="step", mininterval=1, disable=rank() > 0)
        recent = []
        with _stop_requests() as stops, curves or nullcontext(), bar:
            while self.done < self.steps:
                recent.append(self.stepper.step(self.done, self.steps))
                self.done += 1
                bar.update()
                if self.done % _LOG_EVERY == 0 or self.done == self.steps:
                    bar.set_postfix(loss=f"{self._log(curves, 'train', mean_losses(recent)):.4f}", refresh=False)
                    recent = []
                if validation and self.done in checks:
                    self._log(curves, "val", self.stepper.validate(validation))
                stop = self._agreed(bool(stops))
                if stop or time.monotonic() - saved > save_every:
                    self._save()
                    saved = time.monotonic()
                if stop:
                    raise KeyboardInterrupt(f"stopped and saved in stage {self.name}; the same command resumes")
        self.stepper.optimizer.finish()
        self._check_weights()
        return time.monotonic() - self.started

    def _agreed(self, stop: bool) -> bool:
        """Several processes stop together, and ask each other only at the steps where they wait anyway."""
        if processes() == 1:
            return stop
        return self.done % _LOG_EVERY == 0 and bool(
            sum_across(torch.tensor(int(stop), device=self.stepper.model.device))
        )

    def _log(self, curves: SummaryWriter | None, split: str, terms: dict[str, float]) -> float:
        total = sum(terms.values())
        self._check(split != "train" or math.isfinite(total))
        if curves:
            for name, value in {"loss": total, **terms}.items():
                curves.add_scalar(f"{split}/{name}", value, self.done)
        return total
