"""A folder of independent jobs. It continues where it stopped, and several processes may fill it at once."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from filelock import FileLock
from pydantic import BaseModel

from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike, check_free, write_json
from gaitgen_ext.core.settings import differences, read_mapping
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.metrics.metric import Metrics

Shard = tuple[int, int]
"""(I, N): the I-th of N shares of the jobs, counting from 1."""
Job = TypeVar("Job")
Content = TypeVar("Content")

log = logging.getLogger(__name__)


class _Result(BaseModel, Generic[Content]):
    plan: dict[str, Any]
    rows: Content


class Experiment:
    def __init__(self, out: PathLike, plan: Mapping[str, Any], upgrade: Callable[[dict], dict] = dict) -> None:
        """Open `out`, which must be free or hold an experiment whose plan, after `upgrade`, is the same."""
        self.root = Path(out)
        record = self.root / "experiment.json"
        # The folder of locks is the first thing that any process makes here, so it marks the folder as ours.
        try:
            check_free(self.root)
        except GaitError:
            if not record.is_file() and not (self.root / ".locks").is_dir():
                raise
        (self.root / ".locks").mkdir(parents=True, exist_ok=True)
        with self.lock("start"):
            if not record.is_file():
                write_json(record, _plain(plan))
        _check_same(self.root, upgrade(read_mapping(record)), plan)

    def lock(self, name: str) -> FileLock:
        return FileLock(self.root / ".locks" / name)

    def run_folder(self, job: str) -> Path:
        return self.root / "runs" / job

    def stored_plans(self) -> dict[str, dict[str, Any]]:
        """The plan of each finished job."""
        return {path.stem: _read(path, _Result[Any]).plan for path in sorted(self.root.glob("results/[!.]*.json"))}

    def result(
        self, job: str, plan: Mapping[str, Any], work: Callable[[], Content], kind: Any = dict[str, Metrics]
    ) -> Content:
        """What `work` returns, of the type `kind`, computed once. A job that another process holds is waited for."""
        path, record = self.root / "results" / f"{job}.json", _Result[kind]
        with self.lock(f"job-{job}"):
            if path.is_file():
                log.info("%s: already done", job)
            else:
                log.info("%s: starting", job)
                write_json(path, json.loads(record(plan=_plain(plan), rows=work()).model_dump_json(exclude_none=True)))
        stored = _read(path, record)
        _check_same(path, stored.plan, plan)
        return stored.rows


def _read(path: Path, record: type[_Result]) -> _Result:
    try:
        return record.model_validate_json(path.read_bytes())
    except ValueError:
        raise GaitError(f"{path} is damaged. Remove it to compute it again") from None


def share(jobs: Sequence[Job], shard: Shard | None) -> Sequence[Job]:
    index, count = shard or (1, 1)
    if not 1 <= index <= count:
        raise GaitError(f"there is no shard {index}/{count}: shards run from 1/N to N/N")
    return jobs[index - 1 :: count]


def choose(kind: str, wanted: str | Iterable[str] | None, known: Iterable[str]) -> list[str]:
    """The names in a list or a comma-separated text, checked. None means all."""
    known = list(known)
    names = known if wanted is None else wanted.split(",") if isinstance(wanted, str) else wanted
    chosen = list(dict.fromkeys(name.strip() for name in names))
    for name in chosen or [""]:
        if name not in known:
            raise unknown(kind, name, known)
    return chosen


def fingerprint(data: Dataset) -> str:
    """Identifies the walks, their labels and their splits, wherever the folder lies."""
    digest = hashlib.sha256()
    for walk in data:
        facts = walk.name, walk.participant, walk.label_text or None, walk.split
        digest.update(repr(facts).encode() + walk.features.tobytes())
    return digest.hexdigest()[:16]


def _plain(plan: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(plan, default=str))


def _check_same(path: Path, stored: Mapping[str, Any], plan: Mapping[str, Any]) -> None:
    if changes := differences(stored, _plain(plan)):
        raise GaitError(f"{path} was made with other settings: {'; '.join(changes[:5])}. Choose another output path")
