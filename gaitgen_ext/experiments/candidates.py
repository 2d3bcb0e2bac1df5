"""Training a recipe and scoring it: the one job that `compare` and `ablate` repeat."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.settings import merge
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.experiments.experiment import Experiment, fingerprint
from gaitgen_ext.metrics.generation import score_generation
from gaitgen_ext.metrics.metric import Metric, Metrics
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.metrics.tokenizer import score_tokenizer
from gaitgen_ext.runs.store import RunFolder, load, read_notes
from gaitgen_ext.training.plan import changed, resolve_config
from gaitgen_ext.training.train import train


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

    def plan(self, device: str | None) -> dict[str, Any]:
        """All that decides the figures. A mistake in the config raises here, before anything is trained."""
        config = resolve_config(self.model, self.preset, self.conditioner, self.steps, None, self.changes, device)
        training = {
            "config": config.model_dump(mode="json"),
            "minutes": self.minutes and float(self.minutes),
            "tokenizer only": self.tokenizer_only,
            "healthy data": self.healthy_data and fingerprint(self.healthy_data),
        }
        return {"training": training, "sampling": digest(changed(config, self.sampling).model_dump(mode="json"))}


def digest(plan: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()[:8]


def describe(recipe: Mapping[str, Any]) -> str:
    """A recipe in words, such as "preset cpu, minutes 15"."""

    def flat(values: Mapping[str, Any], prefix: str = "") -> list[str]:
        nested = {key: value for key, value in values.items() if isinstance(value, Mapping)}
        own = [f"{prefix}{key} {value}" for key, value in values.items() if key not in nested and value is not None]
        return own + [text for key, value in nested.items() for text in flat(value, f"{prefix}{key}.")]

    return ", ".join(flat(recipe)).replace("overrides.", "") or "the default preset"


class Bench:
    """Scores candidates in one experiment folder, all against the same reference."""

    def __init__(self, out: PathLike, kind: str, reference: Reference, repeats: int, walks: int, device: str | None):
        self.reference, self._repeats, self._walks, self._device = reference, repeats, walks, device
        plan = {"data": fingerprint(reference.data), "split": reference.split, "repeats": repeats, "walks": walks}
        self.experiment = Experiment(out, {"experiment": kind, "labels": reference.labels.model_dump(), **plan})

    def score(self, candidate: Candidate, job: str, run_name: str) -> Metrics:
        plan = candidate.plan(self._device)
        return self.experiment.result(job, plan, lambda: {"run": self._work(candidate, run_name)})["run"]

    def _work(self, candidate: Candidate, run_name: str) -> Metrics:
        folder = self.experiment.run_folder(run_name)
        with self.experiment.lock(f"run-{run_name}"):
            train(
                self.reference.data,
                folder,
                candidate.model,
                candidate.preset,
                conditioner=candidate.conditioner,
                steps=candidate.steps,
                minutes=candidate.minutes,
                overrides=candidate.changes,
                device=self._device,
                parts=["tokenizer"] if candidate.tokenizer_only else None,
                healthy_data=candidate.healthy_data,
            )
        run = load(folder, self._device, candidate.sampling)
        seconds = sum(read_notes(RunFolder(folder).weights)["finished"].values())
        figures = score_tokenizer(run, self.reference) | {"training_time": Metric(value=seconds / 60, unit="min")}
        if candidate.tokenizer_only:
            return figures
        return figures | score_generation(run, self.reference, self._repeats, self._walks, candidate.seed)
