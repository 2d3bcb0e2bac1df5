"""Losses on decoded swaps: one walk's motion with another's pathology, scaled by a random alpha.

No recording shows what a swap should look like, but its statistics can be predicted. A walk's deviation is how its
mean posture and its amplitudes differ from the same person's healthy ones. The swap should have the motion donor's
healthy statistics plus alpha times the pathology donor's deviation. So the pathology latent carries how far the
donor deviates, and not who the donor is.
"""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec, Step
from gaitgen_ext.models.tokenizer import Windows
from gaitgen_ext.motion.features import POSE, YAW
from gaitgen_ext.nn import losses
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.pooling import MomentPool, mean_and_spread

_HEADING_WEIGHT = 0.02
"""The statistics leave turning out, so a small term holds a swap to the motion donor's path."""


class SwapConfig(Settings):
    alphas: tuple[NonNegativeFloat, PositiveFloat] = (0.3, 1.4)
    """Half of the swaps have an alpha from this range, and the others 1."""
    deviation_weight: NonNegativeFloat = 1.0
    amplitude_weight: NonNegativeFloat = 0.2
    """Of the amplitudes within the deviation, beside 1 for the mean posture."""
    class_weight: NonNegativeFloat = 0.1
    """On the donor's class, as read from the swap by a critic that sees only real walks."""
    timing_weight: NonNegativeFloat = 0.5
    planted_weight: NonNegativeFloat = 0.1
    """On the speed of the feet that are planted in the motion donor, per m/s."""


def _statistics(features: Tensor) -> Tensor:
    """(batch, 2, columns): the mean and the log amplitude of the root's steps, its height and the joints."""
    mean, spread = mean_and_spread(features[:, 1:, YAW.stop : POSE.stop]).chunk(2, dim=1)
    return torch.stack([mean, (spread + 0.05).log()], dim=1)


class Swaps(nn.Module):
    def __init__(self, config: SwapConfig, spec: DataSpec, columns: int, width: int) -> None:
        super().__init__()
        self.config, self.spec = config, spec
        self.critic = MomentPool(columns, width, len(spec.labels.classes))

    def baselines(self, corpus: Corpus) -> np.ndarray:
        """For each clip, its person's statistics without pathology.

        They are the person's mean over healthy walks. For a person who has none, they are the person's term when
        every clip is fitted as a person's term plus a class's.
        """
        measured = np.stack([_statistics(torch.from_numpy(corpus.read(i))[None])[0] for i in range(len(corpus))])
        flat, labels = measured.reshape(len(corpus), -1), self.spec.labels
        people = np.eye(corpus.clips["person"].max() + 1, dtype=np.float32)[corpus.clips["person"]]
        classes = corpus.one_hot(np.arange(len(corpus)))
        neutral = np.eye(corpus.classes)[labels.index(labels.healthy)] if labels.healthy else classes.mean(axis=0)
        terms = np.linalg.lstsq(np.hstack([people, classes]), flat - flat.mean(axis=0))[0]
        fitted = flat.mean(axis=0) + np.hstack([people, np.broadcast_to(neutral, classes.shape)]) @ terms
        healthy = people * (classes @ neutral == 1)[:, None]
        seen = people @ healthy.sum(axis=0)[:, None]
        own = people @ (healthy.T @ flat) / np.maximum(seen, 1)
        return np.where(seen > 0, own, fitted).reshape(measured.shape).astype(np.float32)

    def losses(
        self,
        decode: Callable[[dict[str, Tensor]], Tensor],
        denormalise: Callable[[Tensor], Tensor],
        windows: Windows,
        motion: Tensor,
        pathology: Tensor,
        keep: Tensor,
        baselines: np.ndarray,
        step: Step,
    ) -> dict[str, Tensor]:
        """`keep` is the factor of healthy dropout, which `pathology` already has."""
        config, real, device = self.config, windows.features, motion.device
        # Neighbours swap, so that the pairs do not depend on how a batch is shared among processes.
        donor = put(np.minimum(np.arange(len(real)) ^ 1, len(real) - 1), device)
        alphas = np.where(step.rng.random(step.batch) < 0.5, 1, step.rng.uniform(*config.alphas, step.batch))
        alpha = put(alphas[step.share, None, None].astype(np.float32), device)
        swapped = decode({"motion": motion, "pathology": alpha * pathology[donor]})

        own, baseline = _statistics(real), put(baselines[windows.clips], device)
        deviation = keep * (own - baseline - F.pad(windows.shift[..., YAW.stop : POSE.stop], (0, 0, 0, 1)))
        errors = (_statistics(swapped) - (own - deviation + alpha * deviation[donor])).abs().mean(dim=(0, 2))
        terms = {"deviation": config.deviation_weight * (errors[0] + config.amplitude_weight * errors[1])}

        terms["critic"] = F.cross_entropy(self.critic(real), windows.labels, label_smoothing=0.05)
        if config.class_weight:
            wrong = F.cross_entropy(self.critic.frozen(swapped), windows.labels[donor], reduction="none")
            terms["swap_class"] = config.class_weight * (wrong * (alpha.flatten() >= 1)).mean()
        terms["heading"] = _HEADING_WEIGHT * (swapped - real)[..., YAW].abs().mean()

        swapped, real = denormalise(swapped), denormalise(real)
        in_step = F.cosine_similarity(losses.stride_signal(swapped), losses.stride_signal(real), dim=1)
        terms["timing"] = config.timing_weight * (1 - in_step).mean()
        speeds, real_speeds = (losses.foot_steps(walk) * self.spec.fps for walk in (swapped, real))
        real_speed = real_speeds.norm(dim=-1, keepdim=True)
        planted = real_speed < 0.5 * real_speed.mean(dim=1, keepdim=True)
        terms["planted"] = config.planted_weight * (planted * (speeds - real_speeds).abs()).mean()
        return terms
