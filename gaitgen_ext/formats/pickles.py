"""Pickles, joblib files and those of `torch.save`, read without running anything from them.

Only plain containers and NumPy arrays are built. NumPy's own hooks trust the sizes and type flags in a file, so
they are replaced by ones that check them against the bytes that are really there.
"""

import io
import math
import pickle
import re
import zipfile
import zlib
from functools import cache
from typing import IO, Any, ClassVar

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError


class Inert:
    """Stands in for an instance of a class that is never imported, and keeps its attributes in `state`."""

    state: Any = None


class _JoblibArray(Inert):
    pass


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufOSU]\d{1,4}", code):
            raise GaitError(f"it holds an array of the type {code!r}, which is neither numbers nor text")
        self.value = np.dtype("O" if code.startswith("O") else code)


def _bytes(data: bytes | str, *_: object) -> bytes:
    """Old protocols store bytes as Latin-1 text."""
    return data.encode("latin1") if isinstance(data, str) else bytes(memoryview(data))


def _array(data: bytes | str, dtype: _Dtype, shape: tuple[int, ...], order: Any = "C") -> np.ndarray:
    return np.frombuffer(data if isinstance(data, bytes) else _bytes(data), dtype.value).reshape(shape, order=order)


_ALLOWED: dict[str, Any] = {
    "builtins.bytes": lambda: b"",
    "builtins.dict": None,
    "builtins.list": None,
    "builtins.object": None,
    "builtins.set": list,
    "collections.OrderedDict": lambda items=(): dict(items),
    "collections.defaultdict": lambda *_: {},
    "copyreg._reconstructor": lambda *_: Inert(),
    "_codecs.encode": _bytes,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": None,
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy.core.multiarray.scalar": lambda dtype, data: _array(data, dtype, ()).item(),
    "numpy.core.numeric._frombuffer": _array,
    "joblib.numpy_pickle.NumpyArrayWrapper": _JoblibArray,
}
_RENAMED = {"__builtin__": "builtins", "copy_reg": "copyreg"}


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, because joblib puts raw array bytes between the opcodes."""

    stack: list[Any]
    read: Any

    def __init__(self, file: io.BytesIO, inert: tuple[str, ...]) -> None:
        super().__init__(file, encoding="latin1")
        self._file, self._inert = file, inert

    def find_class(self, module: str, name: str) -> Any:
        path = f"{_RENAMED.get(module, module).replace('numpy._core', 'numpy.core')}.{name}"
        if path in _ALLOWED:
            return _ALLOWED[path]
        if module.startswith(self._inert):
            return Inert
        raise GaitError(f"it asks for {module}.{name}; only plain containers and NumPy arrays are read from pickles")

    def _build(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if isinstance(target, _JoblibArray):
            self.stack[-1] = self._joblib_array(state)
        elif isinstance(target, Inert):
            target.state = state
        elif isinstance(target, _Dtype):
            target.value = target.value.newbyteorder(state[1])
        elif isinstance(target, np.ndarray) and not target.size:
            *_, shape, dtype, fortran, data = state
            if len(data) != math.prod(shape) * (1 if dtype.value.hasobject else dtype.value.itemsize):
                raise GaitError("an array's shape does not match its data")
            target.__setstate__((1, shape, dtype.value, fortran, data))
        else:
            raise GaitError("it sets attributes on something that is not an array")

    def _joblib_array(self, state: dict[str, Any]) -> np.ndarray:
        dtype = state["dtype"]
        if dtype.value.hasobject:
            return _Unpickler(self._file, self._inert).load()
        if state.get("numpy_array_alignment_bytes"):
            self._file.read(self._file.read(1)[0])
        data = self._file.read(math.prod(map(int, state["shape"])) * dtype.value.itemsize)
        return _array(data, dtype, state["shape"], state["order"])

    def _bytearray(self) -> None:
        """Read the bytes that exist, where the standard library allocates the stated number first."""
        self.stack.append(self.read(int.from_bytes(self.read(8), "little")))

    _hooks: ClassVar[dict[int, Any]] = {pickle.BUILD[0]: _build, pickle.BYTEARRAY8[0]: _bytearray}
    dispatch = pickle._Unpickler.dispatch | _hooks


def unpickle(data: bytes, inert: tuple[str, ...] = ()) -> Any:
    """The content of a pickle or joblib file. Objects from the packages in `inert` come back as `Inert`."""
    if data.startswith((b"\x78", b"\x1f\x8b")):  # joblib's `compress`
        data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, limits.FILE_BYTES + 1)
        limits.check(len(data), limits.FILE_BYTES, "bytes or more once unpacked")
    return _Unpickler(io.BytesIO(data), inert).load()


class _TensorUnpickler(_Unpickler):
    """Tensors become arrays. Their numbers lie beside the pickle, in members of its archive."""

    def __init__(self, archive: zipfile.ZipFile, folder: str) -> None:
        self._member = cache(lambda name: archive.read(folder + name))
        super().__init__(io.BytesIO(self._member("data.pkl")), ())

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        return _tensor if (module, name) == ("torch._utils", "_rebuild_tensor_v2") else super().find_class(module, name)

    def persistent_load(self, pid: Any) -> np.ndarray:
        return _array(self._member(f"data/{int(pid[2])}"), _Dtype(pid[1]), (-1,))


_STORAGES = {
    f"{name}Storage": code
    for name, code in {
        "Half": "f2",
        "Float": "f4",
        "Double": "f8",
        "Int": "i4",
        "Long": "i8",
        "Byte": "u1",
        "Bool": "b1",
    }.items()
}


def _tensor(
    storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object
) -> np.ndarray:
    """NumPy refuses a view that reaches outside the storage. One may repeat its numbers, so its size is checked too."""
    if storage.dtype.hasobject:
        raise GaitError("a tensor holds something other than numbers")
    size = storage.itemsize
    limits.check(math.prod(map(int, shape)) * size, limits.FILE_BYTES, "bytes in one tensor")
    return np.ndarray(shape, storage.dtype, storage, int(offset) * size, [int(step) * size for step in strides])


def read_tensors(file: IO[bytes]) -> Any:
    """What `torch.save` wrote, with arrays for tensors."""
    if not zipfile.is_zipfile(file):
        raise GaitError("it is cut short, or was not written by torch.save of PyTorch 1.6 or later")
    with zipfile.ZipFile(file) as archive:
        limits.check(sum(member.file_size for member in archive.infolist()), limits.FILE_BYTES, "bytes once unpacked")
        return _TensorUnpickler(archive, archive.namelist()[0].partition("/")[0] + "/").load()
