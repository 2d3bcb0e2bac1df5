"""`gaitgen data`: a pinned version of a public dataset, checked and prepared with fixed splits.

configs/datasets/ holds each one's address, terms and checksums. docs/datasets.md describes the datasets.
"""

import hashlib
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from zipfile import Path as ZipPath
from zipfile import ZipFile, is_zipfile

from tqdm import tqdm

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike, check_free, write_csv, writing
from gaitgen_ext.core.scratch import scratch_in
from gaitgen_ext.core.settings import Settings, read_mapping, shipped
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.formats.files import cause
from gaitgen_ext.ingest.prepare import prepare

log = logging.getLogger(__name__)

_GIST_FILE = re.compile(r"human(\d\d?)_([a-z_]+)(\d\d?)_SkeletonData([35])\.csv")
_GIST_SPLITS = dict(enumerate(["train"] * 5 + ["val"] + ["test"] * 4, start=1))
_BANDAI_FILE = re.compile(r"dataset-2_walk(?:-turn-(left|right))?_([a-z]+)_(\d{3})\.bvh")
_BANDAI_HELD_OUT = 0.15
_RECORDING_BYTES = 2**22
_FPS = 30

Files = Mapping[str, Path | ZipPath]
"""The files of a folder or an archive, by their names without any folder."""


class Published(Settings):
    archive: str
    terms: str
    citation: str
    label_set: str | None = None
    groups: dict[str, tuple[int, str]]
    """For each group of files, their number and their `checksum`."""


class Take(NamedTuple):
    file: str
    group: str
    walk: str
    participant: str
    label: str
    split: str


def public_dataset(
    name: str,
    out: PathLike,
    source: PathLike | None = None,
    people: str | Iterable[int] | None = None,
    *,
    straight: bool = False,
) -> Dataset:
    """Download "gist" or "bandai", or read it from the folder or zip archive `source`, into the dataset `out`.

    `people`, such as "1-8", chooses among GIST's ten. `straight` leaves out Bandai's turning walks; GIST has none.
    """
    if name not in _TAKES:
        raise unknown("public dataset", name, _TAKES)
    if people is not None and name != "gist":
        raise GaitError(f"{name} does not say who walks, so --people cannot choose")
    out, pinned = check_free(out), _published(name)
    groups = _people(people) if people is not None else ["straight"] if straight and name == "bandai" else pinned.groups
    log.info("Terms: %s\nCite: %s", pinned.terms, pinned.citation)
    with scratch_in(Path(tempfile.gettempdir()), name) as scratch:
        (recordings := scratch / name).mkdir(parents=True)
        with _files_in(Path(source)) if source else _download(pinned.archive) as files:
            takes = list(_TAKES[name](files))
            chosen = {group: [take for take in takes if take.group == group] for group in groups}
            for group, own in chosen.items():
                _copy_checked(files, own, recordings, group, *pinned.groups[group])
        log.info("The files match the pinned checksums")
        rows = [take[2:] for own in chosen.values() for take in own]
        write_csv(table := scratch / "labels.csv", Take._fields[2:], rows)
        return prepare(recordings, out, table, label_set=pinned.label_set, resample=_FPS, longest_only=True)


def _published(name: str) -> Published:
    path = shipped("datasets") / f"{name}.yaml"
    return Published.parse(read_mapping(path), path)


def _people(people: str | Iterable[int]) -> list[str]:
    numbers: set[int] = set()
    for part in people.split(",") if isinstance(people, str) else map(str, people):
        span = re.fullmatch(r"\s*(10|[1-9])\s*(?:[-\N{EN DASH}]\s*(10|[1-9])\s*)?", part)
        if not span or not (found := range(int(span[1]), int(span[2] or span[1]) + 1)):
            raise GaitError(f"--people takes numbers from 1 to 10, as in 1-8 or 1,2,7, and not {part!r}")
        numbers.update(found)
    if not any(_GIST_SPLITS[number] == "train" for number in numbers):
        raise GaitError("--people needs one of the people 1-5, who are the training split")
    return [f"p{number:02}" for number in sorted(numbers)]


