"""Stated limits. Input past one is refused before any large allocation."""

from gaitgen_ext.core.errors import GaitError

FILE_BYTES = 2**30
"""One recording, archive or table."""
FRAMES = 200_000
"""One walk, recorded or generated."""
CLASSES = 256
WALKS = 1_000_000
"""One dataset or one request."""
WEIGHTS = 1_000_000_000
TENSORS = 20_000
"""One model. The largest preset has a quarter of that many weights."""
BATCH = 65_536
MIN_FRAMES = 30
"""A shorter walk holds less than a stride."""


def check(amount: float, limit: int, what: str) -> None:
    """Refuse `amount` of `what` (such as "frames in walk.npy") when it is over `limit`."""
    if not amount <= limit:
        raise GaitError(f"{amount:,.0f} {what}: the limit is {limit:,}")
