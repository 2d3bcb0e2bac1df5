"""`compare`: several models on the same data, splits, seeds and budget."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.plugins import installed
from gaitgen_ext.core.settings import merge
from gaitgen_ext.data.dataset import DatasetLike, load_dataset, safe_name
from gaitgen_ext.experiments import people
from gaitgen_ext.experiments.candidates import Bench, Candidate, Job
from gaitgen_ext.experiments.experiment import Shard, choose, listed, share
from gaitgen_ext.metrics.classifiers import pooled_f1
from gaitgen_ext.metrics.generation import REPEATS, WALKS, small_sample
from gaitgen_ext.metrics.metric import Metrics, Results, across, paired_difference
from gaitgen_ext.report.comparison import basis, write_comparison

_DEFAULT_MODELS = ("template", "gaitgen-plus", "gaitgen", "momask", "mmm")
_EQUAL_BITS = 1.05

log = logging.getLogger(__name__)


def compare(
    models: str | Sequence[str] | None,
    data: DatasetLike,
    out: PathLike,
    seeds: int | None = None,
    *,
    cv: int | None = None,
    split: str = "test",
    repeats: int = REPEATS,
    walks: int = WALKS,
    shard: Shard | None = None,
    workers: int | None = None,
    per_model: Mapping[str, Mapping[str, Any]] | None = None,
    device: str | None = None,
    **recipe: Any,
) -> dict[str, Metrics]:
    """Train and score each model with each seed, and write the table. Returns each model's figures over the seeds.

    `models` None means the built-in ones, and "momask:clock" is a model with a preset of its own. There are 3 seeds, or
    1 in each of `cv` folds of people; with folds, the paired differences are returned too, as "B - A". `recipe` holds
    `train`'s preset, conditioner, steps, minutes and overrides, and `per_model` changes to it by model. With `shard`,
    only that share of the runs is done, and nothing is returned until a call without it. `workers` is how many runs go
    side by side: by default, as many as the processor and the memory suit.
    """
    known = [point.name for point in installed("model")]
    names = listed([name for name in _DEFAULT_MODELS if name in known] if models is None else models)
    choose("model", [name.partition(":")[0] for name in names], known)
    if per_model:
        choose("model in per_model", per_model, names)
    seeds = (3 if cv is None else 1) if seeds is None else seeds
    if seeds < 1:
        raise GaitError("seeds must be at least 1")
    recipe = {key: value for key, value in recipe.items() if value is not None}
    candidates = {name: _candidate(name, merge(recipe, (per_model or {}).get(name, {}))) for name in names}
    for candidate in candidates.values():
        candidate.plan(device)
    share([], shard)
    data = load_dataset(data) if cv is None else people.everybody(load_dataset(data), split, "--cv")
    bench = Bench(out, "compare", data, split, repeats, walks, device, [] if cv is None else people.folds(data, cv))
    jobs = {}
    for fold, seed, name in product(range(cv or 1), range(seeds), names):
        folder = safe_name(f"{name}-seed{seed}" + (f"-fold{fold + 1}" if cv else ""))
        jobs[name, seed, fold] = bench.as_stored(Job(replace(candidates[name], seed=seed), folder, folder, fold))
    scores = bench.scores(share([*jobs.values()], shard), [*jobs.values()], workers)
    if shard:
        log.info("This shard is done. Once all are, run the same command without --shard for the table")
        return {}

    runs = {key: scores[job.name] for key, job in jobs.items()}
    by_fold = {
        name: [across([runs[name, seed, fold] for seed in range(seeds)]) for fold in range(cv or 1)] for name in names
    }
    means = {name: _pooled(own) if cv else own[0] for name, own in by_fold.items()}
    pairs = combinations(names if cv else (), 2)
    differences = {(second, first): _differences(by_fold[second], by_fold[first]) for first, second in pairs}
    texts = {name: one.in_words(device) for name, one in candidates.items()}
    budgets = [f"{name} was trained with {text}." for name, text in texts.items()]
    budgets = [f"Each model was trained with {texts[names[0]]}."] if len(set(texts.values())) == 1 else budgets
    warnings = [*bench.reference.caveats(), *filter(None, [small_sample(bench.reference, walks), _unequal_bits(means)])]
    write_comparison(
        bench.experiment.root,
        means,
        differences,
        runs,
        {name: one.preset_name(device) for name, one in candidates.items()},
        data,
        " ".join([basis(bench.reference, seeds, repeats, cv), *budgets]),
        warnings,
    )
    return Results(means | {f"{second} - {first}": figures for (second, first), figures in differences.items()})


def _candidate(name: str, recipe: Mapping[str, Any]) -> Candidate:
    model, _, preset = name.partition(":")
    return Candidate(model, 0, **{**recipe, **({"preset": preset} if preset else {})})


def _pooled(folds: Sequence[Metrics]) -> Metrics:
    """The mean over folds. F1 is no mean over walks, and a fold may lack classes, so its predictions are pooled."""

    parts = [figures["synthetic_only_f1"].parts or {} for figures in folds]
    ours = {name: np.array([own[name].confusion for own in parts]) for name in parts[0]}
    real = {name: np.array([floor.confusion for own in parts if (floor := own[name].floor)]) for name in parts[0]}
    return across(folds, folds=True) | {"synthetic_only_f1": pooled_f1(ours).beside(pooled_f1(real))}


def _differences(ours: Sequence[Metrics], theirs: Sequence[Metrics]) -> Metrics:
    shared = [name for name in ours[0] if all(name in figures for figures in (*ours, *theirs))]
    return {
        name: paired_difference([own[name].value for own in ours], [own[name].value for own in theirs], unit)
        for name in shared
        if (unit := ours[0][name].unit) != "verdict"
    }


def _unequal_bits(means: Mapping[str, Metrics]) -> str | None:
    bits = {name: figures["bits_per_second"].value for name, figures in means.items() if "bits_per_second" in figures}
    if not bits or max(bits.values()) <= _EQUAL_BITS * min(bits.values()):
        return None
    counts = ", ".join(f"{name} {count:.0f}" for name, count in bits.items())
    return f"The tokenizers differ in bits a second ({counts}), and more bits make reconstruction easier."
