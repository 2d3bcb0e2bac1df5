"""The guards that keep held-out scores held out."""

from collections.abc import Iterable

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.overlap import ADVICE, listed, made_from, refuse_overlap, shared
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.runs.run import Run

__all__ = ["made_from", "refuse_leakage", "refuse_overlap"]


def refuse_leakage(run: Run, walks: Iterable[Walk], where: str) -> None:
    """Refuse to score on people or recordings that the run has seen, be it through walks that were made from them."""
    if found := shared(run.seen, walks):
        raise GaitError(
            f"the run was trained on {listed(found)}, of {where}, or on walks made from them, so its scores there "
            f"would not be held out. Use the splits that it was trained with. {ADVICE}"
        )
