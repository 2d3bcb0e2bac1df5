"""One side of one work item, in a process of its own so that its memory and its imports are its own."""

import os
import platform
import resource
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from bench.work import Job
from gaitgen_ext.nn.fast.linear import linear
from gaitgen_ext.nn.hardware import choose_device, uses_bf16

_SAMPLE_SECONDS = 0.3
_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def describe(name: str) -> dict[str, Any]:
    device = choose_device(name)
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "bf16": uses_bf16(device, "auto"),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
    }


class Worker:
    def __init__(self, job: Job, side: str, scratch: str) -> None:
        os.chdir(scratch)
        torch.set_num_threads(job.threads)
        torch.manual_seed(0)
        self.device = torch.device(job.device)
        self.idle = self._peak_bytes()
        with redirect_stdout(StringIO()):
            if side == "reference":
                from bench.reference import Reference

                warnings.simplefilter("ignore")  # about the newer PyTorch that it runs on

                self.work = Reference(job).prepare()
            else:
                from bench.ours import prepare

                self.work = prepare(job)
        self.first = self._time(self.work.call, 1)
        warm = self._time(self.work.call, 1) if self.first < 5 else self.first
        self.calls = max(1, round(_SAMPLE_SECONDS / warm))

    def sample(self) -> float:
        """Seconds per call. Short work is called several times."""
        return self._time(self.work.call, self.calls)

    def facts(self) -> dict[str, Any]:
        """Ask last: counting operations runs the work once more."""
        peak = self._peak_bytes()
        with _Counter() as counter:
            self.work.call()
        return {
            "first_call_seconds": self.first,
            "peak_bytes": peak,
            "added_bytes": peak - self.idle,
            "parameters": self.work.parameters,
            "precision": self.work.precision,
            "matrix_operations": counter.operations,
            "peak_operations_per_second": self._matrix_peak(),
        }

    def _time(self, call: Callable[[], object], calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)
        return (time.perf_counter() - start) / calls

    def _peak_bytes(self) -> int:
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated(self.device)
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def _matrix_peak(self) -> float:
        """The best rate of one large product in the work's precision."""
        n = 8192 if self.device.type == "cuda" else 1536
        matrix = torch.randn(n, n, device=self.device).to(_TYPES[self.work.precision])
        return 2 * n**3 / min(self._time(lambda: linear(matrix, matrix, None), 1) for _ in range(5))


class _Counter(TorchDispatchMode):
    """Counts the multiplications and additions of the matrix products and convolutions that are run."""

    def __init__(self) -> None:
        from torch.utils.flop_counter import flop_registry

        super().__init__()
        self.formulas = flop_registry | {torch.ops.aten.addmm_: flop_registry[torch.ops.aten.addmm]}
        self.operations = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if formula := self.formulas.get(func.overloadpacket):
            self.operations += formula(*args, **(kwargs or {}), out_val=result)
        elif func.name().startswith(("onednn::qlinear_pointwise", "mkldnn::_linear_pointwise")):
            self.operations += 2 * args[0].shape[1] * result.numel()
        return result
