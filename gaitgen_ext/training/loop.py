"""The loop of one stage: progress, curves, checkpoints and clean stops."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.models.base import Task
from gaitgen_ext.nn.hardware import processes, rank, sum_across
from gaitgen_ext.runs.store import RunFolder, read_tensors, write_tensors
from gaitgen_ext.training.curves import Curves
from gaitgen_ext.training.stepper import Stepper, mean_losses

_LOG_EVERY = 20
_VALIDATIONS = 5


@contextmanager
def stop_requests(device: torch.device) -> Iterator[Callable[[], bool]]:
    """Hold back Ctrl-C and SIGTERM. Yields a test of whether any process had one, which all must call together."""
    received: list[int] = []
    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {kind: signal.signal(kind, lambda number, _: received.append(number)) for kind in kinds}
    try:
        yield lambda: bool(received if processes() == 1 else sum_across(torch.tensor(len(received), device=device)))
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


class StageLoop:
    def __init__(self, stepper: Stepper, folder: RunFolder, steps: int, started: float) -> None:
        """`started` is when the stage began, by `time.monotonic`."""
        self.stepper, self.folder, self.steps, self.started = stepper, folder, steps, started
        self.name, self.done = stepper.stage.name, 0

    def restore(self, notes: Mapping[str, Any]) -> None:
        """Go on from the folder's checkpoint, whose `notes` these are."""
        tensors = read_tensors(self.folder.checkpoint)
        weights, optimizer = (
            {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
            for prefix in ("weights.", "optimizer.")
        )
        try:
            self.stepper.part.load_state_dict(weights)
            self.stepper.optimizer.restore(optimizer, notes["groups"])
        except (RuntimeError, ValueError, KeyError) as error:
            cause = " ".join(str(error).split())[:200]
            raise GaitError(f"{self.folder.checkpoint} does not fit the run's config: {cause}") from error
        self.done, self.started = notes["step"], self.started - notes["seconds"]

    def run(self, validation: Task | None, stopping: Callable[[], bool]) -> float:
        """Train to the end, and return the seconds that the stage has taken."""
        save_every, saved = float(os.environ.get("GAITGEN_SAVE_SECONDS", 60)), time.monotonic()
        checks = {self.steps * (index + 1) // _VALIDATIONS for index in range(_VALIDATIONS)}
        # Asking other GPUs waits for them, so it is left to the steps that wait anyway.
        ask_every = _LOG_EVERY if processes() > 1 and self.stepper.model.device.type == "cuda" else 1
        curves = Curves(self.folder.path / "logs" / self.name, self.done) if rank() == 0 else None
        recent = []
        with self._bar() as bar:
            while self.done < self.steps:
                recent.append(self.stepper.step(self.done, self.steps))
                self.done += 1
                bar.update()
                if self.done % _LOG_EVERY == 0 or self.done == self.steps:
                    bar.set_postfix(loss=f"{self._log(curves, 'train', mean_losses(recent)):.4f}", refresh=False)
                    recent = []
                if validation and self.done in checks:
                    self._log(curves, "val", self.stepper.validate(validation))
                stop = self.done % ask_every == 0 and stopping()
                if stop or time.monotonic() - saved > save_every:
                    self._save(recent)
                    saved = time.monotonic()
                if stop:
                    raise KeyboardInterrupt(f"stopped and saved in stage {self.name}; the same command resumes")
        self.stepper.finish()
        self._check(_finite(self.stepper.part.state_dict().values()))
        return time.monotonic() - self.started

    def _bar(self) -> tqdm:
        pause = 1 if sys.stderr.isatty() else 30  # a log file keeps every redraw
        shown: dict[str, Any] = {"mininterval": pause, "maxinterval": 10 * pause, "disable": rank() > 0}
        return tqdm(desc=self.name, total=self.steps, initial=self.done, unit="step", **shown)

    def _save(self, unchecked: list[dict[str, Tensor]]) -> None:
        """`unchecked` are the losses since the last look at them."""
        if rank() > 0:
            return
        optimizer, groups = self.stepper.optimizer.state()
        tensors = self.stepper.part.state_dict(prefix="weights.") | {f"optimizer.{k}": v for k, v in optimizer.items()}
        self._check(_finite([*tensors.values(), *(term for terms in unchecked for term in terms.values())]))
        notes = {"stage": self.name, "step": self.done, "seconds": time.monotonic() - self.started, "groups": groups}
        write_tensors(self.folder.checkpoint, tensors, notes)

    def _check(self, finite: bool) -> None:
        if not finite:
            raise GaitError(
                f"the loss of stage {self.name} is not finite by step {self.done}. What {self.folder.path} holds was"
                f" saved before that. Try a new run with a lower stages.{self.name}.lr"
            )

    def _log(self, curves: Curves | None, split: str, terms: dict[str, float]) -> float:
        total = sum(terms.values())
        self._check(split != "train" or math.isfinite(total))
        if curves:
            curves.add(self.done, {f"{split}/{name}": value for name, value in {"loss": total, **terms}.items()})
        return total


def _finite(tensors: Iterable[Tensor]) -> bool:
    return all(tensor.isfinite().all() for tensor in tensors)
