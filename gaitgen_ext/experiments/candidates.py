"""Training a recipe and scoring it: the one job that `compare` and `ablate` repeat."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, write_json
from gaitgen_ext.core.settings import merge, read_mapping
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.experiments.experiment import Experiment, fingerprint
from gaitgen_ext.experiments.workers import count_workers
from gaitgen_ext.metrics.encoding import remembering
from gaitgen_ext.metrics.generation import score_generation
from gaitgen_ext.metrics.metric import Metric, Metrics
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.metrics.tokenizer import score_tokenizer
from gaitgen_ext.models.base import ModelConfig
from gaitgen_ext.runs import migrations
from gaitgen_ext.runs.store import RunFolder, load
from gaitgen_ext.training.plan import changed, preset_name, resolve_config
from gaitgen_ext.training.train import plan_steps, train


@dataclass(frozen=True)
class Candidate:
    """Arguments of `train`, and `sampling`: config values that are changed after it."""

    model: str
    seed: int
    preset: PathLike | None = None
    conditioner: str | None = None
    steps: int | None = None
    minutes: float | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    tokenizer_only: bool = False
    healthy_data: Dataset | None = None
    sampling: Mapping[str, Any] = field(default_factory=dict)

    @property
    def changes(self) -> dict[str, Any]:
        return merge({}, {**self.overrides, "seed": self.seed})

    @property
    def request(self) -> dict[str, Any]:
        """The keywords of `train`, but for the budget."""
        shared = {name: getattr(self, name) for name in ("model", "preset", "conditioner", "healthy_data")}
        return shared | {"overrides": self.changes, "parts": ["tokenizer"] if self.tokenizer_only else None}

    def config(self, device: str | None) -> ModelConfig:
        return resolve_config(self.model, self.preset, self.conditioner, self.steps, None, self.changes, device)

    def configs(self, device: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
        """The config for training, and for sampling. A mistake in either raises here, before anything is trained."""
        config = self.config(device)
        return config.model_dump(mode="json"), changed(config, self.sampling).model_dump(mode="json")

    def plan(self, device: str | None) -> dict[str, Any]:
        """All that decides the figures."""
        if self.minutes is not None and (self.steps is not None or not self.minutes > 0):
            raise GaitError("give either steps or minutes, as a number above 0")
        trained, sampled = self.configs(device)
        training = {
            "config": trained,
            "minutes": self.minutes and float(self.minutes),
            "tokenizer only": self.tokenizer_only,
            "healthy data": self.healthy_data and fingerprint(self.healthy_data),
        }
        return {"training": training, "sampling": digest(sampled)}

    def preset_name(self, device: str | None) -> str:
        return preset_name(self.model, self.preset, device)

    def in_words(self, device: str | None) -> str:
        recipe = {name: getattr(self, name) for name in ("conditioner", "steps", "minutes", "overrides")}
        return describe({"preset": self.preset_name(device), **recipe})


class Job(NamedTuple):
    candidate: Candidate
    name: str
    run: str
    """Its folder under runs/, which jobs that differ only in sampling share."""
    fold: int = 0
    plan: Mapping[str, Any] | None = None
    """The candidate's plan as the folder has stored it, if it has."""


