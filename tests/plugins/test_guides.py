"""The examples of docs/add-a-model.md and docs/add-a-pathology.md, taken from those pages."""

import csv
from pathlib import Path

import numpy as np
import torch

import gaitgen_ext as gg


def test_add_a_model_commands(example, follow, cohort, tmp_path):
    (tmp_path / "DATA").symlink_to(cohort.root)
    assert "gaitgen_gaussian:Gaussian" in follow("add-a-model.md")
    assert gg.load("RUN").name == "gaussian"
    assert [walk.label for walk in gg.load_dataset("WALKS")] == ["2"] * 4


def test_add_a_model_quotes_the_example_package(example, blocks):
    sources = "".join(path.read_text() for kind in ("py", "yaml", "toml") for path in example.rglob(f"*.{kind}"))
    *model, _conditioner = blocks("add-a-model.md", "python")
    for block in (*model, *blocks("add-a-model.md", "yaml"), *blocks("add-a-model.md", "toml")):
        assert block in sources


def test_add_a_model_conditioner(install, blocks, cohort, tmp_path):
    code = blocks("add-a-model.md", "python")[-1]
    install("letters", {"gaitgen_ext.conditioners": {"letters": "letters:Letters"}}, code)
    gg.train(cohort, tmp_path / "run", "mmm", "tiny", conditioner="letters", steps=1)
    run = gg.load(tmp_path / "run", "cpu")
    three = run.model.mask.conditioner(torch.eye(4))[3]
    assert {chr(97 + i): int(count) for i, count in enumerate(three) if count} == {"t": 1, "h": 1, "r": 1, "e": 2}
    assert np.isfinite(run.generate("3")[0].joints).all()


def test_add_a_pathology(follow, blocks, cohort, tiny_run, tmp_path):
    (label_set,), (table,) = (blocks("add-a-pathology.md", language) for language in ("yaml", "csv"))
    Path("ataxia.yaml").write_text(label_set)
    Path("labels.csv").write_text(table)
    Path("OTHER_RUN").symlink_to(tiny_run)
    Path("recordings").mkdir()
    for row, walk in zip(csv.DictReader(table.splitlines()), cohort, strict=False):
        np.save(f"recordings/{row['walk']}.npy", walk.joints)
    assert "warm start: took" in follow("add-a-pathology.md")
    for name in ("run", "tuned"):
        labels = gg.load(name).labels
        assert (labels.names, labels.healthy) == (["none", "mild", "severe"], "none")
    assert [walk.label for walk in gg.load_dataset("severe")] == ["severe"] * 4
    assert [walk.notes["severity"] for walk in gg.load_dataset("between")] == [1.5] * 4
