"""Our side: the objects that `gaitgen train` and `gaitgen generate` use, with random weights."""

from dataclasses import asdict
from itertools import count
from pathlib import Path

import numpy as np
from torch import nn

from bench.work import CLASSES, WINDOW, Job, Work
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.models.base import Model
from gaitgen_ext.models.registry import load_config, model_class
from gaitgen_ext.motion.features import WIDTH, to_features
from gaitgen_ext.nn.hardware import choose_device, uses_bf16
from gaitgen_ext.nn.quantizer import ResidualQuantizer
from gaitgen_ext.runs.run import Run, RunInfo
from gaitgen_ext.training.stepper import Stepper

_LABELS = LabelSet.parse({"classes": list(range(CLASSES))}, "the labels")
_INFO = RunInfo(labels=_LABELS, fps=25, hip_order="corrected", mean=[0] * WIDTH, std=[1] * WIDTH)


def prepare(job: Job) -> Work:
    if job.item == "conversion":
        recordings = job.recordings()
        return Work(lambda: [to_features(joints) for joints in recordings], 0)
    model = _model(job)
    precision = "bf16" if uses_bf16(model.device, model.config.precision) else "fp32"
    if job.item.endswith("_step"):
        stepper, steps = _stepper(job, model), count()
        return Work(lambda: stepper.step(next(steps), 10**6), _parameters(stepper.part), precision)
    run, seeds = Run(model, _INFO, list(model.config.stages)), count()
    labels, frames = job.labels.tolist(), (4 * job.tokens).tolist()
    return Work(
        lambda: [walk.joints for walk in run.sample(labels, frames, next(seeds))], _parameters(model), precision
    )


def _model(job: Job) -> Model:
    trunk = asdict(job.sizes)
    # The references' commands train with AdamW, so ours does too.
    stage = {"batch": job.batch, "optimizer": "adamw"}
    overrides = {
        "conditioner": {"dim": 512, "words": 1},
        "tokenizer": {"width": trunk.pop("convolution"), "window": WINDOW},
        "mask": trunk,
        "residual": trunk,
        "stages": {"tokenizer": {"batch": job.windows}, "mask": stage, "residual": stage},
    }
    model = model_class(job.model)(load_config(job.model, "paper", overrides | job.overrides), _INFO.spec)
    for name, tensor in model.named_parameters():
        if name.endswith("conditioner.vectors"):
            nn.init.normal_(tensor)
    for module in model.modules():
        if isinstance(module, ResidualQuantizer):
            module.codes.normal_()
    return model.to(choose_device(job.device))


def _stepper(job: Job, model: Model) -> Stepper:
    name, rng = job.item.removesuffix("_step"), np.random.default_rng(0)
    # Three more frames leave a walk all its tokens at each offset that training crops at.
    frames = np.maximum(4 * job.tokens + 3, WINDOW if name == "tokenizer" else 0)
    walks = (
        Walk("noise", rng.standard_normal((n, WIDTH), dtype=np.float32), _INFO.fps, str(label))
        for n, label in zip(frames, job.labels, strict=True)
    )
    stage, config = next(stage for stage in model.stages() if stage.name == name), model.config.stages[name]
    assert config is not None
    corpus = Corpus(walks, _LABELS, _INFO.hip_order, Path.cwd())
    corpus.normalise(model.spec.mean[: model.columns], model.spec.std[: model.columns])
    return Stepper(model, stage, config, corpus)


def _parameters(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
