"""Runs that version 0.1.0 stored, made by its switches on a few simulated walks, against what that version did next."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import gaitgen_ext as gg
from gaitgen_ext.core.settings import merge, read_mapping
from gaitgen_ext.models.registry import load_config
from gaitgen_ext.runs import migrations

MODELS = {
    "pooled": "gaitgen-plus",
    "pooled-adversary": "gaitgen-plus",
    "pooled-switches": "gaitgen-plus",
    "sequence": "gaitgen",
    "sequence-swaps": "gaitgen",
    "momask-mmm": "momask",
}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "migrations" / "0.1.0.tar.xz") as packed:
        packed.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_run_generates_and_mixes_as_it_did(old, name):
    run, data, wanted = gg.load(old / name, "cpu"), gg.load_dataset(old / "data"), np.load(old / f"{name}.npz")
    assert run.name == MODELS[name]
    np.testing.assert_allclose(run.generate("2", seconds=0.6)[0].joints[:, 10], wanted["generated"], atol=1e-4)
    if run.can_mix:
        np.testing.assert_allclose(run.mix(data[0], data[1], 0.7).joints[:, 10], wanted["mixed"], atol=1e-4)


@pytest.mark.parametrize("name", ["pooled", "sequence"])
def test_a_stopped_stage_ends_where_it_would_have(old, name):
    """The stored config.yaml is the preset, and names the model. The optimiser's state has to be numbered anew."""
    stopped = old / f"{name}-stopped"
    gg.train(old / "data", stopped, preset=stopped / "config.yaml", device="cpu")
    ours, wanted = load_file(stopped / "model.safetensors"), np.load(old / f"{name}.npz")
    for key in (key for key in wanted if key.startswith("tokenizer.")):
        torch.testing.assert_close(ours[key], torch.tensor(wanted[key]), atol=2e-5, rtol=0, msg=key)


@pytest.mark.parametrize("name", MODELS)
def test_migrating_twice_changes_nothing(old, name):
    config = migrations.config(read_mapping(old / name / "config.yaml"))
    request = migrations.request(read_mapping(old / name / "run.json")["request"])
    assert migrations.config(config) == config and migrations.request(request) == request
    assert request[""]["model"] == MODELS[name]


def test_a_stored_job_is_recognised_only_with_its_own_settings(old):
    stored = json.loads((old / "plan.json").read_text())
    config = load_config("gaitgen-plus", old / "pooled" / "config.yaml", upgrade=migrations.config)
    training = stored["training"] | {"config": config.model_dump(mode="json")}
    sampled = merge(training["config"], {"sampler.steps": 5})
    assert migrations.same_job(stored, training, sampled)
    assert not migrations.same_job(stored, training, training["config"])
    assert not migrations.same_job(stored, merge(training, {"config.tokenizer.alpha": 0.5}), sampled)