def digest(plan: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()[:8]


def describe(recipe: Mapping[str, Any]) -> str:
    """A recipe in words, such as "preset cpu, minutes 15"."""

    def flat(values: Mapping[str, Any], prefix: str = "") -> list[str]:
        nested = {key: value for key, value in values.items() if isinstance(value, Mapping)}
        own = [f"{prefix}{key} {value}" for key, value in values.items() if key not in nested and value is not None]
        return own + [text for key, value in nested.items() for text in flat(value, f"{prefix}{key}.")]

    return ", ".join(flat(recipe)).replace("overrides.", "")


class Bench:
    """Scores candidates in one experiment folder. Those of one fold meet the same reference."""

    def __init__(
        self,
        out: PathLike,
        kind: str,
        data: Dataset,
        split: str,
        repeats: int,
        walks: int,
        device: str | None,
        folds: Sequence[Dataset] = (),
    ) -> None:
        """Without `folds`, there is one: `data` with its own splits."""
        self._folds, self._split = folds or [data], "test" if folds else split
        self._repeats, self._walks, self._device = repeats, walks, device
        self._fold, self.reference = 0, Reference(self._folds[0], self._split)
        plan = {"data": fingerprint(data), "split": split, "cv": len(folds) or None, "repeats": repeats, "walks": walks}
        self.experiment = Experiment(out, {"experiment": kind, "labels": data.labels.model_dump(), **plan})
        self._stored = self.experiment.stored_plans()

    def as_stored(self, job: Job) -> Job:
        """The job under the names that the folder has for it. Version 0.1 stored other configs and names."""
        plan, (_, sampled) = job.candidate.plan(self._device), job.candidate.configs(self._device)
        for name, stored in self._stored.items() if len(self._folds) == 1 else ():
            if migrations.same_job(stored, plan["training"], sampled):
                run = name if self.experiment.run_folder(name).exists() else migrations.stored_run_name(stored)
                return job._replace(name=name, run=run, plan=stored)
        config = self._stored.get(job.name, {}).get("training", {}).get("config", {})
        if (model := migrations.config(config).get("model", job.candidate.model)) != job.candidate.model:
            raise GaitError(
                f"{self.experiment.root} holds {job.name}, which is the model that is now called {model}. "
                f"Name {model} to continue it, or choose another output path"
            )
        return job

    def scores(self, jobs: Sequence[Job], everything: Sequence[Job], workers: int | None) -> dict[str, Metrics]:
        """The figures of `jobs` by name. `everything` is the whole table's, whose minutes become steps together."""
        budgets = ((job.candidate.config(self._device), job.candidate.minutes) for job in jobs)
        workers = count_workers(workers, self._folds[0], budgets, self._device)
        steps = {} if all(job.name in self._stored for job in jobs) else self._steps(everything)
        work = {
            job.name: (job.plan or job.candidate.plan(self._device), partial(self._work, job, steps)) for job in jobs
        }
        return {name: rows["run"] for name, rows in self.experiment.results(work, workers).items()}

    def _budget_key(self, candidate: Candidate) -> str:
        return digest(replace(candidate, seed=0).plan(self._device)["training"])

    def _steps(self, jobs: Sequence[Job]) -> dict[str, dict[str, int]]:
        """The steps that each recipe's minutes buy. They are timed side by side, once, and kept in steps.json."""
        timed = {self._budget_key(job.candidate): job.candidate for job in jobs if job.candidate.minutes}
        path = self.experiment.root / "steps.json"
        with self.experiment.lock("steps"):
            stored = read_mapping(path) if path.exists() else {}
            if timed.keys() - stored.keys():
                longest = max(candidate.minutes or 0 for candidate in timed.values())
                found = plan_steps(self._folds[0], [one.request for one in timed.values()], longest, self._device)
                fresh = {
                    key: {stage: count * (one.minutes or 0) / longest for stage, count in own.items()}
                    for (key, one), own in zip(timed.items(), found, strict=True)
                }
                # A recipe that joins later is timed beside the earlier ones, and so scaled to their machine's pace.
                both = [(stored[key][s], n) for key in fresh.keys() & stored.keys() for s, n in fresh[key].items()]
                pace = geometric_mean(then / now for then, now in both) if both else 1
                stored = {
                    key: {s: max(1, round(pace * n)) for s, n in own.items()} for key, own in fresh.items()
                } | stored
                write_json(path, stored)
        return stored

    def _work(self, job: Job, steps: Mapping[str, Mapping[str, int]]) -> dict[str, Metrics]:
        candidate, folder = job.candidate, RunFolder(self.experiment.run_folder(job.run))
        if job.fold != self._fold:
            self._fold, self.reference = job.fold, Reference(self._folds[job.fold], self._split)
        request: dict[str, Any] = candidate.request | {"steps": candidate.steps}
        with self.experiment.lock(f"run-{job.run}"):
            if folder.header.exists() and any(part.get("minutes") for part in folder.read_header().request.values()):
                request["minutes"] = candidate.minutes  # it was started on the clock, and resumes only so
            elif candidate.minutes:
                planned = {f"stages.{stage}.steps": n for stage, n in steps[self._budget_key(candidate)].items()}
                request["overrides"] = merge(candidate.changes, planned)
            train(self.reference.data, folder.path, device=self._device, **request)
        run, costs = remembering(load(folder.path, self._device, candidate.sampling)), folder.stage_costs().values()
        figures = score_tokenizer(run, self.reference) | {
            "parameters": Metric(value=run.model.parameter_count / 1e6, unit="million"),
            "training_steps": Metric(value=sum(cost.steps for cost in costs), unit="steps"),
            "training_time": Metric(value=sum(cost.seconds for cost in costs) / 60, unit="min"),
        }
        if bits := run.model.bits_per_second:
            figures["bits_per_second"] = Metric(value=bits, unit="bit/s")
        if not candidate.tokenizer_only:
            figures |= score_generation(run, self.reference, self._repeats, self._walks, candidate.seed)
        return {"run": figures}
