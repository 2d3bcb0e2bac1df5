"""C3D files, through ezc3d.

A damaged file can make ezc3d crash, hang or take all memory. It therefore reads in a process of its own, with limits,
and such a file costs only itself.
"""

import faulthandler
import logging
import re
import struct
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, require
from gaitgen_ext.formats.recording import MAX_POINTS, Reader, Recording
from gaitgen_ext.motion import events

log = logging.getLogger(__name__)

_HEADER = struct.Struct("<xBHxxHH")
_SIGNATURE = 0x50
_SIDES = {"left": "l|left", "right": "r|right"}
_MOMENTS = {"strike": "(foot|heel)?strike|(initial|foot|heel)contact|hs|fs|ic|on", "off": "(foot|toe)?off|to|fo"}
_SAME_EVENT = 0.1  # s. Some files mark one strike twice, from markers and from a force plate
_MOST_FRAMES_WRITTEN = 32_767  # C3D counts frames in 16 bits, which some programs read with a sign
_MOST_EVENTS_WRITTEN = 255  # the entries that a parameter holds


def read(path: Path) -> Iterator[Recording]:
    require("ezc3d", "c3d")
    with path.open("rb") as file:
        signature, points, first, last = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if signature != _SIGNATURE:
        raise GaitError("it is not a C3D file")
    limits.check(points, MAX_POINTS, "points a frame")
    size = path.stat().st_size
    try:
        take = _worker().submit(_parse, str(path), 2**30 + 60 * size).result(timeout=5 + 2e-6 * size)
    except (BrokenExecutor, TimeoutError):
        _worker().shutdown(kill_workers=True)
        _worker.cache_clear()
        raise GaitError("it is damaged: the C3D library crashed or hung on it") from None
    if len(take.motion) < last - first:
        raise GaitError(f"it states {last - first + 1} frames but holds {len(take.motion)}; it may be cut short")
    yield take


@cache
def _worker() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor  # unlike the standard one, it does not re-run __main__

    pool = ProcessPoolExecutor(max_workers=1, env={"OPENBLAS_NUM_THREADS": "1"})
    pool.submit(_start).result()
    return pool


def _start() -> None:
    faulthandler.disable()
    require("ezc3d", "c3d")


def _parse(path: str, memory: int) -> Recording:
    if sys.platform == "linux":
        import resource

        ceiling = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (memory if ceiling < 0 else min(memory, ceiling), ceiling))
    content = require("ezc3d", "c3d").c3d(path)
    stated = content["parameters"]["POINT"]
    points = content["data"]["points"][:3].T
    limits.check(len(points), limits.FRAMES, "frames")
    names = [name for key in sorted(stated) if key.startswith("LABELS") for name in stated[key]["value"]]
    units = "".join(stated["UNITS"]["value"][:1]).strip().lower()
    clock = content["header"]["points"]
    marked = _events(content, clock["first_frame"] / clock["frame_rate"]) if clock["frame_rate"] > 0 else {}
    return Recording(
        np.where((points == 0).all(axis=-1, keepdims=True), np.nan, points),
        points=[*names, *[""] * points.shape[1]][: points.shape[1]],
        fps=float(clock["frame_rate"]),
        units=units if units in ("m", "cm", "mm") else None,
        upright=True,
        details={"notes": {events.NOTE: marked}} if any(marked.values()) else {},
        origin="".join(_stated(content, "GAITGEN", "ORIGIN")),
    )


def _stated(content: Any, group: str, name: str) -> Any:
    return content["parameters"].get(group, {}).get(name, {}).get("value", [])


def _events(content: Any, start: float) -> dict[str, list[float]]:
    """Foot strikes and toe-offs in seconds from `start`, as in "Left" "Foot Strike", "LHS" or "R_Toe_Off"."""
    header = content["header"]["events"]
    named = list(zip(header["events_label"], header["events_time"], strict=True))
    if (clock := np.asarray(_stated(content, "EVENT", "TIMES"))).size % 2 == 0:
        minutes, seconds = clock.reshape(2, -1, order="F")  # some files store the pairs as one row
        words = zip_longest(_stated(content, "EVENT", "CONTEXTS"), _stated(content, "EVENT", "LABELS"), fillvalue="")
        named += zip((f"{side}{label}" for side, label in words), 60 * minutes + seconds, strict=False)
    found = {}
    for kind in events.KINDS:
        side, moment = kind.split("_")
        pattern = re.compile(f"(general)?({_SIDES[side]})+({_MOMENTS[moment]})\\d*")
        times = np.sort([t - start for name, t in named if pattern.fullmatch(re.sub(r"[\W_]", "", name.lower()))])
        found[kind] = times[np.diff(times, prepend=-np.inf) > _SAME_EVENT].round(4).tolist()
    return found


def write_c3d(
    path: Path, points: np.ndarray, names: Sequence[str], fps: float, origin: str, marked: Mapping[str, list[float]]
) -> None:
    """Write points (frames, points, 3) of our frame in a laboratory's: millimetres, x forwards, y to the left, z up."""
    limits.check(len(points), _MOST_FRAMES_WRITTEN, f"frames in {path.name} (trc holds more)")
    content = require("ezc3d", "c3d").c3d()
    for name, value in {
        "RATE": float(fps),
        "LABELS": list(names),
        "UNITS": "mm",
        "X_SCREEN": "+X",
        "Y_SCREEN": "+Z",
    }.items():
        content.add_parameter("POINT", name, value)
    content.add_parameter("GAITGEN", "ORIGIN", origin)
    content["data"]["points"] = 1000 * points[..., [2, 0, 1]].T.astype(float)
    in_order = sorted((time, kind) for kind, times in marked.items() for time in times)
    if len(in_order) > _MOST_EVENTS_WRITTEN:
        log.warning(f"{path.name} gets only the first {_MOST_EVENTS_WRITTEN} of the walk's {len(in_order)} gait events")
    for time, kind in in_order[:_MOST_EVENTS_WRITTEN]:
        side, moment = kind.title().split("_")
        content.add_event(list(divmod(time, 60)), side, f"Foot {moment}")
    content.write(str(path))


READER = Reader((".c3d",), read)
