"""The device, the precision and the other processes."""

import atexit
import ctypes
import logging
import os
import platform
from functools import cache
from importlib import import_module
from typing import Literal

import numpy as np
import torch
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from torch import Tensor, distributed

from gaitgen_ext.core.errors import GaitError

log = logging.getLogger(__name__)

Precision = Literal["auto", "fp32", "bf16"]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else a CUDA GPU if there is one, made ready for work."""
    gpus = torch.cuda.device_count()
    known = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    known += ["mps", "mps:0"] if torch.backends.mps.is_available() else []
    if name is not None and str(name) not in known:
        raise GaitError(f"this machine has no device {str(name)!r}. Choose from: {', '.join(known)}")
    _keep_freed_memory()
    _keep_to_cpu_limit()
    device = torch.device(name or ("cuda" if gpus else "cpu"))
    if device.type == "mps":
        _warn_of_mps()
    return device


@cache
def _warn_of_mps() -> None:
    log.warning("the device mps is untested. If an operation is missing there, set PYTORCH_ENABLE_MPS_FALLBACK=1")


@cache
def _keep_to_cpu_limit() -> None:
    """PyTorch and NumPy start a thread for each core, even in a container that may use only a few cores' time."""
    if (
        not {"OMP_NUM_THREADS", "MKL_NUM_THREADS"} & os.environ.keys()
        and (allowed := cpu_count()) < torch.get_num_threads()
    ):
        threadpool_limits(allowed)
        torch.set_num_threads(allowed)


def _keep_freed_memory() -> None:
    """By default glibc hands a layer's freed activations back to the system, and the next faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)


def uses_bf16(device: torch.device, precision: Precision) -> bool:
    """`auto` takes bf16 only where the hardware has it, since emulating it is slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def seed_device(device: torch.device, seed: int) -> None:
    """Seed the generator that draws on `device`, and no other."""
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bf16(device, precision))


def to_autocast_dtype(x: Tensor) -> Tensor:
    """Cast `x` as autocast would, for the operations that autocast does not cover."""
    kind = x.device.type
    return x.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else x


def in_cpu_bf16(x: Tensor) -> bool:
    """Whether `x` is on a CPU under bf16 autocast, where other kernels are the fastest than in fp32."""
    return x.is_cpu and torch.is_autocast_enabled("cpu")


def argmax(scores: Tensor) -> Tensor:
    """The argmax of each row. NumPy's is vectorised, and PyTorch's for the CPU is not."""
    return torch.from_numpy(scores.numpy().argmax(axis=1)) if scores.is_cpu else scores.argmax(dim=1)


def put(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy a host array to the device without waiting for the work that is queued on a CUDA GPU."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.type == "mps":  # which has no float64
        return (tensor.float() if tensor.dtype == torch.float64 else tensor).to(device)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def join_processes(name: str | None) -> torch.device:
    """`choose_device` for training. Under `accelerate launch` or `torchrun`, it also joins the process group."""
    device = choose_device(name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return device
    if device.type == "mps":
        raise GaitError("several processes cannot train on mps. Start one process, or pass --device cpu")
    from accelerate import PartialState

    if not distributed.is_initialized():
        # Optimisers import this module. If the group exists by then, the module's default arguments keep it alive, and
        # its threads can abort the process while Python shuts down.
        import_module("torch.distributed.nn.functional")
        atexit.register(PartialState(cpu=device.type == "cpu").destroy_process_group)
    if rank() > 0:
        logging.getLogger("gaitgen_ext").setLevel(logging.WARNING)
    return device if device.type == "cpu" else torch.device("cuda", torch.cuda.current_device())


def processes() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def sum_across(tensor: Tensor) -> Tensor:
    """Sum over the training processes, in place."""
    if processes() > 1:
        distributed.all_reduce(tensor)
    return tensor


def mean_across(tensor: Tensor) -> Tensor:
    return sum_across(tensor) / processes()


def gather_across(rows: Tensor) -> Tensor:
    """Every process's rows, in the order of the whole batch. No gradient flows through it."""
    if processes() == 1:
        return rows.detach()
    parts = [torch.empty_like(rows, memory_format=torch.contiguous_format) for _ in range(processes())]
    distributed.all_gather(parts, rows.detach().contiguous())
    return torch.cat(parts)


def wait_for_all(device: torch.device) -> None:
    sum_across(torch.zeros(1, device=device)).item()
