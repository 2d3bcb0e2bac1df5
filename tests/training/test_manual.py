"""The examples of the pages on training, configuration, generating, experiments and the API, taken from them."""

import re
import shlex
from pathlib import Path

import gaitgen_ext as gg
from gaitgen_ext.experiments.candidates import Candidate
from gaitgen_ext.experiments.variants import Ablation
from gaitgen_ext.models.registry import load_config

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))


def test_the_commands_run(cli, cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("DATA").symlink_to(cohort.root)
    lines = (examples("training.md", "sh") + examples("generating.md", "sh")).splitlines()
    for _, name, *flags in (shlex.split(line, comments=True) for line in lines if line.startswith("gaitgen ")):
        shorter = ["--minutes", 0.001] if "--minutes" in flags else []
        status, printed = cli(name, *["--preset", "tiny"] * (name == "train"), *flags, *shorter)
        assert status == 0, printed
    start, stop = gg.load_dataset("REDRAWN")[0].notes["frames"]
    assert 41 - 4 <= start <= 41 and 70 <= stop <= 70 + 4  # a token is an eighth of a stride, here 3.4 frames
    Path("mine.yaml").write_text(examples("config.md", "yaml"))
    assert load_config("gaitgen-plus", "mine.yaml").stages["mask"].lr == 1e-3


def test_the_api_page_runs_and_has_every_public_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(examples("api.md", "python"), {})
    assert len(gg.load_dataset("generated")) == 8
    page = (DOCS / "api.md").read_text()
    assert [name for name in gg.__all__ if not re.search(rf"`(gg\.)?{name}\b", page) or not getattr(gg, name)] == []


def test_each_variant_of_the_example_ablation_changes_something(tmp_path):
    (path := tmp_path / "mine.yaml").write_text(examples("experiments.md", "yaml"))
    ablation = Ablation.load(path)
    candidates = ablation.candidates(Candidate(ablation.model, 0, preset="cpu"), None)
    assert len({repr(ablation.effect(candidate, "cpu")) for _, candidate in candidates}) == 3
