"""Turning a request into the config of a run, and holding a resumed run to it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.plugins import load_plugin
from gaitgen_ext.core.settings import differences, merge
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.models.base import Model, ModelConfig, Stage, StageConfig
from gaitgen_ext.models.registry import load_config, model_class
from gaitgen_ext.nn.conditioners import Conditioner
from gaitgen_ext.nn.hardware import choose_device
from gaitgen_ext.runs import migrations
from gaitgen_ext.runs.store import RunFolder

Request = dict[str, dict[str, Any]]


def resolve_config(
    model: str,
    preset: PathLike | None = None,
    conditioner: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> ModelConfig:
    """The checked config that `train` starts from."""
    preset = preset or _default_preset(model, device)
    flags = {"conditioner.name": conditioner, "seed": seed}
    changes = merge({}, {key: value for key, value in flags.items() if value is not None})
    config = load_config(model, preset, merge(changes, overrides or {}), migrations.config)
    load_plugin("conditioner", config.conditioner.name)
    return config if steps is None else with_steps(config, steps, overrides)


def _default_preset(model: str, device: str | None) -> str:
    on_gpu = choose_device(device).type == "cuda" and (model_class(model).presets / "gpu.yaml").exists()
    return "gpu" if on_gpu else "cpu"


def preset_name(model: str, preset: PathLike | None = None, device: str | None = None) -> str:
    """The name that a run records: the preset's, a file's without its folder, or that of the run that it repeats."""
    path = Path(preset or _default_preset(model, device))
    run = RunFolder(path.parent)
    return (path == run.config and run.header.is_file() and run.read_header().info.preset) or path.name


def stage_config(config: ModelConfig, name: str) -> StageConfig:
    stage = config.stages[name]
    assert stage is not None
    return stage


def with_steps(config: ModelConfig, steps: int | None, overrides: Mapping[str, Any] | None) -> ModelConfig:
    """Every stage at `steps`, but for those whose steps the `overrides` give."""
    every = {"stages": {name: {"steps": steps} for name, stage in config.stages.items() if stage}}
    return changed(config, merge(every, overrides or {}))


def changed(config: ModelConfig, changes: Mapping[str, Any]) -> ModelConfig:
    return config.parse(merge(config.model_dump(mode="json"), changes), "the config")


def embed_prompts(config: ModelConfig, labels: LabelSet) -> Tensor:
    conditioner = load_plugin("conditioner", config.conditioner.name)
    with torch.no_grad():
        return conditioner.embed(list(labels.classes.values()), config.conditioner.encoder)


def set_prompts(model: Model, parts: Collection[str], embed: Callable[[], Tensor]) -> None:
    """`embed` is called only if one of the `parts` has a conditioner."""
    for part in parts:
        for module in getattr(model, part).modules():
            if isinstance(module, Conditioner):
                if len(embed().unique(dim=0)) < len(embed()):
                    raise GaitError("the conditioner cannot tell two classes' prompts apart. Give each its own words")
                module.vectors.data.copy_(embed())


def sections(config: ModelConfig, stages: Sequence[Stage]) -> dict[str, Any]:
    """The config's values that belong to `stages`, in the form that `changed` takes."""
    content = config.model_dump(mode="json")
    parts = {stage.part: content[stage.part] for stage in stages if stage.part in content}
    return {**parts, "stages": {stage.name: content["stages"].get(stage.name) for stage in stages}}


def describe_request(model: Model, calls: Mapping[str, Mapping[str, Any]], data: Mapping[str, Any]) -> Request:
    """What a call of `train` asks for: in general, and for each part in `calls`, which holds the other arguments."""
    owned = sections(model.config, model.stages())
    general = {key: value for key, value in model.config.model_dump(mode="json").items() if key not in owned}
    by_part = {part: {**sections(model.config, stages_of(model, [part])), **call} for part, call in calls.items()}
    return {"": {**general, "data": dict(data)}, **by_part}


def stages_of(model: Model, parts: Collection[str]) -> list[Stage]:
    return [stage for stage in model.stages() if stage.part in parts]


def check_resumable(path: PathLike, before: Request, now: Request) -> None:
    found = []
    for part in (part for part in before if part in now):
        known = {key: now[part].get(key) if old == migrations.UNKNOWN else old for key, old in before[part].items()}
        found += differences(known, now[part])
    if found := list(dict.fromkeys(found)):
        listed = "; ".join(found[:6]) + (f"; and {len(found) - 6} more" if len(found) > 6 else "")
        raise GaitError(f"{path} was started differently and cannot resume: {listed}. Choose another folder")
