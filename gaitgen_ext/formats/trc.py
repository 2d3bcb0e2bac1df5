"""TRC marker files, as OpenSim, OpenCap, Pose2Sim and Cortex write them.

Cells are separated by tabs. Below a title come a row of keys, a row of their values, the markers' names and the
axes' names. Each further row is a frame number, a time, and x, y, z of every marker, empty where it was not seen.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats import columns
from gaitgen_ext.formats.recording import MAX_POINTS, Reader, Recording
from gaitgen_ext.formats.rows import on_clock, open_text, to_numbers

_KEYS = (
    "DataRate",
    "CameraRate",
    "NumFrames",
    "NumMarkers",
    "Units",
    "OrigDataRate",
    "OrigDataStartFrame",
    "OrigNumFrames",
)


def read(path: Path) -> Iterator[Recording]:
    lines = ((number, line) for number, line in enumerate(open_text(path), start=1) if line.strip())
    header = [line.replace('"', "") for _, line in islice(lines, 5)]
    if len(header) < 5 or not {"DataRate", "NumFrames"} <= set(header[1].split()):
        raise GaitError("it is not a TRC file: its second line does not hold DataRate and NumFrames")
    stated = dict(zip(header[1].split(), header[2].replace(",", ".").split(), strict=False))
    names = _names(header[3])
    limits.check(len(names), MAX_POINTS, "points a frame")
    frames = int(float(stated["NumFrames"]))
    limits.check(frames, limits.FRAMES, "frames")
    width = 2 + 3 * len(names)
    table = to_numbers(((number, _cells(number, line, width)) for number, line in islice(lines, frames + 2)), width)
    # Some exporters count one frame more or less than they write.
    if abs(len(table) - frames) > 1 or not len(table):
        held = "more" if len(table) > frames else f"{len(table)}; it may be cut short"
        raise GaitError(f"it states {frames} frames but holds {held}")
    points, by_times = on_clock(table[:, 2:].reshape(len(table), -1, 3), table[:, 0], table[:, 1])
    fps, remarks = float(stated["DataRate"]), []
    if by_times and abs(fps / by_times - 1) > 0.02:  # OpenSim, too, goes by the times
        fps, remarks = by_times, [f"took the rate from its times, as they contradict its DataRate of {fps:g}"]
    units, origin = stated.get("Units", "").lower(), re.search(r"\[([^][]*)\]\s*$", header[0][-100:])
    yield Recording(
        np.where((points == 0).all(axis=-1, keepdims=True), np.nan, points),
        points=names,
        fps=fps,
        units=units if units in ("m", "cm", "mm") else None,
        remarks=remarks,
        upright=True,
        origin=origin[1] if origin else "",
    )


def _names(line: str) -> list[str]:
    """A name stands above its marker's x, and may be blank. Some writers leave no room between names."""
    cells = [cell.strip() for cell in line.rstrip().split("\t" if "\t" in line else None)][2:]
    if not any(cells):
        raise GaitError("it names no markers")
    return [cell for cell in cells if cell] if any(cells[1::3] + cells[2::3]) else cells[::3]


def _cells(number: int, line: str, width: int) -> list[str]:
    """A row ends early when its last markers are unseen, and runs on when it has markers without a name."""
    cells = line.replace('"', "").rstrip().split("\t" if "\t" in line else None)
    if (len(cells) - 2) % 3 or ("\t" not in line and len(cells) != width):
        raise GaitError(f"line {number} has {len(cells)} cells, not a frame, a time and x, y, z of each marker")
    return cells[:width] + [""] * (width - len(cells))


def write_trc(path: Path, points: np.ndarray, names: Sequence[str], fps: float, origin: str) -> None:
    """Write points (frames, points, 3) of our frame in OpenSim's: millimetres, x forwards, y up, z to the right."""
    frames = np.arange(len(points))
    header = [
        ("PathFileType", 4, "(X/Y/Z)", f"{path.name} [{origin}]"),
        _KEYS,
        (f"{fps:g}", f"{fps:g}", len(points), len(names), "mm", f"{fps:g}", 1, len(points)),
        ("Frame#", "Time", *(f"{name}\t\t" for name in names)),
        ("", "", *(f"{axis}{marker + 1}" for marker in range(len(names)) for axis in "XYZ")),
        (),
    ]
    table = np.column_stack(
        [frames + 1, frames / fps, (points[..., ::-1] * (1000, 1000, -1000)).reshape(len(points), -1)]
    )
    text = "\n".join("\t".join(map(str, row)) for row in header)
    np.savetxt(
        path, table, ["%d", "%.6f", *["%.3f"] * (3 * len(names))], "\t", header=text, comments="", encoding="utf-8"
    )


def _read_table(path: Path) -> Iterator[Recording]:
    return (columns.read if path.suffix.lower() in columns.SUFFIXES else read)(path)


READER = Reader((".trc", *columns.SUFFIXES), _read_table)
"""Both kinds of table that name their points."""
