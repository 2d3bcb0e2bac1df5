"""TensorBoard curves.

`SummaryWriter` is not used: it names its file after the host, and on a full disk its thread prints a traceback.
"""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from gaitgen_ext.core.output import writing
from gaitgen_ext.nn.hardware import rank


class Curves:
    def __init__(self, folder: Path, done: int) -> None:
        """Start a file that takes over after step `done`. TensorBoard hides what earlier files hold past it."""
        self.path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(file_version="brain.Event:2")
        self._append(step=done + 1, session_log={"status": "START"})

    def add(self, step: int, split: str, terms: Mapping[str, float]) -> float:
        """Log each term of the loss and their sum, and return the sum."""
        values = {"loss": sum(terms.values()), **terms}
        self._append(step=step, summary={"value": [{"tag": f"{split}/{k}", "simple_value": values[k]} for k in values]})
        return sum(terms.values())

    def _append(self, **fields: Any) -> None:
        if rank() == 0:
            with writing(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("ab") as file:
                    RecordWriter(file).write(event_pb2.Event(wall_time=time.time(), **fields).SerializeToString())
