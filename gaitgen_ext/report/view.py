"""A dataset as one page of playable walks."""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, new_file
from gaitgen_ext.data.dataset import Dataset, DatasetLike, load_dataset
from gaitgen_ext.report.page import write_page
from gaitgen_ext.report.viewer import MAX_WALKS, Panel, holds_recordings, player

_ABREAST = 4
log = logging.getLogger(__name__)


def view(data: DatasetLike, out: PathLike, count: int = 120, walks: Sequence[str] = ()) -> Path:
    """Write a page that plays the named `walks`, or else up to `count` that are spread over classes and people."""
    data = load_dataset(data)
    limits.check(len(walks) or min(count, len(data)), MAX_WALKS, "walks on one page")
    if count < 1 or not data:
        raise GaitError(f"no walk of {data.root} is chosen")
    with new_file(out) as scratch:
        panels = [Panel(walk.label or "", [walk]) for walk in map(data.__getitem__, walks)] or _sample(data, count)
        shown, depth = sum(len(panel.walks) for panel in panels), max(len(panel.walks) for panel in panels)
        stops = [f"{number + 1} of {depth}" for number in range(depth)]
        write_page(
            scratch,
            "view.html",
            name=data.root.resolve().name,
            data=data,
            shown=shown,
            recorded=holds_recordings(panels),
            player=player(panels, "Example", stops, names=True),
        )
    log.info(f"Wrote {out} with {shown:,} of {len(data):,} walks")
    return Path(out)


def _sample(data: Dataset, count: int) -> list[Panel]:
    """One panel per class, or several for a single class. Only the walks that are shown are read."""
    classes: dict[str | None, list[int]] = {name: [] for name in data.labels.names}
    for index, record in enumerate(data.records):
        classes.setdefault(record.label, []).append(index)
    in_turn = (index for row in zip_longest(*classes.values()) for index in row if index is not None)
    quota = Counter(data.records[index].label for index in islice(in_turn, count))
    panels = []
    for label, size in quota.items():
        evenly = np.linspace(0, len(classes[label]) - 1, size).round().astype(int)
        panels.append(Panel(label or "unlabelled", [data[classes[label][at]] for at in evenly]))
    if len(panels) > 1:
        return panels
    ((title, walks),) = panels
    return [Panel(title, walks[column::_ABREAST]) for column in range(min(len(walks), _ABREAST))]
