"""Writing that never overwrites a user's files and never leaves half a result."""

import csv
import errno
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.scratch import scratch_in, sweep

PathLike = str | os.PathLike[str]

_FORMULA = re.compile(r"(?![-+]?\d+\.?\d*$)[=+\-@\t\r']")


def check_writable(path: PathLike) -> None:
    """Refuse an output path that cannot be made, by trying a nameless file in the nearest folder that exists."""
    try:
        target = Path(os.path.realpath(path))
        nearest = next(one for one in (target, *target.parents) if one.exists())
        TemporaryFile(dir=target.parent if target.is_file() else nearest).close()
    except OSError as error:
        raise GaitError(f"{path} cannot be written: {error.strerror}. Choose another output path") from error


def check_free(path: PathLike) -> Path:
    """Refuse an output path that holds anything or cannot be written. Call it before long work."""
    path = Path(path)
    check_writable(path)
    sweep(path)
    held = min(path.iterdir(), default=None) if path.is_dir() else None
    if held or (path.exists() and not path.is_dir()):
        hidden = f" It holds {held.name}." if held and held.name.startswith(".") else ""
        raise GaitError(f"{path} already exists and is left as it is.{hidden} Choose another output path, or remove it")
    return path


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Name `path` when a write fails. The system's error for a full disk names no file, or only a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None):  # NumPy's short writes have no number
            raise
        raise GaitError(f"{path} cannot be written: {error.strerror or error}. Earlier files are intact") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` in one step, and only if the block succeeds."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path), scratch_in(path.parent, path.name) as scratch:
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)


@contextmanager
def new_file(path: PathLike) -> Iterator[Path]:
    """Yield the scratch path for a file that must not exist yet."""
    if Path(path).is_dir():
        raise GaitError(f"{path} is a folder; name the file to write")
    with replacing(check_free(path)) as scratch:
        yield scratch


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yield the scratch folder for an output folder that must be absent or empty."""
    path = check_free(path)
    if not path.exists():
        with replacing(path) as scratch:
            scratch.mkdir()
            yield scratch
        return
    # An empty folder may be a mount point or a shell's working directory, so it is filled rather than replaced.
    with writing(path), scratch_in(path) as scratch, ExitStack() as undo:
        scratch.mkdir()
        yield scratch
        for entry in list(scratch.iterdir()):
            undo.callback(entry.rename(path / entry.name).rename, entry)
        undo.pop_all()


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def markdown_text(text: str) -> str:
    """Users' text as one line of Markdown that shows just that text."""
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", " ".join(text.split()))


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    """The text that `write_csv` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
