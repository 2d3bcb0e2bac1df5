"""The dataset on disk: a HumanML3D-style folder with labels. docs/data.md describes its files."""

import csv
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, overload

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike, new_folder, unescape, write_csv, write_json
from gaitgen_ext.core.settings import Settings, read_versioned
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.provenance import Trace, TraceList
from gaitgen_ext.data.statistics import Moments
from gaitgen_ext.data.walk import Columns, Walk
from gaitgen_ext.motion.features import WIDTH, HipOrder
from gaitgen_ext.motion.unseen import Unseen, common_lack, whole_parts

FORMAT_VERSION = 1
SPLITS = ("train", "val", "test")
Source = Literal["recorded", "simulated", "generated"]
UnseenField = Annotated[Unseen, AfterValidator(whole_parts), Field(exclude_if=lambda given: not given)]
"""`unseen` in a stored file, which leaves it out for a whole body."""
_COLUMNS = ("walk", "participant", "label", "split")
_UNSAFE = re.compile(r'[/\\:*?"<>|\x00-\x1f\x85\u2028\u2029]|^[.\s]|\s$')
_FASTEST_TRAINED, _REDUCED_FPS = 60, 30.0


def training_rate(fps: float, run_fps: float | None = None) -> float:
    """The rate at which data of `fps` is trained on. `run_fps` is that of the run that is resumed or started from.

    Above 60 fps a training window holds less than a stride, and feet move too little in a frame to tell contacts.
    """
    if fps <= _FASTEST_TRAINED or fps == run_fps:
        return fps
    return run_fps if run_fps and run_fps <= _FASTEST_TRAINED else _REDUCED_FPS


def safe_name(text: str) -> str:
    """`text` as a walk name: a plain file name on every system, and one line of a split file."""
    return _UNSAFE.sub("_", text) or "_"


class _Details(Settings):
    frames: int = Field(gt=0, le=limits.FRAMES)
    synthetic: bool = False
    scale: PositiveFloat = 1.0
    notes: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    made_from: tuple[NonNegativeInt, ...] = ()
    """Positions in the header's `traces`."""
    unseen: UnseenField = ()
    columns: Columns = Field(default={})


class _Header(Settings):
    format_version: int
    fps: PositiveFloat
    hip_order: HipOrder
    source: Source
    synthetic: bool
    simulated: bool
    labels: LabelSet
    traces: tuple[Trace, ...] = ()
    walks: dict[str, _Details] = Field(max_length=limits.WALKS)


