"""The parts that give the pooled pathology its job."""

import numpy as np
import pytest
import torch

import gaitgen_ext as gg
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.swaps import SwapConfig, Swaps
from gaitgen_ext.nn.modulation import ClassModulation


def test_class_moments_make_all_classes_like_the_healthy_one_and_are_undone_exactly():
    torch.manual_seed(0)
    labels = torch.eye(3).repeat(64, 1)
    means, spreads = torch.tensor([1.0, -4, 6]), torch.tensor([2.0, 0.5, 5])
    x = (labels @ means)[:, None, None] + (labels @ spreads)[:, None, None] * torch.randn(len(labels), 400, 2)
    modulation = ClassModulation(torch.tensor([1.0, 0, 0]), channels=2)
    modulation.track(x, labels)
    pathology = (labels * torch.tensor([0, 1, 1]))[:, None]

    removed = modulation.remove(x, pathology)
    for label in range(3):
        assert removed[label::3].mean() == pytest.approx(1, abs=0.05)
        assert removed[label::3].std() == pytest.approx(2, abs=0.05)
    assert torch.allclose(removed[::3], x[::3], atol=1e-6)
    assert torch.allclose(modulation.add(removed, pathology), x, atol=1e-4)


def test_a_baseline_is_the_persons_own_posture_even_without_a_healthy_walk(tmp_path):
    people, effects = {"a": 1.0, "b": -2.0, "c": 5.0}, {"normal": 0.0, "limp": 10.0}
    walks = [
        gg.Walk(f"{person}_{label}", np.full((40, 263), posture + effect, np.float32), 30, label, person)
        for person, posture in people.items()
        for label, effect in effects.items()
        if (person, label) != ("c", "normal")
    ]
    labels = gg.LabelSet(classes=list(effects))
    swaps = Swaps(SwapConfig(), DataSpec(labels, 30, np.zeros(263), np.ones(263)), columns=263, width=4)
    postures = swaps.baselines(Corpus(walks, labels, "corrected", tmp_path))[:, 0].mean(axis=1)
    assert postures == pytest.approx([people[walk.participant] for walk in walks], abs=1e-3)
