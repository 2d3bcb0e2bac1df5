"""One file as one walk, for commands that take a walk rather than a dataset."""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.formats.files import cause
from gaitgen_ext.formats.recording import Refusal
from gaitgen_ext.ingest.importing import Importer, Options
from gaitgen_ext.ingest.layouts import FEATURES
from gaitgen_ext.ingest.sources import Source

log = logging.getLogger(__name__)


def read_walk(path: PathLike, rate: float | None = None, **options: Any) -> Walk:
    """The walk in any file that `prepare` reads, or `DATA/<name>` of a dataset, whose label it then keeps.

    The walk is resampled to `rate`, which is also assumed for a file that has no rate of its own. `options` are
    `prepare`'s. Of a recording that gaps divide, the longest stretch is returned.
    """
    path = Path(path)
    stored = path.parent / FEATURES / f"{path.name}.npy"
    source = Source(stored if not path.exists() and stored.is_file() else path)
    takes = list(islice((found for file in source.files for found in source.read(file)), 2))
    if len(takes) != 1:
        raise GaitError(
            f"{path} holds {'several walks; name one, as DATA/<walk>' if takes else 'no recording of motion'}"
        )
    importer, take = Importer(Options.parse(options, path)), takes[0].take
    if isinstance(take, Refusal):
        raise GaitError(f"{path}: {take.reason}")
    try:
        imported = importer.convert(takes[0].name, replace(take, usual_fps=rate or take.usual_fps))
    except (ValueError, ArithmeticError) as error:
        raise GaitError(f"{path}: {cause(error)}") from error
    log.info("Read %s: %s", path, ", ".join(imported.found + imported.changes))
    walk = max(imported.walks, key=lambda walk: len(walk.features))
    walk = walk.at_rate(rate) if rate and "resample" not in options else walk
    return replace(walk, label=take.label, participant=take.participant, split=take.split or "train")
