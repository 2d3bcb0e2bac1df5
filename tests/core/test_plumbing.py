"""Safe output, settings, and the command line around every command."""

import csv
import inspect
import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaitgen_ext as gg
from gaitgen_ext import GaitError
from gaitgen_ext.cli import main
from gaitgen_ext.cli.commands import COMMANDS
from gaitgen_ext.cli.options import Command, Parser
from gaitgen_ext.core import output
from gaitgen_ext.core.errors import require
from gaitgen_ext.core.settings import differences, merge
from gaitgen_ext.models.registry import load_config

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("existing", [False, True])
def test_a_folder_appears_whole_or_not_at_all(existing, tmp_path):
    out = tmp_path if existing else tmp_path / "out"
    with pytest.raises(KeyboardInterrupt), output.new_folder(out) as scratch:
        (scratch / "half").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with output.new_folder(out) as scratch:
        (scratch / "whole").write_text("mine")
    for writer, path in [(output.new_folder, out), (output.new_file, out / "whole")]:
        with pytest.raises(GaitError, match="left as it is"), writer(path):
            pass
    assert [file.read_text() for file in out.iterdir()] == ["mine"]


@settings(derandomize=True, deadline=None)
@given(st.text("=+-@'\t\n\",1.a", min_size=1, max_size=6))
def test_a_cell_is_never_a_formula_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "cell.csv"
    output.write_csv(path, ["name"], [[text]])
    with path.open(newline="") as file:
        (cell,) = list(csv.reader(file))[1]
    assert output.unescape(cell) == text and (cell[0] not in "=+-@\t" or float(cell) == float(text))


def test_changes_apply_at_any_depth_and_differences_name_them():
    base = {"a": {"b": 1, "c": 2}, "d": None}
    assert differences(base, merge(base, {"a.b": 5, "d": {"e.f": 1}})) == [
        "a.b was 1 and is now 5",
        "d was None and is now {'e': {'f': 1}}",
    ]


def test_a_users_preset_changes_its_base(tmp_path):
    mine = tmp_path / "mine.yaml"
    mine.write_text("base: paper\nstages.mask.lr: 3e-5\n", encoding="utf-8-sig")
    assert load_config("gaitgen", mine) == load_config("gaitgen", "paper", {"stages": {"mask": {"lr": 3e-5}}})
    mine.write_text("base: mine.yaml")
    with pytest.raises(GaitError, match="its own base"):
        load_config("gaitgen", mine)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--set tokenizer.widht=3", "Did you mean 'width'"),
        ("--set stages.mask.btach=3", "'stages.mask.btach'. Did you mean 'batch'"),
        ("--set stages.maks.batch=3", "Did you mean 'mask'"),
        ("--set stages.mask=null", "none that trains the mask"),
        ("--set stages.mask.betas=[0.9,1]", "stages.mask.betas"),
        ("--set mask.heads=7", "heads"),
        ("--set seed", "not KEY=VALUE"),
        ("--preset tinny", "Did you mean 'tiny'"),
        ("--model gatgen", "Did you mean 'gaitgen'"),
        ("--conditioner clap", "Did you mean 'clip'"),
        ("--only decoder", "unknown part"),
        ("--only mask", "tokenizer must be trained before mask"),
        ("--device cuda:99", "has no device"),
        ("--minutes nan", "not a number above 0"),
        ("--minutes 1 --steps 1", "not allowed with"),
    ],
)
def test_a_mistake_in_train_gets_one_message(flags, said, cohort, refused, tmp_path):
    assert said in refused("train", "--data", cohort.root, "--out", tmp_path, "--preset", "tiny", *flags.split())


def test_work_goes_on_quietly_when_the_reader_of_a_pipe_has_left(cohort, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for arguments, status in [(["models"], 141), (["prepare", cohort.root, "--out", tmp_path], 0)]:
        done = subprocess.run([sys.executable, "-m", "gaitgen_ext", *arguments], stdout=writer, stderr=subprocess.PIPE)
        assert done.returncode == status and b"Error" not in done.stderr and b"error" not in done.stderr
    os.close(writer)
    assert (tmp_path / "dataset.json").is_file()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("generate lost --label 1 --out out", 1, "lost is not a run"),
        ("augment lost --data . --out out", 1, "lost is not a run"),
        ("augment mmm --data lost --out out", 1, "lost is not a dataset"),
        ("train --data lost --out out", 1, "lost is not a dataset"),
        ("train --data . --out out --steps 0", 2, "not a whole number above 0"),
        ("--help", 0, "Train all stages"),
    ],
)
def test_help_and_mistakes_answer_before_pytorch_loads(arguments, status, said, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "gaitgen_ext", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == status and said in done.stdout and "argparse" in done.stdout
    assert " torch" not in done.stdout


def every_command(commands=COMMANDS, words=()):
    for name, entry in commands.items():
        if isinstance(entry, Command):
            yield pytest.param((*words, name), entry, id=" ".join((*words, name)))
        else:
            yield from every_command(entry[1], (*words, name))


@pytest.mark.parametrize(("words", "command"), list(every_command()))
def test_every_flag_is_a_parameter_of_the_function_that_gets_it(words, command, cli):
    assert cli(*words, "--help")[0] == 0
    parser = Parser()
    for flag in command.flags:
        flag.add_to(parser)
    function = getattr(gg, command.function) if isinstance(command.function, str) else command.function
    inspect.signature(function).bind(**{action.dest: None for action in parser._actions[1:]})


def test_the_python_function_holds_the_defaults(cli, monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr("gaitgen_ext.report.view.view", lambda data, out, count=77, walks=(): calls.append(count))
    for more in ([], ["--count", 5]):
        cli("view", tmp_path, "--out", tmp_path / "page.html", *more)
    assert calls == [77, 5] and "(default: 77)" in cli("view", "--help")[1]
    assert "length (default: 4)" in " ".join(cli("generate", "--help")[1].split())


def test_the_version_is_printed_without_a_heavy_import():
    command = [sys.executable, "-X", "importtime", "-m", "gaitgen_ext", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"gaitgen {PROJECT['version']}\n"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"numpy", "pydantic", "torch"}


def test_a_missing_extra_is_installed_without_a_checkout():
    (wanted,) = PROJECT["optional-dependencies"]["umap"]
    with pytest.raises(GaitError) as error:
        require("no_such_module", "umap")
    assert str(error.value).endswith(f'pip install "{wanted}"') and "checkout" not in str(error.value)


def test_source_that_was_never_installed_points_to_its_checkout(monkeypatch):
    monkeypatch.setattr(metadata.Distribution, "discover", lambda **_: iter(()))
    with pytest.raises(GaitError, match=r'checkout, run: pip install "\.\[umap\]"'):
        require("no_such_module", "umap")


def test_the_help_says_that_straight_leaves_gist_as_it_is(capsys):
    with pytest.raises(SystemExit):
        main(["data", "--help"])
    assert "GIST's are all straight" in " ".join(capsys.readouterr().out.split())
