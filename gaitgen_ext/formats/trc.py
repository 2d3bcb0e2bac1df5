"""The reader of TRC marker files, as OpenSim, OpenCap and Pose2Sim write them.

Cells are separated by tabs. Below a title come a row of keys, a row of their values, the markers' names and the
axes' names. Each further row is a frame number, a time, and x, y, z of every marker, empty where it was not seen.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.recording import MAX_POINTS, Reader, Recording


def read(path: Path) -> Iterator[Recording]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = [[cell.strip() for cell in line.split("\t")] for line in islice(file, 5)]
        if len(header) < 5 or not {"DataRate", "NumFrames"} <= set(header[1]):
            raise GaitError("it is not a TRC file: its second line does not hold DataRate and NumFrames between tabs")
        stated = dict(zip(header[1], header[2], strict=False))
        names = [name for name in header[3][2:] if name]
        limits.check(len(names), MAX_POINTS, "points a frame")
        frames = int(float(stated["NumFrames"]))
        limits.check(frames, limits.FRAMES, "frames")
        limits.check(frames * len(names) * 3 * 8, limits.FILE_BYTES, "bytes of marker positions")
        # Naming the columns pads the rows that end early, as they do when the last markers are unseen.
        columns = range(2 + 3 * len(names))
        table = pd.read_csv(
            file, sep="\t", names=columns, index_col=False, dtype=float, skipinitialspace=True, nrows=frames + 3
        ).dropna(subset=0)
    # Some exporters count one frame more or less than they write.
    if abs(len(table) - frames) > 1 or table.empty:
        held = "more" if len(table) > frames else f"{len(table)}; it may be cut short"
        raise GaitError(f"it states {frames} frames but holds {held}")
    points = table.to_numpy()[:, 2:].reshape(len(table), -1, 3)
    units = stated.get("Units", "").lower()
    yield Recording(
        np.where((points == 0).all(axis=-1, keepdims=True), np.nan, points),
        points=names,
        fps=float(stated["DataRate"]),
        units=units if units in ("m", "cm", "mm") else None,
        upright=True,
    )


READER = Reader((".trc",), read)
