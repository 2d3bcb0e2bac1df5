"""The C3D reader, on ezc3d."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gaitgen_ext.core.errors import require
from gaitgen_ext.formats.recording import Reader, Recording
from gaitgen_ext.motion.orientation import UNITS


def read(path: Path) -> Iterator[Recording]:
    content = require("ezc3d", "c3d").c3d(str(path))
    stated = content["parameters"]["POINT"]
    points = content["data"]["points"][:3].T
    names = [name for key in sorted(stated) if key.startswith("LABELS") for name in stated[key]["value"]]
    units = "".join(stated["UNITS"]["value"][:1]).strip().lower()
    lost = (points == 0).all(axis=-1, keepdims=True)
    yield Recording(
        np.where(lost, np.nan, points),
        points=[*names, *[""] * points.shape[1]][: points.shape[1]],
        fps=float(content["header"]["points"]["frame_rate"]),
        units=units if units in UNITS else None,
    )


READER = Reader((".c3d",), read)
