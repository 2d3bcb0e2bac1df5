"""Starting from another run's weights."""

import hashlib
import logging
from collections import Counter

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.models.base import Model, ModelConfig
from gaitgen_ext.training import plan
from gaitgen_ext.training.run import Run
from gaitgen_ext.training.store import part_weights

log = logging.getLogger(__name__)


def warm_start(model: Model, source: Run) -> list[str]:
    """Copy the source's trained tensors that agree in name and shape, report them, and return their names."""
    own, offered = model.state_dict(), part_weights(source.model, source.finished)
    same_prompts = (source.labels, source.config.conditioner) == (model.spec.labels, model.config.conditioner)
    taken = {
        name: tensor
        for name, tensor in offered.items()
        if name in own and own[name].shape == tensor.shape and (same_prompts or ".conditioner." not in name)
    }
    # A codebook's running statistics mean nothing without its codes.
    for name in [name for name in own if name.endswith("quantizer.codes") and name not in taken]:
        for statistic in ("sums", "counts", "updates"):
            taken.pop(name.removesuffix("codes") + statistic, None)
    if not taken:
        raise GaitError(f"no tensor of the {source.name} run to start from fits this config. Use the same sizes")
    model.load_state_dict(taken, strict=False)
    totals, counts = (Counter(".".join(name.split(".")[:2]) for name in names) for names in (own, taken))
    took = ", ".join(f"{group} ({counts[group]} of {total})" for group, total in totals.items() if counts[group])
    log.info("warm start: took %d of %d tensors: %s", len(taken), len(own), took)
    if fresh := [group for group in totals if not counts[group]]:
        log.info("warm start: these start afresh: %s", ", ".join(fresh))
    return list(taken)


def with_tokenizer(config: ModelConfig, source: Run, data: Dataset) -> ModelConfig:
    """`config` with the source's tokenizer settings."""
    same_classes = source.labels.names == data.labels.names or not source.can_mix
    if source.name != config.model or source.fps != data.fps or not same_classes:
        raise GaitError(f"the tokenizer of {source} does not fit {config.model} on {data.root}")
    stages = [stage for stage in source.model.planned_stages() if stage.part == "tokenizer"]
    if not stages or any(stage.name not in source.finished for stage in stages):
        raise GaitError(f"{source} has no finished tokenizer")
    settings = plan.sections(source.config, plan.stages_of(source.model, ["tokenizer"]))
    return plan.changed(config, {**settings, "root_weight": source.config.root_weight})


def take_tokenizer(model: Model, source: Run) -> list[str]:
    """Copy the source's tokenizer, and return the stages that this stands in for."""
    stages = [stage.name for stage in model.planned_stages() if stage.part == "tokenizer"]
    model.load_state_dict(part_weights(source.model, stages), strict=False)
    return stages


def checksum(source: Run) -> str:
    digest = hashlib.sha256()
    for tensor in part_weights(source.model, source.finished).values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
