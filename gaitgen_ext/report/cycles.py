"""Joint angles over the gait cycle, drawn as a laboratory draws them: one small sheet for each class."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure as Plot

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.motion import cycle
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.page import COLOURS

_MOST_CLASSES, _MOST_WALKS = 12, 200
_AXES = ("hip flexion", "knee flexion", "dorsiflexion")
_STYLES = (("#4a525c", "-"), (COLOURS[1], "--"))


class Band(NamedTuple):
    """The curves of some walks. `mean` and `spread` are (side, joint, 101), and NaN where no walk has a stride."""

    mean: np.ndarray
    spread: np.ndarray
    stance: np.ndarray
    """Each side's mean share, in percent."""
    walks: int


def band(walks: Sequence[Walk], unseen: Sequence[str] = ()) -> Band:
    """The mean and standard deviation over walks. Events are estimated even where some are marked, so all compare."""
    measured = (cycle.strides(walk.joints, walk.fps, None, (*walk.unseen, *unseen)) for walk in walks)
    found = [strides for strides in measured if strides]
    shape = (len(found), len(cycle.SIDES), len(cycle.ANGLES), len(cycle.PERCENT))
    curves = np.ma.masked_invalid(np.reshape([*map(cycle.mean_curves, found)], shape))
    shares = [[features[f"stance_{side}"] for side in cycle.SIDES] for features in map(cycle.cycle_features, found)]
    stance = np.ma.masked_invalid(np.reshape(shares, shape[:2]))
    if not found:
        return Band(np.full(shape[1:], np.nan), np.full(shape[1:], np.nan), np.full(shape[1], np.nan), 0)
    mean, spread, stance = (values.filled(np.nan) for values in (curves.mean(0), curves.std(0), stance.mean(0)))
    return Band(mean, spread, stance, len(found))


def add_cycles(
    document: Document, real: Sequence[Walk], generated: Sequence[Walk], labels: LabelSet, simulated: bool = False
) -> None:
    """A section with each class that both sets have. It is left out if no walk holds a whole stride."""
    sets = {
        "simulated" if simulated else "real": _by_class(real, labels),
        "generated": _by_class(generated, labels),
    }
    unseen = list({name for walk in (*real, *generated) for name in walk.unseen})
    shared = sorted(set.intersection(*map(set, sets.values())))
    sheets = {
        label: {name: band(own[label][:: -(-len(own[label]) // _MOST_WALKS)], unseen) for name, own in sets.items()}
        for label in shared[:_MOST_CLASSES]
    }
    edges = [own.mean + sign * own.spread for sheet in sheets.values() for own in sheet.values() for sign in (-1, 1)]
    if not np.isfinite(edges).any():
        return
    by_joint = [values[np.isfinite(values)] for values in np.moveaxis(np.array(edges), 2, 0)]
    ranges = {joint: (values.min() - 3, values.max() + 3) for joint, values in enumerate(by_joint) if values.size}
    plots = [
        document.plot(f"cycle_{label + 1}", _sheet(labels.names[label], sheet, ranges))
        for label, sheet in sheets.items()
    ]
    text = (
        "Sagittal angles in degrees from one foot strike to the next: the mean over held-out and over generated walks, "
        "with a band of one standard deviation. Upright lines mark toe-off. The hip is the thigh against the vertical. "
        "Brackets count the walks that hold a whole stride."
    )
    if len(shared) > _MOST_CLASSES:
        text += f" The first {_MOST_CLASSES} of {len(shared)} classes are shown."
    document.add("Gait cycle", text, Markup('<div class="grid">{}</div>').format(Markup().join(plots)))


def _by_class(walks: Sequence[Walk], labels: LabelSet) -> dict[int, list[Walk]]:
    classes = defaultdict(list)
    for walk in walks:
        classes[labels.index(walk.label)].append(walk)
    return classes


def _sheet(title: str, bands: Mapping[str, Band], ranges: Mapping[int, tuple[float, float]]) -> Plot:
    """A row for each joint that has a range, and a column for each side. It is as wide as a phone."""
    height = 1.35 * len(ranges) + 1.2
    plot = Plot((3.7, height))
    margins = {"left": 0.15, "right": 0.97, "top": 1 - 0.75 / height, "bottom": 0.58 / height, "wspace": 0.16}
    panels = plot.subplots(len(ranges), 2, sharex=True, sharey="row", squeeze=False, gridspec_kw=margins)
    for row, (joint, limits) in zip(panels, ranges.items(), strict=True):
        row[0].set_ylabel(f"{_AXES[joint]} (°)", fontsize=9)
        for side, axes in enumerate(row):
            axes.axhline(0, color="lightgrey", linewidth=0.8)
            for (name, own), (colour, dashes) in zip(bands.items(), _STYLES, strict=True):
                mean, spread = own.mean[side, joint], own.spread[side, joint]
                axes.fill_between(cycle.PERCENT, mean - spread, mean + spread, color=colour, alpha=0.22, linewidth=0)
                axes.plot(cycle.PERCENT, mean, dashes, color=colour, linewidth=1.4, label=f"{name} ({own.walks})")
                axes.axvline(own.stance[side], color=colour, linestyle=dashes, linewidth=0.6)
            axes.set(xlim=(0, 100), ylim=limits, xticks=(0, 50, 100))
            axes.tick_params(labelsize=8.5)
            axes.spines[["top", "right"]].set_visible(False)
    for word, top, bottom in zip(cycle.SIDES, panels[0], panels[-1], strict=True):
        top.set_title(word, fontsize=9, pad=3)
        bottom.set_xlabel("% of cycle", fontsize=9, labelpad=1)
    name = textwrap.fill(title, 36, max_lines=1, placeholder="…")
    plot.suptitle(name, y=1 - 0.05 / height, fontsize=11, fontweight="bold", parse_math=False)
    lines = panels[0, 0].get_legend_handles_labels()
    plot.legend(*lines, loc="upper center", bbox_to_anchor=(0.5, 1 - 0.22 / height), ncols=2, frameon=False, fontsize=9)
    return plot
