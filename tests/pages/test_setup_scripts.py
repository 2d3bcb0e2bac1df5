import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="bash is not on PATH")

# Stands in for every program of a virtual environment.
RECORDER = """#!/bin/sh
echo "${0##*/} $*" | sed 's/ --disable-pip-version-check --quiet//; s/ --no-compile//' >>"${0%/*}/calls"
case "$*" in *install*) [ ! -e "${0%/*}/offline" ] ;; esac
"""


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "a checkout"
    shutil.copytree(Path(__file__).parents[2] / "scripts", root / "scripts")
    (root / ".venv" / "bin").mkdir(parents=True)
    for name in ("python", "pip", "gaitgen"):
        (root / ".venv" / "bin" / name).write_text(RECORDER)
        (root / ".venv" / "bin" / name).chmod(0o755)
    for name in ("pyproject.toml", "setup.py"):
        (root / name).touch()
    return root


def calls(checkout, script, *arguments):
    subprocess.run([checkout / "scripts" / script, *arguments], cwd=checkout.parent, capture_output=True, check=False)
    log = checkout / ".venv" / "bin" / "calls"
    lines = log.read_text().splitlines()
    log.unlink()
    return lines


def test_installation_happens_once_per_change(checkout):
    assert calls(checkout, "demo.sh", "--out", "here") == ["python -m pip install -e .", "gaitgen demo --out here"]
    assert calls(checkout, "demo.sh") == ["gaitgen demo"]
    assert calls(checkout, "test.sh", "-x") == ["python -m pip install -e .[dev]", "python -m pytest -x"]
    assert calls(checkout, "test.sh") == ["python -m pytest"]
    (checkout / "pyproject.toml").write_text("# changed")
    assert "python -m pip install -e ." in calls(checkout, "demo.sh")


def test_a_failed_installation_stops_and_is_tried_again(checkout):
    (checkout / ".venv" / "bin" / "offline").touch()
    assert calls(checkout, "demo.sh") == ["python -m pip install -e ."]
    (checkout / ".venv" / "bin" / "offline").unlink()
    assert calls(checkout, "demo.sh") == ["python -m pip install -e .", "gaitgen demo"]
