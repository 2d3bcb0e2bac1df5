"""Finding the recordings in a file or a folder, and naming them."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.plugins import installed, load_plugin
from gaitgen_ext.data.dataset import safe_name
from gaitgen_ext.formats.files import cause, check_size
from gaitgen_ext.formats.recording import Reader, Recording, Refusal
from gaitgen_ext.ingest.layouts import FEATURES, JOINTS, Layout

NO_RECORDING = "it holds no recording of a known kind"
_NAME_BYTES = 200


@dataclass(frozen=True)
class Found:
    name: str
    """The walk's name: a plain file name that no other has."""
    shown: str
    """The file within the source, and the take within the file."""
    file: Path
    take: Recording | Refusal

    @property
    def paths(self) -> dict[str, str]:
        """The whole paths by whose tails a table may call it, and how messages show each."""
        whole = {self.file.as_posix(): self.shown.removesuffix(f": {_printable(self.take.name)}")}
        return {f"{self.file.parent.as_posix()}/{self.take.name}": self.shown, **whole} if self.take.name else whole


class Source:
    """A file, or every file under a folder that some reader knows."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise GaitError(f"{path} does not exist")
        self.path = path
        self._readers: list[Reader] = [load_plugin("reader", point.name) for point in installed("reader")]
        self.suffixes = sorted({suffix for reader in self._readers for suffix in reader.suffixes})
        self.layouts: dict[Path, Layout] = {}
        self.others: list[Found] = []
        """The files seen so far that hold no recording."""
        self._root = Path(os.path.abspath(path if path.is_dir() else path.parent))  # noqa: PTH100 (keeps links)
        self.files = list(self._list()) if path.is_dir() else [self._root / path.name]
        self._uses = Counter(file.name.casefold() for file in self.files)
        self._names: set[str] = set()

    def _list(self) -> Iterator[Path]:
        seen, count = set(), 0
        for folder, folders, files in os.walk(self._root, onerror=_stop, followlinks=True):
            seen.add(os.path.realpath(folder))
            copies = [JOINTS, "texts"] if FEATURES in folders else ["texts"] * (JOINTS in folders)
            # Datasets can be merged, but one that lies among recordings was made from them.
            datasets = [name for name in folders if Path(folder, name, "dataset.json").is_file()]
            if any(not name.startswith(".") for name in {*folders, *files} - {*datasets}):
                copies += datasets
                self.others += [self._other(Path(folder, name, "dataset.json")) for name in datasets]
            folders[:] = [
                name
                for name in sorted(folders)
                if not name.startswith((".", "__MACOSX"))
                and name not in copies
                and os.path.realpath(Path(folder, name)) not in seen
            ]
            limits.check(count := count + len(files), limits.WALKS, f"files or more in {self.path}")
            yield from (Path(folder, name) for name in sorted(files) if not name.startswith("."))

    def read(self, file: Path) -> Iterator[Found]:
        """The takes in one of `files`. A file that cannot be read gives a refusal."""
        within = file.relative_to(self._root)
        shown = _printable(within.as_posix())
        take = None
        for take in self._takes(file):
            if isinstance(take, Recording) and file.parent.name in (FEATURES, JOINTS):
                if (root := file.parent.parent) not in self.layouts:
                    self.layouts[root] = Layout(root)
                take = self.layouts[root].describe(take, file)
            if take.name:
                yield Found(self._unique(take.name), f"{shown}: {_printable(take.name)}", file, take)
            else:
                folders = [part for part in within.parts[:-1] if part not in (FEATURES, JOINTS)]
                name = "_".join([*folders, file.stem]) if self._uses[file.name.casefold()] > 1 else file.stem
                yield Found(self._unique(name), shown, file, take)
        if take is None:
            self.others.append(self._other(file))

    def _other(self, file: Path) -> Found:
        return Found("", _printable(file.relative_to(self._root).as_posix()), file, Refusal("", NO_RECORDING))

    def _takes(self, file: Path) -> Iterator[Recording | Refusal]:
        """What the first reader that knows the file makes of it."""
        faults = []
        for reader in (reader for reader in self._readers if file.suffix.lower() in reader.suffixes):
            known = False
            try:
                check_size(file)
                with np.errstate(all="ignore"):
                    for take in reader.read(file):
                        known = True
                        yield take
            except Exception as error:
                faults.append(Refusal("", cause(error, file)))
            else:
                faults = [] if known else faults
            if known:
                break
        yield from faults[-1:]

    def _unique(self, wanted: str) -> str:
        stem = name = safe_name(_printable(wanted).encode()[:_NAME_BYTES].decode(errors="ignore"))
        copy = 1
        while name.casefold() in self._names:
            name = f"{stem}_{(copy := copy + 1)}"
        self._names.add(name.casefold())
        return name


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "_" for letter in text)


def _stop(error: OSError) -> None:
    raise error
