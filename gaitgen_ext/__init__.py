"""Label-conditioned gait generation. Names load on first use, so importing the package is instant."""

from importlib import import_module
from typing import Any

_HOMES = {
    "GaitError": "core.errors",
    "Walk": "data.walk",
    "LabelSet": "data.labels",
    "Dataset": "data.dataset",
    "load_dataset": "data.dataset",
    "write_dataset": "data.dataset",
    "Reader": "formats.recording",
    "Recording": "formats.recording",
    "prepare": "data.prepare",
    "read_walk": "data.single",
    "export": "data.exporting",
    "Cohort": "data.simulator",
    "simulate_dataset": "data.simulator",
    "resimulate": "data.simulator",
    "Latents": "training.run",
    "Run": "training.run",
    "load": "training.store",
    "train": "training.train",
    "measure": "evaluation.measure",
    "measure_agreement": "evaluation.measure",
    "Reference": "evaluation.reference",
    "score_tokenizer": "evaluation.tokenizer",
    "score_generation": "evaluation.generation",
    "score_study": "evaluation.study",
    "evaluate": "report.evaluation",
    "compare": "report.comparison",
    "augment": "report.augmentation",
    "ablate": "report.ablation",
    "build_study": "report.study",
    "view": "report.view",
    "fetch": "host.fetching",
    "patch": "host.patching",
    "run_demo": "demo",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
