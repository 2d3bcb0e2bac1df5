"""What each model's name stands for, and that the models learn."""

import re
from pathlib import Path

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.core.settings import read_mapping, shipped
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.registry import build_model, default_model, load_config
from gaitgen_ext.motion.features import WIDTH

SPEC = DataSpec(gg.LabelSet(classes=["0", "3"]), 30, np.zeros(WIDTH, "f"), np.ones(WIDTH, "f"))
SIZED = {"conditioner": {"dim": 4, "words": 1}}


@pytest.mark.parametrize("preset", sorted(path.stem for path in shipped("presets/gaitgen").glob("*.yaml")))
def test_gaitgen_is_the_papers_method_at_every_preset(preset):
    config = load_config("gaitgen", preset)
    tokenizer = config.tokenizer
    assert min(tokenizer.classifier_weight, tokenizer.adversary_weight, tokenizer.geodesic_weight) > 0
    assert config.stages["pretrain"] and config.separator and tokenizer.label_condition and tokenizer.healthy_dropout


@pytest.mark.parametrize("preset", ["cpu", "gpu"])
def test_the_residual_models_have_equal_bits(preset):
    for name in ("gaitgen", "momask"):
        model = build_model(load_config(name, preset, SIZED), SPEC)
        assert (model.bits_per_step, model.bits_per_second, model.bits_per_walk) == (96, 96 * 30 / 4, 0)


@pytest.mark.parametrize("model", ["gaitgen", "gaitgen-plus", "momask", "mmm"])
def test_a_gpu_trains_as_a_cpu_does_on_at_least_as_many_examples(model):
    cpu, gpu = (load_config(model, preset).stages for preset in ("cpu", "gpu"))
    for name in (name for name, stage in cpu.items() if stage and stage.steps):
        assert gpu[name].steps * gpu[name].batch >= cpu[name].steps * cpu[name].batch
        assert (gpu[name].optimizer, gpu[name].lr) == (cpu[name].optimizer, cpu[name].lr)


def test_the_default_model_is_ours_unless_the_preset_is_anothers(tmp_path):
    for name, text in {
        "own": "base: cpu",
        "published": "base: paper",
        "run": "model: mmm",
        "loop": "base: loop.yaml",
    }.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    (tmp_path / "changed.yaml").write_text("base: run.yaml")
    presets = [
        None,
        "tiny",
        "paper",
        "paper-small",
        *(tmp_path / f"{n}.yaml" for n in ("own", "published", "changed", "loop")),
    ]
    ours = "gaitgen-plus"
    assert [*map(default_model, presets)] == [ours, ours, "gaitgen", "gaitgen", ours, "gaitgen", "mmm", ours]


@pytest.mark.parametrize("path", sorted(shipped("ablations").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_variant_differs_from_its_baseline(path):
    ablation = read_mapping(path)
    for preset in ("cpu", "gpu", "paper", "paper-small")[: 4 if ablation["model"] == "gaitgen" else 2]:
        configs = [load_config(ablation["model"], preset, changes) for changes in ({}, *ablation["variants"].values())]
        assert ablation.get("healthy_data") or configs[0] not in configs[1:], preset


@pytest.mark.parametrize("model", ["gaitgen", "momask", "mmm"])
@pytest.mark.slow
def test_a_model_learns_to_rebuild_walks_and_to_stoop_on_request(model, tmp_path):
    data = gg.simulate_dataset(tmp_path / "data", 4, 2, cohort=gg.Cohort(classes=(0, 3), seconds=(2, 2.2)))
    stages = ["pretrain"] * (model == "gaitgen") + ["tokenizer", "mask"]
    settings = {f"stages.{name}": {"steps": 150, "lr": 0.01} for name in stages}
    if model == "gaitgen":  # its tokenizer may need longer to get past the mean pose
        settings |= {f"stages.{name}": {"steps": 300, "lr": 0.01} for name in stages[:2]}
    settings |= {"precision": "fp32", "tokenizer.layers": 1, "tokenizer.window": 16, "stages.mask.batch": 16}
    run = gg.train(data, tmp_path / "run", model, "tiny", overrides=settings, device="cpu")
    real = list(data.split("train"))

    def poses(walks):
        return np.concatenate([(walk.joints - walk.joints[:, :1])[:48] for walk in walks])

    error, spread = poses(run.decode_all(run.encode_all(real))) - poses(real), poses(real) - poses(real).mean(axis=0)
    assert np.linalg.norm(error, axis=2).mean() < 0.7 * np.linalg.norm(spread, axis=2).mean()

    def head_ahead(walks):
        return np.mean([walk.features[:, 4 + 3 * 14 + 2].mean() for walk in walks])

    wanted, drawn = (
        [head_ahead(walks_of(label)) for label in ("0", "3")]
        for walks_of in (lambda label: [w for w in real if w.label == label], lambda label: run.generate(label, 16, 2))
    )
    assert wanted[1] - wanted[0] > 0.05
    assert drawn[1] - drawn[0] == pytest.approx(wanted[1] - wanted[0], rel=0.4)


def test_the_architecture_page_names_what_its_files_define():
    root = Path(gg.__file__).parent
    rows = re.findall(r"\| `(\S+\.py)` \| (.+) \|", (root.parent / "docs" / "architecture.md").read_text())
    assert len(rows) > 15
    for file, names in rows:
        for name in re.findall(r"`(\w+)`", names):
            assert re.search(rf"(def|class) {name}\b", (root / file).read_text()), (file, name)
