"""Azure Kinect's body tracking, as the JSON of Microsoft's `offline_processor`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.files import read_text
from gaitgen_ext.formats.recording import Recording
from gaitgen_ext.formats.rows import on_clock

_JOINTS = 32


class _Body(BaseModel):
    body_id: int = 0
    joint_positions: list[tuple[float | None, float | None, float | None]] = Field(
        min_length=_JOINTS, max_length=_JOINTS
    )


class _Frame(BaseModel):
    timestamp_usec: float | None = None
    bodies: list[_Body] = Field(default=[], fail_fast=True)


class _Tracking(BaseModel):
    joint_names: list[str] | None = Field(default=None, min_length=_JOINTS, max_length=_JOINTS)
    frames: list[_Frame] = Field(max_length=limits.FRAMES, fail_fast=True)


def read(path: Path) -> Iterator[Recording]:
    text = read_text(path)
    if '"bodies"' not in text or '"joint_positions"' not in text:
        return
    try:
        content = _Tracking.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise GaitError(f"{'.'.join(map(str, first['loc'])) or 'it is damaged'}: {first['msg']}") from None
    # The tracker gives a person a new id whenever it finds them again, and now and then sees a ghost for a moment.
    tracked = Counter(body.body_id for frame in content.frames for body in frame.bodies)
    lasting = {who for who, count in tracked.items() if count >= limits.MIN_FRAMES}
    bodies = [[body for body in frame.bodies if body.body_id in lasting] for frame in content.frames]
    if (together := sum(len(seen) > 1 for seen in bodies)) >= limits.MIN_FRAMES:
        raise GaitError(f"it holds several people, together in {together} frames; save each to a file of its own")
    if not lasting:
        raise GaitError(f"it is too short: nobody is tracked for {limits.MIN_FRAMES} frames")
    points = np.full((len(bodies), _JOINTS, 3), np.nan)
    for frame, seen in enumerate(bodies):
        if seen:
            points[frame] = max(seen, key=lambda body: tracked[body.body_id]).joint_positions
    points, fps = on_clock(points, None, np.array([frame.timestamp_usec for frame in content.frames], dtype=float))
    yield Recording(points, points=content.joint_names, fps=fps, units="mm")
