import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a package's entry points and module visible for one test, as pip would."""

    def add(name, entry_points, code=""):
        site = tmp_path / "site" / name
        (metadata := site / f"{name}-1.dist-info").mkdir(parents=True)
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        groups = (
            f"[{group}]\n" + "".join(f"{key} = {target}\n" for key, target in points.items())
            for group, points in entry_points.items()
        )
        (metadata / "entry_points.txt").write_text("".join(groups))
        (site / f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(site)
        sys.modules.pop(name, None)

    return add


@pytest.fixture
def example(install, monkeypatch):
    """The example package, found through the entry point in its own pyproject.toml."""
    folder = ROOT / "examples" / "gaitgen-gaussian"
    install("example", tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"])
    monkeypatch.syspath_prepend(folder)
    return folder


@pytest.fixture
def blocks():
    """A guide's code blocks of one language."""
    return lambda page, language: re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def follow(blocks, cli, tmp_path, monkeypatch):
    """Run a guide's `gaitgen` commands in the test's folder, and return what they printed."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("gaitgen ")]
        results = [cli(*shlex.split(line)[1:]) for line in lines]
        assert results and not any(status for status, _ in results), results
        return "".join(text for _, text in results)

    return run
