"""Azure Kinect's body tracking, as the JSON of Microsoft's `offline_processor`."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.files import read_text
from gaitgen_ext.formats.recording import Recording
from gaitgen_ext.formats.rows import on_clock

_JOINTS = 32


def read(path: Path) -> Iterator[Recording]:
    if '"joint_positions"' not in (text := read_text(path)):
        return
    content = json.loads(text)
    if not isinstance(content, dict) or not isinstance(frames := content.get("frames"), list):
        return
    limits.check(len(frames), limits.FRAMES, "frames")
    bodies = [frame.get("bodies") or [] for frame in frames]
    # The tracker gives a person a new id whenever it finds them again, and now and then sees a ghost for a moment.
    tracked = Counter(body.get("body_id") for seen in bodies for body in seen)
    lasting = {who for who, count in tracked.items() if count >= limits.MIN_FRAMES}
    bodies = [[body for body in seen if body.get("body_id") in lasting] for seen in bodies]
    if (together := sum(len(seen) > 1 for seen in bodies)) >= limits.MIN_FRAMES:
        raise GaitError(f"it holds several people, together in {together} frames; save each to a file of its own")
    if not lasting:
        raise GaitError(f"it is too short: nobody is tracked for {limits.MIN_FRAMES} frames")
    points = np.full((len(frames), _JOINTS, 3), np.nan)
    for frame, seen in enumerate(bodies):
        if seen:
            joints = np.array(max(seen, key=lambda body: tracked[body.get("body_id")])["joint_positions"], dtype=float)
            if joints.shape != points.shape[1:]:
                raise GaitError(f"frame {frame} has joints of the shape {joints.shape}, not ({_JOINTS}, 3)")
            points[frame] = joints
    points, fps = on_clock(points, None, np.array([frame.get("timestamp_usec") for frame in frames], dtype=float))
    yield Recording(points, points=content.get("joint_names"), fps=fps, units="mm")
