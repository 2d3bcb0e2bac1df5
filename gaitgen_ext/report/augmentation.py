"""The tables and the report of `augment`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gaitgen_ext.metrics.metric import Metrics
from gaitgen_ext.report import plots
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.tables import Cell, Table, write_figures, write_tables

SCARCE_MEAN = "Mean of the scarce classes"
_TEXTS = {
    "IDE": "In-domain evaluation: fitted on the target's other people.",
    "EV": "External validation: fitted on the source alone.",
    "TAA": "Target-aware adaptation: fitted on the source and the target's other people.",
    SCARCE_MEAN: "Here the brackets are intervals over the classes.",
}
_FEW_PATIENTS = (
    "The ceiling has every class from all the other people. The gap runs from class weights (0) to the ceiling (1). "
    "One draw misleads, so each is shown."
)

log = logging.getLogger(__name__)


def write_augmentation(
    folder: Path,
    results: Mapping[str, Mapping[str, Metrics]],
    classes: Sequence[str],
    generator: tuple[str, str],
    lead: str,
    warnings: Sequence[str],
    simulated: bool,
) -> None:
    """`results` holds figures by setting and "classifier/arm". `generator` is a model and its preset."""
    document, tables = Document(folder, simulated), []
    flat: dict[tuple[str, ...], Metrics] = {}
    for number, (title, rows) in enumerate(results.items(), start=1):
        grid = {(key.rpartition("/")[0], key.rpartition("/")[2]): figures for key, figures in rows.items()}
        flat |= {(title, *key, *generator): figures for key, figures in grid.items()}
        own, text = [_by_arm(title, grid, "macro_f1")], _TEXTS.get(title, "")
        if "gap_closed" in next(iter(rows.values())):
            own, text = [*own, _by_arm("Share of the gap closed", grid, "gap_closed"), _by_draw(grid)], _FEW_PATIENTS
        if "error" in next(iter(rows.values())):
            gains = _by_arm("Fall in the error, against real", grid, "error_gain")
            own = [_by_arm(title, grid, "error"), gains, replace(own[0], title="Macro F1 over the bands"), *own[1:]]
        tables += own
        parts = [own[0].html(), *(document.titled(table.title, table.html()) for table in own[1:])]
        if title != SCARCE_MEAN:
            first = next(iter(grid))[0]
            matrices = {arm: own["macro_f1"].confusion or [] for (name, arm), own in grid.items() if name == first}
            plot = document.plot(f"confusion-{number}", plots.confusions(matrices, classes))
            parts.append(document.folded("Gains, other scores and recall by class", _details(rows).html()))
            parts.append(document.folded(f"Confusion matrices: {first}", plot))
        document.add(title, text, *parts)
    write_tables(folder, tables, [lead, *warnings])
    write_figures(folder / "table.csv", ["setting", "classifier", "arm"], flat, simulated, ["model", "preset"])
    page = document.write("Does synthetic data help?", lead, warnings)
    log.info("Wrote %s, and the tables as .md, .csv and .tex", page)


def _by_arm(title: str, grid: Mapping[tuple[str, str], Metrics], score: str) -> Table:
    names, arms = (list(dict.fromkeys(part)) for part in zip(*grid, strict=True))
    arms = [arm for arm in arms if score != "gap_closed" or arm not in ("weights", "ceiling")]
    return Table(title, ["Arm", *names], [[arm, *(grid[name, arm][score] for name in names)] for arm in arms])


def _by_draw(grid: Mapping[tuple[str, str], Metrics]) -> Table:
    last = list(grid)[-1][0]
    draws = {arm: figures["macro_f1"].parts or {} for (name, arm), figures in grid.items() if name == last}
    rows: list[list[Cell]] = [[arm, *own.values()] for arm, own in draws.items()]
    return Table(f"Macro F1 of each draw ({last})", ["Arm", *draws["real"]], rows)


def _details(rows: Mapping[str, Metrics]) -> Table:
    scores = {"gain": "Gain over real", "weighted_f1": "Weighted F1", "precision": "Precision", "recall": "Recall"}
    classes = next(iter(rows.values()))["recall"].classes or {}
    header = ["Classifier/arm", *scores.values(), *(f"{name} (n = {recall.count})" for name, recall in classes.items())]
    cells: list[list[Cell]] = [
        [key, *map(figures.get, scores), *map((figures["recall"].classes or {}).get, classes)]
        for key, figures in rows.items()
    ]
    return Table("Details", header, cells)
