"""The optimiser steps of one stage. It touches no file, so training, timing and the benchmark all use it.

Every random number of a step follows from the seed, the stage and the step's number. So a checkpoint needs no random
state, and a resumed run repeats an unbroken one exactly.
"""

import math
import zlib
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import Model, Stage, StageConfig, Step, Task
from gaitgen_ext.nn.hardware import autocast, mean_across, processes, rank, seed_device, uses_bf16
from gaitgen_ext.training.optimizer import Optimizer, rate_factor

_VALIDATION_BATCHES = 4


class Stepper:
    def __init__(self, model: Model, stage: Stage, config: StageConfig, corpus: Corpus) -> None:
        self.model, self.stage, self.config = model.eval(), stage, config
        self.part = getattr(model, stage.part)
        self.task = stage.task(corpus)
        self.batch = config.batch * processes()
        self.reset_optimizer()

    def reset_optimizer(self) -> None:
        if self.task.losses:  # a stage that is fitted in closed form may have no trainable weight
            bf16 = uses_bf16(self.model.device, self.model.config.precision)
            self.optimizer = Optimizer(self.part, self.stage.rates, self.config, bf16)

    def _seed(self, index: int, offset: int = 0) -> np.random.Generator:
        """Seed PyTorch for step `index`, differently for each `offset`. Returns the step's shared generator."""
        rng = np.random.default_rng([self.model.config.seed, zlib.crc32(self.stage.name.encode()), index])
        seed_device(self.model.device, int(rng.integers(2**62)) + offset)
        return rng

    def _losses(self, task: Task, index: int) -> dict[str, Tensor]:
        """The loss terms of this process's slice of batch `index`. Gradients accumulate over its micro-batches."""
        assert task.losses
        batch = self.config.batch
        chunks = math.ceil(batch / (task.at_once or batch))
        totals: dict[str, Tensor] = {}
        for chunk, edges in enumerate(pairwise(rank() * batch + batch * n // chunks for n in range(chunks + 1))):
            rng = self._seed(index, rank() * chunks + chunk)
            with autocast(self.model.device, self.model.config.precision):
                terms = task.losses(Step(rng, self.batch, slice(*edges), self.config.balance))
            if torch.is_grad_enabled():
                torch.stack(list(terms.values())).sum().backward()
            totals = {name: term.detach() + totals[name] if chunk else term.detach() for name, term in terms.items()}
        return totals

    def step(self, index: int, steps: int) -> dict[str, Tensor]:
        """Train on batch `index` of `steps`. The losses stay on the device."""
        if not self.part.training:
            self.part.train()
        terms = self._losses(self.task, index)
        self.optimizer.step(rate_factor(self.config, index, steps))
        return terms

    @torch.no_grad()
    def validate(self, task: Task) -> dict[str, float]:
        """The losses on the same few batches every time."""
        self.part.eval()
        self.optimizer.train(False)
        losses = mean_losses([self._losses(task, index) for index in range(_VALIDATION_BATCHES)])
        self.optimizer.train(True)
        return losses

    @torch.no_grad()
    def finish(self) -> None:
        """Leave the part as it is to be stored."""
        if self.task.losses:
            self.optimizer.train(False)
        self.part.eval()
        if self.task.finish:
            self._seed(0)
            self.task.finish()


def mean_losses(steps: list[dict[str, Tensor]]) -> dict[str, float]:
    """Each term's mean over the steps and the processes. This waits for the device."""
    table = torch.stack([term.float() for terms in steps for term in terms.values()]).view(len(steps), -1)
    return dict(zip(steps[0], mean_across(table.mean(dim=0)).tolist(), strict=True))
