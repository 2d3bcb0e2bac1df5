"""Tables with one row a frame, whose header names each point's x, y and z.

A title holds the point and the axis, as `left_hip_x`, `LASI X (mm)`, `HipLeftX` or `x_12` do. Or a row of bare axes
stands below a row of points, as Vicon Nexus and pandas write them.
"""

import csv
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.recording import MAX_POINTS, Recording
from gaitgen_ext.formats.rows import on_clock, open_text, to_numbers

SUFFIXES = (".csv", ".tsv", ".txt")
_TITLE_ROWS = 30
_LONGEST_LINE = 100_000
_FEWEST_POINTS = 6
_UNIT = re.compile(r"[\W_]+(mm|cm|m)\W?$", re.IGNORECASE)
_AXIS_LAST = re.compile(r"(?P<point>.*?)([\W_]+pos(ition)?)?[\W_]*(?P<axis>[xyz])\W?", re.IGNORECASE)
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])[\W_]*(?P<point>.+)", re.IGNORECASE)
_NUMBERED = re.compile(r"(joint|j|landmark|lm|keypoint|kpt?|point|p)?[\W_]*(\d+)", re.IGNORECASE)
_CLOCKS = (
    re.compile(r"frames?(id|idx|index|no|nr|num|number)?"),
    re.compile(r"(t|time|timestamp|elapsed|elapsedtime)?(in)?(s|secs?|seconds|[mun]s|[mu]sec|m[a-z]{4}seconds)?"),
)


def read(path: Path) -> Iterator[Recording]:
    file = open_text(path)
    above, number = "", 0
    for _ in range(_TITLE_ROWS):
        line, number = file.readline(_LONGEST_LINE), number + 1
        delimiter = max("\t;,|", key=line.count) if re.search("[\t;,|]", line) else " "
        # Nearly every line of other files is passed over here, before the slower look at each title.
        if line.lower().count("x") >= _FEWEST_POINTS:
            titles = _titles(_cells(above, delimiter), _cells(line, delimiter))
            if points := _points(titles):
                break
        elif {"x", "y", "z"} <= (cells := {*_cells(line.lower(), delimiter)}) and cells & {
            "joint",
            "landmark",
            "marker",
        }:
            raise GaitError("it has one row a joint, which is not read; give it one row a frame")
        above = line
    else:
        return
    limits.check(len(points), MAX_POINTS, "points a frame")
    plain = [re.sub(r"[\W_]", "", title.casefold()) for title in titles]
    clocks = [next((at for at, t in enumerate(plain) if t and clock.fullmatch(t)), None) for clock in _CLOCKS]
    wanted = [at for axes in points.values() for at in axes]
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    stamps: list[list[str]] = []

    def rows() -> Iterator[tuple[int, list[str]]]:
        header = _cells(line, delimiter)
        for cells in reader:
            text = "".join(cells).strip()
            # With no clock, a row of blanks is a frame in which nobody was seen.
            lost = not text and clocks == [None, None] and len(cells) >= len(titles)
            units_row = not stamps and not re.search(r"\d|nan", text, re.IGNORECASE)
            if not lost and (not text or units_row or cells == header):
                continue
            if len(cells) <= max(wanted) or "".join(cells[len(titles) :]).strip():
                count = f"{len(cells)} cells, but the header has {len(titles)}"
                raise GaitError(f"line {number + reader.line_num} has {count}")
            stamps.append([cells[at] if at is not None and at < len(cells) else "" for at in clocks])
            yield number + reader.line_num, [cells[at] for at in wanted]

    values = to_numbers(rows(), len(wanted)).reshape(-1, len(points), 3)
    motion, fps = on_clock(values, *(_clock([row[k] for row in stamps]) for k in (0, 1)))
    units = {unit[1].lower() for at in wanted if (unit := _UNIT.search(titles[at]))}
    if len(units) > 1:
        raise GaitError(f"its columns are in different units: {', '.join(sorted(units))}")
    file.seek(0)
    nexus = re.match(r"Trajectories\W+(\d+)", "".join(islice(file, 2)))
    fps = fps or (float(nexus[1]) if nexus else None)
    numbers = [int(match[2]) for name in points if (match := _NUMBERED.fullmatch(name))]
    if len(numbers) == len(points):  # an array in all but its file type
        yield Recording(motion[:, np.argsort(numbers)], fps=fps, units=next(iter(units), None))
    else:
        yield Recording(motion, points=list(points), fps=fps, units=next(iter(units), None))


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _titles(above: list[str], header: list[str]) -> list[str]:
    """The header, in which each bare axis has the name of the point that stands above it or to the left of that."""
    titles, point = [], ""
    for at, title in enumerate(header):
        point = above[at] if at < len(above) and above[at] else point
        titles.append(f"{point} {title}"[:200] if title.lower() in ("x", "y", "z") else title[:200])
    return titles


def _points(titles: list[str]) -> dict[str, list[int]]:
    """The columns of each point's x, y and z. It is empty if this is no header of points."""
    for pattern in (_AXIS_LAST, _AXIS_FIRST):
        found: dict[str, dict[str, int]] = {}
        twice = None
        for at, title in enumerate(titles):
            if (match := pattern.fullmatch(_UNIT.sub("", title))) and match["point"]:
                axes = found.setdefault(match["point"], {})
                twice = twice if axes.setdefault(match["axis"].lower(), at) == at else title
        if sum(len(axes) > 1 for axes in found.values()) < _FEWEST_POINTS:
            continue
        if twice:
            raise GaitError(f"it has the column {twice!r} twice")
        if not (whole := {point: [axes[a] for a in "xyz"] for point, axes in found.items() if len(axes) == 3}):
            raise GaitError("its points have two coordinates, and a walk needs three")
        return whole
    return {}


def _clock(cells: list[str]) -> np.ndarray:
    """A column of frame numbers or times, with NaN for a date or other text."""
    plain = [unicodedata.normalize("NFKC", cell).replace(",", ".").strip() for cell in cells]
    return np.asarray(pd.to_numeric(plain, errors="coerce"), dtype=float)
