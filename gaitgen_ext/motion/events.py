"""The foot strikes and toe-offs that a laboratory marked in a recording. They stay in the walk's `notes`."""

from collections.abc import Mapping
from typing import Any

NOTE = "gait_events"
"""The note's key. Its value gives, for each of `KINDS`, rising times in seconds from the walk's first frame."""
KINDS = ("left_strike", "left_off", "right_strike", "right_off")


def cropped(notes: Mapping[str, Any], start: float, stop: float) -> dict[str, Any]:
    """The notes of the part of a walk from `start` to `stop` seconds."""
    if NOTE not in notes:
        return dict(notes)
    kept = {kind: [round(t - start, 4) for t in times if start <= t <= stop] for kind, times in notes[NOTE].items()}
    return {**notes, NOTE: kept}
