"""The C3D reader, on ezc3d.

A damaged file can make ezc3d crash, hang or take all memory. It therefore runs in a process of its own, with limits,
and such a file costs only itself.
"""

import faulthandler
import struct
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, require
from gaitgen_ext.formats.recording import MAX_POINTS, Reader, Recording

_HEADER = struct.Struct("<xBHxxHH")
_SIGNATURE = 0x50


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
    return Recording(
        np.where((points == 0).all(axis=-1, keepdims=True), np.nan, points),
        points=[*names, *[""] * points.shape[1]][: points.shape[1]],
        fps=float(content["header"]["points"]["frame_rate"]),
        units=units if units in ("m", "cm", "mm") else None,
        upright=True,
    )


READER = Reader((".c3d",), read)
