"""What MoMask's patched scripts do under --model. Each hands its flags to `gaitgen script`."""

import json
import math
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import gaitgen_ext as gg

RUNS = Path("checkpoints/t2m")


@pytest.fixture
def script(cli, cohort, tmp_path, monkeypatch):
    """Run a line in an empty checkout. Returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, model="gaitgen-plus", status=0):
        data = () if line.startswith(("gen", "edit")) else ("--data", cohort.root)
        found, text = cli("script", *shlex.split(line), "--model", model, *data)
        assert found == status, text
        return text

    return run


@pytest.fixture
def trained(script, tiny_run):
    return shutil.copytree(tiny_run, RUNS / "run")


def weights(run):
    return {name: tensor.numpy().tobytes() for name, tensor in gg.load(run, "cpu").model.state_dict().items()}


@pytest.mark.parametrize("model", ["gaitgen-plus", "gaitgen", "momask", "mmm"])
def test_stages_under_one_name_equal_one_train(script, cohort, model):
    script("train_vq.py --name one --preset tiny --seed 5 --conditioner table --set max_tokens=12 --gpu_id -1", model)
    script("train_t2m_transformer.py --name one --vq_name one --gpu_id -1", model)
    last = script("train_res_transformer.py --name one --share_weight --gpu_id -1", model, status=model == "mmm")
    assert ("mmm has no residual stage" in last) == (model == "mmm")
    gg.train(cohort, "whole", model, "tiny", seed=5, overrides={"max_tokens": 12}, device="cpu")
    assert weights(RUNS / "one") == weights("whole")
    assert "nothing is left to train" in script("train_vq.py --name one --is_continue", model)


def test_momask_s_flags_reach_the_config_of_their_stage_alone(script, cohort):
    script("train_vq.py --name a --preset tiny --steps 2 --batch_size 6 --num_quantizers 2 --nb_code 12 --lr 1e-3")
    script("train_t2m_transformer.py --name a --max_epoch 1 --batch_size 16 --n_layers 2 --milestones 5 9 --dropout 0")
    script("train_res_transformer.py --name a --cond_drop_prob 0.3")
    config = gg.load(RUNS / "a").config
    tokenizer, mask, residual = (config.stages[name] for name in ("tokenizer", "mask", "residual"))
    assert (tokenizer.steps, tokenizer.batch, tokenizer.lr) == (2, 6, 1e-3)
    assert (mask.steps, mask.milestones) == (math.ceil(2 * len(cohort.split("train")) / 16), (5, 9))
    assert (residual.steps, residual.batch) == (4, 8)
    assert (config.tokenizer.layers, config.tokenizer.codes, config.mask.layers, config.mask.dropout) == (2, 12, 2, 0)
    assert (config.residual.layers, config.residual.condition_dropout) == (1, 0.3)


@pytest.mark.slow
def test_three_names_as_in_momask_s_own_instructions(script, cohort):
    """On the CPU, because two trainings on a GPU differ."""
    script("train_vq.py --name vq --preset tiny --seed 5 --gpu_id -1")
    script("train_t2m_transformer.py --name m --vq_name vq --gpu_id -1")
    script("train_res_transformer.py --name r --vq_name vq --gpu_id -1")
    assert "residual" in script("gen_t2m.py --name m --label 2", status=1)
    script("gen_t2m.py --name m --res_name r --label 2 --seed 3 --gpu_id -1")
    (wanted,) = gg.train(cohort, "whole", preset="tiny", seed=5, device="cpu").generate(2, seed=3)
    np.testing.assert_array_equal(gg.load_dataset("generation/text2motion")[0].features, wanted.features)
    gg.train(cohort, RUNS / "other", preset="tiny", seed=6)
    assert "different tokenizers" in script("gen_t2m.py --name m --res_name other --label 2 --ext x", status=1)


def test_generation_flags(script, trained):
    Path("asked.txt").write_text("three#60\r\n\r\n1#NA\r\n2\r\n", encoding="utf-8-sig")
    flags = "--repeat_times 2 --motion_length 41 --cond_scale 3 --time_steps 2 --temperature 2 --topkr 0.75 --seed 4"
    line = f"gen_t2m.py --name run --text_path asked.txt --ext a {flags}"
    script(line)
    sampler = {"guidance": 3, "steps": 2, "temperature": 2, "top_k": (16 + 8 + 8) // 4}
    wanted = gg.load(trained, overrides={"sampler": sampler}).sample([3, 3, 1, 1, 2, 2], [60, 60, 41, 41, 41, 41], 4)
    for walk, same in zip(gg.load_dataset("generation/a"), wanted, strict=True):
        np.testing.assert_array_equal(walk.features, same.features)
    assert len([*Path("generation/a/animations").glob("*.bvh")]) == 6
    assert "already exists" in script(line, status=1)


def test_generating_from_upstream_checkpoints(script, checkpoints, prompts):
    checkpoints()
    script("gen_t2m.py --name trans --res_name res --text_prompt 'A person limps.'", "momask")
    assert "A person limps." in prompts and gg.load_dataset("generation/text2motion")[0].fps == 20


def test_editing_draws_its_sections_anew_and_keeps_the_rest(script, cohort):
    run, walk = gg.train(cohort, RUNS / "run", "momask", "tiny"), cohort.split("test")[0]
    line = f"edit_t2m.py --name run --source_motion {cohort.root / walk.name} --use_res_model"
    script(f"{line} -msec 0,0.1 --repeat_times 2 --ext a", "momask")
    first, second = gg.load_dataset("editing/a")
    kept = run.decode(run.encode(walk))
    changes = [np.abs(one.features - kept.features)[:, 4:67].max(axis=1) for one in (first, second)]
    assert all(change[:8].max() > 100 * change[-8:].max() for change in changes) and (changes[0] != changes[1]).any()
    assert (first.label, first.synthetic, len([*Path("editing/a/animations").glob("*.bvh")])) == (walk.label, True, 2)
    script(f"{line} -msec 8,16 40,52 --text_prompt three --ext b", "momask")
    (other,) = gg.load_dataset("editing/b")
    assert (other.label, other.notes["sections"]) == ("3", [[8, 16], [40, 52]])
    for flags, status, cause in (
        ("-msec 0.4", 2, "two frames or two shares"),
        ("-msec 0.4,70", 2, "two frames or two shares"),
        ("-msec 9,9000", 1, "not a range"),
        ("-msec 8,16 --text_prompt jumps", 1, "unknown label"),
        ("--text_prompt 2", 1, "--mask_edit_section"),
    ):
        assert cause in script(f"{line} {flags} --ext c", "momask", status) and not Path("editing/c").exists()


def test_editing_with_a_prompt_alone_relabels(script, trained, cohort):
    script(f"edit_t2m.py --name run --source_motion {cohort.root / cohort[0].name} --text_prompt 2")
    (walk,) = gg.load_dataset("editing/text2motion")
    assert (cohort[0].label, walk.label, len(walk.features)) == ("0", "2", len(cohort[0].features))


def test_editing_with_upstream_checkpoints_takes_any_prompt(script, checkpoints, prompts, cohort):
    checkpoints()
    np.save("source.npy", cohort[0].features)
    script("edit_t2m.py --name trans --source_motion source.npy -msec 0.4,0.7 --text_prompt 'A man limps.'", "momask")
    assert "A man limps." in prompts and gg.load_dataset("editing/text2motion")[0].label == "A man limps."


@pytest.mark.slow
def test_both_evaluation_scripts(script, trained):
    script("eval_t2m_vq.py --name run --ext vq")
    script("eval_t2m_trans_res.py --name run --ext all --repeat_times 1 --walks 8 --time_steps 2")
    tokenizer, whole = (json.loads((trained / "eval" / ext / "metrics.json").read_text()) for ext in ("vq", "all"))
    assert tokenizer["mpjpe"] == whole["mpjpe"] and "ave" in whole and "ave" not in tokenizer
    assert (trained / "eval/all/report.html").exists()


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("train_vq.py --name x --vq_act gelu", 2, "--vq_act"),
        ("train_vq.py --name x --n_heads 2", 2, "--n_heads"),
        ("gen_t2m.py --name run --label 1 --gumbel_sample", 2, "--gumbel_sample"),
        ("train_vq.py --name x --batch_size 2.5", 1, "batch"),
        ("train_vq.py --name x --steps 2 --max_epoch 3", 1, "only one of"),
        ("train_vq.py --name x --gpu_id 99", 1, "cuda:99"),
        ("train_vq.py --name x --is_continue", 1, "no run"),
        ("train_t2m_transformer.py --name x", 1, "train_vq.py"),
        ("train_t2m_transformer.py --name run --seed 9", 1, "seed was 0"),
        ("gen_t2m.py --name run --text_prompt 'a person jumps'", 1, "unknown label"),
    ],
)
def test_a_flag_is_never_ignored(script, trained, line, status, cause):
    assert cause in script(line, status=status)
    assert not (RUNS / "x").exists() and not Path("generation").exists()


def test_the_model_must_be_the_run_s(script, trained):
    assert "is a run of gaitgen-plus" in script("gen_t2m.py --name run --label 1", "mmm", status=1)
