"""A folder of independent jobs. It continues where it stopped, and several processes may fill it at once."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike, check_free, write_json
from gaitgen_ext.core.settings import differences, read_mapping
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.experiments.workers import side_by_side
from gaitgen_ext.metrics.metric import Metrics

Shard = tuple[int, int]
"""(I, N): the I-th of N shares of the jobs, counting from 1."""

log = logging.getLogger(__name__)


class _Result[Content](BaseModel):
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

    def results[Content](
        self,
        jobs: Mapping[str, tuple[Mapping[str, Any], Callable[[], Content]]],
        workers: int = 1,
        kind: Any = dict[str, Metrics],
    ) -> dict[str, Content]:
        """For each job's plan and work, what the work returns, of the type `kind`. It is computed once."""
        done = {job: self._stored(job, plan, kind) for job, (plan, _) in jobs.items() if self._path(job).is_file()}
        for job in done:
            log.info("%s: already done", job)
        left = {job: partial(self._compute, job, *jobs[job], kind) for job in jobs if job not in done}
        if min(workers, len(left)) > 1:
            side_by_side(left, min(workers, len(left)))
        else:
            for compute in left.values():
                compute()
        return {job: done[job] if job in done else self._stored(job, plan, kind) for job, (plan, _) in jobs.items()}

    def _path(self, job: str) -> Path:
        return self.root / "results" / f"{job}.json"

    def _compute(self, job: str, plan: Mapping[str, Any], work: Callable[[], object], kind: Any) -> None:
        """A job that another process holds is waited for."""
        with self.lock(f"job-{job}"):
            if not self._path(job).is_file():
                log.info("%s: starting", job)
                result = _Result[kind](plan=_plain(plan), rows=work())
                write_json(self._path(job), json.loads(result.model_dump_json(exclude_none=True)))

    def _stored(self, job: str, plan: Mapping[str, Any], kind: Any) -> Any:
        stored = _read(self._path(job), _Result[kind])
        _check_same(self._path(job), stored.plan, plan)
        return stored.rows


def _read(path: Path, record: type[_Result]) -> _Result:
    try:
        return record.model_validate_json(path.read_bytes())
    except ValueError:
        raise GaitError(f"{path} is damaged. Remove it to compute it again") from None


def share[Job](jobs: Sequence[Job], shard: Shard | None) -> Sequence[Job]:
    index, count = shard or (1, 1)
    if not 1 <= index <= count:
        raise GaitError(f"there is no shard {index}/{count}: shards run from 1/N to N/N")
    return jobs[index - 1 :: count]


def listed(names: str | Iterable[str]) -> list[str]:
    """The distinct names in a list or a comma-separated text."""
    return list(dict.fromkeys(name.strip() for name in (names.split(",") if isinstance(names, str) else names)))


def choose(kind: str, wanted: str | Iterable[str] | None, known: Iterable[str]) -> list[str]:
    """The `listed` names, checked. None means all."""
    known = list(known)
    chosen = listed(known if wanted is None else wanted)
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
