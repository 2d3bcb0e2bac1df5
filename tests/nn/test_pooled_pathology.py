"""The parts that give the pooled pathology its job."""

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

import gaitgen_ext as gg
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.gaitgen_plus.swaps import SwapConfig, Swaps
from gaitgen_ext.nn.modulation import ClassModulation
from gaitgen_ext.nn.recolouring import ClassRecolouring, transport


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


@pytest.mark.parametrize("seed", range(5))
def test_transport_is_the_optimal_map_between_two_gaussians(seed):
    factors = np.random.default_rng(seed).normal(size=(3, 5, 8))
    source, *targets = factors @ factors.mT
    root = sqrtm(source)
    wanted = [np.linalg.solve(root, sqrtm(root @ target @ root)) @ np.linalg.inv(root) for target in targets]
    np.testing.assert_allclose(transport(torch.tensor(source), torch.tensor(np.array(targets))), wanted, atol=1e-8)


def test_transport_in_fp32_copes_with_latents_that_fill_few_directions():
    factors = np.random.default_rng(0).normal(size=(13, 64, 2))
    covariances = factors @ factors.mT
    source, *targets = covariances + 0.01 * covariances.diagonal(0, 1, 2).mean() * np.eye(64)
    root = sqrtm(source)
    wanted = np.array([np.linalg.solve(root, sqrtm(root @ target @ root)) @ np.linalg.inv(root) for target in targets])
    ours = transport(torch.tensor(source).float(), torch.tensor(np.array(targets)).float()).numpy()
    assert np.linalg.norm(ours - wanted) < 1e-3 * np.linalg.norm(wanted)


def test_recolouring_hides_a_class_that_only_a_correlation_shows_and_is_undone_exactly():
    torch.manual_seed(0)
    labels, correlations = torch.eye(4)[:3].repeat(64, 1), [0.3, -0.7, 0.8]
    covariances = torch.tensor([[[1, r], [r, 1]] for r in correlations]).repeat(64, 1, 1)
    x = torch.randn(len(labels), 400, 2) @ torch.linalg.cholesky(covariances).mT + labels[:, None, :2]
    recolouring = ClassRecolouring(torch.eye(4)[0], channels=2)
    recolouring.track(x, labels)
    weights = (labels * torch.tensor([0, 1, 1, 1]))[:, None]

    removed = recolouring.remove(x, weights)
    for label in range(3):
        rows = removed[label::3].flatten(0, 1)
        assert rows.mean(dim=0).tolist() == pytest.approx([1, 0], abs=0.03)
        assert torch.allclose(rows.T.cov(), covariances[0], atol=0.07)
    assert torch.allclose(removed[::3], x[::3], atol=1e-6)
    assert torch.allclose(recolouring.add(removed, weights), x, atol=1e-4)
    assert torch.allclose(recolouring.add(removed, weights / 2), (removed + x) / 2, atol=1e-4)


@pytest.mark.parametrize("x", [torch.zeros(2, 1, 3), torch.arange(4.0).view(1, 4, 1).expand(2, 4, 3)])
def test_recolouring_survives_latents_without_a_full_covariance(x):
    recolouring, labels = ClassRecolouring(torch.ones(2), channels=3), torch.eye(2)
    recolouring.covariances.zero_()
    recolouring.track(x, labels)
    assert torch.allclose(recolouring.remove(x, labels[:, None]), x, atol=1e-4)


def test_a_finished_tokenizer_gives_every_class_of_its_training_walks_the_same_mean_motion(tmp_path):
    walks = [
        Take(frames=32, phase=number / 5).walk(number % 3, f"w{number}", participant="a", split="train")
        for number in range(10)
    ]
    data = gg.write_dataset(tmp_path / "data", walks, gg.LabelSet(classes=["0", "1", "2"]))
    shrunk = {"tokenizer": {"width": 16, "dilations": [1], "codes": 16, "code_dim": 8, "window": 32, "layers": 3}}
    gg.train(data, tmp_path / "run", preset="pooled", steps=4, overrides=shrunk, parts=["tokenizer"], device="cpu")
    run, latents = gg.load(tmp_path / "run", "cpu"), []
    run.model.tokenizer.quantizer.register_forward_pre_hook(lambda _, given: latents.append(given[0]))
    for label in range(3):
        run.encode_all(walks[label::3])
    healthy, *others = (latent.mean(dim=(0, 1)) for latent in latents)
    torch.testing.assert_close(others, [healthy, healthy], atol=1e-5, rtol=0)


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
