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

_WIDTH = 11.5
_MAX_ANNOTATED = 10


def _text(text: str) -> str:
    """Users' text, which matplotlib would read as a formula between two dollar signs."""
    return text.replace("$", r"\$")


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _panels(titles: Sequence[str], abreast: int, height: float) -> tuple[Plot, list[Axes]]:
    columns, rows = min(abreast, len(titles)), math.ceil(len(titles) / abreast)
    plot = Plot((_WIDTH * max(columns / abreast, 0.4), height * rows + 0.4), layout="constrained")
    panels = [plot.add_subplot(rows, columns, number + 1) for number in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(_text(title), fontsize=10)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    return plot, panels


def _legend(plot: Plot, colours: Mapping[str, str]) -> None:
    marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours.values()]
    columns = min(len(marks), round(plot.get_figwidth() / 1.5))
    plot.legend(marks, [*map(_text, colours)], loc="outside upper center", ncols=columns, frameon=False, fontsize=9)


def _class_ticks(axes: Axes, names: Sequence[str]) -> None:
    angle, side = (35, "right") if max(map(len, names)) > 3 else (0, "center")
    axes.set_xticks(range(len(names)), [*map(_text, names)], rotation=angle, ha=side, rotation_mode="anchor")


def confusions(matrices: Mapping[str, Sequence[Sequence[int]]], names: Sequence[str]) -> Plot:
    """Each matrix in percent of its rows."""
    plot, panels = _panels(list(matrices), 3, 3.3)
    for axes, matrix in zip(panels, matrices.values(), strict=True):
        totals = np.sum(matrix, axis=1, keepdims=True)
        shares = 100 * np.array(matrix) / np.where(totals, totals, np.nan)
        edges = np.arange(len(names) + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=100)
        axes.invert_yaxis()
        axes.set_xlabel("predicted", fontsize=8)
        _class_ticks(axes, names)
        axes.set_yticks(range(len(names)), [*map(_text, names)])
        for row, column in np.argwhere(shares >= 0.5) if len(names) <= _MAX_ANNOTATED else ():
            share = shares[row, column]
            ink = "white" if share > 55 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", size=8, color=ink, in_layout=False)
    return plot


def distributions(
    sets: Mapping[str, tuple[np.ndarray, np.ndarray]], features: Sequence[str], names: Sequence[str]
) -> Plot:
    """A box per feature, class and set. A set is its values (walks, features) and its walks' class indices."""
    plot, panels = _panels(features, 3, 2.7)
    step = 0.8 / len(sets)
    for column, axes in enumerate(panels):
        for number, (values, labels) in enumerate(sets.values()):
            defined = np.isfinite(values[:, column])
            for label in np.unique(labels[defined]):
                low, first, median, third, high = np.percentile(
                    values[defined & (labels == label), column], [5, 25, 50, 75, 95]
                )
                at, colour = label + step * (number - (len(sets) - 1) / 2), _colour(number)
                axes.plot([at, at], [low, high], color=colour, linewidth=1)
                axes.bar(at, third - first, 0.8 * step, first, color=colour, alpha=0.6).patches[
                    0
                ].sticky_edges.y.clear()
                axes.plot(at, median, "_", color="black", markersize=6)
        _class_ticks(axes, names)
    _legend(plot, {name: _colour(number) for number, name in enumerate(sets)})
    return plot


def sweeps(
    alphas: Sequence[float], lines: Mapping[int, np.ndarray], features: Sequence[str], names: Sequence[str]
) -> Plot:
    """A panel per feature, and a line per class index. Each line is an array (alphas, features)."""
    plot, panels = _panels(features, 4, 2.4)
    for column, axes in enumerate(panels):
        for label, values in lines.items():
            axes.plot(alphas, values[:, column], "o-", color=_colour(label), markersize=3)
        axes.set_xlabel("alpha", fontsize=8)
    _legend(plot, {names[label]: _colour(label) for label in lines})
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
    plot, panels = _panels(list(latents), 4 if len(latents) > 3 else 3, 3.0)
    for axes, points in zip(panels, latents.values(), strict=True):
        x, y = project(points, umap).T
        axes.scatter(x, y, s=10, c=[*map(_colour, labels)], alpha=0.75, linewidths=0)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="lightgrey")
    _legend(plot, {names[label]: _colour(label) for label in np.unique(labels)})
    return plot
