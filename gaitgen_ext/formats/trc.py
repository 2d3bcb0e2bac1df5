"""The reader of TRC marker files, as OpenSim, OpenCap and Pose2Sim write them.

Cells are separated by tabs. Below a title come a row of keys, a row of their values, the markers' names and the
axes' names. Each further row is a frame number, a time, and x, y, z of every marker, empty where it was not seen.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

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
        rows = [_row(line, len(names)) for line in islice(filter(str.strip, file), frames + 2)]
    # Some exporters count one frame more or less than they write.
    if abs(len(rows) - frames) > 1 or not rows:
        held = "more" if len(rows) > frames else f"{len(rows)}; it may be cut short"
        raise GaitError(f"it states {frames} frames but holds {held}")
    points = np.array(rows)
    units = stated.get("Units", "").lower()
    yield Recording(
        np.where((points == 0).all(axis=-1, keepdims=True), np.nan, points),
        points=names,
        fps=float(stated["DataRate"].replace(",", ".")),
        units=units if units in ("m", "cm", "mm") else None,
        upright=True,
    )


def _row(line: str, markers: int) -> np.ndarray:
    """One frame's points. A row ends early when its last markers are unseen."""
    frame, *rest = line.rstrip().split("\t")
    cells = [cell.strip().replace(",", ".") or "nan" for cell in rest[1:]]
    if len(cells) > 3 * markers:
        raise GaitError(f"frame {frame[:20]} has {len(cells)} coordinates, but the file names {markers} markers")
    return np.array(cells + ["nan"] * (3 * markers - len(cells)), dtype=float).reshape(-1, 3)


READER = Reader((".trc",), read)
