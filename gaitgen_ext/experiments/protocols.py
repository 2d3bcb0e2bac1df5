"""The protocols of `augment`: all training data, one class made scarce, and a second dataset."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import Dataset, write_dataset
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.experiments.arms import SYNTHETIC
from gaitgen_ext.experiments.downstream import SETTINGS, Trial, cross_folds, make_scarce, refuse_overlap, target_walks
from gaitgen_ext.experiments.experiment import Experiment, Shard, fingerprint, share
from gaitgen_ext.metrics.metric import Metrics
from gaitgen_ext.metrics.reference import check_fits, real_walks, refuse_leakage
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import RunFolder
from gaitgen_ext.training.train import train
from gaitgen_ext.training.warm_start import checksum

Rows = dict[str, Metrics]
log = logging.getLogger(__name__)


class Protocols:
    """Each method checks its input, opens the folder, and returns the rows of its jobs by title."""

    def __init__(self, run: Run, data: Dataset, out: PathLike, split: str, trial: Trial, shard: Shard | None) -> None:
        check_fits(run, data)
        self.run, self.data, self.trial = run, data, trial
        self._out, self._split, self._shard = out, split, shard
        self._training = real_walks(data, "train")
        self._synthetic = [arm for arm in trial.arms if arm in SYNTHETIC]

    @cached_property
    def experiment(self) -> Experiment:
        plan = {"data": fingerprint(self.data), "split": self._split, "weights of the run": checksum(self.run)}
        return Experiment(
            self._out, {"experiment": "augment", **plan, "config": self.run.config.model_dump(mode="json")}
        )

    @cached_property
    def _tested(self) -> list[Walk]:
        walks = real_walks(self.data, self._split)
        refuse_leakage(self.run, walks, f"the {self._split} split of {self.data.root}")
        return walks

    def whole(self) -> dict[str, Rows]:
        """Fit on all real training walks, and write each synthetic arm's balanced dataset."""
        folds = [(self._training, self._tested)]
        rows = self._do({"All training data": ("whole", {}, partial(self.trial.scores, self.run, folds))})
        for arm in self._synthetic if rows else ():
            with self.experiment.lock("balanced"):
                if not (folder := self.experiment.root / f"balanced_{arm}").exists():
                    real = self.data.where(lambda record: not record.synthetic)
                    walks = chain(real, self.trial.added(arm, self.run, self._training))
                    write_dataset(folder, walks, real.labels, real.source, real.simulated or self.run.simulated)
            log.info("The dataset balanced with %s walks is in %s", arm, folder)
        return rows

    def scarce(self, classes: Sequence[str], budget: Mapping[str, Any], device: str | None) -> dict[str, Rows]:
        """Cut each class in turn, and train the run's recipe afresh on what is left."""
        tested, cut = self._tested, {label: make_scarce(self.data, label) for label in classes}

        def work(label: str, job: str) -> Rows:
            generator = self.run  # of which the control arms use nothing
            if self._synthetic:
                recipe = RunFolder(self.experiment.root)
                recipe.write_config(self.run.config)
                only = "generated" not in self._synthetic and any(
                    s.part == "tokenizer" for s in self.run.model.stages()
                )
                folder, parts = self.experiment.run_folder(job), ["tokenizer"] if only else None
                generator = train(
                    cut[label], folder, self.run.name, recipe.config, parts=parts, device=device, **budget
                )
            return self.trial.scores(generator, [(real_walks(cut[label], "train"), tested)])

        names = {label: f"scarce-{self.data.labels.index(label)}" for label in classes}
        jobs = {f"{label} scarce": (job, budget, partial(work, label, job)) for label, job in names.items()}
        ceiling = partial(replace(self.trial, arms=["real"]).scores, self.run, [(self._training, tested)])
        return self._do(jobs | {"Nothing scarce": ("unscarce", {}, ceiling)})

    def cross(self, target: Dataset) -> dict[str, Rows]:
        walks = target_walks(target, self.data)
        refuse_leakage(self.run, walks, str(target.root))
        refuse_overlap(self._training, walks)
        folds = {setting: list(cross_folds(setting, self._training, walks)) for setting in SETTINGS}
        plan = {"target": fingerprint(target)}
        return self._do({s.upper(): (s, plan, partial(self.trial.scores, self.run, folds[s])) for s in SETTINGS})

    def _do(self, jobs: Mapping[str, tuple[str, Mapping[str, Any], Any]]) -> dict[str, Rows]:
        trial = vars(self.trial) | {"labels": self.trial.labels.model_dump()}
        return {
            title: self.experiment.result(job, trial | dict(plan), work)
            for title, (job, plan, work) in share(list(jobs.items()), self._shard)
        }
