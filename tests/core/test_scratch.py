"""An interrupted write leaves nothing behind, and an output that cannot be written is refused before the work."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import gaitgen_ext as gg
from gaitgen_ext.core import output

WRITER = """
import sys
from gaitgen_ext.core.output import new_folder
with new_folder(sys.argv[1]) as scratch:
    (scratch / "theirs").write_text("whole")
    print("writing", flush=True)
    input()
"""


@pytest.fixture
def writer():
    """Start a process that stays in the middle of writing a folder until it is sent a line."""
    started = []

    def start(out):
        started.append(subprocess.Popen([sys.executable, "-c", WRITER, out], stdin=-1, stdout=-1, text=True))
        assert started[-1].stdout.readline() == "writing\n"
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def everything(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def write(out):
    with output.new_folder(out) as scratch:
        (scratch / "ours").touch()


@pytest.mark.parametrize("existing", [False, True])
@pytest.mark.parametrize("kind", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_writer_leaves_nothing_and_blocks_nothing(kind, existing, writer, tmp_path):
    out = tmp_path / "out"
    if existing:
        out.mkdir()
    process = writer(out)
    process.send_signal(kind)
    if process.wait() != -signal.SIGKILL:
        assert process.returncode == 143 and everything(tmp_path) == ["out"] * existing
    write(out)
    assert everything(tmp_path) == ["out", "out/ours"]


def test_a_live_writer_and_a_users_files_are_left_alone(writer, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / ".partial-2024-notes").touch()
    processes = [writer(tmp_path / name) for name in ("empty", "new")]
    write(tmp_path / "other")
    with pytest.raises(gg.GaitError, match=r"holds \.partial"):
        write(tmp_path / "empty")
    for process in processes:
        process.communicate("\n")
    expected = ".partial-2024-notes empty empty/theirs new new/theirs other other/ours"
    assert everything(tmp_path) == expected.split()


def test_a_programs_own_handler_stays(tmp_path):
    received = []
    before = signal.signal(signal.SIGTERM, lambda *_: received.append(True))
    try:
        with output.new_folder(tmp_path):
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)
    write(tmp_path / ("long" * 63))
    assert received and signal.getsignal(signal.SIGTERM) == before


@pytest.mark.parametrize(
    "command",
    [
        "demo",
        "data gist --source .",
        "prepare .",
        "score . --data .",
        "train --data .",
        "generate . --label 1",
        "mix . --motion a --pathology b",
        "edit . --walk a --label 1",
        "measure .",
        "evaluate . --data .",
        "compare --models mmm --data .",
        "ablate layers --data .",
        "augment . --data .",
        "export . --format bvh",
        "view .",
        "study build --real . --synthetic .",
        "study score key answers",
        "fetch --source lost.zip",
    ],
)
def test_an_output_under_a_file_is_refused_before_any_input_is_read(command, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    assert "file/a/out cannot be written" in refused(*command.split(), "--out", "file/a/out")


def test_a_folder_without_permission_is_refused():
    script = """
import os, sys
from gaitgen_ext.core.output import check_free
if os.geteuid() == 0:
    os.setuid(65534)
check_free(sys.argv[1])
"""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o555)  # noqa: PTH101
        for out in (folder, f"{folder}/a/b"):
            done = subprocess.run([sys.executable, "-c", script, out], capture_output=True, text=True)
            assert f"{out} cannot be written: Permission denied" in done.stderr
