"""`gaitgen generate`, `mix` and `edit`."""

import argparse
import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

from gaitgen_ext.cli import options
from gaitgen_ext.cli.export import add_format, format_options
from gaitgen_ext.core import limits
from gaitgen_ext.core.output import check_free

if TYPE_CHECKING:
    from gaitgen_ext.data.walk import Walk
    from gaitgen_ext.runs.run import Run

log = logging.getLogger(__name__)

_WALK = "a recording, or DATA/NAME for a dataset's walk"


def register(commands: options.Commands) -> None:
    generate, mix, edit = (
        options.add_command(commands, name, handler)
        for name, handler in (("generate", _generate), ("mix", _mix), ("edit", _edit))
    )
    for parser in (generate, mix, edit):
        parser.add_argument("run", metavar="RUN", help="a folder made by `train`")
    generate.add_argument(
        "--label", required=True, action="append", help="a class or a severity; repeat it for several"
    )
    generate.add_argument("--count", type=options.positive_int, default=1, metavar="N", help="walks per label")
    generate.add_argument("--seconds", type=options.positive_float, default=4, metavar="T", help="length (default: 4)")
    mix.add_argument("--motion", required=True, metavar="WALK", help=_WALK)
    mix.add_argument("--pathology", required=True, metavar="WALK", help=_WALK)
    mix.add_argument("--alpha", type=options.finite_float, default=1, metavar="A", help="strength of the pathology")
    edit.add_argument("--walk", required=True, metavar="WALK", help=_WALK)
    change = edit.add_mutually_exclusive_group(required=True)
    change.add_argument("--label", help="keep the motion, and generate this class's or severity's pathology")
    change.add_argument(
        "--frames", type=int, nargs=2, metavar=("START", "STOP"), help="generate frames START to STOP - 1 anew"
    )
    for parser in (generate, edit):
        options.add_seed(parser)
    for parser in (generate, mix, edit):
        parser.add_argument("--out", required=True, metavar="DATA", help="a new dataset, or a folder of --format files")
        add_format(parser)
        options.add_settings(parser)
        options.add_device(parser)


def _open(arguments: argparse.Namespace) -> "Run":
    format_options(arguments)
    check_free(arguments.out)
    from gaitgen_ext.runs.store import load

    return load(arguments.run, arguments.device, dict(arguments.set))


def _write(arguments: argparse.Namespace, run: "Run", walks: Iterable["Walk"]) -> None:
    if arguments.format:
        from gaitgen_ext.exporting.export import export

        export(walks, arguments.out, simulated=run.simulated, **format_options(arguments))
    else:
        from gaitgen_ext.data.dataset import write_dataset

        written = write_dataset(arguments.out, walks, run.labels, simulated=run.simulated)
        log.info("wrote %d synthetic walk%s to %s", len(written), "s" * (len(written) > 1), arguments.out)


def _generate(arguments: argparse.Namespace) -> None:
    """Generate new walks of a label."""
    from tqdm import tqdm

    total = arguments.count * len(arguments.label)
    limits.check(total, limits.WALKS, "walks in one request")
    run = _open(arguments)
    labels = [label for label in arguments.label for _ in range(arguments.count)]
    walks = run.sample(labels, [run.frames_in(arguments.seconds)] * total, arguments.seed)
    _write(arguments, run, tqdm(walks, total=total, unit="walk", leave=False, disable=None))


def _mix(arguments: argparse.Namespace) -> None:
    """Give one walk's motion another's pathology."""
    from gaitgen_ext.ingest.single import read_walk

    run = _open(arguments)
    run.require_two_streams()
    motion, pathology = (read_walk(path, rate=run.fps) for path in (arguments.motion, arguments.pathology))
    _write(arguments, run, [run.mix(motion, pathology, arguments.alpha)])


def _edit(arguments: argparse.Namespace) -> None:
    """Give a walk another label, or generate a stretch of it anew."""
    from gaitgen_ext.ingest.single import read_walk

    run = _open(arguments)
    walk = read_walk(arguments.walk, rate=run.fps)
    if arguments.frames:
        edited = run.regenerate(walk, arguments.frames[0], arguments.frames[1], arguments.seed)
        start, stop = edited.notes["frames"]
        log.info("frames %d to %d were generated anew, which are whole tokens", start, stop - 1)
    else:
        edited = run.relabel(walk, arguments.label, arguments.seed)
    _write(arguments, run, [edited])
