"""Opening files that come from strangers: sizes are checked first, and nothing in them is run."""

import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.pickles import read_tensors, unpickle


def cause(error: Exception, path: Path | None = None) -> str:
    """Why a file was refused, in one line. Parsers report damage through any type of exception."""
    if path and os.path.isfile(path) and not path.stat().st_size:  # noqa: PTH113 (never raises)
        return "the file is empty"
    detail = " ".join(str(error).split())[:600]
    return detail if isinstance(error, GaitError) else f"it cannot be read ({type(error).__name__}: {detail})"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuse a file past the size limit, and turn whatever goes wrong in the block into an error that names it."""
    try:
        check_size(path)
        yield
    except Exception as error:
        raise GaitError(f"{path}: {cause(error, path)}") from error


def check_size(path: Path) -> None:
    if not path.is_file():
        raise GaitError("there is no such file")
    limits.check(path.stat().st_size, limits.FILE_BYTES, "bytes")


def read_text(path: Path) -> str:
    """A text file as editors and spreadsheets save it. Lines keep their own endings."""
    if (match := charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()) is None:
        raise GaitError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(match)


def read_array(file: IO[bytes]) -> np.ndarray:
    """The array in a .npy stream."""
    old = np.lib.format.read_magic(file) == (1, 0)
    shape, fortran, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
    if dtype.hasobject:
        return np.asarray(unpickle(file.read()))
    size = math.prod(shape) * dtype.itemsize
    limits.check(size, limits.FILE_BYTES, "bytes in one array")
    return np.frombuffer(file.read(max(size, 0)), dtype).reshape(shape, order="F" if fortran else "C")


class Archive(Mapping[str, np.ndarray]):
    """The arrays of a .npz file, each read when it is asked for."""

    def __init__(self, file: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(file)
        self._members = {member.filename.removesuffix(".npy"): member for member in self._zip.infolist()}

    def __getitem__(self, key: str) -> np.ndarray:
        limits.check(self._members[key].file_size, limits.FILE_BYTES, f"bytes in {key} once unpacked")
        with self._zip.open(self._members[key]) as file:
            return read_array(file)

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


@contextmanager
def open_content(path: Path, inert: tuple[str, ...] = ()) -> Iterator[Any]:
    """What a .npy, .npz, .pt or pickle file holds: an array, a mapping, or whatever was pickled."""
    with path.open("rb") as file:
        if path.suffix.lower() == ".npz":
            yield Archive(file)
        elif path.suffix.lower() == ".pt":
            yield read_tensors(file)
        elif path.suffix.lower() == ".npy":
            array = read_array(file)
            yield array.item() if array.dtype.hasobject and array.size == 1 else array
        else:
            yield unpickle(file.read(), inert)
