"""The template's figures, which a report sets beside those of the walks that it scores."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import Parallel, cpu_count, delayed

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.logs import warnings_only
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.generation import score_briefly
from gaitgen_ext.metrics.metric import Metrics
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.metrics.transfer import score_mixing
from gaitgen_ext.training.train import train

_WORTH_A_PROCESS = 600
"""Training walks. With fewer, the template is done sooner than a second process has started."""

log = logging.getLogger(__name__)


def start_template(reference: Reference, like: Sequence[Walk], mixes: bool, seed: int) -> Callable[[Metrics], Metrics]:
    """Start to fit the template, and to score as many of its walks as `like`, with the same labels and lengths.

    The function that is returned waits for that, and gives some figures with the template's beside them.
    """
    requests = [(walk.label_text, len(walk.features)) for walk in like]
    apart = len(reference.training) > _WORTH_A_PROCESS and cpu_count() > 1
    job = delayed(_score)((reference.data, reference.split) if apart else reference, requests, mixes, seed)
    pending = Parallel(1 + apart, return_as="generator")([job])

    def beside(figures: Metrics) -> Metrics:
        try:
            (template,) = pending
        except GaitError as error:
            log.warning("The template is left out, because it cannot be fitted here: %s", error)
            return figures
        return {name: own.model_copy(update={"template": template.get(name)}) for name, own in figures.items()}

    return beside


def _score(source: Reference | tuple[Dataset, str], requests: list[tuple[str, int]], mixes: bool, seed: int) -> Metrics:
    """A second process is sent only the data and the split, and fits its own reference."""
    reference = source if isinstance(source, Reference) else Reference(*source, source[0].fps)
    data = reference.data
    real = data.split("train").where(lambda r: not r.synthetic and bool(r.label) and r.frames >= limits.MIN_FRAMES - 1)
    real = replace(real, labels=real.labels.subset(record.label for record in real.records))
    with TemporaryDirectory() as scratch, warnings_only("gaitgen_ext.training"):
        template = train(real, Path(scratch) / "run", "template", device="cpu")
    labels, frames = zip(*((template.labels.nearest(label), frames) for label, frames in requests), strict=True)
    figures = score_briefly(reference.profile(template.sample(labels, frames, seed)), reference)
    return figures | (score_mixing(template, reference, brief=True) if mixes else {})
