"""Starting from another run's weights."""

import hashlib
import logging
from collections import Counter

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.dataset import Dataset, training_rate
from gaitgen_ext.models.base import Model, ModelConfig
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import part_weights
from gaitgen_ext.training import plan

log = logging.getLogger(__name__)


def warm_start(model: Model, source: Run) -> list[str]:
    """Copy the source's trained modules that agree in name and shape, report them, and return their tensors' names.

    A module's own tensors are taken all or none: a bias means nothing without its weight, nor counts without codes.
    """
    own, offered = model.state_dict(), part_weights(source.model, source.finished)
    same_prompts = (source.labels, source.config.conditioner) == (model.spec.labels, model.config.conditioner)
    unfit = {
        name.rpartition(".")[0]
        for name, tensor in own.items()
        if name not in offered or offered[name].shape != tensor.shape or (".conditioner." in name and not same_prompts)
    }
    taken = {name: offered[name] for name in own if name.rpartition(".")[0] not in unfit}
    if not any(tensor.ndim > 1 and tensor.numel() and ".conditioner." not in name for name, tensor in taken.items()):
        raise GaitError(
            f"no layer of the {source.name} run to start from fits this config. Use the same sizes: its config.yaml"
            " as --preset, or for upstream checkpoints --preset paper"
        )
    model.load_state_dict(taken, strict=False)
    totals, counts = (Counter(".".join(name.split(".")[:2]) for name in names) for names in (own, taken))
    took = ", ".join(f"{group} ({counts[group]} of {total})" for group, total in totals.items() if counts[group])
    log.info("warm start: took %d of %d tensors: %s", len(taken), len(own), took)
    if fresh := [group for group in totals if not counts[group]]:
        log.info("warm start: these start afresh: %s", ", ".join(fresh))
    return list(taken)


def with_tokenizer(config: ModelConfig, source: Run, data: Dataset) -> ModelConfig:
    """`config` with the source's tokenizer settings."""
    same_classes = not source.can_mix or (source.labels.names, source.labels.healthy) == (
        data.labels.names,
        data.labels.healthy,
    )
    if source.name != config.model or source.fps != training_rate(data.fps, source.fps) or not same_classes:
        raise GaitError(f"the tokenizer of {source} does not fit {config.model} on {data.root}")
    stages = [stage for stage in source.model.planned_stages() if stage.part == "tokenizer"]
    if not stages or any(stage.name not in source.finished for stage in stages):
        raise GaitError(f"{source} has no finished tokenizer")
    settings = plan.sections(source.config, plan.stages_of(source.model, ["tokenizer"]))
    return plan.changed(config, {**settings, "root_weight": source.config.root_weight, "clock": source.config.clock})


def take_tokenizer(model: Model, source: Run) -> list[str]:
    """Copy the source's tokenizer, and return the stages that this stands in for."""
    stages = [stage.name for stage in model.planned_stages() if stage.part == "tokenizer"]
    model.load_state_dict(part_weights(source.model, stages), strict=False)
    return stages


def checksum(source: Run, part: str = "") -> str:
    """Of the trained weights, or of one part's."""
    digest = hashlib.sha256()
    for name, tensor in part_weights(source.model, source.finished).items():
        if name.startswith(part):
            digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
