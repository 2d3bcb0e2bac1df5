"""TensorBoard curves.

Its own writer puts the host's name into the file's, and meets a full disk in a thread that prints a traceback.
"""

import time
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from gaitgen_ext.core.output import writing


class Curves:
    def __init__(self, folder: Path, done: int) -> None:
        """Start a file that takes over after step `done`. TensorBoard hides what earlier files hold past it."""
        self.path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(file_version="brain.Event:2")
        self._append(step=done + 1, session_log={"status": "START"})

    def add(self, step: int, values: Mapping[str, float]) -> None:
        self._append(step=step, summary={"value": [{"tag": tag, "simple_value": v} for tag, v in values.items()]})

    def _append(self, **fields: Any) -> None:
        record = BytesIO()
        RecordWriter(record).write(event_pb2.Event(wall_time=time.time(), **fields).SerializeToString())
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(record.getvalue())
