"""The BVH reader.

pybvh refuses position channels below the root, which MotionBuilder, Perception Neuron and the Bandai Namco files
all write, so the hierarchy is parsed here. The tests hold the result against pybvh's.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.recording import MAX_POINTS, Reader, Recording

_MOTION = re.compile(r"\bMOTION\s+Frames\s*:\s*(\d{1,18})\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE)
_USUAL_FPS = (15, 24, 25, 30, 50, 60, 90, 100, 120, 125, 150, 200, 240, 250)
_CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}


@dataclass
class _Node:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channels: list[str] = field(default_factory=list)


def read(path: Path) -> Iterator[Recording]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not (motion := _MOTION.search(text)):
        raise GaitError("it is not BVH: it has no MOTION section with Frames and Frame Time")
    nodes = _hierarchy(text[: motion.start()])
    stated, width = int(motion[1]), sum(len(node.channels) for node in nodes)
    rows = text[motion.end() :].strip()
    frames = sum(1 for row in io.StringIO(rows) if row.strip())
    limits.check(max(stated, frames), limits.FRAMES, "frames")
    limits.check(frames * len(nodes) * 12 * 8, limits.FILE_BYTES, "bytes of joint positions and rotations")
    # Some exporters count one frame more or less than they write.
    if abs(frames - stated) > 1 or not frames:
        raise GaitError(f"it states {stated} frames but holds {frames}; it may be cut short")
    values = np.loadtxt(filter(str.strip, io.StringIO(rows)), ndmin=2)
    if values.shape[1] != width:
        raise GaitError(f"its frames have {values.shape[1]} values, but its joints have {width} channels")
    names = [node.name for node in nodes]
    yield Recording(_positions(nodes, values), points=names, fps=_rate(motion[2]), upright=True)


def _rate(frame_time: str) -> float:
    """The usual rate that the frame time was rounded from, if there is one: 0.0333 is 30 fps."""
    seconds = float(frame_time)
    if not 0 < seconds <= 1:
        raise GaitError(f"its frame time is {frame_time}, which is not a fraction of a second")
    usual = min(_USUAL_FPS, key=lambda fps: abs(1 / fps - seconds))
    last_digit = 10.0 ** -max(3, len(frame_time.partition(".")[2]))
    return usual if abs(1 / usual - seconds) < last_digit else 1 / seconds


def _hierarchy(text: str) -> list[_Node]:
    nodes: list[_Node] = []
    inside = [-1]
    for line in re.sub(r"[{}]", r"\n\g<0>\n", text).splitlines():
        word, *rest = line.split() or [""]
        word = word.upper()
        if word in ("ROOT", "JOINT", "END"):
            name = f"{nodes[inside[-1]].name}_End" if word == "END" and nodes else " ".join(rest)
            nodes.append(_Node(name[-200:], inside[-1]))
            limits.check(len(nodes), MAX_POINTS, "joints")
        elif word == "{":
            inside.append(len(nodes) - 1)
        elif word == "}" and len(inside) > 1:
            inside.pop()
        elif word == "OFFSET" and nodes and len(rest) == 3:
            nodes[-1].offset = [float(number) for number in rest]
        elif word == "CHANNELS" and nodes and _CHANNELS.issuperset(channels := [name.lower() for name in rest[1:]]):
            nodes[-1].channels = channels
        elif word not in ("", "HIERARCHY") and not word.startswith(("#", "//")):
            raise GaitError(f"its hierarchy has the line {line.strip()[:60]!r}, which is not BVH")
    if not nodes or len(inside) > 1:
        raise GaitError("its hierarchy is empty or its braces do not close")
    return nodes


def _positions(nodes: list[_Node], values: np.ndarray) -> np.ndarray:
    """Forward kinematics. A position channel takes the place of the offset, unless it is zero throughout."""
    columns = iter(np.ascontiguousarray(values.T))
    # Row -1 is the world. `frames[n, k]` is node n's k-th axis, (3, frame), so that a turn mixes two whole axes.
    places = np.zeros((len(nodes) + 1, 3, len(values)))
    frames = np.empty((len(nodes) + 1, 3, 3, len(values)))
    frames[-1] = np.eye(3)[..., None]
    for index, node in enumerate(nodes):
        shift: list[float | np.ndarray] = [*node.offset]
        axes = frames[index]
        axes[:] = frames[node.parent]
        for channel in node.channels:
            axis, column = "xyz".index(channel[0]), next(columns)
            if channel.endswith("position"):
                shift[axis] = column if column.any() else shift[axis]
            else:
                first, second = axes[axis - 2], axes[axis - 1]
                cos, sin = np.cos(np.radians(column)), np.sin(np.radians(column))
                first[:], second[:] = cos * first + sin * second, cos * second - sin * first
        places[index] = places[node.parent] + sum(map(np.multiply, frames[node.parent], shift))
    return places[:-1].transpose(2, 0, 1)


READER = Reader((".bvh",), read)
