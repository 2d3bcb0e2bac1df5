"""The commands that do more than call one function of the API: they open a run first, or print a result."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gaitgen_ext as gg
from gaitgen_ext.cli.options import defaults
from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import check_free
from gaitgen_ext.core.plugins import installed

log = logging.getLogger(__name__)


def take(given: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove those of these flags that were given, and return them."""
    return {name: given.pop(name) for name in names if name in given}


def _open(given: dict[str, Any]) -> tuple[Any, Callable[[Iterable[Any]], None]]:
    """Take the flags of `NEW_WALKS` out of `given`. Returns the run, and the function that writes its walks."""
    formats = take(given, "format", "mesh", "smpl_model", "plant_feet")
    planted = "format" not in formats and formats.pop("plant_feet", False)
    if formats and "format" not in formats:
        raise GaitError("--mesh and --smpl-model need --format")
    out = check_free(given.pop("out"))
    run = gg.load(given.pop("run"), **take(given, "device", "overrides"))

    def write(walks: Iterable[Any]) -> None:
        if formats:
            gg.export(walks, out, simulated=run.simulated, labels=run.labels, **formats)
        else:
            walks = (walk.with_feet_planted() for walk in walks) if planted else walks
            written = gg.write_dataset(out, walks, run.labels, simulated=run.simulated)
            log.info("wrote %d synthetic walk%s to %s", len(written), "s" * (len(written) > 1), out)

    return run, write


def generate(label: list[str], **given: Any) -> None:
    """`Run.generate` for several labels. Walks are written as they are made, so they need not fit in memory."""
    from tqdm import tqdm

    run, write = _open(given)
    given = defaults(run.generate) | given
    count, frames = given.pop("count"), run.frames_in(given.pop("seconds"))
    limits.check(total := count * len(label), limits.WALKS, "walks in one request")
    walks = run.sample([one for one in label for _ in range(count)], [frames] * total, **given)
    write(tqdm(walks, total=total, unit="walk", leave=False, disable=None))


def mix(motion: str, pathology: str, **given: Any) -> None:
    run, write = _open(given)
    run.require_two_streams()
    write([run.mix(gg.read_walk(motion, rate=run.fps), gg.read_walk(pathology, rate=run.fps), **given)])


def edit(walk: str, frames: list[int] | None = None, **given: Any) -> None:
    run, write = _open(given)
    original = gg.read_walk(walk, rate=run.fps)
    edited = run.regenerate(original, *frames, **given) if frames else run.relabel(original, **given)
    if frames:
        start, stop = edited.notes["frames"]
        log.info("frames %d to %d were generated anew, which are whole tokens", start, stop - 1)
    write([edited])


def models() -> None:
    for kind in ("model", "conditioner", "reader"):
        print(f"{kind}s:")
        print_figures({point.name: point.value for point in installed(kind)})


def measure(data: str, out: str, against: str | None = None, curves: str | None = None) -> None:
    from gaitgen_ext.experiments.measure import class_means

    if against:
        table = gg.measure_agreement(data, against, out)
        print(f"Agreement, {table.origin[0]}:")
        summary = table.set_index("feature")[["unit", "pairs", "icc", "bias", "limit_low", "limit_high"]]
    else:
        table = gg.measure(data, out, curves)
        print(f"Class means of {' and '.join(table.origin.unique())} walks, in leg lengths, seconds and steps/min:")
        summary = class_means(table)
    print(summary.rename_axis(None).to_string(float_format="{:.3f}".format, na_rep="-"))


def score_study(**given: Any) -> None:
    print_figures(gg.score_study(**given))


def print_figures(figures: Mapping[str, object]) -> None:
    for name, figure in figures.items():
        print(f"  {name:25} {figure}")
