"""`gaitgen fetch` and `gaitgen patch`."""

import argparse

from gaitgen_ext.cli import upstream_scripts
from gaitgen_ext.cli.options import Commands, add_command


def register(commands: Commands) -> None:
    fetch = add_command(commands, "fetch", _fetch)
    fetch.add_argument("--out", metavar="DIR", help="where the checkpoint folders go (default: checkpoints/t2m)")
    fetch.add_argument("--source", metavar="FILE", help="the zip archive if you have it, or another address")
    fetch.add_argument("--sha256", metavar="HEX", help="refuse an archive with another checksum")
    patch = add_command(commands, "patch", _patch)
    patch.add_argument("checkout", metavar="CHECKOUT", help="a copy of EricGuo5513/momask-codes")
    patch.add_argument("--undo", action="store_true", help="take the patch out again")
    upstream_scripts.register(commands)


def _fetch(arguments: argparse.Namespace) -> None:
    """Download MoMask's published HumanML3D weights."""
    from gaitgen_ext.upstream.fetching import fetch

    fetch(**upstream_scripts.given(arguments, {name: name for name in ("out", "source", "sha256")}))


def _patch(arguments: argparse.Namespace) -> None:
    """Make a MoMask checkout's own scripts accept --model."""
    from gaitgen_ext.upstream.patching import patch

    patch(arguments.checkout, arguments.undo)
