"""Our models against upstream's own code, on checkpoints that it wrote.

Each test runs on stored results of that code and, where a checkout is named, on fresh ones.
GAITGEN_PARITY_SIZES=published makes the fresh ones at the published sizes.

Three deliberate differences are stepped around. The release's geodesic loss reads normalised rotations, so the
statistics here leave rotations as they are. MoMask's sampling grid includes t = 1, and its residual transformer can
draw the pad id, so it is given the paper's grid and no pad id. Both sides get the same random text vectors.
"""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import gaitgen_ext as gg
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import Step
from gaitgen_ext.nn.conditioners import ClipConditioner
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.token_model import TokenBatch
from gaitgen_ext.nn.vocabulary import FREE, SEPARATOR

SIZES = os.environ.get("GAITGEN_PARITY_SIZES", "small")
SETTINGS = {"precision": "fp32", "upstream.labels": "updrs", "sampler.top_k": 1, "sampler.residual_top_k": 1}


@pytest.fixture(scope="module")
def oracle(checkout, tmp_path_factory):
    done = {}

    def ask(source):
        if source not in done:
            (kind, project), out = source.split(), tmp_path_factory.mktemp("oracle")
            if kind == "stored":
                with tarfile.open(Path(__file__).parents[1] / "fixtures" / "parity" / f"{project}.tar.xz") as packed:
                    packed.extractall(out, filter="data")
            else:
                command = [sys.executable, Path(__file__).with_name("oracle.py"), out, SIZES]
                folder = checkout(f"GAITGEN_{project.upper()}")
                result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                assert result.returncode == 0, result.stderr
            done[source] = SimpleNamespace(root=next(out.glob("*/vq")).parent, **torch.load(out / "results.pt"))
        return done[source]

    return ask


@pytest.fixture(params=["stored momask", "stored release", "fresh momask", "fresh release"])
def theirs(request, oracle):
    return oracle(request.param)


@pytest.fixture
def run(theirs, monkeypatch):
    """Their checkpoints, with the vectors that stood in for CLIP's."""
    monkeypatch.setattr(ClipConditioner, "embed", lambda *_: theirs.vectors[:, None].repeat(1, 2, 1))
    run = gg.load(theirs.root / "t2m", "cpu", SETTINGS)
    run.sample([], [])
    return run


def walks_of(theirs, run, whole=False):
    features = theirs.normalised.numpy() * run.std + run.mean
    lengths = [None if whole else 4 * len(tokens["motion"]) for tokens in theirs.tokens]
    return [
        gg.Walk("walk", own[:frames], run.fps, str(int(label)), hip_order="upstream")
        for own, frames, label in zip(features, lengths, theirs.labels, strict=True)
    ]


def agree(ours, wanted, within=1e-4):
    assert wanted.std() > 100 * within, "the reference is too flat to tell anything"
    torch.testing.assert_close(torch.as_tensor(ours), wanted, atol=within, rtol=0)


def test_tokens_are_equal(theirs, run):
    for latents, tokens in zip(run.encode_all(walks_of(theirs, run)), theirs.tokens, strict=True):
        assert latents.tokens.keys() == tokens.keys()
        for stream, ids in tokens.items():
            assert len(ids.unique()) > 5
            np.testing.assert_array_equal(latents.tokens[stream], ids)


def test_reconstructions_agree(theirs, run):
    for walk, wanted in zip(run.decode_all(run.encode_all(walks_of(theirs, run))), theirs.rebuilt, strict=True):
        agree(((walk.features - run.mean) / run.std)[:, theirs.columns], wanted)


@pytest.mark.parametrize("guidance", [1, 4])
@torch.no_grad()
def test_mask_logits_agree(theirs, run, guidance):
    walks = [
        {stream: ids.masked_fill(hidden[stream][:, None], FREE).numpy() for stream, ids in tokens.items()}
        for tokens, hidden in zip(theirs.tokens, theirs.hidden, strict=True)
    ]
    sequences = run.model.vocabulary.join(walks)
    rows = torch.from_numpy(np.flatnonzero(sequences.stream != SEPARATOR))
    ids, stream = torch.from_numpy(sequences.ids[:, 0]), torch.from_numpy(sequences.stream)[rows]
    packing = Packing(sequences.lengths, run.model.device)
    logits = run.model.mask.logits(ids, packing, torch.eye(4)[theirs.labels], rows, stream, guidance)
    for index, wanted in enumerate(theirs.mask[guidance]):
        agree(logits[stream == index, : wanted.shape[1]], wanted)


