"""Keeping a step quiet whose progress means nothing to the user of the command that takes it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def warnings_only(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
