"""Kinect v2 text files, whose rows are a time and 25 groups of index, x, y, z, and the reader of both Kinects."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats import azure
from gaitgen_ext.formats.recording import Reader, Recording
from gaitgen_ext.formats.rows import late_or_dropped, open_text

_JOINTS = 25
_WIDTH = 1 + 4 * _JOINTS
_FPS = 30
_LONGEST_LINE = 10_000
_TITLE_ROWS = 10


def read(path: Path) -> Iterator[Recording]:
    with open_text(path) as file:
        lines = filter(lambda line: line.strip(',;" \t\n'), iter(lambda: file.readline(_LONGEST_LINE), ""))
        first = next((row for row in map(_row, islice(lines, _TITLE_ROWS)) if _is_frame(row)), None)
        if first is None:
            return
        rows = np.array([first, *map(_row, islice(lines, limits.FRAMES))])
    limits.check(len(rows), limits.FRAMES, "frames or more")
    slots, fps = _clock(rows[:, 0])
    limits.check(slots[-1] + 1, limits.FRAMES, "frames")
    points = np.full((slots[-1] + 1, _JOINTS, 3), np.nan)
    points[slots] = rows[:, 1:].reshape(-1, _JOINTS, 4)[..., 1:]
    yield Recording(points, fps=fps, usual_fps=_FPS)


def _row(line: str) -> np.ndarray:
    """One line's numbers. A cell that is no number is NaN, and so is a whole line of another length."""
    line = line.replace('"', "").replace("\N{MINUS SIGN}", "-").strip(" \n")
    if "\t" in line or ";" in line:
        cells = re.split("[\t;]", line.replace(",", "."))
    else:
        cells = line.split("," if "," in line else None)
    if len(cells) < _WIDTH or any(cells[_WIDTH:]):
        return np.full(_WIDTH, np.nan)
    try:
        return np.array(cells[:_WIDTH], dtype=float)
    except ValueError:
        return np.array([_number(cell) for cell in cells[:_WIDTH]])


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _is_frame(row: np.ndarray) -> bool:
    return np.array_equal(row[1::4], np.arange(_JOINTS))


def _clock(times: np.ndarray) -> tuple[np.ndarray, float | None]:
    """The frame number of each row, and the rate if the times show it."""
    steps = np.diff(times)
    ticking = np.isfinite(steps) & (steps > 0)
    if not ticking.any():
        return np.arange(len(times)), None
    usual = float(np.median(steps[ticking]))
    tick = usual / 1000 if usual > 5 else usual  # milliseconds
    if counter := tick >= 1:  # a frame counter
        tick = 1 / _FPS
    if not 1 <= 1 / tick <= 240:
        raise GaitError(f"its times advance by {usual:g} a row, which is neither seconds nor milliseconds")
    fps = _FPS if abs(tick * _FPS - 1) < 0.1 else round(1 / tick)
    # The clock may wrap, and a pause of over a second splits the walk whatever its length.
    frames = np.where(ticking, np.minimum(steps / usual * tick, 1) * fps, steps != 0)
    return late_or_dropped(frames), None if counter else fps


def _read_either(path: Path) -> Iterator[Recording]:
    return (azure.read if path.suffix.lower() == ".json" else read)(path)


READER = Reader((".csv", ".tsv", ".txt", ".json"), _read_either)
