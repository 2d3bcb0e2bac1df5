"""The tables and reports of `compare` and `ablate`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaitgen_ext.data.dataset import Dataset, safe_name
from gaitgen_ext.metrics.metric import Metrics
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.report import glossary, plots
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.evaluation import scored_on
from gaitgen_ext.report.tables import Cell, Table, by_metric, write_figures, write_tables

_COST = ("bits_per_second", "parameters")
_TOKENIZER = (
    "mpjpe",
    "pa_mpjpe",
    "accl",
    "ds",
    "transfer_healthy",
    "transfer_impaired",
    "mix_cadence_gap",
    "mix_person",
    "mix_sliding_healthy",
    "motion_probe",
    "stripped_probe",
)
_GENERATED = ("score_error", "clinical_gap_training", "detectability_training", "ave", "frechet", "adherence")
_COLUMNS = {
    "tokenizer": (*_TOKENIZER, *_COST),
    "all": (*_TOKENIZER, *_GENERATED, *_COST),
    "none": (*_GENERATED, "aamd", "asmd", "diversity", "nearest", *_COST),
}
_MEANINGS = "What the figures mean"
_READING = (
    "“Run” is the first seed's folder under runs/, and the plots show each such run: the judge's confusion "
    "matrices, with the requested class as the row, and maps of the held-out walks' latents."
)

log = logging.getLogger(__name__)


def basis(reference: Reference, seeds: int, repeats: int, folds: int | None = None) -> str:
    """The sentences that say what a table was measured on, and what its brackets mean."""
    if folds:
        people = len({record.participant for record in reference.data.records})
        return (
            f"Each of {people} people of {reference.data.root.resolve().name} is tested once, in {folds} folds, at "
            f"{reference.data.fps:g} fps. Brackets are 95% intervals over the folds (seeds in each: {seeds})."
        )
    draws = f"{repeats} sets of walks or a resampling"
    spread = f"{seeds} training seeds, and for real walks over {draws}" if seeds > 1 else f"{draws}, with one seed"
    return f"Scored on {scored_on(reference)}. Brackets are 95% intervals over {spread}."


def write_comparison(
    folder: Path,
    means: Mapping[str, Metrics],
    differences: Mapping[tuple[str, str], Metrics],
    runs: Mapping[tuple[str, int, int], Metrics],
    presets: Mapping[str, str],
    data: Dataset,
    lead: str,
    warnings: Sequence[str],
) -> None:
    """`runs` holds figures by model, seed and fold, and `differences` those of one model less another's."""
    tables = [by_metric("Models compared", {f"{name} ({presets[name]})": own for name, own in means.items()}, True)]
    document, first = Document(folder, data.simulated), next(iter(means))
    text = "“Real” is what real walks score. An empty cell is a figure that the model does not have."
    document.add("Figures", text, tables[0].html())
    if differences:
        columns = {f"{name} ({presets[name]})": own for (name, other), own in differences.items() if other == first}
        tables.append(by_metric(f"Differences from {first} ({presets[first]})", columns, False))
        text = "Paired t-tests over the folds, not corrected for the number of figures. table.csv has every pair."
        document.add(tables[1].title, text, tables[1].html())
    if matrices := {name: matrix for name, own in means.items() if (matrix := own["adherence"].confusion)}:
        plot = document.plot("confusion", plots.confusions(matrices, data.labels.names))
        document.add("The judge on generated walks", "Each row is a requested class, in percent.", plot)
    document.add(_MEANINGS, "", glossary.meanings(metric for figures in means.values() for metric in figures))
    write_tables(folder, tables, [lead, *warnings])
    rows = {(name, presets[name]): own for name, own in means.items()}
    rows |= {(f"{a} - {b}", f"{presets[a]} - {presets[b]}"): own for (a, b), own in differences.items()}
    write_figures(folder / "table.csv", ["model"], rows, data.simulated, ["preset"])
    each = {(name, str(seed), presets[name], str(fold + 1)): own for (name, seed, fold), own in runs.items()}
    write_figures(folder / "runs.csv", ["model", "seed"], each, data.simulated, ["preset", "fold"])
    log.info("Wrote %s, and the table as .md, .csv and .tex", document.write("Models compared", lead, warnings))


@dataclass(frozen=True)
class Ablated:
    """One ablation's results. The mappings are by variant."""

    name: str
    description: str
    retrain: str
    model: str
    preset: str
    figures: Mapping[str, Metrics]
    runs: Mapping[str, str]
    latents: Mapping[str, np.ndarray]


def write_ablations(
    folder: Path, ablations: Sequence[Ablated], reference: Reference, lead: str, notes: Sequence[str], umap: bool
) -> None:
    data, names = reference.data, reference.labels.names
    document, tables = Document(folder, data.simulated), [*map(_ablation_table, ablations)]
    for one, table in zip(ablations, tables, strict=True):
        sources = {"generated": "adherence"} | ({} if one.retrain == "none" else {"mixes": "mix_adherence_impaired"})
        drawn = {}
        for kind, metric in sources.items():
            judged = {f"{variant}: {kind}": own[metric] for variant, own in one.figures.items() if metric in own}
            if matrices := {title: figure.confusion for title, figure in judged.items() if figure.confusion}:
                drawn[kind] = plots.confusions(matrices, names)
        if one.latents:
            drawn["latents"] = plots.latent_maps(one.latents, reference.held_out_labels, names, umap)
        shown = [document.plot(safe_name(f"{one.name}-{kind}"), plot) for kind, plot in drawn.items()]
        document.add(table.title, one.description, table.html(), *shown)
    document.add(_MEANINGS, "", glossary.meanings(metric for one in ablations for metric in _COLUMNS[one.retrain]))
    write_tables(folder, tables, [lead, *notes])
    flat = {
        (one.name, variant, one.model, one.preset): own for one in ablations for variant, own in one.figures.items()
    }
    write_figures(folder / "table.csv", ["ablation", "variant"], flat, data.simulated, ["model", "preset"])
    log.info("Wrote %s, and the tables as .md, .csv and .tex", document.write("Ablations", f"{lead} {_READING}", notes))


def _ablation_table(one: Ablated) -> Table:
    metrics = [metric for metric in _COLUMNS[one.retrain] if any(metric in row for row in one.figures.values())]
    rows: list[list[Cell]] = [[name, *map(row.get, metrics), one.runs[name]] for name, row in one.figures.items()]
    some = next(iter(one.figures.values()))
    if any(floors := [some[metric].floor if metric in some else None for metric in metrics]):
        rows.append(["real walks", *floors, None])
    title = f"{one.name}: {one.model}, preset {one.preset}"
    return Table(title, ["Variant", *map(glossary.heading, metrics), "Run"], rows)