@dataclass(frozen=True)
class Record:
    """What is known of a walk without reading its motion. The fields are `Walk`'s."""

    name: str
    participant: str | None
    label: str | None
    split: str
    frames: int
    synthetic: bool
    scale: float
    notes: dict[str, Any]
    made_from: tuple[Trace, ...] = field(default=(), repr=False)
    unseen: Unseen = field(default=(), repr=False)
    score: float | None = None
    columns: Columns = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Dataset(Sequence[Walk]):
    """A sequence of walks, each read from disk when it is asked for."""

    root: Path
    labels: LabelSet = field(repr=False)
    fps: float
    hip_order: HipOrder
    source: Source
    simulated: bool
    """The walks come from the simulator, or from a model that was trained on it."""
    records: tuple[Record, ...] = field(repr=False)
    on_disk: tuple[float, Mapping[str, int]] | None = field(default=None, repr=False)
    """After `at_rate`: the rate of the files, and the frames in each."""
    dropped: Unseen = field(default=(), repr=False)
    """After `without`: the joints that give way to the placeholder when a walk is read."""
    planted: bool = field(default=False, repr=False)
    in_memory: Mapping[str, np.ndarray] | None = field(default=None, repr=False)
    """For a list of walks, their features by name."""

    @property
    def unseen(self) -> Unseen:
        """The joints that training and scoring do without, because walks lack them."""
        return whole_parts(self.dropped + common_lack(record.unseen for record in self.records))

    def without(self, joints: Iterable[str]) -> Self:
        """The same walks on the joints that all of them have, less these."""
        return replace(self, dropped=whole_parts((*self.unseen, *joints)))

    @property
    def people_may_overlap(self) -> bool:
        """Some real walk has no participant, so one person may be in two splits."""
        return any(record.participant is None and not record.synthetic for record in self.records)

    def where(self, keep: Callable[[Record], bool]) -> Self:
        return replace(self, records=tuple(filter(keep, self.records)))

    def split(self, name: str) -> Self:
        """The walks of "train", "val" or "test". The last two never hold a synthetic walk."""
        if name not in SPLITS:
            raise unknown("split", name, SPLITS)
        return self.where(lambda record: record.split == name and (name == "train" or not record.synthetic))

    def at_rate(self, fps: float) -> Self:
        """The same walks at another frame rate. Each is resampled when it is read."""
        if fps == self.fps:
            return self
        rate, frames = self.on_disk or (self.fps, {record.name: record.frames for record in self.records})
        records = tuple(replace(r, frames=int(frames[r.name] / rate * fps + 1e-6)) for r in self.records)
        return replace(self, fps=fps, records=records, on_disk=(rate, frames))

    def with_feet_planted(self) -> Self:
        """The same walks with the feet's slide taken out of each when it is read."""
        return replace(self, planted=True)

    def collate(self, walks: Sequence[Walk]) -> dict[str, Any]:
        """The `collate_fn` for a PyTorch `DataLoader`. Frames past a walk's end are zero.

        A batch has "features" (B, T, 263), "joints" (B, T, 22, 3), "lengths", "mask" (B, T; true within a walk), "seen"
        (B, 22), "label" (the index in `labels.names`, or -1), "score" (NaN without one) and "name".
        """
        from gaitgen_ext.data.padding import padded

        return padded(walks, self.labels)

    def _repr_html_(self) -> str:
        from gaitgen_ext.report.notebook import dataset_html

        return dataset_html(self)

    def __len__(self) -> int:
        return len(self.records)

    @overload
    def __getitem__(self, key: int | str) -> Walk: ...
    @overload
    def __getitem__(self, key: slice) -> Self: ...
    def __getitem__(self, key: int | str | slice) -> Walk | Self:
        """A walk by position or by name."""
        if isinstance(key, slice):
            return replace(self, records=self.records[key])
        if isinstance(key, str):
            if not (named := self.where(lambda record: record.name == key)):
                raise GaitError(f"{self.root} has no walk called {key!r}")
            return named[0]
        details = vars(self.records[key]).copy()
        name, frames = details["name"], details.pop("frames")
        rate, stored = self.on_disk or (self.fps, {name: frames})
        path = self.root / "new_joint_vecs" / f"{name}.npy"
        features = read_features(path, stored[name]) if self.in_memory is None else self.in_memory[name]
        details |= {"simulated": self.simulated, "label_set": self.labels}
        walk = Walk(features=features, fps=rate, hip_order=self.hip_order, **details)
        walk = walk.at_rate(self.fps).without(self.dropped)
        return walk.with_feet_planted() if self.planted else walk


DatasetLike = PathLike | Walk | Iterable[Walk]
"""A dataset, its folder, or any walks."""


def read_features(path: Path, frames: int | None = None) -> np.ndarray:
    """The (frames, 263) array in a .npy file, checked."""
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise GaitError(f"{path} cannot be read as an array: {error}") from None
    if stored.ndim != 2 or stored.dtype.kind != "f" or stored.shape != (frames or len(stored), WIDTH):
        raise GaitError(f"{path} holds {stored.dtype} {stored.shape}, not features ({frames or 'frames'}, {WIDTH})")
    limits.check(len(stored), limits.FRAMES, f"frames in {path}")
    features = np.array(stored, dtype=np.float32)
    if not np.isfinite(features).all():
        raise GaitError(f"{path} holds NaN or infinity")
    return features


