"""`compare`: several models on the same data, split, seeds and budget."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.plugins import installed
from gaitgen_ext.core.settings import merge
from gaitgen_ext.data.dataset import Dataset, safe_name
from gaitgen_ext.experiments.candidates import Bench, Candidate, describe
from gaitgen_ext.experiments.experiment import Shard, choose, share
from gaitgen_ext.metrics.generation import REPEATS, WALKS, small_sample
from gaitgen_ext.metrics.metric import Metrics, across
from gaitgen_ext.metrics.reference import Reference, caveats
from gaitgen_ext.report import glossary, plots
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.tables import Cell, Table, write_figures, write_tables

log = logging.getLogger(__name__)


def compare(
    models: str | Sequence[str],
    data: PathLike | Dataset,
    out: PathLike,
    seeds: int = 3,
    *,
    split: str = "test",
    repeats: int = REPEATS,
    walks: int = WALKS,
    shard: Shard | None = None,
    per_model: Mapping[str, Mapping[str, Any]] | None = None,
    device: str | None = None,
    **recipe: Any,
) -> dict[str, Metrics]:
    """Train and score each model with each seed, and write the table. Returns each model's figures over the seeds.

    `recipe` holds `train`'s preset, conditioner, steps, minutes and overrides, and `per_model` changes to it by model.
    With `shard`, only that share of the runs is done, and nothing is returned until a call without it.
    """
    names = choose("model", models, (point.name for point in installed("model")))
    if per_model:
        choose("model in per_model", per_model, names)
    if seeds < 1:
        raise GaitError("seeds must be at least 1")
    recipe = {key: value for key, value in recipe.items() if value is not None}
    recipes = {name: merge(recipe, (per_model or {}).get(name, {})) for name in names}
    candidates = [Candidate(name, seed, **recipes[name]) for seed in range(seeds) for name in names]
    for candidate in candidates:
        candidate.plan(device)
    mine = share(candidates, shard)
    bench = Bench(out, "compare", Reference(data, split), repeats, walks, device)
    results: dict[str, list[Metrics]] = {name: [] for name in names}
    for candidate in mine:
        job = safe_name(f"{candidate.model}-seed{candidate.seed}")
        results[candidate.model].append(bench.score(candidate, job, job))
    if shard:
        log.info("This shard is done. Once all are, run the same command without --shard for the table")
        return {}
    notes = [basis(bench.reference, seeds, repeats), *_budgets(recipes)]
    return _write(bench, results, " ".join(notes), [*filter(None, [small_sample(bench.reference, walks)])])


def basis(reference: Reference, seeds: int, repeats: int) -> str:
    """The sentence that says what a table was measured on, and what its brackets mean."""
    draws = f"{repeats} sets of walks or a bootstrap"
    spread = f"{seeds} training seeds, and for real walks over {draws}" if seeds > 1 else f"{draws}, with one seed"
    return (
        f"Scored on {len(reference.held_out):,} {reference.split} walks of {reference.data.root.resolve().name} "
        f"at {reference.data.fps:g} fps. Brackets are 95% intervals over {spread}."
    )


def _budgets(recipes: Mapping[str, Mapping[str, Any]]) -> list[str]:
    texts = {name: describe(recipe) for name, recipe in recipes.items()}
    if len(distinct := set(texts.values())) == 1:
        return [f"Each model was trained with {distinct.pop()}."]
    return [f"{name} was trained with {text}." for name, text in texts.items()]


def _write(bench: Bench, results: dict[str, list[Metrics]], lead: str, warnings: list[str]) -> dict[str, Metrics]:
    reference, folder = bench.reference, bench.experiment.root
    means = {name: across(runs) for name, runs in results.items()}
    warnings = [*caveats(reference.data, reference.split), *warnings]
    rows: list[list[Cell]] = []
    for metric in glossary.in_order({metric for figures in means.values() for metric in figures}):
        cells = [figures.get(metric) for figures in means.values()]
        first = next(filter(None, cells))
        rows.append([glossary.heading(metric), *cells, first.floor, first.unit])
    table = Table("Models compared", ["Metric", *means, "Real", "Unit"], rows)
    write_tables(folder, [table], [lead, *warnings])
    simulated = reference.data.simulated
    write_figures(folder / "table.csv", ["model"], {(name,): row for name, row in means.items()}, simulated)
    each = {(name, str(seed)): figures for name, runs in results.items() for seed, figures in enumerate(runs)}
    write_figures(folder / "runs.csv", ["model", "seed"], each, simulated)
    document = Document(folder, simulated)
    text = "“Real” is what real walks score. An empty cell is a measure that needs a pathology stream."
    document.add("Figures", text, table.html())
    matrices = {name: runs[0]["adherence"].confusion or [] for name, runs in results.items()}
    plot = document.plot("confusion", plots.confusions(matrices, reference.labels.names))
    document.add("The judge on generated walks", "For the first seed. Each row is a requested class, in percent.", plot)
    log.info("Wrote %s, and the table as .md, .csv and .tex", document.write("Models compared", lead, warnings))
    return means
