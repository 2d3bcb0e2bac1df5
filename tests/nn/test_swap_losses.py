"""Each swap loss against a decoder that makes one known mistake."""

import numpy as np
import pytest
import torch

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.models.base import DataSpec, Step
from gaitgen_ext.models.gaitgen_plus.swaps import SwapConfig, Swaps
from gaitgen_ext.models.tokenizer import Windows
from gaitgen_ext.motion.features import POSE, POSITIONS, ROOT_STEP, YAW
from gaitgen_ext.motion.skeleton import JOINT

FPS, FRAMES = 30, 64
HEAD_Z, LEFT_Z, RIGHT_Z = (POSITIONS.start + 3 * JOINT[name] - 1 for name in ("head", "left_ankle", "right_ankle"))
STATISTICS = POSE.stop - YAW.stop
STOOP = 0.3


def walk(stoop=0.0, phase=0.0):
    """Ankles that swing in opposition, under a head that is `stoop` metres ahead."""
    features, swing = torch.zeros(FRAMES, POSE.stop), 0.2 * torch.sin(torch.arange(FRAMES) * np.pi / 8 + phase)
    features[:, LEFT_Z], features[:, RIGHT_Z], features[:, HEAD_Z] = swing, -swing, stoop
    return features


def losses(mistake=lambda swapped: swapped, alpha=1.0, critic=None, **weights):
    """One person's healthy and stooped walk. Without a `mistake`, the decoder gives each the other's stoop."""
    spec = DataSpec(LabelSet(classes=["normal", "stooped"]), FPS, np.zeros(POSE.stop), np.ones(POSE.stop))
    swaps = Swaps(SwapConfig(alphas=(alpha, alpha), **weights), spec, POSE.stop, 4)
    if critic:
        swaps.critic.frozen = critic
    real, keep = torch.stack([walk(), walk(STOOP)]), torch.tensor([0.0, 1]).view(2, 1, 1)
    healthy = walk()[1:, YAW.stop :]
    baseline = torch.stack([healthy.mean(dim=0), ((healthy.var(dim=0, correction=0) + 1e-4).sqrt() + 0.05).log()])

    def decode(latents):
        return mistake(torch.stack([walk(stoop) for stoop in latents["pathology"].flatten()]))

    class Scaled:
        """Random numbers that give every swap the configured alpha."""

        random, uniform = staticmethod(np.ones), staticmethod(lambda low, _, size: np.full(size, low))

    windows = Windows(real, torch.eye(2), np.zeros(2, int), torch.zeros(2, 1, POSE.stop))
    given = torch.zeros(2, 1, 1), STOOP * keep, keep, baseline[None].numpy(), Step(Scaled, 2, slice(0, 2), 0)
    return {name: term.item() for name, term in swaps.losses(decode, lambda x: x, windows, *given).items()}


def shifted(column, by):
    def mistake(swapped):
        swapped[..., column] += by
        return swapped

    return mistake


@pytest.mark.parametrize("alpha", [0.5, 1, 1.3])
def test_a_right_swap_costs_nothing(alpha):
    terms = losses(alpha=alpha)
    assert [terms[name] for name in ("deviation", "heading", "timing", "planted")] == pytest.approx([0] * 4, abs=1e-5)


def test_keeping_ones_own_posture_costs_the_stoop():
    unswapped = losses(lambda swapped: swapped.flip(0), deviation_weight=2)
    assert unswapped["deviation"] == pytest.approx(2 * STOOP / STATISTICS, rel=1e-3)


def test_ignoring_alpha_costs_what_it_should_have_taken_off():
    terms = losses(lambda _: torch.stack([walk(STOOP), walk()]), alpha=0.25)
    assert terms["deviation"] == pytest.approx(0.75 * STOOP / 2 / STATISTICS, rel=1e-3)


def test_a_wrong_amplitude_costs_its_log_ratio():
    spread = 0.2 / np.sqrt(2)
    ratio = (np.hypot(2 * spread, 0.01) + 0.05) / (np.hypot(spread, 0.01) + 0.05)
    doubled = losses(lambda swapped: swapped + walk(), amplitude_weight=0.5)
    assert doubled["deviation"] == pytest.approx(0.5 * 2 * np.log(ratio) / STATISTICS, rel=0.01)


@pytest.mark.parametrize("phase", [np.pi / 3, np.pi / 2, np.pi])
def test_steps_out_of_phase_cost_one_less_their_cosine(phase):
    late = losses(lambda _: torch.stack([walk(STOOP, phase), walk(0, phase)]), timing_weight=0.5)
    assert late["timing"] == pytest.approx(0.5 * (1 - np.cos(phase)), abs=0.01)


def test_turning_off_the_path_costs_in_proportion():
    once, twice = (losses(shifted(YAW, by))["heading"] for by in (0.1, -0.2))
    assert once > 0 and twice == pytest.approx(2 * once)


def test_only_planted_feet_pay_for_sliding():
    speed = walk()[:, LEFT_Z].diff().abs()
    planted = (speed < speed.mean() / 2).float().mean().item()  # of the time, for each ankle
    sliding = losses(shifted(ROOT_STEP.stop - 1, 0.4 / FPS), planted_weight=1)
    assert 0 < planted < 0.5 and sliding["planted"] == pytest.approx(0.4 * planted * 2 / 8, rel=1e-3)


def test_a_swap_must_show_the_donors_class_unless_alpha_weakens_it():
    def critic(swapped):
        stooped = (swapped[:, 0, HEAD_Z] > 0).float()
        return 2 * torch.stack([1 - stooped, stooped], dim=1)

    options = {"critic": critic, "class_weight": 1}
    assert losses(**options)["swap_class"] == pytest.approx(np.log1p(np.exp(-2)), rel=1e-4)
    assert losses(lambda swapped: swapped.flip(0), **options)["swap_class"] == pytest.approx(np.log1p(np.exp(2)))
    assert losses(lambda swapped: swapped.flip(0), alpha=0.9, **options)["swap_class"] == 0