def load_dataset(path: DatasetLike) -> Dataset:
    """Open a folder written by `prepare`, `generate` or `write_dataset`. An open dataset is returned as it is.

    Other walks become a dataset in memory.
    """
    if isinstance(path, Dataset):
        return path
    if not isinstance(path, str | os.PathLike):
        return _of_walks(list(path) if isinstance(path, Iterable) else [path])
    root = Path(path)
    if not (root / "dataset.json").is_file():
        raise GaitError(f"{root} is not a dataset: it has no dataset.json. Make one with `gaitgen prepare`")
    header = _Header.parse(read_versioned(root / "dataset.json", FORMAT_VERSION), root / "dataset.json")
    table = root / "labels.csv"
    if not table.is_file():
        raise GaitError(f"{table} is missing")
    limits.check(table.stat().st_size, limits.FILE_BYTES, f"bytes in {table}")
    try:
        with table.open(newline="", encoding="utf-8-sig") as file:
            rows = [[unescape(cell) for cell in row] for row in csv.reader(file) if any(row)]
        if not rows or tuple(rows[0]) != _COLUMNS or any(len(row) != len(_COLUMNS) for row in rows):
            raise GaitError(f"it must have the comma-separated columns {','.join(_COLUMNS)}")
        records = tuple(_record(header, *row) for row in rows[1:])
        _check_records(records)
    except (ValueError, csv.Error) as error:
        raise GaitError(f"{table}: {error}") from None
    return Dataset(root, header.labels, header.fps, header.hip_order, header.source, header.simulated, records)


def _of_walks(walks: list[Walk]) -> Dataset:
    """A name that is used again, as by a second call of `generate`, gets a number."""
    limits.check(len(walks), limits.WALKS, "walks in one list")
    if odd := [type(walk).__name__ for walk in walks if not isinstance(walk, Walk)]:
        raise GaitError(
            f"a dataset is a folder or a list of Walks, not {odd[0]}. Walk.from_joints makes one from joints"
        )
    if not walks:
        raise GaitError("the list of walks is empty")
    first, labels, uses = walks[0], _labels_of(walks), Counter[str]()
    features: dict[str, np.ndarray] = {}
    records = []
    for walk in walks:
        walk.check()
        if walk.fps != first.fps:
            raise GaitError(f"{walk.name} has {walk.fps:g} fps but {first.name} has {first.fps:g}. Use Walk.at_rate")
        name = stem = safe_name(walk.name)
        while name in features:
            uses[stem] += 1
            name = f"{stem}_{uses[stem] + 1}"
        features[name] = walk.with_hip_order(first.hip_order).features
        known: dict[str, Any] = vars(labelled(walk, labels)) | {"name": name, "frames": len(features[name])}
        records.append(Record(**{one.name: known[one.name] for one in fields(Record)}))
    _check_records(records)
    simulated = any(walk.simulated or "take" in walk.notes for walk in walks)
    source: Source = "generated" if all(w.synthetic for w in walks) else "simulated" if simulated else "recorded"
    details = labels, first.fps, first.hip_order, source, simulated, tuple(records)
    return Dataset(Path("the list of walks"), *details, in_memory=features)


def _labels_of(walks: Sequence[Walk]) -> LabelSet:
    """The label set that the first walk brings, less the classes that none has. If it does not fit, one is inferred."""
    texts = list(dict.fromkeys(walk.label_text for walk in walks if walk.label_text))
    if known := next((walk.label_set for walk in walks if walk.label_set), None):
        with suppress(GaitError):
            return known.subset(texts)
    return LabelSet.infer(texts)


def _record(header: _Header, name: str, participant: str, label: str, split: str) -> Record:
    if name not in header.walks or name != safe_name(name):
        raise GaitError(f"{name!r} is not one of the dataset's walks")
    placed = header.labels.place(label) if label else {"label": None}
    details = header.walks[name]
    if max(details.made_from, default=-1) >= len(header.traces):
        raise GaitError(f"dataset.json lacks a trace of {name!r}")
    traces = tuple(header.traces[number] for number in details.made_from)
    if details.synthetic and not traces:
        traces = named_donors(name, details.notes)
    known: dict[str, Any] = {**placed, **dict(details), "made_from": traces}
    return Record(name, participant or None, split=split, **known)


def named_donors(name: str, notes: Mapping[str, Any]) -> tuple[Trace, ...]:
    """For a mix or an edit that was stored without traces: the walks that its notes or its own name point to."""
    edited = re.fullmatch(r"(.+)_(edited|as_.+)", name)
    donors = [str(notes[role]) for role in ("motion", "pathology") if role in notes]
    donors = donors or ([edited[1]] if edited else name.split("+") if "+" in name else [])
    return (Trace.of_names(donors),) if donors else ()