@pytest.mark.parametrize("guidance", [1, 4])
@torch.no_grad()
def test_residual_logits_agree(theirs, run, guidance):
    sequences = run.model.vocabulary.join([{s: ids.numpy() for s, ids in walk.items()} for walk in theirs.tokens])
    residual = run.model.residual
    for layer in range(1, 6):
        x = sum(residual.tables()[earlier, sequences.ids[:, earlier]] for earlier in range(layer))
        logits = residual.logits(x, sequences, torch.eye(4)[theirs.labels], layer, guidance)
        for ours, wanted in zip(logits, theirs.residual[guidance, layer], strict=True):
            agree(ours, wanted)


@pytest.mark.parametrize("theirs", ["stored momask", "fresh momask"], indirect=True)
def test_greedy_generation_agrees(theirs, run):
    walks = run.sample(theirs.labels.tolist(), [len(features) for features in theirs.generated])
    for walk, wanted in zip(walks, theirs.generated, strict=True):
        agree(((walk.features - run.mean) / run.std)[:, theirs.columns], wanted)


def test_tokenizer_loss_and_gradients_agree(theirs, run, tmp_path):
    walks, tokenizer = walks_of(theirs, run, whole=True), run.model.tokenizer
    corpus = Corpus(walks, run.labels.model_copy(update={"mirror": False}), "upstream", tmp_path)
    corpus.normalise(run.mean, run.std)
    corpus.windows = lambda *_: (np.arange(len(walks)), np.zeros(len(walks), int), 64)
    step = Step(np.random.default_rng(0), len(walks), slice(0, len(walks)), 0)
    loss = sum(tokenizer.loss(corpus, step).values())
    loss.backward()
    assert loss.item() == pytest.approx(theirs.loss.item(), abs=1e-4)
    gradients = gg.load(theirs.root / "gradients", "cpu").model.tokenizer.state_dict()
    # Among millions of ReLU inputs, rounding changes the sign of one or two, and with it the gradients before them.
    within = 1e-3 if SIZES == "small" else 1e-2
    for name, weight in tokenizer.named_parameters():
        assert (weight.grad - gradients[name]).norm() < within * gradients[name].norm(), name


def batch_of(theirs, run, rng):
    sequences = run.model.vocabulary.join([{s: ids.numpy() for s, ids in walk.items()} for walk in theirs.tokens])
    return TokenBatch(sequences, np.eye(4, dtype=np.float32)[theirs.labels], slice(0, 4), rng)


def test_the_mask_transformers_loss_agrees(theirs, run, monkeypatch):
    """Our random numbers are set so that the tokens are scored, replaced and masked as theirs were."""
    batch, inputs = batch_of(theirs, run, np.random.default_rng(0)), theirs.mask_batch["inputs"].numpy()
    scored = np.zeros(len(inputs), bool)
    for index, own in enumerate(theirs.mask_batch["scored"]):
        scored[batch.sequences.stream == index] = own
    masked = inputs == run.model.vocabulary.mask
    assert masked.any() and (scored & ~masked).any() and not scored.all()
    noise = SimpleNamespace(t=0, choose=lambda _: scored, uniform=masked.astype(float), random_ids=inputs)
    monkeypatch.setattr("gaitgen_ext.nn.mask_transformer.Noise", lambda *_: noise)
    assert sum(run.model.mask.losses(batch).values()).item() == pytest.approx(theirs.mask_batch["loss"], abs=1e-4)


def test_the_residual_transformers_loss_agrees(theirs, run):
    """Both sides choose each walk's layer from the same uniform number."""
    batch = batch_of(theirs, run, SimpleNamespace(random=lambda _: theirs.residual_batch["uniform"].numpy()))
    assert run.model.residual.losses(batch)["tokens"].item() == pytest.approx(theirs.residual_batch["loss"], abs=1e-4)


def test_codebook_updates_agree(theirs):
    nearest = {"tokenizer.code_temperature": 0, "tokenizer.layer_dropout": 0}
    for stream, quantizer in gg.load(theirs.root / "vq", "cpu", nearest).model.tokenizer.quantizers.items():
        assert (quantizer.codes - theirs.updated[stream]).abs().max() > 1e-3
        quantizer.train()(theirs.latents[stream].transpose(1, 2), np.random.default_rng(0))
        agree(quantizer.codes, theirs.updated[stream], 1e-5)
