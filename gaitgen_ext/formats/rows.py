"""What the readers of coordinate tables share: cells become numbers, and rows find their place in time."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.files import read_text

_GAP = re.compile(r"|-|\?|na|#?n/a|none|null|-?nan(\(ind\))?|-?1\.#(ind|qnan)0*|#[\w/]+[!?]", re.IGNORECASE)
_TICKS = (1, 1e-3, 1e-6, 1e-7, 1e-9)  # seconds in the units that clocks count in
_USUAL_RATES = (9, 1100)


def open_text(path: Path) -> io.StringIO:
    """A text file whose lines all end in a line feed."""
    return io.StringIO(read_text(path), newline=None)


def to_numbers(rows: Iterable[tuple[int, Sequence[str]]], width: int) -> np.ndarray:
    """(rows, width) from each line's number and cells. A blank cell, NaN or "n/a" is a gap; other text is refused."""
    table: list[np.ndarray] = []
    most = min(limits.FRAMES, limits.FILE_BYTES // (8 * max(width, 1)))
    first_with: dict[str, int] = {}
    for line, cells in rows:
        limits.check(len(table) + 1, most, f"frames or more of {width} numbers")
        text = "\t".join(cells)
        for mark in (mark for mark in ".," if mark in text):
            first_with.setdefault(mark, line)
        if len(first_with) > 1:
            raise GaitError(
                f"line {first_with[',']} has a comma in a number and line {first_with['.']} a point; "
                "save it with one decimal mark and no thousands separator"
            )
        plain = text.replace(",", ".").split("\t") if "," in text else cells
        try:
            table.append(np.array([cell or "nan" for cell in plain], dtype=float))
        except ValueError:
            table.append(np.array([_number(cell, line) for cell in cells]))
    return np.array(table).reshape(len(table), width)


def _number(cell: str, line: int) -> float:
    if _GAP.fullmatch(cell.strip()):
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise GaitError(f"line {line} has {cell[:30]!r} where a number belongs") from None


def on_clock(
    points: np.ndarray, frames: np.ndarray | None, times: np.ndarray | None
) -> tuple[np.ndarray, float | None]:
    """Points (rows, points, 3) with a gap where the frame numbers or times skip, and the rate that the times show.

    Times may count seconds or any usual fraction of one.
    """
    frames, times = _usable(frames), _usable(times)
    if frames is not None:
        steps = _steps(frames, "frame numbers")
        slots = np.round((frames - frames[0]) / np.median(steps[steps > 0]))
    elif times is not None:
        steps = _steps(times, "times")
        slots = late_or_dropped(steps / steps[(steps > 0) & (steps < 1.6 * np.median(steps))].mean())
    else:
        return points, None
    limits.check(slots[-1] + 1, limits.FRAMES, "frames")
    limits.check((slots[-1] + 1) * points[0].nbytes, limits.FILE_BYTES, "bytes of positions")
    spread = np.full((int(slots[-1]) + 1, *points.shape[1:]), np.nan)
    spread[slots.astype(int)] = points
    return spread, None if times is None else _rate(slots, times - times[0])


def late_or_dropped(steps: np.ndarray) -> np.ndarray:
    """The frame number of each row, from the time between rows in frames.

    Rows arrive late or early, but a dropped frame is a lasting delay.
    """
    delay = np.minimum.accumulate(np.cumsum(np.append(0, steps - 1))[::-1])[::-1]
    return np.arange(len(delay)) + np.round(delay - delay[0]).astype(int)


def _usable(clock: np.ndarray | None) -> np.ndarray | None:
    """A column with its few blanks filled in. One that has many, or never changes, is no clock."""
    if clock is None:
        return None
    known = np.flatnonzero(np.isfinite(clock))
    if len(known) < max(0.9 * len(clock), 2) or not np.ptp(clock[known]):
        return None
    return make_interp_spline(known, clock[known], k=1)(np.arange(len(clock))) if len(known) < len(clock) else clock


def _steps(clock: np.ndarray, what: str) -> np.ndarray:
    steps = np.diff(clock)
    if (steps < 0).any():
        at = int((steps < 0).argmax())
        raise GaitError(f"its {what} go back from {clock[at]:g} to {clock[at + 1]:g}; keep one take, in order")
    if (steps == 0).mean() > 0.1:
        raise GaitError(f"its {what} repeat: it holds several people, or they have too few digits")
    return steps


def _rate(slots: np.ndarray, times: np.ndarray) -> float | None:
    step, start = np.polyfit(slots, times, 1).tolist()
    if abs(step - 1) < 1e-6 or step <= 0:  # a frame counter
        return None
    rate = next((rate for tick in _TICKS if _USUAL_RATES[0] <= (rate := 1 / (step * tick)) <= _USUAL_RATES[1]), None)
    # Rounded or jittery times would give each file of one camera a rate of its own.
    inexact = np.abs(times - start - step * slots).max() > step / 100
    return round(rate) if rate and inexact and abs(round(rate) / rate - 1) < 0.01 else rate