def _check_records(records: Iterable[Record]) -> None:
    homes: dict[str, str] = {}
    names: set[str] = set()
    for record in records:
        if record.name in names:
            raise GaitError(f"{record.name!r} is listed twice")
        names.add(record.name)
        if record.split not in SPLITS:
            raise unknown("split", record.split, SPLITS)
        if record.participant and (home := homes.setdefault(record.participant, record.split)) != record.split:
            raise GaitError(f"participant {record.participant!r} is in both {home} and {record.split}")


def labelled(walk: Walk, labels: LabelSet) -> Walk:
    """The walk with its class as `labels` spells it or, on a continuous scale, with its number and its band there."""
    return replace(walk, **labels.place(walk.label_text)) if walk.label_text else walk


def write_dataset(
    out: PathLike, walks: Iterable[Walk], labels: LabelSet, source: Source = "generated", simulated: bool = False
) -> Dataset:
    """Stream walks into a new dataset folder, which appears whole or not at all.

    The statistics are those of the training walks, or of all walks where there are none.
    """
    moments = {"train": Moments(), "other": Moments()}
    rows: dict[str, tuple[str, str, str, str]] = {}
    details: dict[str, dict[str, Any]] = {}
    first, traces = None, TraceList()
    with new_folder(out) as root:
        for folder in ("new_joint_vecs", "new_joints", "texts"):
            (root / folder).mkdir()
        for walk in walks:
            walk.check()
            first, simulated = first or walk, simulated or walk.simulated
            walk = walk.with_hip_order(first.hip_order)
            if walk.fps != first.fps:
                raise GaitError(f"{walk.name} has {walk.fps:g} fps but {first.name} has {first.fps:g}")
            if walk.name != safe_name(walk.name) or walk.name.casefold() in rows:
                raise GaitError(f"the walk name {walk.name!r} is used twice or is not a plain file name")
            limits.check(len(rows) + 1, limits.WALKS, f"walks in {out}")
            walk = labelled(walk, labels)
            _write_walk(root, walk, labels.classes.get(walk.label or "", "a person walks"))
            moments["train" if walk.split == "train" else "other"].add(walk.features)
            rows[walk.name.casefold()] = (walk.name, walk.participant or "", walk.label_text, walk.split)
            known = {
                "frames": len(walk.features),
                "synthetic": walk.synthetic,
                "scale": walk.scale,
                "notes": walk.notes,
                "made_from": traces.add(walk.made_from),
                "unseen": walk.unseen,
                "columns": walk.columns,
            }
            details[walk.name] = _Details.parse(known, walk.name).model_dump(exclude_defaults=True)
        if first is None:
            raise GaitError(f"there are no walks to write to {out}")
        mean, std = (moments["train"] if moments["train"].frames else moments["other"]).mean_and_std()
        np.save(root / "Mean.npy", mean)
        np.save(root / "Std.npy", std)
        for split in SPLITS:
            names = "".join(f"{name}\n" for name, *_, home in rows.values() if home == split)
            (root / f"{split}.txt").write_text(names, encoding="utf-8")
        write_csv(root / "labels.csv", _COLUMNS, rows.values())
        header = {
            "format_version": FORMAT_VERSION,
            "fps": float(first.fps),
            "hip_order": first.hip_order,
            "source": source,
            "synthetic": any("synthetic" in known for known in details.values()),
            "simulated": simulated or source == "simulated",
            "labels": labels.model_dump(),
            **({"traces": stored} if (stored := traces.dump()) else {}),
            "walks": details,
        }
        write_json(root / "dataset.json", header)
        written = load_dataset(root)
    return replace(written, root=Path(out))


def _write_walk(root: Path, walk: Walk, prompt: str) -> None:
    np.save(root / "new_joint_vecs" / f"{walk.name}.npy", walk.features.astype(np.float32, copy=False))
    np.save(root / "new_joints" / f"{walk.name}.npy", walk.joints)
    # HumanML3D's caption line: text, tagged words, and a time range in which 0 to 0 means the whole clip.
    words = re.sub(r"[#/]", " ", prompt).split()
    caption = f"{' '.join(words)}#{' '.join(f'{word}/OTHER' for word in words)}#0.0#0.0\n"
    (root / "texts" / f"{walk.name}.txt").write_text(caption, encoding="utf-8")
