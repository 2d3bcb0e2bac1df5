"""`train`: all stages of any model, resumable, on one process or several."""

import atexit
import logging
import math
import os
import time
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import torch

from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import Dataset, load_dataset
from gaitgen_ext.models.base import Model
from gaitgen_ext.models.registry import build_model
from gaitgen_ext.nn.hardware import choose_device, processes, rank, wait_for_all
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import Header, RunFolder, load
from gaitgen_ext.training import plan
from gaitgen_ext.training.inputs import check_inputs, gather, healthy_walks
from gaitgen_ext.training.stages import Stages
from gaitgen_ext.training.warm_start import checksum, take_tokenizer, warm_start, with_tokenizer

log = logging.getLogger(__name__)


def train(
    data: PathLike | Dataset,
    out: PathLike,
    model: str = "gaitgen",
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
    healthy_data: PathLike | Dataset | None = None,
) -> Run:
    """Train on the training split of `data` into the run folder `out`, or resume there.

    `steps` is per stage, and `minutes` for all stages of this call together. `parts`, such as ["tokenizer"], trains
    only those now. `init` is a run to warm-start from, and `tokenizer` one whose tokenizer is used as it is.
    `healthy_data` adds healthy walks to the first stage.
    """
    started = time.monotonic()
    if minutes is not None and (steps is not None or not 0 < minutes < math.inf):
        raise GaitError("give either steps or minutes, as a number above 0")
    if init is not None and tokenizer is not None:
        raise GaitError("give either a run to warm-start from or one to take the tokenizer from")
    config = plan.resolve_config(model, preset, conditioner, steps, seed, overrides, device)
    config = config if minutes is None else plan.with_steps(config, None, overrides)
    dataset, healthy = load_dataset(data), None if healthy_data is None else healthy_walks(load_dataset(healthy_data))
    check_inputs(dataset, healthy)
    folder, where = RunFolder(out), _join_processes(device)
    folder.check_usable()
    source = None if (given := tokenizer or init) is None else load(given, "cpu")
    if source and tokenizer:
        config = with_tokenizer(config, source, dataset)
    embed = cache(partial(plan.embed_prompts, config, dataset.labels))
    # A run's own config has the vectors' sizes, so its tokenizer is trained again without the encoder that it names.
    if config.conditioner.dim is None or set(parts or ()) != {"tokenizer"}:
        config = config.model_copy(update={"conditioner": config.conditioner.sized(embed())})

    gpus = [where] if where.type == "cuda" else []
    with folder.locked() if rank() == 0 else nullcontext(), torch.random.fork_rng(gpus):
        wait_for_all(where)
        header = folder.read_header() if folder.started else None
        inputs = gather(
            dataset, healthy, header.info if header else source.info if source else None, config, folder.path
        )
        info = header.info if header else inputs.info
        network = build_model(config, info.spec)
        origin = {"checksum of the starting weights": source and checksum(source, "tokenizer" if tokenizer else "")}
        extra = {"checksum with the extra walks": inputs.with_extra.digest if healthy else None}
        call = {"minutes": minutes, "processes": processes(), **origin, **extra}
        calls = dict.fromkeys(_choose(network, parts), call) | ({"tokenizer": origin} if tokenizer else {})
        request = plan.describe_request(network, calls, inputs.fingerprint)
        if header:
            plan.check_resumable(folder.path, header.request, request)
            stored = plan.sections(folder.read_config(), plan.stages_of(network, header.request))
            network, request = build_model(plan.changed(config, stored), info.spec), header.request | request
        if source:
            info = info.model_copy(update={"participants": source.info.participants | info.participants})
        plan.set_prompts(network, calls, embed)
        frozen = take_tokenizer(network, source) if source and tokenizer else []
        if source and init:
            warm_start(network, source)
        stages = Stages(network.to(where), folder, inputs, frozen, calls)
        wait_for_all(where)
        if rank() == 0:
            folder.describe(Header(info=info, request=request), network.config)
        stages.run(minutes, started)
        wait_for_all(where)
    log.info("the run is in %s", folder.path)
    return Run(network, info, list(stages.finished))


def _choose(model: Model, parts: Collection[str] | None) -> list[str]:
    known = dict.fromkeys(stage.part for stage in model.planned_stages())
    for part in parts or ():
        if part not in known:
            raise unknown(f"part of {model.config.model}", part, known)
    return list(parts or known)


def _join_processes(device: str | None) -> torch.device:
    """Under `accelerate launch` or `torchrun`, meet the other processes and take this one's device."""
    chosen = choose_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return chosen
    from accelerate import PartialState

    if not torch.distributed.is_initialized():
        atexit.register(PartialState(cpu=chosen.type == "cpu").destroy_process_group)
    if rank() > 0:
        logging.getLogger("gaitgen_ext").setLevel(logging.WARNING)
    return chosen if chosen.type == "cpu" else torch.device("cuda", torch.cuda.current_device())
