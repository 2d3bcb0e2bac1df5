"""Hidden `.partial-*` paths for unfinished output, which do not outlast their process for long.

A process holds a lock beside its scratch, and the system releases it however the process ends. So scratch whose lock
is free was abandoned, even if it was made on another machine or its process id has been used again.
"""

import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_LOCKS = f".partial-lock-{'[0-9a-f]' * 16}-*"


@contextmanager
def scratch_in(folder: Path, name: str = "output") -> Iterator[Path]:
    """Yield an unused path in `folder` that ends like `name`. Whatever is still there afterwards is removed."""
    sweep(folder)
    lock = folder / f".partial-lock-{secrets.token_hex(8)}-{name[-50:]}"
    with _exit_on_sigterm():
        try:
            with FileLock(lock):
                try:
                    yield _guarded_by(lock)
                finally:
                    _remove(_guarded_by(lock))
        finally:
            lock.unlink(missing_ok=True)


def sweep(folder: Path) -> None:
    """Remove the scratch that killed processes have left in `folder`."""
    for lock in list(folder.glob(_LOCKS)):
        with suppress(OSError):  # its process is alive, or it is another user's
            with FileLock(lock, timeout=0):
                _remove(_guarded_by(lock))
            lock.unlink()


def _guarded_by(lock: Path) -> Path:
    return lock.with_name(lock.name.replace("-lock", "", 1))


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """SIGTERM ends Python without running any `finally`. Make it an exit, unless the program has its own handler."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