def _gist_takes(names: Iterable[str]) -> Iterator[Take]:
    """The files of sensors 3 and 5.

    The six sensors form three pairs, and the two of a pair see the same strides. Pairs 3-4 and 5-6 see about 4 s of a
    take each, and pair 1-2 only 3.3 s. Sensor 3 loses track far less often than 4, while 5 and 6 are much alike.
    A few files have 20 to 27 fps by their own clocks, which is why all are resampled.
    """
    for found in filter(None, map(_GIST_FILE.fullmatch, names)):
        number, label, take, sensor = found.groups()
        if split := _GIST_SPLITS.get(int(number)):
            person = f"p{int(number):02}"
            yield Take(found[0], person, f"{person}_{label}_{int(take):02}_s{sensor}", person, label, split)


def _bandai_takes(names: Iterable[str]) -> Iterator[Take]:
    """Neighbouring takes are the most alike, so each series is split into three unbroken blocks.

    Training gets the last one: the last eight normal turns to each side are four recordings, each cut twice.
    """
    matches = list(filter(None, map(_BANDAI_FILE.fullmatch, names)))
    sizes = Counter(found.group(1, 2) for found in matches)
    for found in matches:
        path, style, number = found.groups("straight")
        held_out = round(_BANDAI_HELD_OUT * sizes[found.group(1, 2)])
        split = "test" if int(number) <= held_out else "val" if int(number) <= 2 * held_out else "train"
        yield Take(found[0], path, f"{path}_{style}_{number}", "", style, split)


_TAKES = {"gist": _gist_takes, "bandai": _bandai_takes}


@contextmanager
def _files_in(source: Path) -> Iterator[Files]:
    """Whatever goes wrong while the files are read is reported with the source's name."""
    if not source.exists():
        raise GaitError(f"{source} does not exist")
    try:
        if source.is_dir():
            yield {path.name: path for path in sorted(source.rglob("*.*"))}
            return
        limits.check(source.stat().st_size, limits.FILE_BYTES, "bytes")
        if not is_zipfile(source):
            raise GaitError("it is neither a folder nor a whole zip archive")
        with ZipFile(source) as archive:
            yield {re.split(r"[/\\]", name)[-1]: ZipPath(archive, name) for name in archive.namelist()}
    except Exception as error:
        raise GaitError(f"{source}: {cause(error)}") from error


def checksum(contents: Mapping[str, bytes]) -> str:
    """One SHA-256 for files by name. Line endings do not count, because git changes them on Windows."""
    digests = {name: hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest() for name, data in contents.items()}
    return hashlib.sha256("".join(f"{digests[name]}  {name}\n" for name in sorted(digests)).encode()).hexdigest()


def _copy_checked(files: Files, takes: list[Take], folder: Path, group: str, count: int, expected: str) -> None:
    """Copy one group of files under their walks' names. No path that an archive states is ever written to."""
    if len(takes) != count:
        raise GaitError(f"it has {len(takes)} files of the group {group!r}, and the published dataset has {count}")
    contents = {}
    for take in takes:
        with files[take.file].open("rb") as file:
            contents[take.file] = file.read(_RECORDING_BYTES + 1)
        limits.check(len(contents[take.file]), _RECORDING_BYTES, f"bytes or more in {take.file}")
    if checksum(contents) != expected:
        raise GaitError(
            f"its files of the group {group!r} differ from the pinned version. Use an unchanged copy, or read yours "
            "with `gaitgen prepare`"
        )
    with writing(folder):
        for take in takes:
            (folder / take.walk).with_suffix(Path(take.file).suffix).write_bytes(contents[take.file])


class _Progress(tqdm):
    """pooch reports each chunk to its progress bar, which is where an endless download can be stopped."""

    received = 0

    def update(self, n: float = 1) -> None:
        self.received += int(n)
        limits.check(self.received, limits.FILE_BYTES, "bytes or more")
        super().update(n)


@contextmanager
def _download(address: str) -> Iterator[Files]:
    """GitHub does not promise that an archive's bytes stay the same, so its content is checked in their place."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    try:
        with _Progress(desc="Downloading", total=1, unit="B", unit_scale=True, leave=False, disable=None) as bar:
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=60)
            archive = Path(pooch.retrieve(address, None, path=pooch.os_cache("gaitgen-ext"), downloader=downloader))
    except (OSError, GaitError) as error:
        raise GaitError(
            f"{address} could not be downloaded: {error}. Download it in a browser, and give it with --source"
        ) from error
    try:
        with _files_in(archive) as files:
            yield files
    except GaitError:
        archive.unlink()  # so that the next try downloads it again
        raise
    log.info("The download is kept in %s", archive)
