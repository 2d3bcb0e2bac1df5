"""`train`: all stages of any model, resumable, on one process or several. `plan_steps`: equal budgets for several."""

import logging
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import torch
from torch import Tensor

from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import Dataset, DatasetLike, load_dataset
from gaitgen_ext.models.base import Model, ModelConfig
from gaitgen_ext.models.registry import build_model, default_model
from gaitgen_ext.nn.hardware import choose_device, join_processes, processes, rank, wait_for_all
from gaitgen_ext.runs import migrations
from gaitgen_ext.runs.run import Run, RunInfo
from gaitgen_ext.runs.store import Header, RunFolder, load
from gaitgen_ext.training import plan
from gaitgen_ext.training.budget import clock, steps_within, trial_steppers
from gaitgen_ext.training.card import write_card
from gaitgen_ext.training.inputs import Inputs, check_inputs, gather, healthy_walks, on_shared_joints
from gaitgen_ext.training.stepper import Stepper
from gaitgen_ext.training.trainer import Trainer
from gaitgen_ext.training.warm_start import checksum, take_tokenizer, warm_start, with_tokenizer

_OTHER_DATA = _SOURCE, _EXTRA = "checksum of the starting weights", "checksum with the extra walks"

log = logging.getLogger(__name__)


def train(
    data: DatasetLike,
    out: PathLike,
    model: str | None = None,
    preset: PathLike | None = None,
    *,
    conditioner: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: str | None = None,
    parts: Collection[str] | None = None,
    init: PathLike | Run | None = None,
    tokenizer: PathLike | Run | None = None,
    healthy_data: DatasetLike | None = None,
) -> Run:
    """Train on the training split of `data` into the run folder `out`, or resume there.

    `model` left out is gaitgen-plus, unless the preset is the paper's or names another model.
    `steps` is per stage, and `minutes` for all stages of this call together. `parts`, such as ["tokenizer"], trains
    only those now. `init` is a run to warm-start from, and `tokenizer` one whose tokenizer is used as it is.
    `healthy_data` adds healthy walks to the first stage.
    """
    where = join_processes(device)
    started = clock(where)
    if init is not None and tokenizer is not None:
        raise GaitError("give either a run to warm-start from or one to take the tokenizer from")
    model = model or default_model(preset, migrations.config)
    config = plan.resolve_config(model, preset, conditioner, steps, seed, overrides, device)
    config, timed = _budgeted(config, steps, minutes, overrides)
    folder = RunFolder(out)
    folder.check_usable()
    dataset, healthy = _datasets(data, healthy_data)
    source = None if (given := tokenizer or init) is None else load(given, "cpu")
    config = with_tokenizer(config, source, dataset) if source and tokenizer else config
    config, embed = _with_prompts(config, dataset, parts)

    with folder.locked() if rank() == 0 else nullcontext(), _own_random_state(where):
        wait_for_all(where)
        stored = folder.read_header() if folder.started else None
        earlier = stored or source
        kept = stored.info.unseen if stored else source.unseen if source and tokenizer else ()
        dataset, healthy = on_shared_joints(dataset, healthy, kept)
        inputs = gather(dataset, healthy, earlier.info if earlier else None, config, folder.path)
        network = _build(config, inputs)
        calls = _calls(_parts(network, parts), minutes, inputs, source, bool(tokenizer))
        request = plan.describe_request(network, calls, inputs.fingerprint)
        if stored:
            network, request = _resume(folder, stored, network, request)
        info = _run_info(inputs, stored, source, plan.preset_name(model, preset, device))
        log.info("model %s, preset %s", config.model, info.preset or "not recorded")
        plan.set_prompts(network, calls, embed)
        if source and init:
            warm_start(network, source)
        frozen = take_tokenizer(network, source) if source and tokenizer else []
        trainer = Trainer(network.to(where), folder, inputs, frozen, calls)
        wait_for_all(where)
        if rank() == 0:
            folder.describe(Header(info=info, request=request), network.config)
        trainer.run(minutes, timed, started)
        run = Run(network, info, list(trainer.finished))
        if rank() == 0:
            write_card(folder, run, dataset, any(call.get(key) for call in request.values() for key in _OTHER_DATA))
        wait_for_all(where)
    log.info("the run is in %s", folder.path)
    return run


