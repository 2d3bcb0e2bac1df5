import json
import shutil
import socket
import string
import sys

import pytest
import torch

import gaitgen_ext as gg
from gaitgen_ext.nn import conditioners

CLIP = ["--conditioner", "clip"]


@pytest.fixture(autouse=True)
def forget_encoders():
    conditioners._load_encoder.cache_clear()


@pytest.fixture
def clip(tmp_path):
    """A whole CLIP, image half and all, tiny and random, with letters for tokens."""
    transformers = pytest.importorskip("transformers")
    tokens = [
        *string.ascii_lowercase,
        *(f"{c}</w>" for c in string.ascii_lowercase),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    sizes = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "projection_dim": 12,
    }
    text = {**sizes, "vocab_size": len(tokens), "bos_token_id": 0, "eos_token_id": 2, "pad_token_id": 1}  # as published
    config = transformers.CLIPConfig(text_config=text, vision_config={**sizes, "image_size": 32}, projection_dim=12)
    torch.manual_seed(0)
    transformers.CLIPModel(config).save_pretrained(folder := tmp_path / "clip")
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    return folder


def test_clips_vectors_are_stored_so_that_a_run_needs_no_encoder(clip, cli, command, small, tmp_path, monkeypatch):
    from transformers import AutoTokenizer, CLIPModel

    model, tokenizer = CLIPModel.from_pretrained(clip), AutoTokenizer.from_pretrained(clip)
    ids = [tokenizer(prompt, return_tensors="pt") for prompt in small.labels.classes.values()]
    wanted = torch.cat([model.text_projection(model.text_model(**one).pooler_output) for one in ids])
    assert cli(*command(tmp_path / "run", *CLIP, "--set", f"conditioner.encoder={clip}"))[0] == 0
    shutil.rmtree(clip)
    monkeypatch.setitem(sys.modules, "transformers", None)
    run = gg.load(tmp_path / "run", "cpu")
    for part in (run.model.mask, run.model.residual):
        torch.testing.assert_close(part.conditioner.vectors[:, 0], wanted, atol=1e-5, rtol=1e-4)
    assert run.generate(2)[0].joints.shape == (100, 22, 3)


@pytest.mark.parametrize("stated", [{}, {"projection_dim": 512}], ids=["omitted", "left at its default"])
def test_the_projections_size_is_the_whole_models(stated, clip):
    wanted = conditioners.ClipConditioner.embed(["a", "b"], str(clip))
    config = json.loads((clip / "config.json").read_text())
    del config["text_config"]["projection_dim"]
    config["text_config"] |= stated
    (clip / "config.json").write_text(json.dumps(config))
    conditioners._load_encoder.cache_clear()
    assert wanted.shape[2] == 12 and torch.equal(conditioners.ClipConditioner.embed(["a", "b"], str(clip)), wanted)


@pytest.mark.parametrize("lacking", ["weights", "tokenizer"])
def test_half_an_encoder_is_refused_rather_than_made_up(lacking, clip, refused, command, tmp_path):
    from safetensors.torch import save_file

    if lacking == "weights":
        save_file({"logit_scale": torch.zeros(())}, clip / "model.safetensors")
    else:
        for name in ("vocab.json", "merges.txt"):
            (clip / name).unlink()
    assert f"no {lacking}" in refused(*command(tmp_path / "run", *CLIP, "--set", f"conditioner.encoder={clip}"))


def test_classes_with_one_prompt_are_refused(clip, small, tmp_path):
    data = gg.write_dataset(tmp_path / "data", small, gg.LabelSet(classes={0: "a", 1: "b", 2: "c", 3: "C"}))
    with pytest.raises(gg.GaitError, match="cannot tell two classes"):
        gg.train(
            data, tmp_path / "run", preset="tiny", conditioner="clip", overrides={"conditioner.encoder": str(clip)}
        )


def test_without_the_extra_the_table_trains_and_clip_names_it(cli, refused, command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    message = refused(*command(tmp_path / "run", *CLIP))
    assert '[clip]"' in message and "--conditioner table" in message and not (tmp_path / "run").exists()
    assert cli(*command(tmp_path / "run"))[0] == 0
    assert cli("generate", tmp_path / "run", "--label", 1, "--out", tmp_path / "walks")[0] == 0


def go_offline(monkeypatch):
    """Returns the list that collects the attempts to reach a host."""
    attempts = []

    def fail(*address, **_):
        attempts.append(address)
        raise socket.gaierror("Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    return attempts


def test_a_cached_encoder_needs_no_network_and_a_missing_one_fails_at_once(clip, cli, refused, command, monkeypatch):
    attempts, cache = go_offline(monkeypatch), clip.parent / "cache"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    message = refused(*command(clip.parent / "run", *CLIP))
    assert "clip-vit-base-patch32" in message and "conditioner.encoder=FOLDER" in message
    assert len(attempts) <= 2  # the file, and the client's own settings

    model = cache / "models--openai--clip-vit-base-patch32"
    shutil.copytree(clip, model / "snapshots" / ("0" * 40))
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text("0" * 40)
    attempts.clear()
    assert cli(*command(clip.parent / "run", *CLIP))[0] == 0 and not attempts


def test_the_text_conditioner_knows_which_prompts_are_alike(small, tmp_path):
    prompts = ["a healthy gait", "normal healthy walking", "slow shuffling steps", "a person shuffles along slowly"]
    try:
        alone = conditioners.TextConditioner.embed(prompts[:1], None)
    except gg.GaitError as error:
        pytest.skip(f"all-MiniLM-L6-v2 cannot be had: {error}")
    data = gg.write_dataset(tmp_path / "data", small, gg.LabelSet(classes=dict(enumerate(prompts))))
    gg.train(data, tmp_path / "run", "mmm", "tiny", conditioner="text")
    vectors = gg.load(tmp_path / "run", "cpu").model.mask.conditioner.vectors[:, 0]
    torch.testing.assert_close(vectors[0], alone[0, 0], atol=1e-4, rtol=0)
    alike = torch.cosine_similarity(vectors[:, None], vectors, dim=2).fill_diagonal_(-1)
    assert alike.argmax(dim=1).tolist() == [1, 0, 3, 2]
