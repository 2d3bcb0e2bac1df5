import numpy as np
import pytest
import torch

from gaitgen_ext.models.mmm import MmmTransformer
from gaitgen_ext.nn.conditioners import ConditionerConfig, TableConditioner
from gaitgen_ext.nn.fast.int8 import has_int8
from gaitgen_ext.nn.fast.kv_cache import KVCache
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.mask_transformer import MaskConfig, MaskTransformer, Noise
from gaitgen_ext.nn.residual_transformer import ResidualConfig, ResidualTransformer
from gaitgen_ext.nn.sampling import SamplerConfig, draw
from gaitgen_ext.nn.token_model import TokenBatch
from gaitgen_ext.nn.vocabulary import FREE, SEPARATOR, Vocabulary

CPU = torch.device("cpu")
VOCABULARY = Vocabulary({"motion": 200, "pathology": 100}, has_separator=True)
SIZES = {"width": 16, "layers": 1, "heads": 2, "feed_forward": 16}


def build(device, residual=False, kind=MaskTransformer, **changes):
    conditioner = TableConditioner(ConditionerConfig(dim=8, words=1), 3)
    if residual:
        model = ResidualTransformer(ResidualConfig(**SIZES | changes), VOCABULARY, 4, 8, conditioner)
    else:
        model = kind(MaskConfig(**SIZES | changes), VOCABULARY, 8, conditioner)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return model.to(device).eval()


def walks(lengths, free=0.0):
    rng = np.random.default_rng(0)

    def stream(length, size):
        return np.where(rng.random((length, 1)) < free, FREE, rng.integers(size, size=(length, 4)))

    return VOCABULARY.join([{name: stream(n, size) for name, size in VOCABULARY.sizes.items()} for n in lengths])


@pytest.mark.parametrize(("top_k", "wanted"), [(None, [0.1, 0, 0.4, 0.2, 0.3]), (2, [0, 0, 4 / 7, 0, 3 / 7])])
def test_draws_follow_the_softmax(device, top_k, wanted):
    logits = torch.tensor([0.1, 0, 0.4, 0.2, 0.3], device=device).log().expand(7000, -1) + 5
    shares = draw(logits, torch.arange(7000, device=device) / 7000, top_k).bincount(minlength=5) / 7000
    assert shares.tolist() == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("top_k", [None, 4])
def test_an_impossible_token_is_never_drawn(device, top_k):
    logits = torch.tensor([-np.inf, 0, 0, -np.inf, -np.inf], device=device).expand(2, -1)
    assert set(draw(logits, torch.tensor([0, 1 - 2**-24], device=device), top_k).tolist()) == {1, 2}


@pytest.mark.parametrize(
    ("schedule", "free", "wanted"),
    [
        ("cosine", 100, [100, 92, 71, 38]),
        ("linear", 100, [100, 75, 50, 25]),
        ("linear", 1, [1, 1, 1, 1]),
        ("cosine", 0, [0, 0, 0, 0]),
        ("by_length", 49, [49, 45, 34, 18]),
        ("by_length", 24, [24, 16, 1, 1]),
    ],
)
def test_schedules(schedule, free, wanted):
    assert SamplerConfig(steps=4, schedule=schedule).masked(np.array([free]))[:, 0].tolist() == wanted


def naive_sample(model, ids, stream, label, uniform, sampler):
    """One walk, a step and a token at a time, with guidance from two separate passes."""
    packing, rows, free = Packing(np.array([len(ids)]), CPU), torch.arange(len(ids)), ids == VOCABULARY.mask
    ids, confidence = ids.clone(), dict.fromkeys(rows[free].tolist(), 0)
    for step, count in enumerate(sampler.masked(np.array([len(confidence)]))[:, 0]):
        chosen, refreshes = sorted(confidence, key=confidence.get)[:count], step in (0, *(sampler.refresh_at or [step]))
        ids[chosen], confidence = VOCABULARY.mask, {} if refreshes else confidence
        told, untold = (model.logits(ids, packing, weights[None], rows, stream, 1) for weights in (label, 0 * label))
        scale = sampler.guidance if sampler.guided_steps is None or step < sampler.guided_steps else 1
        for row in chosen:
            logits = (untold[row] + scale * (told[row] - untold[row]))[: [*VOCABULARY.sizes.values()][stream[row]]]
            token = draw(logits[None] / sampler.temperature, uniform[step, 0, [row]], sampler.top_k)[0]
            ids[row] = token + VOCABULARY.offsets[stream[row]]
            gumbel = -(-uniform[step, 1, row].log()).log()
            if refreshes:
                confidence[row] = logits.log_softmax(dim=0)[token] + sampler.order_noise * gumbel
    return ids


