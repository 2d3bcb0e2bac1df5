"""A stage's optimiser, its learning-rate schedule, and its state as plain tensors."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from schedulefree import AdamWScheduleFree
from torch import Tensor, nn

from gaitgen_ext.models.base import StageConfig
from gaitgen_ext.nn.hardware import mean_across, processes
from gaitgen_ext.training.muon import Muon, is_layer_matrix


def rate_factor(config: StageConfig, step: int, steps: int) -> float:
    """The factor on the learning rate: linear warm-up, a drop at each milestone, and linear cooldown."""
    warmup = min(config.warmup, steps // 10)
    cooldown = min(1, (steps - step) / (config.cooldown * steps)) if config.cooldown else 1
    passed = sum(step - warmup >= milestone for milestone in config.milestones)
    return min(1, (step + 1) / (warmup + 1)) * cooldown * config.gamma**passed


class Optimizer:
    def __init__(self, part: nn.Module, rates: Mapping[str, float], config: StageConfig, bf16: bool = False) -> None:
        """`rates` are factors by the name of a child of `part`. With `bf16`, Muon's products are in that type."""
        self.config = config
        groups = defaultdict(list)
        for name, weight in part.named_parameters():
            if weight.requires_grad:
                matrix = config.optimizer == "muon" and is_layer_matrix(weight)
                groups[rates.get(name.partition(".")[0], 1), matrix].append(weight)
        self.weights = [weight for group in groups.values() for weight in group]
        listed = [{"params": group, "factor": factor, "matrices": matrix} for (factor, matrix), group in groups.items()]
        kind: Any = {
            "adamw": partial(torch.optim.AdamW, fused=True),
            "schedule_free": AdamWScheduleFree,
            "muon": partial(Muon, dtype=torch.bfloat16 if bf16 else torch.float32),
        }[config.optimizer]
        self.inner: Any = kind(listed, lr=config.lr, betas=config.betas, weight_decay=config.weight_decay)
        self.train(True)

    def step(self, factor: float) -> None:
        """Apply the gradients, averaged over the processes, at `factor` times each group's own rate."""
        if processes() > 1:
            gradients = [weight.grad for weight in self.weights if weight.grad is not None]
            mean = mean_across(torch.cat([gradient.flatten() for gradient in gradients]))
            for gradient, own in zip(gradients, mean.split([g.numel() for g in gradients]), strict=True):
                gradient.copy_(own.view_as(gradient))
        if self.config.clip:
            nn.utils.clip_grad_norm_(self.weights, self.config.clip, foreach=True)
        for group in self.inner.param_groups:
            group["lr"] = self.config.lr * group["factor"] * factor
        self.inner.step()
        self.inner.zero_grad()

    def train(self, mode: bool) -> None:
        """Outside training, a schedule-free optimiser puts its averaged weights in place of those that it steps."""
        if self.config.optimizer == "schedule_free":
            self.inner.train() if mode else self.inner.eval()

    def state(self) -> tuple[dict[str, Tensor], list[dict[str, Any]]]:
        saved = self.inner.state_dict()
        tensors = {f"{index}.{key}": value for index, own in saved["state"].items() for key, value in own.items()}
        return tensors, saved["param_groups"]

    def restore(self, tensors: Mapping[str, Tensor], groups: list[dict[str, Any]]) -> None:
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name, tensor in tensors.items():
            index, _, key = name.partition(".")
            state[int(index)][key] = tensor.clone()  # or it would stay mapped to a file that is soon replaced
        self.inner.load_state_dict({"state": state, "param_groups": groups})
