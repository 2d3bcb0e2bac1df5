"""How idle threads wait. It must be set before PyTorch is imported, so this file imports nothing heavy."""

import os

_SPINS = 1000
"""Some tens of microseconds, which bridge most gaps between a training step's operations. 300 do not."""


def limit_spinning() -> None:
    """Let OpenMP's threads sleep soon after an operation, unless the user has said how they wait.

    By default they spin for milliseconds. On a busy machine they then hold a core that the thread they wait for needs,
    and training takes many times as long.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS))
