"""Running the sides in turn, and the ratios between them. This process never loads PyTorch."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from bench.work import Job

Results = dict[str, dict[str, dict[str, Any]]]
"""By work item and side."""

_worker: Any = None


def _start(job: Job, side: str, scratch: str) -> None:
    from bench.worker import Worker

    global _worker
    _worker = Worker(job, side, scratch)


def _ask(method: str) -> Any:
    return getattr(_worker, method)()


def _describe(device: str) -> dict[str, Any]:
    from bench.worker import describe

    return describe(device)


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def machine(device: str) -> dict[str, Any]:
    with _process() as process:
        return process.submit(_describe, device).result()


def measure(jobs: dict[str, Job], repeats: int) -> dict[str, dict[str, Any]]:
    """Only one side works at a time, and they take turns, so that a busy spell of the machine meets them all."""
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory())
        processes = {side: stack.enter_context(_process()) for side in jobs}
        for side, process in processes.items():
            process.submit(_start, jobs[side], side, scratch).result()
        turns = [[process.submit(_ask, "sample").result() for process in processes.values()] for _ in range(repeats)]
        return {
            side: _summary(list(seconds), process.submit(_ask, "facts").result()) | {"overrides": jobs[side].overrides}
            for (side, process), seconds in zip(processes.items(), zip(*turns, strict=True), strict=True)
        }


def _summary(seconds: list[float], facts: dict[str, Any]) -> dict[str, Any]:
    middle = median(seconds)
    share = facts["matrix_operations"] / middle / facts["peak_operations_per_second"]
    spread = (max(seconds) - min(seconds)) / middle
    return {"seconds": seconds, "median": middle, "spread": spread, "share_of_peak": share, **facts}


def ratios(results: Results, quantity: str) -> dict[str, float]:
    """The reference's `quantity` over ours. A key is the item, and then the side unless that is `ours`."""
    values = {item: {side: facts[quantity] for side, facts in sides.items()} for item, sides in results.items()}
    if quantity == "median" and {"mask_step", "residual_step"} <= values.keys():
        values["transformer_step"] = {
            side: s + values["residual_step"][side] for side, s in values["mask_step"].items()
        }
    return {
        f"{item}_{side}".removesuffix("_ours"): sides["reference"] / value
        for item, sides in values.items()
        for side, value in sides.items()
        if side != "reference" and value
    }


HEADER = "work            side        type       median  spread  speed-up      peak     added  of peak"


def lines(item: str, sides: dict[str, dict[str, Any]]) -> list[str]:
    return [
        f"{item:<16}{side:<12}{facts['precision']:<6}{1000 * facts['median']:>8.1f} ms{facts['spread']:>8.0%}"
        f"{sides['reference']['median'] / facts['median']:>9.1f}x{facts['peak_bytes'] / 1e6:>7.0f} MB"
        f"{facts['added_bytes'] / 1e6:>7.0f} MB{facts['share_of_peak']:>9.0%}"
        for side, facts in sides.items()
    ]
