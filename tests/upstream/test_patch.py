"""`gaitgen patch`, on stand-in scripts and, where a checkout is named, on MoMask's own."""

import codecs
import hashlib
import json
import shutil
import subprocess
import sys

import pytest
import yaml

import gaitgen_ext as gg
from gaitgen_ext.upstream import patching

SCRIPTS = list(yaml.safe_load((patching.PATCHES / "scripts.yaml").read_text()))
STAND_IN = b"import sys\nprint('as before', sys.argv[1:])\n"


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mode) for path in folder.iterdir() if path.is_file()}


def python(folder, *arguments):
    command = [sys.executable, "-B", *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    patches = shutil.copytree(patching.PATCHES, tmp_path / "patches")
    (patches / "scripts.yaml").write_text(yaml.dump(dict.fromkeys(SCRIPTS, hashlib.sha256(STAND_IN).hexdigest())))
    monkeypatch.setattr(patching, "PATCHES", patches)
    (folder := tmp_path / "checkout").mkdir()
    for name in SCRIPTS:
        (folder / name).write_bytes(STAND_IN)
        (folder / name).chmod(0o750)
    return folder


@pytest.fixture
def momask(checkout, tmp_path):
    """A copy of MoMask's code, without .git."""
    ignored = shutil.ignore_patterns(".*", "checkpoints", "assets")
    return shutil.copytree(checkout("GAITGEN_MOMASK"), tmp_path / "momask", ignore=ignored)


@pytest.mark.parametrize("kind", ["stand_in", "momask"])
@pytest.mark.parametrize(("start", "line_end"), [(b"", b"\n"), (b"", b"\r\n"), (codecs.BOM_UTF8, b"\r\n")])
def test_it_only_inserts_once_and_undo_restores_every_byte(request, cli, kind, start, line_end):
    folder = request.getfixturevalue(kind)
    codes = {folder / name: (folder / name).read_bytes().replace(b"\n", line_end) for name in SCRIPTS}
    for script, code in codes.items():
        script.write_bytes(start + code)
    before = contents(folder)
    assert cli("patch", folder)[0] == 0
    patched = contents(folder)
    for script, code in codes.items():
        content, mode = patched[script]
        assert content.startswith(start + b"# >>>") and content.endswith(code) and mode == before[script][1]
        assert content.count(b"\n") == content.count(line_end)
        compile(content, script, "exec")
    assert "already patched" in cli("patch", folder)[1] and contents(folder) == patched
    for _ in range(2):
        assert cli("patch", folder, "--undo")[0] == 0 and contents(folder) == before


@pytest.mark.parametrize("damage", [lambda script: script.unlink(), lambda script: script.write_text("pass")])
def test_an_unknown_checkout_is_refused_untouched(cli, stand_in, damage):
    damage(stand_in / "train_vq.py")
    before = contents(stand_in)
    status, text = cli("patch", stand_in)
    assert status == 1 and "train_vq.py" in text and contents(stand_in) == before


def test_undo_keeps_later_edits(cli, stand_in):
    cli("patch", stand_in)
    script = stand_in / "gen_t2m.py"
    script.write_bytes(script.read_bytes() + b"mine = 1\n")
    assert cli("patch", stand_in)[0] == cli("patch", stand_in, "--undo")[0] == 0
    assert script.read_bytes() == STAND_IN + b"mine = 1\n"


def test_only_model_hands_over(cli, stand_in):
    cli("patch", stand_in)
    assert python(stand_in, "train_vq.py", "--name", "x") == (0, "as before ['--name', 'x']\n")
    for name in SCRIPTS:
        status, text = python(stand_in, name, "--model=mmm")
        assert status == 2 and f"usage: {name}" in text and "--name" in text and "as before" not in text
    assert "needs gaitgen-ext" in python(stand_in, "-S", "train_vq.py", "--model", "mmm")[1]


def test_momask_s_scripts_train_and_generate(cli, momask, cohort):
    cli("patch", momask)
    run, data = ("--model", "gaitgen", "--name", "one", "--gpu_id", -1), ("--data", cohort.root)
    for script, *flags in (
        ("train_vq.py", *data, "--preset", "tiny"),
        ("train_t2m_transformer.py", *data),
        ("train_res_transformer.py", *data, "--share_weight"),
        ("gen_t2m.py", "--label", 3, "--motion_length", 50),
        ("edit_t2m.py", "--source_motion", "example_data/000612.npy", "-msec", "0.4,0.7", "--text_prompt", 2),
    ):
        status, text = python(momask, script, *run, *flags)
        assert status == 0, text
    assert gg.load(momask / "checkpoints/t2m/one").name == "gaitgen"
    assert gg.load_dataset(momask / "generation/text2motion")[0].joints.shape == (50, 22, 3)
    assert gg.load_dataset(momask / "editing/text2motion")[0].label == "2"


READ = """
import json, sys, types
import numpy as np
from data import t2m_dataset as theirs

root = sys.argv[1]
options = types.SimpleNamespace(
    motion_dir=root + "/new_joint_vecs", text_dir=root + "/texts", dataset_name="t2m", joints_num=22,
    window_size=32, unit_length=4, max_motion_length=196, is_train=False,
)
given = options, np.load(root + "/Mean.npy"), np.load(root + "/Std.npy"), root + "/train.txt"
windows, captioned = theirs.MotionDataset(*given), theirs.Text2MotionDataset(*given)
captions = {name: captioned[index][0] for index, name in enumerate(captioned.name_list)}
json.dump([len(windows.data), windows.inv_transform(windows[0]).shape, captions], open("read.json", "w"))
"""


def test_momask_s_loaders_read_our_datasets(momask, cohort):
    status, text = python(momask, "-c", READ, cohort.root)
    assert status == 0, text
    records = cohort.split("train").records
    captions = {record.name: cohort.labels.classes[record.label] for record in records if 40 <= record.frames < 200}
    assert captions and json.loads((momask / "read.json").read_text()) == [len(records), [32, 263], captions]
