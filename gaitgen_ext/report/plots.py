"""The reports' plots. Each function takes plain arrays and returns a matplotlib figure."""

import math
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Plot
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE

from gaitgen_ext.core.errors import require
from gaitgen_ext.report.page import COLOURS

_PANEL, _LEGEND_ROW, _FOOT = 3.6, 0.22, 0.2
"""Inches. A panel is as wide as a phone."""
_MAX_ANNOTATED, _LONGEST_NAME = 10, 18
Box = tuple[float, float, float, float]
"""Left, top, width and height in inches, from the top left corner."""


def _text(text: str, longest: int = _LONGEST_NAME) -> str:
    """Users' text, shortened. Matplotlib would read what lies between two dollar signs as a formula."""
    return (text if len(text) <= longest else f"{text[: longest - 1]}…").replace("$", r"\$")


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _room(names: Sequence[str]) -> float:
    """The inches that the longest of these tick labels takes."""
    return 0.072 * min(max(map(len, names)), _LONGEST_NAME)


class Sheet(Plot):
    """Panels in rows under a legend. Each keeps to its own box, so that a page can set them out to suit its width."""

    def __init__(
        self,
        titles: Sequence[str],
        height: float,
        colours: Mapping[str, str] | None = None,
        left: float = 0.55,
        bottom: float = 0.45,
    ) -> None:
        """`height` is that of a panel's axes, and `left` and `bottom` are the room for their labels, in inches."""
        columns, cell = min(3, len(titles)), bottom + height + 0.4
        abreast = max(1, int(_PANEL / (0.35 + _room(list(colours))))) if colours else 1
        top = _LEGEND_ROW * (math.ceil(len(colours) / abreast) + 0.4) if colours else 0
        width, tall = _PANEL * columns, top + cell * math.ceil(len(titles) / columns) + _FOOT
        super().__init__((width, tall))
        self.legend_box: Box | None = (0, 0, _PANEL, top) if colours else None
        self.boxes: list[Box] = [
            (_PANEL * (number % columns), top + cell * (number // columns), _PANEL, cell)
            for number in range(len(titles))
        ]
        for (x, y, *_), title in zip(self.boxes, titles, strict=True):
            place = (x + left) / width, 1 - (y + 0.4 + height) / tall, (_PANEL - left - 0.15) / width, height / tall
            self.text((x + _PANEL / 2) / width, 1 - (y + 0.3) / tall, _text(title, 42), size=10, ha="center")
            axes = self.add_axes(place)
            axes.tick_params(labelsize=9)
            axes.locator_params(nbins=5)
            axes.spines[["top", "right"]].set_visible(False)
        if colours:
            marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours.values()]
            spacing = {"borderaxespad": 0, "columnspacing": 0.8, "handletextpad": 0}
            self.legend(marks, [*map(_text, colours)], loc=2, ncols=abreast, frameon=False, fontsize=9, **spacing)


def _slanted(names: Sequence[str]) -> bool:
    return len(names) * (_room(names) + 0.05) > _PANEL - 1.2


def _below(names: Sequence[str]) -> float:
    """The room that `_class_ticks` needs."""
    return 0.3 + 0.7 * _room(names) * _slanted(names)


def _class_ticks(axes: Axes, names: Sequence[str]) -> None:
    angle, side = (45, "right") if _slanted(names) else (0, "center")
    axes.set_xticks(range(len(names)), [*map(_text, names)], rotation=angle, ha=side, rotation_mode="anchor")


def confusions(matrices: Mapping[str, Sequence[Sequence[int]]], names: Sequence[str]) -> Plot:
    """Each matrix in percent of its rows."""
    plot = Sheet(list(matrices), 2.1, left=_room(names) + 0.3, bottom=_below(names) + 0.2)
    for axes, matrix in zip(plot.axes, matrices.values(), strict=True):
        totals = np.sum(matrix, axis=1, keepdims=True)
        shares = 100 * np.array(matrix) / np.where(totals, totals, np.nan)
        edges = np.arange(len(names) + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=100)
        axes.invert_yaxis()
        axes.set_xlabel("predicted", fontsize=9)
        _class_ticks(axes, names)
        axes.set_yticks(range(len(names)), [*map(_text, names)])
        for row, column in np.argwhere(shares >= 0.5) if len(names) <= _MAX_ANNOTATED else ():
            share = shares[row, column]
            ink = "white" if share > 55 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", size=9, color=ink)
    return plot


def distributions(
    sets: Mapping[str, tuple[np.ndarray, np.ndarray]], features: Sequence[str], names: Sequence[str]
) -> Plot:
    """A box per feature, class and set. A set is its values (walks, features) and its walks' class indices."""
    colours = {name: _colour(number) for number, name in enumerate(sets)}
    plot = Sheet(features, 1.8, colours, left=max(0.55, _below(names) - 0.4), bottom=_below(names))
    step = 0.8 / len(sets)
    for column, axes in enumerate(plot.axes):
        for number, (values, labels) in enumerate(sets.values()):
            defined = np.isfinite(values[:, column])
            classes = np.unique(labels[defined])
            spans = [np.percentile(values[defined & (labels == own), column], [5, 25, 50, 75, 95]) for own in classes]
            low, first, median, third, high = np.reshape(spans, (-1, 5)).T
            at, thickness = classes + step * (number - (len(sets) - 1) / 2), min(160 * step / len(names), 14)
            axes.vlines(at, low, high, _colour(number), linewidth=1)
            axes.vlines(at, first, third, _colour(number), linewidth=thickness, alpha=0.6)
            axes.plot(at, median, "_", color="black", markersize=thickness)
        axes.set_xlim(-0.5, len(names) - 0.5)
        _class_ticks(axes, names)
    return plot


def sweeps(
    alphas: Sequence[float], lines: Mapping[int, np.ndarray], features: Sequence[str], names: Sequence[str]
) -> Plot:
    """A panel per feature, and a line per class index. Each line is an array (alphas, features)."""
    plot = Sheet(features, 1.6, {names[label]: _colour(label) for label in lines})
    for column, axes in enumerate(plot.axes):
        for label, values in lines.items():
            axes.plot(alphas, values[:, column], "o-", color=_colour(label), markersize=3)
        axes.set_xlabel("alpha", fontsize=9)
    return plot


def project(points: np.ndarray, umap: bool) -> np.ndarray:
    """Points in two dimensions, by UMAP or t-SNE. Equal points, such as silenced latents, form a small cloud."""
    distinct, places = np.unique(points, axis=0, return_inverse=True)
    neighbours = min(30, (len(distinct) - 1) // 2)
    if len(distinct) < 5:  # too few to map: they only need to be told apart
        flat = np.column_stack(np.divmod(np.arange(len(distinct)), 2))
    elif umap:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about its own next default
            mapper = require("umap", "umap").UMAP(n_neighbors=neighbours, random_state=0, n_jobs=1)
            flat = mapper.fit_transform(distinct)
    else:
        flat = TSNE(perplexity=neighbours, max_iter=500, random_state=0).fit_transform(distinct)
    radius = 0.004 * np.ptp(flat, axis=0) * np.sqrt(np.minimum(np.bincount(places) - 1, 16))[places, None]
    return flat[places] + radius * np.random.default_rng(0).normal(size=radius.shape)


def latent_maps(latents: Mapping[str, np.ndarray], labels: np.ndarray, names: Sequence[str], umap: bool) -> Plot:
    """A map of each array (walks, channels), coloured by class."""
    colours = {names[label]: _colour(label) for label in np.unique(labels)}
    plot = Sheet(list(latents), 2.8, colours, left=0.15, bottom=0.1)
    for axes, points in zip(plot.axes, latents.values(), strict=True):
        x, y = project(points, umap).T
        axes.scatter(x, y, s=10, c=[*map(_colour, labels)], alpha=0.75, linewidths=0)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="lightgrey")
    return plot
