"""`gaitgen export`, and the flags that `generate` shares with it."""

import argparse
from typing import Any

from gaitgen_ext.cli.options import Commands, add_command
from gaitgen_ext.core.errors import GaitError


def register(commands: Commands) -> None:
    parser = add_command(commands, "export", _export)
    parser.add_argument("data", metavar="DATA", help="a dataset folder")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")
    add_format(parser, required=True)


def add_format(parser: argparse.ArgumentParser, required: bool = False) -> None:
    """The flags of every command that exports. `format_options` turns them into arguments of `export`."""
    parser.add_argument("--format", choices=("bvh", "glb", "smpl", "mp4"), required=required, help="one file a walk")
    parser.add_argument("--mesh", action="store_true", help="show a freely licensed body in glb and mp4")
    parser.add_argument("--smpl-model", metavar="FILE", help="your SMPL model, for glb, mp4 and smpl")
    parser.add_argument("--plant-feet", action="store_true", help="remove foot sliding, which can be a symptom")


def format_options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in ("format", "mesh", "smpl_model", "plant_feet")}
    if not arguments.format and any(options.values()):
        raise GaitError("--mesh, --smpl-model and --plant-feet need --format")
    return options


def _export(arguments: argparse.Namespace) -> None:
    """Write walks as BVH, glTF, SMPL parameters or video."""
    from gaitgen_ext.exporting.export import export

    export(arguments.data, arguments.out, **format_options(arguments))
