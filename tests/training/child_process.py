"""`gaitgen` in a process of its own, for tests that kill, signal or limit it. PyTorch is imported once for them all."""

import io
import multiprocessing
import os
import resource
import signal
import threading
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import torch
from tqdm import tqdm

from gaitgen_ext.cli import main
from gaitgen_ext.training.stepper import Stepper

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", "gaitgen_ext.training.train", "gaitgen_ext.models.gaitgen", "torch._dynamo"])


def run(arguments, hook, *values):
    """Call `hook(*values)` and then the command, which saves after every step. Returns its status and its output."""
    ours, theirs = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_child, args=(list(map(str, arguments)), hook, values, theirs))
    process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        process.join()
        return process.exitcode, ""
    finally:
        process.join()


def _child(arguments, hook, values, pipe):
    os.environ["GAITGEN_SAVE_SECONDS"] = "0"
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a kill would leak
    hook(*values)
    with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
        status = main(arguments)
    pipe.send((status, printed.getvalue()))


def _before_step(stage, index, action):
    step = Stepper.step

    def hooked(self, now, steps):
        if self.stage.name == stage and now == index:
            action()
        return step(self, now, steps)

    Stepper.step = hooked


def send(kind, stage, index):
    os.environ["GAITGEN_SAVE_SECONDS"] = "1000"
    _before_step(stage, index, lambda: signal.raise_signal(kind))


def kill_after(steps, share):
    """Kill from another thread, a `share` of the way through the step after `steps`, or through its save."""
    step, starts = Stepper.step, []

    def hooked(self, now, total):
        starts.append(time.monotonic())
        if len(starts) == steps + 1:
            threading.Timer(share * (starts[-1] - starts[-2]), os.kill, (os.getpid(), signal.SIGKILL)).start()
        if len(starts) > steps + 1:
            threading.Event().wait()  # for a timer that is late
        return step(self, now, total)

    Stepper.step = hooked


def kill_in_save(name, count, whole):
    """Kill in the `count`th save of a file: with half of it written, or just after it is in place."""
    replace, seen = Path.replace, []

    def hooked(scratch, target):
        seen.append(target.name)
        if seen.count(name) < count:
            return replace(scratch, target)
        replace(scratch, target) if whole else os.truncate(scratch, scratch.stat().st_size // 2)
        return signal.raise_signal(signal.SIGKILL)

    Path.replace = hooked


def fill_disk(size, stage=None, index=None):
    """From the start or from a step on, no file may grow past `size` bytes."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    _before_step(stage, index, limit) if stage else limit()


def cap_memory():
    """Allow half a gigabyte more than the imports took, and 20 s of CPU time."""
    taken = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    torch.set_num_threads(1)  # each thread reserves address space
    resource.setrlimit(resource.RLIMIT_AS, (taken + 2**29, taken + 2**29))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
