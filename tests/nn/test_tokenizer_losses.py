"""The tokenizers' batches and losses: the direction and size of each effect."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import gaitgen_ext as gg
from gaitgen_ext.core.settings import read_mapping, shipped
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.models.base import DataSpec, Step
from gaitgen_ext.models.registry import build_model, load_config
from gaitgen_ext.models.tokenizer import HealthyDropout, Reconstruction, TokenizerConfig, draw_windows
from gaitgen_ext.motion.features import POSE, POSITIONS, ROOT_STEP, WIDTH, YAW
from gaitgen_ext.motion.skeleton import JOINT

LABELS = gg.LabelSet(classes=["0", "3"], healthy="0", mirror=False)
SPEC = DataSpec(LABELS, 25, np.linspace(-0.1, 0.1, WIDTH, dtype="f"), np.linspace(0.1, 0.5, WIDTH, dtype="f"))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Nine healthy walks and one impaired one, all equally long."""
    walks = [Take(frames=40, phase=n / 10).walk(0 if n else 3, f"w{n}") for n in range(10)]
    return Corpus(walks, LABELS, "corrected", tmp_path_factory.mktemp("corpus"))


def step(batch, balance=0):
    return Step(np.random.default_rng(0), batch, slice(0, batch), balance)


def terms(change, **weights):
    """The losses of a simulated walk to which `change` is done in metres, and the two walks' joints."""
    true = Take(frames=40).walk(0, "walk")
    features = true.features.copy()
    change(features)
    pair = (torch.tensor((one - SPEC.mean) / SPEC.std)[None] for one in (features, true.features))
    found = Reconstruction(TokenizerConfig(**weights), SPEC)(*pair)
    return {name: term.item() for name, term in found.items()}, gg.Walk("w", features, 25).joints, true.joints


def add(columns, by):
    return lambda features: np.add(features[:, columns], by, out=features[:, columns])


def column(joint, axis):
    start = POSITIONS.start + 3 * (JOINT[joint] - 1) + axis
    return slice(start, start + 1)


@pytest.mark.parametrize("change", [add(column("head", 2), 0.21), add(YAW, 0.01), add(slice(3, 4), 0.05)])
def test_the_joint_loss_is_the_distance_between_the_recovered_joints(change):
    found, ours, true = terms(change, joint_weight=10)
    distance = np.linalg.norm((ours - ours[:, :1]) - (true - true[:, :1]), axis=2)[:, 1:].mean()
    assert distance > 0.005 and found["joints"] == pytest.approx(10 * distance, abs=2e-3)


def test_the_foot_loss_is_the_speed_at_which_the_feet_slide():
    sliding = add(slice(ROOT_STEP.start, ROOT_STEP.stop), 0.2 / SPEC.fps)
    assert terms(sliding, foot_weight=3)[0]["feet"] == pytest.approx(3 * 0.2, rel=1e-3)
    for joint, counted in [("left_foot", 1), ("right_ankle", 1), ("spine3", 0), ("left_knee", 0)]:
        drifting = add(column(joint, 2), np.arange(40, dtype="f")[:, None] * 0.8 / SPEC.fps)
        assert terms(drifting, foot_weight=1)[0]["feet"] == pytest.approx(counted * 0.8 / 8, abs=1e-4)
    assert terms(add(column("left_foot", 2), 0.1), foot_weight=1)[0]["feet"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(("balance", "impaired"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_balance_moves_a_scarce_class_from_its_own_share_to_an_equal_one(corpus, balance, impaired):
    config = TokenizerConfig(window=4, features="pose")
    corpus.normalise(SPEC.mean[POSE], SPEC.std[POSE])
    labels = draw_windows(corpus, step(3000, balance), config, torch.nn.Linear(1, 1)).labels
    assert labels[:, 1].mean().item() == pytest.approx(impaired, abs=0.025)


def test_posture_noise_shifts_the_joints_by_its_size_in_metres_and_only_in_training(corpus):
    corpus.normalise(SPEC.mean, SPEC.std)

    def metres(noise, training):
        config = TokenizerConfig(window=4, posture_noise=noise)
        return (
            draw_windows(corpus, step(2000), config, torch.nn.Linear(1, 1).train(training)).features.numpy() * SPEC.std
        )

    shift = metres(0.01, True) - metres(0, True)
    assert np.ptp(shift, axis=1).max() < 1e-5 and not np.delete(shift, POSITIONS, axis=2).any()
    assert shift[:, 0, POSITIONS].std(axis=1).mean() == pytest.approx(0.01, rel=0.07)
    assert shift[..., POSITIONS].mean() == pytest.approx(0, abs=2e-4)
    np.testing.assert_array_equal(metres(0.01, False), metres(0, False))


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_healthy_dropout_silences_healthy_walks_at_its_rate(rate):
    dropout, labels = HealthyDropout(rate, SPEC), torch.eye(2).repeat(2000, 1)
    assert dropout(labels, step(4000)).view(-1, 2).mean(dim=0).tolist() == pytest.approx([1 - rate, 1], abs=0.03)
    assert dropout.eval()(labels[:2]).flatten().tolist() == [rate == 0, 1]


def paper_tokenizer(corpus, changes):
    changes = {"conditioner": {"dim": 4, "words": 1}, "tokenizer.layers": 1, **changes}
    tokenizer = build_model(load_config("gaitgen", "tiny", changes), SPEC).tokenizer
    corpus.normalise(SPEC.mean[: tokenizer.config.columns], SPEC.std[: tokenizer.config.columns])
    tokenizer.loss(corpus, step(32, 1))  # fills the codebooks
    return tokenizer.eval()


@pytest.mark.parametrize(
    ("head", "encoder", "sign"), [("classifier", "pathology_encoder", 1), ("adversary", "encoder", -1)]
)
def test_the_pathology_encoder_helps_its_head_and_the_motion_encoder_fights_its_own(corpus, head, encoder, sign):
    tokenizer = paper_tokenizer(corpus, {f"tokenizer.{head}_weight": 0.5, "tokenizer.healthy_dropout": 0})
    x, y, *_ = draw_windows(corpus, step(32, 1), tokenizer.config, tokenizer)
    latents = {"classifier": tokenizer.pathology_quantizer(tokenizer.encode_pathology(x, y))}
    latents["adversary"] = tokenizer.quantizer(tokenizer.encoder(x))
    plain = 0.5 * F.cross_entropy(getattr(tokenizer, head)(latents[head].latent), y)
    weights = getattr(tokenizer, head).out.weight, getattr(tokenizer, encoder)[0].weight
    ours, wanted = (torch.autograd.grad(loss, weights) for loss in (tokenizer.loss(corpus, step(32, 1))[head], plain))
    assert wanted[1].abs().max() > 1e-6
    torch.testing.assert_close(ours, (wanted[0], sign * wanted[1]), atol=1e-8, rtol=1e-4)


def test_without_the_label_nothing_in_the_latents_depends_on_it(corpus):
    def latents(changes, label):
        tokenizer, labels = paper_tokenizer(corpus, changes), torch.eye(2)[[label]]
        tokens = tokenizer.tokenize(torch.tensor(corpus.read(0))[None], labels, blind=False)
        return torch.cat(list(tokenizer.embed(tokens, labels, blind=False).values()))

    without = read_mapping(shipped("ablations") / "condition.yaml")["variants"]["without the label"]
    assert torch.equal(latents(without, 0), latents(without, 1)) and not torch.equal(latents({}, 0), latents({}, 1))
