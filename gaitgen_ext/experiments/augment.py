"""`augment`: whether synthetic walks help a classifier, beside the cheaper things that might help as much."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.plugins import installed
from gaitgen_ext.data.dataset import Dataset, DatasetLike, load_dataset
from gaitgen_ext.experiments.arms import ARMS
from gaitgen_ext.experiments.candidates import describe
from gaitgen_ext.experiments.downstream import Trial
from gaitgen_ext.experiments.experiment import Shard, choose, listed
from gaitgen_ext.experiments.people import SCARCE_WALKS, everybody
from gaitgen_ext.experiments.protocols import Generator, Protocols, Rows
from gaitgen_ext.experiments.workers import count_workers
from gaitgen_ext.metrics.classifiers import CLASSIFIERS, MEAN, STANDARD
from gaitgen_ext.metrics.metric import Results, across
from gaitgen_ext.metrics.reference import at_training_rate, caveats
from gaitgen_ext.models.registry import model_class
from gaitgen_ext.report.augmentation import SCARCE_MEAN, write_augmentation
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import load
from gaitgen_ext.training.plan import preset_name, resolve_config, with_steps

log = logging.getLogger(__name__)


def augment(
    run: PathLike | Run,
    data: DatasetLike,
    out: PathLike,
    *,
    classifiers: str | Sequence[Any] | Mapping[str, Any] | BaseEstimator | None = None,
    arms: str | Sequence[str] | None = None,
    scarce: str | Sequence[str] | None = None,
    target: DatasetLike | None = None,
    cv: int | None = None,
    patients: int | None = None,
    paired: bool = False,
    draws: int = 6,
    controls: int = 2,
    split: str = "test",
    size: float = 1.5,
    repeats: int | None = None,
    seed: int = 0,
    preset: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    shard: Shard | None = None,
    workers: int | None = None,
    device: str | None = None,
) -> dict[str, Rows]:
    """Score each classifier with each arm on real held-out people. Returns figures by setting and "classifier/arm".

    `run` is a run, or a model's name with its `preset` and `overrides`. `classifiers` are names or scikit-learn
    classifiers, which a mapping can name. Choose at most one protocol: `patients` a class (with `paired`, `controls`
    and `draws`), `cv` folds of people, `scarce` classes or "all", or a `target` dataset. The first three train the
    run's config afresh each time, for `steps` or `minutes`. `shard` and `workers` are as in `compare`.
    """
    if sum(given is not None for given in (scarce, target, cv, patients)) > 1:
        raise GaitError("give either scarce classes, a target dataset, cv or patients")
    if patients is None and (paired, draws, controls) != (False, 6, 2):
        raise GaitError("paired, draws and controls belong to --patients")
    if split == "train":
        raise GaitError("classifiers are fitted on the training split, so score them on val or test")
    dealt = cv is not None or patients is not None
    repeats = (1 if dealt else 3) if repeats is None else repeats
    if repeats < 1 or not size >= 1:
        raise GaitError("repeats and size must be at least 1")
    budget = {"steps": steps, "minutes": minutes}
    generator, preset_shown = _generator(run, preset, overrides, budget, device)
    trained = None if dealt or scarce is not None else generator.run
    if trained and (steps or minutes):
        raise GaitError("steps and minutes are for retraining with --patients, --cv or --scarce")
    data = at_training_rate(data, generator.run.fps if generator.run else None)
    target = None if target is None else load_dataset(target)
    data = data.without((trained.unseen if trained else ()) + (target.unseen if target else ()))
    data = everybody(data, split, "--cv" if cv is not None else "--patients") if dealt else data
    limits.check(size * len(data), limits.WALKS, "walks in the enlarged dataset")
    chosen = _classifiers(STANDARD if dealt else CLASSIFIERS[len(STANDARD) :], classifiers, data.labels.continuous)
    trial = Trial(chosen, _arms(arms, generator.config.model, patients is not None), data.labels, repeats, size, seed)
    # Here minutes are on the clock, so runs that shared the cores would learn less.
    workers = 1 if minutes and workers is None else workers
    config = with_steps(generator.config, steps, None) if steps else generator.config
    workers = count_workers(workers, data, [(config, None)], device)
    protocols = Protocols(generator, data, out, split, trial, shard, workers)

    name, figure = data.root.resolve().name, "Mean absolute error" if data.labels.continuous else "Macro F1"
    lead = f"{figure} on the real {split} walks of {name}."
    warnings = caveats(data, None if dealt else split, trained)
    simulated = data.simulated or bool(trained and trained.simulated)
    everyone = f"{len({record.participant for record in data.records})} people of {name}"
    if patients is not None:
        results = protocols.patients(patients, controls, paired, draws)
        lead = (
            f"{figure}, pooled over {draws} draws from {everyone}. Each draw trains on its patients"
            f"{' with their healthy walks' if paired else ''} and healthy controls (n = {controls}), "
            "and tests on all others."
        )
    elif cv is not None:
        results, lead = protocols.folds(cv), f"{figure} on {everyone}, each tested once."
    elif scarce is not None:
        results = protocols.scarce(_scarce_classes(scarce, data))
        lead += f" The scarce class has at most {SCARCE_WALKS} walks of one person, for the generator too."
        if not shard and len(cut := list(results.values())[:-1]) > 1:
            shared = [key for key in cut[0] if all(key in rows for rows in cut)]
            results = {SCARCE_MEAN: {key: across([rows[key] for rows in cut]) for key in shared}, **results}
    elif target is not None:
        results, simulated = protocols.cross(target), simulated or target.simulated
        lead = f"{figure} on all real walks of {target.root.resolve().name}; the source is {name}."
        warnings = list(dict.fromkeys([*caveats(data, None, trained), *caveats(target, None)]))
    else:
        results = protocols.whole()
    if shard:
        log.info("This shard is done. Once all are, run the same command without --shard for the tables")
        return {}
    recipe = describe({"preset": preset_shown, "overrides": overrides, **budget})
    lead += (
        f" The generator is {generator.config.model}, with {recipe}."
        f" Arms that add walks fill each class to {size:g} times the largest."
        f" Brackets are 95% intervals over people and repeats (n = {repeats})."
    )
    origin = generator.config.model, preset_shown
    write_augmentation(protocols.experiment.root, results, data.labels.names, origin, lead, warnings, simulated)
    return Results(results)


def _generator(
    run: PathLike | Run,
    preset: PathLike | None,
    overrides: Mapping[str, Any] | None,
    budget: Mapping[str, Any],
    device: str | None,
) -> tuple[Generator, str]:
    """The generator, and its preset's name. A folder that has a model's name is taken as a run."""
    if isinstance(run, str) and not Path(run).exists() and run in (point.name for point in installed("model")):
        config = resolve_config(run, preset, overrides=overrides, device=device)
        return Generator(config, None, budget, device, preset, overrides), preset_name(run, preset, device)
    if preset or overrides:
        raise GaitError("a preset and settings go with a model's name. A run brings its own")
    run = load(run, device)
    return Generator(run.config, run, budget, device), run.preset or "not recorded"


def _classifiers(default: Sequence[str], wanted: Any, continuous: bool) -> dict[str, Any]:
    """By name: that name again, or the scikit-learn classifier, which for a continuous score is a regressor."""
    if wanted is None or isinstance(wanted, str):
        return {name: name for name in choose("classifier", default if wanted is None else wanted, CLASSIFIERS)}
    if not isinstance(wanted, Mapping):
        kinds = [wanted] if isinstance(wanted, BaseEstimator) else list(dict.fromkeys(wanted))
        wanted = {kind if isinstance(kind, str) else type(kind).__name__: kind for kind in kinds}
        if len(wanted) < len(kinds):
            raise GaitError("two classifiers are of one type. Name them: classifiers={'name': classifier, ...}")
    for name, kind in wanted.items() or [("", "")]:
        if isinstance(kind, str):
            choose("classifier", [kind], CLASSIFIERS)
        elif not (isinstance(kind, BaseEstimator) and (is_regressor if continuous else is_classifier)(kind)):
            raise GaitError(f"{kind!r} is not a scikit-learn {'regressor' if continuous else 'classifier'}")
        if name == MEAN:
            raise GaitError(f"{MEAN!r} names the mean of the classifiers, so none of them may be called that")
    return dict(wanted)


def _arms(wanted: str | Sequence[str] | None, model: str, few_patients: bool) -> list[str]:
    """The arms in their usual order, with the controls that gains are measured from."""
    arms = choose("arm", wanted, ARMS)
    if "pathology" not in model_class(model).streams:
        if wanted is not None and "mix" in arms:
            raise GaitError(f"{model} has a single latent stream, so it has no mix arm")
        arms = [arm for arm in arms if arm != "mix"]
    elif few_patients and wanted is None:
        arms.remove("generated")  # so that only the tokenizer is trained
    return [arm for arm in ARMS if arm in ("real", "weights" if few_patients else "", *arms)]


def _scarce_classes(wanted: str | Sequence[str], data: Dataset) -> list[str]:
    labels = data.labels
    if wanted == "all":
        return [name for name in labels.names if name != labels.healthy]
    return list(dict.fromkeys(labels.names[labels.index(name)] for name in listed(wanted)))
