"""What a folder written by `export` says about its files, so that they come back as what they were."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.settings import Settings, read_mapping
from gaitgen_ext.data.dataset import UnseenField, named_donors
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.provenance import Trace
from gaitgen_ext.data.walk import Columns, Walk
from gaitgen_ext.formats.files import open_content, reading
from gaitgen_ext.formats.recording import Recording
from gaitgen_ext.formats.table import read_table

TABLE, PROVENANCE, UNCORRECTED = "labels.csv", "made_from.json", "uncorrected"
COLUMNS = ("walk", "participant", "label", "split", "origin", "scale", "error_mm")
SUFFIXES = (".bvh", ".npz", ".trc", ".c3d")
"""Of the exported formats that can be read again."""


class ExportedWalk(Settings):
    origin: str
    made_from: tuple[NonNegativeInt, ...] = ()
    """Positions in `traces`."""
    unseen: UnseenField = ()
    columns: Columns = Field(default={})
    scale: PositiveFloat | None = None
    """The person's size, which files on the uniform skeleton do not show."""

    @classmethod
    def of(cls, walk: Walk, origin: str, made_from: Iterable[int]) -> dict[str, Any]:
        """A walk's entry, as JSON values."""
        known = {"origin": origin, "made_from": tuple(made_from), "unseen": walk.unseen, "columns": walk.columns}
        return cls.parse(known | {"scale": walk.scale}, walk.name).model_dump(exclude_defaults=True)


class Provenance(Settings):
    """made_from.json: what the files have no room for, and a user's own table does not know."""

    labels: LabelSet | None = None
    traces: tuple[Trace, ...] = ()
    walks: dict[str, ExportedWalk] = {}  # noqa: RUF012 (pydantic copies defaults)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(number >= len(self.traces) for walk in self.walks.values() for number in walk.made_from):
            raise GaitError("a walk's trace is missing")
        return self


class ExportFolder:
    """Any folder. One that `export` did not write knows no file."""

    def __init__(self, folder: Path) -> None:
        table, stored = folder / TABLE, folder / PROVENANCE
        rows = read_table(table).rows if _is_exported(table) else []
        self._rows = {row.walk: row for row in rows}
        self._stored = Provenance.parse(read_mapping(stored) if stored.is_file() else {}, stored)
        self.labels = self._stored.labels
        self.origins = {row.walk: row.origin or "" for row in rows}
        self.origins |= {name: walk.origin for name, walk in self._stored.walks.items()}

    def describe(self, take: Recording, name: str) -> Recording:
        """The take in the file of the walk `name`, with all that the folder knows of it."""
        if row := self._rows.get(name):
            take = replace(take, label=row.label, participant=row.participant, split=row.split)
        if walk := self._stored.walks.get(name):
            traces = tuple(self._stored.traces[number] for number in walk.made_from)
            details = {"made_from": traces, "unseen": walk.unseen, "columns": walk.columns}
            take = replace(take, details=take.details | details | ({"scale": walk.scale} if walk.scale else {}))
        return with_origin(take, self.origins[name], name)


def is_synthetic(origin: str) -> bool:
    return origin.casefold().startswith("synthetic")


def with_origin(take: Recording, origin: str, name: str) -> Recording:
    """The take, marked as synthetic if the `origin` that `export` gave it says so."""
    if not is_synthetic(origin):
        return take
    traces = take.details.get("made_from") or named_donors(name, {})
    return replace(take, details={**take.details, "synthetic": True, "made_from": traces})


def stated_origin(file: Path) -> str:
    """An exported SMPL archive holds its origin, wherever it is moved."""
    if file.suffix.lower() != ".npz":
        return ""
    with reading(file), open_content(file) as content:
        return str(content["origin"]) if "origin" in content and "feet_planted" in content else ""


def _is_exported(table: Path) -> bool:
    if not table.is_file():
        return False
    with table.open("rb") as file:
        return COLUMNS[-1].encode() in file.readline(200)
