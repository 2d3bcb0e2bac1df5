"""One file as one walk, for commands that take a walk rather than a dataset."""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import labelled
from gaitgen_ext.data.provenance import merged
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.formats.files import cause
from gaitgen_ext.formats.recording import Refusal
from gaitgen_ext.ingest.importing import Imported, Importer, Options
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
        raise GaitError(f"{path} holds several walks; name one, as DATA/<walk>" if takes else source.why_empty())
    if isinstance(take := takes[0].take, Refusal):
        raise GaitError(f"{path}: {take.reason}")
    take = replace(take, usual_fps=rate or take.usual_fps)

    def convert(**changes: Any) -> Imported:
        importer = Importer(Options.parse(options | changes, path))
        try:
            result = importer.convert(takes[0].name, take)
            importer.check_fps()
        except (ValueError, ArithmeticError) as error:
            raise GaitError(f"{path}: {cause(error)}") from error
        return result

    imported = original = convert(resample=None)
    if (target := options.get("resample", rate)) not in (None, original.walks[0].fps):
        imported = convert(resample=target)
    log.info("Read %s: %s", path, ", ".join(imported.found + imported.changes))
    walk = max(imported.walks, key=lambda walk: len(walk.features))
    if imported is not original:  # a dataset may hold the recording at either rate
        walk = replace(walk, made_from=merged(trace for part in original.walks for trace in part.copy_traces))
    walk = replace(walk, label=take.label, participant=take.participant, split=take.split or "train")
    return labelled(walk, labels) if (labels := takes[0].labels) and labels.continuous else walk
