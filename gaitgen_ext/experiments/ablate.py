"""`ablate`: variants of one recipe, with their figures, confusion matrices and latent maps side by side."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gaitgen_ext.core.errors import GaitError, require
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import Dataset, load_dataset, safe_name
from gaitgen_ext.experiments.candidates import Bench, Candidate, describe, digest
from gaitgen_ext.experiments.compare import basis
from gaitgen_ext.experiments.experiment import Shard, share
from gaitgen_ext.experiments.variants import Ablation, shipped_ablations
from gaitgen_ext.metrics.generation import REPEATS, WALKS
from gaitgen_ext.metrics.metric import Metrics, across
from gaitgen_ext.metrics.reference import Reference, caveats
from gaitgen_ext.metrics.tokenizer import encode_middles, latent_summaries
from gaitgen_ext.report import glossary, plots
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.tables import Cell, Table, write_figures, write_tables
from gaitgen_ext.runs.store import load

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
_COLUMNS = {
    "tokenizer": _TOKENIZER,
    "all": (*_TOKENIZER, "clinical_gap_training", "detectability_training", "ave", "adherence"),
    "none": (
        "clinical_gap_training",
        "detectability_training",
        "ave",
        "aamd",
        "asmd",
        "diversity",
        "frechet",
        "adherence",
        "nearest",
    ),
}
_READING = (
    "“Run” is the first seed's folder under runs/, and the plots show each such run once: the judge's confusion "
    "matrices, with the requested class as the row, and maps of the held-out walks' latents."
)

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    """Jobs and runs are named by their settings, so that variants which come to the same are done once."""

    candidate: Candidate
    name: str
    run: str


def ablate(
    ablations: str | Sequence[PathLike],
    data: PathLike | Dataset,
    out: PathLike,
    seeds: int = 1,
    *,
    model: str = "gaitgen",
    split: str = "val",
    healthy_data: PathLike | Dataset | None = None,
    repeats: int = REPEATS,
    walks: int = WALKS,
    shard: Shard | None = None,
    umap: bool = False,
    device: str | None = None,
    **recipe: Any,
) -> dict[str, dict[str, Metrics]]:
    """Train and score the variants of shipped ablations, of YAML files, or of "all". Returns figures by both names.

    `recipe` and `shard` are as in `compare`.
    """
    if seeds < 1:
        raise GaitError("seeds must be at least 1")
    if umap:
        require("umap", "umap", "Without it, the latent maps use t-SNE")
    healthy = None if healthy_data is None else load_dataset(healthy_data)
    chosen = _choose([ablations] if isinstance(ablations, str) else ablations, healthy is not None)
    recipe = {key: value for key, value in recipe.items() if value is not None}
    grid: dict[str, dict[str, list[_Job]]] = {name: {} for name in chosen}
    for name, ablation in chosen.items():
        for seed in range(seeds):
            for variant, candidate in ablation.candidates(Candidate(model, seed, **recipe), healthy):
                try:
                    plan = candidate.plan(device)
                except GaitError as error:
                    raise GaitError(f"the ablation {name}, variant {variant!r}: {error}") from None
                grid[name].setdefault(variant, []).append(_Job(candidate, digest(plan), digest(plan["training"])))
    distinct = {job.name: job for variants in grid.values() for jobs in variants.values() for job in jobs}
    mine = share(list(distinct.values()), shard)
    bench = Bench(out, "ablate", Reference(data, split), repeats, walks, device)
    log.info("%d of %d distinct jobs", len(mine), len(distinct))
    scores = {job.name: bench.score(*job) for job in mine}
    if shard:
        log.info("This shard is done. Once all are, run the same command without --shard for the tables")
        return {}
    results = {
        name: {variant: across([scores[job.name] for job in jobs]) for variant, jobs in variants.items()}
        for name, variants in grid.items()
    }
    reference, folder = bench.reference, bench.experiment.root
    document, tables = Document(folder, reference.data.simulated), []
    for name, ablation in chosen.items():
        first = {variant: jobs[0] for variant, jobs in grid[name].items()}
        tables.append(_table(name, ablation, results[name], first))
        names = [job.name for job in first.values()]
        first = {variant: job for at, (variant, job) in enumerate(first.items()) if names.index(job.name) == at}
        drawn = _confusions(ablation, {variant: scores[job.name] for variant, job in first.items()}, reference)
        drawn |= {} if ablation.retrain == "none" else _maps(bench, first, umap, device)
        shown = [document.plot(safe_name(f"{name}-{kind}"), plot) for kind, plot in drawn.items()]
        document.add(name, ablation.description, tables[-1].html(), *shown)
    lead = f"{basis(reference, seeds, repeats)} The unchanged recipe is {model} with {describe(recipe)}."
    warnings = caveats(reference.data, split)
    write_tables(folder, tables, [lead, *warnings])
    flat = {(name, variant): figures for name, variants in results.items() for variant, figures in variants.items()}
    write_figures(folder / "table.csv", ["ablation", "variant"], flat, reference.data.simulated)
    page = document.write("Ablations", f"{lead} {_READING}", warnings)
    log.info("Wrote %s, and the tables as .md, .csv and .tex", page)
    return results


def _choose(names: Sequence[PathLike], has_healthy: bool) -> dict[str, Ablation]:
    everything = list(names) == ["all"]
    chosen = {}
    for name in shipped_ablations() if everything else dict.fromkeys(names):
        ablation, key = Ablation.load(name), Path(name).stem
        if key in chosen:
            raise GaitError(f"two ablations are called {key}. Rename {name}")
        if has_healthy or not ablation.healthy_data:
            chosen[key] = ablation
        elif everything:
            log.warning("%s is left out, because it needs --healthy-data", name)
        else:
            raise GaitError(f"the ablation {name} needs a dataset of healthy walks: give --healthy-data")
    return chosen


def _table(name: str, ablation: Ablation, results: dict[str, Metrics], first: dict[str, _Job]) -> Table:
    metrics = [metric for metric in _COLUMNS[ablation.retrain] if any(metric in row for row in results.values())]
    rows: list[list[Cell]] = [[variant, *map(row.get, metrics), first[variant].run] for variant, row in results.items()]
    some = next(iter(results.values()))
    if any(floors := [some[metric].floor if metric in some else None for metric in metrics]):
        rows.append(["real walks", *floors, None])
    return Table(name, ["Variant", *map(glossary.heading, metrics), "Run"], rows)


def _confusions(ablation: Ablation, results: dict[str, Metrics], reference: Reference) -> dict[str, plots.Plot]:
    sources = {"generated": "adherence"} | ({} if ablation.retrain == "none" else {"mixes": "mix_adherence_impaired"})
    drawn = {}
    for kind, metric in sources.items():
        matrices = {
            f"{variant}: {kind}": figures[metric].confusion or []
            for variant, figures in results.items()
            if metric in figures
        }
        if matrices:
            drawn[kind] = plots.confusions(matrices, reference.labels.names)
    return drawn


def _maps(bench: Bench, jobs: dict[str, _Job], umap: bool, device: str | None) -> dict[str, plots.Plot]:
    reference, latents = bench.reference, {}
    for variant, job in jobs.items():
        run = load(bench.experiment.run_folder(job.run), device)
        for stream, points in latent_summaries(encode_middles(run, reference.held_out, reference.window)).items():
            latents[f"{variant}: {stream}"] = points
    return {"latents": plots.latent_maps(latents, reference.held_out_labels, reference.labels.names, umap)}
