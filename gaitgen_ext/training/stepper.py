"""One training step of any stage.

Every random number of a step follows from the seed, the stage and the step's number. So a checkpoint needs no random
state, and a resumed run repeats an unbroken one exactly.
"""

import time
import zlib
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import Model, Stage, StageConfig, Step, Task
from gaitgen_ext.nn.hardware import autocast, processes, rank, sum_across
from gaitgen_ext.training.optimizer import Optimizer, rate_factor

_VALIDATION_BATCHES = 4


class Stepper:
    def __init__(self, model: Model, stage: Stage, config: StageConfig, corpus: Corpus) -> None:
        self.model, self.stage, self.config = model.eval(), stage, config
        self.part = getattr(model, stage.part)
        self.task = stage.task(corpus)
        self.optimizer = Optimizer(self.part, stage.rates, config)
        self.batch = config.batch * processes()

    def _losses(self, task: Task, index: int) -> dict[str, Tensor]:
        """Of this process's share. Where gradients are on, they are added to the weights' part by part."""
        device, batch = self.model.device, self.config.batch
        generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        parts = -(-batch // (task.at_once or batch))
        totals: dict[str, Tensor] = {}
        for part, edges in enumerate(pairwise(rank() * batch + batch * n // parts for n in range(parts + 1))):
            rng = np.random.default_rng([self.model.config.seed, zlib.crc32(self.stage.name.encode()), index])
            generator.manual_seed(int(rng.integers(2**62)) + rank() * parts + part)
            with autocast(device, self.model.config.precision):
                terms = task.losses(Step(rng, self.batch, slice(*edges), self.config.balance))
            if torch.is_grad_enabled():
                torch.stack(list(terms.values())).sum().backward()
            totals = {name: term.detach() + totals[name] if part else term.detach() for name, term in terms.items()}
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
        with self.optimizer.finished():
            return mean_losses([self._losses(task, index) for index in range(_VALIDATION_BATCHES)])

    @torch.no_grad()
    def finish(self) -> None:
        """Leave the part as it is to be stored."""
        self.optimizer.finish()
        self.part.eval()
        if self.task.finish:
            self.task.finish()

    def seconds_per_step(self, seconds: float) -> float:
        """Time steps for about `seconds`, and undo them."""
        before = {name: tensor.clone() for name, tensor in self.part.state_dict().items()}
        count, spent, done = 1, 0.0, 0
        while True:
            start = time.monotonic()
            mean_losses([self.step(done + index, 10**9) for index in range(count)])
            took = float(sum_across(torch.tensor(time.monotonic() - start, device=self.model.device))) / processes()
            # The first steps pay for warming up, so they do not count towards the time.
            done, spent = done + count, spent + took * (count > 1)
            if count > 1 and spent + 2 * took > seconds:
                break
            count *= 2
        self.part.load_state_dict(before)
        self.optimizer = Optimizer(self.part, self.stage.rates, self.config)
        return took / count


def mean_losses(steps: list[dict[str, Tensor]]) -> dict[str, float]:
    """Each term's mean over the steps and the processes. This waits for the device."""
    table = torch.stack([term.float() for terms in steps for term in terms.values()]).view(len(steps), -1)
    return dict(zip(steps[0], (sum_across(table.mean(dim=0)) / processes()).tolist(), strict=True))
