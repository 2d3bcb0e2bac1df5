"""The protocols of `augment`: all training data, folds, few patients, one scarce class, and a second dataset."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import Dataset, write_dataset
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.experiments import people
from gaitgen_ext.experiments.arms import SYNTHETIC
from gaitgen_ext.experiments.downstream import SETTINGS, Predictions, Trial, cross_folds, target_walks
from gaitgen_ext.experiments.experiment import Experiment, Shard, fingerprint, share
from gaitgen_ext.metrics.metric import Metric, Metrics
from gaitgen_ext.metrics.profile import Profile
from gaitgen_ext.metrics.reference import check_fits, real_walks, shortened
from gaitgen_ext.models.base import ModelConfig
from gaitgen_ext.runs import migrations
from gaitgen_ext.runs.leaks import refuse_leakage, refuse_overlap
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import RunFolder
from gaitgen_ext.training.train import train
from gaitgen_ext.training.warm_start import checksum

Rows = dict[str, Metrics]
_CEILING_FOLDS = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Generator:
    """What makes the synthetic walks: a trained run, or only a config. Protocols that deal people anew retrain it."""

    config: ModelConfig
    run: Run | None
    budget: Mapping[str, Any]
    """`train`'s steps and minutes."""
    device: str | None
    preset: PathLike | None = None
    overrides: Mapping[str, Any] | None = None
    """With `preset`, what the config was made from if there is no run."""


