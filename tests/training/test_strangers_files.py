"""Runs and datasets that are damaged, hostile, old, or passed on to others."""

import json
import shutil
import socket
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import child_process as child
import numpy as np
import pytest
import yaml
from safetensors.numpy import save_file

import gaitgen_ext as gg
from gaitgen_ext.core.settings import merge
from gaitgen_ext.nn.conditioners import ClipConditioner
from gaitgen_ext.runs.store import read_notes, read_tensors, write_tensors

BOMB = "a0: &a0 {x: 1, y: 2}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12))


def edit(file, changes):
    content = merge((json.loads if file.suffix == ".json" else yaml.safe_load)(file.read_text()), changes)
    file.write_text(json.dumps(content) if file.suffix == ".json" else yaml.safe_dump(content))


def generate(run, *more):
    return ["generate", run, "--label", 1, "--out", run.parent / "out", "--device", "cpu", *more]


def poison(file):
    tensors = {name: tensor * np.nan if "decoder" in name else tensor for name, tensor in read_tensors(file).items()}
    write_tensors(file, tensors, read_notes(file))


def halve(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


@pytest.mark.parametrize(
    ("name", "damage", "said"),
    [
        ("model.safetensors", halve, "is damaged"),
        ("model.safetensors", poison, "holds NaN"),
        ("model.safetensors", lambda file: save_file({"a": np.zeros(1)}, file), "is damaged"),
        ("model.safetensors", lambda file: write_tensors(file, {}, {"finished": 3}), "finished"),
        ("model.safetensors", lambda file: write_tensors(file, {}, read_notes(file)), "does not fit"),
        ("run.json", halve, "cannot be parsed"),
        ("run.json", Path.unlink, "is not a run"),
        ("run.json", lambda file: edit(file, {"format_version": 2}), "has format 2"),
        ("run.json", lambda file: edit(file, {"info.mean": [0]}), "info.mean"),
        ("config.yaml", Path.unlink, "is missing"),
        ("config.yaml", lambda file: edit(file, {"base": "tiny"}), "unknown key 'base'"),
        ("config.yaml", lambda file: file.write_text("model: !!python/name:os.getcwd"), "cannot be parsed"),
    ],
)
def test_a_damaged_run_is_named(name, damage, said, copied_run, refused):
    damage(copied_run / name)
    message = refused(*generate(copied_run))
    assert name in message and said in message


def test_a_damaged_checkpoint_is_named_and_kept(command, refused, tmp_path):
    line = command(tmp_path, "--model", "momask")
    child.run(line, child.kill_in_save, "checkpoint.safetensors", 1, True)
    assert "has finished no stage yet" in refused(*generate(tmp_path))
    file = tmp_path / "checkpoint.safetensors"
    write_tensors(file, {}, read_notes(file))
    assert "checkpoint.safetensors does not fit" in refused(*line)
    halve(file)
    assert "checkpoint.safetensors is damaged" in refused(*line) and file.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_what_is_past_a_limit_is_refused_under_a_memory_cap(copied_run, command, small, tmp_path):
    def refusal(arguments):
        status, printed = child.run(arguments, child.cap_memory)
        assert status == 1 and printed.count("\n") == 1, printed
        return printed

    assert "limit is 200,000" in refusal(generate(copied_run, "--seconds", 1e9))
    assert "limit is 1,000,000" in refusal(generate(copied_run, "--count", 10**12))
    assert "stages.mask.batch" in refusal(command(tmp_path / "run", "--set", "stages.mask.batch=1000000000"))
    config = copied_run / "config.yaml"
    original = config.read_text()
    for changes, said in [
        ({"tokenizer.width": 10**9}, "weights in the config's model"),
        ({"tokenizer.codes": 10**12}, "weights in the config's model"),
        ({"conditioner.dim": 10**10}, "weights in the config's model"),
        ({"mask.layers": 10**9}, "tensors in the config's model"),
        ({"tokenizer.width": 12_000}, "out of memory"),
        ({"sampler.steps": 10**10}, "sampler.steps"),
        ({"tokenizer.dilations": [10**9]}, "tokenizer.dilations"),
    ]:
        edit(config, changes)
        assert said in refusal(generate(copied_run))
        config.write_text(original)
    for text in (BOMB, "model: &loop [*loop]"):
        config.write_text(text)
        assert "aliases" in refusal(generate(copied_run))
    data = shutil.copytree(small.root, tmp_path / "data")
    edit(data / "dataset.json", {"walks": {small.records[0].name: {"frames": 10**12}}})
    assert "200000" in refusal(command(tmp_path / "run", "--data", data))


def test_a_run_makes_us_load_nothing_that_it_names(copied_run, cohort, tmp_path, monkeypatch):
    edit(copied_run / "config.yaml", {"conditioner": {"name": "clip", "encoder": "stranger/model"}})
    monkeypatch.setattr(ClipConditioner, "embed", lambda *_: pytest.fail("the run's encoder was loaded"))
    assert len(gg.load(copied_run).generate(1)) == 1
    gg.train(cohort, tmp_path / "warm", preset="tiny", steps=1, init=copied_run)
    gg.train(cohort, tmp_path / "again", preset=copied_run / "config.yaml", steps=1, parts=["tokenizer"])
    edit(copied_run / "config.yaml", {"model": "os:system"})
    with pytest.raises(gg.GaitError, match="unknown model"):
        gg.load(copied_run)


def test_a_run_stands_alone_offline_and_names_no_person_path_or_host(cli, command, small, tmp_path, monkeypatch):
    for name in ("socket.socket.connect", "socket.getaddrinfo"):
        monkeypatch.setattr(name, lambda *_: pytest.fail("the network was used"))
    monkeypatch.setattr(socket, "gethostname", lambda: "ward-seven")
    walks = (replace(walk, name=f"patient-{walk.name}", participant=f"patient-{walk.participant}") for walk in small)
    data = gg.write_dataset(tmp_path / "clinic-share", walks, small.labels)
    assert cli(*command(tmp_path / "run", "--data", data.root))[0] == cli(*generate(tmp_path / "run"))[0] == 0
    for file in (file for name in ("run", "out") for file in (tmp_path / name).rglob("*") if file.is_file()):
        content = str(file.relative_to(tmp_path)).encode() + file.read_bytes()
        assert not any(word.encode() in content for word in ("patient-", "clinic-share", "ward-seven", tmp_path.name))
    assert len({(tmp_path / "run" / name).stat().st_mode for name in ("run.json", "model.safetensors")}) == 1

    shutil.rmtree(data.root)
    run = gg.load(shutil.move(tmp_path / "run", tmp_path / "moved"), "cpu")
    np.testing.assert_array_equal(run.generate(1)[0].features, gg.load_dataset(tmp_path / "out")[0].features)
    assert all(run.trained_on(record.participant) == (record.split == "train") for record in data.records)


@pytest.mark.parametrize(
    "archive", sorted((Path(__file__).parents[1] / "fixtures").glob("*.tar.xz")), ids=lambda p: p.name
)
def test_the_stored_formats_still_open(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    data, run, stored = (
        gg.load_dataset(tmp_path / "data"),
        gg.load(tmp_path / "run", "cpu"),
        np.load(tmp_path / "out.npz"),
    )
    assert [(walk.label, walk.split) for walk in data] == [("0", "train"), ("2", "train"), ("2", "test")]
    assert data.simulated and run.simulated and run.labels == data.labels and run.fps == data.fps == 25
    assert [run.trained_on(walk.participant) for walk in data] == [True, True, False]
    for walk in data:
        np.testing.assert_allclose(walk.joints, np.load(data.root / "new_joints" / f"{walk.name}.npy"), atol=1e-5)
    np.testing.assert_allclose(run.mix(data[0], data[2]).joints, stored["mixed"], atol=1e-4)
    np.testing.assert_allclose(run.generate("2", seconds=1.2)[0].joints, stored["generated"], atol=1e-4)
