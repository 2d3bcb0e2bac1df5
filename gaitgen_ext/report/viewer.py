"""The 3D player that every page embeds. Its drawing code is templates/viewer.js."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from gaitgen_ext.data.simulator import from_simulator
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.motion.unseen import Unseen, describe, parts_of, seen_mask
from gaitgen_ext.report.page import render

MAX_WALKS = 2000
"""On one page."""
MAX_SECONDS = 60
"""Only the start of a longer walk is embedded."""
_ENOUGH_FPS, _FEW_FRAMES = 25, 20_000
"""Higher rates are thinned, unless a player has few frames in all."""


class Panel(NamedTuple):
    title: str
    walks: Sequence[Walk]
    """One for each stop of the slider. A single walk stays in place while the slider moves."""


def pack(joints: np.ndarray, fps: float, unseen: Unseen = (), thinned: bool = True) -> dict[str, Any]:
    """Joints as the player reads them: each frame's change in whole millimetres, as int16 in base64.

    The `unseen` joints are zero, and the parts that they make up are named, so that they are not drawn.
    """
    stride = max(int(fps // _ENOUGH_FPS), 1) if thinned else 1
    millimetres = np.rint(1000 * joints[: round(MAX_SECONDS * fps) : stride]) * seen_mask(unseen)[:, None]
    changes = np.diff(millimetres, axis=0, prepend=0).clip(-(2**15), 2**15 - 1)
    packed = {"fps": fps / stride, "stride": stride, "data": b64encode(changes.astype("<i2").tobytes()).decode()}
    return packed | ({"unseen": parts_of(unseen)} if unseen else {})


def player(
    panels: Sequence[Panel], slider: str = "", stops: Sequence[str] = (), start: int = 0, names: bool = False
) -> Markup:
    """Panels that play side by side under one set of controls.

    With `stops`, a slider called `slider` switches among each panel's walks, from the stop numbered `start`.
    With `names`, each panel shows its walk's name. Where a walk is a real person's, the player says so.
    """
    thinned = sum(len(walk.features) for panel in panels for walk in panel.walks) > _FEW_FRAMES
    clips = [[_clip(walk, names, thinned) for walk in panel.walks] for panel in panels]
    return render(
        "player.html",
        titles=[panel.title for panel in panels],
        spec={"clips": clips, "stops": list(stops)},
        slider=slider,
        start=start,
        recorded=holds_recordings(panels),
    )


def holds_recordings(panels: Sequence[Panel]) -> bool:
    return any(not (walk.synthetic or from_simulator(walk)) for panel in panels for walk in panel.walks)


def _clip(walk: Walk, named: bool, thinned: bool) -> dict[str, Any]:
    cut = f"first {MAX_SECONDS} s" if len(walk.features) > MAX_SECONDS * walk.fps else ""
    words = [walk.name if named else "", f"no {describe(walk.unseen)}" if walk.unseen else "", cut]
    return pack(walk.joints, walk.fps, walk.unseen, thinned) | {"caption": ", ".join(filter(None, words))}
