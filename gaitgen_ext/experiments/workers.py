"""Doing an experiment's jobs side by side.

Small networks gain little from a second thread, and scoring gains nothing. So on a CPU, processes that share the cores
finish a list of jobs sooner than one process with all of them.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stderr
from io import StringIO
from logging.handlers import BufferingHandler
from warnings import catch_warnings, filterwarnings

import psutil
import torch
from joblib import Parallel, delayed, parallel_config

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.models.base import ModelConfig
from gaitgen_ext.motion.features import WIDTH
from gaitgen_ext.nn.hardware import choose_device

_MOST_WORKERS = 8
_QUICK_STEPS, _QUICK_MINUTES, _QUICK_WALKS = 200, 0.25, 600
"""A job within all three is done about as soon as a process has started."""
_LIBRARY_BYTES, _COPIES = 1.5e9, 6
"""A worker's memory: its libraries and networks, and this many times the dataset's features."""

log = logging.getLogger(__name__)
_work: dict[str, Callable[[], object]] = {}
"""In a worker. It is sent once, so that what its jobs have in common is computed once."""


def count_workers(
    asked: int | None, data: Dataset, budgets: Iterable[tuple[ModelConfig, float | None]], device: str | None
) -> int:
    """How many jobs to do at once, unless `asked` says. A budget is a job's config and its minutes, if it has any."""
    if asked is not None:
        if asked < 1:
            raise GaitError("workers must be at least 1")
        return asked
    if choose_device(device).type != "cpu" or (len(data) <= _QUICK_WALKS and all(_quick(*one) for one in budgets)):
        return 1
    features = 4 * WIDTH * sum(record.frames for record in data.records)
    fitting = int(psutil.virtual_memory().available / (_LIBRARY_BYTES + _COPIES * features))
    return max(1, min(torch.get_num_threads(), fitting, _MOST_WORKERS))


def _quick(config: ModelConfig, minutes: float | None) -> bool:
    if minutes:
        return minutes <= _QUICK_MINUTES
    return sum(stage.steps or 0 for stage in config.stages.values() if stage) <= _QUICK_STEPS


def side_by_side(work: Mapping[str, Callable[[], object]], workers: int) -> None:
    """Call each function in one of `workers` processes, which divide this one's threads among them."""
    threads = max(1, torch.get_num_threads() // workers)
    log.info("%d jobs, %d at a time with %d thread%s each", len(work), workers, threads, "s" * (threads > 1))
    with parallel_config("loky", inner_max_num_threads=threads, idle_worker_timeout=10), catch_warnings():
        # The pool replaces a worker that has grown or is idle. It does so between jobs, so nothing is lost.
        filterwarnings("ignore", "A worker stopped while some jobs were given")
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1, initializer=_receive, initargs=(work,))
        for number, (job, warnings) in enumerate(pool(map(delayed(_do), work)), 1):
            for warning in warnings:
                log.warning("%s: %s", job, warning)
            log.info("%s: done, %d of %d", job, number, len(work))


def _receive(work: Mapping[str, Callable[[], object]]) -> None:
    _work.update(work)


def _do(job: str) -> tuple[str, list[str]]:
    """Returns the job with its warnings. Its progress bars are dropped, since they would overwrite the others'."""
    logger, kept = logging.getLogger("gaitgen_ext"), BufferingHandler(capacity=10_000)
    logger.addHandler(kept)
    try:
        with redirect_stderr(StringIO()):
            _work[job]()
    finally:
        logger.removeHandler(kept)
    return job, [record.getMessage() for record in kept.buffer]
