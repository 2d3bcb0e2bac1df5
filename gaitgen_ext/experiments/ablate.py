"""`ablate`: variants of one recipe, with their figures, confusion matrices and latent maps side by side."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core.errors import GaitError, require
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import Dataset, DatasetLike, load_dataset
from gaitgen_ext.experiments.candidates import Bench, Candidate, Job, describe, digest
from gaitgen_ext.experiments.experiment import Shard, share
from gaitgen_ext.experiments.variants import UNCHANGED, Ablation, shipped_ablations
from gaitgen_ext.metrics.generation import REPEATS, WALKS
from gaitgen_ext.metrics.metric import Metrics, Results, across
from gaitgen_ext.metrics.tokenizer import encode_middles, latent_summaries
from gaitgen_ext.report.comparison import Ablated, basis, write_ablations
from gaitgen_ext.runs.store import load

log = logging.getLogger(__name__)


def ablate(
    ablations: str | Sequence[PathLike],
    data: DatasetLike,
    out: PathLike,
    seeds: int = 1,
    *,
    model: str | None = None,
    split: str = "val",
    healthy_data: DatasetLike | None = None,
    repeats: int = REPEATS,
    walks: int = WALKS,
    shard: Shard | None = None,
    workers: int | None = None,
    umap: bool = False,
    device: str | None = None,
    **recipe: Any,
) -> dict[str, dict[str, Metrics]]:
    """Train and score the variants of shipped ablations, of YAML files, or of "all". Returns figures by both names.

    Each ablation runs on the model that it names, unless `model` is given. The other keywords are as in `compare`.
    """
    if seeds < 1:
        raise GaitError("seeds must be at least 1")
    if umap:
        require("umap", "umap", "Without it, the latent maps use t-SNE")
    healthy = None if healthy_data is None else load_dataset(healthy_data)
    names = [ablations] if isinstance(ablations, str | Path) else list(ablations)
    chosen = _choose(names, healthy is not None)
    recipe = {key: value for key, value in recipe.items() if value is not None}
    # A shipped sweep may hold the very value that a preset has, and its user cannot take that variant out.
    lenient = set(shipped_ablations() if names == ["all"] or not recipe.get("overrides") else ())
    lenient -= {Path(name).stem for name in names if name not in lenient}
    variants = {
        name: _variants(name, one, Candidate(model or one.model, 0, **recipe), healthy, name in lenient, device)
        for name, one in chosen.items()
    }
    share([], shard)
    bench = Bench(out, "ablate", load_dataset(data), split, repeats, walks, device)

    def job(candidate: Candidate) -> Job:
        """Jobs and runs are named by their settings, so that variants which come to the same are done once."""
        plan = candidate.plan(device)
        return bench.as_stored(Job(candidate, digest(plan), digest(plan["training"])))

    grid = {
        name: {variant: [job(replace(one, seed=seed)) for seed in range(seeds)] for variant, one in own.items()}
        for name, own in variants.items()
    }
    distinct = list({job.name: job for own in grid.values() for jobs in own.values() for job in jobs}.values())
    log.info("%d of %d distinct jobs", len(share(distinct, shard)), len(distinct))
    scores = bench.scores(share(distinct, shard), distinct, workers)
    if shard:
        log.info("This shard is done. Once all are, run the same command without --shard for the tables")
        return {}
    results, shown = {}, []
    for name, ablation in chosen.items():
        results[name] = {variant: across([scores[job.name] for job in jobs]) for variant, jobs in grid[name].items()}
        base, runs = variants[name][UNCHANGED], {variant: jobs[0].run for variant, jobs in grid[name].items()}
        latents = {} if ablation.retrain == "none" else _latents(bench, runs, device)
        origin = base.model, base.preset_name(device)
        shown.append(Ablated(name, ablation.description, ablation.retrain, *origin, results[name], runs, latents))
    lead = basis(bench.reference, seeds, repeats)
    lead += f" The unchanged recipe has {describe(recipe)}." if describe(recipe) else ""
    write_ablations(bench.experiment.root, shown, bench.reference, lead, bench.reference.caveats(), umap)
    return Results(results)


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


def _variants(
    name: str, ablation: Ablation, base: Candidate, healthy: Dataset | None, skip: bool, device: str | None
) -> dict[str, Candidate]:
    """The unchanged recipe and its variants, checked. One that changes nothing is refused or, with `skip`, left out."""
    kept, effects = {}, {}
    for variant, candidate in ablation.candidates(base, healthy):
        where = f"the ablation {name}, variant {variant!r}"
        try:
            effects[variant] = ablation.effect(candidate, device)
        except GaitError as error:
            raise GaitError(f"{where}: {error}") from None
        if variant == UNCHANGED or effects[variant] != effects[UNCHANGED]:
            kept[variant] = candidate
            continue
        fault = f"{where}: it changes nothing for {base.model} with {base.in_words(device)}"
        if not skip:
            raise GaitError(f"{fault} and retrain {ablation.retrain}. Take it out, or choose another model or preset")
        log.warning("%s, and is left out", fault)
    if len(kept) == 1:
        raise GaitError(f"no variant of the ablation {name} changes anything for {base.model} with this recipe")
    return kept


def _latents(bench: Bench, runs: Mapping[str, str], device: str | None) -> dict[str, np.ndarray]:
    reference, latents = bench.reference, {}
    for variant, folder in runs.items():
        run = load(bench.experiment.run_folder(folder), device)
        for stream, points in latent_summaries(encode_middles(run, reference.held_out, reference.window)).items():
            latents[f"{variant}: {stream}"] = points
    return latents