def plan_steps(
    data: DatasetLike, requests: Sequence[Mapping[str, Any]], minutes: float, device: str | None = None
) -> list[dict[str, int]]:
    """For each request, the steps of each stage that fill `minutes`. All are timed under the same load.

    A request holds keywords of `train`: model, preset, conditioner, overrides and parts. Requests that differ only in
    the seed get the same steps. Stages that are fitted in closed form are left out.
    """
    trials: dict[str, list[Stepper]] = {}
    keys, where, (dataset, _) = [], choose_device(device), _datasets(data, None)
    with _own_random_state(where):
        for request in requests:
            preset, conditioner, overrides, parts = map(request.get, ("preset", "conditioner", "overrides", "parts"))
            config = plan.resolve_config(request["model"], preset, conditioner, None, None, overrides, device)
            config, _ = _budgeted(config, None, minutes, overrides)
            keys.append(repr((config.model_dump(exclude={"seed"}), parts)))
            if keys[-1] not in trials:
                config, embed = _with_prompts(config, dataset, parts)
                inputs = gather(dataset, None, None, config, Path(gettempdir()))
                network = _build(config, inputs)
                plan.set_prompts(network, chosen := _parts(network, parts), embed)
                stages = [stage for stage in network.planned_stages() if stage.part in chosen]
                trials[keys[-1]] = trial_steppers(network.to(where), stages, inputs.own)
        steps = dict(zip(trials, steps_within(60 * minutes, list(trials.values())), strict=True))
    return [dict(steps[key]) for key in keys]


def _budgeted(
    config: ModelConfig, steps: int | None, minutes: float | None, overrides: Mapping[str, Any] | None
) -> tuple[ModelConfig, list[str]]:
    """The config without the steps that `minutes` is to set, and the names of those stages."""
    if minutes is None:
        return config, []
    if steps is not None or not 0 < minutes < math.inf:
        raise GaitError("give either steps or minutes, as a number above 0")
    config = plan.with_steps(config, None, overrides)
    return config, [name for name, stage in config.stages.items() if stage and stage.steps is None]


def _datasets(data: DatasetLike, healthy_data: DatasetLike | None) -> tuple[Dataset, Dataset | None]:
    dataset, healthy = load_dataset(data), None if healthy_data is None else healthy_walks(load_dataset(healthy_data))
    check_inputs(dataset, healthy)
    return dataset, healthy


def _with_prompts(
    config: ModelConfig, data: Dataset, parts: Collection[str] | None
) -> tuple[ModelConfig, Callable[[], Tensor]]:
    """The config with the size of the prompts' embeddings, and a function that computes them once."""
    embed = cache(partial(plan.embed_prompts, config, data.labels))
    # A run's own config has the sizes, so its tokenizer is trained again without loading the encoder that it names.
    if config.conditioner.dim is None or set(parts or ()) != {"tokenizer"}:
        config = config.model_copy(update={"conditioner": config.conditioner.sized(embed())})
    return config, embed


def _own_random_state(device: torch.device) -> AbstractContextManager[None]:
    if device.type == "cpu":
        return torch.random.fork_rng([])
    return torch.random.fork_rng([device], device_type=device.type)


def _build(config: ModelConfig, inputs: Inputs) -> Model:
    """The untrained model. From now on the walks are read in its columns, normalised."""
    model = build_model(config, inputs.info.spec)
    for corpus in (inputs.own, inputs.with_extra, inputs.validation):
        corpus.normalise(model.spec.mean[: model.columns], model.spec.std[: model.columns])
    return model


def _parts(model: Model, parts: Collection[str] | None) -> list[str]:
    known = dict.fromkeys(stage.part for stage in model.planned_stages())
    for part in parts or ():
        if part not in known:
            raise unknown(f"part of {model.config.model}", part, known)
    return list(parts or known)


def _calls(parts: list[str], minutes: float | None, inputs: Inputs, source: Run | None, frozen: bool) -> plan.Request:
    """For each part, what besides the config decides its weights. `frozen`: the source gives only its tokenizer."""
    origin = {_SOURCE: source and checksum(source, "tokenizer" if frozen else "")}
    extra = None if inputs.with_extra is inputs.own else inputs.with_extra.digest
    call = {"minutes": minutes, "processes": processes(), **origin, _EXTRA: extra}
    return dict.fromkeys(parts, call) | ({"tokenizer": origin} if frozen else {})


def _run_info(inputs: Inputs, stored: Header | None, source: Run | None, preset: str) -> RunInfo:
    """What the run records of itself. It counts the people behind its source as trained on."""
    info = stored.info.including(inputs.info) if stored else inputs.info.model_copy(update={"preset": preset})
    return info.including(source.info) if source else info


def _resume(folder: RunFolder, stored: Header, model: Model, request: plan.Request) -> tuple[Model, plan.Request]:
    """Refuse a request that differs from the stored one. Returns the model with the stored steps, and both requests."""
    plan.check_resumable(folder.path, stored.request, request)
    settings = plan.sections(folder.read_config(), plan.stages_of(model, stored.request))
    return build_model(plan.changed(model.config, settings), stored.info.spec), stored.request | request
