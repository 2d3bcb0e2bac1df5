"""Label-conditioned gait generation. Names load on first use, so importing the package is instant."""

from importlib import import_module
from typing import Any

from gaitgen_ext.core.threads import limit_spinning

limit_spinning()

_HOMES = {
    "GaitError": "core.errors",
    "Walk": "data.walk",
    "LabelSet": "data.labels",
    "Dataset": "data.dataset",
    "load_dataset": "data.dataset",
    "write_dataset": "data.dataset",
    "Reader": "formats.recording",
    "Recording": "formats.recording",
    "prepare": "ingest.prepare",
    "public_dataset": "ingest.public",
    "read_walk": "ingest.single",
    "export": "exporting.export",
    "Cohort": "data.simulator",
    "simulate_dataset": "data.simulator",
    "resimulate": "data.simulator",
    "Latents": "runs.run",
    "Run": "runs.run",
    "load": "runs.store",
    "train": "training.train",
    "measure": "experiments.measure",
    "measure_agreement": "experiments.measure",
    "Reference": "metrics.reference",
    "score_tokenizer": "metrics.tokenizer",
    "score_generation": "metrics.generation",
    "score_walks": "metrics.generation",
    "score_mixing": "metrics.transfer",
    "score_study": "experiments.study",
    "evaluate": "experiments.evaluate",
    "score": "experiments.score",
    "compare": "experiments.compare",
    "augment": "experiments.augment",
    "ablate": "experiments.ablate",
    "build_study": "experiments.study_page",
    "verdict": "report.verdict",
    "view": "report.view",
    "fetch": "upstream.fetching",
    "patch": "upstream.patching",
    "run_demo": "experiments.demo",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
