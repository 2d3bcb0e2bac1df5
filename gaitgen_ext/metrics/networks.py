"""The small networks of the evaluation: three gait encoders, and the head that reads a class from an embedding.

They train on the CPU with one thread and their own seed, so that every run is scored by the same network.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from torch import Tensor, nn
from torch.nn import functional

from gaitgen_ext.metrics.windows import window, windows
from gaitgen_ext.motion.skeleton import NAMES, PARENTS

_JOINTS = len(NAMES)
_INPUTS = 3 * _JOINTS
_WIDTH, _LATENT, _STRIDE = 64, 32, 4


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _fit(network: nn.Module, loss: Callable[[], Tensor], steps: int) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3, weight_decay=0.01, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 3e-3 * min((step + 1) / 10, 1 - step / steps)
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    network.eval()


def _convolutional(length: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(_INPUTS, _WIDTH, 4, 2, 1),
        nn.GELU(),
        nn.Conv1d(_WIDTH, _WIDTH, 4, 2, 1),
        nn.GELU(),
        nn.Conv1d(_WIDTH, _LATENT, 3, padding=1),
    )


class _Transformer(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.patches = nn.Conv1d(_INPUTS, _WIDTH, _STRIDE, _STRIDE)
        self.positions = nn.Parameter(0.02 * torch.randn(length // _STRIDE, _WIDTH))
        layers = [nn.TransformerEncoderLayer(_WIDTH, 4, 128, 0.0, batch_first=True, norm_first=True) for _ in range(2)]
        self.layers = nn.Sequential(*layers, nn.Linear(_WIDTH, _LATENT))

    def forward(self, clips: Tensor) -> Tensor:
        return self.layers(self.patches(clips).mT + self.positions).mT


class _SkeletonGcn(nn.Module):
    """Two blocks that each halve time and mix every joint with its neighbours, then a read-out over all joints."""

    links: Tensor

    def __init__(self, length: int) -> None:
        super().__init__()
        bones = torch.from_numpy(PARENTS[:, None] == np.arange(_JOINTS)).float()
        self.register_buffer("links", functional.normalize(bones + bones.T, p=1, dim=1))
        self.blocks = nn.ModuleList([nn.Linear(4 * 3, 16), nn.Linear(4 * 16, 16)])
        self.read_out = nn.Conv1d(_JOINTS * 16, _LATENT, 3, padding=1)

    def forward(self, clips: Tensor) -> Tensor:
        nodes = clips.mT.unflatten(2, (_JOINTS, 3))
        for block in self.blocks:
            nodes = torch.cat([nodes[:, ::2], nodes[:, 1::2]], dim=-1)
            nodes = functional.gelu(block(torch.cat([nodes, self.links @ nodes], dim=-1)))
        return self.read_out(nodes.flatten(2).mT)


ENCODERS: dict[str, Callable[[int], nn.Module]] = {
    "autoencoder": _convolutional,
    "transformer": _Transformer,
    "gcn": _SkeletonGcn,
}


class GaitEncoder:
    """An encoder that learned, without labels, to restore noisy windows of real walks. It is then frozen."""

    width = 2 * _LATENT

    def __init__(self, poses: Sequence[np.ndarray], length: int, kind: str = "autoencoder") -> None:
        self.length = length
        clips = windows(poses, length)
        self._mean, self._std = clips.mean(axis=(0, 1)), clips.std(axis=(0, 1)) + 0.01
        random = np.random.default_rng(0)
        with _repeatable(0):
            self._network = ENCODERS[kind](length)
            decoder = nn.Sequential(
                nn.Conv1d(_LATENT, _WIDTH, 3, padding=1),
                nn.GELU(),
                nn.ConvTranspose1d(_WIDTH, _INPUTS, _STRIDE, _STRIDE),
            )
            both = nn.Sequential(self._network, decoder)

            def loss() -> Tensor:
                chosen = random.integers(len(poses), size=32)
                clean = self._inputs(np.stack([window(poses[index], length, random.random()) for index in chosen]))
                return functional.mse_loss(both(functional.dropout(clean, 0.1)), clean)

            _fit(both, loss, steps=min(len(poses), 400))
        self._scaler = StandardScaler().fit(self._pooled(clips))

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        """One embedding per `body_frame` window: the latent's mean and spread over time, standardised."""
        return self._scaler.transform(self._pooled(clips))

    def _inputs(self, clips: np.ndarray) -> Tensor:
        return torch.from_numpy((clips - self._mean) / self._std).float().flatten(2).mT

    @torch.no_grad()
    def _pooled(self, clips: np.ndarray) -> np.ndarray:
        latents = torch.cat([self._network(batch) for batch in self._inputs(clips).split(256)])
        return torch.cat([latents.mean(dim=2), latents.std(dim=2, correction=0)], dim=1).numpy()


class _StackedLinear(nn.Module):
    """Independent layers of one shape, for inputs (layers, batch, features)."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([layer.weight.T for layer in layers]))
        self.bias = nn.Parameter(torch.stack([layer.bias[None] for layer in layers]))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


class Head:
    """A fresh MLP, d -> 128 -> 64 -> classes, fitted on standardised inputs."""

    def __init__(
        self, inputs: np.ndarray, labels: np.ndarray, balanced: bool, seed: int | Sequence[int] = 0, size: int = 0
    ) -> None:
        """The steps are as many as suit `size` walks, or else the inputs.

        Several seeds give one head each, and `predict` a row for each. They train together, which is faster.
        """
        self._scaler, self._seeds = StandardScaler().fit(inputs), np.shape(seed)
        values, targets = self._inputs(inputs), torch.from_numpy(labels)
        weights = torch.from_numpy(compute_sample_weight("balanced" if balanced else None, labels)).float()
        steps = int(np.clip((size or len(values)) // 2, 30, 400))
        widths, layers, batches = (values.shape[1], 128, 64, int(labels.max()) + 1), [], []
        for own in np.ravel(seed).tolist():
            with _repeatable(own):
                layers.append([nn.Linear(*sizes) for sizes in pairwise(widths)])
                batches.append(torch.randint(len(values), (steps, 128)))
        first, second, last = map(_StackedLinear, zip(*layers, strict=True))
        self._network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)
        remaining = iter(torch.stack(batches, dim=1))

        def loss() -> Tensor:
            chosen = next(remaining)
            scores = self._network(functional.embedding(chosen, values)).flatten(0, 1)
            errors = functional.cross_entropy(scores, targets[chosen].flatten(), reduction="none")
            return (errors.view_as(chosen) * weights[chosen]).mean(dim=1).sum()

        with _repeatable(0):
            _fit(self._network, loss, steps)

    @torch.no_grad()
    def predict(self, inputs: np.ndarray) -> np.ndarray:
        scores = self._network(self._inputs(inputs).expand(math.prod(self._seeds), -1, -1))
        return scores.argmax(dim=-1).numpy().reshape(*self._seeds, len(inputs))

    def _inputs(self, inputs: np.ndarray) -> Tensor:
        return torch.from_numpy(self._scaler.transform(inputs)).float()