class Protocols:
    """Each method checks its input, opens the folder, and returns the rows of its jobs by title."""

    def __init__(
        self,
        generator: Generator,
        data: Dataset,
        out: PathLike,
        split: str,
        trial: Trial,
        shard: Shard | None,
        workers: int,
    ) -> None:
        self.generator, self.data, self.trial = generator, data, trial
        self._out, self._split, self._shard, self._workers = out, split, shard, workers
        self._synthetic = [arm for arm in trial.arms if arm in SYNTHETIC]

    @cached_property
    def experiment(self) -> Experiment:
        run, config = self.generator.run, self.generator.config.model_dump(mode="json")
        plan = {"data": fingerprint(self.data), "split": self._split, "weights of the run": run and checksum(run)}

        def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
            old = stored.get("config", {})
            if (new := migrations.config(old)).get("model") == config["model"]:
                stored["config"] = self.generator.config.parse(new, self._out).model_dump(mode="json")
            if run and not run.preset and new.get("tokenizer") != old.get("tokenizer"):
                stored["weights of the run"] = plan["weights of the run"]  # the sum covered layers that are now dropped
            return stored

        return Experiment(self._out, {"experiment": "augment", **plan, "config": config}, upgrade)

    @cached_property
    def _training(self) -> list[Walk]:
        return real_walks(self.data, "train")

    def _held_out(self, walks: list[Walk], where: str) -> list[Walk]:
        if run := self.generator.run:
            check_fits(run, self.data)
            refuse_leakage(run, walks, where)
        refuse_overlap(self._training, walks)
        return walks

    @cached_property
    def _tested(self) -> list[Walk]:
        return self._held_out(real_walks(self.data, self._split), f"the {self._split} split of {self.data.root}")

    def _train(self, data: Dataset, job: str) -> Run | None:
        """The generator trained from scratch, but only as far as the arms need it."""
        if not self._synthetic:
            return None
        generator, config, preset = self.generator, self.generator.config, self.generator.preset
        if generator.run:
            RunFolder(self.experiment.root).write_config(config)
            preset = RunFolder(self.experiment.root).config
        parts = ["tokenizer"] if self._synthetic == ["mix"] and hasattr(config, "tokenizer") else None
        options = {"overrides": generator.overrides, "device": generator.device, **generator.budget}
        with self.experiment.lock(f"run-{job}"):
            return train(data, self.experiment.run_folder(job), config.model, preset, parts=parts, **options)

    @cached_property
    def _run(self) -> Run | None:
        return self.generator.run or self._train(self.data, "whole")

    @property
    def _whole_plan(self) -> Mapping[str, Any]:
        return {} if self.generator.run else self.generator.budget

    def whole(self) -> dict[str, Rows]:
        """Fit on all real training walks, and write each synthetic arm's balanced dataset."""
        folds = [(self._training, self._tested)]
        rows = self._do({"All training data": ("whole", self._whole_plan, lambda: self.trial.scores(self._run, folds))})
        for arm in self._synthetic if rows else ():
            with self.experiment.lock("balanced"):
                if not (folder := self.experiment.root / f"balanced_{arm}").exists():
                    real = self.data.where(lambda record: not record.synthetic)
                    walks = chain(real, self.trial.added(arm, self._run, self._training))
                    simulated = real.simulated or bool(self._run and self._run.simulated)
                    write_dataset(folder, walks, real.labels, real.source, simulated)
            log.info("The dataset balanced with %s walks is in %s", arm, folder)
        return rows

    def scarce(self, classes: Sequence[str]) -> dict[str, Rows]:
        """Cut each class in turn, and train the generator afresh on what is left."""
        tested, cut = self._tested, {label: people.make_scarce(self.data, label) for label in classes}

        def work(label: str, job: str) -> Rows:
            return self.trial.scores(self._train(cut[label], job), [(real_walks(cut[label], "train"), tested)])

        names = {label: f"scarce-{self.data.labels.index(label)}" for label in classes}
        budget = self.generator.budget
        jobs = {f"{label} scarce": (job, budget, partial(work, label, job)) for label, job in names.items()}
        ceiling = partial(replace(self.trial, arms=["real"]).scores, None, [(self._training, tested)])
        return self._do(jobs | {"Nothing scarce": ("unscarce", {}, ceiling)})

    def cross(self, target: Dataset) -> dict[str, Rows]:
        walks = self._held_out(target_walks(target, self.data), str(target.root))
        folds = {setting: list(cross_folds(setting, self._training, walks)) for setting in SETTINGS}
        for training, tested in folds["ide"]:
            refuse_overlap(training, tested, target.root)

        def work(setting: str) -> Rows:
            return self.trial.scores(self._run, folds[setting])

        plan = {"target": fingerprint(target), **self._whole_plan}
        return self._do({setting.upper(): (setting, plan, partial(work, setting)) for setting in SETTINGS})

    def _do(self, jobs: Mapping[str, tuple[str, Mapping[str, Any], Callable[[], Rows]]]) -> dict[str, Rows]:
        own = dict(share(list(jobs.items()), self._shard))
        planned = {job: (self.trial.plan | dict(plan), work) for job, plan, work in own.values()}
        return dict(zip(own, self.experiment.results(planned, self._workers).values(), strict=True))

    def folds(self, count: int) -> dict[str, Rows]:
        """Cross-validation over people, with the generator trained afresh in each fold."""
        dealt = people.folds(self.data, count)
        parts = self._predictions(
            {f"cv{count}-fold{number + 1}": fold for number, fold in enumerate(dealt)}, self.trial
        )
        if self._shard:
            return {}
        return {f"{count} folds of people": self.trial.pool(parts, [self._side(fold, "test") for fold in dealt])}

    def patients(self, count: int, controls: int, paired: bool, draws: int) -> dict[str, Rows]:
        """Few patients a class. The arm "ceiling" has all real walks of everybody but the tested person's fold."""
        kind = "paired" if paired else "unpaired"
        dealt = people.patient_draws(self.data, count, controls, paired, draws, self.trial.seed)
        jobs = {f"{count}-{kind}-{controls}-controls-draw{number + 1}": draw for number, draw in enumerate(dealt)}
        parts, tested = self._predictions(jobs, self.trial), [self._side(draw, "test") for draw in dealt]
        ceiling = self._ceiling({walk.name for walks in tested for walk in walks})
        if self._shard:
            return {}
        for part, walks in zip(parts, tested, strict=True):
            for name, arms in part.items():
                arms["ceiling"] = [[ceiling[name, walk.name] for walk in walks]] * self.trial.repeats
        rows = self.trial.pool(parts, tested)
        each = [self.trial.pool([part], [walks]) for part, walks in zip(parts, tested, strict=True)]
        for key, figures in rows.items():
            for score in ("macro_f1", "gain", "gap_closed"):
                figures[score].parts = {
                    f"draw {number + 1}": Metric(value=own[key][score].value, unit=figures[score].unit)
                    for number, own in enumerate(each)
                }
        return {f"{count} {kind} {'patient' if count == 1 else 'patients'} a class": rows}

    def _ceiling(self, wanted: set[str]) -> dict[tuple[str, str], float]:
        """By classifier and walk, what is predicted with class weights and all other people's walks."""
        dealt = people.folds(self.data, min(_CEILING_FOLDS, len({record.participant for record in self.data.records})))
        jobs = {
            f"ceiling-fold{number + 1}": fold
            for number, fold in enumerate(dealt)
            if any(record.name in wanted for record in fold.split("test").records)
        }
        parts = self._predictions(jobs, replace(self.trial, arms=["weights"], repeats=1, size=1))
        return {
            (name, record.name): label
            for (_, fold), part in zip(share(list(jobs.items()), self._shard), parts, strict=True)
            for name, arms in part.items()
            for record, label in zip(fold.split("test").records, arms["weights"][0], strict=True)
        }

    @cached_property
    def _walks(self) -> dict[str, Walk]:
        return {walk.name: shortened(walk) for walk in self.data}

    @cached_property
    def _measured(self) -> Profile:
        """Each real walk is measured once for all folds and draws."""
        return self.trial.profile(list(self._walks.values()))

    def _side(self, dealt: Dataset, split: str) -> list[Walk]:
        return [self._walks[record.name] for record in dealt.split(split).records]

    def _predictions(self, jobs: Mapping[str, Dataset], trial: Trial) -> list[Predictions]:
        """For this shard's datasets: train on the training split, and predict the test split."""
        row_of = {name: row for row, name in enumerate(self._walks)}
        retrains = bool(set(trial.arms) & set(SYNTHETIC))

        def work(job: str, dealt: Dataset) -> Predictions:
            training, tested = self._side(dealt, "train"), self._side(dealt, "test")
            refuse_overlap(training, tested, self.data.root)
            known, unseen = (self._measured[np.array([row_of[w.name] for w in side])] for side in (training, tested))
            run = self._train(dealt.split("train"), job) if retrains else None
            return trial.predict(run, training, tested, (known, unseen))

        plan = trial.plan | (dict(self.generator.budget) if retrains else {})
        own = {job: (plan, partial(work, job, dealt)) for job, dealt in share(list(jobs.items()), self._shard)}
        return list(self.experiment.results(own, self._workers, Predictions).values())