@pytest.mark.parametrize(
    ("lengths", "classes", "free"),
    [([3, 9, 5], [0, 1, 0], 1), ([4, 4], [0, 1], 1), ([4, 4], [2, 2], 1), ([8, 8], [1, 1], 0.5)],
)
@pytest.mark.parametrize(
    "options",
    [
        {"top_k": 9, "temperature": 0.7},
        {"guided_steps": 3, "order_noise": 2},
        {"refresh_at": (3, 6)},
        {"refresh_at": (0,), "guided_steps": 5, "order_noise": 2},
    ],
)
@torch.no_grad()
def test_the_sampler_is_the_naive_loop(device, lengths, classes, free, options):
    """With one block a token's key and value do not depend on the other tokens, so keeping them is exact."""
    model, sequences, sampler = build(CPU), walks(lengths, free), SamplerConfig(**options)
    labels, uniform, cuts = torch.eye(3)[classes], torch.rand(10, 2, len(sequences.ids)), sequences.lengths.tolist()
    ids, streams = (torch.tensor(array).split(cuts) for array in (sequences.ids[:, 0], sequences.stream))
    each = zip(ids, streams, labels, uniform.split(cuts, dim=2), strict=True)
    wanted = torch.cat([naive_sample(model, *walk, sampler) for walk in each])
    assert torch.equal(model.to(device).sample(sequences, labels.to(device), uniform.to(device), sampler).cpu(), wanted)


