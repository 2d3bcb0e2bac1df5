"""The contract between `prepare` and the readers of file formats. docs/formats.md shows how to add one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.files import cause
from gaitgen_ext.motion.features import HipOrder

MAX_POINTS = 2000
"""The limit on joints or markers in one frame."""
HUMANML3D_FPS = 20


@dataclass(frozen=True)
class SmplMotion:
    pose: np.ndarray
    """(frames, 22, 3), axis-angle. A frame that was not tracked is NaN."""
    trans: np.ndarray
    betas: np.ndarray | None = None
    gender: str = "neutral"
    model: str = "SMPL"
    """With `gender`, the body model that `betas` belong to: SMPL, SMPL-H or SMPL-X."""


@dataclass(frozen=True)
class Recording:
    """One take, as its file states it. Whatever is left as None, `prepare` works out or asks for."""

    motion: np.ndarray | SmplMotion
    """Points (frames, points, 3) in any unit and axes with NaN where unseen, features (frames, 263), or SMPL."""
    name: str = ""
    """Only for a file with several takes. Otherwise the walk is named after the file."""
    points: Sequence[str] | None = None
    fps: float | None = None
    usual_fps: float | None = None
    """The rate that such files have by convention. The summary says that it was assumed."""
    units: str | None = None
    hip_order: HipOrder | None = None
    label: str | None = None
    participant: str | None = None
    split: str | None = None
    remarks: Sequence[str] = ()
    """What the reader assumed or changed, for the summary."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further fields of the `Walk`: `synthetic`, `scale` and `notes`."""
    upright: bool = False
    """Whether one of the file's axes follows gravity, as a calibrated system's does. It is then never rotated."""
    origin: str = ""
    """What `export` wrote into the file, such as "synthetic"."""


@dataclass(frozen=True)
class Refusal:
    """A take that is left out, while the rest of its file is read."""

    name: str
    reason: str


@dataclass(frozen=True)
class Reader:
    """What an entry point in the group `gaitgen_ext.readers` names."""

    suffixes: tuple[str, ...]
    read: Callable[[Path], Iterable[Recording | Refusal]]
    """Yields nothing for a file of another kind, and raises for a damaged file of its own."""


def attempt(name: str, build: Callable[..., Recording], *arguments: object) -> Recording | Refusal:
    """One take of several, whose fault must not cost the others."""
    try:
        return replace(build(*arguments), name=name)
    except Exception as error:
        return Refusal(name, cause(error))


def numbers(values: object, what: str) -> np.ndarray:
    """An array of numbers with no more frames than the limit. Nested lists are refused: a pickle can make them vast."""
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iuf":
        raise GaitError(f"{what} is not an array of numbers")
    limits.check(len(np.atleast_1d(values)), limits.FRAMES, f"frames in {what}")
    return values
