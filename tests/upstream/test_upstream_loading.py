"""The loader, on files made to upstream's schema."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import gaitgen_ext as gg

VQ = "vq/model/net_best_fid.tar"
SIZES = {"tokenizer": {"width": 16, "code_dim": 8, "codes": 20, "layers": 3}}


def edit(file, change):
    checkpoint = torch.load(file)
    change(next(iter(checkpoint.values())))
    torch.save(checkpoint, file)


@pytest.fixture
def no_clip(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)


@pytest.mark.parametrize(("release", "model", "fps"), [(False, "momask", 20), (True, "gaitgen", 25)])
def test_any_folder_opens_all_stages(checkpoints, prompts, monkeypatch, release, model, fps):
    root = checkpoints(release)
    monkeypatch.chdir(root / "trans")
    runs = [gg.load(folder) for folder in (root, root / "vq", root / "trans", root / "res", ".")]
    assert prompts == []
    assert (runs[0].name, runs[0].fps, runs[0].hip_order) == (model, fps, "upstream")
    first, *others = (run.generate(run.labels.names[-1], seconds=2)[0] for run in runs)
    assert first.joints.shape == (2 * fps, 22, 3)
    assert all(np.array_equal(first.features, other.features) for other in others)


def test_the_release_has_the_updrs_prompts(checkpoints, prompts):
    run = gg.load(checkpoints(release=True))
    run.generate(2)
    run.generate(3)
    assert prompts == ["zero", "one", "two", "three"]
    with pytest.raises(gg.GaitError, match="unknown label"):
        run.generate("a person limps")


def test_momask_takes_any_prompt(checkpoints, prompts, cli, tmp_path):
    root = checkpoints()
    run = gg.load(root)
    pending = run.sample(["a person limps"], [80])
    hop, again, limp = *run.generate("a person hops"), *run.generate("a person limps"), *pending
    assert np.array_equal(limp.features, again.features) and not np.array_equal(limp.features, hop.features)
    assert cli("generate", root, "--label", "a person hops", "--out", tmp_path / "walks")[0] == 0
    (saved,) = gg.load_dataset(tmp_path / "walks")
    assert saved.label == "a person hops" and np.array_equal(saved.features, hop.features)


def test_the_release_s_single_stream_opens_as_momask_with_updrs(checkpoints, prompts):
    root = checkpoints()
    (root / "vq/opt.txt").write_text("down_t: 2\ndisentangled: False\nconditional: False")
    edit(root / VQ, lambda state: state.update({"classifier.bias": torch.ones(4), "cls_selfatt.x": torch.ones(1)}))
    run = gg.load(root)
    assert (run.name, run.fps, run.generate(3)[0].label) == ("momask", 25, "3")


def test_labels_and_rate_can_be_stated(checkpoints, prompts):
    run = gg.load(checkpoints(), overrides={"upstream.labels": "gist", "upstream.fps": 30})
    assert len(run.generate("lurch", seconds=2)[0].features) == 60
    assert prompts == list(gg.LabelSet.load("gist").classes.values())


def test_a_tokenizer_alone_encodes_and_mixes_without_clip(checkpoints, no_clip, cohort):
    root = checkpoints(release=True)
    with pytest.raises(gg.GaitError, match="needs CLIP to generate") as refusal:
        gg.load(root).generate(1)
    assert "--conditioner" not in str(refusal.value)
    for name in ("trans", "res"):
        shutil.rmtree(root / name)
    run, walk = gg.load(root / "vq"), replace(cohort[-1], fps=25)
    assert run.encode(walk).tokens["pathology"].shape[1] == 3
    assert run.mix(walk, walk).features.shape == walk.features.shape
    with pytest.raises(gg.GaitError, match="no mask transformer that was trained on vq"):
        run.generate(1)


def test_several_transformers_are_not_guessed_between(checkpoints, prompts):
    root = checkpoints()
    shutil.copytree(root / "res", root / "res2")
    edit(root / "res2/model/net_best_fid.tar", lambda state: state["quant_emb.bias"].fill_(7))
    with pytest.raises(gg.GaitError, match=r"several residual transformers \(res, res2\).*upstream.residual"):
        gg.load(root / "trans").generate("walk")
    for run in (gg.load(root / "res2"), gg.load(root / "trans", overrides={"upstream.residual": "res2"})):
        assert run.generate("walk") and (run.model.residual.layer.bias == 7).all()
    shutil.copytree(root / "vq", root / "vq2")
    with pytest.raises(gg.GaitError, match="holds vq, vq2"):
        gg.load(root)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


FAULTS = {
    "must lie beside it": lambda root: shutil.rmtree(root / "vq"),
    "std.npy: there is no such file": lambda root: (root / "vq/meta/std.npy").unlink(),
    r"\(251,\); only models of the 263": lambda root: np.save(root / "vq/meta/mean.npy", np.zeros(251)),
    "holds neither": lambda root: (root / VQ).unlink(),
    "net_best_fid.tar: it cannot be read": lambda root: (root / VQ).write_bytes((root / VQ).read_bytes()[:5000]),
    "could run code": lambda root: torch.save({"vq_model": Touch(root / "ran")}, root / VQ),
    "vq_act": lambda root: (root / "vq/opt.txt").write_text("down_t: 2\nvq_act: gelu"),
    "has no decoder.4.bias": lambda root: edit(root / VQ, lambda state: state.pop("decoder.model.4.bias")),
    "variant.*label_projector": lambda root: edit(root / VQ, lambda s: s.update({"label_projector.0": torch.ones(1)})),
    "NaN": lambda root: edit(root / VQ, lambda state: state["decoder.model.4.bias"].fill_(np.nan)),
    "the limit": lambda root: edit(root / VQ, lambda state: state.update(vast=torch.zeros(1).expand(2**20, 2**20))),
    "share_weight": lambda root: edit(root / "res/model/net_best_fid.tar", lambda s: s.pop("token_embed_weight_")),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named(checkpoints, cause):
    root = checkpoints()
    FAULTS[cause](root)
    with pytest.raises(gg.GaitError, match=cause):
        gg.load(root / "res")
    assert not (root / "ran").exists()


@pytest.mark.parametrize("model", ["momask", "gaitgen"])
def test_momask_warm_starts_both_models_without_clip(checkpoints, no_clip, cohort, tmp_path, caplog, model):
    root, stages = checkpoints(), ["pretrain"] * (model == "gaitgen") + ["tokenizer", "mask", "residual"]
    transformer = {"width": 12, "heads": 2, "layers": 1, "feed_forward": 20}
    settings = SIZES | {"mask": transformer, "residual": transformer}
    settings |= {"stages": {name: {"batch": 4, "lr": 1e-7} for name in stages}}
    with caplog.at_level("INFO", "gaitgen_ext"):
        run = gg.train(
            cohort, tmp_path / "run", model, "paper", conditioner="table", steps=1, overrides=settings, init=root
        )
    assert "tokenizer.encoder (32 of 32)" in caplog.text and "tokenizer.decoder (34 of 34)" in caplog.text
    source, own = gg.load(root).model.state_dict(), run.model.state_dict()
    for name in ("tokenizer.encoder.0.weight", "tokenizer.decoder.6.weight", "mask.trunk.blocks.0.qkv.weight"):
        torch.testing.assert_close(own[name], source[name], atol=1e-4, rtol=0)
    moved = (own["tokenizer.quantizer.codes"] - source["tokenizer.quantizer.codes"]).norm(dim=-1)
    assert moved.median() < 0.01, "the first steps must not replace the codes"
    assert (run.hip_order, run.std[0]) == ("upstream", 0.5)
    assert gg.load(tmp_path / "run").generate("1")


def test_a_warm_start_keeps_the_new_run_s_prompt_vectors(checkpoints, prompts, cohort, tmp_path):
    small = {"width": 12, "heads": 2, "layers": 1, "feed_forward": 20}
    settings = SIZES | {"mask": small, "residual": small, "stages": {"pretrain": None, "tokenizer": {"batch": 4}}}
    start = checkpoints(release=True)
    run = gg.train(cohort, tmp_path / "run", "gaitgen", "paper", steps=1, overrides=settings, init=start)
    assert run.model.mask.conditioner.vectors.std() > 0.5
