"""Finding the recordings in a file or a folder, and naming them."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.plugins import installed, load_plugin
from gaitgen_ext.data.dataset import safe_name
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.provenance import in_cohort
from gaitgen_ext.formats.care_pd import CohortRecording, cohort_of
from gaitgen_ext.formats.files import cause, check_size
from gaitgen_ext.formats.recording import Reader, Recording, Refusal
from gaitgen_ext.formats.unread import why_unread
from gaitgen_ext.formats.video_poses import out_of_picture
from gaitgen_ext.ingest import exports
from gaitgen_ext.ingest.layouts import FEATURES, JOINTS, PD_GAM_WALKS, PD_GAM_WITH_MIXES, Layout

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
    labels: LabelSet | None = None
    """The label set that the take's own label belongs to, where its source shows that."""
    simulated: bool = False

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
        self.copies: list[str] = []
        """The folders that are not read, because they repeat others."""
        self._export, self._updrs = cache(exports.ExportFolder), LabelSet.load("updrs")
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
            repeats = self._repeats(Path(folder), folders, files)
            self.copies += [_printable(Path(folder, name).relative_to(self._root).as_posix()) for name in repeats]
            copies += repeats
            # Datasets merge with each other and with generated files, but one among recordings was made from them.
            datasets = [name for name in folders if Path(folder, name, "dataset.json").is_file()]
            rest = (name for name in {*folders, *files} - {*datasets} if not name.startswith("."))
            if datasets and any(self._holds_recordings(Path(folder, name)) for name in rest):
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

    def _repeats(self, folder: Path, folders: list[str], files: list[str]) -> list[str]:
        """The subfolders whose walks the folder holds elsewhere too."""
        if "dataset.json" in files:
            return [name for name in folders if self._export(folder / name).origins]
        if exports.UNCORRECTED in folders and self._export(folder).origins:
            return [exports.UNCORRECTED]
        return [PD_GAM_WITH_MIXES] if {PD_GAM_WALKS, PD_GAM_WITH_MIXES} <= {*folders} else []

    def _holds_recordings(self, path: Path) -> bool:
        """Whether a reader finds anything in a file or a folder, other than generated walks."""
        if (origins := self._export(path).origins.values()) and all(map(exports.is_synthetic, origins)):
            return False
        files = (
            (Path(folder, name) for folder, _, names in os.walk(path) for name in names) if path.is_dir() else [path]
        )
        takes = (take for file in files if not file.name.startswith(".") for take in self._takes(file))
        return any(isinstance(take, Recording) and not take.details.get("synthetic") for take in takes)

    def _describe(self, take: Recording | Refusal, file: Path) -> tuple[Recording | Refusal, LabelSet | None, bool]:
        """Add what the file's name and folder say. Returns the last three fields of `Found`."""
        if isinstance(take, Refusal):
            return take, None, False
        if isinstance(take, CohortRecording):
            return replace(take, participant=in_cohort(cohort_of(file), str(take.participant))), self._updrs, False
        if file.parent.name in (FEATURES, JOINTS):
            root = file.parent.parent
            layout = self.layouts[root] = self.layouts.get(root) or Layout(root)
            return layout.describe(take, file), layout.labels, layout.dataset is not None and layout.dataset.simulated
        if file.suffix.lower() not in exports.SUFFIXES:
            return take, None, False
        for export in map(self._export, file.parents[:2]):
            if file.stem in export.origins:
                return export.describe(take, file.stem), export.labels, "simulated" in export.origins[file.stem]
        origin = take.origin or exports.stated_origin(file)
        return exports.with_origin(take, origin, file.stem), None, "simulated" in origin

    def read(self, file: Path) -> Iterator[Found]:
        """The takes in one of `files`. A file that cannot be read gives a refusal."""
        within = file.relative_to(self._root)
        shown = _printable(within.as_posix())
        take = None
        for take in self._takes(file):
            if take.name:
                name, place = take.name, f"{shown}: {_printable(take.name)}"
            else:
                folders = [part for part in within.parts[:-1] if part not in (FEATURES, JOINTS)]
                name = "_".join([*folders, file.stem]) if self._uses[file.name.casefold()] > 1 else file.stem
                place = shown
            yield Found(self._unique(name), place, file, *self._describe(take, file))
        if take is None:
            self.others.append(self._other(file))

    def _other(self, file: Path) -> Found:
        reason = why_unread(file) or NO_RECORDING
        return Found("", _printable(file.relative_to(self._root).as_posix()), file, Refusal("", reason))

    def why_empty(self) -> str:
        """What to say once every file has been read and none held a recording."""
        for found in self.others:
            if reason := why_unread(found.file):
                return f"nothing in {self.path} is usable. {found.shown}: {reason}"
        if self.path.is_file() and self.path.suffix.lower() not in self.suffixes:
            return f"{self.path} is of a kind that is not read. The readers know {', '.join(self.suffixes)}"
        return f"{self.path} holds no recording of motion. The readers know {', '.join(self.suffixes)}"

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
                        yield take if isinstance(take, Refusal) else out_of_picture(take)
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