@pytest.mark.parametrize("changes", [{}, {"positions": "rotary", "norm": "pre"}, {"cross_layers": 1}])
@pytest.mark.parametrize("scale", [1, 3])
@torch.no_grad()
def test_a_few_rows_alone_get_the_logits_of_a_whole_pass(device, changes, scale):
    model, sequences, cache = build(device, layers=3, **changes), walks([3, 9, 5], free=0.5), KVCache()
    ids, stream = put(sequences.ids[:, 0], device), put(sequences.stream, device)
    given = ids, Packing(sequences.lengths, device), torch.eye(3, device=device)
    few = torch.tensor([5, 1, 26, 36, 30], device=device)
    wanted = model.logits(*given, few, stream[few], scale)
    model.logits(*given, few[:1], stream[few[:1]], 3, cache)
    cache.counts = np.array([2, 0, 3])
    torch.testing.assert_close(model.logits(*given, few, stream[few], scale, cache), wanted, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_steps_that_do_not_refresh_run_each_token_at_most_twice():
    model, sequences, seen = build(CPU, layers=2), walks([30, 40], free=1), []
    model.trunk.blocks[0].register_forward_hook(lambda _, inputs, output: seen.append(len(output)))
    sampler = SamplerConfig(refresh_at=(), guidance=1)
    ids = model.sample(sequences, torch.eye(3)[:2], torch.rand(10, 2, len(sequences.ids)), sampler)
    assert len(seen) == 10 and seen[0] == 144 and 140 < sum(seen[1:]) < 2 * 140
    assert VOCABULARY.mask not in ids


@torch.no_grad()
def test_residual_sampling_fills_only_free_tokens_with_their_streams_codes(device):
    sequences, given = walks([5, 8], free=0.5), walks([5, 8])
    first, uniform = put(given.ids[:, 0], device), torch.rand(3, len(given.ids), device=device)
    ids = build(device, residual=True).sample(
        sequences, first, torch.eye(3, device=device)[:2], uniform, SamplerConfig()
    )
    ids, kept, real = ids.cpu().numpy(), sequences.ids != VOCABULARY.mask, sequences.stream != SEPARATOR
    assert (ids[kept] == sequences.ids[kept]).all()
    assert (np.searchsorted(VOCABULARY.offsets, ids[real], "right") - 1 == sequences.stream[real, None]).all()


@pytest.mark.skipif(not has_int8(CPU), reason="this processor has no int8 kernels")
@pytest.mark.parametrize("bf16", [False, True])
@torch.no_grad()
def test_int8_mostly_draws_the_same_tokens(bf16):
    model, sequences = build(CPU), walks([60, 70, 80], free=1)
    uniform, plain = torch.rand(1, 2, len(sequences.ids)), SamplerConfig(steps=1, guidance=1)
    wanted = model.sample(sequences, torch.eye(3), uniform, plain)
    with torch.autocast("cpu", enabled=bf16):
        ids = model.sample(sequences, torch.eye(3), uniform, plain.model_copy(update={"int8": True}))
    assert 0.6 < (ids == wanted).float().mean() < 1


@pytest.mark.parametrize("replace", [0.08, 0.1])
def test_momask_corruption_rates(replace):
    sequences = walks([30] * 3000)
    inputs, weights = build(CPU, replace=replace).corrupt(
        sequences, Noise(sequences, VOCABULARY, np.random.default_rng(1))
    )
    real, chosen, masked = sequences.stream != SEPARATOR, weights > 0, inputs == VOCABULARY.mask
    replaced = ~masked & (inputs != sequences.ids[:, 0])
    assert not (chosen & ~real).any() and not (masked | replaced)[~chosen].any()
    assert chosen.reshape(3000, -1).any(axis=1).all()
    assert chosen[real].mean() == pytest.approx(2 / np.pi, abs=0.015)
    assert replaced[chosen].mean() == pytest.approx(replace, abs=0.004)
    assert masked[chosen].mean() == pytest.approx(0.88 * (1 - replace), abs=0.004)
    assert ((inputs >= 200) == (sequences.stream == 1))[replaced].all()
    assert np.bincount(sequences.stream[real], weights[real]) == pytest.approx([1, 1])


def test_mmm_corruption_rates():
    sequences = walks([20, 40] * 1000)
    noise = Noise(sequences, VOCABULARY, np.random.default_rng(1))
    inputs, weights = build(CPU, kind=MmmTransformer, replace=0.5).corrupt(sequences, noise)
    real, masked, owner = (
        sequences.stream != SEPARATOR,
        inputs == VOCABULARY.mask,
        Packing(sequences.lengths, CPU).owner,
    )
    shares = np.bincount(owner, masked) / np.bincount(owner, real)
    assert np.quantile(shares, [0, 0.5, 1]) == pytest.approx([0.5, 0.75, 1], abs=0.02)
    assert (inputs != sequences.ids[:, 0])[real & ~masked].mean() == pytest.approx(0.5, abs=0.015)
    assert np.bincount(owner, weights) == pytest.approx(1 / 2000)


@pytest.mark.parametrize("frozen", [False, True])
@torch.no_grad()
def test_the_residual_loss_scores_the_logits_that_sampling_uses(device, frozen):
    model = build(device, residual=True, frozen_codes=frozen)
    model.take_codes([torch.randn(4, size, 8, device=device) for size in VOCABULARY.sizes.values()])
    sequences, labels = walks([7]), np.eye(3, dtype=np.float32)[:1]
    ids, by_layer = put(sequences.ids, device), []
    targets = [ids[sequences.stream == stream] - VOCABULARY.offsets[stream] for stream in range(2)]
    for layer in (1, 2, 3):
        x = sum(model.tables()[earlier, ids[:, earlier]] for earlier in range(layer))
        pairs = zip(model.logits(x, sequences, put(labels, device), layer, 1), targets, strict=True)
        by_layer.append(sum(torch.nn.functional.cross_entropy(a, b[:, layer]).item() for a, b in pairs) / 2)
    batch = TokenBatch(sequences, labels, slice(0, 1), np.random.default_rng(0))
    errors = abs(np.array([model.losses(batch)["tokens"].item() for _ in range(300)])[:, None] - by_layer)
    assert errors.min(axis=1).max() < 1e-4
    edges = 2 / np.pi * np.arccos([1, 0.75, 0.25, 0])
    assert np.bincount(errors.argmin(axis=1)) / 300 == pytest.approx(np.diff(edges), abs=0.09)


@pytest.mark.parametrize("code_lengths", [False, True])
def test_only_code_lengths_let_a_walk_prefer_the_shortest_of_codes_that_point_one_way(code_lengths):
    """The codes lie on a line, along which a dot product can only choose an end."""
    torch.manual_seed(0)
    model = build(CPU, residual=True, frozen_codes=True, code_lengths=code_lengths)
    torch.nn.init.zeros_(model.bias)  # which all walks share
    line = [torch.linspace(-1, 1, size)[:, None].expand(4, size, 8) for size in VOCABULARY.sizes.values()]
    model.take_codes(line)
    outputs = 10 * torch.randn(500, 8 + code_lengths)
    chosen = set(model._score([outputs], [1], 0).argmax(dim=1).tolist())
    assert bool(chosen & {99, 100}) == code_lengths and chosen >= {0, 199}
