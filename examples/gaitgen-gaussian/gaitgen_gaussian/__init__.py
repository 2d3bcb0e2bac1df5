"""An example of a model that lives outside gaitgen-ext."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import nn

from gaitgen_ext.models.base import Model, ModelConfig, Stage, Task
from gaitgen_ext.motion.features import POSE
from gaitgen_ext.nn.hardware import put

WINDOW = 32


class GaussianConfig(ModelConfig):
    latent: PositiveInt = 24


class Gaussian(Model):
    """A linear autoencoder, and for each class a Gaussian guess at the next latent from the one before."""

    Config = GaussianConfig
    presets = Path(__file__).parent / "presets"
    frames_per_token = 4
    columns = POSE.stop

    def __init__(self, config, spec):
        super().__init__(config, spec)
        size, classes = self.frames_per_token * self.columns, len(spec.labels.classes)
        self.autoencoder = nn.Sequential(nn.Linear(size, config.latent), nn.Linear(config.latent, size))
        self.prior = nn.Linear(config.latent + classes, 2 * config.latent)

    def stages(self):
        return [
            Stage("autoencoder", "autoencoder", partial(self.task, self.reconstruction)),
            Stage("prior", "prior", partial(self.task, self.likelihood)),
        ]

    def task(self, loss, corpus):
        def losses(step):
            clips, starts, frames = corpus.windows(step.rng, step.batch, WINDOW, self.frames_per_token, step.balance)
            clips, starts = clips[step.share], starts[step.share]
            features = np.stack([corpus.read(clip, start, frames) for clip, start in zip(clips, starts, strict=True)])
            return loss(put(features, self.device), put(corpus.one_hot(clips), self.device))

        return Task(losses, examples=len(corpus))

    def reconstruction(self, features, labels):
        latents, _ = self.encode(features, labels, blind=False)
        return {"reconstruction": F.l1_loss(self.decode(latents).float(), features)}

    def likelihood(self, features, labels):
        latents = self.encode(features, labels, blind=False)[0]["motion"].detach().float()
        before = F.pad(latents[:, :-1], (0, 0, 1, 0))
        guess = self.guess(before, labels[:, None].expand(-1, before.shape[1], -1))
        return {"likelihood": -guess.log_prob(latents).mean()}

    def guess(self, before, labels):
        mean, spread = self.prior(torch.cat([before, labels], dim=-1)).float().chunk(2, dim=-1)
        return torch.distributions.Normal(mean, F.softplus(spread) + 0.01)

    def encode(self, features, labels, blind):
        folded = features.unflatten(1, (-1, self.frames_per_token)).flatten(2)
        return {"motion": self.autoencoder[0](folded).tanh()}, {}

    def decode(self, latents):
        return self.autoencoder[1](latents["motion"]).unflatten(2, (-1, self.columns)).flatten(1, 2)

    @torch.no_grad()
    def generate(self, labels, steps, rngs):
        noise = np.stack([rng.standard_normal((max(steps), self.config.latent), np.float32) for rng in rngs], axis=1)
        labels, chain = put(labels, self.device), [torch.zeros(len(labels), self.config.latent, device=self.device)]
        for draw in put(noise, self.device):
            guess = self.guess(chain[-1], labels)
            chain.append((guess.mean + guess.stddev * draw).clamp(-1, 1))
        walks = torch.stack(chain[1:], dim=1).cpu().numpy()
        return [{"motion": walk[:length]} for walk, length in zip(walks, steps, strict=True)]
